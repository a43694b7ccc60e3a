/*
 * Exports a policy as a whole HAProxy configuration: a stick table for each limit, and a frontend that tracks each
 * request in those tables and then denies it by their counters.
 */
#include "gateway/export/routes.h"

#include <inttypes.h>

#define SLOTS 3 /* HAProxy tracks a request in up to three slots, sc0 to sc2 */
#define LONGEST_PERIOD_US (12 * RF_DAY_US) /* two periods must fit 31 bits of milliseconds */
#define PATTERNS_A_LINE 8
#define HOST "req.fhdr(host),regsub(:[0-9]+$,),lower"
#define KEY_BYTES 256
#define TOKEN_BYTES 4096 /* JSON web tokens begin alike, so a table must hold them whole */

/* A shadow (a dry run) is pasted among the user's rules, where ACLs of one name add up, so its names get a prefix. */
static const char *own_name(const struct rf_export *export, const char *name)
{
	return export->shadow ? rf_config_printf(export->config, "ratefit_shadow_%s", name) : name;
}

static const char *own_variable(const struct rf_export *export, const char *name)
{
	return rf_config_printf(export->config, "txn.%s", own_name(export, name));
}

static const char *variable_test(const struct rf_export *export, const char *name)
{
	return rf_config_printf(export->config, "var(%s) -m str", own_variable(export, name));
}

struct rf_rule rf_haproxy_bucket(struct rf_rate rate, int64_t capacity)
{
	int64_t period_us = CLAMP(rf_refill_us(rate, capacity) / RF_MS_US * RF_MS_US, RF_MS_US, LONGEST_PERIOD_US);

	return rf_bucket_rule(&rf_haproxy, (struct rf_rate){ MAX(capacity, rf_count_in(rate, period_us)), period_us },
			      0);
}

static bool can_overlap(const struct rf_export *export, const struct rf_exported_limit *a,
			const struct rf_exported_limit *b)
{
	bool shares_group = false, route = false;

	for (size_t i = 0; i < a->groups->len && !shares_group; i++)
		shares_group = g_ptr_array_find(b->groups, a->groups->pdata[i], NULL);
	for (size_t i = 0; shares_group && i <= export->routes->len; i++)
		route |= rf_export_covers(export, a, i) && rf_export_covers(export, b, i);
	return route;
}

/* Gives each limit the first slot that no overlapping limit has, and leaves out the limits that find none. */
static GArray *assign_slots(struct rf_export *export)
{
	GArray *slots = g_array_new(false, false, sizeof(int));

	while (slots->len < export->limits->len) {
		struct rf_exported_limit *exported = export->limits->pdata[slots->len];
		gulong taken = 0;

		for (size_t i = 0; i < slots->len; i++)
			if (can_overlap(export, export->limits->pdata[i], exported))
				taken |= 1ul << g_array_index(slots, int, i);
		int slot = g_bit_nth_lsf(~taken, -1);
		if (slot >= SLOTS)
			rf_export_leave_out(export, exported, "tracks at most three counters for a request");
		else
			g_array_append_val(slots, slot);
	}
	return slots;
}

/* The first limit on the same counter, whose table serves all limits on that counter. */
static const struct rf_exported_limit *table_owner(const struct rf_export *export,
						   const struct rf_exported_limit *exported)
{
	for (size_t i = 0; exported->limit->counter && i < export->limits->len; i++) {
		const struct rf_exported_limit *other = export->limits->pdata[i];
		if (g_strcmp0(other->limit->counter, exported->limit->counter) == 0)
			return other;
	}
	return exported;
}

/* HAProxy can keep its own limits' stages and uncounted refusals, by the order of its rules. */
static void keep_order(struct rf_exported_limit *exported)
{
	if (exported->wanted.algorithm == &rf_haproxy && !exported->limit->dry_run)
		exported->limit->rule.count_refused = exported->wanted.count_refused;
	if (exported->wanted.algorithm == &rf_haproxy || exported->wanted.algorithm == &rf_concurrency)
		exported->limit->stage = exported->written->stage;
}

