/* The time axis of the report's plots: what it covers, and in which steps. */
#pragma once

#include "base/calendar.h"
#include "trace/summary.h"

/* A few requests far from the rest would squash the plots, so the axis leaves out such strays. */
struct rf_axis {
	struct rf_span span; /* from the first plotted request to the last */
	struct rf_span bounds; /* wider, and still without strays: a simulated retry may come after the last request */
	int64_t strays;
};

struct rf_axis rf_axis_of(const struct rf_trace_summary *summary);

static inline bool rf_is_plotted(const struct rf_axis *axis, int64_t time_us)
{
	return time_us >= axis->bounds.begin_us && time_us < axis->bounds.end_us;
}

/* Equal steps of time. */
struct rf_steps {
	int64_t begin_us, step_us;
	size_t count;
};

/* Chooses round steps of at least `least_us`. They begin at a whole step on the zone's clock, or at midnight. */
struct rf_steps rf_steps_over(const rf_zone *zone, struct rf_span span, int64_t least_us, int64_t most_steps);

static inline size_t rf_step_of(const struct rf_steps *steps, int64_t time_us)
{
	int64_t step = (time_us - steps->begin_us) / steps->step_us;
	return (size_t)CLAMP(step, 0, (int64_t)steps->count - 1);
}
