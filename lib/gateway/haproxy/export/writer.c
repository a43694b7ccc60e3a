/* Writes the rules that sort a request by caller and route, track it in each limit's table, and deny it by those. */
#include "gateway/haproxy/export/writer.h"

#include "gateway/import/import.h"

#include <inttypes.h>

#define PATTERNS_A_LINE 8
#define HOST "req.fhdr(host),regsub(:[0-9]+$,),lower"
#define TOKEN_BYTES 4096 /* JSON web tokens begin alike, so a table must hold them whole */

/* ACLs of one name add up, so rules that stand among the user's get a prefix. */
static const char *own_name(const struct rf_haproxy_writer *writer, const char *name)
{
	return writer->prefix ? rf_config_printf(writer->config, "%s_%s", writer->prefix, name) : name;
}

const char *rf_haproxy_variable_name(const struct rf_haproxy_writer *writer, const char *name)
{
	return rf_config_printf(writer->config, "txn.%s", own_name(writer, name));
}

static const char *variable_test(const struct rf_haproxy_writer *writer, const char *name)
{
	return rf_config_printf(writer->config, "var(%s) -m str", rf_haproxy_variable_name(writer, name));
}

/* Single quotes keep every byte as it is. A quote or an unprintable byte is escaped between two quoted parts. */
const char *rf_haproxy_quote(rf_config *config, const char *text)
{
	g_autoptr(GString) quoted = g_string_new(NULL);

	for (const char *at = text; *at; at++) {
		if (*at == '\'' || rf_is_unprintable_at(text, at))
			g_string_append_printf(quoted, "'\\x%02x'", (guchar)*at);
		else
			g_string_append_c(quoted, *at);
	}
	return rf_config_printf(config, "'%s'", quoted->str);
}

const char *rf_haproxy_acl_lines(rf_config *config, const char *indent, const char *name, const char *test,
				 const GPtrArray *patterns)
{
	g_autoptr(GString) lines = g_string_new(NULL);

	for (size_t i = 0; i < patterns->len; i++) {
		if (i % PATTERNS_A_LINE == 0)
			g_string_append_printf(lines, "%s%sacl %s %s --", i ? "\n" : "", indent, name, test);
		g_string_append_printf(lines, " %s", rf_haproxy_quote(config, patterns->pdata[i]));
	}
	return rf_config_printf(config, "%s\n", lines->str);
}

/* Returns the ACL's name with a space before it, ready to join a condition. */
static const char *write_acl(const struct rf_haproxy_writer *writer, const char *owner, const char *name,
			     const char *test, const GPtrArray *patterns)
{
	const char *acl = rf_config_printf(writer->config, " %s.%s", own_name(writer, owner), name);

	rf_export_print(writer->export, "%s", rf_haproxy_acl_lines(writer->config, "    ", acl + 1, test, patterns));
	return acl;
}

const char *rf_haproxy_fetch_of(rf_config *config, const char *attribute)
{
	if (g_str_has_prefix(attribute, RF_HEADER))
		return rf_config_printf(config, "req.fhdr(%s)", attribute + strlen(RF_HEADER));
	if (g_str_equal(attribute, RF_HOST))
		return HOST;
	return g_str_equal(attribute, RF_USER)	    ? "http_auth_user"
	       : g_str_equal(attribute, RF_ADDRESS) ? "src"
						    : attribute;
}

/* The tier that the request names is set first, so that a listed caller's group replaces it. */
static void write_tiers(const struct rf_haproxy_writer *writer)
{
	const char *tier = rf_haproxy_variable_name(writer, "tier");

	rf_export_print(writer->export, "\n    http-request set-var(%s) str(%s)\n", tier,
			((const struct rf_caller_group *)writer->export->groups->pdata[0])->id);
	for (size_t i = writer->export->policy->tiers->len; writer->export->tier_attribute && i-- > 0;) {
		const char *name = ((const rf_tier *)writer->export->policy->tiers->pdata[i])->name;
		rf_export_print(writer->export, "    http-request set-var(%s) str(%s) if { %s -i -m str -- %s }\n",
				tier, rf_export_tier_group(writer->export, name)->id,
				rf_haproxy_fetch_of(writer->config, writer->export->tier_attribute),
				rf_haproxy_quote(writer->config, name));
	}
	for (size_t i = 0; i < writer->export->groups->len; i++) {
		const struct rf_caller_group *group = writer->export->groups->pdata[i];
		if (group->callers->len)
			rf_export_print(writer->export, "    http-request set-var(%s) str(%s) if%s\n", tier, group->id,
					write_acl(writer, group->id, "callers", variable_test(writer, "caller"),
						  group->callers));
	}
}

