/* Parses a Traefik router's rule into a tree by recursive descent, and evaluates that tree for a probe. */
#include "gateway/traefik/rule.h"

#include "gateway/import/variables.h"
#include "gateway/traefik/hosts.h"

/* HOST_PATTERN is a regex for hosts, and OPEN_HOST a host that has a variable with no value. */
enum kind { ANY, ALL, NOT, LISTED, PATTERN, HOST_PATTERN, OPEN_HOST, UNKNOWN };

struct rf_traefik_rule {
	enum kind kind;
	GPtrArray *operands; /* rules, or a pattern's regexes */
	const char *attribute; /* for UNKNOWN, what it tests, in words */
	struct rf_lookup *lookup; /* for a pattern of hosts and for OPEN_HOST, its keys are wildcards */
	struct rf_place place;
	const struct rf_import *import;
	const GPtrArray *hosts; /* that all rules name */
	const char *doubt; /* optional: what to note if it matches */
};

struct parser {
	struct rf_import *import;
	const char *at;
	struct rf_place place;
	const rf_yaml *node;
	bool is_version_2;
	GPtrArray *hosts;
	int depth;
};

static bool accept(struct parser *parser, const char *token)
{
	parser->at += strspn(parser->at, " \t\r\n");
	bool found = g_str_has_prefix(parser->at, token);
	parser->at += found ? strlen(token) : 0;
	return found;
}

/* Scans a Go string, raw or with escapes. NULL if none comes next. */
static const char *scan_string(struct parser *parser)
{
	g_autoptr(GString) text = g_string_new(NULL);
	bool raw = accept(parser, "`");

	if (!raw && !accept(parser, "\""))
		return NULL;
	while (*parser->at && *parser->at != (raw ? '`' : '"')) {
		const char *at = parser->at;
		const char *template_end =
			g_str_has_prefix(at, "{{") && parser->node->variable ? strstr(at, "}}") : NULL;
		if (template_end) {
			g_string_append_len(text, at, template_end - at);
			parser->at = template_end;
			continue;
		}
		bool escaped = !raw && *at == '\\' && at[1];
		bool hex = escaped && at[1] == 'x' && g_ascii_isxdigit(at[2]) && g_ascii_isxdigit(at[3]);

		g_string_append_c(text, hex ? (char)(g_ascii_xdigit_value(at[2]) * 16 + g_ascii_xdigit_value(at[3]))
					    : at[escaped]);
		parser->at += hex ? 4 : 1 + escaped;
	}
	return accept(parser, raw ? "`" : "\"") ? rf_config_printf(parser->import->config, "%s", text->str) : NULL;
}

static rf_traefik_rule *new_rule(struct parser *parser, enum kind kind)
{
	rf_traefik_rule *rule = rf_config_new0(parser->import->config, rf_traefik_rule);

	*rule = (rf_traefik_rule){ kind, rf_config_list(parser->import->config), .place = parser->place,
				   .import = parser->import, .hosts = parser->hosts };
	return rule;
}

/* Version 2 has `{name}` and `{name:regex}` in paths and hosts. */
static const char *template_regex(rf_config *config, const char *template, const char *any, const char *end)
{
	g_auto(GStrv) pieces =
		g_regex_split_simple("(\\{\\w+(?::(?:[^{}]|\\{[^{}]*\\})*)?\\})", template, G_REGEX_RAW, 0);
	g_autoptr(GString) regex = g_string_new("^");

	for (size_t i = 0; pieces[i]; i++) {
		const char *colon = strchr(pieces[i], ':');
		if (i % 2 && colon)
			g_string_append_printf(regex, "(?:%.*s)", (int)strlen(colon) - 2, colon + 1);
		else
			g_string_append(regex, i % 2 ? any : rf_regex_quote(config, pieces[i]));
	}
	return rf_config_printf(config, "%s%s", regex->str, end);
}

