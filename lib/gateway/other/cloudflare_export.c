/*
 * Exports a policy as Cloudflare's rate limiting rules: the JSON of the entry point ruleset for the phase
 * http_ratelimit.
 */
#include "gateway/config/networks.h"
#include "gateway/export/routes.h"

#include <cJSON.h>

#define MOST_EXPRESSION_BYTES 4096
#define LEAST_STATUS 400
#define MOST_STATUS 499

static const struct {
	const char *name;
	guint most_rules;
} plans[] = { { "Free", 1 }, { "Pro", 2 }, { "Business", 5 }, { "Enterprise", 100 } };

static const int64_t periods_s[] = { 10, 60, 120, 300, 600, 3600 };
static const int64_t timeouts_s[] = { 0, 10, 60, 120, 300, 600, 3600, 86400 };

/* The first of the choices that is long enough, or else the longest. */
static int64_t allowed_us(const int64_t *choices_s, size_t count, int64_t wanted_us)
{
	size_t i = 0;

	while (i + 1 < count && choices_s[i] * RF_SECOND_US < wanted_us)
		i++;
	return choices_s[i] * RF_SECOND_US;
}

/* Cloudflare does not document how it counts. It is commonly described as two weighted windows. */
struct rf_rule rf_cloudflare_bucket(struct rf_rate rate, int64_t capacity)
{
	int64_t period_us = allowed_us(periods_s, G_N_ELEMENTS(periods_s), rf_refill_us(rate, capacity));

	return rf_bucket_rule(&rf_sliding_counter,
			      (struct rf_rate){ MAX(capacity, rf_count_in(rate, period_us)), period_us }, 0);
}

static const char *method_condition(rf_config *config, const char *method)
{
	return rf_config_printf(config, "(http.request.method eq %s)", rf_c_string(config, method));
}

/* A regex goes in a raw string, whose fence must be longer than any run of # in it. */
static const char *path_condition(rf_config *config, const struct rf_path_test *test)
{
	const char *fence = "#";

	if (test->kind == RF_PATH_PREFIX)
		return rf_config_printf(config, "starts_with(http.request.uri.path, %s)",
					rf_c_string(config, test->text));
	if (test->kind == RF_PATH_EXACT)
		return rf_config_printf(config, "(http.request.uri.path eq %s)", rf_c_string(config, test->text));
	while (strstr(test->text, fence))
		fence = rf_config_printf(config, "%s#", fence);
	return rf_config_printf(config, "(http.request.uri.path matches r%s\"%s\"%s)", fence, test->text, fence);
}

/*
 * The operator ignores case. It refuses two stars in a row, and takes a backslash as an escape. On the ports other than
 * 80 and 443 that Cloudflare serves, the field can end in the port.
 */
static const char *host_condition(rf_config *config, const char *host)
{
	g_autoptr(GString) pattern = g_string_new(host);

	g_string_replace(pattern, "\\", "\\\\", 0);
	while (g_string_replace(pattern, "**", "*", 0))
		continue;
	return rf_config_printf(config, "(http.host wildcard %s or http.host wildcard %s)",
				rf_c_string(config, pattern->str),
				rf_c_string(config, rf_config_printf(config, "%s:*", pattern->str)));
}

static const char *networks_condition(rf_config *config, const rf_caller_list *caller_list, const char *negation)
{
	g_autoptr(GString) set = g_string_new(NULL);

	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++)
		g_string_append_printf(set, "%s%s", i ? " " : "", rf_caller_list_name(caller_list, i));
	return caller_list ? rf_config_printf(config, "%s(ip.src in {%s})", negation, set->str) : NULL;
}

