/* Runs the replays that a check needs, all in one pass, and then fills in its result step by step. */
#include "input/details.h"
#include "tune/check/internal.h"

/* Both policies under each treatment of logged refusals, the policy with no caller assigned, and the steps. */
#define MOST_REPLAYS (2 * (RF_REFUSALS_FOLD + 1) + 1 + RF_MOST_STEPS)

struct rf_check_storage {
	rf_caller_facts *facts;
	rf_policy *baseline; /* a copy, with the checked policy's targets */
	uint16_t *default_tiers; /* by caller */
	GPtrArray *outcomes;
	rf_scorecard *unassigned_card; /* with every caller on the default tier; NULL if the policy assigns none */
};

struct replay_list {
	struct rf_candidate candidates[MOST_REPLAYS];
	rf_scorecard **cards[MOST_REPLAYS]; /* where each candidate's scorecard goes; NULL for a step */
	size_t count;
};

static struct rf_candidate candidate_of(const struct rf_check_request *request, const rf_policy *policy,
					unsigned measures)
{
	return (struct rf_candidate){ .name = policy->file ? policy->file : "plan",
				      .policy = policy,
				      .scenario = request->scenario,
				      .measures = measures | rf_target_measures(&request->policy->targets) };
}

static struct rf_candidate policy_candidate(const struct rf_check_request *request)
{
	unsigned failures = request->baseline || request->notifies ? RF_MEASURE_FAILURES : 0;
	return candidate_of(request, request->policy,
			    failures | RF_MEASURE_CALLERS | RF_MEASURE_ROUTES | RF_MEASURE_SECONDS | RF_MEASURE_SPREAD);
}

static struct rf_candidate baseline_candidate(const struct rf_check_request *request, const rf_policy *baseline)
{
	return candidate_of(request, baseline,
			    RF_MEASURE_CALLERS | RF_MEASURE_FAILURES | RF_MEASURE_SECONDS | RF_MEASURE_SPREAD);
}

static struct rf_candidate treatment_candidate(const struct rf_check_request *request, const rf_policy *policy,
					       enum rf_logged_refusals treatment)
{
	struct rf_candidate candidate =
		candidate_of(request, policy, request->only_regressions_fail ? RF_MEASURE_FAILURES : 0);
	candidate.scenario.demand.logged_refusals = treatment;
	return candidate;
}

bool rf_check_request_validate(const struct rf_check_request *request, GError **error)
{
	struct rf_candidate policy = policy_candidate(request);
	if (!rf_candidate_check(&policy, error))
		return false;
	if (!request->baseline)
		return true;
	struct rf_candidate baseline = baseline_candidate(request, request->baseline);
	return rf_candidate_check(&baseline, error);
}

rf_fields rf_check_fields(const struct rf_check_request *request)
{
	struct rf_candidate policy = policy_candidate(request),
			    folded = treatment_candidate(request, request->policy, RF_REFUSALS_FOLD);
	struct rf_candidate baseline =
		baseline_candidate(request, request->baseline ? request->baseline : request->policy);
	return rf_candidate_fields(&policy) | rf_candidate_fields(&folded) | rf_candidate_fields(&baseline) |
	       (request->notifies ? RF_WITH(ORG) : 0);
}

static void add_replay(struct replay_list *replays, struct rf_candidate candidate, rf_scorecard **card)
{
	replays->candidates[replays->count] = candidate;
	replays->cards[replays->count++] = card;
}

static bool has_logged_refusals(const rf_input *input)
{
	for (guint i = 0; i < input->details->sources->len; i++)
		if (((const struct rf_source *)input->details->sources->pdata[i])->refused)
			return true;
	return false;
}

/* Both policies are held to the same targets, or a looser target would look like a better policy. */
static rf_policy *with_targets_of(const rf_policy *baseline, const rf_policy *policy)
{
	rf_policy *copy = rf_policy_copy(baseline);
	rf_caller_list_free(copy->targets.excused);
	copy->targets = policy->targets;
	copy->targets.excused = rf_caller_list_copy(policy->targets.excused);
	return copy;
}

static uint16_t *default_tier_for_all(const rf_policy *policy, const rf_input *input)
{
	uint32_t caller_count = rf_trace_summary(input->trace)->caller_count;
	uint16_t *tier_of = g_new(uint16_t, caller_count);
	uint16_t default_tier = (uint16_t)rf_policy_default_tier_index(policy);
	for (uint32_t caller = 0; caller < caller_count; caller++)
		tier_of[caller] = default_tier;
	return tier_of;
}

