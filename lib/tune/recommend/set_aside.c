/*
 * Applies the screen to a proposal. On a refit it first replays the given policy, since an outlier that this serves is
 * a customer like any other.
 */
#include "tune/recommend/proposal.h"

static const char *const notes[RF_ASIDE_REASONS] = {
	[RF_ASIDE_STORM] = "retry storm",
	[RF_ASIDE_ID_WALK] = "walks through ids",
	[RF_ASIDE_CLIENT_ERRORS] = "mostly client errors",
	[RF_ASIDE_OUTLIER] = "one-day outlier",
	[RF_ASIDE_FORMER_TIER] = "refused on a tier that it has left",
};

/* By caller-day. The last is the tier's index plus 1. */
enum { REFUSED, FORMER_REQUESTS, FORMER_REFUSED, FORMER_TIER, TALLIES };

struct watch {
	const rf_zone *zone;
	const uint16_t *tier_of;
};

static void see_request(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct watch *watch = visit->context;
	bool refused = decision->delay_us == RF_ABSENT, is_former = decision->tier != watch->tier_of[decision->caller];
	if (decision->attempt > 1 || (!refused && !is_former))
		return;
	int64_t key = rf_caller_day_key(decision->caller,
					rf_zone_day(watch->zone, decision->block->arrival_us[decision->row]));
	rf_tally_add(&visit->tallies[REFUSED], key, refused);
	if (!is_former)
		return;
	rf_tally_add(&visit->tallies[FORMER_REQUESTS], key, 1);
	rf_tally_add(&visit->tallies[FORMER_REFUSED], key, refused);
	if (refused && !rf_tally_get(&visit->tallies[FORMER_TIER], key))
		rf_tally_add(&visit->tallies[FORMER_TIER], key, decision->tier + 1);
}

static void keep_served_outliers(rf_proposal *proposal, const struct rf_tally *refused)
{
	guint kept = 0;
	for (guint index = 0; index < proposal->set_aside->len; index++) {
		struct rf_set_aside entry = *rf_set_aside_at(proposal->set_aside, index);
		if (entry.reason != RF_ASIDE_OUTLIER ||
		    rf_window_fails(&proposal->policy->targets, entry.requests,
				    rf_tally_get(refused, rf_caller_day_key(entry.caller, entry.day))))
			g_array_index(proposal->set_aside, struct rf_set_aside, kept++) = entry;
	}
	g_array_set_size(proposal->set_aside, kept);
}

/* The log cannot be changed, and a caller that has moved on is no reason to raise the tier that it left. */
static void add_former_tiers(const struct rf_proposer *proposer, const rf_outcome *today,
			     const struct rf_tally *tallies)
{
	rf_proposal *proposal = proposer->proposal;
	g_auto(rf_tally) listed = { 0 };
	for (guint index = 0; index < proposal->set_aside->len; index++) {
		const struct rf_set_aside *entry = rf_set_aside_at(proposal->set_aside, index);
		rf_tally_add(&listed, rf_caller_day_key(entry->caller, entry->day), 1);
	}
	g_autoptr(GArray) days = rf_tally_entries(&tallies[FORMER_REFUSED]);
	for (guint index = 0; index < days->len; index++) {
		struct rf_tally_entry day = g_array_index(days, struct rf_tally_entry, index);
		struct rf_set_aside entry = { rf_caller_of_key(day.key),
					      rf_day_of_key(day.key),
					      rf_tally_get(&tallies[FORMER_REQUESTS], day.key),
					      RF_ASIDE_FORMER_TIER,
					      true,
					      .former_tier = (int)rf_tally_get(&tallies[FORMER_TIER], day.key) - 1 };
		if (rf_caller_fails(today, entry.caller) && rf_window_fails(&proposal->policy->targets, 0, day.sum) &&
		    !proposer->recommendation->kept[entry.caller] && !rf_tally_get(&listed, day.key) &&
		    !rf_caller_days_contain(today->excuses->days, entry.caller, entry.day))
			g_array_append_val(proposal->set_aside, entry);
	}
}

