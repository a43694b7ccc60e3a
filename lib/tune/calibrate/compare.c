/* Replays hypotheses beside the logged verdicts. The replay decides first; only this observer reads the log's verdict.
 */
#include "tune/calibrate/internal.h"

#include <stdlib.h>

static void clear_hypothesis(void *data)
{
	struct rf_hypothesis *hypothesis = data;
	rf_policy_free(hypothesis->policy);
	g_free(hypothesis->words);
}

GArray *rf_hypotheses_new(void)
{
	GArray *hypotheses = g_array_new(false, false, sizeof(struct rf_hypothesis));
	g_array_set_clear_func(hypotheses, clear_hypothesis);
	return hypotheses;
}

struct rf_hypothesis *rf_hypothesis_add(GArray *hypotheses, const char *code, rf_policy *policy, char *words)
{
	g_array_append_vals(hypotheses, &(struct rf_hypothesis){ policy, code, words }, 1);
	return rf_hypothesis_at(hypotheses, hypotheses->len - 1);
}

void rf_breakdown_free(rf_breakdown *breakdown)
{
	if (!breakdown)
		return;
	g_free(breakdown->callers);
	for (int i = 0; i < RF_DAILY_COUNT; i++)
		rf_tally_clear(&breakdown->daily[i]);
	g_free(breakdown);
}

bool rf_agreement_is_close(const struct rf_agreement *agreement)
{
	return agreement->stamp_mismatches * 100 <= agreement->requests &&
	       llabs(agreement->predicted - agreement->logged) * 50 <= agreement->logged;
}

/* Gives the change in the sum, over stamps, of the difference between the two counts. */
static int64_t count_in_stamp(struct rf_caller_agreement *caller, int64_t hypothesis, int64_t stamp, int surplus)
{
	if (caller->hypothesis != hypothesis || caller->stamp != stamp) {
		caller->hypothesis = hypothesis;
		caller->stamp = stamp;
		caller->surplus = 0;
	}
	int64_t before = llabs(caller->surplus);
	caller->surplus += surplus;
	return llabs(caller->surplus) - before;
}

static void count_in_breakdown(const struct rf_visit *visit, int64_t arrival_us, bool logged, bool predicted)
{
	struct rf_caller_agreement *caller = visit->per_caller;
	caller->requests++;
	if (!logged && !predicted)
		return;
	caller->logged += logged;
	caller->predicted += predicted;
	if (logged != predicted && caller->mismatches++ == 0)
		caller->first_mismatch_us = arrival_us;
	int64_t day = rf_zone_day(((const rf_input *)visit->context)->zone, arrival_us);
	rf_tally_add(&visit->tallies[RF_DAILY_LOGGED], day, logged);
	rf_tally_add(&visit->tallies[RF_DAILY_PREDICTED], day, predicted);
	rf_tally_add(&visit->tallies[RF_DAILY_MISMATCHES], day, logged != predicted);
}

static void compare_decision(const struct rf_visit *visit, const struct rf_decision *decision)
{
	uint8_t verdict = decision->block->logged[decision->row];
	if (decision->attempt != 1 || verdict == RF_LOGGED_UNKNOWN)
		return;
	int64_t arrival_us = decision->block->arrival_us[decision->row];
	bool logged = rf_logged_as_refused(verdict), predicted = decision->delay_us == RF_ABSENT;
	struct rf_agreement *agreement = (struct rf_agreement *)visit->sums + decision->candidate;
	agreement->requests++;
	agreement->logged += logged;
	agreement->predicted += predicted;
	agreement->logged_delayed += verdict == RF_LOGGED_DELAYED || verdict == RF_LOGGED_DRY_DELAYED;
	agreement->predicted_delayed += decision->delay_us > 0;
	if (logged != predicted) {
		int64_t stamp = rf_floor_div(arrival_us, MAX(((const rf_input *)visit->context)->resolution_us, 1));
		agreement->mismatches++;
		agreement->stamp_mismatches +=
			count_in_stamp(visit->per_caller, (int64_t)decision->candidate, stamp, predicted - logged);
		agreement->far_from_limit += logged && (!decision->limit || decision->utilization_bp < RF_FULL_BP / 2);
	}
	if (decision->candidate == 0)
		count_in_breakdown(visit, arrival_us, logged, predicted);
}

rf_breakdown *rf_hypotheses_test(rf_caller_facts *facts, GArray *hypotheses, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	g_autofree struct rf_candidate *candidates = g_new(struct rf_candidate, hypotheses->len);
	for (guint i = 0; i < hypotheses->len; i++) {
		const struct rf_hypothesis *hypothesis = rf_hypothesis_at(hypotheses, i);
		candidates[i] = (struct rf_candidate){ hypothesis->words, hypothesis->policy,
						       .scenario.demand = { .spread = hypothesis->spread,
									    .holds_are_logged = true } };
	}
	g_autoptr(rf_breakdown) breakdown = g_new0(rf_breakdown, 1);
	breakdown->callers = g_new0(struct rf_caller_agreement, rf_trace_summary(input->trace)->caller_count);
	g_autofree struct rf_agreement *agreements = g_new0(struct rf_agreement, hypotheses->len);
	struct rf_observer observer = {
		.see = compare_decision,
		.context = input,
		.per_caller = breakdown->callers,
		.per_caller_bytes = sizeof(*breakdown->callers),
		.sums = agreements,
		.sums_bytes = hypotheses->len * sizeof(*agreements),
		.tallies = breakdown->daily,
		.tally_count = RF_DAILY_COUNT,
	};
	g_autoptr(GPtrArray) outcomes = rf_replay(facts, candidates, hypotheses->len, &observer, error);
	if (!outcomes)
		return NULL;
	for (guint i = 0; i < hypotheses->len; i++)
		rf_hypothesis_at(hypotheses, i)->agreement = agreements[i];
	return g_steal_pointer(&breakdown);
}
