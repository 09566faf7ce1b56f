cmake_minimum_required(VERSION 3.16)
project(cuda_sm52 C)
find_package(tftrun REQUIRED COMPONENTS plugin)

if(NOT TARGET cuda_common)
    add_subdirectory(../cuda_common cuda_common)
endif()
tftrun_plugin(cuda_sm52 backend.c PACKAGE tftrun-cuda-sm52)
target_link_libraries(cuda_sm52 PRIVATE cuda_common)
