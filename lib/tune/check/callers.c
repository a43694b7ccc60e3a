/* Groups the callers that a checked policy refuses, by whether they are excused and how the baseline treats them. */
#include "tune/check/internal.h"

#define MOST_COMPARED_EPISODES 100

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

static int most_lost_first(const void *a, const void *b, void *outcome)
{
	return RF_COMPARE(rf_outcome_caller(outcome, *(const uint32_t *)b)->lost,
			  rf_outcome_caller(outcome, *(const uint32_t *)a)->lost);
}

/* Appends the callers that lose requests though they are never refused, and returns the array. */
static GArray *with_losing_callers(GArray *callers, const rf_outcome *outcome, bool with_excused)
{
	rf_trace *trace = outcome->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	g_autoptr(GArray) losing = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t i = 0; outcome->has_clients && i < rf_trace_summary(trace)->caller_count; i++)
		if (rf_outcome_caller(outcome, busiest[i])->lost && !refusals(outcome, busiest[i]) &&
		    (with_excused || !outcome->excused[busiest[i]]))
			g_array_append_val(losing, busiest[i]);
	g_array_sort_with_data(losing, most_lost_first, (void *)outcome);
	return g_array_append_vals(callers, losing->data, losing->len);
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

static enum rf_harm harm_of(struct outcomes outcomes, uint32_t caller, bool has_worse_window)
{
	if (!has_worse_window)
		return is_excused(outcomes, caller) ? RF_HARM_EXCUSED : RF_HARM_WITHIN_TARGET;
	return outcomes.before && rf_caller_fails(outcomes.before, caller) ? RF_HARM_FAILS_WORSE : RF_HARM_NEWLY_FAILS;
}

static int compare_harm(const void *a, const void *b)
{
	const struct rf_hurt_caller *first = a, *second = b;
	if (first->harm != second->harm)
		return RF_COMPARE(first->harm, second->harm);
	return RF_COMPARE(second->refused - second->refused_before, first->refused - first->refused_before);
}

GArray *rf_find_hurt_callers(const rf_outcome *before, const rf_outcome *after, const GArray *route_pairs)
{
	GArray *all = g_array_new(false, false, sizeof(struct rf_hurt_caller));
	g_autoptr(GHashTable) worse = rf_worse_windows(before, after, route_pairs);
	g_autoptr(GArray) refused = with_losing_callers(rf_outcome_refused_callers(after), after, true);
	for (guint i = 0; i < refused->len; i++) {
		uint32_t caller = g_array_index(refused, uint32_t, i);
		struct rf_hurt_caller hurt = {
			.caller = caller,
			.refused_before = before ? rf_outcome_caller(before, caller)->refused_requests : 0,
			.refused = rf_outcome_caller(after, caller)->refused_requests,
			.lost_before = before ? rf_outcome_caller(before, caller)->lost : 0,
			.lost = rf_outcome_caller(after, caller)->lost,
			.window = g_hash_table_lookup(worse, GUINT_TO_POINTER(caller)),
		};
		hurt.harm = harm_of((struct outcomes){ before, after }, caller, hurt.window);
		if (hurt.harm == RF_HARM_WITHIN_TARGET && hurt.refused <= hurt.refused_before)
			hurt.harm = RF_HARM_LOSES_MORE;
		if (hurt.window || hurt.refused > hurt.refused_before || hurt.lost > hurt.lost_before)
			g_array_append_val(all, hurt);
	}
	/* The sort is stable, so the busiest comes first among equals. */
	g_array_sort(all, compare_harm);
	return all;
}

