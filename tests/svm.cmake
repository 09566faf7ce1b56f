# add_peer_test(NAME SCRIPT): with the Python that has the peers, if one is named. It gets the command's path.
function(add_peer_test name script)
    add_test(NAME ${name}
             COMMAND sh -c "python=$(command -v \"\${TFTRUN_TEST_PYTHON:-python3}\") || exit 77; exec \"$python\" \"$@\"" sh
                     ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR}/bin/tftrun)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
                         ENVIRONMENT "TFTRUN_BACKEND=cpu_openblas;OPENBLAS_NUM_THREADS=1;OMP_NUM_THREADS=1")
endfunction()

add_peer_test(arrays_like_numpy compare_arrays.py)
add_peer_test(svm_like_scikit_learn compare_classifiers.py)
add_suite(card_svm svm TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)
find_library(TFTRUN_TEST_LIBSVM NAMES svm libsvm.so.3)
if(NOT TFTRUN_TEST_LIBSVM)
    message(WARNING "There is no libsvm, so the tests of classifiers are disabled")
    set_tests_properties(cpu_svm card_svm svm_like_scikit_learn PROPERTIES DISABLED ON)
endif()
