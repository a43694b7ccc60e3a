/* Rewrites a regex token by token, so that only its end can match a query, and recognizes regexes of that form. */
#include "gateway/envoy/path_regex.h"

#include "gateway/export/re2.h"

#define ANY_QUERY "(?:\\?.*)?"
#define NO_CHARACTER "[^\\s\\S]"

static void append_member(GString *out, int byte)
{
	g_string_append_printf(out, "%s%c", strchr("\\]^-[", byte) ? "\\" : "", byte);
}

/* Appends a class for the set without `?`. It leaves control characters open, since no path has any. */
static void append_class(GString *out, struct rf_re2_set set)
{
	bool negated = set.has[RF_RE2_NON_ASCII];
	g_autoptr(GString) members = g_string_new(NULL);

	set.has['?'] = false;
	for (int first = ' '; first <= '~'; first++) {
		int last = first;
		if (set.has[first] == negated)
			continue;
		while (last < '~' && set.has[last + 1] != negated)
			last++;
		append_member(members, first);
		if (last > first)
			append_member(g_string_append(members, last > first + 1 ? "-" : ""), last);
		first = last;
	}
	g_string_append_printf(out, members->len ? "[%s%s]" : "%s%s" NO_CHARACTER, negated ? "^" : "", members->str);
}

static bool matches_question_mark(struct rf_re2_token token)
{
	return token.kind == RF_RE2_CHARACTER && rf_re2_set_of(token.text).has['?'];
}

static void append_token(GString *out, struct rf_re2_token token)
{
	if (matches_question_mark(token))
		append_class(out, rf_re2_set_of(token.text));
	else if (token.kind == RF_RE2_END)
		g_string_append(out, ANY_QUERY "$");
	else if (token.kind == RF_RE2_OPEN && !g_str_has_suffix(token.text, ":"))
		g_string_append(out, "(?:"); /* a capture makes the program larger */
	else
		g_string_append(out, token.text);
}

static bool is_at(const GArray *tokens, size_t index, enum rf_re2_kind kind)
{
	return index < tokens->len && g_array_index(tokens, struct rf_re2_token, index).kind == kind;
}

const char *rf_envoy_path_regex(rf_config *config, const struct rf_path_test *test)
{
	const char *regex = rf_path_regex(config, test);
	const GArray *tokens = rf_re2_tokens(config, regex);
	g_autoptr(GString) body = g_string_new(NULL);

	for (size_t i = 0; i < tokens->len; i++)
		append_token(body, g_array_index(tokens, struct rf_re2_token, i));
	if (rf_regex_has_alternation(regex) || !is_at(tokens, is_at(tokens, 0, RF_RE2_FLAGS), RF_RE2_START))
		return rf_config_printf(config, "[^?]*(?:%s).*", body->str);
	return rf_config_printf(config, "%s%s", body->str, is_at(tokens, tokens->len - 1, RF_RE2_END) ? "" : ".*");
}

/* Replaces each of the usual ways to say "the end, or any query" by `$`. */
static const char *without_query(rf_config *config, const char *regex)
{
	g_autoptr(GRegex) query = g_regex_new("\\((?:\\?:)?\\\\\\?\\.\\*(?:\\)\\?|\\|\\$\\))(?:\\$|\\z)|"
					      "\\((?:\\?:)?\\$\\|\\\\\\?\\.\\*\\)\\$?\\z",
					      G_REGEX_RAW, 0, NULL);

	return rf_config_keep(config, g_regex_replace_literal(query, regex, -1, 0, "$", 0, NULL), g_free);
}

const char *rf_envoy_whole_regex(rf_config *config, const char *regex)
{
	g_autoptr(GString) bare = g_string_new(without_query(config, regex));
	const char *flags = g_str_has_prefix(bare->str, "(?i)") ? "(?i)" : "";

	g_string_erase(bare, 0, (gssize)strlen(flags));
	if (rf_regex_has_alternation(bare->str))
		return rf_config_printf(config, "%s^(?:%s)$", flags, bare->str);
	g_string_replace(bare, "[^?]", ".", 0);
	g_string_replace(bare, "[^/?]", "[^/]", 0);
	bool is_closed = g_str_has_suffix(bare->str, "$") && !g_str_has_suffix(bare->str, "\\$");
	return rf_config_printf(config, "%s%s%s%s", flags, *bare->str == '^' ? "" : "^", bare->str,
				is_closed ? "" : "$");
}

static bool has_text(const GArray *tokens, size_t index, const char *text)
{
	return index < tokens->len && g_str_equal(g_array_index(tokens, struct rf_re2_token, index).text, text);
}

/* Whether the tokens from `index` on are `.*`, and nothing that could still fail. */
static bool takes_the_rest(const GArray *tokens, size_t index)
{
	if (!has_text(tokens, index, ".") || !has_text(tokens, index + 1, "*"))
		return false;
	index += 2;
	while (is_at(tokens, index, RF_RE2_CLOSE) || is_at(tokens, index, RF_RE2_END))
		index++;
	return index == tokens->len;
}

bool rf_envoy_query_matters(rf_config *config, const char *regex)
{
	const char *bare = without_query(config, regex);
	const GArray *tokens = rf_re2_tokens(config, bare);
	bool accepts_query = g_str_has_suffix(bare, "$") && !g_str_equal(bare, regex);
	int depth = 0;

	if (!tokens || rf_regex_has_alternation(regex))
		return true;
	for (size_t i = 0; i < tokens->len; i++) {
		depth += is_at(tokens, i, RF_RE2_OPEN) - is_at(tokens, i, RF_RE2_CLOSE);
		if (takes_the_rest(tokens, i) && (depth == 0 || !strchr(bare, '|')))
			return false;
		if (matches_question_mark(g_array_index(tokens, struct rf_re2_token, i)))
			return true;
	}
	return !accepts_query;
}

const GPtrArray *rf_envoy_alternatives(rf_config *config, const char *regex)
{
	const GArray *tokens = rf_re2_tokens(config, regex);
	GPtrArray *alternatives = rf_config_list(config);
	g_autoptr(GString) text = g_string_new(NULL);
	bool splits = tokens != NULL;
	int depth = 0;

	for (size_t i = 0; splits && i < tokens->len; i++) {
		depth += is_at(tokens, i, RF_RE2_OPEN) - is_at(tokens, i, RF_RE2_CLOSE);
		splits = depth > 0 || !is_at(tokens, i, RF_RE2_FLAGS);
		if (depth > 0 || !is_at(tokens, i, RF_RE2_OR)) {
			g_string_append(text, g_array_index(tokens, struct rf_re2_token, i).text);
			continue;
		}
		g_ptr_array_add(alternatives, (void *)rf_config_printf(config, "%s", text->str));
		g_string_truncate(text, 0);
	}
	if (!splits)
		g_ptr_array_set_size(alternatives, 0);
	g_ptr_array_add(alternatives, (void *)rf_config_printf(config, "%s", splits ? text->str : regex));
	return alternatives;
}
