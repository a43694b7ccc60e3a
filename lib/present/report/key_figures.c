/* The report's section "Figures to watch": rejection, utilization and recovery, and the refusals by route. */
#include "present/protection/protection.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"
#include "present/replay/totals.h"
#include "present/report/parts.h"

#define ROUTE_ROWS 8

static struct rf_value share_or_none(struct rf_share share)
{
	return share.whole ? rf_share_of(share.parts, share.whole) : rf_null("-");
}

/* Ends a row with the grade of a target, on a tier and a limit (or NULL). A target that is not set has no grade. */
static void put_verdict(rf_table_builder *builder, const rf_analysis *analysis, enum rf_target target, int tier,
			const struct rf_limit_outcome *limit)
{
	static const char *const verdicts[RF_GRADES] = { "met", "missed", "not measurable", "no traffic" };
	const struct rf_score *found = NULL;
	bool is_set = false;
	for (guint i = 0; i < analysis->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(analysis->card, i);
		is_set |= score->target == target;
		if (score->target == target && g_strcmp0(score->tier, analysis->tiers[tier].name) == 0 &&
		    score->limit == limit)
			found = score;
	}
	bool judged = found && found->grade != RF_GRADE_IDLE;
	rf_table_builder_put(builder, "passed", NULL, judged ? rf_flag(!rf_score_fails(found)) : rf_null(NULL));
	rf_table_builder_put(builder, NULL, rf_shown_if(is_set, "Target"),
			     rf_text(found ? verdicts[found->grade] : "-"));
	rf_table_builder_end_row(builder);
}

static void describe_rejection(const rf_analysis *analysis, rf_node *section)
{
	const struct rf_targets *targets = &analysis->policy->targets;
	rf_node *part = rf_add_object(section, NULL, "1. Rejection rate per caller");
	rf_note(part,
		"A caller fails with more than %s refused in %s. Worst is the highest such share of any caller. "
		"Logged is what the gateway did; simulated is what the %s would do.",
		rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
		analysis->policy_given ? "policy" : "recommended policy");
	rf_table_builder *builder = rf_table_builder_new();
	bool logged = analysis->has_verdicts, any_logged = analysis->total.logged_refused;
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		int index = analysis->recommendation->proposal->tier_order[rank];
		const struct rf_analysis_tier *tier = &analysis->tiers[index];
		const struct rf_counts *counts = &analysis->outcome->tiers[index].all;
		rf_table_builder_put(builder, "tier", "Tier", rf_text(tier->name));
		rf_table_builder_put(builder, "caller_count", "Callers", rf_count(tier->callers));
		rf_table_builder_put(builder, "requests", "Requests", rf_count(tier->requests));
		rf_table_builder_put(builder, "logged_refused", rf_shown_if(logged, "Logged refusals"),
				     logged ? rf_count(tier->logged_refused) : rf_null(NULL));
		rf_put_total_as(builder, counts, RF_TOTAL_REFUSED, "Simulated refusals");
		if (analysis->outcome->has_clients)
			rf_put_total_as(builder, counts, RF_TOTAL_LOST, "Never served");
		rf_table_builder_put(builder, "logged_callers_failing", rf_shown_if(any_logged, "Logged failing"),
				     logged ? rf_count(tier->logged_failing) : rf_null(NULL));
		rf_put_total_as(builder, counts, RF_TOTAL_CALLERS_FAILING, "Simulated failing");
		rf_table_builder_put(builder, "logged_worst_share", rf_shown_if(any_logged, "Logged worst"),
				     logged ? share_or_none(tier->logged_worst) : rf_null(NULL));
		rf_table_builder_put(builder, "worst_share", "Simulated worst", share_or_none(tier->worst));
		rf_table_builder_put(builder, "callers_near_limit", NULL, rf_count(tier->near_limit));
		put_verdict(builder, analysis, RF_TARGET_REJECTION, index, NULL);
	}
	rf_add_built_table(part, "rejection", "", builder);
}

static const char *limit_words(rf_node *owner, const struct rf_limit_outcome *tier_limit)
{
	if (!tier_limit->limit)
		return tier_limit->label;
	const char *words = rf_keep(owner, rf_limit_words(tier_limit->limit), g_free);
	return tier_limit->limit->name ? rf_keep_printf(owner, "%s: %s", tier_limit->limit->name, words) : words;
}

