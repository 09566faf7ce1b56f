# Kernels stay inside their tensors, and have no races.
tftrun_module(test_planted ${CMAKE_CURRENT_BINARY_DIR}/planted plugins/planted.c)
add_test(NAME bounds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bounds.sh ${PROJECT_BINARY_DIR})
set_tests_properties(bounds PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
set_property(TEST emulated_conformance emulated_7.5_conformance emulated_5.2_conformance
             APPEND PROPERTY ENVIRONMENT TFTRUN_SEPARATE_BUFFERS=true)

foreach(tool memcheck racecheck)
    foreach(part conformance graphs)
        set(name card_${tool}_${part})
        add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/card_sanitizer.sh ${PROJECT_BINARY_DIR} ${tool} ${part})
        set_tests_properties(${name} PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE} SKIP_RETURN_CODE 77 RUN_SERIAL ON)
    endforeach()
endforeach()
