/*
 * Parses YAML or JSON text into a tree. It uses libyaml's event API, since the document API limits neither the depth
 * nor the expansion of aliases.
 */
#include "yaml/tree.h"

#include "base/file.h"

#include <cJSON.h>
#include <yaml.h>

#define MERGE_KEY "<<"

struct reader {
	yaml_parser_t parser;
	yaml_event_t event;
	struct rf_str text;
	char *file; /* a GRefString */
	GHashTable *anchors; /* maps names to finished nodes only, so that an alias cannot make a cycle */
	GPtrArray *detached; /* nodes outside the tree, kept because an anchor may point into them */
	int64_t nodes, aliased_bytes;
	size_t characters, bytes; /* one position in the text, as libyaml counts it and as spans do */
	bool bad_syntax;
};

static int64_t line_at(struct rf_str text, size_t offset)
{
	int64_t line = 1;
	for (size_t i = 0; i < MIN(offset, text.len); i++)
		line += text.ptr[i] == '\n';
	return line;
}

static bool fail_syntax(struct reader *reader, GError **error)
{
	const yaml_parser_t *parser = &reader->parser;
	const char *problem = parser->problem ? parser->problem : "out of memory";
	reader->bad_syntax = true;
	if (parser->error == YAML_READER_ERROR)
		return rf_fail_at(error, reader->file, line_at(reader->text, parser->problem_offset),
				  "%s (it must be text, saved as UTF-8)", problem);
	return rf_fail_at(
		error, reader->file, (int64_t)parser->problem_mark.line + 1,
		"bad YAML: %s%s%s (indent with spaces, not tabs; quote a value that holds { } [ ] , : # * or %%)",
		problem, parser->context ? " " : "", parser->context ? parser->context : "");
}

static bool advance(struct reader *reader, GError **error)
{
	yaml_event_delete(&reader->event);
	return yaml_parser_parse(&reader->parser, &reader->event) || fail_syntax(reader, error);
}

static int64_t event_line(const struct reader *reader)
{
	return (int64_t)reader->event.start_mark.line + 1;
}

/* libyaml counts characters. Its marks come nearly in order, so each is found by walking from the last. */
static uint32_t offset_of(struct reader *reader, yaml_mark_t mark)
{
	const struct rf_str text = reader->text;

	for (; reader->characters < mark.index && reader->bytes < text.len; reader->characters++)
		do
			reader->bytes++;
		while (reader->bytes < text.len && (text.ptr[reader->bytes] & 0xc0) == 0x80);
	for (; reader->characters > mark.index && reader->bytes > 0; reader->characters--)
		do
			reader->bytes--;
		while (reader->bytes > 0 && (text.ptr[reader->bytes] & 0xc0) == 0x80);
	return (uint32_t)reader->bytes;
}

static struct rf_yaml_span event_span(struct reader *reader)
{
	uint32_t begin = offset_of(reader, reader->event.start_mark);

	return (struct rf_yaml_span){ begin, offset_of(reader, reader->event.end_mark) };
}

static struct rf_yaml_span scalar_span(struct reader *reader, struct rf_str value)
{
	yaml_scalar_style_t style = reader->event.data.scalar.style;
	uint32_t quote = style == YAML_SINGLE_QUOTED_SCALAR_STYLE || style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
	struct rf_yaml_span whole = event_span(reader);

	if ((!quote && style != YAML_PLAIN_SCALAR_STYLE) || whole.end - whole.begin < value.len + 2 * quote)
		return whole;
	struct rf_yaml_span text = { whole.end - quote - (uint32_t)value.len, whole.end - quote };
	return rf_str_equal((struct rf_str){ reader->text.ptr + text.begin, value.len }, value) ? text : whole;
}

static bool check_depth(const struct reader *reader, int depth, int64_t line, GError **error)
{
	return depth <= RF_YAML_MOST_DEPTH ||
	       rf_fail_at(error, reader->file, line, "nested more than %d deep", RF_YAML_MOST_DEPTH);
}

