/* Takes a bounded sample of the refused keys' requests, so that the search for a limit is as quick on any log. */
#include "tune/calibrate/sample.h"
#include "trace/pass.h"

#define MOST_REQUESTS 120000
#define MOST_BEFORE 50000 /* a key's requests before its first refusal: a larger quota cannot be seen */
#define MOST_AFTER 5000

struct refusals {
	int64_t count, first_row, rows;
};

/* For each sampled key, this has its partition and the first of its rows to take. */
struct sampled_runs {
	const rf_sample *sample;
	const rf_medians *costs; /* NULL if the log has none */
	uint32_t partitions[RF_MOST_SAMPLED_KEYS];
	int64_t first_rows[RF_MOST_SAMPLED_KEYS];
};

void rf_sample_free(rf_sample *sample)
{
	if (sample)
		g_free(sample->requests);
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

static void copy_run(rf_cursor *cursor, const rf_medians *costs, int64_t skipped, struct rf_sampled_request *to,
		     const struct rf_sampled_request *end)
{
	for (const struct rf_block *block; to < end && (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count && to < end; row++) {
			if (skipped-- > 0)
				continue;
			int64_t cost = costs ? rf_logged_or_median(costs, block, row) : RF_ABSENT;
			*to++ = (struct rf_sampled_request){
				.arrival_us = block->arrival_us[row],
				.cost = cost != RF_ABSENT ? MIN(cost, RF_MOST_COUNT) : 1,
				.duration_us = block->duration_us ? MAX(block->duration_us[row], 0) : 0,
				.refused = rf_logged_as_refused(block->logged[row]),
			};
		}
	}
}

/* Each slot is written once and is zero elsewhere, so merging by sums assembles the sample. */
static void copy_runs(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct sampled_runs *runs = visit->context;
	const size_t *begin = runs->sample->key_begin;
	struct rf_sampled_request *requests = visit->sums;
	for (size_t key = 0; key < runs->sample->key_count; key++)
		if (runs->partitions[key] == rf_cursor_partition(cursor))
			copy_run(cursor, runs->costs, runs->first_rows[key], requests + begin[key],
				 requests + begin[key + 1]);
}

static void choose_runs(struct sampled_runs *runs, rf_sample *sample, rf_trace *trace, struct refusals *refusals)
{
	const uint32_t *order = rf_trace_busiest_first(trace);
	while (sample->key_count < RF_MOST_SAMPLED_KEYS) {
		struct refusals *most = &refusals[order[0]];
		for (uint32_t i = 1; i < rf_trace_summary(trace)->caller_count; i++)
			most = refusals[order[i]].count > most->count ? &refusals[order[i]] : most;
		int64_t before = MIN(most->first_row, MOST_BEFORE),
			after = MIN(most->rows - most->first_row, MOST_AFTER);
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
	sample->has_costs = summary->fields & RF_WITH(COST);
	sample->has_durations = summary->fields & RF_WITH(DURATION);
	struct sampled_runs runs = { sample };
	if (sample->has_costs && !(runs.costs = rf_caller_facts_medians(facts, RF_FIELD_COST, error)))
		return NULL;
	choose_runs(&runs, sample, input->trace, refusals);
	size_t count = sample->key_begin[sample->key_count];
	sample->requests = g_new0(struct rf_sampled_request, count);
	struct rf_pass copying = { copy_runs, &runs, one_partition, .sums = sample->requests,
				   .sums_bytes = count * sizeof(struct rf_sampled_request) };
	if (count > 0 && !rf_trace_run(input->trace, &copying, error))
		return NULL;
	if (input->resolution_us >= RF_SECOND_US)
		order_ties(sample);
	return g_steal_pointer(&sample);
}
