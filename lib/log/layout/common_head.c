/*
 * Tells the peer, the user, the virtual host and X-Forwarded-For apart by their values and by the dashes between them.
 */
#include "log/layout/common_head.h"

#include "log/text/address.h"
#include "log/text/value_kinds.h"

#include <ctype.h>

#define MOST_WORDS 12

enum kind { DASH, ADDRESS, LIST, NAME };

struct head_word {
	struct rf_word word;
	enum kind kind;
};

static enum kind kind_of(struct rf_word word)
{
	if (rf_str_equal(word.text, RF_STR("-")))
		return word.opener ? LIST : DASH;
	if (!rf_holds_address(word.text))
		return NAME;
	return word.opener || rf_contains(word.text, RF_STR(",")) ? LIST : ADDRESS;
}

static bool has_ipv4_or_name_port(struct rf_str text)
{
	const char *colon = rf_find(text.ptr, rf_end(text), ':');
	return rf_starts_like(rf_str_between(colon, rf_end(text)), ":9") &&
	       rf_find(colon + 1, rf_end(text), ':') == rf_end(text);
}

static bool is_vhost(const struct head_word *word)
{
	struct rf_str text = word->word.text;
	return word->kind == NAME &&
	       (rf_looks_like_domain(text) || has_ipv4_or_name_port(text) || rf_str_equal(text, RF_STR("localhost")));
}

/*
 * Of the first `count` words, which precede the first dash, returns the peer. X-Forwarded-For may stand on either side
 * of it. A private address before public ones is a proxy; else the last hop is written last.
 */
static size_t find_peer(const struct head_word *words, size_t count)
{
	size_t first = count, last = count;
	for (size_t i = 0; i < count; i++) {
		bool is_server =
			i == 0 && count > 1 && words[1].kind == ADDRESS && has_ipv4_or_name_port(words[0].word.text);
		bool is_address = words[i].kind == ADDRESS || (words[i].kind == LIST && !words[i].word.opener);
		first = first == count && is_address && !is_server ? i : first;
		last = is_address ? i : last;
	}
	if (first < last && words[first].kind == ADDRESS && rf_is_private_address(words[first].word.text) &&
	    (words[last].kind == LIST || !rf_is_private_address(words[last].word.text)))
		return first;
	for (size_t i = count; last == count && i-- > 0;)
		if (words[i].kind == LIST && words[i].word.text.len > 1)
			last = i;
	return last < count ? last : count > 1 && is_vhost(&words[0]) ? 1 : 0;
}

/* Addresses on the peer's left are the hops before it. */
static void read_peer(const struct head_word *words, size_t peer, struct rf_common_head *head)
{
	head->peer = words[peer].word.text;
	for (size_t i = peer; i-- > 0;) {
		bool is_server = words[i].kind == ADDRESS && has_ipv4_or_name_port(words[i].word.text);
		if (!head->vhost.ptr && (is_server || is_vhost(&words[i])))
			head->vhost = words[i].word.text;
		else if (words[i].kind == ADDRESS || words[i].kind == LIST)
			head->forwarded = head->forwarded.ptr
						  ? rf_str_between(words[i].word.text.ptr, rf_end(head->forwarded))
						  : words[i].word.text;
	}
}

/* The user follows the identity, which is nearly always a dash. A word after two dashes is an added field. */
static bool is_users_place(const struct head_word *words, size_t index, size_t count, size_t peer, size_t dashes)
{
	if (dashes == 0)
		return index == count - 1 && (index > peer + 1 || !is_vhost(&words[index]));
	bool after_two = dashes == 2 && words[index - 2].kind == DASH;
	bool before_dash = index + 1 < count && words[index + 1].kind == DASH;
	return words[index - 1].kind == DASH && !after_two && !(before_dash && is_vhost(&words[index]));
}

static bool has_any(struct rf_str text, int (*is_of_kind)(int))
{
	for (size_t i = 0; i < text.len; i++)
		if (is_of_kind((unsigned char)text.ptr[i]))
			return true;
	return false;
}

