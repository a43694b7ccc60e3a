/* The three figures to watch, against their targets, and where the refusals fall. */
#include "present/replay/outcome.h"
#include "present/report/parts.h"

#define UTILIZATION_BINS 20
#define ROUTE_ROWS 8

static struct rf_value share_or_none(struct rf_share share)
{
	return share.whole ? rf_share_of(share.parts, share.whole) : rf_null("-");
}

/* `limit` may be NULL. A target that is not set has no verdict. */
static void put_verdict(rf_sheet *sheet, const rf_study *study, const char *target, int tier,
			const struct rf_limit_outcome *limit)
{
	static const char *const verdicts[RF_GRADES] = { "met", "missed", "not measurable", "no traffic" };
	const struct rf_score *found = NULL;
	bool is_set = false;
	for (guint i = 0; i < study->card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(study->card, i);
		is_set |= g_str_equal(score->target, target);
		if (g_str_equal(score->target, target) && g_strcmp0(score->tier, study->tiers[tier].name) == 0 &&
		    score->limit == limit)
			found = score;
	}
	bool judged = found && found->grade != RF_GRADE_IDLE;
	rf_sheet_put(sheet, "passed", NULL, judged ? rf_flag(!rf_score_fails(found)) : rf_null(NULL));
	rf_sheet_put(sheet, NULL, rf_shown_if(is_set, "Target"), rf_text(found ? verdicts[found->grade] : "-"));
	rf_sheet_end_row(sheet);
}

static void describe_rejection(const rf_study *study, rf_node *watch)
{
	const struct rf_targets *targets = &study->policy->targets;
	rf_node *part = rf_add_object(watch, NULL, "1. Rejection rate per caller");
	rf_note(part,
		"A caller fails with more than %s refused in %s. Worst is the highest such share of any caller. "
		"Logged is what the gateway did; simulated is what the %s would do.",
		rf_share_spec(targets->rejection).text, rf_window_words(targets).text,
		study->given ? "policy" : "recommended policy");
	rf_sheet *sheet = rf_sheet_new();
	bool logged = study->has_verdicts, any_logged = study->total.logged_refused;
	for (guint rank = 0; rank < study->policy->tiers->len; rank++) {
		int index = study->recommendation->plan->tier_order[rank];
		const struct rf_study_tier *tier = &study->tiers[index];
		const struct rf_counts *counts = &study->outcome->tiers[index].all;
		rf_sheet_put(sheet, "tier", "Tier", rf_text(tier->name));
		rf_sheet_put(sheet, "caller_count", "Callers", rf_count(tier->callers));
		rf_sheet_put(sheet, "requests", "Requests", rf_count(tier->requests));
		rf_sheet_put(sheet, "logged_refused", rf_shown_if(logged, "Logged refusals"),
			     logged ? rf_count(tier->logged_refused) : rf_null(NULL));
		rf_sheet_put(sheet, "refused", "Simulated refusals", rf_count(counts->refused));
		rf_sheet_put(sheet, "logged_callers_failing", rf_shown_if(any_logged, "Logged failing"),
			     logged ? rf_count(tier->logged_failing) : rf_null(NULL));
		rf_sheet_put(sheet, "callers_failing", "Simulated failing", rf_count(counts->callers_failing));
		rf_sheet_put(sheet, "logged_worst_share", rf_shown_if(any_logged, "Logged worst"),
			     logged ? share_or_none(tier->logged_worst) : rf_null(NULL));
		rf_sheet_put(sheet, "worst_share", "Simulated worst", share_or_none(tier->worst));
		rf_sheet_put(sheet, "callers_near_limit", NULL, rf_count(tier->near_limit));
		put_verdict(sheet, study, "rejection", index, NULL);
	}
	rf_add_sheet(part, "rejection", "", sheet)->style = "cards";
}

static const char *limit_words(rf_node *owner, const struct rf_limit_outcome *met)
{
	if (!met->limit)
		return met->label;
	const char *words = rf_keep(owner, rf_limit_words(met->limit), g_free);
	return met->limit->name ? rf_keep_printf(owner, "%s: %s", met->limit->name, words) : words;
}

