/*
 * Allocates large zeroed areas of memory in huge pages, which cause far fewer page faults than malloc() and go back to
 * the system when they are freed.
 */
#pragma once

#include <stddef.h>

struct rf_pages {
	void *memory;
	size_t bytes;
};

/* Like g_malloc(), it ends the program if there is no memory. */
struct rf_pages rf_pages_new(size_t bytes);
void rf_pages_clear(struct rf_pages *pages);