/* A user's name may hold spaces, but no further word of it is a host, an id, or a sudden word in capitals like HIT. */
static bool continues_user(const struct head_word *word, struct rf_str user)
{
	struct rf_str text = word->word.text;
	return word->kind == NAME && !word->word.opener && rf_end(user) + 1 == text.ptr && !is_vhost(word) &&
	       !has_any(text, isdigit) &&
	       (text.len < 3 || !has_any(text, isupper) || has_any(text, islower) || !has_any(user, islower));
}

static void read_words(const struct head_word *words, size_t count, struct rf_common_head *head)
{
	size_t leading = count > 1 && words[0].kind == DASH && words[1].kind != DASH; /* an empty X-Forwarded-For */
	while (leading < count && words[leading].kind != DASH)
		leading++;
	size_t peer = find_peer(words, leading);
	read_peer(words, peer, head);
	for (size_t i = peer + 1, dashes = 0; i < count; i++) {
		const struct head_word *word = &words[i];
		if (word->kind == DASH)
			dashes++;
		else if (word->kind == NAME && !head->user.ptr && is_users_place(words, i, count, peer, dashes))
			head->user = word->word.text;
		else if (head->user.ptr && continues_user(word, head->user))
			head->user = rf_str_between(head->user.ptr, rf_end(word->word.text));
		else
			rf_note_added_word(head, word->word);
	}
}

void rf_note_added_word(struct rf_common_head *head, struct rf_word word)
{
	struct head_word added = { word, kind_of(word) };
	if (!head->vhost.ptr && is_vhost(&added))
		head->vhost = word.text;
	/* A backend's address has a port, and a client's in X-Forwarded-For seldom does. */
	else if (head->forwarded.len <= 1 &&
		 (added.kind == LIST || (added.kind == ADDRESS && !has_ipv4_or_name_port(word.text))))
		head->forwarded = word.text;
}

/* A fast path for Apache's vhost_combined: `api.example:443 192.0.2.1 - user [05/Mar/2025:10:00:00 +0000]`. */
static const char *read_vhost_head(struct rf_str line, struct rf_common_head *head)
{
	const char *end = rf_end(line), *vhost_end = rf_find_either(line.ptr, end, ' ', ','), *peer = vhost_end + 1;
	if (end - vhost_end < 40 || !g_ascii_isalpha(*line.ptr) || *vhost_end != ' ' ||
	    !g_ascii_isalnum(vhost_end[-1]) || rf_find(line.ptr, vhost_end, '.') == vhost_end || !rf_is_digit(*peer))
		return NULL;
	const char *peer_end = rf_find_either(peer, end, ' ', ','), *user = peer_end + 3;
	if (end - peer_end < 32 || memcmp(peer_end, " - ", 3) != 0 || (*user != '-' && !g_ascii_isalpha(*user)))
		return NULL;
	const char *user_end = rf_find(user, end, ' '), *time = user_end + 2;
	if (end - time <= 26 || user_end[1] != '[' || time[2] != '/' || time[26] != ']')
		return NULL;
	*head = (struct rf_common_head){ rf_str_between(peer, peer_end),
					 rf_str_between(user, user_end),
					 { time, 26 },
					 .vhost = rf_str_between(line.ptr, vhost_end) };
	return time + 26;
}

const char *rf_read_common_head(struct rf_str line, struct rf_common_head *head)
{
	const char *bracket = read_vhost_head(line, head);
	if (bracket || line.len == 0 || *line.ptr == '{' || rf_find(line.ptr, rf_end(line), '[') == rf_end(line))
		return bracket;
	struct head_word words[MOST_WORDS];
	struct rf_word word;
	const char *at = line.ptr;
	for (size_t count = 0; count < MOST_WORDS && rf_take_word(&at, rf_end(line), &word); count++) {
		if (count && word.opener == '[' &&
		    (rf_starts_like(word.text, "99/??\?/9999:") || rf_starts_like(word.text, "9999-99-99"))) {
			*head = (struct rf_common_head){ .time = word.text };
			for (size_t i = 0; i < count; i++)
				words[i].kind = kind_of(words[i].word);
			read_words(words, count, head);
			return rf_end(word.text);
		}
		words[count].word = word;
	}
	return NULL;
}
