/* Builds, reads and writes a policy's `costs`. */
#include "policy/compiled_cost.h"
#include "policy/keys.h"

#define ROUTES "routes"
#define MOST_COSTS 100
#define MOST_WEIGHTS 32

static void free_cost(void *data)
{
	rf_cost *cost = data;
	for (guint i = 0; i < cost->weights->len; i++)
		g_free(g_array_index(cost->weights, struct rf_weight, i).field);
	g_array_unref(cost->weights);
	g_ptr_array_unref(cost->routes);
	g_free(cost->name);
	g_free(cost);
}

GPtrArray *rf_costs_new(void)
{
	return g_ptr_array_new_with_free_func(free_cost);
}

rf_cost *rf_costs_find(const GPtrArray *costs, const char *name)
{
	for (guint i = 0; name && i < costs->len; i++)
		if (g_str_equal(((const rf_cost *)costs->pdata[i])->name, name))
			return costs->pdata[i];
	return NULL;
}

rf_cost *rf_costs_add(GPtrArray *costs, const char *name)
{
	rf_cost *cost = rf_costs_find(costs, name);
	if (cost)
		return cost;
	cost = g_new(rf_cost, 1);
	*cost = (rf_cost){ g_strdup(name), g_array_new(false, false, sizeof(struct rf_weight)), rf_costs_new(), 0 };
	g_ptr_array_add(costs, cost);
	return cost;
}

struct rf_weight *rf_cost_weight(const rf_cost *cost, const char *field)
{
	for (guint i = 0; cost && i < cost->weights->len; i++)
		if (g_str_equal(g_array_index(cost->weights, struct rf_weight, i).field, field))
			return &g_array_index(cost->weights, struct rf_weight, i);
	return NULL;
}

void rf_cost_set_weight(rf_cost *cost, const char *field, struct rf_fixed_point factor)
{
	struct rf_weight *weight = rf_cost_weight(cost, field);
	if (weight)
		weight->factor = factor;
	else
		g_array_append_vals(cost->weights, &(struct rf_weight){ g_strdup(field), factor }, 1);
}

void rf_costs_copy(GPtrArray *to, const GPtrArray *from)
{
	for (guint i = 0; i < from->len; i++) {
		const rf_cost *cost = from->pdata[i];
		rf_cost *copy = rf_costs_add(to, cost->name);
		copy->line = cost->line;
		for (guint j = 0; j < cost->weights->len; j++) {
			struct rf_weight weight = g_array_index(cost->weights, struct rf_weight, j);
			rf_cost_set_weight(copy, weight.field, weight.factor);
		}
		rf_costs_copy(copy->routes, cost->routes);
	}
}

bool rf_is_cost_name(const char *text)
{
	return text && (g_ascii_isalpha(*text) || *text == '_') && !g_str_equal(text, "logged") &&
	       !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-.")];
}

static void list_field(const char *field, GPtrArray *fields)
{
	if (!g_str_equal(field, RF_PER_REQUEST) && !g_ptr_array_find_with_equal_func(fields, field, g_str_equal, NULL))
		g_ptr_array_add(fields, (void *)field);
}

static void list_fields(const rf_cost *cost, GPtrArray *fields)
{
	for (guint i = 0; i < cost->weights->len; i++)
		list_field(g_array_index(cost->weights, struct rf_weight, i).field, fields);
	for (guint i = 0; i < cost->routes->len; i++)
		list_fields(cost->routes->pdata[i], fields);
}

void rf_cost_list_fields(const GPtrArray *costs, const char *name, GPtrArray *fields)
{
	const rf_cost *cost = rf_costs_find(costs, name);
	if (cost)
		list_fields(cost, fields);
	else if (name)
		list_field(name, fields);
}

bool rf_cost_differs_by_route(const GPtrArray *costs, const char *name)
{
	const rf_cost *cost = rf_costs_find(costs, name);
	return cost && cost->routes->len > 0;
}

static bool has_fractions(const rf_cost *cost)
{
	bool found = false;
	for (guint i = 0; i < cost->weights->len; i++) {
		struct rf_weight weight = g_array_index(cost->weights, struct rf_weight, i);
		found |= weight.factor.decimals > 0 || g_str_equal(weight.field, RF_RESPONSE_COST);
	}
	for (guint i = 0; i < cost->routes->len; i++)
		found |= has_fractions(cost->routes->pdata[i]);
	return found;
}

bool rf_cost_has_fractions(const GPtrArray *costs, const char *name)
{
	const rf_cost *cost = rf_costs_find(costs, name);
	return cost ? has_fractions(cost) : g_str_equal(name, RF_RESPONSE_COST);
}

