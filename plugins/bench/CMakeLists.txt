cmake_minimum_required(VERSION 3.16)
project(bench C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(bench ${sources})
target_link_libraries(bench PRIVATE PkgConfig::JANSSON)
