/* Groups a trace's rows: a parallel counting sort by partition, and then a sort of each partition by time. */
#include "trace/grouping.h"

#include "base/parallel.h"
#include "trace/order.h"

#include <stdatomic.h>
#include <string.h>

#define TASK_ROWS 32768
#define PREFETCH_ROWS 32

/*
 * Builds one run by a counting sort. Each worker takes a slice of the segments and writes to its own range within every
 * partition, so rows stay in input order.
 */
struct run_builder {
	struct rf_grouping *grouping;
	const struct rf_segments *segments;
	size_t first_segment, segment_count;
	unsigned slice_count;
	uint32_t *next_rows; /* by slice and partition: first how many rows, then where the next one goes */
	GArray *tasks;
	atomic_uint next_task;
};

static size_t slice_start(const struct run_builder *builder, unsigned slice)
{
	return builder->first_segment + builder->segment_count * slice / builder->slice_count;
}

static uint32_t partition_of_caller(const struct rf_grouping *grouping, uint32_t caller)
{
	return grouping->partition_of ? grouping->partition_of[caller] : caller;
}

static void count_slice(void *context, unsigned slice)
{
	const struct run_builder *builder = context;
	uint32_t *counts = builder->next_rows + (size_t)slice * builder->grouping->partition_count;
	uint32_t buffer[RF_BLOCK_ROWS];
	size_t share_bytes = builder->grouping->pages.bytes / builder->slice_count;
	rf_pages_populate(builder->grouping->pages, slice * share_bytes, share_bytes);
	for (size_t index = slice_start(builder, slice); index < slice_start(builder, slice + 1); index++) {
		struct rf_block block = rf_segment_read(builder->segments, index, RF_WITH(CALLER), buffer);
		for (size_t row = 0; row < block.count; row++)
			counts[partition_of_caller(builder->grouping, block.callers[row])]++;
	}
}

static void counts_to_offsets(struct run_builder *builder)
{
	struct rf_grouping *grouping = builder->grouping;
	uint32_t total = 0;
	for (uint32_t partition = 0; partition < grouping->partition_count; partition++) {
		grouping->starts[partition] = total;
		for (size_t slice = 0; slice < builder->slice_count; slice++) {
			uint32_t *next_row = &builder->next_rows[slice * grouping->partition_count + partition];
			uint32_t count = *next_row;
			*next_row = total;
			total += count;
		}
	}
	grouping->starts[grouping->partition_count] = total;
	grouping->rows.count = total;
}

static inline void scatter(char *to, const char *from, size_t bytes, const uint32_t *target_rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(to + target_rows[i + PREFETCH_ROWS] * bytes, 1);
		memcpy(to + target_rows[i] * bytes, from + i * bytes, bytes);
	}
}

static void scatter_slice(void *context, unsigned slice)
{
	const struct run_builder *builder = context;
	const struct rf_grouping *grouping = builder->grouping;
	uint32_t *next_rows = builder->next_rows + (size_t)slice * grouping->partition_count;
	rf_fields wanted = grouping->fields | RF_WITH(CALLER);
	g_autofree void *buffer = g_malloc(rf_columns_bytes(wanted, RF_BLOCK_ROWS));
	g_autofree struct rf_block *absent = rf_block_new(grouping->fields, RF_BLOCK_ROWS);
	rf_block_copy(absent, 0, &(struct rf_block){ 0 }, 0, RF_BLOCK_ROWS);
	uint32_t target_rows[RF_BLOCK_ROWS + PREFETCH_ROWS] = { 0 };
	for (size_t index = slice_start(builder, slice); index < slice_start(builder, slice + 1); index++) {
		struct rf_block block = rf_segment_read(builder->segments, index, wanted, buffer);
		/* A failed read gives zeros, which would not match the counts. */
		if (!rf_spill_check(builder->segments->spill, NULL))
			return;
		for (size_t row = 0; row < block.count; row++)
			target_rows[row] = next_rows[partition_of_caller(grouping, block.callers[row])]++;
		RF_EACH_FIELD (field, grouping->fields) {
			const char *from = block.column[field] ? block.column[field] : absent->column[field];
			size_t bytes = rf_field_bytes(field);
			RF_BY_WIDTH(bytes, width,
				    scatter(grouping->rows.column[field], from, width, target_rows, block.count));
		}
	}
}

static void order_partitions(void *context, G_GNUC_UNUSED unsigned worker)
{
	struct run_builder *builder = context;
	struct rf_grouping *grouping = builder->grouping;
	struct rf_pages scratch = { 0 };
	for (unsigned index; (index = builder->next_task++) < builder->tasks->len;) {
		struct rf_task task = g_array_index(builder->tasks, struct rf_task, index);
		for (const uint32_t *start = grouping->starts + task.first; start < grouping->starts + task.end;
		     start++)
			rf_order_rows(&grouping->rows, start[0], start[1] - start[0], grouping->longer_first, &scratch);
	}
	rf_pages_clear(&scratch);
}

static void build_run(struct run_builder *builder, size_t rows)
{
	struct rf_grouping *grouping = builder->grouping;
	/* A slice costs a counter for each partition. */
	size_t worthwhile_slices = 1 + rows / 2 / grouping->partition_count;
	builder->slice_count =
		(unsigned)MIN(grouping->resources.threads, MIN(worthwhile_slices, builder->segment_count));
	builder->next_rows = g_new0(uint32_t, (size_t)builder->slice_count * grouping->partition_count);
	builder->next_task = 0;
	rf_parallel(builder->slice_count, count_slice, builder);
	counts_to_offsets(builder);
	rf_parallel(builder->slice_count, scatter_slice, builder);
	g_clear_pointer(&builder->next_rows, g_free);
	rf_parallel(MIN(grouping->resources.threads, builder->tasks->len), order_partitions, builder);
}

