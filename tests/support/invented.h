/*
 * Makes a little random traffic from a seed, both as plain arrays for a test's naive model and as an input for ratefit.
 */
#pragma once

#include "input/input.h"

#define INVENTED_CALLERS 24
#define INVENTED_MOST_REQUESTS 700
#define INVENTED_DAYS 4

/* Caller N is named cN. Its org is oM, where M is N mod 3. */
struct invented_caller {
	size_t count;
	int64_t arrival_us[INVENTED_MOST_REQUESTS];
};

struct invented {
	struct invented_caller callers[INVENTED_CALLERS];
	rf_input *input; /* with costs, durations, orgs, and the paths /a and /b */
};

/* An odd seed gives times in whole seconds, and an even one in milliseconds. */
struct invented *invented_new(uint64_t seed, rf_fields fields, unsigned threads);
void invented_free(struct invented *traffic);
