/* Chunks of a source are parsed in any order. This keeps each chunk's counts, and sums them in the source's order. */
#pragma once

#include "log/source.h"
#include "log/text/stamp.h"

#define RF_NO_DAY INT64_MIN

/* The counts of one chunk. Its line numbers count from the chunk's start. */
struct rf_chunk_counts {
	int64_t offset, lines, requests, other_records, zoneless;
	int64_t first_us, last_us;
	int64_t resolutions[RF_RESOLUTIONS], callers[RF_CALLER_KINDS];
	int64_t flaws[RF_FLAW_COUNT], flaw_lines[RF_FLAW_COUNT][RF_SOURCE_EXAMPLES];
	int64_t early_flaws; /* unreadable lines before the chunk's first request */
	int64_t last_day; /* of its last request, or RF_NO_DAY */
};

/* Finds or inserts the entry for `day` in an array of struct rf_source_day, which stays sorted. */
struct rf_source_day *rf_day_entry(GArray *days, int64_t day);
/* Fills the source's counts from all its chunks, whose counts by day it already has. Sorts `chunks`. */
void rf_sum_chunks(struct rf_source *source, GArray *chunks);
