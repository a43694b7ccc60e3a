/* Compiles the costs that a policy's limits and providers name, and gives a limit's cost and reserve for a request. */
#include "replay/setup/compiled_policy.h"

void rf_limit_costs_free(void *data)
{
	struct rf_limit_costs *costs = data;
	rf_compiled_cost_free(costs->cost);
	rf_compiled_cost_free(costs->reserve);
	g_free(costs);
}

static bool compile(const rf_compiled_policy *compiled, const char *name, int decimals, rf_compiled_cost **cost,
		    GError **error)
{
	const rf_trace *trace = compiled->classifier->input->trace;
	return !name || (*cost = rf_compiled_cost_new(compiled->policy, name, trace, decimals, error));
}

static bool reads_fields(const rf_compiled_cost *cost)
{
	g_autoptr(GPtrArray) fields = g_ptr_array_new();
	rf_cost_list_fields(cost->policy->costs, cost->name, fields);
	return fields->len > 0;
}

/* The logged cost, which has no name, is whole. But its reserve may not be. */
static bool add_needed_decimals(const rf_compiled_policy *compiled, const rf_limit *limit, int *decimals,
				GError **error)
{
	g_autoptr(rf_compiled_cost) cost = NULL, reserve = NULL;
	if (!compile(compiled, limit->cost_name, 0, &cost, error) ||
	    !compile(compiled, limit->reserve_name, 0, &reserve, error))
		return false;
	if (cost && !cost->amounts && reads_fields(cost))
		return rf_fail(error,
			       "no request has a value for the cost '%s' (log its fields, or map them with --field)",
			       cost->name);
	if (!rf_check_reserve_unit(compiled->policy->costs, limit, cost && cost->decimals > 0, error))
		return false;
	*decimals = MAX(*decimals, MAX(limit->rule.decimals, limit->reserve.decimals));
	*decimals = MAX(*decimals, MAX(cost ? cost->decimals : 0, reserve ? reserve->decimals : 0));
	return limit->cost_name || !reserve || reserve->decimals == 0 ||
	       rf_fail(error, "the reserve '%s' has decimals, and the logged cost has none (name the cost's field)",
		       limit->reserve_name);
}

/* All limits of one cost get the same decimals, so that they can share counters and be compared. */
static bool find_decimals(const rf_compiled_policy *compiled, const GPtrArray *limits, GHashTable *by_name,
			  GError **error)
{
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		int decimals = limit->cost_name ? GPOINTER_TO_INT(g_hash_table_lookup(by_name, limit->cost_name)) : 0;
		if (!add_needed_decimals(compiled, limit, &decimals, error))
			return false;
		if (limit->cost_name)
			g_hash_table_insert(by_name, limit->cost_name, GINT_TO_POINTER(decimals));
	}
	return true;
}

/* A call that was not served logs no usage, so it is given that of the calls most like it. */
static bool estimate_amounts(rf_compiled_policy *compiled, rf_caller_facts *facts, const rf_compiled_cost *cost,
			     GError **error)
{
	RF_EACH_FIELD (field, cost ? cost->amounts : 0) {
		compiled->fills.amounts = compiled->amount_medians;
		compiled->amount_medians[field - RF_FIELD_AMOUNT] = rf_caller_facts_medians(facts, field, error);
		if (!compiled->amount_medians[field - RF_FIELD_AMOUNT])
			return false;
	}
	return true;
}

static bool require_for_provider(const rf_compiled_policy *compiled, const rf_provider *provider, GError **error)
{
	const GPtrArray *costs = compiled->policy->costs;
	g_autofree char *subject = g_strdup_printf("the provider '%s'", provider->name);
	bool routed = rf_cost_differs_by_route(costs, provider->price) ||
		      rf_cost_differs_by_route(costs, provider->speed.cost);
	bool scales = provider->speed.factor.parts && provider->speed.factor.parts != provider->speed.factor.whole;
	if (provider->timeout_us != RF_ABSENT && provider->speed.factor.parts &&
	    !(rf_trace_summary(compiled->classifier->input->trace)->fields & RF_WITH(DURATION)))
		return rf_fail(error,
			       "the `timeout` of %s needs each call's duration, and the log gives none (map it with "
			       "--field duration=NAME, or give the provider a `duration`)",
			       subject);
	return (!routed || rf_require_route_columns(compiled->classifier, subject, error)) &&
	       (!scales || rf_require_column(compiled->classifier->input, RF_FIELD_DURATION, subject, error));
}

