#include "store/copies.h"

#include "base/sort.h"
#include "store/rewrite.h"

rf_fields rf_compared_fields(const GPtrArray *records)
{
	rf_fields fields = RF_COMPARED_FIELDS;
	const rf_record *previous = NULL;
	for (guint index = 0; index < records->len; index++) {
		const rf_record *record = records->pdata[index];
		if (record->kept == 0)
			continue;
		if (!record->has_signatures)
			return RF_COMPARED_UNSIGNED_FIELDS;
		/* Other settings may give one line another caller. */
		if (previous &&
		    !g_strv_equal((const char *const *)previous->settings, (const char *const *)record->settings))
			fields &= ~RF_WITH(CALLER);
		previous = record;
	}
	return fields;
}

/* The times of the blocks that were never compared, as struct rf_span: apart, and in order. */
static GArray *find_new_spans(const rf_inventory *inventory, const rf_depositor *depositor)
{
	g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct rf_span));
	for (guint index = 0; index < inventory->blocks->len; index++) {
		const struct rf_stored_block *block = &g_array_index(inventory->blocks, struct rf_stored_block, index);
		struct rf_span span = { block->first_us - RF_MESH_WINDOW_US, block->last_us + RF_MESH_WINDOW_US };
		if (!rf_inventory_record(inventory, block->source)->compared ||
		    rf_depositor_wrote(depositor, block->id))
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
static GPtrArray *choose_records(const rf_inventory *inventory, const rf_depositor *depositor)
{
	g_autoptr(GArray) spans = find_new_spans(inventory, depositor);
	GPtrArray *records = g_ptr_array_new();
	for (guint index = 0; spans->len > 0 && index < inventory->records->len; index++) {
		rf_record *record = inventory->records->pdata[index];
		if (record->kept > 0 &&
		    bsearch(record->source, spans->data, spans->len, sizeof(struct rf_span), compare_with_span))
			g_ptr_array_add(records, record);
	}
	return records;
}

/* The log that was stored first has the originals, so that stored blocks seldom change. */
static bool load_record(rf_scanner *scanner, rf_depositor *depositor, rf_record *record, GPtrArray *blocks)
{
	for (const struct rf_stored_block *block = record->blocks; block < record->blocks + record->block_count;
	     block++) {
		struct rf_origin origin = { record->id, .offset = (uint64_t)block->offset_bytes,
					    .source = record->source };
		struct rf_decoded *decoded = NULL;
		if (!rf_depositor_wrote(depositor, block->id) &&
		    !(decoded = rf_scanner_read_stored(scanner, block, RF_DUPLICATE_FIELDS | RF_WITH(CALL))))
			return false;
		size_t segment = rf_depositor_compare(depositor, block->id, decoded, origin);
		g_ptr_array_set_size(blocks, (int)MAX(blocks->len, segment + 1));
		blocks->pdata[segment] = (void *)block;
	}
	return true;
}

static bool drop_copies(rf_scan *scan, const rf_duplicates *found, const GPtrArray *blocks, GError **error)
{
	for (guint segment = 0; segment < blocks->len; segment++) {
		const struct rf_stored_block *block = blocks->pdata[segment];
		if (!found->rows->pdata[segment])
			continue;
		if (!rf_store_rewrite_block(scan, block, found->rows->pdata[segment], error))
			return false;
		rf_inventory_record(scan->inventory, block->source)->compared = false;
	}
	for (guint index = 0; index < scan->inventory->records->len; index++) {
		rf_record *record = scan->inventory->records->pdata[index];
		if (record->compared)
			continue;
		record->compared = true;
		if (!rf_store_put_record(scan->store, record, error))
			return false;
	}
	return true;
}

rf_duplicates *rf_store_drop_copies(rf_scan *scan, rf_depositor *depositor, struct rf_resources resources,
				    GError **error)
{
	g_autoptr(GPtrArray) records = choose_records(scan->inventory, depositor);
	g_autoptr(GPtrArray) blocks = g_ptr_array_new(); /* by segment */
	g_autoptr(rf_scanner) scanner = rf_scanner_new(scan);
	for (guint index = 0; index < records->len; index++)
		if (!load_record(scanner, depositor, records->pdata[index], blocks))
			break;
	if (!rf_scanner_check(scanner, error))
		return NULL;
	const struct rf_segments *segments = rf_depositor_segments(depositor);
	g_autoptr(rf_duplicates) found = rf_duplicates_find(segments, rf_compared_fields(records), resources);
	return rf_spill_check(segments->spill, error) && drop_copies(scan, found, blocks, error)
		       ? g_steal_pointer(&found)
		       : NULL;
}
