/*
 * Allocates large zeroed areas of memory in huge pages, which cause far fewer page faults than malloc() and go back to
 * the system when they are freed.
 */
#pragma once

#include <stddef.h>

#define RF_HUGE_PAGE_BYTES ((size_t)2 << 20)

struct rf_pages {
	void *memory;
	size_t bytes;
};

/* Like g_malloc(), it ends the program if there is no memory. */
struct rf_pages rf_pages_new(size_t bytes);
/*
 * Has the kernel provide a part now. Threads that first write to a huge page at the same time would each have one
 * cleared for them, which is most of what fresh memory costs.
 */
void rf_pages_populate(struct rf_pages pages, size_t offset, size_t bytes);
void rf_pages_clear(struct rf_pages *pages);
