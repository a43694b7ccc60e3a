/* Allocates large areas with mmap(), and asks the kernel to back them with huge pages. */
#include "containers/pages.h"

#include <glib.h>
#include <sys/mman.h>

struct rf_pages rf_pages_new(size_t bytes)
{
	bytes = MAX(bytes, 1);
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		g_error("out of memory: no room for %zu more bytes (try a smaller --memory)", bytes);
	madvise(memory, bytes, MADV_HUGEPAGE);
	return (struct rf_pages){ memory, bytes };
}

void rf_pages_clear(struct rf_pages *pages)
{
	if (pages->memory)
		munmap(pages->memory, pages->bytes);
	*pages = (struct rf_pages){ 0 };
}
