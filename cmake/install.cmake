# What `cmake --install` puts where.
include(GNUInstallDirs)

install(TARGETS retryd)
install(DIRECTORY ${PROJECT_BINARY_DIR}/man/ TYPE MAN)
install(FILES ${PROJECT_BINARY_DIR}/completions/retryd.bash RENAME retryd
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_BINARY_DIR}/completions/_retryd
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

# The layout is that of the source, so that the links between the pages hold.
file(GLOB top_pages CONFIGURE_DEPENDS README.md SECURITY.md CONTRIBUTING.md)
install(FILES ${top_pages} LICENSE TYPE DOC)
install(DIRECTORY docs conf deploy TYPE DOC)

if(APPLE)
    install(FILES launchd/retryd.plist DESTINATION ${CMAKE_INSTALL_DATADIR}/retryd)
    return()
endif()
# systemd looks in lib, whatever the folder for libraries is called.
install(FILES systemd/sysusers.conf RENAME retryd.conf DESTINATION lib/sysusers.d)

# `cmake --install --prefix` and CPack choose the prefix late, so what depends on it is done then.
install(CODE "
    set(source [[${PROJECT_SOURCE_DIR}]])
    set(scratch [[${PROJECT_BINARY_DIR}/CMakeFiles]])
    set(notifies [[${RETRYD_NOTIFIES}]])
    set(bindir [[${CMAKE_INSTALL_BINDIR}]])")
install(SCRIPT cmake/install_service.cmake)
