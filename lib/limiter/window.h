/* Defines the state of a fixed window, so that the replay's fast path can read it as fixed_window.c does. */
#pragma once

#include "limiter/budget.h"

struct rf_window_count {
	int64_t used, end_us; /* both are 0 before the first charge */
};

static inline int64_t rf_window_used(const struct rf_window_count *window, int64_t now_us)
{
	return now_us < window->end_us ? window->used : 0;
}
