/*
 * Proposes a daily quota for each tier, as a large multiple of what its busier callers send in a day. A bucket alone
 * lets a scraper send at its rate all day long.
 */
#include "tune/recommend/proposal.h"

/* A caller whose own days call for more than so many times its tier's quota gets an override. */
#define OVERRIDE_FACTOR 3
#define LEAST_ROOM 2 /* no caller's busiest day uses more than half of its quota */

/* The quotas of one kind: on requests, or on logged cost. */
struct planner {
	const struct rf_proposer *proposer;
	bool of_cost;
	const rf_counted_days *days;
	char *name;
	rf_limit **limit_of; /* by tier; NULL where none is added */
	int64_t *count_of; /* by tier */
};

static enum rf_need_kind kind_of(const struct planner *planner)
{
	return planner->of_cost ? RF_NEED_DAY_COST : RF_NEED_DAY;
}

static int64_t quota_for(const struct planner *planner, int64_t need)
{
	return rf_size_with_margin((struct rf_size){ need }, planner->proposer->request->quota_factor).count;
}

/* Replicas that count apart each get their share, unless a caller keeps to one of them. */
static int64_t replicas_sharing(const rf_policy *policy)
{
	const rf_deployment *deployment = policy->deployment;
	return deployment && deployment->balancer == RF_HASHED ? 1 : rf_deployment_counter_sets(deployment);
}

/* A shared quota counts too, since a new one for each caller could be larger than it. */
static bool has_quota(const rf_policy *policy, bool of_cost)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *limit = limits->pdata[index];
		if (limit->cost_logged == of_cost && !rf_rule_caps_concurrency(&limit->rule) &&
		    limit->rule.rate.period_us >= RF_DAY_US && (limit->pinned || !rf_limit_is_per(limit, "all")))
			return true;
	}
	return false;
}

static bool is_idle(const rf_proposal *proposal, const rf_limit *limit)
{
	const rf_fit *fit = rf_fit_of(proposal, limit);
	return fit && !fit->requests;
}

/* The quota sees the requests that the tier's broadest limit does. */
static rf_limit *new_quota(const struct planner *planner, const rf_limit *broadest, int64_t count)
{
	const rf_proposal *proposal = planner->proposer->proposal;
	rf_limit *limit = rf_limit_new(proposal->gateway ? proposal->gateway->quota : &rf_fixed_window);
	limit->name = g_strdup(planner->name);
	limit->rule.rate = (struct rf_rate){ rf_ceil_div(count, replicas_sharing(proposal->policy)), RF_DAY_US };
	bool is_utc = g_str_equal(rf_zone_name(planner->proposer->recommendation->input->zone), "UTC");
	if (!is_utc && (limit->rule.algorithm->takes & RF_TAKES_ALIGN) && !proposal->gateway)
		limit->rule.align = RF_ALIGN_CALENDAR;
	limit->routes = g_strdupv(broadest->routes);
	limit->except = g_strdupv(broadest->except);
	limit->exempt = rf_caller_list_copy(broadest->exempt);
	limit->missing = broadest->missing;
	limit->stage = broadest->stage;
	rf_limit_answer_like(limit, broadest);
	limit->cost_logged = planner->of_cost;
	/* Its room is there on purpose, so no floor on utilization judges it. */
	limit->pinned = rf_share_is_set(proposal->policy->targets.utilization_floor);
	return limit;
}

/* The highest place, among the tiers from the lowest up, that gets its quota; -1 for none. */
static int last_place_wanted(const struct rf_proposer *proposer)
{
	const rf_proposal *proposal = proposer->proposal;
	int last = (int)proposal->policy->tiers->len - 1;
	if (!proposal->screened_card || proposer->request->wants_quotas)
		return last;
	g_autofree bool *is_abused = g_new0(bool, proposal->policy->tiers->len);
	for (guint index = 0; index < proposal->set_aside->len; index++) {
		const struct rf_set_aside *entry = rf_set_aside_at(proposal->set_aside, index);
		is_abused[proposal->tier_of[entry->caller]] |= entry->reason == RF_ASIDE_ID_WALK;
	}
	while (last >= 0 && !is_abused[proposal->tier_order[last]])
		last--;
	return last;
}

