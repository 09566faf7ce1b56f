/* tftrun doctor: the plugins, what each finds of the machine, a trial on each device, and the backend of a run. */
#include <string.h>
#include <tftrun/contracts/examiner.h>
#include <tftrun/packages.h>

#include "command.h"
#include "runner.h"

#define FORMAT(...) tft_arena_format(&d->arena, __VA_ARGS__)

static const char *const health_names[] = {"ok", "note", "warning", "problem"};

typedef struct doctor {
    tft_examination examination;
    tft_arena arena;
    json_t *findings;
    bool prints; /* each finding as it comes, so that a driver which hangs shows where */
    bool out_of_memory;
    int problems;
} doctor;

static json_t *finding_json(const tft_finding *finding)
{
    json_t *made =
        json_pack("{ss so so so}", "health", health_names[finding->health], "topic", json_text(finding->topic), "text",
                  json_text(finding->text), "fix", json_text(finding->fix));
    for (const char *const *fact = finding->facts; made && fact && *fact; fact += 2)
        json_object_set_new(made, fact[0], json_text(fact[1]));
    return made;
}

/* Paths are users' text, which must not drive the terminal. */
static void print_line(const char *health, const char *topic, const char *text)
{
    printf("%-8s %-7s ", health, topic);
    for (; *text; text++) putchar((unsigned char)*text < ' ' ? ' ' : *text);
    putchar('\n');
    fflush(stdout);
}

static bool is_known(const doctor *d, const json_t *finding)
{
    for (size_t i = 0; i < json_array_size(d->findings); i++) {
        if (json_equal(json_array_get(d->findings, i), finding)) return true;
    }
    return false;
}

static void add_finding(tft_examination *examination, const tft_finding *finding)
{
    doctor *d = (doctor *)examination;
    json_t *made = finding->text && finding->health <= TFT_HEALTH_PROBLEM ? finding_json(finding) : NULL;
    if (made && is_known(d, made)) {
        json_decref(made);
        return;
    }
    d->out_of_memory |= json_array_append_new(d->findings, made) != 0;
    d->problems += finding->health == TFT_HEALTH_PROBLEM;
    if (!d->prints || !made || d->out_of_memory) return;
    print_line(health_names[finding->health], finding->topic, finding->text);
    if (finding->fix) print_line("", "fix:", finding->fix);
}

static void list_plugins(doctor *d, const tft_registry *registry)
{
    const tft_plugin_file *file = NULL;
    for (int i = 0; (file = tft_registry_file(registry, i)); i++) {
        bool is_taken = file->state == TFT_PLUGIN_TAKEN;
        bool is_refused = file->state == TFT_PLUGIN_REFUSED;
        const char *state = is_taken ? "taken" : is_refused ? "refused" : "skipped";
        TFT_FIND(&d->examination,
                 is_taken     ? TFT_HEALTH_OK
                 : is_refused ? TFT_HEALTH_PROBLEM
                              : TFT_HEALTH_NOTE,
                 "plugin", is_taken ? file->path : FORMAT("%s is %s: %s", file->path, state, file->reason),
                 .facts = TFT_FACTS("path", file->path, "name", file->name, "state", state));
    }
}

static tft_error *run_trials(tft_runtime *runtime)
{
    const tft_case *tested = NULL;
    int count = 0;
    for (int i = 0; (tested = tft_registry_contract(tft_runtime_registry(runtime), TFT_CONTRACT_CASE, i)); i++) {
        if (!(tested->flags & TFT_CASE_TRIAL)) continue;
        TFT_TRY(case_check_known(tested, runtime));
        count++;
    }
    return count ? NULL : tft_failure("no plugin offers a trial kernel");
}

/* `device` is NULL for a backend that has only one. */
static tft_error *try_device(doctor *d, tft_runtime *runtime, const tft_backend *backend, const char *device)
{
    int score = 0;
    TFT_TRY(tft_runtime_set_option(runtime, "backend", backend->name));
    TFT_TRY(tft_runtime_set_option(runtime, "host-fallback", "false"));
    if (device) TFT_TRY(tft_runtime_set_option(runtime, "device", device));
    tft_error *error = backend->probe(runtime, &score);
    bool is_elsewhere = error && tft_error_get_kind(error) == TFT_ERROR_UNSUPPORTED;
    if (!error)
        error = tft_error_context(run_trials(runtime), "%s%s", device ? "device " : "the trial", device ? device : "");
    const char *text = error ? FORMAT("%s: %s", backend->name, tft_error_message(error))
                             : FORMAT("%s%s%s computes the right result, and scores %d", backend->name,
                                      device ? " on device " : "", device ? device : "", score);
    TFT_FIND(&d->examination,
             !error         ? TFT_HEALTH_OK
             : is_elsewhere ? TFT_HEALTH_NOTE
                            : TFT_HEALTH_PROBLEM,
             "trial", text,
             .facts = TFT_FACTS("backend", backend->name, "device", device, "score", FORMAT("%d", score)));
    tft_error_destroy(error);
    return tft_runtime_poll(d->examination.runtime);
}

