/* Tells whether pages of Loki's answers follow each other, and where one was cut with none to follow it. */
#include "log/pages.h"

void rf_pages_add_entry(struct rf_loki_pages *pages, int64_t time_ns)
{
	if (pages->first_entries == 0 || time_ns < pages->first_ns) {
		pages->first_ns = time_ns;
		pages->first_entries = 0;
	}
	if (time_ns > pages->last_ns) {
		pages->last_ns = time_ns;
		pages->last_entries = 0;
	}
	pages->first_entries += time_ns == pages->first_ns;
	pages->last_entries += time_ns == pages->last_ns;
}

/* The statistics alone prove nothing: they also count what several of Loki's replicas hold. */
bool rf_is_likely_limit(int64_t entries, int64_t matched)
{
	return entries > 0 && entries % (matched > entries ? 10 : 100) == 0;
}

/* A page that is missing would last about as long as the cut one. An export of other streams reaches further back. */
bool rf_pages_continue(const struct rf_loki_pages *other, const struct rf_page_cut *cut)
{
	int64_t near_ns = cut->is_forward ? other->first_ns : other->last_ns;
	bool reaches = cut->is_forward ? other->last_ns >= cut->time_ns : other->first_ns <= cut->time_ns;
	return other->first_entries && reaches && ABS(near_ns - cut->time_ns) < cut->page_ns / 2;
}

void rf_pages_find_cut(struct rf_loki_pages *all, const GArray *pages, bool is_forward)
{
	const struct rf_loki_pages *begin = (const struct rf_loki_pages *)pages->data, *end = begin + pages->len;
	for (const struct rf_loki_pages *page = begin; page < end; page++) {
		struct rf_page_cut cut = { page->cut.entries, is_forward ? page->last_ns : page->first_ns,
					   page->last_ns - page->first_ns, is_forward };
		bool is_open = cut.entries > 0 && (page + 1 == end || page[1].first_entries > 0);
		for (const struct rf_loki_pages *other = begin; is_open && other < end; other++)
			is_open = !rf_pages_continue(other, &cut);
		/* A hole between pages goes first, since another source may well continue the last page. */
		if (is_open && (!all->cut.entries || cut.time_ns != (is_forward ? all->last_ns : all->first_ns)))
			all->cut = cut;
	}
}
