/* Splits a regex into tokens by a table of what RE2 accepts, and counts the instructions that they can become. */
#include "gateway/export/re2.h"

#include "gateway/config/paths.h"

#define MOST_REPEATS 1000 /* of one count, and of nested counts multiplied */

#define ESCAPE                                                                                     \
	"\\\\(?:[dDwWsStnrfa]|x[[:xdigit:]]{2}|x\\{[[:xdigit:]]{1,2}\\}|0[0-7]{0,2}|[pP][LMNPSZ]|" \
	"[pP]\\{\\^?[LMNPSZ][a-z]?\\}|[ -/:-@[-`{-~])"
#define WIDE "[\\xc2-\\xf4][\\x80-\\xbf]+"
#define FLAGS "[imsU]*(?:-[imsU]+)?"

/* The groups are in the order of enum rf_re2_kind. */
static const char token_regex[] =
	"(" ESCAPE "|" WIDE "|\\[\\^?+\\]?+(?:\\[:\\^?[a-z]+:\\]|" ESCAPE "|" WIDE "|[^]\\\\\\x80-\\xff])*+\\]|"
	"\\{(?![0-9,]+\\})|[^\\\\^$|?*+()[{\\x80-\\xff])|"
	"(\\^|\\\\A)|(\\$|\\\\z)|(\\\\[bB])|(\\(\\?" FLAGS "\\))|(\\((?![?*])|\\(\\?(?:P?<\\w+>|" FLAGS
	":))|(\\))|(\\|)|"
	"((?:[*+?]|\\{[0-9]+(?:,[0-9]*)?\\})\\??+(?![*+?]|\\{[0-9]))";

/* How many copies of its operand RE2 makes for a repeat. */
static int64_t copies_for(const char *repeat)
{
	const char *comma = strchr(repeat, ',');

	if (*repeat != '{')
		return 1;
	int64_t count = g_ascii_strtoll(comma && comma[1] != '}' ? comma + 1 : repeat + 1, NULL, 10);
	return CLAMP(count, 1, MOST_REPEATS + 1);
}

/* The first repeat that makes too many copies, counting those inside its operand; NULL if there is none. */
static const char *excessive_repeat(const GArray *tokens)
{
	g_autoptr(GArray) outer = g_array_new(false, false, sizeof(int64_t));
	int64_t in_group = 1, in_operand = 1;

	for (size_t i = 0; i < tokens->len; i++) {
		struct rf_re2_token token = g_array_index(tokens, struct rf_re2_token, i);
		if (token.kind == RF_RE2_OPEN) {
			g_array_append_val(outer, in_group);
			in_group = in_operand = 1;
		} else if (token.kind == RF_RE2_CLOSE && outer->len) {
			in_operand = in_group;
			in_group = g_array_index(outer, int64_t, outer->len - 1);
			g_array_set_size(outer, outer->len - 1);
		} else {
			in_operand = token.kind == RF_RE2_REPEAT ? in_operand * copies_for(token.text) : 1;
		}
		if (in_operand > MOST_REPEATS)
			return token.text;
		in_group = MAX(in_group, in_operand);
	}
	return NULL;
}

static gboolean quote_literal(const GMatchInfo *match, GString *result, void *config)
{
	g_autofree char *literal = g_match_info_fetch(match, 1);

	g_string_append(result, rf_regex_quote(config, literal));
	return false;
}

