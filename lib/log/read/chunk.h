/* A piece: some whole records of one source, which any worker can parse by itself. */
#pragma once

#include "log/read/block_builder.h"
#include "log/read/counts.h"
#include "log/read/reader.h"

struct rf_chunk {
	struct rf_str text; /* padded */
	int64_t offset; /* in the source's content */
	bool last; /* the source ends with it */
	const struct rf_parser *parser; /* NULL: every line is unreadable */
	struct rf_source *source;
	int64_t text_offset; /* where the source's text starts, past any byte order mark or NULs */
	int64_t resume_offset; /* records before it are counted, and not delivered */
};

/* One worker's means of parsing. */
struct rf_chunk_parser {
	const struct rf_log_reading *reading;
	unsigned worker;
	struct rf_workspace work;
	rf_block_builder *builder;
	struct rf_chunk_counts counts; /* of the latest piece */
	GArray *days; /* likewise; struct rf_source_day */
};

/* Delivers the piece's requests. False if the sink wants no more. */
bool rf_parse_chunk(struct rf_chunk_parser *parser, const struct rf_chunk *chunk);
