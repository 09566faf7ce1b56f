tftrun_plugin(cuda_sm52 backend.c)
target_link_libraries(cuda_sm52 PRIVATE cuda_common)
