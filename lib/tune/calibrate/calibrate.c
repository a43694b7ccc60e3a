#include "tune/calibrate/internal.h"

rf_fields rf_calibrate_fields(const rf_policy *policy)
{
	rf_fields fields = RF_WITH(LOGGED) | RF_WITH(DURATION) | RF_WITH(COST) | RF_WITH(ROUTE) | RF_WITH(ADDRESS) |
			   RF_WITH(ORG) | RF_WITH(REPLICA);
	return fields | (policy ? rf_candidate_fields(&(struct rf_candidate){ .policy = policy }) : 0);
}

static bool check_has_verdicts(const rf_input *input, GError **error)
{
	return (rf_trace_summary(input->trace)->fields & RF_WITH(LOGGED)) ||
	       rf_fail(error, "the log does not say which requests were refused (map a field with --field status=NAME "
			      "or --field verdict=NAME)");
}

static void clear_clients(void *tier, G_GNUC_UNUSED void *context)
{
	g_clear_pointer(&((rf_tier *)tier)->clients, rf_yaml_free);
}

/* The log holds the retries that really happened, so no more are made up. */
static rf_policy *without_clients(const rf_policy *policy)
{
	rf_policy *copy = rf_policy_copy(policy);
	g_clear_pointer(&copy->written.clients, rf_yaml_free);
	g_ptr_array_foreach(copy->tiers, clear_clients, NULL);
	g_ptr_array_foreach(copy->overrides, clear_clients, NULL);
	rf_policy_read_sections(copy, NULL);
	return copy;
}

static bool test(rf_caller_facts *facts, GArray *hypotheses, GError **error)
{
	if (hypotheses->len == 0)
		return true;
	g_autoptr(rf_breakdown) breakdown = rf_hypotheses_test(facts, hypotheses, error);
	return breakdown != NULL;
}

static int by_fit(const void *a, const void *b)
{
	int64_t first = ((const struct rf_hypothesis *)a)->agreement.stamp_mismatches;
	int64_t second = ((const struct rf_hypothesis *)b)->agreement.stamp_mismatches;
	return RF_COMPARE(first, second);
}

/* Adds the best limit of each algorithm, tested on the whole log, and puts the best first. */
static bool add_fits(rf_caller_facts *facts, bool as_one_key, GArray *fits, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	g_autoptr(rf_sample) sample = rf_sample_take(input, as_one_key, error);
	if (!sample)
		return false;
	g_autoptr(GPtrArray) limits = rf_sample_fit(sample, rf_trace_resources(input->trace).threads);
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = rf_limit_copy(limits->pdata[i]);
		limit->per = as_one_key ? g_strsplit("all", ",", 0) : NULL;
		rf_policy *policy = rf_policy_new();
		g_ptr_array_add(policy->limits, limit);
		rf_hypothesis_add(fits, "limit", policy, rf_limit_spec(limit));
		if (!rf_policy_check(policy, error))
			return false;
	}
	if (!test(facts, fits, error))
		return false;
	g_array_sort(fits, by_fit); /* it is stable, so the plainest algorithm wins a tie */
	return true;
}

/* Empty if the log has no refusal. */
static GArray *infer(rf_caller_facts *facts, GError **error)
{
	g_autoptr(GArray) fits = rf_hypotheses_new();
	if (!add_fits(facts, false, fits, error))
		return NULL;
	bool settled = fits->len == 0 || rf_agreement_is_close(&rf_hypothesis_at(fits, 0)->agreement);
	bool several_callers = rf_trace_summary(rf_caller_facts_input(facts)->trace)->caller_count > 1;
	if (!settled && several_callers && !add_fits(facts, true, fits, error))
		return NULL;
	return g_steal_pointer(&fits);
}

static bool explain(rf_caller_facts *facts, const struct rf_hypothesis *tested, bool try_other_limits, rf_node *result,
		    GError **error)
{
	g_autoptr(GArray) others = rf_hypotheses_new();
	if (!rf_agreement_is_close(&tested->agreement) && tested->agreement.logged > 0)
		rf_hypotheses_vary(others, tested->policy, rf_caller_facts_input(facts));
	if (!test(facts, others, error))
		return false;
	if (try_other_limits && others->len > 0) {
		g_autoptr(GArray) fits = infer(facts, error);
		if (!fits)
			return false;
		if (fits->len > 0) {
			const struct rf_hypothesis *best = rf_hypothesis_at(fits, 0);
			struct rf_hypothesis *other = rf_hypothesis_add(
				others, best->code, NULL, g_strdup_printf("the limit is '%s'", best->words));
			other->agreement = best->agreement;
			other->remedy = "Check that the policy is the one that was deployed.";
		}
	}
	g_array_sort(others, by_fit);
	rf_describe_explanations(result, rf_caller_facts_input(facts), &tested->agreement, others);
	return true;
}

static bool compare(rf_caller_facts *facts, const rf_policy *policy, bool try_other_limits, rf_node *result,
		    GError **error)
{
	g_autoptr(GArray) alone = rf_hypotheses_new();
	const struct rf_hypothesis *tested =
		rf_hypothesis_add(alone, "policy", without_clients(policy), g_strdup("policy"));
	g_autoptr(rf_breakdown) breakdown = rf_hypotheses_test(facts, alone, error);
	if (!breakdown)
		return false;
	rf_describe_agreement(result, rf_caller_facts_input(facts), &tested->agreement);
	if (!explain(facts, tested, try_other_limits, result, error))
		return false;
	rf_describe_breakdown(result, rf_caller_facts_input(facts), g_steal_pointer(&breakdown));
	return true;
}

rf_node *rf_calibrate(rf_input *input, const rf_policy *policy, GError **error)
{
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(rf_node) result = rf_object_new();
	return check_has_verdicts(input, error) && compare(facts, policy, true, result, error)
		       ? g_steal_pointer(&result)
		       : NULL;
}

rf_node *rf_calibrate_infer(rf_input *input, rf_policy **inferred, int64_t *mismatches, GError **error)
{
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(GArray) fits = check_has_verdicts(input, error) ? infer(facts, error) : NULL;
	if (!fits)
		return NULL;
	if (fits->len == 0) {
		rf_fail(error,
			"the log shows no refusal to infer a limit from (if the gateway refuses with another status "
			"than 429, give it with --refused-status)");
		return NULL;
	}
	struct rf_hypothesis *best = rf_hypothesis_at(fits, 0);
	g_autoptr(rf_node) result = rf_object_new();
	rf_describe_inferred(result, fits);
	if (!compare(facts, best->policy, false, result, error))
		return NULL;
	rf_describe_other_fits(result, fits);
	best->policy->comment = g_strdup_printf("Inferred from %s. It gets %s of %s verdicts wrong.",
						rf_counted(best->agreement.logged, "logged refusal").text,
						rf_count_words(best->agreement.mismatches).text,
						rf_count_words(best->agreement.requests).text);
	*mismatches = best->agreement.mismatches;
	*inferred = g_steal_pointer(&best->policy);
	return g_steal_pointer(&result);
}
