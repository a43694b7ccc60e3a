/* Takes rows out of a stored block: decodes it, stores the remaining rows as a new block, and drops the old one. */
#include "store/internal.h"

static struct rf_str encode_again(rf_encoder *encoder, struct rf_decoded *decoded)
{
	rf_names *names[RF_FIELD_COUNT] = { 0 };
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		if (!decoded->block.column[field] || !rf_field_is_named(field))
			continue;
		names[field] = rf_names_new();
		rf_decoded_intern(decoded, field, names[field]);
	}
	struct rf_str bytes = rf_encode(encoder, &decoded->block, names, decoded->identity_samples);
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(names[field]);
	return bytes;
}

/* Stores the rows that stay as a new block, `rest`. */
static bool store_rest(rf_scan *scan, const struct rf_stored_block *block, const bool *dropped,
		       struct rf_stored_block *rest, GError **error)
{
	g_autoptr(rf_scanner) scanner = rf_scanner_new(scan);
	struct rf_decoded *decoded = rf_scanner_read_stored(scanner, block, RF_ALL_FIELDS);
	if (!decoded)
		return rf_scanner_check(scanner, error);
	rf_decoded_drop(decoded, dropped);
	g_autoptr(rf_encoder) encoder = rf_encoder_new();
	*rest = *block;
	rf_stored_block_measure(rest, &decoded->block);
	return rf_store_add_data(scan->store, encode_again(encoder, decoded), rest, error) &&
	       rf_store_put_block(scan->store, rest, error);
}

bool rf_store_rewrite_block(rf_scan *scan, const struct rf_stored_block *block, const bool *dropped, GError **error)
{
	bool has_rest = dropped ? memchr(dropped, false, (size_t)block->requests) != NULL
				: rf_block_overlaps(block, scan->span);
	struct rf_stored_block rest = { 0 };
	if (has_rest && !store_rest(scan, block, dropped, &rest, error))
		return false;
	rf_inventory_record(scan->inventory, block->source)->kept -= block->requests - rest.requests;
	return rf_store_drop_block(scan->store, block, error);
}
