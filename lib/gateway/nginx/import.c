/* Imports nginx's limit_req and limit_conn. */
#include "gateway/export/rules.h"
#include "gateway/nginx/importer.h"

static bool add_zone(struct rf_nginx *nginx, const struct rf_directive *zone, GError **error)
{
	const char *size = rf_directive_option(zone, "zone=");

	if (!size || zone->word_count < 3)
		return rf_fail_in(error, zone->place, "%s takes a key and zone=NAME:SIZE", zone->words[0]);
	const char *name = rf_config_printf(nginx->config, "%.*s", (int)strcspn(size, ":"), size);
	if (!g_hash_table_insert(nginx->zones, (void *)name, (void *)zone))
		return rf_fail_in(error, zone->place, "the zone %s is defined twice", name);
	return true;
}

static void note_stream_limits(struct rf_nginx *nginx, const struct rf_directive *block)
{
	for (size_t i = 0; block->children && i < block->children->len; i++) {
		const struct rf_directive *directive = block->children->pdata[i];
		if (rf_nginx_is_limit(directive))
			rf_import_leave_out(nginx->import, directive->place, "%s is left out: it limits TCP, not HTTP",
					    directive->words[0]);
		note_stream_limits(nginx, directive);
	}
}

static bool collect(struct rf_nginx *nginx, const struct rf_directive *directive, GError **error)
{
	const char *name = directive->words[0];

	if (RF_ONE_OF(name, "map", "geo", "auth_request_set"))
		return rf_nginx_variables_define(nginx->variables, directive, error);
	if (RF_ONE_OF(name, "limit_req_zone", "limit_conn_zone"))
		return add_zone(nginx, directive, error);
	if (RF_ONE_OF(name, "stream", "mail", "types", "split_clients")) {
		note_stream_limits(nginx, directive);
		return true;
	}
	rf_nginx_note_unmodelled(nginx, directive);
	if (g_str_equal(name, "http"))
		nginx->http = directive;
	else if (g_str_equal(name, "location") && (!directive->children || directive->word_count < 2))
		return rf_fail_in(error, directive->place, "location takes a path and a block");
	else if (g_str_equal(name, "server") && directive->children)
		g_ptr_array_add(nginx->servers, (void *)directive);
	else if (g_str_equal(name, "log_format") && directive->word_count > 2)
		g_ptr_array_add(nginx->log_formats, (void *)directive);
	else if (rf_nginx_is_limit(directive))
		g_ptr_array_add(nginx->limits, (void *)directive);
	for (size_t i = 0; directive->children && i < directive->children->len; i++)
		if (!collect(nginx, directive->children->pdata[i], error))
			return false;
	return true;
}

static bool read_rate(const struct rf_directive *zone, struct rf_rate *rate, GError **error)
{
	const char *text = rf_directive_option(zone, "rate=");
	g_autofree char *count = g_strdup(text ? text : "1");

	rate->period_us = g_str_has_suffix(count, "r/m") ? RF_MINUTE_US : RF_SECOND_US;
	if (g_str_has_suffix(count, "r/m") || g_str_has_suffix(count, "r/s"))
		count[strlen(count) - strlen("r/s")] = '\0';
	return rf_config_number(count, 1, RF_MOST_COUNT, &rate->count) ||
	       rf_fail_in(error, zone->place, "nginx takes no rate=%s (write a whole number, then r/s or r/m)", text);
}

static bool read_option(const struct rf_directive *limit, const char *prefix, int64_t *number, GError **error)
{
	const char *text = rf_directive_option(limit, prefix);

	return !text || rf_config_number(text, 1, RF_MOST_COUNT, number) ||
	       rf_fail_in(error, limit->place, "nginx takes no %s%s (write a whole number from 1)", prefix, text);
}

static bool read_request_rule(const struct rf_directive *limit, struct rf_nginx_limit *zone_limit, GError **error)
{
	struct rf_rule *rule = &zone_limit->applied.rule;

	*rule = rf_rule_of(&rf_nginx);
	rule->burst = 0;
	rule->delay = rf_directive_option(limit, "nodelay") ? RF_NODELAY : 0;
	for (size_t i = 1; i < limit->word_count; i++)
		if (!g_regex_match_simple("^(zone=|burst=|delay=|nodelay$)", limit->words[i], G_REGEX_RAW, 0))
			return rf_fail_in(error, limit->place,
					  "limit_req takes no `%s` (only zone=, burst=, delay= and nodelay)",
					  limit->words[i]);
	return read_rate(zone_limit->zone, &rule->rate, error) && read_option(limit, "burst=", &rule->burst, error) &&
	       read_option(limit, "delay=", &rule->delay, error);
}