/* All prices get the same decimals, so that they can be added. */
static bool compile_provider_costs(rf_compiled_policy *compiled, rf_caller_facts *facts, GError **error)
{
	const GPtrArray *providers = compiled->policy->outbound->providers;
	int decimals = 0;
	for (guint i = 0; i < providers->len; i++) {
		g_autoptr(rf_compiled_cost) price = NULL;
		if (!compile(compiled, ((const rf_provider *)providers->pdata[i])->price, 0, &price, error))
			return false;
		decimals = MAX(decimals, price ? price->decimals : 0);
	}
	for (guint i = 0; i < providers->len; i++) {
		const rf_provider *provider = providers->pdata[i];
		struct rf_provider_costs *costs = &compiled->provider_costs[i];
		if (!require_for_provider(compiled, provider, error) ||
		    !compile(compiled, provider->price, decimals, &costs->price, error) ||
		    !compile(compiled, provider->speed.cost, 0, &costs->speed, error) ||
		    !estimate_amounts(compiled, facts, costs->price, error) ||
		    !estimate_amounts(compiled, facts, costs->speed, error))
			return false;
	}
	return true;
}

bool rf_compile_limit_costs(rf_compiled_policy *compiled, rf_caller_facts *facts, const GPtrArray *limits,
			    GError **error)
{
	g_autoptr(GHashTable) decimals_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	if (!find_decimals(compiled, limits, decimals_by_name, error) ||
	    !compile_provider_costs(compiled, facts, error))
		return false;
	for (guint i = 0; i < limits->len; i++) {
		rf_limit *limit = limits->pdata[i];
		if (!limit->cost_name && !limit->rule.reserves)
			continue;
		struct rf_limit_costs *costs = g_new0(struct rf_limit_costs, 1);
		g_hash_table_insert(compiled->limit_costs, limit, costs);
		if (limit->cost_name)
			costs->decimals = GPOINTER_TO_INT(g_hash_table_lookup(decimals_by_name, limit->cost_name));
		costs->fixed_reserve =
			rf_cost_with_decimals(limit->reserve.digits, costs->decimals - limit->reserve.decimals);
		if (!compile(compiled, limit->cost_name, costs->decimals, &costs->cost, error) ||
		    !compile(compiled, limit->reserve_name, costs->decimals, &costs->reserve, error) ||
		    !estimate_amounts(compiled, facts, costs->cost, error))
			return false;
	}
	return true;
}

bool rf_check_limit_costs(const rf_compiled_policy *compiled, GError **error)
{
	for (size_t i = 0; i < compiled->provider_count; i++) {
		const struct rf_provider_costs *costs = &compiled->provider_costs[i];
		if ((costs->price && !rf_compiled_cost_check(costs->price, error)) ||
		    (costs->speed && !rf_compiled_cost_check(costs->speed, error)))
			return false;
	}
	if (g_hash_table_size(compiled->limit_costs) == 0)
		return true;
	g_autoptr(GPtrArray) limits = rf_every_limit(compiled->policy);
	for (guint i = 0; i < limits->len; i++) {
		const struct rf_limit_costs *costs = g_hash_table_lookup(compiled->limit_costs, limits->pdata[i]);
		if (costs && ((costs->cost && !rf_compiled_cost_check(costs->cost, error)) ||
			      (costs->reserve && !rf_compiled_cost_check(costs->reserve, error))))
			return false;
	}
	return true;
}

int rf_cost_decimals(const rf_compiled_policy *compiled, const rf_limit *limit)
{
	const struct rf_limit_costs *costs =
		limit->cost_name ? g_hash_table_lookup(compiled->limit_costs, limit) : NULL;
	return costs ? costs->decimals : 0;
}

int64_t rf_check_final_cost(const struct rf_check *check, const struct rf_classified_request *request)
{
	if (!check->cost_logged)
		return check->cost;
	rf_compiled_cost *named = check->costs ? check->costs->cost : NULL;
	int64_t logged = named ? rf_cost_at(named, request->block, request->row, request->route)
			       : request->block->cost[request->row];
	return logged == RF_ABSENT ? check->cost : logged;
}

int64_t rf_check_reserve(const struct rf_check *check, const struct rf_classified_request *request)
{
	rf_compiled_cost *named = check->costs->reserve;
	return named ? rf_cost_or_zero(named, request->block, request->row, request->route)
		     : check->costs->fixed_reserve;
}
