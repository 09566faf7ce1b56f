cmake_minimum_required(VERSION 3.16)
project(complex C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(complex ${sources})
