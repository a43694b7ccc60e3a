/* Reads Kong's rate-limiting and rate-limiting-advanced plugins, and applies them to a probe. */
#include "gateway/kong/internal.h"
#include "gateway/kong/periods.h"

#define NUMBER_KEYS "second minute hour day month year limit window_size"
#define COUNTING_KEYS                                                                                               \
	NUMBER_KEYS " limit_by identifier header_name path policy sync_rate window_type namespace disable_penalty " \
		    "error_code hide_client_headers"
#define OTHER_KEYS \
	"strategy fault_tolerant error_message dictionary_name lock_dictionary_name throttling consumer_groups"

static bool is_advanced(const struct rf_kong_plugin *plugin)
{
	return g_str_equal(plugin->name, RF_KONG_ADVANCED);
}

static void add_window(struct rf_kong_plugin *plugin, const char *name, struct rf_rule rule)
{
	int64_t status = 0;

	rf_config_number(rf_import_text(plugin->config, "error_code", NULL), 200, 599, &status);
	struct rf_applied_limit applied = { rf_yaml_place(plugin->node), name, .rule = rule, .status = (int)status,
					    .origin = plugin };
	if (rf_import_flag(plugin->config, "hide_client_headers", false))
		applied.retry_after_us = RF_RETRY_AFTER_NONE;
	g_array_append_val(plugin->windows, applied);
}

/* Counters belong to the route or service that the plugin is on. */
static const char *counter_name(rf_config *config, const struct rf_kong_plugin *plugin, const char *period)
{
	const char *route = plugin->scopes.names[RF_KONG_ROUTE], *service = plugin->scopes.names[RF_KONG_SERVICE];

	/* A route and a service may have one name, but not one counter. */
	return rf_config_printf(config, "%s%s%s", route ? route : service ? service : "", route ? "/" : " ", period);
}

static bool read_periods(rf_config *config, struct rf_kong_plugin *plugin, GError **error)
{
	bool counts_refused = g_str_equal(rf_import_text(plugin->config, "policy", ""), "redis") &&
			      g_str_equal(rf_import_text(plugin->config, "sync_rate", "-1"), "-1");

	for (const struct rf_kong_period *period = rf_kong_periods; period < rf_kong_periods + RF_KONG_PERIODS;
	     period++) {
		struct rf_rule rule = rf_kong_rule(period, 0);
		if (!rf_yaml_count(rf_import_get(plugin->config, period->name), 1, RF_MOST_COUNT, &rule.rate.count,
				   error))
			return false;
		rule.count_refused = counts_refused;
		if (rule.rate.count)
			add_window(plugin, counter_name(config, plugin, period->name), rule);
	}
	return true;
}

static bool read_windows(rf_config *config, struct rf_kong_plugin *plugin, GError **error)
{
	const rf_yaml *limits = rf_import_get(plugin->config, "limit"),
		      *sizes = rf_import_get(plugin->config, "window_size");
	bool fixed = g_str_equal(rf_import_text(plugin->config, "window_type", ""), "fixed");

	if (rf_yaml_length(limits) != rf_yaml_length(sizes))
		return rf_yaml_fail(plugin->node, error, "limit and window_size must be lists of one length");
	if (rf_import_flag(rf_import_get(plugin->config, "throttling"), "enabled", false))
		rf_config_note(config, rf_yaml_place(plugin->node),
			       "throttling is not modelled: the policy refuses what Kong would queue");
	for (size_t i = 0; i < rf_yaml_length(limits); i++) {
		struct rf_rule rule = rf_rule_of(fixed ? &rf_fixed_window : &rf_kong_sliding);
		int64_t seconds = 0;

		if (!rf_yaml_count(rf_yaml_at(limits, i), 1, RF_MOST_COUNT, &rule.rate.count, error) ||
		    !rf_yaml_count(rf_yaml_at(sizes, i), 1, RF_MOST_PERIOD_US / RF_SECOND_US, &seconds, error))
			return false;
		rule.rate.period_us = seconds * RF_SECOND_US;
		rule.count_refused = fixed || !rf_import_flag(plugin->config, "disable_penalty", false);
		const char *space =
			rf_import_text(plugin->config, "namespace", counter_name(config, plugin, "advanced"));
		add_window(plugin, rf_config_printf(config, "%s %s", space, rf_duration_spec(rule.rate.period_us).text),
			   rule);
	}
	return true;
}

/* A dump lists every key, so one that is off or empty is passed over. */
static bool check_keys(struct rf_kong_setup *kong, const rf_yaml *config, GError **error)
{
	for (size_t i = 0; config && config->kind == RF_YAML_MAP && i < rf_yaml_length(config); i++) {
		const rf_yaml *entry = rf_yaml_at(config, i);
		bool is_on = entry->text ? !RF_ONE_OF(entry->text, "", "0", "false") : rf_yaml_length(entry) > 0;

		if (rf_import_key_is_among(entry, COUNTING_KEYS)) {
			if (!rf_require_variables(kong->config, entry, error))
				return false;
		} else if (is_on && !g_str_has_prefix(entry->key, "redis") &&
			   !rf_import_key_is_among(entry, OTHER_KEYS)) {
			rf_import_note_unknown(kong->import, rf_yaml_place(entry), entry->key);
		}
	}
	return true;
}

