/*
 * A cursor reads one partition block by block. If the grouped rows are in memory, its blocks point into them. If they
 * are on disk, merge.c reads them.
 */
#include "trace/internal.h"

struct rf_cursor {
	const struct rf_grouping *grouping;
	struct rf_task task;
	uint32_t partition;
	struct rf_block block;
	size_t next_row; /* used if the rows are in memory */
	rf_merge *merge; /* NULL unless the rows are on disk */
	rf_cursor *extra[RF_EXTRA_CURSORS];
};

rf_cursor *rf_cursor_new(const struct rf_grouping *grouping)
{
	rf_cursor *cursor = g_new0(rf_cursor, 1);
	cursor->grouping = grouping;
	cursor->merge = grouping->runs ? rf_merge_new(grouping) : NULL;
	return cursor;
}

void rf_cursor_free(rf_cursor *cursor)
{
	if (!cursor)
		return;
	for (size_t index = 0; index < RF_EXTRA_CURSORS; index++)
		rf_cursor_free(cursor->extra[index]);
	rf_merge_free(cursor->merge);
	g_free(cursor);
}

void rf_cursor_open(rf_cursor *cursor, struct rf_task task, uint32_t partition)
{
	cursor->task = task;
	cursor->partition = cursor->block.caller = partition;
	rf_cursor_rewind(cursor);
}

void rf_cursor_rewind(rf_cursor *cursor)
{
	if (cursor->merge)
		rf_merge_open(cursor->merge, cursor->task, cursor->partition);
	else
		cursor->next_row = cursor->grouping->starts[cursor->partition];
}

const struct rf_block *rf_cursor_next(rf_cursor *cursor)
{
	if (cursor->merge)
		return rf_merge_next(cursor->merge);
	const struct rf_grouping *grouping = cursor->grouping;
	size_t count = MIN(RF_BLOCK_ROWS, grouping->starts[cursor->partition + 1] - cursor->next_row);
	if (count == 0)
		return NULL;
	RF_EACH_FIELD (field, grouping->fields)
		cursor->block.column[field] =
			(char *)grouping->rows.column[field] + cursor->next_row * rf_field_bytes(field);
	cursor->block.count = count;
	cursor->next_row += count;
	return &cursor->block;
}

uint32_t rf_cursor_partition(const rf_cursor *cursor)
{
	return cursor->partition;
}

int64_t rf_cursor_rows(const rf_cursor *cursor)
{
	return cursor->grouping->partition_rows[cursor->partition];
}

bool rf_cursor_is_shared(const rf_cursor *cursor)
{
	return cursor->grouping->partition_of;
}

rf_cursor *rf_cursor_extra(rf_cursor *cursor, unsigned index)
{
	g_assert(index < RF_EXTRA_CURSORS);
	if (!cursor->extra[index])
		cursor->extra[index] = rf_cursor_new(cursor->grouping);
	rf_cursor_open(cursor->extra[index], cursor->task, cursor->partition);
	return cursor->extra[index];
}