static bool add_zone_limit(struct rf_nginx *nginx, const struct rf_directive *limit, GError **error)
{
	struct rf_nginx_limit *zone_limit = rf_config_new0(nginx->config, struct rf_nginx_limit);
	bool requests = rf_directive_is(limit, "limit_req");
	const char *name = requests ? rf_directive_option(limit, "zone=") : limit->words[1];

	*zone_limit =
		(struct rf_nginx_limit){ name ? g_hash_table_lookup(nginx->zones, name) : NULL,
					 { limit->place, name, .rule = rf_rule_of(&rf_nginx_conn), .origin = limit } };
	if (!zone_limit->zone || !g_str_has_prefix(zone_limit->zone->words[0], limit->words[0]))
		return rf_fail_in(
			error, limit->place,
			"no %s_zone defines the zone '%s' (import the main nginx.conf, or the output of nginx -T)",
			limit->words[0], name ? name : "");
	g_hash_table_insert(nginx->zone_limits, (void *)limit, zone_limit);
	for (size_t i = 0; limit->parent->children->pdata[i] != limit; i++) {
		const struct rf_nginx_limit *earlier =
			g_hash_table_lookup(nginx->zone_limits, limit->parent->children->pdata[i]);
		if (earlier && earlier->zone == zone_limit->zone)
			return rf_fail_in(error, limit->place, "this block uses the zone %s twice, which nginx refuses",
					  name);
	}
	/* A zone whose key is always empty only keeps a block from inheriting limits. */
	if (*zone_limit->zone->words[1]) {
		rf_import_expect(nginx->import, limit->place);
		rf_import_expect(nginx->import, zone_limit->zone->place);
	}
	if (strstr(zone_limit->zone->words[1], "request_uri"))
		rf_config_note(nginx->config, zone_limit->zone->place,
			       "the policy counts by path where this key has the query too, so it refuses more");
	if (requests)
		return read_request_rule(limit, zone_limit, error);
	return rf_config_number(limit->words[2], 1, UINT16_MAX, &zone_limit->applied.rule.max) ||
	       rf_fail_in(error, limit->place, "limit_conn takes a zone and a number from 1 to 65535");
}

static void apply_limits(struct rf_nginx *nginx, rf_probe *probe, const char *kind)
{
	const struct rf_directive *block = rf_nginx_limiting_block(nginx, probe, kind);

	if (block && nginx->import->request->finds_reach)
		rf_probe_apply_limit(
			probe, &(struct rf_applied_limit){ block->place, "reach", "",
							   rf_plain_bucket((struct rf_rate){ 1, RF_SECOND_US }, 1) });
	if (!block || nginx->import->request->finds_reach)
		return;
	g_autoptr(GPtrArray) limits = rf_directives_inherited(block, kind);
	const struct rf_directive *dry_run =
		rf_directive_inherited(block, rf_config_printf(nginx->config, "%s_dry_run", kind));
	g_autoptr(GPtrArray) keys = g_ptr_array_new();
	struct rf_applied_limit refusal = { 0 };

	for (size_t i = 0; i < limits->len; i++) {
		const struct rf_nginx_limit *limit = g_hash_table_lookup(nginx->zone_limits, limits->pdata[i]);
		g_ptr_array_add(keys, (void *)rf_nginx_variables_expand(nginx->variables, limit->zone->place,
									limit->zone->words[1]));
	}
	rf_nginx_describe_refusal(nginx, probe, block, kind, &refusal);
	for (size_t i = 0; i < limits->len; i++) {
		const struct rf_nginx_limit *limit = g_hash_table_lookup(nginx->zone_limits, limits->pdata[i]);
		struct rf_applied_limit applied = limit->applied;

		applied.key = keys->pdata[i];
		applied.status = refusal.status;
		applied.retry_after_us = refusal.retry_after_us;
		applied.dry_run = g_ascii_strcasecmp(rf_directive_argument(dry_run, ""), "on") == 0;
		if (*applied.key) {
			rf_probe_apply_limit(probe, &applied);
			rf_probe_mark_reached(probe, limit->zone->place);
		}
	}
	if (rf_probe_is_final(probe))
		rf_nginx_note_unlogged(nginx, block);
}

