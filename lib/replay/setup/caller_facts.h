/*
 * What replays need to know of a trace beforehand: each caller's tier and org, and the median durations and costs. Each
 * fact is gathered by a pass when it is first needed, and then kept, so a command makes one rf_caller_facts for all its
 * replays.
 */
#pragma once

#include "input/input.h"
#include "policy/policy.h"
#include "replay/setup/demand.h"

typedef struct rf_caller_facts rf_caller_facts;

/* Borrows the input, and adds warnings to it. */
rf_caller_facts *rf_caller_facts_new(rf_input *input);
/* With these, a refused request that logs no cost gets the largest of its route, and not a median. */
rf_caller_facts *rf_caller_facts_new_lenient(rf_input *input);
void rf_caller_facts_free(rf_caller_facts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_caller_facts, rf_caller_facts_free)

rf_input *rf_caller_facts_input(const rf_caller_facts *facts);
/* Adds a warning to the input, unless it has the same one already. */
void rf_caller_facts_warn(rf_caller_facts *facts, struct rf_warning warning);

/* Returns a cache that lasts as long as `facts`. It starts as zeros, and the same key always gives the same one. */
void *rf_caller_facts_memo(rf_caller_facts *facts, const char *key, size_t size_bytes);

/* Returns an array by caller, which `facts` owns. */
const struct rf_logged_caller *rf_caller_facts_callers(rf_caller_facts *facts, GError **error);
/* The median durations, costs or amounts of admitted requests, which `facts` owns. The trace must have the column. */
const struct rf_medians *rf_caller_facts_medians(rf_caller_facts *facts, enum rf_field field, GError **error);

/* A stay: the requests of a caller that changes tier, on one of its tiers. */
struct rf_stay {
	uint32_t caller, logged_tier; /* the id of the tier's name in the log */
	int64_t requests;
	int tier; /* an index of the policy's; only rf_stays_under() sets it */
};

static inline int64_t rf_stay_key(uint32_t caller, uint32_t logged_tier)
{
	return (int64_t)((uint64_t)caller << 32 | logged_tier);
}

static inline const struct rf_stay *rf_stay_at(const GArray *stays, size_t index)
{
	return &g_array_index(stays, struct rf_stay, index);
}

/* The struct rf_stay of all such callers, by caller. `facts` owns the array, which rf_caller_facts_callers() fills. */
const GArray *rf_caller_facts_stays(const rf_caller_facts *facts);

/* By caller, whether the list names it or its network. Free it with g_free(). */
bool *rf_caller_facts_listed(rf_caller_facts *facts, const rf_caller_list *caller_list);
/* Returns a network of the list if the input's addresses are masked, so that none can be placed in it; else NULL. */
const char *rf_caller_facts_hidden_network(const rf_caller_facts *facts, const rf_caller_list *caller_list);
