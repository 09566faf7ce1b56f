add_suite(emulated_complex complex ${emulated} TFTRUN_TEST_PARTS=quick)
add_suite(card_complex complex TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)
