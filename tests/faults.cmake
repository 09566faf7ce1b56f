# Faults of memory and disk, hostile files, random graphs, and a host's locale.
add_executable(fail_allocations faults/allocations.c faults/allocator.c faults/owners.c)
# The allocator runs before a sanitizer has started.
set_source_files_properties(faults/allocator.c faults/owners.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")
target_link_libraries(fail_allocations PRIVATE tftrun Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME failing_allocations COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/allocations.sh ${PROJECT_BINARY_DIR} 3)
add_test(NAME failing_allocations_cuda COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/cuda.sh ${PROJECT_BINARY_DIR} 3)
set_tests_properties(failing_allocations_cuda PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
add_library(failing_malloc MODULE faults/preload.c faults/allocator.c faults/owners.c)
target_link_libraries(failing_malloc PRIVATE tftrun Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME failing_allocations_command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/command.sh ${PROJECT_BINARY_DIR} 2)
add_test(NAME failing_allocations_ranks COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/failing_ranks.sh ${PROJECT_BINARY_DIR} 2)
add_test(NAME failing_allocations_duckdb COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/duckdb.sh ${PROJECT_BINARY_DIR} 2)
set_tests_properties(failing_allocations_duckdb PROPERTIES ENVIRONMENT CONDA_PREFIX=${PROJECT_SOURCE_DIR}/build/duckdb/recent)
add_test(NAME failing_allocations_postgres
         COMMAND ${PROJECT_SOURCE_DIR}/tools/with-postgres.sh ${CMAKE_CURRENT_SOURCE_DIR}/faults/postgres.sh ${PROJECT_BINARY_DIR} 3)
if(NOT TARGET postgres)
    set_tests_properties(failing_allocations_postgres PROPERTIES DISABLED ON)
endif()
add_test(NAME failing_driver COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/driver.sh ${PROJECT_BINARY_DIR})
set_tests_properties(failing_driver PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
add_test(NAME failing_files COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/faults/files.py ${PROJECT_BINARY_DIR}/bin/tftrun)
set_tests_properties(failing_files failing_allocations_duckdb failing_allocations_postgres failing_allocations_ranks
                     PROPERTIES SKIP_RETURN_CODE 77)
foreach(script limits model_is_data)
    add_test(NAME ${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(model_is_data PROPERTIES ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
if(TFTRUN_SANITIZE)
    # The sanitizers reserve terabytes of address space, and would make thousands of runs take an hour.
    set_tests_properties(limits failing_allocations failing_allocations_cuda failing_allocations_command
                         failing_allocations_duckdb failing_allocations_postgres failing_allocations_ranks failing_files
                         PROPERTIES DISABLED ON)
endif()

add_suite(emulated_properties properties ${emulated} TFTRUN_TEST_TRIES=4)
add_suite(card_properties properties TFTRUN_BACKEND=cuda_sm75plus TFTRUN_TEST_NEEDS_CARD=1)

find_program(LOCALEDEF localedef)
if(LOCALEDEF AND EXISTS /usr/share/i18n/locales/tr_TR)
    set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
    file(MAKE_DIRECTORY ${locales})
    add_custom_command(OUTPUT ${locales}/tr_TR.UTF-8/LC_NUMERIC COMMAND ${LOCALEDEF} -i tr_TR -f UTF-8 ${locales}/tr_TR.UTF-8)
    add_custom_target(test_locales ALL DEPENDS ${locales}/tr_TR.UTF-8/LC_NUMERIC)
    set_property(TEST cpu_locale APPEND PROPERTY ENVIRONMENT LOCPATH=${locales})
endif()
