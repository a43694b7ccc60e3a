/*
 * Makes an rf_fit for each limit that is not pinned: its round sizes, its floor, and the callers to measure it on. It
 * also picks each tier's main fit, on which callers' needs are measured.
 */
#include "input/long_quotas.h"
#include "tune/recommend/proposal.h"

/* Whether the algorithm or gateway that the request chose replaces this limit's own. */
static bool takes_chosen_rule(const struct rf_recommend_request *request, const rf_limit *limit)
{
	bool chosen = request->gateway || (request->algorithm && (request->algorithm->takes & RF_TAKES_RATE));
	return chosen && rf_rule_paces(&limit->rule, request->horizon_us) && !limit->cost_logged;
}

/* A window keeps its length, as far as the gateway allows. */
static void change_algorithm(const struct rf_recommend_request *request, rf_limit *limit)
{
	int64_t period_us = rf_rule_has_burst(&limit->rule) ? request->horizon_us : limit->rule.rate.period_us;
	struct rf_rule chosen = rf_requested_rule(request, period_us);
	if (chosen.algorithm != limit->rule.algorithm ||
	    (!rf_rule_has_burst(&chosen) && chosen.rate.period_us != period_us))
		limit->rule = chosen;
}

const rf_round_sizes *rf_proposer_round_sizes(const struct rf_proposer *proposer, const rf_limit *limit, GError **error)
{
	const struct rf_recommend_request *request = proposer->request;
	return rf_round_sizes_for(proposer->recommendation->round_sizes_cache, &limit->rule,
				  takes_chosen_rule(request, limit) ? request->gateway : NULL, error);
}

static bool floor_holds_for(const rf_limit *floor, const rf_limit *limit)
{
	return (!floor->name || g_strcmp0(floor->name, limit->name) == 0) && rf_limits_share_unit(floor, limit) &&
	       rf_rule_caps_concurrency(&floor->rule) == rf_rule_caps_concurrency(&limit->rule);
}

static void warn_of_unused_floors(const struct rf_proposer *proposer)
{
	const GPtrArray *floors = proposer->request->floors, *fits = proposer->proposal->fits;
	for (guint index = 0; floors && index < floors->len; index++) {
		bool used = false;
		for (guint fit = 0; fit < fits->len; fit++)
			used |= floor_holds_for(floors->pdata[index], rf_fit_at(proposer->proposal, fit)->limit);
		g_autofree char *spec = rf_limit_spec(floors->pdata[index]);
		if (!used)
			rf_caller_facts_warn(proposer->facts, (struct rf_warning){ RF_WARN_UNUSED_FLOOR, spec });
	}
}

struct rf_size rf_proposer_floor(const struct rf_proposer *proposer, const rf_limit *limit,
				 const rf_round_sizes *round_sizes)
{
	const GPtrArray *floors = proposer->request->floors;
	struct rf_size least = { 0 };
	for (guint index = 0; floors && index < floors->len; index++) {
		const rf_limit *floor = floors->pdata[index];
		struct rf_rule rule = rf_rule_with_decimals(floor->rule, limit->rule.decimals);
		if (floor_holds_for(floor, limit))
			least = rf_size_max(least, rf_round_sizes_cover(round_sizes, &rule));
	}
	return least;
}

struct rf_size rf_proposer_ceiling(const struct rf_proposer *proposer, const rf_limit *limit,
				   const rf_round_sizes *round_sizes)
{
	const rf_proposal *unexcused = proposer->unexcused;
	for (guint index = 0; unexcused && index < unexcused->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(unexcused, index);
		if (fit->search->round_sizes == round_sizes && g_str_equal(fit->limit->name, limit->name) &&
		    fit->tier == rf_policy_default_tier_index(unexcused->policy))
			return fit->search->size;
	}
	return (struct rf_size){ 0 };
}

/* The least size that holds one request of the costliest route that the given limit could admit. */
static struct rf_size find_costliest(const rf_fit *fit)
{
	int64_t capacity = rf_rule_capacity(&fit->before);
	const GArray *costs = fit->limit->route_costs;
	int64_t most = 0;
	for (guint index = 0; costs && index < costs->len; index++) {
		int64_t cost = rf_cost_with_decimals(g_array_index(costs, struct rf_route_cost, index).cost,
						     fit->before.decimals);
		most = cost <= capacity ? MAX(most, cost) : most;
	}
	most = most ? rf_round_up(most) : 0;
	return rf_rule_has_burst(&fit->limit->rule) ? (struct rf_size){ 0, most } : (struct rf_size){ most, 0 };
}

