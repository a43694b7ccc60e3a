/*
 * Imports the limits in the annotations of Ingresses. It lays their paths out as ingress-nginx lays out its locations,
 * and gives each probe (gateway/import/probe.h) the limits of the Ingress whose location takes it.
 */
#include "gateway/config/networks.h"
#include "gateway/envoy/matcher.h"
#include "gateway/kubernetes/ingress_nginx.h"

struct ingress {
	const rf_yaml *resource;
	const char *class;
	GArray *limits; /* struct rf_applied_limit, without a key; each has the resource as its origin */
	struct rf_lookup *exempt;
	bool redirects, has_cors, has_regexes;
};

struct location {
	const struct ingress *ingress;
	struct rf_place place;
	const char *path;
	bool is_exact;
	bool is_fallback; /* for an Ingress's default backend, which gives way to any path */
};

struct server {
	const char *class, *host;
	GPtrArray *names; /* the host and its aliases */
	GArray *locations; /* in the order in which nginx tries them */
	bool has_regexes; /* one Ingress's regex makes every path of the host a regex, in any letter case */
	bool redirects_root;
};

struct importer {
	struct rf_import *import;
	rf_config *config;
	struct rf_ingress_controller controller;
	GPtrArray *servers;
	GHashTable *names;
	const char *default_class;
	const struct rf_site *site; /* that of the last probe */
	const struct server *server; /* the site's */
};

static bool read_count(const rf_yaml *ingress, const char *name, int64_t least, int64_t *count, GError **error)
{
	const rf_yaml *annotation = rf_ingress_annotation(ingress, name);

	return !annotation || rf_config_number(annotation->text, least, INT32_MAX, count) ||
	       rf_yaml_fail(annotation, error, "%s must be a whole number from %d, or ingress-nginx does not apply it",
			    name, (int)least);
}

static bool read_exempt(struct importer *importer, struct ingress *ingress, GError **error)
{
	const rf_yaml *list = rf_ingress_annotation(ingress->resource, "limit-allowlist");

	list = list ? list : rf_ingress_annotation(ingress->resource, "limit-whitelist");
	if (!list || !list->text || !*list->text)
		return true;
	ingress->exempt = rf_lookup_new(importer->config, rf_yaml_place(list));
	char **networks = rf_config_keep(importer->config, g_strsplit(list->text, ",", -1), (GDestroyNotify)g_strfreev);
	for (char **network = networks; *network; network++) {
		if (!rf_network_bits(importer->config, g_strstrip(*network)))
			return rf_yaml_fail(list, error, "'%s' is no address or network", *network);
		rf_lookup_add(ingress->exempt, *network, "");
	}
	return true;
}

/* `period_us` is 0 for the cap on requests in flight. */
static bool add_limit(struct importer *importer, struct ingress *ingress, const char *annotation, int64_t period_us,
		      GError **error)
{
	int64_t count = 0, multiplier = RF_INGRESS_NGINX_MULTIPLIER;
	struct rf_applied_limit limit = { .rule = rf_rule_of(period_us ? &rf_nginx : &rf_nginx_conn),
					  .status = period_us ? importer->controller.request_status
							      : importer->controller.connection_status,
					  .retry_after_us = RF_RETRY_AFTER_NONE,
					  .origin = ingress->resource };

	if (!read_count(ingress->resource, annotation, 0, &count, error) ||
	    !read_count(ingress->resource, "limit-burst-multiplier", 1, &multiplier, error))
		return false;
	if (count == 0)
		return true;
	if (period_us) {
		limit.rule.rate = (struct rf_rate){ count, period_us };
		limit.rule.burst = count * multiplier;
		limit.rule.delay = RF_NODELAY;
	} else {
		limit.rule.max = count;
	}
	limit.place = rf_yaml_place(rf_ingress_annotation(ingress->resource, annotation));
	limit.name =
		rf_config_unique_name(importer->config, importer->names,
				      rf_config_printf(importer->config, "%s %s", rf_kubernetes_name(ingress->resource),
						       annotation + strlen("limit-")),
				      "limit");
	rf_import_expect(importer->import, limit.place);
	g_array_append_val(ingress->limits, limit);
	return true;
}

