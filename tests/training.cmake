add_suite(emulated_training training ${emulated} TFTRUN_TEST_PARTS=quick)
add_suite(emulated_7.5_training training ${emulated} TFTRUN_TEST_PARTS=quick EMULATED_COMPUTE=75)
add_suite(card_training training TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)
