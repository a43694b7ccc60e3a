/* Parses HAProxy's sample expressions and formats into calls, and evaluates the calls in turn. */
#include "gateway/haproxy/sample.h"

#define MOST_VALUE_BYTES 16384 /* the size of HAProxy's buffer */

/* Reads one argument, which may have quotes of its own, and returns the comma or bracket after it. */
static const char *scan_argument(const char *at, GString *argument)
{
	for (char quote = '\0'; *at && (quote || (*at != ',' && *at != ')')); at++) {
		if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = (char)(quote ^ *at);
		else if (*at == '\\' && quote != '\'' && at[1] && strchr("\\ '\"", at[1]))
			g_string_append_c(argument, *++at);
		else
			g_string_append_c(argument, *at);
	}
	return at;
}

/* Reads `name(a,b)`, and returns what follows it. */
static const char *scan_call(rf_config *config, const char *text, const char *end, struct rf_haproxy_number number,
			     struct rf_haproxy_call *call)
{
	const char *at = text + strcspn(text, "(,");
	bool has_arguments = *at == '(';

	call->name = rf_config_printf(config, "%.*s", (int)(at - text), text);
	for (size_t i = 0; i < RF_HAPROXY_ARGUMENTS; i++)
		call->arguments[i] = "";
	for (size_t i = 0; has_arguments && *at && *at != ')'; i++) {
		g_autoptr(GString) argument = g_string_new(NULL);

		number.from_end = (size_t)(end - at) - 1;
		at = scan_argument(at + 1, argument);
		if (i >= RF_HAPROXY_ARGUMENTS)
			continue;
		number.text = call->arguments[i] = rf_config_printf(config, "%s", argument->str);
		call->numbers[i] = number;
	}
	at += strcspn(at, ",");
	call->text = rf_config_printf(config, "%.*s", (int)(at - text), text);
	return at;
}

GPtrArray *rf_haproxy_parse_expression(rf_config *config, const char *text, const struct rf_directive *line,
				       size_t word)
{
	GPtrArray *calls = rf_config_list(config);
	const char *end = text + strlen(text);

	do {
		struct rf_haproxy_call *call = rf_config_new0(config, struct rf_haproxy_call);
		text = scan_call(config, text, end, (struct rf_haproxy_number){ line, word }, call);
		call->attribute = calls->len ? NULL : rf_haproxy_attribute_of_fetch(config, call);
		g_ptr_array_add(calls, call);
	} while (*text++ == ',' && calls->len <= RF_CONFIG_MAX_DEPTH);
	return calls;
}

static GPtrArray *literal(rf_config *config, const char *text, struct rf_haproxy_number number)
{
	GPtrArray *calls = rf_haproxy_parse_expression(config, "str", NULL, 0);
	struct rf_haproxy_call *call = calls->pdata[0];

	number.text = call->arguments[0] = rf_config_printf(config, "%s", text);
	call->numbers[0] = number;
	return calls;
}

/* The sample that an alias such as %ci stands for. */
static const char *sample_of_alias(rf_config *config, const char *alias)
{
	static const char *const samples[][2] = { { "ci", "src" },    { "HM", "method" }, { "HP", "path" },
						  { "HPO", "path" },  { "HU", "url" },	  { "f", "fe_name" },
						  { "b", "be_name" }, { "%", "str(%)" } };

	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++)
		if (g_str_equal(samples[i][0], alias))
			return samples[i][1];
	return rf_config_printf(config, "%%%s", alias);
}

GPtrArray *rf_haproxy_parse_format(rf_config *config, const struct rf_directive *line, size_t word)
{
	const char *text = word < line->word_count ? line->words[word] : "";
	g_auto(GStrv) pieces = g_regex_split_simple("%(?:\\{[^}]*\\})?(\\[[^]]*\\]|\\w+|%)", text, G_REGEX_RAW, 0);
	GPtrArray *format = rf_config_list(config);
	struct rf_haproxy_number whole = { strchr(text, '%') ? NULL : line, word, strlen(text) };

	for (size_t i = 0; pieces[i]; i++) {
		const char *piece = pieces[i];

		if (i % 2 == 0 && *piece)
			g_ptr_array_add(format, literal(config, piece, whole));
		if (i % 2 == 0)
			continue;
		piece = *piece == '[' ? rf_config_printf(config, "%.*s", (int)strlen(piece) - 2, piece + 1)
				      : sample_of_alias(config, piece);
		g_ptr_array_add(format, rf_haproxy_parse_expression(config, piece, NULL, 0));
	}
	return format;
}

