include(CheckCCompilerFlag)

# Adds those of the options that the compiler knows.
function(add_supported_compile_options)
    foreach(flag ${ARGN})
        string(MAKE_C_IDENTIFIER HAVE${flag} supported)
        check_c_compiler_flag("-Werror ${flag}" ${supported})
        if(${supported})
            add_compile_options(${flag})
        endif()
    endforeach()
endfunction()
