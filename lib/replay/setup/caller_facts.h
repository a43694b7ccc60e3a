/*
 * What replays need to know of a trace beforehand: each caller's tier and org, and the usual durations. Each fact is
 * gathered by a pass when it is first needed, and then kept, so a command makes one survey for all its replays.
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

/* Memory that starts as zeros and lasts as long as the survey, one piece for each key. */
void *rf_caller_facts_memo(rf_caller_facts *facts, const char *key, size_t size_bytes);

/* What the log says of a caller. The ids are those of the trace's names, and 0 where it says nothing. */
struct rf_logged_caller {
	uint32_t tier, org; /* the latest */
	bool several_orgs;
};

/* By caller; the survey owns it. */
const struct rf_logged_caller *rf_caller_facts_callers(rf_caller_facts *facts, GError **error);
/* The medians of admitted requests; the survey owns them. The trace must have durations. */
const struct rf_medians *rf_caller_facts_medians(rf_caller_facts *facts, GError **error);

/* If not, logged tiers mean nothing to it. */
bool rf_policy_names_tiers(const rf_policy *policy);
/*
 * By caller, the index of its tier in the policy: from `callers`, else its latest logged tier, else the default.
 * A logged tier that a policy with named tiers lacks draws the warning `unknown-tier`. Free it with g_free().
 */
uint16_t *rf_caller_facts_tiers(rf_caller_facts *facts, const rf_policy *policy, GError **error);
/* By caller, whether the roster names it or its network. Free it with g_free(). */
bool *rf_caller_facts_listed(rf_caller_facts *facts, const rf_caller_list *caller_list);
/* A network of the roster, if masking hides who is in it; else NULL. */
const char *rf_caller_facts_hidden_network(const rf_caller_facts *facts, const rf_caller_list *caller_list);
