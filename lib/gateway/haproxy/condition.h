/* Evaluates HAProxy's conditions, such as `if abuse !{ src 10.0.0.0/8 }`, for a probe. */
#pragma once

#include "gateway/haproxy/sample.h"

typedef struct rf_haproxy_condition rf_haproxy_condition;

/* An ACL in a condition, by its name or in braces. Terms must all hold, unless an `or` parts them. */
struct rf_haproxy_term {
	size_t word, end_word; /* its words in the rule, from any `!` on */
	size_t alternative; /* how many times `or` comes before it */
	bool negated;
	struct rf_haproxy_acl *acl;
	const GPtrArray *lines; /* those that define the ACL */
};

/* The index of the rule's `if` or `unless`; else its number of words. */
size_t rf_haproxy_condition_start(const struct rf_directive *rule);
/* `acls` holds the ACLs of the rule's section that are parsed so far, so that its rules share them. */
rf_haproxy_condition *rf_haproxy_parse_condition(rf_config *config, const struct rf_directive *rule, GHashTable *acls);
const GPtrArray *rf_haproxy_condition_terms(const rf_haproxy_condition *condition);
/* The expressions that its ACLs test. */
const GPtrArray *rf_haproxy_condition_expressions(const rf_haproxy_condition *condition);
/* Reads the patterns and the files that it names. It must be called before the condition is evaluated. */
bool rf_haproxy_read_patterns(rf_config *config, rf_haproxy_condition *condition, GError **error);

/*
 * Whether the condition holds. With NULL `testable`, a test that a policy cannot make is noted and fails. Otherwise
 * it holds the attributes that can name a caller, and any such test gives RF_MAYBE, with no note.
 */
enum rf_tristate rf_haproxy_holds(const rf_haproxy_condition *condition, struct rf_haproxy_request *request,
				  GHashTable *testable);
