/* Compares path tests by their literal prefixes, and converts them to and from regexes and a policy's routes. */
#include "gateway/config/paths.h"

#define SPECIAL "\\^$.|?*+()[]{}"

bool rf_regex_has_alternation(const char *regex)
{
	bool in_class = false;
	int depth = 0;

	for (const char *at = regex; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (in_class || *at == '[')
			in_class = *at != ']';
		else if (*at == '|' && depth <= 0)
			return true;
		else
			depth += (*at == '(') - (*at == ')');
	}
	return false;
}

/* Appends the characters that stand for themselves, and returns what follows them. */
static const char *scan_literal(const char *at, GString *literal)
{
	for (;;) {
		bool hex = at[0] == '\\' && at[1] == 'x' && g_ascii_isxdigit(at[2]) && g_ascii_isxdigit(at[3]);
		bool escaped = at[0] == '\\' && at[1] && !g_ascii_isalnum(at[1]);
		const char *next = at + (hex ? 4 : 1 + escaped);

		if ((!hex && !escaped && strchr(SPECIAL, *at)) || (*next && strchr("?*+{", *next)))
			return at;
		g_string_append_c(literal, hex ? (char)(g_ascii_xdigit_value(at[2]) * 16 + g_ascii_xdigit_value(at[3]))
					       : at[escaped]);
		at = next;
	}
}

GPtrArray *rf_regex_literals(rf_config *config, const char *regex)
{
	size_t opening = g_str_has_prefix(regex, "^(?:") ? 4 : g_str_has_prefix(regex, "^(") ? 2 : 1;
	GPtrArray *literals = rf_config_list(config);

	if (*regex != '^')
		return NULL;
	const char *at = regex + opening - 1;
	do {
		g_autoptr(GString) literal = g_string_new(NULL);
		at = scan_literal(at + 1, literal);
		g_ptr_array_add(literals, (void *)rf_config_printf(config, "%s", literal->str));
	} while (opening > 1 && *at == '|');
	return g_str_equal(at, opening > 1 ? ")$" : "$") ? literals : NULL;
}

