#include "present/audit/moments.h"

#define LISTED_MOMENTS 5

struct moment {
	int64_t start_us, requests;
};

struct moments {
	const rf_zone *zone;
	int64_t burst_threshold, burst_seconds;
	struct moment seconds[LISTED_MOMENTS], minutes[LISTED_MOMENTS]; /* busiest first, then earliest */
	struct moment minute; /* the one being counted */
	GArray *days; /* struct moment */
	int64_t day_end_us;
};

static void rank_moment(struct moment *busiest, struct moment moment)
{
	size_t place = LISTED_MOMENTS;
	for (; place > 0 && moment.requests > busiest[place - 1].requests; place--)
		if (place < LISTED_MOMENTS)
			busiest[place] = busiest[place - 1];
	if (place < LISTED_MOMENTS)
		busiest[place] = moment;
}

static void count_second(void *context, struct rf_tally_entry second)
{
	struct moments *moments = context;
	int64_t start_us = second.key * RF_SECOND_US, minute_us = rf_floor_div(second.key, 60) * RF_MINUTE_US;
	rank_moment(moments->seconds, (struct moment){ start_us, second.sum });
	moments->burst_seconds += second.sum > moments->burst_threshold;
	if (minute_us != moments->minute.start_us) {
		rank_moment(moments->minutes, moments->minute);
		moments->minute = (struct moment){ minute_us, 0 };
	}
	moments->minute.requests += second.sum;
	if (start_us >= moments->day_end_us) {
		struct rf_span day = rf_window_span(moments->zone, RF_DAY_US, start_us);
		moments->day_end_us = day.end_us;
		g_array_append_vals(moments->days, &(struct moment){ day.begin_us, 0 }, 1);
	}
	g_array_index(moments->days, struct moment, moments->days->len - 1).requests += second.sum;
}

static void add_moments(rf_node *parent, const char *key, const struct moment *moments, size_t count)
{
	static const struct rf_column columns[] = {
		{ "start", NULL, RF_TIME, offsetof(struct moment, start_us) },
		{ "requests", NULL, RF_COUNT, offsetof(struct moment, requests) },
	};
	while (count > 0 && moments[count - 1].requests == 0)
		count--;
	const void *rows = rf_keep(parent, g_memdup2(moments, count * sizeof(*moments)), g_free);
	rf_add_table(parent, key, NULL,
		     &(struct rf_table){ columns, G_N_ELEMENTS(columns), rows, sizeof(*moments), count });
}

static void add_peak(rf_node *overall, const char *key, const char *label, int64_t requests, struct rf_words when)
{
	rf_add(overall, key, NULL, rf_count(requests));
	rf_add(overall, NULL, label,
	       rf_text(rf_keep_printf(overall, "%s, %s", when.text, rf_counted(requests, "request").text)));
}

void rf_describe_moments(const rf_input *input, int64_t burst_threshold, rf_node *overall)
{
	g_autoptr(GArray) days = g_array_new(false, false, sizeof(struct moment));
	struct moments moments = { input->zone, burst_threshold, .days = days, .day_end_us = INT64_MIN };
	rf_tally_each(&rf_trace_summary(input->trace)->per_second, count_second, &moments);
	rank_moment(moments.minutes, moments.minute);
	struct moment busiest_days[LISTED_MOMENTS] = { { 0 } };
	for (guint i = 0; i < days->len; i++)
		rank_moment(busiest_days, g_array_index(days, struct moment, i));

	add_peak(overall, "peak_second", "Busiest second", moments.seconds[0].requests,
		 rf_time_words(input->zone, moments.seconds[0].start_us));
	add_peak(overall, "peak_minute", "Busiest minute", moments.minutes[0].requests,
		 rf_minute_words(input->zone, moments.minutes[0].start_us));
	add_peak(overall, "peak_day", days->len > 1 ? "Busiest day" : NULL, busiest_days[0].requests,
		 rf_day_words(rf_zone_day(input->zone, busiest_days[0].start_us)));
	rf_add(overall, "burst_seconds", NULL, rf_count(moments.burst_seconds));
	add_moments(overall, "busiest_seconds", moments.seconds, LISTED_MOMENTS);
	add_moments(overall, "busiest_minutes", moments.minutes, LISTED_MOMENTS);
	add_moments(overall, "days", (const void *)days->data, days->len);
}
