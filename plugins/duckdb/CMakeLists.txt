file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(duckdb ${sources})
target_link_libraries(duckdb PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