static void adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];

		exported->limit->rule.expire_us = exported->wanted.expire_us;
		keep_order(exported);
		if (exported->limit->retry_after_us != RF_RETRY_AFTER_NONE)
			exported->limit->retry_after_us = rf_fixed_retry_after_s(exported->limit) * RF_SECOND_US;
		if (table_owner(export, exported)->limit->rule.rate.period_us != exported->limit->rule.rate.period_us)
			rf_export_unshare(export, exported);
		if (rf_rule_capacity(&exported->limit->rule) > INT32_MAX)
			rf_export_leave_out(export, exported, "counts in 32 bits");
	}
	g_array_unref(assign_slots(export));
}

/* Single quotes keep every byte as it is. A quote or an unprintable byte is escaped between two quoted parts. */
static const char *quote(rf_config *config, const char *text)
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

/* Returns the ACL's name with a space before it, ready to join a condition. */
static const char *write_acl(struct rf_export *export, const char *owner, const char *name, const char *test,
			     const GPtrArray *patterns)
{
	const char *acl = rf_config_printf(export->config, " %s.%s", own_name(export, owner), name);

	for (size_t i = 0; i < patterns->len; i++) {
		if (i % PATTERNS_A_LINE == 0)
			rf_export_print(export, "%s    acl%s %s --", i ? "\n" : "", acl, test);
		rf_export_print(export, " %s", quote(export->config, patterns->pdata[i]));
	}
	rf_export_print(export, "\n");
	return acl;
}

static const char *fetch_of(struct rf_export *export, const char *attribute)
{
	if (g_str_has_prefix(attribute, RF_HEADER))
		return rf_config_printf(export->config, "req.fhdr(%s)", attribute + strlen(RF_HEADER));
	return g_str_equal(attribute, RF_USER)	    ? "http_auth_user"
	       : g_str_equal(attribute, RF_ADDRESS) ? "src"
						    : attribute;
}

/* The tier that the request names is set first, so that a listed caller's group replaces it. */
static void write_tiers(struct rf_export *export)
{
	const char *tier = own_variable(export, "tier");

	rf_export_print(export, "\n    http-request set-var(%s) str(%s)\n", tier,
			((const struct rf_caller_group *)export->groups->pdata[0])->id);
	for (size_t i = export->policy->tiers->len; export->tier_attribute && i-- > 0;) {
		const char *name = ((const rf_tier *)export->policy->tiers->pdata[i])->name;
		rf_export_print(export, "    http-request set-var(%s) str(%s) if { %s -i -m str -- %s }\n", tier,
				rf_export_tier_group(export, name)->id, fetch_of(export, export->tier_attribute),
				quote(export->config, name));
	}
	for (size_t i = 0; i < export->groups->len; i++) {
		const struct rf_caller_group *group = export->groups->pdata[i];
		if (group->callers->len)
			rf_export_print(export, "    http-request set-var(%s) str(%s) if%s\n", tier, group->id,
					write_acl(export, group->id, "callers", variable_test(export, "caller"),
						  group->callers));
	}
}

static void write_callers(struct rf_export *export)
{
	const char *fetch = fetch_of(export, export->key), *caller = own_variable(export, "caller");
	const char *has_key = own_name(export, "has_key");

	rf_export_print(export, "    http-request set-var(%s) src\n", caller);
	if (!g_str_equal(export->key, RF_ADDRESS))
		rf_export_print(export,
				"    acl %s %s -m reg .\n    http-request set-var(%s) %s if %s\n"
				"    http-request capture %s len %d\n",
				has_key, fetch, caller, fetch, has_key, fetch, KEY_BYTES);
	if (export->groups->len > 1)
		write_tiers(export);
}

static bool needs_host(const struct rf_export *export)
{
	bool needs = false;

	for (size_t i = 0; i < export->routes->len; i++)
		needs |= rf_route_hosts(export->config, export->routes->pdata[i])->len > 0;
	for (size_t i = 0; i < export->limits->len; i++)
		needs |= rf_counts_by(((const struct rf_exported_limit *)export->limits->pdata[i])->limit, "host");
	return needs;
}

