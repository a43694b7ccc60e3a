/* Lists the keywords and actions that are known to change no limit's figures, and reports all others. */
#include "gateway/haproxy/rules.h"

/* Those that the importer reads itself are here too. */
static const char *const keywords[] = { "acl",
					"backlog",
					"balance",
					"bind",
					"bind-process",
					"capture",
					"clitcpka-cnt",
					"clitcpka-idle",
					"clitcpka-intvl",
					"compression",
					"cookie",
					"declare",
					"default-server",
					"default_backend",
					"description",
					"disabled",
					"dispatch",
					"email-alert",
					"enabled",
					"error-log-format",
					"errorfile",
					"errorfiles",
					"errorloc",
					"errorloc302",
					"errorloc303",
					"external-check",
					"force-persist",
					"fullconn",
					"grace",
					"guid",
					"hash-balance-factor",
					"hash-type",
					"http-after-response",
					"http-check",
					"http-error",
					"http-request",
					"http-response",
					"http-reuse",
					"http-send-name-header",
					"id",
					"ignore-persist",
					"load-server-state-from-file",
					"log",
					"log-format",
					"log-format-sd",
					"log-tag",
					"max-keep-alive-queue",
					"max-session-srv-conns",
					"maxconn",
					"mode",
					"monitor",
					"monitor-uri",
					"persist",
					"rate-limit",
					"redirect",
					"retries",
					"retry-on",
					"server",
					"server-state-file-name",
					"server-template",
					"source",
					"srvtcpka-cnt",
					"srvtcpka-idle",
					"srvtcpka-intvl",
					"stats",
					"stick",
					"stick-table",
					"tcp-check",
					"tcp-request",
					"tcp-response",
					"timeout",
					"transparent",
					"unique-id-format",
					"unique-id-header",
					"use-fcgi-app",
					"use-server",
					"use_backend",
					NULL };

static const char *const options[] = { "abortonclose",
				       "accept-invalid-http-request",
				       "accept-invalid-http-response",
				       "accept-unsafe-violations-in-http-request",
				       "accept-unsafe-violations-in-http-response",
				       "allbackups",
				       "checkcache",
				       "clitcpka",
				       "contstats",
				       "disable-h2-upgrade",
				       "dontlog-normal",
				       "dontlognull",
				       "external-check",
				       "forceclose",
				       "forwarded",
				       "forwardfor",
				       "h1-case-adjust-bogus-client",
				       "h1-case-adjust-bogus-server",
				       "http-buffer-request",
				       "http-ignore-probes",
				       "http-keep-alive",
				       "http-no-delay",
				       "http-pretend-keepalive",
				       "http-restrict-req-hdr-names",
				       "http-server-close",
				       "http-use-htx",
				       "http-use-proxy-header",
				       "httpchk",
				       "httpclose",
				       "httplog",
				       "httpslog",
				       "idle-close-on-response",
				       "independent-streams",
				       "ldap-check",
				       "log-health-checks",
				       "log-separate-errors",
				       "logasap",
				       "mysql-check",
				       "nolinger",
				       "originalto",
				       "persist",
				       "pgsql-check",
				       "prefer-last-server",
				       "redis-check",
				       "redispatch",
				       "smtpchk",
				       "socket-stats",
				       "splice-auto",
				       "splice-request",
				       "splice-response",
				       "spop-check",
				       "srvtcpka",
				       "ssl-hello-chk",
				       "tcp-check",
				       "tcp-smart-accept",
				       "tcp-smart-connect",
				       "tcpka",
				       "tcplog",
				       "transparent",
				       NULL };

static const char *const actions[] = {
	"cache-use",	       "capture",	"disable-l7-retry",   "early-hint",  "expect-netscaler-cip",
	"expect-proxy",	       "set-bc-mark",	"set-bc-tos",	      "set-dst",     "set-dst-port",
	"set-fc-mark",	       "set-fc-tos",	"set-mark",	      "set-nice",    "set-priority-class",
	"set-priority-offset", "set-retries",	"set-src-port",	      "set-timeout", "set-tos",
	"strict-mode",	       "wait-for-body", "wait-for-handshake", NULL
};

bool rf_haproxy_is_harmless_action(const char *name)
{
	return g_strv_contains(actions, name);
}

static bool is_harmless(const struct rf_directive *line)
{
	const char *const *words = line->words + (line->word_count > 1 && RF_ONE_OF(line->words[0], "no", "default"));
	const char *second = words[1] ? words[1] : "";

	if (g_str_equal(words[0], "option"))
		return g_strv_contains(options, second);
	if (g_str_equal(words[0], "filter"))
		return RF_ONE_OF(second, "compression", "cache", "trace", "fcgi-app");
	return *words[0] == '.' || g_strv_contains(keywords, words[0]);
}

