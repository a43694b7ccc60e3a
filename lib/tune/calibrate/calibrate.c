/* Runs the steps of a calibration in order: infer a limit if none is given, compare verdicts, and explain the rest. */
#include "replay/setup/compiled_policy.h"
#include "trace/amount.h"
#include "tune/calibrate/internal.h"

/* With fewer logged refusals than this, many limits fit equally well. */
#define ENOUGH_REFUSALS 30

rf_fields rf_calibrate_fields(const rf_policy *policy)
{
	rf_fields fields = RF_AMOUNT_INPUT_FIELDS | RF_WITH(COST) | RF_WITH(DURATION) | RF_WITH(ADDRESS) |
			   RF_WITH(ORG) | RF_WITH(REPLICA);
	return fields | (policy ? rf_candidate_fields(&(struct rf_candidate){ .policy = policy }) : 0);
}

static bool check_has_verdicts(const rf_input *input, GError **error)
{
	return (rf_trace_summary(input->trace)->fields & RF_WITH(LOGGED)) ||
	       rf_fail(error, "the log does not say which requests were refused (map a field with --field status=NAME "
			      "or --field verdict=NAME)");
}

/* The facts for a calibration's replays. A prediction uses the plain ones, and a hypothesis the lenient ones. */
struct facts {
	rf_caller_facts *plain, *lenient;
};

/* Moves the first of `from`, if it has any. */
static void take_first(GArray *to, GArray *from)
{
	if (from->len == 0)
		return;
	rf_hypotheses_add(to, *rf_hypothesis_at(from, 0));
	rf_hypothesis_at(from, 0)->policy = NULL;
}

/* Whether a refused request of median size passes often turns on its size, so the policy is tried with large ones. */
static bool suppose_large_refusals(rf_calibration *calibration, struct facts facts, const rf_policy *policy,
				   GError **error)
{
	g_autoptr(GArray) alone = rf_hypotheses_new();
	rf_hypotheses_add(alone, (struct rf_hypothesis){ RF_HYPOTHESIS_REFUSED_COST, rf_policy_copy(policy) });
	if (!rf_hypotheses_replay(facts.lenient, alone, error))
		return false;
	calibration->rests_on_guesses =
		rf_hypothesis_at(alone, 0)->agreement.mismatches != calibration->agreement.mismatches;
	if (calibration->rests_on_guesses)
		take_first(calibration->alternatives, alone);
	return true;
}

static bool has_limit_like(const GPtrArray *limits, const rf_limit *fitted)
{
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		const struct rf_rule *a = &limit->rule, *b = &fitted->rule;
		if (a->algorithm == b->algorithm && rf_rule_capacity(a) == rf_rule_capacity(b) &&
		    a->align == b->align && (rf_rule_caps_concurrency(a) || rf_rate_compare(a->rate, b->rate) == 0) &&
		    a->on_completion == b->on_completion && a->count_refused == b->count_refused &&
		    rf_limits_share_unit(limit, fitted) && rf_limits_share_key(limit, fitted) && !limit->routes)
			return true;
	}
	return false;
}

/* A fit that finds the policy's own limits is no alternative to it. */
static bool finds_same_limits(const rf_policy *fit, const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	for (guint i = 0; i < fit->limits->len; i++)
		if (!has_limit_like(limits, fit->limits->pdata[i]))
			return false;
	return limits->len == fit->limits->len && !policy->written.deployment;
}

/* A log that has no refusal, or that the policy predicts closely, leaves nothing to explain. */
static bool add_alternatives(rf_calibration *calibration, struct facts facts, const rf_policy *policy, GError **error)
{
	GArray *alternatives = calibration->alternatives;
	if (rf_agreement_is_close(&calibration->agreement) || calibration->agreement.logged == 0)
		return true;
	if (!suppose_large_refusals(calibration, facts, policy, error))
		return false;
	if (alternatives->len == 0 || !rf_agreement_is_close(&rf_hypothesis_at(alternatives, 0)->agreement)) {
		rf_hypotheses_add_variants(alternatives, policy, calibration->input);
		if (!rf_hypotheses_replay(facts.lenient, alternatives, error))
			return false;
	}
	/* An inferred policy is the best fit already. */
	if (calibration->inferred)
		return true;
	g_autoptr(GArray) fits = rf_fit_log(facts.lenient, calibration->headers, error);
	if (fits && fits->len > 0 && !finds_same_limits(rf_hypothesis_at(fits, 0)->policy, policy))
		take_first(alternatives, fits);
	return fits != NULL;
}

