/* A chunk is a run of whole records from one source, which any worker can parse independently of the others. */
#pragma once

#include "log/read/block_builder.h"
#include "log/read/counts.h"
#include "log/read/reader.h"

struct rf_chunk {
	struct rf_str text; /* padded: see RF_PADDING */
	int64_t offset; /* in the source's decompressed bytes */
	bool last; /* the source ends with this chunk */
	const struct rf_parser *parser; /* NULL: every line is unreadable */
	struct rf_source *source;
	int64_t text_offset; /* where the source's text starts, past any byte order mark or NULs */
	int64_t resume_offset; /* records before it are counted, and not delivered */
};

/* What one worker needs to parse chunks. */
struct rf_chunk_parser {
	const struct rf_log_read_options *reading;
	unsigned worker;
	struct rf_batch *batch;
	rf_block_builder *builder;
	struct rf_chunk_counts counts; /* of the latest chunk */
	GArray *days; /* struct rf_source_day, of the latest chunk */
};

/* Parses the chunk and delivers its requests to the sink. Returns false if the sink wants no more. */
bool rf_parse_chunk(struct rf_chunk_parser *parser, const struct rf_chunk *chunk);
