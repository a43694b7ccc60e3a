/*
 * Turns the plan of a patch (gateway/patch/patcher.h) into edits of nginx's files. A limit skips callers by a map that
 * empties its key for them, and a limit beside it has the same key for just those callers.
 */
#include "gateway/nginx/patcher.h"

#include <inttypes.h>

#define FEW_LIMITS 3

struct patcher {
	struct rf_patch *patch;
	rf_config *config;
	const struct rf_nginx *nginx;
	GHashTable *zone_keys; /* by zone, what now holds the key that it had */
	GHashTable *selector_keys; /* by selector, a variable that is empty for the requests that it leaves out */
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

static const char *new_variable(struct patcher *patcher, const char *stem, const char *suffix)
{
	return rf_config_printf(
		patcher->config, "$%s",
		rf_patch_new_name(patcher->patch, rf_config_printf(patcher->config, "%s %s", stem, suffix)));
}

/* What a key is cut down to. */
struct narrowing {
	const struct rf_exported_limit *selector; /* optional */
	GPtrArray *callers;
	bool all_but;
};

/* Returns the maps that define `variable` as `key` for the requests that are left, and as empty for all others. */
static const char *narrowing_maps(struct patcher *patcher, const char *key, const char *variable,
				  struct narrowing narrowing)
{
	const char *selection = "";

