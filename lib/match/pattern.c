/* Writes patterns for wildcards, widens patterns to pseudonyms, and runs them within a limit of steps. */
#include "match/pattern.h"

#include "secret/secret.h"

#define LONGEST_GROUP_NAME 32
#define JIT_STACK_BYTES (32 << 10)
#define MOST_JIT_STACK_BYTES (8 << 20)

static void append_parameter(GString *pattern, const char *name, size_t len)
{
	bool nameable = len <= LONGEST_GROUP_NAME && !g_ascii_isdigit(*name) &&
			strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_") == len;
	if (nameable)
		g_string_append_printf(pattern, "(?<%.*s>[^/]+)", (int)len, name);
	else
		g_string_append(pattern, "[^/]+");
}

void rf_append_wildcards(GString *pattern, const char *text, bool is_path)
{
	g_string_append_c(pattern, '^');
	for (const char *at = text; *at; at++) {
		size_t name_len = is_path && *at == '{' ? strcspn(at + 1, "{}/") : 0;
		if (name_len > 0 && at[name_len + 1] == '}') {
			append_parameter(pattern, at + 1, name_len);
			at += name_len + 1;
		} else if (*at == '*') {
			g_string_append(pattern, ".*");
			at += strspn(at + 1, "*");
		} else {
			g_string_append_printf(pattern, "%s%c", strchr("\\^$.|?+()[]{}", *at) ? "\\" : "", *at);
		}
	}
	g_string_append_c(pattern, '$');
}

/*
 * An API key in a logged path may have been replaced by a pseudonym (see secret/secret.h). Where the pattern spells out
 * a key, the returned pattern matches its pseudonym too.
 */
static char *with_pseudonyms(const char *pattern)
{
	GString *widened = g_string_new(NULL);
	const char *rest = pattern;
	for (struct rf_str key; (key = rf_find_key(rf_str_of(rest))).len; rest = key.ptr + key.len) {
		const char *opening = g_strrstr_len(pattern, key.ptr - pattern, "["),
			   *closing = g_strrstr_len(pattern, key.ptr - pattern, "]");
		bool in_class = opening && (!closing || closing < opening);
		bool is_literal = key.ptr > pattern && strchr("/:|(", key.ptr[-1]) && !in_class &&
				  !memchr(key.ptr, '+', key.len) && strspn(key.ptr + key.len, "?*{") == 0;
		g_string_append_len(widened, rest, key.ptr - rest);
		g_string_append_printf(widened, is_literal ? "(?:%.*s|" : "%.*s", (int)key.len, key.ptr);
		if (is_literal) {
			rf_append_pseudonym(widened, key);
			g_string_append_c(widened, ')');
		}
	}
	return g_string_free(g_string_append(widened, rest), false);
}

pcre2_code *rf_pattern_compile(const char *written, uint32_t options, GError **error)
{
	g_autofree char *pattern = with_pseudonyms(written);
	int code;
	PCRE2_SIZE offset;
	pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
					     options | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY, &code, &offset, NULL);
	if (!compiled) {
		char cause[256];
		pcre2_get_error_message(code, (PCRE2_UCHAR *)cause, sizeof(cause));
		rf_fail(error, "%s", cause);
		return NULL;
	}
	pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE); /* where it fails, the interpreter runs */
	return compiled;
}

void rf_pattern_scratch_init(rf_pattern_scratch *scratch, uint32_t groups)
{
	*scratch = (rf_pattern_scratch){ pcre2_match_data_create(groups + 1, NULL), pcre2_match_context_create(NULL),
					 pcre2_jit_stack_create(JIT_STACK_BYTES, MOST_JIT_STACK_BYTES, NULL) };
	pcre2_set_match_limit(scratch->context, RF_PATTERN_MOST_STEPS);
	pcre2_jit_stack_assign(scratch->context, NULL, scratch->stack);
}

void rf_pattern_scratch_clear(rf_pattern_scratch *scratch)
{
	pcre2_match_data_free(scratch->match);
	pcre2_match_context_free(scratch->context);
	pcre2_jit_stack_free(scratch->stack);
}

bool rf_pattern_matches(const pcre2_code *pattern, struct rf_str text, rf_pattern_scratch *scratch)
{
	int result = pcre2_match(pattern, (PCRE2_SPTR)(text.len ? text.ptr : ""), text.len, 0, 0, scratch->match,
				 scratch->context);
	scratch->gave_up |= result < 0 && result != PCRE2_ERROR_NOMATCH;
	return result >= 0;
}
