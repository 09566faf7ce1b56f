# Builds against an installed tftrun: cmake -B build -DCMAKE_PREFIX_PATH=/where/it/is && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(forecast C)
find_package(tftrun 0.1 REQUIRED)

add_executable(forecast forecast.c)
target_link_libraries(forecast PRIVATE tftrun::tftrun)
