/* The policy whose numbers a plan will fit, and the list of those limits. */
#include "containers/sort.h"
#include "replay/setup/logged_fields.h"
#include "tune/recommend/proposal.h"
#include "tune/recommend/quota.h"

bool rf_policy_has_limits(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	return limits->len > 0;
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

/* Its numbers are only valid ones to start from. */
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

static struct rf_rule chosen_rule(const struct rf_recommend_request *request, int64_t period_us)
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
			known |= g_ascii_strcasecmp(rf_tier_at(policy, (int)tier)->name, names->pdata[index]) == 0;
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

/* The numbers hold for these replicas and clients, so the policy names them. Its own clients are not overwritten. */
static void take_scenario(rf_policy *policy, const struct rf_scenario *scenario)
{
	take_deployment(policy, scenario->deployment);
	if (!policy->written.clients && !any_has_clients(policy->tiers) && !any_has_clients(policy->overrides))
		policy->written.clients = rf_yaml_copy(scenario->clients);
}

bool rf_start_policy(struct rf_proposer *proposer, GError **error)
{
	const struct rf_recommend_request *request = proposer->request;
	rf_proposal *proposal = proposer->proposal;
	proposal->policy = rf_policy_copy(request->policy);
	take_scenario(proposal->policy, &request->scenario);
	if (!rf_policy_has_limits(proposal->policy)) {
		bool logged = rf_trace_summary(rf_caller_facts_input(proposer->facts)->trace)->fields & RF_WITH(TIER);
		bool names_no_tiers = !rf_policy_names_tiers(proposal->policy);
		if (names_no_tiers && logged && request->most_tiers > 1 && !add_logged_tiers(proposer, error))
			return false;
		proposal->proposed = names_no_tiers && !proposer->tiers_from_log;
		for (guint tier = 0; tier < proposal->policy->tiers->len; tier++)
			add_limit(rf_tier_at(proposal->policy, (int)tier), "requests",
				  chosen_rule(request, request->horizon_us));
	}
	if (!rf_policy_check(proposal->policy, error))
		return false;
	proposal->tier_of = rf_caller_facts_tiers(proposer->facts, proposal->policy, error);
	if (proposal->tier_of)
		rf_record_logged_fields(proposal->policy, rf_caller_facts_input(proposer->facts), proposal->tier_of);
	return proposal->tier_of;
}

/* A gateway gets a cap only if it has one of its own. */
static const struct rf_algorithm *concurrency_algorithm(const struct rf_recommend_request *request)
{
	if (!request->gateway)
		return request->algorithm && (request->algorithm->takes & RF_TAKES_MAX) ? NULL : &rf_concurrency;
	for (const struct rf_algorithm *const *algorithm = rf_algorithms; *algorithm; algorithm++)
		if (((*algorithm)->takes & RF_TAKES_MAX) &&
		    g_strcmp0((*algorithm)->gateway, request->gateway->name) == 0)
			return *algorithm;
	return NULL;
}

static void add_extras(const struct rf_proposer *proposer, rf_tier *tier)
{
	const struct rf_recommend_request *request = proposer->request;
	rf_fields fields = rf_trace_summary(rf_caller_facts_input(proposer->facts)->trace)->fields;
	if ((fields & RF_WITH(COST)) && !request->gateway)
		add_limit(tier, "cost", starting_rule(&rf_token_bucket, request->horizon_us))->cost_logged = true;
	const struct rf_algorithm *cap = concurrency_algorithm(request);
	if ((fields & RF_WITH(DURATION)) && cap)
		add_limit(tier, "concurrency", starting_rule(cap, request->horizon_us));
}

static bool takes_chosen_rule(const struct rf_recommend_request *request, const rf_limit *limit)
{
	bool chosen = request->gateway || (request->algorithm && (request->algorithm->takes & RF_TAKES_RATE));
	return chosen && rf_rule_paces(&limit->rule, request->horizon_us) && !limit->cost_logged;
}

/* A window keeps its length, as far as the gateway allows. */
static void change_algorithm(const struct rf_recommend_request *request, rf_limit *limit)
{
	int64_t period_us = rf_rule_has_burst(&limit->rule) ? request->horizon_us : limit->rule.rate.period_us;
	struct rf_rule chosen = chosen_rule(request, period_us);
	if (chosen.algorithm != limit->rule.algorithm ||
	    (!rf_rule_has_burst(&chosen) && chosen.rate.period_us != period_us))
		limit->rule = chosen;
}

const rf_round_sizes *rf_proposer_round_sizes(const struct rf_proposer *proposer, const rf_limit *limit, GError **error)
{
	const struct rf_recommend_request *request = proposer->request;
	return rf_round_sizes_for(proposer->round_sizes_cache, &limit->rule,
				  takes_chosen_rule(request, limit) ? request->gateway : NULL, error);
}

static bool floor_holds_for(const rf_limit *floor, const rf_limit *limit)
{
	return (!floor->name || g_strcmp0(floor->name, limit->name) == 0) && floor->cost_logged == limit->cost_logged &&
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
		if (floor_holds_for(floor, limit))
			least = rf_size_max(least, rf_round_sizes_cover(round_sizes, &floor->rule));
	}
	return least;
}

