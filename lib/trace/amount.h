/*
 * An amount is the value of one of a log's own numeric fields, such as prompt_tokens or a price. It is read by name:
 *
 *	rf_log_settings_add_amount(policy->input, "prompt_tokens", error);	(before the input is opened)
 *	... open the input with RF_AMOUNT_INPUT_FIELDS among its fields ...
 *	enum rf_field field = rf_trace_find_amount(trace, "prompt_tokens");
 *	rf_int128 trillionths = rf_amount_at(block, field, row);
 *
 * A column holds amounts packed into 64 bits, in their order: exact to 10^-12 below 4 million, and to 10^-6 from there
 * to 10^12. So a price and a provider's daily quota of tokens both fit. No amount is negative.
 */
#pragma once

#include "trace/block.h"

#define RF_AMOUNT_PLACES 12
#define RF_AMOUNT_ONE INT64_C(1000000000000) /* in trillionths */
#define RF_MOST_AMOUNT ((rf_int128)RF_AMOUNT_ONE * RF_AMOUNT_ONE)
#define RF_FINE_AMOUNTS (4000000 * RF_AMOUNT_ONE) /* a smaller amount is packed as it is */
#define RF_COARSE_AMOUNT_STEP 1000000

/* The columns to ask for: the amounts, and those from which a refused call's amounts are estimated. */
#define RF_AMOUNT_INPUT_FIELDS (RF_WITH(AMOUNT) | RF_WITH(LOGGED) | RF_WITH(ROUTE) | RF_WITH(STATUS))

/* Amounts that are found under their usual spellings, and read if a log has them, though no policy names them. */
#define RF_PROMPT_TOKENS "prompt_tokens"
#define RF_COMPLETION_TOKENS "completion_tokens"
#define RF_TOTAL_TOKENS "total_tokens"
#define RF_CACHED_TOKENS "cached_tokens"
#define RF_CACHE_CREATION_TOKENS "cache_creation_tokens"
#define RF_MAX_TOKENS "max_tokens"
#define RF_RESPONSE_COST "response_cost"
/*
 * So are these headers, under the same name after the prefix: limit, remaining and reset, each alone or with -requests
 * or -tokens; and limit and remaining with -input-tokens or -output-tokens. A reset is in seconds, from now or from
 * 1970.
 */
#define RF_RATE_HEADER_PREFIX "x-ratelimit-"
#define RF_LIMIT_REQUESTS "x-ratelimit-limit-requests"
#define RF_REMAINING_REQUESTS "x-ratelimit-remaining-requests"
#define RF_LIMIT_TOKENS "x-ratelimit-limit-tokens"
#define RF_REMAINING_TOKENS "x-ratelimit-remaining-tokens"

/* `trillionths` is from 0 to RF_MOST_AMOUNT. */
static inline int64_t rf_amount_pack(rf_int128 trillionths)
{
	return trillionths < RF_FINE_AMOUNTS
		       ? (int64_t)trillionths
		       : RF_FINE_AMOUNTS + (int64_t)((trillionths - RF_FINE_AMOUNTS) / RF_COARSE_AMOUNT_STEP);
}

/* In trillionths. RF_ABSENT gives 0. */
static inline rf_int128 rf_amount_unpack(int64_t packed)
{
	return G_LIKELY(packed < RF_FINE_AMOUNTS)
		       ? MAX(packed, 0)
		       : RF_FINE_AMOUNTS + (rf_int128)(packed - RF_FINE_AMOUNTS) * RF_COARSE_AMOUNT_STEP;
}

/* Whether the row's line gives the amount. `field` is an amount's column, which the block may lack. */
static inline bool rf_has_amount(const struct rf_block *block, enum rf_field field, size_t row)
{
	return block->column[field] && ((const int64_t *)block->column[field])[row] != RF_ABSENT;
}

/* In trillionths; 0 if the line does not give it. */
static inline rf_int128 rf_amount_at(const struct rf_block *block, enum rf_field field, size_t row)
{
	return block->column[field] ? rf_amount_unpack(((const int64_t *)block->column[field])[row]) : 0;
}
