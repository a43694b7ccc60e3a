/*
 * Adds the limits on all callers together that keep the backend within its capacity. Limits on each caller cannot,
 * since any number of callers may come.
 */
#include "tune/recommend/proposal.h"

#define RATE_STEPS 20

/* A sliding log admits all that the capacity does. A gateway's limiter gets the highest rate that keeps within it. */
static bool find_rate_rule(const struct rf_gateway *gateway, struct rf_rate capacity, struct rf_rule *rule)
{
	*rule = rf_rule_of(&rf_sliding_log);
	rule->rate = capacity;
	for (int64_t step = RATE_STEPS; gateway && step > 0; step--) {
		int64_t count = MAX((int64_t)((rf_int128)capacity.count * step / RATE_STEPS / 2), 1);
		*rule = gateway->bucket((struct rf_rate){ count, capacity.period_us }, count);
		if (rf_rule_allowance(rule, capacity.period_us) <= capacity.count)
			return true;
	}
	return !gateway;
}

static bool find_concurrency_rule(const struct rf_gateway *gateway, int64_t capacity, struct rf_rule *rule)
{
	if (gateway && !rf_gateway_concurrency(gateway))
		return false;
	*rule = rf_rule_of(gateway ? rf_gateway_concurrency(gateway) : &rf_concurrency);
	rule->max = capacity;
	return true;
}

/* The first stage that comes after every limit that can hold a request. */
static int stage_after_holds(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	int stage = 1;
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		stage = MAX(stage, limit->stage + rf_rule_holds(&limit->rule));
	}
	return MIN(stage, RF_MOST_STAGE);
}

static bool add_limit(const rf_proposal *proposal, enum rf_capacity_kind kind)
{
	rf_policy *policy = proposal->policy;
	const rf_deployment *deployment = policy->deployment;
	struct rf_capacity_bound bound = rf_capacity_bound_of(policy, deployment, kind);
	int64_t each = bound.capacity / rf_deployment_counter_sets(deployment);
	struct rf_rule rule;
	if (!each || bound.limit || (proposal->gateway && !proposal->gateway->counts_all) ||
	    !(kind == RF_CAPACITY_RATE
		      ? find_rate_rule(proposal->gateway, (struct rf_rate){ each, bound.window_us }, &rule)
		      : find_concurrency_rule(proposal->gateway, each, &rule)))
		return false;
	rf_limit *limit = rf_limit_new(rule.algorithm);
	limit->rule = rule;
	limit->name = rf_unused_limit_name(policy, kind == RF_CAPACITY_RATE ? "capacity" : "capacity-in-flight");
	limit->per = g_strsplit("all", " ", -1);
	limit->stage = MAX(limit->stage, stage_after_holds(policy));
	limit->pinned = true;
	/* The same gateway enforces it, so it refuses as the others do. */
	g_autoptr(GPtrArray) others = rf_policy_all_limits(policy);
	if (others->len)
		rf_limit_answer_like(limit, others->pdata[0]);
	g_ptr_array_add(policy->limits, limit);
	return true;
}

guint rf_add_capacity_limits(const struct rf_proposer *proposer)
{
	guint added = 0;
	bool has_durations = rf_trace_summary(proposer->recommendation->input->trace)->fields & RF_WITH(DURATION);
	added += add_limit(proposer->proposal, RF_CAPACITY_RATE);
	added += has_durations && add_limit(proposer->proposal, RF_CAPACITY_CONCURRENCY);
	return added;
}
