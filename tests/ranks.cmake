# Runs under mpirun, on this machine alone.
if(TARGET mpi)
    pkg_check_modules(OPEN_MPI REQUIRED IMPORTED_TARGET ompi-c)
    add_library(emulated_nccl SHARED emulator/nccl.c)
    target_link_libraries(emulated_nccl PRIVATE emulated_cuda tftrun PkgConfig::OPEN_MPI)
    set_target_properties(emulated_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${emulator})
endif()

file(GLOB scripts CONFIGURE_DEPENDS ranks_*.sh)
foreach(script ${scripts})
    get_filename_component(name ${script} NAME_WE)
    add_test(NAME ${name} COMMAND ${script} ${PROJECT_BINARY_DIR})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE} SKIP_RETURN_CODE 77)
endforeach()
