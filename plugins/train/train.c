/* The train operator. */
#include <string.h>
#include <tftrun/contracts/report.h>

#include "course.h"

static tft_error *retrain(const tft_model *public, tft_run *run, tft_source *source, tft_model **out_model);

static tft_model *result_of(const course *c, const recipe *settings)
{
    model *made = course_refits(c) ? c->refitted : c->validated;
    made->recipe = settings;
    made->public.retrain = retrain;
    return &made->public;
}

static tft_error *retrain(const tft_model *public, tft_run *run, tft_source *source, tft_model **out_model)
{
    const recipe *settings = model_from_public(public)->recipe;
    recipe copy = *settings;
    course c;
    tft_error *error = course_open(&c, &copy, run, source);
    if (!error) error = course_run(&c);
    if (!error) *out_model = result_of(&c, settings);
    course_close(&c);
    return error;
}

static tft_error *use_saved_model(recipe *settings, tft_run *run, const tft_model *saved)
{
    if (settings->start)
        return tft_bad_input("node \"%s\" takes start or saved, not both", tft_node_name(settings->node));
    tft_text given = {0};
    tft_text kept = {0};
    tft_error *error = tft_graph_write(settings->graph, &given);
    if (!error) error = tft_graph_write(saved->graph, &kept);
    if (!error && strcmp(given.data, kept.data) != 0) {
        tft_run_notice(run, "the network and its settings are those of %s, which differ from this graph's",
                       saved->name);
    }
    tft_text_clear(&given);
    tft_text_clear(&kept);
    settings->graph = saved->graph;
    settings->start = saved;
    if (!tft_node_has(settings->node, "ensemble")) settings->members = saved->member_count;
    return error;
}

static tft_error *join_ranks(recipe *settings, tft_runtime *runtime)
{
    tft_device *device = NULL;
    TFT_TRY(tft_runtime_device(runtime, &device));
    settings->spreads = tft_runtime_rank_count(runtime) > 1;
    return tft_ranks_collective(runtime, device, &settings->collective);
}

static tft_error *read_recipe(const tft_node *node, tft_run *run, recipe *out)
{
    *out = (recipe){node,
                    tft_node_graph(node, "model"),
                    tft_node_object(node, "start"),
                    tft_node_object(node, "collective"),
                    tft_node_float(node, "learning_rate"),
                    tft_node_has(node, "ensemble") ? (int)tft_node_int(node, "ensemble") : 1};
    if (!out->collective) TFT_TRY(join_ranks(out, tft_run_runtime(run)));
    const tft_model *saved = tft_node_object(node, "saved");
    return saved ? use_saved_model(out, run, saved) : NULL;
}

static tft_error *describe(course *c)
{
    TFT_TRY(trainer_open(&c->trainer, c->recipe, c->run, c->source, TFT_SPLIT_TRAINING, NULL));
    tft_run_describe(c->run, c->recipe->node, c->trainer.training.plan);
    return NULL;
}

/* Every rank reads a checkpoint, and the first alone writes. */
static tft_error *train(tft_node *node, course *c)
{
    if (recipe_rank(c->recipe) == 0 && tft_runtime_rank(tft_run_runtime(c->run)) == 0) {
        c->checkpoint_path = tft_node_string(node, "checkpoint");
        c->log.log_path = tft_node_string(node, "log");
        c->log.event_directory = tft_node_string(node, "tensorboard");
    }
    if (c->checkpoint_path) TFT_TRY(tft_check_writable(c->checkpoint_path));
    if (tft_node_float(node, "search_seconds") > 0) {
        c->search = json_pack("{s:[]}", "trials");
        if (!c->search) return tft_error_no_memory();
    }
    TFT_TRY(checkpoint_resume(c, tft_node_string(node, "resume")));
    TFT_TRY(course_run(c));
    TFT_TRY(tft_plan_profile(c->trainer.training.plan, tft_run_text(c->run)));
    TFT_TRY(course_report(c, node));
    return tft_node_set_object(node, "model", result_of(c, c->recipe), NULL);
}

static tft_error *run_train(tft_node *node, tft_run *run)
{
    recipe *settings = tft_node_alloc(node, 1, sizeof *settings);
    if (!settings) return tft_error_no_memory();
    TFT_TRY(read_recipe(node, run, settings));
    course c;
    tft_error *error = course_open(&c, settings, run, tft_node_object(node, "source"));
    if (!error) error = tft_run_is_dry(run) ? describe(&c) : train(node, &c);
    course_close(&c);
    return error;
}

