/*
 * What a request would have taken or cost, where the log does not say: the median of the admitted requests that are
 * most like it. For a duration those are its route's. For a cost or an amount they are its caller's on that route, else
 * the route's.
 */
#pragma once

#include "trace/pass.h"

/* The columns that median costs are found from. */
#define RF_COST_FIELDS (RF_WITH(COST) | RF_WITH(LOGGED) | RF_WITH(ROUTE) | RF_WITH(STATUS))

/* Groups of requests, from the narrowest. */
enum rf_median_level { RF_BY_CALLER_AND_ROUTE, RF_BY_ROUTE, RF_OVERALL, RF_MEDIAN_LEVELS };

typedef struct rf_medians {
	enum rf_field field; /* the duration, the cost or an amount */
	bool largest; /* a refusal gets the largest of its route in place of a median, and a failed call nothing */
	int64_t missing; /* the requests that need one */
	struct rf_tally by_group[RF_MEDIAN_LEVELS]; /* 2 + the median, since that of costs may be RF_ABSENT */
} rf_medians;

/* The trace must have the column. Of an even number of values, the median is the lower of the middle two. */
rf_medians *rf_medians_new(rf_trace *trace, enum rf_field field, bool largest, GError **error);
void rf_medians_free(rf_medians *medians);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_medians, rf_medians_free)

static inline uint32_t rf_route_at(const struct rf_block *block, size_t row)
{
	return block->route ? block->route[row] : 0;
}

/* A refusal is quick, and may be logged before its cost is known. A call that the server failed reports no usage. */
static inline bool rf_needs_median(enum rf_field field, const struct rf_block *block, size_t row)
{
	if (rf_field_is_amount(field))
		return rf_went_unserved(block, row) && ((const int64_t *)block->column[field])[row] <= 0;
	return field == RF_FIELD_COST ? rf_was_refused(block, row) && block->cost[row] <= 0
				      : rf_was_refused(block, row) || block->duration_us[row] == RF_ABSENT;
}

int64_t rf_median_for(const rf_medians *medians, const struct rf_block *block, size_t row);

static inline int64_t rf_logged_or_median(const rf_medians *medians, const struct rf_block *block, size_t row)
{
	return rf_needs_median(medians->field, block, row) ? rf_median_for(medians, block, row)
							   : ((const int64_t *)block->column[medians->field])[row];
}
