/* What we use of DuckDB's C interface, declared here so that the build needs none of its files. Every release from
 * 0.10 on has it. tests/headers/duckdb.c holds these lines to DuckDB's own header. */
#ifndef API_H
#define API_H

#include <stdbool.h>
#include <stdint.h>

#define DUCK_CONSTANTS(X)       \
    X(TYPE_BOOLEAN, 1)          \
    X(TYPE_TINYINT, 2)          \
    X(TYPE_SMALLINT, 3)         \
    X(TYPE_INTEGER, 4)          \
    X(TYPE_BIGINT, 5)           \
    X(TYPE_UTINYINT, 6)         \
    X(TYPE_USMALLINT, 7)        \
    X(TYPE_UINTEGER, 8)         \
    X(TYPE_UBIGINT, 9)          \
    X(TYPE_FLOAT, 10)           \
    X(TYPE_DOUBLE, 11)          \
    X(TYPE_TIMESTAMP, 12)       \
    X(TYPE_DATE, 13)            \
    X(TYPE_HUGEINT, 16)         \
    X(TYPE_VARCHAR, 17)         \
    X(TYPE_DECIMAL, 19)         \
    X(TYPE_TIMESTAMP_S, 20)     \
    X(TYPE_TIMESTAMP_MS, 21)    \
    X(TYPE_TIMESTAMP_NS, 22)    \
    X(TYPE_LIST, 24)            \
    X(TYPE_STRUCT, 25)          \
    X(TYPE_MAP, 26)             \
    X(TYPE_UNION, 28)           \
    X(TYPE_TIMESTAMP_TZ, 31)    \
    X(TYPE_UHUGEINT, 32)        \
    X(TYPE_ARRAY, 33)           \
    X(STATEMENT_TYPE_SELECT, 1) \
    X(PENDING_RESULT_READY, 0)  \
    X(PENDING_ERROR, 2)         \
    X(PENDING_NO_TASKS_AVAILABLE, 3)

#define DUCK_DECLARE_CONSTANT(name, value) DUCK_##name = (value),
enum { DUCK_CONSTANTS(DUCK_DECLARE_CONSTANT) };

typedef struct duck_result {
    uint64_t words[6];
} duck_result;

/* A cell of text. Up to twelve bytes lie within it, and zeros follow them. */
typedef union duck_string {
    struct {
        uint32_t length;
        char bytes[12];
    } inner;
    struct {
        uint32_t length;
        char prefix[4];
        const char *bytes;
    } outer;
} duck_string;

#ifndef HAS_DUCKDB_HEADER
typedef uint64_t idx_t;
typedef unsigned duckdb_state, duckdb_type, duckdb_statement_type, duckdb_pending_state;
typedef duck_result duckdb_result;
typedef struct duck_appender *duckdb_appender;
typedef struct duck_bind_info *duckdb_bind_info;
typedef struct duck_config *duckdb_config;
typedef struct duck_connection *duckdb_connection;
typedef struct duck_data_chunk *duckdb_data_chunk;
typedef struct duck_database *duckdb_database;
typedef struct duck_function_info *duckdb_function_info;
typedef struct duck_init_info *duckdb_init_info;
typedef struct duck_logical_type *duckdb_logical_type;
typedef struct duck_pending_result *duckdb_pending_result;
typedef struct duck_prepared_statement *duckdb_prepared_statement;
typedef struct duck_table_function *duckdb_table_function;
typedef struct duck_vector *duckdb_vector;
#endif

