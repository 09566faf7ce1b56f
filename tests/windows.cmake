# The window cutter has a kernel for each dialect.
add_suite(emulated_windows windows ${emulated} TFTRUN_TEST_PARTS=quick)
add_suite(card_windows windows TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)
