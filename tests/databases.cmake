# Tests with a PostgreSQL server of their own. Where there is none, or no libpq, they are skipped.
foreach(script postgres_tables postgres_eras postgres_ranks)
    add_test(NAME ${script} COMMAND ${PROJECT_SOURCE_DIR}/tools/with-postgres.sh ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(${script} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT TFTRUN_CACHE_DIR=${TFTRUN_TEST_CACHE})
    if(NOT TARGET postgres)
        set_tests_properties(${script} PROPERTIES DISABLED ON)
    endif()
endforeach()

add_test(NAME postgres_tls COMMAND ${PROJECT_SOURCE_DIR}/tools/with-postgres.sh ${CMAKE_CURRENT_SOURCE_DIR}/postgres_tls.sh ${PROJECT_BINARY_DIR})
set_tests_properties(postgres_tls PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
if(NOT TARGET postgres)
    set_tests_properties(postgres_tls PROPERTIES DISABLED ON)
endif()

tftrun_module(test_ramp_format ${CMAKE_CURRENT_BINARY_DIR}/formats plugins/ramp_format.c)
add_test(NAME formats COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/formats.sh ${PROJECT_BINARY_DIR})

# With the DuckDBs of tools/fetch-duckdb.sh, which every build directory shares.
set(duckdbs ${PROJECT_SOURCE_DIR}/build/duckdb)
foreach(release recent oldest)
    add_test(NAME duckdb_${release} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/duckdb.sh ${PROJECT_BINARY_DIR} ${duckdbs}/${release})
endforeach()
add_test(NAME duckdb_ranks COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/duckdb_ranks.sh ${PROJECT_BINARY_DIR})
add_test(NAME parquet_peers
         COMMAND sh -c "python=$(command -v \"\${TFTRUN_TEST_PYTHON:-python3}\") || exit 77; exec \"$python\" \"$@\"" sh
                 ${CMAKE_CURRENT_SOURCE_DIR}/parquet_peers.py ${PROJECT_BINARY_DIR}/bin/tftrun)
set_tests_properties(duckdb_ranks parquet_peers PROPERTIES ENVIRONMENT CONDA_PREFIX=${duckdbs}/recent)
if(TFTRUN_SANITIZE)
    # The sanitizers load a C++ library before all else, so it must be the newer one.
    set_property(TEST duckdb_recent duckdb_ranks parquet_peers APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${duckdbs}/recent/lib)
endif()
set_tests_properties(duckdb_ranks duckdb_recent duckdb_oldest parquet_peers PROPERTIES SKIP_RETURN_CODE 77)
