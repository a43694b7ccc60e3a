/* Finds, by one more replay, which callers' requests make a limit miss the utilization target. */
#include "tune/recommend/proposal.h"

struct watch {
	const rf_outcome *outcome;
	const struct rf_limit_outcome **rows; /* that miss the target; ends in NULL */
	int64_t bound_bp;
};

/* The tally's key has the index among `rows` above the caller. */
static void see_request(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct watch *watch = visit->context;
	if (decision->utilization_bp <= watch->bound_bp ||
	    rf_is_excused_at(watch->outcome->excuses, decision->caller, decision->time_us))
		return;
	for (int64_t index = 0; watch->rows[index]; index++)
		if (watch->rows[index]->limit == decision->limit && watch->rows[index]->tier == decision->tier)
			rf_tally_add(visit->tallies, index << 32 | decision->caller, 1);
}

static int compare_entries(const void *a, const void *b, void *trace)
{
	const struct rf_tally_entry *first = a, *second = b;
	if (first->sum != second->sum)
		return RF_COMPARE(second->sum, first->sum);
	return strcmp(rf_trace_caller(trace, (uint32_t)first->key), rf_trace_caller(trace, (uint32_t)second->key));
}

/* `entries` are sorted, with the most requests over the target first. */
static void add_users(const struct watch *watch, int64_t index, const GArray *entries, GArray *users)
{
	const struct rf_limit_outcome *row = watch->rows[index];
	int64_t requests = 0, over = 0,
		few = rf_few_callers(rf_judged_counts(&watch->outcome->tiers[row->tier]).callers);
	for (int64_t bp = 0; bp <= RF_FULL_BP; bp++) {
		requests += row->counts->utilization[bp];
		over += bp > watch->bound_bp ? row->counts->utilization[bp] : 0;
	}
	guint first = users->len;
	for (guint place = 0; place < entries->len && over > requests / 20 && users->len - first < few; place++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, place);
		if (entry.key >> 32 != index)
			continue;
		g_array_append_vals(users, &(struct rf_heavy_user){ (uint32_t)entry.key, row->limit }, 1);
		over -= entry.sum;
		requests = MAX(requests - rf_outcome_caller(watch->outcome, (uint32_t)entry.key)->requests, 0);
	}
	if (over > requests / 20)
		g_array_set_size(users, first);
}

GArray *rf_find_heavy_users(const struct rf_proposer *proposer, const rf_scorecard *card, GError **error)
{
	g_autoptr(GArray) users = g_array_new(false, false, sizeof(struct rf_heavy_user));
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->target == RF_TARGET_UTILIZATION_P95 && score->grade == RF_GRADE_MISSED &&
		    score->limit->limit)
			g_ptr_array_add(rows, (void *)score->limit);
	}
	if (!rows->len)
		return g_steal_pointer(&users);
	g_ptr_array_add(rows, NULL);
	const rf_outcome *outcome = card->outcome;
	struct rf_share bound = outcome->policy->targets.utilization_p95;
	struct watch watch = { outcome, (const struct rf_limit_outcome **)rows->pdata,
			       bound.parts * RF_FULL_BP / bound.whole };
	g_auto(rf_tally) over = { 0 };
	struct rf_candidate candidate = { "today", outcome->policy, proposer->scenario, outcome->tier_of,
					  .span = proposer->proposal->span };
	g_autoptr(GPtrArray) outcomes =
		rf_replay(proposer->facts, &candidate, 1,
			  &(struct rf_observer){ see_request, &watch, .tallies = &over, .tally_count = 1 }, error);
	if (!outcomes)
		return NULL;
	g_autoptr(GArray) entries = rf_tally_entries(&over);
	g_array_sort_with_data(entries, compare_entries, outcome->input->trace);
	for (int64_t index = 0; watch.rows[index]; index++)
		add_users(&watch, index, entries, users);
	return g_steal_pointer(&users);
}
