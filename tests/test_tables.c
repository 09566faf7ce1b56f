/* CSV files as people save them. Each is read as a name, a time and a number. */
#include <sys/stat.h>
#include <tftrun/contracts/time.h>
#include <unistd.h>
#include <zlib.h>

#include "support.h"

#define CLEAN "Zoë|2024-01-13|1234.5;b|2024-02-01|-2;"
#define ROWS "Zoë,2024-01-13,1234.5\nb,2024-02-01,-2\n"

typedef struct sample {
    const char *text;
    const char *expected;
    const char *settings;
    const char *notice; /* a part of the notices; NULL when there must be none */
    const char *remembered;
} sample;

typedef struct outcome {
    const tft_table *table;
    const char *shown;
    const char *notices;
    const char *learned;
} outcome;

static tft_error *show_batch(void *reader, const tft_batch *batch)
{
    for (int64_t row = 0; row < batch->row_count; row++) {
        const char *name = ((const char *const *)batch->columns[1].cells)[row];
        int64_t time = ((const int64_t *)batch->columns[0].cells)[row];
        tft_text_format(reader, "%s|%s|%.12g;", name ? name : "(none)",
                        time == TFT_TIME_MISSING ? "(none)" : tft_time_format(time, batch->columns[0].time_kind).text,
                        ((const double *)batch->columns[2].cells)[row]);
    }
    return NULL;
}

static const char *keep(tft_text *text)
{
    const char *kept = tft_arena_format(&scratch, "%s", text->data ? text->data : "");
    tft_text_clear(text);
    return kept;
}

static tft_error *try_table(const char *path, const char *settings, tft_run **out_run, const tft_table **out_table)
{
    write_file("g.yaml",
               tft_arena_format(&scratch, "{version: 1, nodes: {t: {op: read_table, path: '%s', %s}}, outputs: {t: t}}",
                                path, settings ? settings : ""));
    TFT_TRY(run_pipeline("g.yaml", "", out_run));
    *out_table = tft_run_output(*out_run, "t", TFT_KIND_TABLE);
    return NULL;
}

static const tft_table *open_table(const char *settings)
{
    tft_run *run = NULL;
    const tft_table *table = NULL;
    MUST(try_table("t.csv", settings, &run, &table));
    ck_assert_ptr_nonnull(table);
    return table;
}

/* The columns are called name, day and x, unless they have no names. One called clock is the second of the time. */
static tft_error *read_path(const char *path, const char *name, sample how, outcome *out)
{
    tft_run *run = NULL;
    TFT_TRY(try_table(path, how.settings, &run, &out->table));
    const tft_table *table = out->table;
    tft_column columns[] = {{1, TFT_COLUMN_TIME}, {0, TFT_COLUMN_TEXT}, {2, TFT_COLUMN_NUMBER}};
    const char *const names[] = {"day", name, "x"};
    for (int i = 0; table->header_line && i < TFT_COUNT(names); i++) {
        if (i || !strstr(table->column_names[1], "_"))
            TFT_TRY(tft_table_find_column(table, names[i], &columns[i].index));
    }
    tft_reading reading = {sizeof reading, -1, how.remembered};
    for (int i = 0; i < table->column_count; i++) {
        if (strcmp(table->column_names[i], "clock") == 0) reading.clock_index = i;
    }
    tft_text text = {0};
    tft_error *error = tft_table_scan_times(table, &reading, columns, TFT_COUNT(columns), show_batch, &text);
    out->shown = keep(&text);
    for (int i = 0; tft_run_get_notice(run, i); i++) tft_text_format(&text, "%s\n", tft_run_get_notice(run, i));
    out->notices = keep(&text);
    out->learned = reading.learned;
    return error;
}

static tft_error *read_sample(sample how, outcome *out)
{
    if (how.text) write_file("t.csv", how.text);
    return read_path("t.csv", "name", how, out);
}

static void check_notices(const outcome *got, const char *expected)
{
    if (!expected) ck_assert_str_eq(got->notices, "");
    if (expected) ck_assert_msg(strstr(got->notices, expected), "no \"%s\" in \"%s\"", expected, got->notices);
}

static outcome check_sample(sample how)
{
    outcome got = {0};
    MUST(read_sample(how, &got));
    if (how.expected) ck_assert_str_eq(got.shown, how.expected);
    check_notices(&got, how.notice);
    return got;
}

