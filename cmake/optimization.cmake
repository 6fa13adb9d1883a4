# What makes a request cheap. `scripts/bench instructions` shows the effect of a change here.
set(RETRYD_PROFILE "" CACHE STRING "For a profile-guided build with GCC: generate, and then use")
if(NOT CMAKE_BUILD_TYPE MATCHES "^Rel")
    return()
endif()

include(CheckIPOSupported)

# The code is made of small functions in many files, so it gains most from inlining across them.
if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

# x86's string instructions are slow to start, and the structures that they would clear are small.
add_supported_compile_options(-fno-plt -mstringop-strategy=libcall)

# The layers that every request passes through get these. For the rest they would only cost size.
set(busy_layers base policy http http1 classify observe io http2 call upstream engine transport filters server)
set(busy_options -O3)
if(RETRYD_PROFILE STREQUAL generate)
    add_compile_options(-fprofile-generate -fprofile-update=atomic)
    add_link_options(-fprofile-generate)
elseif(RETRYD_PROFILE STREQUAL use)
    # What the workload has not run is still compiled for speed.
    add_compile_options(-fprofile-use -fprofile-partial-training -Wno-missing-profile)
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND busy_options --param=max-inline-insns-auto=200 --param=max-inline-insns-single=400
         --param=early-inlining-insns=30 --param=inline-unit-growth=200)
endif()
