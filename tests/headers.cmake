# We declare the libraries that we open at run time ourselves. These tests hold that to each library's own header.
# add_header_test(NAME SOURCE HEADER COMPILER [OPTION ...])   is skipped where HEADER is not found
function(add_header_test name source header)
    add_test(NAME header_${name}
             COMMAND sh -c "echo '#include <${header}>' | \"$@\" -E - >/dev/null 2>&1 || exit 77; exec \"$@\" -fsyntax-only \"$0\""
                     ${CMAKE_CURRENT_SOURCE_DIR}/headers/${source} ${ARGN} -D_GNU_SOURCE= -I${PROJECT_SOURCE_DIR}/core/include)
    set_tests_properties(header_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_header_test(openblas openblas.c openblas_config.h ${CMAKE_C_COMPILER})
add_header_test(libsvm libsvm.c libsvm/svm.h ${CMAKE_C_COMPILER})
add_header_test(duckdb duckdb.c duckdb.h ${CMAKE_C_COMPILER} -isystem ${PROJECT_SOURCE_DIR}/build/duckdb/oldest/include)
add_header_test(cuda cuda.cu nvrtc.h ${CMAKE_CXX_COMPILER} -x c++ -std=c++17 -fpermissive -w
                -isystem ${TFTRUN_TEST_NVRTC}/driver/nvidia/cuda_runtime/include
                -isystem ${TFTRUN_TEST_NVRTC}/12/nvidia/cuda_nvrtc/include)