static const char *callers_condition(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const char *header = rf_export_header(export);
	bool by_default = rf_export_applies_by_default(export, exported);
	const GPtrArray *listed = rf_export_listed_callers(export, exported);
	g_autoptr(GString) set = g_string_new(NULL);

	for (size_t i = 0; i < listed->len; i++) {
		const char *caller = listed->pdata[i];
		if (header || rf_network_bits(export->config, caller))
			g_string_append_printf(set, "%s%s", set->len ? " " : "",
					       header ? rf_c_string(export->config, caller) : caller);
	}
	if (set->len == 0)
		return by_default ? NULL : "false";
	if (header)
		return rf_config_printf(export->config, "%sany(http.request.headers[\"%s\"][*] in {%s})",
					by_default ? "not " : "", header, set->str);
	return rf_config_printf(export->config, "%s(ip.src in {%s})", by_default ? "not " : "", set->str);
}

static const char *expression_of(struct rf_export *export, const struct rf_exported_limit *exported)
{
	static const struct rf_condition_syntax syntax = { " and ",	     " or ",	     "not ",
							   method_condition, path_condition, host_condition };
	g_autofree bool *chosen = g_new(bool, export->routes->len + 1);
	g_autoptr(GPtrArray) terms = g_ptr_array_new();

	for (size_t route = 0; route <= export->routes->len; route++)
		chosen[route] = rf_export_covers(export, exported, route);
	const char *where = rf_routes_condition(export, chosen, &syntax);
	g_ptr_array_add(terms, (void *)(where || chosen[0] ? where : "false"));
	g_ptr_array_add(terms, (void *)callers_condition(export, exported));
	g_ptr_array_add(terms, (void *)networks_condition(export->config, exported->limit->exempt, "not "));
	g_ptr_array_add(terms, (void *)networks_condition(export->config, exported->limit->only, ""));
	const char *expression = rf_join_conditions(export->config, terms, syntax.both);
	return expression ? expression : "true";
}

/* Cloudflare works out its own Retry-After, which no setting changes. */
static void adjust_refusal(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	int status = rf_limit_status_seen(exported->written);

	if (status < LEAST_STATUS || status > MOST_STATUS) {
		rf_export_note(export, exported,
			       "it refuses with 429 in place of %d: Cloudflare answers with 400 to 499",
			       exported->written->status);
		limit->status = RF_TOO_MANY_REQUESTS;
	}
	if (exported->written->retry_after_us != RF_RETRY_AFTER_EXACT)
		rf_export_note(export, exported, "its retry_after is left out: Cloudflare always sends its own wait");
	limit->retry_after_us = RF_RETRY_AFTER_EXACT;
}

static void note_rule_count(struct rf_export *export)
{
	guint count = export->limits->len;
	size_t plan = 0;

	while (plan < G_N_ELEMENTS(plans) && plans[plan].most_rules < count)
		plan++;
	if (plan == G_N_ELEMENTS(plans))
		rf_export_note(export, NULL,
			       "%s are more than the %u that Cloudflare's %s plan allows (use fewer overrides, or ask "
			       "Cloudflare for more)",
			       rf_counted(count, "rule").text, plans[plan - 1].most_rules, plans[plan - 1].name);
	else if (plan > 0)
		rf_export_note(export, NULL, "%s need at least Cloudflare's %s plan, which allows %u in a zone",
			       rf_counted(count, "rule").text, plans[plan].name, plans[plan].most_rules);
}

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		struct rf_rule *rule = &exported->limit->rule;

		rule->ban_us = allowed_us(timeouts_s, G_N_ELEMENTS(timeouts_s),
					  rule->ban_us ? MAX(rule->ban_us, rule->rate.period_us) : 0);
		/* A zone has few rules to spare for a tier that nobody is on. */
		if (g_strcmp0(callers_condition(export, exported), "false") == 0)
			rf_export_remove(export, exported);
		else if (strlen(expression_of(export, exported)) > MOST_EXPRESSION_BYTES)
			rf_export_leave_out(export, exported,
					    "takes expressions of up to 4,096 characters, too few for these callers");
		else
			adjust_refusal(export, exported);
	}
	note_rule_count(export);
	rf_export_note(export, NULL,
		       "each Cloudflare data centre counts for itself, and a timeout of 0 needs the Enterprise plan");
	if (rf_export_header(export))
		rf_export_note(
			export, NULL,
			"counting by a header needs Advanced Rate Limiting, and requests without it share one counter");
}

