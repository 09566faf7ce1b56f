/* Compiles only if plugins/duckdb/api.h agrees with DuckDB's own header. */
#if __has_include(<duckdb.h>)
#include <duckdb.h>
#include <stddef.h>

#define HAS_DUCKDB_HEADER
#include "../../plugins/duckdb/api.h"

#define CHECK_CONSTANT(name, value) _Static_assert(DUCKDB_##name == (value), #name);
DUCK_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FUNCTION(result, name, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&duckdb_##name), __typeof__(((duck_api *)0)->name)), #name);
DUCK_FUNCTIONS(CHECK_FUNCTION)

_Static_assert(sizeof(duck_result) == sizeof(duckdb_result), "a result");
_Static_assert(sizeof(duck_string) == sizeof(duckdb_string_t), "a text");
_Static_assert(offsetof(duck_string, inner.bytes) == offsetof(duckdb_string_t, value.inlined.inlined), "a short text");
_Static_assert(offsetof(duck_string, outer.bytes) == offsetof(duckdb_string_t, value.pointer.ptr), "a long text");
#endif