static const sample readable[] = {
    /* Bytes and fields. */
    {"name,day,x\n" ROWS, CLEAN},
    {"\xEF\xBB\xBFname,day,x\r\nZoë,2024-01-13,1234.5\r\n\r\nb,2024-02-01,-2", CLEAN},
    {"name\tday\tx\rZo\xEB\t2024/1/13\t1.2345e3\rb\t2024/2/1\t-2.0\r\x1A", CLEAN},
    {"name|day|x\r\r\nZoe\xCC\x88|2024-01-13|1234.5\r\r\nb\xC2\xA0|2024-02-01|-2\r\r\n", CLEAN},
    {"name;day;x\nZoë;13.01.2024;1.234,5\nb;01.02.2024;-2\n", CLEAN},
    {"name,day,x\nZo\x89,2024-01-13,1234.5\nb,2024-02-01,-2\n", CLEAN, "encoding: cp850"},
    {"name,day,x\n\"a \"\"b\"\",\nc\",7,NA\n007,8.0,true\n,9,\n", "a \"b\",\nc|7|nan;007|8|1;(none)|9|nan;"},
    {"name,day,x\n=\"007\",1,1\n5\" pipe,2,2\nNA,3,3\n'=a,4,4\n'a,5,5\n", "007|1|1;5\" pipe|2|2;NA|3|3;=a|4|4;'a|5|5;"},
    {"name,day,x\n\u1112\u1161\u11AB\u304B\u3099e\u0323\u0302\u0438\u0306,1,1\n", "한がệй|1|1;"},

    /* Headers, and rows that are not data. */
    {"Sales report,,\n,,\n NAME , Day , x ,\n\"Zoë\", \"1/13/2024\",\"1,234.5\",\nb,2/1/2024, -2 ,\n", CLEAN},
    {"sep=;\nname;day;x\nZoë;2024-01-13;1234,5\nb;2024-02-01;-2\n", CLEAN},
    {"# Exported: 2019-06-27\n# By: a, b\nname,day,x\n" ROWS, CLEAN},
    {"Exported,2019-06-27,\nStation,Oslo,Norway\n\nname,day,x\n" ROWS, CLEAN},
    {"Details,,Values\nname,day,x\n" ROWS, CLEAN},
    {"Keys,Keys,Values\nname,day,x\n" ROWS, CLEAN},
    {"a,b,c\nname,day,x\n" ROWS, CLEAN, "header_line: 2"},
    {"name,day,x\n,-,-\n" ROWS, CLEAN, .notice = "t.csv:2 holds no number or time"},
    {"name,day,x\nhall,,roof\n,date,m3\n" ROWS, CLEAN, .notice = "lines 2 to 3 hold no number or time"},
    {"name,day,x\n,,1000\n" ROWS, CLEAN, "header_rows: 2"},
    {"Report\nname,day,x\n,,kg\nZoë,2024-01-13,1234.5\nReport\n\xEF\xBB\xBFName,Day,X\n,,kg\nb,2024-02-01,-2\n", CLEAN,
     .notice = "t.csv:3 holds no number"},
    {ROWS, CLEAN, .notice = "t.csv:1 looks like data"},
    {"a,1,2\nb,2,3\n", "a|1|2;b|2|3;", "header_rows: 0"},
    {"name,day,x,2023,2024\na,1,2,3,4\n", "a|1|2;"},
    {"name,day,x\na,NA,NA\nb,2,3\nc,3,4\n", "a|(none)|nan;b|2|3;c|3|4;"},
    {"name,day,x\n\"1\",Zoë,2024-01-13,1234.5\n\"2\",b,2024-02-01,-2\n", CLEAN, .notice = "one field more"},
    {"name,day,x\n" ROWS "Grand Total,,1232.5\n", CLEAN, .notice = "t.csv:4 (\"Grand Total\") is a total or a note"},
    {"day,name,x\n2024-01-13,Zoë,1234.5\n2024-02-01,b,-2\nTotal 2024,,1\n", CLEAN, .notice = "is a total"},
    {"```csv\nname,day,x\n" ROWS "```\n\n(2 rows)\nSource: us,,\n", CLEAN, .notice = "is left out (3 in all)"},
    {"name,day,x\nTotal,2024-01-13,1\nTotal,2024-01-14,\n", "Total|2024-01-13|1;Total|2024-01-14|nan;"},

    {"name,day,x,event\na,1,2,start\na,2,3\na,3\na,4,5\n", "a|1|2;a|2|3;a|3|nan;a|4|5;",
     .notice = "many rows are shorter"},
    {"H1,0,605\nH1,1,586\n", "H1|0|605;H1|1|586;", .notice = "looks like data"},
    {"name,day,x\nMax,,1\nb,2,3\nc,3,4\n", "Max|(none)|1;b|2|3;c|3|4;"},
    {"name,day,x\n5.70123E+12,1,1\n", "5.70123E+12|1|1;", .notice = "a code that a spreadsheet has rounded"},

    /* Numbers. */
    {"name;day;x\na;1;１６４．３\na;2;3.5 EUR\na;3; -   EUR\n", "a|1|164.3;a|2|3.5;a|3|0;"},
    {"name;day;x\na;1;1,234\n", "a|1|1.234;", "decimal: ','"},
    {"name;day;x\na;1;1,234\n", "a|1|1.234;", .remembered = "{\"decimal\":\",\"}"},
    {"name,day,x\na,1,1.234\n", "a|1|1.234;", .remembered = "{\"decimal\":\",\"}"},
    {"name;day;x;at\na;1;1.050;10.15\na;2;2,5;10.30\n", "a|1|1050;a|2|2.5;"},
    {"name;day;x\na;1;1 234,5\na;2;1\xC2\xA0"
     "234\na;3;1'234'567\na;4;\xE2\x88\x92,5\n",
     "a|1|1234.5;a|2|1234;a|3|1234567;a|4|-0.5;"},
    {"name\tday\tx\na\t1\t$1,234.50\na\t2\t($3.00)\na\t3\t-$4\na\t4\t12,34,567\na\t5\t7-\n",
     "a|1|1234.5;a|2|-3;a|3|-4;a|4|1234567;a|5|-7;"},
    {"name;day;x\na;1;12,5 %\n", "a|1|12.5;", .notice = "is in percent"},
    {"name,day,x\na,1,null\na,2,NaN\na,3,#N/A\na,4,FALSE\na,5,Yes\na,6,WAHR\na,7,\"\"\n",
     "a|1|nan;a|2|nan;a|3|nan;a|4|0;a|5|1;a|6|1;a|7|nan;"},
    {"name,day,x\na,1,2\na,2,#DIV/0!\n", "a|1|2;a|2|nan;", .notice = "t.csv:3: column \"x\": a spreadsheet's error"},
    {"name,day,x\na,-999,-999.0\nerr,2,err\n", "a|-999|nan;(none)|2|nan;", "missing_values: [-999, err]"},
    {"name,day,x\na,1900-01-01,1\na,2024-01-01,2\n", "a|(none)|1;a|2024-01-01|2;", "missing_values: 1900-01-01"},
    {"name,day,x\na,1,-1\na,2,0\na,3,60\na,4,61\n", "a|1|nan;a|2|0;a|3|60;a|4|nan;", "valid_range: 'X:0..60'",
     "t.csv:2: column \"x\": -1 is outside valid_range, and is taken as missing (2 in all)"},
    {"name,day,x\na,1,-1\na,2,5\n", "a|1|nan;a|2|5;", "valid_range: [0, 9]", "outside"},
    {"name,day,x,y\na,1,-1,0\na,2,5,0\n", "a|1|-1;a|2|nan;", "valid_range: ['*:0..', 'x:..4']", "outside"},
    {"name,day,x\na,2024-02,0.1234567890123456789\n", "a|2024-02-01|0.123456789012;"},

    /* Columns of times. */
    {"name,day,x\na,29/01/24,1\na,30/01/24,1\na,31/01/24,1\na,01/02/24,1\n",
     "a|2024-01-29|1;a|2024-01-30|1;a|2024-01-31|1;a|2024-02-01|1;", .notice = "read in the order dmy"},
    {"name,day,x\na,24/01/29,1\na,24/01/30,1\na,24/01/31,1\na,24/02/01,1\n",
     "a|2024-01-29|1;a|2024-01-30|1;a|2024-01-31|1;a|2024-02-01|1;", .notice = "read in the order ymd"},
    {"name,year_week,x\na,202401,1\na,202402,2\n", "a|2024-01-01|1;a|2024-01-08|2;"},
    {"name,day,x\nZoë,20240113,1234.5\nb,20240201,-2\n", CLEAN},
    {"name,day,x\nZoë,24-Jan-13,1234.5\nb,24-Feb-01,-2\n", CLEAN, "date_order: ymd"},
    {"name,day,x\na,201312,1\na,201401,2\n", "a|2013-12-01|1;a|2014-01-01|2;"},
    {"name,day,x\na,201312,1\na,201313,2\n", "a|201312|1;a|201313|2;"},
    {"name,day,x\na,Dec-23,1\na,Jan-24,2\na,Feb-24,3\n", "a|2023-12-01|1;a|2024-01-01|2;a|2024-02-01|3;"},
    {"name,day,x\na,12/31/1999 12:05 AM,1\na,1/1/2000,2\n", "a|1999-12-31T00:05:00|1;a|2000-01-01T00:00:00|2;"},
    {"name,day,x\na,2/19/2024 7:05:00,1\na,2/19/2024 7:06:00,2\na,2/19/2024 17:06,3\na,2/19/2024 18:07,4\n",
     "a|2024-02-19T07:05:00|1;a|2024-02-19T07:06:00|2;a|2024-02-19T17:06:00|3;a|2024-02-19T18:07:00|4;"},
    {"name,day,x\na,2024-10-27T01:30:00+02:00,1\na,2024-10-27T02:30:00+02:00,2\na,2024-10-27T02:30:00+01:00,3\n",
     "a|2024-10-26T23:30:00Z|1;a|2024-10-27T00:30:00Z|2;a|2024-10-27T01:30:00Z|3;"},
    {"name,day,x\na,01/02/2024,1\n", "a|2024-02-01|1;", "date_order: dmy"},
    {"name,day,x\na,01/02/2024,1\n", "a|2024-01-02|1;", .remembered = "{\"date_order\":\"mdy\"}"},
    {"name,day,x\na,13/02/2024,1\n", "a|2024-02-13|1;", NULL, "earlier data had mdy", "{\"date_order\":\"mdy\"}"},
    {"name,day,x\na,2024-03-31T01:30:00+01:00,1\na,2024-03-31 03:30+0200,2\n",
     "a|2024-03-31T00:30:00Z|1;a|2024-03-31T01:30:00Z|2;"},
    {"name,day,x\na,2024-03-31 00:00:00+01:00,1\na,2024-04-01 00:00:00+02:00,2\n", "a|2024-03-31|1;a|2024-04-01|2;"},
    {"name,day,x\na,2024-03-31 00:00:00+01:00,1\n", "a|2024-03-30T23:00:00Z|1;", .remembered = "{\"zoned\":true}"},
    {"name,day,x\nZoë,45304,1234.5\nb,45323,-2\n", CLEAN, .notice = "is read as a spreadsheet's dates"},
    {"name,t_,x\na,45304,1\na,45304.0417,2\n", "a|2024-01-13T00:00:00|1;a|2024-01-13T01:00:00|2;", .notice = "dates"},
    {"name,t_,x\na,45304,1\n", "a|45304|1;", .notice = "set time_format=excel"},
    {"name,t_,x\na,45304,1\n", "a|2024-01-13|1;", "time_format: excel"},
    {"name,t_,x\na,45304,1\n", "a|2024-01-13|1;", .remembered = "{\"time_format\":\"excel\"}"},
    {"name,time_idx,x\na,45304,1\n", "a|45304|1;"},
    {"name,step_,x\na,1705104000,1\n", "a|1705104000|1;"},
    {"name,t_,x\na,1705104000,1\n", "a|1705104000|1;", .remembered = "{\"time_format\":\"integer\"}"},
    {"name,t_,x\na,1705104000.25,1\n", "a|2024-01-13T00:00:00.250000Z|1;", .notice = "is read as Unix time"},
    {"name,t_,x\na,1705104000250,1\n", "a|2024-01-13T00:00:00.250000Z|1;", .notice = "Unix time"},
    {"name,t_,x\na,1705104000000250,1\n", "a|2024-01-13T00:00:00.000250Z|1;", .notice = "Unix time"},
    {"name,t_,x\na,1705104000000250000,1\n", "a|2024-01-13T00:00:00.000250Z|1;", .notice = "Unix time"},
    {"name,day,clock,x\na,13.01.2024,9:30,1\na,13.01.2024,24:00,2\na,14.01.2024,,3\n",
     "a|2024-01-13T09:30:00|1;a|2024-01-14T00:00:00|2;a|(none)|3;"},
    {"name,day,clock,x\na,2024-01-13,09:00-10:00,1\n", "a|2024-01-13T09:00:00|1;"},
    {"name,clock,day,x\na,2024-01-13,1:05 PM,1\n", "a|2024-01-13T13:05:00|1;"},
    {"name,day,clock,x\na,2024-01-13 00:00:00,1899-12-30 18:00:00,1\n", "a|2024-01-13T18:00:00|1;"},
    {"name,day,clock,x\na,20240113,1,1\na,20240113,24,2\n", "a|2024-01-13T01:00:00|1;a|2024-01-14T00:00:00|2;"},
    {"name,day,clock,x\na,20240113,15,1\na,20240113,930,2\n", "a|2024-01-13T00:15:00|1;a|2024-01-13T09:30:00|2;"},
    {"name;day;clock;x\na;2024-01-13;18.30;1\n", "a|2024-01-13T18:30:00|1;"},
    {"name;day;clock;x\na;2024-01-13;00.30;1\na;2024-01-13;01.00;1\n",
     "a|2024-01-13T00:30:00|1;a|2024-01-13T01:00:00|1;"},
    {"name,day,clock,x\na,45304,0.25,1\n", "a|2024-01-13T06:00:00|1;", .notice = "spreadsheet's dates"},
    {"name,day,clock,x\na,2023,12,1\na,2024,Jan,2\n", "a|2023-12-01|1;a|2024-01-01|2;"},
};

