/* Parses IP addresses and networks, and tests whether a network contains an address. */
#include "base/network.h"

#include <arpa/inet.h>

bool rf_parse_network(struct rf_str text, struct rf_network *network)
{
	char copy[64] = "";
	if (text.len == 0 || text.len >= sizeof(copy))
		return false;
	memcpy(copy, text.ptr, text.len);
	char *prefix = strchr(copy, '/');
	if (prefix)
		*prefix++ = '\0';
	*network = (struct rf_network){ { [10] = 0xff, [11] = 0xff } };
	bool v4 = inet_pton(AF_INET, copy, network->address + 12) == 1;
	if (!v4 && inet_pton(AF_INET6, copy, network->address) != 1)
		return false;
	guint64 most = v4 ? 32 : 128, bits = most;
	if (prefix && !g_ascii_string_to_unsigned(prefix, 10, 0, most, &bits, NULL))
		return false;
	network->is_ipv4 = v4;
	network->prefix_bits = (unsigned)(128 - most + bits);
	return true;
}

bool rf_network_contains(const struct rf_network *network, const struct rf_network *host)
{
	unsigned bytes = network->prefix_bits / 8, bits = network->prefix_bits % 8;
	return memcmp(host->address, network->address, bytes) == 0 &&
	       (bits == 0 || (host->address[bytes] ^ network->address[bytes]) >> (8 - bits) == 0);
}
