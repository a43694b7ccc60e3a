/* Implements rf_config: its pool of memory, the bounded reading of configuration files, and its list of notes. */
#include "gateway/config/config.h"

#include "base/file.h"
#include "base/str.h"

#include <fnmatch.h>
#include <string.h>

#include "containers/sort.h"

#define SHORT_TEXT_BYTES 256
#define MOST_NAME_BYTES 24 /* nginx's hash table of variables does not take long names */

struct kept {
	void *data;
	GDestroyNotify free_data;
};

struct rf_config {
	GArray *kept;
	GStringChunk *strings;
	GHashTable *provided, *texts, *seen_notes, *noted_places, *parsed;
	GPtrArray *notes, *remarks, *files;
	size_t read_bytes;
};

static void release(void *element)
{
	struct kept *kept = element;

	kept->free_data(kept->data);
}

rf_config *rf_config_new(void)
{
	rf_config *config = g_new0(rf_config, 1);

	config->kept = g_array_new(false, false, sizeof(struct kept));
	g_array_set_clear_func(config->kept, release);
	config->strings = g_string_chunk_new(4096);
	config->provided = rf_config_table(config);
	config->texts = rf_config_table(config);
	config->seen_notes = rf_config_table(config);
	config->noted_places = rf_config_table(config);
	config->parsed = rf_config_table(config);
	config->notes = rf_config_list(config);
	config->remarks = rf_config_list(config);
	config->files = rf_config_list(config);
	return config;
}

void rf_config_free(rf_config *config)
{
	if (!config)
		return;
	g_array_unref(config->kept);
	g_string_chunk_free(config->strings);
	g_free(config);
}

const char *rf_config_printf(rf_config *config, const char *format, ...)
{
	va_list arguments;
	char short_text[SHORT_TEXT_BYTES];

	/* An import makes millions of short texts, nearly all of which it has already. */
	va_start(arguments, format);
	int length = g_vsnprintf(short_text, sizeof(short_text), format, arguments);
	va_end(arguments);
	if (length >= 0 && length < (int)sizeof(short_text))
		return g_string_chunk_insert_const(config->strings, short_text);
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_string_chunk_insert_const(config->strings, text);
}

const char *rf_config_intern(rf_config *config, const char *text)
{
	return g_string_chunk_insert_const(config->strings, text);
}

const char *rf_config_concat(rf_config *config, const char *first, const char *second, const char *third)
{
	char short_text[SHORT_TEXT_BYTES];

	if (strlen(first) + strlen(second) + strlen(third) >= sizeof(short_text))
		return rf_config_printf(config, "%s%s%s", first, second, third);
	g_stpcpy(g_stpcpy(g_stpcpy(short_text, first), second), third);
	return rf_config_intern(config, short_text);
}

bool rf_is_unprintable_at(const char *text, const char *at)
{
	bool continues = ((guchar)*at & 0xc0) == 0x80;
	const char *start = continues ? g_utf8_find_prev_char(text, at) : at;
	gunichar character = start ? g_utf8_get_char_validated(start, -1) : (gunichar)-1;

	return character != ' ' &&
	       (!g_unichar_validate(character) || !g_unichar_isgraph(character) || g_unichar_isspace(character));
}

bool rf_is_printable(const char *text)
{
	const char *at = text;

	while (*at && !rf_is_unprintable_at(text, at))
		at++;
	return !*at;
}

const char *rf_config_escape(rf_config *config, const char *text, const char *special)
{
	g_autoptr(GString) escaped = g_string_new(NULL);

	for (const char *at = text; *at; at++) {
		if (rf_is_unprintable_at(text, at))
			g_string_append_printf(escaped, "\\x%02x", (guchar)*at);
		else
			g_string_append_printf(escaped, "%s%c", strchr(special, *at) ? "\\" : "", *at);
	}
	return rf_config_printf(config, "%s", escaped->str);
}

void *rf_config_keep(rf_config *config, void *data, GDestroyNotify free_data)
{
	struct kept kept = { data, free_data };

	g_array_append_val(config->kept, kept);
	return data;
}