static tft_error *try_backend(doctor *d, const tft_backend *backend)
{
    int count = backend->device_count ? backend->device_count(d->examination.runtime) : 1;
    for (int i = 0; i < count; i++) {
        char device[16];
        snprintf(device, sizeof device, "%d", i);
        tft_runtime *runtime = NULL;
        TFT_TRY(tft_runtime_derive(d->examination.runtime, NULL, &runtime));
        tft_error *error = try_device(d, runtime, backend, backend->device_count ? device : NULL);
        tft_runtime_destroy(runtime);
        TFT_TRY(error);
    }
    return NULL;
}

static tft_error *name_choice(doctor *d)
{
    tft_runtime *runtime = NULL;
    tft_device *device = NULL;
    TFT_TRY(tft_runtime_derive(d->examination.runtime, NULL, &runtime));
    tft_error *error = tft_runtime_device(runtime, &device);
    if (error) {
        TFT_FIND(&d->examination, TFT_HEALTH_PROBLEM, "choice", tft_error_message(error));
    } else {
        const char *name = tft_device_backend_name(device);
        TFT_FIND(&d->examination, TFT_HEALTH_OK, "choice",
                 FORMAT("a run would use %s: %s", name, tft_device_get_info(device)->description),
                 .facts = TFT_FACTS("backend", name));
    }
    tft_error_destroy(error);
    tft_runtime_destroy(runtime);
    return NULL;
}

static bool is_loaded(const tft_registry *registry, const char *name)
{
    const tft_plugin_file *file = NULL;
    for (int i = 0; (file = tft_registry_file(registry, i)); i++) {
        if (file->state == TFT_PLUGIN_TAKEN && strcmp(file->name, name) == 0) return true;
    }
    return false;
}

static void list_absences(doctor *d, const tft_registry *registry)
{
    const tft_absence *absent = NULL;
    for (int i = 0; (absent = tft_registry_absence(registry, i)); i++) {
        if (strcmp(absent->kind, TFT_OFFER_PLUGIN) != 0 || is_loaded(registry, absent->name)) continue;
        TFT_FIND(&d->examination, TFT_HEALTH_NOTE, "plugin",
                 FORMAT("%s is not installed; it is in the package %s", absent->name, absent->package),
                 .facts = TFT_FACTS("name", absent->name, "package", absent->package, "state", "absent"));
    }
}

static tft_error *examine_all(doctor *d, const tft_registry *registry)
{
    TFT_FIND(&d->examination, TFT_HEALTH_OK, "tftrun",
             FORMAT("%s, plugin ABI %d.%d", tft_version(), TFT_ABI_MAJOR, TFT_ABI_MINOR),
             .facts = TFT_FACTS("version", tft_version()));
    list_plugins(d, registry);
    list_absences(d, registry);
    const tft_examiner *examiner = NULL;
    for (int i = 0; (examiner = tft_registry_contract(registry, TFT_CONTRACT_EXAMINER, i)); i++)
        examiner->examine(&d->examination);
    for (int i = 0; tft_registry_backend(registry, i); i++) TFT_TRY(try_backend(d, tft_registry_backend(registry, i)));
    TFT_TRY(name_choice(d));
    if (d->out_of_memory) return tft_error_no_memory();
    if (!d->prints) TFT_TRY(print_json(json_pack("{si sO}", "problems", d->problems, "findings", d->findings)));
    return d->problems ? tft_failure("doctor found %d problem%s", d->problems, d->problems == 1 ? "" : "s") : NULL;
}

tft_error *doctor_command(tft_runtime *runtime, const arguments *given)
{
    doctor d = {
        {sizeof d.examination, runtime, &d.arena, add_finding}, .findings = json_array(), .prints = !given->json};
    tft_error *error = examine_all(&d, tft_runtime_registry(runtime));
    json_decref(d.findings);
    tft_arena_clear(&d.arena);
    return error;
}