/* The log gets all that the limits read, so that it can be replayed. The key is captured before these. */
static void write_captures(struct rf_export *export)
{
	g_autoptr(GList) attributes =
		g_list_sort(g_hash_table_get_values(export->role_attributes), (GCompareFunc)strcmp);

	if (export->tier_attribute && export->groups->len > 1)
		attributes = g_list_append(attributes, (void *)export->tier_attribute);
	if (needs_host(export))
		attributes = g_list_append(attributes, RF_HEADER "host");
	for (const GList *attribute = attributes; attribute; attribute = attribute->next)
		rf_export_print(export, "    http-request capture %s len %d\n", fetch_of(export, attribute->data),
				KEY_BYTES);
}

/* Returns the name of the ACL, or "" if the route takes any host. */
static const char *write_hosts(struct rf_export *export, const rf_route *route, const char *id)
{
	const GPtrArray *hosts = rf_route_hosts(export->config, route);
	g_autoptr(GPtrArray) names = g_ptr_array_new(), regexes = g_ptr_array_new();
	const char *acl = "";

	for (size_t i = 0; i < hosts->len; i++) {
		if (strchr(hosts->pdata[i], '*'))
			g_ptr_array_add(regexes, (void *)rf_host_regex(export->config, hosts->pdata[i]));
		else
			g_ptr_array_add(names, hosts->pdata[i]);
	}
	if (names->len)
		acl = write_acl(export, id, "host", HOST " -m str", names);
	return regexes->len ? write_acl(export, id, "host", HOST " -m reg", regexes) : acl;
}

static void write_route(struct rf_export *export, size_t index, const char *id)
{
	static const char *const tests_by_kind[] = { "path -m str", "path -m beg", "path -m reg" };
	const rf_route *route = export->routes->pdata[index];
	const GPtrArray *tests = rf_route_tests(export->config, route);
	g_autoptr(GPtrArray) patterns = g_ptr_array_new();
	const char *by_host = write_hosts(export, route, id), *by_method = "", *by_path = "";

	for (char **method = route->methods; method && *method; method++)
		g_ptr_array_add(patterns, rf_config_keep(export->config, g_ascii_strup(*method, -1), g_free));
	if (patterns->len)
		by_method = write_acl(export, id, "method", "method -m str", patterns);
	for (size_t i = 0; i < tests->len; i++) {
		const struct rf_path_test *test = tests->pdata[i];
		g_ptr_array_set_size(patterns, 0);
		g_ptr_array_add(patterns, (void *)(*test->text ? test->text : "/"));
		by_path = write_acl(export, id, "path", tests_by_kind[test->kind], patterns);
	}
	rf_export_print(export, "    http-request set-var(%s) str(%s) if !%s%s%s%s\n", own_variable(export, "route"),
			id, own_name(export, "routed"), by_host, by_method, by_path);
}

static void add_term(GString *condition, const char *term, bool negated)
{
	g_string_append_printf(condition, "%s %s%s", condition->len ? "" : " if", negated ? "!" : "",
			       term + (*term == ' '));
}

static void add_networks(struct rf_export *export, const struct rf_exported_limit *exported, GString *condition,
			 bool exempt)
{
	const rf_caller_list *caller_list = exempt ? exported->limit->exempt : exported->limit->only;
	g_autoptr(GPtrArray) networks = g_ptr_array_new();

	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++)
		g_ptr_array_add(networks, (void *)rf_caller_list_name(caller_list, i));
	if (caller_list)
		add_term(condition, write_acl(export, exported->id, exempt ? "exempt" : "only", "src", networks),
			 exempt);
}

/* The condition that a request carries its org, or another role's field; NULL for any other field of `per`. */
static const char *has_role_test(struct rf_export *export, const char *field)
{
	const char *attribute = g_hash_table_lookup(export->role_attributes, field);

	return attribute ? rf_config_printf(export->config, "{ %s -m reg . }", fetch_of(export, attribute)) : NULL;
}

