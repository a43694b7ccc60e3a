/* A replay of the policy under review that watches each verdict, for what an outcome does not keep. */
#include "tune/monthly/analysis.h"

#define TALLIES_PER_TIMELINE (sizeof(struct rf_timeline) / sizeof(struct rf_tally))

static void follow(rf_study *study, uint32_t caller)
{
	for (size_t i = 0; i < study->timeline_count; i++)
		if (study->followed[i] == caller)
			return;
	if (study->timeline_count == RF_MOST_TIMELINES)
		return;
	study->followed[study->timeline_count] = caller;
	study->timelines[study->timeline_count++] =
		(struct rf_timeline){ { .dense = true }, { .dense = true }, { .dense = true } };
}

static void follow_neediest(rf_study *study)
{
	const int64_t *need = study->recommendation->plan->need;
	const uint32_t *busiest = rf_trace_busiest_first(study->input->trace);
	uint32_t neediest[RF_MOST_SHOWN_TIERS];
	memset(neediest, 0xff, sizeof(neediest));
	for (uint32_t rank = 0; rank < study->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		int place = study->tiers[study->outcome->tier_of[caller]].place;
		if (place >= 0 && !study->outcome->excused[caller] &&
		    (neediest[place] == RF_NO_NAME || need[caller] > need[neediest[place]]))
			neediest[place] = caller;
	}
	for (size_t place = 0; place < RF_MOST_SHOWN_TIERS; place++)
		if (neediest[place] != RF_NO_NAME)
			follow(study, neediest[place]);
}

static void choose_followed(rf_study *study)
{
	g_autoptr(GArray) hit = rf_outcome_worst_hit(study->outcome);
	for (guint i = 0; i < hit->len && study->timeline_count < RF_MOST_TIMELINES; i++)
		if (!study->outcome->excused[g_array_index(hit, uint32_t, i)])
			follow(study, g_array_index(hit, uint32_t, i));
	follow_neediest(study);
}

/* One worker sees all of a caller's verdicts, so a tally can hold their maximum. */
static void note_verdict(struct rf_timeline *timeline, const struct rf_decision *decision)
{
	int64_t second = rf_floor_div(decision->time_us, RF_SECOND_US);
	rf_tally_add(decision->delay_us == RF_ABSENT ? &timeline->refused : &timeline->admitted, second, 1);
	int64_t rise = decision->limit ? decision->utilization_bp + 1 - rf_tally_get(&timeline->fullest, second) : 0;
	if (rise > 0)
		rf_tally_add(&timeline->fullest, second, rise);
}

static void count_refusal(const rf_study *study, const struct rf_decision *decision, int64_t *sums)
{
	if (!rf_is_plotted(&study->axis, decision->time_us))
		return;
	sums[rf_step_of(&study->steps, decision->time_us)]++;
	int place = study->tiers[decision->tier].place;
	if (place >= 0 && !study->outcome->excused[decision->caller])
		sums[study->steps.count + (size_t)place * study->peak_steps.count +
		     rf_step_of(&study->peak_steps, decision->time_us)]++;
}

static void see(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const rf_study *study = visit->context;
	uint16_t *peak_bp = visit->per_caller;
	if (decision->limit && decision->utilization_bp > *peak_bp)
		*peak_bp = (uint16_t)decision->utilization_bp;
	if (decision->delay_us == RF_ABSENT)
		count_refusal(study, decision, visit->sums);
	for (size_t i = 0; i < study->timeline_count; i++)
		if (study->followed[i] == decision->caller)
			note_verdict((struct rf_timeline *)visit->tallies + i, decision);
}

bool rf_study_replay(rf_study *study, GError **error)
{
	choose_followed(study);
	study->peak_bp = g_new0(uint16_t, study->caller_count);
	size_t sum_count = study->steps.count + study->shown_tiers->len * study->peak_steps.count;
	study->refused_by_step = g_new0(int64_t, sum_count);
	study->refused_by_peak_step = study->refused_by_step + study->steps.count;
	/* The recommendation has been spread already. Routes matter only where something is refused. */
	struct rf_candidate candidate = { .name = study->outcome->name,
					  .policy = study->policy,
					  .scenario = study->recommendation->request.scenario,
					  .tier_of = study->outcome->tier_of,
					  .measures = (study->given ? RF_MEASURE_SPREAD : 0u) |
						      (study->outcome->total.refused ? RF_MEASURE_ROUTES : 0u) };
	struct rf_observer observer = { .see = see,
					.context = study,
					.per_caller = study->peak_bp,
					.per_caller_bytes = sizeof(*study->peak_bp),
					.sums = study->refused_by_step,
					.sums_bytes = sum_count * sizeof(int64_t),
					.tallies = (struct rf_tally *)study->timelines,
					.tally_count = study->timeline_count * TALLIES_PER_TIMELINE };
	study->replays = rf_replay(study->survey, &candidate, 1, &observer, error);
	return study->replays;
}