static void put_limit(rf_sheet *sheet, const rf_study *study, const struct rf_limit_outcome *met, rf_node *owner)
{
	rf_sheet_put(sheet, "tier", "Tier", rf_text(study->tiers[met->tier].name));
	rf_sheet_put(sheet, "limit", "Limit", rf_text(limit_words(owner, met)));
	rf_sheet_put(sheet, "requests", "Requests", rf_count(met->counts->requests));
	rf_sheet_put(sheet, "refused", "Refused", rf_count(met->counts->refused));
	rf_sheet_put(sheet, "utilization_p50", "p50", rf_utilization_value(rf_utilization_percentile(met->counts, 50)));
	rf_sheet_put(sheet, "utilization_p95", "p95", rf_utilization_value(rf_utilization_percentile(met->counts, 95)));
	rf_sheet_put(sheet, "utilization_p99", "p99", rf_utilization_value(rf_utilization_percentile(met->counts, 99)));
	rf_sheet_put(sheet, "utilization_peak", "Peak", rf_utilization_value(rf_peak_utilization(met->counts)));
	put_verdict(sheet, study, "utilization_p95", met->tier, met);
}

/* Of the tier's tightest limit. A bin holds what is above its start, up to its end. */
static void plot_utilization(const rf_study *study, int tier, rf_node *plots)
{
	const struct rf_limit_outcome *tightest = NULL;
	int64_t p95_bp = RF_ABSENT;
	for (size_t row = 0; row < study->outcome->limit_count; row++) {
		const struct rf_limit_outcome *met = &study->outcome->limits[row];
		if (met->tier == tier && rf_utilization_percentile(met->counts, 95) > p95_bp) {
			tightest = met;
			p95_bp = rf_utilization_percentile(met->counts, 95);
		}
	}
	if (!tightest)
		return;
	const int bin_bp = RF_FULL_BP / UTILIZATION_BINS;
	int64_t bins[UTILIZATION_BINS] = { 0 };
	for (int bp = 0; bp <= RF_FULL_BP; bp++)
		bins[MAX(bp - 1, 0) / bin_bp] += tightest->counts->utilization[bp];
	rf_sheet *sheet = rf_sheet_new();
	for (int64_t bin = 0; bin < UTILIZATION_BINS; bin++) {
		rf_sheet_put(sheet, "above", NULL, rf_share_of(bin, UTILIZATION_BINS));
		rf_sheet_put(sheet, "most", NULL, rf_share_of(bin + 1, UTILIZATION_BINS));
		rf_sheet_put(sheet, "requests", NULL, rf_count(bins[bin]));

		rf_sheet_end_row(sheet);
	}
	rf_node *plot = rf_add_plot(plots, NULL, rf_keep_printf(plots, "Utilization on %s", study->tiers[tier].name),
				    "utilization");
	rf_add(plot, "tier", NULL, rf_text(study->tiers[tier].name));
	rf_add(plot, "p95", NULL, rf_utilization_value(p95_bp));
	rf_add(plot, "target", NULL, share_or_none(study->policy->targets.utilization_p95));
	rf_add_sheet(plot, "points", NULL, sheet);
	rf_say(plot, RF_PLAIN, "The limit is %s.",
	       (char *)rf_keep(plot, tightest->limit ? rf_limit_words(tightest->limit) : g_strdup(tightest->label),
			       g_free));
}

static void describe_utilization(const rf_study *study, rf_node *watch)
{
	struct rf_share bound = study->policy->targets.utilization_p95;
	rf_node *part = rf_add_object(watch, NULL, "2. Utilization, and refusals by limit");
	rf_note(part, "The share of a limit's budget that is in use when a request arrives.%s",
		rf_share_is_set(bound) ? rf_keep_printf(part, " The target is at most %s at the 95th percentile (p95).",
							rf_share_spec(bound).text)
				       : "");
	rf_sheet *sheet = rf_sheet_new();
	for (guint rank = 0; rank < study->policy->tiers->len; rank++)
		for (size_t row = 0; row < study->outcome->limit_count; row++)
			if (study->outcome->limits[row].tier == study->recommendation->plan->tier_order[rank])
				put_limit(sheet, study, &study->outcome->limits[row], part);
	rf_add_sheet(part, "utilization", "", sheet)->style = "cards";
	rf_node *plots = rf_add_plots(part, "utilization_histograms", "");
	for (guint place = 0; place < study->shown_tiers->len; place++)
		plot_utilization(study, rf_shown_tier(study, place), plots);
}

static const char *why_no_recovery(const rf_study *study)
{
	if (!study->has_verdicts)
		return "the log does not say which requests were refused";
	return study->total.logged_refused ? "the log has no paths to tell a retry by" : "the log has no refusal";
}