static int64_t ceiling_of(const struct planner *planner, int tier)
{
	const struct rf_proposer *proposer = planner->proposer;
	bool is_default = tier == rf_policy_default_tier_index(proposer->proposal->policy);
	for (guint index = 0; is_default && proposer->unexcused && index < proposer->unexcused->quotas->len; index++) {
		const struct rf_quota *quota = &g_array_index(proposer->unexcused->quotas, struct rf_quota, index);
		if (quota->tier == tier && quota->of_cost == planner->of_cost && quota->caller == RF_NO_NAME)
			return quota->count;
	}
	return INT64_MAX;
}

/* A proposed default tier takes every newcomer, so its quota rests on all callers. */
static struct rf_usual_need *usual_needs(const struct planner *planner)
{
	const rf_proposal *proposal = planner->proposer->proposal;
	struct rf_share cover = planner->proposer->request->cover;
	struct rf_usual_need *usual =
		rf_usual_needs(planner->days, proposal->tier_of, proposal->policy->tiers->len, kind_of(planner), cover);
	if (proposal->proposed && proposal->policy->tiers->len > 1) {
		g_autofree struct rf_usual_need *of_all =
			rf_usual_needs(planner->days, NULL, 1, kind_of(planner), cover);
		usual[0] = *of_all;
	}
	return usual;
}

/* A quota must at least halve what a day allows. Above a tier that gets none, it doubles what that one allows. */
static void plan_tiers(const struct planner *planner)
{
	const struct rf_proposer *proposer = planner->proposer;
	rf_proposal *proposal = proposer->proposal;
	g_autofree struct rf_usual_need *usual = usual_needs(planner);
	int last_wanted = last_place_wanted(proposer);
	int64_t of_plans = 0;
	bool plans_end = false;
	for (int place = 0; place < (int)proposal->policy->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		const rf_limit *broadest =
			rf_broadest_limit(proposal->policy, tier, proposer->request->horizon_us, planner->of_cost);
		bool is_plan = rf_is_plan(proposal, tier);
		int64_t below = is_plan ? of_plans : 0;
		if (is_plan && plans_end)
			continue;
		if (!below && (!usual[tier].covering || (broadest && is_idle(proposal, broadest))))
			continue;
		int64_t own = MIN(quota_for(planner, usual[tier].covering), ceiling_of(planner, tier));
		int64_t count = MAX(own, rf_round_up(2 * below));
		if (!broadest) {
			plans_end |= is_plan;
			continue;
		}
		int64_t replicas = replicas_sharing(proposal->policy),
			allowed = rf_rule_allowance(&broadest->rule, RF_DAY_US);
		bool is_of_use = 2 * count / replicas <= allowed;
		if (is_plan)
			of_plans = is_of_use ? count : allowed * replicas;
		if (!is_of_use)
			continue;
		struct rf_quota quota = { tier,		  RF_NO_NAME,		planner->of_cost,
					  RF_QUOTA_ADDED, usual[tier].covering, count };
		if (proposal->gateway && (!proposal->gateway->quota || planner->of_cost))
			quota.state = RF_QUOTA_UNENFORCEABLE;
		else if (place > last_wanted)
			quota.state = RF_QUOTA_OFFERED;
		g_array_append_val(proposal->quotas, quota);
		if (quota.state != RF_QUOTA_ADDED)
			continue;
		planner->count_of[tier] = count;
		planner->limit_of[tier] = new_quota(planner, broadest, count);
		g_ptr_array_add(rf_tier_at(proposal->policy, tier)->limits, planner->limit_of[tier]);
	}
}

/* The tier with the least quota among those that a caller has been on; -1 if none has any. */
static int tightest_tier(const struct planner *planner, uint32_t caller, const GArray *stays, guint *next_stay)
{
	const rf_proposal *proposal = planner->proposer->proposal;
	int tightest = planner->limit_of[proposal->tier_of[caller]] ? proposal->tier_of[caller] : -1;
	for (; *next_stay < stays->len && rf_stay_at(stays, *next_stay)->caller == caller; ++*next_stay) {
		int tier = rf_stay_at(stays, *next_stay)->tier;
		if (planner->limit_of[tier] && (tightest < 0 || planner->count_of[tier] < planner->count_of[tightest]))
			tightest = tier;
	}
	return tightest;
}

