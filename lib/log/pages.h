/*
 * A page is one response of Loki. It holds at most as many entries as the query's limit, and does not say whether more
 * matched. Times here are Loki's own, and not those of the lines.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The end of a page at which the limit seems to have left entries out. */
struct rf_page_cut {
	int64_t entries; /* of that page; 0 if there is no cut */
	int64_t time_ns;
	int64_t page_ns; /* how long that page lasts */
	bool is_forward; /* later entries are missing, and not earlier ones */
};

/* One page, or all those of a source. It is zeros for any other source. */
struct rf_loki_pages {
	int64_t first_ns, last_ns;
	int64_t first_entries, last_entries; /* how many have each of those times */
	struct rf_page_cut cut;
};

void rf_pages_add_entry(struct rf_loki_pages *pages, int64_t time_ns);
/* Whether so many entries look like a limit. `matched` is the count of lines in Loki's statistics, or 0. */
bool rf_is_likely_limit(int64_t entries, int64_t matched);
/* Whether `other` takes up where the cut is. */
bool rf_pages_continue(const struct rf_loki_pages *other, const struct rf_page_cut *cut);
/* Sets the cut of `all` to one that no page continues. Each of `pages` has only `cut.entries` set of its cut. */
void rf_pages_find_cut(struct rf_loki_pages *all, const GArray *pages, bool is_forward);
