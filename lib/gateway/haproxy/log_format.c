/* Reads an HAProxy frontend's log-format and captures into fields, and turns the format into a regex. */
#include "gateway/haproxy/log.h"

#define HTTPLOG \
	"%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc %ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r"
#define HTTPSLOG_END \
	" %[fc_err]/%[ssl_fc_err,hex]/%[ssl_c_err]/%[ssl_c_ca_err]/%[ssl_fc_is_resumed] %[ssl_fc_sni]/%sslv/%sslc"
/* %alias or %[sample], perhaps with a (name) and {flags}; a run of spaces; any other character. */
#define ITEM "%(?:\\([^)]*\\))?(?:\\{([^}]*)\\})?(?:(\\w+)|\\[([^]]*)\\])|\\s+|%%|."
#define NUMBER "[-+\\d]+"
#define WORD "[^ \"]+?"
#define REQUEST_LINE "[^ \"]+(?: [^ \"]+ [^ \"]+)?"
#define KEY "(?:(?:Bearer|Basic) )?\\S*?" /* so that it takes no word from an unquoted neighbour */
#define ZONED "\\S+ [-+]\\d{4}"
#define MOST_CAPTURES 12

/*
 * The log-format's aliases, such as %tr. `group` names the regex's capture group, by a name that ratefit maps to a role
 * by itself. Where several aliases could fill one group, the earliest row does.
 */
static const struct alias {
	const char *name, *pattern, *group;
} aliases[] = {
	{ "tr", WORD, "start_time" },
	{ "t", WORD, "start_time" },
	{ "trg", ZONED, "start_time" },
	{ "trl", ZONED, "start_time" },
	{ "T", ZONED, "start_time" },
	{ "Tl", ZONED, "start_time" },
	{ "Ts", NUMBER, "start_time" },
	{ "Ta", NUMBER, "duration_ms" },
	{ "Tt", NUMBER, "duration_ms" },
	{ "ci", WORD, "address" },
	{ "ST", NUMBER, "status" },
	{ "r", REQUEST_LINE, "request" },
	{ "HM", WORD, "method" },
	{ "HU", WORD, "path" },
	{ "HP", WORD, "path" },
	{ "HPO", WORD, "path" },
	{ "H", WORD, "replica" },
	{ "ft", WORD, "frontend" },
	{ "f", WORD, "frontend" },
	{ "cp", NUMBER },
	{ "hrl", ".*?" },
	{ "hsl", ".*?" },
	{ "hs", "(?:\\{[^}]*\\})?" },
};

struct item {
	const char *literal; /* literal text as a regex; NULL for an alias or a sample */
	const char *flags, *alias, *sample; /* "" where there is none */
};

/* The line that sets the log's format. The last in a section wins, and a section's own wins over its defaults'. */
static const struct rf_directive *format_line(const struct rf_directive *section)
{
	for (; section; section = rf_haproxy_defaults(section)) {
		for (size_t i = section->children->len; i-- > 0;) {
			const struct rf_directive *line = section->children->pdata[i];
			if (line->word_count > 1 && (rf_directive_is(line, "log-format") ||
						     (rf_directive_is(line, "option") &&
						      RF_ONE_OF(line->words[1], "httplog", "httpslog", "tcplog"))))
				return line;
		}
	}
	return NULL;
}

/* The frontend's log-format; NULL if it has none, or only spells out `option httplog`. */
static const char *own_format(rf_config *config, const struct rf_directive *frontend)
{
	const struct rf_directive *line = format_line(frontend);

	if (!line || !rf_directive_is(line, "log-format"))
		return NULL;
	g_autoptr(GString) format = g_string_new(line->words[1]);
	g_string_replace(format, "${HAPROXY_HTTP_LOG_FMT}", HTTPLOG, 1);
	g_string_replace(format, "$HAPROXY_HTTP_LOG_FMT", HTTPLOG, 1);
	g_string_replace(format, "${HAPROXY_HTTPS_LOG_FMT}", HTTPLOG HTTPSLOG_END, 1);
	g_string_replace(format, "$HAPROXY_HTTPS_LOG_FMT", HTTPLOG HTTPSLOG_END, 1);
	return g_str_equal(format->str, HTTPLOG) ? NULL : rf_config_printf(config, "%s", format->str);
}

static const char *matched(rf_config *config, const GMatchInfo *match, int group)
{
	g_autofree char *text = g_match_info_fetch(match, group);

	return rf_config_printf(config, "%s", text ? text : "");
}

