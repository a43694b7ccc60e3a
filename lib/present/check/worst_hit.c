/* Who is hit, and what the worst hit were doing: a one-off calls for a question, a habit for a higher tier. */
#include "containers/peak_counter.h"
#include "present/replay/outcome.h"
#include "trace/pass.h"
#include "tune/check/internal.h"

#define STORIES 3

/* Only one partition writes each, so they can be merged as sums. */
struct story {
	int64_t peak, peak_minute; /* the busiest calendar minute; the first such */
	int64_t other_peak; /* the busiest minute on any other day */
	int64_t route, route_requests; /* the commonest route of the peak */
};

struct subjects {
	const rf_input *input;
	uint32_t callers[STORIES];
	size_t count;
};

/* Reads the caller's requests twice: for the peak, and then for the busiest minute of the other days. */
static void find_peak(struct story *story, const rf_zone *zone, rf_cursor *cursor)
{
	struct rf_peak_counter all = rf_peak_counter_of(RF_MINUTE_US), others = all;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			rf_peak_counter_add(&all, block->arrival_us[row], 1);
	struct rf_span day = rf_window_span(zone, RF_DAY_US, all.peak_begin_us);
	rf_cursor_rewind(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (block->arrival_us[row] < day.begin_us || block->arrival_us[row] >= day.end_us)
				rf_peak_counter_add(&others, block->arrival_us[row], 1);
	story->peak = all.peak;
	story->peak_minute = all.peak_begin_us / RF_MINUTE_US;
	story->other_peak = others.peak;
}

/* Only a route with over half of the peak is told, so a tie cannot matter. */
static void find_route(struct story *story, rf_cursor *cursor)
{
	g_auto(rf_tally) by_route = { 0 };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor)) && block->route;)
		for (size_t row = 0; row < block->count; row++)
			if (rf_floor_div(block->arrival_us[row], RF_MINUTE_US) == story->peak_minute)
				rf_tally_add(&by_route, block->route[row], 1);
	g_autoptr(GArray) entries = rf_tally_entries(&by_route);
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, i);
		if (entry.sum > story->peak / 2) {
			story->route = entry.key;
			story->route_requests = entry.sum;
		}
	}
}

static void visit_subject(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct subjects *subjects = visit->context;
	struct story *stories = visit->sums;
	for (size_t i = 0; i < subjects->count; i++) {
		if (subjects->callers[i] != rf_cursor_partition(cursor))
			continue;
		find_peak(&stories[i], subjects->input->zone, cursor);
		rf_cursor_rewind(cursor);
		find_route(&stories[i], cursor);
	}
}

static const char *advice_for(const struct story *story, const struct rf_caller_outcome *caller)
{
	if (story->other_peak * 2 <= story->peak)
		return " That looks like a one-off: ask its owner why.";
	return caller->failing_windows ? " That looks like a habit: give it more room, or warn its owner." : "";
}

static void tell_story(const rf_outcome *plan, uint32_t caller, const struct story *story, rf_node *list)
{
	const rf_input *input = plan->input;
	g_autoptr(GString) words = g_string_new(NULL);
	g_string_printf(words, "In the log, " RF_CALLER_FORMAT " peaks at %s a minute at %s",
			rf_trace_caller(input->trace, caller), rf_count_words(story->peak).text,
			rf_minute_words(input->zone, story->peak_minute * RF_MINUTE_US).text);
	if (story->route)
		g_string_append_printf(
			words, ", %s %s", story->route_requests == story->peak ? "all to" : "mostly to",
			rf_names_text(rf_trace_names(input->trace, RF_FIELD_ROUTE), (uint32_t)story->route));
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	if (story->other_peak)
		g_string_append_printf(words, "; its busiest minute on any other day has %s.%s",
				       rf_count_words(story->other_peak).text,
				       advice_for(story, rf_outcome_caller(plan, caller)));
	else if (rf_zone_day(input->zone, summary->first_us) != rf_zone_day(input->zone, summary->last_us))
		g_string_append(words, "; it calls on no other day.");
	else
		g_string_append_c(words, '.');
	rf_say(list, RF_PLAIN, "%s", words->str);
}

/* A caller's busiest minute does not explain why it meets a quota, a cost budget, a concurrency cap or an outage. */
static bool is_hit_for_its_pace(const rf_outcome *plan, uint32_t caller)
{
	uint32_t index = rf_outcome_caller(plan, caller)->limit;
	if (index >= plan->limit_count)
		return false;
	const struct rf_limit_outcome *met = &plan->limits[index];
	if (!met->limit)
		return met->tier >= 0;
	const struct rf_rule *rule = &met->limit->rule;
	return !rf_rule_caps_concurrency(rule) && !met->limit->cost_logged && rule->rate.period_us < RF_DAY_US;
}

static bool tell_stories(const rf_outcome *plan, const GArray *worst_first, rf_node *section, GError **error)
{
	const rf_input *input = plan->input;
	struct subjects subjects = { input };
	for (size_t i = 0; i < MIN(worst_first->len, STORIES); i++)
		if (is_hit_for_its_pace(plan, g_array_index(worst_first, uint32_t, i)))
			subjects.callers[subjects.count++] = g_array_index(worst_first, uint32_t, i);
	struct story stories[STORIES] = { 0 };
	struct rf_pass pass = {
		.visit = visit_subject, .context = &subjects, .sums = stories, .sums_bytes = sizeof(stories)
	};
	if (!rf_trace_run(input->trace, &pass, error))
		return false;
	rf_node *list = rf_add_list(section, NULL, "");
	for (size_t i = 0; i < subjects.count; i++)
		tell_story(plan, subjects.callers[i], &stories[i], list);
	return true;
}

static bool is_judged(const struct rf_check_callers *callers, uint32_t caller)
{
	return !callers->outcome->excused[caller];
}

bool rf_check_hurt(const struct rf_check_replays *replays, rf_node *result, GError **error)
{
	const rf_outcome *plan = replays->plan->outcome;
	/* Then the table of the newly refused has shown them all. */
	bool are_all_new = replays->baseline && !replays->baseline->outcome->total.refused;
	rf_describe_callers(plan, rf_add_object(result, NULL, NULL));
	rf_node *section = rf_add_object(result, NULL, "Who is hit");
	const GArray *hit = rf_check_caller_table((struct rf_check_callers){ plan, .includes = is_judged }, section,
						  NULL, are_all_new ? NULL : "");
	if (hit->len)
		return tell_stories(plan, hit, section, error);
	rf_say(section, RF_PLAIN, "Nobody%s is refused.", plan->total_excused.refused ? " but excused callers" : "");
	return true;
}
