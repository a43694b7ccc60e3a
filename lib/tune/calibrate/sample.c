/* Takes a bounded sample of the refused keys' requests, so that the search for a limit is as quick on any log. */
#include "tune/calibrate/sample.h"
#include "trace/pass.h"

#define MOST_KEYS 12
#define MOST_REQUESTS 120000
#define MOST_BEFORE 50000 /* a key's requests before its first refusal: a larger quota cannot be seen */
#define MOST_AFTER 5000
#define MOST_AFTER_WITH_COSTS 20000 /* of all keys together: a second limit may first refuse much later */
#define NEIGHBOURS 16 /* on each side: the admitted requests from which a refused one's cost is guessed */

struct refusals {
	int64_t count, first_row, rows;
};

/* For each sampled key, this has its partition and the first of its rows to take. */
struct sampled_runs {
	const rf_sample *sample;
	struct rf_unit_columns columns;
	uint32_t partitions[MOST_KEYS];
	int64_t first_rows[MOST_KEYS];
};

void rf_sample_free(rf_sample *sample)
{
	if (!sample)
		return;
	g_free(sample->requests);
	g_free(sample->key_begin);
	g_free(sample);
}

/* A partition's number is the id of one of its callers, even when all are one key, so it can use that entry. */
static void count_refusals(const struct rf_visit *visit, rf_cursor *cursor)
{
	struct refusals *refusals = (struct refusals *)visit->per_caller + rf_cursor_partition(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++, refusals->rows++)
			if (rf_logged_as_refused(block->logged[row]) && refusals->count++ == 0)
				refusals->first_row = refusals->rows;
}

static void copy_run(rf_cursor *cursor, const struct rf_unit_columns *columns, int64_t skipped,
		     struct rf_sampled_request *to, const struct rf_sampled_request *end)
{
	for (const struct rf_block *block; to < end && (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count && to < end; row++)
			if (skipped-- <= 0)
				*to++ = rf_sampled_request_at(columns, block, row);
}

/* Each slot is written once and is zero elsewhere, so merging by sums assembles the sample. */
static void copy_runs(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct sampled_runs *runs = visit->context;
	const size_t *begin = runs->sample->key_begin;
	struct rf_sampled_request *requests = visit->sums;
	for (size_t key = 0; key < runs->sample->key_count; key++)
		if (runs->partitions[key] == rf_cursor_partition(cursor))
			copy_run(cursor, &runs->columns, runs->first_rows[key], requests + begin[key],
				 requests + begin[key + 1]);
}

static void choose_runs(struct sampled_runs *runs, rf_sample *sample, rf_trace *trace, struct refusals *refusals)
{
	const uint32_t *order = rf_trace_busiest_first(trace);
	int64_t refused_keys = 0, most_after = MOST_AFTER;
	for (uint32_t i = 0; i < rf_trace_summary(trace)->caller_count; i++)
		refused_keys += refusals[i].count > 0;
	if (sample->units != RF_UNIT_BIT(RF_UNIT_REQUESTS))
		most_after = MAX(most_after, MOST_AFTER_WITH_COSTS / MAX(refused_keys, 1));
	while (sample->key_count < MOST_KEYS) {
		struct refusals *most = &refusals[order[0]];
		for (uint32_t i = 1; i < rf_trace_summary(trace)->caller_count; i++)
			most = refusals[order[i]].count > most->count ? &refusals[order[i]] : most;
		int64_t before = MIN(most->first_row, MOST_BEFORE),
			after = MIN(most->rows - most->first_row, most_after);
		size_t key = sample->key_count, end = sample->key_begin[key] + (size_t)(before + after);
		if (most->count == 0 || end > MOST_REQUESTS)
			return;
		runs->partitions[key] = (uint32_t)(most - refusals);
		runs->first_rows[key] = most->first_row - before;
		sample->key_begin[++sample->key_count] = end;
		most->count = 0;
	}
}

static int admitted_first(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct rf_sampled_request *first = a, *second = b;
	if (first->arrival_us != second->arrival_us)
		return first->arrival_us < second->arrival_us ? -1 : 1;
	return (int)(first->refused - second->refused);
}

/* Whole seconds do not tell which requests came first, only how many passed. */
static void order_ties(rf_sample *sample)
{
	for (size_t key = 0; key < sample->key_count; key++)
		g_qsort_with_data(sample->requests + sample->key_begin[key],
				  (int)(sample->key_begin[key + 1] - sample->key_begin[key]),
				  sizeof(struct rf_sampled_request), admitted_first, NULL);
}

struct caller_run {
	size_t begin, count;
	int64_t refusals, first_index;
};

static int by_caller(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return RF_COMPARE(((const struct rf_sampled_request *)a)->caller,
			  ((const struct rf_sampled_request *)b)->caller);
}

static int most_refused_first(const void *a, const void *b)
{
	const struct caller_run *first = a, *second = b;
	return first->refusals != second->refusals ? RF_COMPARE(second->refusals, first->refusals)
						   : RF_COMPARE(first->first_index, second->first_index);
}

rf_sample *rf_sample_by_caller(const rf_sample *sample)
{
	size_t length = rf_sample_length(sample);
	g_autofree struct rf_sampled_request *sorted = g_memdup2(sample->requests, length * sizeof(*sorted));
	g_qsort_with_data(sorted, (int)length, sizeof(*sorted), by_caller, NULL);
	g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct caller_run));
	for (size_t i = 0; i < length;) {
		struct caller_run run = { i, .first_index = sorted[i].index };
		for (; i < length && sorted[i].caller == sorted[run.begin].caller; i++, run.count++)
			run.refusals += sorted[i].refused;
		g_array_append_val(runs, run);
	}
	g_array_sort(runs, most_refused_first);
	rf_sample *grouped = g_memdup2(sample, sizeof(*sample));
	grouped->as_one_key = false;
	grouped->requests = g_new(struct rf_sampled_request, length);
	grouped->key_count = runs->len;
	grouped->key_begin = g_new0(size_t, runs->len + 1);
	for (guint key = 0; key < runs->len; key++) {
		struct caller_run run = g_array_index(runs, struct caller_run, key);
		memcpy(grouped->requests + grouped->key_begin[key], sorted + run.begin, run.count * sizeof(*sorted));
		grouped->key_begin[key + 1] = grouped->key_begin[key] + run.count;
	}
	return grouped;
}