/* In a converter such as map, map_beg or map_str_int, the second word says how keys are matched. */
/* Lines that look the same sample up in the same file share one map, as every backend may have such a line. */
static bool read_map(rf_config *config, const GPtrArray *expression, size_t index, const char *method,
		     struct rf_place place, GError **error)
{
	struct rf_haproxy_call *call = expression->pdata[index];
	g_autoptr(GString) key = g_string_new(rf_haproxy_path(config, call->arguments[0], place));

	for (size_t i = 0; i <= index; i++)
		g_string_append_printf(key, "\n%s", ((const struct rf_haproxy_call *)expression->pdata[i])->text);
	call->map = g_hash_table_lookup(rf_config_parsed_files(config), key->str);
	if (call->map)
		return true;
	call->map = rf_haproxy_patterns_new(config, place, rf_config_printf(config, "%s", method));
	call->map->is_map = true;
	call->map->lookup->otherwise = *call->arguments[1] ? call->arguments[1] : NULL;
	if (!rf_haproxy_patterns_read(config, call->map, call->arguments[0], place, error))
		return false;
	/* A file that is missing gets its note at each line. */
	if (call->map->entries->len)
		g_hash_table_insert(rf_config_parsed_files(config), (void *)rf_config_printf(config, "%s", key->str),
				    call->map);
	return true;
}

bool rf_haproxy_read_maps(rf_config *config, const GPtrArray *expression, struct rf_place place, GError **error)
{
	if (expression->len > RF_CONFIG_MAX_DEPTH)
		return rf_fail_in(error, place, "this sample has over %d converters", RF_CONFIG_MAX_DEPTH);
	for (size_t i = 1; i < expression->len; i++) {
		struct rf_haproxy_call *call = expression->pdata[i];
		g_auto(GStrv) words = g_strsplit(call->name, "_", 3);

		if (g_strcmp0(words[0], "map") == 0 && !call->map &&
		    !read_map(config, expression, i, words[1] ? words[1] : "str", place, error))
			return false;
	}
	return true;
}

const char *rf_haproxy_plain_attribute(const GPtrArray *expression)
{
	const char *attribute = rf_haproxy_attribute(expression);

	for (size_t i = 1; i < expression->len; i++)
		if (!rf_haproxy_respells(expression->pdata[i], attribute))
			return NULL;
	return attribute;
}

const char *rf_haproxy_opaque_text(rf_config *config, const GPtrArray *expression, size_t *call_count)
{
	const char *attribute = rf_haproxy_attribute(expression);
	g_autoptr(GString) text = g_string_new(((const struct rf_haproxy_call *)expression->pdata[0])->text);
	size_t length = 0;

	for (size_t i = 1; attribute && i < expression->len; i++) {
		const struct rf_haproxy_call *call = expression->pdata[i];

		if (g_str_has_prefix(call->name, "map") || rf_haproxy_reads_counter(call->name))
			break;
		g_string_append_printf(text, ",%s", call->text);
		if (!rf_haproxy_respells(call, attribute)) {
			length = text->len;
			*call_count = i + 1;
		}
	}
	return length ? rf_config_printf(config, "%.*s", (int)length, text->str) : NULL;
}

struct rf_haproxy_sample rf_haproxy_evaluate(const GPtrArray *expression, struct rf_haproxy_request *request)
{
	size_t done = 1;
	const char *opaque = expression->len > 1 && g_hash_table_size(request->opaque_samples)
				     ? rf_haproxy_opaque_text(request->config, expression, &done)
				     : NULL;
	const char *attribute = opaque ? g_hash_table_lookup(request->opaque_samples, opaque) : NULL;
	struct rf_haproxy_sample sample = attribute ? rf_haproxy_read_attribute(request, attribute)
						    : rf_haproxy_fetch(request, expression->pdata[0]);

	for (size_t i = attribute ? done : 1; i < expression->len && rf_haproxy_found(sample); i++)
		sample = rf_haproxy_convert(request, sample, expression->pdata[i], rf_haproxy_attribute(expression));
	return sample;
}

struct rf_haproxy_sample rf_haproxy_evaluate_format(const GPtrArray *format, struct rf_haproxy_request *request)
{
	struct rf_haproxy_sample joined = { "" };

	for (size_t i = 0; i < format->len; i++) {
		struct rf_haproxy_sample part = rf_haproxy_evaluate(format->pdata[i], request);

		if (part.counter.table || (part.value && format->len == 1))
			return part;
		if (!part.value)
			continue;
		joined.value = rf_config_printf(request->config, "%.*s%s", MOST_VALUE_BYTES, joined.value, part.value);
		joined.changed_by = part.changed_by ? part.changed_by : joined.changed_by;
		joined.removed_prefix = part.removed_prefix ? part.removed_prefix : joined.removed_prefix;
	}
	return joined;
}
