/* CSV files as people save them. Each is read as a name, a time and a number. */
#include <tftrun/contracts/time.h>
#include <unistd.h>
#include <zlib.h>

#include "support.h"

#define CLEAN "Zoë|2024-01-13|1234.5;b|2024-02-01|-2;"

static tft_error *show_batch(void *reader, const tft_batch *batch)
{
    for (int64_t row = 0; row < batch->row_count; row++) {
        const char *name = ((const char *const *)batch->columns[0].cells)[row];
        tft_time_text time =
            tft_time_format(((const int64_t *)batch->columns[1].cells)[row], batch->columns[1].time_kind);
        tft_text_format(reader, "%s|%s|%.12g;", name ? name : "(none)", time.text,
                        ((const double *)batch->columns[2].cells)[row]);
    }
    return NULL;
}

static tft_error *read_cells(const char *settings, const char **out_shown)
{
    tft_run *run = NULL;
    write_file("g.yaml",
               tft_arena_format(
                   &scratch, "{version: 1, nodes: {t: {op: read_table, path: t.csv, %s}}, outputs: {t: t}}", settings));
    TFT_TRY(run_pipeline("g.yaml", "", &run));
    const tft_table *table = tft_run_output(run, "t", TFT_KIND_TABLE);
    ck_assert_str_eq(table->column_names[0], "name");
    tft_column columns[] = {{0, TFT_COLUMN_TEXT}, {1, TFT_COLUMN_TIME}, {2, TFT_COLUMN_NUMBER}};
    tft_text shown = {0};
    tft_error *error = table->scan(table, columns, TFT_COUNT(columns), show_batch, &shown);
    *out_shown = tft_arena_format(&scratch, "%s", shown.data ? shown.data : "");
    tft_text_clear(&shown);
    return error;
}

typedef struct sample {
    const char *text;
    const char *expected;
    const char *settings;
} sample;

static const sample readable[] = {
    {"name,day,x\n,-,-\nZoë,20240113,1234.5\nb,20240201,-2\n", CLEAN},
    {"name,day,x\nZoë,24-Jan-13,1234.5\nb,24-Feb-01,-2\n", CLEAN, "date_order: ymd"},
    {"name,day,x\na,201312,1\na,201401,2\n", "a|2013-12-01|1;a|2014-01-01|2;"},
    {"name,day,x\na,201312,1\na,201313,2\n", "a|201312|1;a|201313|2;"},
    {"name,day,x\nZoë,2024-01-13,1234.5\nb,2024-02-01,-2\n", CLEAN},
    {"\xEF\xBB\xBFname,day,x\r\nZoë,2024-01-13,1234.5\r\n\r\nb,2024-02-01,-2", CLEAN},
    {"name\tday\tx\rZo\xEB\t2024/1/13\t1.2345e3\rb\t2024/2/1\t-2.0\r", CLEAN},
    {"name;day;x\nZoë;13.01.2024;1.234,5\nb;01.02.2024;-2\n", CLEAN},
    {"Sales report,,\n,,\n name , day , x ,\n\"Zoë\", \"1/13/2024\",\"1,234.5\",\nb,2/1/2024, -2 ,\n", CLEAN},
    {"name,day,x\n,date,kg\nZoë,13 Jan 2024,1 234.5\nname,day,x\nb,\"February 1, 2024\",\xE2\x88\x92"
     "2\n",
     CLEAN},
    {"name,day,x\n\"a \"\"b\"\",\nc\",7,NA\n007,8.0,true\n,9,\n", "a \"b\",\nc|7|nan;007|8|1;(none)|9|nan;"},
    {"name,day,x\na,2024-03-31T01:30:00+01:00,1\na,2024-03-31 03:30+0200,2\n",
     "a|2024-03-31T00:30:00Z|1;a|2024-03-31T01:30:00Z|2;"},
    {"name,day,x\na,12/31/1999 12:05 AM,1\na,1/1/2000,2\n", "a|1999-12-31T00:05:00|1;a|2000-01-01T00:00:00|2;"},
    {"name,day,x\na,01/02/2024,-999\n", "a|2024-02-01|nan;", "date_order: dmy, missing_values: -999"},
    {"name;day;x\na;1;1,234\n", "a|1|1.234;", "decimal: ','"},
    {"name,day,x\na,2024-02,0.1234567890123456789\n", "a|2024-02-01|0.123456789012;"},
};