static GArray *items_of(rf_config *config, const char *format)
{
	GArray *items =
		rf_config_keep(config, g_array_new(false, false, sizeof(struct item)), (GDestroyNotify)g_array_unref);
	g_autoptr(GRegex) regex = g_regex_new(ITEM, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(regex, format, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
		const char *text = matched(config, match, 0);
		struct item item = { NULL, matched(config, match, 1), matched(config, match, 2),
				     matched(config, match, 3) };
		if (g_ascii_isspace(*text))
			item.literal = " +";
		else if (!*item.alias && !*item.sample)
			item.literal =
				rf_config_printf(config, "%s%c", strchr("\\^$.|?*+()[]{}", *text) ? "\\" : "", *text);
		g_array_append_val(items, item);
	}
	return items;
}

static bool has_alias(const GArray *items, const char *name)
{
	for (size_t i = 0; i < items->len; i++)
		if (g_str_equal(g_array_index(items, struct item, i).alias, name))
			return true;
	return false;
}

static const struct alias *best_alias(const GArray *items, const char *group)
{
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		if (g_strcmp0(aliases[i].group, group) == 0 && has_alias(items, aliases[i].name))
			return &aliases[i];
	return NULL;
}

static const struct rf_haproxy_rule *rule_of(const struct rf_haproxy_proxy *frontend, const struct rf_directive *line)
{
	for (size_t i = 0; i < frontend->rules->len; i++)
		if (rf_haproxy_rule_at(frontend, i)->line == line)
			return rf_haproxy_rule_at(frontend, i);
	return NULL;
}

/* Returns the request's captures by number. One that is only declared is NULL. */
static GPtrArray *read_captures(rf_config *config, const struct rf_haproxy_proxy *frontend)
{
	GPtrArray *captures = rf_config_list(config);

	for (size_t i = 0; i < frontend->section->children->len; i++) {
		const struct rf_directive *line = frontend->section->children->pdata[i];
		const struct rf_haproxy_rule *rule =
			g_strv_contains(line->words, "capture") ? rule_of(frontend, line) : NULL;
		const char *sample =
			rule && rule->phase <= RF_HAPROXY_HTTP ? rf_directive_after(line, "capture") : NULL;
		int64_t number = captures->len;

		if (rf_directive_is(line, "declare") && g_strv_contains(line->words, "request"))
			g_ptr_array_add(captures, NULL);
		if (rf_directive_is(line, "capture") && line->word_count > 3 && g_str_equal(line->words[1], "request"))
			sample = rf_config_printf(config, "req.fhdr(%s)", line->words[3]);
		if (!sample)
			continue;
		struct rf_haproxy_field *field = rf_config_new0(config, struct rf_haproxy_field);
		rf_config_number(rf_directive_after(line, "id"), 0, INT8_MAX, &number);
		*field = (struct rf_haproxy_field){ rf_config_printf(config, "capture%d", (int)number),
						    rf_haproxy_parse_expression(config, sample, NULL, 0), line, rule };
		g_ptr_array_set_size(captures, (int)MAX(captures->len, number + 1));
		captures->pdata[number] = field;
	}
	return captures;
}

static void add_sample(rf_config *config, struct rf_haproxy_log *log, const GPtrArray *captures, const char *sample,
		       int number)
{
	struct rf_haproxy_field *field = rf_config_new0(config, struct rf_haproxy_field);
	const GPtrArray *expression = rf_haproxy_parse_expression(config, sample, NULL, 0);
	const struct rf_haproxy_call *fetch = expression->pdata[0];
	int64_t index = 0;

	*field = (struct rf_haproxy_field){ .expression = expression, .line = log->line };
	if (g_str_equal(fetch->name, "capture.req.hdr") &&
	    rf_config_number(fetch->arguments[0], 0, (int64_t)captures->len - 1, &index) && captures->pdata[index])
		*field = *(const struct rf_haproxy_field *)captures->pdata[index];
	field->name = rf_config_printf(config, "extra%d", number);
	g_ptr_array_add(log->fields, field);
}

const struct rf_haproxy_log *rf_haproxy_read_log(rf_config *config, const struct rf_haproxy_proxy *frontend)
{
	struct rf_haproxy_log *log = rf_config_new0(config, struct rf_haproxy_log);
	const char *format = own_format(config, frontend->section);
	GArray *items = items_of(config, format ? format : HTTPLOG);
	const GPtrArray *captures = read_captures(config, frontend);
	int samples = 0;

	*log = (struct rf_haproxy_log){ frontend,
					format_line(frontend->section),
					format,
					items,
					rf_config_list(config),
					captures->len,
					best_alias(items, "frontend") != NULL,
					has_alias(items, "ft") };
	bool is_clf = log->line && !format && g_strv_contains(log->line->words, "clf");
	for (size_t i = 0; has_alias(items, "hr") && !is_clf && i < MIN(captures->len, MOST_CAPTURES); i++)
		if (captures->pdata[i])
			g_ptr_array_add(log->fields, captures->pdata[i]);
	for (size_t i = 0; i < items->len; i++)
		if (*g_array_index(items, struct item, i).sample)
			add_sample(config, log, captures, g_array_index(items, struct item, i).sample, ++samples);
	return log;
}

/* Appends the regex for %hr, with a group for each capture that could hold a key or a verdict. */
static void append_captures(GString *pattern, int count)
{
	g_string_append(pattern, "\"?(?:\\{");
	for (int capture = 0; capture < MIN(count, MOST_CAPTURES); capture++)
		g_string_append_printf(pattern, "(?<capture%d>[^|}]*+)\\|?", capture);
	g_string_append(pattern, "[^}]*\\})?\"?");
}

static void append_alias(GString *pattern, const GArray *items, const char *name, bool first)
{
	const struct alias *alias = &(struct alias){ name, WORD };

	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		alias = g_str_equal(aliases[i].name, name) ? &aliases[i] : alias;
	if (first && alias->group && best_alias(items, alias->group) == alias)
		g_string_append_printf(pattern, "(?<%s>%s)", alias->group, alias->pattern);
	else
		g_string_append(pattern, alias->pattern);
}

static void append_sample(GString *pattern, const GPtrArray *keys, bool quoted, int number)
{
	g_autofree char *name = g_strdup_printf("extra%d", number);
	bool is_key = rf_list_has(keys, name);

	if (quoted)
		g_string_append_printf(pattern, "\"(?<extra%d>[^\"]*)\"", number);
	else
		g_string_append_printf(pattern, "(?<extra%d>%s)", number, is_key ? KEY : ".*?");
}

/* Whether the item can leave nothing in the line, not even its space, as %hr does when there are no captures. */
static bool may_vanish(const struct item *item)
{
	return RF_ONE_OF(item->alias, "hr", "hs", "hrl", "hsl", "o");
}

/* The regex for a line of the log. NULL if the format has HAProxy encode the line as JSON or CBOR. */
static char *pattern_of(const struct rf_haproxy_log *log, const GPtrArray *keys)
{
	const GArray *items = log->items;
	g_autoptr(GString) pattern = g_string_new("^");
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	bool all_quoted = false;
	int samples = 0;

	for (const struct item *item = (void *)items->data, *end = item + items->len; item < end; item++) {
		const char *quote = all_quoted || strstr(item->flags, "+Q") ? "\"?" : "";
		bool first = g_hash_table_add(seen, (void *)item->alias);
		if (strstr(item->flags, "+json") || strstr(item->flags, "+cbor"))
			return NULL;
		if (item->literal) {
			bool optional =
				*item->literal == ' ' && ((item + 1 < end && may_vanish(item + 1)) ||
							  (item > (struct item *)items->data && may_vanish(item - 1)));
			g_string_append(pattern, optional ? " *" : item->literal);
		} else if (g_str_equal(item->alias, "o")) {
			all_quoted = strstr(item->flags, "+Q");
		} else if (g_str_equal(item->alias, "hr") && first) {
			append_captures(pattern, (int)log->capture_count);
		} else if (*item->sample) {
			append_sample(pattern, keys, *quote, ++samples);
		} else {
			g_string_append(pattern, quote);
			append_alias(pattern, items, item->alias, first);
			g_string_append(pattern, quote);
		}
	}
	return g_strconcat(pattern->str, "$", NULL);
}

void rf_haproxy_set_format(struct rf_import *import, const struct rf_haproxy_log *log, const GPtrArray *keys)
{
	const struct rf_directive *line = log->line;

	if (!log->format) {
		rf_import_set_input(import, log->frontend->section->place, "format",
				    line && g_strv_contains(line->words, "clf") ? "haproxy-clf" : "haproxy");
		return;
	}
	const struct alias *time = best_alias(log->items, "start_time");
	g_autofree char *pattern = time ? pattern_of(log, keys) : NULL;

	if (pattern)
		rf_import_set_input(import, line->place, "regex", pattern);
	if (time && !pattern)
		rf_config_remark(import->config, line->place, "name this log's fields with --field, as for any JSON");
	if (time != aliases)
		rf_config_note(import->config, line->place,
			       "this log lacks each request's start to the millisecond (add %%tr to log-format)");
	if (import->policy->routes->len && !best_alias(log->items, "request") && !best_alias(log->items, "path"))
		rf_config_note(import->config, line->place,
			       "this log lacks the request's path (add %%{+Q}r to log-format)");
}
