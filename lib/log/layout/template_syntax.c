/*
 * Parses --log-format in the syntax of nginx, Apache or Envoy. Apache's directives, and HTTP headers in every syntax,
 * are given the names of nginx's variables.
 */
#include "log/layout/template_syntax.h"

#define CLF_TIME_BYTES 26

static struct rf_template_part *last_part(const struct rf_template *template)
{
	return &g_array_index(template->parts, struct rf_template_part, template->parts->len - 1);
}

/* Fields with nothing between them are one: $uri$is_args$args is a path, and $host$request_uri too. */
static void add_field(struct rf_template *template, const char *name, size_t least_bytes)
{
	struct rf_template_part *last = last_part(template);
	if (last->name && last->separator->len == 0) {
		if (!strstr(last->name, "uri") && strstr(name, "uri")) {
			g_free(last->name);
			last->name = g_strdup(name);
		}
		return;
	}
	struct rf_template_part part = { g_strdup(name), least_bytes, g_string_new("") };
	g_array_append_val(template->parts, part);
}

static const char *parse_variable(const char *at, struct rf_template *template)
{
	bool braced = at[1] == '{';
	const char *begin = at + 1 + braced, *end = begin;
	while (g_ascii_isalnum(*end) || *end == '_')
		end++;
	if (end == begin || (braced && *end != '}'))
		return NULL;
	g_autofree char *name = g_ascii_strdown(begin, end - begin);
	add_field(template, name, strcmp(name, "time_local") == 0 ? CLF_TIME_BYTES : 0);
	return end + braced;
}

static size_t time_bytes(const char *argument)
{
	if (g_str_has_suffix(argument, "sec") || g_str_has_suffix(argument, "_frac"))
		return 3;
	g_autoptr(GDateTime) shortest = g_date_time_new_utc(2023, 5, 1, 1, 1, 1);
	g_autofree char *text = g_utf8_validate(argument, -1, NULL) ? g_date_time_format(shortest, argument) : NULL;
	return text ? strlen(text) : 0;
}

/* One time is often built from several directives: %{%F %T}t.%{msec_frac}t %{%z}t. */
static void add_time(struct rf_template *template, const char *argument)
{
	bool at_end = g_str_has_prefix(argument, "end:");
	argument += at_end ? 4 : g_str_has_prefix(argument, "begin:") ? 6 : 0;
	struct rf_template_part *last = last_part(template);
	bool continues = g_str_has_suffix(argument, "_frac") || rf_is_among(rf_str_of(argument), "%z %T %H:%M:%S");
	if (continues && last->name && g_str_has_suffix(last->name, "time") && last->separator->len <= 1) {
		last->least_bytes += last->separator->len + time_bytes(argument);
		g_string_truncate(last->separator, 0);
	} else if (*argument) {
		add_field(template, at_end ? "end_time" : "start_time", time_bytes(argument));
	} else {
		g_string_append_c(last->separator, '[');
		add_field(template, at_end ? "end_time" : "time", CLF_TIME_BYTES);
		g_string_append_c(last_part(template)->separator, ']');
	}
}

static char *header_name(const char *prefix, const char *header)
{
	g_autofree char *lower = g_strdelimit(g_ascii_strdown(header, -1), "-", '_');
	return g_strconcat(prefix, lower, NULL);
}

