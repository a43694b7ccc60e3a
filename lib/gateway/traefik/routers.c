/* Builds Traefik's routers: their rules and middlewares, their order, and the entry points on which they listen. */
#include "gateway/traefik/internal.h"

#define ROUTER_KEYS                                                                                              \
	"rule match kind ruleSyntax syntax entryPoints middlewares service services priority tls observability " \
	"parentRefs"
#define ENTRY_POINT_KEYS                                                                                           \
	"address asDefault http http2 http3 udp transport proxyProtocol forwardedHeaders observability reusePort " \
	"allowACMEByPass"
#define ENTRY_POINT_HTTP_KEYS \
	"redirections middlewares tls encodeQuerySemicolons encodedCharacters maxHeaderBytes sanitizePath"

bool rf_traefik_is_on(const rf_yaml *map, const char *key)
{
	return rf_import_get(map, key) && g_ascii_strcasecmp(rf_import_text(map, key, ""), "false") != 0;
}

bool rf_traefik_may_trust_proxy(const struct rf_traefik_entry_point *entry_point)
{
	const rf_yaml *headers = rf_import_get(entry_point->node, "forwardedHeaders");

	return !rf_import_get(entry_point->node, "address") || rf_import_flag(headers, "insecure", false) ||
	       rf_import_get(headers, "trustedIPs");
}

static struct rf_traefik_entry_point *entry_point_named(struct rf_traefik_setup *traefik, const char *name)
{
	for (size_t i = 0; i < traefik->entry_points->len; i++) {
		struct rf_traefik_entry_point *known = traefik->entry_points->pdata[i];
		if (g_ascii_strcasecmp(known->name, name) == 0)
			return known;
	}
	struct rf_traefik_entry_point *entry_point = rf_config_new0(traefik->config, struct rf_traefik_entry_point);
	entry_point->name = name;
	entry_point->chain.steps = rf_config_list(traefik->config);
	g_ptr_array_add(traefik->entry_points, entry_point);
	return entry_point;
}

static bool add_declared_entry_point(struct rf_traefik_setup *traefik, const rf_yaml *node, GError **error)
{
	const rf_yaml *http = rf_import_get(node, "http");

	if (!node->key || g_str_has_suffix(rf_import_text(node, "address", ""), "/udp"))
		return true;
	struct rf_traefik_entry_point *entry_point = entry_point_named(traefik, node->key);
	entry_point->node = node;
	entry_point->gives_tls = rf_traefik_is_on(http, "tls");
	rf_import_note_unknown_keys(traefik->import, node, ENTRY_POINT_KEYS);
	rf_import_note_unknown_keys(traefik->import, http, ENTRY_POINT_HTTP_KEYS);
	return rf_traefik_extend_chain(traefik, &entry_point->chain, rf_import_get(http, "middlewares"),
				       &(struct rf_traefik_item){ 0 }, error);
}

static const GPtrArray *named_entry_points(struct rf_traefik_setup *traefik, const struct rf_traefik_item *item)
{
	return rf_import_texts(traefik->config, rf_import_get(item->owner, "entryPoints"));
}

static bool add_entry_points(struct rf_traefik_setup *traefik, GError **error)
{
	const rf_yaml *declared = rf_import_get(traefik->static_config, "entryPoints");

	for (size_t i = 0; i < rf_yaml_length(declared); i++)
		if (!add_declared_entry_point(traefik, rf_yaml_at(declared, i), error))
			return false;
	for (size_t i = 0; i < traefik->router_items->len; i++) {
		const GPtrArray *names = named_entry_points(traefik, traefik->router_items->pdata[i]);
		for (size_t n = 0; n < names->len; n++)
			entry_point_named(traefik, names->pdata[n]);
	}
	if (traefik->entry_points->len == 0)
		entry_point_named(traefik, "");
	return true;
}

/* A router that names no entry point is on those marked asDefault, or else on all but Traefik's own. */
static void attach(struct rf_traefik_setup *traefik, struct rf_traefik_router *router)
{
	const GPtrArray *names = named_entry_points(traefik, router->item);

	for (size_t i = 0; i < names->len; i++)
		g_ptr_array_add(router->entry_points, entry_point_named(traefik, names->pdata[i]));
	for (int only_marked = 1; only_marked >= 0 && router->entry_points->len == 0; only_marked--) {
		for (size_t i = 0; i < traefik->entry_points->len; i++) {
			struct rf_traefik_entry_point *entry_point = traefik->entry_points->pdata[i];
			if (only_marked ? rf_import_flag(entry_point->node, "asDefault", false)
					: !g_str_equal(entry_point->name, "traefik"))
				g_ptr_array_add(router->entry_points, entry_point);
		}
	}
}

