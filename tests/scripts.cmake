# Tests that use the command, and the faulty plugins that they give it.
foreach(fault NO_ENTRY NEWER_MINOR FAILING CRASHING CRASHING_AT_EXIT MISSING_SYMBOL WRONG_KERNEL WRONG_GRADIENT)
    string(TOLOWER ${fault} name)
    tftrun_module(${name} ${CMAKE_CURRENT_BINARY_DIR}/faulty plugins/faulty.c)
    target_compile_definitions(${name} PRIVATE ${fault})
endforeach()

foreach(script selection driver_faults loading examples)
    add_test(NAME ${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(${script} PROPERTIES ENVIRONMENT "TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE};CC=${CMAKE_C_COMPILER}")
endforeach()