/* The attribute that names the caller by preference is set last. */
static void write_callers(const struct rf_haproxy_writer *writer)
{
	struct rf_export *export = writer->export;
	const char *caller = rf_haproxy_variable_name(writer, "caller"), *has_key = own_name(writer, "has_key");
	size_t count = g_str_equal(export->key, RF_ADDRESS) ? 0 : 1 + (writer->fallbacks ? writer->fallbacks->len : 0);

	rf_export_print(export, "    http-request set-var(%s) src\n", caller);
	for (size_t i = count; i-- > 0;) {
		const char *fetch =
			rf_haproxy_fetch_of(writer->config, i ? writer->fallbacks->pdata[i - 1] : export->key);

		rf_export_print(export, "    acl %s %s -m reg .\n    http-request set-var(%s) %s if %s\n", has_key,
				fetch, caller, fetch,
				count > 1 ? rf_config_printf(writer->config, "{ %s -m reg . }", fetch) : has_key);
	}
	if (export->groups->len > 1)
		write_tiers(writer);
}

/* Returns the name of the ACL, or "" if the route takes any host. */
static const char *write_hosts(const struct rf_haproxy_writer *writer, const rf_route *route, const char *id)
{
	const GPtrArray *hosts = rf_route_hosts(writer->config, route);
	g_autoptr(GPtrArray) names = g_ptr_array_new(), regexes = g_ptr_array_new();
	const char *acl = "";

	for (size_t i = 0; i < hosts->len; i++) {
		if (strchr(hosts->pdata[i], '*'))
			g_ptr_array_add(regexes, (void *)rf_host_regex(writer->config, hosts->pdata[i]));
		else
			g_ptr_array_add(names, hosts->pdata[i]);
	}
	if (names->len)
		acl = write_acl(writer, id, "host", HOST " -m str", names);
	return regexes->len ? write_acl(writer, id, "host", HOST " -m reg", regexes) : acl;
}

/* The term that picks the route's requests among the frontend's: "" for all, and NULL for none. */
static const char *listener_term(const struct rf_haproxy_writer *writer, const rf_route *route)
{
	for (size_t i = 0; route->terms && i < route->terms->len; i++) {
		const struct rf_match_term *term = rf_match_term_at(route->terms, i);
		const char *const *names = (const char *const *)term->values;

		if (!g_str_equal(term->role, RF_LISTENER))
			continue;
		bool plain = g_strv_contains(names, writer->frontend);
		bool tls = g_strv_contains(names, rf_config_printf(writer->config, "%s~", writer->frontend));
		if (!writer->has_tls || plain == tls)
			return plain ? "" : NULL;
		return tls ? " { ssl_fc }" : " !{ ssl_fc }";
	}
	return "";
}

bool rf_haproxy_limits_frontend(const struct rf_haproxy_writer *writer)
{
	const struct rf_export *export = writer->export;

	for (size_t index = 0; index <= export->routes->len; index++) {
		const rf_route *route = index < export->routes->len ? export->routes->pdata[index] : NULL;
		const char *term = route ? listener_term(writer, route) : "";

		for (size_t i = 0; term && i < export->limits->len; i++)
			if (rf_export_covers(export, export->limits->pdata[i], index))
				return true;
		if (route && term && !*term && !route->methods && !route->paths && !route->regex &&
		    !rf_route_hosts(writer->config, route)->len)
			return false;
	}
	return false;
}

