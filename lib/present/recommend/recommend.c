/* Describes a recommendation: the limits and the verdict first, and then the sections that explain them. */
#include "present/recommend/internal.h"

#include "present/policy/policy.h"
#include "present/replay/losses_and_delays.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"

/* One limit of one tier. The tier's name and callers are shown on its first row only. */
struct limit_row {
	const char *tier, *tier_shown, *who, *spec, *words, *before, *utilization;
	int64_t callers, requests, allowance, refused;
	bool pinned;
};

#define AT(member) offsetof(struct limit_row, member)

static const struct rf_column limit_columns[] = {
	{ "tier", NULL, RF_TEXT, AT(tier) },
	{ NULL, "Tier", RF_TEXT, AT(tier_shown) },
	{ NULL, "Who", RF_TEXT, AT(who) },
	{ "callers", NULL, RF_COUNT, AT(callers) },
	{ "requests", NULL, RF_COUNT, AT(requests) },
	{ "limit", NULL, RF_TEXT, AT(spec) },
	{ NULL, "Limit", RF_TEXT, AT(words) },
	{ "pinned", NULL, RF_FLAG, AT(pinned) },
	{ "allowance", NULL, RF_COUNT, AT(allowance) },
	{ "refused", "Refused", RF_COUNT, AT(refused) },
	{ NULL, "Utilization p50/p95/p99", RF_TEXT, AT(utilization) },
	{ NULL, "Was", RF_TEXT, AT(before) },
};

static const char *who_words(rf_node *result, const rf_proposal *proposal, int tier)
{
	const struct rf_counts *counts = &proposal->outcome->tiers[tier].all;
	bool takes_new = strcmp(rf_policy_tier_name(proposal->policy, tier), proposal->policy->default_tier) == 0;
	if (proposal->policy->tiers->len == 1)
		return rf_keep_printf(result, "%s + new", rf_counted(counts->callers, "caller").text);
	return rf_keep_printf(result, "%s%s, %s of traffic", rf_counted(counts->callers, "caller").text,
			      takes_new ? " + new" : "",
			      rf_share_words(counts->requests, proposal->outcome->total.requests).text);
}

static const char *before_words(rf_node *result, const rf_proposal *proposal, const rf_limit *limit)
{
	for (guint index = 0; index < proposal->fits->len; index++) {
		if (rf_fit_at(proposal, index)->limit != limit)
			continue;
		const char *before = rf_rule_words(result, &rf_fit_at(proposal, index)->before);
		return strcmp(before, rf_rule_words(result, &limit->rule)) == 0 ? "the same" : before;
	}
	return "pinned";
}

static const char *utilization_words(rf_node *result, const struct rf_limit_counts *counts)
{
	if (rf_utilization_percentile(counts, 50) == RF_ABSENT)
		return "no traffic";
	return rf_keep_printf(result, "%s / %s / %s",
			      rf_share_words(rf_utilization_percentile(counts, 50), RF_FULL_BP).text,
			      rf_share_words(rf_utilization_percentile(counts, 95), RF_FULL_BP).text,
			      rf_share_words(rf_utilization_percentile(counts, 99), RF_FULL_BP).text);
}

static void add_tier_rows(const rf_recommendation *recommendation, int tier, GArray *rows, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	const char *name = rf_policy_tier_name(proposal->policy, tier);
	const struct rf_counts *counts = &proposal->outcome->tiers[tier].all;
	struct limit_row row = { name,
				 name,
				 who_words(result, proposal, tier),
				 NULL,
				 "no limit",
				 "",
				 "",
				 counts->callers,
				 counts->requests,
				 RF_ABSENT };
	guint first = rows->len;
	for (size_t index = 0; index < proposal->outcome->limit_count; index++) {
		const struct rf_limit_outcome *applied = &proposal->outcome->limits[index];
		if (applied->tier != tier || !applied->limit)
			continue;
		row.spec = rf_keep(result, rf_limit_spec(applied->limit), g_free);
		row.words = rf_keep(result, rf_limit_words(applied->limit), g_free);
		row.before = before_words(result, proposal, applied->limit);
		row.utilization = utilization_words(result, applied->counts);
		row.allowance = rf_rule_allowance(&applied->limit->rule, recommendation->request.horizon_us);
		row.refused = applied->counts->refused;
		row.pinned = applied->limit->pinned;
		g_array_append_val(rows, row);
		row.tier_shown = row.who = "";
	}
	if (rows->len == first)
		g_array_append_val(rows, row);
}

