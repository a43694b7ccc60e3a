/* Chooses the span and the steps of the time axis of the report's plots. */
#include "tune/monthly/axis.h"

/* Requests at either end of the log are strays if this long a silence parts them from the rest, and they are few. */
#define STRAY_SILENCE_US (31 * RF_DAY_US)
#define REQUESTS_PER_STRAY 100 /* at most one request in so many is a stray, at each end */

struct search {
	struct rf_axis axis;
	int64_t requests, most_strays;
	int64_t seen, previous_us; /* of the seconds so far */
};

static void visit_second(void *context, struct rf_tally_entry second)
{
	struct search *search = context;
	struct rf_axis *axis = &search->axis;
	int64_t time_us = second.key * RF_SECOND_US;
	if (search->seen > 0 && time_us - search->previous_us > STRAY_SILENCE_US && rf_is_plotted(axis, time_us)) {
		int64_t middle_us = search->previous_us + (time_us - search->previous_us) / 2;
		if (search->seen <= search->most_strays) {
			axis->span.begin_us = time_us;
			axis->bounds.begin_us = middle_us;
			axis->strays = search->seen;
		} else if (search->requests - search->seen <= search->most_strays) {
			axis->span.end_us = search->previous_us + RF_SECOND_US;
			axis->bounds.end_us = middle_us;
			axis->strays += search->requests - search->seen;
		}
	}
	search->seen += second.sum;
	search->previous_us = time_us;
}

struct rf_axis rf_axis_of(const struct rf_trace_summary *summary)
{
	struct search search = { .axis = { { summary->first_us, summary->last_us + 1 }, RF_ALL_TIME },
				 .requests = summary->requests,
				 .most_strays = rf_ceil_div(summary->requests, REQUESTS_PER_STRAY) };
	if (summary->requests > 2 * search.most_strays)
		rf_tally_each(&summary->per_second, visit_second, &search);
	return search.axis;
}

struct rf_steps rf_steps_over(const rf_zone *zone, struct rf_span span, int64_t least_us, int64_t most_steps)
{
	static const int64_t lengths_s[] = { 1, 2, 5, 10, 30, 60, 300, 600, 3600, 10800, 21600, 86400 };
	int64_t wanted_us = MAX(rf_ceil_div(span.end_us - span.begin_us, most_steps), least_us);
	int64_t step_us = rf_ceil_div(wanted_us, RF_DAY_US) * RF_DAY_US;
	for (size_t i = G_N_ELEMENTS(lengths_s); i-- > 0 && lengths_s[i] * RF_SECOND_US >= wanted_us;)
		step_us = lengths_s[i] * RF_SECOND_US;
	int64_t local_us = rf_zone_to_local(zone, span.begin_us), unit_us = MIN(step_us, RF_DAY_US);
	int64_t begin_us = span.begin_us - (local_us - rf_floor_div(local_us, unit_us) * unit_us);
	return (struct rf_steps){ begin_us, step_us, (size_t)rf_ceil_div(span.end_us - begin_us, step_us) };
}
