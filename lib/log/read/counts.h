/* Chunks of a source are parsed in any order. This keeps each chunk's counts, and sums them in the source's order. */
#pragma once

#include "log/format/health_check.h"
#include "log/source.h"
#include "log/text/stamp.h"

#define RF_NO_DAY INT64_MIN

/* The counts of one chunk. Its line numbers count from the chunk's start. */
struct rf_chunk_counts {
	int64_t offset, lines, requests, other_records, sampled, unexplained_503s;
	struct rf_span identified; /* as in struct rf_source, but inside out if it is empty */
	int64_t zoneless, first_stamp_us, last_stamp_us; /* the stamps that name no zone, in the order of the lines */
	struct rf_steps_back steps_back;
	struct rf_health_checks health_checks;
	int64_t first_us, last_us;
	int64_t resolutions[RF_RESOLUTIONS], callers[RF_CALLER_KINDS];
	int64_t flaws[RF_FLAW_COUNT], flaw_lines[RF_FLAW_COUNT][RF_SOURCE_EXAMPLES];
	int64_t early_flaws; /* unreadable lines before the chunk's first request */
	int64_t last_day; /* of its last request, or RF_NO_DAY */
};

/* A stamp may be a little before the one above it, as when lines have the start of a long request. */
#define RF_LEAST_STEP_BACK_US (15 * RF_MINUTE_US)

static inline void rf_note_step(struct rf_steps_back *steps, int64_t from_us, int64_t to_us)
{
	if (G_UNLIKELY(from_us - to_us >= RF_LEAST_STEP_BACK_US))
		*steps = (struct rf_steps_back){ steps->count + 1, from_us, to_us };
}

static inline void rf_note_zoneless_stamp(struct rf_chunk_counts *counts, int64_t stamp_us)
{
	if (counts->zoneless++ == 0)
		counts->first_stamp_us = stamp_us;
	else
		rf_note_step(&counts->steps_back, counts->last_stamp_us, stamp_us);
	counts->last_stamp_us = stamp_us;
}

/* Finds or inserts the entry for `day` in an array of struct rf_source_day, which stays sorted. */
struct rf_source_day *rf_day_entry(GArray *days, int64_t day);
/* Fills the source's counts from all its chunks, whose counts by day it already has. Sorts `chunks`. */
void rf_sum_chunks(struct rf_source *source, GArray *chunks);
