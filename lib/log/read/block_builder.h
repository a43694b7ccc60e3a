/* Gathers one worker's requests into a block: only the columns that are wanted, with names added in batches. */
#pragma once

#include "log/format/identity_sample.h"
#include "log/format/parser.h"

typedef struct rf_columns rf_columns;

rf_columns *rf_columns_new(rf_fields wanted, rf_names *const *names);
void rf_columns_free(rf_columns *columns);

/* Starts an empty block for the requests of this parser. */
void rf_columns_start(rf_columns *columns, const struct rf_parser *parser);
/* Adds the request that was just parsed, and resets the arena when it can. Returns whether the block is full. */
bool rf_columns_add(rf_columns *columns, const struct rf_request *request, struct rf_split *split, bool witness);
/* The block so far, until the next call. The next request starts a new one. */
const struct rf_block *rf_columns_take(rf_columns *columns, struct rf_split *split, struct rf_witnesses *witnesses);
