/*
 * Measures the loads. A caller is read once for its days' counts and signs, once more for storms if enough of its
 * requests failed, and then under a bucket of every round size at once.
 */
#include "tune/screen/loads.h"

#include "containers/peak_counter.h"
#include "replay/grid/simd_buckets.h"
#include "tune/screen/signs.h"

#define STORM_MINUTE_REPEATS 20

/* The pass's tallies, all by caller-day. The signs follow them. */
enum { REQUESTS, PACKED, SIGNS };

/* One day of the caller that is being read. */
struct day {
	struct rf_load load;
	struct rf_span span;
	struct rf_signs signs;
	int64_t cost, repeated_cost, failures;
	int64_t peak_requests, peak_cost; /* in a calendar minute */
};

struct job {
	const rf_input *input;
	const struct rf_load_request *request;
	bool has_costs;
	struct rf_simd_bucket buckets[RF_ROUND_RANKS];
	int bucket_count;
};

struct scratch {
	const struct job *job;
	rf_feed *feed;
	GArray *days; /* struct day */
	struct rf_recent_calls recent_calls;
	struct rf_simd_buckets *simd;
	int64_t arrival_us[RF_BLOCK_ROWS], costs[RF_BLOCK_ROWS];
};

/* Consecutive rows of a block, all on one day. */
struct slice {
	const struct rf_block *block;
	size_t begin, end;
	guint day_count; /* so far, so the slice is on the last of them */
};

static struct day *day_at(const struct scratch *scratch, guint index)
{
	return &g_array_index(scratch->days, struct day, index);
}

static void add_day(struct scratch *scratch, uint32_t caller, int64_t now_us)
{
	const rf_zone *zone = scratch->job->input->zone;
	int64_t number = rf_zone_day(zone, now_us);
	struct day day = { { caller, (int32_t)number }, rf_day_span(zone, number) };
	day.span.end_us = CLAMP(day.span.end_us, now_us + 1, scratch->job->request->span.end_us);
	g_array_append_val(scratch->days, day);
}

/* Returns the day of the next slice, or NULL at the end. Start with a zeroed slice. The first reading adds the days. */
static struct day *next_slice(struct scratch *scratch, rf_cursor *cursor, struct slice *slice)
{
	const struct rf_load_request *request = scratch->job->request;
	if (!slice->block)
		rf_feed_start(scratch->feed, cursor, &request->demand, (struct rf_fills){ 0 });
	while (!slice->block || slice->end == slice->block->count) {
		if (!(slice->block = rf_feed_next(scratch->feed)))
			return NULL;
		for (slice->end = 0;
		     slice->end < slice->block->count && slice->block->arrival_us[slice->end] < request->span.begin_us;)
			slice->end++;
	}
	const int64_t *arrival_us = slice->block->arrival_us;
	slice->begin = slice->end;
	if (arrival_us[slice->begin] >= request->span.end_us)
		return NULL;
	if (!slice->day_count || arrival_us[slice->begin] >= day_at(scratch, slice->day_count - 1)->span.end_us)
		if (slice->day_count++ == scratch->days->len)
			add_day(scratch, slice->block->caller, arrival_us[slice->begin]);
	struct day *day = day_at(scratch, slice->day_count - 1);
	while (slice->end < slice->block->count && arrival_us[slice->end] < day->span.end_us)
		slice->end++;
	return day;
}

static int64_t cost_at(const struct job *job, const struct rf_block *block, size_t row)
{
	return job->has_costs && block->cost ? MAX(block->cost[row], 0) : 0;
}

/* What is counted while one day is read. */
struct day_counters {
	struct rf_peak_counter requests, cost;
	struct rf_id_walk walk;
};

static struct day_counters day_counters(void)
{
	return (struct day_counters){ rf_peak_counter_of(RF_MINUTE_US), rf_peak_counter_of(RF_MINUTE_US) };
}

