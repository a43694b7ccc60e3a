/* Finds the `location` block that nginx picks for a URI. */
#include "gateway/nginx/importer.h"

struct location {
	const struct rf_directive *block; /* NULL stands for the redirect from `/api` to a proxied `/api/` */
	struct rf_place place;
	enum rf_path_kind kind; /* as written: the test of a regex that only spells a path has another kind */
	const struct rf_path_test *test; /* NULL if its regex does not compile */
	bool stops_regexes;
};

static struct location *read_location(struct rf_nginx *nginx, const struct rf_directive *block)
{
	struct location *location = rf_config_new0(nginx->config, struct location);
	const char *first = block->words[1];
	size_t modifier_length =
		g_str_has_prefix(first, "~*") || g_str_has_prefix(first, "^~") ? 2 : *first == '~' || *first == '=';
	const char *text = block->word_count > 2 ? block->words[2] : first + modifier_length;
	enum rf_path_kind kind = *first == '=' ? RF_PATH_EXACT : *first == '~' ? RF_PATH_REGEX : RF_PATH_PREFIX;

	if (kind == RF_PATH_REGEX && modifier_length == 2)
		text = rf_config_printf(nginx->config, "(?i)%s", text);
	*location = (struct location){ block, block->place, kind, rf_path_cases_test(&nginx->tests, kind, text),
				       *first == '^' };
	return location;
}

static bool passes_requests_on(const struct rf_directive *block)
{
	for (size_t i = 0; i < block->children->len; i++)
		if (rf_nginx_is_pass(block->children->pdata[i]))
			return true;
	return false;
}

/* A location that passes `/api/` on answers `/api` with a redirect, unless another is for just that path. */
static void add_slash_redirects(struct rf_nginx *nginx, GPtrArray *locations)
{
	g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < locations->len; i++) {
		const struct location *location = locations->pdata[i];
		if (location->kind != RF_PATH_REGEX)
			g_hash_table_add(paths, (void *)location->test->text);
	}
	for (size_t i = 0, count = locations->len; i < count; i++) {
		const struct location *location = locations->pdata[i];
		size_t length = location->kind == RF_PATH_REGEX ? 0 : strlen(location->test->text);

		if (length < 2 || location->test->text[length - 1] != '/' || !passes_requests_on(location->block))
			continue;
		const char *path = rf_config_printf(nginx->config, "%.*s", (int)length - 1, location->test->text);
		if (!g_hash_table_add(paths, (void *)path))
			continue;
		struct location *redirect = rf_config_new0(nginx->config, struct location);
		*redirect = (struct location){ NULL, location->place, RF_PATH_EXACT,
					       rf_path_cases_test(&nginx->tests, RF_PATH_EXACT, path) };
		g_ptr_array_add(locations, redirect);
	}
}

/* Orders locations as nginx tries them: exact paths, then prefixes from the longest, then regexes as written. */
static int compare_locations(const void *a, const void *b)
{
	const struct location *one = *(void *const *)a, *other = *(void *const *)b;

	if (one->kind != other->kind)
		return (int)one->kind - (int)other->kind;
	return one->kind == RF_PATH_PREFIX ? (int)strlen(other->test->text) - (int)strlen(one->test->text) : 0;
}

static const GPtrArray *locations_of(struct rf_nginx *nginx, const struct rf_directive *block)
{
	GPtrArray *locations = g_hash_table_lookup(nginx->locations, block);

	if (locations)
		return locations;
	locations = rf_config_list(nginx->config);
	for (size_t i = 0; i < block->children->len; i++) {
		const struct rf_directive *child = block->children->pdata[i];
		if (rf_directive_is(child, "location") && *child->words[1] != '@')
			g_ptr_array_add(locations, read_location(nginx, child));
	}
	add_slash_redirects(nginx, locations);
	g_ptr_array_sort(locations, compare_locations);
	g_hash_table_insert(nginx->locations, (void *)block, locations);
	return locations;
}

/* Moves `*block` to the location inside it. Returns whether that ends the search, as an exact or a regex match does. */
static bool descend(struct rf_nginx *nginx, rf_probe *probe, const struct rf_directive **block,
		    const struct rf_nginx_uri *uri)
{
	const GPtrArray *locations = locations_of(nginx, *block);
	const struct location *prefix = NULL;

	for (size_t i = 0; i < locations->len; i++) {
		const struct location *location = locations->pdata[i];

		if (prefix && (location->kind == RF_PATH_PREFIX || prefix->stops_regexes))
			continue;
		if (location->test ? !rf_nginx_uri_passes(nginx->config, probe, location->place, uri, location->test)
				   : !rf_probe_cannot_tell(probe, location->place,
							   "this regular expression, which does not compile"))
			continue;
		*block = location->block;
		if (location->kind == RF_PATH_EXACT || descend(nginx, probe, block, uri) ||
		    location->kind == RF_PATH_REGEX)
			return true;
		prefix = location;
	}
	return false;
}

const struct rf_directive *rf_nginx_locate(struct rf_nginx *nginx, rf_probe *probe, const struct rf_directive *server,
					   const struct rf_nginx_uri *uri)
{
	descend(nginx, probe, &server, uri);
	return server;
}

const struct rf_directive *rf_nginx_named_location(const struct rf_directive *server, const char *name)
{
	for (size_t i = 0; i < server->children->len; i++) {
		const struct rf_directive *location = server->children->pdata[i];
		if (rf_directive_is(location, "location") && g_str_equal(location->words[1], name))
			return location;
	}
	return NULL;
}
