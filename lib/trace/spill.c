/* Implements the spill file with pread() and pwrite(), so that threads need a lock only to reserve space. */
#include "trace/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

struct rf_spill {
	pthread_mutex_t lock;
	const char *folder;
	int descriptor;
	int64_t size_bytes;
	atomic_int failure; /* an errno */
};

rf_spill *rf_spill_new(void)
{
	rf_spill *spill = g_new0(rf_spill, 1);
	pthread_mutex_init(&spill->lock, NULL);
	spill->folder = g_get_tmp_dir();
	spill->descriptor = -1;
	return spill;
}

void rf_spill_free(rf_spill *spill)
{
	if (!spill)
		return;
	if (spill->descriptor >= 0)
		close(spill->descriptor);
	pthread_mutex_destroy(&spill->lock);
	g_free(spill);
}

static void create_file(rf_spill *spill)
{
	g_autofree char *path = g_build_filename(spill->folder, "ratefit-XXXXXX", NULL);
	spill->descriptor = mkostemp(path, O_CLOEXEC);
	if (spill->descriptor < 0 || unlink(path) != 0)
		spill->failure = errno;
}

int64_t rf_spill_reserve(rf_spill *spill, size_t bytes)
{
	pthread_mutex_lock(&spill->lock);
	if (spill->descriptor < 0 && !spill->failure)
		create_file(spill);
	int64_t offset = spill->size_bytes;
	spill->size_bytes += (int64_t)bytes;
	pthread_mutex_unlock(&spill->lock);
	return offset;
}

/* Returns the bytes that a read or write moved. Moving none is recorded as a failure, unless it was interrupted. */
static size_t moved_bytes(rf_spill *spill, ssize_t result)
{
	if (result == 0 || (result < 0 && errno != EINTR))
		spill->failure = result == 0 ? EIO : errno;
	return (size_t)MAX(result, 0);
}

void rf_spill_write(rf_spill *spill, int64_t offset, const void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes && !spill->failure;)
		done += moved_bytes(spill, pwrite(spill->descriptor, (const char *)data + done, bytes - done,
						  offset + (int64_t)done));
}

void rf_spill_read(rf_spill *spill, int64_t offset, void *data, size_t bytes)
{
	size_t done = 0;
	while (done < bytes && !spill->failure)
		done += moved_bytes(
			spill, pread(spill->descriptor, (char *)data + done, bytes - done, offset + (int64_t)done));
	if (done < bytes)
		memset(data, 0, bytes);
}

bool rf_spill_check(const rf_spill *spill, GError **error)
{
	return !spill->failure ||
	       rf_fail_at(error, spill->folder, 0,
			  "cannot keep the requests that exceed --memory here: %s (free some space, set TMPDIR to "
			  "another folder, or raise --memory)",
			  g_strerror(spill->failure));
}

static int64_t offset_of(struct rf_spilled spilled, enum rf_field field, size_t row)
{
	rf_fields earlier = spilled.fields & (RF_FIELD_BIT(field) - 1);
	return spilled.offset + (int64_t)(rf_row_bytes(earlier) * spilled.count + row * rf_field_bytes(field));
}

struct rf_spilled rf_spill_block(rf_spill *spill, const struct rf_block *block)
{
	struct rf_spilled spilled = { .fields = rf_block_fields(block), .count = block->count };
	spilled.offset = rf_spill_reserve(spill, rf_row_bytes(spilled.fields) * block->count);
	RF_EACH_FIELD (field, spilled.fields)
		rf_spill_write(spill, offset_of(spilled, field, 0), block->column[field],
			       block->count * rf_field_bytes(field));
	return spilled;
}

void rf_spill_read_rows(rf_spill *spill, struct rf_spilled spilled, size_t first_row, size_t count,
			struct rf_block *into)
{
	rf_fields fields = rf_block_fields(into);
	RF_EACH_FIELD (field, fields)
		rf_spill_read(spill, offset_of(spilled, field, first_row), into->column[field],
			      count * rf_field_bytes(field));
	into->count = count;
}
