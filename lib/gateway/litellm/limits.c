/* Says what the limits of LiteLLM's keys and teams are, in a policy's terms. */
#include "gateway/litellm/litellm.h"
#include "trace/amount.h"

const char *const rf_litellm_token_types[] = { "total", "input", "output", NULL };

/* The limiter adds 1 to each of its counters when a request arrives, to that of tokens too. */
void rf_litellm_define_tokens(GPtrArray *costs, enum rf_litellm_tokens type, bool has_cached_tokens)
{
	const struct rf_fixed_point one = { 1 };

	g_ptr_array_remove(costs, rf_costs_find(costs, RF_LITELLM_KEY_TOKENS));
	rf_cost *cost = rf_costs_add(costs, RF_LITELLM_KEY_TOKENS);
	if (type != RF_LITELLM_OUTPUT)
		rf_cost_set_weight(cost, RF_PROMPT_TOKENS, one);
	if (type != RF_LITELLM_OUTPUT && has_cached_tokens)
		rf_cost_set_weight(cost, RF_CACHED_TOKENS, (struct rf_fixed_point){ -1 });
	if (type != RF_LITELLM_INPUT)
		rf_cost_set_weight(cost, RF_COMPLETION_TOKENS, one);
	rf_cost_set_weight(cost, RF_PER_REQUEST, one);
}

void rf_litellm_limit_zero(rf_limit *limit)
{
	limit->rule = rf_rule_of(&rf_fixed_window);
	limit->rule.rate = (struct rf_rate){ 1, RF_MINUTE_US };
	limit->cost = 2;
	limit->cost_logged = false;
	limit->reserve = (struct rf_fixed_point){ 0 };
	g_clear_pointer(&limit->cost_name, g_free);
	limit->pinned = true;
	g_free(limit->comment);
	limit->comment = g_strdup("A limit of 0: no request fits.");
}

void rf_litellm_limit_minute(rf_limit *limit, int64_t count, bool of_tokens)
{
	limit->rule = rf_rule_of(&rf_fixed_window);
	limit->rule.rate = (struct rf_rate){ count, RF_MINUTE_US };
	limit->rule.align = RF_ALIGN_FIRST_USE;
	limit->rule.on_completion = limit->rule.reserves = limit->cost_logged = of_tokens;
	limit->cost = !of_tokens;
	limit->reserve = (struct rf_fixed_point){ of_tokens };
	g_clear_pointer(&limit->reserve_name, g_free);
	g_free(limit->cost_name);
	limit->cost_name = of_tokens ? g_strdup(RF_LITELLM_KEY_TOKENS) : NULL;
	limit->status = 0;
	limit->retry_after_us = RF_MINUTE_US;
	if (count == 0)
		rf_litellm_limit_zero(limit);
}

void rf_litellm_limit_budget(rf_limit *limit, const struct rf_rule *window)
{
	struct rf_rule rule = rf_rule_of(&rf_fixed_window);

	rule.rate = window->rate;
	rule.decimals = window->decimals;
	rule.months = window->months;
	rule.align = window->align;
	rule.on_completion = limit->cost_logged = true;
	limit->rule = rule;
	limit->cost = 0;
	limit->reserve = (struct rf_fixed_point){ 0 };
	g_clear_pointer(&limit->reserve_name, g_free);
	limit->status = RF_LITELLM_OVER_BUDGET;
	limit->retry_after_us = RF_RETRY_AFTER_NONE;
}

char *rf_litellm_key_hash(const char *key)
{
	return g_str_has_prefix(key, "sk-") ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1) : g_strdup(key);
}
