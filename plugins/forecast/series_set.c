/* Small questions about a set of series, and names for them in messages. */
#include "series.h"

const char *const role_names[ROLE_COUNT] = {"target", "observed", "known", "static"};
const char *const duplicates_names[DUPLICATES_COUNT] = {"error", "first", "last", "mean", "sum", "min", "max"};

int name_index(const char *const *names, int count, const char *name)
{
    while (--count >= 0 && (!name || strcmp(names[count], name) != 0)) continue;
    return count;
}

int find_name(const tft_dictionary *known, const char *name)
{
    int number = tft_dictionary_find(known, name);
    char other[256];
    for (const char *part = name; number < 0 && part && strlen(name) + 2 < sizeof other;
         part = strchr(part, KEY_SEPARATOR)) {
        part += *part == KEY_SEPARATOR;
        const char *end = part + strspn(part, "-0123456789");
        const char *rest = strncmp(end, ".0", 2) == 0 ? end + 2 : end;
        if (end == part || (*rest && *rest != KEY_SEPARATOR)) continue;
        snprintf(other, sizeof other, "%.*s%s%s", (int)(end - name), name, rest == end ? ".0" : "", rest);
        number = tft_dictionary_find(known, other);
    }
    return number;
}

const char *time_header(const schema *columns)
{
    const char *name = columns->time_name;
    bool is_position = name[0] == '#' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
    return is_position && name_index(columns->key_names, columns->key_count, "time") < 0 ? "time" : name;
}

series_label label_of(const char *key)
{
    series_label label = {"the series"};
    size_t length = strnlen(key, 140);
    /* A notice must stay valid UTF-8. */
    while (length && (key[length] & 0xC0) == 0x80) length--;
    if (*key) snprintf(label.text, sizeof label.text, "series \"%.*s\"", (int)length, key);
    for (char *next = strchr(label.text, KEY_SEPARATOR); next; next = strchr(next, KEY_SEPARATOR)) *next = ',';
    return label;
}

series_label tally_label(series_tally tally)
{
    series_label label = label_of(tally.first->key);
    size_t used = strlen(label.text);
    if (tally.count > 1) snprintf(label.text + used, sizeof label.text - used, " and %d more", tally.count - 1);
    return label;
}

int64_t series_time(const series_set *set, const series *one, int64_t row)
{
    const time_step *step = &set->columns.step;
    if (!one->times) return step_time(step, one->first_time, row);
    int64_t last = tft_max(one->length - 1, 0);
    return row <= last ? one->times[tft_max(row, 0)] : step_time(step, one->times[last], row - last);
}

int64_t rows_before(const series_set *set, const series *one, int64_t time)
{
    int64_t low = 0;
    for (int64_t high = one->history; low < high;) {
        int64_t middle = (low + high) / 2;
        if (series_time(set, one, middle) < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

int64_t latest_target(const series_set *set)
{
    int64_t latest = INT64_MIN;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        if (one->history) latest = tft_max(latest, series_time(set, one, one->history - 1));
    }
    return latest;
}

bool has_target(const series_set *set, const series *one, int64_t row)
{
    bool found = false;
    for (int i = 0; !found && i < role_size(&set->columns, ROLE_TARGET); i++)
        found = !isnan(series_value(set, one, row, i));
    return found;
}