static void add_limits_table(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	GArray *rows = g_array_new(false, false, sizeof(struct limit_row));
	for (guint place = 0; place < proposal->policy->tiers->len; place++)
		add_tier_rows(recommendation, proposal->tier_order[place], rows, result);
	struct rf_column *columns = rf_keep(result, g_memdup2(limit_columns, sizeof(limit_columns)), g_free);
	for (size_t index = 0; proposal->outcome->has_clients && index < G_N_ELEMENTS(limit_columns); index++)
		if (columns[index].offset == AT(refused))
			columns[index].label = "Refused attempts";
	struct rf_table table = { columns, G_N_ELEMENTS(limit_columns), .main = true };
	table.column_count -= !recommendation->before;
	rf_add_rows(result, "plan", "", table, rows);
}

static void add_headline(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	const char *rollout = "in log-only mode for two weeks before enforcing";
	if (!rf_scorecard_passes(proposal->card))
		rf_say(result, RF_BAD, "No policy was found that meets every target. This is the nearest.");
	else if (!proposal->fits->len)
		rf_say(result, RF_GOOD, "Every limit is pinned, and the policy meets its targets as it is.");
	else if (proposal->policy->tiers->len == 1 && proposal->outcome->limit_count == 1)
		rf_say(result, RF_GOOD, "Recommended: %s. Run it %s.",
		       (char *)rf_keep(result, rf_limit_words(rf_fit_at(proposal, 0)->limit), g_free), rollout);
	else if (proposal->proposed && proposal->policy->tiers->len > 1)
		rf_say(result, RF_GOOD, "Recommended: %u tiers. Run them %s.", proposal->policy->tiers->len, rollout);
	else
		rf_say(result, RF_GOOD, "Recommended: these limits. Run them %s.", rollout);
	if (proposal->outcome->limit_factor > 1)
		rf_say(result, RF_PLAIN, "Limits and allowances are for each of the %s, which count apart.",
		       rf_counted(proposal->outcome->replicas, "replica").text);
	if (rf_is_too_short(recommendation))
		rf_say(result, RF_CAUTION,
		       "Too little data: %s of traffic cannot measure a rate, so take the rates as a guess (give at "
		       "least "
		       "%s, and better a week).",
		       rf_duration_words(recommendation->traffic.end_us - recommendation->traffic.begin_us).text,
		       rf_duration_words(rf_least_traffic_us(recommendation)).text);
}

static void add_targets_met(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	const struct rf_targets *targets = &proposal->policy->targets;
	int64_t failing = proposal->outcome->total.callers_failing;
	g_autoptr(GString) met = g_string_new(NULL);
	if (failing)
		g_string_printf(met, "apart from %s that may_fail allows, none", rf_counted(failing, "caller").text);
	else
		g_string_assign(met, proposal->outcome->total_excused.callers ? "no caller that is not excused"
									      : "no caller");
	g_string_append_printf(met, " has over %s refused in %s", rf_share_spec(targets->rejection).text,
			       rf_window_words(targets).text);
	if (rf_share_is_set(targets->utilization_p95))
		g_string_append_printf(met, ", and utilization p95 is at most %s",
				       rf_share_spec(targets->utilization_p95).text);
	rf_say(result, RF_PLAIN, "Every target is met: %s.", met->str);
}

static const char *const conflict_words[] = {
	[RF_CONFLICT_UNMEASURED] = "cannot be measured (remove the target, or supply what it needs)",
	[RF_CONFLICT_BAD_LOG] = "does not depend on any limit (mend the log or its format flags)",
	[RF_CONFLICT_FLOOR] =
		"is missed by the tightest limits that keep --floor and meet `rejection` (relax one of them)",
	[RF_CONFLICT_REJECTION] =
		("conflicts with `rejection` and `utilization_p95`: it is missed even by the tightest limits "
		 "that meet those, with no margin (relax one of them, let more callers fail with may_fail, or "
		 "excuse the heaviest)"),
	[RF_CONFLICT_OUTAGE] =
		"is missed with an outage that fails closed, which no limit can mend (try --on-outage local)",
	[RF_CONFLICT_PINNED] = "conflicts with a pinned limit (unpin it, or relax the target)",
	[RF_CONFLICT_UNREACHABLE] = "is not met by any larger numbers (relax the target)",
};