START_TEST(a_file_is_read)
{
    check_sample(readable[_i]);
}
END_TEST

static const char *const times[][2] = {
    {"13 Jan 2024", "2024-01-13"},
    {"February 1st, 2024", "2024-02-01"},
    {"Saturday, January 13, 2024", "2024-01-13"},
    {"13-JAN-24", "2024-01-13"},
    {"13. März 2024", "2024-03-13"},
    {"1 de agosto de 2024", "2024-08-01"},
    {"3 juil. 2024", "2024-07-03"},
    {"2024年1月13日", "2024-01-13"},
    {"2024. 1. 13.", "2024-01-13"},
    {"31.12.99", "1999-12-31"},
    {"March 2024", "2024-03-01"},
    {"03/2024", "2024-03-01"},
    {"2024Q3", "2024-07-01"},
    {"Q4 2024", "2024-10-01"},
    {"2024M02", "2024-02-01"},
    {"2020-W53", "2020-12-28"},
    {"2025-W01", "2024-12-30"},
    {"2024011309", "2024-01-13T09:00:00"},
    {"20240113093005", "2024-01-13T09:30:05"},
    {"20240113T093005Z", "2024-01-13T09:30:05Z"},
    {"13JAN2024:09:30:05", "2024-01-13T09:30:05"},
    {"13.01.2024 09.30.05", "2024-01-13T09:30:05"},
    {"1/13/2024 9 pm", "2024-01-13T21:00:00"},
    {"Jan 13, 2024 at 12:30\xE2\x80\xAFPM", "2024-01-13T12:30:00"},
    {"2024-01-13 09:30:05,125", "2024-01-13T09:30:05.125000"},
    {"2024-01-13T09:30:05.123456789-05:30", "2024-01-13T15:00:05.123456Z"},
    {"2024-01-13 09:30:05+01", "2024-01-13T08:30:05Z"},
    {"2024-07-13 09:30 CEST", "2024-07-13T07:30:00Z"},
    {"2024-01-13 09:30:05 +0100 CET", "2024-01-13T08:30:05Z"},
    {"Sat, 13 Jan 2024 09:30:05 GMT", "2024-01-13T09:30:05Z"},
    {"Sat Jan 13 2024 09:30:05 GMT+0100 (Central European Time)", "2024-01-13T08:30:05Z"},
    {"Mon Jan  1 09:30:05 2024", "2024-01-01T09:30:05"},
    {"13.01.2024 09:00 - 13.01.2024 10:00", "2024-01-13T09:00:00"},
    {"2023-02-29"},
    {"2024-13-01"},
    {"2024-01-13 24:01"},
    {"2024-01-13 13:00 PM"},
    {"2024-01-13 09:30 CST"},
    {"2024-01-13 09:30-10:30 7"},
    {"2024-01-135"},
    {"2021-W53"},
    {"2024Q5"},
    {"2020.5"},
    {"3 jui 2024"},
};

