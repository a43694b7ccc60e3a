/* Gathers the requests that one worker has parsed into a block, filling only the columns that are wanted. */
#pragma once

#include "log/format/identity_sample.h"
#include "log/request/batch.h"
#include "match/filter.h"

typedef struct rf_block_builder rf_block_builder;

/* With a `filter`, which may be NULL, its blocks have the EXCLUDED column. */
rf_block_builder *rf_block_builder_new(rf_fields wanted, rf_names *const *names, rf_filter *filter);
void rf_block_builder_free(rf_block_builder *builder);

/* Starts an empty block for the requests of this parser. */
void rf_block_builder_start(rf_block_builder *builder, const struct rf_parser *parser);
/* How many more rows the block can take. */
size_t rf_block_builder_room(const rf_block_builder *builder);
void rf_block_builder_add(rf_block_builder *builder, struct rf_chosen_requests rows);
/* Returns the block so far, whose columns are valid until the next request starts a new block. */
struct rf_block rf_block_builder_take(rf_block_builder *builder, struct rf_identity_samples *identity_samples);
