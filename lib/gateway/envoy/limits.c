/* Reads Envoy's rate limit filters and the file of its rate limit service into trees of limits. */
#include "gateway/envoy/internal.h"
#include "gateway/envoy/rules.h"
#include "gateway/envoy/status.h"

#define DEFAULT_DYNAMIC_DESCRIPTORS 20
#define TOO_MANY_REQUESTS 429

#define FILTER_KEYS                                                                                          \
	"@type stat_prefix status stage filter_enabled filter_enforced rate_limits response_headers_to_add " \
	"enable_x_ratelimit_headers enable_retry_after_header rate_limited_as_resource_exhausted "
#define LOCAL_KEYS                                                                                                 \
	FILTER_KEYS "token_bucket descriptors vh_rate_limits always_consume_default_token_bucket "                 \
		    "max_dynamic_descriptors local_rate_limit_per_downstream_connection local_cluster_rate_limit " \
		    "request_headers_to_add_when_not_enforced"
#define GLOBAL_KEYS                                                                                     \
	FILTER_KEYS "domain request_type timeout rate_limit_service failure_mode_deny status_on_error " \
		    "failure_mode_deny_percent disable_x_envoy_ratelimited_header"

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

static void set_origin(rf_config *config, struct rf_applied_limit *applied, const rf_yaml *numbers)
{
	GPtrArray *nodes = rf_config_list(config);

	g_ptr_array_add(nodes, (void *)numbers);
	applied->origin = nodes;
}

static bool read_bucket(rf_config *config, const rf_yaml *bucket, struct rf_applied_limit *applied, GError **error)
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
	set_origin(config, applied, bucket);
	if (MIN(rule.burst, rule.rate.count) < RF_ENVOY_UNLIMITED_TOKENS)
		applied->rule = rule;
	return true;
}

/* Whether filter_enabled or filter_enforced is on. */
static bool is_on(struct rf_envoy *envoy, const rf_yaml *node, const char *key, bool when_absent)
{
	const rf_yaml *fraction = rf_import_get(rf_import_get(node, key), "default_value");
	const char *denominator = rf_import_text(fraction, "denominator", "HUNDRED");
	int64_t parts = g_ascii_strtoll(rf_import_text(fraction, "numerator", "0"), NULL, 10);
	int64_t whole = RF_ONE_OF(denominator, "MILLION", "2")	 ? 1000000
			: RF_ONE_OF(denominator, "HUNDRED", "0") ? 100
								 : 10000;

	if (parts > 0 && parts < whole)
		rf_config_note(envoy->config, rf_yaml_place(fraction),
			       "%s takes %s of requests; the policy takes them all", key,
			       rf_share_words(parts, whole).text);
	return rf_import_get(node, key) ? parts > 0 : when_absent;
}

/* Envoy sends 429 in place of a status that is no error. */
static bool read_status(const rf_yaml *filter, int *status, GError **error)
{
	const rf_yaml *code = rf_import_get(rf_import_get(filter, "status"), "code");
	const char *text = code && code->text ? code->text : "";

	*status = rf_envoy_status(text);
	if (*status == TOO_MANY_REQUESTS)
		*status = 0;
	else if (code && !*status &&
		 !g_regex_match_simple("^(OK|Accepted|NoContent|[123]\\d\\d)$", text, G_REGEX_RAW, 0))
		return rf_yaml_fail(code, error, "Envoy has no status '%s' to refuse with", text);
	return true;
}

static int64_t read_retry_after(struct rf_envoy *envoy, const rf_yaml *filter, int status)
{
	const rf_yaml *headers = rf_import_get(filter, "response_headers_to_add");

	for (size_t i = 0; i < rf_yaml_length(headers); i++) {
		const rf_yaml *header = rf_import_get(rf_yaml_at(headers, i), "header");
		if (g_ascii_strcasecmp(rf_import_text(header, "key", ""), "retry-after") == 0)
			return rf_envoy_retry_after_us(envoy->config, header);
	}
	return !status && rf_import_flag(filter, "enable_retry_after_header", false) ? RF_RETRY_AFTER_EXACT
										     : RF_RETRY_AFTER_NONE;
}

/* Whether a descriptor's entry can be modelled. It is left out with a note if not. */
static bool is_plain_entry(struct rf_envoy *envoy, const rf_yaml *entry)
{
	const char *value = rf_import_text(entry, "value", "");

	if (!g_str_equal(rf_import_text(entry, "key", ""), "remote_address") || !strchr(value, '/'))
		return true;
	rf_config_remark(envoy->config, rf_yaml_place(entry),
			 "this descriptor never matches: Envoy compares remote_address with %s as text", value);
	return false;
}

