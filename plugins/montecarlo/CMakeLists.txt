cmake_minimum_required(VERSION 3.16)
project(montecarlo C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c cuda/*.c)
tftrun_plugin(montecarlo ${sources})
target_include_directories(montecarlo PRIVATE .)
target_link_libraries(montecarlo PRIVATE PkgConfig::JANSSON)

foreach(kernel path_sums payoff_lanes)
    tftrun_embed(montecarlo ${kernel}_source paths/terms.h cuda/numbers.cuh paths/normals.h cuda/draws.cuh paths/path.h
                 paths/sums.h cuda/${kernel}.cu)
endforeach()
tftrun_embed(montecarlo join_tiles_source paths/terms.h cuda/join_tiles.cu)
tftrun_embed(montecarlo sobol_source paths/terms.h paths/sobol.h cuda/sobol.cu)

# The path kernels are portable C on vector types, compiled once for each instruction set and precision.
function(path_kernels isa)
    foreach(bits 32 64)
        set(name montecarlo_${isa}_${bits})
        add_library(${name} OBJECT cpu/kernels.c)
        target_include_directories(${name} PRIVATE .)
        target_link_libraries(${name} PRIVATE tftrun)
        target_compile_definitions(${name} PRIVATE BITS=${bits} REGISTER_KERNELS=register_${isa}_${bits})
        target_compile_options(${name} PRIVATE -fno-math-errno -ffp-contract=fast ${ARGN})
        target_link_libraries(montecarlo PRIVATE ${name})
    endforeach()
endfunction()

path_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    path_kernels(avx2 -mavx2 -mfma)
    path_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()
