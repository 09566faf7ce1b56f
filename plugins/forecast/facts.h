/* JSON that several reports share. */
#ifndef FACTS_H
#define FACTS_H

#include <jansson.h>
#include <tftrun/contracts/report.h>
#include <tftrun/json.h>

#include "results.h"

/* forecast.c. What metrics.json says of a model that this run need not have trained. */
json_t *model_facts(const tft_model *model, const forecasts *made);
/* charts.c. A series' key with commas between its parts. */
json_t *series_name_json(const series *one);

#endif
