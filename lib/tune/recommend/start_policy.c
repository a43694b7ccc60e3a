/*
 * Builds the policy that a proposal starts from: a copy of the given one, to which tiers and limits are added if it
 * has none. The numbers of those limits are placeholders until they are fitted.
 */
#include "containers/sort.h"
#include "replay/setup/logged_fields.h"
#include "tune/recommend/proposal.h"

static bool any_has_limits(const GPtrArray *tiers)
{
	for (guint index = 0; index < tiers->len; index++)
		if (((const rf_tier *)tiers->pdata[index])->limits->len)
			return true;
	return false;
}

bool rf_policy_has_limits(const rf_policy *policy)
{
	return policy->limits->len || any_has_limits(policy->tiers) || any_has_limits(policy->overrides);
}

bool rf_limit_paces_callers(const rf_limit *limit, int64_t horizon_us)
{
	return rf_limit_is_personal(limit) && !limit->routes && !limit->only && !limit->anonymous &&
	       !limit->cost_logged && rf_rule_paces(&limit->rule, horizon_us);
}

int64_t rf_tier_allowance(const rf_policy *policy, int tier, int64_t horizon_us)
{
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, rf_tier_at(policy, tier), NULL);
	int64_t least = RF_ABSENT;
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		if (!rf_limit_paces_callers(limit, horizon_us))
			continue;
		int64_t allowance = rf_rule_allowance(&limit->rule, horizon_us);
		least = least == RF_ABSENT ? allowance : MIN(least, allowance);
	}
	return least;
}

static guint count_routes(const rf_limit *limit)
{
	return limit->routes ? g_strv_length(limit->routes) : G_MAXUINT;
}

rf_limit *rf_broadest_limit(const rf_policy *policy, int tier, int64_t horizon_us, bool of_cost)
{
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, rf_tier_at(policy, tier), NULL);
	rf_limit *best = NULL;
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		if (!rf_limit_is_personal(limit) || limit->only || limit->anonymous || limit->cost_logged != of_cost ||
		    !rf_rule_paces(&limit->rule, horizon_us))
			continue;
		if (!best || count_routes(limit) > count_routes(best) ||
		    (count_routes(limit) == count_routes(best) &&
		     rf_rule_allowance(&limit->rule, horizon_us) < rf_rule_allowance(&best->rule, horizon_us)))
			best = limit;
	}
	return best;
}

/* A valid rule of the algorithm, with placeholder numbers. */
static struct rf_rule starting_rule(const struct rf_algorithm *algorithm, int64_t horizon_us)
{
	struct rf_rule rule = rf_rule_of(algorithm);
	if (algorithm->takes & RF_TAKES_RATE)
		rule.rate = (struct rf_rate){ rf_ceil_div(horizon_us, RF_SECOND_US), horizon_us };
	if (algorithm->takes & RF_TAKES_BURST)
		rule.burst = 1;
	if (algorithm->takes & RF_TAKES_MAX)
		rule.max = 1;
	return rule;
}

struct rf_rule rf_requested_rule(const struct rf_recommend_request *request, int64_t period_us)
{
	struct rf_rule rule = starting_rule(request->algorithm ? request->algorithm : &rf_token_bucket, period_us);
	return request->gateway ? request->gateway->bucket(rule.rate, rule.rate.count) : rule;
}

static rf_limit *add_limit(rf_tier *tier, const char *name, struct rf_rule rule)
{
	rf_limit *limit = rf_limit_new(rule.algorithm);
	limit->rule = rule;
	limit->name = g_strdup(name);
	g_ptr_array_add(tier->limits, limit);
	return limit;
}

/* Callers that the log puts on no tier keep the default one. Names that differ in letter case only are one tier. */
static bool add_logged_tiers(struct rf_proposer *proposer, GError **error)
{
	const struct rf_logged_caller *logged = rf_caller_facts_callers(proposer->facts, error);
	if (!logged)
		return false;
	const rf_trace *trace = rf_caller_facts_input(proposer->facts)->trace;
	const rf_names *dictionary = rf_trace_names(trace, RF_FIELD_TIER);
	g_autofree bool *used = g_new0(bool, rf_names_count(dictionary));
	for (uint32_t caller = 0; caller < rf_trace_summary(trace)->caller_count; caller++)
		used[logged[caller].tier] = true;
	const GArray *stays = rf_caller_facts_stays(proposer->facts);
	for (guint index = 0; index < stays->len; index++)
		used[rf_stay_at(stays, index)->logged_tier] = true;
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	for (uint32_t id = 1; id < rf_names_count(dictionary); id++)
		if (used[id])
			g_ptr_array_add(names, (char *)rf_names_text(dictionary, id));
	if (!names->len)
		return true;
	if (names->len > RF_MOST_TIERS)
		return rf_fail(error,
			       "the log's tier field has %s (map the plan with --field tier=NAME, or use --tiers 1)",
			       rf_counted(names->len, "value").text);
	g_ptr_array_sort(names, rf_compare_strings);
	rf_policy *policy = proposer->proposal->policy;
	if (!used[0]) {
		g_ptr_array_set_size(policy->tiers, 0);
		g_clear_pointer(&policy->default_tier, g_free);
	}
	for (guint index = 0; index < names->len; index++) {
		bool known = false;
		for (guint tier = 0; tier < policy->tiers->len; tier++)
			known |= g_ascii_strcasecmp(rf_policy_tier_name(policy, (int)tier), names->pdata[index]) == 0;
		if (!known)
			rf_policy_add_tier(policy, names->pdata[index]);
	}
	proposer->tiers_from_log = true;
	return true;
}

