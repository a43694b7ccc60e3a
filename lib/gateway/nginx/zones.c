/*
 * Writes a policy's limits as nginx zones. nginx skips a request whose key is empty, so each limit's key passes through
 * maps that empty it for the tiers, routes and networks to which the limit does not apply.
 */
#include "gateway/nginx/zones.h"

#include "gateway/export/routes.h"

#include <inttypes.h>

#define MANY_CALLERS 200
#define PATTERN_BYTES 800 /* once a regex of names is longer than this, the next one is started */

const char *rf_nginx_attribute_variable(struct rf_export *export, const char *attribute)
{
	return rf_config_printf(export->config, "$%s", rf_nginx_variable_name(export->config, attribute));
}

static const char *own_variable(const struct rf_nginx_writer *writer, const char *name)
{
	return rf_config_printf(writer->export->config, "$%s_%s", writer->prefix, name);
}

/* The variable that holds the caller's key, or the address if the request has no key. */
static const char *caller_variable(const struct rf_nginx_writer *writer)
{
	return g_str_equal(writer->export->key, RF_ADDRESS) ? writer->address : own_variable(writer, "caller");
}

/* Counts the callers by their names in lower case, which is how a map compares. Returns the longest name's length. */
static size_t count_spellings(struct rf_export *export, GHashTable *spellings)
{
	size_t longest = 0;

	for (size_t p = 0; p < export->groups->len; p++) {
		const GPtrArray *callers = ((const struct rf_caller_group *)export->groups->pdata[p])->callers;
		for (size_t i = 0; i < callers->len; i++) {
			char *lower = rf_config_keep(export->config, g_ascii_strdown(callers->pdata[i], -1), g_free);
			g_hash_table_insert(
				spellings, lower,
				GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(spellings, lower)) + 1));
			longest = MAX(longest, strlen(lower));
		}
	}
	return longest;
}

size_t rf_nginx_longest_caller(struct rf_export *export)
{
	return count_spellings(export, rf_config_table(export->config));
}

static void write_map_sizes(struct rf_export *export, size_t longest, size_t count)
{
	if (longest <= RF_NGINX_SHORT_KEY_BYTES && count <= MANY_CALLERS)
		return;
	rf_export_print(
		export,
		"# nginx takes these two only once, and before any map: move them up if it calls them duplicates.\n");
	rf_export_print(export, "map_hash_bucket_size %u;\nmap_hash_max_size %zu;\n\n",
			1u << g_bit_storage(8 * (longest + 24)), 2048 + 2 * count);
}

static void flush_pattern(struct rf_export *export, GString *names, const struct rf_caller_group *group)
{
	if (names->len)
		rf_export_print(
			export, "    %s %s;\n",
			rf_nginx_quote(export->config, rf_config_printf(export->config, "~^(?:%s)$", names->str)),
			group->id);
	g_string_truncate(names, 0);
}

/*
 * A shadow or a patch must load beside any configuration, so it cannot size the maps, and matches long names by regex.
 */
static void write_callers(struct rf_export *export, const struct rf_caller_group *group, GHashTable *spellings)
{
	rf_config *config = export->config;
	g_autoptr(GString) long_names = g_string_new(NULL);

	for (size_t i = 0; i < group->callers->len; i++) {
		const char *caller = group->callers->pdata[i];
		g_autofree char *lower = g_ascii_strdown(caller, -1);
		bool has_other_case = GPOINTER_TO_INT(g_hash_table_lookup(spellings, lower)) > 1;

		if ((export->shadow || export->patches) && strlen(caller) > RF_NGINX_SHORT_KEY_BYTES)
			g_string_append_printf(long_names, "%s%s", long_names->len ? "|" : "",
					       rf_regex_quote(config, caller));
		else
			rf_export_print(export, "    %s %s;\n",
					has_other_case ? rf_nginx_regex_key(config, caller)
						       : rf_nginx_map_key(config, caller),
					group->id);
		if (long_names->len > PATTERN_BYTES)
			flush_pattern(export, long_names, group);
	}
	flush_pattern(export, long_names, group);
}

/*
 * Returns the group of a caller that is not listed: the default group's id, or a variable that maps the request's tier.
 */
static const char *write_named_tiers(const struct rf_nginx_writer *writer)
{
	struct rf_export *export = writer->export;
	const char *default_id = ((const struct rf_caller_group *)export->groups->pdata[0])->id;
	GHashTable *written = rf_config_table(export->config);

	if (!writer->tier)
		return default_id;
	rf_export_print(export, "map %s %s {\n    default %s;\n", writer->tier, own_variable(writer, "named_tier"),
			default_id);
	for (size_t i = 0; i < export->policy->tiers->len; i++) {
		const char *name = ((const rf_tier *)export->policy->tiers->pdata[i])->name;
		if (g_hash_table_add(written, rf_config_keep(export->config, g_ascii_strdown(name, -1), g_free)))
			rf_export_print(export, "    %s %s;\n", rf_nginx_map_key(export->config, name),
					rf_export_tier_group(export, name)->id);
	}
	rf_export_print(export, "}\n");
	return own_variable(writer, "named_tier");
}