START_TEST(a_file_is_read)
{
    const char *shown = NULL;
    write_file("t.csv", readable[_i].text);
    MUST(read_cells(readable[_i].settings ? readable[_i].settings : "", &shown));
    ck_assert_str_eq(shown, readable[_i].expected);
}
END_TEST

static const sample unreadable[] = {
    {"name;day;x\na;1;950\na;2;1.050\n",
     "t.csv:3: column \"x\": the point in \"1.050\" may mark decimals or thousands"},
    {"", "t.csv:1: the file is empty"},
    {"name,day,x\na,1,2\nb,2,abc\n", "t.csv:3: column \"x\": \"abc\" is not a number"},
    {"name,day,x\na,1,2\nb,2,inf\n", "t.csv:3: column \"x\": \"inf\" is not a number"},
    {"name,day,x\n\"a\nb\",1,2\nb,2,3,4\nc,3,4\n", "t.csv:4: this row has 4 fields, and the header has 3"},
    {"name,day,x\na,1,2\n\"b,2,3\n", "t.csv:3: a quote is never closed"},
    {"name,day,x\na,2023-02-29,2\n", "t.csv:2: column \"day\": \"2023-02-29\" is not a valid date"},
    {"name,day,x\na,01/02/2024,2\na,01/03/2024,2\n",
     "t.csv:2: column \"day\": \"01/02/2024\" can be read in more than one way; set date_order"},
    {"name;day;x\na;1;1,234\n", "t.csv:2: column \"x\": the comma in \"1,234\" may mark decimals or thousands"},
    {"name,day,x\na,1,2\na,2024-01-01,2\n", "t.csv:3: column \"day\": \"2024-01-01\" is another kind of time"},
    {"PK\x03\x04 a workbook", "save it as CSV"},
};

START_TEST(a_file_is_refused)
{
    const char *shown = NULL;
    write_file("t.csv", unreadable[_i].text);
    must_refuse(read_cells("", &shown), unreadable[_i].expected);
}
END_TEST

/* Long enough for records, line endings and UTF-16 characters to straddle the reader's blocks. */
START_TEST(a_long_gzipped_utf16_file_is_read_whole)
{
    tft_text text = {0};
    tft_text expected = {0};
    tft_text_format(&text, "name,day,x\r\n");
    for (int i = 0; i < 30000; i++) {
        tft_text_format(&text, "\"n,%d\",%d,%d.5\r\n", i % 7, i, i);
        tft_text_format(&expected, "n,%d|%d|%d.5;", i % 7, i, i);
    }
    gzFile file = gzopen("t.csv", "wb1");
    gzwrite(file, "\xFF\xFE", 2);
    for (size_t i = 0; i < text.size; i++) gzwrite(file, (const char[]){text.data[i], 0}, 2);
    gzclose(file);
    const char *shown = NULL;
    MUST(read_cells("", &shown));
    ck_assert(strcmp(shown, expected.data) == 0);
    ck_assert_int_eq(truncate("t.csv", 100000), 0);
    must_refuse(read_cells("", &shown), "the gzip data is damaged or cut short");
    tft_text_clear(&text);
    tft_text_clear(&expected);
}
END_TEST

START_TEST(written_text_stays_text)
{
    write_file("t.csv", "name,=x\n=1+1,-3\n\"a,\"\"b\",@c\n");
    write_file("g.yaml",
               "{version: 1, nodes: {out: {op: write_table, in: {op: read_table, path: t.csv}, path: out.csv}}}");
    MUST(run_pipeline("g.yaml", "", NULL));
    ck_assert_str_eq(read_file("out.csv"), "name,\"'=x\"\n\"'=1+1\",-3\n\"a,\"\"b\",\"'@c\"\n");
}
END_TEST

START_TEST(dates_agree_with_the_c_library)
{
    for (int64_t day = -700000; day < 2900000; day += 97) {
        struct tm fields = tft_time_fields(day * TFT_DAY);
        if (tft_time_of_date(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday) != day * TFT_DAY)
            ck_abort_msg("day %lld", (long long)day);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_file_is_read, 0, TFT_COUNT(readable));
    tcase_add_loop_test(tests, a_file_is_refused, 0, TFT_COUNT(unreadable));
    tcase_add_test(tests, a_long_gzipped_utf16_file_is_read_whole);
    tcase_add_test(tests, written_text_stays_text);
    tcase_add_test(tests, dates_agree_with_the_c_library);
}
