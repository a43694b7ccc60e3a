/*
 * Finds the busiest minute of the callers that a checked policy hits worst, and whether it recurs on other days.
 * A one-off calls for a question to the caller's owner, and a habit for a higher limit.
 */
#include "containers/peak_counter.h"
#include "trace/pass.h"
#include "tune/check/internal.h"

/* What the pass finds for one caller. Only that caller's partition writes it, so the pass can merge it as sums. */
struct peak {
	int64_t requests, begin_us;
	int64_t other_days_peak;
	int64_t route, route_requests;
};

/* Reads the caller's requests twice: for the peak, and then for the busiest minute of the other days. */
static void find_peak(struct peak *peak, const rf_outcome *outcome, rf_cursor *cursor)
{
	struct rf_peak_counter all = rf_peak_counter_of(RF_MINUTE_US), others = all;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (!rf_caller_days_hold(outcome->excuses->days, block->caller, block->arrival_us[row]))
				rf_peak_counter_add(&all, block->arrival_us[row], 1);
	struct rf_span day = rf_window_span(outcome->input->zone, RF_DAY_US, all.peak_begin_us);
	rf_cursor_rewind(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (block->arrival_us[row] < day.begin_us || block->arrival_us[row] >= day.end_us)
				rf_peak_counter_add(&others, block->arrival_us[row], 1);
	peak->requests = all.peak;
	peak->begin_us = all.peak_begin_us;
	peak->other_days_peak = others.peak;
}

/* Only a route with over half of the peak's requests counts, so there can be no tie. */
static void find_route(struct peak *peak, rf_cursor *cursor)
{
	int64_t minute = peak->begin_us / RF_MINUTE_US;
	g_auto(rf_tally) by_route = { 0 };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor)) && block->route;)
		for (size_t row = 0; row < block->count; row++)
			if (rf_floor_div(block->arrival_us[row], RF_MINUTE_US) == minute)
				rf_tally_add(&by_route, block->route[row], 1);
	g_autoptr(GArray) entries = rf_tally_entries(&by_route);
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, i);
		if (entry.sum > peak->requests / 2) {
			peak->route = entry.key;
			peak->route_requests = entry.sum;
		}
	}
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_check_result *check = visit->context;
	struct peak *peaks = visit->sums;
	for (size_t i = 0; i < check->busiest_minute_count; i++) {
		if (check->busiest_minutes[i].caller != rf_cursor_partition(cursor))
			continue;
		find_peak(&peaks[i], check->card->outcome, cursor);
		rf_cursor_rewind(cursor);
		find_route(&peaks[i], cursor);
	}
}

/* A caller's busiest minute does not explain why it meets a quota, a cost budget, a concurrency cap or an outage; nor a
 * limit on a few of its requests, or on a tier that it has left. */
static bool is_refused_for_its_rate(const rf_outcome *outcome, uint32_t caller)
{
	uint32_t index = rf_outcome_caller(outcome, caller)->limit;
	if (index >= outcome->limit_count || rf_outcome_caller(outcome, caller)->worst_is_of_limit ||
	    rf_outcome_caller_has_moved(outcome, caller))
		return false;
	const struct rf_limit_outcome *refusing = &outcome->limits[index];
	if (!refusing->limit)
		return refusing->tier >= 0; /* an override, and not an outage */
	const struct rf_rule *rule = &refusing->limit->rule;
	return !rf_rule_caps_concurrency(rule) && !refusing->limit->cost_logged && rule->rate.period_us < RF_DAY_US;
}

static enum rf_recurrence recurrence_of(const rf_outcome *outcome, uint32_t caller, const struct peak *peak)
{
	if (!peak->other_days_peak) {
		const rf_zone *zone = outcome->input->zone;
		const struct rf_trace_summary *summary = rf_trace_summary(outcome->input->trace);
		bool is_one_day = rf_zone_day(zone, summary->first_us) == rf_zone_day(zone, summary->last_us);
		return is_one_day ? RF_RECURRENCE_ONE_DAY_LOG : RF_RECURRENCE_ONE_DAY_CALLER;
	}
	if (peak->other_days_peak * 2 <= peak->requests)
		return RF_RECURRENCE_ONE_OFF;
	return rf_caller_fails(outcome, caller) ? RF_RECURRENCE_HABIT : RF_RECURRENCE_WITHIN_TARGET;
}

bool rf_check_find_busiest_minutes(rf_check_result *check, GError **error)
{
	const rf_outcome *outcome = check->card->outcome;
	const GArray *worst_hit = check->judged_callers.worst_hit_first;
	for (size_t i = 0; i < MIN(worst_hit->len, RF_MOST_BUSIEST_MINUTES); i++) {
		uint32_t caller = g_array_index(worst_hit, uint32_t, i);
		if (rf_outcome_caller(outcome, caller)->refused && is_refused_for_its_rate(outcome, caller))
			check->busiest_minutes[check->busiest_minute_count++].caller = caller;
	}
	if (!check->busiest_minute_count)
		return true;

	struct peak peaks[RF_MOST_BUSIEST_MINUTES] = { 0 };
	struct rf_pass pass = { .visit = visit_caller, .context = check, .sums = peaks, .sums_bytes = sizeof(peaks) };
	if (!rf_trace_run(outcome->input->trace, &pass, error))
		return false;
	for (size_t i = 0; i < check->busiest_minute_count; i++) {
		struct rf_busiest_minute *minute = &check->busiest_minutes[i];
		minute->begin_us = peaks[i].begin_us;
		minute->requests = peaks[i].requests;
		minute->route = (uint32_t)peaks[i].route;
		minute->route_requests = peaks[i].route_requests;
		minute->other_days_peak = peaks[i].other_days_peak;
		minute->recurrence = recurrence_of(outcome, minute->caller, &peaks[i]);
	}
	return true;
}
