# The tests run the conformance cases through this library too.
add_library(case_runner STATIC conformance/trial.c conformance/runner.c conformance/slopes.c)
target_include_directories(case_runner PUBLIC conformance)
target_link_libraries(case_runner PUBLIC tftrun m)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tftrun_command ${sources})
target_link_libraries(tftrun_command PRIVATE case_runner PkgConfig::JANSSON m)
tftrun_embed(tftrun_command schema_source schema.json)
file(RELATIVE_PATH library_from_command /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
set_target_properties(tftrun_command PROPERTIES
    OUTPUT_NAME tftrun
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
tftrun_find_library_at(tftrun_command "$ORIGIN/${library_from_command}")
install(TARGETS tftrun_command RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT tftrun)
