tftrun_plugin(cuda_sm75plus backend.c)
target_link_libraries(cuda_sm75plus PRIVATE cuda_common)
