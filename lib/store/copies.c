/*
 * Runs the search of lib/duplicates over the new logs and the stored logs that share their time, and rewrites the
 * blocks that hold copies. A record is the store's entry for one log.
 */
#include "store/copies.h"

#include "containers/sort.h"
#include "store/internal.h"

rf_fields rf_caller_if_comparable(const GPtrArray *records)
{
	for (guint index = 1; index < records->len; index++)
		if (!g_strv_equal((const char *const *)((rf_record *)records->pdata[0])->settings,
				  (const char *const *)((rf_record *)records->pdata[index])->settings))
			return 0;
	return RF_WITH(CALLER);
}

/* Returns the times of the writer's blocks, widened by the window of a pair, as sorted and disjoint struct rf_span. */
static GArray *find_new_spans(const rf_inventory *inventory, const rf_block_writer *writer)
{
	g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct rf_span));
	for (guint index = 0; index < inventory->blocks->len; index++) {
		const struct rf_stored_block *block = &g_array_index(inventory->blocks, struct rf_stored_block, index);
		struct rf_span span = { block->first_us - RF_PAIR_WINDOW_US, block->last_us + RF_PAIR_WINDOW_US };
		if (rf_block_writer_wrote(writer, block->id))
			g_array_append_val(spans, span);
	}
	g_array_sort(spans, rf_compare_int64s);
	GArray *joined = g_array_new(false, false, sizeof(struct rf_span));
	for (guint index = 0; index < spans->len; index++) {
		struct rf_span span = g_array_index(spans, struct rf_span, index),
			       *last = joined->len ? &g_array_index(joined, struct rf_span, joined->len - 1) : NULL;
		if (last && span.begin_us <= last->end_us)
			last->end_us = MAX(last->end_us, span.end_us);
		else
			g_array_append_val(joined, span);
	}
	return joined;
}

static int compare_with_span(const void *source_pointer, const void *span_pointer)
{
	const struct rf_source *source = source_pointer;
	const struct rf_span *span = span_pointer;
	return source->last_us < span->begin_us ? -1 : source->first_us > span->end_us;
}

/* Each log is compared whole, since where it begins and ends is part of the evidence. */
static void add_records(const rf_inventory *inventory, const GArray *spans, bool with_signatures, GPtrArray *records)
{
	for (guint index = 0; spans->len > 0 && index < inventory->records->len; index++) {
		rf_record *record = inventory->records->pdata[index];
		if (record->kept > 0 && record->source->has_signatures == with_signatures &&
		    bsearch(record->source, spans->data, spans->len, sizeof(struct rf_span), compare_with_span))
			g_ptr_array_add(records, record);
	}
}

/* One search, and what it needs. */
struct comparison {
	rf_scan *scan;
	rf_block_writer *writer;
	GPtrArray *records; /* earlier records count as the originals, so stored blocks seldom change */
	rf_fields compared;
	struct rf_resources resources;
};

/* A mesh's lines with no request id were paired at their ingest. Those that are left must not be paired again. */
static void keep_mesh_ids(struct rf_block *block)
{
	for (size_t row = 0; block->mesh && row < block->count; row++)
		block->mesh[row] = block->mesh[row] & RF_MESH_HAS_ID ? block->mesh[row] : 0;
}

/* Adds the blocks of the record at `rank` to the search, and lists them in `blocks` by segment. */
static bool load_record(const struct comparison *comparison, guint rank, rf_scanner *scanner, GPtrArray *blocks)
{
	rf_record *record = comparison->records->pdata[rank];
	for (const struct rf_stored_block *block = record->blocks; block < record->blocks + record->block_count;
	     block++) {
		struct rf_origin origin = { rank, .offset = (uint64_t)block->offset_bytes, .source = record->source };
		struct rf_decoded *decoded = NULL;
		if (!rf_block_writer_wrote(comparison->writer, block->id)) {
			decoded = rf_scanner_read_stored(scanner, block, RF_DUPLICATE_FIELDS | comparison->compared);
			if (!decoded)
				return false;
			keep_mesh_ids(&decoded->block);
		}
		size_t segment = rf_block_writer_add_to_search(comparison->writer, block->id, decoded, origin);
		g_ptr_array_set_size(blocks, (int)MAX(blocks->len, segment + 1));
		blocks->pdata[segment] = (void *)block;
	}
	return true;
}

