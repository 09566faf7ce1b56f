/* The job's statements are written with words in braces for the names that are settings. */
#include <assert.h>
#include <string.h>

#include "eras.h"

static void expand(const era_job *job, const char *sql, tft_text *text)
{
    for (const char *brace = strchr(sql, '{'); brace; brace = strchr(sql, '{')) {
        char word[32];
        size_t length = strcspn(brace + 1, "}");
        snprintf(word, sizeof word, "%.*s", (int)length, brace + 1);
        int number = tft_dictionary_find(&job->words, word);
        assert(number >= 0);
        tft_text_format(text, "%.*s%s", (int)(brace - sql), sql, (const char *)job->meanings.items[number]);
        sql = brace + length + 2;
    }
    tft_text_format(text, "%s", sql);
}

tft_error *era_define_name(era_job *job, const char *word, const char *quoted)
{
    tft_arena *arena = &job->db->arena;
    bool is_kept = tft_list_push(arena, &job->meanings, quoted) && tft_dictionary_add(arena, &job->words, word) >= 0;
    return is_kept ? NULL : tft_error_no_memory();
}

tft_error *era_define(era_job *job, const char *word, const char *sql)
{
    tft_text text = {0};
    expand(job, sql, &text);
    const char *meaning = text.failed ? NULL : tft_arena_format(&job->db->arena, "%s", text.data);
    tft_text_clear(&text);
    return era_define_name(job, word, meaning);
}

tft_error *era_define_columns(era_job *job, const table_name *table, const char *attr, const char *const *words,
                              int count)
{
    int given_count = 0;
    const char *const *given = tft_node_strings(job->node, attr, &given_count);
    if (given_count != count) return tft_bad_input("%s names %d columns, and must name %d", attr, given_count, count);
    relation columns;
    TFT_TRY(relation_of_table(job->db, table, &columns));
    for (int i = 0; i < count; i++) {
        int index = 0;
        TFT_TRY(tft_table_find_column(&columns.public, given[i], &index));
        TFT_TRY(era_define_name(job, words[i], quote_name(&job->db->arena, columns.public.column_names[index])));
    }
    return NULL;
}

tft_error *era_query(era_job *job, const char *sql)
{
    tft_text text = {0};
    expand(job, sql, &text);
    tft_error *error = db_query(job->db, text.failed ? NULL : text.data,
                                DB_VALUES(job->signal, job->stage, job->level, job->feature_set, job->data_until));
    tft_text_clear(&text);
    return error;
}
