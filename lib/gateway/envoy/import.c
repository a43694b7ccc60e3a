/*
 * Imports Envoy's local rate limit filters and the configuration of its rate limit service, wherever in the files they
 * stand. Each probe (gateway/import/probe.h) is routed, and then run through the filters in order.
 */
#include "gateway/envoy/descriptors.h"
#include "gateway/import/documents.h"

#define DEFAULT_DYNAMIC_DESCRIPTORS 20
#define UNLIMITED_TOKENS 1000000000 /* a bucket this large is only there because the filter needs one */

/* One LocalRateLimit message. */
struct local {
	struct rf_applied_limit default_bucket; /* it has no algorithm if the message has no such bucket */
	rf_descriptor_tree *tree;
	bool enabled;
};

struct envoy {
	struct rf_import *import;
	rf_config *config;
	GPtrArray *filters, *filter_settings, *local_nodes, *virtual_hosts, *log_formats;
	GPtrArray *patched_actions; /* what Istio merges into a host or a route, where it has rate_limits */
	GHashTable *locals; /* by its YAML node, a struct local */
	GHashTable *domains; /* by a domain's name, the rate limit service's tree of limits */
	GHashTable *names;
	const rf_descriptor_tree *standalone_domain; /* set if the service's file came without Envoy's */
};

static bool is_type(const rf_yaml *node, const char *suffix)
{
	return g_str_has_suffix(rf_import_text(node, "@type", rf_import_text(node, "type_url", "")), suffix) ||
	       g_str_has_suffix(rf_import_text(node, "type_url", ""), suffix);
}

/* The message itself, out of a TypedStruct or a FilterConfig. */
static const rf_yaml *unwrap(const rf_yaml *node)
{
	const rf_yaml *inner = is_type(node, "FilterConfig") ? rf_import_get(node, "config") : node;

	return rf_import_get(inner, "type_url") ? rf_import_get(inner, "value") : inner;
}

static bool is_local(const rf_yaml *node)
{
	return is_type(node, "http.local_ratelimit.v3.LocalRateLimit");
}

static bool is_global(const rf_yaml *node)
{
	return is_type(node, "http.ratelimit.v3.RateLimit");
}

static void collect_patch(struct envoy *envoy, const rf_yaml *node)
{
	const rf_yaml *value = rf_import_get(rf_import_get(node, "patch"), "value");
	const char *target = rf_import_text(node, "applyTo", "");
	const rf_yaml *owner = g_str_equal(target, "HTTP_ROUTE") ? rf_import_get(value, "route") : value;

	if (!RF_ONE_OF(target, "VIRTUAL_HOST", "HTTP_ROUTE") || !rf_import_get(owner, "rate_limits") ||
	    rf_import_get(value, "routes"))
		return;
	g_ptr_array_add(envoy->patched_actions, (void *)owner);
	rf_config_note(envoy->config, rf_yaml_place(rf_import_get(owner, "rate_limits")),
		       "these rate_limits are taken to apply to every request, whatever the patch matches");
}

static bool collect(const rf_yaml *node, void *context)
{
	struct envoy *envoy = context;
	const char *key = node->key ? node->key : "", *type = rf_import_text(node, "@type", "");
	const rf_yaml *typed = rf_import_get(node, "typed_config");

	if (is_local(typed) || is_global(typed)) {
		g_ptr_array_add(envoy->filters, (void *)node);
		g_ptr_array_add(envoy->filter_settings, (void *)unwrap(typed));
	}
	if (is_local(node) && unwrap(node))
		g_ptr_array_add(envoy->local_nodes, (void *)unwrap(node));
	else if (!is_global(node) && !is_type(node, "RateLimitPerRoute") &&
		 g_regex_match_simple("rate_?limit|_limit\\.|adaptive_concurrency|admission_control", type, G_REGEX_RAW,
				      0))
		rf_config_note(envoy->config, rf_yaml_place(node), "%s is left out: ratefit has no model of it", type);
	if (rf_import_get(node, "circuit_breakers"))
		rf_config_note(envoy->config, rf_yaml_place(rf_import_get(node, "circuit_breakers")),
			       "circuit_breakers is left out: it caps one cluster, whoever calls");
	if (g_str_equal(key, "spec") && rf_import_get(node, "rateLimit"))
		rf_config_note(envoy->config, rf_yaml_place(rf_import_get(node, "rateLimit")),
			       "rateLimit is left out: ratefit reads Envoy's own configuration, not Envoy Gateway's "
			       "resources");
	collect_patch(envoy, node);
	if (rf_import_get(node, "domains") && rf_import_get(node, "routes"))
		g_ptr_array_add(envoy->virtual_hosts, (void *)node);
	if (g_str_has_suffix(key, "json_format"))
		g_ptr_array_add(envoy->log_formats, (void *)node);
	return true;
}

