/* Changes a decoded block in place: drops rows, and turns its indexes of names into a dictionary's ids. */
#include "store/codec/codec.h"

static void drop_unused_names(struct rf_name_list *names, uint32_t *indexes, size_t row_count)
{
	bool used[RF_BLOCK_ROWS] = { 0 };
	for (size_t row = 0; row < row_count; row++)
		used[indexes[row]] = true;

	uint16_t moved_to[RF_BLOCK_ROWS] = { 0 };
	size_t kept = 0;
	for (size_t name = 0; name < names->count; name++) {
		moved_to[name] = (uint16_t)kept;
		names->texts[kept] = names->texts[name];
		kept += used[name];
	}
	names->count = kept;
	for (size_t row = 0; row < row_count; row++)
		indexes[row] = moved_to[indexes[row]];
}

static void keep_identity_samples(struct rf_identity_samples *identity_samples, const uint16_t *rows, size_t row_count)
{
	size_t kept = 0, new_row = 0;
	for (size_t index = 0; index < identity_samples->count; index++) {
		struct rf_identity_sample identity_sample = identity_samples->items[index];
		while (new_row < row_count && rows[new_row] < identity_sample.row)
			new_row++;
		if (new_row == row_count || rows[new_row] != identity_sample.row)
			continue;
		identity_sample.row = (uint16_t)new_row;
		identity_samples->items[kept++] = identity_sample;
	}
	identity_samples->count = kept;
}

void rf_decoded_drop(struct rf_decoded *decoded, const bool *dropped)
{
	struct rf_block *block = &decoded->block;
	uint16_t rows[RF_BLOCK_ROWS];
	size_t kept = rf_kept_rows(dropped, block->count, rows);
	if (kept == block->count)
		return;
	rf_block_select(block, block, rows, kept);
	keep_identity_samples(&decoded->identity_samples, rows, kept);
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		if (block->column[field] && rf_field_is_named(field))
			drop_unused_names(&decoded->names[field], block->column[field], kept);
}

void rf_decoded_keep_span(struct rf_decoded *decoded, struct rf_span span)
{
	const struct rf_block *block = &decoded->block;
	bool outside[RF_BLOCK_ROWS];
	for (size_t row = 0; row < block->count; row++)
		outside[row] = block->arrival_us[row] < span.begin_us || block->arrival_us[row] >= span.end_us;
	rf_decoded_drop(decoded, outside);
}

void rf_decoded_intern(struct rf_decoded *decoded, enum rf_field field, rf_names *names)
{
	uint32_t ids[RF_BLOCK_ROWS];
	rf_names_add_all(names, decoded->names[field].texts, decoded->names[field].count, ids);
	uint32_t *column = decoded->block.column[field];
	for (size_t row = 0; row < decoded->block.count; row++)
		column[row] = ids[column[row]];
}
