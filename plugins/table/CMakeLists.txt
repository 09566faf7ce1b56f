cmake_minimum_required(VERSION 3.16)
project(table C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(table ${sources})
target_link_libraries(table PRIVATE PkgConfig::JANSSON PkgConfig::ZLIB Threads::Threads)
