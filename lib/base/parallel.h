/*
 * Runs a function on several threads, and chooses the default number of threads and amount of memory. Workers must not
 * use GError or GTimeZone, in which ThreadSanitizer reports races.
 */
#pragma once

#include <stdint.h>

/* Calls `work` once for each worker from 0 to `threads` - 1, at the same time, and waits for all. */
void rf_parallel(unsigned threads, void (*work)(void *context, unsigned worker), void *context);

/* The number of processors that this process may run on. */
unsigned rf_default_threads(void);
/* A quarter of the memory that the machine, its container and the process's limits allow. */
int64_t rf_default_memory_bytes(void);
