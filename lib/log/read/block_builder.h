/* Gathers the requests that one worker has parsed into a block, filling only the columns that are wanted. */
#pragma once

#include "log/format/identity_sample.h"
#include "log/format/parser.h"
#include "match/filter.h"

typedef struct rf_block_builder rf_block_builder;

/* With a `filter`, which may be NULL, its blocks have the EXCLUDED column. */
rf_block_builder *rf_block_builder_new(rf_fields wanted, rf_names *const *names, rf_filter *filter);
void rf_block_builder_free(rf_block_builder *builder);

/* Starts an empty block for the requests of this parser. */
void rf_block_builder_start(rf_block_builder *builder, const struct rf_parser *parser);
/* Adds the request that was just parsed, and resets the arena when it can. Returns whether the block is full. */
bool rf_block_builder_add(rf_block_builder *builder, const struct rf_request *request, struct rf_split *split,
			  bool identity_sample);
/* Returns the block so far, which is valid until the next call. The next request starts a new block. */
const struct rf_block *rf_block_builder_take(rf_block_builder *builder, struct rf_split *split,
					     struct rf_identity_samples *identity_samples);