static void list_replays(struct replay_list *replays, rf_check_result *check, const rf_input *input)
{
	const struct rf_check_request *request = &check->request;
	const rf_policy *policy = request->policy;
	struct rf_check_storage *storage = check->storage;
	for (guint i = 0; check->steps && i + 1 < check->steps->len; i++) {
		const rf_policy *step = g_array_index(check->steps, struct rf_policy_step, i).policy;
		add_replay(replays, candidate_of(request, step, RF_MEASURE_CALLERS | RF_MEASURE_FAILURES), NULL);
	}
	add_replay(replays, policy_candidate(request), &check->card);
	if (request->baseline) {
		storage->baseline = with_targets_of(request->baseline, policy);
		add_replay(replays, baseline_candidate(request, storage->baseline), &check->baseline_card);
	}
	if (policy->callers->len && policy->tiers->len > 1) {
		struct rf_candidate unassigned = candidate_of(request, policy, 0);
		unassigned.tier_of = storage->default_tiers = default_tier_for_all(policy, input);
		unassigned.tier_source = RF_TIERS_FIXED;
		add_replay(replays, unassigned, &storage->unassigned_card);
	}
	if (!has_logged_refusals(input))
		return;
	for (enum rf_logged_refusals treatment = 0; treatment <= RF_REFUSALS_FOLD; treatment++) {
		struct rf_sensitivity *sensitivity = &check->logged_refusals[treatment];
		if (treatment == request->scenario.demand.logged_refusals ||
		    (treatment == RF_REFUSALS_FOLD && rf_hides_retries(rf_trace_summary(input->trace))))
			continue;
		add_replay(replays, treatment_candidate(request, policy, treatment), &sensitivity->card);
		if (storage->baseline && request->only_regressions_fail)
			add_replay(replays, treatment_candidate(request, storage->baseline, treatment),
				   &sensitivity->baseline_card);
	}
}

static rf_scorecard *spread_card(const rf_scorecard *card)
{
	return card->outcome->spread ? rf_scorecard_new(card->outcome->spread) : NULL;
}

/* Sets every scorecard that applies. */
static bool run_replays(rf_check_result *check, rf_input *input, GError **error)
{
	struct rf_check_storage *storage = check->storage;
	struct replay_list replays = { 0 };
	list_replays(&replays, check, input);
	storage->facts = rf_caller_facts_new(input);
	storage->outcomes = rf_replay(storage->facts, replays.candidates, replays.count, NULL, error);
	if (!storage->outcomes)
		return false;
	for (size_t i = 0; i < replays.count; i++)
		if (replays.cards[i])
			*replays.cards[i] = rf_scorecard_new(storage->outcomes->pdata[i]);
	/* The steps' replays come first, and the last step's is that of the policy itself. */
	for (guint i = 0; check->steps && i < check->steps->len; i++)
		g_array_index(check->steps, struct rf_policy_step, i).outcome = storage->outcomes->pdata[i];
	check->spread.card = spread_card(check->card);
	if (check->request.only_regressions_fail)
		check->spread.baseline_card = spread_card(check->baseline_card);
	return true;
}

static void compare_verdict(struct rf_sensitivity *sensitivity, const rf_check_result *check)
{
	if (!sensitivity->card)
		return;
	g_autoptr(GArray) regressions =
		sensitivity->baseline_card
			? rf_find_regressions(sensitivity->baseline_card, sensitivity->card, check->route_pairs)
			: NULL;
	sensitivity->passed = regressions ? !regressions->len : rf_scorecard_passes(sensitivity->card);
	sensitivity->changes_verdict = sensitivity->passed != check->passed;
}

static void set_verdict(rf_check_result *check)
{
	const rf_outcome *outcome = check->card->outcome;
	if (check->baseline_card)
		check->regressions = rf_find_regressions(check->baseline_card, check->card, check->route_pairs);
	check->passed =
		check->request.only_regressions_fail ? !check->regressions->len : rf_scorecard_passes(check->card);
	check->is_ready_for_shadow = check->passed && outcome->limit_count;
	struct rf_provider_counts providers = rf_outcome_provider_totals(outcome);
	check->stops_nothing = !outcome->total.refused && !outcome->total.delayed && !outcome->total.lost &&
			       !providers.refused && !providers.own_refused && !providers.waits &&
			       !rf_outcome_queued_requests(outcome);
	compare_verdict(&check->spread, check);
	for (size_t i = 0; i < G_N_ELEMENTS(check->logged_refusals); i++)
		compare_verdict(&check->logged_refusals[i], check);
}

