/* Numbers the requests of all sources as one sequence: source after source, each in the order of its lines. */
#pragma once

#include "base/random.h"
#include "duplicates/duplicates.h"

/* Positions in the sequence, from `begin` up to `end`. */
struct rf_range {
	int64_t begin, end;
};

static inline int64_t rf_range_rows(struct rf_range range)
{
	return range.end - range.begin;
}

static inline bool rf_ranges_overlap(struct rf_range a, struct rf_range b)
{
	return a.begin < b.end && b.begin < a.end;
}

struct rf_source_rows {
	struct rf_range range;
	struct rf_source *source;
};

/* The rows of the sequence that come from one segment, which is a block as it was appended to the trace. */
struct rf_sequence_part {
	struct rf_range range;
	const struct rf_source_rows *source;
	size_t segment;
	const bool *dropped; /* by row of the segment; NULL if no row is dropped */
};

typedef struct rf_sequence {
	const struct rf_segments *segments;
	rf_fields compared;
	struct rf_source_rows *sources;
	struct rf_sequence_part *parts; /* none is empty */
	size_t source_count, part_count;
} rf_sequence;

/* `dropped` may be NULL. It has, by segment, NULL or a flag for each row that is to be left out. */
rf_sequence *rf_sequence_new(const struct rf_segments *segments, rf_fields compared, const GPtrArray *dropped);
void rf_sequence_free(rf_sequence *sequence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_sequence, rf_sequence_free)

const struct rf_sequence_part *rf_part_at(const rf_sequence *sequence, int64_t position);

/* Reads rows at any position, and is quickest from one row to the next. Set `sequence`, and zero the rest. */
typedef struct rf_row_reader {
	const rf_sequence *sequence;
	const struct rf_sequence_part *part;
	struct rf_range range; /* of the part */
	struct rf_block block; /* its rows */
	struct rf_row_buffers *buffers;
} rf_row_reader;

void rf_row_reader_load(rf_row_reader *reader, const struct rf_sequence_part *part);
void rf_row_reader_clear(rf_row_reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_row_reader, rf_row_reader_clear)

/* Returns the segment's row for a position in the loaded part. */
size_t rf_segment_row(const rf_row_reader *reader, int64_t position);

struct rf_compared_row {
	int64_t arrival_us;
	uint32_t caller; /* 0 if callers are not compared */
	uint32_t content; /* its signature or its call, whichever is compared */
	bool health_check, refused;
};

static inline struct rf_compared_row rf_row_at(rf_row_reader *reader, int64_t position)
{
	if (position < reader->range.begin || position >= reader->range.end)
		rf_row_reader_load(reader, rf_part_at(reader->sequence, position));
	const struct rf_block *block = &reader->block;
	rf_fields compared = reader->sequence->compared;
	size_t row = (size_t)(position - reader->range.begin);
	uint32_t signature = block->signature ? block->signature[row] : 0;
	return (struct rf_compared_row){
		block->arrival_us[row],
		compared & RF_WITH(CALLER) ? block->callers[row] : 0,
		compared & RF_WITH(SIGNATURE) ? signature
		: block->call_hash	      ? block->call_hash[row]
					      : 0,
		signature & RF_SIGNATURE_HEALTH_CHECK,
		rf_was_refused(block, row),
	};
}

/* A row's kind is equal for one caller's equal lines, whatever their times. */
static inline uint64_t rf_row_kind(struct rf_compared_row row)
{
	return (uint64_t)row.caller << 32 | row.content;
}

/* Equal rows have equal hashes, so sums of hashes compare sets of rows in any order. */
static inline uint64_t rf_row_hash(struct rf_compared_row row)
{
	return rf_mix(rf_mix(0, (uint64_t)row.arrival_us), rf_row_kind(row));
}
