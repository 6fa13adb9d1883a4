cmake_minimum_required(VERSION 3.18)
project(retryd VERSION 0.1.0 LANGUAGES C)

option(RETRYD_TESTS "Build the unit tests and the documentation generator (needs cmocka)" OFF)
option(RETRYD_WERROR "Treat warnings as errors" OFF)
set(RETRYD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Assertions guard our own invariants, in a release too.
add_compile_options(-UNDEBUG -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2
                    -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers -Wvla)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 RETRYD_VERSION="${PROJECT_VERSION}")
if(RETRYD_WERROR)
    add_compile_options(-Werror)
endif()
if(RETRYD_SANITIZE)
    add_compile_options(-fsanitize=${RETRYD_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${RETRYD_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(event REQUIRED IMPORTED_TARGET libevent>=2.1)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.81)
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares>=1.16)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson>=2.14)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl>=3.0)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
include_directories(include)
include_directories(SYSTEM ${UTHASH_INCLUDE_DIR})

# A layer is a folder of src/, and may use only what is listed for it.
function(add_layer name)
    file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_layer(base m Threads::Threads)
add_layer(certs base PkgConfig::openssl PkgConfig::curl)
add_layer(policy base)
add_layer(http policy PkgConfig::curl)
add_layer(config http PkgConfig::inih)
add_layer(observe config PkgConfig::jansson)
add_layer(io observe certs PkgConfig::event PkgConfig::cares)
add_layer(transport io)
add_layer(rig io)
add_layer(engine transport rig)
add_layer(server engine)
add_layer(admin server)

file(GLOB dashboard CONFIGURE_DEPENDS src/admin/dashboard/*)
add_custom_command(OUTPUT assets.c DEPENDS ${dashboard} cmake/embed.cmake
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_SOURCE_DIR}/src/admin/dashboard -DOUTPUT=assets.c
            -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake VERBATIM)
target_sources(admin PRIVATE assets.c)
target_include_directories(admin PRIVATE src/admin)

file(GLOB app_sources CONFIGURE_DEPENDS src/app/*.c)
add_executable(retryd ${app_sources})
target_link_libraries(retryd PRIVATE admin)

include(GNUInstallDirs)
install(TARGETS retryd)

if(RETRYD_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    add_executable(reference tools/reference.c)
    target_link_libraries(reference PRIVATE observe)
endif()