static bool read_interval(const rf_yaml *bucket, int64_t *interval_us, GError **error)
{
	const rf_yaml *interval = rf_import_get(bucket, "fill_interval");
	int64_t seconds = 0, nanos = 0;

	if (!interval)
		return rf_yaml_fail(bucket, error, "a token_bucket needs a fill_interval");
	if (interval->text)
		return rf_yaml_duration(interval, interval_us, error);
	bool read = rf_yaml_count(rf_import_get(interval, "seconds"), 0, UINT32_MAX, &seconds, error) &&
		    rf_yaml_count(rf_import_get(interval, "nanos"), 0, UINT32_MAX, &nanos, error);
	*interval_us = seconds * RF_SECOND_US + nanos / 1000;
	return read;
}

static bool read_bucket(const rf_yaml *bucket, struct rf_applied_limit *applied, GError **error)
{
	struct rf_rule rule = rf_rule_of(&rf_envoy_local);

	applied->rule = (struct rf_rule){ 0 };
	if (!bucket)
		return true;
	rule.rate.count = 1;
	if (!rf_yaml_count(rf_import_get(bucket, "max_tokens"), 0, UINT32_MAX, &rule.burst, error) ||
	    !rf_yaml_count(rf_import_get(bucket, "tokens_per_fill"), 0, UINT32_MAX, &rule.rate.count, error) ||
	    !read_interval(bucket, &rule.rate.period_us, error))
		return false;
	applied->place = rf_yaml_place(bucket);
	if (MIN(rule.burst, rule.rate.count) < UNLIMITED_TOKENS)
		applied->rule = rule;
	return true;
}

/* Whether filter_enabled or filter_enforced is on. Both are off when absent. */
static bool is_on(struct envoy *envoy, const rf_yaml *node, const char *key)
{
	const rf_yaml *fraction = rf_import_get(rf_import_get(node, key), "default_value");
	const char *denominator = rf_import_text(fraction, "denominator", "HUNDRED");
	int64_t parts = g_ascii_strtoll(rf_import_text(fraction, "numerator", "0"), NULL, 10);
	int64_t whole = g_str_equal(denominator, "MILLION")   ? 1000000
			: g_str_equal(denominator, "HUNDRED") ? 100
							      : 10000;

	if (parts > 0 && parts < whole)
		rf_config_note(envoy->config, rf_yaml_place(fraction),
			       "%s takes %s of requests; the policy takes them all", key,
			       rf_share_words(parts, whole).text);
	return parts > 0;
}

static bool add_descriptor(struct envoy *envoy, const rf_yaml *node, struct local *local, const rf_yaml *descriptor,
			   GError **error)
{
	const rf_yaml *entries = rf_import_get(descriptor, "entries");
	rf_descriptor_tree *branch = local->tree;
	struct rf_applied_limit applied = local->default_bucket;

	if (rf_yaml_length(entries) > RF_CONFIG_MAX_DEPTH)
		return rf_yaml_fail(entries, error, "this descriptor has over %d entries", RF_CONFIG_MAX_DEPTH);
	for (size_t i = 0; i < rf_yaml_length(entries); i++) {
		const char *value = rf_import_text(rf_yaml_at(entries, i), "value", "");
		branch = rf_descriptor_tree_branch(branch, rf_import_text(rf_yaml_at(entries, i), "key", ""),
						   *value ? value : NULL);
		if (!*value && !rf_import_get(node, "max_dynamic_descriptors"))
			rf_config_note(
				envoy->config, rf_yaml_place(descriptor),
				"Envoy keeps only the last %d values of this descriptor, and one that returns starts "
				"full; the policy keeps all (set max_dynamic_descriptors)",
				DEFAULT_DYNAMIC_DESCRIPTORS);
	}
	if (!read_bucket(rf_import_get(descriptor, "token_bucket"), &applied, error))
		return false;
	rf_descriptor_tree_set(branch, &applied);
	return true;
}

