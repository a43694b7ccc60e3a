/*
 * Turns the plan of a patch (gateway/patch/patcher.h) into edits of nginx's files. A limit skips callers by a map that
 * empties its key for them, and a limit beside it has the same key for just those callers.
 */
#include "gateway/config/networks.h"
#include "gateway/nginx/patcher.h"

#include <inttypes.h>

struct patcher {
	struct rf_patch *patch;
	rf_config *config;
	const struct rf_nginx *nginx;
	GHashTable *zone_keys; /* by zone, what now holds the key that it had */
	GHashTable *removed; /* limit_req and limit_conn directives */
	GHashTable *counter_zones; /* by an addition's `counter` and callers, the name of its zone */
};

static const struct rf_directive *zone_of(const struct patcher *patcher, const struct rf_directive *limit)
{
	return ((const struct rf_nginx_limit *)g_hash_table_lookup(patcher->nginx->zone_limits, limit))->zone;
}

/* The index of the word that starts with `prefix`, or 0. */
static size_t find_word(const struct rf_directive *directive, const char *prefix)
{
	for (size_t i = 1; i < directive->word_count; i++)
		if (g_str_has_prefix(directive->words[i], prefix))
			return i;
	return 0;
}

/* Changes an option where it stands, or adds it after the word `after`. An empty `text` removes it. */
static void set_option(struct rf_patch *patch, const struct rf_directive *directive, size_t index, size_t after,
		       const char *text)
{
	size_t end = directive->word_extents[index ? index : after].end;

	if (index && *text)
		rf_nginx_replace_word(patch, directive, index, text);
	else if (index)
		rf_patch_replace(patch, directive->place.file,
				 (struct rf_extent){ directive->word_extents[index - 1].end, end }, "");
	else if (*text)
		rf_patch_replace(patch, directive->place.file, (struct rf_extent){ end, end },
				 rf_config_printf(patch->config, " %s", text));
}

static void resize(struct patcher *patcher, const struct rf_directive *limit, const struct rf_rule *today,
		   const struct rf_rule *rule)
{
	struct rf_patch *patch = patcher->patch;
	rf_config *config = patcher->config;
	const struct rf_directive *zone = zone_of(patcher, limit);

	if (rf_rule_caps_concurrency(rule)) {
		rf_nginx_replace_word(patch, limit, 2, rf_config_printf(config, "%" PRId64, rule->max));
		return;
	}
	if (rf_rate_compare(today->rate, rule->rate))
		set_option(patch, zone, find_word(zone, "rate="), zone->word_count - 1,
			   rf_config_printf(config, "rate=%s", rf_nginx_rate(config, rule->rate)));
	set_option(patch, limit, find_word(limit, "burst="), find_word(limit, "zone="),
		   rule->burst ? rf_config_printf(config, "burst=%" PRId64, rule->burst) : "");
	set_option(patch, limit, MAX(find_word(limit, "nodelay"), find_word(limit, "delay=")), limit->word_count - 1,
		   rule->delay == RF_NODELAY ? "nodelay"
		   : rule->delay	     ? rf_config_printf(config, "delay=%" PRId64, rule->delay)
					     : "");
}

/* Defines `variable` as `listed` for the callers, and `otherwise` for all others. An address names a caller too. */
static const char *caller_map(struct patcher *patcher, const char *variable, const GPtrArray *callers,
			      const char *listed, const char *otherwise)
{
	rf_config *config = patcher->config;
	const char *attribute = patcher->patch->caller_attribute;
	bool by_address = rf_network_bits(config, callers->pdata[0]);
	g_autoptr(GString) map = g_string_new(NULL);

	g_string_printf(map, "map $%s %s {\n    default %s;\n",
			rf_nginx_variable_name(config, by_address ? RF_ADDRESS : attribute), variable, otherwise);
	for (size_t i = 0; i < callers->len; i++) {
		const char *caller = callers->pdata[i];
		bool lacks_scheme =
			g_str_equal(attribute, RF_HEADER "authorization") && !by_address && !strchr(caller, ' ');

		g_string_append_printf(map, "    %s %s;\n", rf_nginx_small_map_key(config, caller), listed);
		if (lacks_scheme)
			g_string_append_printf(
				map, "    %s %s;\n",
				rf_nginx_small_map_key(config, rf_config_printf(config, RF_BEARER "%s", caller)),
				listed);
	}
	return rf_config_printf(config, "%s}\n", map->str);
}