static char *directive_name(char letter, const char *argument)
{
	static const struct {
		char letter;
		const char *name;
	} names[] = {
		{ 'a', "client_ip" },
		{ 'h', "remote_addr" },
		{ 'l', "ident" },
		{ 'u', "remote_user" },
		{ 'r', "request" },
		{ 's', "status" },
		{ 'b', "body_bytes_sent" },
		{ 'B', "body_bytes_sent" },
		{ 'O', "bytes_sent" },
		{ 'I', "request_length" },
		{ 'D', "duration_us" },
		{ 'm', "request_method" },
		{ 'U', "uri" },
		{ 'q', "query_string" },
		{ 'H', "server_protocol" },
		{ 'v', "server_name" },
		{ 'V', "server_name" },
		{ 'p', "server_port" },
		{ 'A', "server_addr" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (names[i].letter == letter)
			return g_strdup(names[i].name);
	if (letter == 'T')
		return g_strconcat("duration_", *argument ? argument : "s", NULL);
	if (!*argument)
		return g_strdup_printf("%%%c", letter);
	if (letter == 'i' || letter == 'o')
		return header_name(letter == 'i' ? "http_" : "sent_http_", argument);
	return header_name(letter == 'C' ? "cookie_" : "", argument);
}

static const char *parse_directive(const char *at, struct rf_template *template)
{
	at += 1 + strspn(at + 1, "<>!,0123456789");
	const char *close = *at == '{' ? strchr(at, '}') : NULL;
	g_autofree char *argument = close ? g_strndup(at + 1, (size_t)(close - at - 1)) : g_strdup("");
	at = close ? close + 1 : at;
	if (*at == '^' && at[1])
		at += 2;
	if (*at == '%') {
		g_string_append_c(last_part(template)->separator, '%');
	} else if (*at == 't') {
		add_time(template, argument);
	} else if (g_ascii_isalpha(*at)) {
		g_autofree char *name = directive_name(*at, argument);
		add_field(template, name, 0);
	} else {
		return NULL;
	}
	return at + 1;
}

/* Parses one of Envoy's operators: %DURATION%, %REQ(X-API-KEY)%, %REQ(X-ENVOY-ORIGINAL-PATH?:PATH):256%. */
static const char *parse_operator(const char *at, struct rf_template *template)
{
	size_t length = strspn(++at, G_CSET_A_2_Z G_CSET_DIGITS "_");
	const char *close = at[length] == '(' ? strchr(at, ')') : at + length;
	const char *end = close ? strchr(close, '%') : NULL;
	if (length == 0 || !end)
		return NULL;
	g_autofree char *command = g_ascii_strdown(at, (gssize)length);
	g_autofree char *argument =
		at[length] == '(' ? g_strndup(at + length + 1, (size_t)(close - at) - length - 1) : g_strdup("");
	bool of_request = rf_is_among(rf_str_of(command), "req request_header");
	const char *pseudo_header = strrchr(argument, ':');
	g_autofree char *name = NULL;
	if (of_request)
		name = pseudo_header ? header_name("", pseudo_header + 1) : header_name("http_", argument);
	else if (rf_is_among(rf_str_of(command), "resp response_header"))
		name = header_name("sent_http_", argument);
	add_field(template, name ? name : command, 0);
	return end + 1;
}

enum rf_template_syntax rf_template_syntax_of(const char *text)
{
	if (strstr(text, "%START_TIME"))
		return RF_SYNTAX_ENVOY;
	return strchr(text, '$') ? RF_SYNTAX_NGINX : RF_SYNTAX_APACHE;
}

/* Extracts the format from `LogFormat "FORMAT" NAME` or `log_format NAME [escape=json] 'FOR' 'MAT';`. */
static char *format_of_directive(const char *text)
{
	g_auto(GStrv) words = NULL;
	int count;
	if (!g_shell_parse_argv(text, &count, &words, NULL) || count < 2)
		return g_strdup(text);
	if (strcmp(words[0], "LogFormat") == 0)
		return g_strdup(words[1]);
	if (strcmp(words[0], "log_format") != 0 || count < 3)
		return g_strdup(text);
	char *format = g_strjoinv("", words + 2 + g_str_has_prefix(words[2], "escape="));
	if (g_str_has_suffix(format, ";"))
		format[strlen(format) - 1] = '\0';
	return format;
}

bool rf_template_parse(const char *directive, struct rf_template *template, GError **error)
{
	static const char *(*const parse_field[])(const char *, struct rf_template *) = {
		[RF_SYNTAX_NGINX] = parse_variable,
		[RF_SYNTAX_APACHE] = parse_directive,
		[RF_SYNTAX_ENVOY] = parse_operator,
	};
	*template = (struct rf_template){ g_array_new(FALSE, FALSE, sizeof(struct rf_template_part)) };
	struct rf_template_part prefix = { .separator = g_string_new("") };
	g_array_append_val(template->parts, prefix);
	if (strstr(directive, "%ci"))
		return rf_fail(error, "this is HAProxy's syntax (option httplog needs no flag; write any other as "
				      "nginx would: $remote_addr:$port [$time] $status)");
	enum rf_template_syntax syntax = rf_template_syntax_of(directive);
	g_autofree char *text = format_of_directive(directive);
	for (const char *at = text, *next; *at && strcmp(at, "\n") != 0 && strcmp(at, "\\n") != 0; at = next) {
		if (*at == (syntax == RF_SYNTAX_NGINX ? '$' : '%')) {
			next = parse_field[syntax](at, template);
			if (!next)
				return rf_fail(error, "no field is named at character %td of the log format",
					       at - text + 1);
			continue;
		}
		bool escape = *at == '\\' && at[1] && strchr("\"\\t", at[1]);
		g_string_append_c(last_part(template)->separator, escape && at[1] == 't' ? '\t' : at[escape]);
		next = at + 1 + escape;
	}
	if (template->parts->len == 1)
		return rf_fail(error,
			       "the log format has no field (put it in single quotes, so that the shell keeps each $)");
	return true;
}

void rf_template_clear(struct rf_template *template)
{
	for (guint i = 0; template->parts && i < template->parts->len; i++) {
		g_free(g_array_index(template->parts, struct rf_template_part, i).name);
		g_string_free(g_array_index(template->parts, struct rf_template_part, i).separator, TRUE);
	}
	g_clear_pointer(&template->parts, g_array_unref);
}
