# Real NVRTCs compile every kernel for every target, and the stand-in driver loads but does not run them.
add_executable(test_compile_kernels compile_kernels.c)
target_link_libraries(test_compile_kernels PRIVATE test_support cuda_common)
add_suite(kernels_are_reached compile_kernels ${emulated})

set(TFTRUN_TEST_NVRTC ${PROJECT_BINARY_DIR}/nvrtc CACHE PATH "What tools/fetch-nvrtc.sh has filled")
# Later targets take longer, and so start first.
function(add_compilations major)
    set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/with_nvrtc.sh ${TFTRUN_TEST_NVRTC} ${major})
    foreach(target ${ARGN})
        add_suite(nvrtc_sm_${target} compile_kernels LD_LIBRARY_PATH=${emulator} EMULATED_COMPUTE=${target} TFTRUN_THREADS=1)
        set_tests_properties(nvrtc_sm_${target} PROPERTIES COST ${target}0)
    endforeach()
endfunction()
if(NOT TFTRUN_SANITIZE)
    add_compilations(11 35)
    add_compilations(12 52 61 70 80 90)
    add_compilations(13 75 86 89 120)
endif()

# A driver with only the symbols of CUDA 11.4, whatever the stand-in comes to offer.
get_target_property(driver_sources emulated_cuda SOURCES)
add_library(emulated_old_cuda SHARED ${driver_sources})
target_link_libraries(emulated_old_cuda PRIVATE tftrun ${CMAKE_DL_LIBS} m)
target_link_options(emulated_old_cuda PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/emulator/driver_11.4.map)
set_target_properties(emulated_old_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${emulator}/11.4)

add_executable(test_bus bus.c)
target_link_libraries(test_bus PRIVATE test_support cuda_common)
add_suite(bus bus)
