/* Runs a probe through the rules of a frontend and its backend, once. */
#pragma once

#include "gateway/haproxy/rules.h"

/* What the client and the log get for a request that HAProxy answers itself. */
struct rf_haproxy_reply {
	int status, logged_status; /* 0 if the connection is closed instead */
	int64_t retry_after_us; /* as in rf_limit */
	const struct rf_directive *computed_by; /* a line that works Retry-After out for each request, or NULL */
};

/* Something that can make the policy differ, but only if the probe meets a limit. */
struct rf_haproxy_doubt {
	struct rf_place place;
	const char *text;
};

struct rf_haproxy_transaction {
	struct rf_haproxy_request request;
	struct rf_haproxy *haproxy;
	const struct rf_haproxy_proxy *frontend, *backend; /* `backend` may be NULL */
	const struct rf_haproxy_rule *route; /* the rule that chose the backend, or NULL */
	const struct rf_haproxy_rule *answer; /* the rule that answered, or NULL */
	bool is_answered; /* by that rule, or for want of a server */
	struct rf_haproxy_reply reply;
	GPtrArray *fired; /* the rules that depend on a counter, and whose conditions held */
	GPtrArray *spared_tables; /* those that never count a request with this key */
	GArray *doubts; /* struct rf_haproxy_doubt */
	int stage, stages[RF_HAPROXY_SLOTS]; /* a slot's is later if a counter could refuse the request before it */
	bool has_tested, has_tracked_late, has_tested_since; /* in this stage; the last is since a late tracker */
};

/* `start` gives the frontend, the probe and what is assumed of the counters. */
struct rf_haproxy_transaction *rf_haproxy_run(const struct rf_haproxy_transaction *start);
void rf_haproxy_transaction_free(struct rf_haproxy_transaction *transaction);
typedef struct rf_haproxy_transaction rf_haproxy_transaction;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_haproxy_transaction, rf_haproxy_transaction_free)

/* The status that a rule logs when it answers; 0 if it closes the connection. */
int rf_haproxy_status_of(const struct rf_haproxy_rule *rule);
/* The reply of a transaction that is answered, before any http-after-response rule. */
struct rf_haproxy_reply rf_haproxy_reply_of(const struct rf_haproxy_transaction *transaction);
/* Reads the value of a Retry-After header that `line` sends. */
void rf_haproxy_set_retry_after(struct rf_haproxy_reply *reply, const struct rf_directive *line, const char *value);
