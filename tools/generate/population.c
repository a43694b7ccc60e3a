/* Gives each synthetic caller a kind, a tier and a size by its rank, and times its visits by the hour and weekday. */
#include "population.h"

#include "base/random.h"

int64_t caller_draw(struct caller *caller, int64_t bound)
{
	return rf_below(rf_mix(caller->seed, caller->draws++), bound);
}

static struct caller caller_of_rank(const struct scenario *scenario, int64_t rank)
{
	/* Agents are spread evenly over the ranks, so that their share is exact. */
	struct rf_share agents = scenario->agents;
	if (rank * agents.parts / agents.whole > (rank - 1) * agents.parts / agents.whole)
		return (struct caller){ KIND_AGENT, .agent = "agent-runtime/2.1", .least_requests = 20,
					.most_requests = 60, .request_gap_us = 60 * RF_MS_US };
	if (rank * 10 > scenario->caller_count * 4)
		return (struct caller){ KIND_VISITOR, .agent = "Mozilla/5.0 (X11; Linux x86_64) Console/5.2",
					.least_requests = 1, .most_requests = 6, .request_gap_us = 6 * RF_SECOND_US };
	return (struct caller){ KIND_STEADY, .agent = rank % 2 ? "python-requests/2.32.3" : "sync-worker/2.4",
				.least_requests = 1, .most_requests = 3, .request_gap_us = 800 * RF_MS_US };
}

static const char *tier_of(const struct caller *caller, int64_t rank, int64_t caller_count)
{
	if (rank * 25 <= caller_count)
		return "enterprise";
	return rank * 5 <= caller_count || caller->kind == KIND_AGENT ? "pro" : "free";
}

/* One visitor in five joins late, and one leaves early. */
static struct rf_span active_span(struct caller *caller, struct rf_span span)
{
	int64_t absence_draw = caller->kind == KIND_VISITOR ? caller_draw(caller, 5) : -1;
	int64_t away_us = caller_draw(caller, (span.end_us - span.begin_us) / 4 * 3);
	span.begin_us += absence_draw == 0 ? away_us : 0;
	span.end_us -= absence_draw == 1 ? away_us : 0;
	return span;
}

GArray *population_new(const struct scenario *scenario, int64_t requests)
{
	static const char *const retrying_agents[RETRY_STYLE_COUNT] = { "retry-none/1", "retry-immediate/1",
									"retry-fixed/1", "retry-backoff/1",
									"retry-after/1" };
	const int64_t unit = INT64_C(1) << 40;
	int64_t total_weight = 0;
	for (int64_t rank = 1; rank <= scenario->caller_count; rank++)
		total_weight += unit / rank;
	GArray *callers =
		g_array_set_size(g_array_new(false, true, sizeof(struct caller)), (guint)scenario->caller_count);
	int64_t by_customers =
		scenario->shape != SHAPE_USUAL ? requests : requests - requests * OTHER_TRAFFIC_PERCENT / 100;
	for (int64_t rank = 1; rank <= scenario->caller_count; rank++) {
		struct caller *caller = &g_array_index(callers, struct caller, rank - 1);
		*caller = caller_of_rank(scenario, rank);
		caller->number = rank;
		caller->has_key = true;
		caller->host = API_HOST;
		caller->seed = rf_mix(scenario->seed, (uint64_t)rank);
		caller->tier = tier_of(caller, rank, scenario->caller_count);
		caller->active = active_span(caller, scenario->span);
		caller->retry_style = (enum retry_style)(rank % RETRY_STYLE_COUNT);
		if (scenario->burst > 0)
			caller->agent = retrying_agents[caller->retry_style];
		rf_int128 gap_us = (rf_int128)(caller->active.end_us - caller->active.begin_us) *
				   (caller->least_requests + caller->most_requests) * total_weight /
				   ((rf_int128)2 * by_customers * (unit / rank));
		caller->mean_gap_us = (int64_t)CLAMP(gap_us, 2, RF_DAY_US * 100000);
	}
	if (scenario->shape == SHAPE_USUAL)
		other_traffic_add(callers, scenario, requests);
	return callers;
}

int64_t caller_first_visit_us(struct caller *caller)
{
	return caller->active.begin_us +
	       caller_draw(caller, MIN(caller->mean_gap_us, caller->active.end_us - caller->active.begin_us));
}

/*
 * How busy the caller is in this hour; about 100 on average. Each day is also up to 20% busier or quieter, at random.
 */
static int64_t activity_percent(const struct caller *caller, int64_t time_us)
{
	static const int64_t by_hour[24] = { 45,  35,  30,  30,	 35,  45,  60,	85,  115, 145, 160, 165,
					     155, 165, 170, 165, 150, 130, 115, 100, 90,  80,  70,  60 };
	int64_t day = time_us / RF_DAY_US;
	bool weekend = (day + 3) % 7 >= 5;
	int64_t percent = by_hour[time_us / RF_HOUR_US % 24] * (weekend ? 65 : 114) / 100;
	if (caller->kind == KIND_STEADY)
		percent = (percent + 100) / 2;
	return percent * (80 + rf_below(rf_mix(~caller->seed, (uint64_t)day), 41)) / 100;
}

int64_t caller_next_visit_us(struct caller *caller, int64_t now_us)
{
	/* The gap is drawn for average activity, and is used up faster in busy hours. */
	int64_t mean_us = caller->mean_gap_us;
	if (caller->keeps_time)
		return now_us + mean_us;
	int64_t gap_us = caller->kind == KIND_STEADY ? mean_us / 2 + caller_draw(caller, mean_us)
						     : 1 + caller_draw(caller, 2 * mean_us);
	while (now_us < caller->active.end_us) {
		int64_t percent = activity_percent(caller, now_us);
		int64_t hour_left_us = RF_HOUR_US - now_us % RF_HOUR_US;
		if (gap_us * 100 / percent < hour_left_us)
			return now_us + gap_us * 100 / percent + 1;
		gap_us -= hour_left_us * percent / 100;
		now_us += hour_left_us;
	}
	return now_us;
}
