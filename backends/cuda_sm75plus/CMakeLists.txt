cmake_minimum_required(VERSION 3.16)
project(cuda_sm75plus C)
find_package(tftrun REQUIRED COMPONENTS plugin)

if(NOT TARGET cuda_common)
    add_subdirectory(../cuda_common cuda_common)
endif()
tftrun_plugin(cuda_sm75plus backend.c PACKAGE tftrun-cuda-sm75plus)
target_link_libraries(cuda_sm75plus PRIVATE cuda_common)