static int compare_overrides(const void *a, const void *b, void *trace)
{
	const struct rf_quota *first = a, *second = b;
	return first->count != second->count
		       ? RF_COMPARE(second->count, first->count)
		       : strcmp(rf_trace_caller(trace, first->caller), rf_trace_caller(trace, second->caller));
}

/* One busy day can at most double a caller's quota, but the quota always serves that day. */
static void plan_overrides(const struct planner *planner, GArray *overrides)
{
	const rf_proposal *proposal = planner->proposer->proposal;
	const GArray *stays = planner->proposer->setup->compiled->stays;
	guint next_stay = 0;
	for (uint32_t caller = 0; caller < planner->days->loads->caller_count; caller++) {
		int tier = tightest_tier(planner, caller, stays, &next_stay), latest = proposal->tier_of[caller];
		struct rf_top_needs needs = rf_top_needs_of(planner->days, caller, kind_of(planner));
		if (tier < 0 || needs.top == RF_NO_RANK)
			continue;
		int64_t top = rf_round_at(needs.top),
			usual = needs.second == RF_NO_RANK ? 0 : MIN(top, 2 * rf_round_at(needs.second));
		int64_t own = quota_for(planner, usual), least = rf_round_up(LEAST_ROOM * top);
		if (planner->count_of[tier] >= least &&
		    (tier != latest || own <= OVERRIDE_FACTOR * planner->count_of[tier]))
			continue;
		struct rf_quota quota = { tier,		  caller, planner->of_cost,
					  RF_QUOTA_ADDED, top,	  MAX(MAX(own, least), planner->count_of[latest]) };
		g_array_append_val(overrides, quota);
	}
}

static void add_overrides(const struct planner *planner, GArray *overrides)
{
	rf_proposal *proposal = planner->proposer->proposal;
	rf_trace *trace = planner->proposer->recommendation->input->trace;
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct rf_quota));
	plan_overrides(planner, found);
	g_array_sort_with_data(found, compare_overrides, trace);
	for (guint index = 0; index < found->len; index++) {
		const struct rf_quota *quota = &g_array_index(found, struct rf_quota, index);
		g_ptr_array_add(rf_policy_add_override(proposal->policy, rf_trace_caller(trace, quota->caller))->limits,
				new_quota(planner, planner->limit_of[quota->tier], quota->count));
	}
	g_array_append_vals(overrides, found->data, found->len);
}

void rf_add_daily_quotas(const struct rf_proposer *proposer)
{
	const rf_recommendation *recommendation = proposer->recommendation;
	rf_proposal *proposal = proposer->proposal;
	if (!rf_share_is_set(proposer->request->quota_factor) || !rf_shows_a_day(recommendation, proposal->span.end_us))
		return;
	g_auto(rf_counted_days) days =
		rf_counted_days_of(recommendation->loads, proposer->setup->excuses, proposer->last_day);
	g_autoptr(GArray) overrides = g_array_new(false, false, sizeof(struct rf_quota));
	for (int of_cost = 0; of_cost <= recommendation->loads->has_costs; of_cost++) {
		if (has_quota(proposal->policy, of_cost))
			continue;
		g_autofree char *name = rf_unused_limit_name(proposal->policy, of_cost ? "daily-cost" : "daily");
		g_autofree rf_limit **limit_of = g_new0(rf_limit *, proposal->policy->tiers->len);
		g_autofree int64_t *count_of = g_new0(int64_t, proposal->policy->tiers->len);
		struct planner planner = { proposer, of_cost, &days, name, limit_of, count_of };
		plan_tiers(&planner);
		add_overrides(&planner, overrides);
	}
	g_array_append_vals(proposal->quotas, overrides->data, overrides->len);
}
