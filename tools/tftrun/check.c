/* tftrun check: every conformance case that the plugins offer, on one backend. */
#include <jansson.h>
#include <string.h>

#include "command.h"
#include "runner.h"

static const char *const outcome_names[] = {"passed", "failed", "unsupported"};

typedef struct check {
    const char *only;
    bool small_only, baseline_only;
    case_runner runner;
    json_t *results; /* NULL unless --json was given */
    int counts[TFT_COUNT(outcome_names)];
} check;

static tft_error *read_assignment(check *c, const char *text)
{
    if (strncmp(text, "only=", 5) == 0) {
        c->only = text + 5;
    } else if (strcmp(text, "sizes=small") == 0 || strcmp(text, "sizes=all") == 0) {
        c->small_only = strcmp(text, "sizes=small") == 0;
    } else {
        return tft_bad_input("command line: tftrun check takes only=TEXT and sizes=small|all, not \"%s\"", text);
    }
    return NULL;
}

static bool is_chosen(const check *c, const tft_case *tested)
{
    return tested->name && strstr(tested->name, c->only) && !(c->small_only && (tested->flags & TFT_CASE_LARGE));
}

static void print_verdict(const tft_case *tested, case_mode mode, const case_verdict *verdict)
{
    printf("%-11s %-24s %s", outcome_names[verdict->outcome], tested->name, case_mode_name(mode));
    if (verdict->reason) printf(": %s", tft_error_message(verdict->reason));
    if (!verdict->reason && verdict->is_fused) printf(", fused");
    printf("\n");
    fflush(stdout);
}

static tft_error *record_verdict(check *c, const tft_case *tested, case_mode mode, const case_verdict *verdict)
{
    c->counts[verdict->outcome]++;
    if (!c->results) {
        print_verdict(tested, mode, verdict);
        return NULL;
    }
    json_t *result =
        json_pack("{so ss ss sb so so}", "case", json_text(tested->name), "mode", case_mode_name(mode), "outcome",
                  outcome_names[verdict->outcome], "fused", verdict->is_fused, "share_of_tolerance",
                  verdict->reason || mode == CASE_SLOPES ? json_null() : json_real(verdict->error), "reason",
                  json_text(verdict->reason ? tft_error_message(verdict->reason) : NULL));
    return json_array_append_new(c->results, result) ? tft_error_no_memory() : NULL;
}

static tft_error *check_case(check *c, const tft_case *tested)
{
    for (case_mode mode = 0; mode < CASE_MODE_COUNT; mode++) {
        if (c->baseline_only && mode != CASE_BASELINE) continue;
        case_verdict verdict = case_runner_judge(&c->runner, tested, mode);
        tft_error *error = tft_runtime_poll(c->runner.tested);
        if (!error && verdict.outcome != CASE_NOT_APPLICABLE) error = record_verdict(c, tested, mode, &verdict);
        tft_error_destroy(verdict.reason);
        TFT_TRY(error);
    }
    return NULL;
}

static tft_error *summarise(const check *c)
{
    const char *backend = tft_device_backend_name(c->runner.device);
    const int *counts = c->counts;
    if (c->results) {
        TFT_TRY(print_json(json_pack("{so so si si si sO}", "backend", json_text(backend), "device",
                                     json_text(tft_device_get_info(c->runner.device)->description), "passed",
                                     counts[CASE_PASSED], "failed", counts[CASE_FAILED], "unsupported",
                                     counts[CASE_UNSUPPORTED], "results", c->results)));
    } else {
        printf("%s: %d passed, %d failed, %d unsupported\n", backend, counts[CASE_PASSED], counts[CASE_FAILED],
               counts[CASE_UNSUPPORTED]);
    }
    if (counts[CASE_FAILED] || counts[CASE_UNSUPPORTED]) return tft_failure("%s does not pass every case", backend);
    if (counts[CASE_PASSED]) return NULL;
    return tft_failure("none of these cases applies to %s, which leaves them to the reference's own kernels, so there "
                       "is nothing to compare",
                       backend);
}

static tft_error *check_all(check *c, tft_runtime *runtime)
{
    const tft_registry *registry = tft_runtime_registry(runtime);
    const tft_case *tested = NULL;
    int chosen = 0;
    for (int i = 0; (tested = tft_registry_contract(registry, TFT_CONTRACT_CASE, i)); i++)
        chosen += is_chosen(c, tested);
    if (!chosen && *c->only) return tft_bad_input("no case has \"%s\" in its name", c->only);
    if (!chosen) return tft_failure("no plugin offers conformance cases; tftrun doctor lists the plugins");
    TFT_TRY(case_runner_open(&c->runner, runtime));
    for (int i = 0; (tested = tft_registry_contract(registry, TFT_CONTRACT_CASE, i)); i++) {
        if (is_chosen(c, tested)) TFT_TRY(check_case(c, tested));
    }
    return summarise(c);
}

tft_error *check_command(tft_runtime *runtime, const arguments *given)
{
    check c = {.only = "", .baseline_only = strcmp(tft_runtime_string(runtime, "kernel"), "baseline") == 0};
    for (int i = 0; i < given->assignments.count; i++) TFT_TRY(read_assignment(&c, given->assignments.items[i]));
    if (given->words.count > 1) TFT_TRY(tft_runtime_set_option(runtime, "backend", given->words.items[1]));
    if (given->json && !(c.results = json_array())) return tft_error_no_memory();
    tft_error *error = check_all(&c, runtime);
    case_runner_close(&c.runner);
    json_decref(c.results);
    return error;
}
