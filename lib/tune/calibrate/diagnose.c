/* Chooses the likeliest reason why a policy's replay disagrees with the log, from the hypotheses that were tried. */
#include "tune/calibrate/internal.h"

#include <stdlib.h>

static bool halves_mismatches(const struct rf_hypothesis *hypothesis, const struct rf_agreement *before)
{
	return 2 * hypothesis->agreement.stamp_mismatches <= before->stamp_mismatches;
}

/* A limit that is fitted to the log can mimic a simpler cause, so the simpler one wins if it does about as well. */
static const struct rf_hypothesis *likeliest(const GArray *alternatives)
{
	const struct rf_hypothesis *best = rf_hypothesis_at(alternatives, 0);
	if (!best->explains)
		return NULL;
	const struct rf_hypothesis *next = best + 1;
	/* Every other hypothesis supposes large refusals too, so it must add to that. */
	for (guint i = 1; i < alternatives->len; i++)
		if (best[i].kind == RF_HYPOTHESIS_REFUSED_COST && !halves_mismatches(best, &best[i].agreement))
			return best[i].explains ? &best[i] : NULL;
	if ((best->kind != RF_HYPOTHESIS_FITTED_LIMIT && best->kind != RF_HYPOTHESIS_HEADERS) || alternatives->len < 2)
		return best;
	return next->explains && !halves_mismatches(best, &next->agreement) ? next : best;
}

static enum rf_diagnosis diagnosis_without_cause(const rf_input *input, const struct rf_agreement *agreement)
{
	/* Whole seconds move a total by a few percent, and single verdicts by much more. */
	if (input->resolution_us >= RF_SECOND_US &&
	    llabs(agreement->predicted - agreement->logged) * 10 <= agreement->logged)
		return RF_DIAGNOSIS_COARSE_TIME;
	if (input->callers_are_addresses)
		return RF_DIAGNOSIS_ADDRESSES_ONLY;
	return 4 * agreement->far_from_limit >= agreement->mismatches ? RF_DIAGNOSIS_OTHER_LIMITER
								      : RF_DIAGNOSIS_UNKNOWN;
}

void rf_calibration_diagnose(rf_calibration *calibration)
{
	const GArray *alternatives = calibration->alternatives;
	if (alternatives->len == 0)
		return;
	for (guint i = 0; i < alternatives->len; i++) {
		struct rf_hypothesis *hypothesis = rf_hypothesis_at(alternatives, i);
		hypothesis->explains = halves_mismatches(hypothesis, &calibration->agreement);
	}
	calibration->cause = likeliest(alternatives);
	calibration->diagnosis = calibration->cause
					 ? RF_DIAGNOSIS_HYPOTHESIS
					 : diagnosis_without_cause(calibration->input, &calibration->agreement);
}
