/* Parses a Traefik router's rule into a tree by recursive descent, and evaluates that tree for a probe. */
#include "gateway/traefik/rule.h"

enum kind { ANY, ALL, NOT, LISTED, PATTERN, UNKNOWN };

struct rf_traefik_rule {
	enum kind kind;
	GPtrArray *operands; /* rules, or a PATTERN's regexes */
	const char *attribute; /* for UNKNOWN, the matcher's name */
	struct rf_lookup *lookup;
	struct rf_place place;
};

struct parser {
	struct rf_import *import;
	const char *at;
	struct rf_place place;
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

	*rule = (rf_traefik_rule){ kind, rf_config_list(parser->import->config), .place = parser->place };
	return rule;
}

/* Version 2 has `{name}` and `{name:regex}` in paths and hosts. */
static const char *template_regex(rf_config *config, const char *template, const char *end)
{
	g_auto(GStrv) pieces =
		g_regex_split_simple("(\\{\\w+(?::(?:[^{}]|\\{[^{}]*\\})*)?\\})", template, G_REGEX_RAW, 0);
	g_autoptr(GString) regex = g_string_new("^");

	for (size_t i = 0; pieces[i]; i++) {
		const char *colon = strchr(pieces[i], ':');
		if (i % 2 && colon)
			g_string_append_printf(regex, "(?:%.*s)", (int)strlen(colon) - 2, colon + 1);
		else
			g_string_append(regex, i % 2 ? "[^/]+" : rf_regex_quote(config, pieces[i]));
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

static rf_traefik_rule *new_matcher(struct parser *parser, const char *name, GPtrArray *arguments)
{
	rf_config *config = parser->import->config;
	const char *attribute = attribute_of(config, name, arguments);
	bool is_regex = g_str_has_suffix(name, "regexp"), is_path = g_strcmp0(attribute, RF_PATH) == 0;
	rf_traefik_rule *rule = new_rule(parser, !attribute ? UNKNOWN : is_regex || is_path ? PATTERN : LISTED);

	rule->attribute = attribute ? attribute : rf_config_printf(config, "the matcher %s", name);
	rule->lookup = rf_lookup_new(config, parser->place);
	for (size_t i = 0; attribute && i < arguments->len; i++) {
		const char *argument = arguments->pdata[i];

		if (g_str_equal(attribute, RF_METHOD))
			argument = rf_config_keep(config, g_ascii_strup(argument, -1), g_free);
		if (g_str_equal(attribute, RF_HOST))
			rf_import_add_host(parser->import, argument);
		rf_lookup_add(rule->lookup, argument, "");
		g_ptr_array_add(rule->operands,
				(void *)(is_path && !is_regex ? template_regex(config, argument,
									       g_str_equal(name, "path") ? "$" : "")
							      : argument));
	}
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

const rf_traefik_rule *rf_traefik_rule_new(struct rf_import *import, const char *text, struct rf_place place,
					   GError **error)
{
	struct parser parser = { import, text, place };
	rf_traefik_rule *rule = parse_list(&parser, ANY);

	if (!rule || parser.at[strspn(parser.at, " \t\r\n")]) {
		rf_fail_in(error, place,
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
	const char *value = rf_probe_attribute(probe, rule->attribute);

	/* A host's pattern is itself listed among the import's hosts, so it must match its own text. */
	if (rule->kind == LISTED || g_str_equal(rule->attribute, RF_HOST))
		if (rf_probe_look_up(probe, value, rule->lookup))
			return true;
	for (size_t i = 0; rule->kind == PATTERN && *value && i < rule->operands->len; i++)
		if (rf_probe_matches(probe, rule->place, value, rule->operands->pdata[i]))
			return true;
	return false;
}

bool rf_traefik_rule_matches(const rf_traefik_rule *rule, rf_probe *probe)
{
	if (rule->kind == UNKNOWN)
		return rf_probe_cannot_tell(probe, rule->place, rule->attribute);
	if (rule->kind == LISTED || rule->kind == PATTERN)
		return matches_field(rule, probe);
	for (size_t i = 0; i < rule->operands->len; i++)
		if (rf_traefik_rule_matches(rule->operands->pdata[i], probe) != (rule->kind == ALL))
			return rule->kind == ANY;
	return rule->kind != ANY;
}
