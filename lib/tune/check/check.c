/* Which replays a review needs, its verdict, and the order of its sections. */
#include "input/details.h"
#include "present/replay/losses_and_delays.h"
#include "present/replay/outcome.h"
#include "present/replay/scorecard.h"
#include "tune/check/internal.h"

/* The plan, the baseline, the plan with no caller assigned, and two other treatments of logged refusals. */
#define MOST_REPLAYS 5

struct lineup {
	struct rf_candidate candidates[MOST_REPLAYS];
	const rf_scorecard **cards[MOST_REPLAYS]; /* where each one's scorecard goes */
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

static struct rf_candidate plan_of(const struct rf_check_request *request)
{
	return candidate_of(request, request->policy,
			    RF_MEASURE_CALLERS | RF_MEASURE_ROUTES | RF_MEASURE_SECONDS | RF_MEASURE_SPREAD);
}

static struct rf_candidate baseline_of(const struct rf_check_request *request, const rf_policy *baseline)
{
	return candidate_of(request, baseline, RF_MEASURE_CALLERS | RF_MEASURE_SECONDS | RF_MEASURE_SPREAD);
}

static struct rf_candidate treated(const struct rf_check_request *request, enum rf_logged_refusals treatment)
{
	struct rf_candidate candidate = candidate_of(request, request->policy, 0);
	candidate.scenario.demand.logged_refusals = treatment;
	return candidate;
}

bool rf_check_request_validate(const struct rf_check_request *request, GError **error)
{
	struct rf_candidate plan = plan_of(request);
	if (!rf_candidate_check(&plan, error))
		return false;
	if (!request->baseline)
		return true;
	struct rf_candidate baseline = baseline_of(request, request->baseline);
	return rf_candidate_check(&baseline, error);
}

rf_fields rf_check_fields(const struct rf_check_request *request)
{
	struct rf_candidate plan = plan_of(request), folded = treated(request, RF_REFUSALS_FOLD);
	struct rf_candidate baseline = baseline_of(request, request->baseline ? request->baseline : request->policy);
	return rf_candidate_fields(&plan) | rf_candidate_fields(&folded) | rf_candidate_fields(&baseline);
}

static void line_up(struct lineup *lineup, struct rf_candidate candidate, const rf_scorecard **card)
{
	lineup->candidates[lineup->count] = candidate;
	lineup->cards[lineup->count++] = card;
}

static bool has_logged_refusals(const rf_input *input)
{
	for (guint i = 0; i < input->details->sources->len; i++)
		if (((const struct rf_source *)input->details->sources->pdata[i])->refused)
			return true;
	return false;
}

/* Both policies are held to one standard, or a looser target would pass for a better plan. */
static const rf_policy *with_targets_of(const rf_policy *baseline, const rf_policy *policy, rf_node *owner)
{
	rf_policy *copy = rf_keep(owner, rf_policy_copy(baseline), (GDestroyNotify)rf_policy_free);
	rf_caller_list_free(copy->targets.excused);
	copy->targets = policy->targets;
	copy->targets.excused = rf_caller_list_copy(policy->targets.excused);
	return copy;
}

static struct rf_candidate unassigned_of(const struct rf_check_request *request, const rf_input *input, rf_node *owner)
{
	uint32_t caller_count = rf_trace_summary(input->trace)->caller_count;
	uint16_t *tier_of = rf_keep(owner, g_new(uint16_t, caller_count), g_free);
	uint16_t default_tier = (uint16_t)rf_policy_tier_index(request->policy, request->policy->default_tier);
	for (uint32_t caller = 0; caller < caller_count; caller++)
		tier_of[caller] = default_tier;
	struct rf_candidate candidate = candidate_of(request, request->policy, 0);
	candidate.tier_of = tier_of;
	return candidate;
}

static const rf_scorecard *scorecard_of(const rf_outcome *outcome, rf_node *owner)
{
	return outcome ? rf_keep(owner, rf_scorecard_new(outcome), (GDestroyNotify)rf_scorecard_free) : NULL;
}

static bool run_replays(rf_input *input, struct rf_check_replays *replays, rf_node *owner, GError **error)
{
	const struct rf_check_request *request = replays->request;
	const rf_policy *policy = request->policy;
	struct lineup lineup = { 0 };
	line_up(&lineup, plan_of(request), &replays->plan);
	if (request->baseline)
		line_up(&lineup, baseline_of(request, with_targets_of(request->baseline, policy, owner)),
			&replays->baseline);
	if (policy->callers->len && policy->tiers->len > 1)
		line_up(&lineup, unassigned_of(request, input, owner), &replays->unassigned);
	for (enum rf_logged_refusals way = 0; has_logged_refusals(input) && way <= RF_REFUSALS_FOLD; way++)
		if (way != request->scenario.demand.logged_refusals)
			line_up(&lineup, treated(request, way), &replays->refusals[way]);

	rf_caller_facts *facts = rf_keep(owner, rf_caller_facts_new(input), (GDestroyNotify)rf_caller_facts_free);
	GPtrArray *outcomes = rf_replay(facts, lineup.candidates, lineup.count, NULL, error);
	if (!rf_keep(owner, outcomes, (GDestroyNotify)g_ptr_array_unref))
		return false;
	for (size_t i = 0; i < lineup.count; i++)
		*lineup.cards[i] = scorecard_of(outcomes->pdata[i], owner);
	replays->spread = scorecard_of(((const rf_outcome *)outcomes->pdata[0])->spread, owner);
	return true;
}

static char *verdict_words(const rf_scorecard *card)
{
	int64_t met = card->graded[RF_GRADE_MET], missed = card->graded[RF_GRADE_MISSED];
	int64_t unmeasured = card->graded[RF_GRADE_UNMEASURED];
	struct rf_words judged = rf_counted(met + missed + unmeasured, "target");
	if (missed && unmeasured)
		return g_strdup_printf("misses %s of %s, and %s more cannot be measured", rf_count_words(missed).text,
				       judged.text, rf_count_words(unmeasured).text);
	if (missed)
		return g_strdup_printf("misses %s of %s", rf_count_words(missed).text, judged.text);
	if (unmeasured)
		return g_strdup_printf("cannot be measured against %s of %s", rf_count_words(unmeasured).text,
				       judged.text);
	if (met < 2)
		return g_strdup(met ? "meets its one target" : "has no caller to judge, as all are excused");
	return g_strdup_printf("meets %s targets",
			       met == 2 ? "both" : rf_words_printf("all %s", rf_count_words(met).text).text);
}

static void add_verdict(const struct rf_check_replays *replays, rf_node *result)
{
	const rf_outcome *plan = replays->plan->outcome;
	bool passed = rf_scorecard_passes(replays->plan);
	rf_add(result, "passed", NULL, rf_flag(passed));
	rf_node *verdict = rf_add_object(result, NULL, "Verdict");
	g_autofree char *words = verdict_words(replays->plan);
	rf_say(verdict, passed ? RF_GOOD : RF_BAD, "%s: %s %s. It refuses %s of %s (%s), from %s of %s.",
	       passed ? "Passed" : "Failed", plan->name, words, rf_count_words(plan->total.refused_requests).text,
	       rf_counted(plan->total.requests, "request").text,
	       rf_share_words(plan->total.refused_requests, MAX(plan->total.requests, 1)).text,
	       rf_count_words(plan->total.callers_refused).text, rf_counted(plan->total.callers, "caller").text);
	rf_say_losses(plan, verdict);
	rf_describe_demand(&replays->request->scenario.demand, verdict);
	rf_describe_misses(replays->plan, verdict);
	rf_check_doubts(replays, verdict);
}

static bool describe(const struct rf_check_replays *replays, rf_node *result, GError **error)
{
	const struct rf_check_request *request = replays->request;
	const rf_outcome *plan = replays->plan->outcome;
	add_verdict(replays, result);
	rf_describe_totals(plan, result);
	rf_describe_targets(replays->plan, result, "Targets")->table.main = true;
	rf_check_tiers(plan, result);
	if (!rf_check_changes(request->baseline, request->policy, result, error))
		return false;
	rf_check_baseline(replays, result);
	if (!rf_check_hurt(replays, result, error))
		return false;
	rf_check_stopped(replays, result);
	rf_describe_reactions(plan, result);
	rf_check_sensitivity(replays, result);
	rf_check_risks(replays, result);
	return true;
}

rf_node *rf_check_policy(rf_input *input, const struct rf_check_request *request, GError **error)
{
	g_autoptr(rf_node) result = rf_object_new();
	struct rf_check_replays replays = { .request = request };
	if (!run_replays(input, &replays, result, error) || !describe(&replays, result, error))
		return NULL;
	return g_steal_pointer(&result);
}