static const tft_port inputs[] = {
    {"source", .kind = TFT_KIND_SOURCE},
    {"collective", TFT_PORT_OPTIONAL, "The ranks that share each batch; by default those of the run",
     TFT_KIND_COLLECTIVE},
    {"start", TFT_PORT_OPTIONAL, "A model whose weights to start from", TFT_KIND_MODEL},
    {"saved", TFT_PORT_OPTIONAL, "A model to train further; its graph takes the place of `model`", TFT_KIND_MODEL},
    {0},
};

static const tft_attr attrs[] = {
    {"model", TFT_ATTR_GRAPH, .doc = "The model, as {use: MODULE, ...}"},
    {"steps", TFT_ATTR_INT, .fallback = "1000", .limits = "1..2000000000", .doc = "The most optimiser steps"},
    {"batch", TFT_ATTR_INT, .fallback = "64", .limits = "1..16777216", .doc = "Samples at a time, over all ranks"},
    {"accumulate", TFT_ATTR_INT, .fallback = "1", .limits = "1..65536", .doc = "Batches in each optimiser step"},
    {"learning_rate", TFT_ATTR_FLOAT, .fallback = "0.001", .limits = "0..", .doc = "The highest learning rate"},
    {"schedule", TFT_ATTR_STRING, .fallback = "cosine", .limits = "constant|cosine|one_cycle",
     .doc = "How the rate changes over the steps"},
    {"warmup", TFT_ATTR_FLOAT, .fallback = "0.03", .limits = "0..1",
     .doc = "The share of the steps over which the rate rises from 0; one_cycle has its own rise"},
    {"weight_decay", TFT_ATTR_FLOAT, .fallback = "0", .limits = "0..", .doc = "Decoupled weight decay"},
    {"clip", TFT_ATTR_FLOAT, .fallback = "1", .limits = "0..", .doc = "The largest gradient norm; 0 for no clipping"},
    {"patience", TFT_ATTR_INT, .fallback = "5", .limits = "0..",
     .doc = "Validations with no gain before it stops at the best weights; 0 runs all steps and keeps the last"},
    {"validate_every", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
     .doc = "Steps between validations; by default a twentieth of the steps, and at least 25"},
    {"refit_final", TFT_ATTR_BOOL, .fallback = "false",
     .doc = "Then train anew on the validation data too, for as many steps as were best"},
    {"ensemble", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..1024",
     .doc = "Members, each from its own seed; by default one, or as many as `saved` has"},
    {"search_seconds", TFT_ATTR_FLOAT, .fallback = "0", .limits = "0..1e9",
     .doc = "Time to spend first on choosing among the settings in `search`"},
    {"search", TFT_ATTR_STRINGS, .fallback = "learning_rate=0.0003|0.001|0.003|0.01",
     .doc = "Values to try, as NAME=A|B|C, for learning_rate and for the model's parameters"},
    {"precision", TFT_ATTR_STRING, .fallback = "auto", .limits = "auto|fp32|mixed",
     .doc = "auto is mixed on a card that offers it"},
    {"seed", TFT_ATTR_INT, .fallback = "0", .limits = "0..",
     .doc = "Decides the first weights, the samples and the dropout"},
    {"checkpoint", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL | TFT_ATTR_WRITTEN,
     .doc = "A file to save the training to: now and then, when interrupted, and at the end"},
    {"checkpoint_seconds", TFT_ATTR_FLOAT, .fallback = "60", .limits = "0..", .doc = "Time between checkpoints"},
    {"resume", TFT_ATTR_STRING, .fallback = "false",
     .doc = "true to go on from `checkpoint` if it is there; or another checkpoint, or its directory"},
    {"log", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL | TFT_ATTR_WRITTEN,
     .doc = "A file of JSON lines, written as training goes"},
    {"tensorboard", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL, .doc = "A directory for the same log as TensorBoard events"},
    {"log_every", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..2000000000",
     .doc = "Steps between lines of the log; by default a hundredth of the steps, and at least 25"},
    {0},
};

static const tft_op op = {
    sizeof op,
    0,
    "train",
    "Trains a model graph on batches from a source, with AdamW\n"
    "The model's output `loss` is a sum. It is divided by the output `count`, or else by the batch size.",
    inputs,
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"report", .kind = TFT_KIND_REPORT}),
    attrs,
    .run = run_train,
};

tft_error *register_train(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}
