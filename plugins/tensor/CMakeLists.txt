cmake_minimum_required(VERSION 3.16)
project(tensor C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(tensor ${sources})
