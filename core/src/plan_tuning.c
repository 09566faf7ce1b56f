/* A plan's tuning as text: a hash of what the choices are valid for, and then each step's choice. */
#include <stdlib.h>
#include <string.h>

#include "plan.h"

static uint64_t add_name(uint64_t hash, const char *name)
{
    return tft_hash(hash, name ? name : "", name ? strlen(name) + 1 : 1);
}

static uint64_t plan_hash(const tft_plan *plan)
{
    const tft_device *device = plan->builder->device;
    uint64_t hash = add_name(add_name(TFT_HASH_START, tft_version()), device->backend->name);
    hash = add_name(hash, device->info.description);
    for (int i = 0; i < plan->main.steps.count; i++) {
        const tft_node *node = plan->main.steps.items[i];
        int64_t bytes = step_bytes(node);
        hash = tft_hash(add_name(hash, node->op ? node->op->name : NULL), &bytes, sizeof bytes);
    }
    return hash;
}

void tft_plan_write_tuning(const tft_plan *plan, tft_text *text)
{
    tft_text_format(text, "%016llx", (unsigned long long)plan_hash(plan));
    for (int i = 0; i < plan->main.steps.count; i++)
        tft_text_format(text, " %d", ((const tft_node *)plan->main.steps.items[i])->call.choice);
}

void plan_read_tuning(tft_plan *plan, const char *text)
{
    char *rest = NULL;
    if (!text || strtoull(text, &rest, 16) != plan_hash(plan)) return;
    for (int i = 0; i < plan->main.steps.count; i++) {
        long choice = strtol(rest, &rest, 10);
        ((tft_node *)plan->main.steps.items[i])->call.choice = choice > 0 && choice <= INT32_MAX ? (int32_t)choice : 0;
    }
}