static bool add_service_chain(struct rf_traefik_setup *traefik, struct rf_traefik_router *router, GError **error)
{
	const struct rf_traefik_item *service =
		rf_traefik_find(traefik->services, rf_import_text(router->item->node, "service", ""), router->item);
	const rf_yaml *list = service ? rf_import_get(service->node, "middlewares") : NULL;

	router->service_chain = g_hash_table_lookup(traefik->service_chains, service);
	if (!list || router->service_chain)
		return true;
	struct rf_traefik_chain *chain = rf_config_new0(traefik->config, struct rf_traefik_chain);
	g_hash_table_insert(traefik->service_chains, (void *)service, chain);
	router->service_chain = chain;
	return rf_traefik_extend_chain(traefik, chain, list, service, error);
}

static bool meets_a_limit(const struct rf_traefik_router *router)
{
	for (size_t i = 0; i < router->entry_points->len; i++)
		if (((const struct rf_traefik_entry_point *)router->entry_points->pdata[i])->chain.limits)
			return true;
	return router->limits;
}

/* Leaves `rule` NULL for a router that cannot be placed, and has no limit. */
static bool read_rule(struct rf_traefik_setup *traefik, struct rf_traefik_router *router, GError **error)
{
	const rf_yaml *node = router->item->node,
		      *rule = rf_import_get(node, rf_import_get(node, "match") ? "match" : "rule");
	const char *syntax =
		rf_import_text(node, "ruleSyntax", rf_import_text(node, "syntax", traefik->is_version_2 ? "v2" : ""));
	g_autoptr(GError) unreadable = NULL;

	if (!rule || !rule->text) {
		if (meets_a_limit(router))
			rf_import_leave_out(traefik->import, rf_yaml_place(node),
					    "the router %s is left out: it has no rule (if Traefik makes one from the "
					    "container's name, write that)",
					    router->item->name);
		return true;
	}
	router->priority = g_ascii_strtoll(rf_import_text(node, "priority", "0"), NULL, 10);
	router->priority = router->priority ? router->priority : (int64_t)strlen(rule->text);
	router->rule =
		rf_traefik_rule_new(traefik->import, rule, g_str_equal(syntax, "v2"), traefik->hosts, &unreadable);
	if (!router->rule && !rf_find_unknown_variable(rule)) {
		g_propagate_error(error, g_steal_pointer(&unreadable));
		return false;
	}
	if (!router->rule && router->limits)
		return rf_require_variables(traefik->config, rule, error);
	if (!router->rule || (meets_a_limit(router) && !rf_find_unknown_variable(rule)))
		rf_note_variables(traefik->config, rule);
	return true;
}

static struct rf_traefik_router *new_router(struct rf_traefik_setup *traefik, const struct rf_traefik_item *item,
					    GError **error)
{
	rf_config *config = traefik->config;
	struct rf_traefik_router *router = rf_config_new0(config, struct rf_traefik_router);

	*router = (struct rf_traefik_router){ item, .entry_points = rf_config_list(config),
					      .children = rf_config_list(config) };
	attach(traefik, router);
	if (!rf_traefik_extend_chain(traefik, &router->chain, rf_import_get(item->node, "middlewares"), item, error) ||
	    !add_service_chain(traefik, router, error))
		return NULL;
	router->limits = router->chain.limits || (router->service_chain && router->service_chain->limits);
	if (meets_a_limit(router)) {
		rf_import_note_unknown_keys(traefik->import, item->node, ROUTER_KEYS);
		rf_note_variables(config, rf_import_get(item->node, "priority"));
	}
	return read_rule(traefik, router, error) ? router : NULL;
}

static int compare_routers(const void *a, const void *b)
{
	const struct rf_traefik_router *one = *(void *const *)a, *other = *(void *const *)b;

	return RF_COMPARE(other->priority, one->priority);
}

static bool is_parent(struct rf_traefik_setup *traefik, const struct rf_traefik_router *parent,
		      const rf_yaml *references)
{
	for (size_t i = 0; i < rf_yaml_length(references); i++)
		if (g_str_equal(rf_import_text(rf_yaml_at(references, i), "name", ""), parent->item->name))
			return true;
	return rf_list_has(rf_import_texts(traefik->config, references), parent->item->name);
}

/* `routers` is in order of priority, and so each list that is made from it is. */
static void link_routers(struct rf_traefik_setup *traefik, const GPtrArray *routers)
{
	for (size_t i = 0; i < routers->len; i++) {
		struct rf_traefik_router *router = routers->pdata[i];
		const rf_yaml *references = rf_import_get(router->item->owner, "parentRefs");

		if (!references || (references->children && references->children->len == 0))
			g_ptr_array_add(traefik->routers, router);
		for (size_t p = 0; references && p < routers->len; p++) {
			struct rf_traefik_router *parent = routers->pdata[p];
			if (!is_parent(traefik, parent, references))
				continue;
			g_ptr_array_add(parent->children, router);
			parent->limits = true;
		}
	}
}