static const char *attribute_of(rf_config *config, const char *name, GPtrArray *arguments)
{
	if (g_str_has_prefix(name, "header") && arguments->len == 2)
		return rf_header_attribute(config, g_ptr_array_remove_index(arguments, 0));
	if (g_str_has_prefix(name, "host"))
		return RF_HOST;
	if (g_str_has_prefix(name, "path"))
		return RF_PATH;
	return g_str_equal(name, "method") ? RF_METHOD : g_str_equal(name, "clientip") ? RF_ADDRESS : NULL;
}

static bool has_unknown_variable(const struct parser *parser, const char *argument)
{
	return rf_find_unknown_variable(parser->node) && (strstr(argument, "${") || strstr(argument, "{{"));
}

static bool is_template(const char *argument)
{
	return g_regex_match_simple("(?<![\\\\p$])\\{[a-zA-Z_]\\w*[:}]", argument, G_REGEX_RAW, 0);
}

static void note_version_2(struct parser *parser)
{
	if (!parser->is_version_2)
		rf_config_note(parser->import->config, parser->place,
			       "this rule is read as Traefik 2 does: in version 3 it matches nothing, unless "
			       "ruleSyntax is v2");
}

static void add_host(struct parser *parser, rf_traefik_rule *rule, const char *host)
{
	const char *name = rf_config_keep(parser->import->config, g_ascii_strdown(host, -1), g_free);

	rf_lookup_add(rule->lookup, name, "");
	if (!rf_list_has(parser->hosts, name))
		g_ptr_array_add(parser->hosts, (void *)name);
}

static void add_host_regex(struct parser *parser, rf_traefik_rule *rule, const char *regex, const char *written)
{
	rf_config *config = parser->import->config;
	bool is_exact = true;
	const GPtrArray *hosts = rf_traefik_regex_hosts(config, regex, &is_exact);

	rule->kind = HOST_PATTERN;
	g_ptr_array_add(rule->operands, (void *)rf_config_printf(config, "(?i)%s", regex));
	for (size_t i = 0; i < hosts->len; i++)
		add_host(parser, rule, hosts->pdata[i]);
	if (!is_exact)
		rule->doubt =
			rf_config_printf(config, "the policy takes the hosts %s to be all of %s, where * is any text",
					 written, rf_config_join(config, hosts, ", "));
}

static rf_traefik_rule *new_host_matcher(struct parser *parser, const char *argument, bool is_regex)
{
	rf_config *config = parser->import->config;
	rf_traefik_rule *rule = new_rule(parser, LISTED);

	rule->attribute = RF_HOST;
	rule->lookup = rf_lookup_new(config, parser->place);
	if (has_unknown_variable(parser, argument)) {
		rule->kind = OPEN_HOST;
		add_host(parser, rule, is_regex ? "*" : rf_traefik_open_host(config, argument));
		rule->doubt = rf_config_printf(config, "%s, so the policy takes the host to be %s",
					       rf_unknown_variable_words(config, parser->node),
					       (const char *)rule->lookup->keys->pdata[0]);
	} else if (is_regex && (parser->is_version_2 || is_template(argument))) {
		note_version_2(parser);
		add_host_regex(parser, rule, template_regex(config, argument, "[^.]+", "$"), argument);
	} else if (is_regex) {
		add_host_regex(parser, rule, argument, argument);
	} else if (g_str_has_prefix(argument, "*.")) {
		add_host_regex(parser, rule,
			       rf_config_printf(config, "^[^.]+%s$", rf_regex_quote(config, argument + 1)), argument);
	} else if (!strpbrk(argument, "*:/") && *argument) {
		add_host(parser, rule, argument);
	}
	return rule;
}

/* A rule spells a space or a letter outside ASCII as it is, but the log has it escaped. */
static const char *as_logged(rf_config *config, const char *path)
{
	g_autoptr(GString) escaped = g_string_new(NULL);

	for (const guchar *at = (const guchar *)path; *at; at++)
		g_string_append_printf(escaped, *at == ' ' || *at >= 0x80 ? "%%%02X" : "%c", *at);
	return rf_config_printf(config, "%s", escaped->str);
}

