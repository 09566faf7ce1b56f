add_executable(tftrun_command main.c arguments.c console.c reference.c)
target_link_libraries(tftrun_command PRIVATE tftrun)
file(RELATIVE_PATH library_from_command /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
set_target_properties(tftrun_command PROPERTIES
    OUTPUT_NAME tftrun
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}
    INSTALL_RPATH "$ORIGIN/${library_from_command}"
    BUILD_RPATH_USE_ORIGIN ON)
install(TARGETS tftrun_command RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
