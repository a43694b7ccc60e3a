/* Looks closely at one episode: what was sent, how it was retried, its timeline, and the other days. */
#include "replay/setup/repeats.h"
#include "tune/episodes/results.h"
#include "tune/why/why.h"

#define MOST_STEPS 10
#define DAYS_IN_A_WEEK 7
#define WEEKDAY_OF_DAY_0 3

enum tally { SECONDS, STEPS, ROUTES, AGENTS, TIERS, WAITS_MS, TALLIES };
enum step_figure { REQUESTS, REFUSED, LOGGED_REFUSED, LOST, HIT, STEP_FIGURES };

struct look {
	const struct rf_story_episode *told;
	struct rf_steps steps;
	int64_t since_us;
};

/* One visit's state. Both tallies are by signature, for the calls whose last attempt failed. */
struct watch {
	const struct rf_visit *visit;
	struct rf_tally ended_us, retry_after_us; /* 1 + the time since the episode's start; the header's wait */
};

static int64_t take(struct rf_tally *tally, int64_t key)
{
	int64_t value = rf_tally_get(tally, key);
	if (value)
		rf_tally_add(tally, key, -value);
	return value;
}

static void note_retry(struct watch *watch, const struct rf_block *block, size_t row, int64_t since_start_us)
{
	struct rf_story_retries *retries = watch->visit->sums;
	int64_t signature = (int64_t)rf_request_signature(block, row);
	int64_t ended_us = take(&watch->ended_us, signature), told_us = take(&watch->retry_after_us, signature);
	int64_t wait_us = MAX(since_start_us - (ended_us - 1), 0);
	if (!ended_us || wait_us > RF_EPISODE_GAP_US)
		return;
	retries->sent_again++;
	retries->told_to_wait += told_us > 0;
	retries->too_soon += wait_us < told_us;
	rf_tally_add(&watch->visit->tallies[WAITS_MS], wait_us / RF_MS_US, 1);
}

static void note_failure(struct watch *watch, const struct rf_block *block, size_t row, int64_t since_start_us)
{
	struct rf_story_retries *retries = watch->visit->sums;
	retries->failed++;
	retries->server_errors += !rf_was_refused(block, row) && block->status[row] != RF_TOO_MANY_REQUESTS;
	retries->opaque += block->call_hash && block->call_hash[row] == RF_OPAQUE_CALL;
	if (!rf_call_at(block, row))
		return;
	int64_t signature = (int64_t)rf_request_signature(block, row);
	int64_t duration_us = block->duration_us ? CLAMP(block->duration_us[row], 0, RF_HOUR_US) : 0;
	rf_tally_add(&watch->ended_us, signature, 1 + since_start_us + duration_us);
	if (block->retry_after_us && block->retry_after_us[row] > 0)
		rf_tally_add(&watch->retry_after_us, signature, block->retry_after_us[row]);
}

static void note_request(const struct rf_visit *visit, const struct rf_block *block, size_t row, size_t step)
{
	int64_t first = (int64_t)step * STEP_FIGURES;
	rf_tally_add(&visit->tallies[STEPS], first + REQUESTS, 1);
	rf_tally_add(&visit->tallies[STEPS], first + LOGGED_REFUSED, rf_was_refused(block, row));
	uint64_t method = rf_block_value(block, RF_FIELD_METHOD, row);
	rf_tally_add(&visit->tallies[ROUTES], (int64_t)(method << 32 | rf_block_value(block, RF_FIELD_ROUTE, row)), 1);
	rf_tally_add(&visit->tallies[AGENTS], rf_block_value(block, RF_FIELD_AGENT, row), 1);
	rf_tally_add(&visit->tallies[TIERS], rf_block_value(block, RF_FIELD_TIER, row), 1);
}

static void see_row(struct watch *watch, const struct rf_block *block, size_t row)
{
	const struct look *look = watch->visit->context;
	const struct rf_episode *episode = &look->told->episode;
	if (rf_block_caller(block, row) != look->told->caller || block->arrival_us[row] < look->since_us)
		return;
	int64_t arrival_us = block->arrival_us[row];
	rf_tally_add(&watch->visit->tallies[SECONDS], rf_floor_div(arrival_us, RF_SECOND_US), 1);
	if (arrival_us < episode->start_us)
		return;
	note_retry(watch, block, row, arrival_us - episode->start_us);
	if (arrival_us > episode->end_us)
		return;
	note_request(watch->visit, block, row, rf_step_of(&look->steps, arrival_us));
	if (rf_invites_repeat(block, row))
		note_failure(watch, block, row, arrival_us - episode->start_us);
}

