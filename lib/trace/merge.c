/* Reads one partition in replay order from several sorted runs on disk (trace/grouping.h), by a k-way merge. */
#include "trace/internal.h"
#include "trace/order.h"

#define LEAST_WINDOW_ROWS 64

struct run_reader {
	struct rf_sorted_run run;
	uint32_t *starts; /* the first row of each of the task's partitions, and then their end */
	size_t row, end_row; /* the rows of the partition that are still to be read */
	struct rf_block *window; /* rows read ahead, from `window_row` on */
	size_t window_row;
};

struct rf_merge {
	const struct rf_grouping *grouping;
	struct rf_task task, read_task; /* that which was opened, and that whose `starts` the readers hold */
	bool is_started;
	size_t window_rows;
	struct rf_block *block;
	struct run_reader *readers;
	struct run_reader **queue; /* the readers with rows left; the last one has the next row */
	size_t queue_length;
};

rf_merge *rf_merge_new(const struct rf_grouping *grouping)
{
	size_t run_count = grouping->runs->len;
	size_t windows = run_count * grouping->resources.threads * (1 + RF_EXTRA_CURSORS);
	size_t budget_bytes = (size_t)grouping->resources.memory_bytes / 100 * RF_GROUPING_PERCENT;
	size_t window_rows = budget_bytes / windows / rf_row_bytes(grouping->fields);
	rf_merge *merge = g_new(rf_merge, 1);
	*merge = (rf_merge){
		.grouping = grouping,
		.window_rows = CLAMP(window_rows, LEAST_WINDOW_ROWS, RF_BLOCK_ROWS),
		.block = rf_block_new(grouping->fields, RF_BLOCK_ROWS),
		.readers = g_new0(struct run_reader, run_count),
		.queue = g_new(struct run_reader *, run_count),
	};
	for (size_t i = 0; i < run_count; i++) {
		merge->readers[i].run = g_array_index(grouping->runs, struct rf_sorted_run, i);
		merge->readers[i].starts = g_new(uint32_t, RF_TASK_PARTITIONS + 1);
		merge->readers[i].window = rf_block_new(grouping->fields, merge->window_rows);
	}
	return merge;
}

void rf_merge_free(rf_merge *merge)
{
	if (!merge)
		return;
	for (size_t i = 0; i < merge->grouping->runs->len; i++) {
		g_free(merge->readers[i].starts);
		g_free(merge->readers[i].window);
	}
	g_free(merge->readers);
	g_free((void *)merge->queue);
	g_free(merge->block);
	g_free(merge);
}

static void read_ahead(const rf_merge *merge, struct run_reader *reader)
{
	if (reader->row >= reader->window_row && reader->row < reader->window_row + reader->window->count)
		return;
	size_t task_end_row = reader->starts[merge->task.end - merge->task.first];
	reader->window_row = reader->row;
	rf_spill_read_rows(merge->grouping->spill, reader->run.rows, reader->row,
			   MIN(merge->window_rows, task_end_row - reader->row), reader->window);
}

/* Whether row `a_row` of `a` goes before the next row of `b`. Of two equal rows, the earlier run's goes first. */
static bool goes_first(const rf_merge *merge, const struct run_reader *a, size_t a_row, const struct run_reader *b)
{
	size_t a_index = a_row - a->window_row, b_index = b->row - b->window_row;
	bool longer_first = merge->grouping->longer_first;
	return a < b ? !rf_row_precedes(b->window, b_index, a->window, a_index, longer_first)
		     : rf_row_precedes(a->window, a_index, b->window, b_index, longer_first);
}

static void enqueue(rf_merge *merge, struct run_reader *reader)
{
	if (reader->row == reader->end_row)
		return;
	read_ahead(merge, reader);
	size_t position = merge->queue_length++;
	for (; position > 0 && !goes_first(merge, reader, reader->row, merge->queue[position - 1]); position--)
		merge->queue[position] = merge->queue[position - 1];
	merge->queue[position] = reader;
}

/* Nothing is read yet, since many passes skip most partitions. */
void rf_merge_open(rf_merge *merge, struct rf_task task, uint32_t partition)
{
	merge->task = task;
	merge->block->caller = partition;
	merge->is_started = false;
}

static void start(rf_merge *merge)
{
	struct rf_task task = merge->task;
	bool new_task = task.first != merge->read_task.first || task.end != merge->read_task.end;
	uint32_t partition = merge->block->caller;
	merge->read_task = task;
	merge->is_started = true;
	merge->queue_length = 0;
	for (size_t i = merge->grouping->runs->len; i-- > 0;) {
		struct run_reader *reader = &merge->readers[i];
		if (new_task)
			rf_spill_read(merge->grouping->spill,
				      reader->run.starts_offset + (int64_t)(task.first * sizeof(*reader->starts)),
				      reader->starts, (task.end - task.first + 1) * sizeof(*reader->starts));
		reader->row = reader->starts[partition - task.first];
		reader->end_row = reader->starts[partition - task.first + 1];
		enqueue(merge, reader);
	}
}

/*
 * Copies rows from the reader that is next, until another's turn comes. Runs mostly cover different times, so this
 * often takes a whole window.
 */
static void take_rows(rf_merge *merge)
{
	struct rf_block *block = merge->block;
	struct run_reader *reader = merge->queue[--merge->queue_length];
	size_t end_row = MIN(reader->end_row, reader->window_row + reader->window->count);
	end_row = MIN(end_row, reader->row + RF_BLOCK_ROWS - block->count);
	const struct run_reader *next_reader = merge->queue_length > 0 ? merge->queue[merge->queue_length - 1] : NULL;
	if (next_reader && !goes_first(merge, reader, end_row - 1, next_reader)) {
		size_t row = reader->row + 1;
		while (row < end_row && goes_first(merge, reader, row, next_reader))
			row++;
		end_row = row;
	}
	rf_block_copy(block, block->count, reader->window, reader->row - reader->window_row, end_row - reader->row);
	block->count += end_row - reader->row;
	reader->row = end_row;
	enqueue(merge, reader);
}

const struct rf_block *rf_merge_next(rf_merge *merge)
{
	if (!merge->is_started)
		start(merge);
	merge->block->count = 0;
	while (merge->queue_length > 0 && merge->block->count < RF_BLOCK_ROWS)
		take_rows(merge);
	return merge->block->count > 0 && rf_spill_check(merge->grouping->spill, NULL) ? merge->block : NULL;
}
