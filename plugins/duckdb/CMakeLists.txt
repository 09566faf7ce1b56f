cmake_minimum_required(VERSION 3.16)
project(duckdb C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(duckdb ${sources})
target_link_libraries(duckdb PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
