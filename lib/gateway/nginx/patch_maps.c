/* Edits the maps of callers and networks that an nginx configuration has, and writes new ones. */
#include "gateway/config/networks.h"
#include "gateway/nginx/patcher.h"

#define BUCKET_OVERHEAD_BYTES 24

static const struct rf_nginx *nginx_of(const struct rf_patch *patch)
{
	return patch->import->parsed;
}

static bool has_twin_in_case(const struct rf_patch *patch, const char *caller)
{
	const GPtrArray *names = patch->listed_names;

	for (size_t i = 0; i < names->len; i++)
		if (g_ascii_strcasecmp(names->pdata[i], caller) == 0 && !g_str_equal(names->pdata[i], caller))
			return true;
	return false;
}

/* A plain key must fit the maps' buckets, and ignores letter case. `known_bytes` is a length that fits today. */
static const char *map_key(struct rf_patch *patch, const char *caller, size_t known_bytes)
{
	int64_t bucket_bytes = 0;

	rf_config_number(rf_directive_argument(rf_directive_child(nginx_of(patch)->http, "map_hash_bucket_size"), NULL),
			 1, INT32_MAX, &bucket_bytes);
	bool fits = strlen(caller) <= MAX(known_bytes, RF_NGINX_SHORT_KEY_BYTES) ||
		    (int64_t)strlen(caller) + BUCKET_OVERHEAD_BYTES <= bucket_bytes;
	return fits && !has_twin_in_case(patch, caller) ? rf_nginx_map_key(patch->config, caller)
							: rf_nginx_regex_key(patch->config, caller);
}

const char *rf_nginx_caller_map(struct rf_patch *patch, const char *variable, const GPtrArray *callers,
				const char *listed, const char *otherwise)
{
	rf_config *config = patch->config;
	const char *attribute = rf_network_bits(config, callers->pdata[0]) ? RF_ADDRESS : patch->caller_attribute;
	g_autoptr(GString) map = g_string_new(NULL);

	g_string_printf(map, "map $%s %s {\n    default %s;\n", rf_nginx_variable_name(config, attribute), variable,
			otherwise);
	for (size_t i = 0; i < callers->len; i++) {
		const char *caller = callers->pdata[i];

		g_string_append_printf(map, "    %s %s;\n", map_key(patch, caller, 0), listed);
		if (g_str_equal(attribute, RF_HEADER "authorization") && !strchr(caller, ' '))
			g_string_append_printf(map, "    %s %s;\n",
					       map_key(patch, rf_config_printf(config, RF_BEARER "%s", caller), 0),
					       listed);
	}
	return rf_config_printf(config, "%s}\n", map->str);
}

static bool defines_variable(const struct rf_directive *directive)
{
	return RF_ONE_OF(directive->words[0], "map", "geo") && directive->children;
}

/* Lists the directives that read a variable. An entry of a map counts as that map. */
static void find_readers(rf_config *config, const struct rf_directive *directive, const char *variable,
			 GPtrArray *readers)
{
	for (size_t i = 0; i < directive->word_count - defines_variable(directive); i++)
		if (strchr(directive->words[i], '$') &&
		    rf_list_has(rf_nginx_variable_names(config, directive->words[i]), variable + 1))
			g_ptr_array_add(readers,
					(void *)(defines_variable(directive->parent) ? directive->parent : directive));
	for (size_t i = 0; directive->children && i < directive->children->len; i++)
		find_readers(config, directive->children->pdata[i], variable, readers);
}

static GPtrArray *readers_of(struct rf_patch *patch, const struct rf_directive *table)
{
	GPtrArray *readers = rf_config_list(patch->config);

	find_readers(patch->config, nginx_of(patch)->root,
		     rf_config_keep(patch->config, g_ascii_strdown(rf_directive_last(table), -1), g_free), readers);
	return readers;
}

const struct rf_directive *rf_nginx_private_map(struct rf_patch *patch, const struct rf_directive *zone)
{
	const GPtrArray *definitions = nginx_of(patch)->http->children;

	for (size_t i = 0; i < definitions->len; i++) {
		const struct rf_directive *map = definitions->pdata[i];
		if (rf_directive_is(map, "map") && g_str_equal(rf_directive_last(map), zone->words[1]))
			return readers_of(patch, map)->len == 1 ? map : NULL;
	}
	return NULL;
}

/* Whether nothing but limits and logs depends on the table. A change to any other could let somebody in. */
static bool serves_only_limits(struct rf_patch *patch, const struct rf_directive *table, GHashTable *seen)
{
	const GPtrArray *readers =
		g_hash_table_add(seen, (void *)table) ? readers_of(patch, table) : rf_config_list(patch->config);

	for (size_t i = 0; i < readers->len; i++) {
		const struct rf_directive *reader = readers->pdata[i];
		if (defines_variable(reader)
			    ? !serves_only_limits(patch, reader, seen)
			    : !RF_ONE_OF(reader->words[0], "limit_req_zone", "limit_conn_zone", "log_format"))
			return false;
	}
	return true;
}

static const struct rf_directive *entry_for(const struct rf_directive *table, const char *key)
{
	for (size_t i = 0; i < table->children->len; i++) {
		const struct rf_directive *entry = table->children->pdata[i];
		bool is_default = rf_directive_is(entry, "default");

		if (entry->word_count == 2 &&
		    (key ? !is_default && g_ascii_strcasecmp(entry->words[0] + (*entry->words[0] == '\\'), key) == 0
			 : is_default))
			return entry;
	}
	return NULL;
}

static void make_move(struct rf_patch *patch, const struct rf_directive *table, const struct rf_planned_move *move)
{
	const struct rf_directive *own = entry_for(table, move->caller),
				  *like = move->like ? entry_for(table, move->like) : NULL;
	const char *result = like ? rf_nginx_written_word(patch, like, 1) : NULL;

	if (own && like)
		rf_nginx_replace_word(patch, own, 1, result);
	else if (own && move->caller)
		rf_patch_remove(patch, own->place.file, own->extent);
	else if (like)
		rf_nginx_add_after(patch, like,
				   rf_config_printf(patch->config, "%s %s;\n",
						    !move->caller ? "default"
						    : move->is_network
							    ? move->caller
							    : map_key(patch, move->caller, strlen(move->like)),
						    result));
}

/* The map of plans may tell the backend too, which should then learn of the move. */
void rf_nginx_make_moves(struct rf_patch *patch)
{
	for (int of_networks = 0; of_networks < 2 && patch->moves->len; of_networks++) {
		const GPtrArray *lookups = of_networks ? patch->import->address_lookups : patch->import->caller_lookups;

		for (size_t k = 0; k < lookups->len; k++) {
			const struct rf_directive *table = ((const struct rf_lookup *)lookups->pdata[k])->origin;
			bool is_editable = table && rf_directive_is(table, of_networks ? "geo" : "map") &&
					   (g_strcmp0(rf_directive_last(table), patch->import->tier_variable) == 0 ||
					    serves_only_limits(patch, table, rf_config_pointer_table(patch->config)));

			for (size_t i = 0; is_editable && i < patch->moves->len; i++)
				if (g_array_index(patch->moves, struct rf_planned_move, i).is_network == of_networks)
					make_move(patch, table,
						  &g_array_index(patch->moves, struct rf_planned_move, i));
		}
	}
}
