/* The whole path of a policy with providers: its layers, its providers, its latency and its price. */
#pragma once

#include "replay/engine/outcome.h"
#include "result/table_builder.h"

/* Adds the sentences that sum it up. Without providers, they are those on latency, if that is measured. */
void rf_say_path(const rf_outcome *outcome, rf_node *parent);
/* Adds the times and the price for scripts, and the tables `layers`, `providers` and `quotas_out`. */
void rf_describe_path(const rf_outcome *outcome, rf_node *parent);

/* An outcome's price, whose `whole` is a power of ten; or null where there is none. */
static inline struct rf_value rf_price_value(struct rf_share price)
{
	int decimals = 0;
	for (int64_t whole = price.whole; whole > 1; whole /= 10)
		decimals++;
	return price.whole ? rf_decimal_or_null(price.parts, decimals) : rf_null("-");
}
