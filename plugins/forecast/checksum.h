#ifndef CHECKSUM_H
#define CHECKSUM_H

#include "forecast.h"

/* Of each series' static values and its rows before `ends`. It depends on no later row, and not on the table's order.
 */
uint64_t series_checksum(const series_set *set, const int64_t *ends);

#endif