/* Writes the ACLs, and returns " if ..." or "". */
static const char *write_condition(struct rf_export *export, const struct rf_exported_limit *exported,
				   const GPtrArray *route_ids)
{
	const rf_limit *limit = exported->limit;
	g_autoptr(GString) condition = g_string_new(NULL);
	g_autoptr(GPtrArray) groups = g_ptr_array_new(), routes = g_ptr_array_new();
	bool rest = rf_export_covers(export, exported, export->routes->len);

	for (size_t i = 0; i < exported->groups->len; i++)
		g_ptr_array_add(groups, (void *)((const struct rf_caller_group *)exported->groups->pdata[i])->id);
	if (groups->len < export->groups->len)
		add_term(condition, write_acl(export, exported->id, "tiers", variable_test(export, "tier"), groups),
			 false);
	for (size_t route = 0; route < export->routes->len; route++)
		if (rf_export_covers(export, exported, route) != rest)
			g_ptr_array_add(routes, route_ids->pdata[route]);
	if (routes->len)
		add_term(condition, write_acl(export, exported->id, "routes", variable_test(export, "route"), routes),
			 rest);
	else if (!rest)
		add_term(condition, "FALSE", false);
	add_networks(export, exported, condition, true);
	add_networks(export, exported, condition, false);
	if (limit->anonymous || (rf_counts_by(limit, "caller") && limit->missing == RF_MISSING_UNLIMITED))
		add_term(condition, own_name(export, "has_key"), limit->anonymous);
	for (char **field = limit->per; limit->missing == RF_MISSING_UNLIMITED && field && *field; field++)
		if (has_role_test(export, *field))
			add_term(condition, has_role_test(export, *field), false);
	return rf_config_printf(export->config, "%s", condition->str);
}

/* Returns the sample to track. A key of several parts is put in a variable first. */
static const char *write_key(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const rf_limit *limit = exported->limit;
	bool shared = limit->missing == RF_MISSING_SHARED && rf_counts_by(limit, "caller");
	g_autoptr(GString) format = g_string_new(NULL);
	const char *sample = NULL,
		   *caller = rf_config_printf(export->config, "var(%s)", own_variable(export, "caller"));
	const char *key = own_variable(export, rf_config_printf(export->config, "key_%s", exported->id));
	size_t count = limit->per ? g_strv_length(limit->per) : 1;

	if (rf_limit_is_per(limit, "all"))
		return "str(all)";
	for (size_t i = 0; i < count; i++) {
		const char *field = limit->per ? limit->per[i] : "caller";
		sample = g_str_equal(field, "caller") && !shared ? caller
								 : fetch_of(export, rf_export_attribute(export, field));
		g_string_append_printf(format, "|%%[%s]", sample);
	}
	if (count == 1 && !shared && !(limit->per && has_role_test(export, limit->per[0])))
		return sample;
	rf_export_print(export, "    http-request set-var-fmt(%s) %s\n", key, format->str);
	for (char **field = limit->per; limit->missing != RF_MISSING_UNLIMITED && field && *field; field++)
		if (has_role_test(export, *field))
			rf_export_print(export, "    http-request set-var-fmt(%s) missing|%%[%s] unless %s\n", key,
					limit->missing == RF_MISSING_CALLER    ? caller
					: limit->missing == RF_MISSING_ADDRESS ? "src"
									       : "str(all)",
					has_role_test(export, *field));
	return rf_config_printf(export->config, "var(%s)", key);
}

static const char *table_name(const struct rf_export *export, const struct rf_exported_limit *exported)
{
	return own_name(export, rf_config_printf(export->config, "limit_%s", table_owner(export, exported)->id));
}

static struct rf_words duration(int64_t duration_us)
{
	bool whole = duration_us % RF_SECOND_US == 0;

	return rf_words_printf("%" PRId64 "%s", duration_us / (whole ? RF_SECOND_US : RF_MS_US), whole ? "s" : "ms");
}

static void write_table(struct rf_export *export, const struct rf_exported_limit *exported)
{
	const struct rf_rule *rule = &exported->limit->rule;
	int64_t expire_us = rule->expire_us ? rule->expire_us : 2 * rule->rate.period_us + RF_SECOND_US;

	rf_export_print(export, "backend %s\n    stick-table type string len %d size 1m expire %s store ",
			table_name(export, exported),
			g_strcmp0(rf_export_header(export), "authorization") == 0 ? TOKEN_BYTES : KEY_BYTES,
			duration(expire_us).text);
	if (rf_rule_caps_concurrency(rule))
		rf_export_print(export, "conn_cur\n\n");
	else
		rf_export_print(export, "http_req_rate(%s)\n\n", duration(rule->rate.period_us).text);
}