static void put_limit(rf_table_builder *builder, const rf_analysis *analysis, const struct rf_limit_outcome *tier_limit,
		      rf_node *owner)
{
	rf_table_builder_put(builder, "tier", "Tier", rf_text(analysis->tiers[tier_limit->tier].name));
	rf_table_builder_put(builder, "limit", "Limit", rf_text(limit_words(owner, tier_limit)));
	rf_table_builder_put(builder, "requests", "Requests", rf_count(tier_limit->counts->requests));
	rf_table_builder_put(builder, "refused", "Simulated refusals", rf_count(tier_limit->counts->refused));
	rf_table_builder_put(builder, "utilization_p50", "p50",
			     rf_utilization_value(rf_utilization_percentile(tier_limit->counts, 50)));
	rf_table_builder_put(builder, "utilization_p95", "p95",
			     rf_utilization_value(rf_utilization_percentile(tier_limit->counts, 95)));
	rf_table_builder_put(builder, "utilization_p99", "p99",
			     rf_utilization_value(rf_utilization_percentile(tier_limit->counts, 99)));
	rf_table_builder_put(builder, "utilization_peak", "Peak",
			     rf_utilization_value(rf_peak_utilization(tier_limit->counts)));
	put_verdict(builder, analysis, RF_TARGET_UTILIZATION_P95, tier_limit->tier, tier_limit);
}

static void plot_utilization(const rf_analysis *analysis, const struct rf_utilization_bins *bins, rf_node *plots)
{
	const struct rf_limit_outcome *tightest = bins->limit;
	if (!tightest)
		return;
	int tier = tightest->tier;
	rf_table_builder *builder = rf_table_builder_new();
	for (int64_t bin = 0; bin < RF_UTILIZATION_BINS; bin++) {
		rf_table_builder_put(builder, "above", NULL, rf_share_of(bin, RF_UTILIZATION_BINS));
		rf_table_builder_put(builder, "most", NULL, rf_share_of(bin + 1, RF_UTILIZATION_BINS));
		rf_table_builder_put(builder, "requests", NULL, rf_count(bins->requests[bin]));
		rf_table_builder_end_row(builder);
	}
	rf_node *plot = rf_add_plot(plots, NULL, rf_keep_printf(plots, "Utilization on %s", analysis->tiers[tier].name),
				    "utilization");
	rf_add(plot, "tier", NULL, rf_text(analysis->tiers[tier].name));
	rf_add(plot, "p95", NULL, rf_utilization_value(bins->p95_bp));
	rf_add(plot, "target", NULL, share_or_none(analysis->policy->targets.utilization_p95));
	rf_add_built_table(plot, "points", NULL, builder);
	rf_say(plot, RF_PLAIN, "The limit is %s.",
	       (char *)rf_keep(plot, tightest->limit ? rf_limit_words(tightest->limit) : g_strdup(tightest->label),
			       g_free));
}

static void describe_utilization(const rf_analysis *analysis, const struct rf_key_figures *key, rf_node *section)
{
	struct rf_share bound = analysis->policy->targets.utilization_p95;
	rf_node *part = rf_add_object(section, NULL, "2. Utilization, and refusals by limit");
	rf_note(part, "The share of a limit's budget that is in use when a request arrives, in the replay.%s",
		rf_share_is_set(bound) ? rf_keep_printf(part, " The target is at most %s at the 95th percentile (p95).",
							rf_share_spec(bound).text)
				       : "");
	rf_table_builder *builder = rf_table_builder_new();
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++)
		for (size_t row = 0; row < analysis->outcome->limit_count; row++)
			if (analysis->outcome->limits[row].tier == analysis->recommendation->proposal->tier_order[rank])
				put_limit(builder, analysis, &analysis->outcome->limits[row], part);
	rf_add_built_table(part, "utilization", "", builder);
	rf_show_providers_limits(analysis->outcome, part);
	rf_node *plots = rf_add_plots(part, "utilization_histograms", "");
	for (guint shown_index = 0; shown_index < analysis->shown_tiers->len; shown_index++)
		plot_utilization(analysis, &key->utilization[shown_index], plots);
}

