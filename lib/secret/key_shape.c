/*
 * Recognises API keys by a vendor's prefix, by the pattern of a UUID or a long hexadecimal number, or by a score for
 * how random the characters look. A run is a sequence of letters and digits.
 */
#include "secret/key_shape.h"

#include <stdint.h>

#define LEAST_BYTES_AFTER_PREFIX 8
#define LEAST_HEX_DIGITS 16
#define LEAST_DECIMAL_DIGITS 20 /* a 64-bit id has fewer */
#define LONG_RUN_BYTES 20
#define LONGEST_WORD_LETTERS 31
#define LONGEST_WORD_WITH_NUMBERS_BYTES 23 /* with two numbers or more in it */
#define LONGEST_NAME_LIKE_PREFIX_BYTES 15
#define LONGEST_PREFIX_LETTERS 7
#define SHORTEST_POSSIBLE_KEY_BYTES 8
#define UUID_PATTERN "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

/*
 * The score of randomness. Each point is about a factor of 1.3 in the odds that a pair of characters is random and not
 * part of a name. The POINTS_OF_ values are the scores at which a text counts as a key.
 */
enum {
	POINTS_COMMON_PAIR = -2,
	POINTS_RARE_PAIR = 8,
	POINTS_LETTER_BY_DIGIT = 6,
	POINTS_CAPITAL_IN_WORD = 3,
	POINTS_BROKEN_CASE = 6,
	POINTS_SEPARATOR = -6,
	POINTS_OF_KEY = 52,
	POINTS_OF_POSSIBLE_KEY = 24,
	POINTS_OF_LONG_KEY = 36, /* for a run of LONG_RUN_BYTES, since few names are that long with no separator */
};

/* The letters that follow each letter in 97.5% of the pairs of a vocabulary of technical English. */
static const char *const common_followers['z' - 'a' + 1] = {
	"bcdfgiklmnprstuvwxy",
	"aceijloprsuy",
	"acehiklmorstuy",
	"acdeilnorstuy",
	"abcdefghiklmnopqrstvwxy",
	"aefilorstuy",
	"aeghilnorsu",
	"aeiortu",
	"abcdefglmnoprstvxz",
	"eu",
	"aeilsw",
	"acdefilnopstuvy",
	"abdeilmopsu",
	"acdefgiklnopstuvy",
	"abcdefgiklmnoprstuvw",
	"adehiloprstuy",
	"u",
	"abcdefgiklmnoprstuvwy",
	"acefghiklmoprstuwy",
	"abcdefhilmnoprstuwy",
	"abcdefgilmnoprst",
	"aeio",
	"aehinors",
	"ceipt",
	"eimnpst",
	"ei",
};

/* common_followers as bit masks, for speed: every long segment of every new path is tested. */
static uint32_t follower_bits[G_N_ELEMENTS(common_followers)];

__attribute__((constructor)) static void fill_follower_bits(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(common_followers); i++)
		for (const char *follower = common_followers[i]; *follower; follower++)
			follower_bits[i] |= UINT32_C(1) << (*follower - 'a');
}

/* Stripe, OpenAI and Anthropic, GitHub and GitLab, Slack, AWS, Google, Shopify, and a JSON web token. */
static const char *const vendor_prefixes[] = {
	"sk_live_",    "sk_test_", "rk_live_", "rk_test_", "pk_live_", "pk_test_", "whsec_", "sk-live-",
	"sk-test-",    "sk-proj-", "sk-ant-",  "ghp_",	   "gho_",     "ghr_",	   "ghs_",   "ghu_",
	"github_pat_", "glpat-",   "xoxa-",    "xoxb-",	   "xoxp-",    "xoxs-",	   "xapp-",  "AKIA",
	"ASIA",	       "AIza",	   "shpat_",   "shpss_",   "eyJ",
};

static bool is_word_character(char character)
{
	return g_ascii_isalnum(character) || character == '_' || character == '-' || character == '%';
}

static const char *end_of_run(const char *at, const char *end)
{
	while (at < end && g_ascii_isalnum(*at))
		at++;
	return at;
}