static size_t count_uses(rf_config *config, const struct rf_directive *block, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < block->word_count; i++)
		count += strchr(block->words[i], '$') &&
			 rf_list_has(rf_nginx_variable_names(config, block->words[i]), name);
	for (size_t i = 0; block->children && i < block->children->len; i++)
		count += count_uses(config, block->children->pdata[i], name);
	return count;
}

/* The map that defines a zone's key, if nothing else reads its variable. */
static const struct rf_directive *private_map(const struct patcher *patcher, const struct rf_directive *zone)
{
	const GPtrArray *definitions = patcher->nginx->http->children;

	for (size_t i = 0; i < definitions->len; i++) {
		const struct rf_directive *map = definitions->pdata[i];
		if (rf_directive_is(map, "map") && g_str_equal(rf_directive_last(map), zone->words[1]))
			return count_uses(patcher->config, patcher->nginx->root, zone->words[1] + 1) == 2 ? map : NULL;
	}
	return NULL;
}

static void rename_zone(struct patcher *patcher, const struct rf_directive *zone, const char *name)
{
	const char *size = strchr(rf_directive_option(zone, "zone="), ':');

	rf_nginx_replace_word(patcher->patch, zone, find_word(zone, "zone="),
			      rf_config_printf(patcher->config, "zone=%s%s", name, size ? size : ""));
	for (size_t i = 0; i < patcher->nginx->limits->len; i++) {
		const struct rf_directive *limit = patcher->nginx->limits->pdata[i];
		size_t word = find_word(limit, "zone=");

		if (zone_of(patcher, limit) == zone && !g_hash_table_contains(patcher->removed, limit))
			rf_nginx_replace_word(patcher->patch, limit, word ? word : 1,
					      rf_config_printf(patcher->config, "%s%s", word ? "zone=" : "", name));
	}
}

/* nginx refuses a reload that gives a zone another key. So either the key keeps its name, or the zone gets a new one.
 */
static void skip_callers(struct patcher *patcher, const struct rf_planned_change *change)
{
	struct rf_patch *patch = patcher->patch;
	const struct rf_directive *zone = zone_of(patcher, change->today->origin), *map = private_map(patcher, zone);
	const char *key = rf_nginx_written_word(patch, zone, 1);

	if (g_hash_table_contains(patcher->zone_keys, zone))
		return;
	const char *variable =
		rf_config_printf(patcher->config, "$%s",
				 rf_patch_new_name(patch, rf_config_printf(patcher->config, map ? "%s all" : "%s key",
									   map ? key : change->today->name)));
	g_hash_table_insert(patcher->zone_keys, (void *)zone, (void *)(map ? variable : key));
	if (map) {
		rf_nginx_replace_word(patch, map, 2, variable);
		rf_patch_add_before(patch, zone->place.file, zone->extent,
				    caller_map(patcher, zone->words[1], change->skipped, "\"\"", variable));
		return;
	}
	rf_patch_add_before(patch, zone->place.file, zone->extent,
			    caller_map(patcher, variable, change->skipped, "\"\"", key));
	rf_nginx_replace_word(patch, zone, 1, variable);
	rename_zone(patcher, zone, rf_patch_new_name(patch, change->today->name));
}

/* Defines the zone of an addition, and returns its name. */
static const char *add_zone(struct patcher *patcher, const struct rf_planned_addition *addition)
{
	struct rf_patch *patch = patcher->patch;
	rf_config *config = patcher->config;
	const struct rf_directive *beside = zone_of(patcher, addition->beside->origin);
	const rf_limit *wanted = addition->wanted;
	const char *preferred = wanted->name ? wanted->name : addition->beside->name;
	const char *name =
		rf_patch_new_name(patch, addition->all_but ? preferred : rf_config_printf(config, "%s own", preferred));
	const char *key = g_hash_table_lookup(patcher->zone_keys, beside), *map = "",
		   *size = strchr(rf_directive_option(beside, "zone="), ':');

	key = key ? key : rf_nginx_written_word(patch, beside, 1);
	if (addition->callers->len) {
		const char *variable = rf_config_printf(
			config, "$%s", rf_patch_new_name(patch, rf_config_printf(config, "%s key", name)));
		map = caller_map(patcher, variable, addition->callers, addition->all_but ? "\"\"" : key,
				 addition->all_but ? key : "\"\"");
		key = variable;
	}
	rf_nginx_add_after(patch, beside,
			   rf_config_printf(config, "%s%s %s zone=%s%s%s%s;\n", map, beside->words[0], key, name,
					    addition->all_but && size ? size : ":1m", wanted->rule.max ? "" : " rate=",
					    wanted->rule.max ? "" : rf_nginx_rate(config, wanted->rule.rate)));
	return name;
}

