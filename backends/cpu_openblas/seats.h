/* OpenBLAS lends each caller a buffer from one table of the process. A build without threads may not lock that table,
 * and then gives wrong products. Any other has room for twice its MAX_THREADS, and ends the process when that and a
 * reserve run out. When it cannot map a buffer, as under `ulimit -v`, it tries again without end. So each caller
 * takes a seat, and there are only as many as the table and the memory allow. */
#ifndef CPU_SEATS_H
#define CPU_SEATS_H

#include <stdbool.h>

void seats_limit(int count);
/* Waits for a seat. False when there is no memory for even one. */
bool seat_take(void);
void seat_leave(void);

#endif
