/*
 * A rule's selectors must all hold, and it has one network. So a limit becomes a rule for each combination of some
 * callers, a network, and a case of its routes.
 */
#include "gateway/kubernetes/envoy_gateway_selectors.h"

#include "gateway/envoy/cases.h"
#include "gateway/envoy/path_regex.h"
#include "gateway/kubernetes/network_sets.h"

#define MOST_VALUE_BYTES 1024
#define MOST_HEADERS 16 /* in one selector */

struct header {
	const char *name, *type, *value;
	bool inverted;
};

struct source {
	const char *network; /* NULL for no selector */
	bool inverted;
};

struct builder {
	struct rf_export *export;
	rf_config *config;
	const rf_limit *limit;
	const GPtrArray *cases;
	struct rf_eg_selections selections;
};

static void add_header(rf_config *config, GPtrArray *headers, struct header header)
{
	g_ptr_array_add(headers, rf_config_keep(config, g_memdup2(&header, sizeof(header)), g_free));
}

/* Joins regexes by `|` into as few as hold them all. */
static GPtrArray *join_regexes(rf_config *config, const GPtrArray *regexes)
{
	GPtrArray *joined = rf_config_list(config);

	for (size_t i = 0; i < regexes->len; i++) {
		const char *last = joined->len ? joined->pdata[joined->len - 1] : NULL;
		if (last && strlen(last) + 1 + strlen(regexes->pdata[i]) <= MOST_VALUE_BYTES)
			joined->pdata[joined->len - 1] =
				(void *)rf_config_printf(config, "%s|%s", last, (char *)regexes->pdata[i]);
		else
			g_ptr_array_add(joined, regexes->pdata[i]);
	}
	return joined;
}

static GPtrArray *path_regexes(rf_config *config, const GPtrArray *tests)
{
	g_autoptr(GPtrArray) regexes = g_ptr_array_new();

	for (size_t i = 0; i < tests->len; i++) {
		const char *regex = rf_envoy_path_regex(config, tests->pdata[i]);
		/* A flag would reach the alternatives after it. */
		g_ptr_array_add(regexes, (void *)(tests->len > 1 && g_regex_match_simple("\\(\\?[-a-zU]+\\)", regex,
											 G_REGEX_RAW, 0)
							  ? rf_config_printf(config, "(?:%s)", regex)
							  : regex));
	}
	return join_regexes(config, regexes);
}

static void add_names(rf_config *config, GPtrArray *headers, const char *name, struct rf_envoy_term term,
		      const char *(*regex_for)(rf_config *, const GPtrArray *))
{
	if (term.any->len)
		add_header(config, headers, (struct header){ name, "RegularExpression", regex_for(config, term.any) });
	if (term.none->len)
		add_header(config, headers,
			   (struct header){ name, "RegularExpression", regex_for(config, term.none), true });
}

static rf_yaml *add_match(rf_yaml *parent, const char *key, struct header match)
{
	rf_yaml *node = rf_yaml_add(parent, key, rf_yaml_new(RF_YAML_MAP));

	node->flow = true;
	if (match.name)
		rf_yaml_add_text(node, "name", match.name);
	rf_yaml_add_text(node, "type", match.type);
	/* Kubernetes reads YAML 1.1, in which more words are flags and numbers. */
	if (match.value)
		rf_yaml_add_text(node, "value", match.value)->quoted = true;
	if (match.inverted)
		rf_yaml_add_plain(node, "invert", "true");
	return node;
}

/* A local rule needs some selector: one with none is paid only by requests that match no other rule. */
static void add_list(struct builder *builder, const GPtrArray *headers, const char *path, struct source source,
		     bool by_address)
{
	rf_yaml *list = rf_config_keep(builder->config, rf_yaml_new(RF_YAML_LIST), (GDestroyNotify)rf_yaml_free);
	rf_yaml *first = rf_yaml_add(list, NULL, rf_yaml_new(RF_YAML_MAP)), *matches = NULL;

	for (size_t i = 0; i < headers->len; i++) {
		if (i % MOST_HEADERS == 0)
			matches = rf_yaml_add(i ? rf_yaml_add(list, NULL, rf_yaml_new(RF_YAML_MAP)) : first, "headers",
					      rf_yaml_new(RF_YAML_LIST));
		add_match(matches, NULL, *(const struct header *)headers->pdata[i]);
	}
	if (path)
		add_match(first, "path", (struct header){ NULL, "RegularExpression", path });
	if (source.network)
		add_match(first, "sourceCIDR",
			  (struct header){ NULL, by_address ? "Distinct" : "Exact", source.network, source.inverted });
	if (rf_yaml_length(first) == 0)
		add_match(first, "path", (struct header){ NULL, "PathPrefix", "/" });
	g_ptr_array_add(builder->selections.lists, list);
}