static bool add_local(struct envoy *envoy, const rf_yaml *node, GError **error)
{
	struct local *local = rf_config_new0(envoy->config, struct local);
	const rf_yaml *descriptors = rf_import_get(node, "descriptors"), *status = rf_import_get(node, "status");
	int64_t code = 0;

	rf_config_number(rf_import_text(status, "code", NULL), 400, 599, &code);
	*local = (struct local){ { rf_yaml_place(node),
				   rf_config_unique_name(envoy->config, envoy->names,
							 rf_import_text(node, "stat_prefix", NULL), "local"),
				   "", .status = (int)code, .dry_run = !is_on(envoy, node, "filter_enforced") },
				 rf_descriptor_tree_new(envoy->config, rf_yaml_place(node)),
				 is_on(envoy, node, "filter_enabled") };
	g_hash_table_insert(envoy->locals, (void *)node, local);
	if (!rf_import_get(node, "token_bucket") && !descriptors)
		return true;
	if (!local->enabled || rf_import_flag(node, "local_rate_limit_per_downstream_connection", false)) {
		rf_config_note(envoy->config, rf_yaml_place(node), "this limit is left out: %s",
			       local->enabled ? "it counts per connection, which a log does not show"
					      : "without filter_enabled, Envoy does not apply it");
		local->enabled = false;
		return true;
	}
	for (size_t i = 0; i < rf_yaml_length(descriptors); i++)
		if (!add_descriptor(envoy, node, local, rf_yaml_at(descriptors, i), error))
			return false;
	rf_descriptor_tree_finish(local->tree, envoy->import);
	if (!read_bucket(rf_import_get(node, "token_bucket"), &local->default_bucket, error))
		return false;
	if (local->default_bucket.rule.algorithm)
		rf_import_expect(envoy->import, local->default_bucket.place);
	return true;
}

static bool read_window(const rf_yaml *limit, struct rf_rule *rule, GError **error)
{
	static const char *const units[] = { "second", "minute", "hour", "day", "week", "month", "year", NULL };
	static const int64_t seconds[] = { 1, 60, 3600, 86400, 604800, 2592000, 31536000 };
	g_autofree char *unit = g_ascii_strdown(rf_import_text(limit, "unit", ""), -1);

	if (rf_import_flag(limit, "unlimited", false))
		return true;
	*rule = rf_rule_of(&rf_envoy_service);
	for (size_t i = 0; units[i]; i++)
		if (g_str_equal(unit, units[i]))
			rule->rate.period_us = seconds[i] * RF_SECOND_US;
	if (!rule->rate.period_us)
		return rf_yaml_fail_unknown(limit, "unit", unit, units, error);
	return rf_yaml_count(rf_import_get(limit, "requests_per_unit"), 0, UINT32_MAX, &rule->rate.count, error);
}

static bool add_rules(struct envoy *envoy, rf_descriptor_tree *tree, const rf_yaml *owner, const char *domain,
		      GError **error)
{
	const rf_yaml *descriptors = rf_import_get(owner, "descriptors");

	for (size_t i = 0; i < rf_yaml_length(descriptors); i++) {
		const rf_yaml *node = rf_yaml_at(descriptors, i), *limit = rf_import_get(node, "rate_limit");
		const char *value = rf_import_text(node, "value", NULL);
		rf_descriptor_tree *branch = rf_descriptor_tree_branch(tree, rf_import_text(node, "key", ""), value);
		struct rf_applied_limit applied = { rf_yaml_place(node), rf_import_text(limit, "name", domain),
						    .dry_run = rf_import_flag(node, "shadow_mode", false) };

		if ((value && strchr(value, '*')) || rf_import_get(limit, "replaces"))
			rf_config_note(envoy->config, applied.place,
				       "`*` in a value, and `replaces`, are not modelled");
		if (limit && !read_window(limit, &applied.rule, error))
			return false;
		if (limit)
			rf_descriptor_tree_set(branch, &applied);
		if (!add_rules(envoy, branch, node, domain, error))
			return false;
	}
	return true;
}