/* The result, the name without its "duckdb_", and the parameters. A duckdb_state is 0 for success. */
#define DUCK_FUNCTIONS(X)                                                                                            \
    X(const char *, library_version, (void))                                                                         \
    X(void, free, (void *))                                                                                          \
    X(idx_t, vector_size, (void))                                                                                    \
    X(duckdb_state, create_config, (duckdb_config *))                                                                \
    X(duckdb_state, set_config, (duckdb_config, const char *, const char *))                                         \
    X(void, destroy_config, (duckdb_config *))                                                                       \
    X(duckdb_state, open_ext, (const char *, duckdb_database *, duckdb_config, char **))                             \
    X(void, close, (duckdb_database *))                                                                              \
    X(duckdb_state, connect, (duckdb_database, duckdb_connection *))                                                 \
    X(void, interrupt, (duckdb_connection))                                                                          \
    X(void, disconnect, (duckdb_connection *))                                                                       \
    X(duckdb_state, query, (duckdb_connection, const char *, duckdb_result *))                                       \
    X(duckdb_state, prepare, (duckdb_connection, const char *, duckdb_prepared_statement *))                         \
    X(const char *, prepare_error, (duckdb_prepared_statement))                                                      \
    X(duckdb_statement_type, prepared_statement_type, (duckdb_prepared_statement))                                   \
    X(void, destroy_prepare, (duckdb_prepared_statement *))                                                          \
    X(duckdb_state, pending_prepared_streaming, (duckdb_prepared_statement, duckdb_pending_result *))                \
    X(duckdb_pending_state, pending_execute_task, (duckdb_pending_result))                                           \
    X(const char *, pending_error, (duckdb_pending_result))                                                          \
    X(duckdb_state, execute_pending, (duckdb_pending_result, duckdb_result *))                                       \
    X(void, destroy_pending, (duckdb_pending_result *))                                                              \
    X(const char *, result_error, (duckdb_result *))                                                                 \
    X(idx_t, column_count, (duckdb_result *))                                                                        \
    X(const char *, column_name, (duckdb_result *, idx_t))                                                           \
    X(duckdb_logical_type, column_logical_type, (duckdb_result *, idx_t))                                            \
    X(duckdb_data_chunk, stream_fetch_chunk, (duckdb_result))                                                        \
    X(void, destroy_result, (duckdb_result *))                                                                       \
    X(duckdb_logical_type, create_logical_type, (duckdb_type))                                                       \
    X(duckdb_type, get_type_id, (duckdb_logical_type))                                                               \
    X(uint8_t, decimal_width, (duckdb_logical_type))                                                                 \
    X(uint8_t, decimal_scale, (duckdb_logical_type))                                                                 \
    X(void, destroy_logical_type, (duckdb_logical_type *))                                                           \
    X(duckdb_data_chunk, create_data_chunk, (duckdb_logical_type *, idx_t))                                          \
    X(idx_t, data_chunk_get_size, (duckdb_data_chunk))                                                               \
    X(void, data_chunk_set_size, (duckdb_data_chunk, idx_t))                                                         \
    X(duckdb_vector, data_chunk_get_vector, (duckdb_data_chunk, idx_t))                                              \
    X(void, destroy_data_chunk, (duckdb_data_chunk *))                                                               \
    X(void *, vector_get_data, (duckdb_vector))                                                                      \
    X(uint64_t *, vector_get_validity, (duckdb_vector))                                                              \
    X(void, vector_ensure_validity_writable, (duckdb_vector))                                                        \
    X(void, vector_assign_string_element, (duckdb_vector, idx_t, const char *))                                      \
    X(duckdb_state, appender_create, (duckdb_connection, const char *, const char *, duckdb_appender *))             \
    X(duckdb_state, append_data_chunk, (duckdb_appender, duckdb_data_chunk))                                         \
    X(duckdb_state, appender_flush, (duckdb_appender))                                                               \
    X(const char *, appender_error, (duckdb_appender))                                                               \
    X(duckdb_state, appender_destroy, (duckdb_appender *))                                                           \
    X(duckdb_table_function, create_table_function, (void))                                                          \
    X(void, table_function_set_name, (duckdb_table_function, const char *))                                          \
    X(void, table_function_set_extra_info, (duckdb_table_function, void *, void (*)(void *)))                        \
    X(void, table_function_set_bind, (duckdb_table_function, void (*)(duckdb_bind_info)))                            \
    X(void, table_function_set_init, (duckdb_table_function, void (*)(duckdb_init_info)))                            \
    X(void, table_function_set_function, (duckdb_table_function, void (*)(duckdb_function_info, duckdb_data_chunk))) \
    X(duckdb_state, register_table_function, (duckdb_connection, duckdb_table_function))                             \
    X(void, destroy_table_function, (duckdb_table_function *))                                                       \
    X(void, bind_add_result_column, (duckdb_bind_info, const char *, duckdb_logical_type))                           \
    X(void *, bind_get_extra_info, (duckdb_bind_info))                                                               \
    X(void *, function_get_extra_info, (duckdb_function_info))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define DUCK_DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
typedef struct duck_api {
    DUCK_FUNCTIONS(DUCK_DECLARE_FUNCTION)
} duck_api;

#endif