int64_t rf_cost_with_decimals(int64_t digits, int places)
{
	return rf_add_zeros(&digits, places) ? digits : INT64_MAX;
}

bool rf_policy_ask_for_cost(const rf_policy *policy, const char *name, GError **error)
{
	g_autoptr(GPtrArray) fields = g_ptr_array_new();
	rf_cost_list_fields(policy->costs, name, fields);
	for (guint i = 0; i < fields->len; i++)
		if (!rf_log_settings_add_amount(policy->input, fields->pdata[i], error))
			return false;
	return true;
}

bool rf_policy_ask_for_limit(const rf_policy *policy, const rf_limit *limit, GError **error)
{
	return rf_check_reserve_unit(policy->costs, limit, false, error) &&
	       rf_policy_ask_for_cost(policy, limit->cost_name, error) &&
	       rf_policy_ask_for_cost(policy, limit->reserve_name, error);
}

static bool read_weight(const rf_yaml *node, rf_cost *cost, GError **error)
{
	struct rf_fixed_point factor;
	if (!rf_yaml_expect(node, RF_YAML_SCALAR, error))
		return false;
	if (!rf_parse_decimal(node->text, &factor, error))
		return rf_yaml_locate(node, error);
	rf_cost_set_weight(cost, node->key, factor);
	return cost->weights->len <= MOST_WEIGHTS || rf_yaml_fail(node, error, "more than %d weights", MOST_WEIGHTS);
}

static bool read_route_weights(const rf_yaml *map, const rf_policy *policy, rf_cost *cost, GError **error);

/* `policy` is NULL for the weights of a route, which have no `routes` of their own. */
static bool read_weights(const rf_yaml *map, const rf_policy *policy, GPtrArray *costs, GError **error)
{
	rf_cost *cost = rf_costs_add(costs, map->key);
	cost->line = map->line;
	for (size_t i = 0; map->kind == RF_YAML_MAP && i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (!(policy && g_str_equal(entry->key, ROUTES) ? read_route_weights(entry, policy, cost, error)
								: read_weight(entry, cost, error)))
			return false;
	}
	return cost->weights->len > 0 || cost->routes->len > 0 ||
	       rf_yaml_fail(map, error, "'%s' needs fields with their weights (try {prompt_tokens: 1})", map->key);
}

static bool read_route_weights(const rf_yaml *map, const rf_policy *policy, rf_cost *cost, GError **error)
{
	if (!rf_yaml_expect(map, RF_YAML_MAP, error))
		return false;
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (!rf_policy_check_route_name(policy, entry->key, entry, error) ||
		    !read_weights(entry, NULL, cost->routes, error))
			return false;
	}
	return true;
}

bool rf_costs_read(const rf_yaml *node, void *policy, GError **error)
{
	if (!rf_yaml_expect(node, RF_YAML_MAP, error))
		return false;
	if (rf_yaml_length(node) > MOST_COSTS)
		return rf_yaml_fail(node, error, "more than %d costs", MOST_COSTS);
	for (size_t i = 0; i < rf_yaml_length(node); i++) {
		const rf_yaml *entry = rf_yaml_at(node, i);
		if (!rf_is_cost_name(entry->key))
			return rf_yaml_fail(entry, error, "'%s' cannot name a cost (try a word such as tokens or usd)",
					    entry->key);
		if (!read_weights(entry, policy, ((rf_policy *)policy)->costs, error))
			return false;
	}
	return true;
}

static void write_costs(rf_yaml *map, const char *name, const GPtrArray *costs)
{
	rf_yaml *section = rf_yaml_add(map, name, rf_yaml_new(RF_YAML_MAP));
	for (guint i = 0; i < costs->len; i++) {
		const rf_cost *cost = costs->pdata[i];
		rf_yaml *entry = rf_yaml_add(section, cost->name, rf_yaml_new(RF_YAML_MAP));
		entry->flow = cost->routes->len == 0;
		for (guint j = 0; j < cost->weights->len; j++) {
			struct rf_weight weight = g_array_index(cost->weights, struct rf_weight, j);
			rf_yaml_add_plain(entry, weight.field,
					  rf_decimal_spec(weight.factor.digits, weight.factor.decimals).text);
		}
		if (cost->routes->len > 0)
			write_costs(entry, ROUTES, cost->routes);
	}
}

void rf_costs_write(rf_yaml *map, const char *name, const void *policy)
{
	write_costs(map, name, ((const rf_policy *)policy)->costs);
}
