#ifndef CORE_AGREEMENT_H
#define CORE_AGREEMENT_H

#include <tftrun/graph.h>
#include <tftrun/runtime.h>

/* Fails, naming the first difference, unless all ranks would run the same job. One rank always passes. */
tft_error *agree_on_job(tft_runtime *runtime, const tft_graph *graph);

#endif
