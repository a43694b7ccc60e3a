/*
 * A spill file holds the rows that do not fit in memory. It lies under TMPDIR and is unlinked at once, so it is gone
 * however the program ends. Any thread may use it.
 */
#pragma once

#include "trace/block.h"

typedef struct rf_spill rf_spill;

/* The file is created by the first rf_spill_reserve(). */
rf_spill *rf_spill_new(void);
void rf_spill_free(rf_spill *spill);

/* After a failure, writes do nothing and reads give zeros; rf_spill_check() then gives the cause. */
int64_t rf_spill_reserve(rf_spill *spill, size_t bytes);
void rf_spill_write(rf_spill *spill, int64_t offset, const void *data, size_t bytes);
void rf_spill_read(rf_spill *spill, int64_t offset, void *data, size_t bytes);
bool rf_spill_check(const rf_spill *spill, GError **error);

/* Where a block's columns lie in the file. */
struct rf_spilled {
	int64_t offset;
	rf_fields fields;
	size_t count;
};

struct rf_spilled rf_spill_block(rf_spill *spill, const struct rf_block *block);
/* Reads `count` rows from `first_row` on into the columns that `into` has, which must all have been spilled. */
void rf_spill_read_rows(rf_spill *spill, struct rf_spilled spilled, size_t first_row, size_t count,
			struct rf_block *into);