static void count_slice(const struct job *job, const struct slice *slice, struct day *day,
			struct day_counters *counters)
{
	const struct rf_block *block = slice->block;
	if (!day->load.requests)
		day->load.first_hour = (uint8_t)((block->arrival_us[slice->begin] - day->span.begin_us) / RF_HOUR_US);
	day->load.last_hour = (uint8_t)((block->arrival_us[slice->end - 1] - day->span.begin_us) / RF_HOUR_US);
	day->load.requests += (int64_t)(slice->end - slice->begin);
	for (size_t row = slice->begin; row < slice->end; row++) {
		rf_peak_counter_add(&counters->requests, block->arrival_us[row], 1);
		day->signs.client_errors += rf_is_client_error(block, row);
		day->failures += rf_invites_repeat(block, row);
		if (block->resource && block->resource[row] >> RF_RESOURCE_ID_SHIFT)
			rf_id_walk_add(&counters->walk, block->resource[row] >> RF_RESOURCE_ID_SHIFT);
		if (job->has_costs) {
			rf_peak_counter_add(&counters->cost, block->arrival_us[row], cost_at(job, block, row));
			day->cost = rf_add_saturating(day->cost, cost_at(job, block, row));
		}
	}
}

static void finish_day(struct day *day, struct day_counters *counters)
{
	day->peak_requests = counters->requests.peak;
	day->peak_cost = counters->cost.peak;
	day->load.peak_minute = (int16_t)(MAX(counters->requests.peak_begin_us - day->span.begin_us, 0) / RF_MINUTE_US);
	if (!rf_is_mostly_errors(day->signs.client_errors, day->load.requests))
		day->signs.client_errors = 0;
	if (rf_id_walk_finish(&counters->walk, day->load.requests)) {
		day->signs.walk_steps = counters->walk.steps;
		day->signs.least_id = counters->walk.least_id - 1;
		day->signs.most_id = counters->walk.most_id - 1;
	}
	*counters = day_counters();
}

/* Returns whether some day has enough failures for a storm. */
static bool count_days(struct scratch *scratch, rf_cursor *cursor)
{
	struct day_counters counters = day_counters();
	struct slice slice = { 0 };
	guint open = 0;
	bool may_storm = false;
	g_array_set_size(scratch->days, 0);
	for (struct day *day; (day = next_slice(scratch, cursor, &slice));) {
		if (open + 1 < slice.day_count)
			finish_day(day_at(scratch, open++), &counters);
		count_slice(scratch->job, &slice, day, &counters);
		may_storm |= day->failures >= STORM_MINUTE_REPEATS;
	}
	if (scratch->days->len)
		finish_day(day_at(scratch, open), &counters);
	return may_storm;
}

static void find_storms(struct scratch *scratch, rf_cursor *cursor)
{
	struct rf_peak_counter minutes = rf_peak_counter_of(RF_MINUTE_US);
	struct slice slice = { 0 };
	rf_recent_calls_clear(&scratch->recent_calls);
	for (struct day *day; (day = next_slice(scratch, cursor, &slice));) {
		for (size_t row = slice.begin; day->failures >= STORM_MINUTE_REPEATS && row < slice.end; row++) {
			if (!rf_is_repeat(&scratch->recent_calls, slice.block, row))
				continue;
			day->signs.repeats++;
			day->repeated_cost =
				rf_add_saturating(day->repeated_cost, cost_at(scratch->job, slice.block, row));
			rf_peak_counter_add(&minutes, slice.block->arrival_us[row], 1);
			if (minutes.count < STORM_MINUTE_REPEATS)
				continue;
			if (!day->signs.storm_end_us)
				day->signs.storm_begin_us = minutes.end_us - RF_MINUTE_US;
			day->signs.storm_end_us = minutes.end_us;
		}
	}
	for (guint index = 0; index < scratch->days->len; index++)
		if (!day_at(scratch, index)->signs.storm_end_us)
			day_at(scratch, index)->signs.repeats = day_at(scratch, index)->repeated_cost = 0;
}

static int64_t allowed_refusals(const struct job *job, const struct day *day)
{
	return rf_allowed_refusals(job->request->targets, day->load.requests - day->signs.repeats);
}

static void note_minute_need(const struct scratch *scratch, struct day *day, enum rf_need_kind kind)
{
	int64_t allowed = allowed_refusals(scratch->job, day);
	for (size_t lane = 0; lane < scratch->simd->count; lane++) {
		if (scratch->simd->refused[lane] > allowed)
			day->load.need_ranks[kind] = (uint8_t)(lane + 1);
		scratch->simd->refused[lane] = 0;
	}
}

static void feed_buckets(struct scratch *scratch, const struct slice *slice, const struct day *day, bool by_cost)
{
	if (!by_cost && !day->signs.repeats) {
		rf_simd_buckets_run(scratch->simd, slice->block->arrival_us + slice->begin, NULL,
				    slice->end - slice->begin);
		return;
	}
	size_t count = 0;
	for (size_t row = slice->begin; row < slice->end; row++) {
		scratch->arrival_us[count] = slice->block->arrival_us[row];
		scratch->costs[count] = cost_at(scratch->job, slice->block, row);
		count += !(day->signs.repeats && rf_is_repeat(&scratch->recent_calls, slice->block, row));
	}
	rf_simd_buckets_run(scratch->simd, scratch->arrival_us, by_cost ? scratch->costs : NULL, count);
}

