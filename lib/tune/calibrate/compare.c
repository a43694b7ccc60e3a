/*
 * Replays hypotheses, and counts where their verdicts differ from the logged ones. The replay decides without the
 * logged verdict, which only the observer in this file reads.
 */
#include "policy/sections/chains.h"
#include "trace/pass.h"
#include "tune/calibrate/internal.h"
#include "tune/calibrate/sample.h"

#include <stdlib.h>

/* Each row has a histogram in each worker, so hypotheses beyond this many rows wait for another pass. */
#define MOST_PASS_ROWS 1000

/* The observer's tallies, each keyed by day. */
enum { DAILY_LOGGED, DAILY_PREDICTED, DAILY_MISMATCHES, DAILY_TALLIES };

struct comparison {
	const rf_input *input;
	bool unknown_is_passed;
};

static void count_verdicts(const struct rf_visit *visit, rf_cursor *cursor)
{
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			((int64_t *)visit->sums)[block->logged[row]]++;
}

/*
 * Some logs give a status only for a failure. To compare only those lines would reward a limit that refuses everything,
 * so where most admitted requests have no verdict, having none means passed.
 */
static bool start_comparison(struct comparison *comparison, rf_caller_facts *facts, GError **error)
{
	int64_t *counts = rf_caller_facts_memo(facts, "verdicts", sizeof(int64_t[G_N_ELEMENTS(rf_logged_names)]));
	struct rf_pass pass = { count_verdicts, .sums = counts,
				.sums_bytes = sizeof(int64_t[G_N_ELEMENTS(rf_logged_names)]) };
	comparison->input = rf_caller_facts_input(facts);
	if (counts[RF_LOGGED_UNKNOWN] + counts[RF_LOGGED_PASSED] + counts[RF_LOGGED_REFUSED] == 0 &&
	    !rf_trace_run(comparison->input->trace, &pass, error))
		return false;
	comparison->unknown_is_passed = counts[RF_LOGGED_UNKNOWN] > counts[RF_LOGGED_PASSED];
	return true;
}

/* Returns by how much this verdict changes `stamp_mismatches`. Opposite mistakes within one stamp cancel out. */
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

static void count_by_caller_and_day(const struct rf_visit *visit, int64_t arrival_us, bool logged, bool predicted)
{
	struct rf_caller_agreement *caller = visit->per_caller;
	caller->requests++;
	if (!logged && !predicted)
		return;
	caller->logged += logged;
	caller->predicted += predicted;
	if (logged != predicted && caller->mismatches++ == 0)
		caller->first_mismatch_us = arrival_us;
	int64_t day = rf_zone_day(((const struct comparison *)visit->context)->input->zone, arrival_us);
	rf_tally_add(&visit->tallies[DAILY_LOGGED], day, logged);
	rf_tally_add(&visit->tallies[DAILY_PREDICTED], day, predicted);
	rf_tally_add(&visit->tallies[DAILY_MISMATCHES], day, logged != predicted);
}

static void compare_decision(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct comparison *comparison = visit->context;
	uint8_t verdict = decision->block->logged[decision->row];
	if (decision->attempt != 1 || (verdict == RF_LOGGED_UNKNOWN && !comparison->unknown_is_passed))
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
		int64_t stamp = rf_floor_div(arrival_us, MAX(comparison->input->resolution_us, 1));
		agreement->mismatches++;
		agreement->stamp_mismatches +=
			count_in_stamp(visit->per_caller, (int64_t)decision->candidate, stamp, predicted - logged);
		agreement->far_from_limit += logged && (!decision->limit || decision->utilization_bp < RF_FULL_BP / 2);
	}
	if (decision->candidate == 0)
		count_by_caller_and_day(visit, arrival_us, logged, predicted);
}

static GArray *days_of(const struct rf_tally *daily)
{
	g_auto(rf_tally) any = { 0 };
	rf_tally_merge(&any, &daily[DAILY_LOGGED]);
	rf_tally_merge(&any, &daily[DAILY_PREDICTED]);
	g_autoptr(GArray) entries = rf_tally_entries(&any);
	GArray *days = g_array_new(false, false, sizeof(struct rf_day_agreement));
	for (guint i = 0; i < entries->len; i++) {
		int64_t day = g_array_index(entries, struct rf_tally_entry, i).key;
		struct rf_day_agreement counts = { day, rf_tally_get(&daily[DAILY_LOGGED], day),
						   rf_tally_get(&daily[DAILY_PREDICTED], day),
						   rf_tally_get(&daily[DAILY_MISMATCHES], day) };
		g_array_append_val(days, counts);
	}
	return days;
}

static void call_once(void *data, G_GNUC_UNUSED void *context)
{
	rf_provider *provider = data;
	g_free(provider->speed.cost);
	provider->speed = (struct rf_speed){ .factor = { 1, 1 } };
	provider->failures.parts = provider->retries = provider->cooldown.after = 0;
	provider->timeout_us = RF_ABSENT;
	g_array_set_size(provider->incidents, 0);
}

