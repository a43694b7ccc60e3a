/* Brings teams' limits on tokens to the cost of their quota, where the two differ only in how they count a cache. */
#include "replay/setup/logged_fields.h"
#include "trace/amount.h"
#include "tune/shares/teams.h"

enum { PROMPT = 1, COMPLETION = 2, OTHER = 4 };

static unsigned kinds_of_field(const char *field)
{
	if (g_str_equal(field, RF_TOTAL_TOKENS))
		return PROMPT | COMPLETION;
	return g_str_equal(field, RF_PROMPT_TOKENS)	  ? PROMPT
	       : g_str_equal(field, RF_COMPLETION_TOKENS) ? COMPLETION
							  : OTHER;
}

/* The kinds of tokens that a limit adds up. */
static unsigned kinds_of(const rf_teams *teams, const rf_policy *policy, const rf_limit *limit)
{
	static const char *const ignored[] = { RF_CACHED_TOKENS, RF_CACHE_CREATION_TOKENS, RF_PER_REQUEST, NULL };
	g_autofree char *logged = rf_logged_field(teams->input, "cost");
	const char *name = limit->cost_name ? limit->cost_name : logged;
	const rf_cost *cost = rf_costs_find(policy->costs, limit->cost_name);
	if (!limit->cost_logged || !name || (cost && cost->routes->len))
		return OTHER;
	unsigned kinds = cost ? 0 : kinds_of_field(name);
	for (guint index = 0; cost && index < cost->weights->len; index++) {
		const struct rf_weight *weight = &g_array_index(cost->weights, struct rf_weight, index);
		if (!g_strv_contains(ignored, weight->field))
			kinds |= weight->factor.digits == 1 && !weight->factor.decimals ? kinds_of_field(weight->field)
											: OTHER;
	}
	return kinds ? kinds : OTHER;
}

/* Whether it is a limit for each team, and no team that has it is to keep it. */
static bool may_change(const rf_teams *teams, const rf_policy *policy, rf_limit *limit)
{
	for (guint index = 0; index < teams->all->len; index++) {
		g_autoptr(GPtrArray) own = rf_limits_of_team(policy, rf_team_at(teams, index));
		if (g_ptr_array_find(own, limit, NULL) && rf_team_limit_is_fixed(rf_team_at(teams, index), limit))
			return false;
	}
	return !limit->pinned && !limit->counter && rf_limit_is_per(limit, teams->has_orgs ? "org" : "caller");
}

static bool take_cost(rf_limit *limit, const struct rf_shared_quota *quota)
{
	g_autoptr(rf_limit) changed = rf_limit_copy(limit);
	g_free(changed->cost_name);
	changed->cost_name = g_strdup(quota->limit->cost_name);
	if (!rf_is_like_quota(quota, changed))
		return false;
	g_free(limit->cost_name);
	limit->cost_name = g_steal_pointer(&changed->cost_name);
	return true;
}

const rf_limit *rf_count_tokens_as_quotas(const rf_teams *teams, rf_policy *policy)
{
	g_autoptr(GArray) quotas = rf_shared_quotas(policy, teams->equal_costs);
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	const rf_limit *first = NULL;
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		unsigned kinds = kinds_of(teams, policy, limit);
		if (kinds & OTHER || !may_change(teams, policy, limit))
			continue;
		for (guint place = 0; place < quotas->len && !rf_is_like_a_quota(quotas, limit); place++) {
			const struct rf_shared_quota *quota = rf_shared_quota_at(quotas, place);
			if (kinds == kinds_of(teams, policy, quota->limit) && take_cost(limit, quota) && !first)
				first = limit;
		}
	}
	return first;
}