static void write_tiers(const struct rf_nginx_writer *writer, GHashTable *spellings)
{
	struct rf_export *export = writer->export;
	const char *otherwise = write_named_tiers(writer);

	rf_export_print(export, "map %s %s {\n    default %s;\n", caller_variable(writer), own_variable(writer, "tier"),
			otherwise);
	for (size_t p = 0; p < export->groups->len; p++)
		write_callers(export, export->groups->pdata[p], spellings);
	rf_export_print(export, "}\n\n");
}

static const char *limit_variable(const struct rf_nginx_writer *writer, const struct rf_exported_limit *exported,
				  const char *name)
{
	return rf_config_printf(writer->export->config, "$%s_%s_%s", writer->short_prefix, exported->id, name);
}

/*
 * Writes a map that gives `key` for the listed values of `subject`, or for all but those, and else "". Returns its
 * variable.
 */
static const char *write_filter_map(const struct rf_nginx_writer *writer, const struct rf_exported_limit *exported,
				    const char *name, const char *subject, const GPtrArray *listed, bool all_but,
				    const char *key)
{
	struct rf_export *export = writer->export;
	const char *variable = limit_variable(writer, exported, name);

	rf_export_print(export, "map %s %s { default %s;", subject, variable, all_but ? key : "\"\"");
	for (size_t i = 0; i < listed->len; i++)
		rf_export_print(export, "%s%s %s;", listed->len > 3 ? "\n    " : " ",
				rf_nginx_map_key(export->config, listed->pdata[i]), all_but ? "\"\"" : key);
	rf_export_print(export, " }\n");
	return variable;
}

static const char *filter_by_networks(const struct rf_nginx_writer *writer, const struct rf_exported_limit *exported,
				      const rf_caller_list *networks, bool all_but, const char *key)
{
	struct rf_export *export = writer->export;
	const char *subject = limit_variable(writer, exported, all_but ? "in_exempt" : "in_only");
	GPtrArray *listed = rf_config_list(export->config);

	if (!networks)
		return key;
	rf_export_print(export, "geo %s %s {\n    default 0;\n", writer->address, subject);
	for (size_t i = 0; i < rf_caller_list_length(networks); i++)
		rf_export_print(export, "    %s 1;\n", rf_caller_list_name(networks, i));
	rf_export_print(export, "}\n");
	g_ptr_array_add(listed, "1");
	return write_filter_map(writer, exported, all_but ? "exempt" : "only", subject, listed, all_but, key);
}

static const char *counted_value(const struct rf_nginx_writer *writer, const rf_limit *limit)
{
	static const char *const caller_only[] = { "caller", NULL };
	const char *const *fields = limit->per ? (const char *const *)limit->per : caller_only;
	g_autoptr(GString) value =
		g_string_new(limit->missing == RF_MISSING_SHARED && rf_counts_by(limit, "caller") ? "-" : "");

	for (const char *const *field = fields; *field; field++) {
		g_string_append(value, field > fields ? "|" : "");
		if (g_str_equal(*field, "caller"))
			g_string_append(value,
					limit->missing < RF_MISSING_SHARED ? caller_variable(writer) : writer->key);
		else if (g_str_equal(*field, RF_ADDRESS))
			g_string_append(value, writer->counted_address);
		else if (g_hash_table_contains(writer->export->role_attributes, *field))
			g_string_append(value, g_hash_table_lookup(writer->roles, *field));
		else if (g_str_equal(*field, RF_HOST))
			g_string_append(value, writer->host);
		else
			g_string_append(value, g_str_equal(*field, RF_PATH)	? "$uri"
					       : g_str_equal(*field, RF_METHOD) ? "$request_method"
										: "all");
	}
	return rf_config_printf(writer->export->config, "%s", value->str);
}

