/* Edits YAML and JSON files by the spans of their nodes. */
#include "gateway/patch/yaml.h"

#define QUOTES "\"'"
#define SPACES " \t\r\n"

static bool is_verbatim(const char *file, const rf_yaml *node)
{
	struct rf_str written = rf_str_between(file + node->span.begin, file + node->span.end);

	return node->span.end > 0 && node->text && rf_str_equal(written, rf_str_of(node->text));
}

static bool fail_to_place(const rf_yaml *node, GError **error)
{
	return rf_yaml_fail(node, error,
			    "this is written in a way that ratefit cannot edit (write it plainly, with no escapes)");
}

/* JSON needs quotes around all but numbers and its three words. */
static const char *json_value(rf_config *config, const char *text)
{
	bool is_bare = !text[strspn(text, G_CSET_DIGITS)] || RF_ONE_OF(text, "true", "false", "null");

	return rf_config_printf(config, is_bare ? "%s" : "\"%s\"", text);
}

static bool is_preceded_by(const char *file, const rf_yaml *node, const char *regex)
{
	size_t start = rf_line_start(file, node->span.begin);

	/* A file may be one long line. */
	start = MAX(start, node->span.begin - MIN(node->span.begin, 200));
	g_autofree char *before = g_strndup(file + start, node->span.begin - start);
	return g_regex_match_simple(regex, before, G_REGEX_RAW, 0);
}

/* Changes the 5 of ${RATE:-5}, or of {{env "RATE" | default 5}}, if that is all of the value. */
static bool replace_default(struct rf_patch *patch, const rf_yaml *node, const char *text)
{
	const char *file = rf_patch_text(patch, node->file);
	g_autofree char *written = g_strndup(file + node->span.begin, node->span.end - node->span.begin);
	g_autofree char *pattern =
		g_strdup_printf("^\\$?\\{.*[-\\s\"`]\\K%s(?=[\\s\"`}])", rf_regex_quote(patch->config, node->text));
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int begin, end;

	if (node->variable->state != RF_VARIABLE_DEFAULT || !g_regex_match(regex, written, 0, &match) ||
	    !g_match_info_fetch_pos(match, 0, &begin, &end))
		return false;
	rf_patch_replace(patch, node->file,
			 (struct rf_extent){ node->span.begin + (size_t)begin, node->span.begin + (size_t)end }, text);
	rf_config_note(patch->notes, rf_yaml_place(node),
		       "this changes the default of %s: where that is set, make it %s too", node->variable->name, text);
	return true;
}

bool rf_patch_yaml_scalar(struct rf_patch *patch, const rf_yaml *node, const char *text, GError **error)
{
	const char *file = rf_patch_text(patch, node->file);
	struct rf_extent extent = { node->span.begin, node->span.end };

	if (g_strcmp0(node->text, text) == 0)
		return true;
	if (node->variable && replace_default(patch, node, text))
		return true;
	if (node->variable)
		return rf_yaml_fail(node, error, "this value comes from %s (make it %s there, and patch again)",
				    node->variable->name, text);
	if (extent.end == 0 || node->children || (node->text && !is_verbatim(file, node) && file[extent.begin] != '*'))
		return fail_to_place(node, error);
	if (is_preceded_by(file, node, "\"\\s*:\\s*$"))
		text = json_value(patch->config, text);
	if (is_preceded_by(file, node, "[\\s[{,]&\\S+\\s+[\"']?$"))
		rf_config_note(patch->notes, rf_yaml_place(node),
			       "this value has an anchor, so its aliases change too");
	rf_patch_replace(patch, node->file, extent,
			 extent.begin == extent.end && !node->text ? rf_config_printf(patch->config, " %s", text)
								   : text);
	return true;
}

/* Whether the entry is written in the map, and not copied by `<<`. */
static bool is_own(const rf_yaml *map, const rf_yaml *entry)
{
	return entry->span.begin >= map->span.begin && entry->span.end <= map->span.end;
}

/* Unlike rf_import_get(), it also finds a key whose value is null. */
static const rf_yaml *entry_named(const rf_yaml *map, const char *key)
{
	for (size_t i = 0; i < rf_yaml_length(map); i++)
		if (rf_import_key_is_among(rf_yaml_at(map, i), key))
			return rf_yaml_at(map, i);
	return NULL;
}

