cmake_minimum_required(VERSION 3.16)
project(classes C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(classes ${sources})
target_link_libraries(classes PRIVATE PkgConfig::JANSSON)
