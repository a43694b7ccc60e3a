/*
 * Checks whether a file is an earlier, shorter copy of a stored log. The log reader takes it for one if the hashes of
 * their first bytes agree, but those may cover only half of the file. So this compares the requests themselves.
 */
#include "store/internal.h"

#include <xxhash.h>

/* A hash of a set of requests that does not depend on their order. */
struct digest {
	int64_t requests;
	uint64_t sum;
	rf_names *callers;
};

static void add_request(struct digest *digest, int64_t arrival_us, const char *caller)
{
	digest->requests++;
	digest->sum += XXH3_64bits_withSeed(caller, strlen(caller), (uint64_t)arrival_us);
}

static bool begin(void *context, rf_names *names[RF_FIELD_COUNT], GError **error G_GNUC_UNUSED)
{
	names[RF_FIELD_CALLER] = ((struct digest *)context)->callers;
	return true;
}

static bool deliver(void *context, const struct rf_delivery *delivery)
{
	struct digest *digest = context;
	const struct rf_block *block = delivery->block;
	for (size_t row = 0; !delivery->unfinished && row < block->count; row++)
		add_request(digest, block->arrival_us[row], rf_names_text(digest->callers, block->callers[row]));
	return true;
}

static bool digest_stored(rf_store *store, const rf_record *record, int64_t requests, struct digest *digest,
			  GError **error)
{
	g_autoptr(rf_scan) scan = rf_scan_new(store, NULL, RF_ALL_TIME, error);
	if (!scan)
		return false;
	g_autoptr(rf_scanner) scanner = rf_scanner_new(scan);
	for (guint index = 0; index < scan->inventory->blocks->len && digest->requests < requests; index++) {
		const struct rf_stored_block *block =
			&g_array_index(scan->inventory->blocks, struct rf_stored_block, index);
		if (block->source != record->id)
			continue;
		const struct rf_decoded *decoded = rf_scanner_read_stored(scanner, block, 0);
		if (!decoded)
			return rf_scanner_check(scanner, error);
		for (size_t row = 0; row < decoded->block.count && digest->requests < requests; row++)
			add_request(digest, decoded->block.arrival_us[row],
				    decoded->names[RF_FIELD_CALLER].texts[decoded->block.callers[row]].ptr);
	}
	return true;
}

bool rf_check_earlier_copy(rf_store *store, const rf_record *record, struct rf_log_file *file,
			   const rf_log_settings *settings, bool *is_copy, GError **error)
{
	*is_copy = rf_record_was_pruned(record);
	if (record->kept < record->source->requests)
		return true;
	g_autoptr(rf_names) callers = rf_names_new();
	struct digest read = { .callers = callers }, stored = { 0 };
	g_autoptr(GPtrArray) files = g_ptr_array_new();
	g_ptr_array_add(files, file);
	struct rf_log_read_options reading = { .settings = settings,
					       .span = RF_ALL_TIME,
					       .threads = 1,
					       .sink = { begin, deliver, &read },
					       .identify = true };
	g_autoptr(GPtrArray) sources = rf_log_read(files, &reading, error);
	if (!sources)
		return false;
	/* With other settings, even a true copy would give other requests. */
	g_autoptr(rf_record) copy = rf_record_new(g_ptr_array_steal_index(sources, 0), settings);
	if (!rf_record_check_grown(record, copy, rf_store_path(store), error) ||
	    !digest_stored(store, record, read.requests, &stored, error))
		return false;
	*is_copy = stored.requests == read.requests && stored.sum == read.sum;
	return true;
}