static bool read_file(struct envoy *envoy, const char *path, GError **error)
{
	const rf_yaml *documents = rf_import_yaml(envoy->import, path, error);

	for (size_t i = 0; i < rf_yaml_length(documents); i++) {
		const rf_yaml *document = rf_yaml_at(documents, i);
		const char *domain = rf_import_text(document, "domain", NULL);
		if (!domain)
			continue;
		rf_descriptor_tree *tree = rf_descriptor_tree_new(envoy->config, rf_yaml_place(document));
		if (!add_rules(envoy, tree, document, domain, error))
			return false;
		rf_descriptor_tree_finish(tree, envoy->import);
		g_hash_table_insert(envoy->domains, (void *)domain, tree);
		envoy->standalone_domain = envoy->standalone_domain ? envoy->standalone_domain : tree;
	}
	rf_import_walk(documents, collect, envoy);
	return documents != NULL;
}

/* The state of one probe on its way through the filters. */
struct stream {
	struct envoy *envoy;
	rf_probe *probe;
	const rf_yaml *host, *route;
	int stage;
};

static const rf_yaml *per_filter(const rf_yaml *owner, const rf_yaml *filter)
{
	return rf_yaml_get(rf_import_get(owner, "typed_per_filter_config"), rf_import_text(filter, "name", ""));
}

static void add_descriptors(struct stream *stream, const rf_yaml *owner, const rf_yaml *settings,
			    GPtrArray *descriptors)
{
	const rf_yaml *items = rf_import_get(owner, "rate_limits");

	for (size_t i = 0; i < rf_yaml_length(items); i++) {
		const rf_yaml *item = rf_yaml_at(items, i);
		bool in_stage = owner == settings ||
				g_str_equal(rf_import_text(item, "stage", "0"), rf_import_text(settings, "stage", "0"));
		GArray *entries = in_stage ? rf_envoy_descriptor(stream->envoy->config, item, stream->probe) : NULL;
		if (entries)
			g_ptr_array_add(descriptors, entries);
	}
}

/* The filter's own rate_limits come before the route's, and those before the virtual host's. */
static GPtrArray *descriptors_for(struct stream *stream, const rf_yaml *settings, const rf_yaml *own)
{
	GPtrArray *descriptors = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	const rf_yaml *action = rf_import_get(stream->route, "route");
	const char *choice = rf_import_text(own, "vh_rate_limits", "OVERRIDE");

	if (rf_import_get(own, "rate_limits")) {
		add_descriptors(stream, own, own, descriptors);
		return descriptors;
	}
	add_descriptors(stream, action, settings, descriptors);
	if (g_str_equal(choice, "INCLUDE") || rf_import_flag(action, "include_vh_rate_limits", false) ||
	    (g_str_equal(choice, "OVERRIDE") && !rf_import_get(action, "rate_limits")))
		add_descriptors(stream, stream->host, settings, descriptors);
	for (size_t i = 0; i < stream->envoy->patched_actions->len; i++)
		add_descriptors(stream, stream->envoy->patched_actions->pdata[i], settings, descriptors);
	return descriptors;
}

static void apply_limit(struct stream *stream, struct rf_applied_limit applied)
{
	applied.stage = MIN(stream->stage, RF_MOST_STAGE);
	if (applied.rule.algorithm)
		rf_probe_apply_limit(stream->probe, &applied);
}

static int slowest_first(const void *a, const void *b)
{
	return rf_rate_compare(((const struct rf_applied_limit *)a)->rule.rate,
			       ((const struct rf_applied_limit *)b)->rule.rate);
}

