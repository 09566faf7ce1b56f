file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(complex ${sources})
