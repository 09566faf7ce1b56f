# What is installed around the command, and the ABI.
foreach(script completion embedding exports missing_plugins old_plugins schema)
    add_test(NAME ${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(${script} PROPERTIES
        ENVIRONMENT "TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE};CC=${CMAKE_C_COMPILER};SANITIZE=${TFTRUN_SANITIZE}" SKIP_RETURN_CODE 77)
endforeach()