/* Each bucket is a stage of its own, since Envoy does not give tokens back when a later bucket refuses. */
static void run_local_filter(struct stream *stream, const rf_yaml *settings)
{
	const struct local *local = g_hash_table_lookup(stream->envoy->locals, settings);
	g_autoptr(GArray) applied_limits = g_array_new(false, false, sizeof(struct rf_applied_limit));
	bool matched = false;
	struct rf_applied_limit applied;

	if (!local || !local->enabled)
		return;
	g_autoptr(GPtrArray) descriptors = descriptors_for(stream, settings, settings);
	for (size_t i = 0; i < descriptors->len; i++) {
		if (!rf_descriptor_tree_find(local->tree, stream->probe, descriptors->pdata[i], true, &applied))
			continue;
		matched = true;
		if (applied.rule.algorithm)
			g_array_append_val(applied_limits, applied);
	}
	g_array_sort(applied_limits, slowest_first);
	for (size_t i = 0; i < applied_limits->len; i++) {
		stream->stage += i > 0;
		apply_limit(stream, g_array_index(applied_limits, struct rf_applied_limit, i));
	}
	stream->stage += local->default_bucket.rule.algorithm && rf_import_get(settings, "descriptors");
	if (!matched || rf_import_flag(settings, "always_consume_default_token_bucket", true))
		apply_limit(stream, local->default_bucket);
	stream->stage++;
}

static void ask_service(struct stream *stream, const rf_descriptor_tree *tree, const GPtrArray *descriptors)
{
	struct rf_applied_limit applied;

	for (size_t i = 0; i < descriptors->len; i++)
		if (rf_descriptor_tree_find(tree, stream->probe, descriptors->pdata[i], false, &applied))
			apply_limit(stream, applied);
	stream->stage++;
}

static void run_filter(struct stream *stream, const rf_yaml *filter)
{
	const rf_yaml *typed = rf_import_get(filter, "typed_config"), *settings = unwrap(typed);
	const rf_yaml *own = per_filter(stream->route, filter) ? per_filter(stream->route, filter)
							       : per_filter(stream->host, filter);

	if (rf_import_flag(own ? own : filter, "disabled", false))
		return;
	if (is_local(typed)) {
		run_local_filter(stream, unwrap(own) ? unwrap(own) : settings);
		return;
	}
	const char *domain = rf_import_text(unwrap(own), "domain", rf_import_text(settings, "domain", ""));
	const rf_descriptor_tree *tree = g_hash_table_lookup(stream->envoy->domains, domain);
	g_autoptr(GPtrArray) descriptors = descriptors_for(stream, settings, unwrap(own));
	if (tree)
		ask_service(stream, tree, descriptors);
	else
		rf_config_note(
			stream->envoy->config, rf_yaml_place(filter),
			"the limits of the domain %s are in the rate limit service's file (name it after this one)",
			domain);
}

static const char *first_domain(const rf_yaml *virtual_host)
{
	const rf_yaml *domains = rf_import_get(virtual_host, "domains");

	return rf_yaml_length(domains) && rf_yaml_at(domains, 0)->text ? rf_yaml_at(domains, 0)->text : "*";
}

/* Applies the settings that were meant for one route to every request, if the files define no routes. */
static void run_unattached_locals(struct stream *stream)
{
	const struct envoy *envoy = stream->envoy;
	for (size_t i = 0; envoy->virtual_hosts->len == 0 && i < envoy->local_nodes->len; i++) {
		const rf_yaml *settings = envoy->local_nodes->pdata[i];
		if (g_ptr_array_find(envoy->filter_settings, settings, NULL) ||
		    !rf_import_get(settings, "token_bucket"))
			continue;
		rf_config_note(envoy->config, rf_yaml_place(settings),
			       "no route is defined here, so this limit is taken to apply to every request");
		run_local_filter(stream, settings);
	}
}

