/* Applies a filter to requests as they are parsed, by their text, so that no name has to enter a dictionary for it. */
#pragma once

#include "log/read/url_columns.h"
#include "match/filter.h"

typedef struct rf_row_filter rf_row_filter;

/* Returns NULL if the filter is NULL or keeps everything. */
rf_row_filter *rf_row_filter_new(rf_filter *filter);
void rf_row_filter_free(rf_row_filter *row_filter);

/* Flags the requests in the block, which has their numbers in the rows after its count. */
void rf_row_filter_flag(rf_row_filter *row_filter, struct rf_chosen_requests rows, const struct rf_block *block);
