# A binary that needs no library but glibc 2.34. PKG_CONFIG_PATH must lead to a static libcurl.
set(RETRYD_SYSTEMD OFF)
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
link_libraries(-static-libgcc)

# What the static libraries need in turn. It goes last on the linker's command line.
string(APPEND CMAKE_C_STANDARD_LIBRARIES " -l:libssl.a -l:libcrypto.a -l:libbrotlicommon.a")

# Debian builds libevent and c-ares against a newer glibc, which has arc4random().
add_library(arc4random OBJECT cmake/arc4random.c)
link_libraries($<TARGET_OBJECTS:arc4random>)
