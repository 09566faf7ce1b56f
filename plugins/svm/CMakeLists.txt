cmake_minimum_required(VERSION 3.16)
project(svm C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(svm ${sources} PACKAGE tftrun-svm)
target_link_libraries(svm PRIVATE PkgConfig::JANSSON ${CMAKE_DL_LIBS})