/* Reports a limit of another kind than a stick table's, and returns whether the line is one. */
static bool report_other_limit(struct rf_import *import, const struct rf_directive *line)
{
	const char *second = rf_directive_argument(line, "");

	if (RF_ONE_OF(line->words[0], "rate-limit", "maxconnrate", "maxsessrate", "maxsslrate"))
		rf_import_leave_out(import, line->place,
				    "this line is left out: it makes new connections wait, and refuses no request");
	else if (g_str_has_prefix(second, "lua.") && strstr(second, "limit"))
		rf_import_leave_out(import, line->place, "this line is left out: its script may limit requests");
	else if (RF_ONE_OF(line->words[0], "server", "default-server") && rf_directive_after(line, "maxconn"))
		rf_config_remark(import->config, line->place,
				 "this line is left out: maxconn queues requests for one server, whoever sent them");
	else if (g_str_has_prefix(second, "bwlim-") || g_str_equal(second, "set-bandwidth-limit"))
		rf_config_remark(import->config, line->place,
				 "this line is left out: it limits bytes a second, not requests");
	else
		return false;
	return true;
}

static bool has_limiting_backend(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend)
{
	for (size_t i = 0; i < haproxy->proxies->len; i++) {
		const struct rf_haproxy_proxy *backend = haproxy->proxies->pdata[i];
		if (backend->limits && backend != frontend && rf_haproxy_routes_to(frontend, backend))
			return true;
	}
	return false;
}

static void report_unknown(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *proxy, GHashTable *reported)
{
	const GPtrArray *lines = rf_haproxy_lines(haproxy->config, proxy->section);

	for (size_t i = 0; i < lines->len; i++) {
		const struct rf_directive *line = lines->pdata[i];
		bool has_kind = RF_ONE_OF(line->words[0], "option", "filter");

		if (!is_harmless(line) && !g_hash_table_contains(reported, line))
			rf_import_note_unknown(haproxy->import, line->place,
					       rf_config_printf(haproxy->config, "%s%s%s", line->words[0],
								has_kind ? " " : "",
								has_kind ? rf_directive_argument(line, "") : ""));
	}
	for (size_t i = 0; i < proxy->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);
		const char *name = rf_haproxy_action_name(rule);

		if (rule->action == RF_HAPROXY_UNKNOWN && !g_hash_table_contains(reported, rule->line) &&
		    !rf_config_noted(haproxy->config, rule->line->place))
			rf_import_note_unknown(haproxy->import, rule->line->place,
					       rf_config_printf(haproxy->config, "%s %s", rule->line->words[0], name));
		if (g_str_equal(name, "cache-use") && has_limiting_backend(haproxy, proxy))
			rf_config_note(
				haproxy->config, rule->line->place,
				"requests that the cache answers meet no backend's limit, but the policy counts them");
	}
}

/* Whether requests that a frontend has counted come to the proxy. */
static bool follows_limits(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *proxy)
{
	for (size_t i = 0; rf_directive_is(proxy->section, "backend") && i < haproxy->frontends->len; i++) {
		const struct rf_haproxy_proxy *frontend = haproxy->frontends->pdata[i];
		if (frontend->limits && rf_haproxy_routes_to(frontend, proxy))
			return true;
	}
	return false;
}

/* A single peer is the process itself, which keeps its counts over a reload. */
static bool has_other_peers(const struct rf_haproxy *haproxy, const struct rf_haproxy_table *table)
{
	const char *name = rf_directive_after(table->line, "peers");
	int count = 0;

	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const struct rf_directive *section = haproxy->root->children->pdata[i];
		bool is_its_own = rf_directive_is(section, "peers") &&
				  (section == table->line->parent || (name && g_strcmp0(section->words[1], name) == 0));

		for (size_t line = 0; is_its_own && line < section->children->len; line++)
			count += RF_ONE_OF(((const struct rf_directive *)section->children->pdata[line])->words[0],
					   "peer", "server");
	}
	return count > 1;
}

static void report_peers(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *proxy)
{
	for (size_t i = 0; i < proxy->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(proxy, i);
		const struct rf_haproxy_table *table = rule->action == RF_HAPROXY_TRACK && rule->is_needed
							       ? g_hash_table_lookup(haproxy->tables, rule->target)
							       : NULL;

		if (table && has_other_peers(haproxy, table))
			rf_config_note(haproxy->config, table->line->place,
				       "peers overwrite each other's counts, so several that serve at once admit more "
				       "than the policy's one counter");
	}
}

void rf_haproxy_report_keywords(struct rf_haproxy *haproxy)
{
	GHashTable *reported = rf_config_pointer_table(haproxy->config);

	for (size_t i = 0; i < haproxy->root->children->len; i++) {
		const GPtrArray *lines = ((const struct rf_directive *)haproxy->root->children->pdata[i])->children;
		for (size_t line = 0; line < lines->len; line++)
			if (report_other_limit(haproxy->import, lines->pdata[line]))
				g_hash_table_add(reported, lines->pdata[line]);
	}
	for (size_t i = 0; i < haproxy->proxies->len; i++) {
		const struct rf_haproxy_proxy *proxy = haproxy->proxies->pdata[i];
		if (proxy->limits || follows_limits(haproxy, proxy))
			report_unknown(haproxy, proxy, reported);
		report_peers(haproxy, proxy);
	}
}
