/*
 * What replays need to know of a trace beforehand: each caller's tier and org, and the median durations. Each fact is
 * gathered by a pass when it is first needed, and then kept, so a command makes one rf_caller_facts for all its
 * replays.
 */
#pragma once

#include "input/input.h"
#include "policy/policy.h"
#include "replay/setup/demand.h"

#define RF_MOST_TIERS 1000

typedef struct rf_caller_facts rf_caller_facts;

/* Borrows the input, and adds warnings to it. */
rf_caller_facts *rf_caller_facts_new(rf_input *input);
void rf_caller_facts_free(rf_caller_facts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_caller_facts, rf_caller_facts_free)

rf_input *rf_caller_facts_input(const rf_caller_facts *facts);
/* Adds a warning to the input, unless it has the same one already. */
void rf_caller_facts_warn(rf_caller_facts *facts, struct rf_warning warning);

/* Returns a cache that lasts as long as `facts`. It starts as zeros, and the same key always gives the same one. */
void *rf_caller_facts_memo(rf_caller_facts *facts, const char *key, size_t size_bytes);

/* What the log says of a caller. The ids are those of the trace's names, and 0 where it says nothing. */
struct rf_logged_caller {
	uint32_t tier, org; /* the latest */
	bool several_orgs;
};

/* Returns an array by caller, which `facts` owns. */
const struct rf_logged_caller *rf_caller_facts_callers(rf_caller_facts *facts, GError **error);
/* The median durations of admitted requests, which `facts` owns. The trace must have durations. */
const struct rf_medians *rf_caller_facts_medians(rf_caller_facts *facts, GError **error);

/* Whether the policy has tiers of its own. If it has none, the tiers in the log are ignored. */
bool rf_policy_names_tiers(const rf_policy *policy);
/*
 * By caller, the index of its tier in the policy: from `callers`, else its latest logged tier, else the default.
 * A logged tier that a policy with named tiers lacks draws the warning `unknown-tier`. Free it with g_free().
 */
uint16_t *rf_caller_facts_tiers(rf_caller_facts *facts, const rf_policy *policy, GError **error);
/* By caller, whether the list names it or its network. Free it with g_free(). */
bool *rf_caller_facts_listed(rf_caller_facts *facts, const rf_caller_list *caller_list);
/* Returns a network of the list if the input's addresses are masked, so that none can be placed in it; else NULL. */
const char *rf_caller_facts_hidden_network(const rf_caller_facts *facts, const rf_caller_list *caller_list);
