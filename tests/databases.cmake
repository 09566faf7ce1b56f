# Tests with a PostgreSQL server of their own. Where there is none, or no libpq, they are skipped.
foreach(script postgres_tables postgres_eras)
    add_test(NAME ${script} COMMAND ${PROJECT_SOURCE_DIR}/tools/with-postgres.sh ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(${script} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
    if(NOT TARGET postgres)
        set_tests_properties(${script} PROPERTIES DISABLED ON)
    endif()
endforeach()