static void keep_first_step(void *data, G_GNUC_UNUSED void *context)
{
	rf_chain *chain = data;
	chain->retries = 0;
	g_array_set_size(chain->links, g_array_index(chain->links, struct rf_chain_link, 0).step_end);
}

/*
 * The log holds the retries, fallbacks, failures and durations that really happened, so the replay must not add any.
 * The policy's text stays as it is.
 */
static void keep_one_attempt(rf_policy *policy)
{
	g_ptr_array_set_size(policy->client_rules, 0);
	g_ptr_array_foreach(policy->outbound->providers, call_once, NULL);
	g_ptr_array_foreach(policy->outbound->chains, keep_first_step, NULL);
}

/* Sets the agreements. It also counts the first hypothesis in `callers` and, unless that is NULL, in `*days`. */
static bool replay(rf_caller_facts *facts, struct rf_hypothesis *hypotheses, guint count,
		   struct rf_caller_agreement *callers, GArray **days, GError **error)
{
	struct comparison comparison;
	if (!start_comparison(&comparison, facts, error))
		return false;
	g_autofree struct rf_candidate *candidates = g_new(struct rf_candidate, count);
	for (guint i = 0; i < count; i++) {
		const struct rf_hypothesis *hypothesis = &hypotheses[i];
		keep_one_attempt(hypothesis->policy);
		candidates[i] = (struct rf_candidate){ "policy", hypothesis->policy,
						       .scenario.demand = { .spread = hypothesis->kind ==
										      RF_HYPOTHESIS_COARSE_TIME,
									    .holds_are_logged = true },
						       .tier_source = RF_TIERS_BY_LINE };
	}
	g_autofree struct rf_agreement *agreements = g_new0(struct rf_agreement, count);
	struct rf_tally daily[DAILY_TALLIES] = { 0 };
	struct rf_observer observer = {
		.see = compare_decision,
		.context = &comparison,
		.per_caller = callers,
		.per_caller_bytes = sizeof(*callers),
		.sums = agreements,
		.sums_bytes = count * sizeof(*agreements),
		.tallies = daily,
		.tally_count = DAILY_TALLIES,
	};
	g_autoptr(GPtrArray) outcomes = rf_replay(facts, candidates, count, &observer, error);
	for (guint i = 0; i < count; i++)
		hypotheses[i].agreement = agreements[i];
	if (days)
		*days = days_of(daily);
	for (int i = 0; i < DAILY_TALLIES; i++)
		rf_tally_clear(&daily[i]);
	return outcomes != NULL;
}

static struct rf_caller_agreement *caller_agreements_new(const rf_input *input)
{
	return g_new0(struct rf_caller_agreement, rf_trace_summary(input->trace)->caller_count);
}

/* A replay has a row of counts for each limit that each tier meets. */
static size_t count_limit_rows(const rf_policy *policy)
{
	size_t rows = 0;
	for (guint tier = 0; tier < policy->tiers->len; tier++)
		rows += policy->limits->len + rf_tier_at(policy, (int)tier)->limits->len;
	return rows;
}

bool rf_hypotheses_replay(rf_caller_facts *facts, GArray *hypotheses, GError **error)
{
	g_autofree struct rf_caller_agreement *callers = caller_agreements_new(rf_caller_facts_input(facts));
	for (guint first = 0, end = 0; first < hypotheses->len; first = end) {
		for (size_t rows = 0; end < hypotheses->len && rows < MOST_PASS_ROWS; end++)
			rows += count_limit_rows(rf_hypothesis_at(hypotheses, end)->policy);
		if (!replay(facts, rf_hypothesis_at(hypotheses, first), end - first, callers, NULL, error))
			return false;
	}
	return true;
}

static int most_mismatches_first(const void *a, const void *b, void *callers)
{
	const struct rf_caller_agreement *all = callers;
	int64_t first = all[*(const uint32_t *)a].mismatches, second = all[*(const uint32_t *)b].mismatches;
	return RF_COMPARE(second, first);
}

static GArray *refused_callers(rf_trace *trace, struct rf_caller_agreement *callers)
{
	const uint32_t *order = rf_trace_busiest_first(trace);
	GArray *refused = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t i = 0; i < rf_trace_summary(trace)->caller_count; i++)
		if (callers[order[i]].logged || callers[order[i]].predicted)
			g_array_append_val(refused, order[i]);
	g_array_sort_with_data(refused, most_mismatches_first, callers);
	return refused;
}

bool rf_calibration_compare(rf_calibration *calibration, rf_caller_facts *facts, const rf_policy *policy,
			    GError **error)
{
	g_autoptr(GArray) alone = rf_hypotheses_new();
	rf_hypotheses_add(alone, (struct rf_hypothesis){ RF_HYPOTHESIS_AS_GIVEN, rf_policy_copy(policy) });
	calibration->callers = caller_agreements_new(calibration->input);
	if (!replay(facts, rf_hypothesis_at(alone, 0), 1, calibration->callers, &calibration->days, error))
		return false;
	calibration->agreement = rf_hypothesis_at(alone, 0)->agreement;
	calibration->refused_callers = refused_callers(calibration->input->trace, calibration->callers);
	return true;
}
