/* What the pieces of a source held, gathered in any order and summed up in the source's own. */
#pragma once

#include "log/source.h"
#include "log/text/stamp.h"

#define RF_NO_DAY INT64_MIN

/* What one piece held. Its line numbers count from the piece's start. */
struct rf_chunk_counts {
	int64_t offset, lines, requests, other_records, zoneless;
	int64_t first_us, last_us;
	int64_t resolutions[RF_RESOLUTIONS], callers[RF_CALLER_KINDS];
	int64_t flaws[RF_FLAW_COUNT], flaw_lines[RF_FLAW_COUNT][RF_SOURCE_EXAMPLES];
	int64_t early_flaws; /* before the piece's first request */
	int64_t last_day; /* of its last request, or RF_NO_DAY */
};

/* The entry for `day` in an array of struct rf_source_day, which stays sorted. */
struct rf_source_day *rf_day_entry(GArray *days, int64_t day);
/* Fills the source's counts from all its pieces, whose own days it already has. Sorts `pieces`. */
void rf_sum_chunks(struct rf_source *source, GArray *chunks);