/* Guesses for one caller's requests, and writes to `to` by index. A caller that is seldom admitted gets `largest`. */
static void guess_for_caller(const struct rf_sampled_request *requests, size_t count, enum rf_fit_unit unit,
			     int64_t largest, struct rf_sampled_request *to)
{
	g_autofree int64_t *admitted = g_new(int64_t, count);
	size_t admitted_count = 0;
	for (size_t i = 0; i < count; i++)
		if (!requests[i].refused)
			admitted[admitted_count++] = requests[i].costs[unit];
	for (size_t i = 0, before = 0; i < count; before += !requests[i++].refused) {
		if (!(requests[i].guessed & RF_UNIT_BIT(unit)))
			continue;
		int64_t guess = admitted_count < NEIGHBOURS ? largest : 0;
		for (size_t near = before - MIN(before, NEIGHBOURS); near < MIN(before + NEIGHBOURS, admitted_count);
		     near++)
			guess = MAX(guess, admitted[near]);
		to[requests[i].index].costs[unit] = MAX(guess, requests[i].costs[unit]);
	}
}

static void guess_costs(rf_sample *sample)
{
	int64_t largest[RF_UNITS] = { 0 };
	for (size_t i = 0; i < rf_sample_length(sample); i++) {
		sample->requests[i].index = (int64_t)i;
		sample->guessed_units |= (unsigned)sample->requests[i].guessed;
		for (enum rf_fit_unit unit = 0; unit < RF_UNITS; unit++)
			largest[unit] = MAX(largest[unit], sample->requests[i].costs[unit]);
	}
	g_autoptr(rf_sample) callers = sample->guessed_units ? rf_sample_by_caller(sample) : NULL;
	for (size_t key = 0; callers && key < callers->key_count; key++)
		for (enum rf_fit_unit unit = 0; unit < RF_UNITS; unit++)
			guess_for_caller(callers->requests + callers->key_begin[key],
					 callers->key_begin[key + 1] - callers->key_begin[key], unit, largest[unit],
					 sample->requests);
}

/* A logged cost is often the sum of the tokens, and need not be searched twice. */
static void drop_repeated_units(rf_sample *sample)
{
	for (enum rf_fit_unit unit = RF_UNIT_LOGGED + 1; unit < RF_UNITS; unit++) {
		bool same = sample->units & RF_UNIT_BIT(RF_UNIT_LOGGED);
		for (size_t i = 0; same && i < rf_sample_length(sample); i++)
			same = sample->requests[i].costs[unit] == sample->requests[i].costs[RF_UNIT_LOGGED];
		sample->units &= same ? ~RF_UNIT_BIT(unit) : ~0U;
	}
}

rf_sample *rf_sample_take(rf_caller_facts *facts, bool as_one_key, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	g_autofree uint32_t *one_partition = as_one_key ? g_new0(uint32_t, summary->caller_count) : NULL;
	g_autofree struct refusals *refusals = g_new0(struct refusals, summary->caller_count);
	struct rf_pass counting = { count_refusals, NULL, one_partition, refusals, sizeof(*refusals) };
	if (!rf_trace_run(input->trace, &counting, error))
		return NULL;

	g_autoptr(rf_sample) sample = g_new0(rf_sample, 1);
	sample->resolution_us = input->resolution_us;
	sample->has_durations = summary->fields & RF_WITH(DURATION);
	sample->as_one_key = as_one_key;
	sample->key_begin = g_new0(size_t, MOST_KEYS + 1);
	struct sampled_runs runs = { sample, rf_unit_columns_of(input->trace) };
	sample->units = runs.columns.units;
	choose_runs(&runs, sample, input->trace, refusals);
	size_t count = rf_sample_length(sample);
	sample->requests = g_new0(struct rf_sampled_request, count);
	struct rf_pass copying = { copy_runs, &runs, one_partition, .sums = sample->requests,
				   .sums_bytes = count * sizeof(struct rf_sampled_request) };
	if (count > 0 && !rf_trace_run(input->trace, &copying, error))
		return NULL;
	if (input->resolution_us >= RF_SECOND_US)
		order_ties(sample);
	drop_repeated_units(sample);
	guess_costs(sample);
	return g_steal_pointer(&sample);
}
