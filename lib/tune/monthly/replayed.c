/* Replays the report's policy and observes each decision, to count what an outcome does not keep, such as timelines. */
#include "tune/monthly/analysis.h"

#define TALLIES_PER_TIMELINE (sizeof(struct rf_timeline) / sizeof(struct rf_tally))

static void add_timeline(rf_analysis *analysis, uint32_t caller)
{
	for (size_t i = 0; i < analysis->timeline_count; i++)
		if (analysis->timeline_callers[i] == caller)
			return;
	if (analysis->timeline_count == RF_MOST_TIMELINES)
		return;
	analysis->timeline_callers[analysis->timeline_count] = caller;
	analysis->timelines[analysis->timeline_count++] =
		(struct rf_timeline){ { .dense = true }, { .dense = true }, { .dense = true } };
}

static void add_neediest_callers(rf_analysis *analysis)
{
	const int64_t *need = analysis->recommendation->proposal->need;
	const uint32_t *busiest = rf_trace_busiest_first(analysis->input->trace);
	uint32_t neediest[RF_MOST_SHOWN_TIERS];
	memset(neediest, 0xff, sizeof(neediest));
	for (uint32_t rank = 0; rank < analysis->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		int shown_index = analysis->tiers[analysis->outcome->tier_of[caller]].shown_index;
		if (shown_index >= 0 && !analysis->outcome->excused[caller] &&
		    (neediest[shown_index] == RF_NO_NAME || need[caller] > need[neediest[shown_index]]))
			neediest[shown_index] = caller;
	}
	for (size_t shown_index = 0; shown_index < RF_MOST_SHOWN_TIERS; shown_index++)
		if (neediest[shown_index] != RF_NO_NAME)
			add_timeline(analysis, neediest[shown_index]);
}

static void choose_timeline_callers(rf_analysis *analysis)
{
	g_autoptr(GArray) hit = rf_outcome_worst_hit(analysis->outcome);
	for (guint i = 0; i < hit->len && analysis->timeline_count < RF_MOST_TIMELINES; i++)
		if (!analysis->outcome->excused[g_array_index(hit, uint32_t, i)])
			add_timeline(analysis, g_array_index(hit, uint32_t, i));
	add_neediest_callers(analysis);
}

/* One worker sees all of a caller's decisions, so it can keep a maximum in a tally by adding each rise. */
static void add_to_timeline(struct rf_timeline *timeline, const struct rf_decision *decision)
{
	int64_t second = rf_floor_div(decision->time_us, RF_SECOND_US);
	rf_tally_add(decision->delay_us == RF_ABSENT ? &timeline->refused : &timeline->admitted, second, 1);
	int64_t rise =
		decision->limit ? decision->utilization_bp + 1 - rf_tally_get(&timeline->utilization, second) : 0;
	if (rise > 0)
		rf_tally_add(&timeline->utilization, second, rise);
}

static void count_refusal(const rf_analysis *analysis, const struct rf_decision *decision, int64_t *sums)
{
	if (!rf_is_plotted(&analysis->axis, decision->time_us))
		return;
	sums[rf_step_of(&analysis->steps, decision->time_us)]++;
	int shown_index = analysis->tiers[decision->tier].shown_index;
	if (shown_index >= 0 && !analysis->outcome->excused[decision->caller])
		sums[analysis->steps.count + (size_t)shown_index * analysis->peak_steps.count +
		     rf_step_of(&analysis->peak_steps, decision->time_us)]++;
}

static void on_decision(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const rf_analysis *analysis = visit->context;
	uint16_t *peak_bp = visit->per_caller;
	if (decision->limit && decision->utilization_bp > *peak_bp)
		*peak_bp = (uint16_t)decision->utilization_bp;
	if (decision->delay_us == RF_ABSENT)
		count_refusal(analysis, decision, visit->sums);
	for (size_t i = 0; i < analysis->timeline_count; i++)
		if (analysis->timeline_callers[i] == decision->caller)
			add_to_timeline((struct rf_timeline *)visit->tallies + i, decision);
}

bool rf_analysis_replay(rf_analysis *analysis, GError **error)
{
	choose_timeline_callers(analysis);
	analysis->peak_bp = g_new0(uint16_t, analysis->caller_count);
	size_t sum_count = analysis->steps.count + analysis->shown_tiers->len * analysis->peak_steps.count;
	analysis->refused_by_step = g_new0(int64_t, sum_count);
	analysis->refused_by_peak_step = analysis->refused_by_step + analysis->steps.count;
	/* The recommendation's own replay has measured its spread. Routes matter only if something is refused. */
	struct rf_candidate candidate = { .name = analysis->outcome->name,
					  .policy = analysis->policy,
					  .scenario = analysis->recommendation->request.scenario,
					  .tier_of = analysis->outcome->tier_of,
					  .measures = (analysis->policy_given ? RF_MEASURE_SPREAD : 0u) |
						      (analysis->outcome->total.refused ? RF_MEASURE_ROUTES : 0u) };
	struct rf_observer observer = { .see = on_decision,
					.context = analysis,
					.per_caller = analysis->peak_bp,
					.per_caller_bytes = sizeof(*analysis->peak_bp),
					.sums = analysis->refused_by_step,
					.sums_bytes = sum_count * sizeof(int64_t),
					.tallies = (struct rf_tally *)analysis->timelines,
					.tally_count = analysis->timeline_count * TALLIES_PER_TIMELINE };
	analysis->replays = rf_replay(analysis->facts, &candidate, 1, &observer, error);
	return analysis->replays;
}