static void describe_recovery(const rf_study *study, rf_node *watch)
{
	rf_node *part = rf_add_object(watch, NULL, "3. Time from a 429 to success");
	int64_t bound_us = study->policy->targets.recovery_p95_us;
	bool simulated = study->outcome->has_clients, logged = study->recovery_us, measurable = simulated || logged;
	if (measurable)
		rf_note(part, "From a call's first refusal until the same call goes through.%s",
			bound_us == RF_ABSENT ? ""
					      : rf_keep_printf(part, " The target is a simulated p95 of at most %s.",
							       rf_duration_words(bound_us).text));
	else
		rf_say(part, RF_PLAIN,
		       "Not measurable: %s, and the policy has no clients section to say how callers retry.",
		       why_no_recovery(study));
	rf_sheet *sheet = rf_sheet_new();
	for (guint rank = 0; rank < study->policy->tiers->len; rank++) {
		int tier = study->recommendation->plan->tier_order[rank];
		const struct rf_waits *waits = &study->outcome->tiers[tier].recovery;
		int64_t recovered = 0;
		for (size_t bin = 0; logged && bin < RF_HISTOGRAM_BINS; bin++)
			recovered += study->recovery_us[tier].counts[bin];
		rf_sheet_put(sheet, "tier", "Tier", rf_text(study->tiers[tier].name));
		rf_sheet_put(sheet, "logged_recovered", rf_shown_if(logged, "Logged recoveries"),
			     logged ? rf_count(recovered) : rf_null(NULL));
		rf_sheet_put(sheet, "logged_p50_s", rf_shown_if(logged, "Logged p50"),
			     logged ? rf_wait_percentile(&study->recovery_us[tier], 50) : rf_null(NULL));
		rf_sheet_put(sheet, "logged_p95_s", rf_shown_if(logged, "Logged p95"),
			     logged ? rf_wait_percentile(&study->recovery_us[tier], 95) : rf_null(NULL));
		rf_sheet_put(sheet, "recovered", rf_shown_if(simulated, "Simulated recoveries"),
			     simulated ? rf_count(waits->count) : rf_null(NULL));
		rf_sheet_put(sheet, "p50_s", rf_shown_if(simulated, "Simulated p50"),
			     rf_wait_percentile(&waits->histogram, 50));
		rf_sheet_put(sheet, "p95_s", rf_shown_if(simulated, "Simulated p95"),
			     rf_wait_percentile(&waits->histogram, 95));
		put_verdict(sheet, study, "recovery_p95", tier, NULL);
	}
	rf_add_sheet(part, "recovery", rf_shown_if(measurable, ""), sheet)->style = measurable ? "cards" : NULL;
}

static int compare_routes(const void *a, const void *b)
{
	const struct rf_route_outcome *first = a, *second = b;
	return first->refused == second->refused  ? strcmp(first->route, second->route)
	       : first->refused < second->refused ? 1
						  : -1;
}

static void describe_logged_routes(const rf_study *study, rf_node *watch)
{
	static const struct rf_column columns[] = {
		{ "route", "Route", RF_TEXT, offsetof(struct rf_route_outcome, route) },
		{ "refused", "Refused", RF_COUNT, offsetof(struct rf_route_outcome, refused) },
	};
	g_autoptr(GArray) entries = rf_tally_entries(&study->logged_by_route);
	GArray *routes = rf_keep(watch, g_array_new(false, false, sizeof(struct rf_route_outcome)),
				 (GDestroyNotify)g_array_unref);
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, i);
		const char *route =
			rf_names_text(rf_trace_names(study->input->trace, RF_FIELD_ROUTE), (uint32_t)entry.key);
		g_array_append_vals(routes, &(struct rf_route_outcome){ route, .refused = entry.sum }, 1);
	}
	g_array_sort(routes, compare_routes);
	rf_add_table(watch, "logged_routes", "Logged refusals by route",
		     &(struct rf_table){ columns, G_N_ELEMENTS(columns), routes->data, sizeof(struct rf_route_outcome),
					 routes->len, .preview_rows = ROUTE_ROWS });
}

void rf_report_watch(const rf_study *study, rf_node *parent)
{
	rf_node *watch = rf_add_object(parent, "watch", "Figures to watch");
	describe_rejection(study, watch);
	describe_utilization(study, watch);
	describe_recovery(study, watch);
	rf_describe_reactions(study->outcome, watch);
	const rf_outcome *replayed = study->replays->pdata[0];
	if (replayed->routes)
		rf_describe_routes(replayed, watch, "Simulated refusals by route");
	else
		rf_add_list(watch, "routes", NULL);
	describe_logged_routes(study, watch);
	rf_node *targets = rf_describe_targets(study->card, watch, "Every target");
	targets->style = "folded";
}
