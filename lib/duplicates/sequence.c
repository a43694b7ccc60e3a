/* Orders a trace's segments into one sequence of rows, and reads rows by position, from memory or from disk. */
#include "duplicates/sequence.h"

#define READ_FIELDS (RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(CALL) | RF_DUPLICATE_FIELDS)

struct rf_row_buffers {
	void *spilled; /* for a segment that is on disk */
	void *kept; /* for a segment with dropped rows */
	uint16_t segment_rows[RF_BLOCK_ROWS]; /* for each kept row, its row in the segment */
};

/* Two sources can have one origin: replicas that logged nothing but the same health checks. */
static int by_origin(const void *a, const void *b, void *segments)
{
	struct rf_origin left = rf_segment_at(segments, ((const struct rf_sequence_part *)a)->segment)->origin,
			 right = rf_segment_at(segments, ((const struct rf_sequence_part *)b)->segment)->origin;
	if (left.source == right.source)
		return RF_COMPARE(left.offset, right.offset);
	left.offset = right.offset = 0;
	int order = rf_compare_origins(&left, &right);
	order = order ? order
		      : strcmp(((struct rf_source *)left.source)->name, ((struct rf_source *)right.source)->name);
	return order ? order : RF_COMPARE((uintptr_t)left.source, (uintptr_t)right.source);
}

static int64_t count_kept(const bool *dropped, size_t count)
{
	int64_t kept = (int64_t)count;
	for (size_t row = 0; dropped && row < count; row++)
		kept -= dropped[row];
	return kept;
}

rf_sequence *rf_sequence_new(const struct rf_segments *segments, rf_fields compared, const GPtrArray *dropped)
{
	size_t count = segments->list->len;
	rf_sequence *sequence = g_new(rf_sequence, 1);
	*sequence = (rf_sequence){ segments, compared, g_new(struct rf_source_rows, count),
				   g_new(struct rf_sequence_part, count + 1) };
	for (size_t segment = 0; segment < count; segment++) {
		struct rf_sequence_part part = { .segment = segment,
						 .dropped = dropped ? dropped->pdata[segment] : NULL };
		part.range.end = count_kept(part.dropped, rf_segment_at(segments, segment)->extent.count);
		if (part.range.end > 0 && rf_segment_at(segments, segment)->origin.source)
			sequence->parts[sequence->part_count++] = part;
	}
	qsort_r(sequence->parts, sequence->part_count, sizeof(struct rf_sequence_part), by_origin, (void *)segments);

	struct rf_source_rows *rows = NULL;
	int64_t position = 0;
	for (struct rf_sequence_part *part = sequence->parts; part < sequence->parts + sequence->part_count; part++) {
		struct rf_source *source = rf_segment_at(segments, part->segment)->origin.source;
		if (!rows || rows->source != source) {
			rows = &sequence->sources[sequence->source_count++];
			*rows = (struct rf_source_rows){ { position }, source };
		}
		part->source = rows;
		part->range = (struct rf_range){ position, position + part->range.end };
		position = rows->range.end = part->range.end;
	}
	return sequence;
}

void rf_sequence_free(rf_sequence *sequence)
{
	if (!sequence)
		return;
	g_free(sequence->sources);
	g_free(sequence->parts);
	g_free(sequence);
}

const struct rf_sequence_part *rf_part_at(const rf_sequence *sequence, int64_t position)
{
	size_t low = 0, high = sequence->part_count - 1;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (sequence->parts[middle].range.end <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return &sequence->parts[low];
}

void rf_row_reader_load(rf_row_reader *reader, const struct rf_sequence_part *part)
{
	const struct rf_segments *segments = reader->sequence->segments;
	struct rf_row_buffers *buffers = reader->buffers;
	if (!buffers && (part->dropped || !rf_segment_at(segments, part->segment)->memory)) {
		buffers = reader->buffers = g_new(struct rf_row_buffers, 1);
		buffers->spilled = g_malloc(rf_columns_bytes(READ_FIELDS, RF_BLOCK_ROWS));
		buffers->kept = g_malloc(rf_columns_bytes(READ_FIELDS, RF_BLOCK_ROWS));
	}
	rf_fields fields = READ_FIELDS & (reader->sequence->compared | ~RF_WITH(CALL));
	reader->part = part;
	reader->range = part->range;
	reader->block = rf_segment_read(segments, part->segment, fields, buffers ? buffers->spilled : NULL);
	if (!buffers || !part->dropped)
		return;
	struct rf_block all = reader->block;
	reader->block = rf_block_over(buffers->kept, rf_block_fields(&all) & fields, RF_BLOCK_ROWS);
	rf_block_select(&reader->block, &all, buffers->segment_rows,
			rf_kept_rows(part->dropped, all.count, buffers->segment_rows));
}

size_t rf_segment_row(const rf_row_reader *reader, int64_t position)
{
	size_t row = (size_t)(position - reader->range.begin);
	return reader->part->dropped ? reader->buffers->segment_rows[row] : row;
}

void rf_row_reader_clear(rf_row_reader *reader)
{
	if (!reader->buffers)
		return;
	g_free(reader->buffers->spilled);
	g_free(reader->buffers->kept);
	g_clear_pointer(&reader->buffers, g_free);
}
