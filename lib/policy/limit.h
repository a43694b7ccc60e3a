/*
 * Defines one limit of a policy: its rule, which requests it applies to, what they cost, and whose counter they use. A
 * SPEC is a limit on one line, as --limit takes it: 'token-bucket rate=60/min burst=20'.
 */
#pragma once

#include "limiter/limiter.h"
#include "policy/caller_list.h"
#include "yaml/tree.h"

#define RF_MOST_STAGE 64
#define RF_RETRY_AFTER_EXACT 0 /* a refusal's Retry-After gives the real wait */
#define RF_RETRY_AFTER_NONE (-1) /* a refusal has no such header */
#define RF_TOO_MANY_REQUESTS 429
#define RF_NO_RESPONSE 0 /* in place of a status: the gateway closes the connection */

/* Which counter a request uses if it lacks a field of `per`. It lacks `caller` if only its address identifies it. */
enum rf_missing {
	RF_MISSING_CALLER, /* its caller has a counter of its own */
	RF_MISSING_ADDRESS, /* its address has a counter of its own */
	RF_MISSING_SHARED, /* all such requests share one counter */
	RF_MISSING_UNLIMITED, /* the limit does not apply */
};

struct rf_route_cost {
	char *route;
	int64_t cost;
};

/* A limit owns all its members: set strings with g_strdup(), and lists with g_strdupv() or g_strsplit(). */
typedef struct rf_limit {
	struct rf_rule rule;
	char *name; /* optional; replaces an inherited limit of the same name */
	GStrv routes, except; /* names of routes; with NULL `routes` it sees every request, on a route or not */
	rf_caller_list *exempt; /* callers, or addresses of requests, that this limit does not see */
	rf_caller_list *only; /* if not NULL, the only callers or addresses that this limit sees */
	bool anonymous; /* it sees only requests that lack `caller` */

	/*
	 * The fields whose values make the key. NULL is the caller, and { "all" } one counter. Others: caller, org,
	 * address, tier, method, path, route (the policy's route, else the path with its ids folded), agent, replica,
	 * a path parameter of a route, or a field of the user's own.
	 */
	GStrv per;
	enum rf_missing missing;
	/*
	 * Optional. Limits with the same `counter` share their states, across tiers too, as nginx's locations share a
	 * zone. They must have the same key and kind of state, and no request in common. Each judges the shared state
	 * by its own numbers.
	 */
	char *counter;

	int64_t cost; /* the cost of a request for which the next two members give none */
	GArray *route_costs; /* struct rf_route_cost; these take precedence */
	bool cost_logged; /* on other routes, use the cost in the log, where the request has one */
	char *cost_name; /* with `cost_logged`: one of the policy's `costs` or a field; NULL for the `cost` column */
	/* If the rule `reserves`: a cost or field to take on arrival, or with NULL a fixed amount. */
	char *reserve_name;
	struct rf_fixed_point reserve;

	/*
	 * Stages count from 1. The limits of one stage decide together. If any refuses, the refusal is attributed to
	 * the first that does, and only limits that count refusals are charged. If all admit, the longest delay
	 * applies. The next stage sees only the admitted requests, after that delay, and its refusal refunds nothing to
	 * earlier stages.
	 */
	int stage;

	/* Each seat past `seats_included` adds `per_seat` to the rate's count (or to max), up to `cap` if not 0. Like
	 * `cost` and `route_costs`, these have no decimals. */
	int64_t per_seat, seats_included, cap;

	/* What the gateway does with a refusal. A replay refuses all the same, but its clients act on the answer. */
	int status; /* 0 if not given */
	int64_t retry_after_us; /* a fixed wait, or one of RF_RETRY_AFTER_* */
	bool retry_after_ms; /* it also sends the wait in milliseconds, as retry-after-ms */
	bool dry_run;

	bool pinned; /* recommend leaves it as it is */
	int64_t line; /* in the policy's file; 0 if it has none */
	char *comment; /* written above the limit in the file; may have several lines */
} rf_limit;

