/* The calculators for one instruction set, which ISA names. Each file uses those before it. */
#include "../engines.h"

// clang-format off
#include "team_cpu.h"
#include "series.h"
#include "sort.h"
#include "moments.h"
#include "counts.h"
#include "ranks.h"
#include "lags.h"
#include "trends.h"
#include "fourier.h"
#include "bins.h"
#include "spectra.h"
#include "wavelets.h"
#include "least_squares.h"
#include "autoregression.h"
#include "drift.h"
#include "matches.h"
#include "calculate.h"
// clang-format on

#define NAMED(isa) PASTED(isa)
#define PASTED(isa) calculate_with_##isa

void NAMED(ISA)(const feature_setup *setup, const feature_series *given, double *scratch)
{
    double *x = series_place(scratch);
    int count = (int)given->count;
    EACH(i, 0, count) x[i] = given->values[i];
    const double *row = calculate(setup, count, scratch);
    for (int i = 0; i < setup->count; i++) given->out_features[i] = row[setup->columns[i]];
}
