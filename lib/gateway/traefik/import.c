/*
 * Imports Traefik's rateLimit and inFlightReq middlewares from its static and dynamic files, Compose labels or
 * Kubernetes resources. Each probe (gateway/import/probe.h) passes the middlewares of the first router that matches it.
 */
#include "gateway/traefik/internal.h"

static const rf_yaml *redirection_of(const struct rf_traefik_entry_point *entry_point)
{
	return rf_import_get(rf_import_get(rf_import_get(entry_point->node, "http"), "redirections"), "entryPoint");
}

/* An entry point redirects by a router of its own, which by default outranks all others. */
static int64_t redirection_priority(const struct rf_traefik_entry_point *entry_point)
{
	const char *priority = rf_import_text(redirection_of(entry_point), "priority", NULL);

	return priority ? g_ascii_strtoll(priority, NULL, 10) : redirection_of(entry_point) ? INT64_MAX : INT64_MIN;
}

static bool is_on(const struct rf_traefik_router *router, const struct rf_traefik_entry_point *entry_point)
{
	return g_ptr_array_find(router->entry_points, entry_point, NULL) &&
	       router->priority > redirection_priority(entry_point);
}

/* With a NULL entry point, the routers are children, which are on their parent's. */
static const struct rf_traefik_router *choose_router(struct rf_traefik_request *request, const GPtrArray *routers,
						     const struct rf_traefik_entry_point *entry_point)
{
	const struct rf_traefik_router *chosen = NULL;

	for (size_t i = 0; i < routers->len; i++) {
		const struct rf_traefik_router *router = routers->pdata[i];

		if (chosen && router->priority < chosen->priority)
			break;
		if ((entry_point && !is_on(router, entry_point)) ||
		    (chosen && !chosen->limits && !router->limits && !request->entry_point->chain.limits) ||
		    !rf_traefik_rule_matches(router->rule, request->probe))
			continue;
		if (chosen && rf_probe_is_final(request->probe))
			rf_config_note(
				request->traefik->config, rf_yaml_place(router->item->node),
				"%s and %s have one priority, so Traefik gives a request that matches both to either: "
				"the policy gives it to %s",
				chosen->item->name, router->item->name, chosen->item->name);
		chosen = chosen ? chosen : router;
	}
	return chosen;
}

/* Entry points share a router and its counters, unless they add settings to it. */
static const char *counter_owner(struct rf_traefik_request *request, const struct rf_traefik_router *router)
{
	const struct rf_traefik_entry_point *entry_point = request->entry_point;
	bool has_own_copy = entry_point->chain.steps->len ||
			    rf_traefik_is_on(rf_import_get(entry_point->node, "http"), "tls") ||
			    rf_import_get(entry_point->node, "observability");

	return rf_config_printf(request->traefik->config, "%p %s", (const void *)router,
				has_own_copy ? entry_point->name : "");
}

static void run_routers(struct rf_traefik_request *request)
{
	const struct rf_traefik_router *router =
		choose_router(request, request->traefik->routers, request->entry_point);

	if (!router || (!router->limits && !request->entry_point->chain.limits))
		return;
	request->router = router;
	request->counter_owner = counter_owner(request, router);
	if (!rf_traefik_run_chain(request, &request->entry_point->chain))
		return;
	for (int depth = 0; router && depth < RF_CONFIG_MAX_DEPTH; depth++) {
		request->router = router;
		if (!rf_traefik_run_chain(request, &router->chain))
			return;
		if (router->service_chain) {
			request->counter_owner = "";
			rf_traefik_run_chain(request, router->service_chain);
			return;
		}
		if (router->children->len && (request->rewrite || request->set_headers->len) &&
		    rf_probe_is_final(request->probe))
			rf_config_note(request->traefik->config, rf_yaml_place(router->item->node),
				       "the children of %s see the request as its middlewares changed it, but the "
				       "policy as it came",
				       router->item->name);
		router = choose_router(request, router->children, NULL);
	}
}