/* Appends the regex's tokens, and returns the part at which it had to stop, or NULL. */
static const char *split(rf_config *config, const char *regex, GArray *tokens)
{
	g_autoptr(GRegex) quoted = g_regex_new("\\\\[^Q](*SKIP)(*FAIL)|\\\\Q(.*?)(?:\\\\E|$)", G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) scanner = g_regex_new(token_regex, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
	g_autofree char *plain = g_regex_replace_eval(quoted, regex, -1, 0, 0, quote_literal, config, NULL);

	for (const char *at = plain; *at;) {
		g_autoptr(GMatchInfo) match = NULL;
		if (!g_regex_match(scanner, at, 0, &match))
			return rf_config_printf(
				config, "%.*s",
				*at == '[' || *at == '{' ? (int)strcspn(at, "]}") + 1 : 2 + (*at == '('), at);
		struct rf_re2_token token = { (enum rf_re2_kind)(g_match_info_get_match_count(match) - 2),
					      rf_config_keep(config, g_match_info_fetch(match, 0), g_free) };
		g_array_append_val(tokens, token);
		at += strlen(token.text);
	}
	return excessive_repeat(tokens);
}

const GArray *rf_re2_tokens(rf_config *config, const char *regex)
{
	GArray *tokens = rf_config_keep(config, g_array_new(false, false, sizeof(struct rf_re2_token)),
					(GDestroyNotify)g_array_unref);

	return split(config, regex, tokens) ? NULL : tokens;
}

const char *rf_re2_refused_part(rf_config *config, const char *regex)
{
	g_autoptr(GArray) tokens = g_array_new(false, false, sizeof(struct rf_re2_token));

	return split(config, regex, tokens);
}

struct rf_re2_set rf_re2_set_of(const char *character)
{
	struct rf_re2_set set = { 0 };

	if (!character[1] && *character != '.') {
		set.has[(unsigned char)*character] = true;
		return set;
	}
	g_autoptr(GRegex) regex = g_regex_new(character, G_REGEX_RAW, 0, NULL);
	for (int byte = 0; regex && byte <= UCHAR_MAX; byte++)
		set.has[MIN(byte, RF_RE2_NON_ASCII)] |=
			g_regex_match_full(regex, &(char){ (char)byte }, 1, 0, 0, NULL, NULL);
	return set;
}

/* RE2 matches bytes of UTF-8, with an instruction for each range of them. */
static int64_t character_size(const char *character, bool caseless)
{
	enum { ANY_NON_ASCII = 7, FOLDED_LETTERS = 6, PROPERTY = 2000, PER_WIDE_BYTE = 12, PER_FOLDED_WIDE_BYTE = 200 };
	struct rf_re2_set set = rf_re2_set_of(character);
	int64_t ranges = 0, size = set.has[RF_RE2_NON_ASCII] ? ANY_NON_ASCII : 0;

	for (int byte = 0; byte < RF_RE2_NON_ASCII; byte++)
		ranges += set.has[byte] && (byte == 0 || !set.has[byte - 1]);
	for (const char *at = character; *at; at++) {
		if (*at & 0x80 || (g_str_has_prefix(at, "\\x") && set.has[RF_RE2_NON_ASCII] && at[2] >= '8'))
			size += *character != '[' && !caseless ? 1 : caseless ? PER_FOLDED_WIDE_BYTE : PER_WIDE_BYTE;
		if (*at == '\\' && g_ascii_tolower(*++at) == 'p')
			size += PROPERTY;
	}
	/* Unicode has other letters than k and s that fold to them. */
	bool folds = set.has['k'] != set.has[RF_RE2_NON_ASCII] || set.has['K'] != set.has[RF_RE2_NON_ASCII] ||
		     set.has['s'] != set.has[RF_RE2_NON_ASCII] || set.has['S'] != set.has[RF_RE2_NON_ASCII];
	if (caseless && folds)
		size += (int64_t)FOLDED_LETTERS * (set.has[RF_RE2_NON_ASCII] ? 6 : 1);
	return size + MAX(ranges, 1) * (caseless && character[1] ? 2 : 1);
}

int64_t rf_re2_size_bound(const GArray *tokens)
{
	enum { FRAME = 4, PER_JUMP = 2 };
	g_autoptr(GArray) group_starts = g_array_new(false, false, sizeof(int64_t));
	int64_t size = FRAME, operand_start = size;
	bool caseless = false;

	for (size_t i = 0; i < tokens->len; i++) {
		struct rf_re2_token token = g_array_index(tokens, struct rf_re2_token, i);
		if (token.kind == RF_RE2_REPEAT) {
			size = operand_start + (size - operand_start + PER_JUMP) * copies_for(token.text);
			continue;
		}
		operand_start = size;
		if (token.kind == RF_RE2_FLAGS || token.kind == RF_RE2_OPEN)
			caseless |= !strchr(token.text, '<') && strchr(token.text, 'i');
		if (token.kind == RF_RE2_OPEN) {
			g_array_append_val(group_starts, size);
			size += g_str_has_suffix(token.text, ":") ? 0 : PER_JUMP;
		} else if (token.kind == RF_RE2_CLOSE && group_starts->len) {
			operand_start = g_array_index(group_starts, int64_t, group_starts->len - 1);
			g_array_set_size(group_starts, group_starts->len - 1);
		} else if (token.kind == RF_RE2_CHARACTER) {
			size += character_size(token.text, caseless);
		} else if (token.kind != RF_RE2_FLAGS) {
			size += token.kind == RF_RE2_OR ? PER_JUMP : 1;
		}
	}
	return size;
}
