/* Sorts routes into classes, with weights in proportion to the time that the backend spends on a request of each. */
#pragma once

#include "input/input.h"
#include "policy/policy.h"

#define RF_ROUTE_CLASS_FIELDS (RF_WITH(DURATION) | RF_WITH(ROUTE) | RF_WITH(METHOD) | RF_WITH(LOGGED))

struct rf_route_class {
	char *name;
	char *path; /* with its ids folded; NULL for a class of methods */
	bool writes; /* with a method that writes; else with any other */
	int64_t requests, total_us;
	int64_t weight;
};

/* In the order in which they must be matched: expensive routes, then writes. The last is the cheap reads. */
struct rf_route_classes {
	GArray *classes; /* struct rf_route_class */
	bool has_methods;
};

/* `*classes` is NULL if the log has no durations or paths, or if no class would weigh 2 or more. */
bool rf_find_route_classes(const rf_input *input, struct rf_span span, struct rf_route_classes **classes,
			   GError **error);
void rf_route_classes_free(struct rf_route_classes *classes);

/* A new policy with the classes as routes, and one limit that weighs them. Its numbers are there to be refitted. */
rf_policy *rf_route_classes_policy(const struct rf_route_classes *found);