static void find_changes(rf_check_result *check)
{
	if (!check->request.baseline)
		return;
	check->changes = rf_policy_diff(check->request.baseline, check->request.policy);
	check->targets_differ = rf_policy_diff_touches(check->changes, "targets");
	check->inputs_differ = rf_policy_diff_touches(check->changes, "input");
}

static struct rf_total_peak total_peak(const rf_check_result *check, int64_t period_us)
{
	const rf_outcome *outcome = check->card->outcome;
	const rf_scorecard *baseline = check->baseline_card;
	const rf_outcome unlimited = { .admitted_per_second = rf_trace_summary(outcome->input->trace)->per_second };
	struct rf_tally_entry admitted = rf_outcome_admitted_peak(outcome, period_us);
	return (struct rf_total_peak){
		.period_us = period_us,
		.logged = rf_outcome_admitted_peak(&unlimited, period_us).sum,
		.baseline_admitted = baseline ? rf_outcome_admitted_peak(baseline->outcome, period_us).sum : RF_ABSENT,
		.admitted = admitted.sum,
		.admitted_begin_us = admitted.key,
	};
}

rf_check_result *rf_check_policy(rf_input *input, const struct rf_check_request *request, GError **error)
{
	g_autoptr(rf_check_result) check = g_new0(rf_check_result, 1);
	check->request = *request;
	check->storage = g_new0(struct rf_check_storage, 1);
	if (request->step_count && !(check->steps = rf_plan_steps(request, error)))
		return NULL;
	if (!rf_input_require_whole(input, "a verdict", error) || !run_replays(check, input, error))
		return NULL;
	find_changes(check);
	if (!rf_check_pair_routes(check, error))
		return NULL;
	set_verdict(check);
	rf_check_group_callers(check);
	if (check->steps)
		rf_check_compare_steps(check);
	if (!rf_check_examine_hurt(check, check->storage->facts, error) ||
	    !rf_check_find_busiest_minutes(check, error) ||
	    !(check->protection =
		      rf_protection_new(check->card->outcome, check->card->outcome->excuses, RF_ALL_TIME, error)))
		return NULL;
	check->second_peak = total_peak(check, RF_SECOND_US);
	check->minute_peak = total_peak(check, RF_MINUTE_US);
	const rf_scorecard *unassigned = check->storage->unassigned_card;
	rf_check_find_risks(check, unassigned ? unassigned->outcome : NULL);
	return g_steal_pointer(&check);
}

static void free_storage(struct rf_check_storage *storage)
{
	g_clear_pointer(&storage->unassigned_card, rf_scorecard_free);
	g_clear_pointer(&storage->outcomes, g_ptr_array_unref);
	rf_caller_facts_free(storage->facts);
	g_free(storage->default_tiers);
	rf_policy_free(storage->baseline);
	g_free(storage);
}

static void clear_sensitivity(struct rf_sensitivity *sensitivity)
{
	g_clear_pointer(&sensitivity->card, rf_scorecard_free);
	g_clear_pointer(&sensitivity->baseline_card, rf_scorecard_free);
}

void rf_check_result_free(rf_check_result *check)
{
	if (!check)
		return;
	g_clear_pointer(&check->card, rf_scorecard_free);
	g_clear_pointer(&check->baseline_card, rf_scorecard_free);
	clear_sensitivity(&check->spread);
	for (size_t i = 0; i < G_N_ELEMENTS(check->logged_refusals); i++)
		clear_sensitivity(&check->logged_refusals[i]);
	for (size_t i = 0; i < RF_REFUSAL_CHANGES; i++)
		rf_refused_callers_clear(&check->changed_callers[i]);
	rf_refused_callers_clear(&check->judged_callers);
	rf_refused_callers_clear(&check->excused_callers);
	rf_protection_free(check->protection);
	g_clear_pointer(&check->changes, g_array_unref);
	g_clear_pointer(&check->risks, g_array_unref);
	g_clear_pointer(&check->untested_tiers, g_array_unref);
	g_clear_pointer(&check->route_pairs, g_array_unref);
	g_clear_pointer(&check->regressions, g_array_unref);
	g_clear_pointer(&check->hurt, g_array_unref);
	g_clear_pointer(&check->episodes, rf_episodes_free);
	free_storage(check->storage);
	g_clear_pointer(&check->steps, g_array_unref);
	g_free(check);
}