static void take_deployment(rf_policy *policy, const rf_yaml *flags)
{
	if (!rf_yaml_length(flags))
		return;
	rf_yaml *merged = rf_yaml_copy(flags);
	for (size_t index = 0; index < rf_yaml_length(policy->written.deployment); index++) {
		const rf_yaml *entry = rf_yaml_at(policy->written.deployment, index);
		if (!rf_yaml_get(flags, entry->key))
			rf_yaml_add(merged, entry->key, rf_yaml_copy(entry));
	}
	rf_yaml_free(policy->written.deployment);
	policy->written.deployment = merged;
}

static bool any_has_clients(const GPtrArray *tiers)
{
	for (guint index = 0; index < tiers->len; index++)
		if (((const rf_tier *)tiers->pdata[index])->clients)
			return true;
	return false;
}

/* No limit can mend unreadable lines, so the policy says how many it was fitted with, up to a whole percent. */
static void accept_unreadable(struct rf_targets *targets, const rf_input *input)
{
	if (!rf_target_is_given(targets->unreadable) &&
	    rf_exceeds(input->unreadable, rf_unreadable_bound(targets), input->lines))
		targets->unreadable = (struct rf_share){ rf_ceil_div(100 * input->unreadable, input->lines), 100 };
}

void rf_take_scenario(rf_policy *policy, const struct rf_scenario *scenario, const rf_input *input)
{
	take_deployment(policy, scenario->deployment);
	if (!policy->written.clients && !any_has_clients(policy->tiers) && !any_has_clients(policy->overrides))
		policy->written.clients = rf_yaml_copy(scenario->clients);
	accept_unreadable(&policy->targets, input);
}

/* Notes which limit is a copy of which, and the gateway whose limiters they are. */
static void note_given_limits(struct rf_proposer *proposer)
{
	rf_proposal *proposal = proposer->proposal;
	g_autoptr(GPtrArray) given = rf_policy_all_limits(proposer->request->policy);
	g_autoptr(GPtrArray) copies = rf_policy_all_limits(proposal->policy);
	proposal->gateway = proposer->request->gateway;
	for (guint index = 0; index < given->len; index++) {
		const char *gateway = ((const rf_limit *)given->pdata[index])->rule.algorithm->gateway;
		g_hash_table_insert(proposer->given_limits, copies->pdata[index], given->pdata[index]);
		if (!proposal->gateway && gateway && !proposer->request->algorithm)
			proposal->gateway = rf_gateway_find(gateway, RF_GATEWAY_FIT, NULL);
	}
}

bool rf_start_policy(struct rf_proposer *proposer, GError **error)
{
	const struct rf_recommend_request *request = proposer->request;
	rf_proposal *proposal = proposer->proposal;
	proposal->policy = rf_policy_copy(request->policy);
	note_given_limits(proposer);
	rf_take_scenario(proposal->policy, &request->scenario, rf_caller_facts_input(proposer->facts));
	if (!rf_policy_has_limits(proposal->policy)) {
		bool logged = rf_trace_summary(rf_caller_facts_input(proposer->facts)->trace)->fields & RF_WITH(TIER);
		bool names_no_tiers = !rf_policy_names_tiers(proposal->policy);
		if (names_no_tiers && logged && request->most_tiers > 1 && !add_logged_tiers(proposer, error))
			return false;
		proposal->proposed = names_no_tiers && !proposer->tiers_from_log;
		for (guint tier = 0; tier < proposal->policy->tiers->len; tier++)
			add_limit(rf_tier_at(proposal->policy, (int)tier), "requests",
				  rf_requested_rule(request, request->horizon_us));
	}
	if (!rf_policy_check(proposal->policy, error))
		return false;
	proposal->tier_of = rf_latest_tiers(proposer->facts, proposal->policy, RF_TIERS_BY_POLICY, error);
	if (!proposal->tier_of)
		return false;
	const rf_input *input = rf_caller_facts_input(proposer->facts);
	proposal->given_tier_of =
		g_memdup2(proposal->tier_of, rf_trace_summary(input->trace)->caller_count * sizeof(uint16_t));
	rf_record_logged_fields(proposal->policy, input, proposal->tier_of);
	return true;
}

/* The algorithm for a proposed concurrency cap; NULL if the gateway has none, or if the main limit is a cap. */
static const struct rf_algorithm *concurrency_algorithm(const struct rf_recommend_request *request)
{
	if (!request->gateway)
		return request->algorithm && (request->algorithm->takes & RF_TAKES_MAX) ? NULL : &rf_concurrency;
	const struct rf_algorithm *cap = rf_gateway_concurrency(request->gateway);
	return cap && g_strcmp0(cap->gateway, request->gateway->name) == 0 ? cap : NULL;
}

void rf_add_extra_limits(const struct rf_proposer *proposer, rf_tier *tier)
{
	const struct rf_recommend_request *request = proposer->request;
	rf_fields fields = rf_trace_summary(rf_caller_facts_input(proposer->facts)->trace)->fields;
	if ((fields & RF_WITH(COST)) && !request->gateway)
		add_limit(tier, "cost", starting_rule(&rf_token_bucket, request->horizon_us))->cost_logged = true;
	const struct rf_algorithm *cap = concurrency_algorithm(request);
	if ((fields & RF_WITH(DURATION)) && cap)
		add_limit(tier, "concurrency", starting_rule(cap, request->horizon_us));
}