/* With the algorithm's defaults and a cost of 1; then set the numbers in `rule`. */
rf_limit *rf_limit_new(const struct rf_algorithm *algorithm);
rf_limit *rf_limit_copy(const rf_limit *limit);
void rf_limit_free(rf_limit *limit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_limit, rf_limit_free)
/* An empty array that owns its limits. */
GPtrArray *rf_limits_new(void);
/* Limits of one stage keep their order. */
void rf_limits_sort_by_stage(GPtrArray *limits);

/* Both check the numbers, but not the names of routes, which only a policy knows. */
rf_limit *rf_limit_parse(const char *spec, GError **error); /* 'token-bucket rate=60/min burst=20' */
/* Appends the limits of a YAML list to `limits`; a NULL node adds none. */
bool rf_limits_read(const rf_yaml *node, GPtrArray *limits, GError **error);

rf_yaml *rf_limit_yaml(const rf_limit *limit);
/* Free these three with g_free(). Two limits act alike if their SPECs are equal. */
char *rf_limit_spec(const rf_limit *limit); /* rf_limit_parse() reads it back */
char *rf_limit_words(const rf_limit *limit); /* "60/min with bursts of 20, per org, on reports" */
char *rf_limit_label(const rf_limit *limit); /* its name, else a SPEC of its rule, routes and key */
struct rf_words rf_rule_rate_spec(const struct rf_rule *rule); /* 60/min, 10000/month */
/* What a limit (or NULL) counts, to follow a number: "requests", its cost's name, or "cost" for other costs. */
const char *rf_limit_unit(const rf_limit *limit);
/* Whether the limits count the same thing: requests or fixed costs, the logged cost, or one named cost. */
bool rf_limits_share_unit(const rf_limit *a, const rf_limit *b);

/* Gives the limit another rule, with no fewer decimals than it had. A cap on what seats add is raised to the rule's
 * numbers, if it was lower. */
void rf_limit_resize(rf_limit *limit, const struct rf_rule *rule);
/* Gives the limit the status and the Retry-After with which `other` refuses. */
void rf_limit_answer_like(rf_limit *limit, const rf_limit *other);
void rf_limit_set_cost(rf_limit *limit, const char *route, int64_t cost);
/* `route` is NULL for a request that is on no route. */
bool rf_limit_covers(const rf_limit *limit, const char *route);
/* The cost on a route. RF_ABSENT means: use the logged cost, or `limit->cost` if the request has none. */
int64_t rf_limit_cost(const rf_limit *limit, const char *route);
/* Whether the key is this one field alone: "caller", "org", "address", "all". */
bool rf_limit_is_per(const rf_limit *limit, const char *field);
/* Whether both limits count by the same fields. */
bool rf_limits_share_key(const rf_limit *a, const rf_limit *b);
/* Whether both limits list the same routes. */
bool rf_limits_share_routes(const rf_limit *a, const rf_limit *b);
/* Whether one request can meet both limits, as far as their routes, `only` and `exempt` show. */
bool rf_limits_overlap(const rf_limit *a, const rf_limit *b);
/* The rule for a caller with so many seats. A burst grows in proportion to the rate. */
struct rf_rule rf_limit_rule(const rf_limit *limit, int64_t seats);

/* Whether it has `cost: logged`, as opposed to a named cost. */
static inline bool rf_limit_reads_cost_column(const rf_limit *limit)
{
	return limit->cost_logged && !limit->cost_name;
}

/*
 * The status that a refused client sees: 429 unless the limit has another, or RF_NO_RESPONSE. nginx logs 408, 444 and
 * 499, but closes the connection in their place. No other gateway has 444.
 */
static inline int rf_limit_status_seen(const rf_limit *limit)
{
	int status = limit->status;
	if (status == 444 ||
	    ((status == 408 || status == 499) && g_strcmp0(limit->rule.algorithm->gateway, "nginx") == 0))
		return RF_NO_RESPONSE;
	return status ? status : RF_TOO_MANY_REQUESTS;
}

/* The limit's `retry_after_us`, or RF_RETRY_AFTER_NONE if there is no response to carry it. */
static inline int64_t rf_limit_retry_after_seen_us(const rf_limit *limit)
{
	return rf_limit_status_seen(limit) == RF_NO_RESPONSE ? RF_RETRY_AFTER_NONE : limit->retry_after_us;
}