static GArray *sources_for(const struct builder *builder, bool by_address)
{
	GArray *sources = g_array_new(false, false, sizeof(struct source));
	const rf_limit *limit = builder->limit;
	bool inverted = !limit->only && rf_caller_list_length(limit->exempt) == 1;
	const GPtrArray *networks = inverted ? rf_networks_between(builder->config, limit->exempt, NULL)
					     : rf_networks_between(builder->config, limit->only, limit->exempt);

	if (!limit->only && !limit->exempt && !by_address)
		return g_array_append_val(sources, (struct source){ NULL });
	for (size_t i = 0; i < networks->len; i++)
		g_array_append_val(sources, ((struct source){ networks->pdata[i], inverted }));
	return sources;
}

/* Adds the rules for the requests that have these headers. If `attribute` is NULL, they all share a counter. */
static void add_lists(struct builder *builder, const GPtrArray *caller_headers, const char *attribute)
{
	rf_config *config = builder->config;
	bool by_address = g_strcmp0(attribute, RF_ADDRESS) == 0;
	g_autoptr(GArray) sources = sources_for(builder, by_address);

	builder->selections.splits_counter |= builder->cases->len > 1 || (sources->len > 1 && !by_address);
	for (size_t c = 0; c < builder->cases->len; c++) {
		const struct rf_envoy_case *requests = builder->cases->pdata[c];
		const GPtrArray *paths = path_regexes(config, requests->paths.any),
				*missed = path_regexes(config, requests->paths.none);
		g_autoptr(GPtrArray) headers = g_ptr_array_copy((GPtrArray *)caller_headers, NULL, NULL);

		if (attribute && !by_address)
			add_header(config, headers, (struct header){ attribute + strlen(RF_HEADER), "Distinct" });
		add_names(config, headers, ":authority", requests->hosts, rf_envoy_hosts_regex);
		add_names(config, headers, ":method", requests->methods, rf_envoy_names_regex);
		for (size_t i = 0; i < missed->len; i++)
			add_header(config, headers,
				   (struct header){ ":path", "RegularExpression", missed->pdata[i], true });
		builder->selections.splits_counter |= paths->len > 1;
		for (size_t p = 0; p < MAX(paths->len, 1); p++) {
			for (size_t s = 0; s < sources->len; s++)
				add_list(builder, headers, paths->len ? paths->pdata[p] : NULL,
					 g_array_index(sources, struct source, s), by_address);
			if (paths->len)
				add_header(config, headers,
					   (struct header){ ":path", "RegularExpression", paths->pdata[p], true });
		}
	}
}

/* Adds the rules for the listed callers or, with `all_but`, for all others. */
static void add_callers(struct builder *builder, const GPtrArray *listed, bool all_but, const char *attribute)
{
	rf_config *config = builder->config;
	g_autoptr(GPtrArray) quoted = g_ptr_array_new(), headers = g_ptr_array_new();

	for (size_t i = 0; i < listed->len; i++)
		g_ptr_array_add(quoted, (void *)rf_regex_quote(config, listed->pdata[i]));
	const GPtrArray *regexes = join_regexes(config, quoted);
	for (size_t i = 0; i < regexes->len; i++) {
		add_header(config, headers,
			   (struct header){ rf_export_header(builder->export),
					    listed->len > 1 ? "RegularExpression" : "Exact",
					    listed->len > 1 ? regexes->pdata[i] : listed->pdata[0], all_but });
		if (all_but)
			continue;
		add_lists(builder, headers, attribute);
		g_ptr_array_set_size(headers, 0);
		builder->selections.splits_counter |= i > 0 && g_strcmp0(attribute, builder->export->key) != 0;
	}
	if (all_but)
		add_lists(builder, headers, attribute);
}

struct rf_eg_selections rf_eg_selections(struct rf_export *export, const rf_envoy_routes *routes,
					 const struct rf_exported_limit *exported)
{
	const rf_limit *limit = exported->limit;
	const char *attribute = rf_export_attribute(export, limit->per ? limit->per[0] : "caller");
	bool by_header = attribute && g_str_has_prefix(attribute, RF_HEADER);
	bool by_default = rf_export_applies_by_default(export, exported);
	g_autofree bool *chosen = g_new(bool, export->routes->len + 1);

	for (size_t route = 0; route <= export->routes->len; route++)
		chosen[route] = rf_export_covers(export, exported, route);
	struct builder builder = {
		export, export->config, limit, rf_envoy_cases(routes, chosen, true), { rf_config_list(export->config) }
	};
	if (!limit->anonymous)
		add_callers(&builder, rf_export_listed_callers(export, exported), by_default, attribute);
	if (by_default && (by_header ? limit->missing != RF_MISSING_UNLIMITED : limit->anonymous)) {
		g_autoptr(GPtrArray) keyless = g_ptr_array_new();

		add_header(export->config, keyless,
			   (struct header){ rf_export_header(export), "RegularExpression", ".+", true });
		add_lists(&builder, keyless,
			  !by_header				? attribute
			  : limit->missing == RF_MISSING_SHARED ? NULL
								: RF_ADDRESS);
	}
	return builder.selections;
}
