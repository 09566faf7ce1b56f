file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(forecast ${sources})
target_link_libraries(forecast PRIVATE PkgConfig::JANSSON)
tftrun_embed(forecast cut_source window.h cut.cu)
