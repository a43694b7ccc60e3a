/*
 * Imports nginx's limit_req and limit_conn. For each probe (gateway/import/probe.h) it picks the limits as nginx does:
 * by server, by location, and then by inheritance.
 */
#include "gateway/nginx/internal.h"
#include "gateway/nginx/variables.h"

#define DEFAULT_STATUS 503

struct nginx {
	struct rf_import *import;
	rf_config *config;
	const struct rf_directive *root, *http;
	rf_nginx_variables *variables;
	GHashTable *zones; /* by a zone's name, the directive that defines it */
	GHashTable *zone_limits; /* by limit_req or limit_conn directive, a struct zone_limit */
	struct rf_nginx_location_cache locations;
	GHashTable *servers; /* by host */
	GPtrArray *server_blocks, *limits, *log_formats, *redirects;
};

struct zone_limit {
	const struct rf_directive *zone;
	struct rf_applied_limit applied;
};

static bool is_limit(const struct rf_directive *directive)
{
	return RF_ONE_OF(directive->words[0], "limit_req", "limit_conn");
}

static bool is_pass_directive(const struct rf_directive *directive)
{
	return g_str_has_suffix(directive->words[0], "_pass");
}

static bool contains(const struct rf_directive *block, bool (*wanted)(const struct rf_directive *directive))
{
	for (size_t i = 0; block->children && i < block->children->len; i++)
		if (wanted(block->children->pdata[i]) || contains(block->children->pdata[i], wanted))
			return true;
	return false;
}

static const char *why_unmodelled(const struct rf_directive *directive)
{
	const char *name = directive->words[0], *last = directive->words[directive->word_count - 1];

	if (g_str_has_suffix(name, "limit_rate") || g_str_has_suffix(name, "load_rate"))
		return g_str_equal(last, "0") ? NULL : "it limits bytes a second, not requests";
	if (g_str_equal(name, "server") && rf_directive_option(directive, "max_conns="))
		return "max_conns caps the connections to one backend";
	if (RF_ONE_OF(name, "queue", "limit_zone", "limit_traffic_rate", "dynamic_limit_req", "rate_limit"))
		return "ratefit has no model of it";
	if ((strstr(name, "_by_lua") || g_str_has_prefix(name, "js_")) && strstr(last, "limit"))
		return "its script may limit requests";
	return NULL;
}

static bool redirects_inside(const struct rf_directive *directive)
{
	const char *last = directive->words[directive->word_count - 1];

	if (rf_directive_is(directive, "rewrite"))
		return directive->word_count > 2 && !g_str_has_prefix(directive->words[2], "http") &&
		       !RF_ONE_OF(last, "redirect", "permanent") &&
		       !(g_str_equal(last, "break") && !rf_directive_is(directive->parent, "server"));
	return rf_directive_is(directive, "try_files") && *last != '=' &&
	       !rf_directive_inherited(directive->parent, "limit_req") &&
	       !rf_directive_inherited(directive->parent, "limit_conn");
}

static bool add_zone(struct nginx *nginx, const struct rf_directive *zone, GError **error)
{
	const char *size = rf_directive_option(zone, "zone=");

	if (!size || zone->word_count < 3)
		return rf_fail_in(error, zone->place, "%s takes a key and zone=NAME:SIZE", zone->words[0]);
	const char *name = rf_config_printf(nginx->config, "%.*s", (int)strcspn(size, ":"), size);
	if (!g_hash_table_insert(nginx->zones, (void *)name, (void *)zone))
		return rf_fail_in(error, zone->place, "the zone %s is defined twice", name);
	rf_import_expect(nginx->import, zone->place);
	return true;
}

static void note_stream_limits(struct nginx *nginx, const struct rf_directive *block)
{
	for (size_t i = 0; block->children && i < block->children->len; i++) {
		const struct rf_directive *directive = block->children->pdata[i];
		if (is_limit(directive))
			rf_config_note(nginx->config, directive->place, "%s is left out: it limits TCP, not HTTP",
				       directive->words[0]);
		note_stream_limits(nginx, directive);
	}
}

