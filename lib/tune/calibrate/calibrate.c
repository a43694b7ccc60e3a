/* Runs the steps of a calibration in order: infer a limit if none is given, compare verdicts, and explain the rest. */
#include "tune/calibrate/internal.h"
#include "tune/calibrate/sample.h"

/* With fewer logged refusals than this, many limits fit equally well. */
#define ENOUGH_REFUSALS 30

rf_fields rf_calibrate_fields(const rf_policy *policy)
{
	rf_fields fields = RF_COST_FIELDS | RF_WITH(DURATION) | RF_WITH(ADDRESS) | RF_WITH(ORG) | RF_WITH(REPLICA);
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

/* The log holds the retries that really happened, so the replay must not add any. */
static rf_policy *without_clients(const rf_policy *policy)
{
	rf_policy *copy = rf_policy_copy(policy);
	g_clear_pointer(&copy->written.clients, rf_yaml_free);
	g_ptr_array_foreach(copy->tiers, clear_clients, NULL);
	g_ptr_array_foreach(copy->overrides, clear_clients, NULL);
	rf_policy_read_sections(copy, NULL);
	return copy;
}

/* Adds the best limit of each algorithm, tested on the whole log, and puts the best first. */
static bool add_fits(rf_caller_facts *facts, bool as_one_key, GArray *fits, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	g_autoptr(rf_sample) sample = rf_sample_take(facts, as_one_key, error);
	if (!sample)
		return false;
	g_autoptr(GPtrArray) limits = rf_sample_fit(sample, rf_trace_resources(input->trace).threads);
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = rf_limit_copy(limits->pdata[i]);
		limit->per = as_one_key ? g_strsplit("all", ",", 0) : NULL;
		rf_policy *policy = rf_policy_new();
		g_ptr_array_add(policy->limits, limit);
		rf_hypotheses_add(fits, (struct rf_hypothesis){ RF_HYPOTHESIS_FITTED_LIMIT, policy });
		if (!rf_policy_check(policy, error))
			return false;
	}
	if (!rf_hypotheses_replay(facts, fits, error))
		return false;
	rf_hypotheses_sort(fits); /* the simplest algorithm wins a tie */
	return true;
}

/* Fits limits for each caller, and then for all together if none fits closely. It is empty if nothing was refused. */
static GArray *find_fits(rf_caller_facts *facts, GError **error)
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

/* A log that has no refusal, or that the policy predicts closely, leaves nothing to explain. */
static bool add_alternatives(rf_calibration *calibration, rf_caller_facts *facts, const rf_policy *policy,
			     GError **error)
{
	GArray *alternatives = calibration->alternatives;
	if (rf_agreement_is_close(&calibration->agreement) || calibration->agreement.logged == 0)
		return true;
	rf_hypotheses_add_variants(alternatives, policy, calibration->input);
	if (!rf_hypotheses_replay(facts, alternatives, error))
		return false;
	/* An inferred policy is the best fit already. */
	if (calibration->inferred || alternatives->len == 0)
		return true;
	g_autoptr(GArray) fits = find_fits(facts, error);
	if (fits && fits->len > 0) {
		rf_hypotheses_add(alternatives, *rf_hypothesis_at(fits, 0));
		rf_hypothesis_at(fits, 0)->policy = NULL;
	}
	return fits != NULL;
}

static bool compare_and_explain(rf_calibration *calibration, rf_caller_facts *facts, const rf_policy *policy,
				GError **error)
{
	g_autoptr(rf_policy) replayed = without_clients(policy);
	if (!rf_calibration_compare(calibration, facts, replayed, error) ||
	    !add_alternatives(calibration, facts, replayed, error))
		return false;
	rf_hypotheses_sort(calibration->alternatives);
	rf_calibration_diagnose(calibration);
	return true;
}

static rf_calibration *calibration_new(const rf_input *input)
{
	rf_calibration *calibration = g_new0(rf_calibration, 1);
	calibration->input = input;
	calibration->alternatives = rf_hypotheses_new();
	return calibration;
}

rf_calibration *rf_calibrate(rf_input *input, const rf_policy *policy, GError **error)
{
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(rf_calibration) calibration = calibration_new(input);
	if (!check_has_verdicts(input, error) || !compare_and_explain(calibration, facts, policy, error))
		return NULL;
	return g_steal_pointer(&calibration);
}

static enum rf_inference_grade grade_of(const struct rf_agreement *agreement)
{
	/* A limit that never refuses would be wrong once for each logged refusal. */
	if (2 * agreement->stamp_mismatches > agreement->logged)
		return RF_INFERENCE_UNFIT;
	if (agreement->logged < ENOUGH_REFUSALS)
		return RF_INFERENCE_FEW_REFUSALS;
	return rf_agreement_is_close(agreement) ? RF_INFERENCE_CLOSE : RF_INFERENCE_ROUGH;
}

rf_calibration *rf_calibrate_infer(rf_input *input, GError **error)
{
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	g_autoptr(rf_calibration) calibration = calibration_new(input);
	calibration->fits = check_has_verdicts(input, error) ? find_fits(facts, error) : NULL;
	if (!calibration->fits)
		return NULL;
	if (calibration->fits->len == 0) {
		rf_fail(error,
			"the log shows no refusal to infer a limit from (if the gateway refuses with another status "
			"than 429, give it with --refused-status)");
		return NULL;
	}
	const struct rf_hypothesis *best = rf_hypothesis_at(calibration->fits, 0);
	calibration->inferred = best->policy;
	calibration->grade = grade_of(&best->agreement);
	return compare_and_explain(calibration, facts, best->policy, error) ? g_steal_pointer(&calibration) : NULL;
}

void rf_calibration_free(rf_calibration *calibration)
{
	if (!calibration)
		return;
	g_free(calibration->callers);
	g_clear_pointer(&calibration->refused_callers, g_array_unref);
	g_clear_pointer(&calibration->days, g_array_unref);
	g_clear_pointer(&calibration->alternatives, g_array_unref);
	g_clear_pointer(&calibration->fits, g_array_unref);
	g_free(calibration);
}
