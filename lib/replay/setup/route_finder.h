/*
 * Finds the route of each request of a trace. Requests that have one path, and that the routes' other terms cannot tell
 * apart, are matched only once.
 */
#pragma once

#include "replay/setup/caller_facts.h"

#include <stdatomic.h>

/* Sorts the values of one column into classes: those of one class meet the same terms. */
struct rf_value_classes {
	enum rf_field field;
	uint32_t *class_of; /* by the name's id, or by status */
	uint64_t stride; /* a request's class is the sum, over the columns, of its value's class times this */
};

/* Workers share it. They write only `too_hard_path` and the cache. */
typedef struct rf_route_finder {
	const rf_trace *trace;
	rf_router *router;
	rf_fields fields;
	struct rf_value_classes columns[RF_FIELD_COUNT];
	size_t column_count;
	/* By way, then path. A class goes to way class % ways, and marks the entry with class / ways. */
	_Atomic uint32_t *cache;
	uint32_t ways; /* a power of two; 0 if there are too many classes to cache */
	_Atomic uint32_t too_hard_path; /* 1 + a path on which a pattern gave up */
} rf_route_finder;

/* The columns that the policy's routes read. RF_WITH(CUSTOM) stands for any of the user's own. */
rf_fields rf_route_fields(const rf_policy *policy);
/* A role that some route reads and the log does not give, or NULL. */
const char *rf_unlogged_route_role(const rf_policy *policy, const rf_trace *trace);

/* The log must give every role that the routes read. */
rf_route_finder *rf_route_finder_new(rf_caller_facts *facts, const rf_policy *policy, GError **error);
void rf_route_finder_free(rf_route_finder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_route_finder, rf_route_finder_free)

/*
 * Sets the route of each row; a NULL finder gives RF_NO_ROUTE. A worker's matcher is made when it is first needed:
 * start it as NULL, and free it with rf_matcher_free().
 */
void rf_find_routes(rf_route_finder *finder, rf_matcher **matcher, const struct rf_block *block, int *routes);
/* Matches one row without the cache, which leaves its path parameters in the matcher. */
int rf_match_route(const rf_route_finder *finder, rf_matcher **matcher, const struct rf_block *block, size_t row);
/* Call this after a pass. It fails if a pattern gave up on a path. The finder may be NULL. */
bool rf_route_finder_check(const rf_route_finder *finder, GError **error);