static bool drop_copies(rf_scan *scan, const rf_duplicates *found, const GPtrArray *blocks, GError **error)
{
	g_auto(rf_tally) changed = { 0 };
	for (guint segment = 0; segment < blocks->len; segment++) {
		const struct rf_stored_block *block = blocks->pdata[segment];
		if (!found->rows->pdata[segment])
			continue;
		if (!rf_store_rewrite_block(scan, block, found->rows->pdata[segment], error))
			return false;
		rf_tally_add(&changed, block->source, 1);
	}
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		const rf_record *record = scan->inventory->records->pdata[index];
		if (rf_tally_get(&changed, record->id) && !rf_store_put_record(scan->store, record, error))
			return false;
	}
	return true;
}

static rf_duplicates *compare(const struct comparison *comparison, GError **error)
{
	g_autoptr(GPtrArray) blocks = g_ptr_array_new(); /* by segment */
	g_autoptr(rf_scanner) scanner = rf_scanner_new(comparison->scan);
	for (guint rank = 0; rank < comparison->records->len; rank++)
		if (!load_record(comparison, rank, scanner, blocks))
			break;
	if (!rf_scanner_check(scanner, error))
		return NULL;
	const struct rf_segments *segments = rf_block_writer_segments(comparison->writer);
	g_autoptr(rf_duplicates) found = rf_duplicates_find(segments, comparison->compared, comparison->resources);
	bool done = rf_spill_check(segments->spill, error) && drop_copies(comparison->scan, found, blocks, error);
	return done ? g_steal_pointer(&found) : NULL;
}

/*
 * Blocks from version 1.0 have no signatures (hashes of lines), and can only be compared by their calls. Their records
 * are listed last, so that their rows count as the copies.
 */
static bool drop_copies_by_call(rf_store *store, const GArray *spans, struct rf_resources resources, rf_duplicates *all,
				GError **error)
{
	g_autoptr(rf_scan) scan = rf_scan_new(store, NULL, RF_ALL_TIME, error);
	if (!scan)
		return false;
	g_autoptr(GPtrArray) records = g_ptr_array_new();
	add_records(scan->inventory, spans, true, records);
	add_records(scan->inventory, spans, false, records);
	g_autoptr(rf_block_writer) reader = rf_block_writer_new(store, resources);
	struct comparison comparison = { scan, reader, records, RF_WITH(CALL) | rf_caller_if_comparable(records),
					 resources };
	g_autoptr(rf_duplicates) found = compare(&comparison, error);
	if (!found)
		return false;
	all->count += found->count;
	rf_undecided_list_add(all->undecided, found->undecided);
	return true;
}

rf_duplicates *rf_store_drop_copies(rf_scan *scan, rf_block_writer *writer, struct rf_resources resources,
				    GError **error)
{
	g_autoptr(GArray) spans = find_new_spans(scan->inventory, writer);
	g_autoptr(GPtrArray) records = g_ptr_array_new(), without_signatures = g_ptr_array_new();
	add_records(scan->inventory, spans, true, records);
	add_records(scan->inventory, spans, false, without_signatures);
	struct comparison comparison = { scan, writer, records, RF_WITH(SIGNATURE) | rf_caller_if_comparable(records),
					 resources };
	g_autoptr(rf_duplicates) found = compare(&comparison, error);
	bool done = found &&
		    (without_signatures->len == 0 || drop_copies_by_call(scan->store, spans, resources, found, error));
	return done ? g_steal_pointer(&found) : NULL;
}
