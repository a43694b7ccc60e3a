/* Takes lists of addresses apart from the right, and strips ports so that each client has one spelling. */
#include "log/text/address.h"

#include "log/text/number.h"

#include <arpa/inet.h>

#define IPV4_NETWORK(first, second, bits)                         \
	{                                                         \
		{ [10] = 0xff, 0xff, first, second }, 96 + (bits) \
	}

static const struct rf_network private_networks[] = {
	IPV4_NETWORK(10, 0, 8),	    IPV4_NETWORK(100, 64, 10), IPV4_NETWORK(127, 0, 8),
	IPV4_NETWORK(169, 254, 16), IPV4_NETWORK(172, 16, 12), IPV4_NETWORK(192, 168, 16),
	{ { [15] = 1 }, 128 },	    { { 0xfc }, 7 },	       { { 0xfe, 0x80 }, 10 },
};

static bool any_holds(const struct rf_network *networks, size_t count, struct rf_str text)
{
	struct rf_network host;
	if (count == 0 || !rf_parse_network(text, &host))
		return false;
	for (size_t i = 0; i < count; i++)
		if (rf_network_contains(&networks[i], &host))
			return true;
	return false;
}

/* Most callers are names or public addresses, and their first bytes rule them out without a parse. */
static bool may_be_private(struct rf_str text)
{
	if (text.len < strlen("::1"))
		return false;
	const char *at = text.ptr;
	if (*at == '1') /* 10., 100, 127, 169, 172 and 192 */
		return at[1] == '0' || at[2] == '7' || at[2] == '9' || at[2] == '2';
	return *at == '0' || *at == ':' || *at == 'f' || *at == 'F' || *at == 'l' || *at == 'u';
}

bool rf_is_private_address(struct rf_str text)
{
	/* A network is no address. */
	if (!may_be_private(text) || memchr(text.ptr, '/', text.len))
		return false;
	return any_holds(private_networks, G_N_ELEMENTS(private_networks), text) ||
	       rf_is_among(text, "localhost unix: unix");
}

static struct rf_str without_port(struct rf_str item, bool has_port)
{
	const char *end = rf_end(item), *colon = rf_find(item.ptr, end, ':');
	if (colon == end)
		return item;
	const char *last_colon = memrchr(item.ptr, ':', item.len);
	if (*item.ptr == '[')
		item = rf_str_between(item.ptr + 1, rf_find(item.ptr + 1, end, ']'));
	else if ((has_port || colon == last_colon) && last_colon + 1 < end && rf_is_digit(last_colon[1]))
		item = rf_str_between(item.ptr, last_colon);
	if (rf_starts_like(item, "::ffff:9") && memchr(item.ptr, '.', item.len))
		return (struct rf_str){ item.ptr + 7, item.len - 7 };
	return item;
}

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/* Counts the bytes that a comparison set. */
static inline unsigned count_set(byte_vector flags)
{
	word_vector words = (word_vector)(flags & 1);
	return (unsigned)((words[0] + words[1]) * UINT64_C(0x0101010101010101) >> 56);
}

/*
 * A quick test, which may pass a spelling that is right already: for capitals, dots, leading zeros or a misplaced ::.
 */
static bool may_need_respelling(struct rf_str address)
{
	static const byte_vector positions = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	byte_vector odd = { 0 }, doubled = { 0 }, bytes, next;
	unsigned colons = 0;
	for (size_t at = 0; at < address.len; at += sizeof(bytes)) {
		memcpy(&bytes, address.ptr + at, sizeof(bytes));
		memcpy(&next, address.ptr + at + 1, sizeof(next));
		bytes &= (byte_vector)(positions < (uint8_t)MIN(address.len - at, sizeof(bytes)));
		byte_vector is_colon = (byte_vector)(bytes == ':');
		odd |= (byte_vector)((bytes - 'A' < 26) | (bytes == '.')) | (is_colon & (byte_vector)(next == '0'));
		doubled |= is_colon & (byte_vector)(next == ':');
		colons += count_set(is_colon);
	}
	return count_set(odd) || *address.ptr == '0' || *address.ptr == ':' || (colons >= 7 && count_set(doubled));
}