static void see_result(void *context, const struct rf_request_result *result)
{
	const struct rf_visit *visit = context;
	const struct look *look = visit->context;
	const struct rf_episode *episode = &look->told->episode;
	if (result->caller != look->told->caller || result->arrival_us < episode->start_us ||
	    result->arrival_us > episode->end_us)
		return;
	int64_t first = (int64_t)rf_step_of(&look->steps, result->arrival_us) * STEP_FIGURES;
	rf_tally_add(&visit->tallies[STEPS], first + REFUSED, result->refused);
	rf_tally_add(&visit->tallies[STEPS], first + LOST, rf_result_is_lost(result));
	rf_tally_add(&visit->tallies[STEPS], first + HIT, rf_result_is_hit(result));
}

static void visit_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	struct watch watch = { visit };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			see_row(&watch, block, row);
	rf_trial_results(visit->scratch, cursor, &(struct rf_trial){ 0 }, see_result, (void *)visit);
	rf_tally_clear(&watch.ended_us);
	rf_tally_clear(&watch.retry_after_us);
}

static int compare_sent(const void *left, const void *right)
{
	const struct rf_sent *a = left, *b = right;
	if (a->requests != b->requests)
		return RF_COMPARE(b->requests, a->requests);
	return strcmp(a->name, b->name) ? strcmp(a->name, b->name) : strcmp(a->method, b->method);
}

/* A key of the tally is a method's id above that of a name. */
static GArray *list_sent(const rf_trace *trace, enum rf_field field, const struct rf_tally *tally)
{
	GArray *list = g_array_new(false, false, sizeof(struct rf_sent));
	g_autoptr(GArray) entries = rf_tally_entries(tally);
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, i);
		struct rf_sent sent = { rf_names_text(rf_trace_names(trace, RF_FIELD_METHOD),
						      (uint32_t)((uint64_t)entry.key >> 32)),
					rf_names_text(rf_trace_names(trace, field), (uint32_t)entry.key), entry.sum };
		if (*sent.name)
			g_array_append_val(list, sent);
	}
	g_array_sort(list, compare_sent);
	return list;
}

static GArray *list_steps(const struct look *look, const struct rf_tally *tally)
{
	GArray *timeline = g_array_new(false, false, sizeof(struct rf_story_step));
	for (int64_t i = 0; i < (int64_t)look->steps.count; i++) {
		struct rf_story_step step = { look->steps.begin_us + i * look->steps.step_us,
					      rf_tally_get(tally, i * STEP_FIGURES + REQUESTS),
					      rf_tally_get(tally, i * STEP_FIGURES + REFUSED),
					      rf_tally_get(tally, i * STEP_FIGURES + LOGGED_REFUSED),
					      rf_tally_get(tally, i * STEP_FIGURES + LOST),
					      rf_tally_get(tally, i * STEP_FIGURES + HIT) };
		g_array_append_val(timeline, step);
	}
	return timeline;
}

/* The key at which a tally reaches `rank`, from 1, of its sum; RF_ABSENT if it is empty. */
static int64_t key_at_rank(const struct rf_tally *tally, int64_t rank)
{
	g_autoptr(GArray) entries = rf_tally_entries(tally);
	for (guint i = 0; i < entries->len; i++)
		if ((rank -= g_array_index(entries, struct rf_tally_entry, i).sum) <= 0)
			return g_array_index(entries, struct rf_tally_entry, i).key;
	return RF_ABSENT;
}

/* By day, the most requests in a window that ends on it. */
static void find_daily_peaks(const rf_zone *zone, const struct rf_tally *seconds, int64_t window_s,
			     struct rf_tally *peaks)
{
	g_autoptr(GArray) list = rf_tally_entries(seconds);
	const struct rf_tally_entry *entries = (const struct rf_tally_entry *)list->data;
	int64_t sum = 0;
	for (guint last = 0, first = 0; last < list->len; last++) {
		for (sum += entries[last].sum; entries[first].key <= entries[last].key - window_s; first++)
			sum -= entries[first].sum;
		int64_t day = rf_zone_day(zone, entries[last].key * RF_SECOND_US);
		rf_tally_add(peaks, day, MAX(sum - rf_tally_get(peaks, day), 0));
	}
}

static void find_pattern(const rf_story *story, struct rf_story_habit *habit)
{
	for (size_t i = 0; i < story->told->listed_count; i++) {
		int64_t local_us = rf_zone_to_local(story->input->zone, story->told->episodes[i].start_us);
		int64_t day = rf_floor_div(local_us, RF_DAY_US);
		int weekday = (int)((day % DAYS_IN_A_WEEK + DAYS_IN_A_WEEK + WEEKDAY_OF_DAY_0) % DAYS_IN_A_WEEK);
		int hour = (int)((local_us - day * RF_DAY_US) / RF_HOUR_US);
		habit->weekday = i == 0 || habit->weekday == weekday ? weekday : -1;
		habit->hour = i == 0 || habit->hour == hour ? hour : -1;
	}
}

