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

void rf_pages_populate(struct rf_pages pages, size_t offset, size_t bytes)
{
#ifdef MADV_POPULATE_WRITE
	size_t begin = offset / RF_HUGE_PAGE_BYTES * RF_HUGE_PAGE_BYTES, end = MIN(offset + bytes, pages.bytes);
	if (begin < end)
		madvise((char *)pages.memory + begin, end - begin, MADV_POPULATE_WRITE);
#else
	(void)pages, (void)offset, (void)bytes;
#endif
}

void rf_pages_clear(struct rf_pages *pages)
{
	if (pages->memory)
		munmap(pages->memory, pages->bytes);
	*pages = (struct rf_pages){ 0 };
}
