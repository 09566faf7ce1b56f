cmake_minimum_required(VERSION 3.16)
project(features C)
find_package(tftrun REQUIRED COMPONENTS plugin)

file(GLOB sources CONFIGURE_DEPENDS *.c pipeline/*.c)
tftrun_plugin(features ${sources})
target_link_libraries(features PRIVATE PkgConfig::JANSSON)

# The calculators are one text, compiled once for each instruction set and embedded for cards. No product is fused
# with a sum, as a value on the edge of a bin must fall where NumPy's does.
foreach(isa ${TFTRUN_ISAS})
    tftrun_isa_objects(features calculators_${isa} ${isa} calculators/for_isa.c)
    target_compile_definitions(calculators_${isa} PRIVATE ISA=${isa})
    target_compile_options(calculators_${isa} PRIVATE -fopenmp-simd -ffp-contract=off -fno-math-errno -fno-trapping-math
                                                      -fno-strict-aliasing)
    if(NOT TFTRUN_SANITIZE)
        target_compile_options(calculators_${isa} PRIVATE -O3)
    endif()
endforeach()
set_source_files_properties(setup.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

set(calculators columns.h setup.h team_cuda.cuh series.h sort.h moments.h counts.h ranks.h lags.h trends.h fourier.h bins.h
    spectra.h wavelets.h least_squares.h autoregression.h drift.h matches.h calculate.h kernel.cu)
list(TRANSFORM calculators PREPEND calculators/)
tftrun_embed(features calculators_source ${calculators})
