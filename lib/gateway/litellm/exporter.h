/* The steps of an export to LiteLLM. */
#pragma once

#include "gateway/export/exporter.h"
#include "gateway/litellm/litellm.h"
#include "policy/sections/chains.h"

#define RF_LITELLM_NO_SUCH_COST \
	"counts requests, tokens or money (name the cost under `costs`, from prompt_tokens and completion_tokens)"

enum rf_litellm_unit { RF_LITELLM_REQUESTS_UNIT, RF_LITELLM_TOKENS_UNIT, RF_LITELLM_MONEY_UNIT, RF_LITELLM_OTHER_UNIT };

/*
 * A cost is tokens if it adds up fields of tokens, and money if it is a logged price or has prices for weights. The
 * logged cost is what the name of its field says; where that is unknown, it is tokens, as in LiteLLM's own logs.
 */
enum rf_litellm_unit rf_litellm_unit_of(const struct rf_export *export, const rf_limit *limit);
/* Whether a replay of the export can count tokens as LiteLLM does. If not, it keeps the limit's own cost. */
bool rf_litellm_replays_tokens(const struct rf_export *export, const rf_limit *limit);
/* The count for a minute that stands for the limit; RF_ABSENT for a quota over a longer time. */
int64_t rf_litellm_count_in_minute(const rf_limit *limit);
/* A budget_duration of the rule's length, such as 7d; NULL if there is none. */
const char *rf_litellm_budget_duration(rf_config *config, const struct rf_rule *rule);
/* The names of the models that a route matches; NULL if it matches by anything else. */
const char *const *rf_litellm_models_of(const rf_route *route);

/* Turns each limit into one of a key or a team, or leaves it out. */
void rf_litellm_adjust_limits(struct rf_export *export);
/* Whether the policy's callers are teams, and not keys. */
bool rf_litellm_callers_are_teams(const struct rf_export *export);
/* What the limits of keys and teams count as tokens. */
enum rf_litellm_tokens rf_litellm_token_type(const struct rf_export *export);
/* The time zone in which budgets must reset; NULL for UTC. */
const char *rf_litellm_budget_zone(const struct rf_export *export);
/* Adds the defaults for new keys and teams to `settings`, and appends the requests for the others to `out`. */
bool rf_litellm_write_accounts(struct rf_export *export, rf_yaml *settings, GString *out, GError **error);

/* Adds model_list to `root`, and the settings that go with it to `router` and `settings`. */
bool rf_litellm_write_router(struct rf_export *export, rf_yaml *root, rf_yaml *router, rf_yaml *settings,
			     GError **error);
/* The model that callers ask for to get a chain: "*" for the default one. NULL past the last. */
const char *rf_litellm_chain_model(const rf_policy *policy, const rf_chain *chain, size_t index);
/* The policy's chains; or, if it has none, one for each provider that has a route's name. The config owns them. */
const GPtrArray *rf_litellm_chains(struct rf_export *export);
/*
 * Whether the chain's first provider takes requests for other models too. Its providers then stand for whole APIs, and
 * need a deployment for each model.
 */
bool rf_litellm_is_general(const rf_policy *policy, const GPtrArray *chains, const rf_chain *chain);
/* Whether the provider gets such deployments, whose rpm and tpm LiteLLM counts apart. */
bool rf_litellm_has_several_models(const rf_policy *policy, const GPtrArray *chains, uint32_t provider);
/* The names under which a model can have fallbacks: its own, or those in the logs that its pattern matches. */
const GPtrArray *rf_litellm_whole_names(struct rf_export *export, const char *model);

static inline const struct rf_chain_link *rf_litellm_link(const rf_chain *chain, guint index)
{
	return &g_array_index(chain->links, struct rf_chain_link, index);
}

/* A chain's `retries`. One of a single provider that gives none leaves them to the clients, if the policy has any. */
static inline int64_t rf_litellm_chain_retries(const rf_policy *policy, const rf_chain *chain)
{
	return chain->retries == RF_ABSENT && chain->links->len == 1 && policy->client_rules->len > 0 ? 0
												      : chain->retries;
}