/* A bucket that holds two of the busiest calendar minutes refuses nothing, so only smaller ones are tried. */
static void find_minute_needs(struct scratch *scratch, rf_cursor *cursor, enum rf_need_kind kind)
{
	int64_t peak = 0;
	bool by_cost = kind == RF_NEED_MINUTE_COST, may_fail = false;
	for (guint index = 0; index < scratch->days->len; index++) {
		const struct day *day = day_at(scratch, index);
		peak = MAX(peak, by_cost ? day->peak_cost : day->peak_requests);
		may_fail |= day->load.need_ranks[kind + 1] > 0;
	}
	if (!may_fail)
		return;
	rf_simd_buckets_start(scratch->simd, RF_SIMD_BUCKETS_REFUSED);
	int count = MIN(rf_round_rank(rf_add_saturating(peak, peak)), scratch->job->bucket_count);
	for (int rank = 0; rank < count; rank++)
		rf_simd_buckets_add(scratch->simd, &scratch->job->buckets[rank], rank);
	rf_recent_calls_clear(&scratch->recent_calls);
	struct slice slice = { 0 };
	struct day *open = day_at(scratch, 0);
	for (struct day *day; (day = next_slice(scratch, cursor, &slice)); open = day) {
		if (day != open)
			note_minute_need(scratch, open, kind);
		feed_buckets(scratch, &slice, day, by_cost);
	}
	note_minute_need(scratch, open, kind);
}

/* A byte for each rank and each hour, and above them the peak's minute and whether there are signs. */
static int64_t pack(const struct rf_load *load)
{
	int64_t word =
		((load->peak_minute * INT64_C(2) + load->has_signs) << 8 | load->first_hour) << 8 | load->last_hour;
	for (int kind = RF_NEED_KINDS; kind-- > 0;)
		word = word << 8 | load->need_ranks[kind];
	return word;
}

static void unpack(int64_t word, struct rf_load *load)
{
	for (int kind = 0; kind < RF_NEED_KINDS; kind++, word >>= 8)
		load->need_ranks[kind] = (uint8_t)word;
	load->last_hour = (uint8_t)word;
	load->first_hour = (uint8_t)(word >> 8);
	word >>= 16;
	load->has_signs = word % 2;
	load->peak_minute = (int16_t)(word / 2);
}

static void keep_day(const struct rf_visit *visit, struct day *day)
{
	struct rf_load *load = &day->load;
	load->has_signs = day->signs.client_errors || day->signs.repeats || day->signs.walk_steps;
	if (!load->has_signs && memcmp(load->need_ranks, (uint8_t[RF_NEED_KINDS]){ 0 }, RF_NEED_KINDS) == 0) {
		struct rf_quiet_days *quiet = (struct rf_quiet_days *)visit->per_caller + load->caller;
		if (quiet->count < RF_QUIET_DAYS)
			quiet->days[quiet->count++] = load->day;
		return;
	}
	int64_t key = rf_caller_day_key(load->caller, load->day), words[RF_SIGN_WORDS];
	rf_tally_add(&visit->tallies[REQUESTS], key, load->requests);
	rf_tally_add(&visit->tallies[PACKED], key, pack(load));
	memcpy(words, &day->signs, sizeof(words));
	for (size_t word = 0; load->has_signs && word < RF_SIGN_WORDS; word++)
		rf_tally_add(&visit->tallies[SIGNS + word], key, words[word]);
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct job *job = visit->context;
	struct scratch *scratch = visit->scratch;
	if (count_days(scratch, cursor) && job->request->finds_storms &&
	    !job->request->kept[rf_cursor_partition(cursor)])
		find_storms(scratch, cursor);
	for (guint index = 0; index < scratch->days->len; index++) {
		struct day *day = day_at(scratch, index);
		day->load.need_ranks[RF_NEED_DAY] =
			(uint8_t)rf_round_rank(day->load.requests - day->signs.repeats - allowed_refusals(job, day));
		day->load.need_ranks[RF_NEED_DAY_COST] = (uint8_t)rf_round_rank(day->cost - day->repeated_cost);
	}
	find_minute_needs(scratch, cursor, RF_NEED_MINUTE);
	find_minute_needs(scratch, cursor, RF_NEED_MINUTE_COST);
	for (guint index = 0; index < scratch->days->len; index++)
		keep_day(visit, day_at(scratch, index));
}