static rf_yaml *new_node(struct reader *reader, enum rf_yaml_kind kind, int depth, int64_t line, GError **error)
{
	if (!check_depth(reader, depth, line, error))
		return NULL;
	if (++reader->nodes > RF_YAML_MOST_NODES) {
		rf_fail_at(error, reader->file, line, "more than %s values", rf_count_words(RF_YAML_MOST_NODES).text);
		return NULL;
	}
	rf_yaml *node = rf_yaml_new(kind);
	node->file = g_ref_string_acquire(reader->file);
	node->line = line;
	return node;
}

/* Counts a copy of `node` against the limits on size and depth, before the copy is made. */
static bool count_copy(struct reader *reader, const rf_yaml *node, int depth, GError **error)
{
	size_t bytes = sizeof(*node) + (node->key ? strlen(node->key) : 0) + (node->text ? strlen(node->text) : 0);
	reader->aliased_bytes += (int64_t)bytes;
	if (reader->aliased_bytes > RF_YAML_MOST_ALIASED_BYTES)
		return rf_fail_at(error, reader->file, event_line(reader), "aliases expand to more than %d MiB",
				  RF_YAML_MOST_ALIASED_BYTES >> 20);
	for (size_t i = 0; i < rf_yaml_length(node); i++)
		if (!count_copy(reader, rf_yaml_at(node, i), depth + 1, error))
			return false;
	return check_depth(reader, depth, event_line(reader), error);
}

static rf_yaml *read_alias(struct reader *reader, int depth, GError **error)
{
	const char *name = (const char *)reader->event.data.alias.anchor;
	const rf_yaml *anchored = g_hash_table_lookup(reader->anchors, name);
	if (!anchored) {
		rf_fail_at(error, reader->file, event_line(reader),
			   "the alias *%s names no anchor that ends before it (if it is text, quote it)", name);
		return NULL;
	}
	rf_yaml *copy = count_copy(reader, anchored, depth, error) ? rf_yaml_copy(anchored) : NULL;
	if (copy && !copy->children)
		copy->span = event_span(reader);
	return copy;
}

static rf_yaml *read_scalar(struct reader *reader, int depth, bool is_key, GError **error)
{
	const char *text = (const char *)reader->event.data.scalar.value;
	if (strlen(text) != reader->event.data.scalar.length) {
		rf_fail_at(error, reader->file, event_line(reader), "a value holds a NUL character");
		return NULL;
	}
	bool quoted = !reader->event.data.scalar.plain_implicit;
	bool null = !quoted && !is_key && (!*text || strcmp(text, "~") == 0 || g_ascii_strcasecmp(text, "null") == 0);
	rf_yaml *node = new_node(reader, null ? RF_YAML_NULL : RF_YAML_SCALAR, depth, event_line(reader), error);
	if (node)
		node->span = scalar_span(reader, rf_str_of(text));
	if (node && !null) {
		node->text = g_strdup(text);
		node->quoted = quoted;
	}
	return node;
}

static bool collect_unique_keys(const rf_yaml *map, GHashTable *seen, GError **error)
{
	for (size_t i = 0; i < rf_yaml_length(map); i++) {
		const rf_yaml *entry = rf_yaml_at(map, i);
		if (!g_hash_table_add(seen, entry->key))
			return rf_yaml_fail(entry, error, "the key '%s' is given twice (keep one)", entry->key);
	}
	return true;
}

/* Adds the entries that `map` lacks, from a map or from a list of maps. */
static bool merge(struct reader *reader, rf_yaml *map, const rf_yaml *from, GHashTable *seen, int depth, GError **error)
{
	if (from->kind != RF_YAML_MAP && from->kind != RF_YAML_LIST)
		return rf_yaml_fail(from, error, MERGE_KEY " takes a map, or a list of maps");
	for (size_t i = 0; i < rf_yaml_length(from); i++) {
		const rf_yaml *entry = rf_yaml_at(from, i);
		if (from->kind == RF_YAML_LIST) {
			if (!merge(reader, map, entry, seen, depth, error))
				return false;
		} else if (g_hash_table_add(seen, entry->key)) {
			if (!count_copy(reader, entry, depth + 1, error))
				return false;
			rf_yaml_add(map, entry->key, rf_yaml_copy(entry));
		}
	}
	return true;
}

