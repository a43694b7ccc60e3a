/*
 * Imports Traefik's rateLimit and inFlightReq middlewares from its static and dynamic files, Compose labels or
 * Kubernetes resources. Each probe (gateway/import/probe.h) gets the limits of the first router that matches it.
 */
#include "gateway/import/documents.h"
#include "gateway/traefik/rule.h"

#define INGRESS_MIDDLEWARES "traefik.ingress.kubernetes.io/router.middlewares"
#define MOST_STEPS 1000 /* middlewares on one router, counting those inside chains */

struct router {
	const rf_yaml *node;
	const char *name;
	const rf_traefik_rule *rule;
	int64_t priority;
	GPtrArray *applied_limits; /* struct rf_applied_limit, whose key is still an attribute's name and not a value */
	int steps;
};

struct traefik {
	struct rf_import *import;
	rf_config *config;
	GPtrArray *routers, *limiters;
	GHashTable *middlewares;
	const rf_yaml *static_config; /* the document with entry points, or NULL */
	rf_yaml *labels;
};

/* Reads a list of names, a list of maps with a name, or a label's `a,b`, and strips each name's @provider. */
static GPtrArray *names_in(rf_config *config, const rf_yaml *node)
{
	g_auto(GStrv) listed = g_strsplit(node && node->text ? node->text : "", ",", -1);
	GPtrArray *names = rf_config_list(config);

	for (size_t i = 0; node && i < MAX(rf_yaml_length(node), g_strv_length(listed)); i++) {
		const rf_yaml *item = node->text ? NULL : rf_yaml_at(node, i);
		const char *name =
			item ? rf_import_text(item, "name", item->text ? item->text : "") : g_strstrip(listed[i]);
		g_ptr_array_add(names, (void *)rf_config_printf(config, "%.*s", (int)strcspn(name, "@"), name));
	}
	return names;
}

static const rf_yaml *limiter_of(const rf_yaml *middleware)
{
	const rf_yaml *rate = rf_import_get(middleware, "rateLimit");

	return rate ? rate : rf_import_get(middleware, "inFlightReq");
}