static struct rf_str respelled(struct rf_str address, struct rf_arena *arena)
{
	const char *zone = rf_find(address.ptr, rf_end(address), '%');
	size_t zone_bytes = (size_t)(rf_end(address) - zone);
	struct rf_network host;
	if (!rf_parse_network(rf_str_between(address.ptr, zone), &host) || host.prefix_bits != 128)
		return address;
	static const unsigned char ipv4_prefix[12] = { [10] = 0xff, 0xff };
	bool is_ipv4 = memcmp(host.address, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
	char *text = rf_arena_take(arena, INET6_ADDRSTRLEN + zone_bytes);
	inet_ntop(is_ipv4 ? AF_INET : AF_INET6, host.address + (is_ipv4 ? sizeof(ipv4_prefix) : 0), text,
		  INET6_ADDRSTRLEN);
	return rf_str_between(text, mempcpy(text + strlen(text), zone, zone_bytes));
}

struct rf_str rf_address_spelling(struct rf_str address, struct rf_arena *arena)
{
	bool has_colon = rf_find(address.ptr, rf_end(address), ':') < rf_end(address);
	return has_colon && may_need_respelling(address) ? respelled(address, arena) : address;
}

/* Returns the length of the list separator that ends at `at`, or 0. W3C logs write a space as +, %20 or \x20. */
static size_t separator_before(const char *begin, const char *at)
{
	if (at[-1] < '-' && at[-1] && strchr(" ,\"+()'\t\n", at[-1]))
		return 1;
	if (at[-1] != '0' || at - begin < 4)
		return 0;
	return memcmp(at - 4, ",%20", 4) == 0 || memcmp(at - 4, "\\x20", 4) == 0 ? 4 : 0;
}

/* Drops the square brackets of a list, but not those of [2001:db8::1]:443, and the for= of a Forwarded header. */
static struct rf_str without_wrapping(const char *begin, const char *end)
{
	if (end - begin >= 4 && begin[3] == '=' && g_ascii_strncasecmp(begin, "for=", 4) == 0)
		begin += 4;
	end = rf_find(begin, end, ';');
	if (end > begin && *begin == '[' && end[-1] == ']' && begin[1] != '[' &&
	    memchr(begin, ':', (size_t)(end - begin)))
		return rf_str_between(begin, end);
	while (end > begin && end[-1] == ']')
		end--;
	while (begin < end && *begin == '[' && (begin[1] == '[' || rf_find(begin, end, ']') == end))
		begin++;
	return rf_str_between(begin, end);
}

/* Takes the last item off the list. It is empty if only punctuation was left. */
static struct rf_str pop_item(struct rf_str *list)
{
	const char *end = rf_end(*list);
	for (size_t bytes; end > list->ptr && (bytes = separator_before(list->ptr, end));)
		end -= bytes;
	const char *begin = end;
	while (begin > list->ptr && !separator_before(list->ptr, begin))
		begin--;
	list->len = (size_t)(begin - list->ptr);
	return without_wrapping(begin, end);
}

bool rf_holds_address(struct rf_str list)
{
	struct rf_network host;
	while (list.len) {
		struct rf_str item = pop_item(&list);
		if (item.len && !memchr(item.ptr, '/', item.len) && rf_parse_network(without_port(item, false), &host))
			return true;
	}
	return false;
}

__attribute__((noinline)) static struct rf_str last_untrusted(struct rf_str peer, bool peer_has_port,
							      struct rf_str forwarded, const GArray *trusted)
{
	struct rf_str client = { 0 };
	while (peer.len || forwarded.len) {
		bool from_peer = peer.len > 0;
		struct rf_str item = pop_item(from_peer ? &peer : &forwarded);
		if (item.len == 0 || rf_str_equal(item, RF_STR("-")))
			continue;
		item = without_port(item, from_peer && peer_has_port);
		struct rf_network host;
		if (client.len && !rf_parse_network(item, &host)) {
			if (!from_peer) /* a word such as "unknown" ends the list */
				break;
			peer.len = 0; /* a virtual host's name */
			continue;
		}
		client = item;
		if (!any_holds((const void *)trusted->data, trusted->len, client))
			break;
	}
	return client;
}

struct rf_str rf_client_address(struct rf_str peer, bool peer_has_port, struct rf_str forwarded, const GArray *trusted,
				struct rf_arena *arena)
{
	struct rf_str last = peer.len ? peer : forwarded;
	const char *end = rf_end(last);
	/* One bare address takes the fast path. `for=` starts with a hexadecimal digit too. */
	if (!last.len || trusted->len || !g_ascii_isxdigit(*last.ptr) || last.ptr[1] == 'o' ||
	    rf_find_either(last.ptr, end, ' ', ',') < end)
		return rf_address_spelling(last_untrusted(peer, peer_has_port, forwarded, trusted), arena);
	if (G_LIKELY(rf_find(last.ptr, end, ':') == end))
		return last;
	return rf_address_spelling(without_port(last, peer.len && peer_has_port), arena);
}

/* Capitals lack the bit 0x20, which small letters, digits, dots and dashes all have. The text need not be padded. */
static inline bool may_have_capitals(struct rf_str text)
{
	const uint64_t small_bits = UINT64_C(0x2020202020202020);
	if (text.len < sizeof(small_bits))
		return text.len > 0;
	uint64_t common = rf_word_at(rf_end(text) - sizeof(small_bits)) & small_bits;
	for (size_t i = 0; i + sizeof(small_bits) < text.len; i += sizeof(small_bits))
		common &= rf_word_at(text.ptr + i);
	return common != small_bits;
}

struct rf_str rf_host_name(struct rf_str host, struct rf_arena *arena)
{
	size_t digits = 0;
	while (digits < host.len && rf_is_digit(host.ptr[host.len - 1 - digits]))
		digits++;
	size_t colon = host.len - 1 - digits;
	if (digits && digits < host.len && host.ptr[colon] == ':' &&
	    (*host.ptr == '[' || !memchr(host.ptr, ':', colon)))
		host.len = colon;
	if (host.len > 1 && host.ptr[host.len - 1] == '.')
		host.len--;
	if (!may_have_capitals(host))
		return host;
	char *lower = rf_arena_take(arena, host.len);
	for (size_t i = 0; i < host.len; i++)
		lower[i] = g_ascii_tolower(host.ptr[i]);
	return (struct rf_str){ lower, host.len };
}