static struct server *server_for(struct importer *importer, const char *class, const char *host)
{
	for (size_t i = 0; i < importer->servers->len; i++) {
		struct server *server = importer->servers->pdata[i];
		if (g_str_equal(server->class, class) && g_ascii_strcasecmp(server->host, host) == 0)
			return server;
	}
	struct server *server = rf_config_new0(importer->config, struct server);
	*server = (struct server){ class, host, rf_config_list(importer->config),
				   rf_config_array(importer->config, sizeof(struct location)) };
	g_ptr_array_add(server->names, (void *)host);
	g_ptr_array_add(importer->servers, server);
	return server;
}

/* A Prefix takes whole segments, so it becomes two locations. An Exact path of the same text comes before both. */
static void add_path(rf_config *config, struct server *server, const struct ingress *ingress, const rf_yaml *node)
{
	const char *path = rf_import_text(node, "path", ""), *type = rf_import_text(node, "pathType", "");
	struct location location = { ingress, rf_yaml_place(node), *path ? path : "/", g_str_equal(type, "Exact") };

	if (g_str_equal(type, "Prefix") && !ingress->has_regexes && !g_str_has_suffix(location.path, "/")) {
		g_array_append_val(server->locations, ((struct location){ ingress, location.place, path,
									  .is_exact = true, .is_fallback = true }));
		location.path = rf_config_printf(config, "%s/", path);
	}
	g_array_append_val(server->locations, location);
}

static void add_aliases(rf_config *config, struct server *server, const rf_yaml *aliases)
{
	if (!aliases || !aliases->text)
		return;
	char **names = rf_config_keep(config, g_strsplit_set(aliases->text, ", ", -1), (GDestroyNotify)g_strfreev);
	for (char **name = names; *name; name++) {
		if (**name == '~')
			rf_config_note(config, rf_yaml_place(aliases),
				       "the hosts %s are left out: a policy has no regexes of hosts", *name);
		else if (**name)
			g_ptr_array_add(server->names, *name);
	}
}

/* `rule` is NULL for an Ingress that has none. */
static void add_rule(struct importer *importer, const struct ingress *ingress, const rf_yaml *rule)
{
	const rf_yaml *paths = rf_import_get(rf_import_get(rule, "http"), "paths"), *resource = ingress->resource;
	struct server *server = server_for(importer, ingress->class, rf_import_text(rule, "host", ""));
	bool has_backend = rf_kubernetes_spec(resource, "defaultBackend") || rf_kubernetes_spec(resource, "backend");

	for (size_t i = 0; i < rf_yaml_length(paths); i++)
		add_path(importer->config, server, ingress, rf_yaml_at(paths, i));
	if (!paths || has_backend)
		g_array_append_val(server->locations,
				   ((struct location){ ingress, rf_yaml_place(resource), "/", .is_fallback = true }));
	if (!paths && !has_backend && ingress->limits->len)
		rf_config_note(importer->config, rf_yaml_place(rule ? rule : resource),
			       "no path is listed here, so the limits are taken to apply to all");
	server->has_regexes |= ingress->has_regexes;
	server->redirects_root |= rf_ingress_annotation(resource, "app-root") != NULL;
	add_aliases(importer->config, server, rf_ingress_annotation(resource, "server-alias"));
}

static bool has_own_annotation(const rf_yaml *resource)
{
	const rf_yaml *annotations = rf_kubernetes_metadata(resource, "annotations");

	for (size_t i = 0; i < rf_yaml_length(annotations); i++)
		if (rf_yaml_at(annotations, i)->key &&
		    g_str_has_prefix(rf_yaml_at(annotations, i)->key, RF_INGRESS_NGINX_PREFIX))
			return true;
	return false;
}

