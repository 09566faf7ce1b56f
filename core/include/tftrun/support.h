/* Small tools that the core and every plugin need. No object here is safe to share between threads. */
#ifndef TFTRUN_SUPPORT_H
#define TFTRUN_SUPPORT_H

#include <tftrun/error.h>

#define TFT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t tft_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}
static inline int64_t tft_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
static inline int64_t tft_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}
static inline int64_t tft_round_up(int64_t a, int64_t b)
{
    return tft_divide_up(a, b) * b;
}

/* Memory that is freed all at once. A zeroed arena is ready for use. */
typedef struct tft_arena {
    struct tft_arena_block *blocks;
} tft_arena;

/* These return zeroed memory, or NULL when there is none or the size overflows. */
TFT_API void *tft_arena_array(tft_arena *arena, int64_t count, size_t item_bytes);
TFT_API void *tft_arena_copy(tft_arena *arena, const void *items, int64_t count, size_t item_bytes);
TFT_API char *tft_arena_format(tft_arena *arena, const char *format, ...) TFT_PRINTF(2);
TFT_API void tft_arena_clear(tft_arena *arena);

/* A growing list of pointers, kept in an arena. A zeroed list is empty. */
typedef struct tft_list {
    void **items;
    int count;
    int capacity;
} tft_list;

/* False when out of memory, or when `item` is NULL, so that one check covers its allocation too. */
TFT_API TFT_CHECKED bool tft_list_push(tft_arena *arena, tft_list *list, const void *item);

/* Numbers texts in the order in which they first come. It is kept in an arena, and a zeroed one is empty. */
typedef struct tft_dictionary {
    tft_list texts;
    int *slots; /* each holds a number plus 1, or 0 */
    int slot_count;
} tft_dictionary;

/* -1 when it is not there. */
TFT_API int tft_dictionary_find(const tft_dictionary *known, const char *text);
/* Copies a new text. -1 when out of memory. */
TFT_API int tft_dictionary_add(tft_arena *arena, tft_dictionary *known, const char *text);
/* Renumbers in natural order, and returns each old number's new one. NULL when out of memory. */
TFT_API int *tft_dictionary_sort(tft_arena *arena, tft_dictionary *known);

static inline const char *tft_dictionary_text(const tft_dictionary *known, int number)
{
    return known->texts.items[number];
}

/* Growing text. A zeroed one is empty. After a failed allocation it sets `failed` and ignores the rest. */
typedef struct tft_text {
    char *data; /* terminated by a zero byte, once anything was added */
    size_t size;
    size_t capacity;
    bool failed;
} tft_text;

TFT_API void tft_text_append(tft_text *text, const void *bytes, size_t size_bytes);
TFT_API void tft_text_format(tft_text *text, const char *format, ...) TFT_PRINTF(2);
/* Appends a whole file. A missing file, or one over `limit_bytes`, is bad input. */
TFT_API TFT_CHECKED tft_error *tft_text_read_file(tft_text *text, const char *path, size_t limit_bytes);
TFT_API void tft_text_clear(tft_text *text);

/* Finds the valid name nearest to a wrong one: set `wrong`, offer each valid name, ask for the error. */
typedef struct tft_hint {
    const char *wrong;
    const char *nearest;
    int distance;
} tft_hint;

TFT_API void tft_hint_offer(tft_hint *hint, const char *valid);
/* Bad input: `unknown column "untis"; the nearest is "units"`, where `what` is "column". */
TFT_API TFT_CHECKED __attribute__((returns_nonnull)) tft_error *tft_hint_error(const tft_hint *hint, const char *what);

/* 64-bit FNV-1a. Names seed random streams through it, so it never changes. */
#define TFT_HASH_START UINT64_C(0xcbf29ce484222325)
TFT_API uint64_t tft_hash(uint64_t hash, const void *bytes, size_t size_bytes);

/* Since 1.2. Both sort `values`, none of which may be NaN, in rising order. A median needs at least one. */
TFT_API void tft_sort_numbers(double *values, int64_t count);
TFT_API double tft_median(double *values, int64_t count);

/* Since 1.2. A malloc for a library that does not survive the failure of one. It then draws on a small reserve, and
 * the run on this thread fails when its current node ends. */
TFT_API void *tft_watched_malloc(size_t size_bytes);

/* Seconds on a clock that never goes back. */
TFT_API double tft_seconds(void);

/* Creates the directories that lead to the file `path`. */
TFT_API TFT_CHECKED tft_error *tft_make_parents(const char *path);
/* Since 1.2. $TMPDIR, or else /tmp. */
TFT_API const char *tft_scratch_directory(void);
/* Since 1.2. The descriptor of a new file there, which goes when it is closed. -1 and errno on failure. */
TFT_API int tft_open_scratch_file(void);

#endif