static void spill_run(struct rf_grouping *grouping)
{
	size_t starts_bytes = ((size_t)grouping->partition_count + 1) * sizeof(*grouping->starts);
	struct rf_sorted_run run = { rf_spill_block(grouping->spill, &grouping->rows),
				     rf_spill_reserve(grouping->spill, starts_bytes) };
	rf_spill_write(grouping->spill, run.starts_offset, grouping->starts, starts_bytes);
	g_array_append_val(grouping->runs, run);
}

/* Takes as many of the next segments as fit in one run, and returns their number of rows. */
static size_t take_segments(struct run_builder *builder, size_t most_rows)
{
	size_t rows = 0;
	builder->first_segment += builder->segment_count;
	builder->segment_count = 0;
	for (size_t index = builder->first_segment; index < builder->segments->list->len; index++) {
		size_t count = rf_segment_at(builder->segments, index)->extent.count;
		if (rows + count > most_rows)
			break;
		rows += count;
		builder->segment_count++;
	}
	return rows;
}

static void build_runs(struct rf_grouping *grouping, const struct rf_segments *segments, size_t total_rows)
{
	size_t budget_bytes = (size_t)grouping->resources.memory_bytes / 100 * RF_GROUPING_PERCENT;
	size_t most_rows = budget_bytes / (rf_row_bytes(grouping->fields) + RF_ORDER_BYTES_PER_ROW);
	most_rows = MIN(total_rows, CLAMP(most_rows, RF_BLOCK_ROWS, INT32_MAX));
	if (most_rows < total_rows)
		grouping->runs = g_array_new(false, false, sizeof(struct rf_sorted_run));
	grouping->pages = rf_pages_new(rf_columns_bytes(grouping->fields, most_rows));
	grouping->rows = rf_block_over(grouping->pages.memory, grouping->fields, most_rows);

	g_autoptr(GArray) tasks = rf_grouping_tasks(grouping);
	struct run_builder builder = { .grouping = grouping, .segments = segments, .tasks = tasks };
	for (size_t rows; (rows = take_segments(&builder, most_rows)) > 0 && rf_spill_check(grouping->spill, NULL);) {
		build_run(&builder, rows);
		if (grouping->runs)
			spill_run(grouping);
	}
	if (grouping->runs)
		rf_pages_clear(&grouping->pages);
}

struct rf_grouping *rf_grouping_new(const struct rf_segments *segments, const struct rf_trace_summary *summary,
				    const uint32_t *partition_of, rf_fields unread, struct rf_resources resources)
{
	struct rf_grouping *grouping = g_new(struct rf_grouping, 1);
	*grouping = (struct rf_grouping){
		.fields = summary->fields & ~unread & ~(partition_of ? 0 : RF_WITH(CALLER)),
		.unread = summary->fields & unread,
		.partition_count = summary->caller_count,
		.partition_of = g_memdup2(partition_of, summary->caller_count * sizeof(*partition_of)),
		.partition_rows = g_new0(int64_t, summary->caller_count),
		.longer_first = summary->written_at_end && (summary->fields & RF_WITH(DURATION)),
		.resources = resources,
		.starts = g_new0(uint32_t, (size_t)summary->caller_count + 1),
		.spill = rf_spill_new(),
	};
	size_t total_rows = 0;
	for (uint32_t caller = 0; caller < summary->caller_count; caller++) {
		grouping->partition_rows[partition_of_caller(grouping, caller)] += segments->caller_rows[caller];
		total_rows += (size_t)segments->caller_rows[caller];
	}
	build_runs(grouping, segments, total_rows);
	return grouping;
}

void rf_grouping_free(struct rf_grouping *grouping)
{
	if (!grouping)
		return;
	g_free(grouping->partition_of);
	g_free(grouping->partition_rows);
	g_free(grouping->starts);
	rf_pages_clear(&grouping->pages);
	g_clear_pointer(&grouping->runs, g_array_unref);
	rf_spill_free(grouping->spill);
	g_free(grouping);
}

static int compare_larger_first(const void *a, const void *b)
{
	const struct rf_task *left = a, *right = b;
	return RF_COMPARE(right->rows, left->rows);
}

GArray *rf_grouping_tasks(const struct rf_grouping *grouping)
{
	/* A task is read from every run, and a read of less than a block costs mostly its system call. */
	int64_t most_rows = MAX(TASK_ROWS, grouping->runs ? (int64_t)grouping->runs->len * RF_BLOCK_ROWS : 0);
	GArray *tasks = g_array_new(false, false, sizeof(struct rf_task));
	for (struct rf_task task = { 0 }; task.first < grouping->partition_count; task.first = task.end) {
		task.rows = 0;
		do
			task.rows += grouping->partition_rows[task.end++];
		while (task.end < grouping->partition_count && task.end - task.first < RF_TASK_PARTITIONS &&
		       task.rows + grouping->partition_rows[task.end] <= most_rows);
		if (task.rows > 0)
			g_array_append_val(tasks, task);
	}
	g_array_sort(tasks, compare_larger_first);
	return tasks;
}
