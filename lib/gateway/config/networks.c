#include "gateway/config/networks.h"

#include <arpa/inet.h>
#include <string.h>

const char *rf_network_bits(rf_config *config, const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text, "/", 2);
	bool six = strchr(text, ':') != NULL;
	int64_t length = six ? 128 : 32;
	unsigned char bytes[16];
	char bits[130] = { six ? '6' : '4' };

	if (!parts[0] || inet_pton(six ? AF_INET6 : AF_INET, parts[0], bytes) != 1)
		return NULL;
	if (parts[1] && !rf_config_number(parts[1], 0, length, &length))
		return NULL;
	for (int64_t i = 0; i < length; i++)
		bits[i + 1] = bytes[i / 8] >> (7 - i % 8) & 1 ? '1' : '0';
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
