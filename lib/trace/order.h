/*
 * Sorts a partition's rows into replay order: by arrival, and then in input order. With `longer_first`, the longer of
 * two requests with one arrival goes first, as suits a log whose lines are written when requests end.
 */
#pragma once

#include "containers/pages.h"
#include "containers/sort.h"
#include "trace/block.h"

#define RF_ORDER_BYTES_PER_ROW (2 * sizeof(struct rf_keyed))

/* `scratch` starts zeroed and grows as needed. */
void rf_order_rows(struct rf_block *rows, size_t first, size_t count, bool longer_first, struct rf_pages *scratch);

/* Whether row `a` goes strictly before row `b`. */
static inline bool rf_row_precedes(const struct rf_block *a, size_t a_row, const struct rf_block *b, size_t b_row,
				   bool longer_first)
{
	if (a->arrival_us[a_row] != b->arrival_us[b_row])
		return a->arrival_us[a_row] < b->arrival_us[b_row];
	return longer_first && a->duration_us[a_row] > b->duration_us[b_row];
}
