/* The state that build_policy.c, which writes the limits, shares with build_tiers.c, which sorts callers into tiers. */
#pragma once

#include "gateway/import/internal.h"

/* One future limit of the policy: a gateway's limit, for one class of callers. */
struct rf_pending_limit {
	const struct rf_applied_limit *applied;
	uint64_t address_classes;
	char *routes; /* '1' or '0' for each route, and last for requests on no route */
	enum rf_missing missing;
	bool anonymous;
};

struct rf_added_limit {
	const struct rf_pending_limit *pending;
	rf_limit *limit;
	const GPtrArray *limits; /* the list that holds it: the policy's or a tier's */
};

struct rf_builder {
	struct rf_exploration *exploration;
	rf_config *config;
	rf_policy *policy;
	GPtrArray *pending_limits; /* for each caller class, a list of struct rf_pending_limit */
	GHashTable *names; /* the names that limits have taken */
	GPtrArray *counters; /* for each counter, a list of the struct rf_added_limit that share it */
	GHashTable *counter_names;
	GPtrArray *added; /* every struct rf_added_limit */
};

bool rf_applied_counts_by(const struct rf_applied_limit *applied, const char *attribute);
/* The limit of the list that equals `wanted`, or NULL. */
struct rf_pending_limit *rf_find_pending(const GPtrArray *pending_limits, const struct rf_pending_limit *wanted);
/* Whether two caller classes have the same limits, leaving aside those that are only for anonymous requests. */
bool rf_have_same_limits(const struct rf_builder *builder, size_t one, size_t other);
/* Returns the policy's role for an attribute, and adds the field if it is new. With a NULL `role`, one is made up. */
const char *rf_add_field(struct rf_builder *builder, const char *role, const char *attribute);
rf_limit *rf_add_limit(struct rf_builder *builder, GPtrArray *limits, const struct rf_pending_limit *pending);
/* Adds the limits of requests with no key to those of unlisted callers. */
void rf_merge_anonymous(struct rf_builder *builder);

/* Adds the tiers, the overrides and the exempt callers, with all their limits. */
void rf_build_tiers(struct rf_builder *builder);