static bool collect(struct nginx *nginx, const struct rf_directive *directive, GError **error)
{
	const char *name = directive->words[0], *why = why_unmodelled(directive);

	if (RF_ONE_OF(name, "map", "geo"))
		return rf_nginx_variables_define(nginx->variables, directive, error);
	if (RF_ONE_OF(name, "limit_req_zone", "limit_conn_zone"))
		return add_zone(nginx, directive, error);
	if (RF_ONE_OF(name, "stream", "mail", "types", "split_clients")) {
		note_stream_limits(nginx, directive);
		return true;
	}
	if (why)
		rf_config_note(nginx->config, directive->place, "%s is left out: %s", name, why);
	else if (g_str_equal(name, "http"))
		nginx->http = directive;
	else if (g_str_equal(name, "location") && (!directive->children || directive->word_count < 2))
		return rf_fail_in(error, directive->place, "location takes a path and a block");
	else if (g_str_equal(name, "server") && directive->children)
		g_ptr_array_add(nginx->server_blocks, (void *)directive);
	else if (g_str_equal(name, "log_format") && directive->word_count > 2)
		g_ptr_array_add(nginx->log_formats, (void *)directive);
	else if (is_limit(directive))
		g_ptr_array_add(nginx->limits, (void *)directive);
	else if (redirects_inside(directive))
		g_ptr_array_add(nginx->redirects, (void *)directive);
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

static bool read_request_rule(const struct rf_directive *limit, struct zone_limit *zone_limit, GError **error)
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

static bool add_zone_limit(struct nginx *nginx, const struct rf_directive *limit, GError **error)
{
	struct zone_limit *zone_limit = rf_config_new0(nginx->config, struct zone_limit);
	bool requests = rf_directive_is(limit, "limit_req");
	const char *name = requests ? rf_directive_option(limit, "zone=") : limit->words[1];

	*zone_limit = (struct zone_limit){ name ? g_hash_table_lookup(nginx->zones, name) : NULL,
					   { limit->place, name, .rule = rf_rule_of(&rf_nginx_conn) } };
	if (!zone_limit->zone || !g_str_has_prefix(zone_limit->zone->words[0], limit->words[0]))
		return rf_fail_in(
			error, limit->place,
			"no %s_zone defines the zone '%s' (import the main nginx.conf, or the output of nginx -T)",
			limit->words[0], name ? name : "");
	g_hash_table_insert(nginx->zone_limits, (void *)limit, zone_limit);
	rf_import_expect(nginx->import, limit->place);
	if (strstr(zone_limit->zone->words[1], "request_uri"))
		rf_config_note(nginx->config, zone_limit->zone->place,
			       "the policy counts by path where this key has the query too, so it refuses more");
	if (requests)
		return read_request_rule(limit, zone_limit, error);
	return rf_config_number(limit->words[2], 1, UINT16_MAX, &zone_limit->applied.rule.max) ||
	       rf_fail_in(error, limit->place, "limit_conn takes a zone and a number from 1 to 65535");
}

/* Puts the likeliest servers to import first: those that limit, then those that proxy, then the others. */
static int compare_servers(const void *a, const void *b)
{
	const struct rf_directive *one = *(void *const *)a, *other = *(void *const *)b;

	return 2 * (contains(other, is_limit) - contains(one, is_limit)) + contains(other, is_pass_directive) -
	       contains(one, is_pass_directive);
}

/*
 * Each server is known by its first name. If that is taken, its port is added, and then its index. One with no name is
 * known by its port.
 */
static void name_servers(struct nginx *nginx)
{
	g_ptr_array_sort(nginx->server_blocks, compare_servers);
	for (size_t i = 0; i < nginx->server_blocks->len; i++) {
		const struct rf_directive *server = nginx->server_blocks->pdata[i];
		const char *listen = rf_directive_argument(rf_directive_child(server, "listen"), "80");
		const char *name = rf_directive_argument(rf_directive_child(server, "server_name"), listen),
			   *host = name;

		if (rf_directive_child(server, "return"))
			continue;
		if (g_hash_table_contains(nginx->servers, host))
			host = rf_config_printf(nginx->config, "%s:%s", name, listen);
		if (g_hash_table_contains(nginx->servers, host))
			host = rf_config_printf(nginx->config, "%s:%s:%zu", name, listen, i);
		g_hash_table_insert(nginx->servers, (void *)host, (void *)server);
		rf_import_add_host(nginx->import, host);
	}
}

/* Makes --host find its server by any of that server's names. */
static bool find_host(struct nginx *nginx, const char *host, GError **error)
{
	for (size_t i = 0; i < nginx->server_blocks->len && !g_hash_table_contains(nginx->servers, host); i++) {
		const struct rf_directive *server = nginx->server_blocks->pdata[i];
		const struct rf_directive *names = rf_directive_child(server, "server_name");
		if (!names || rf_directive_child(server, "return") || !g_strv_contains(names->words + 1, host))
			continue;
		g_hash_table_insert(nginx->servers, (void *)host, (void *)server);
		rf_import_add_host(nginx->import, host);
	}
	return g_hash_table_contains(nginx->servers, host) ||
	       rf_fail_in(error, nginx->root->place, "no server is named %s (leave --host out to list them)", host);
}

/* `return` and `internal` answer before any limit runs. An `if` counts only where it tests the method or the path. */
static bool responds_before_limits(struct nginx *nginx, const struct rf_directive *block)
{
	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *directive = block->children->pdata[i];

		if (RF_ONE_OF(directive->words[0], "return", "internal"))
			return true;
		if (rf_directive_is(directive, "if") && rf_directive_child(directive, "return") &&
		    RF_ONE_OF(rf_directive_argument(directive, ""), "($request_method", "($uri") &&
		    rf_nginx_variables_test(nginx->variables, directive))
			return true;
	}
	return false;
}

