/* Puts a block's rows in order of arrival: it sorts their indexes, and then permutes each column. */
#include "trace/order.h"

#include <string.h>

static bool in_order(const struct rf_block *rows, size_t first, size_t count, bool longer_first)
{
	for (size_t row = first + 1; row < first + count; row++)
		if (rf_row_precedes(rows, row, rows, row - 1, longer_first))
			return false;
	return true;
}

static void put_longer_first(struct rf_keyed *order, struct rf_keyed *spare, size_t count, const int64_t *duration_us)
{
	for (size_t tied; count > 0; order += tied, count -= tied) {
		tied = rf_count_equal_keys(order, count);
		if (tied == 1)
			continue;
		for (size_t i = 0; i < tied; i++)
			order[i].key = rf_descending_key(duration_us[order[i].index]);
		rf_sort_keyed(order, spare, tied);
	}
}

static inline void gather(char *to, const char *from, size_t bytes, const struct rf_keyed *order, size_t count)
{
	for (size_t i = 0; i < count; i++)
		memcpy(to + i * bytes, from + order[i].index * bytes, bytes);
}

static void reorder_column(char *column, size_t bytes, const struct rf_keyed *order, size_t count, void *spare)
{
	RF_BY_WIDTH(bytes, width, gather(spare, column, width, order, count));
	memcpy(column, spare, count * bytes);
}

void rf_order_rows(struct rf_block *rows, size_t first, size_t count, bool longer_first, struct rf_pages *scratch)
{
	if (in_order(rows, first, count, longer_first))
		return;
	if (scratch->bytes < count * RF_ORDER_BYTES_PER_ROW) {
		rf_pages_clear(scratch);
		*scratch = rf_pages_new(MAX(count, RF_BLOCK_ROWS) * RF_ORDER_BYTES_PER_ROW);
	}
	struct rf_keyed *order = scratch->memory, *spare = order + count;
	for (uint32_t i = 0; i < count; i++)
		order[i] = (struct rf_keyed){ rf_ascending_key(rows->arrival_us[first + i]), i };
	rf_sort_keyed(order, spare, count);
	if (longer_first)
		put_longer_first(order, spare, count, rows->duration_us + first);
	rf_fields fields = rf_block_fields(rows);
	RF_EACH_FIELD (field, fields) {
		size_t bytes = rf_field_bytes(field);
		reorder_column((char *)rows->column[field] + first * bytes, bytes, order, count, spare);
	}
}
