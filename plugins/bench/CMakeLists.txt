file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(bench ${sources})
target_link_libraries(bench PRIVATE PkgConfig::JANSSON)