/* The end of the last value after which another entry can go; 0 if there is none. */
static size_t end_of_last_scalar(const char *file, const rf_yaml *map)
{
	size_t end = 0;

	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (is_own(map, entry) && is_verbatim(file, entry))
			end = entry->span.end + (file[entry->span.end] && strchr(QUOTES, file[entry->span.end]));
	}
	return end;
}

static void insert(struct rf_patch *patch, const rf_yaml *map, size_t offset, const char *text)
{
	rf_patch_replace(patch, map->file, (struct rf_extent){ offset, offset }, text);
}

/* The new entry gets a line of its own, in the column of the map's first key. */
static void add_to_block(struct rf_patch *patch, const rf_yaml *map, const char *key, const char *text)
{
	const char *file = rf_patch_text(patch, map->file);
	int column = (int)(map->span.begin - rf_line_start(file, map->span.begin));
	size_t after = end_of_last_scalar(file, map);

	if (after)
		insert(patch, map, after + strcspn(file + after, "\r\n"),
		       rf_config_printf(patch->config, "\n%*s%s: %s", column, "", key, text));
	else
		insert(patch, map, map->span.begin,
		       rf_config_printf(patch->config, "%s: %s\n%*s", key, text, column, ""));
}

/* The new entry is set off as the first one is, and quoted if that is. */
static void add_to_flow(struct rf_patch *patch, const rf_yaml *map, const char *key, const char *text)
{
	rf_config *config = patch->config;
	const char *file = rf_patch_text(patch, map->file), *inside = file + map->span.begin;
	const char *first = inside + strspn(inside, SPACES);
	size_t after = end_of_last_scalar(file, map), start = rf_line_start(file, (size_t)(first - file));
	const char *gap =
		start > map->span.begin
			? rf_config_printf(config, "\n%.*s", (int)(first - file - (ptrdiff_t)start), file + start)
			: " ";
	bool is_json = *first == '"' || (*first == '}' && file[strspn(file, SPACES)] == '{');
	const char *entry = is_json ? rf_config_printf(config, "\"%s\": %s", key, json_value(config, text))
				    : rf_config_printf(config, "%s: %s", key, text);

	if (after)
		insert(patch, map, after, rf_config_printf(config, ",%s%s", gap, entry));
	else
		insert(patch, map, (size_t)(first - file),
		       *first == '}' ? entry : rf_config_printf(config, "%s,%s", entry, gap));
}

bool rf_patch_yaml_set(struct rf_patch *patch, const rf_yaml *map, const char *key, const char *text, GError **error)
{
	const rf_yaml *entry = entry_named(map, key);

	if (entry && (is_own(map, entry) || map->span.end == 0 || g_strcmp0(entry->text, text) == 0))
		return rf_patch_yaml_scalar(patch, entry, text, error);
	if (map->kind != RF_YAML_MAP || map->span.end == 0 ||
	    (map->flow && rf_patch_text(patch, map->file)[map->span.begin - 1] != '{'))
		return fail_to_place(map, error);
	(map->flow ? add_to_flow : add_to_block)(patch, map, entry ? entry->key : key, text);
	return true;
}

size_t rf_patch_yaml_key_end(const struct rf_patch *patch, const rf_yaml *entry)
{
	const char *file = rf_patch_text(patch, entry->file);
	size_t end = entry->span.begin, bytes = strlen(entry->key);

	while (end > 0 && strchr(QUOTES " \t:=", file[end - 1]))
		end--;
	return end >= bytes && memcmp(file + end - bytes, entry->key, bytes) == 0 ? end : 0;
}

bool rf_patch_yaml_rename(struct rf_patch *patch, const rf_yaml *map, const rf_yaml *entry, const char *key)
{
	size_t end = rf_patch_yaml_key_end(patch, entry);

	if (!end || !is_own(map, entry) || entry_named(map, key))
		return false;
	rf_patch_replace(patch, entry->file, (struct rf_extent){ end - strlen(entry->key), end }, key);
	return true;
}