/* The length of the vendor's prefix that begins the text, or 0. The first two letters rule out most words quickly. */
static size_t vendor_prefix_bytes(struct rf_str text)
{
	if (text.len < RF_SHORTEST_KEY_BYTES || !strchr("Aegprswx", text.ptr[0]) || !strchr("IKSahikloy", text.ptr[1]))
		return 0;
	for (size_t i = 0; i < G_N_ELEMENTS(vendor_prefixes); i++) {
		const char *prefix = vendor_prefixes[i];
		if (prefix[0] != text.ptr[0] || prefix[1] != text.ptr[1] || !rf_str_starts(text, rf_str_of(prefix)))
			continue;
		size_t prefix_bytes = strlen(prefix), word_bytes = prefix_bytes;
		while (word_bytes < text.len && is_word_character(text.ptr[word_bytes]))
			word_bytes++;
		/* A prefix with no separator could begin a name, such as ASIAPACIFIC or ASIA-SOUTHEAST-1. */
		bool could_be_name =
			g_ascii_isalnum(prefix[prefix_bytes - 1]) &&
			end_of_run(text.ptr, text.ptr + text.len) - text.ptr <= LONGEST_NAME_LIKE_PREFIX_BYTES;
		return !could_be_name && word_bytes >= prefix_bytes + LEAST_BYTES_AFTER_PREFIX ? prefix_bytes : 0;
	}
	return 0;
}

bool rf_has_vendor_prefix(struct rf_str text)
{
	return vendor_prefix_bytes(text) > 0;
}

static bool starts_with_uuid(struct rf_str text)
{
	const struct rf_str pattern = RF_STR(UUID_PATTERN);
	for (size_t i = 0; i < pattern.len; i++)
		if (i == text.len || (pattern.ptr[i] == 'x' ? !g_ascii_isxdigit(text.ptr[i]) : text.ptr[i] != '-'))
			return false;
	return true;
}

/* `run` has only letters and digits. */
static bool is_too_long_for_a_word(struct rf_str run)
{
	size_t digits = 0, hex_digits = 0, capitals = 0, numbers = 0;
	for (size_t i = 0; i < run.len; i++) {
		digits += g_ascii_isdigit(run.ptr[i]);
		numbers += g_ascii_isdigit(run.ptr[i]) && (i == 0 || !g_ascii_isdigit(run.ptr[i - 1]));
		hex_digits += g_ascii_isxdigit(run.ptr[i]);
		capitals += g_ascii_isupper(run.ptr[i]);
	}
	if (hex_digits == run.len)
		return run.len >= (digits == run.len ? LEAST_DECIMAL_DIGITS : LEAST_HEX_DIGITS);
	bool has_one_case = capitals == 0 || capitals + digits == run.len;
	return has_one_case && run.len > (numbers > 1 ? LONGEST_WORD_WITH_NUMBERS_BYTES : LONGEST_WORD_LETTERS);
}

static int pair_points(char first, char second)
{
	if (g_ascii_isdigit(first) || g_ascii_isdigit(second))
		return g_ascii_isdigit(first) == g_ascii_isdigit(second) ? 0 : POINTS_LETTER_BY_DIGIT;
	/* In camelCase any two letters can meet where a word begins. */
	if (g_ascii_islower(first) && g_ascii_isupper(second))
		return POINTS_CAPITAL_IN_WORD;
	bool is_common = follower_bits[(first | 0x20) - 'a'] >> ((second | 0x20) - 'a') & 1;
	return is_common ? POINTS_COMMON_PAIR : POINTS_RARE_PAIR;
}

/* Whether the middle of three characters is alone in its case, as in aBC, ABc or AbC. Words seldom have that. */
static bool breaks_case(const char *three)
{
	if (g_ascii_islower(three[1]))
		return !g_ascii_islower(three[0]) && !g_ascii_islower(three[2]);
	return g_ascii_isupper(three[1]) &&
	       (g_ascii_islower(three[0]) ? !g_ascii_islower(three[2])
					  : g_ascii_isupper(three[0]) && g_ascii_islower(three[2]));
}

/* Adds the score of a run's character pairs to `*points`, which never falls below 0. True once it reaches `needed`. */
static bool reaches_points(struct rf_str run, int needed, int *points)
{
	needed = run.len >= LONG_RUN_BYTES ? MIN(needed, POINTS_OF_LONG_KEY) : needed;
	for (size_t i = 1; i < run.len && *points < needed; i++) {
		int added = pair_points(run.ptr[i - 1], run.ptr[i]);
		added += i >= 2 && breaks_case(run.ptr + i - 2) ? POINTS_BROKEN_CASE : 0;
		*points = MAX(*points + added, 0);
	}
	return *points >= needed;
}

static bool is_escape(const char *at, const char *end)
{
	return *at == '%' && end - at >= 3 && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2]);
}

static bool is_fingerprint_digits(struct rf_str text, struct rf_str run)
{
	const struct rf_str prefix = RF_STR(RF_FINGERPRINT_PREFIX);
	return run.len == RF_FINGERPRINT_BYTES - prefix.len && (size_t)(run.ptr - text.ptr) >= prefix.len &&
	       rf_str_equal(rf_str_between(run.ptr - prefix.len, run.ptr), prefix);
}

