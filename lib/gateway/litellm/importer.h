/*
 * The state and the steps of an import from LiteLLM. In its words, a *deployment* is one entry of model_list, and a
 * *group* is all the deployments of one model_name. A deployment becomes a provider, and a group a step of a chain.
 */
#pragma once

#include "gateway/import/documents.h"
#include "gateway/litellm/litellm.h"

#define RF_LITELLM_MONEY_DECIMALS 6

struct rf_litellm_deployment {
	const rf_yaml *entry, *params;
	const char *group, *provider;
	bool is_repeat; /* an earlier entry has its id, and so shares its counters */
	bool has_siblings; /* its group has others */
};

struct rf_litellm {
	struct rf_import *import;
	rf_config *config;
	rf_policy *policy;
	GError *error; /* the first bad value. Reading goes on as if it were absent */

	GPtrArray *model_list; /* rf_yaml, from all files */
	const rf_yaml *router, *settings, *general; /* router_settings, litellm_settings and general_settings */
	GPtrArray *deployments;
	GHashTable *price_names;
	GPtrArray *limited_models; /* the models on which keys or teams have limits */
};

/* Sets `error`, unless it is set. The message never shows the value, which may be a secret. */
void rf_litellm_fail(struct rf_litellm *litellm, const rf_yaml *node, const char *expected);
/* The node if it is of this kind; else NULL, and an error unless it is absent. */
const rf_yaml *rf_litellm_expect(struct rf_litellm *litellm, const rf_yaml *node, enum rf_yaml_kind kind);
/* These read a number of 0 or more, which may come from the environment. They give RF_ABSENT if there is none. */
int64_t rf_litellm_scaled(struct rf_litellm *litellm, const rf_yaml *node, int decimals); /* times 10^decimals */
int64_t rf_litellm_count(struct rf_litellm *litellm, const rf_yaml *node);
int64_t rf_litellm_time_us(struct rf_litellm *litellm, const rf_yaml *node); /* from seconds */
bool rf_litellm_flag(const rf_yaml *node);
/* A key of router_settings, or else of litellm_settings. */
const rf_yaml *rf_litellm_setting(const struct rf_litellm *litellm, const char *key);
/*
 * The window of the map's max_budget and budget_duration. A deployment's begins with its first call, and any other
 * follows the calendar. False if there is none. `owner` is for notes.
 */
bool rf_litellm_budget(struct rf_litellm *litellm, const rf_yaml *amount, const rf_yaml *duration, const char *owner,
		       bool from_first_use, struct rf_rule *window);
/* Notes each key of the map that is set, may bear on limits, and is not among the words of `read`. */
void rf_litellm_note_unread(struct rf_litellm *litellm, const rf_yaml *map, const char *owner, const char *read);

/* Fills `deployments` and the policy's providers. */
void rf_litellm_add_providers(struct rf_litellm *litellm);
/* Whether a document is an answer of the management API, and not a configuration. */
bool rf_litellm_lists_accounts(const rf_yaml *document);
/* Adds tiers, callers and overrides for the teams and keys in such answers, or in an export's requests. */
void rf_litellm_add_accounts(struct rf_litellm *litellm, const GPtrArray *documents);
/* Adds a route for each model, and its chain. */
void rf_litellm_add_chains(struct rf_litellm *litellm);