static void write_route(const struct rf_haproxy_writer *writer, size_t index, const char *id)
{
	static const char *const tests_by_kind[] = { "path -m str", "path -m beg", "path -m reg" };
	const rf_route *route = writer->export->routes->pdata[index];
	const char *by_listener = listener_term(writer, route);

	if (!by_listener)
		return;
	const GPtrArray *tests = rf_route_tests(writer->config, route);
	g_autoptr(GPtrArray) patterns = g_ptr_array_new();
	const char *by_host = write_hosts(writer, route, id), *by_method = "", *by_path = "";

	for (char **method = route->methods; method && *method; method++)
		g_ptr_array_add(patterns, rf_config_keep(writer->config, g_ascii_strup(*method, -1), g_free));
	if (patterns->len)
		by_method = write_acl(writer, id, "method", "method -m str", patterns);
	for (size_t i = 0; i < tests->len; i++) {
		const struct rf_path_test *test = tests->pdata[i];
		g_ptr_array_set_size(patterns, 0);
		g_ptr_array_add(patterns, (void *)(*test->text ? test->text : "/"));
		by_path = write_acl(writer, id, "path", tests_by_kind[test->kind], patterns);
	}
	rf_export_print(writer->export, "    http-request set-var(%s) str(%s) if !%s%s%s%s%s\n",
			rf_haproxy_variable_name(writer, "route"), id, own_name(writer, "routed"), by_listener, by_host,
			by_method, by_path);
}

static void add_term(GString *condition, const char *term, bool negated)
{
	g_string_append_printf(condition, "%s %s%s", condition->len ? "" : " if", negated ? "!" : "",
			       term + (*term == ' '));
}

static void add_networks(const struct rf_haproxy_writer *writer, const struct rf_exported_limit *exported,
			 GString *condition, bool exempt)
{
	const rf_caller_list *caller_list = exempt ? exported->limit->exempt : exported->limit->only;
	g_autoptr(GPtrArray) networks = g_ptr_array_new();

	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++)
		g_ptr_array_add(networks, (void *)rf_caller_list_name(caller_list, i));
	if (caller_list)
		add_term(condition, write_acl(writer, exported->id, exempt ? "exempt" : "only", "src", networks),
			 exempt);
}

/* The condition that a request carries its org, or another role's field; NULL for any other field of `per`. */
static const char *has_role_test(const struct rf_haproxy_writer *writer, const char *field)
{
	const char *attribute = g_hash_table_lookup(writer->export->role_attributes, field);

	return attribute ? rf_config_printf(writer->config, "{ %s -m reg . }",
					    rf_haproxy_fetch_of(writer->config, attribute))
			 : NULL;
}

/* Writes the ACLs, and returns " if ..." or "". */
static const char *write_condition(const struct rf_haproxy_writer *writer, const struct rf_exported_limit *exported,
				   const GPtrArray *route_ids)
{
	const rf_limit *limit = exported->limit;
	g_autoptr(GString) condition = g_string_new(NULL);
	g_autoptr(GPtrArray) groups = g_ptr_array_new(), routes = g_ptr_array_new();
	bool rest = rf_export_covers(writer->export, exported, writer->export->routes->len);

	for (size_t i = 0; i < exported->groups->len; i++)
		g_ptr_array_add(groups, (void *)((const struct rf_caller_group *)exported->groups->pdata[i])->id);
	if (groups->len < writer->export->groups->len)
		add_term(condition, write_acl(writer, exported->id, "tiers", variable_test(writer, "tier"), groups),
			 false);
	for (size_t route = 0; route < writer->export->routes->len; route++)
		if (rf_export_covers(writer->export, exported, route) != rest)
			g_ptr_array_add(routes, route_ids->pdata[route]);
	if (routes->len)
		add_term(condition, write_acl(writer, exported->id, "routes", variable_test(writer, "route"), routes),
			 rest);
	else if (!rest)
		add_term(condition, "FALSE", false);
	add_networks(writer, exported, condition, true);
	add_networks(writer, exported, condition, false);
	if (limit->anonymous || (rf_counts_by(limit, "caller") && limit->missing == RF_MISSING_UNLIMITED))
		add_term(condition, own_name(writer, "has_key"), limit->anonymous);
	for (char **field = limit->per; limit->missing == RF_MISSING_UNLIMITED && field && *field; field++)
		if (has_role_test(writer, *field))
			add_term(condition, has_role_test(writer, *field), false);
	return rf_config_printf(writer->config, "%s", condition->str);
}