static const char *setting(struct nginx *nginx, const struct rf_directive *block, const char *limit, const char *suffix)
{
	return rf_directive_argument(
		rf_directive_inherited(block, rf_config_printf(nginx->config, "%s_%s", limit, suffix)), "");
}

static const struct rf_directive *chosen_server(const struct nginx *nginx)
{
	const struct rf_directive *server = g_hash_table_lookup(nginx->servers, nginx->import->host);

	return server ? server : nginx->http;
}

/* The status that the named location returns, or NULL. */
static const char *returned_by(const struct rf_directive *server, const char *name)
{
	for (size_t i = 0; i < server->children->len; i++) {
		const struct rf_directive *location = server->children->pdata[i];
		if (rf_directive_is(location, "location") && g_str_equal(location->words[1], name))
			return rf_directive_argument(rf_directive_child(location, "return"), NULL);
	}
	return NULL;
}

/* `error_page 503 =429 /slow` and `error_page 503 = @slow` change the status that the client and the log get. */
static int refusal_status(struct nginx *nginx, const struct rf_directive *block, const char *name)
{
	const struct rf_directive *first = rf_directive_inherited(block, "error_page");
	const char *given = setting(nginx, block, name, "status");
	int64_t status = DEFAULT_STATUS;
	rf_config_number(given, 400, 599, &status);
	for (size_t i = 0; first && i < first->parent->children->len; i++) {
		const struct rf_directive *page = first->parent->children->pdata[i];
		const char *sent = rf_directive_is(page, "error_page") ? rf_directive_option(page, "=") : NULL;
		if (!sent || !rf_directive_after(page, *given ? given : G_STRINGIFY(DEFAULT_STATUS)))
			continue;
		rf_config_number(*sent ? sent : returned_by(chosen_server(nginx), page->words[page->word_count - 1]),
				 400, 599, &status);
		break;
	}
	return (int)status;
}

static void note_unlogged(struct nginx *nginx, const struct rf_directive *block)
{
	const struct rf_directive *log = rf_directive_inherited(block, "access_log");

	if (g_str_equal(rf_directive_argument(log, ""), "off"))
		rf_config_note(nginx->config, log->place,
			       "requests here use up a limit but are not logged, so a replay cannot see them");
}

