cmake_minimum_required(VERSION 3.16)
project(train C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(train ${sources})
target_link_libraries(train PRIVATE PkgConfig::JANSSON PkgConfig::ZLIB)
set_source_files_properties(adamw_cpu.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")
tftrun_embed(train adamw_source adamw_math.h adamw.cu)
