/* Builds the page of `ratefit calibrate` from its sections, and words the comment of an inferred policy. */
#include "present/calibrate/internal.h"
#include "present/policy/policy.h"

rf_node *rf_describe_calibration(const rf_calibration *calibration, const rf_policy *inferred)
{
	rf_node *page = rf_object_new();
	if (calibration->inferred)
		rf_describe_inferred_limit(calibration, page);
	rf_describe_agreement(calibration, page);
	rf_describe_diagnosis(calibration, page);
	if (inferred && inferred->written.providers)
		rf_say(page, RF_PLAIN,
		       "The limits are taken for a provider's. If they are your own, add --limits-of gateway.");
	rf_describe_headers(calibration, page);
	rf_describe_agreement_by_caller(calibration, page);
	rf_describe_agreement_by_day(calibration, page);
	if (calibration->inferred) {
		rf_describe_fitted_limits(calibration, page);
		rf_describe_policy(inferred, page, "policy");
	}
	return page;
}

char *rf_inferred_policy_comment(const rf_calibration *calibration)
{
	const struct rf_agreement *large = rf_agreement_with_large_refusals(calibration);
	const struct rf_agreement *agreement = large ? large : &calibration->agreement;
	bool from_headers = rf_hypothesis_at(calibration->fits, 0)->kind == RF_HYPOTHESIS_HEADERS;
	return g_strdup_printf("Inferred from %s. It gets %s of %s verdicts wrong%s.",
			       from_headers ? "logged headers" : rf_counted(agreement->logged, "logged refusal").text,
			       rf_count_words(agreement->mismatches).text, rf_count_words(agreement->requests).text,
			       large ? ", if refused requests were as large as the largest admitted"
			       : calibration->rests_on_guesses ? ", with a guess at each refused request's cost"
							       : "");
}
