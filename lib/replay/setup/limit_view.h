/*
 * The demand as one limit sees it, for a search that tries many numbers for that limit.
 *
 *	compiled = rf_compiled_policy_new(facts, policy, tier_of, RF_TIERS_BY_POLICY, error);
 *	pass.partition_of = rf_compiled_policy_partitions(compiled);
 *	... and in the visit, with a view and a feed in the scratch:
 *	rf_limit_view_start(view, limit);
 *	for (const struct rf_block *block; (block = rf_feed_next(feed));)
 *		try_numbers(block, rf_limit_view_project(view, block));
 */
#pragma once

#include "policy/sections/deployment.h"
#include "replay/setup/compiled_policy.h"

/* The cost and the key of each row of a block. The arrays last until the next rf_limit_view_project(). */
struct rf_limit_rows {
	const int64_t *cost; /* RF_ABSENT where the limit does not see the row; NULL if every row costs 1 */
	const uint32_t *key; /* counts up from 0 within the partition; NULL if every row has key 0 */
	uint32_t key_count; /* so far, and at least 1 */
	const int64_t *reserve; /* NULL unless the limit reserves. Like `cost`, it has rf_cost_decimals() */
};

/* One worker's working memory. */
typedef struct rf_limit_view rf_limit_view;

rf_limit_view *rf_limit_view_new(const rf_compiled_policy *compiled);
void rf_limit_view_free(rf_limit_view *view);
/* Gives each of the deployment's replicas its own keys. It must then see every block, as the balancer counts them. */
void rf_limit_view_deploy(rf_limit_view *view, const rf_deployment *deployment, const rf_trace *trace, uint64_t seed);
/* Begins a partition. `limit` is one of the policy's; it does not see requests whose tier or override lacks it. */
void rf_limit_view_start(rf_limit_view *view, const rf_limit *limit);
struct rf_limit_rows rf_limit_view_project(rf_limit_view *view, const struct rf_block *block);
