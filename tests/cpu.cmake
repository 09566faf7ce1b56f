foreach(vectors portable avx2)
    add_suite(cpu_${vectors}_cpu cpu TFTRUN_CPU_VECTORS=${vectors})
endforeach()
add_suite(cpu_bf16_conformance conformance TFTRUN_CPU_BF16=emulated TFTRUN_TEST_PARTS=mixed)

add_library(counting_openblas SHARED emulator/openblas.c)
target_link_libraries(counting_openblas PRIVATE tftrun)
set_target_properties(counting_openblas PROPERTIES OUTPUT_NAME openblas SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${emulator}/openblas)
add_test(NAME openblas_callers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/openblas.sh ${PROJECT_BINARY_DIR})
