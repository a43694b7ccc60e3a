/* Describes a recommendation: one screen with the answer, and then the sections that explain it. */
#include "present/recommend/internal.h"

#include "present/policy/policy.h"
#include "present/protection/protection.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"
#include "tune/recommend/route_classes.h"

static void append_change(GString *words, const char *verb, int64_t count, const char *noun, const char *rest)
{
	if (count)
		g_string_append_printf(words, "%s%s %s%s", words->len ? ", " : "", verb, rf_counted(count, noun).text,
				       rest);
}

static int64_t count_added_quotas(const rf_proposal *proposal)
{
	int64_t quotas = 0;
	for (guint index = 0; index < proposal->quotas->len; index++) {
		const struct rf_quota *quota = &g_array_index(proposal->quotas, struct rf_quota, index);
		quotas += quota->state == RF_QUOTA_ADDED && quota->caller == RF_NO_NAME;
	}
	return quotas;
}

static void say_changes(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	g_autoptr(GString) words = g_string_new(NULL);
	append_change(words, "raise", recommendation->findings.raised_limits, "limit", "");
	append_change(words, "cut", recommendation->findings.cut_limits, "limit", "");
	append_change(words, "add", count_added_quotas(proposal), "daily quota", "");
	append_change(words, "add", proposal->policy->limits->len - recommendation->request.policy->limits->len,
		      "shared limit", "");
	append_change(words, "give", proposal->exceptions->len, "caller", " more room");
	if (words->len)
		rf_say(result, RF_GOOD, "Recommended: %s.", words->str);
	else if (!proposal->fits->len)
		rf_say(result, RF_GOOD, "Every limit is pinned, and the policy meets its targets as it is.");
	else if (recommendation->request.gateway || recommendation->request.algorithm)
		rf_say(result, RF_GOOD, "Recommended: these limits.");
	else
		rf_say(result, RF_GOOD, "Recommended: keep the limits as they are.");
}

static void add_headline(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	if (!rf_scorecard_passes(proposal->card))
		rf_say(result, RF_BAD, "No policy was found that meets every target. This is the nearest.");
	else if (recommendation->before)
		say_changes(recommendation, result);
	else if (proposal->proposed && proposal->policy->tiers->len > 1)
		rf_say(result, RF_GOOD, "Recommended: %u tiers, with these limits for each caller.",
		       proposal->policy->tiers->len);
	else
		rf_say(result, RF_GOOD, "Recommended: these limits for each caller.");
	if (proposal->outcome->limit_factor > 1)
		rf_say(result, RF_PLAIN, "The numbers are for each of the %s, which count apart.",
		       rf_counted(proposal->outcome->replicas, "replica").text);
	rf_say_if_too_little(recommendation, result);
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
	[RF_CONFLICT_CAPACITY] =
		("conflicts with `capacity`: the traffic exceeds it, so the shared limit must refuse it (raise the "
		 "capacity, let more callers fail with may_fail, or excuse the heaviest)"),
	[RF_CONFLICT_OUTAGE] =
		"is missed with an outage that fails closed, which no limit can mend (try --on-outage local)",
	[RF_CONFLICT_PINNED] = "conflicts with a pinned limit (unpin it, or relax the target)",
	[RF_CONFLICT_QUOTA] = "is missed, as a pinned quota or a provider's is too small (raise it, or use less)",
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

static void add_verdict(const rf_recommendation *recommendation, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	add_conflicts(recommendation->findings.conflicts, result);
	rf_describe_misses(proposal->card, result);
	if (recommendation->findings.overtaken)
		rf_say(result, RF_CAUTION,
		       "A higher tier is pinned at %s, which is now less than a lower one gets: unpin it.",
		       rf_rule_words(result, &recommendation->findings.overtaken->rule));
	if (recommendation->findings.margin_dropped)
		rf_say(result, RF_CAUTION,
		       "These limits have no margin: with one they would miss `capacity` or `utilization_floor`.");
}

static void add_settings(const rf_recommendation *recommendation, bool for_scripts, rf_node *result)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_add(result, "passed", NULL, rf_flag(rf_scorecard_passes(proposal->card)));
	if (for_scripts)
		rf_describe_policy(proposal->policy, result, "policy");
	rf_add(result, "tiers_proposed", NULL, rf_flag(proposal->proposed));
	rf_add(result, "days", NULL, rf_count(recommendation->days));
	rf_add(result, "horizon_s", NULL, rf_duration(recommendation->request.horizon_us));
	rf_add(result, "margin", NULL, rf_real((double)proposal->margin.parts / (double)proposal->margin.whole));
}