static void apply_limits(struct nginx *nginx, rf_probe *probe, const struct rf_directive *block, const char *name)
{
	const struct rf_directive *first = rf_directive_inherited(block, name);

	for (size_t i = 0; first && i < first->parent->children->len; i++) {
		const struct rf_directive *limit = first->parent->children->pdata[i];
		const struct zone_limit *zone_limit = g_hash_table_lookup(nginx->zone_limits, limit);
		if (!zone_limit || !rf_directive_is(limit, name))
			continue;
		struct rf_applied_limit applied = zone_limit->applied;
		applied.key = rf_nginx_variables_expand(nginx->variables, zone_limit->zone->words[1]);
		applied.status = refusal_status(nginx, block, name);
		applied.dry_run = g_ascii_strcasecmp(setting(nginx, block, name, "dry_run"), "on") == 0;
		if (*applied.key) {
			rf_probe_apply_limit(probe, &applied);
			rf_probe_mark_reached(probe, zone_limit->zone->place);
			note_unlogged(nginx, block);
		}
	}
}

static void decide(void *context, rf_probe *probe)
{
	struct nginx *nginx = context;
	const struct rf_directive *server = chosen_server(nginx), *block = server;

	rf_nginx_locate(&nginx->locations, probe, &block);
	rf_nginx_variables_begin(nginx->variables, probe, block);
	if (responds_before_limits(nginx, server) || responds_before_limits(nginx, block))
		return;
	apply_limits(nginx, probe, block, "limit_req");
	apply_limits(nginx, probe, block, "limit_conn");
}

static void note_redirects(struct nginx *nginx, const struct rf_directive *server)
{
	bool by_location = false;

	for (size_t i = 0; i < nginx->limits->len; i++) {
		const struct rf_directive *limit = nginx->limits->pdata[i];
		by_location |= limit->parent != server && rf_directive_within(limit, server);
	}
	for (size_t i = 0; by_location && i < nginx->redirects->len; i++) {
		const struct rf_directive *redirect = nginx->redirects->pdata[i];
		if (rf_directive_within(redirect, server))
			rf_config_note(nginx->config, redirect->place,
				       "%s can move a request to a location with other limits; the policy goes by the "
				       "path that was asked for",
				       redirect->words[0]);
	}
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

static GHashTable *table_by_pointer(rf_config *config)
{
	return rf_config_keep(config, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

bool rf_nginx_import(struct rf_import *import, GError **error)
{
	rf_config *config = import->config;
	const struct rf_directive *root = rf_nginx_parse(config, import->request->paths, error);
	struct nginx nginx = {
		import,
		config,
		root,
		.http = root,
		.variables = rf_nginx_variables_new(config),
		.zones = rf_config_table(config),
		.zone_limits = table_by_pointer(config),
		.locations = { config, table_by_pointer(config) },
		.servers = rf_config_table(config),
		.server_blocks = rf_config_list(config),
		.limits = rf_config_list(config),
		.log_formats = rf_config_list(config),
		.redirects = rf_config_list(config),
	};
	const char *host = import->request->host;

	/* A shadow that is imported by itself is read as the dry run that it is. */
	if (root && contains(root, is_users_server) && contains(root, is_shadow_server))
		remove_shadow(root);
	if (!root || !collect(&nginx, root, error))
		return false;
	if (!nginx.http->children)
		return rf_fail_in(error, nginx.http->place, "http takes a block");
	for (size_t i = 0; i < nginx.limits->len; i++)
		if (!add_zone_limit(&nginx, nginx.limits->pdata[i], error))
			return false;
	name_servers(&nginx);
	if (host && !find_host(&nginx, host, error))
		return false;
	import->missing = RF_MISSING_UNLIMITED;
	if (!rf_explore(import, decide, &nginx, error))
		return false;
	note_redirects(&nginx, chosen_server(&nginx));
	rf_nginx_describe_log(import, chosen_server(&nginx), nginx.limits, nginx.log_formats);
	return true;
}