static struct rf_story_habit find_habit(const rf_story *story, const struct rf_tally *seconds)
{
	const rf_zone *zone = story->input->zone;
	const struct rf_episode *told = story->told->chosen;
	int64_t window_s = MAX(rf_ceil_div(told->end_us - told->start_us, RF_SECOND_US), 1);
	g_auto(rf_tally) peaks = { 0 }, has_episode = { 0 }, other_peaks = { 0 };
	find_daily_peaks(zone, seconds, window_s, &peaks);
	for (const struct rf_episode *episode = story->told->episodes;
	     episode < story->told->episodes + story->told->listed_count; episode++)
		for (int64_t day = rf_zone_day(zone, episode->start_us); day <= rf_zone_day(zone, episode->end_us);
		     day++)
			rf_tally_add(&has_episode, day, 1);
	g_autoptr(GArray) days = rf_tally_entries(&peaks);
	int64_t other_days = 0;
	bool knows_all = (int64_t)story->told->listed_count == story->told->episode_count;
	for (guint i = 0; knows_all && i < days->len; i++) {
		struct rf_tally_entry day = g_array_index(days, struct rf_tally_entry, i);
		other_days += !rf_tally_get(&has_episode, day.key);
		rf_tally_add(&other_peaks, day.sum, !rf_tally_get(&has_episode, day.key));
	}
	struct rf_story_habit habit = { days->len,
					story->told->episode_days,
					-1,
					-1,
					window_s * RF_SECOND_US,
					key_at_rank(&other_peaks, (other_days + 1) / 2),
					key_at_rank(&other_peaks, other_days) };
	if (knows_all && habit.episode_days >= RF_HABIT_DAYS)
		find_pattern(story, &habit);
	return habit;
}

static void read_tallies(rf_story *story, const struct look *look, const struct rf_tally *tallies)
{
	const rf_trace *trace = story->input->trace;
	const struct rf_episode *episode = &look->told->episode;
	struct rf_story_detail *detail = &story->detail;
	detail->routes = list_sent(trace, RF_FIELD_ROUTE, &tallies[ROUTES]);
	detail->agents = list_sent(trace, RF_FIELD_AGENT, &tallies[AGENTS]);
	g_autoptr(GArray) tiers = list_sent(trace, RF_FIELD_TIER, &tallies[TIERS]);
	detail->logged_tier = tiers->len ? g_array_index(tiers, struct rf_sent, 0).name : NULL;
	detail->timeline = list_steps(look, &tallies[STEPS]);
	detail->step_us = look->steps.step_us;
	for (int64_t second = rf_floor_div(episode->start_us, RF_SECOND_US); second * RF_SECOND_US <= episode->end_us;
	     second++)
		detail->peak_second = MAX(detail->peak_second, rf_tally_get(&tallies[SECONDS], second));
	struct rf_story_retries *retries = &detail->retries;
	retries->median_wait_us = retries->sent_again
					  ? key_at_rank(&tallies[WAITS_MS], (retries->sent_again + 1) / 2) * RF_MS_US
					  : RF_ABSENT;
	if (!(rf_trace_summary(trace)->fields & RF_WITH(CALL)) || 2 * retries->opaque > retries->failed)
		retries->sent_again = RF_ABSENT;
	detail->habit = find_habit(story, &tallies[SECONDS]);
}

bool rf_story_find_detail(rf_story *story, GError **error)
{
	const struct rf_story_episode *told = rf_story_episode_at(story, 0);
	struct rf_span span = { told->episode.start_us, told->episode.end_us + 1 };
	struct look look = { told, rf_steps_over(story->input->zone, span, RF_SECOND_US, MOST_STEPS),
			     story->request.span.begin_us };
	struct rf_tally tallies[TALLIES] = { [SECONDS].dense = true };
	struct rf_pass pass = { .visit = visit_partition,
				.context = &look,
				.sums = &story->detail.retries,
				.sums_bytes = sizeof(story->detail.retries),
				.tallies = tallies,
				.tally_count = TALLIES };
	bool ran = rf_trials_pass((story->own ? story->own : story->all)->trials, pass, error);
	if (ran)
		read_tallies(story, &look, tallies);
	for (size_t i = 0; i < TALLIES; i++)
		rf_tally_clear(&tallies[i]);
	return ran;
}