static void add_limit(struct patcher *patcher, const struct rf_planned_addition *addition)
{
	rf_config *config = patcher->config;
	const struct rf_rule *rule = &addition->wanted->rule;
	const char *counter = addition->wanted->counter
				      ? rf_config_printf(config, "%s\n%s", addition->wanted->counter,
							 rf_config_join(config, addition->callers, "\n"))
				      : NULL;
	const char *zone = counter ? g_hash_table_lookup(patcher->counter_zones, counter) : NULL;

	zone = zone ? zone : add_zone(patcher, addition);
	if (counter)
		g_hash_table_insert(patcher->counter_zones, (void *)counter, (void *)zone);
	rf_nginx_add_beside(
		patcher->patch, addition->beside->origins,
		rule->max ? rf_config_printf(config, "limit_conn %s %" PRId64 ";\n", zone, rule->max)
			  : rf_config_printf(config, "limit_req zone=%s%s;\n", zone, rf_nginx_options(config, rule)));
}

static bool is_only_entry_for(const struct rf_directive *entry, const char *caller)
{
	return entry->word_count == 2 &&
	       g_ascii_strcasecmp(entry->words[0] + (*entry->words[0] == '\\'), caller) == 0 &&
	       !g_str_equal(entry->words[0], "default");
}

/* A map holds keys as long as its longest, since it loads today. */
static const char *key_for(struct patcher *patcher, const struct rf_lookup *lookup, const char *caller)
{
	for (size_t i = 0; i < lookup->keys->len; i++)
		if (strlen(lookup->keys->pdata[i]) >= strlen(caller))
			return rf_nginx_map_key(patcher->config, caller);
	return rf_nginx_small_map_key(patcher->config, caller);
}

static void move_caller(struct patcher *patcher, const struct rf_lookup *lookup, const struct rf_planned_move *move)
{
	const struct rf_directive *map = lookup->origin, *own = NULL, *like = NULL;

	for (size_t i = 0; map && i < map->children->len; i++) {
		const struct rf_directive *entry = map->children->pdata[i];
		own = is_only_entry_for(entry, move->caller) ? entry : own;
		like = move->like && is_only_entry_for(entry, move->like) ? entry : like;
	}
	if (own && like)
		rf_nginx_replace_word(patcher->patch, own, 1, rf_nginx_written_word(patcher->patch, like, 1));
	else if (own)
		rf_patch_remove(patcher->patch, own->place.file, own->extent);
	else if (like)
		rf_nginx_add_after(patcher->patch, like,
				   rf_config_printf(patcher->config, "%s %s;\n", key_for(patcher, lookup, move->caller),
						    rf_nginx_written_word(patcher->patch, like, 1)));
}

static bool keeps_a_limit(const struct patcher *patcher, const struct rf_directive *block, const char *kind)
{
	for (size_t i = 0; i < block->children->len; i++)
		if (rf_directive_is(block->children->pdata[i], kind) &&
		    !g_hash_table_contains(patcher->removed, block->children->pdata[i]))
			return true;
	return false;
}

/* A block that loses its last limit would inherit others, so it keeps one whose key is always empty. */
static void keep_from_inheriting(struct patcher *patcher, const char *kind)
{
	GPtrArray *last_ones = rf_config_list(patcher->config);
	bool of_requests = g_str_equal(kind, "limit_req");

	for (size_t i = 0; i < patcher->nginx->limits->len; i++) {
		const struct rf_directive *limit = patcher->nginx->limits->pdata[i], *outer = limit->parent->parent;

		while (outer && !keeps_a_limit(patcher, outer, kind))
			outer = outer->parent;
		if (outer && rf_directive_is(limit, kind) && !keeps_a_limit(patcher, limit->parent, kind))
			g_ptr_array_add(last_ones, (void *)limit);
	}
	if (last_ones->len == 0)
		return;
	const char *zone = rf_patch_new_name(patcher->patch, "no limit");
	rf_nginx_add_definitions(
		patcher->patch,
		rf_config_printf(
			patcher->config,
			"# It counts nothing, and keeps a block from inheriting limits.\n%s_zone \"\" zone=%s:1m%s;\n",
			kind, zone, of_requests ? " rate=1r/s" : ""));
	rf_nginx_add_beside(
		patcher->patch, last_ones,
		rf_config_printf(patcher->config, of_requests ? "limit_req zone=%s;\n" : "limit_conn %s 1;\n", zone));
}