/* The first rule to track a slot keeps it. Users number theirs from 0, so a shadow starts at the other end. */
static int slot_of(const struct rf_export *export, const GArray *slots, size_t index)
{
	return export->shadow ? SLOTS - 1 - g_array_index(slots, int, index) : g_array_index(slots, int, index);
}

static int count_slots(const GArray *slots)
{
	int count = 0;

	for (size_t i = 0; i < slots->len; i++)
		count = MAX(count, g_array_index(slots, int, i) + 1);
	return count;
}

/* `deny` alone takes only the statuses for which HAProxy has a page. */
static const char *refusal_of(const struct rf_export *export, const rf_limit *limit)
{
	int status = rf_refusal_status(limit);
	const char *deny = rf_config_printf(export->config, "deny deny_status %d", status);

	if (limit->dry_run)
		return rf_config_printf(export->config, "set-var(%s) str(REJECTED_DRY_RUN)",
					own_variable(export, "verdict"));
	if (limit->retry_after_us != RF_RETRY_AFTER_NONE)
		return rf_config_printf(export->config, "%s hdr Retry-After %" PRId64, deny,
					limit->retry_after_us / RF_SECOND_US);
	return status == 403 || status == 429 || status == 503
		       ? deny
		       : rf_config_printf(export->config, "%s hdr Cache-Control no-cache", deny);
}

/* Writes what the limit needs first. Its test goes to `tests`, and a track-sc that must follow that to `late`. */
static void write_limit(struct rf_export *export, const struct rf_exported_limit *exported, int slot,
			const GPtrArray *route_ids, GString *tests, GString *late)
{
	const rf_limit *limit = exported->limit;
	bool caps = rf_rule_caps_concurrency(&limit->rule);

	rf_export_print(export, "\n");
	rf_export_comment(export, "    ", "%s: %s", exported->id, rf_export_limit_words(export, exported->written));
	const char *condition = write_condition(export, exported, route_ids), *key = write_key(export, exported);
	const char *table = table_name(export, exported);
	bool tracks_first = caps || limit->rule.count_refused;

	g_string_append_printf(tracks_first ? export->out : late, "    http-request track-sc%d %s table %s%s\n", slot,
			       key, table, condition);
	g_string_append_printf(tests, "    http-request %s%s { ", refusal_of(export, limit),
			       *condition ? condition : " if");
	/* A shadow names its table, so that it never reads the user's counter in a slot that was taken. */
	if (tracks_first)
		g_string_append_printf(tests, "sc_%s(%d%s%s) gt", caps ? "conn_cur" : "http_req_rate", slot,
				       export->shadow ? "," : "", export->shadow ? table : "");
	else
		g_string_append_printf(tests, "%s,table_http_req_rate(%s) ge", key, table);
	g_string_append_printf(tests, " %" PRId64 " }\n", rf_rule_capacity(&limit->rule));
}

static void write_stage(struct rf_export *export, int stage, const GArray *slots, const GPtrArray *route_ids)
{
	g_autoptr(GString) tests = g_string_new(NULL), late = g_string_new(NULL);

	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		if (exported->limit->stage == stage)
			write_limit(export, exported, slot_of(export, slots, i), route_ids, tests, late);
	}
	if (tests->len)
		rf_export_print(export, "\n%s%s", tests->str, late->str);
}

static void write_limits(struct rf_export *export, const GArray *slots, const GPtrArray *route_ids)
{
	const char *verdict = own_variable(export, "verdict");
	bool has_dry_run = false;

	for (int i = 0; export->shadow && i < count_slots(slots); i++)
		rf_export_print(export, "    http-request set-var(%s) str(SLOT_TAKEN) if { sc_tracked(%d) }\n", verdict,
				SLOTS - 1 - i);
	for (int stage = 1; stage <= RF_MOST_STAGE; stage++)
		write_stage(export, stage, slots, route_ids);
	for (size_t i = 0; i < export->limits->len; i++)
		has_dry_run |= ((const struct rf_exported_limit *)export->limits->pdata[i])->limit->dry_run;
	if (has_dry_run)
		rf_export_print(export, "    http-request capture var(%s) len 16\n", verdict);
}