	if (narrowing.selector) {
		const char *selected = narrowing.callers->len ? new_variable(patcher, variable, "picked") : variable;

		selection = rf_config_printf(
			patcher->config, "map %s %s { default %s; \"\" \"\"; }\n",
			(const char *)g_hash_table_lookup(patcher->selector_keys, narrowing.selector), selected, key);
		key = selected;
	}
	if (narrowing.callers->len == 0)
		return selection;
	return rf_config_printf(patcher->config, "%s%s", selection,
				rf_nginx_caller_map(patcher->patch, variable, narrowing.callers,
						    narrowing.all_but ? "\"\"" : key,
						    narrowing.all_but ? key : "\"\""));
}

/*
 * nginx refuses a reload that gives a zone another key. So either the key keeps its name, or the zone gets a new one.
 */
static void narrow_zone(struct patcher *patcher, const struct rf_applied_limit *today, struct narrowing narrowing)
{
	struct rf_patch *patch = patcher->patch;
	const struct rf_directive *zone = zone_of(patcher, today->origin), *map = rf_nginx_private_map(patch, zone);
	const char *key = rf_nginx_written_word(patch, zone, 1);
	const char *variable = map ? new_variable(patcher, key, "all") : new_variable(patcher, today->name, "key");

	g_hash_table_insert(patcher->zone_keys, (void *)zone, (void *)(map ? variable : key));
	rf_patch_add_before(patch, zone->place.file, zone->extent,
			    narrowing_maps(patcher, map ? variable : key, map ? zone->words[1] : variable, narrowing));
	rf_nginx_replace_word(patch, map ? map : zone, map ? 2 : 1, variable);
	if (!map)
		rename_zone(patcher, zone, rf_patch_new_name(patch, today->name));
}

/* If so, some callers can have a zone of their own, and nobody's count changes. */
static bool is_for_each_caller(const struct rf_patch *patch, const rf_limit *limit)
{
	return rf_counts_by(limit, "caller") ||
	       (g_str_equal(patch->caller_attribute, RF_ADDRESS) && rf_counts_by(limit, RF_ADDRESS));
}

static GPtrArray *names_not_in(rf_config *config, const GPtrArray *names, const GPtrArray *others)
{
	GPtrArray *left = rf_config_list(config);

	for (size_t i = 0; i < names->len; i++)
		if (!rf_list_has(others, names->pdata[i]))
			g_ptr_array_add(left, names->pdata[i]);
	return left;
}

/* A zone skips a caller in all its limits. Those that must still see the caller get a twin beside them. */
static void narrow_limits(struct patcher *patcher, const struct rf_planned_change *first)
{
	struct rf_patch *patch = patcher->patch;
	const struct rf_planned_change *end =
		&g_array_index(patch->changes, struct rf_planned_change, patch->changes->len);
	struct narrowing narrowing = { NULL, rf_config_list(patcher->config), true };

	for (const struct rf_planned_change *change = first; change < end; change++) {
		if (!change->wanted || !g_str_equal(change->today->name, first->today->name))
			continue;
		narrowing.selector = narrowing.selector ? narrowing.selector : change->selector;
		g_ptr_array_extend(narrowing.callers, names_not_in(patcher->config, change->skipped, narrowing.callers),
				   NULL, NULL);
	}
	if (!narrowing.selector && narrowing.callers->len == 0)
		return;
	narrow_zone(patcher, first->today, narrowing);
	for (const struct rf_planned_change *change = first; change < end; change++) {
		if (!change->wanted || !change->wanted->counter ||
		    !g_str_equal(change->today->name, first->today->name) || !is_for_each_caller(patch, change->wanted))
			continue;
		const GPtrArray *kept = names_not_in(patcher->config, narrowing.callers, change->skipped);
		for (size_t i = 0; i < kept->len; i++) {
			struct rf_planned_addition twin = { change->today, change->wanted,
							    rf_config_list(patcher->config),
							    .selector = narrowing.selector };
			g_ptr_array_add(twin.callers, kept->pdata[i]);
			g_array_append_val(patch->additions, twin);
		}
	}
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
	if (addition->callers->len || addition->selector) {
		const char *variable = new_variable(patcher, name, "key");
		map = narrowing_maps(patcher, key, variable,
				     (struct narrowing){ addition->selector, addition->callers, addition->all_but });
		key = variable;
	}
	rf_nginx_add_after(patch, beside,
			   rf_config_printf(config, "%s%s %s zone=%s%s%s%s;\n", map, beside->words[0], key, name,
					    addition->all_but && size ? size : ":1m", wanted->rule.max ? "" : " rate=",
					    wanted->rule.max ? "" : rf_nginx_rate(config, wanted->rule.rate)));
	return name;
}

static bool add_limit(struct patcher *patcher, const struct rf_planned_addition *addition, GError **error)
{
	rf_config *config = patcher->config;
	const struct rf_rule *rule = &addition->wanted->rule;
	const char *counter = addition->wanted->counter
				      ? rf_config_printf(config, "%s\n%s", addition->wanted->counter,
							 rf_config_join(config, addition->callers, "\n"))
				      : NULL;
	const char *zone = counter ? g_hash_table_lookup(patcher->counter_zones, counter) : NULL;

	if (counter && !is_for_each_caller(patcher->patch, addition->wanted))
		return rf_fail(error, "nginx cannot give one caller other numbers on the shared counter '%s'",
			       addition->wanted->counter);
	zone = zone ? zone : add_zone(patcher, addition);
	if (counter)
		g_hash_table_insert(patcher->counter_zones, (void *)counter, (void *)zone);
	rf_nginx_add_beside(
		patcher->patch, addition->beside->origins,
		rule->max ? rf_config_printf(config, "limit_conn %s %" PRId64 ";\n", zone, rule->max)
			  : rf_config_printf(config, "limit_req zone=%s%s;\n", zone, rf_nginx_options(config, rule)));
	return true;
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

static struct rf_nginx_writer new_writer(struct rf_patch *patch, struct rf_export *export)
{
	const char *prefix = rf_patch_new_prefix(patch, "rf");

	return rf_nginx_writer_new(export, rf_patch_new_prefix(patch, "ratefit"), prefix,
				   rf_config_printf(patch->config, "%s_", prefix));
}

static void add_selectors(struct patcher *patcher)
{
	struct rf_nginx_writer writer = new_writer(patcher->patch, patcher->patch->selection);

	writer.writes_only_keys = true;
	rf_nginx_write_zones(&writer);
	patcher->selector_keys = writer.keys;
	rf_nginx_add_definitions(patcher->patch, patcher->patch->selection->out->str);
}

static bool is_neighbour(const struct rf_patch *patch, const struct rf_directive *limit)
{
	g_autoptr(GList) neighbours = patch->neighbours ? g_hash_table_get_keys(patch->neighbours) : NULL;

	for (const GList *one = neighbours; one; one = one->next) {
		const GPtrArray *origins = ((const struct rf_applied_limit *)one->data)->origins;
		for (size_t i = 0; i < origins->len; i++)
			if (((const struct rf_directive *)origins->pdata[i])->parent == limit->parent)
				return true;
	}
	return !patch->neighbours;
}

/* For each block that needs the new limits of a kind, the last of its own in each file. */
static GPtrArray *anchors_of(const struct patcher *patcher, const char *kind)
{
	GPtrArray *anchors = rf_config_list(patcher->config);

	for (size_t i = 0; i < patcher->nginx->limits->len; i++) {
		const struct rf_directive *limit = patcher->nginx->limits->pdata[i];
		const struct rf_directive *before = anchors->len ? anchors->pdata[anchors->len - 1] : NULL;

		if (!rf_directive_is(limit, kind) || !is_neighbour(patcher->patch, limit))
			continue;
		if (before && before->parent == limit->parent && g_str_equal(before->place.file, limit->place.file))
			g_ptr_array_remove_index(anchors, anchors->len - 1);
		g_ptr_array_add(anchors, (void *)limit);
	}
	return anchors;
}

/* The exporter's limits pick their requests by maps, so they can stand in any block that those requests pass. */
static void add_exported_limits(struct patcher *patcher)
{
	static const char *const kinds[] = { "limit_req", "limit_conn" };
	struct rf_patch *patch = patcher->patch;
	struct rf_nginx_writer writer = new_writer(patch, patch->export);
	const GPtrArray *lines = rf_nginx_write_zones(&writer);

	for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
		g_autoptr(GString) own_lines = g_string_new(NULL);

		for (size_t i = 0; i < lines->len; i++)
			if (g_str_has_prefix(lines->pdata[i], kinds[k]))
				g_string_append_printf(own_lines, "%s\n", (char *)lines->pdata[i]);
		if (own_lines->len)
			rf_nginx_add_beside(patch, anchors_of(patcher, kinds[k]), own_lines->str);
		if (!patch->neighbours && !rf_directive_child(patcher->nginx->http, kinds[k]))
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
				   .zone_keys = rf_config_pointer_table(patch->config),
				   .removed = rf_config_pointer_table(patch->config),
				   .counter_zones = rf_config_table(patch->config) };
	GHashTable *narrowed = rf_config_table(patch->config);
	const struct rf_planned_change *changes = &g_array_index(patch->changes, struct rf_planned_change, 0);

	if (patch->export && (patch->export->shadow || patch->export->limits->len > FEW_LIMITS))
		rf_nginx_make_room_for_variables(patch);
	if (patch->export && patch->export->shadow)
		return rf_nginx_patch_shadow(patch, error);
	rf_nginx_make_moves(patch);
	if (patch->selection)
		add_selectors(&patcher);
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
		if (changes[i].wanted && g_hash_table_add(narrowed, (void *)changes[i].today->name))
			narrow_limits(&patcher, &changes[i]);
	for (size_t i = 0; i < patch->additions->len; i++)
		if (!add_limit(&patcher, &g_array_index(patch->additions, struct rf_planned_addition, i), error))
			return false;
	remove_limits(&patcher);
	if (patch->export)
		add_exported_limits(&patcher);
	return rf_nginx_patch_refusals(patch, error);
}

const struct rf_patcher rf_nginx_patcher = {
	RF_PATCH_MOVES | RF_PATCH_BESIDE | RF_PATCH_REPLACES | RF_PATCH_FINDS_REACH | RF_PATCH_NARROWS, edit
};
