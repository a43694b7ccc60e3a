/* What callers really sent, which the threats are made from and compared with. */
#pragma once

#include "replay/engine/outcome.h"

struct rf_real_traffic_request {
	const rf_outcome *outcome; /* for its policy, and its callers' tiers */
	const rf_excuses *excuses;
	struct rf_span span;
	bool *const *counts_route; /* by tier, and then by 1 + the route */
};

typedef struct rf_real_traffic {
	int64_t *peak_seconds; /* by caller */
	int64_t *busiest_days; /* by tier, of the callers with no override */
	int64_t mean_cost, mean_duration_us; /* of the requests that were served; at least 1 */
	GHashTable
		*named_costs; /* the means of named costs and reserves, which may be 0: struct rf_fixed_point by name */
} rf_real_traffic;

/* Clear `traffic` afterwards, even if it fails. */
bool rf_measure_real_traffic(const struct rf_real_traffic_request *request, rf_real_traffic *traffic, GError **error);
void rf_real_traffic_clear(rf_real_traffic *traffic);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_real_traffic, rf_real_traffic_clear)
