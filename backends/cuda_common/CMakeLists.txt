file(GLOB sources CONFIGURE_DEPENDS *.c kernels/*.c)
add_library(cuda_common STATIC ${sources})
target_include_directories(cuda_common PUBLIC .)
target_link_libraries(cuda_common PUBLIC tftrun Threads::Threads ${CMAKE_DL_LIBS} m)

tftrun_embed(cuda_common cuda_header_source
    header/basics.cuh header/hardware.cuh header/values.cuh ${PROJECT_SOURCE_DIR}/core/include/tftrun/random.h)
foreach(kernel elementwise concat index reduce philox pack mix matmul_plain)
    tftrun_embed(cuda_common ${kernel}_source kernels/${kernel}.cu)
endforeach()
foreach(kernel matmul linear grn attention)
    tftrun_embed(cuda_common ${kernel}_source header/tiles.cuh kernels/${kernel}.cu)
endforeach()
tftrun_embed(cuda_common lstm_source kernels/lstm_product.cuh kernels/lstm.cu)