static bool add_descriptor(struct rf_envoy *envoy, const rf_yaml *node, struct rf_envoy_local_filter *local,
			   const rf_yaml *descriptor, GError **error)
{
	const rf_yaml *entries = rf_import_get(descriptor, "entries");
	rf_descriptor_tree *branch = local->tree;
	struct rf_applied_limit applied = local->default_bucket;

	if (rf_yaml_length(entries) > RF_CONFIG_MAX_DEPTH)
		return rf_yaml_fail(entries, error, "this descriptor has over %d entries", RF_CONFIG_MAX_DEPTH);
	rf_import_note_unknown_keys(envoy->import, descriptor, "entries token_bucket shadow_mode");
	for (size_t i = 0; i < rf_yaml_length(entries); i++) {
		const char *value = rf_import_text(rf_yaml_at(entries, i), "value", "");
		if (!is_plain_entry(envoy, rf_yaml_at(entries, i)))
			return true;
		branch = rf_descriptor_tree_branch(branch, rf_import_text(rf_yaml_at(entries, i), "key", ""),
						   *value ? value : NULL);
		if (!*value && !rf_import_get(node, "max_dynamic_descriptors"))
			rf_config_note(
				envoy->config, rf_yaml_place(descriptor),
				"Envoy keeps only the last %d values of this descriptor, and one that returns starts "
				"full; the policy keeps all (set max_dynamic_descriptors)",
				DEFAULT_DYNAMIC_DESCRIPTORS);
	}
	applied.dry_run |= rf_import_flag(descriptor, "shadow_mode", false);
	if (!read_bucket(envoy->config, rf_import_get(descriptor, "token_bucket"), &applied, error))
		return false;
	rf_descriptor_tree_set(branch, &applied);
	return true;
}

static void note_scope(struct rf_envoy *envoy, const rf_yaml *node)
{
	enum { AMPLE_DESCRIPTORS = 10000 };
	const rf_yaml *cluster = rf_import_get(node, "local_cluster_rate_limit");
	const rf_yaml *most = rf_import_get(node, "max_dynamic_descriptors");
	int64_t count;

	if (cluster)
		rf_config_note(
			envoy->config, rf_yaml_place(cluster),
			"the replicas divide this budget: each of n has 1/n of it, so a caller that stays on one "
			"gets less than in the policy, which has the whole");
	if (most && rf_config_number(most->text, 0, AMPLE_DESCRIPTORS - 1, &count))
		rf_config_note(envoy->config, rf_yaml_place(most),
			       "Envoy keeps only the last %s values of a descriptor, and one that returns starts full; "
			       "the policy keeps all",
			       most->text);
}

static bool add_buckets(struct rf_envoy *envoy, const rf_yaml *node, struct rf_envoy_local_filter *local,
			GError **error)
{
	const rf_yaml *descriptors = rf_import_get(node, "descriptors");

	rf_import_note_unknown_keys(envoy->import, node, LOCAL_KEYS);
	note_scope(envoy, node);
	if (!read_status(node, &local->default_bucket.status, error))
		return false;
	local->default_bucket.retry_after_us = read_retry_after(envoy, node, local->default_bucket.status);
	for (size_t i = 0; i < rf_yaml_length(descriptors); i++)
		if (!add_descriptor(envoy, node, local, rf_yaml_at(descriptors, i), error))
			return false;
	rf_descriptor_tree_finish(local->tree, envoy->import);
	if (!read_bucket(envoy->config, rf_import_get(node, "token_bucket"), &local->default_bucket, error))
		return false;
	if (local->default_bucket.rule.algorithm)
		rf_import_expect(envoy->import, local->default_bucket.place);
	return true;
}