START_TEST(a_time_is_read_or_refused)
{
    outcome got = {0};
    tft_error *error =
        read_sample((sample){tft_arena_format(&scratch, "name,day,x\na,\"%s\",1\n", times[_i][0])}, &got);
    if (!times[_i][1]) {
        must_refuse(error, "is not a valid date");
        return;
    }
    MUST(error);
    ck_assert_str_eq(got.shown, tft_arena_format(&scratch, "a|%s|1;", times[_i][1]));
}
END_TEST

static const sample unreadable[] = {
    {"", "t.csv:1: the file is empty"},
    {"PK\x03\x04 a workbook", "save it as CSV"},
    {"<!DOCTYPE html>\n<p>Please log in", "this is HTML"},
    {"name,day,x\na,1,2\n\xFF,2,3\n", "t.csv:3: the text is not valid in its encoding", "encoding: utf-8"},
    {"name,day,x\n\"a\nb\",1,2\nb,2,3,4\nc,3,4\n", "t.csv:4: this row has 4 fields, and the header has 3"},
    {"name,day,x\na,1,2,5\nb,2,3,5\n", "t.csv:2: this row has 4 fields, and the header has 3"},
    {"day,name,x\n2024-01-01,a,2\n2024-01-0", "t.csv:3: this row has 1 field, and the header has 3"},
    {"name,day,x\na,1,2\n\"b,2,3\n", "t.csv:3: a quote is never closed"},
    {"name,day,x\na,1,2\n\"b,2,3\n\"c\",3,4\n", "t.csv:3: a quote is never closed"},
    {"name,day,x\na,1,2\nb,2,abc\nc,x,1\nd\n", "t.csv:3: column \"x\": \"abc\" is not a number"},
    {"name,day,x\na,1,about 2\nb,2,3\nc,3,4\n", "t.csv:2: column \"x\": \"about 2\" is not a number"},
    {"name,day,x\na,1,2\nb,2,inf\n", "t.csv:3: column \"x\": \"inf\" is not a number"},
    {"name;day;x\na;1;12 34\n", "\"12 34\" is not a number"},
    {"name;day;x\na;1;1.234 567\n", "is not a number"},
    {"name;day;x\na;1;$1\na;2;€1\n", "t.csv:3: column \"x\": \"€1\" has another unit"},
    {"name;day;x\na;1;950\na;2;1.050\n",
     "t.csv:3: column \"x\": the point in \"1.050\" may mark decimals or thousands"},
    {"name;day;x\na;1;1,234\n", "t.csv:2: column \"x\": the comma in \"1,234\" may mark decimals or thousands"},
    {"name;day;x\na;1;1,5\na;2;2,5\na;3;3.5\n", "t.csv:4: column \"x\": \"3.5\" is not a number with the decimal mark"},
    {"name,day,x\na,01/02/2024,2\na,01/03/2024,2\n",
     "t.csv:2: column \"day\": \"01/02/2024\" can be read in more than one way; set date_order"},
    {"name,day,x\na,13/01/2024,2\na,01/14/2024,2\n", "t.csv:3: column \"day\": \"01/14/2024\" is not a valid date in"},
    {"name,day,x\na,13/01/01,1\na,14/01/01,1\na,15/01/01,1\na,16/01/01,1\n", "set date_order"},
    {"name\tday\tx\na\t13.01.2024\t950\na\t14.01.2024\t1.050\n", "may mark decimals or thousands"},
    {"day,name,x\n2024-01-01,a,1\n########,a,2\n2024-01-03,a,3\n",
     "t.csv:3: column \"day\": \"########\" is not a valid date"},
    {"name,day,x\na,2024-13-01,\na,2024-01-02,1\na,2024-01-03,1\n", "t.csv:2: column \"day\""},
    {"name,day,x\na,Jan-24,1\na,Jan-25,2\n", "set time_format=month"},
    {"name,day,x\na,1,2\na,2024-01-01,2\n", "t.csv:3: column \"day\": \"2024-01-01\" is another kind of time"},
    {"name,day,x\na,09:30,2\n", "time=Date,Time"},
    {"name,day,clock,x\na,2024-01-01,25,2\n", "\"25\" in column \"clock\" is not a time of day"},
    {"name,day,clock,x\na,2024-01-01 10:00,11:00,2\n", "must hold the date alone"},
    {"name,day,x\n" ROWS, "unknown timezone \"Europe/Atlantis\"", "timezone: Europe/Atlantis"},
    {"name,day,x\n" ROWS, "valid_range holds \"9..1\"", "valid_range: 9..1"},
    {"name,day,x\n" ROWS, "valid_range: t.csv:1: unknown column \"xx\"", "valid_range: 'xx:0..1'"},
    {"name,day,x,X,x\na,1,2,3,4\n", "2 columns are called \"x\"; name one by position, such as #3"},
};

