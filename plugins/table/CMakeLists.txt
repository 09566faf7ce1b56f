file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(table ${sources})
target_link_libraries(table PRIVATE PkgConfig::JANSSON PkgConfig::ZLIB Threads::Threads)
