file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(conformance ${sources})