static void add_details(const rf_recommendation *recommendation, rf_node *details)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_describe_targets(proposal->card, details, rf_scorecard_passes(proposal->card) ? NULL : "Targets");
	rf_node *replay = rf_add_object(details, "replay", NULL);
	rf_describe_totals(proposal->outcome, replay);
	rf_describe_tiers(proposal->outcome, replay);
	rf_describe_plan(recommendation, details);
	rf_describe_protection(recommendation->protection, proposal->tier_order, details);
	rf_show_protection(recommendation->protection, proposal->tier_order, details);
	rf_describe_reactions(proposal->outcome, details);
	rf_describe_recommended_backtest(recommendation, true, details);
	rf_describe_fit_reasons(recommendation, details);
	rf_describe_quotas(recommendation, details);
	rf_describe_proposal_effect(recommendation, details);
	rf_describe_set_aside(recommendation, details);
	rf_describe_caller_profiles(recommendation, details);
	rf_describe_alternatives(recommendation, details);
	rf_describe_route_classes(recommendation, details);
	rf_describe_recommended_trust(recommendation, details);
}

#define MOST_INCIDENTS_SHOWN 2

static void say_set_aside(const rf_recommendation *recommendation, rf_node *result)
{
	const GArray *groups = recommendation->findings.aside_groups;
	if (!groups->len)
		return;
	rf_node *list = rf_add_list(result, NULL, "Set aside, to set no limit (--keep CALLER takes one back)");
	guint more = MAX(recommendation->incidents->len, MOST_INCIDENTS_SHOWN) - MOST_INCIDENTS_SHOWN;
	for (guint index = 0; index < groups->len; index++) {
		const struct rf_aside_group *group = &g_array_index(groups, struct rf_aside_group, index);
		if (group->incident && index >= MOST_INCIDENTS_SHOWN)
			continue;
		rf_say(list, RF_PLAIN, "%s%s.", rf_aside_group_words(list, recommendation, group),
		       more && index + 1 == MOST_INCIDENTS_SHOWN
			       ? rf_keep_printf(list, ", and %s", rf_counted(more, "smaller storm").text)
			       : "");
	}
}

static void say_slow_route(const rf_recommendation *recommendation, rf_node *result)
{
	const GArray *classes = recommendation->route_classes ? recommendation->route_classes->classes : NULL;
	for (guint index = 0; classes && index < classes->len; index++) {
		const struct rf_route_class *class = &g_array_index(classes, struct rf_route_class, index);
		if (!class->path || class->own_limit)
			continue;
		rf_say(result, RF_PLAIN,
		       "%s takes %s times as long as most calls: consider a limit of %s/min on it, or a weight.",
		       class->path, rf_count_words(class->weight).text, rf_count_words(class->limit_per_minute).text);
		return;
	}
}

/* A shadow sees only what today's limits admit, so it has nothing to say of a policy that only raises them. */
static bool may_refuse_more(const rf_recommendation *recommendation)
{
	const struct rf_recommend_request *request = &recommendation->request;
	return !recommendation->before || request->gateway || request->algorithm ||
	       recommendation->findings.cut_limits || count_added_quotas(recommendation->proposal) ||
	       recommendation->proposal->policy->limits->len > request->policy->limits->len;
}

static void say_next(const rf_recommendation *recommendation, const char *written_to, bool verbose, rf_node *parent)
{
	rf_node *next = rf_add_object(parent, NULL, "");
	const rf_proposal *proposal = recommendation->proposal;
	const char *reasons = verbose ? "" : " --verbose gives the reasons.";
	say_slow_route(recommendation, next);
	if (!rf_scorecard_passes(proposal->card)) {
		if (!verbose)
			rf_say(next, RF_PLAIN, "%s", reasons + 1);
	} else if (!written_to) {
		rf_say(next, RF_PLAIN, "Next: save it with --write-policy new.yaml.%s", reasons);
	} else {
		g_autoptr(GString) path = g_string_new(NULL);
		rf_append_shell_word(path, written_to);
		bool has_shadow = may_refuse_more(recommendation) &&
				  (!proposal->gateway || rf_gateway_has_shadow(proposal->gateway));
		rf_say(next, RF_PLAIN, "Next%s: ratefit export %s --policy %s%s",
		       has_shadow ? ", run it in log-only mode for two weeks" : "",
		       proposal->gateway ? proposal->gateway->name : "GATEWAY", path->str,
		       has_shadow ? " --shadow" : "");
	}
}

rf_node *rf_describe_recommendation(const rf_recommendation *recommendation, const char *written_to, bool verbose,
				    bool for_scripts)
{
	rf_node *result = rf_object_new();
	add_settings(recommendation, for_scripts, result);
	add_headline(recommendation, result);
	rf_describe_demand(&recommendation->request.scenario.demand, result);
	rf_show_recommended_limits(recommendation, result);
	rf_say_limits_total(recommendation->proposal->outcome, recommendation->shared_quotas, result);
	add_verdict(recommendation, result);
	rf_say_what_is_stopped(recommendation, result);
	rf_say_who_is_hurt(recommendation, result);
	say_set_aside(recommendation, result);
	if (verbose || for_scripts)
		add_details(recommendation, rf_add_object(result, NULL, verbose ? "" : NULL));
	say_next(recommendation, written_to, verbose, result);
	return result;
}