static void decide(void *context, rf_probe *probe)
{
	struct envoy *envoy = context;
	struct stream stream = { envoy, probe, .stage = 1 };

	for (size_t i = envoy->virtual_hosts->len; i-- > 0;)
		if (g_str_equal(first_domain(envoy->virtual_hosts->pdata[i]), envoy->import->host))
			stream.host = envoy->virtual_hosts->pdata[i];
	const rf_yaml *routes = rf_import_get(stream.host, "routes");
	for (size_t i = 0; i < rf_yaml_length(routes) && !stream.route; i++)
		if (rf_envoy_route_matches(envoy->config, rf_import_get(rf_yaml_at(routes, i), "match"), probe))
			stream.route = rf_yaml_at(routes, i);
	for (size_t i = 0; i < envoy->filters->len; i++)
		run_filter(&stream, envoy->filters->pdata[i]);
	run_unattached_locals(&stream);
	if (envoy->standalone_domain) {
		g_autoptr(GPtrArray) descriptors = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
		rf_descriptor_tree_guess(envoy->standalone_domain, probe, descriptors);
		ask_service(&stream, envoy->standalone_domain, descriptors);
	}
}

/* Drops each filter whose name was seen before, since it belongs to another listener with other requests. */
static void keep_one_listener(struct envoy *envoy)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned i = 0; i < envoy->filters->len; i++) {
		const rf_yaml *filter = envoy->filters->pdata[i];
		if (is_global(rf_import_get(filter, "typed_config")))
			envoy->standalone_domain = NULL;
		if (g_hash_table_add(names, (void *)rf_import_text(filter, "name", "")))
			continue;
		rf_config_note(
			envoy->config, rf_yaml_place(filter),
			"an earlier filter has this name, so this one is taken for another listener's, and left out");
		g_ptr_array_remove_index(envoy->filters, i--);
	}
}

static const char *logged_name(const struct envoy *envoy, const char *attribute)
{
	const char *header = g_str_has_prefix(attribute, RF_HEADER) ? attribute + strlen(RF_HEADER) : attribute;
	g_autofree char *command = g_strdup_printf("(%s)%%", header);

	for (size_t f = 0; f < envoy->log_formats->len; f++) {
		for (size_t i = 0; i < rf_yaml_length(envoy->log_formats->pdata[f]); i++) {
			const rf_yaml *field = rf_yaml_at(envoy->log_formats->pdata[f], i);
			if (field->text && strcasestr(field->text, command))
				return field->key;
		}
	}
	return NULL;
}

static void describe_log(struct envoy *envoy)
{
	struct rf_import *import = envoy->import;
	struct rf_place place = { import->request->paths[0] };

	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field field = g_array_index(import->fields, struct rf_import_field, i);
		const char *name = logged_name(envoy, field.attribute);

		if (name)
			rf_import_map_field(import, place, field.role, name);
		else
			rf_config_note(envoy->config, place,
				       "the limits count by %s, which no json_format here logs (log it, and name it "
				       "with --field %s=NAME)",
				       rf_attribute_words(envoy->config, field.attribute), field.role);
	}
}

bool rf_envoy_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	g_autoptr(GHashTable) locals = g_hash_table_new(NULL, NULL);
	struct envoy envoy = { import,
			       config,
			       rf_config_list(config),
			       rf_config_list(config),
			       rf_config_list(config),
			       rf_config_list(config),
			       rf_config_list(config),
			       rf_config_list(config),
			       locals,
			       rf_config_table(config),
			       rf_config_table(config) };

	for (const char *const *path = import->request->paths; *path; path++)
		if (!read_file(&envoy, *path, error))
			return false;
	for (size_t i = 0; i < envoy.local_nodes->len; i++)
		if (!add_local(&envoy, envoy.local_nodes->pdata[i], error))
			return false;
	for (size_t i = 0; i < envoy.virtual_hosts->len; i++)
		rf_import_add_host(import, first_domain(envoy.virtual_hosts->pdata[i]));
	keep_one_listener(&envoy);
	if (envoy.standalone_domain)
		rf_config_note(config, (struct rf_place){ import->request->paths[0] },
			       "without Envoy's own file, each descriptor key is taken for the header of that name");
	import->missing = RF_MISSING_UNLIMITED;
	if (!rf_explore(import, decide, &envoy, error))
		return false;
	describe_log(&envoy);
	return true;
}