static bool is_limiting_plugin(const rf_yaml *middleware)
{
	const rf_yaml *plugin = rf_import_get(middleware, "plugin");
	const char *name = rf_yaml_length(plugin) ? rf_yaml_at(plugin, 0)->key : NULL;

	return name && g_regex_match_simple("limit|quota|throttl|ban", name, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static void add_middleware(struct traefik *traefik, const char *name, const rf_yaml *node)
{
	g_hash_table_insert(traefik->middlewares, (void *)name, (void *)node);
	if (limiter_of(node)) {
		g_ptr_array_add(traefik->limiters, (void *)name);
		rf_import_expect(traefik->import, rf_yaml_place(limiter_of(node)));
	} else if (rf_import_get(node, "inFlightConn") || rf_import_get(node, "distributedRateLimit") ||
		   is_limiting_plugin(node)) {
		rf_config_note(traefik->config, rf_yaml_place(node),
			       "the middleware %s is left out: ratefit has no model of it", name);
	}
}

static void add_router(struct traefik *traefik, const char *name, const rf_yaml *node)
{
	struct router *router = rf_config_new0(traefik->config, struct router);

	*router = (struct router){ node, name, .applied_limits = rf_config_list(traefik->config) };
	g_ptr_array_add(traefik->routers, router);
}

static void add_each(struct traefik *traefik, const rf_yaml *map,
		     void (*add)(struct traefik *traefik, const char *name, const rf_yaml *node))
{
	for (size_t i = 0; i < rf_yaml_length(map); i++)
		add(traefik, rf_yaml_at(map, i)->key ? rf_yaml_at(map, i)->key : "route", rf_yaml_at(map, i));
}

/* Puts the label `traefik.a.b=c`, or the flag `--a.b=c`, where a file would have it. */
static void add_label(struct traefik *traefik, const rf_yaml *label, const char *prefix)
{
	g_autofree char *text = label->key ? g_strconcat(label->key, "=", label->text, NULL) : g_strdup(label->text);
	char *equals = strchr(text, '=');
	rf_yaml *node = traefik->labels;

	if (!equals || !g_str_has_prefix(text, prefix))
		return;
	*equals = '\0';
	g_auto(GStrv) keys = g_strsplit(text + strlen(prefix), ".", RF_CONFIG_MAX_DEPTH);
	for (char **key = keys; *key && node->children; key++) {
		rf_yaml *child = (rf_yaml *)rf_import_get(node, *key);
		if (!child) {
			child = key[1] ? rf_yaml_add(node, *key, rf_yaml_new(RF_YAML_MAP))
				       : rf_yaml_add_text(node, *key, equals + 1);
			child->file = g_ref_string_acquire(label->file);
			child->line = label->line;
		}
		node = child;
	}
}

static bool find_labels(const rf_yaml *node, void *context)
{
	for (size_t i = 0; g_strcmp0(node->key, "labels") == 0 && i < rf_yaml_length(node); i++)
		if (rf_yaml_at(node, i)->text)
			add_label(context, rf_yaml_at(node, i), "traefik.");
	if (!node->key && node->text &&
	    g_regex_match_simple("^--entrypoints\\.[^.=]+\\.http\\.middlewares=", node->text,
				 G_REGEX_RAW | G_REGEX_CASELESS, 0))
		add_label(context, node, "--");
	if (g_strcmp0(node->key, INGRESS_MIDDLEWARES) == 0)
		rf_config_note(((struct traefik *)context)->config, rf_yaml_place(node),
			       "an Ingress is not read as a router (write its paths as an IngressRoute)");
	return true;
}

static void add_document(struct traefik *traefik, const rf_yaml *document)
{
	const rf_yaml *http = rf_import_get(document, "http"), *spec = rf_import_get(document, "spec");
	const char *kind = rf_import_text(document, "kind", "");

	if (rf_import_get(document, "entryPoints") || rf_import_get(document, "accessLog"))
		traefik->static_config = document;
	if (g_str_has_prefix(kind, "Middleware"))
		add_middleware(traefik, rf_import_text(rf_import_get(document, "metadata"), "name", ""), spec);
	if (g_str_equal(kind, "IngressRoute"))
		add_each(traefik, rf_import_get(spec, "routes"), add_router);
	add_each(traefik, rf_import_get(rf_import_get(document, "tcp"), "middlewares"), add_middleware);
	add_each(traefik, rf_import_get(http, "middlewares"), add_middleware);
	add_each(traefik, rf_import_get(http, "routers"), add_router);
}

static bool was_read(const struct traefik *traefik, const char *path)
{
	const GPtrArray *files = rf_config_files(traefik->config);
	g_autofree char *wanted = g_canonicalize_filename(path, NULL);
	bool found = false;

	for (size_t i = 0; i < files->len && !found; i++) {
		g_autofree char *known = g_canonicalize_filename(files->pdata[i], NULL);
		found = g_str_equal(known, wanted);
	}
	return found;
}

static bool read_path(struct traefik *traefik, const char *path, int depth, GError **error);

/* Reads the dynamic files that a static file's `providers` names. */
static bool follow_provider(struct traefik *traefik, const rf_yaml *document, int depth, GError **error)
{
	const rf_yaml *file = rf_import_get(rf_import_get(document, "providers"), "file");
	const char *name = rf_import_text(file, "directory", rf_import_text(file, "filename", NULL));

	if (!name)
		return true;
	g_autofree char *folder = g_path_get_dirname(file->file);
	const char *path = rf_config_resolve(traefik->config, folder, name, "/traefik/");
	if (!rf_config_is_bundle(traefik->config) && g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
		return read_path(traefik, path, depth + 1, error);
	if (!traefik->import->request->paths[1])
		rf_config_note(traefik->config, rf_yaml_place(file),
			       "%s is missing (name the dynamic file after this one)", path);
	return true;
}

static bool read_file(struct traefik *traefik, const char *path, int depth, GError **error)
{
	if (g_str_has_suffix(path, ".toml"))
		return rf_fail_at(error, path, 0,
				  "ratefit reads Traefik's YAML, not TOML (convert it, as with yq -oy)");
	const rf_yaml *documents = rf_import_yaml(traefik->import, path, error);
	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		add_document(traefik, rf_yaml_at(documents, i));
		if (depth == 0 && !follow_provider(traefik, rf_yaml_at(documents, i), depth, error))
			return false;
	}
	rf_import_walk(documents, find_labels, traefik);
	return documents != NULL;
}

static bool read_path(struct traefik *traefik, const char *path, int depth, GError **error)
{
	const GPtrArray *files = rf_config_folder(traefik->config, path, "\\.(ya?ml|toml)$");

	for (size_t i = 0; i < files->len; i++)
		if (!was_read(traefik, files->pdata[i]) && !read_file(traefik, files->pdata[i], depth, error))
			return false;
	return true;
}

/* Parses a duration as Go spells it, such as 1m30s. A bare number is seconds. */
static bool read_period(const rf_yaml *node, int64_t *period_us, GError **error)
{
	const char *text = "1s";

	if (!rf_yaml_text(node, &text, error))
		return false;

	*period_us = 0;
	for (const char *end; *text; text = end) {
		const char *unit = text + strspn(text, G_CSET_DIGITS ".");
		end = unit + strcspn(unit, G_CSET_DIGITS ".");
		bool minutes = end == unit + 1 && *unit == 'm';
		g_autofree char *spelled = g_strdup_printf("%.*s%s", (int)(end - text), text,
							   end == unit ? "s"
							   : minutes   ? "in"
								       : "");
		int64_t part_us;
		if (!rf_parse_duration(spelled, &part_us, error))
			return rf_yaml_locate(node, error);
		*period_us = rf_add_saturating(*period_us, part_us);
	}
	*period_us = *period_us ? *period_us : RF_SECOND_US;
	return true;
}

static const char *read_attribute(struct traefik *traefik, const rf_yaml *limiter, const char *otherwise)
{
	const rf_yaml *criterion = rf_import_get(limiter, "sourceCriterion"),
		      *strategy = rf_import_get(criterion, "ipStrategy");
	const char *header = rf_import_text(criterion, "requestHeaderName", "");

	if (rf_yaml_length(strategy) > (size_t)g_str_equal(rf_import_text(strategy, "depth", ""), "0"))
		rf_config_note(
			traefik->config, rf_yaml_place(strategy),
			"the policy counts by the log's client address: give --trusted-proxy to match this ipStrategy");
	if (*header)
		return rf_header_attribute(traefik->config, header);
	return strategy ? RF_ADDRESS : rf_import_flag(criterion, "requestHost", false) ? RF_HOST : otherwise;
}

static bool read_limiter(struct traefik *traefik, const rf_yaml *limiter, struct rf_applied_limit *applied,
			 GError **error)
{
	struct rf_rule *rule = &applied->rule;

	if (g_ascii_strcasecmp(limiter->key, "rateLimit") != 0) {
		*rule = rf_rule_of(&rf_concurrency);
		applied->key = read_attribute(traefik, limiter, RF_HOST);
		return rf_yaml_count(rf_import_get(limiter, "amount"), 0, RF_MOST_COUNT, &rule->max, error);
	}
	*rule = rf_rule_of(&rf_traefik);
	applied->key = read_attribute(traefik, limiter, RF_ADDRESS);
	bool read = rf_yaml_count(rf_import_get(limiter, "average"), 0, RF_MOST_COUNT, &rule->rate.count, error) &&
		    rf_yaml_count(rf_import_get(limiter, "burst"), 0, RF_MOST_COUNT, &rule->burst, error) &&
		    read_period(rf_import_get(limiter, "period"), &rule->rate.period_us, error);
	rule->burst = MAX(rule->burst, 1);
	return read;
}

/* Traefik builds a middleware anew for each router, so only one that counts in Redis is shared. */
static bool add_applied_limit(struct traefik *traefik, struct router *router, const char *name, const rf_yaml *limiter,
			      GError **error)
{
	struct rf_applied_limit *applied = rf_config_new0(traefik->config, struct rf_applied_limit);
	bool shared = rf_import_get(limiter, "redis") != NULL;
	unsigned number = 0;

	g_ptr_array_find(traefik->routers, router, &number);
	*applied = (struct rf_applied_limit){ rf_yaml_place(limiter),
					      shared || traefik->routers->len == 1
						      ? name
						      : rf_config_printf(traefik->config, "%s %u", name, number + 1),
					      .stage = (int)MIN(router->applied_limits->len + 1, RF_MOST_STAGE) };
	if (!read_limiter(traefik, limiter, applied, error))
		return false;
	if (applied->rule.rate.count || applied->rule.max)
		g_ptr_array_add(router->applied_limits, applied);
	else
		rf_config_note(traefik->config, applied->place, "%s limits nothing: its average or amount is 0", name);
	return true;
}

static bool add_applied_limits(struct traefik *traefik, struct router *router, const GPtrArray *names, GError **error)
{
	for (size_t i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		const rf_yaml *middleware = g_hash_table_lookup(traefik->middlewares, name);
		const rf_yaml *chain = rf_import_get(rf_import_get(middleware, "chain"), "middlewares");

		if (++router->steps > MOST_STEPS)
			return rf_yaml_fail(router->node, error,
					    "this router has over %d middlewares (does a chain hold itself?)",
					    MOST_STEPS);
		if (!middleware)
			rf_config_note(traefik->config, rf_yaml_place(router->node),
				       "the middleware %s is in none of these files: if it limits, name its file too",
				       name);
		if (limiter_of(middleware) && !add_applied_limit(traefik, router, name, limiter_of(middleware), error))
			return false;
		if (chain && !add_applied_limits(traefik, router, names_in(traefik->config, chain), error))
			return false;
	}
	return true;
}

/* The `http` settings of the router's first entry point that has middlewares and does not redirect; else NULL. */
static const rf_yaml *entry_point_of(struct traefik *traefik, const struct router *router)
{
	const rf_yaml *points = rf_import_get(traefik->static_config, "entryPoints");
	const GPtrArray *names = names_in(traefik->config, rf_import_get(router->node, "entryPoints"));

	for (size_t i = 0; i < rf_yaml_length(points); i++) {
		const rf_yaml *point = rf_yaml_at(points, i), *http = rf_import_get(point, "http");
		if (point->key && (names->len == 0 || rf_list_has(names, point->key)) &&
		    !rf_import_get(http, "redirections") && rf_import_get(http, "middlewares"))
			return http;
	}
	return NULL;
}

static bool prepare_router(struct traefik *traefik, struct router *router, GError **error)
{
	const char *text =
		rf_import_text(router->node, "rule", rf_import_text(router->node, "match", "PathPrefix(`/`)"));
	const rf_yaml *outer = rf_import_get(entry_point_of(traefik, router), "middlewares");

	router->priority = g_ascii_strtoll(rf_import_text(router->node, "priority", "0"), NULL, 10);
	router->priority = router->priority ? router->priority : (int64_t)strlen(text);
	router->rule = rf_traefik_rule_new(traefik->import, text, rf_yaml_place(router->node), error);
	if (rf_import_get(router->node, "parentRefs"))
		rf_config_note(traefik->config, rf_yaml_place(router->node),
			       "parentRefs is not modelled: %s is read as a router of its own", router->name);
	return router->rule && add_applied_limits(traefik, router, names_in(traefik->config, outer), error) &&
	       add_applied_limits(traefik, router,
				  names_in(traefik->config, rf_import_get(router->node, "middlewares")), error);
}

static int compare_routers(const void *a, const void *b)
{
	const struct router *one = *(void *const *)a, *other = *(void *const *)b;

	return RF_COMPARE(other->priority, one->priority);
}

static bool prepare_routers(struct traefik *traefik, GError **error)
{
	bool none = traefik->routers->len == 0 && traefik->limiters->len > 0;

	if (none) {
		const rf_yaml *first = g_hash_table_lookup(traefik->middlewares, traefik->limiters->pdata[0]);
		rf_config_note(traefik->config, (struct rf_place){ first->file },
			       "no router is defined here, so every limit is taken to apply to every request");
		add_router(traefik, "all", first);
	}
	for (size_t i = 0; i < traefik->routers->len; i++)
		if (!prepare_router(traefik, traefik->routers->pdata[i], error))
			return false;
	g_ptr_array_sort(traefik->routers, compare_routers);
	struct router *only = none ? traefik->routers->pdata[0] : NULL;
	return !only || only->applied_limits->len || add_applied_limits(traefik, only, traefik->limiters, error);
}

static void decide(void *context, rf_probe *probe)
{
	struct traefik *traefik = context;
	const struct router *router = NULL;

	for (size_t i = 0; i < traefik->routers->len && !router; i++)
		if (rf_traefik_rule_matches(((const struct router *)traefik->routers->pdata[i])->rule, probe))
			router = traefik->routers->pdata[i];
	for (size_t i = 0; router && i < router->applied_limits->len; i++) {
		struct rf_applied_limit applied = *(const struct rf_applied_limit *)router->applied_limits->pdata[i];
		applied.key = rf_probe_attribute(probe, applied.key);
		rf_probe_apply_limit(probe, &applied);
	}
}

/* Traefik logs a header under its canonical name: X-Api-Key. */
static const char *canonical_header(rf_config *config, const char *attribute)
{
	char *name = rf_config_keep(config, g_strdup(attribute + strlen(RF_HEADER)), g_free);

	for (char *at = name; *at; at++)
		if (at == name || at[-1] == '-')
			*at = g_ascii_toupper(*at);
	return name;
}

static void describe_log(struct traefik *traefik)
{
	struct rf_import *import = traefik->import;
	const rf_yaml *log = rf_import_get(traefik->static_config, "accessLog");
	const rf_yaml *headers = rf_import_get(rf_import_get(log, "fields"), "headers");
	struct rf_place place = log ? rf_yaml_place(log) : (struct rf_place){ import->request->paths[0] };

	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field field = g_array_index(import->fields, struct rf_import_field, i);
		if (!g_str_has_prefix(field.attribute, RF_HEADER))
			continue;
		const char *name = canonical_header(traefik->config, field.attribute);
		const char *mode = rf_import_text(rf_import_get(headers, "names"), name,
						  rf_import_text(headers, "defaultMode", ""));

		rf_import_map_field(import, place, field.role, rf_config_printf(traefik->config, "request_%s", name));
		if (log && (!g_str_equal(mode, "keep") || !g_str_equal(rf_import_text(log, "format", ""), "json")))
			rf_config_note(traefik->config, place,
				       "the limits count by %s, which this log does not record (set format: json, and "
				       "%s: keep "
				       "under fields.headers.names)",
				       name, name);
	}
}

bool rf_traefik_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	g_autoptr(rf_yaml) labels = rf_yaml_new(RF_YAML_MAP);
	struct traefik traefik = {
		import,		 config, rf_config_list(config), rf_config_list(config), rf_config_table(config),
		.labels = labels
	};

	for (const char *const *path = import->request->paths; *path; path++)
		if (!read_path(&traefik, *path, 0, error))
			return false;
	add_document(&traefik, labels);
	import->missing = RF_MISSING_SHARED;
	if (!prepare_routers(&traefik, error) || !rf_explore(import, decide, &traefik, error))
		return false;
	describe_log(&traefik);
	return true;
}
