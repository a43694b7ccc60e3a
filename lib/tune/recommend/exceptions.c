/*
 * Decides, by replays, which failures under the given policy are a few callers' own, and which are the limit's. A limit
 * that fails many is doubled for the trial until it fails few, and once more; only those who fail even then are
 * exceptions. An override that is added here is given ample numbers, which its fit replaces.
 */
#include "replay/setup/compiled_policy.h"
#include "tune/recommend/proposal.h"

#define MOST_REPLAYS 16
#define AMPLE_FACTOR 1024
#define WINDOWS_FOR_AN_UPGRADE 2 /* a caller that failed only once needs an override at most */

struct trial {
	struct rf_proposer *proposer;
	const rf_scorecard *card;
	GHashTable *limit_of_screened; /* the proposal's limit, by its copy in the screened policy */
	GHashTable *exception_of; /* by caller: 1 + its index in the proposal's exceptions */
	GHashTable *fails_few; /* the tight limits that have been doubled for the last time */
};

static void enlarge(rf_limit *limit, int64_t factor)
{
	struct rf_rule rule = limit->rule;
	rule.rate.count = MIN(rule.rate.count, RF_LARGEST_ROUND) * factor;
	rule.burst = rf_rule_has_burst(&rule) ? MIN(rf_rule_capacity(&rule), RF_LARGEST_ROUND) * factor : 0;
	rule.max = MIN(rule.max, RF_LARGEST_ROUND) * factor;
	if (rf_rule_allowance(&rule, RF_SECOND_US) != RF_ABSENT)
		rf_limit_resize(limit, &rule);
}

/* The proposal's own limit for one of the card's. The first card is the screened policy's, which is a copy. */
static rf_limit *own_limit(const struct trial *trial, const rf_limit *limit)
{
	rf_limit *own = g_hash_table_lookup(trial->limit_of_screened, limit);
	return own ? own : (rf_limit *)limit;
}

static struct rf_exception *exception_of(const struct trial *trial, uint32_t caller)
{
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(trial->exception_of, GUINT_TO_POINTER(caller)));
	return place ? &g_array_index(trial->proposer->proposal->exceptions, struct rf_exception, place - 1) : NULL;
}

static struct rf_exception *add_exception(const struct trial *trial, uint32_t caller)
{
	rf_proposal *proposal = trial->proposer->proposal;
	struct rf_exception exception = { caller, -1, *rf_outcome_caller(proposal->screened_card->outcome, caller) };
	if (!exception_of(trial, caller))
		g_hash_table_insert(trial->exception_of, GUINT_TO_POINTER(caller),
				    GUINT_TO_POINTER(g_array_append_val(proposal->exceptions, exception)->len));
	return exception_of(trial, caller);
}

/* An override replaces a limit by its name, so one that has none gets one. */
static void add_override(const struct trial *trial, uint32_t caller, rf_limit *limit)
{
	struct rf_proposer *proposer = trial->proposer;
	rf_policy *policy = proposer->proposal->policy;
	const rf_limit *given = g_hash_table_lookup(proposer->given_limits, limit);
	add_exception(trial, caller);
	if (!limit->name)
		limit->name = rf_unused_limit_name(policy, rf_rule_caps_concurrency(&limit->rule) ? "concurrency"
							   : limit->cost_logged			  ? rf_limit_unit(limit)
												  : "requests");
	rf_limit *copy = rf_limit_copy(limit);
	copy->rule = given->rule;
	copy->line = 0;
	g_clear_pointer(&copy->comment, g_free);
	g_clear_pointer(&copy->counter, g_free);
	for (int64_t factor = 1; factor < AMPLE_FACTOR; factor *= 2)
		enlarge(copy, 2);
	g_ptr_array_add(
		rf_policy_add_override(policy, rf_trace_caller(proposer->recommendation->input->trace, caller))->limits,
		copy);
	g_hash_table_insert(proposer->given_limits, copy, (void *)given);
	g_hash_table_add(proposer->new_overrides, copy);
	g_hash_table_add(proposer->tight_limits, copy);
}

