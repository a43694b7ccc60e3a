/* Derives the report's key figures from the scorecard, the outcome and the log's own refusals. */
#include "tune/monthly/key_figures.h"

static struct rf_utilization_bins bin_utilization(const rf_outcome *outcome, int tier)
{
	struct rf_utilization_bins bins = { .p95_bp = RF_ABSENT };
	for (size_t row = 0; row < outcome->limit_count; row++) {
		const struct rf_limit_outcome *tier_limit = &outcome->limits[row];
		if (tier_limit->tier == tier && rf_utilization_percentile(tier_limit->counts, 95) > bins.p95_bp) {
			bins.limit = tier_limit;
			bins.p95_bp = rf_utilization_percentile(tier_limit->counts, 95);
		}
	}
	const int bin_bp = RF_FULL_BP / RF_UTILIZATION_BINS;
	for (int bp = 0; bins.limit && bp <= RF_FULL_BP; bp++)
		bins.requests[MAX(bp - 1, 0) / bin_bp] += bins.limit->counts->utilization[bp];
	return bins;
}

static int64_t *count_logged_recoveries(const rf_analysis *analysis)
{
	int64_t *recoveries = g_new0(int64_t, analysis->policy->tiers->len);
	for (guint tier = 0; analysis->recovery_us && tier < analysis->policy->tiers->len; tier++)
		for (size_t bin = 0; bin < RF_HISTOGRAM_BINS; bin++)
			recoveries[tier] += analysis->recovery_us[tier].counts[bin];
	return recoveries;
}

static int compare_routes(const void *a, const void *b)
{
	const struct rf_route_outcome *first = a, *second = b;
	return first->refused == second->refused  ? strcmp(first->route, second->route)
	       : first->refused < second->refused ? 1
						  : -1;
}

static GArray *list_logged_routes(const rf_analysis *analysis)
{
	g_autoptr(GArray) entries = rf_tally_entries(&analysis->logged_by[RF_LOGGED_BY_ROUTE]);
	GArray *routes = g_array_new(false, false, sizeof(struct rf_route_outcome));
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, i);
		const char *route =
			rf_names_text(rf_trace_names(analysis->input->trace, RF_FIELD_ROUTE), (uint32_t)entry.key);
		g_array_append_vals(routes, &(struct rf_route_outcome){ route, .refused = entry.sum }, 1);
	}
	g_array_sort(routes, compare_routes);
	return routes;
}

void rf_measure_key_figures(const rf_analysis *analysis, struct rf_key_figures *key)
{
	const rf_scorecard *card = analysis->card;
	int64_t missed = card->graded[RF_GRADE_MISSED] + card->graded[RF_GRADE_UNMEASURED];
	*key = (struct rf_key_figures){ .targets_judged = missed + card->graded[RF_GRADE_MET],
					.targets_missed = missed,
					.fails_callers = rf_outcome_misses_rejection(analysis->outcome),
					.logged_recoveries = count_logged_recoveries(analysis),
					.logged_routes = list_logged_routes(analysis) };
	for (guint i = 0; !key->first_miss && i < card->scores->len; i++)
		if (rf_score_fails(rf_score_at(card, i)))
			key->first_miss = rf_score_at(card, i);
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++)
		key->utilization[shown_index] =
			bin_utilization(analysis->outcome, rf_shown_tier(analysis, shown_index));
}

void rf_key_figures_clear(struct rf_key_figures *key)
{
	g_clear_pointer(&key->logged_recoveries, g_free);
	g_clear_pointer(&key->logged_routes, g_array_unref);
}
