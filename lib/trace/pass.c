/*
 * Runs a pass: groups the rows by partition if need be, visits the partitions on worker threads, and merges the
 * workers' accumulators.
 */
#include "base/parallel.h"
#include "trace/internal.h"
#include "trace/order.h"
#include "trace/regrouping.h"

#include <stdatomic.h>

struct running_pass {
	const struct rf_pass *pass;
	const struct rf_grouping *grouping;
	GArray *tasks;
	atomic_uint next_task;
	pthread_mutex_t merge_lock;
};

static struct rf_visit visit_new(const struct rf_pass *pass)
{
	struct rf_visit visit = {
		.context = pass->context,
		.per_caller = pass->per_caller,
		.sums = g_malloc0(pass->sums_bytes),
		.maxima = g_malloc0(pass->maxima_bytes),
		.tallies = g_new0(struct rf_tally, pass->tally_count),
		.scratch = pass->scratch_new ? pass->scratch_new(pass->context) : NULL,
	};
	for (size_t i = 0; i < pass->tally_count; i++)
		visit.tallies[i].dense = pass->tallies[i].dense;
	return visit;
}

static void visit_clear(const struct rf_pass *pass, struct rf_visit *visit)
{
	if (pass->scratch_free)
		pass->scratch_free(visit->scratch);
	for (size_t i = 0; i < pass->tally_count; i++)
		rf_tally_clear(&visit->tallies[i]);
	g_free(visit->tallies);
	g_free(visit->sums);
	g_free(visit->maxima);
}

void rf_pass_merge(const struct rf_pass *pass, struct rf_visit *visit)
{
	int64_t *sums = pass->sums, *maxima = pass->maxima;
	const int64_t *own_sums = visit->sums, *own_maxima = visit->maxima;
	/* Most bins of a histogram stay empty, and a page that is never written takes no memory. */
	for (size_t i = 0; i < pass->sums_bytes / sizeof(*sums); i++)
		if (own_sums[i])
			sums[i] = rf_add_saturating(sums[i], own_sums[i]);
	for (size_t i = 0; i < pass->maxima_bytes / sizeof(*maxima); i++)
		maxima[i] = MAX(maxima[i], own_maxima[i]);
	for (size_t i = 0; i < pass->tally_count; i++) {
		if (pass->tallies[i].slots) {
			rf_tally_merge(&pass->tallies[i], &visit->tallies[i]);
		} else {
			pass->tallies[i] = visit->tallies[i];
			visit->tallies[i] = (struct rf_tally){ 0 };
		}
	}
}

static void visit_tasks(void *context, G_GNUC_UNUSED unsigned worker)
{
	struct running_pass *running = context;
	const struct rf_pass *pass = running->pass;
	g_autoptr(rf_cursor) cursor = rf_cursor_new(running->grouping);
	/* Another worker may already be merging into the tallies that visit_new() reads. */
	pthread_mutex_lock(&running->merge_lock);
	struct rf_visit visit = visit_new(pass);
	pthread_mutex_unlock(&running->merge_lock);
	for (unsigned index; (index = running->next_task++) < running->tasks->len;) {
		struct rf_task task = g_array_index(running->tasks, struct rf_task, index);
		for (uint32_t partition = task.first; partition < task.end; partition++) {
			if (running->grouping->partition_rows[partition] == 0)
				continue;
			rf_cursor_open(cursor, task, partition);
			pass->visit(&visit, cursor);
		}
	}
	pthread_mutex_lock(&running->merge_lock);
	rf_pass_merge(pass, &visit);
	pthread_mutex_unlock(&running->merge_lock);
	visit_clear(pass, &visit);
}

static bool is_grouped_by(const struct rf_grouping *grouping, const uint32_t *partition_of)
{
	if (!grouping->partition_of || !partition_of)
		return grouping->partition_of == partition_of;
	return memcmp(grouping->partition_of, partition_of, grouping->partition_count * sizeof(*partition_of)) == 0;
}

bool rf_trace_keeps_groupings(const rf_trace *trace)
{
	int64_t row_bytes = (int64_t)(RF_KEPT_GROUPINGS * rf_row_bytes(trace->summary.fields) + RF_ORDER_BYTES_PER_ROW);
	int64_t caller_bytes = RF_KEPT_GROUPINGS * (sizeof(int64_t) + 2 * sizeof(uint32_t));
	return !trace->exchange.run &&
	       trace->summary.requests * row_bytes + trace->summary.caller_count * caller_bytes <=
		       trace->resources.memory_bytes / 100 * RF_GROUPING_PERCENT;
}

/* Puts the grouping first among the trace's. A new one replaces the one that has been unused for longest. */
static void group_by(rf_trace *trace, const uint32_t *partition_of, rf_fields unread)
{
	struct rf_grouping **groupings = trace->groupings;
	size_t last = rf_trace_keeps_groupings(trace) ? RF_KEPT_GROUPINGS - 1 : 0, index = 0;
	while (index < last && groupings[index] && !is_grouped_by(groupings[index], partition_of))
		index++;
	struct rf_grouping *grouping = groupings[index];
	if (!grouping || !is_grouped_by(grouping, partition_of) || (grouping->unread & ~unread)) {
		rf_grouping_free(grouping);
		grouping = rf_grouping_new(&trace->segments, &trace->summary, partition_of, unread, trace->resources);
	}
	for (; index > 0; index--)
		groupings[index] = groupings[index - 1];
	groupings[0] = grouping;
}

static bool check_spills(const rf_trace *trace, GError **error)
{
	return rf_spill_check(trace->segments.spill, error) && rf_spill_check(trace->groupings[0]->spill, error);
}

bool rf_trace_run_local(rf_trace *trace, const struct rf_pass *pass, GError **error)
{
	group_by(trace, pass->partition_of, pass->unread);
	if (!check_spills(trace, error))
		return false;
	g_autoptr(GArray) tasks = rf_grouping_tasks(trace->groupings[0]);
	struct running_pass running = { pass, trace->groupings[0], tasks, .merge_lock = PTHREAD_MUTEX_INITIALIZER };
	rf_parallel(MIN(trace->resources.threads, tasks->len), visit_tasks, &running);
	return check_spills(trace, error);
}

bool rf_trace_run(rf_trace *trace, const struct rf_pass *pass, GError **error)
{
	if (trace->exchange.run)
		return trace->exchange.run(trace->exchange.context, trace, pass, error);
	return rf_trace_run_local(trace, pass, error);
}