static const char *class_of(const rf_yaml *resource, const char *otherwise)
{
	return rf_import_text(rf_import_get(resource, "spec"), "ingressClassName",
			      rf_import_text(rf_kubernetes_metadata(resource, "annotations"),
					     "kubernetes.io/ingress.class", otherwise));
}

/* An export has no kind: it is only the annotations. */
static bool is_ingress(const rf_yaml *resource)
{
	return g_str_equal(rf_kubernetes_kind(resource), "Ingress") ||
	       (!*rf_kubernetes_kind(resource) && has_own_annotation(resource));
}

/* Whether ingress-nginx serves a class. Users choose the names, so any Ingress with its annotations tells. */
static bool is_served(const GPtrArray *resources, const char *class)
{
	for (size_t i = 0; i < resources->len; i++)
		if (is_ingress(resources->pdata[i]) && has_own_annotation(resources->pdata[i]) &&
		    g_str_equal(class_of(resources->pdata[i], class), class) && class_of(resources->pdata[i], NULL))
			return true;
	return !*class || strstr(class, "nginx");
}

static bool add_ingress(struct importer *importer, const rf_yaml *resource, GError **error)
{
	struct ingress *ingress = rf_config_new0(importer->config, struct ingress);
	const rf_yaml *rules = rf_kubernetes_spec(resource, "rules");

	*ingress = (struct ingress){ resource,
				     class_of(resource, importer->default_class),
				     rf_config_array(importer->config, sizeof(struct rf_applied_limit)),
				     .redirects = rf_ingress_annotation(resource, "permanent-redirect") ||
						  rf_ingress_annotation(resource, "temporal-redirect"),
				     .has_cors = rf_ingress_annotation_is(resource, "enable-cors", "true"),
				     .has_regexes = rf_ingress_annotation_is(resource, "use-regex", "true") ||
						    rf_ingress_annotation(resource, "rewrite-target") };
	if (!add_limit(importer, ingress, "limit-rps", RF_SECOND_US, error) ||
	    !add_limit(importer, ingress, "limit-rpm", RF_MINUTE_US, error) ||
	    !add_limit(importer, ingress, "limit-connections", 0, error) || !read_exempt(importer, ingress, error))
		return false;
	if (rf_ingress_annotation_is(resource, "canary", "true")) {
		for (size_t i = 0; i < ingress->limits->len; i++)
			rf_import_leave_out(
				importer->import, g_array_index(ingress->limits, struct rf_applied_limit, i).place,
				"this limit is left out: a canary's requests meet the limits of its main Ingress");
		return true;
	}
	rf_ingress_note_annotations(&importer->controller, resource, ingress->limits->len > 0);
	for (size_t i = 0; i < MAX(rf_yaml_length(rules), 1); i++)
		add_rule(importer, ingress, rf_yaml_length(rules) ? rf_yaml_at(rules, i) : NULL);
	return true;
}

/* The sort is stable, so of equal locations the oldest Ingress's comes first. */
static int compare_locations(const void *a, const void *b, void *server)
{
	const struct location *one = a, *other = b;

	if (one->is_exact != other->is_exact && !((const struct server *)server)->has_regexes)
		return other->is_exact - one->is_exact;
	if (strlen(one->path) != strlen(other->path))
		return strlen(one->path) < strlen(other->path) ? 1 : -1;
	return one->is_fallback - other->is_fallback;
}

/*
 * Locations after the last that has a limit decide nothing. Most of a cluster's hosts are then left with none to try.
 */
static void drop_last_unlimited(GArray *locations)
{
	while (locations->len &&
	       g_array_index(locations, struct location, locations->len - 1).ingress->limits->len == 0)
		g_array_set_size(locations, locations->len - 1);
}

static const struct server *find_server(const struct importer *importer, const struct rf_site *site)
{
	const struct server *found = NULL;
	int best = 0;

	for (size_t i = 0; i < importer->servers->len; i++) {
		const struct server *server = importer->servers->pdata[i];
		for (size_t n = 0; g_str_equal(server->class, site->listener) && n < server->names->len; n++) {
			/* A host of its own comes before another server's alias. */
			int rank = 2 * rf_envoy_domain_rank(server->names->pdata[n], site->host) - (n > 0);
			found = rank > best ? server : found;
			best = MAX(best, rank);
		}
	}
	return found;
}

