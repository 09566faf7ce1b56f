cmake_minimum_required(VERSION 3.16)
project(report C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(report ${sources})
target_link_libraries(report PRIVATE PkgConfig::JANSSON)
tftrun_embed(report style_source style.css)