static void write_shadow_steps(struct rf_export *export, int slot_count)
{
	const char *const slots[] = { "no slot", "sc2", "sc2 or sc1", "sc2, sc1 or sc0" };

	rf_export_print(
		export,
		"# A shadow, for HAProxy 2.6 or later: it logs what these limits would refuse, and changes no "
		"verdict.\n"
		"# It runs as it is. To add it to your own configuration, where it sees only what your limits admit:\n"
		"#\n"
		"# 1. Keep the limits that you have. Copy the backends that hold a stick-table.\n"
		"# 2. Copy the frontend's acl and http-request lines to your frontend, after its last http-request "
		"rule.\n"
		"#    The verdict is the log's last capture. It is SLOT_TAKEN where you track %s yourself.\n"
		"# 3. Only if one of your backends tracks %s, which step 2 would take from it: put those lines last "
		"in\n"
		"#    each backend instead, without the captures, and add %%[var(%s)] to your log-format.\n"
		"#    If an http-response rule tracks it, do not add this shadow: replay your logs with simulate.\n\n",
		slots[slot_count], slots[slot_count], own_variable(export, "verdict"));
}

static bool write_haproxy(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	const struct rf_export_request *request = export->request;
	const GPtrArray *route_ids = rf_export_route_ids(export);
	g_autoptr(GArray) slots = assign_slots(export);
	const char *proxy = export->shadow ? "ratefit_shadow" : "ratefit";

	if (export->shadow)
		write_shadow_steps(export, count_slots(slots));
	else
		rf_export_print(export,
				"# For HAProxy 2.6 or later. It runs as it is; or take the tables, and the frontend's "
				"rules into your own.\n\n");
	for (size_t i = 0; i < export->limits->len; i++)
		if (table_owner(export, export->limits->pdata[i]) == export->limits->pdata[i])
			write_table(export, export->limits->pdata[i]);
	rf_export_print(
		export,
		"backend %s_app\n    mode http\n    timeout connect 5s\n    timeout server 60s\n    server app %s\n\n",
		proxy, quote(export->config, request->backend ? request->backend : "127.0.0.1:9000"));
	rf_export_print(
		export,
		"frontend %s\n    mode http\n    bind %s\n    timeout client 60s\n    default_backend %s_app\n\n",
		proxy, quote(export->config, request->listen ? request->listen : "127.0.0.1:8080"), proxy);
	write_callers(export);
	write_captures(export);
	if (export->routes->len)
		rf_export_print(export, "\n    acl %s var(%s) -m found\n", own_name(export, "routed"),
				own_variable(export, "route"));
	for (size_t route = 0; route < export->routes->len; route++)
		write_route(export, route, route_ids->pdata[route]);
	write_limits(export, slots, route_ids);
	return true;
}

const struct rf_exporter rf_haproxy_exporter = {
	.can = (RF_ANY_KEY & ~(unsigned)RF_KEY_VARIABLE & ~(unsigned)RF_LISTS_VARIABLE) | RF_CAN_FALL_BACK |
	       RF_CAN_ROUTE | RF_CAN_PCRE | RF_CAN_NETWORKS | RF_CAN_ANONYMOUS | RF_CAN_COUNT_ALL | RF_CAN_COUNT_PATHS |
	       RF_CAN_COUNT_ROLES | RF_CAN_READ_TIER | RF_CAN_SPAN_TIERS | RF_CAN_SHARE | RF_CAN_SHADOW |
	       RF_CAN_DRY_RUN_ONE | RF_CAN_ROUTE_HOSTS,
	.default_key = RF_HEADER "x-api-key",
	.comment = "#",
	.concurrency_algorithm = &rf_concurrency,
	.adjust_limits = adjust_limits,
	.write = write_haproxy,
};
