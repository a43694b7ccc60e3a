/*
 * Defines the totals over an input's sources: the formats that they were read in, and why some lines were unreadable.
 */
#pragma once

#include "log/source.h"

/* The sources that have the same format and the same mapping of fields to roles. */
struct rf_format_group {
	const struct rf_source *example; /* the first of them */
	int64_t files, requests;
};

/* The lines that were unreadable for one reason. */
struct rf_flaw_total {
	int64_t lines;
	size_t example_count;
	struct {
		const struct rf_source *source;
		int64_t line;
	} examples[RF_SOURCE_EXAMPLES]; /* the first such lines, in the order of the sources */
};

/* Every count covers whole sources, even if only a time span was asked for. */
struct rf_source_totals {
	GArray *formats; /* struct rf_format_group, without the sources that add no request */
	struct rf_flaw_total flaws[RF_FLAW_COUNT];
	int64_t unreadable; /* the lines of all `flaws` */
	bool only_cut_lines; /* every unreadable line is half-written at the end of its file */
	int64_t other_records; /* headers and messages, which are neither requests nor unreadable */
};

/* `sources` holds struct rf_source, and must outlive the totals. */
struct rf_source_totals *rf_source_totals_new(const GPtrArray *sources);
void rf_source_totals_free(struct rf_source_totals *totals);
