/*
 * Writes a result as JSON, with one member or table row on each line. It streams, so a large table needs little memory.
 */
#include "render/text.h"
#include "render/value.h"
#include "render/view.h"

#include <cJSON.h>

struct json {
	FILE *out;
	const struct rf_render_options *options;
	GString *text;
	size_t depth;
	bool is_broken; /* rows are missing, so the brackets stay open and no reader takes the text */
};

/* The length of `text` if it needs no escaping; else 0. */
static size_t unescaped_bytes(const char *text)
{
	const char *at = text;
	while (g_ascii_isprint(*at) && *at != '"' && *at != '\\')
		at++;
	return *at ? 0 : (size_t)(at - text);
}

/* cJSON leaves C1 and bidi controls raw, and JSON is read in terminals too. */
static void append_escaped(GString *out, const char *text)
{
	g_autoptr(GString) valid = g_string_new(NULL);
	rf_append_unmarked(valid, text);
	cJSON string = { .type = cJSON_String, .valuestring = valid->str };
	char *quoted = cJSON_PrintUnformatted(&string);
	if (!quoted)
		g_error("out of memory");
	for (const char *at = quoted; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (character <= 0xffff && rf_is_hidden_character(character))
			g_string_append_printf(out, "\\u%04x", character);
		else
			g_string_append_unichar(out, character);
	}
	cJSON_free(quoted);
}

static void append_string(GString *out, const char *text)
{
	size_t bytes = unescaped_bytes(text);
	if (!bytes) {
		append_escaped(out, text);
		return;
	}
	g_string_append_c(out, '"');
	g_string_append_len(out, text, (gssize)bytes);
	g_string_append_c(out, '"');
}

/* Makes room for `bytes` more at the end of `text`, and returns that place. Fill it, and then call set_end(). */
static char *reserve(GString *text, size_t bytes)
{
	size_t used = text->len;
	if (used + bytes >= text->allocated_len)
		g_string_truncate(g_string_set_size(text, used + bytes), used);
	return text->str + used;
}

static void set_end(GString *text, char *end)
{
	*end = '\0';
	text->len = (size_t)(end - text->str);
}

/* Writes numbers straight into the buffer, since a table may have a million rows of twenty cells. */
static void append_value(GString *out, struct rf_str prefix, struct rf_value value)
{
	char *at = mempcpy(reserve(out, prefix.len + RF_NUMBER_BYTES), prefix.ptr, prefix.len);
	if (value.type == RF_NULL) {
		set_end(out, mempcpy(at, "null", 4));
	} else if (value.type == RF_FLAG || rf_is_amount(value.type)) {
		set_end(out, rf_put_number(at, value));
	} else {
		set_end(out, at);
		append_string(out, value.type == RF_TIME ? rf_time_rfc3339(value.integer).text : value.text);
	}
}

static void begin_item(struct json *json, bool *first)
{
	g_string_append(json->text, *first ? "\n" : ",\n");
	rf_append_spaces(json->text, 2 * json->depth);
	*first = false;
}

static void open_bracket(struct json *json, char bracket)
{
	g_string_append_c(json->text, bracket);
	json->depth++;
}

static void close_bracket(struct json *json, char bracket, bool empty)
{
	if (json->is_broken)
		return;
	json->depth--;
	if (!empty) {
		g_string_append_c(json->text, '\n');
		rf_append_spaces(json->text, 2 * json->depth);
	}
	g_string_append_c(json->text, bracket);
}

/* For each column, the separator and key that precede its value in every row; empty for a column with no key. */
static struct rf_str *column_prefixes(const struct rf_table *table, GStringChunk *pool)
{
	struct rf_str *prefixes = g_new0(struct rf_str, table->column_count);
	const char *separator = "";
	for (size_t i = 0; i < table->column_count; i++) {
		if (!table->columns[i].key)
			continue;
		g_autoptr(GString) prefix = g_string_new(separator);
		append_string(prefix, table->columns[i].key);
		g_string_append(prefix, ": ");
		prefixes[i] = rf_str_of(g_string_chunk_insert(pool, prefix->str));
		separator = ", ";
	}
	return prefixes;
}

static void write_rows(struct json *json, const struct rf_table *given, bool *first)
{
	g_autoptr(rf_node) owner = rf_object_new();
	const struct rf_table named = rf_table_for_scripts(given, json->options, owner), *table = &named;
	g_autoptr(GStringChunk) pool = g_string_chunk_new(256);
	g_autofree struct rf_str *prefixes = column_prefixes(table, pool);
	struct rf_script_rows rows = rf_rows_for_scripts(table, json->options);
	while (rf_flush_text_if_full(json->out, json->text) && rf_next_script_row(&rows)) {
		begin_item(json, first);
		g_string_append_c(json->text, '{');
		for (size_t column = 0; column < table->column_count; column++)
			if (prefixes[column].len)
				append_value(json->text, prefixes[column], rf_table_cell(table, rows.row, column));
		g_string_append_c(json->text, '}');
	}
	json->is_broken |= rows.is_broken;
}

static void write_node(struct json *json, const rf_node *node);

static void write_member(struct json *json, const rf_node *member, bool *first)
{
	begin_item(json, first);
	append_string(json->text, member->key);
	g_string_append(json->text, ": ");
	write_node(json, member);
}

static void write_members(struct json *json, const rf_node *object, bool *first)
{
	for (guint i = 0; i < object->children->len && rf_flush_text_if_full(json->out, json->text); i++) {
		const rf_node *child = object->children->pdata[i];
		if (child->key)
			write_member(json, child, first);
		else if (child->kind == RF_OBJECT)
			write_members(json, child, first);
		g_autoptr(rf_node) name = rf_name_for_scripts(object, child, json->options);
		if (name)
			write_member(json, name, first);
	}
}

static void write_items(struct json *json, const rf_node *list, bool *first)
{
	for (guint i = 0; i < list->children->len && rf_flush_text_if_full(json->out, json->text); i++) {
		begin_item(json, first);
		write_node(json, list->children->pdata[i]);
	}
}

static void write_node(struct json *json, const rf_node *node)
{
	bool first = true;
	switch (node->kind) {
	case RF_SCALAR:
		append_value(json->text, RF_STR(""), node->value);
		return;
	case RF_SENTENCE:
	case RF_CODE:
		append_string(json->text, node->value.text);
		return;
	case RF_OBJECT:
		open_bracket(json, '{');
		write_members(json, node, &first);
		break;
	case RF_LIST:
		open_bracket(json, '[');
		write_items(json, node, &first);
		break;
	case RF_TABLE:
		open_bracket(json, '[');
		write_rows(json, &node->table, &first);
		break;
	}
	close_bracket(json, node->kind == RF_OBJECT ? '}' : ']', first);
}

void rf_write_json(FILE *out, const rf_node *result, const struct rf_render_options *options)
{
	g_autoptr(GString) text = g_string_new(NULL);
	write_node(&(struct json){ .out = out, .options = options, .text = text }, result);
	g_string_append_c(text, '\n');
	rf_flush_text(out, text);
}