static rf_yaml *read_node(struct reader *reader, int depth, bool is_key, GError **error);

static bool read_entry(struct reader *reader, rf_yaml *map, rf_yaml *merges, int depth, GError **error)
{
	bool anchored = reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.anchor;
	int64_t line = event_line(reader);
	g_autoptr(rf_yaml) key = read_node(reader, depth + 1, true, error);
	if (!key)
		return false;
	if (key->kind != RF_YAML_SCALAR)
		return rf_yaml_fail(key, error, "a key must be text (quote it if it holds { } or [ ])");
	reader->nodes--;
	rf_yaml *value = advance(reader, error) ? read_node(reader, depth + 1, false, error) : NULL;
	if (!value)
		return false;
	value->line = line;
	rf_yaml_add(!key->quoted && strcmp(key->text, MERGE_KEY) == 0 ? merges : map, key->text, value);
	if (anchored)
		g_ptr_array_add(reader->detached, g_steal_pointer(&key));
	return true;
}

static bool read_entries(struct reader *reader, rf_yaml *map, int depth, GError **error)
{
	g_autoptr(rf_yaml) merges = rf_yaml_new(RF_YAML_LIST);
	for (;;) {
		if (!advance(reader, error))
			return false;
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			break;
		if (!read_entry(reader, map, merges, depth, error))
			return false;
	}
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	if (!collect_unique_keys(map, seen, error) || !merge(reader, map, merges, seen, depth, error))
		return false;
	if (rf_yaml_length(merges) > 0)
		g_ptr_array_add(reader->detached, g_steal_pointer(&merges));
	return true;
}

static bool read_items(struct reader *reader, rf_yaml *list, int depth, GError **error)
{
	while (advance(reader, error)) {
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return true;
		rf_yaml *item = read_node(reader, depth + 1, false, error);
		if (!item)
			return false;
		rf_yaml_add(list, NULL, item);
	}
	return false;
}

static rf_yaml *read_collection(struct reader *reader, int depth, GError **error)
{
	const yaml_event_t *event = &reader->event;
	bool is_map = event->type == YAML_MAPPING_START_EVENT;
	g_autoptr(rf_yaml) node =
		new_node(reader, is_map ? RF_YAML_MAP : RF_YAML_LIST, depth, event_line(reader), error);
	if (!node)
		return NULL;
	node->flow = is_map ? event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE
			    : event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
	node->span.begin = offset_of(reader, event->end_mark);
	if (!(is_map ? read_entries : read_items)(reader, node, depth, error))
		return NULL;
	node->span.end = offset_of(reader, event->start_mark);
	return g_steal_pointer(&node);
}

/* Expects the reader on the node's first event, and leaves it on the node's last. */
static rf_yaml *read_node(struct reader *reader, int depth, bool is_key, GError **error)
{
	const yaml_event_t *event = &reader->event;
	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(reader, depth, error);
	bool scalar = event->type == YAML_SCALAR_EVENT;
	/* The anchor is the first member of each of these events. */
	g_autofree char *anchor = g_strdup((const char *)event->data.scalar.anchor);
	rf_yaml *node = scalar ? read_scalar(reader, depth, is_key, error) : read_collection(reader, depth, error);
	if (node && anchor)
		g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), node);
	return node;
}

static bool read_documents(struct reader *reader, rf_yaml *documents, GError **error)
{
	while (advance(reader, error)) {
		yaml_event_type_t type = reader->event.type;
		if (type == YAML_STREAM_END_EVENT)
			return true;
		if (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT ||
		    type == YAML_DOCUMENT_END_EVENT)
			continue;
		rf_yaml *document = read_node(reader, 1, false, error);
		if (!document)
			return false;
		if (document->kind == RF_YAML_NULL)
			g_ptr_array_add(reader->detached, document);
		else
			rf_yaml_add(documents, NULL, document);
	}
	return false;
}

