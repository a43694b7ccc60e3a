/* Tries raising the limits that are too tight, and moving the few callers that fail, with a replay after each step. */
#include "tune/actions/remedies.h"

#include "replay/grid/grid_run.h"

/* Each round costs a replay. It raises the next limit that refuses a caller, or tries the next tier up. */
#define MOST_ROUNDS 4

bool rf_caller_misses_target(const rf_scorecard *card, uint32_t caller)
{
	return rf_caller_fails(card->outcome, caller) && !card->tolerates_failing;
}

static ptrdiff_t row_of(const rf_scorecard *card, const struct rf_score *score)
{
	return score->limit ? score->limit - card->outcome->limits : -1;
}

bool rf_also_misses(const rf_scorecard *card, const rf_scorecard *other, const struct rf_score *score)
{
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *own = rf_score_at(card, i);
		if (own->target == score->target && g_strcmp0(own->tier, score->tier) == 0 &&
		    row_of(card, own) == row_of(other, score))
			return rf_score_fails(own);
	}
	return false;
}

const struct rf_score *rf_missed_after_refusals(const rf_scorecard *card, size_t row)
{
	const struct rf_limit_outcome *tier_limit = &card->outcome->limits[row];
	for (guint i = 0; tier_limit->tier >= 0 && tier_limit->counts->refused && i < card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(card, i);
		if (score->grade == RF_GRADE_MISSED &&
		    (score->target == RF_TARGET_LOST || score->target == RF_TARGET_RECOVERY_P95) &&
		    g_str_equal(score->tier, rf_policy_tier_name(card->outcome->policy, tier_limit->tier)))
			return score;
	}
	return NULL;
}

bool rf_raise_rule(const struct rf_rule *old, const struct rf_rule *recommended, struct rf_rule *raised)
{
	*raised = *recommended;
	if (old->algorithm != recommended->algorithm)
		return true;
	if (rf_rule_caps_concurrency(old))
		return recommended->max > old->max;
	bool is_faster = rf_rate_compare(recommended->rate, old->rate) > 0;
	if (!is_faster)
		*raised = *old;
	raised->burst = MAX(old->burst, recommended->burst);
	return is_faster || raised->burst > old->burst;
}

static void clear_remedy(struct rf_remedy *remedy)
{
	g_clear_pointer(&remedy->own_card, rf_scorecard_free);
}

static bool replay(const rf_analysis *analysis, const rf_policy *policy, const uint16_t *tier_of,
		   struct rf_remedy *remedy, GError **error)
{
	struct rf_candidate candidate = { .name = "remedy",
					  .policy = policy,
					  .scenario = analysis->recommendation->request.scenario,
					  .tier_of = tier_of };
	clear_remedy(remedy);
	remedy->card = remedy->own_card = rf_evaluate(analysis->facts, candidate, error);
	if (!remedy->card)
		return false;
	remedy->outcome = remedy->card->outcome;
	return true;
}

/* Returns a flag for each row of the outcome's limits. */
static bool *find_tight_limits(const rf_analysis *analysis, const rf_scorecard *card)
{
	bool *is_too_tight = g_new0(bool, card->outcome->limit_count);
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++)
		if (rf_caller_misses_target(card, caller))
			is_too_tight[rf_outcome_caller(card->outcome, caller)->limit] = true;
	for (guint i = 0; i < card->scores->len; i++) {
		const struct rf_score *score = rf_score_at(card, i);
		if (score->limit && score->target != RF_TARGET_UTILIZATION_FLOOR && score->grade == RF_GRADE_MISSED)
			is_too_tight[row_of(card, score)] = true;
	}
	for (size_t row = 0; row < card->outcome->limit_count; row++)
		is_too_tight[row] |= rf_missed_after_refusals(card, row) != NULL;
	return is_too_tight;
}