static const char *why_no_recovery(const rf_analysis *analysis)
{
	if (!analysis->has_verdicts)
		return "the log does not say which requests were refused";
	if (rf_trace_summary(analysis->input->trace)->opaque_refusals > 0)
		return "the log does not tell one call to a model from another (see --field call_id=NAME)";
	return analysis->total.logged_refused ? "the log has no paths to tell a retry by" : "the log has no refusal";
}

static void describe_recovery(const rf_analysis *analysis, const struct rf_key_figures *key, rf_node *section)
{
	rf_node *part = rf_add_object(section, NULL, "3. Time from a 429 to success");
	int64_t bound_us = analysis->policy->targets.recovery_p95_us;
	bool simulated = analysis->outcome->has_clients, logged = analysis->recovery_us,
	     measurable = simulated || logged;
	if (measurable)
		rf_note(part, "From a call's first refusal%s until the same call goes through.%s",
			analysis->outcome->provider_count ? " or error, in any layer," : "",
			bound_us == RF_ABSENT ? ""
					      : rf_keep_printf(part, " The target is a simulated p95 of at most %s.",
							       rf_duration_words(bound_us).text));
	else
		rf_say(part, RF_PLAIN,
		       "Not measurable: %s, and the policy has no clients section to say how callers retry.",
		       why_no_recovery(analysis));
	rf_table_builder *builder = rf_table_builder_new();
	for (guint rank = 0; rank < analysis->policy->tiers->len; rank++) {
		int tier = analysis->recommendation->proposal->tier_order[rank];
		const struct rf_waits *waits = &analysis->outcome->tiers[tier].recovery;
		rf_table_builder_put(builder, "tier", "Tier", rf_text(analysis->tiers[tier].name));
		rf_table_builder_put(builder, "logged_recovered", rf_shown_if(logged, "Logged recoveries"),
				     logged ? rf_count(key->logged_recoveries[tier]) : rf_null(NULL));
		rf_table_builder_put(builder, "logged_p50_s", rf_shown_if(logged, "Logged p50"),
				     logged ? rf_wait_percentile(&analysis->recovery_us[tier], 50) : rf_null(NULL));
		rf_table_builder_put(builder, "logged_p95_s", rf_shown_if(logged, "Logged p95"),
				     logged ? rf_wait_percentile(&analysis->recovery_us[tier], 95) : rf_null(NULL));
		rf_table_builder_put(builder, "recovered", rf_shown_if(simulated, "Simulated recoveries"),
				     simulated ? rf_count(waits->count) : rf_null(NULL));
		rf_table_builder_put(builder, "p50_s", rf_shown_if(simulated, "Simulated p50"),
				     rf_wait_percentile(&waits->histogram, 50));
		rf_table_builder_put(builder, "p95_s", rf_shown_if(simulated, "Simulated p95"),
				     rf_wait_percentile(&waits->histogram, 95));
		put_verdict(builder, analysis, RF_TARGET_RECOVERY_P95, tier, NULL);
	}
	rf_add_built_table(part, "recovery", rf_shown_if(measurable, ""), builder);
}

static void describe_logged_routes(const GArray *routes, rf_node *section)
{
	static const struct rf_column columns[] = {
		{ "route", "Route", RF_TEXT, offsetof(struct rf_route_outcome, route) },
		{ "refused", "Refused", RF_COUNT, offsetof(struct rf_route_outcome, refused) },
	};
	rf_add_table(section, "logged_routes", "Logged refusals by route",
		     &(struct rf_table){ columns, G_N_ELEMENTS(columns), routes->data, sizeof(struct rf_route_outcome),
					 routes->len, .preview_rows = ROUTE_ROWS });
}

void rf_describe_report_key_figures(const rf_analysis *analysis, const struct rf_key_figures *key, rf_node *parent)
{
	rf_node *section = rf_add_object(parent, "watch", "Figures to watch");
	describe_rejection(analysis, section);
	describe_utilization(analysis, key, section);
	describe_recovery(analysis, key, section);
	rf_describe_reactions(analysis->outcome, section);
	const rf_outcome *replayed = analysis->replays->pdata[0];
	if (replayed->routes)
		rf_describe_routes(replayed, section, "Simulated refusals by route");
	else
		rf_add_list(section, "routes", NULL);
	describe_logged_routes(key->logged_routes, section);
	rf_node *targets = rf_describe_targets(analysis->card, section, "Every target");
	targets->style = "folded";
}
