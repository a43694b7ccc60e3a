/* Keeps lists of hypotheses, and judges whether a replay agrees closely with the log. */
#include "tune/calibrate/hypothesis.h"

#include <stdlib.h>

bool rf_agreement_is_close(const struct rf_agreement *agreement)
{
	return agreement->stamp_mismatches * 100 <= agreement->requests &&
	       llabs(agreement->predicted - agreement->logged) * 50 <= agreement->logged;
}

static void clear_hypothesis(void *hypothesis)
{
	rf_policy_free(((struct rf_hypothesis *)hypothesis)->policy);
}

GArray *rf_hypotheses_new(void)
{
	GArray *hypotheses = g_array_new(false, false, sizeof(struct rf_hypothesis));
	g_array_set_clear_func(hypotheses, clear_hypothesis);
	return hypotheses;
}

void rf_hypotheses_add(GArray *hypotheses, struct rf_hypothesis hypothesis)
{
	g_array_append_val(hypotheses, hypothesis);
}

static int fewest_mismatches_first(const void *a, const void *b)
{
	int64_t first = ((const struct rf_hypothesis *)a)->agreement.stamp_mismatches;
	int64_t second = ((const struct rf_hypothesis *)b)->agreement.stamp_mismatches;
	return RF_COMPARE(first, second);
}

void rf_hypotheses_sort(GArray *hypotheses)
{
	g_array_sort(hypotheses, fewest_mismatches_first);
}
