# The manual is true: its links, its commands, its messages, and the page that is made from the operators.
add_test(NAME manual_links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual_links.py)
add_test(NAME manual_commands COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual_commands.py ${PROJECT_BINARY_DIR}/bin)
add_test(NAME manual_mistakes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.sh ${PROJECT_BINARY_DIR})
add_test(NAME manual_operators
         COMMAND sh -c "env -u TFTRUN_PLUGIN_PATH \"$0\" operators | diff \"$1\" - || ! echo \"To mend: $0 operators >$1\""
                 $<TARGET_FILE:describe> ${PROJECT_SOURCE_DIR}/docs/operators.md)
set_tests_properties(manual_commands manual_mistakes PROPERTIES
    ENVIRONMENT "TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE};CONDA_PREFIX=${PROJECT_SOURCE_DIR}/build/duckdb/recent")
if(TFTRUN_SANITIZE)
    # Other suites reach the same code.
    set_tests_properties(manual_commands PROPERTIES DISABLED ON)
endif()
if(NOT TARGET postgres)
    # The page has that plugin's operator.
    set_tests_properties(manual_operators PROPERTIES DISABLED ON)
endif()