static void add_conflicts(const GArray *conflicts, rf_node *result)
{
	rf_node *list = rf_add_list(result, "conflicts", "");
	for (guint index = 0; index < conflicts->len; index++) {
		struct rf_conflict conflict = g_array_index(conflicts, struct rf_conflict, index);
		rf_say(list, RF_BAD, "`%s` %s.", rf_target_key(conflict.target), conflict_words[conflict.kind]);
	}
}

static void add_change(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	const struct rf_counts *before = &recommendation->before->total, *after = &proposal->outcome->total;
	rf_say(result, RF_PLAIN, "The policy as it stands refuses %s and fails %s; this one refuses %s and fails %s.",
	       rf_counted(before->refused_requests, "request").text, rf_counted(before->callers_failing, "caller").text,
	       rf_count_words(after->refused_requests).text, rf_count_words(after->callers_failing).text);
	if (recommendation->findings.tightened_limits)
		rf_say(result, RF_CAUTION,
		       "It tightens %s. Keep any that customers were promised with `pinned: true` or --floor.",
		       rf_counted(recommendation->findings.tightened_limits, "limit").text);
}

static void add_promotions(const struct rf_findings *findings, rf_node *result)
{
	if (findings->promoted_failing)
		rf_say(result, RF_CAUTION,
		       "Assign callers to their tiers first: on the default one, %s of the %s above it would fail.",
		       rf_count_words(findings->promoted_failing).text, rf_count_words(findings->promoted_fitted).text);
}

static void add_suspicion(const rf_recommendation *recommendation, rf_node *result)
{
	uint32_t suspect = recommendation->findings.favoured_suspect;
	if (suspect == RF_NO_NAME)
		return;
	g_autofree char *evidence = rf_profile_evidence(recommendation->profiles, suspect);
	rf_say(result, RF_CAUTION,
	       "These limits make room for a suspect, " RF_CALLER_FORMAT
	       ": %s. If it is no customer, excuse it (see Callers).",
	       rf_trace_caller(recommendation->input->trace, suspect), evidence);
}

static void add_verdict(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	bool passed = rf_scorecard_passes(proposal->card);
	if (passed)
		add_targets_met(recommendation, result);
	add_conflicts(recommendation->findings.conflicts, result);
	rf_describe_misses(proposal->card, result);
	rf_describe_targets(proposal->card, result, passed ? NULL : "Targets");
	if (recommendation->findings.margin_dropped)
		rf_say(result, RF_CAUTION,
		       "These limits have no margin: with one they would miss `capacity` or `utilization_floor`.");
	rf_say_losses(proposal->outcome, result);
	rf_say_delays(proposal->outcome, result);
	if (recommendation->before)
		add_change(recommendation, result);
	add_promotions(&recommendation->findings, result);
	add_suspicion(recommendation, result);
	rf_describe_spread(proposal->outcome, rf_outcome_depends_on_stamps(proposal->outcome), result);
}

static void add_settings(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_add(result, "passed", NULL, rf_flag(rf_scorecard_passes(proposal->card)));
	rf_describe_policy(proposal->policy, result, "policy");
	rf_add(result, "tiers_proposed", NULL, rf_flag(proposal->proposed));
	rf_add(result, "days", NULL, rf_count(recommendation->days));
	rf_add(result, "horizon_s", NULL, rf_duration(recommendation->request.horizon_us));
	rf_add(result, "margin", NULL, rf_real((double)proposal->margin.parts / (double)proposal->margin.whole));
}

rf_node *rf_describe_recommendation(const rf_recommendation *recommendation, bool was_written)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_node *result = rf_object_new();
	add_settings(recommendation, result);
	add_headline(recommendation, result);
	rf_describe_demand(&recommendation->request.scenario.demand, result);
	add_limits_table(recommendation, result);
	add_verdict(recommendation, result);
	rf_node *replay = rf_add_object(result, "replay", NULL);
	rf_describe_totals(proposal->outcome, replay);
	rf_describe_tiers(proposal->outcome, replay);
	rf_describe_reactions(proposal->outcome, result);
	rf_describe_recommended_backtest(recommendation, result);
	rf_describe_fit_reasons(recommendation, result);
	rf_describe_proposal_effect(recommendation, result);
	rf_describe_caller_profiles(recommendation, result);
	rf_describe_alternatives(recommendation, result);
	rf_describe_route_classes(recommendation, result);
	rf_describe_recommended_trust(recommendation, result);
	if (rf_scorecard_passes(proposal->card) && !was_written)
		rf_say(result, RF_PLAIN,
		       "Add --write-policy FILE to save this policy, for `ratefit check` and `ratefit export`.");
	return result;
}
