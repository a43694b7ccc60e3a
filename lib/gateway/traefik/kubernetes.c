/* Lists the routers and middlewares of Kubernetes resources: Middleware, IngressRoute and Ingress. */
#include "gateway/traefik/internal.h"

#define ANNOTATION "traefik.ingress.kubernetes.io/router."

static struct rf_traefik_item *add_item(struct rf_traefik_setup *traefik, GPtrArray *items, const rf_yaml *resource,
					const rf_yaml *node)
{
	const rf_yaml *metadata = rf_import_get(resource, "metadata");
	struct rf_traefik_item *item =
		rf_traefik_add_item(traefik, items, rf_import_text(metadata, "name", "route"), RF_TRAEFIK_CRD, node);

	item->namespace = rf_import_text(metadata, "namespace", NULL);
	return item;
}

static const char *ingress_rule(rf_config *config, const char *host, const rf_yaml *path, const char *matcher)
{
	const char *type = rf_import_text(path, "pathType", "");
	const char *own = g_str_equal(type, "Exact")		    ? "Path"
			  : g_str_equal(type, "Prefix") || !matcher ? "PathPrefix"
								    : matcher;

	return rf_config_printf(config, "%s%s%s%s(`%s`)", *host ? "Host(`" : "", host, *host ? "`) && " : "", own,
				rf_import_text(path, "path", "/"));
}

/* Traefik makes a router of each path. Its settings are the annotations, as a file would have them. */
static void add_ingress_path(struct rf_traefik_setup *traefik, const rf_yaml *ingress, const rf_yaml *rule,
			     const rf_yaml *path)
{
	const rf_yaml *annotations = rf_import_get(rf_import_get(ingress, "metadata"), "annotations");
	rf_yaml *holder = rf_config_keep(traefik->config, rf_yaml_new(RF_YAML_LIST), (GDestroyNotify)rf_yaml_free);
	rf_yaml *router = rf_traefik_add_node(holder, NULL, NULL, path);
	const rf_yaml *host = rf_import_get(rule, "host");

	rf_traefik_add_node(router, "rule",
			    ingress_rule(traefik->config, rf_import_text(rule, "host", ""), path,
					 rf_import_text(annotations, ANNOTATION "pathmatcher", NULL)),
			    path)
		->variable = host ? host->variable : NULL;
	for (size_t i = 0; i < rf_yaml_length(annotations); i++) {
		const rf_yaml *annotation = rf_yaml_at(annotations, i);
		if (!annotation->key || !g_str_has_prefix(annotation->key, ANNOTATION))
			continue;
		g_auto(GStrv) keys = g_strsplit(annotation->key + strlen(ANNOTATION), ".", 2);
		if (!*keys || g_str_equal(*keys, "pathmatcher") || rf_import_get(router, *keys))
			continue;
		rf_yaml *parent = keys[1] ? rf_traefik_add_node(router, *keys, NULL, annotation) : router;
		rf_yaml_add(parent, keys[1] ? keys[1] : *keys, rf_yaml_copy(annotation));
	}
	add_item(traefik, traefik->router_items, ingress, router)->provider = "kubernetes";
}

static void add_ingress(struct rf_traefik_setup *traefik, const rf_yaml *ingress)
{
	const rf_yaml *spec = rf_import_get(ingress, "spec"), *rules = rf_import_get(spec, "rules");
	const rf_yaml *annotations = rf_import_get(rf_import_get(ingress, "metadata"), "annotations");
	const char *class_name = rf_import_text(spec, "ingressClassName",
						rf_import_text(annotations, "kubernetes.io/ingress.class", "traefik"));

	if (!strstr(class_name, "traefik") && !rf_import_get(annotations, ANNOTATION "middlewares"))
		return;
	for (size_t r = 0; r < rf_yaml_length(rules); r++) {
		const rf_yaml *rule = rf_yaml_at(rules, r),
			      *paths = rf_import_get(rf_import_get(rule, "http"), "paths");
		for (size_t i = 0; i < rf_yaml_length(paths); i++)
			add_ingress_path(traefik, ingress, rule, rf_yaml_at(paths, i));
	}
	if (rf_import_get(spec, "defaultBackend"))
		rf_import_note_unknown(traefik->import, rf_yaml_place(rf_import_get(spec, "defaultBackend")),
				       "defaultBackend");
}

void rf_traefik_add_resource(struct rf_traefik_setup *traefik, const rf_yaml *document)
{
	const rf_yaml *spec = rf_import_get(document, "spec"), *routes = rf_import_get(spec, "routes");
	const char *kind = rf_import_text(document, "kind", "");

	traefik->is_version_2 |= g_str_has_prefix(rf_import_text(document, "apiVersion", ""), "traefik.containo.us/");
	if (g_str_equal(kind, "Middleware") && spec)
		add_item(traefik, traefik->middlewares, document, spec);
	for (size_t i = 0; g_str_equal(kind, "IngressRoute") && i < rf_yaml_length(routes); i++)
		add_item(traefik, traefik->router_items, document, rf_yaml_at(routes, i))->owner = spec;
	if (g_str_equal(kind, "Ingress"))
		add_ingress(traefik, document);
	if (g_str_equal(kind, "MiddlewareTCP") && rf_import_get(spec, "inFlightConn"))
		rf_import_leave_out(traefik->import, rf_yaml_place(spec),
				    "this middleware is left out: ratefit has no model of TCP's connections");
	if (RF_ONE_OF(kind, "HTTPRoute", "GRPCRoute"))
		rf_config_note(traefik->config, rf_yaml_place(document),
			       "an %s is not read as a router (write its rules as an IngressRoute)", kind);
}