/* Puts a caller on the next tier up. If none has a limit, it goes back to its own, and gets an override next. */
static void move_up(const struct trial *trial, uint32_t caller)
{
	rf_proposal *proposal = trial->proposer->proposal;
	guint place = 0;
	while (proposal->tier_order[place] != proposal->tier_of[caller])
		place++;
	while (place + 1 < proposal->policy->tiers->len && !rf_is_plan(proposal, proposal->tier_order[place + 1]))
		place++;
	int above = place + 1 < proposal->policy->tiers->len ? proposal->tier_order[place + 1] : -1;
	if (above >= 0 && !rf_broadest_limit(proposal->policy, above, trial->proposer->request->horizon_us, false))
		above = -1;
	add_exception(trial, caller)->new_tier = above;
	proposal->tier_of[caller] = above < 0 ? proposal->given_tier_of[caller] : (uint16_t)above;
}

static bool is_moved(const struct trial *trial, uint32_t caller)
{
	return trial->proposer->proposal->tier_of[caller] != trial->proposer->proposal->given_tier_of[caller];
}

static bool may_move(const struct trial *trial, uint32_t caller, const rf_limit *limit)
{
	const rf_outcome *outcome = trial->card->outcome;
	return !exception_of(trial, caller) && rf_is_plan(trial->proposer->proposal, outcome->tier_of[caller]) &&
	       rf_outcome_caller(outcome, caller)->failing_windows >= WINDOWS_FOR_AN_UPGRADE &&
	       !rf_changes_tier(outcome->compiled, caller) &&
	       !g_hash_table_contains(trial->proposer->tight_limits, limit) &&
	       !g_ptr_array_find(trial->proposer->proposal->policy->limits, limit, NULL);
}

/* A limit on all callers together is there for the backend, so no caller is taken out of it. */
static bool can_override(const rf_limit *limit)
{
	return !rf_limit_is_per(limit, "all");
}

static bool stays_on_tier(const struct trial *trial, uint32_t caller)
{
	return trial->proposer->stays_on_tier && trial->proposer->stays_on_tier[caller];
}

static bool are_few(int64_t failing, const struct rf_tier_outcome *tier)
{
	int64_t callers = rf_judged_counts(tier).callers;
	return failing <= rf_few_callers(callers);
}

/* Marks a limit as tight, and doubles it unless that is done with. Returns whether it did. */
static bool double_limit(const struct trial *trial, rf_limit *limit, bool fails_few, GHashTable *doubled_now)
{
	g_hash_table_add(trial->proposer->tight_limits, limit);
	if (!can_override(limit) || g_hash_table_contains(trial->fails_few, limit))
		return false;
	if (fails_few)
		g_hash_table_add(trial->fails_few, limit);
	if (g_hash_table_add(doubled_now, limit))
		enlarge(limit, 2);
	return true;
}

/* A caller that fails by an override that it had already needs that one raised. */
static void mark_given_overrides(const struct trial *trial, uint32_t caller)
{
	const struct rf_proposer *proposer = trial->proposer;
	const rf_tier *override = rf_policy_override(proposer->proposal->policy,
						     rf_trace_caller(proposer->recommendation->input->trace, caller));
	for (guint index = 0; override && index < override->limits->len; index++)
		g_hash_table_add(proposer->tight_limits, override->limits->pdata[index]);
}