START_TEST(a_file_is_refused)
{
    outcome got = {0};
    must_refuse(read_sample(unreadable[_i], &got), unreadable[_i].expected);
}
END_TEST

START_TEST(what_a_scan_learned_settles_a_short_extract)
{
    outcome first = check_sample((sample){"name;day;x;y\na;13.01.2024;1,5;1\n", "a|2024-01-13|1.5;",
                                          "missing_values: -1, valid_range: ['y:0..1', 'x:..9']"});
    check_sample((sample){"name;day;x\na;01.02.2024;1,234\na;02.02.2024;-1\na;03.02.2024;10\n",
                          "a|2024-02-01|1.234;a|2024-02-02|nan;a|2024-02-03|nan;", NULL, "outside", first.learned});
}
END_TEST

static const struct {
    double low, step;
    const char *odd;
    bool is_wild;
} wild_cases[] = {
    {20, 0.1, "-2147483648", true}, {0, 0, "-2.14748e+008", true}, {1000, 0.1, "-999", true}, {20, 1, "9999", true},
    {20, 0.1, "123456", true},      {20, 0.1, "400", false},       {900, 1, "999", false},    {0, 0, "500", false},
    {1e-7, 0, "800", false},        {1e9, 1, "0", false},
};

START_TEST(a_wild_value_gets_a_notice)
{
    tft_text text = {0};
    tft_text_format(&text, "name,day,x\n");
    for (int i = 0; i < 90; i++)
        tft_text_format(&text, "a,%d,%.12g\n", i, wild_cases[_i].low + i * wild_cases[_i].step);
    tft_text_format(&text, "a,90,%s\n", wild_cases[_i].odd);
    const char *notice =
        tft_arena_format(&scratch, "t.csv:92: column \"x\": %.15g is a wild value", strtod(wild_cases[_i].odd, NULL));
    check_sample((sample){keep(&text), .notice = wild_cases[_i].is_wild ? notice : NULL});
    check_sample((sample){.settings = tft_arena_format(&scratch, "missing_values: %s", wild_cases[_i].odd)});
}
END_TEST

