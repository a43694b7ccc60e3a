/* Applies a filter to requests as they are parsed, by their text, so that no name has to enter a dictionary for it. */
#pragma once

#include "log/format/parser.h"
#include "log/read/url_columns.h"
#include "match/filter.h"

typedef struct rf_row_filter rf_row_filter;

/* Returns NULL if the filter is NULL or keeps everything. */
rf_row_filter *rf_row_filter_new(rf_filter *filter);
void rf_row_filter_free(rf_row_filter *row_filter);

/* Notes the request that was just parsed as row `index` of a batch, which has up to RF_URL_BATCH_ROWS. */
void rf_row_filter_add(rf_row_filter *row_filter, size_t index, const struct rf_parser *parser,
		       const struct rf_request *request, struct rf_split *split);
/* Flags the batch's rows in the block, where they begin at `first_row`. The split's arena must not have been reset. */
void rf_row_filter_flag(rf_row_filter *row_filter, const struct rf_block *block, size_t first_row, size_t count);