static struct rf_size find_costliest(const rf_fit *fit)
{
	int64_t capacity = rf_rule_capacity(&fit->before);
	const GArray *costs = fit->limit->route_costs;
	int64_t most = 0;
	for (guint index = 0; costs && index < costs->len; index++) {
		int64_t cost = g_array_index(costs, struct rf_route_cost, index).cost;
		most = cost <= capacity ? MAX(most, cost) : most;
	}
	most = most ? rf_round_up(most) : 0;
	return rf_rule_has_burst(&fit->limit->rule) ? (struct rf_size){ 0, most } : (struct rf_size){ most, 0 };
}

void rf_fit_free(void *data)
{
	rf_fit *fit = data;
	GArray *arrays[] = { fit->frontier,	  fit->alternatives,	 fit->count_limiting_caller.daily_needs,
			     fit->search->groups, fit->search->frontier, fit->burst_limiting_caller.daily_needs };
	for (size_t index = 0; index < G_N_ELEMENTS(arrays); index++)
		g_clear_pointer(&arrays[index], g_array_unref);
	g_free(fit->search->group_of_tier);
	g_free(fit->search->finds_needs);
	g_free(fit->search);
	g_free(fit);
}

static rf_fit *add_fit(struct rf_proposer *proposer, rf_limit *limit, bool existed, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	rf_fit *fit = g_new(rf_fit, 1);
	*fit = (rf_fit){ .limit = limit, .tier = -1, .existed = existed, .before = limit->rule };
	struct rf_fit_search *search = fit->search = g_new0(struct rf_fit_search, 1);
	g_ptr_array_add(proposal->fits, fit);
	if (existed && takes_chosen_rule(proposer->request, limit))
		change_algorithm(proposer->request, limit);
	search->round_sizes = rf_proposer_round_sizes(proposer, limit, error);
	if (!search->round_sizes)
		return NULL;
	search->floor = rf_proposer_floor(proposer, limit, search->round_sizes);
	search->costliest = find_costliest(fit);
	fit->days_seen = rf_quota_days_seen(rf_caller_facts_input(proposer->facts), proposal->span, &limit->rule);
	search->group_of_tier = g_new(int, proposal->policy->tiers->len);
	for (guint tier = 0; tier < proposal->policy->tiers->len; tier++)
		search->group_of_tier[tier] = RF_NO_GROUP;
	search->finds_needs = g_new0(bool, proposal->policy->tiers->len);
	search->measurement = (struct rf_measurement){ .limit = limit,
						       .round_sizes = search->round_sizes,
						       .span = proposal->span,
						       .group_of_tier = search->group_of_tier };
	return fit;
}

/* `owner` is a tier or an override; with NULL the limits are the policy's own. */
static bool add_fits(struct rf_proposer *proposer, const GPtrArray *limits, const rf_tier *owner, int tier,
		     GError **error)
{
	bool existed = rf_policy_has_limits(proposer->request->policy);
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		if (limit->pinned)
			continue;
		rf_fit *fit = add_fit(proposer, limit, existed, error);
		if (!fit)
			return false;
		fit->tier = tier;
		fit->extra = !existed && index > 0;
		if (!owner || tier >= 0)
			continue;
		fit->override = owner->name;
		struct rf_measurement *measurement = &fit->search->measurement;
		measurement->caller = rf_input_find_caller(rf_caller_facts_input(proposer->facts), owner->name);
		measurement->has_caller = measurement->caller != RF_NO_NAME;
		measurement->group_count = measurement->has_caller;
	}
	return true;
}

static void link_tier_to_fits(const struct rf_proposer *proposer, int tier)
{
	rf_proposal *proposal = proposer->proposal;
	int64_t horizon_us = proposer->request->horizon_us;
	g_autoptr(GPtrArray) limits = rf_policy_limits(proposal->policy, rf_tier_at(proposal->policy, tier), NULL);
	rf_fit *main = NULL;
	for (guint index = 0; index < proposal->fits->len; index++) {
		rf_fit *fit = rf_fit_at(proposal, index);
		if (!g_ptr_array_find(limits, fit->limit, NULL))
			continue;
		fit->search->group_of_tier[tier] = (int)fit->search->measurement.group_count++;
		if (rf_limit_is_personal(fit->limit) &&
		    (!main || (!rf_limit_paces_callers(main->limit, horizon_us) && !fit->extra &&
			       rf_limit_paces_callers(fit->limit, horizon_us))))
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
		add_extras(proposer, rf_tier_at(policy, tier));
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