/* Returns whether it changed anything, so that another replay is needed. */
static bool answer_failures(const struct trial *trial)
{
	const rf_outcome *outcome = trial->card->outcome;
	g_autoptr(GArray) hit = rf_outcome_worst_hit(outcome);
	g_autofree int64_t *failing = g_new0(int64_t, outcome->limit_count + 1);
	for (guint index = 0; index < hit->len; index++) {
		uint32_t caller = g_array_index(hit, uint32_t, index);
		failing[rf_outcome_caller(outcome, caller)->limit] +=
			rf_caller_fails(outcome, caller) && !is_moved(trial, caller);
	}
	g_autoptr(GHashTable) doubled_now = g_hash_table_new(NULL, NULL);
	bool changed = false;
	for (guint index = 0; index < hit->len; index++) {
		uint32_t caller = g_array_index(hit, uint32_t, index), row = rf_outcome_caller(outcome, caller)->limit;
		rf_limit *limit = own_limit(trial, outcome->limits[row].limit);
		if (!rf_caller_fails(outcome, caller) || outcome->limits[row].tier < 0 ||
		    g_hash_table_contains(doubled_now, limit))
			continue;
		bool is_few = are_few(failing[row], &outcome->tiers[outcome->limits[row].tier]);
		bool is_undecided = g_hash_table_contains(trial->proposer->tight_limits, limit) &&
				    !g_hash_table_contains(trial->fails_few, limit);
		if (is_moved(trial, caller) || (limit && is_few && may_move(trial, caller, limit))) {
			move_up(trial, caller);
			changed = true;
		} else if (!limit) {
			mark_given_overrides(trial, caller);
		} else if (rf_limit_is_fixed(outcome->policy, limit)) {
			continue;
		} else if (!is_few || is_undecided || !can_override(limit) || stays_on_tier(trial, caller) ||
			   rf_outcome_caller_has_moved(outcome, caller)) {
			changed |= double_limit(trial, limit, is_few, doubled_now);
		} else {
			add_override(trial, caller, limit);
			changed = true;
		}
	}
	return changed;
}

static rf_scorecard *replay(const struct rf_proposer *proposer, const rf_policy *policy, const uint16_t *tier_of,
			    GError **error)
{
	struct rf_candidate candidate = { "today", policy, proposer->scenario, tier_of,
					  .span = proposer->proposal->span };
	return rf_evaluate(proposer->facts, candidate, error);
}

static bool wants_looser_limits(const rf_scorecard *card)
{
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->grade == RF_GRADE_MISSED && (score->tier || score->shortfall) &&
		    !rf_target_wants_tighter(score->target))
			return true;
	}
	return false;
}

/* A few callers that run close to a limit can make it miss the utilization target, without failing. */
static bool answer_utilization(const struct trial *trial, bool *changed, GError **error)
{
	g_autoptr(GArray) heavy = rf_find_heavy_users(trial->proposer, trial->card, error);
	for (guint index = 0; heavy && index < heavy->len; index++) {
		struct rf_heavy_user user = g_array_index(heavy, struct rf_heavy_user, index);
		rf_limit *limit = own_limit(trial, user.limit);
		if (!can_override(limit) || rf_limit_is_fixed(trial->card->outcome->policy, limit) ||
		    g_hash_table_contains(trial->proposer->tight_limits, limit) ||
		    rf_changes_tier(trial->card->outcome->compiled, user.caller) || stays_on_tier(trial, user.caller))
			continue;
		if (is_moved(trial, user.caller))
			move_up(trial, user.caller);
		else
			add_override(trial, user.caller, limit);
		*changed = true;
	}
	return heavy;
}

/*
 * A quota that would run out is tight, unless it does so only for a few callers. Returns whether those got overrides.
 */
static bool answer_shortfalls(const struct trial *trial)
{
	const struct rf_proposer *proposer = trial->proposer;
	const rf_outcome *outcome = trial->card->outcome;
	g_autofree int64_t *of_row = g_new0(int64_t, outcome->limit_count + 1);
	for (guint index = 0; index < outcome->shortfalls->len; index++)
		of_row[rf_shortfall_at(outcome->shortfalls, index)->row - outcome->limits]++;
	bool changed = false;
	for (guint index = 0; index < outcome->shortfalls->len; index++) {
		const struct rf_shortfall *shortfall = rf_shortfall_at(outcome->shortfalls, index);
		const struct rf_limit_outcome *row = shortfall->row;
		rf_limit *limit = own_limit(trial, shortfall->limit);
		if (row->tier < 0 || !rf_shortfall_fails(trial->card, shortfall) ||
		    rf_limit_is_fixed(outcome->policy, limit))
			continue;
		if (!row->limit || !rf_limit_is_per(limit, "caller") || stays_on_tier(trial, shortfall->caller) ||
		    rf_changes_tier(outcome->compiled, shortfall->caller) ||
		    !are_few(of_row[row - outcome->limits], &outcome->tiers[row->tier])) {
			g_hash_table_add(proposer->tight_limits, limit);
			continue;
		}
		add_override(trial, shortfall->caller, limit);
		changed = true;
	}
	return changed;
}

