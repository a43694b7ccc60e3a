/* Finds the `location` block that nginx picks for a request's path. */
#include "gateway/nginx/internal.h"

struct location {
	const struct rf_directive *block;
	enum rf_path_kind kind;
	const char *text;
	bool stops_regexes;
};

static struct location *read_location(rf_config *config, const struct rf_directive *block)
{
	struct location *location = rf_config_new0(config, struct location);
	const char *first = block->words[1];
	size_t modifier_length =
		g_str_has_prefix(first, "~*") || g_str_has_prefix(first, "^~") ? 2 : *first == '~' || *first == '=';
	const char *text = block->word_count > 2 ? block->words[2] : first + modifier_length;

	*location = (struct location){ block, RF_PATH_PREFIX, text, *first == '^' };
	if (*first == '=')
		location->kind = RF_PATH_EXACT;
	if (*first == '~') {
		location->kind = RF_PATH_REGEX;
		location->text = rf_config_printf(config, "%s%s", modifier_length == 2 ? "(?i)" : "", text);
	}
	return location;
}

/* Orders locations as nginx tries them: exact paths, then prefixes from the longest, then regexes as written. */
static int compare_locations(const void *a, const void *b)
{
	const struct location *one = *(void *const *)a, *other = *(void *const *)b;

	if (one->kind != other->kind)
		return (int)one->kind - (int)other->kind;
	return one->kind == RF_PATH_PREFIX ? (int)strlen(other->text) - (int)strlen(one->text) : 0;
}

static const GPtrArray *locations_of(struct rf_nginx_location_cache *cache, const struct rf_directive *block)
{
	GPtrArray *locations = g_hash_table_lookup(cache->by_block, block);

	if (locations)
		return locations;
	locations = rf_config_list(cache->config);
	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *child = block->children->pdata[i];
		if (rf_directive_is(child, "location") && *child->words[1] != '@')
			g_ptr_array_add(locations, read_location(cache->config, child));
	}
	g_ptr_array_sort(locations, compare_locations);
	g_hash_table_insert(cache->by_block, (void *)block, locations);
	return locations;
}

bool rf_nginx_locate(struct rf_nginx_location_cache *cache, rf_probe *probe, const struct rf_directive **block)
{
	const GPtrArray *locations = locations_of(cache, *block);
	const struct location *prefix = NULL;

	for (size_t i = 0; i < locations->len; i++) {
		const struct location *location = locations->pdata[i];

		if (prefix && (location->kind == RF_PATH_PREFIX || prefix->stops_regexes))
			continue;
		if (!rf_probe_path(probe, location->block->place, location->kind, location->text))
			continue;
		*block = location->block;
		if (rf_nginx_locate(cache, probe, block) || location->kind != RF_PATH_PREFIX)
			return true;
		prefix = location;
	}
	return false;
}
