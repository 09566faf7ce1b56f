add_suite(emulated_blocks blocks ${emulated})
add_suite(card_blocks blocks TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)

add_test(NAME switches COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/switches.sh ${PROJECT_BINARY_DIR})
set_tests_properties(switches PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