static rf_fit *add_fit(struct rf_proposer *proposer, rf_limit *limit, bool existed, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	rf_fit *fit = g_new(rf_fit, 1);
	*fit = (rf_fit){ .limit = limit,
			 .tier = -1,
			 .given = g_hash_table_lookup(proposer->given_limits, limit),
			 .existed = existed,
			 .is_new_override = g_hash_table_contains(proposer->new_overrides, limit),
			 .before = limit->rule };
	struct rf_fit_search *search = fit->search = g_new0(struct rf_fit_search, 1);
	g_ptr_array_add(proposal->fits, fit);
	if (existed && takes_chosen_rule(proposer->request, limit))
		change_algorithm(proposer->request, limit);
	search->round_sizes = rf_proposer_round_sizes(proposer, limit, error);
	if (!search->round_sizes)
		return NULL;
	search->floor = rf_proposer_floor(proposer, limit, search->round_sizes);
	struct rf_rule unit = rf_round_sizes_rule(search->round_sizes, search->round_sizes->sizes[0]);
	struct rf_quota_bound bound = rf_quota_bound_of(proposer->recommendation->shared_quotas, limit, &unit);
	search->most = (struct rf_size){ bound.count, bound.capacity };
	search->is_tight = g_hash_table_contains(proposer->tight_limits, limit);
	search->costliest = find_costliest(fit);
	const rf_input *input = proposer->recommendation->input;
	fit->seen_us = rf_quota_days_seen(input, proposal->span, &limit->rule) * RF_DAY_US;
	if (fit->seen_us) {
		int64_t logged_us = rf_logged_us(input, proposal->span);
		fit->seen_us = MIN(fit->seen_us, logged_us);
	}
	search->group_of_tier = g_new(int, proposal->policy->tiers->len);
	for (guint tier = 0; tier < proposal->policy->tiers->len; tier++)
		search->group_of_tier[tier] = RF_NO_GROUP;
	search->finds_needs = g_new0(bool, proposal->policy->tiers->len);
	search->measurement = (struct rf_measurement){ .limit = limit,
						       .round_sizes = search->round_sizes,
						       .span = proposal->span,
						       .subject = RF_SUBJECT_BY_TIER,
						       .group_of_tier = search->group_of_tier };
	return fit;
}

bool rf_limit_is_fixed(const rf_policy *policy, const rf_limit *limit)
{
	if (limit->pinned || !limit->counter)
		return limit->pinned;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++)
		if (((const rf_limit *)limits->pdata[index])->pinned &&
		    g_strcmp0(((const rf_limit *)limits->pdata[index])->counter, limit->counter) == 0)
			return true;
	return false;
}

/* `owner` is a tier or an override; with NULL the limits are the policy's own. */
static bool add_fits(struct rf_proposer *proposer, const GPtrArray *limits, const rf_tier *owner, int tier,
		     GError **error)
{
	bool existed = rf_policy_has_limits(proposer->request->policy);
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		if (rf_limit_is_fixed(proposer->proposal->policy, limit))
			continue;
		rf_fit *fit = add_fit(proposer, limit, existed, error);
		if (!fit)
			return false;
		fit->tier = tier;
		fit->extra = !existed && index > 0;
		if (tier >= 0 && proposer->unexcused &&
		    g_str_equal(owner->name, proposer->unexcused->policy->default_tier))
			fit->search->ceiling = rf_proposer_ceiling(proposer, limit, fit->search->round_sizes);
		if (!owner || tier >= 0)
			continue;
		fit->override = owner->name;
		struct rf_measurement *measurement = &fit->search->measurement;
		measurement->caller = rf_input_find_caller(rf_caller_facts_input(proposer->facts), owner->name);
		if (measurement->caller != RF_NO_NAME) {
			measurement->subject = RF_SUBJECT_ONE_CALLER;
			measurement->group_count = 1;
		}
	}
	return true;
}

/*
 * Gives the tier a group in each fit that applies to it. Its main fit is that of its broadest limit, else the first
 * personal one (each caller has a counter of its own) in whole numbers, as needs are.
 */
static void link_tier_to_fits(const struct rf_proposer *proposer, int tier)
{
	rf_proposal *proposal = proposer->proposal;
	int64_t horizon_us = proposer->request->horizon_us;
	g_autoptr(GPtrArray) limits = rf_policy_limits(proposal->policy, rf_tier_at(proposal->policy, tier), NULL);
	const rf_limit *broadest = rf_broadest_limit(proposal->policy, tier, horizon_us, false);
	rf_fit *main = NULL;
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		if (!g_ptr_array_find(limits, fit->limit, NULL))
			continue;
		fit->search->group_of_tier[tier] = (int)fit->search->measurement.group_count++;
		if (fit->limit == broadest || (!main && rf_limit_is_personal(fit->limit) && !fit->limit->rule.decimals))
			main = fit;
	}
	proposal->main_fit[tier] = main;
	if (main) {
		main->search->finds_needs[tier] = true;
		main->search->measurement.finds_needs = main->search->finds_needs;
	}
}

bool rf_list_fits(struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	const rf_policy *policy = proposal->policy;
	int tier_count = (int)policy->tiers->len;
	for (int tier = 0; tier < tier_count && !rf_policy_has_limits(proposer->request->policy); tier++)
		rf_add_extra_limits(proposer, rf_tier_at(policy, tier));
	bool done = add_fits(proposer, policy->limits, NULL, -1, error);
	for (int tier = 0; done && tier < tier_count; tier++)
		done = add_fits(proposer, rf_tier_at(policy, tier)->limits, rf_tier_at(policy, tier), tier, error);
	for (guint index = 0; done && index < policy->overrides->len; index++) {
		const rf_tier *override = policy->overrides->pdata[index];
		done = add_fits(proposer, override->limits, override, -1, error);
	}
	proposal->main_fit = g_new0(rf_fit *, policy->tiers->len);
	for (int tier = 0; done && tier < tier_count; tier++)
		link_tier_to_fits(proposer, tier);
	warn_of_unused_floors(proposer);
	return done;
}