GPtrArray *rf_config_list(rf_config *config)
{
	return rf_config_keep(config, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

GHashTable *rf_config_table(rf_config *config)
{
	return rf_config_keep(config, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}

const char *rf_config_unique_name(rf_config *config, GHashTable *taken, const char *preferred_name,
				  const char *otherwise)
{
	g_autoptr(GString) slug = g_string_new(NULL);

	for (const char *at = preferred_name; at && *at && slug->len < MOST_NAME_BYTES; at++)
		if (g_ascii_isalnum(*at))
			g_string_append_printf(slug, "%s%c", slug->len && !g_ascii_isalnum(at[-1]) ? "_" : "",
					       g_ascii_tolower(*at));
	const char *stem = slug->len ? slug->str : otherwise, *name = rf_config_printf(config, "%s", stem);
	if (g_hash_table_add(taken, (void *)name))
		return name;
	/* The table also keeps each stem's last number, under a key that is no name. */
	const char *last_key = rf_config_printf(config, " %s", stem);
	int number = MAX(GPOINTER_TO_INT(g_hash_table_lookup(taken, last_key)), 1);
	do
		name = rf_config_printf(config, "%s_%d", stem, ++number);
	while (!g_hash_table_add(taken, (void *)name));
	g_hash_table_insert(taken, (void *)last_key, GINT_TO_POINTER(number));
	return name;
}

bool rf_list_has(const GPtrArray *list, const char *text)
{
	return g_ptr_array_find_with_equal_func((GPtrArray *)list, text, g_str_equal, NULL);
}

void rf_config_provide(rf_config *config, const char *path, const char *text)
{
	g_hash_table_insert(config->provided, g_string_chunk_insert(config->strings, path),
			    g_string_chunk_insert(config->strings, text));
}

bool rf_config_is_bundle(const rf_config *config)
{
	return g_hash_table_size(config->provided) > 0;
}

GPtrArray *rf_config_provided(rf_config *config, const char *pattern)
{
	GPtrArray *paths = rf_config_list(config);
	GHashTableIter files;
	void *path;

	g_hash_table_iter_init(&files, config->provided);
	while (g_hash_table_iter_next(&files, &path, NULL))
		if (fnmatch(pattern, path, FNM_PATHNAME) == 0)
			g_ptr_array_add(paths, path);
	g_ptr_array_sort(paths, rf_compare_strings);
	return paths;
}

const char *rf_config_resolve(rf_config *config, const char *folder, const char *name, const char *home)
{
	const char *tail = home && !rf_config_is_bundle(config) ? strstr(name, home) : NULL;

	if (!g_path_is_absolute(name))
		return g_str_equal(folder, ".") ? name : rf_config_printf(config, "%s/%s", folder, name);
	if (!tail)
		return name;
	const char *copy =
		rf_config_resolve(config, folder, tail + strlen(home) + strspn(tail + strlen(home), "/"), NULL);
	g_autofree char *must_exist = strpbrk(copy, "*?[") ? g_path_get_dirname(copy) : g_strdup(copy);
	return g_file_test(must_exist, G_FILE_TEST_EXISTS) ? copy : name;
}

GPtrArray *rf_config_folder(rf_config *config, const char *path, const char *regex)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GPtrArray *paths = rf_config_list(config);

	if (!folder)
		g_ptr_array_add(paths, (void *)path);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *file = g_build_filename(path, name, NULL);
		if (*name != '.' && g_regex_match_simple(regex, name, G_REGEX_RAW, 0) &&
		    g_file_test(file, G_FILE_TEST_IS_REGULAR))
			g_ptr_array_add(paths, (void *)rf_config_printf(config, "%s", file));
	}
	g_ptr_array_sort(paths, rf_compare_strings);
	return paths;
}

static bool count_file(rf_config *config, const char *path, GError **error)
{
	g_ptr_array_add(config->files, (void *)rf_config_printf(config, "%s", path));
	if (config->read_bytes <= RF_CONFIG_MAX_BYTES && config->files->len <= RF_CONFIG_MAX_FILES)
		return true;
	return rf_fail_at(error, path, 0, "the configuration is over %d MiB or %d files (import the part that limits)",
			  RF_CONFIG_MAX_BYTES >> 20, RF_CONFIG_MAX_FILES);
}

bool rf_config_is_empty(const rf_config *config)
{
	return config->read_bytes == 0;
}

const GPtrArray *rf_config_files(const rf_config *config)
{
	return config->files;
}

const char *rf_config_read(rf_config *config, const char *path, GError **error)
{
	const char *known = rf_config_text(config, path);
	const char *provided = known ? known : g_hash_table_lookup(config->provided, path);
	g_autoptr(GString) text = provided ? g_string_new(provided) : rf_read_file(path, RF_CONFIG_MAX_BYTES, error);

	if (!text)
		return NULL;
	config->read_bytes += text->len;
	if (!count_file(config, path, error))
		return NULL;
	if (strlen(text->str) != text->len) {
		rf_fail_at(error, path, 0, "it holds NUL bytes, so it is binary or UTF-16 (save it as UTF-8 text)");
		return NULL;
	}
	if (!strchr(text->str, '\n'))
		g_strdelimit(text->str, "\r", '\n');
	const char *kept = rf_config_keep(config, g_string_free(g_steal_pointer(&text), false), g_free);
	rf_config_set_text(config, path, kept);
	return rf_skip_byte_order_mark(rf_str_of(kept)).ptr;
}

const char *rf_config_text(const rf_config *config, const char *path)
{
	return g_hash_table_lookup(config->texts, path);
}

GHashTable *rf_config_parsed_files(const rf_config *config)
{
	return config->parsed;
}

void rf_config_set_text(rf_config *config, const char *path, const char *text)
{
	if (g_strcmp0(rf_config_text(config, path), text) != 0 && rf_config_text(config, path))
		g_hash_table_remove_all(config->parsed);
	g_hash_table_insert(config->texts, g_string_chunk_insert_const(config->strings, path), (void *)text);
}

const char *rf_config_include(rf_config *config, const char *path, struct rf_place from, GError **error)
{
	bool on_disk = !rf_config_is_bundle(config) && g_file_test(path, G_FILE_TEST_EXISTS);

	if (on_disk ? g_file_test(path, G_FILE_TEST_IS_REGULAR) : g_hash_table_contains(config->provided, path))
		return rf_config_read(config, path, error);
	if (on_disk) {
		rf_fail_in(error, from, "%s is not a plain file, so it cannot be included", path);
		return NULL;
	}
	rf_config_note(config, from, "%s is missing, so what it holds is not in the policy", path);
	return "";
}

const char *rf_place_words(rf_config *config, struct rf_place place)
{
	return place.line ? rf_config_printf(config, "%s:%" G_GINT64_FORMAT, place.file, place.line)
			  : rf_config_printf(config, "%s", place.file);
}

static void G_GNUC_PRINTF(4, 0) add_message(rf_config *config, GPtrArray *messages, struct rf_place place,
					    const char *format, va_list arguments)
{
	g_autofree char *cause = g_strdup_vprintf(format, arguments);
	const char *message = rf_config_printf(config, "%s: %s", rf_place_words(config, place), cause);

	if (g_hash_table_add(config->seen_notes, (void *)message))
		g_ptr_array_add(messages, (void *)message);
}

void rf_config_note(rf_config *config, struct rf_place place, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_message(config, config->notes, place, format, arguments);
	va_end(arguments);
	g_hash_table_add(config->noted_places, (void *)rf_place_words(config, place));
}

void rf_config_add_note(rf_config *config, const char *note)
{
	const char *own = rf_config_printf(config, "%s", note);

	if (g_hash_table_add(config->seen_notes, (void *)own))
		g_ptr_array_add(config->notes, (void *)own);
}

void rf_config_remark(rf_config *config, struct rf_place place, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_message(config, config->remarks, place, format, arguments);
	va_end(arguments);
}

/* A message starts with its place. One that is about no file that was read comes last. */
static int64_t rank_of(const GPtrArray *files, const char *message)
{
	for (guint i = 0; i < files->len; i++) {
		size_t length = strlen(files->pdata[i]);
		if (strncmp(message, files->pdata[i], length) == 0 && message[length] == ':')
			return ((int64_t)i << 32) +
			       CLAMP(g_ascii_strtoll(message + length + 1, NULL, 10), 0, INT32_MAX);
	}
	return INT64_MAX;
}

static int by_place(const void *a, const void *b, void *files)
{
	int64_t first = rank_of(files, *(const char *const *)a), second = rank_of(files, *(const char *const *)b);

	return (first > second) - (first < second);
}

void rf_config_sort_notes(rf_config *config)
{
	g_ptr_array_sort_with_data(config->notes, by_place, config->files);
	g_ptr_array_sort_with_data(config->remarks, by_place, config->files);
}

bool rf_config_noted(const rf_config *config, struct rf_place place)
{
	g_autofree char *where = g_strdup_printf("%s:%" G_GINT64_FORMAT, place.file, place.line);

	return g_hash_table_contains(config->noted_places, where);
}

const GPtrArray *rf_config_notes(const rf_config *config)
{
	return config->notes;
}

const GPtrArray *rf_config_remarks(const rf_config *config)
{
	return config->remarks;
}

bool rf_config_number(const char *text, int64_t least, int64_t most, int64_t *number)
{
	return text && g_ascii_isdigit(*text) && g_ascii_string_to_signed(text, 10, least, most, number, NULL);
}

GHashTable *rf_config_pointer_table(rf_config *config)
{
	return rf_config_keep(config, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

const char *rf_config_join(rf_config *config, const GPtrArray *texts, const char *joint)
{
	g_autoptr(GString) joined = g_string_new(NULL);

	for (size_t i = 0; i < texts->len; i++)
		g_string_append_printf(joined, "%s%s", i ? joint : "", (const char *)texts->pdata[i]);
	return rf_config_printf(config, "%s", joined->str);
}

GArray *rf_config_array(rf_config *config, guint element_bytes)
{
	return rf_config_keep(config, g_array_new(false, true, element_bytes), (GDestroyNotify)g_array_unref);
}