void rf_check_group_callers(rf_check_result *check)
{
	struct outcomes outcomes = { check->baseline_card ? check->baseline_card->outcome : NULL,
				     check->card->outcome };
	struct rf_refused_callers after = all_refused(outcomes.after);
	check->hurt = outcomes.after->failing_windows
			      ? rf_find_hurt_callers(outcomes.before, outcomes.after, check->route_pairs)
			      : g_array_new(false, false, sizeof(struct rf_hurt_caller));
	check->judged_callers = subset(after, is_judged, outcomes);
	with_losing_callers(check->judged_callers.worst_hit_first, outcomes.after, false);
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

static bool find_orgs(rf_check_result *check, rf_caller_facts *facts, GError **error)
{
	rf_trace *trace = rf_caller_facts_input(facts)->trace;
	const struct rf_logged_caller *logged = rf_caller_facts_callers(facts, error);
	for (guint i = 0; logged && i < check->hurt->len; i++) {
		struct rf_hurt_caller *hurt = &g_array_index(check->hurt, struct rf_hurt_caller, i);
		const rf_assignment *assignment =
			rf_policy_assignment(check->request.policy, rf_trace_caller(trace, hurt->caller));
		if (assignment && assignment->org)
			hurt->org = assignment->org;
		else if (logged[hurt->caller].org)
			hurt->org = rf_names_text(rf_trace_names(trace, RF_FIELD_ORG), logged[hurt->caller].org);
	}
	return logged != NULL;
}

/* The callers whose episodes are wanted, and when. Both arrays are by caller. */
struct wanted_episodes {
	const rf_outcome *outcome;
	bool *callers;
	struct rf_span *spans;
	size_t count;
	bool were_refused; /* some, under the baseline */
};

/* Without `counts`, the episode may be at any time. */
static void want_episode(struct wanted_episodes *wanted, uint32_t caller, const struct rf_caller_outcome *counts)
{
	const rf_outcome *outcome = wanted->outcome;
	wanted->count++;
	wanted->callers[caller] = true;
	wanted->spans[caller] = counts && counts->worst_refused
					? rf_window_span(outcome->input->zone, outcome->policy->targets.window_us,
							 counts->worst_begin_us)
					: RF_ALL_TIME;
}

static void want_worst_hit(struct wanted_episodes *wanted, const struct rf_refused_callers *callers, int64_t most)
{
	for (guint i = 0; i < MIN(callers->worst_hit_first->len, most); i++) {
		uint32_t caller = g_array_index(callers->worst_hit_first, uint32_t, i);
		want_episode(wanted, caller, rf_outcome_caller(wanted->outcome, caller));
	}
}

static rf_episodes *baseline_episodes(const rf_check_result *check, rf_caller_facts *facts,
				      struct rf_episodes_request search, GError **error)
{
	search.candidate = &(struct rf_candidate){ "baseline", check->request.baseline, check->request.scenario };
	search.most_episodes = MOST_COMPARED_EPISODES;
	search.wants_remedies = false;
	return rf_episodes_find(facts, &search, error);
}

bool rf_check_examine_hurt(rf_check_result *check, rf_caller_facts *facts, GError **error)
{
	const struct rf_check_request *request = &check->request;
	uint32_t caller_count = rf_trace_summary(rf_caller_facts_input(facts)->trace)->caller_count;
	g_autofree bool *callers = g_new0(bool, caller_count);
	g_autofree struct rf_span *spans = g_new0(struct rf_span, caller_count);
	struct wanted_episodes wanted = { check->card->outcome, callers, spans };
	int64_t most = request->notifies ? INT64_MAX : request->listed_callers;
	for (guint i = 0; i < MIN(check->hurt->len, most); i++) {
		const struct rf_hurt_caller *hurt = &g_array_index(check->hurt, struct rf_hurt_caller, i);
		want_episode(&wanted, hurt->caller, hurt->window ? &hurt->window->counts : NULL);
		wanted.were_refused |= hurt->refused_before > 0;
	}
	if (!request->baseline) {
		want_worst_hit(&wanted, &check->judged_callers, most);
		want_worst_hit(&wanted, &check->excused_callers, most);
	}
	if (!wanted.count)
		return true;
	struct rf_candidate candidate = { "plan", request->policy, request->scenario };
	struct rf_episodes_request search = { &candidate, callers, .most_episodes = 1,
					      .wants_remedies = request->notifies, .at_by_caller = spans };
	g_autoptr(rf_episodes) before = wanted.were_refused ? baseline_episodes(check, facts, search, error) : NULL;
	if (wanted.were_refused && !before)
		return false;
	search.before = before;
	check->episodes = rf_episodes_find(facts, &search, error);
	return check->episodes && (!request->notifies || find_orgs(check, facts, error));
}
