# Explanations and backtests have kernels of their own.
add_suite(emulated_explanations explanations ${emulated} TFTRUN_TEST_PARTS=quick)
foreach(suite explanations backtests)
    add_suite(card_${suite} ${suite} TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)
endforeach()
add_test(NAME forecast_plans COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/forecast_plans.sh ${PROJECT_BINARY_DIR})
