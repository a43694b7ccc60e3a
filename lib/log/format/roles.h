/* Lists the roles, or meanings, that a log's field can have: the ROLE of --field ROLE=NAME. */
#pragma once

#include "trace/block.h"

/* ID, name, and the block columns that the role feeds. The user cannot map a role that has no name. */
#define RF_ROLES(X)                                                                                           \
	X(TIME, "time", RF_WITH(ARRIVAL))                                                                     \
	X(CALLER, "caller", RF_WITH(CALLER))                                                                  \
	X(TIER, "tier", RF_WITH(TIER))                                                                        \
	X(ORG, "org", RF_WITH(ORG))                                                                           \
	X(ADDRESS, "address", RF_WITH(ADDRESS))                                                               \
	X(FORWARDED, "forwarded_for", RF_WITH(ADDRESS))                                                       \
	X(HOST, "host", RF_WITH(HOST))                                                                        \
	X(REQUEST, "request_line", RF_WITH(METHOD) | RF_URL_FIELDS)                                           \
	X(METHOD, "method", RF_WITH(METHOD) | RF_WITH(CALL) | RF_WITH(RESOURCE))                              \
	X(PATH, "path", RF_URL_FIELDS)                                                                        \
	X(QUERY, "query_string", RF_WITH(QUERY) | RF_WITH(CALL))                                              \
	X(CALL_ID, "call_id", RF_WITH(CALL)) /* equal for a call and its retries, as a hash of the body is */ \
	X(MODEL, "model", RF_WITH(MODEL))                                                                     \
	X(STATUS, "status", RF_WITH(STATUS) | RF_WITH(LOGGED))                                                \
	X(DURATION, "duration", RF_WITH(DURATION))                                                            \
	X(END_TIME, "end_time", RF_WITH(DURATION))                                                            \
	X(COST, "cost", RF_WITH(COST))                                                                        \
	X(REPLICA, "replica", RF_WITH(REPLICA))                                                               \
	X(AGENT, "agent", RF_WITH(AGENT))                                                                     \
	X(VERDICT, "verdict", RF_WITH(LOGGED))                                                                \
	X(RETRY_AFTER, "retry_after", RF_WITH(RETRY_AFTER))                                                   \
	X(SAMPLE_RATE, "sample_rate", RF_WITH(ARRIVAL)) /* any value but 1 says that lines are missing */     \
	X(USER, NULL, 0) /* who stands behind a shared key or address */                                      \
	X(CLUSTER, NULL, RF_WITH(MESH)) /* Envoy's; tells inbound from outbound */                            \
	X(REQUEST_ID, NULL, RF_WITH(MESH))                                                                    \
	X(REFUSAL_FIELDS, NULL, RF_WITH(LOGGED)) /* what the refusal rule reads */

#define RF_URL_FIELDS (RF_WITH(PATH) | RF_WITH(ROUTE) | RF_WITH(QUERY) | RF_WITH(CALL) | RF_WITH(RESOURCE))

enum rf_role {
#define X(id, name, fields) RF_ROLE_##id,
	RF_ROLES(X)
#undef X
		RF_ROLE_CUSTOM,
	RF_ROLE_AMOUNT = RF_ROLE_CUSTOM + RF_CUSTOM_FIELDS,
	RF_ROLE_COUNT = RF_ROLE_AMOUNT + RF_AMOUNT_FIELDS,
};

/* Returns RF_ROLE_CUSTOM for a name that is not built in. */
enum rf_role rf_role_named(const char *name);
const char *rf_role_name(enum rf_role role);
rf_fields rf_role_fields(enum rf_role role);
/* The first role that feeds a named column. */
enum rf_role rf_role_of_field(enum rf_field field);
/* The value of the first ROLE=VALUE for the role; NULL if there is none. `pairs` may be NULL. */
const char *rf_value_of_role(const char *const *pairs, const char *role);