GPtrArray *rf_regex_conjuncts(rf_config *config, const char *regex)
{
	if (!g_str_has_prefix(regex, "^(?="))
		return NULL;
	/* Group 1 is any text whose brackets are balanced. */
	g_autoptr(GRegex) look_ahead = g_regex_new("(?(DEFINE)((?:\\\\.|\\[(?:\\\\.|[^]])*\\]|[^()]|\\((?1)\\))*+))"
						   "\\G\\(\\?=(?|\\.\\*\\?\\(\\?:((?1))\\)|(\\^(?1)))\\)",
						   G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	GPtrArray *parts = rf_config_list(config);
	int end = 0;

	for (g_regex_match(look_ahead, regex + 1, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_ptr_array_add(parts, rf_config_keep(config, g_match_info_fetch(match, 2), g_free));
		g_match_info_fetch_pos(match, 0, NULL, &end);
	}
	return regex[1 + end] ? NULL : parts;
}

bool rf_regex_matches_all(const char *regex)
{
	return RF_ONE_OF(regex, "", "^", ".", ".*", ".+", "^.", "^.*", "^.+", "^.*$", "^.+$", "(.+)", "(.*)", "^(.+)",
			 "^(.*)", "^(.+)$", "^(.*)$");
}

const char *rf_regex_quote(rf_config *config, const char *text)
{
	return rf_config_escape(config, text, SPECIAL);
}

/* Strips the names of capture groups: they would clash in a joined regex, and nginx would make variables of them. */
static const char *without_group_names(rf_config *config, const char *regex)
{
	g_autoptr(GRegex) name = g_regex_new("\\\\.(*SKIP)(*FAIL)|\\(\\?P?[<']\\w+[>']", G_REGEX_RAW, 0, NULL);

	if (strstr(regex, "\\k") || strstr(regex, "(?P="))
		return rf_config_printf(config, "%s", regex);
	return rf_config_keep(config, g_regex_replace_literal(name, regex, -1, 0, "(", 0, NULL), g_free);
}

static void find_literal_prefix(rf_config *config, struct rf_path_test *test)
{
	g_autoptr(GString) literal_prefix = g_string_new(NULL);
	bool anchored = *test->text == '^' && !rf_regex_has_alternation(test->text);
	const char *rest = anchored ? scan_literal(test->text + 1, literal_prefix) : test->text;

	test->literal_prefix = rf_config_printf(config, "%s", literal_prefix->str);
	if (anchored && RF_ONE_OF(rest, "$", "\\z"))
		test->kind = RF_PATH_EXACT;
	else if (RF_ONE_OF(rest, "", ".*", ".*$", "(.*)", "(.*)$"))
		test->kind = RF_PATH_PREFIX;
	if (test->kind != RF_PATH_REGEX)
		test->text = test->literal_prefix;
}

struct rf_path_test *rf_path_test_new(rf_config *config, enum rf_path_kind kind, const char *text)
{
	struct rf_path_test *test = rf_config_new0(config, struct rf_path_test);

	test->kind = kind;
	test->text = test->literal_prefix = rf_config_printf(config, "%s", text);
	if (kind != RF_PATH_REGEX)
		return test;
	test->text = without_group_names(config, text);
	test->regex = g_regex_new(test->text, G_REGEX_RAW, 0, NULL);
	if (!test->regex)
		return NULL;
	rf_config_keep(config, test->regex, (GDestroyNotify)g_regex_unref);
	find_literal_prefix(config, test);
	return test;
}

bool rf_path_passes(const char *path, const struct rf_path_test *test)
{
	if (test->kind == RF_PATH_REGEX)
		return g_regex_match(test->regex, path, 0, NULL);
	return test->kind == RF_PATH_EXACT ? g_str_equal(path, test->text) : g_str_has_prefix(path, test->text);
}

/* Whether an anchored regex fails on every path that starts with `prefix`. */
static bool fails_after(const struct rf_path_test *regex, const char *prefix)
{
	g_autoptr(GMatchInfo) match = NULL;

	if (!*prefix || !(g_str_has_prefix(regex->text, "^") || g_str_has_prefix(regex->text, "(?i)^")) ||
	    rf_regex_has_alternation(regex->text))
		return false;
	return !g_regex_match(regex->regex, prefix, G_REGEX_MATCH_PARTIAL_HARD, &match) &&
	       !g_match_info_is_partial_match(match);
}

bool rf_path_tests_extension(const struct rf_path_test *test)
{
	return test->kind == RF_PATH_REGEX &&
	       g_regex_match_simple("^(\\(\\?i\\))?(\\^?\\.[*+])?\\\\\\.[\\w|()?:]+\\$$", test->text, G_REGEX_RAW, 0);
}

/* Whether a path that passes the test `passed` also passes `asked`. */
static enum rf_tristate answer_given(const struct rf_path_test *passed, const struct rf_path_test *asked)
{
	bool within = g_str_has_prefix(passed->literal_prefix, asked->literal_prefix);

	if (passed->kind == asked->kind && g_str_equal(passed->text, asked->text))
		return RF_YES;
	if (asked->kind == RF_PATH_PREFIX && within)
		return RF_YES;
	if (passed->kind == RF_PATH_EXACT)
		return asked->kind == RF_PATH_REGEX && g_regex_match(asked->regex, passed->text, 0, NULL) ? RF_YES
													  : RF_NO;
	if (asked->kind == RF_PATH_EXACT)
		return answer_given(asked, passed) == RF_YES ? RF_MAYBE : RF_NO;
	if ((asked->kind == RF_PATH_REGEX && fails_after(asked, passed->literal_prefix)) ||
	    (passed->kind == RF_PATH_REGEX && fails_after(passed, asked->literal_prefix)) ||
	    (asked->kind == RF_PATH_REGEX && g_str_equal(asked->text, "/$") && rf_path_tests_extension(passed)))
		return RF_NO;
	return within || g_str_has_prefix(asked->literal_prefix, passed->literal_prefix) ? RF_MAYBE : RF_NO;
}

enum rf_tristate rf_path_answer(const GPtrArray *passed, const struct rf_path_test *asked)
{
	enum rf_tristate answer = asked->kind == RF_PATH_PREFIX && RF_ONE_OF(asked->text, "", "/") ? RF_YES : RF_MAYBE;

	for (size_t i = 0; i < passed->len && answer == RF_MAYBE; i++)
		answer = answer_given(passed->pdata[i], asked);
	return answer;
}

/* The tests of `passed` that no later test implies, last first. */
static GPtrArray *needed_tests(const GPtrArray *passed)
{
	GPtrArray *needed = g_ptr_array_new();

	for (size_t i = passed->len; i-- > 0;)
		if (rf_path_answer(needed, passed->pdata[i]) != RF_YES)
			g_ptr_array_add(needed, passed->pdata[i]);
	return needed;
}

bool rf_path_is_plain(const GPtrArray *passed)
{
	g_autoptr(GPtrArray) needed = needed_tests(passed);
	const struct rf_path_test *test = needed->len == 1 ? needed->pdata[0] : NULL;

	return test && test->kind != RF_PATH_REGEX && *test->text == '/' && !strpbrk(test->text, "*{}");
}

const char *rf_path_regex(rf_config *config, const struct rf_path_test *test)
{
	if (test->kind == RF_PATH_REGEX)
		return test->text;
	return rf_config_printf(config, "^%s%s", rf_regex_quote(config, test->text),
				test->kind == RF_PATH_EXACT ? "$" : "");
}

static void add_plain_path(const struct rf_path_test *test, rf_route *route)
{
	size_t count = route->paths ? g_strv_length(route->paths) : 0;

	route->paths = g_renew(char *, route->paths, count + 2);
	route->paths[count] = g_strconcat(test->text, test->kind == RF_PATH_PREFIX ? "*" : "", NULL);
	route->paths[count + 1] = NULL;
}

void rf_path_add_to_route(const GPtrArray *passed, rf_route *route)
{
	g_autoptr(GPtrArray) needed = needed_tests(passed);
	g_autoptr(rf_config) scratch = rf_config_new();

	if (rf_path_is_plain(passed)) {
		add_plain_path(needed->pdata[0], route);
	} else if (needed->len == 1) {
		route->regex = g_strdup(rf_path_regex(scratch, needed->pdata[0]));
	} else if (needed->len > 1) {
		GString *regex = g_string_new("^");
		for (size_t i = needed->len; i-- > 0;) {
			const struct rf_path_test *test = needed->pdata[i];
			g_string_append_printf(regex, *test->literal_prefix ? "(?=%s)" : "(?=.*?(?:%s))",
					       rf_path_regex(scratch, test));
		}
		route->regex = g_string_free(regex, false);
	}
}

static struct rf_path_test *test_of_path(rf_config *config, char *path)
{
	size_t plain = strcspn(path, "*{");

	if (RF_ONE_OF(path + plain, "", "*"))
		return rf_path_test_new(config, path[plain] ? RF_PATH_PREFIX : RF_PATH_EXACT,
					rf_config_printf(config, "%.*s", (int)plain, path));
	g_autofree char *regex = rf_route_pattern(&(rf_route){ .paths = (char *[]){ path, NULL } });
	return rf_path_test_new(config, RF_PATH_REGEX, regex);
}

GPtrArray *rf_route_tests(rf_config *config, const rf_route *route)
{
	GPtrArray *tests = rf_config_list(config);

	for (char **path = route->paths; path && *path; path++)
		g_ptr_array_add(tests, test_of_path(config, *path));
	if (route->regex)
		g_ptr_array_add(tests, rf_path_test_new(config, RF_PATH_REGEX, route->regex));
	return tests;
}
