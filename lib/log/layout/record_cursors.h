/* For a layout's `split_usual`: how far each record of a batch has been matched. */
#pragma once

#include "log/layout/layout.h"

/* A record that is out of the set has an empty text, so that a loop may visit all `count` without a test. */
struct rf_record_cursors {
	size_t count;
	const char *at[RF_BATCH_RECORDS], *end[RF_BATCH_RECORDS];
};

static inline void rf_record_cursors_start(struct rf_record_cursors *cursors, const struct rf_str *records,
					   rf_record_set set)
{
	static const char no_text[RF_PADDING];
	cursors->count = set ? g_bit_storage(set) : 0;
	for (size_t i = 0, count = cursors->count; i < count; i++) {
		cursors->at[i] = G_LIKELY(records[i].len) ? records[i].ptr : no_text;
		cursors->end[i] = cursors->at[i] + records[i].len;
	}
	RF_EACH_RECORD (i, ~set)
		cursors->at[i] = cursors->end[i] = no_text;
}