static void remove_limits(struct patcher *patcher)
{
	const GPtrArray *limits = patcher->nginx->limits;
	g_autoptr(GHashTable) used_zones = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < limits->len; i++)
		if (!g_hash_table_contains(patcher->removed, limits->pdata[i]))
			g_hash_table_add(used_zones, (void *)zone_of(patcher, limits->pdata[i]));
	for (size_t i = 0; i < limits->len; i++) {
		const struct rf_directive *limit = limits->pdata[i], *zone = zone_of(patcher, limit);

		if (g_hash_table_contains(patcher->removed, limit))
			rf_patch_remove(patcher->patch, limit->place.file, limit->extent);
		if (!g_hash_table_contains(used_zones, zone))
			rf_patch_remove(patcher->patch, zone->place.file, zone->extent);
	}
	keep_from_inheriting(patcher, "limit_req");
	keep_from_inheriting(patcher, "limit_conn");
}

/* The exporter's limits pick their requests by maps. They go into the http block, and each block that does not inherit.
 */
static void add_exported_limits(struct patcher *patcher)
{
	static const char *const kinds[] = { "limit_req", "limit_conn" };
	struct rf_patch *patch = patcher->patch;
	const char *prefix = rf_patch_new_prefix(patch, "rf");
	struct rf_nginx_writer writer = rf_nginx_writer_new(patch->export, rf_patch_new_prefix(patch, "ratefit"),
							    prefix, rf_config_printf(patcher->config, "%s_", prefix));
	const GPtrArray *lines = rf_nginx_write_zones(&writer);

	for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
		g_autoptr(GString) own_lines = g_string_new(NULL);
		g_autoptr(GPtrArray) beside = g_ptr_array_new();

		for (size_t i = 0; i < lines->len; i++)
			if (g_str_has_prefix(lines->pdata[i], kinds[k]))
				g_string_append_printf(own_lines, "%s\n", (char *)lines->pdata[i]);
		for (size_t i = 0; own_lines->len && i < patcher->nginx->limits->len; i++) {
			const struct rf_directive *limit = patcher->nginx->limits->pdata[i];
			const struct rf_directive *before = beside->len ? beside->pdata[beside->len - 1] : NULL;

			if (!rf_directive_is(limit, kinds[k]))
				continue;
			if (before && before->parent == limit->parent &&
			    g_str_equal(before->place.file, limit->place.file))
				g_ptr_array_remove_index(beside, beside->len - 1);
			g_ptr_array_add(beside, (void *)limit);
		}
		rf_nginx_add_beside(patch, beside, own_lines->str);
		if (!rf_directive_child(patcher->nginx->http, kinds[k]))
			rf_export_print(patch->export, "%s", own_lines->str);
	}
	if (lines->len)
		rf_nginx_add_definitions(patch, rf_config_printf(patcher->config, "\n%s", patch->export->out->str));
}

static bool edit(struct rf_patch *patch, GError **error)
{
	struct patcher patcher = { patch,
				   patch->config,
				   patch->import->parsed,
				   rf_config_pointer_table(patch->config),
				   rf_config_pointer_table(patch->config),
				   rf_config_table(patch->config) };
	const struct rf_planned_change *changes = &g_array_index(patch->changes, struct rf_planned_change, 0);

	if (patch->export)
		rf_nginx_make_room_for_variables(patch);
	if (patch->export && patch->export->shadow)
		return rf_nginx_patch_shadow(patch, error);
	for (size_t i = 0; i < patch->moves->len; i++)
		for (size_t k = 0; k < patch->import->caller_lookups->len; k++)
			move_caller(&patcher, patch->import->caller_lookups->pdata[k],
				    &g_array_index(patch->moves, struct rf_planned_move, i));
	for (size_t i = 0; i < patch->changes->len; i++) {
		for (size_t k = 0; k < changes[i].today->origins->len; k++) {
			if (!changes[i].wanted)
				g_hash_table_add(patcher.removed, changes[i].today->origins->pdata[k]);
			else if (changes[i].resizes)
				resize(&patcher, changes[i].today->origins->pdata[k], &changes[i].today->rule,
				       &changes[i].wanted->rule);
		}
	}
	for (size_t i = 0; i < patch->changes->len; i++)
		if (changes[i].skipped->len)
			skip_callers(&patcher, &changes[i]);
	for (size_t i = 0; i < patch->additions->len; i++)
		add_limit(&patcher, &g_array_index(patch->additions, struct rf_planned_addition, i));
	remove_limits(&patcher);
	if (patch->export)
		add_exported_limits(&patcher);
	rf_nginx_patch_refusals(patch);
	return true;
}

const struct rf_patcher rf_nginx_patcher = {
	RF_PATCH_MOVES | RF_PATCH_BESIDE | RF_PATCH_REPLACES | RF_PATCH_FINDS_REACH, edit
};