/* Returns the sample to track. A key of several parts is put in a variable first. */
static const char *write_key(const struct rf_haproxy_writer *writer, const struct rf_exported_limit *exported)
{
	const rf_limit *limit = exported->limit;
	bool shared = limit->missing == RF_MISSING_SHARED && rf_counts_by(limit, "caller");
	g_autoptr(GString) format = g_string_new(NULL);
	const char *sample = NULL,
		   *caller = rf_config_printf(writer->config, "var(%s)", rf_haproxy_variable_name(writer, "caller"));
	const char *key = rf_haproxy_variable_name(writer, rf_config_printf(writer->config, "key_%s", exported->id));
	size_t count = limit->per ? g_strv_length(limit->per) : 1;

	if (rf_limit_is_per(limit, "all"))
		return "str(all)";
	for (size_t i = 0; i < count; i++) {
		const char *field = limit->per ? limit->per[i] : "caller";
		sample = g_str_equal(field, "caller") && !shared
				 ? caller
				 : rf_haproxy_fetch_of(writer->config, rf_export_attribute(writer->export, field));
		g_string_append_printf(format, "|%%[%s]", sample);
	}
	if (count == 1 && !shared && !(limit->per && has_role_test(writer, limit->per[0])))
		return sample;
	rf_export_print(writer->export, "    http-request set-var-fmt(%s) %s\n", key, format->str);
	for (char **field = limit->per; limit->missing != RF_MISSING_UNLIMITED && field && *field; field++)
		if (has_role_test(writer, *field))
			rf_export_print(writer->export, "    http-request set-var-fmt(%s) missing|%%[%s] unless %s\n",
					key,
					limit->missing == RF_MISSING_CALLER    ? caller
					: limit->missing == RF_MISSING_ADDRESS ? "src"
									       : "str(all)",
					has_role_test(writer, *field));
	return rf_config_printf(writer->config, "var(%s)", key);
}

static const char *table_name(const struct rf_haproxy_writer *writer, const struct rf_exported_limit *exported)
{
	return own_name(writer, rf_config_printf(writer->config, "limit_%s",
						 rf_haproxy_table_owner(writer->export, exported)->id));
}

struct rf_words rf_haproxy_duration_words(int64_t duration_us)
{
	static const struct {
		const char *name;
		int64_t length_us;
	} units[] = { { "d", RF_DAY_US },
		      { "h", 3600 * RF_SECOND_US },
		      { "m", 60 * RF_SECOND_US },
		      { "s", RF_SECOND_US },
		      { "ms", RF_MS_US } };
	size_t unit = 0;

	while (unit + 1 < G_N_ELEMENTS(units) && duration_us % units[unit].length_us != 0)
		unit++;
	return rf_words_printf("%" PRId64 "%s", duration_us / units[unit].length_us, units[unit].name);
}

int64_t rf_haproxy_expiry_us(const struct rf_rule *rule)
{
	return rule->expire_us ? rule->expire_us : MAX(2 * rule->rate.period_us, RF_SECOND_US);
}

static void write_table(const struct rf_haproxy_writer *writer, const struct rf_exported_limit *exported,
			const char *after_name)
{
	const struct rf_rule *rule = &exported->limit->rule;
	rf_export_print(writer->export, "backend %s%s\n    stick-table type string len %d size 1m expire %s store ",
			table_name(writer, exported), after_name,
			g_strcmp0(rf_export_header(writer->export), "authorization") == 0 ? TOKEN_BYTES
											  : RF_HAPROXY_KEY_BYTES,
			rf_haproxy_duration_words(rf_haproxy_expiry_us(rule)).text);
	if (rf_rule_caps_concurrency(rule))
		rf_export_print(writer->export, "conn_cur\n\n");
	else
		rf_export_print(writer->export, "http_req_rate(%s)\n\n",
				rf_haproxy_duration_words(rule->rate.period_us).text);
}

void rf_haproxy_write_tables(const struct rf_haproxy_writer *writer, const char *after_name)
{
	const GPtrArray *limits = writer->export->limits;

	for (size_t i = 0; i < limits->len; i++)
		if (g_array_index(writer->turns, int, i) >= 0 &&
		    rf_haproxy_table_owner(writer->export, limits->pdata[i]) == limits->pdata[i])
			write_table(writer, limits->pdata[i], after_name);
}

