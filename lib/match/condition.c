/* Reads and writes the text of a condition. Double quotes keep a comma, or a space before `word=`, inside a value. */
#include "match/condition.h"

#include "base/network.h"
#include "secret/secret.h"

#define ROLE_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-."
#define SPACES " \t\r\n"

static void clear_term(void *data)
{
	struct rf_match_term *term = data;
	g_free(term->role);
	g_strfreev(term->values);
}

GArray *rf_condition_new(void)
{
	GArray *condition = g_array_new(false, false, sizeof(struct rf_match_term));
	g_array_set_clear_func(condition, clear_term);
	return condition;
}

void rf_condition_add(GArray *condition, const char *role, const char *const *values)
{
	g_array_append_vals(condition, &(struct rf_match_term){ g_strdup(role), g_strdupv((char **)values) }, 1);
}

GArray *rf_condition_copy(const GArray *condition)
{
	GArray *copy = rf_condition_new();
	for (guint i = 0; i < condition->len; i++)
		rf_condition_add(copy, rf_match_term_at(condition, i)->role,
				 (const char *const *)rf_match_term_at(condition, i)->values);
	return copy;
}

/* An operator other than = begins a term too, so that it draws an error and does not become part of a value. */
static bool begins_term(const char *text)
{
	size_t role_bytes = strspn(text, ROLE_LETTERS);
	return role_bytes > 0 && text[role_bytes + strspn(text + role_bytes, "!<>~")] == '=';
}

/* Reads a value up to a comma, the next term or the end. Returns where it stopped, or NULL if a quote is left open. */
static const char *read_value(const char *at, GString *value)
{
	bool quoted = false;
	for (; *at && (quoted || *at != ','); at++) {
		const char *next_word = quoted ? at : at + strspn(at, SPACES);
		if (next_word > at && (!*next_word || *next_word == ',' || begins_term(next_word)))
			return next_word;
		if (quoted && at[0] == '"' && at[1] == '"')
			g_string_append_c(value, *at++);
		else if (*at == '"')
			quoted = !quoted;
		else if (next_word == at || value->len > 0)
			g_string_append_c(value, *at);
	}
	return quoted ? NULL : at;
}

/* Returns where the next term begins, or NULL. */
static const char *read_term(GArray *condition, const char *text, GError **error)
{
	size_t role_bytes = strspn(text, ROLE_LETTERS);
	if (role_bytes == 0 || text[role_bytes] != '=') {
		rf_fail(error, "'%s' is not ROLE=VALUE (%s)", text,
			strstr(text, "!=") ? "to leave requests out, write it with = under exclude"
					   : "write it like host=api.example.com or status=5xx");
		return NULL;
	}
	g_autoptr(GPtrArray) values = g_ptr_array_new_null_terminated(1, g_free, true);
	const char *at = text + role_bytes;
	do {
		g_autoptr(GString) value = g_string_new(NULL);
		const char *begin = at + 1;
		at = read_value(begin, value);
		if (!at || (begin[-1] == ',' && begins_term(begin + strspn(begin, SPACES)))) {
			rf_fail(error,
				at ? "'%s' has a comma between two terms (put a space there)"
				   : "'%s' has a quote that is not closed",
				text);
			return NULL;
		}
		if (value->len == 0 && *begin != '"') {
			rf_fail(error,
				"'%s' has an empty value (is a shell variable unset? To match no value, write \"\")",
				text);
			return NULL;
		}
		g_ptr_array_add(values, g_strdup(value->str));
	} while (*at == ',');
	g_autofree char *role = g_strndup(text, role_bytes);
	rf_condition_add(condition, role, (const char *const *)values->pdata);
	return at;
}

GArray *rf_condition_parse(const char *text, GError **error)
{
	g_autoptr(GArray) condition = rf_condition_new();
	text += strspn(text, SPACES);
	do
		text = read_term(condition, text, error);
	while (text && *text);
	return text ? g_steal_pointer(&condition) : NULL;
}

char *rf_condition_text(const GArray *condition)
{
	GString *text = g_string_new(NULL);
	for (guint i = 0; i < condition->len; i++) {
		const struct rf_match_term *term = rf_match_term_at(condition, i);
		g_string_append_printf(text, "%s%s", i ? " " : "", term->role);
		for (char **value = term->values; *value; value++) {
			g_autoptr(GString) doubled = g_string_new(*value);
			g_string_replace(doubled, "\"", "\"\"", 0);
			const char *quote = !**value || strpbrk(*value, SPACES ",=\"") ? "\"" : "";
			g_string_append_printf(text, "%c%s%s%s", value == term->values ? '=' : ',', quote, doubled->str,
					       quote);
		}
	}
	return g_string_free(text, false);
}

static bool names_one(const char *value)
{
	struct rf_network network;
	return *value && !strchr(value, '*') && !(strchr(value, '/') && rf_parse_network(rf_str_of(value), &network));
}

bool rf_condition_rename(GArray *condition, char *(*rename)(const void *context, const char *name), const void *context)
{
	bool any = false;
	for (guint i = 0; i < condition->len; i++) {
		const struct rf_match_term *term = rf_match_term_at(condition, i);
		bool names_callers = g_str_equal(term->role, "caller") || g_str_equal(term->role, "address");
		for (char **value = term->values; names_callers && *value; value++) {
			char *renamed = names_one(*value) ? rename(context, *value) : NULL;
			if (renamed) {
				g_free(*value);
				*value = renamed;
				any = true;
			}
		}
	}
	return any;
}

char *rf_mask_in_condition(const void *every_name, const char *name)
{
	bool masks = (*(const bool *)every_name && !rf_shortened_digits(name)) || rf_is_credential(rf_str_of(name));
	return masks ? g_strdup(rf_fingerprint(rf_str_of(name)).text) : NULL;
}
