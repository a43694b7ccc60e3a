/* Turns an HAProxy frontend's log-format into a regex, and finds the fields in which it logs the limits' keys. */
#include "gateway/haproxy/internal.h"
#include "gateway/haproxy/sample.h"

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
			if (line->word_count > 1 &&
			    (rf_directive_is(line, "log-format") ||
			     (rf_directive_is(line, "option") && RF_ONE_OF(line->words[1], "httplog", "httpslog"))))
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

/* The number of the capture that holds the attribute, or -1. */
static int capture_of(rf_config *config, const struct rf_directive *frontend, const char *attribute)
{
	int64_t declared = 0;

	for (size_t i = 0; i < frontend->children->len; i++) {
		const struct rf_directive *line = frontend->children->pdata[i];
		bool of_header = rf_directive_is(line, "capture") && line->word_count > 3 &&
				 g_str_equal(line->words[1], "request");
		const char *sample = rf_directive_after(line, "capture"), *id = rf_directive_after(line, "id");
		int64_t number = declared;

		if (!of_header && (!sample || !(RF_ONE_OF(line->words[0], "http-request", "tcp-request") ||
						g_str_equal(sample, "request"))))
			continue;
		declared += !rf_config_number(id, 0, INT16_MAX, &number);
		if (g_str_equal(attribute, of_header ? rf_header_attribute(config, line->words[3])
						     : rf_haproxy_attribute(config, sample)))
			return (int)number;
	}
	return -1;
}

/* Whether the sample is the attribute itself, its capture, or a variable that was set to it. */
static bool logs_attribute(rf_config *config, const struct rf_directive *frontend, const char *sample,
			   const char *attribute)
{
	const char *setter = rf_config_printf(config, "set-%.*s", (int)strcspn(sample, ","), sample);

	for (size_t i = 0; g_str_has_prefix(sample, "var(") && i < frontend->children->len; i++) {
		const char *value = rf_directive_after(frontend->children->pdata[i], setter);
		if (value && g_str_equal(rf_haproxy_attribute(config, value), attribute))
			return true;
	}
	return g_str_has_prefix(sample, rf_config_printf(config, "capture.req.hdr(%d)",
							 capture_of(config, frontend, attribute))) ||
	       g_str_equal(rf_haproxy_attribute(config, sample), attribute);
}

const char *rf_haproxy_logged_name(rf_config *config, const struct rf_directive *frontend, const char *attribute)
{
	const char *format = own_format(config, frontend);
	const GArray *items = items_of(config, format ? format : HTTPLOG);
	int capture = capture_of(config, frontend, attribute), samples = 0;

	if (capture >= 0 && capture < MOST_CAPTURES && has_alias(items, "hr"))
		return rf_config_printf(config, "capture%d", capture);
	for (size_t i = 0; i < items->len; i++) {
		const char *sample = g_array_index(items, struct item, i).sample;
		samples += *sample != '\0';
		if (*sample && logs_attribute(config, frontend, sample, attribute))
			return rf_config_printf(config, "extra%d", samples);
	}
	return NULL;
}

/* Appends the regex for %hr, with a group for each capture that could hold a key or a verdict. */
static void append_captures(GString *pattern, const struct rf_directive *frontend)
{
	int count = 0;

	for (size_t i = 0; i < frontend->children->len; i++)
		count += g_strv_contains(((const struct rf_directive *)frontend->children->pdata[i])->words, "capture");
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

static void append_sample(GString *pattern, const struct rf_import *import, const struct rf_directive *frontend,
			  const char *sample, bool quoted, int number)
{
	bool is_key = false;

	for (size_t i = 0; i < import->fields->len; i++)
		is_key |= logs_attribute(import->config, frontend, sample,
					 g_array_index(import->fields, struct rf_import_field, i).attribute);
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
static char *pattern_of(const struct rf_import *import, const GArray *items, const struct rf_directive *frontend)
{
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
			append_captures(pattern, frontend);
		} else if (*item->sample) {
			append_sample(pattern, import, frontend, item->sample, *quote, ++samples);
		} else {
			g_string_append(pattern, quote);
			append_alias(pattern, items, item->alias, first);
			g_string_append(pattern, quote);
		}
	}
	return g_strconcat(pattern->str, "$", NULL);
}

static void describe_format(struct rf_import *import, const struct rf_directive *frontend)
{
	const struct rf_directive *line = format_line(frontend);
	const char *format = own_format(import->config, frontend);

	if (!format) {
		rf_import_set_input(import, frontend->place, "format",
				    line && g_strv_contains(line->words, "clf") ? "haproxy-clf" : "haproxy");
		return;
	}
	const GArray *items = items_of(import->config, format);
	const struct alias *time = best_alias(items, "start_time");
	g_autofree char *pattern = time ? pattern_of(import, items, frontend) : NULL;

	if (pattern)
		rf_import_set_input(import, line->place, "regex", pattern);
	if (time && !pattern)
		rf_config_note(import->config, line->place, "name this log's fields with --field, as for any JSON");
	if (time != aliases)
		rf_config_note(import->config, line->place,
			       "this log lacks each request's start to the millisecond (add %%tr to log-format)");
}

void rf_haproxy_describe_log(struct rf_import *import, const struct rf_directive *frontend)
{
	describe_format(import, frontend);
	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field field = g_array_index(import->fields, struct rf_import_field, i);
		const char *name = rf_haproxy_logged_name(import->config, frontend, field.attribute);

		if (name)
			rf_import_map_field(import, frontend->place, field.role, name);
		else
			rf_config_note(
				import->config, frontend->place,
				"the limits count by %s, which this frontend does not log (capture it, and name it "
				"with --field %s=capture0)",
				rf_attribute_words(import->config, field.attribute), field.role);
	}
}