static bool compare_and_explain(rf_calibration *calibration, struct facts facts, const rf_policy *policy,
				GError **error)
{
	if (!rf_calibration_compare(calibration, facts.plain, policy, error) ||
	    !add_alternatives(calibration, facts, policy, error))
		return false;
	rf_hypotheses_sort(calibration->alternatives);
	rf_calibration_diagnose(calibration);
	return true;
}

static enum rf_inference_grade grade_of_headers(const struct rf_agreement *agreement, const rf_header_limits *headers)
{
	if (!rf_agreement_is_close(agreement))
		return RF_INFERENCE_CONTRADICTED;
	bool confirmed = true, complete = true;
	for (guint i = 0; i < headers->limits->len; i++) {
		confirmed &= rf_header_limit_at(headers, i)->finding == RF_HEADER_CONFIRMED;
		complete &= rf_header_limit_at(headers, i)->limit != NULL;
	}
	return confirmed || (complete && agreement->logged >= ENOUGH_REFUSALS) ? RF_INFERENCE_CLOSE
									       : RF_INFERENCE_STATED;
}

static enum rf_inference_grade grade_of(const struct rf_hypothesis *fit, const rf_header_limits *headers)
{
	const struct rf_agreement *agreement = &fit->agreement;
	if (fit->kind == RF_HYPOTHESIS_HEADERS)
		return grade_of_headers(agreement, headers);
	/* A limit that never refuses would be wrong once for each logged refusal. */
	if (2 * agreement->stamp_mismatches > agreement->logged || fit->sample_errors_bp > RF_FULL_BP * 3 / 5)
		return RF_INFERENCE_UNFIT;
	if (agreement->logged < ENOUGH_REFUSALS)
		return RF_INFERENCE_FEW_REFUSALS;
	return rf_fit_is_close(fit) ? RF_INFERENCE_CLOSE : RF_INFERENCE_ROUGH;
}

static bool fail_without_evidence(const rf_header_limits *headers, GError **error)
{
	const struct rf_header_limit *header = headers->limits->len ? rf_header_limit_at(headers, 0) : NULL;
	if (!header)
		return rf_fail(error,
			       "the log shows no refusal to infer a limit from (if the gateway refuses with another "
			       "status than 429, give it with --refused-status)");
	if (header->finding == RF_HEADER_VARIES)
		return rf_fail(error,
			       "the log shows no refusal, and %s varies from %s to %s (choose one model or caller with "
			       "--where, or one time with --since)",
			       header->header, rf_count_words(header->least).text, rf_count_words(header->most).text);
	return rf_fail(error, "the log shows no refusal, and %s of %s is not enough for a limit (%s)", header->header,
		       rf_count_words(header->most).text,
		       header->finding == RF_HEADER_NO_PERIOD
			       ? "log the reset header too, which gives its period"
			       : "map the tokens with --field prompt_tokens=NAME --field completion_tokens=NAME");
}

static bool infer(rf_calibration *calibration, rf_caller_facts *lenient, GError **error)
{
	calibration->fits = rf_fit_log(lenient, calibration->headers, error);
	if (!calibration->fits)
		return false;
	if (calibration->fits->len == 0)
		return fail_without_evidence(calibration->headers, error);
	const struct rf_hypothesis *best = rf_hypothesis_at(calibration->fits, 0);
	calibration->inferred = best->policy;
	calibration->grade = grade_of(best, calibration->headers);
	return true;
}

rf_calibration *rf_calibrate(rf_input *input, const rf_policy *policy, GError **error)
{
	g_autoptr(rf_caller_facts) plain = rf_caller_facts_new(input), lenient = rf_caller_facts_new_lenient(input);
	g_autoptr(rf_calibration) calibration = g_new0(rf_calibration, 1);
	calibration->input = input;
	calibration->given = policy;
	calibration->alternatives = rf_hypotheses_new();
	calibration->headers = check_has_verdicts(input, error) ? rf_header_limits_read(input, error) : NULL;
	if (!calibration->headers || (!policy && !infer(calibration, lenient, error)) ||
	    !compare_and_explain(calibration, (struct facts){ plain, lenient }, policy ? policy : calibration->inferred,
				 error))
		return NULL;
	return g_steal_pointer(&calibration);
}

rf_calibration *rf_calibrate_infer(rf_input *input, GError **error)
{
	return rf_calibrate(input, NULL, error);
}

void rf_calibration_free(rf_calibration *calibration)
{
	if (!calibration)
		return;
	rf_header_limits_free(calibration->headers);
	g_free(calibration->callers);
	g_clear_pointer(&calibration->refused_callers, g_array_unref);
	g_clear_pointer(&calibration->days, g_array_unref);
	g_clear_pointer(&calibration->alternatives, g_array_unref);
	g_clear_pointer(&calibration->fits, g_array_unref);
	g_free(calibration);
}