bool rf_kong_read_limiter(struct rf_kong_setup *kong, struct rf_kong_plugin *plugin, GError **error)
{
	plugin->windows = rf_config_keep(kong->config, g_array_new(false, false, sizeof(struct rf_applied_limit)),
					 (GDestroyNotify)g_array_unref);
	if (!check_keys(kong, plugin->config, error) ||
	    !(is_advanced(plugin) ? read_windows : read_periods)(kong->config, plugin, error))
		return false;
	if (g_str_equal(rf_kong_identifier(plugin), "credential"))
		rf_config_note(kong->config, rf_yaml_place(plugin->node),
			       "Kong counts each credential apart, but the policy counts a consumer's together");
	return true;
}

const char *rf_kong_identifier(const struct rf_kong_plugin *limiter)
{
	return rf_import_text(limiter->config, is_advanced(limiter) ? "identifier" : "limit_by", "consumer");
}

static bool lists_header(rf_config *config, const rf_yaml *list, const char *header)
{
	const GPtrArray *names = rf_import_texts(config, list);

	for (size_t i = 0; i < names->len; i++)
		if (g_ascii_strcasecmp(names->pdata[i], header) == 0)
			return true;
	return false;
}

/* With hide_credentials, authentication has taken its header out of the request before a limiter reads it. */
static bool is_hidden(const struct rf_kong_request *request, const char *header)
{
	for (size_t i = 0; i < request->plugins->len; i++) {
		const struct rf_kong_plugin *plugin = request->plugins->pdata[i];
		const rf_yaml *names = rf_import_get(plugin->config, "key_names");

		if (rf_import_flag(plugin->config, "hide_credentials", false) &&
		    (names ? lists_header(request->kong->config, names, header)
			   : g_ascii_strcasecmp(header, g_str_has_prefix(plugin->name, "key-auth")
								? "apikey"
								: "authorization") == 0))
			return true;
	}
	return false;
}

/* Authentication also sets headers that name the consumer. */
static const char *header_key(const struct rf_kong_request *request, const char *header)
{
	if (g_regex_match_simple("(?i)^x-consumer-(id|username)$", header, G_REGEX_RAW, 0))
		return rf_probe_attribute(request->probe, RF_USER);
	return is_hidden(request, header)
		       ? NULL
		       : rf_probe_attribute(request->probe, rf_header_attribute(request->kong->config, header));
}

static const char *key_of(const struct rf_kong_request *request, const struct rf_kong_plugin *limiter)
{
	const char *by = rf_kong_identifier(limiter), *key = NULL;

	if (RF_ONE_OF(by, "consumer", "credential"))
		key = rf_probe_attribute(request->probe, RF_USER);
	else if (g_str_equal(by, "header"))
		key = header_key(request, rf_import_text(limiter->config, "header_name", ""));
	else if (g_str_equal(by, "consumer-group"))
		key = request->scopes.names[RF_KONG_GROUP];
	else if (RF_ONE_OF(by, "service", "route"))
		key = !request->route
			      ? by
			      : request->scopes.names[g_str_equal(by, "route") ? RF_KONG_ROUTE : RF_KONG_SERVICE];
	else if (g_str_equal(by, "path") && rf_probe_path(request->probe, rf_yaml_place(limiter->node), RF_PATH_EXACT,
							  rf_import_text(limiter->config, "path", "")))
		key = by;
	return key && *key ? key : rf_probe_attribute(request->probe, RF_ADDRESS);
}

static bool removes_retry_after(const struct rf_kong_request *request)
{
	const struct rf_kong_plugin *transformer = rf_kong_plugin_named(request, "response-transformer");

	return transformer &&
	       lists_header(request->kong->config,
			    rf_import_get(rf_import_get(transformer->config, "remove"), "headers"), "Retry-After");
}

/* The advanced plugin runs first, so the other does not see what it refuses. */
void rf_kong_apply_limiter(const struct rf_kong_request *request, const struct rf_kong_plugin *limiter)
{
	for (size_t i = 0; i < limiter->windows->len; i++) {
		struct rf_applied_limit applied = g_array_index(limiter->windows, struct rf_applied_limit, i);

		applied.key = key_of(request, limiter);
		applied.stage = request->kong->has_advanced && !is_advanced(limiter) ? 2 : 0;
		if (removes_retry_after(request))
			applied.retry_after_us = RF_RETRY_AFTER_NONE;
		rf_probe_apply_limit(request->probe, &applied);
	}
}