/* A caller that was tried on higher tiers may have ended with neither one of those nor an override. */
static void drop_idle_exceptions(const struct rf_proposer *proposer)
{
	GArray *exceptions = proposer->proposal->exceptions;
	for (guint index = exceptions->len; index-- > 0;) {
		const struct rf_exception *exception = &g_array_index(exceptions, struct rf_exception, index);
		const rf_tier *override =
			rf_policy_override(proposer->proposal->policy,
					   rf_trace_caller(proposer->recommendation->input->trace, exception->caller));
		bool has_new = override && override->limits->len &&
			       g_hash_table_contains(proposer->new_overrides,
						     override->limits->pdata[override->limits->len - 1]);
		if (exception->new_tier < 0 && !has_new)
			g_array_remove_index(exceptions, index);
	}
}

static bool run_trial(struct trial *trial, GError **error)
{
	const rf_proposal *proposal = trial->proposer->proposal;
	for (int round = 0; round < MOST_REPLAYS; round++) {
		g_autoptr(rf_scorecard) replayed =
			round ? replay(trial->proposer, proposal->policy, proposal->tier_of, error) : NULL;
		const rf_scorecard *card = trial->card = round ? replayed : proposal->screened_card;
		if (!card)
			return false;
		bool changed = wants_looser_limits(card) && (answer_failures(trial) || answer_shortfalls(trial));
		if (!changed && !answer_utilization(trial, &changed, error))
			return false;
		if (!changed)
			break;
	}
	return true;
}

static void restore_limit(void *copy, void *given, void *context G_GNUC_UNUSED)
{
	((rf_limit *)copy)->rule = ((const rf_limit *)given)->rule;
	((rf_limit *)copy)->cap = ((const rf_limit *)given)->cap;
}

static GHashTable *pair_limits(const rf_policy *copy, const rf_policy *policy)
{
	g_autoptr(GPtrArray) copies = rf_policy_all_limits(copy);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	GHashTable *limit_of_copy = g_hash_table_new(NULL, NULL);
	for (guint index = 0; index < limits->len; index++)
		g_hash_table_insert(limit_of_copy, copies->pdata[index], limits->pdata[index]);
	return limit_of_copy;
}

bool rf_make_exceptions(struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	proposal->screened_policy = rf_policy_copy(proposal->policy);
	proposal->screened_card = replay(proposer, proposal->screened_policy, proposal->given_tier_of, error);
	if (!proposal->screened_card || !rf_find_tier_order(proposer, error))
		return false;
	if (!wants_looser_limits(proposal->screened_card))
		return true;
	g_autoptr(GHashTable) exceptions = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) fails_few = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) limit_of_screened = pair_limits(proposal->screened_policy, proposal->policy);
	if (!run_trial(&(struct trial){ proposer, NULL, limit_of_screened, exceptions, fails_few }, error))
		return false;
	g_hash_table_foreach(proposer->given_limits, restore_limit, NULL);
	drop_idle_exceptions(proposer);
	for (guint index = 0; index < proposal->exceptions->len; index++) {
		const struct rf_exception *exception = &g_array_index(proposal->exceptions, struct rf_exception, index);
		if (exception->new_tier >= 0)
			rf_policy_assign(proposal->policy,
					 rf_trace_caller(proposer->recommendation->input->trace, exception->caller),
					 rf_policy_tier_name(proposal->policy, exception->new_tier));
	}
	return true;
}
