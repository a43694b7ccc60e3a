/* Halves the space of addresses until each part is wholly inside or outside a set. */
#include "gateway/kubernetes/network_sets.h"

#include "gateway/config/networks.h"
#include "gateway/config/paths.h"

#include <arpa/inet.h>

/* The text of a network that rf_network_bits() spelled. */
static const char *network_text(rf_config *config, const char *bits)
{
	unsigned char bytes[sizeof(struct in6_addr)] = { 0 };
	char text[INET6_ADDRSTRLEN];
	size_t length = strlen(bits + 1);

	for (size_t i = 0; i < length; i++)
		bytes[i / 8] |= (unsigned char)((bits[i + 1] == '1') << (7 - i % 8));
	inet_ntop(*bits == '4' ? AF_INET : AF_INET6, bytes, text, sizeof(text));
	return rf_config_printf(config, "%s/%zu", text, length);
}

/* RF_YES if some network of the list holds all of `bits`, RF_MAYBE if one holds a part, and else RF_NO. */
static enum rf_tristate holds(rf_config *config, const rf_caller_list *networks, const char *bits)
{
	enum rf_tristate answer = RF_NO;

	for (size_t i = 0; i < rf_caller_list_length(networks); i++) {
		const char *listed = rf_network_bits(config, rf_caller_list_name(networks, i));
		if (listed && g_str_has_prefix(bits, listed))
			return RF_YES;
		answer = listed && g_str_has_prefix(listed, bits) ? RF_MAYBE : answer;
	}
	return answer;
}

static void add_parts(rf_config *config, const rf_caller_list *only, const rf_caller_list *exempt, const char *bits,
		      GPtrArray *networks)
{
	enum rf_tristate is_listed = only ? holds(config, only, bits) : RF_YES, is_exempt = holds(config, exempt, bits);

	if (is_listed == RF_YES && is_exempt == RF_NO) {
		g_ptr_array_add(networks, (void *)network_text(config, bits));
	} else if (is_listed != RF_NO && is_exempt != RF_YES) {
		add_parts(config, only, exempt, rf_config_printf(config, "%s0", bits), networks);
		add_parts(config, only, exempt, rf_config_printf(config, "%s1", bits), networks);
	}
}

const GPtrArray *rf_networks_between(rf_config *config, const rf_caller_list *only, const rf_caller_list *exempt)
{
	GPtrArray *networks = rf_config_list(config);

	add_parts(config, only, exempt, "4", networks);
	add_parts(config, only, exempt, "6", networks);
	return networks;
}