static char *json_scalar_text(const cJSON *json)
{
	if (cJSON_IsString(json))
		return g_strdup(json->valuestring);
	if (cJSON_IsBool(json))
		return g_strdup(cJSON_IsTrue(json) ? "true" : "false");
	char digits[G_ASCII_DTOSTR_BUF_SIZE];
	return g_strdup(g_ascii_formatd(digits, sizeof(digits), "%.15g", json->valuedouble));
}

static rf_yaml *from_json(struct reader *reader, const cJSON *json, int depth, GError **error)
{
	enum rf_yaml_kind kind = cJSON_IsObject(json)  ? RF_YAML_MAP
				 : cJSON_IsArray(json) ? RF_YAML_LIST
				 : cJSON_IsNull(json)  ? RF_YAML_NULL
						       : RF_YAML_SCALAR;
	g_autoptr(rf_yaml) node = new_node(reader, kind, depth, 0, error);
	if (!node)
		return NULL;
	node->text = kind == RF_YAML_SCALAR ? json_scalar_text(json) : NULL;
	node->quoted = cJSON_IsString(json);
	for (const cJSON *member = json->child; member; member = member->next) {
		rf_yaml *child = from_json(reader, member, depth + 1, error);
		if (!child)
			return NULL;
		rf_yaml_add(node, member->string, child);
	}
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	return kind != RF_YAML_MAP || collect_unique_keys(node, seen, error) ? g_steal_pointer(&node) : NULL;
}

/* libyaml refuses some valid JSON, such as surrogate pairs. If the text is not JSON either, libyaml's error is kept. */
static rf_yaml *retry_as_json(struct reader *reader, GError **error)
{
	if (!g_utf8_validate_len(reader->text.ptr, reader->text.len, NULL))
		return NULL;
	g_autofree char *text = g_strndup(reader->text.ptr, reader->text.len);
	cJSON *json = strstr(text, "\\u0000") ? NULL : cJSON_ParseWithOpts(text, NULL, true);
	if (!json)
		return NULL;
	g_clear_error(error);
	reader->nodes = 0;
	rf_yaml *document = from_json(reader, json, 1, error);
	cJSON_Delete(json);
	if (!document)
		return NULL;
	rf_yaml *documents = rf_yaml_new(RF_YAML_LIST);
	rf_yaml_add(documents, NULL, document);
	return documents;
}

rf_yaml *rf_yaml_parse_all(struct rf_str text, const char *file, GError **error)
{
	struct reader reader = {
		.text = text,
		.bytes = text.len - rf_skip_byte_order_mark(text).len,
		.file = g_ref_string_new(file),
		.anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.detached = g_ptr_array_new_with_free_func((GDestroyNotify)rf_yaml_free),
	};
	yaml_parser_initialize(&reader.parser);
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(text.len ? text.ptr : ""), text.len);
	rf_yaml *documents = rf_yaml_new(RF_YAML_LIST);
	if (!read_documents(&reader, documents, error)) {
		rf_yaml_free(documents);
		documents = reader.bad_syntax ? retry_as_json(&reader, error) : NULL;
	}
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	g_ptr_array_unref(reader.detached);
	g_hash_table_unref(reader.anchors);
	g_ref_string_release(reader.file);
	return documents;
}

rf_yaml *rf_yaml_parse(struct rf_str text, const char *file, GError **error)
{
	g_autoptr(rf_yaml) documents = rf_yaml_parse_all(text, file, error);
	if (!documents)
		return NULL;
	if (rf_yaml_length(documents) > 1) {
		rf_yaml_fail(rf_yaml_at(documents, 1), error, "a second document begins here (keep one in a file)");
		return NULL;
	}
	if (rf_yaml_length(documents) == 1)
		return g_ptr_array_steal_index(documents->children, 0);
	rf_yaml *nothing = rf_yaml_new(RF_YAML_NULL);
	nothing->file = g_ref_string_new(file);
	return nothing;
}

rf_yaml *rf_yaml_load(const char *path, GError **error)
{
	g_autoptr(GString) text = rf_read_file(path, RF_YAML_MOST_BYTES, error);
	return text ? rf_yaml_parse((struct rf_str){ text->str, text->len }, path, error) : NULL;
}
