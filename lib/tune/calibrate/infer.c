/* Makes the hypotheses on which limits were in force, from a log's headers and its refusals, and ranks them. */
#include "tune/calibrate/internal.h"
#include "tune/calibrate/sample.h"

/* With guessed costs, even the right limits leave up to about this share of a sample's errors. */
#define USUAL_ERRORS_BP 3500
#define SETTLING_ERRORS_BP 1000 /* above this, limits for all callers may fit better */
#define USUAL_MISMATCHES_BP 1500 /* of the logged refusals */

static bool add_fit(GArray *fits, const struct rf_rule_set *set, const rf_input *input, GError **error)
{
	struct rf_unit_columns columns = rf_unit_columns_of(input->trace);
	rf_policy *policy = rf_policy_new();
	for (enum rf_fit_unit unit = 0; unit < RF_UNITS; unit++)
		for (size_t i = 0; i < set->count; i++)
			if (set->rules[i].unit == unit)
				rf_scored_rule_add_to(&set->rules[i], &columns, policy);
	bool guesses = set->rules[0].sample->guessed_units;
	rf_hypotheses_add(fits, (struct rf_hypothesis){ RF_HYPOTHESIS_FITTED_LIMIT, policy,
							.sample_errors_bp = guesses ? rf_rule_set_errors_bp(set) : 0 });
	return rf_policy_check(policy, error);
}

/* Adds the best limit of each algorithm, and then the best set of limits if one limit is not enough. */
static bool add_fits(GArray *fits, rf_caller_facts *facts, bool as_one_key, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	unsigned threads = rf_trace_resources(input->trace).threads;
	g_autoptr(rf_sample) sample = rf_sample_take(facts, as_one_key, error);
	if (!sample)
		return false;
	g_autoptr(GArray) rules = rf_sample_fit(sample, sample->units, threads);
	for (guint i = 0; i < rules->len; i++)
		if (!add_fit(fits, &(struct rf_rule_set){ { g_array_index(rules, struct rf_scored_rule, i) }, 1 },
			     input, error))
			return false;
	if (rules->len == 0)
		return true;
	g_autoptr(rf_sample) by_caller = as_one_key ? rf_sample_by_caller(sample) : NULL;
	struct rf_rule_set best = { { rf_best_scored_rule(rules) }, 1 };
	struct rf_rule_set set = rf_sample_fit_several(best.rules[0], by_caller, threads);
	return (set.count == 1 && rf_rule_set_errors_bp(&set) == rf_rule_set_errors_bp(&best)) ||
	       add_fit(fits, &set, input, error);
}

static int fewest_sample_errors_first(const void *a, const void *b)
{
	return RF_COMPARE(((const struct rf_hypothesis *)a)->sample_errors_bp,
			  ((const struct rf_hypothesis *)b)->sample_errors_bp);
}

/*
 * Where refusals lack their costs, many limits agree with the whole log, and the samples tell them apart. Elsewhere
 * the samples' errors are all 0. Both sorts are stable, so the simplest algorithm wins a tie.
 */
static bool rank(GArray *fits, rf_caller_facts *lenient, GError **error)
{
	if (!rf_hypotheses_replay(lenient, fits, error))
		return false;
	rf_hypotheses_sort(fits);
	g_array_sort(fits, fewest_sample_errors_first);
	return true;
}

static bool needs_cost_on_arrival(const rf_policy *policy)
{
	for (guint i = 0; i < policy->limits->len; i++) {
		const rf_limit *limit = policy->limits->pdata[i];
		if (limit->cost_logged && !limit->rule.on_completion)
			return true;
	}
	return false;
}

bool rf_fit_is_close(const struct rf_hypothesis *fit)
{
	if (fit->sample_errors_bp == 0 || !needs_cost_on_arrival(fit->policy))
		return rf_agreement_is_close(&fit->agreement);
	/* A refused request may be larger than any admitted. The replay then lets it in, and refuses others for it. */
	return fit->sample_errors_bp <= USUAL_ERRORS_BP &&
	       fit->agreement.stamp_mismatches * RF_FULL_BP <= fit->agreement.logged * USUAL_MISMATCHES_BP;
}

GArray *rf_fit_refusals(rf_caller_facts *lenient, GError **error)
{
	g_autoptr(GArray) fits = rf_hypotheses_new();
	if (!add_fits(fits, lenient, false, error) || !rank(fits, lenient, error))
		return NULL;
	bool settled = fits->len == 0 || (rf_fit_is_close(rf_hypothesis_at(fits, 0)) &&
					  rf_hypothesis_at(fits, 0)->sample_errors_bp <= SETTLING_ERRORS_BP);
	bool several_callers = rf_trace_summary(rf_caller_facts_input(lenient)->trace)->caller_count > 1;
	if (!settled && several_callers && (!add_fits(fits, lenient, true, error) || !rank(fits, lenient, error)))
		return NULL;
	return g_steal_pointer(&fits);
}

GArray *rf_fit_log(rf_caller_facts *lenient, const rf_header_limits *headers, GError **error)
{
	if (headers->policy->limits->len == 0)
		return rf_fit_refusals(lenient, error);
	g_autoptr(GArray) stated = rf_hypotheses_new();
	rf_hypotheses_add(stated, (struct rf_hypothesis){ RF_HYPOTHESIS_HEADERS, rf_policy_copy(headers->policy) });
	if (!rf_hypotheses_replay(lenient, stated, error))
		return NULL;
	struct rf_hypothesis *own = rf_hypothesis_at(stated, 0);
	if (own->agreement.logged == 0 || rf_agreement_is_close(&own->agreement))
		return g_steal_pointer(&stated);
	GArray *fits = rf_fit_refusals(lenient, error);
	if (!fits)
		return NULL;
	/* A server's own word counts, unless other limits explain its refusals, and do so much better. */
	bool is_beaten = fits->len > 0 && rf_fit_is_close(rf_hypothesis_at(fits, 0)) &&
			 2 * rf_hypothesis_at(fits, 0)->agreement.stamp_mismatches < own->agreement.stamp_mismatches;
	g_array_insert_vals(fits, is_beaten, own, 1);
	own->policy = NULL;
	return fits;
}
