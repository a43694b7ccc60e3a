/* Finds the field of Envoy's access log that holds each key and the cost, by the commands in the log's format. */
#include "gateway/envoy/log.h"

#include "gateway/import/documents.h"
#include "gateway/import/probe.h"

#define HOST_COMMAND "%REQ\\w*\\(([^)]*\\?)?(:authority|host)\\b"

void rf_envoy_log_offer(struct rf_envoy_log *log, const rf_yaml *format)
{
	if (!log->format && format && format->kind != RF_YAML_LIST)
		log->format = format;
}

/* The node of the format that has such a command: an entry of JSON, or the whole text. */
static const rf_yaml *find_command(const rf_yaml *format, const char *regex)
{
	if (format && format->text)
		return g_regex_match_simple(regex, format->text, G_REGEX_RAW | G_REGEX_CASELESS, 0) ? format : NULL;
	for (size_t i = 0; i < rf_yaml_length(format); i++)
		if (rf_yaml_at(format, i)->text && find_command(rf_yaml_at(format, i), regex))
			return rf_yaml_at(format, i);
	return NULL;
}

bool rf_envoy_log_has(const struct rf_envoy_log *log, const char *command_regex)
{
	return find_command(log->format, command_regex) != NULL;
}

void rf_envoy_log_prepare(struct rf_envoy_log *log)
{
	if (!log->format || rf_envoy_log_has(log, HOST_COMMAND))
		g_ptr_array_add(log->import->logged, RF_HOST);
	log->import->log_marks_refusals = !log->format || rf_envoy_log_has(log, "%RESPONSE_(FLAGS|CODE_DETAILS)");
}

static struct rf_place place_of(const struct rf_envoy_log *log)
{
	return log->format ? rf_yaml_place(log->format) : (struct rf_place){ log->import->request->paths[0] };
}

static const char *field_name(rf_config *config, const char *text)
{
	return g_strcanon(rf_config_keep(config, g_ascii_strdown(text, -1), g_free), G_CSET_a_2_z G_CSET_DIGITS, '_');
}

/*
 * A field that the log lacks gets a name all the same. A replay then stops with an error, and does not count by
 * something else.
 */
static const char *logged_name(struct rf_envoy_log *log, const char *role, const char *attribute)
{
	rf_config *config = log->import->config;
	bool is_header = g_str_has_prefix(attribute, RF_HEADER), is_text = log->format && log->format->text;
	const char *name = attribute + (is_header ? strlen(RF_HEADER) : 0);
	const rf_yaml *logged = find_command(
		log->format, rf_config_printf(config, "[(:]%s\\)(:[0-9]+)?%%", rf_regex_quote(config, name)));
	bool needs_prefix = is_header && (is_text || !g_str_has_prefix(name, "x-"));
	const char *usual = rf_config_printf(config, "%s%s", needs_prefix ? "http_" : "", field_name(config, name));

	if (!logged)
		rf_config_note(config, place_of(log),
			       "the limits count by %s, which no log format here records (log it as %s, or name its "
			       "field with --field %s=NAME)",
			       rf_attribute_words(config, attribute), usual, role);
	return logged && !is_text ? logged->key : usual;
}

static void map_key(struct rf_envoy_log *log, const struct rf_import_field *field)
{
	GPtrArray *names = rf_config_list(log->import->config);

	for (size_t i = 0; i <= field->fallbacks->len; i++)
		g_ptr_array_add(names, (void *)logged_name(log, field->role,
							   i ? field->fallbacks->pdata[i - 1] : field->attribute));
	rf_import_map_field(log->import, place_of(log), field->role, rf_config_join(log->import->config, names, "|"));
}

/* The last name in a command: `tokens` in %DYNAMIC_METADATA(llm:tokens)%. */
static const char *last_name(rf_config *config, const char *command)
{
	g_autoptr(GRegex) around = g_regex_new("^.*[(:](?=[\\w-]+\\))|^%|\\)?%$", G_REGEX_RAW, 0, NULL);
	g_autofree char *name = g_regex_replace_literal(around, command, -1, 0, "", 0, NULL);

	return field_name(config, name);
}

static void map_cost(struct rf_envoy_log *log)
{
	rf_config *config = log->import->config;
	const rf_yaml *logged = find_command(log->format, rf_regex_quote(config, log->cost_format));
	const char *name = logged && !log->format->text ? logged->key : last_name(config, log->cost_format);

	rf_import_map_field(log->import, place_of(log), "cost", name);
	if (!logged || log->format->text)
		rf_config_note(config, place_of(log),
			       "a request costs %s, which no JSON log here records (log it as %s, or name its field "
			       "with --field cost=NAME)",
			       log->cost_format, name);
}

void rf_envoy_log_describe(struct rf_envoy_log *log)
{
	struct rf_import *import = log->import;
	const rf_yaml *host = find_command(log->format, HOST_COMMAND);

	if (log->format && log->format->text)
		rf_import_set_input(import, place_of(log), "log_format",
				    g_strchomp(rf_config_keep(import->config, g_strdup(log->format->text), g_free)));
	else if (host && !RF_ONE_OF(host->key, "authority", ":authority", "host"))
		rf_import_map_field(import, place_of(log), RF_HOST, host->key);
	for (size_t i = 0; i < import->fields->len; i++)
		if (rf_attribute_is_identity(g_array_index(import->fields, struct rf_import_field, i).attribute))
			map_key(log, &g_array_index(import->fields, struct rf_import_field, i));
	if (log->cost_format)
		map_cost(log);
}
