/* Moves callers within the user's own maps, pattern files and ACLs, and writes the maps' new values. */
#include "gateway/haproxy/export/patch.h"

void rf_haproxy_list_caller(struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns,
			    const char *caller, const char *result)
{
	if (!g_hash_table_contains(patcher->listings, patterns))
		g_hash_table_insert(patcher->listings, (void *)patterns, rf_config_table(patcher->config));
	g_hash_table_insert(g_hash_table_lookup(patcher->listings, patterns), (void *)caller, (void *)result);
}

static const char *new_value(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns,
			     const char *value)
{
	return rf_haproxy_new_number(patcher, &(struct rf_haproxy_number){ .map = patterns, .text = value });
}

static bool is_served(const struct rf_haproxy_patterns *patterns, const char *result)
{
	return g_hash_table_contains(patterns->served, result ? result : RF_HAPROXY_UNLISTED);
}

static bool is_turned_away(const struct rf_haproxy_patch *patcher, const char *caller)
{
	const GPtrArray *lookups = patcher->patch->import->caller_lookups;

	for (size_t i = 0; caller && i < lookups->len; i++) {
		const struct rf_lookup *lookup = lookups->pdata[i];
		const char *result = g_hash_table_lookup(lookup->results, caller);

		if (lookup->origin && result && !is_served(lookup->origin, result) &&
		    g_hash_table_size(((const struct rf_haproxy_patterns *)lookup->origin)->served))
			return true;
	}
	return false;
}

/* In place of a caller that only looks exempt, it returns one that is, if there is any. */
static const char *example_for(const struct rf_haproxy_patch *patcher, const char *like)
{
	const GPtrArray *exempt = patcher->haproxy->exempt;

	for (size_t i = 0; is_turned_away(patcher, like) && i < exempt->len; i++)
		if (!is_turned_away(patcher, exempt->pdata[i]))
			return exempt->pdata[i];
	return like;
}

/* A list that turns callers away is left alone, though its callers meet no limit and so look exempt. */
void rf_haproxy_move_callers(struct rf_haproxy_patch *patcher)
{
	const GPtrArray *lookups = patcher->patch->import->caller_lookups;

	for (size_t m = 0; m < patcher->patch->moves->len; m++) {
		const struct rf_planned_move *move = &g_array_index(patcher->patch->moves, struct rf_planned_move, m);
		const char *like = example_for(patcher, move->like);

		for (size_t i = 0; i < lookups->len; i++) {
			const struct rf_lookup *lookup = lookups->pdata[i];
			const char *today = g_hash_table_lookup(lookup->results, move->caller);
			const char *wanted = like ? g_hash_table_lookup(lookup->results, like) : NULL;

			if (lookup->origin && g_strcmp0(today, wanted) != 0 && is_served(lookup->origin, today) &&
			    is_served(lookup->origin, wanted))
				rf_haproxy_list_caller(patcher, lookup->origin, move->caller,
						       wanted ? new_value(patcher, lookup->origin, wanted) : NULL);
		}
	}
}

static bool keeps(GHashTable *listing, const struct rf_haproxy_entry *entry)
{
	return !listing || !g_hash_table_contains(listing, entry->key) || g_hash_table_lookup(listing, entry->key);
}

/* HAProxy warns of an ACL with no pattern, unless it ends in `--`. */
static void remove_entry(struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns, size_t index,
			 GHashTable *listing)
{
	const struct rf_haproxy_entry *entry = patterns->entries->pdata[index];
	bool is_last_left =
		entry->line && !rf_directive_after(entry->line, "-f") && !g_strv_contains(entry->line->words, "--");

	for (size_t i = 0; is_last_left && i < patterns->entries->len; i++) {
		const struct rf_haproxy_entry *other = patterns->entries->pdata[i];
		is_last_left = other->line != entry->line || (i >= index && !keeps(listing, other));
	}
	if (!entry->line)
		rf_patch_remove(patcher->patch, entry->place.file, entry->extent);
	else if (is_last_left)
		rf_patch_replace(patcher->patch, entry->place.file, entry->extent, "--");
	else
		rf_patch_replace(
			patcher->patch, entry->place.file,
			(struct rf_extent){ entry->line->word_extents[entry->word - 1].end, entry->extent.end }, "");
}

static bool is_removed(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_entry *entry)
{
	return entry->line && (g_hash_table_contains(patcher->removed, entry->line) ||
			       g_hash_table_contains(patcher->removed, &entry->line->words[entry->word]));
}

