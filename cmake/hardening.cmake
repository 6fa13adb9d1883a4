# retryd parses what the network sends it. Sanitizers do these checks better, and clash with some.
if(RETRYD_SANITIZE)
    return()
endif()

include(CheckPIESupported)

check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The layers are only ever linked into a program. As for a shared library, each read of a thread's
# own variable would be compiled as a call.
set(CMAKE_C_COMPILE_OPTIONS_PIC ${CMAKE_C_COMPILE_OPTIONS_PIE})
if(NOT APPLE)
    add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
endif()
add_compile_options(-fstack-protector-strong)

# The last two protect control flow, on x86 and on Arm.
add_supported_compile_options(-fstack-clash-protection -fcf-protection=full -mbranch-protection=standard)

# It needs the optimizer, and level 3 needs GCC 12. A level that the packager has chosen stays.
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug AND NOT CMAKE_C_FLAGS MATCHES _FORTIFY_SOURCE)
    add_compile_options(-U_FORTIFY_SOURCE
        -D_FORTIFY_SOURCE=$<IF:$<VERSION_LESS:${CMAKE_C_COMPILER_VERSION},12>,2,3>)
endif()
