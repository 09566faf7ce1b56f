file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(svm ${sources})
target_link_libraries(svm PRIVATE PkgConfig::JANSSON ${CMAKE_DL_LIBS})