/* A request that lacks its org, or another role's field, is counted as the limit's `missing` says. */
static const char *map_missing_roles(const struct rf_nginx_writer *writer, const struct rf_exported_limit *exported,
				     const char *key)
{
	const rf_limit *limit = exported->limit;
	const char *const otherwise[] = { [RF_MISSING_CALLER] = caller_variable(writer),
					  [RF_MISSING_ADDRESS] = writer->address,
					  [RF_MISSING_SHARED] = "" };

	for (size_t i = 0; limit->per && limit->per[i]; i++) {
		if (!g_hash_table_contains(writer->export->role_attributes, limit->per[i]))
			continue;
		const char *variable = limit_variable(writer, exported, rf_words_printf("has%zu", i).text);
		bool limited = limit->missing != RF_MISSING_UNLIMITED;

		rf_export_print(writer->export, "map %s %s { default %s; \"\" \"%s%s\"; }\n",
				(const char *)g_hash_table_lookup(writer->roles, limit->per[i]), variable, key,
				limited ? "missing|" : "", limited ? otherwise[limit->missing] : "");
		key = variable;
	}
	return key;
}

struct routing {
	const GPtrArray *ids;
	const char *route; /* what holds a request's id */
};

static const char *write_key(const struct rf_nginx_writer *writer, const struct rf_exported_limit *exported,
			     const struct routing *routing)
{
	struct rf_export *export = writer->export;
	const rf_limit *limit = exported->limit;
	const char *key = map_missing_roles(writer, exported, counted_value(writer, limit));
	GPtrArray *keyless = rf_config_list(export->config), *routes = rf_config_list(export->config),
		  *groups = rf_config_list(export->config);
	bool rest = rf_export_covers(export, exported, export->routes->len);

	g_ptr_array_add(keyless, "");
	if (limit->anonymous || (limit->per && rf_counts_by(limit, "caller") && limit->missing == RF_MISSING_UNLIMITED))
		key = write_filter_map(writer, exported, "key", writer->key, keyless, !limit->anonymous, key);
	key = filter_by_networks(writer, exported, limit->only, false,
				 filter_by_networks(writer, exported, limit->exempt, true, key));
	for (size_t route = 0; route < export->routes->len; route++)
		if (rf_export_covers(export, exported, route) != rest)
			g_ptr_array_add(routes, routing->ids->pdata[route]);
	if (routes->len || !rest)
		key = write_filter_map(writer, exported, "route", routing->route, routes, rest, key);
	for (size_t i = 0; i < exported->groups->len; i++)
		g_ptr_array_add(groups, (void *)((const struct rf_caller_group *)exported->groups->pdata[i])->id);
	return groups->len < export->groups->len
		       ? write_filter_map(writer, exported, "tier", own_variable(writer, "tier"), groups, false, key)
		       : key;
}

/* Returns the line that applies the limit. */
static const char *write_zone(const struct rf_nginx_writer *writer, const struct rf_exported_limit *exported,
			      const struct routing *routing)
{
	struct rf_export *export = writer->export;
	const struct rf_rule *rule = &exported->limit->rule;
	const char *zone = rf_config_printf(export->config, "%s%s", writer->zone_prefix, exported->id);

	if (!writer->writes_only_keys)
		rf_export_comment(export, "", "%s: %s", exported->id, rf_export_limit_words(export, exported->written));
	const char *key = write_key(writer, exported, routing);
	if (writer->keys)
		g_hash_table_insert(writer->keys, (void *)exported, (void *)key);
	if (writer->writes_only_keys)
		return NULL;
	if (rf_rule_caps_concurrency(rule)) {
		rf_export_print(export, "limit_conn_zone %s zone=%s:10m;\n\n", key, zone);
		return rf_config_printf(export->config, "limit_conn %s %" PRId64 ";", zone, rule->max);
	}
	rf_export_print(export, "limit_req_zone %s zone=%s:10m rate=%s;\n\n", key, zone,
			rf_nginx_rate(export->config, rule->rate));
	return rf_config_printf(export->config, "limit_req zone=%s%s;", zone, rf_nginx_options(export->config, rule));
}

const GPtrArray *rf_nginx_write_zones(const struct rf_nginx_writer *writer)
{
	struct rf_export *export = writer->export;
	GHashTable *spellings = rf_config_table(export->config);
	size_t longest = count_spellings(export, spellings);
	const GPtrArray *route_ids = rf_export_route_ids(export);
	GPtrArray *lines = rf_config_list(export->config);

	if (!export->shadow && !export->patches)
		write_map_sizes(export, longest, g_hash_table_size(spellings));
	if (!g_str_equal(export->key, RF_ADDRESS))
		rf_export_print(export, "map %s %s { default %s; \"\" %s; }\n\n", writer->key, caller_variable(writer),
				writer->key, writer->address);
	if (export->groups->len > 1)
		write_tiers(writer, spellings);
	struct routing routing = { route_ids, export->routes->len ? rf_nginx_write_routes(writer, route_ids,
											  own_variable(writer, "route"))
								  : NULL };
	for (size_t i = 0; i < export->limits->len; i++)
		g_ptr_array_add(lines, (void *)write_zone(writer, export->limits->pdata[i], &routing));
	return lines;
}
