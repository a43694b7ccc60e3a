/*
 * Defines routes, which are named classes of requests, and finds the first route that a request matches. Matching costs
 * far more than a limiter's decision, so match requests that are alike only once.
 */
#pragma once

#include "match/term_test.h"

#define RF_NO_ROUTE (-1)
#define RF_ROUTE_STEP_LIMIT (-2) /* a pattern took more than RF_PATTERN_MOST_STEPS: an error, never a miss */

/* A request must have one of the methods, match a path or the regex, and meet the terms, where the route has any. */
typedef struct rf_route {
	char *name;
	GStrv methods; /* in any letter case */
	GStrv paths; /* whole paths, where * is any text (slashes too) and {name} one segment, a path parameter */
	char *regex; /* PCRE2, not anchored; its named groups are path parameters */
	GArray *terms; /* struct rf_match_term, for the other roles, such as the host; NULL if there are none */
	int64_t line;
	char *comment;
} rf_route;

rf_route *rf_route_copy(const rf_route *route);
void rf_route_free(rf_route *route);
/* One PCRE2 pattern for its paths and regex; NULL if it takes any path. Free it with g_free(). */
char *rf_route_pattern(const rf_route *route);

/*
 * A router holds the compiled patterns. It is read-only, so threads share it, and it borrows the routes. `file` is for
 * errors, and may be NULL. `own_roles` is as for rf_term_test_new().
 */
typedef struct rf_router rf_router;

rf_router *rf_router_new(const GPtrArray *routes, bool normalizes_paths, const char *const *own_roles, const char *file,
			 GError **error);
void rf_router_free(rf_router *router);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_router, rf_router_free)

/* A route's rf_term_tests: those of its method and its terms. */
const GPtrArray *rf_router_tests(const rf_router *router, size_t route);
bool rf_router_has_parameter(const rf_router *router, const char *name);

/* A matcher is one thread's working memory for a router. */
typedef struct rf_matcher rf_matcher;

rf_matcher *rf_matcher_new(const rf_router *router);
void rf_matcher_free(rf_matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_matcher, rf_matcher_free)

/* What routes read of a request. */
struct rf_routed_request {
	struct rf_str names[RF_FIELD_COUNT]; /* by named field */
	uint16_t status;
};

bool rf_matcher_test(rf_matcher *matcher, const rf_term_test *test, const struct rf_routed_request *request);
/* The index of the route, RF_NO_ROUTE or RF_ROUTE_STEP_LIMIT. */
int rf_matcher_match(rf_matcher *matcher, const struct rf_routed_request *request);
/* A path parameter of the last match, valid until the next; empty if the route has none of that name. */
struct rf_str rf_matcher_parameter(const rf_matcher *matcher, const char *name);
