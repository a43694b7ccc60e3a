/*
 * A cost made ready for one trace. It gives a request's cost as an integer with the cost's `decimals`, which
 * base/decimal.h formats. Threads may share it.
 *
 *	g_autoptr(rf_compiled_cost) usd = rf_compiled_cost_new(policy, "usd", trace, 0, error);
 *	total += rf_cost_or_zero(usd, block, row, route);	(in a pass with RF_AMOUNT_INPUT_FIELDS)
 *	rf_compiled_cost_check(usd, error);			(after the pass)
 *	rf_decimal_words(total, usd->decimals);
 */
#pragma once

#include "policy/policy.h"
#include "trace/amount.h"
#include "trace/trace.h"

#include <stdatomic.h>

typedef struct rf_compiled_cost {
	const rf_policy *policy;
	const char *name;
	/* As many as make every value exact, but a log's amounts have no more than RF_AMOUNT_PLACES, nor has a sum. */
	int decimals;
	rf_fields amounts; /* the columns that it sums, as far as the trace has them */

	struct rf_weighted_sum *sums; /* by 1 + the route */
	int64_t divisor; /* from a sum to a value; 1 unless values are rounded */
	atomic_int unweighted_route; /* 2 + the last route without weights that was met; else 0 */
	atomic_bool overflowed;
} rf_compiled_cost;

/* `name` is one of the policy's costs, or a field. It borrows its arguments. A field that was not read is an error. */
rf_compiled_cost *rf_compiled_cost_new(const rf_policy *policy, const char *name, const rf_trace *trace,
				       int least_decimals, GError **error);
void rf_compiled_cost_free(rf_compiled_cost *cost);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_compiled_cost, rf_compiled_cost_free)

/*
 * A row's cost on a route, which is an index of the policy's routes or RF_NO_ROUTE. It is never below 0. An amount that
 * the row lacks counts as 0, but a row that lacks all gives RF_ABSENT.
 */
int64_t rf_cost_at(rf_compiled_cost *cost, const struct rf_block *block, size_t row, int route);

static inline int64_t rf_cost_or_zero(rf_compiled_cost *cost, const struct rf_block *block, size_t row, int route)
{
	int64_t value = rf_cost_at(cost, block, row, route);
	return MAX(value, 0);
}

/* Whether the cost has weights on the route, so that rf_cost_at() causes no error there. */
bool rf_cost_is_weighted(const rf_compiled_cost *cost, int route);

/* Call this after each pass. It fails if some request had no weights, or a cost that is too large to count. */
bool rf_compiled_cost_check(const rf_compiled_cost *cost, GError **error);

/* Fails if tokens are reserved against money, or the reverse. `has_decimals` is what a log shows of the cost. */
bool rf_check_reserve_unit(const GPtrArray *costs, const rf_limit *limit, bool has_decimals, GError **error);
