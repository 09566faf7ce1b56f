cmake_minimum_required(VERSION 3.16)
project(array C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(array ${sources})
target_link_libraries(array PRIVATE PkgConfig::JANSSON)
set_source_files_properties(elements.c PROPERTIES COMPILE_OPTIONS -O3)