static void decide(void *context, rf_probe *probe)
{
	static const char *const kinds[] = { "limit_req", "limit_conn" };
	struct rf_nginx *nginx = context;
	const struct rf_site *site = nginx->import->site;
	const struct rf_directive *names = rf_directive_child(rf_nginx_server_of(nginx, site), "server_name");

	for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
		rf_nginx_variables_begin(
			nginx->variables, probe,
			(struct rf_nginx_server_facts){ rf_directive_argument(names, ""), site->listener,
							rf_list_has(nginx->tls_ports, site->listener) });
		apply_limits(nginx, probe, kinds[k]);
		if (rf_probe_is_final(probe))
			rf_nginx_variables_report(nginx->variables, nginx->logged_variables);
	}
}

static void remark_on_unused_zones(struct rf_nginx *nginx, const struct rf_directive *block)
{
	g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < nginx->limits->len; i++)
		g_hash_table_add(used, (void *)((const struct rf_nginx_limit *)g_hash_table_lookup(
							nginx->zone_limits, nginx->limits->pdata[i]))
					       ->zone);
	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *zone = block->children->pdata[i];
		if (RF_ONE_OF(zone->words[0], "limit_req_zone", "limit_conn_zone") &&
		    !g_hash_table_contains(used, zone))
			rf_config_remark(nginx->config, zone->place, "no limit uses this zone");
	}
}

/* A backend can send a request to such a location, with X-Accel-Redirect. */
static bool is_internal(const struct rf_directive *directive)
{
	return rf_directive_is(directive, "internal") && rf_directive_contains(directive->parent, rf_nginx_is_limit);
}

static bool is_shadow_server(const struct rf_directive *directive)
{
	const struct rf_directive *log =
		rf_directive_is(directive, "server") ? rf_directive_child(directive, "access_log") : NULL;

	return log && g_strv_contains(log->words, RF_NGINX_SHADOW_NAME);
}

static bool is_users_server(const struct rf_directive *directive)
{
	return rf_directive_is(directive, "server") && directive->children && !is_shadow_server(directive);
}

/* Removes the dry run that `export --shadow` added, since it limits nobody. */
static void remove_shadow(const struct rf_directive *block)
{
	for (guint i = block->children ? block->children->len : 0; i-- > 0;) {
		const struct rf_directive *child = block->children->pdata[i];
		bool ours = is_shadow_server(child) || rf_directive_option(child, "zone=" RF_NGINX_SHADOW_NAME);

		for (size_t w = 1; w < child->word_count; w++)
			ours |= g_str_has_prefix(child->words[w], RF_NGINX_SHADOW_PATH);
		if (ours)
			g_ptr_array_remove_index(block->children, i);
		else
			remove_shadow(child);
	}
}

bool rf_nginx_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	const struct rf_directive *root = rf_nginx_parse(config, import->request->paths, error);
	struct rf_nginx *nginx = import->parsed = rf_config_new0(config, struct rf_nginx);

	*nginx = (struct rf_nginx){
		import,
		config,
		root,
		.http = root,
		.variables = rf_nginx_variables_new(config),
		.tests = rf_path_cases_new(config),
		.zones = rf_config_table(config),
		.zone_limits = rf_config_pointer_table(config),
		.locations = rf_config_pointer_table(config),
		.site_servers = rf_config_pointer_table(config),
		.passed_blocks = rf_config_pointer_table(config),
		.servers = rf_config_list(config),
		.limits = rf_config_list(config),
		.log_formats = rf_config_list(config),
		.tls_ports = rf_config_list(config),
		.refusal_pages = rf_config_pointer_table(config),
		.has_shadow = root && rf_directive_contains(root, is_shadow_server),
	};
	/* A shadow that is imported by itself is read as the dry run that it is. */
	if (nginx->has_shadow && rf_directive_contains(root, is_users_server))
		remove_shadow(root);
	if (!root || !collect(nginx, root, error))
		return false;
	if (!nginx->http->children)
		return rf_fail_in(error, nginx->http->place, "http takes a block");
	for (size_t i = 0; i < nginx->limits->len; i++)
		if (!add_zone_limit(nginx, nginx->limits->pdata[i], error))
			return false;
	const struct rf_directive *server = rf_nginx_main_server(nginx, error);
	if (!server)
		return false;
	rf_nginx_choose_log(nginx, server);
	import->finds_every_limit = !rf_directive_contains(root, is_internal);
	rf_nginx_add_sites(nginx);
	import->missing = RF_MISSING_UNLIMITED;
	import->normalizes_paths = true;
	if (!rf_explore(import, decide, nginx, error))
		return false;
	if (g_hash_table_size(nginx->passed_blocks))
		rf_nginx_note_unknown(nginx, nginx->http);
	remark_on_unused_zones(nginx, nginx->http);
	rf_nginx_describe_log(nginx);
	return true;
}