static bool contains_key(struct rf_str text, int needed_points)
{
	int points = 0;
	for (const char *at = text.ptr, *end = at + text.len; at < end;) {
		if (!g_ascii_isalnum(*at)) {
			/*
			 * The score restarts at a dot, since the labels of a host name are often random-looking
			 * abbreviations.
			 */
			points = *at == '.' ? 0 : MAX(points + POINTS_SEPARATOR, 0);
			at += is_escape(at, end) ? 3 : 1;
			continue;
		}
		struct rf_str rest = rf_str_between(at, end), run = rf_str_between(at, end_of_run(at, end));
		at += run.len;
		if (is_fingerprint_digits(text, run))
			continue;
		if (rf_has_vendor_prefix(rest) || (run.len == strcspn(UUID_PATTERN, "-") && starts_with_uuid(rest)) ||
		    (run.len >= LEAST_HEX_DIGITS && is_too_long_for_a_word(run)) ||
		    reaches_points(run, needed_points, &points))
			return true;
	}
	return false;
}

bool rf_has_key_shape(struct rf_str text)
{
	return text.len >= RF_SHORTEST_KEY_BYTES && contains_key(text, POINTS_OF_KEY);
}

bool rf_could_be_key(struct rf_str text)
{
	return text.len >= SHORTEST_POSSIBLE_KEY_BYTES && contains_key(text, POINTS_OF_POSSIBLE_KEY);
}

static bool introduces_key(struct rf_str word)
{
	static const struct rf_str endings[] = { { "key", 3 }, { "token", 5 }, { "secret", 6 }, { "hook", 4 } };
	size_t singular_bytes = word.len - (word.len && word.ptr[word.len - 1] == 's');
	for (const struct rf_str *ending = endings; ending < endings + G_N_ELEMENTS(endings); ending++)
		if (singular_bytes >= ending->len && (word.ptr[singular_bytes - ending->len] | 0x20) == *ending->ptr &&
		    g_ascii_strncasecmp(word.ptr + singular_bytes - ending->len, ending->ptr, ending->len) == 0)
			return true;
	return false;
}

bool rf_is_key_after(struct rf_str previous, struct rf_str word)
{
	return introduces_key(previous) ? rf_could_be_key(word) : rf_has_key_shape(word);
}

size_t rf_key_prefix_bytes(struct rf_str key)
{
	if (rf_has_vendor_prefix(key))
		return vendor_prefix_bytes(key);
	size_t letters = 0;
	while (letters < MIN(key.len / 2, LONGEST_PREFIX_LETTERS) && g_ascii_islower(key.ptr[letters]))
		letters++;
	return letters > 0 && (key.ptr[letters] == '_' || key.ptr[letters] == '-') ? letters + 1 : 0;
}

/*
 * Base64 uses + and / as digits, and both letter cases. Returns the end of such a sequence, or `at` if none begins
 * there. In a path, / always separates words.
 */
static const char *end_of_base64(const char *at, const char *end, bool in_path)
{
	const char *begin = at;
	bool has_lower = false, has_upper = false;
	for (; at < end && (g_ascii_isalnum(*at) || *at == '+' || (*at == '/' && !in_path)); at++) {
		has_lower |= g_ascii_islower(*at);
		has_upper |= g_ascii_isupper(*at);
	}
	return has_lower && has_upper && (at == end || !is_word_character(*at)) ? at : begin;
}

static const char *end_of_word(const char *at, const char *end, bool in_path)
{
	const char *base64_end = end_of_base64(at, end, in_path);
	bool is_web_token = rf_str_starts(rf_str_between(at, end), RF_STR("eyJ"));
	while (at < end &&
	       (is_word_character(*at) || (is_web_token && *at == '.' && at + 1 < end && is_word_character(at[1]))))
		at++;
	return MAX(at, base64_end);
}

struct rf_str rf_find_key(struct rf_str text)
{
	const char *end = text.ptr + text.len;
	bool in_path = false;
	struct rf_str previous = RF_STR("");
	for (const char *at = text.ptr; at < end;) {
		if (!is_word_character(*at)) {
			in_path = *at == '/' || (in_path && !g_ascii_isspace(*at));
			previous.len = *at == '/' || *at == '=' ? previous.len : 0;
			at++;
			continue;
		}
		struct rf_str word = rf_str_between(at, end_of_word(at, end, in_path));
		if (rf_is_key_after(previous, word))
			return word;
		previous = word;
		at += word.len;
	}
	return (struct rf_str){ end, 0 };
}
