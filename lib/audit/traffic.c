/* Finds the busiest seconds, minutes and day of all callers together, from the trace's count for each second. */
#include "audit/totals.h"

struct counter {
	const rf_audit *audit;
	struct rf_audit_traffic *traffic;
	struct rf_period_count minute; /* the minute that is being counted */
	int64_t day_end_us;
};

/* Inserts the period among the RF_BUSIEST_PERIODS busiest, after those with as many requests. */
static void rank_period(struct rf_period_count *busiest, struct rf_period_count period)
{
	size_t place = RF_BUSIEST_PERIODS;
	for (; place > 0 && period.requests > busiest[place - 1].requests; place--)
		if (place < RF_BUSIEST_PERIODS)
			busiest[place] = busiest[place - 1];
	if (place < RF_BUSIEST_PERIODS)
		busiest[place] = period;
}

static void count_second(void *context, struct rf_tally_entry second)
{
	struct counter *counter = context;
	struct rf_audit_traffic *traffic = counter->traffic;
	int64_t start_us = second.key * RF_SECOND_US, minute_us = rf_floor_div(second.key, 60) * RF_MINUTE_US;
	rank_period(traffic->busiest_seconds, (struct rf_period_count){ start_us, second.sum });
	traffic->burst_seconds += second.sum > counter->audit->burst_threshold;
	if (minute_us != counter->minute.start_us) {
		rank_period(traffic->busiest_minutes, counter->minute);
		counter->minute = (struct rf_period_count){ minute_us, 0 };
	}
	counter->minute.requests += second.sum;
	if (start_us >= counter->day_end_us) {
		struct rf_span day = rf_window_span(counter->audit->input->zone, RF_DAY_US, start_us);
		counter->day_end_us = day.end_us;
		g_array_append_vals(traffic->days, &(struct rf_period_count){ day.begin_us, 0 }, 1);
	}
	g_array_index(traffic->days, struct rf_period_count, traffic->days->len - 1).requests += second.sum;
}

void rf_audit_count_traffic(rf_audit *audit)
{
	struct rf_audit_traffic *traffic = &audit->traffic;
	traffic->days = g_array_new(false, false, sizeof(struct rf_period_count));
	struct counter counter = { audit, traffic, .day_end_us = INT64_MIN };
	rf_tally_each(&rf_trace_summary(audit->input->trace)->per_second, count_second, &counter);
	rank_period(traffic->busiest_minutes, counter.minute);
	for (guint i = 0; i < traffic->days->len; i++) {
		struct rf_period_count day = g_array_index(traffic->days, struct rf_period_count, i);
		if (day.requests > traffic->busiest_day.requests)
			traffic->busiest_day = day;
	}
}