static void decide(void *context, rf_probe *probe)
{
	struct rf_traefik_setup *traefik = context;
	g_autoptr(GPtrArray) set_headers = g_ptr_array_new(), key_headers = g_ptr_array_new(),
			     authentications = g_ptr_array_new();
	g_autoptr(GArray) doubts = g_array_new(false, false, sizeof(struct rf_traefik_doubt));
	struct rf_traefik_request request = { traefik,
					      probe,
					      .set_headers = set_headers,
					      .key_headers = key_headers,
					      .authentications = authentications,
					      .doubts = doubts };

	for (size_t i = 0; i < traefik->entry_points->len && !request.entry_point; i++) {
		const struct rf_traefik_entry_point *entry_point = traefik->entry_points->pdata[i];
		request.entry_point =
			g_str_equal(entry_point->name, traefik->import->site->listener) ? entry_point : NULL;
	}
	if (request.entry_point)
		run_routers(&request);
}

/* The redirections of an entry point are not logged by default, so one that does nothing else needs no routes. */
static void add_sites(struct rf_traefik_setup *traefik)
{
	for (size_t e = 0; e < traefik->entry_points->len; e++) {
		const struct rf_traefik_entry_point *entry_point = traefik->entry_points->pdata[e];
		bool has_router = false;

		for (size_t i = 0; i < traefik->routers->len; i++)
			has_router |= is_on(traefik->routers->pdata[i], entry_point);
		if (!has_router && (!rf_list_has(traefik->import->logged, RF_LISTENER) ||
				    (redirection_of(entry_point) && !rf_traefik_logs_internals(traefik))))
			continue;
		for (size_t i = 0; i < traefik->hosts->len; i++)
			rf_import_add_site(traefik->import, entry_point->name, traefik->hosts->pdata[i]);
		rf_import_add_site(traefik->import, entry_point->name, "");
	}
}

static bool is_limiting_plugin(const rf_yaml *middleware)
{
	const rf_yaml *plugin = rf_import_get(middleware, "plugin");
	const char *name = rf_yaml_length(plugin) ? rf_yaml_at(plugin, 0)->key : NULL;

	return name && g_regex_match_simple("limit|quota|throttl|ban", name, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* Any provider but the files may have routers that ratefit was not shown. */
static bool has_all_routers(const struct rf_traefik_setup *traefik)
{
	const rf_yaml *providers = rf_import_get(traefik->static_config, "providers");

	return rf_yaml_length(providers) == 1 && traefik->has_read_file_provider;
}

static void expect_limits(struct rf_traefik_setup *traefik)
{
	for (size_t i = 0; i < traefik->middlewares->len; i++) {
		const struct rf_traefik_item *middleware = traefik->middlewares->pdata[i];
		const rf_yaml *node = middleware->node, *limiter = rf_traefik_limiter_of(node);

		if (limiter && !middleware->uses && has_all_routers(traefik))
			rf_config_remark(traefik->config, rf_yaml_place(limiter), "no router uses %s",
					 middleware->name);
		else if (limiter &&
			 !g_str_equal(rf_import_text(limiter, "average", rf_import_text(limiter, "amount", "0")), "0"))
			rf_import_expect(traefik->import, rf_yaml_place(limiter));
		else if (rf_import_get(node, "distributedRateLimit") || is_limiting_plugin(node))
			rf_import_leave_out(traefik->import, rf_yaml_place(node),
					    "the middleware %s is left out: ratefit has no model of it",
					    middleware->name);
	}
}

static rf_yaml *kept_map(rf_config *config)
{
	return rf_config_keep(config, rf_yaml_new(RF_YAML_MAP), (GDestroyNotify)rf_yaml_free);
}

bool rf_traefik_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct rf_traefik_setup traefik = {
		import,
		config,
		.router_items = rf_config_list(config),
		.middlewares = rf_config_list(config),
		.services = rf_config_list(config),
		.containers = kept_map(config),
		.flags = kept_map(config),
		.mounts = rf_config_list(config),
		.entry_points = rf_config_list(config),
		.routers = rf_config_list(config),
		.hosts = rf_config_list(config),
		.service_chains = rf_config_pointer_table(config),
		.counters = rf_config_table(config),
		.counter_names = rf_config_table(config),
	};

	if (!rf_traefik_read(&traefik, error) || !rf_traefik_build_routers(&traefik, error))
		return false;
	expect_limits(&traefik);
	rf_traefik_find_logged(&traefik);
	add_sites(&traefik);
	import->missing = RF_MISSING_SHARED;
	if (!rf_explore(import, decide, &traefik, error))
		return false;
	rf_traefik_describe_log(&traefik);
	return true;
}