static void edit_entries(struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns,
			 GHashTable *listing)
{
	for (size_t i = 0; i < patterns->entries->len; i++) {
		const struct rf_haproxy_entry *entry = patterns->entries->pdata[i];
		const char *listed = listing ? g_hash_table_lookup(listing, entry->key) : NULL;
		const char *value = listed ? listed : new_value(patcher, patterns, entry->value);

		if (is_removed(patcher, entry))
			continue;
		if (!keeps(listing, entry))
			remove_entry(patcher, patterns, i, listing);
		else if (!patterns->label && !g_str_equal(value, entry->value))
			rf_patch_replace(
				patcher->patch, entry->place.file,
				(struct rf_extent){ entry->extent.end - strlen(entry->value), entry->extent.end },
				value);
	}
}

/* The last entry with this result, or else the last of all; NULL if there is none. */
static const struct rf_haproxy_entry *neighbour(const struct rf_haproxy_patch *patcher,
						const struct rf_haproxy_patterns *patterns, const char *result)
{
	for (size_t i = patterns->entries->len; i-- > 0;)
		if (g_str_equal(new_value(patcher, patterns,
					  ((const struct rf_haproxy_entry *)patterns->entries->pdata[i])->value),
				result))
			return patterns->entries->pdata[i];
	return patterns->entries->len ? patterns->entries->pdata[patterns->entries->len - 1] : NULL;
}

/* A file has no quotes, so some names cannot stand in it. */
static bool fits_file(const struct rf_haproxy_patterns *patterns, const char *caller)
{
	return rf_is_printable(caller) && *caller && !strchr("# ", *caller) && !g_str_has_suffix(caller, " ") &&
	       !(patterns->is_map && strchr(caller, ' '));
}

static bool add_entry(struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns, const char *caller,
		      const char *result, GError **error)
{
	const struct rf_haproxy_entry *beside = neighbour(patcher, patterns, result);
	const char *line = rf_config_printf(patcher->config, "%s%s%s\n", caller, patterns->is_map ? " " : "",
					    patterns->is_map ? result : "");
	const char *file = beside ? beside->place.file : patterns->files->len ? patterns->files->pdata[0] : NULL;

	if (beside && is_removed(patcher, beside))
		return true;
	if (beside && beside->line) {
		rf_patch_replace(patcher->patch, file, (struct rf_extent){ beside->extent.end, beside->extent.end },
				 rf_config_printf(patcher->config, " %s", rf_haproxy_word(patcher->config, caller)));
		return true;
	}
	if (!file || !rf_config_text(patcher->config, file) || !fits_file(patterns, caller))
		return rf_fail_in(error, patterns->lookup->place,
				  "its file is missing, or cannot hold a caller's name");
	if (beside)
		rf_patch_add_after(patcher->patch, file, beside->extent, line);
	else
		rf_patch_replace(patcher->patch, file, (struct rf_extent){ 0, 0 }, line);
	return true;
}

static bool write_listing(struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns, GError **error)
{
	GHashTable *listing = g_hash_table_lookup(patcher->listings, patterns);
	g_autoptr(GList) callers = listing ? g_list_sort(g_hash_table_get_keys(listing), (GCompareFunc)strcmp) : NULL;

	edit_entries(patcher, patterns, listing);
	for (const GList *caller = callers; caller; caller = caller->next) {
		const char *result = g_hash_table_lookup(listing, caller->data);

		if (result && !g_hash_table_contains(patterns->lookup->results, caller->data) &&
		    !add_entry(patcher, patterns, caller->data, result, error))
			return false;
	}
	return true;
}

/* The lists that callers are looked up in, and the maps that give a limit its bound. */
static GPtrArray *lists_of(const struct rf_haproxy_patch *patcher)
{
	const GPtrArray *lookups = patcher->patch->import->caller_lookups;
	GPtrArray *lists = rf_config_list(patcher->config);

	for (size_t i = 0; i < lookups->len; i++)
		if (((const struct rf_lookup *)lookups->pdata[i])->origin)
			g_ptr_array_add(lists, (void *)((const struct rf_lookup *)lookups->pdata[i])->origin);
	for (size_t i = 0; i < patcher->patch->changes->len; i++) {
		const GPtrArray *origins = rf_haproxy_change_at(patcher, i)->today->origins;
		for (size_t o = 0; o < origins->len; o++) {
			const struct rf_haproxy_origin *origin = origins->pdata[o];
			for (size_t t = 0; t < origin->thresholds->len; t++) {
				const struct rf_haproxy_patterns *map = rf_haproxy_threshold_at(origin, t)->number.map;
				if (map && !g_ptr_array_find(lists, map, NULL))
					g_ptr_array_add(lists, (void *)map);
			}
		}
	}
	return lists;
}

bool rf_haproxy_write_listings(struct rf_haproxy_patch *patcher, GError **error)
{
	const GPtrArray *lists = lists_of(patcher);

	for (size_t i = 0; i < lists->len; i++)
		if (!write_listing(patcher, lists->pdata[i], error))
			return false;
	return true;
}
