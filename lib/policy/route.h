/*
 * Defines routes, which are named classes of requests, and finds the first route that a request matches. Matching costs
 * far more than a limiter's decision, so match each distinct method and path only once.
 */
#pragma once

#include "base/error.h"
#include "base/str.h"

#define RF_ROUTE_MOST_STEPS 1000000
#define RF_NO_ROUTE (-1)
#define RF_ROUTE_STEP_LIMIT (-2) /* a pattern took more than RF_ROUTE_MOST_STEPS: an error, never a miss */

/* A request must have one of the methods, if there are any, and match a path or the regex, if there are any. */
typedef struct rf_route {
	char *name;
	GStrv methods; /* in any letter case */
	GStrv paths; /* whole paths, where * is any text (slashes too) and {name} one segment, a path parameter */
	char *regex; /* PCRE2, not anchored; its named groups are path parameters */
	int64_t line;
	char *comment;
} rf_route;

rf_route *rf_route_copy(const rf_route *route);
void rf_route_free(rf_route *route);
/* One PCRE2 pattern for its paths and regex; NULL if it takes any path. Free it with g_free(). */
char *rf_route_pattern(const rf_route *route);

/*
 * A router holds the compiled patterns. It is read-only, so threads share it, and it borrows the routes. `file` is for
 * errors, and may be NULL.
 */
typedef struct rf_router rf_router;

rf_router *rf_router_new(const GPtrArray *routes, const char *file, GError **error);
void rf_router_free(rf_router *router);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_router, rf_router_free)

bool rf_router_has_parameter(const rf_router *router, const char *name);

/* A matcher is one thread's working memory for a router. */
typedef struct rf_matcher rf_matcher;

rf_matcher *rf_matcher_new(const rf_router *router);
void rf_matcher_free(rf_matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_matcher, rf_matcher_free)

/* The index of the route, RF_NO_ROUTE or RF_ROUTE_STEP_LIMIT. */
int rf_matcher_match(rf_matcher *matcher, const char *method, const char *path);
/* A path parameter of the last match, borrowed from its path; empty if the route has none of that name. */
struct rf_str rf_matcher_parameter(const rf_matcher *matcher, const char *name);