bool rf_envoy_add_local(struct rf_envoy *envoy, const rf_yaml *node, GError **error)
{
	struct rf_envoy_local_filter *local = rf_config_new0(envoy->config, struct rf_envoy_local_filter);
	const char *name =
		rf_config_unique_name(envoy->config, envoy->names, rf_import_text(node, "stat_prefix", NULL), "local");

	local->default_bucket = (struct rf_applied_limit){ rf_yaml_place(node), name, "",
							   .dry_run = !is_on(envoy, node, "filter_enforced", false) };
	local->tree = rf_descriptor_tree_new(envoy->config, rf_yaml_place(node));
	g_hash_table_insert(envoy->local_filters, (void *)node, local);
	if (!rf_import_get(node, "token_bucket") && !rf_import_get(node, "descriptors"))
		return true;
	if (!is_on(envoy, node, "filter_enabled", false))
		rf_import_leave_out(envoy->import, rf_yaml_place(node),
				    "this limit is left out: without filter_enabled, Envoy does not apply it");
	else if (rf_import_flag(node, "local_rate_limit_per_downstream_connection", false))
		rf_import_leave_out(envoy->import, rf_yaml_place(node),
				    "this limit is left out: it counts per connection, which a log does not show");
	else
		local->enabled = true;
	return !local->enabled || add_buckets(envoy, node, local, error);
}

bool rf_envoy_add_global(struct rf_envoy *envoy, const rf_yaml *node, GError **error)
{
	struct rf_envoy_global_filter *global = rf_config_new0(envoy->config, struct rf_envoy_global_filter);
	const char *request_type = rf_import_text(node, "request_type", "both");

	rf_import_note_unknown_keys(envoy->import, node, GLOBAL_KEYS);
	if (!RF_ONE_OF(request_type, "both", ""))
		rf_config_note(envoy->config, rf_yaml_place(rf_import_get(node, "request_type")),
			       "Envoy limits only %s requests here; the policy limits all", request_type);
	if (!read_status(node, &global->status, error))
		return false;
	global->retry_after_us = read_retry_after(envoy, node, global->status);
	global->enabled = is_on(envoy, node, "filter_enabled", true);
	global->dry_run = !is_on(envoy, node, "filter_enforced", true);
	g_hash_table_insert(envoy->global_filters, (void *)node, global);
	return true;
}

static bool read_window(struct rf_envoy *envoy, const rf_yaml *limit, struct rf_applied_limit *applied, GError **error)
{
	rf_import_note_unknown_keys(envoy->import, limit, "name unit requests_per_unit unlimited");
	if (rf_import_flag(limit, "unlimited", false))
		return true;
	applied->rule = rf_rule_of(&rf_envoy_service);
	set_origin(envoy->config, applied, limit);
	return rf_envoy_read_rate(limit, "requests_per_unit", &applied->rule.rate, error);
}

static bool add_rules(struct rf_envoy *envoy, rf_descriptor_tree *tree, const rf_yaml *owner, const char *domain,
		      GError **error)
{
	const rf_yaml *descriptors = rf_import_get(owner, "descriptors");

	for (size_t i = 0; i < rf_yaml_length(descriptors); i++) {
		const rf_yaml *node = rf_yaml_at(descriptors, i), *limit = rf_import_get(node, "rate_limit");
		const char *value = rf_import_text(node, "value", "");
		struct rf_applied_limit applied = { rf_yaml_place(node), rf_import_text(limit, "name", domain),
						    .dry_run = rf_import_flag(node, "shadow_mode", false) };

		rf_import_note_unknown_keys(
			envoy->import, node,
			"key value rate_limit descriptors shadow_mode detailed_metric value_to_metric");
		if (strchr(value, '*'))
			rf_import_leave_out(envoy->import, applied.place,
					    "this is left out: `*` in a value is not modelled");
		if (strchr(value, '*') || !is_plain_entry(envoy, node))
			continue;
		rf_descriptor_tree *branch =
			rf_descriptor_tree_branch(tree, rf_import_text(node, "key", ""), *value ? value : NULL);
		if (limit && !read_window(envoy, limit, &applied, error))
			return false;
		if (limit)
			rf_descriptor_tree_set(branch, &applied);
		if (!add_rules(envoy, branch, node, domain, error))
			return false;
	}
	return true;
}

bool rf_envoy_add_domain(struct rf_envoy *envoy, const rf_yaml *document, GError **error)
{
	const char *domain = rf_import_text(document, "domain", "");
	rf_descriptor_tree *tree = rf_descriptor_tree_new(envoy->config, rf_yaml_place(document));

	if (!add_rules(envoy, tree, document, domain, error))
		return false;
	rf_descriptor_tree_finish(tree, envoy->import);
	g_hash_table_insert(envoy->domains, (void *)domain, tree);
	envoy->standalone_domain = envoy->standalone_domain ? envoy->standalone_domain : tree;
	return true;
}