START_TEST(several_files_are_one_table)
{
    ck_assert(mkdir("logs", 0777) == 0 && mkdir("old", 0777) == 0);
    write_file("logs/s10.csv", "X;DAY\n2,5;13.02.2024\n");
    write_file("logs/s2.csv", "day,x\n01.02.2024,1.5\n");
    write_file("logs/s3.csv", "");
    write_file("logs/notes.md", "no table");
    write_file("old/s2.csv", "day,y\n20.02.2024,7\n");
    const char *const paths[] = {"logs", "logs/*.csv", "logs/s2.csv,logs/s3.csv, logs/s10.csv"};
    outcome got = {0};
    for (int i = 0; i < TFT_COUNT(paths); i++) {
        MUST(read_path(paths[i], "file", (sample){0}, &got));
        ck_assert_str_eq(got.shown, "s2|2024-02-01|1.5;s10|2024-02-13|2.5;");
        check_notices(&got, "logs/s3.csv is empty");
    }
    ck_assert_int_eq(got.table->column_count, 2);
    ck_assert_str_eq(tft_table_place(got.table, 2).text, "logs/s2.csv:2");
    ck_assert_str_eq(tft_table_place(got.table, 5).text, "logs/s10.csv:2");
    MUST(read_path("*/s2.csv", "file", (sample){0}, &got));
    ck_assert_str_eq(got.shown, "logs/s2|2024-02-01|1.5;old/s2|2024-02-20|nan;");
    check_notices(&got, "old/s2.csv has no column \"x\"");
    write_file("old/s2.csv", "day,x\n20.02.2024,7\n21.02.2024,seven\n");
    must_refuse(read_path("*/s2.csv", "file", (sample){0}, &got), "old/s2.csv:3: column \"x\"");
    must_refuse(read_path("logs/*.tsv", "file", (sample){0}, &got), "no file matches");
    must_refuse(read_path("logs/s2.csv,logs/s2.csv", "file", (sample){0}, &got), "named twice");
}
END_TEST

