/* Which columns of a table are the inputs and the label. */
#include "samples.h"

typedef struct picking {
    const tft_node *node;
    tft_run *run;
    const tft_table *table;
    bool *is_taken;
    layout *out;
} picking;

static tft_error *take_named(const picking *p, const char *attr)
{
    int count = 0;
    const char *const *names = tft_node_strings(p->node, attr, &count);
    return tft_table_take_columns(p->table, names, count, p->is_taken, p->out->inputs, &p->out->input_count);
}

/* Sets aside the excluded columns and a label that the user names. */
static tft_error *start(picking *p, bool labels_apart, tft_arena *arena)
{
    const tft_table *table = p->table;
    layout *out = p->out;
    *out = (layout){tft_table_width(table), .label = NO_LABEL};
    out->names = tft_arena_array(arena, out->width, sizeof *out->names);
    out->inputs = tft_arena_array(arena, out->width, sizeof *out->inputs);
    p->is_taken = tft_arena_array(arena, out->width, sizeof *p->is_taken);
    if (!out->names || !out->inputs || !p->is_taken) return tft_error_no_memory();
    for (int i = 0; i < out->width; i++) {
        out->names[i] = tft_table_lasting_name(arena, table, i);
        out->has_names |= i < table->column_count && *table->column_names[i];
        if (!out->names[i]) return tft_error_no_memory();
    }
    TFT_TRY(tft_table_count_filled_columns(table, &out->width));
    TFT_TRY(take_named(p, "exclude"));
    out->input_count = 0;
    if (labels_apart || !tft_node_has(p->node, "label")) return NULL;
    TFT_TRY(tft_table_find_column(table, tft_node_string(p->node, "label"), &out->label));
    p->is_taken[out->label] = true;
    return NULL;
}

/* NO_LABEL when there is none of that name. */
static int look_for(const tft_table *table, const char *name)
{
    int index = NO_LABEL;
    tft_error *error = tft_table_find_column(table, name, &index);
    if (error) index = NO_LABEL;
    tft_error_destroy(error);
    return index;
}

static void take_the_rest(const picking *p)
{
    if (tft_table_has_row_names(p->table) && !p->is_taken[0]) {
        tft_run_notice(p->run,
                       "%s: the first column alone has no name, so it is taken to name the rows, and is left out",
                       p->table->name);
        p->is_taken[0] = true;
    }
    for (int i = 0; i < p->out->width; i++) {
        if (!p->is_taken[i]) p->out->inputs[p->out->input_count++] = i;
    }
}

static bool is_input(const layout *columns, int index)
{
    for (int i = 0; i < columns->input_count; i++) {
        if (columns->inputs[i] == index) return true;
    }
    return false;
}

static void guess_label(const picking *p)
{
    layout *out = p->out;
    out->label = look_for(p->table, "label");
    if (out->label == NO_LABEL) {
        out->label = out->width - 1;
        while (out->label && p->is_taken[out->label]) out->label--;
        tft_run_notice(p->run, "%s: the last column, \"%s\", is taken as the label; set label to name another",
                       p->table->name, out->names[out->label]);
    }
    p->is_taken[out->label] = true;
}

tft_error *layout_choose(const tft_node *node, tft_run *run, const tft_table *table, bool labels_apart,
                         tft_arena *arena, layout *out)
{
    picking p = {node, run, table, .out = out};
    TFT_TRY(start(&p, labels_apart, arena));
    if (!labels_apart && out->label == NO_LABEL) guess_label(&p);
    out->were_chosen = tft_node_has(node, "columns");
    if (out->were_chosen) TFT_TRY(take_named(&p, "columns"));
    if (!out->were_chosen) take_the_rest(&p);
    for (int i = 0; i < out->input_count; i++) {
        if (out->inputs[i] >= out->width)
            return tft_bad_input("%s: \"%s\" cannot be an input", table->name, out->names[out->inputs[i]]);
    }
    return out->input_count ? NULL : tft_bad_input("%s: there is no column beside the label", table->name);
}

static tft_error *wrong_count(const picking *p, const layout *trained, const char *which, const char *name)
{
    return tft_bad_input("%s has %d columns of inputs, and the training table had %d; %s \"%.200s\"", p->table->name,
                         p->out->input_count, trained->input_count, which, name);
}

static tft_error *match_names(const picking *p, bool labels_apart, const layout *trained, tft_arena *arena)
{
    layout *out = p->out;
    int32_t *inputs = tft_arena_array(arena, trained->input_count, sizeof *inputs);
    bool *was_input = tft_arena_array(arena, trained->width, sizeof *was_input);
    if (!inputs || !was_input) return tft_error_no_memory();
    for (int i = 0; i < trained->input_count; i++) was_input[trained->inputs[i]] = true;
    for (int i = 0; i < trained->width; i++) {
        int found = was_input[i] ? NO_LABEL : look_for(p->table, trained->names[i]);
        /* A column with no name, such as that of the rows' names, may have left its place to one that has a name. */
        if (found == NO_LABEL || (*trained->names[i] == '#' && strcmp(out->names[found], trained->names[i]) != 0))
            continue;
        p->is_taken[found] = true;
        if (i == trained->label && out->label == NO_LABEL && !labels_apart) out->label = found;
    }
    take_the_rest(p);
    for (int i = 0; i < trained->input_count; i++) {
        const char *name = trained->names[trained->inputs[i]];
        inputs[i] = look_for(p->table, name);
        if (inputs[i] == NO_LABEL || p->is_taken[inputs[i]]) return wrong_count(p, trained, "it lacks", name);
        p->is_taken[inputs[i]] = true;
    }
    for (int i = 0; !trained->were_chosen && i < out->input_count; i++) {
        if (!p->is_taken[out->inputs[i]])
            return wrong_count(p, trained, "set exclude to leave out", out->names[out->inputs[i]]);
    }
    out->inputs = inputs;
    out->input_count = trained->input_count;
    return NULL;
}

/* Without names, a table lies as the training table did, or holds just the inputs. */
static tft_error *match_places(const picking *p, bool labels_apart, const layout *trained)
{
    layout *out = p->out;
    take_the_rest(p);
    bool lacks_label = !labels_apart && out->label == NO_LABEL && trained->label != NO_LABEL;
    if (out->input_count == trained->input_count && !(lacks_label && tft_node_int(p->node, "need_labels"))) {
        if (lacks_label) {
            tft_run_notice(p->run, "%s has %d columns, and the training table had %d, so it is taken to have no labels",
                           p->table->name, out->width, trained->width);
        }
        return NULL;
    }
    if (out->width != trained->width) {
        return tft_bad_input("%s has %d columns, and the training table had %d, of which %d were inputs",
                             p->table->name, out->width, trained->width, trained->input_count);
    }
    memcpy(out->inputs, trained->inputs, (size_t)trained->input_count * sizeof *out->inputs);
    out->input_count = trained->input_count;
    if (lacks_label) out->label = trained->label;
    if (out->label == NO_LABEL || !is_input(out, out->label)) return NULL;
    return tft_bad_input("%s: column %d cannot be the label, as it was an input in training", p->table->name,
                         out->label + 1);
}

tft_error *layout_match(const tft_node *node, tft_run *run, const tft_table *table, bool labels_apart,
                        const layout *trained, tft_arena *arena, layout *out)
{
    picking p = {node, run, table, .out = out};
    TFT_TRY(start(&p, labels_apart, arena));
    if (out->has_names && trained->has_names) return match_names(&p, labels_apart, trained, arena);
    return match_places(&p, labels_apart, trained);
}