/* `deny` alone takes only the statuses for which HAProxy has a page. */
static const char *refusal_of(const struct rf_haproxy_writer *writer, const rf_limit *limit)
{
	int status = rf_refusal_status(limit);
	const char *deny = rf_config_printf(writer->config, "deny deny_status %d", status);

	if (limit->dry_run)
		return rf_config_printf(writer->config, "set-var(%s) str(REJECTED_DRY_RUN)",
					rf_haproxy_variable_name(writer, "verdict"));
	if (limit->retry_after_us != RF_RETRY_AFTER_NONE)
		return rf_config_printf(writer->config, "%s hdr Retry-After %" PRId64, deny,
					limit->retry_after_us / RF_SECOND_US);
	return status == 403 || status == 429 || status == 503
		       ? deny
		       : rf_config_printf(writer->config, "%s hdr Cache-Control no-cache", deny);
}

/* Writes what the limit needs first. Its test goes to `tests`, and a track-sc that must follow that to `late`. */
static void write_limit(const struct rf_haproxy_writer *writer, const struct rf_exported_limit *exported, int turn,
			const GPtrArray *route_ids, GString *tests, GString *late)
{
	const rf_limit *limit = exported->limit;
	bool caps = rf_rule_caps_concurrency(&limit->rule);

	rf_export_print(writer->export, "\n");
	rf_export_comment(writer->export, "    ", "%s: %s", own_name(writer, exported->id),
			  rf_export_limit_words(writer->export, exported->written));
	const char *condition = write_condition(writer, exported, route_ids),
		   *key = turn < 0 ? NULL : write_key(writer, exported);
	int slot = turn < 0 ? GPOINTER_TO_INT(g_hash_table_lookup(writer->borrowed_slots, exported)) - 1
			    : writer->slots[turn];
	bool names_table = writer->export->shadow && !writer->export->patches;
	const char *table = table_name(writer, exported);
	bool tracks_first = caps || limit->rule.count_refused;

	if (key)
		g_string_append_printf(tracks_first ? writer->export->out : late,
				       "    http-request track-sc%d %s table %s%s\n", slot, key, table, condition);
	g_string_append_printf(tests, "    http-request %s%s { ", refusal_of(writer, limit),
			       *condition ? condition : " if");
	/* A shadow that is pasted in names its table, so that it never reads the user's counter in a taken slot. */
	if (tracks_first)
		g_string_append_printf(tests, "sc_%s(%d%s%s) gt", caps ? "conn_cur" : "http_req_rate", slot,
				       names_table ? "," : "", names_table ? table : "");
	else
		g_string_append_printf(tests, "%s,table_http_req_rate(%s) ge", key, table);
	g_string_append_printf(tests, " %" PRId64 " }\n", rf_rule_capacity(&limit->rule));
}

static void write_stage(const struct rf_haproxy_writer *writer, int stage, const GPtrArray *route_ids)
{
	g_autoptr(GString) tests = g_string_new(NULL), late = g_string_new(NULL);

	for (size_t i = 0; i < writer->export->limits->len; i++) {
		const struct rf_exported_limit *exported = writer->export->limits->pdata[i];
		if (exported->limit->stage == stage)
			write_limit(writer, exported, g_array_index(writer->turns, int, i), route_ids, tests, late);
	}
	if (tests->len)
		rf_export_print(writer->export, "\n%s%s", tests->str, late->str);
}

void rf_haproxy_write_rules(const struct rf_haproxy_writer *writer)
{
	struct rf_export *export = writer->export;
	const GPtrArray *route_ids = rf_export_route_ids(export);

	write_callers(writer);
	if (export->routes->len)
		rf_export_print(export, "\n    acl %s var(%s) -m found\n", own_name(writer, "routed"),
				rf_haproxy_variable_name(writer, "route"));
	for (size_t route = 0; route < export->routes->len; route++)
		write_route(writer, route, route_ids->pdata[route]);
	/* A patch knows which slots are free. A shadow that is pasted in by hand must find out as it runs. */
	for (int i = 0; export->shadow && !export->patches && i < rf_haproxy_count_turns(writer->turns); i++)
		rf_export_print(export, "    http-request set-var(%s) str(SLOT_TAKEN) if { sc_tracked(%d) }\n",
				rf_haproxy_variable_name(writer, "verdict"), writer->slots[i]);
	for (int stage = 1; stage <= RF_MOST_STAGE; stage++)
		write_stage(writer, stage, route_ids);
}
