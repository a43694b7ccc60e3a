/* Turns networks into strings of bits, and finds the longest prefix of such a string in a hash table. */
#include "gateway/config/networks.h"

#include "base/network.h"

#define IPV4_FIRST_BIT 96

const char *rf_network_bits(rf_config *config, const char *text)
{
	struct rf_network network;
	if (!rf_parse_network(rf_str_of(text), &network))
		return NULL;
	/* Gateways do not match 1.2.3.4 against ::ffff:1.2.3.4, so the two forms get different bits. */
	char bits[130] = { network.is_ipv4 ? '4' : '6' }, *next = bits + 1;
	for (unsigned i = network.is_ipv4 ? IPV4_FIRST_BIT : 0; i < network.prefix_bits; i++)
		*next++ = network.address[i / 8] >> (7 - i % 8) & 1 ? '1' : '0';
	return rf_config_printf(config, "%s", bits);
}

void *rf_network_find(GHashTable *by_bits, const char *bits, size_t length)
{
	g_autofree char *prefix = g_strdup(bits);
	void *found = NULL;

	for (; length > 0 && !found; length--) {
		prefix[length] = '\0';
		found = g_hash_table_lookup(by_bits, prefix);
	}
	return found;
}