static rf_traefik_rule *new_test(struct parser *parser, const char *name, const char *attribute, const char *argument)
{
	rf_config *config = parser->import->config;
	bool is_regex = g_str_has_suffix(name, "regexp"), is_path = g_str_equal(attribute, RF_PATH);

	if (g_str_equal(attribute, RF_HOST))
		return new_host_matcher(parser, argument, is_regex);
	rf_traefik_rule *rule = new_rule(parser, is_regex || is_path ? PATTERN : LISTED);
	if (has_unknown_variable(parser, argument)) {
		rule->kind = UNKNOWN;
		rule->attribute = rf_config_printf(config, "this rule, since %s",
						   rf_unknown_variable_words(config, parser->node));
		return rule;
	}
	if (g_str_equal(attribute, RF_METHOD))
		argument = rf_config_keep(config, g_ascii_strup(argument, -1), g_free);
	if (is_path && !is_regex && is_template(argument))
		note_version_2(parser);
	if (is_path && !is_regex)
		argument = template_regex(config, as_logged(config, argument), "[^/]+",
					  g_str_equal(name, "path") ? "$" : "");
	rule->attribute = attribute;
	rule->lookup = rf_lookup_new(config, parser->place);
	rf_lookup_add(rule->lookup, argument, "");
	g_ptr_array_add(rule->operands, (void *)argument);
	return rule;
}

/* Version 2 takes several values, of which a request must have one. */
static rf_traefik_rule *new_matcher(struct parser *parser, const char *name, GPtrArray *arguments)
{
	const char *attribute = attribute_of(parser->import->config, name, arguments);
	rf_traefik_rule *rule = new_rule(parser, attribute ? ANY : UNKNOWN);

	if (!attribute)
		rule->attribute = rf_config_printf(parser->import->config, "the matcher %s", name);
	else if (arguments->len > 1 || RF_ONE_OF(name, "headers", "headersregexp", "hostheader"))
		note_version_2(parser);
	for (size_t i = 0; attribute && i < arguments->len; i++)
		g_ptr_array_add(rule->operands, new_test(parser, name, attribute, arguments->pdata[i]));
	return rule;
}

static rf_traefik_rule *parse_list(struct parser *parser, enum kind kind);

static rf_traefik_rule *parse_matcher(struct parser *parser)
{
	size_t length = strspn(parser->at, G_CSET_a_2_z G_CSET_A_2_Z);
	g_autofree char *name = g_ascii_strdown(parser->at, (gssize)length);
	g_autoptr(GPtrArray) arguments = g_ptr_array_new();

	parser->at += length;
	if (length == 0 || !accept(parser, "("))
		return NULL;
	do {
		const char *argument = scan_string(parser);
		if (!argument)
			return NULL;
		g_ptr_array_add(arguments, (void *)argument);
	} while (accept(parser, ","));
	return accept(parser, ")") ? new_matcher(parser, name, arguments) : NULL;
}

static rf_traefik_rule *parse_term(struct parser *parser)
{
	rf_traefik_rule *rule = NULL;

	if (++parser->depth > RF_CONFIG_MAX_DEPTH)
		return NULL;
	if (accept(parser, "!")) {
		rule = new_rule(parser, NOT);
		g_ptr_array_add(rule->operands, parse_term(parser));
		rule = rule->operands->pdata[0] ? rule : NULL;
	} else if (accept(parser, "(")) {
		rule = parse_list(parser, ANY);
		rule = accept(parser, ")") ? rule : NULL;
	} else {
		rule = parse_matcher(parser);
	}
	parser->depth--;
	return rule;
}

static rf_traefik_rule *parse_list(struct parser *parser, enum kind kind)
{
	rf_traefik_rule *rule = new_rule(parser, kind);

	do {
		rf_traefik_rule *operand = kind == ANY ? parse_list(parser, ALL) : parse_term(parser);
		if (!operand)
			return NULL;
		g_ptr_array_add(rule->operands, operand);
	} while (accept(parser, kind == ANY ? "||" : "&&"));
	return rule;
}

