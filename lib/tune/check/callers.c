/* Groups the callers that a checked policy refuses, by whether they are excused and how the baseline treats them. */
#include "tune/check/internal.h"

/* The two outcomes that a filter may look at. `before` is NULL without a baseline. */
struct outcomes {
	const rf_outcome *before, *after;
};

/* A filter is asked only about callers that the group's outcome refuses. */
typedef bool caller_filter(struct outcomes outcomes, uint32_t caller);

static int64_t refusals(const rf_outcome *outcome, uint32_t caller)
{
	return rf_outcome_caller(outcome, caller)->refused;
}

static bool is_judged(struct outcomes outcomes, uint32_t caller)
{
	return !outcomes.after->excused[caller];
}

static bool is_excused(struct outcomes outcomes, uint32_t caller)
{
	return outcomes.after->excused[caller];
}

static bool is_newly_refused(struct outcomes outcomes, uint32_t caller)
{
	return !refusals(outcomes.before, caller);
}

static bool is_refused_more(struct outcomes outcomes, uint32_t caller)
{
	int64_t before = refusals(outcomes.before, caller);
	return before && refusals(outcomes.after, caller) > before;
}

static bool is_relieved(struct outcomes outcomes, uint32_t caller)
{
	return !refusals(outcomes.after, caller);
}

static bool is_refused_less(struct outcomes outcomes, uint32_t caller)
{
	int64_t after = refusals(outcomes.after, caller);
	return after && after < refusals(outcomes.before, caller);
}

static struct rf_refused_callers all_refused(const rf_outcome *outcome)
{
	return (struct rf_refused_callers){ outcome, rf_outcome_refused_callers(outcome),
					    rf_outcome_worst_hit(outcome) };
}

static GArray *filtered(const GArray *callers, caller_filter *includes, struct outcomes outcomes)
{
	GArray *included = g_array_new(false, false, sizeof(uint32_t));
	for (guint i = 0; i < callers->len; i++) {
		uint32_t caller = g_array_index(callers, uint32_t, i);
		if (includes(outcomes, caller))
			g_array_append_val(included, caller);
	}
	return included;
}

static struct rf_refused_callers subset(struct rf_refused_callers all, caller_filter *includes,
					struct outcomes outcomes)
{
	return (struct rf_refused_callers){ all.outcome, filtered(all.busiest_first, includes, outcomes),
					    filtered(all.worst_hit_first, includes, outcomes) };
}

void rf_refused_callers_clear(struct rf_refused_callers *callers)
{
	g_clear_pointer(&callers->busiest_first, g_array_unref);
	g_clear_pointer(&callers->worst_hit_first, g_array_unref);
}

void rf_check_group_callers(rf_check_result *check)
{
	struct outcomes outcomes = { check->baseline_card ? check->baseline_card->outcome : NULL,
				     check->card->outcome };
	struct rf_refused_callers after = all_refused(outcomes.after);
	check->judged_callers = subset(after, is_judged, outcomes);
	check->excused_callers = subset(after, is_excused, outcomes);
	if (outcomes.before) {
		struct rf_refused_callers before = all_refused(outcomes.before);
		check->changed_callers[RF_NEWLY_REFUSED] = subset(after, is_newly_refused, outcomes);
		check->changed_callers[RF_REFUSED_MORE] = subset(after, is_refused_more, outcomes);
		check->changed_callers[RF_RELIEVED] = subset(before, is_relieved, outcomes);
		check->changed_callers[RF_REFUSED_LESS] = subset(before, is_refused_less, outcomes);
		rf_refused_callers_clear(&before);
	}
	rf_refused_callers_clear(&after);
}
