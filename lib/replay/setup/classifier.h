/* Classifies requests for a policy: finds each one's route, whether a limit sees it, and the key of its counter. */
#pragma once

#include "replay/setup/placement.h"
#include "replay/setup/route_finder.h"

/* Which callers can share a counter, and so have to be replayed together: none, those of one org, or all. */
enum rf_scope { RF_SCOPE_CALLER, RF_SCOPE_ORG, RF_SCOPE_ALL };

/* A request, with its route and tier. */
struct rf_classified_request {
	const struct rf_block *block;
	uint32_t row, caller;
	int route, tier;
};

/* A caller list, as flags by the ids of the trace. An array is NULL if the list has nobody of that kind. */
struct rf_listed_ids {
	bool *callers, *addresses;
};

struct rf_key_part {
	enum { RF_PART_CALLER, RF_PART_ORG, RF_PART_TIER, RF_PART_ROUTE, RF_PART_COLUMN, RF_PART_PARAMETER } kind;
	enum rf_field column;
	const char *name;
};

/* Which requests one limit sees, and what it makes their keys of. */
struct rf_key_spec {
	const rf_limit *limit;
	char *label;
	uint64_t number; /* is unique among the classifier's key specs */
	struct rf_key_part *parts;
	size_t part_count;
	bool by_caller; /* the key is always the caller */
	bool filters; /* it may ignore a request even on one of its routes */
	struct rf_listed_ids exempt, only;
};

/* Workers share it. */
typedef struct rf_classifier {
	const rf_policy *policy;
	const rf_input *input;
	rf_route_finder *routes; /* NULL where the policy has no route, or the log nothing to match it by */
	GHashTable *key_specs; /* by limit */
	struct rf_listed_ids exempt;
	uint32_t *caller_at_address; /* by address: the caller that has no other name */
	uint32_t *org_of; /* by caller, 0 for none; NULL unless some limit needs it */
	bool *org_varies; /* by caller: each request's own org counts; NULL if none does */
	GHashTable *unlogged_orgs;
	uint32_t org_count;
	bool uses_seats;
} rf_classifier;

/* The columns that a limit's key and filters read. */
rf_fields rf_key_fields(const rf_limit *limit);
enum rf_scope rf_key_scope(const rf_limit *limit);

/* Makes a classifier for these limits of the policy. A column that they need and the log lacks is an error. */
rf_classifier *rf_classifier_new(rf_caller_facts *facts, const rf_policy *policy, const GPtrArray *limits,
				 GError **error);
void rf_classifier_free(rf_classifier *classifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_classifier, rf_classifier_free)

/* The id that `org_of` uses for the org of this name, or 0 if there is no such org. */
uint32_t rf_classifier_org(const rf_classifier *classifier, const char *name);
/* The name of a caller's org; NULL if it has none. Needs `org_of`. */
const char *rf_classifier_org_name(const rf_classifier *classifier, uint32_t caller);

/* "limits.yaml:12: the limit 'NAME'", to begin an error with. Free it with g_free(). */
char *rf_limit_subject(const rf_policy *policy, const rf_limit *limit);
/* Fails with "SUBJECT needs each request's ROLE", and how to map it, unless the log has that column. */
bool rf_require_column(const rf_input *input, enum rf_field field, const char *subject, GError **error);
bool rf_require_route_columns(const rf_classifier *classifier, const char *subject, GError **error);

bool rf_key_spec_sees(const rf_classifier *classifier, const struct rf_key_spec *key_spec,
		      const struct rf_classified_request *request);
/* Sets the key of the request's counter. Returns false if the limit does not apply, as the request lacks a field. */
bool rf_key_spec_key(const rf_classifier *classifier, rf_matcher **matcher, const struct rf_key_spec *key_spec,
		     const struct rf_classified_request *request, uint64_t *key);
