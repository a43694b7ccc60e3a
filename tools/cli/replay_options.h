/* Declares the flags that are shared by the commands that replay a policy, and the functions that read them. */
#pragma once

#include "cli/command.h"
#include "replay/engine/replay.h"

extern const struct rf_option rf_target_options[]; /* --target */
extern const struct rf_option rf_demand_options[]; /* --growth, --logged-refusals, --seed */
/* --clients, --replicas, --counters, --balancer, --outage, --on-outage */
extern const struct rf_option rf_scenario_options[];

/* Each applies --target, and gives a checked policy, which the caller owns. */
rf_policy *rf_call_policy(rf_call *call, const char *path, GError **error); /* a NULL path: an empty policy */
/* If the limit names a cost of a --policy of the call, it has the costs and the routes of the first such policy. */
rf_policy *rf_call_limit_policy(const rf_call *call, const char *spec, GError **error);
/* Writes a policy for the user to keep, with its callers' details. Returns whether it holds API keys. */
bool rf_call_put_policy(const rf_call *call, const rf_policy *policy, FILE *file);
/* The two halves of rf_call_policy(), for a command that must write the callers' real names. */
rf_policy *rf_call_unmasked_policy(rf_call *call, const char *path, GError **error);
void rf_call_mask_policy(const rf_call *call, rf_policy *policy);

bool rf_call_demand(const rf_call *call, struct rf_demand *demand, GError **error);

/* A scenario that the flags ask for. */
struct rf_named_scenario {
	struct rf_scenario scenario;
	char *name; /* what sets it apart from the others; NULL if it is the only one */
};

/* One for each --clients and each number of --replicas, and at least one. The array owns what they point to. */
GArray *rf_call_scenarios(const rf_call *call, GError **error);
/* Like rf_call_scenarios(), for a command that takes only one scenario: more are an error. */
GArray *rf_call_scenario(const rf_call *call, GError **error);

static inline const struct rf_scenario *rf_scenario_at(const GArray *scenarios, size_t index)
{
	return &g_array_index(scenarios, struct rf_named_scenario, index).scenario;
}
