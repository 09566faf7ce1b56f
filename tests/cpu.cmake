foreach(vectors portable avx2)
    add_suite(cpu_${vectors}_cpu cpu TFTRUN_CPU_VECTORS=${vectors})
endforeach()
add_suite(cpu_bf16_conformance conformance TFTRUN_CPU_BF16=emulated TFTRUN_TEST_PARTS=mixed)
