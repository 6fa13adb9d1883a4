pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE server PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
