/* Finds each combination of routes, one from each policy, that a request can be on. */
#include "gateway/config/path_cases.h"
#include "gateway/export/routes.h"
#include "gateway/patch/cases.h"

#define MOST_VISITS 2000000

struct search {
	struct rf_cases *cases;
	struct rf_path_cases paths;
	GHashTable *seen, *route_tests, *route_hosts;
	const char *listener, *host, *method;
	int64_t visits;
};

static char **values_of(const rf_route *route, const char *role)
{
	for (size_t i = 0; route->terms && i < route->terms->len; i++)
		if (g_str_equal(rf_match_term_at(route->terms, i)->role, role))
			return rf_match_term_at(route->terms, i)->values;
	return NULL;
}

static bool takes_site_and_method(const struct search *search, const rf_route *route)
{
	const GPtrArray *hosts = g_hash_table_lookup(search->route_hosts, route);
	char **listeners = values_of(route, RF_LISTENER), **method = route->methods;

	while (method && *method && g_ascii_strcasecmp(*method, search->method) != 0)
		method++;
	return (!method || *method) && rf_hosts_take(hosts, search->host) &&
	       (!listeners || g_strv_contains((const char *const *)listeners, search->listener));
}

static const char *find_route(struct search *search, const rf_policy *policy)
{
	for (size_t i = 0; i < policy->routes->len && !search->paths.undecided; i++) {
		const rf_route *route = policy->routes->pdata[i];
		const GPtrArray *tests = g_hash_table_lookup(search->route_tests, route);
		size_t failing = 0;

		if (!takes_site_and_method(search, route))
			continue;
		while (failing < tests->len && !rf_path_ask(&search->paths, tests->pdata[failing]))
			failing++;
		if (failing < tests->len || tests->len == 0)
			return route->name;
	}
	return NULL;
}

bool rf_policy_limits_route(const rf_policy *policy, const char *route)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	size_t i = 0;

	while (i < limits->len && !rf_limit_covers(limits->pdata[i], route))
		i++;
	return i < limits->len;
}

static bool add_case(void *context)
{
	struct search *search = context;
	struct rf_cases *cases = search->cases;
	struct rf_request_case found = { .host = search->host };
	g_autoptr(GString) name = g_string_new(search->host);

	for (size_t side = 0; side < cases->side_count; side++) {
		found.routes[side] = find_route(search, cases->sides[side].policy);
		g_string_append_printf(name, "\n%p", (const void *)found.routes[side]);
	}
	found.is_answered = cases->reach && !rf_policy_limits_route(cases->reach, find_route(search, cases->reach));
	g_string_append_c(name, found.is_answered ? 'a' : '-');
	if (!search->paths.undecided && !g_hash_table_contains(search->seen, name->str)) {
		const GPtrArray *passed = search->paths.passed;
		const struct rf_path_test *test = passed->len ? passed->pdata[passed->len - 1] : NULL;

		found.example = rf_config_printf(cases->config, "%s%s%s%s", search->method, *search->method ? " " : "",
						 search->host,
						 !test			 ? "/"
						 : *test->literal_prefix ? test->literal_prefix
									 : test->text);
		g_hash_table_add(search->seen, (void *)rf_config_printf(cases->config, "%s", name->str));
		g_array_append_val(cases->requests, found);
	}
	return search->visits++ < MOST_VISITS;
}

static void add_values(GPtrArray *list, char *const *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!rf_list_has(list, values[i]))
			g_ptr_array_add(list, values[i]);
}

struct samples {
	GPtrArray *listeners, *hosts, *methods; /* each starts with "", for a value that no route names */
};

static bool read_route(struct search *search, const rf_policy *policy, const rf_route *route, struct samples *samples,
		       GError **error)
{
	rf_config *config = search->cases->config;
	GPtrArray *tests = rf_route_tests(config, route);
	const GPtrArray *hosts = rf_route_hosts(config, route);
	char **listeners = values_of(route, RF_LISTENER);

	for (size_t i = 0; route->terms && i < route->terms->len; i++)
		if (!RF_ONE_OF(rf_match_term_at(route->terms, i)->role, RF_HOST, RF_LISTENER))
			return rf_fail_at(
				error, policy->file ? policy->file : "policy", route->line,
				"the route '%s' matches by %s, and a patch can match only hosts, methods and paths",
				route->name, rf_match_term_at(route->terms, i)->role);
	for (size_t i = 0; i < tests->len; i++) {
		const struct rf_path_test *test = tests->pdata[i];
		tests->pdata[i] = rf_path_cases_test(&search->paths, test->kind, test->text);
	}
	g_hash_table_insert(search->route_tests, (void *)route, tests);
	g_hash_table_insert(search->route_hosts, (void *)route, (void *)hosts);
	add_values(samples->hosts, (char **)hosts->pdata, hosts->len);
	add_values(samples->listeners, listeners, listeners ? g_strv_length(listeners) : 0);
	add_values(samples->methods, route->methods, route->methods ? g_strv_length(route->methods) : 0);
	return true;
}

static GPtrArray *new_samples(rf_config *config)
{
	GPtrArray *list = rf_config_list(config);

	g_ptr_array_add(list, "");
	return list;
}

bool rf_list_request_cases(struct rf_cases *cases, GError **error)
{
	rf_config *config = cases->config;
	struct search search = { cases, rf_path_cases_new(config), rf_config_table(config),
				 rf_config_pointer_table(config), rf_config_pointer_table(config) };
	struct samples samples = { new_samples(config), new_samples(config), new_samples(config) };

	for (size_t side = 0; side < cases->side_count + (cases->reach != NULL); side++) {
		const rf_policy *policy = side < cases->side_count ? cases->sides[side].policy : cases->reach;
		for (size_t i = 0; i < policy->routes->len; i++)
			if (!read_route(&search, policy, policy->routes->pdata[i], &samples, error))
				return false;
	}
	cases->requests = rf_config_array(config, sizeof(struct rf_request_case));
	for (size_t i = 0; i < (size_t)samples.listeners->len * samples.hosts->len * samples.methods->len; i++) {
		search.method = samples.methods->pdata[i % samples.methods->len];
		search.host = samples.hosts->pdata[i / samples.methods->len % samples.hosts->len];
		search.listener = samples.listeners->pdata[i / samples.methods->len / samples.hosts->len];
		if (!rf_path_each_case(&search.paths, add_case, &search))
			return rf_fail(error, "the policy and the configuration have too many routes to compare");
	}
	return true;
}
