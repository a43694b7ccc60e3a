/* Sorts routes into classes, with weights in proportion to the time that the backend spends on a request of each. */
#pragma once

#include "tune/recommend/recommend.h"

#define RF_ROUTE_CLASS_FIELDS (RF_WITH(DURATION) | RF_WITH(ROUTE) | RF_WITH(METHOD) | RF_WITH(LOGGED))

struct rf_route_class {
	char *name;
	char *path; /* with its ids folded; NULL for a class of methods */
	bool writes; /* with a method that writes; else with any other */
	int64_t requests, total_us;
	int64_t weight;
	/* For a class with a path. */
	uint32_t route; /* the id of that path among the trace's routes */
	int64_t limit_per_minute; /* the busiest minute of any caller that is not excused, with the margin */
	const rf_limit *own_limit; /* a limit of the policy on its route alone; or NULL */
};

/* In the order in which they must be matched: expensive routes, then writes. The last is the cheap reads. */
struct rf_route_classes {
	GArray *classes; /* struct rf_route_class */
	bool has_methods;
};

/*
 * Sets the recommendation's `route_classes`. They stay NULL if the log has no durations or paths, if no class would
 * weigh 2 or more, or if the policy weighs routes already.
 */
bool rf_find_route_classes(rf_recommendation *recommendation, GError **error);
void rf_route_classes_free(struct rf_route_classes *classes);

/* A new policy to refit: the classes as routes, a limit that weighs them, and one for each slow route that has none. */
rf_policy *rf_route_classes_policy(const struct rf_route_classes *found);
