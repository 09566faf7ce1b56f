file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(classes ${sources})
target_link_libraries(classes PRIVATE PkgConfig::JANSSON)