static bool has_tls(const struct rf_traefik_router *router)
{
	return rf_traefik_is_on(router->item->owner, "tls");
}

/*
 * One port can take requests with and without TLS, and each kind has its own routers. The log's entry point does not
 * tell them apart, so it is taken to get one kind, going by its routers, its port and its name.
 */
static void choose_scheme(struct rf_traefik_setup *traefik, struct rf_traefik_entry_point *entry_point)
{
	const char *address = rf_import_text(entry_point->node, "address", NULL);
	const char *label = rf_config_printf(traefik->config, "%s %s", entry_point->name, address ? address : "");
	bool seems_secure = g_regex_match_simple("(?i)secure|https|tls|ssl|443\\b", label, G_REGEX_RAW, 0);
	bool seems_plain = !seems_secure && g_regex_match_simple("(?i)^(web|http) |:80\\b", label, G_REGEX_RAW, 0);
	size_t with_tls = 0, without_tls = 0;

	for (size_t i = 0; i < traefik->routers->len; i++) {
		const struct rf_traefik_router *router = traefik->routers->pdata[i];
		if (g_ptr_array_find(router->entry_points, entry_point, NULL))
			*(has_tls(router) ? &with_tls : &without_tls) += 1;
	}
	entry_point->gives_tls |= !address && (seems_secure || !*entry_point->name);
	entry_point->gets_tls =
		entry_point->gives_tls ||
		(with_tls && (seems_secure || (!without_tls && (!seems_plain || traefik->entry_points->len == 1))));
}

static void detach_by_scheme(struct rf_traefik_setup *traefik, struct rf_traefik_router *router)
{
	bool names_them = named_entry_points(traefik, router->item)->len > 0;

	for (unsigned i = router->entry_points->len; i-- > 0;) {
		const struct rf_traefik_entry_point *entry_point = router->entry_points->pdata[i];

		if (entry_point->gives_tls || entry_point->gets_tls == has_tls(router))
			continue;
		if (router->limits && (names_them || router->entry_points->len == 1))
			rf_config_note(
				traefik->config, rf_yaml_place(router->item->node),
				"%s takes only requests %s TLS, and the policy assumes that %s gets none of those",
				router->item->name, has_tls(router) ? "with" : "without", entry_point->name);
		g_ptr_array_remove_index(router->entry_points, i);
	}
}

/* A file of middlewares alone gets one router, with all the limiters that no entry point has. */
static void add_router_for_all(struct rf_traefik_setup *traefik)
{
	rf_yaml *holder = rf_config_keep(traefik->config, rf_yaml_new(RF_YAML_LIST), (GDestroyNotify)rf_yaml_free);
	rf_yaml *list = NULL;

	for (size_t i = 0; i < traefik->middlewares->len; i++) {
		const struct rf_traefik_item *middleware = traefik->middlewares->pdata[i];

		if (!rf_traefik_limiter_of(middleware->node))
			continue;
		if (!list) {
			rf_yaml *router = rf_traefik_add_node(holder, NULL, NULL, middleware->node);
			list = rf_traefik_add_node(router, "middlewares", NULL, router);
			rf_traefik_add_node(router, "rule", "PathPrefix(`/`)", router);
			rf_traefik_add_item(traefik, traefik->router_items, "all", NULL, router);
			rf_config_note(traefik->config, (struct rf_place){ router->file },
				       "no router is defined here, so every limit is taken to apply to every request");
		}
		if (!middleware->uses)
			rf_traefik_add_node(list, middleware->name, middleware->name, list);
	}
}

bool rf_traefik_build_routers(struct rf_traefik_setup *traefik, GError **error)
{
	g_autoptr(GPtrArray) routers = g_ptr_array_new();

	if (!add_entry_points(traefik, error))
		return false;
	if (traefik->router_items->len == 0)
		add_router_for_all(traefik);
	for (size_t i = 0; i < traefik->router_items->len; i++) {
		struct rf_traefik_router *router = new_router(traefik, traefik->router_items->pdata[i], error);
		if (!router)
			return false;
		if (router->rule)
			g_ptr_array_add(routers, router);
	}
	g_ptr_array_sort(routers, compare_routers);
	link_routers(traefik, routers);
	for (size_t i = 0; i < traefik->entry_points->len; i++)
		choose_scheme(traefik, traefik->entry_points->pdata[i]);
	for (size_t i = 0; i < traefik->routers->len; i++)
		detach_by_scheme(traefik, traefik->routers->pdata[i]);
	return true;
}