static void add_custom_response(cJSON *rule, int status)
{
	cJSON *response = cJSON_AddObjectToObject(cJSON_AddObjectToObject(rule, "action_parameters"), "response");

	cJSON_AddNumberToObject(response, "status_code", status);
	cJSON_AddStringToObject(response, "content", "Too many requests.");
	cJSON_AddStringToObject(response, "content_type", "text/plain");
}

static void add_rule(struct rf_export *export, cJSON *rules, const struct rf_exported_limit *exported)
{
	const rf_limit *limit = exported->limit;
	const char *header = rf_counts_by(limit, "caller") ? rf_export_header(export) : NULL;
	const char *characteristics[] = {
		"cf.colo.id",
		header ? rf_config_printf(export->config, "http.request.headers[\"%s\"]", header) : "ip.src"
	};
	int64_t period_s = limit->rule.rate.period_us / RF_SECOND_US, timeout_s = limit->rule.ban_us / RF_SECOND_US;
	cJSON *rule = cJSON_CreateObject();

	cJSON_AddItemToArray(rules, rule);
	cJSON_AddStringToObject(
		rule, "description",
		rf_config_printf(export->config, "ratefit%s: %s", limit->dry_run ? " shadow" : "", exported->id));
	cJSON_AddStringToObject(rule, "expression", expression_of(export, exported));
	cJSON_AddStringToObject(rule, "action", limit->dry_run ? "log" : "block");
	if (!limit->dry_run && rf_refusal_status(limit) != RF_TOO_MANY_REQUESTS)
		add_custom_response(rule, limit->status);
	cJSON *settings = cJSON_AddObjectToObject(rule, "ratelimit");
	cJSON_AddItemToObject(settings, "characteristics",
			      cJSON_CreateStringArray(characteristics, rf_limit_is_per(limit, "all") ? 1 : 2));
	cJSON_AddNumberToObject(settings, "period", (double)period_s);
	cJSON_AddNumberToObject(settings, "requests_per_period", (double)limit->rule.rate.count);
	cJSON_AddNumberToObject(settings, "mitigation_timeout", (double)timeout_s);
}

static bool write_rules(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	cJSON *ruleset = cJSON_CreateObject();

	/*
	 * A PUT would replace the rules in force. Cloudflare refuses a body with an unknown field, so this field
	 * prevents one.
	 */
	if (export->shadow)
		cJSON_AddStringToObject(
			ruleset, "how_to_add",
			"POST each of these rules to /zones/ZONE_ID/rulesets/RULESET_ID/rules, which adds it "
			"after your own. Never PUT them as the ruleset: that deletes the rules in force.");
	cJSON *rules = cJSON_AddArrayToObject(ruleset, "rules");
	for (size_t i = 0; i < export->limits->len; i++)
		add_rule(export, rules, export->limits->pdata[i]);
	char *text = cJSON_Print(ruleset);
	rf_export_print(export, "%s\n", text);
	cJSON_free(text);
	cJSON_Delete(ruleset);
	return true;
}

const struct rf_exporter rf_cloudflare_exporter = {
	.can = RF_KEY_HEADER | RF_KEY_ADDRESS | RF_LISTS_HEADER | RF_LISTS_ADDRESS | RF_CAN_ROUTE | RF_CAN_ROUTE_HOSTS |
	       RF_CAN_NETWORKS | RF_CAN_COUNT_ALL | RF_CAN_SPAN_TIERS | RF_CAN_BAN | RF_CAN_SHADOW | RF_CAN_DRY_RUN_ONE,
	.default_key = RF_HEADER "x-api-key",
	.adjust_limits = adjust_limits,
	.write = write_rules,
};