START_TEST(many_files_give_few_notices)
{
    for (int i = 0; i < 40; i++) write_file(tft_arena_format(&scratch, "s%d.csv", i), "name,day,x\n,,kg\n" ROWS);
    outcome got = {0};
    MUST(read_path("s*.csv", "file", (sample){0}, &got));
    check_notices(&got, "s4.csv:2 holds no number or time, and is taken as part of the header\ns*.csv: more files");
    ck_assert(!strstr(got.notices, "s5.csv") && strstr(got.shown, "s39|2024-02-01|-2;"));
}
END_TEST

START_TEST(a_pipe_is_read_more_than_once)
{
    int ends[2];
    const char text[] = "name,day,x\0\0\nZoë\0,13/01/2024,1234.5\n\0\0\0\nb,01/02/2024,-2\n";
    ck_assert(pipe(ends) == 0 && write(ends[1], text, sizeof text - 1) == sizeof text - 1);
    close(ends[1]);
    outcome got = {0};
    MUST(read_path(tft_arena_format(&scratch, "/dev/fd/%d", ends[0]), "name", (sample){0}, &got));
    close(ends[0]);
    ck_assert_str_eq(got.shown, CLEAN);
}
END_TEST

/* Long enough for records, line endings and UTF-16 characters to straddle the reader's blocks. The only date that shows
 * the order is the last. */
START_TEST(a_long_file_is_read_whole)
{
    bool is_utf16 = _i;
    tft_text text = {0};
    tft_text expected = {0};
    tft_text_format(&text, "name,day,x\r\n");
    for (int i = 0; i < 30000; i++) {
        int day = i == 29999 ? 13 : 1 + i % 12;
        int padding = i == 7000 ? 300000 : i % 3;
        tft_text_format(&text, "\"n,\n%d\",%d/1/2024,%d.5%*s\r\n", i / 2, day, i, padding, "");
        tft_text_format(&expected, "n,\n%d|2024-01-%02d|%d.5;", i / 2, day, i);
    }
    for (size_t half = 0; half < 2; half++) {
        gzFile file = gzopen("t.csv", "ab1");
        if (is_utf16 && !half) gzwrite(file, "\xFF\xFE", 2);
        for (size_t i = half * text.size / 2; i < (half + 1) * text.size / 2; i++)
            gzwrite(file, (const char[]){text.data[i], 0}, 1 + is_utf16);
        gzclose(file);
    }
    outcome got = check_sample((sample){0});
    ck_assert(strcmp(got.shown, keep(&expected)) == 0);
    ck_assert_int_eq(truncate("t.csv", 100000), 0);
    must_refuse(read_sample((sample){0}, &got), "the gzip data is damaged or cut short");
    tft_text_format(&text, "a,1/1/2024,bad\n");
    must_refuse(read_sample((sample){keep(&text)}, &got), "t.csv:60002: column \"x\"");
}
END_TEST

static tft_error *compare_with_strtod(void *reader, const tft_batch *batch)
{
    for (int64_t row = 0; row < batch->row_count; row++, ++*(int *)reader) {
        const char *text = ((const char *const *)batch->columns[0].cells)[row];
        double value = ((const double *)batch->columns[1].cells)[row];
        double expected = strtod(text, NULL);
        if (value != expected || !signbit(value) != !signbit(expected)) ck_abort_msg("%s is read as %a", text, value);
    }
    return NULL;
}

START_TEST(numbers_are_rounded_as_strtod_does)
{
    enum { COUNT = 300000 };
    tft_text text = {0};
    tft_text_format(&text, "x\n9007199254740993\n");
    for (int row = 1; row < COUNT; row++) {
        char number[40] = "-";
        int length = row % 2;
        int digits = 1 + random_below(row < COUNT / 3 ? 7 : 22);
        int point = random_below(digits + 2);
        for (int i = 0; i < digits; i++) {
            if (i == point) number[length++] = '.';
            number[length++] = (char)('0' + (row % 7 || i > 3 ? random_below(10) : 0));
        }
        tft_text_format(&text, row % 5 ? "%s\n" : "%se%+03d\n", number, random_below(61) - 30);
    }
    write_file("t.csv", keep(&text));
    const tft_table *table = open_table("");
    tft_column columns[] = {{0, TFT_COLUMN_TEXT}, {0, TFT_COLUMN_NUMBER}};
    int compared = 0;
    MUST(table->scan(table, columns, TFT_COUNT(columns), compare_with_strtod, &compared));
    ck_assert_int_eq(compared, COUNT);
}
END_TEST

