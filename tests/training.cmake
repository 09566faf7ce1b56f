add_suite(emulated_training training ${emulated} TFTRUN_TEST_PARTS=quick)
add_suite(emulated_7.5_training training ${emulated} TFTRUN_TEST_PARTS=quick EMULATED_COMPUTE=75)
add_suite(card_training training TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)
add_test(NAME signals COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/signals.sh ${PROJECT_BINARY_DIR})
add_test(NAME emulated_resume COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/resume_tuning.sh ${PROJECT_BINARY_DIR})
set_tests_properties(emulated_resume PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})

# The Python that has TensorBoard, if one is named.
add_test(NAME training_files
         COMMAND sh -c "python=$(command -v \"\${TFTRUN_TEST_PYTHON:-python3}\") || exit 77; exec \"$python\" \"$@\"" sh
                 ${CMAKE_CURRENT_SOURCE_DIR}/read_training_files.py ${PROJECT_BINARY_DIR}/bin/tftrun)
set_tests_properties(training_files PROPERTIES SKIP_RETURN_CODE 77)
