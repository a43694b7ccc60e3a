/* Declares the progress bar that standard error shows while logs are read. A quick read shows none. */
#pragma once

#include <stdint.h>

typedef struct rf_progress rf_progress;

/* NULL unless standard error is a terminal. Free it with g_free(). */
rf_progress *rf_progress_new(void);
/* The callback of struct rf_input_request. */
void rf_progress_show(void *context, int64_t done_bytes, int64_t total_bytes);
/* Takes the bar off the screen, if there is one. */
void rf_progress_clear(rf_progress *progress);