/* A blank after a cell keeps it from the quick parsers, and must change nothing else. */
START_TEST(quick_and_careful_parsers_agree_on_damaged_cells)
{
    static const char *const cells[][2] = {{"2024-02-29 23:59:59.5+01:00", "-12.5"}, {"2/9/2024 7:05", "1.25e-3"},
                                           {"2024/12/1", "1234567.890123"},          {"2024-01-31T00:00:00Z", "7"},
                                           {"12/31/2024 23:59:59", "-1234.56"},      {"2/9/2024 7:05:00", "0.5"}};
    static const char bytes[] = "0123456789-+.:/eZT \xB0";
    write_file("t.csv", "name,day,x\n");
    const tft_table *table = open_table("date_order: mdy, decimal: .");
    for (int trial = 0; trial < 1500; trial++) {
        char cell[2][32];
        for (int i = 0; i < 2; i++) snprintf(cell[i], sizeof cell[i], "%s", cells[trial / 2 % TFT_COUNT(cells)][i]);
        char *damaged = cell[trial % 2];
        damaged[1 + random_below((int)strlen(damaged))] = bytes[random_below(sizeof bytes)];
        const char *shown[2];
        for (int blank = 0; blank < 2; blank++) {
            /* A good row comes first, as some parsers lean on the row above or take four rows at once. */
            const char *row = tft_arena_format(&scratch, "a,%s%*s,%s%*s\n", cell[0], blank, "", cell[1], blank, "");
            write_file("t.csv", tft_arena_format(&scratch, "name,day,x\na,%s,1\n%s%s%s",
                                                 cells[trial / 2 % TFT_COUNT(cells)][0], row, row, row));
            tft_column columns[] = {{1, TFT_COLUMN_TIME}, {0, TFT_COLUMN_TEXT}, {2, TFT_COLUMN_NUMBER}};
            tft_text text = {0};
            tft_error_destroy(table->scan(table, columns, TFT_COUNT(columns), show_batch, &text));
            shown[blank] = keep(&text);
        }
        ck_assert_msg(strcmp(shown[0], shown[1]) == 0, "%s,%s: %s and %s", cell[0], cell[1], shown[0], shown[1]);
    }
}
END_TEST

START_TEST(columns_are_found_in_any_case_and_spacing)
{
    write_file("t.csv", "\"Température  \nÉté\",,a*,ab,ab\n1,2,3,4,5\n");
    const tft_table *table = open_table("");
    const char *const names[] = {" TEMPÉRATURE été ", "#2", "A*", "#4", "#5", "file"};
    for (int i = 0; i < TFT_COUNT(names); i++) {
        int index = -1;
        MUST(tft_table_find_column(table, names[i], &index));
        ck_assert_int_eq(index, i);
        MUST(tft_table_find_column(table, tft_table_lasting_name(&scratch, table, i), &index));
        ck_assert_int_eq(index, i);
    }
    ck_assert(!tft_table_is_pattern(table, "a*") && tft_table_is_pattern(table, "*"));
    ck_assert(tft_table_column_fits(table, 3, "A?") && !tft_table_column_fits(table, 5, "*"));
    must_refuse(tft_table_find_column(table, "#6", &(int){0}), "there are 5");
    must_refuse(tft_table_find_column(table, "humidity", &(int){0}), "\", #2, \"a*\", \"ab\", \"ab\"");
}
END_TEST

START_TEST(a_repeated_hour_is_read_in_order)
{
    write_file("t.csv",
               "name,day,x\na,2024-10-27,0\na,2024-10-27 02:00,1\na,2024-10-27 02:00,2\na,2024-10-27 03:00,3\n");
    const tft_table *table = open_table("timezone: Europe/Copenhagen");
    tft_column columns[] = {{1, TFT_COLUMN_TIME}, {0, TFT_COLUMN_TEXT}, {2, TFT_COLUMN_NUMBER}};
    tft_text text = {0};
    MUST(table->scan(table, columns, TFT_COUNT(columns), show_batch, &text));
    ck_assert_str_eq(keep(&text), "a|2024-10-26T22:00:00Z|0;a|2024-10-27T00:00:00Z|1;a|2024-10-27T01:00:00Z|2;"
                                  "a|2024-10-27T02:00:00Z|3;");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_file_is_read, 0, TFT_COUNT(readable));
    tcase_add_loop_test(tests, a_time_is_read_or_refused, 0, TFT_COUNT(times));
    tcase_add_loop_test(tests, a_file_is_refused, 0, TFT_COUNT(unreadable));
    tcase_add_test(tests, what_a_scan_learned_settles_a_short_extract);
    tcase_add_loop_test(tests, a_wild_value_gets_a_notice, 0, TFT_COUNT(wild_cases));
    tcase_add_test(tests, several_files_are_one_table);
    tcase_add_test(tests, many_files_give_few_notices);
    tcase_add_test(tests, a_pipe_is_read_more_than_once);
    tcase_add_loop_test(tests, a_long_file_is_read_whole, 0, 2);
    tcase_add_test(tests, numbers_are_rounded_as_strtod_does);
    tcase_add_test(tests, quick_and_careful_parsers_agree_on_damaged_cells);
    tcase_add_test(tests, columns_are_found_in_any_case_and_spacing);
    tcase_add_test(tests, a_repeated_hour_is_read_in_order);
}