static const struct location *find_location(rf_config *config, const struct server *server, rf_probe *probe)
{
	for (size_t i = 0; i < server->locations->len; i++) {
		const struct location *location = &g_array_index(server->locations, struct location, i);
		bool is_regex = server->has_regexes && !g_str_equal(location->path, "/");
		enum rf_path_kind kind = location->is_exact && !server->has_regexes ? RF_PATH_EXACT : RF_PATH_PREFIX;

		if (rf_probe_path(probe, location->place, is_regex ? RF_PATH_REGEX : kind,
				  is_regex ? rf_config_printf(config, "(?i)^%s", location->path) : location->path))
			return location;
	}
	return NULL;
}

/* nginx runs `return` before its limits, and that is how the controller redirects and answers preflights. */
static bool is_answered_early(const struct server *server, const struct location *location, rf_probe *probe)
{
	return location->ingress->redirects ||
	       (server->redirects_root && rf_probe_path(probe, location->place, RF_PATH_EXACT, "/")) ||
	       (location->ingress->has_cors &&
		rf_probe_equals(probe, location->place, rf_probe_attribute(probe, RF_METHOD), "OPTIONS"));
}

static void decide(void *context, rf_probe *probe)
{
	struct importer *importer = context;

	if (importer->site != importer->import->site)
		importer->server = find_server(importer, importer->import->site);
	importer->site = importer->import->site;
	const struct server *server = importer->server;
	const struct location *location = server ? find_location(importer->config, server, probe) : NULL;
	const struct ingress *ingress = location ? location->ingress : NULL;

	if (!ingress || ingress->limits->len == 0 || is_answered_early(server, location, probe) ||
	    (ingress->exempt && rf_probe_look_up(probe, rf_probe_attribute(probe, RF_ADDRESS), ingress->exempt)))
		return;
	const char *attribute = importer->controller.key;
	const char *key = g_str_equal(attribute, RF_HOST) ? rf_probe_host(probe) : rf_probe_attribute(probe, attribute);
	for (size_t i = 0; *key && i < ingress->limits->len; i++) {
		struct rf_applied_limit limit = g_array_index(ingress->limits, struct rf_applied_limit, i);
		limit.key = key;
		rf_probe_apply_limit(probe, &limit);
	}
}

static bool add_ingresses(struct importer *importer, const GPtrArray *resources, GError **error)
{
	for (size_t i = 0; i < resources->len && !*importer->default_class; i++)
		if (is_ingress(resources->pdata[i]) && is_served(resources, class_of(resources->pdata[i], "")))
			importer->default_class = class_of(resources->pdata[i], "");
	for (size_t i = 0; i < resources->len; i++)
		if (is_ingress(resources->pdata[i]) && is_served(resources, class_of(resources->pdata[i], "")) &&
		    !add_ingress(importer, resources->pdata[i], error))
			return false;
	for (size_t i = 0; i < importer->servers->len; i++) {
		struct server *server = importer->servers->pdata[i];

		g_array_sort_with_data(server->locations, compare_locations, server);
		drop_last_unlimited(server->locations);
		for (size_t n = 0; n < server->names->len; n++)
			rf_import_add_site(importer->import, server->class, server->names->pdata[n]);
	}
	return true;
}

bool rf_ingress_nginx_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	struct importer importer = { import, config, { import }, rf_config_list(config), rf_config_table(config), "" };
	const GPtrArray *resources = rf_kubernetes_read(import, error);

	import->missing = RF_MISSING_UNLIMITED;
	if (!resources || !rf_ingress_controller_read(&importer.controller, resources, error) ||
	    !add_ingresses(&importer, resources, error) || !rf_explore(import, decide, &importer, error))
		return false;
	rf_ingress_controller_describe(&importer.controller);
	return true;
}