static void *new_scratch(const void *context)
{
	struct scratch *scratch = g_new0(struct scratch, 1);
	scratch->job = context;
	scratch->feed = rf_feed_new(scratch->job->input->trace);
	scratch->days = g_array_new(false, false, sizeof(struct day));
	scratch->simd = rf_simd_buckets_new(RF_ROUND_RANKS, rf_simd_buckets_best());
	g_assert(scratch->simd);
	return scratch;
}

static void free_scratch(void *data)
{
	struct scratch *scratch = data;
	rf_feed_free(scratch->feed);
	g_array_unref(scratch->days);
	rf_recent_calls_clear(&scratch->recent_calls);
	free(scratch->simd);
	g_free(scratch);
}

static void collect(rf_loads *loads, struct rf_tally *tallies)
{
	g_autoptr(GArray) entries = rf_tally_entries(&tallies[REQUESTS]);
	for (guint index = 0; index < entries->len; index++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, index);
		struct rf_load load = { rf_caller_of_key(entry.key), (int32_t)rf_day_of_key(entry.key), entry.sum };
		unpack(rf_tally_get(&tallies[PACKED], entry.key), &load);
		g_array_append_val(loads->all, load);
		loads->first_of[load.caller + 1]++;
	}
	for (uint32_t caller = 0; caller < loads->caller_count; caller++)
		loads->first_of[caller + 1] += loads->first_of[caller];
}

rf_loads *rf_loads_new(const rf_input *input, const struct rf_load_request *request, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct job job = { input, request, request->with_costs && (summary->fields & RF_WITH(COST)) };
	while (job.bucket_count < RF_ROUND_RANKS - 1 &&
	       rf_simd_bucket_init(&job.buckets[job.bucket_count], rf_round_at(job.bucket_count), RF_MINUTE_US,
				   rf_round_at(job.bucket_count)))
		job.bucket_count++;
	rf_loads *loads = g_new(rf_loads, 1);
	*loads = (rf_loads){ summary->caller_count, g_array_new(false, false, sizeof(struct rf_load)),
			     g_new0(uint32_t, summary->caller_count + (size_t)1),
			     g_new0(struct rf_quiet_days, summary->caller_count), .has_costs = job.has_costs };
	loads->first_minute =
		rf_zone_to_local(input->zone, MAX(summary->first_us, request->span.begin_us)) / RF_MINUTE_US;
	loads->end_minute =
		rf_zone_to_local(input->zone, MIN(summary->last_us, request->span.end_us)) / RF_MINUTE_US + 1;
	struct rf_tally tallies[SIGNS + RF_SIGN_WORDS] = { 0 };
	struct rf_pass pass = { .visit = visit_caller,
				.context = &job,
				.per_caller = loads->quiet,
				.per_caller_bytes = sizeof(struct rf_quiet_days),
				.tallies = tallies,
				.tally_count = G_N_ELEMENTS(tallies),
				.scratch_new = new_scratch,
				.scratch_free = free_scratch };
	bool done = rf_trace_run(input->trace, &pass, error);
	if (done)
		collect(loads, tallies);
	rf_tally_clear(&tallies[REQUESTS]);
	rf_tally_clear(&tallies[PACKED]);
	memcpy(loads->signs, tallies + SIGNS, sizeof(loads->signs));
	if (!done)
		g_clear_pointer(&loads, rf_loads_free);
	return loads;
}

void rf_loads_free(rf_loads *loads)
{
	if (!loads)
		return;
	g_array_unref(loads->all);
	g_free(loads->first_of);
	g_free(loads->quiet);
	for (size_t word = 0; word < RF_SIGN_WORDS; word++)
		rf_tally_clear(&loads->signs[word]);
	g_free(loads);
}

struct rf_signs rf_load_signs(const rf_loads *loads, const struct rf_load *load)
{
	int64_t words[RF_SIGN_WORDS] = { 0 };
	for (size_t word = 0; load->has_signs && word < RF_SIGN_WORDS; word++)
		words[word] = rf_tally_get(&loads->signs[word], rf_caller_day_key(load->caller, load->day));
	struct rf_signs signs;
	memcpy(&signs, words, sizeof(signs));
	return signs;
}