/* Merges neighbouring matchers of one attribute under `||`, so that thousands of callers become one look-up. */
static void join_lists(rf_traefik_rule *rule)
{
	rf_traefik_rule *previous = NULL;
	unsigned kept = 0;

	if (rule->kind != ANY && rule->kind != ALL && rule->kind != NOT)
		return;
	for (unsigned i = 0; i < rule->operands->len; i++) {
		rf_traefik_rule *operand = rule->operands->pdata[i];

		while ((operand->kind == ANY || operand->kind == ALL) && operand->operands->len == 1)
			operand = operand->operands->pdata[0];
		join_lists(operand);
		bool joins = rule->kind == ANY && previous && previous->kind == LISTED && operand->kind == LISTED &&
			     g_str_equal(previous->attribute, operand->attribute);
		for (size_t k = 0; joins && k < operand->lookup->keys->len; k++)
			rf_lookup_add(previous->lookup, operand->lookup->keys->pdata[k], "");
		if (!joins)
			rule->operands->pdata[kept++] = previous = operand;
	}
	g_ptr_array_set_size(rule->operands, (int)kept);
}

const rf_traefik_rule *rf_traefik_rule_new(struct rf_import *import, const rf_yaml *node, bool is_version_2,
					   GPtrArray *hosts, GError **error)
{
	struct parser parser = { import, node->text, rf_yaml_place(node), node, is_version_2, hosts };
	rf_traefik_rule *rule = parse_list(&parser, ANY);

	if (!rule || parser.at[strspn(parser.at, " \t\r\n")]) {
		rf_fail_in(error, parser.place,
			   "this rule cannot be read at '%.20s' (it is matchers joined by &&, || and !, in at most %d "
			   "brackets)",
			   parser.at, RF_CONFIG_MAX_DEPTH);
		return NULL;
	}
	join_lists(rule);
	return rule;
}

static bool matches_field(const rf_traefik_rule *rule, rf_probe *probe)
{
	const char *value = rf_probe_attribute_at(probe, rule->place, rule->attribute);

	if (rule->kind == LISTED)
		return rf_probe_look_up(probe, value, rule->lookup) != NULL;
	return *value && rf_probe_matches(probe, rule->place, value, rule->operands->pdata[0]);
}

/* A host whose name is not known is taken to be none of those that other rules name more closely. */
static bool is_named_more_closely(const rf_traefik_rule *rule, const char *wildcard, const char *host)
{
	for (size_t i = 0; i < rule->hosts->len; i++) {
		const char *other = rule->hosts->pdata[i];
		if (!g_str_equal(other, wildcard) && rf_host_matches(wildcard, other) && rf_host_matches(other, host))
			return true;
	}
	return false;
}

static bool matches_host(const rf_traefik_rule *rule, rf_probe *probe)
{
	const char *host = rule->import->site->host;

	if (rule->kind == HOST_PATTERN && *host && !strchr(host, '*'))
		return rf_probe_matches(probe, rule->place, host, rule->operands->pdata[0]);
	for (size_t i = 0; i < rule->lookup->keys->len; i++) {
		const char *wildcard = rule->lookup->keys->pdata[i];

		if (!rf_host_matches(wildcard, host) ||
		    (rule->kind == OPEN_HOST && is_named_more_closely(rule, wildcard, host)))
			continue;
		if (rule->doubt && rf_probe_is_final(probe))
			rf_config_note(rule->import->config, rule->place, "%s", rule->doubt);
		return true;
	}
	return false;
}

bool rf_traefik_rule_matches(const rf_traefik_rule *rule, rf_probe *probe)
{
	if (rule->kind == UNKNOWN)
		return rf_probe_cannot_tell(probe, rule->place, rule->attribute);
	if (rule->kind == LISTED || rule->kind == PATTERN)
		return matches_field(rule, probe);
	if (rule->kind == HOST_PATTERN || rule->kind == OPEN_HOST)
		return matches_host(rule, probe);
	for (size_t i = 0; i < rule->operands->len; i++)
		if (rf_traefik_rule_matches(rule->operands->pdata[i], probe) != (rule->kind == ALL))
			return rule->kind == ANY;
	return rule->kind != ANY;
}