/* By caller: whether it is an outlier, or changes tier. */
static bool *find_callers_to_compare(const struct rf_proposer *proposer)
{
	const GArray *set_aside = proposer->proposal->set_aside, *stays = rf_caller_facts_stays(proposer->facts);
	bool *callers = g_new0(bool, rf_trace_summary(proposer->recommendation->input->trace)->caller_count);
	for (guint index = 0; index < set_aside->len; index++)
		callers[rf_set_aside_at(set_aside, index)->caller] |=
			rf_set_aside_at(set_aside, index)->reason == RF_ASIDE_OUTLIER;
	for (guint index = 0; index < stays->len; index++)
		callers[rf_stay_at(stays, index)->caller] = true;
	return callers;
}

static bool compare_with_today(const struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	if (!proposal->set_aside->len && !rf_caller_facts_stays(proposer->facts)->len)
		return true;
	struct rf_tally tallies[TALLIES] = { 0 };
	struct rf_observer observer = { see_request,
					&(struct watch){ proposer->recommendation->input->zone, proposal->tier_of },
					.tallies = tallies, .tally_count = TALLIES };
	g_autofree bool *callers = find_callers_to_compare(proposer);
	struct rf_candidate today = { "today",		 proposal->policy,	 proposer->scenario,
				      proposal->tier_of, .span = proposal->span, .measures = RF_MEASURE_CALLERS,
				      .callers = callers };
	g_autoptr(GPtrArray) outcomes = rf_replay(proposer->facts, &today, 1, &observer, error);
	if (outcomes) {
		keep_served_outliers(proposal, &tallies[REFUSED]);
		add_former_tiers(proposer, outcomes->pdata[0], tallies);
	}
	for (size_t index = 0; index < TALLIES; index++)
		rf_tally_clear(&tallies[index]);
	return outcomes;
}

static int compare_entries(const void *a, const void *b, void *trace)
{
	const struct rf_set_aside *first = a, *second = b;
	if (first->day != second->day)
		return RF_COMPARE(first->day, second->day);
	if (first->requests != second->requests)
		return RF_COMPARE(second->requests, first->requests);
	return strcmp(rf_trace_caller(trace, first->caller), rf_trace_caller(trace, second->caller));
}

static void excuse(const struct rf_proposer *proposer, const struct rf_set_aside *entry)
{
	rf_caller_list_add_day(&proposer->proposal->policy->targets.excused,
			       rf_trace_caller(proposer->recommendation->input->trace, entry->caller), entry->day,
			       notes[entry->reason]);
}

bool rf_set_abuse_aside(struct rf_proposer *proposer, GError **error)
{
	const rf_recommendation *recommendation = proposer->recommendation;
	rf_proposal *proposal = proposer->proposal;
	if (proposer->request->keeps_outliers) {
		proposal->set_aside = g_array_new(false, false, sizeof(struct rf_set_aside));
		return true;
	}
	/* A narrower cover is a wish for a tighter default tier, and makes no caller an outlier. */
	struct rf_share cover = proposer->request->cover, least = rf_recommend_defaults(NULL).cover;
	cover = rf_exceeds(cover.parts, least, cover.whole) ? cover : least;
	g_autoptr(rf_excuses) excuses = rf_excuses_new(proposer->facts, proposal->policy->targets.excused);
	proposal->set_aside = rf_screen(&(struct rf_screen_request){
		recommendation->loads, excuses, recommendation->kept, proposal->tier_of, proposal->policy->tiers->len,
		(size_t)rf_policy_default_tier_index(proposal->policy), cover, proposer->last_day,
		proposer->day_count });
	if (rf_policy_has_limits(proposer->request->policy) && !compare_with_today(proposer, error))
		return false;
	g_array_sort_with_data(proposal->set_aside, compare_entries, recommendation->input->trace);
	for (guint index = 0; index < proposal->set_aside->len; index++) {
		const struct rf_set_aside *entry = rf_set_aside_at(proposal->set_aside, index);
		if (entry->is_whole_day)
			excuse(proposer, entry);
		else
			rf_caller_days_add(&proposer->proposal->storms, recommendation->input, entry->caller,
					   entry->day);
	}
	proposer->scenario.demand.storms = proposer->proposal->storms;
	return true;
}

void rf_excuse_storms(struct rf_proposer *proposer)
{
	const GArray *set_aside = proposer->proposal->set_aside;
	for (guint index = 0; index < set_aside->len; index++)
		if (!rf_set_aside_at(set_aside, index)->is_whole_day)
			excuse(proposer, rf_set_aside_at(set_aside, index));
	proposer->scenario.demand.storms = NULL;
}
