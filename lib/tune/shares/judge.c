/* Replays a batch of policies in one pass, and counts the requests that each serves late. */
#include "tune/shares/judge.h"

static void count_late(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct rf_judge *judge = visit->context;
	if (decision->layer != RF_LAYER_PROVIDER || decision->delay_us == RF_ABSENT || decision->failed)
		return;
	int64_t waited_us = decision->time_us + decision->delay_us - decision->block->arrival_us[decision->row];
	((int64_t *)visit->sums)[decision->candidate] += waited_us > judge->most_wait_us;
}

static rf_judged *judged_new(rf_policy *policy, GPtrArray *outcomes, guint index, int64_t late)
{
	const rf_outcome *outcome = outcomes->pdata[index];
	struct rf_share bound = rf_lost_bound(&policy->targets, outcome->has_clients);
	rf_judged *judged = g_new(rf_judged, 1);
	*judged = (rf_judged){ policy, rf_scorecard_new(outcome), late };
	judged->card->own_outcomes = g_ptr_array_ref(outcomes);
	judged->is_too_late = late && rf_share_is_set(bound) &&
			      rf_exceeds(late + outcome->total.lost - outcome->total_excused.lost, bound,
					 outcome->total.requests - outcome->total_excused.requests);
	judged->passes = rf_scorecard_passes(judged->card) && !judged->is_too_late;
	judged->serves_log = !judged->is_too_late;
	for (guint place = 0; place < judged->card->scores->len; place++) {
		const struct rf_score *score = rf_score_at(judged->card, place);
		judged->serves_log &= !rf_score_fails(score) || rf_score_is_own_shortfall(score);
	}
	return judged;
}

GPtrArray *rf_judge_policies(const struct rf_judge *judge, GPtrArray *policies, GError **error)
{
	g_autoptr(GPtrArray) taken = policies;
	g_autofree struct rf_candidate *candidates = g_new(struct rf_candidate, taken->len);
	g_autofree int64_t *late = g_new0(int64_t, taken->len);
	for (guint index = 0; index < taken->len; index++) {
		const rf_policy *policy = taken->pdata[index];
		candidates[index] =
			(struct rf_candidate){ "recommended",
					       policy,
					       { judge->demand },
					       .measures = RF_MEASURE_CALLERS | rf_target_measures(&policy->targets),
					       .is_searched = true };
	}
	struct rf_observer observer = { count_late, judge, .wants_calls = true, .sums = late,
					.sums_bytes = taken->len * sizeof(*late) };
	g_autoptr(GPtrArray) outcomes = rf_replay(judge->facts, candidates, taken->len,
						  judge->most_wait_us == RF_ABSENT ? NULL : &observer, error);
	if (!outcomes) {
		g_ptr_array_set_free_func(taken, (GDestroyNotify)rf_policy_free);
		return NULL;
	}
	GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)rf_judged_free);
	for (guint index = 0; index < taken->len; index++)
		g_ptr_array_add(all, judged_new(taken->pdata[index], outcomes, index, late[index]));
	return all;
}

rf_judged *rf_judge_policy(const struct rf_judge *judge, rf_policy *policy, GError **error)
{
	if (!policy)
		return NULL;
	GPtrArray *policies = g_ptr_array_new();
	g_ptr_array_add(policies, policy);
	g_autoptr(GPtrArray) all = rf_judge_policies(judge, policies, error);
	return all ? g_ptr_array_steal_index(all, 0) : NULL;
}

void rf_judged_free(rf_judged *judged)
{
	if (!judged)
		return;
	rf_scorecard_free(judged->card);
	rf_policy_free(judged->policy);
	g_free(judged);
}

static void clear_own_clients(void *tier, G_GNUC_UNUSED void *unused)
{
	g_clear_pointer(&((rf_tier *)tier)->clients, rf_yaml_free);
}

void rf_clear_clients(rf_policy *policy)
{
	g_clear_pointer(&policy->written.clients, rf_yaml_free);
	g_ptr_array_foreach(policy->tiers, clear_own_clients, NULL);
	g_ptr_array_foreach(policy->overrides, clear_own_clients, NULL);
}

rf_policy *rf_bare_policy(const rf_policy *policy)
{
	rf_policy *bare = rf_policy_copy(policy);
	rf_policy_clear_limits(bare);
	rf_clear_clients(bare);
	g_clear_pointer(&bare->written.providers, rf_yaml_free);
	g_clear_pointer(&bare->written.chains, rf_yaml_free);
	return bare;
}