/* Returns false if none is left to raise. A copy of a policy has its limits and outcome rows in the same order. */
static bool raise_tight_limits(const rf_analysis *analysis, rf_remedies *remedies)
{
	g_autofree bool *is_too_tight = find_tight_limits(analysis, remedies->raised.card);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(analysis->policy);
	g_autoptr(GPtrArray) copies = rf_policy_all_limits(remedies->policy);
	bool any = false;
	for (size_t row = 0; row < analysis->outcome->limit_count; row++) {
		const rf_limit *limit = analysis->outcome->limits[row].limit;
		const rf_fit *fit = is_too_tight[row] ? rf_analysis_fit(analysis, limit) : NULL;
		struct rf_rule rule;
		guint index;
		if (!fit || g_hash_table_contains(remedies->raised_rules, limit) ||
		    !rf_raise_rule(&limit->rule, &fit->limit->rule, &rule) || !g_ptr_array_find(limits, limit, &index))
			continue;
		rf_limit *copy = copies->pdata[index];
		rf_limit_resize(copy, &rule);
		g_hash_table_insert(remedies->raised_rules, (void *)limit, &copy->rule);
		any = true;
	}
	return any;
}

static bool try_raising(const rf_analysis *analysis, rf_remedies *remedies, GError **error)
{
	remedies->policy = rf_policy_copy(analysis->policy);
	for (int round = 0; round < MOST_ROUNDS && raise_tight_limits(analysis, remedies); round++)
		if (!replay(analysis, remedies->policy, analysis->outcome->tier_of, &remedies->raised, error))
			return false;
	return true;
}

static bool is_exception(const rf_analysis *analysis, uint32_t caller)
{
	const struct rf_counts *tier = &analysis->outcome->tiers[analysis->outcome->tier_of[caller]].all;
	return rf_caller_misses_target(analysis->card, caller) && !rf_is_suspect(analysis, caller) &&
	       !rf_outcome_caller_has_moved(analysis->outcome, caller) &&
	       tier->callers_failing <= MIN(MAX(RF_FEW_CALLERS, tier->callers / 100), tier->callers / 2);
}

/* Returns -1 for the highest tier. */
static int tier_above(const rf_analysis *analysis, int tier)
{
	const int *order = analysis->recommendation->proposal->tier_order;
	for (guint rank = 0; rank + 1 < analysis->policy->tiers->len; rank++)
		if (order[rank] == tier)
			return order[rank + 1];
	return -1;
}

/* Moves each failing caller one tier up, or back to its own if none is left to try. Returns false if none moved. */
static bool move_failing(const rf_analysis *analysis, rf_remedies *remedies, int round)
{
	bool any = false;
	for (uint32_t caller = 0; caller < analysis->caller_count; caller++) {
		int own_tier = analysis->outcome->tier_of[caller], tier = remedies->tier_of[caller];
		if (round ? tier == own_tier || !rf_outcome_caller(remedies->moved.outcome, caller)->failing_windows
			  : !is_exception(analysis, caller))
			continue;
		int above = round < MOST_ROUNDS ? tier_above(analysis, tier) : -1;
		remedies->tier_of[caller] = (uint16_t)(above < 0 ? own_tier : above);
		any |= remedies->tier_of[caller] != tier;
	}
	return any;
}

static bool try_moving(const rf_analysis *analysis, rf_remedies *remedies, GError **error)
{
	for (int round = 0; move_failing(analysis, remedies, round); round++)
		if (!replay(analysis, analysis->policy, remedies->tier_of, &remedies->moved, error))
			return false;
	return true;
}

rf_remedies *rf_remedies_new(const rf_analysis *analysis, GError **error)
{
	g_autoptr(rf_remedies) remedies = g_new0(rf_remedies, 1);
	remedies->raised = remedies->moved = (struct rf_remedy){ analysis->outcome, analysis->card };
	remedies->raised_rules = g_hash_table_new(NULL, NULL);
	remedies->tier_of = g_memdup2(analysis->outcome->tier_of, analysis->caller_count * sizeof(uint16_t));
	bool is_needed = analysis->policy_given && !rf_scorecard_passes(analysis->card);
	if (is_needed && (!try_raising(analysis, remedies, error) || !try_moving(analysis, remedies, error)))
		return NULL;
	return g_steal_pointer(&remedies);
}

void rf_remedies_free(rf_remedies *remedies)
{
	if (!remedies)
		return;
	clear_remedy(&remedies->raised);
	clear_remedy(&remedies->moved);
	g_hash_table_unref(remedies->raised_rules);
	rf_policy_free(remedies->policy);
	g_free(remedies->tier_of);
	g_free(remedies);
}
