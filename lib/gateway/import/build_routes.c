/* Writes the request classes that rf_explore() found as a policy's routes. */
#include "gateway/import/internal.h"

static const char *path_of(const struct rf_request_class *request_class)
{
	const GPtrArray *tests = request_class->passed;
	const struct rf_path_test *last = tests->len ? tests->pdata[tests->len - 1] : NULL;

	return !last		       ? ""
	       : *last->literal_prefix ? last->literal_prefix
				       : last->text + (g_str_has_prefix(last->text, "(?i)") ? 4 : 0);
}

static bool are_nested(const char *a, const char *b)
{
	return g_str_has_prefix(a, b) || g_str_has_prefix(b, a);
}

/* A route of several paths is named after two of them, so that it does not pass for the first alone. */
static const char *paths_of(rf_config *config, struct rf_request_class *const *classes, size_t count)
{
	const char *first = path_of(classes[0]), *second = NULL;

	for (size_t i = 1; i < count; i++) {
		const char *path = path_of(classes[i]);
		if (are_nested(path, first) || (second && are_nested(path, second)))
			continue;
		if (second)
			return rf_config_printf(config, "%s %s etc", first, second);
		second = path;
	}
	return second ? rf_config_printf(config, "%s and %s", first, second) : first;
}

static const char *preferred_name(rf_config *config, const struct rf_request_class *request_class, const char *method,
				  const char *path)
{
	const char *host = request_class->hosts ? request_class->hosts->pdata[0] : "";

	host = request_class->hosts && !*host ? "no host" : host + strspn(host, "*.");
	return rf_config_printf(config, "%s %.*s %s %s", request_class->listener ? request_class->listener : "",
				(int)strcspn(host, "."), host, method ? method : "", path);
}

static void add_term(rf_route *route, const char *role, const char *const *values)
{
	route->terms = route->terms ? route->terms : rf_condition_new();
	rf_condition_add(route->terms, role, values);
}

/* The lines of a log that has no host are taken as those of the first host with a limit. */
static void add_hosts(const struct rf_import *import, rf_route *route, const GPtrArray *hosts)
{
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();
	bool is_logged = rf_list_has(import->logged, RF_HOST);

	for (size_t i = 0; i < hosts->len; i++)
		g_strv_builder_add(list, hosts->pdata[i]);
	if (!is_logged && *import->site->host && rf_list_has(hosts, import->site->host))
		g_strv_builder_add(list, "");
	g_auto(GStrv) values = g_strv_builder_end(list);
	add_term(route, RF_HOST, (const char *const *)values);
	if (!is_logged)
		rf_config_note(
			import->config, import->log_place,
			"the limits differ by host, which the log does not record: its lines get the limits of %s "
			"(log the host, or import each with --host)",
			*import->site->host ? import->site->host : "a host that no rule names");
}

static rf_route *add_route(struct rf_exploration *exploration, GHashTable *taken,
			   const struct rf_request_class *request_class, const char *paths)
{
	rf_config *config = exploration->config;
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();

	for (size_t i = 0; request_class->methods != RF_ALL_METHODS && i < exploration->methods->len; i++)
		if (request_class->methods >> i & 1)
			g_strv_builder_add(list, exploration->methods->pdata[i]);
	g_auto(GStrv) methods = g_strv_builder_end(list);
	const char *name =
		rf_config_unique_name(config, taken, preferred_name(config, request_class, *methods, paths), "root");
	rf_route *route = rf_policy_add_route(exploration->import->policy, name);

	route->methods = *methods ? g_steal_pointer(&methods) : NULL;
	if (request_class->listener)
		add_term(route, RF_LISTENER, (const char *const[]){ request_class->listener, NULL });
	if (request_class->hosts)
		add_hosts(exploration->import, route, request_class->hosts);
	return route;
}

static bool share_a_route(const struct rf_request_class *a, const struct rf_request_class *b)
{
	return a->methods == b->methods && a->hosts == b->hosts && a->listener == b->listener &&
	       rf_request_classes_match_alike(a, b) && rf_path_is_plain(a->passed) && rf_path_is_plain(b->passed);
}

GPtrArray *rf_build_routes(struct rf_exploration *exploration)
{
	const GPtrArray *request_classes = exploration->request_classes;
	GPtrArray *route_classes = rf_config_list(exploration->config);
	GHashTable *taken = rf_config_table(exploration->config);
	struct rf_request_class **classes = (struct rf_request_class **)request_classes->pdata;

	for (size_t i = 0, end = 1; end < request_classes->len; end++) {
		if (end + 1 < request_classes->len && share_a_route(classes[end - 1], classes[end]))
			continue;
		rf_route *route =
			add_route(exploration, taken, classes[i], paths_of(exploration->config, classes + i, end - i));
		g_ptr_array_add(route_classes, classes[i]);
		for (; i < end; i++) {
			rf_path_add_to_route(classes[i]->passed, route);
			exploration->import->policy->normalize_paths |=
				exploration->import->normalizes_paths && classes[i]->passed->len;
		}
	}
	g_ptr_array_add(route_classes, request_classes->pdata[request_classes->len - 1]);
	return route_classes;
}
