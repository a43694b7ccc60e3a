/*
 * Lists the kinds of request and of caller that any of a few policies tell apart. The policies can then be compared by
 * what they do, whatever they call their routes, tiers and limits.
 */
#pragma once

#include "gateway/config/config.h"
#include "policy/policy.h"

#define RF_MOST_SIDES 4

/* One of the policies. */
struct rf_side {
	const rf_policy *policy;
	const char *anonymous_tier; /* the tier of requests with no key; NULL for the default */
	GHashTable *attributes; /* by role of the user's own, the attribute of a request that fills it */
};

struct rf_request_case {
	const char *routes[RF_MOST_SIDES]; /* by side; NULL for no route */
	const char *host; /* "" for one that no route names */
	bool is_answered; /* the gateway answers it before any limit */
	const char *example; /* such as "POST api.example.com/v1/orders" */
};

struct rf_caller_case {
	GPtrArray *names; /* empty for callers that no side lists */
	bool anonymous;
	const char *address; /* a network or address that some side lists, or NULL */
	const char *example; /* such as "an unlisted caller"; it names no caller, whose name may be a secret */
	GPtrArray *limits[RF_MOST_SIDES]; /* by side, the rf_limit that see these callers, on some route */
};

struct rf_cases {
	rf_config *config;
	struct rf_side sides[RF_MOST_SIDES];
	size_t side_count;
	const rf_policy *reach; /* optional: it has a limit for each request that gets as far as the limits */
	bool has_callers; /* false if callers are only addresses */
	bool requests_carry_tier; /* so an unlisted caller can be on any tier */
	GArray *requests, *callers; /* of the structs above; the next two functions fill them */
	GArray *left_out; /* request cases that are not compared */
};

/* It fails if a route matches by anything but the site, method and path. */
bool rf_list_request_cases(struct rf_cases *cases, GError **error);
void rf_list_caller_cases(struct rf_cases *cases);
/* Whether some limit of the policy is for this route, which may be NULL. */
bool rf_policy_limits_route(const rf_policy *policy, const char *route);
/* Every name that the policy lists anywhere, and every network. */
GPtrArray *rf_policy_listed_names(rf_config *config, const rf_policy *policy);
/* What a limit counts by for these callers, as a text that is equal for equal keys. */
const char *rf_case_key(const struct rf_cases *cases, size_t side, const struct rf_caller_case *caller,
			const rf_limit *limit);
/* A text that is equal for limits with the same rule, and the same cost on these routes. */
const char *rf_case_numbers(rf_config *config, const rf_limit *limit, const char *route);
/* The name under which the policy lists a caller, with or without `Bearer `; `caller` if it lists neither. */
const char *rf_listed_form(rf_config *config, const rf_policy *policy, const char *caller);
