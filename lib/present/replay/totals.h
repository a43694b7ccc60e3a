/*
 * The one list of a replay's totals, each with its key, its label and its value, so that a key means the same in every
 * command. They serve for all callers, for a tier, or for a point of a grid.
 */
#pragma once

#include "replay/engine/outcome.h"
#include "result/table_builder.h"

enum rf_total {
	RF_TOTAL_REQUESTS,
	RF_TOTAL_REFUSED, /* attempts, so retries count too */
	RF_TOTAL_DELAYED,
	RF_TOTAL_CALLERS_REFUSED,
	RF_TOTAL_CALLERS_FAILING,
	RF_TOTAL_ATTEMPTS,
	RF_TOTAL_LOST,
	RF_TOTAL_REFUSED_REQUESTS, /* at their first attempt */
	RF_TOTAL_REFUSED_SHARE,
	RF_TOTAL_AMPLIFICATION, /* attempts for each request */
	RF_TOTAL_CALLERS,
	RF_TOTALS
};

const char *rf_total_key(enum rf_total total);
const char *rf_total_label(enum rf_total total);
struct rf_value rf_total_value(const struct rf_counts *counts, enum rf_total total);

/* As a scalar. With a NULL label, only scripts get it. */
void rf_add_total(rf_node *parent, const struct rf_counts *counts, enum rf_total total, const char *label);
/* As a cell, which people see under the usual label if `shown`. */
void rf_put_total(rf_table_builder *builder, const struct rf_counts *counts, enum rf_total total, bool shown);
void rf_put_total_as(rf_table_builder *builder, const struct rf_counts *counts, enum rf_total total, const char *label);
