/* Represents IPv4 and IPv6 addresses and networks, as logs, policies and gateways write them. */
#pragma once

#include "base/str.h"

/* An IPv4 address is stored in its IPv6 form, ::ffff:a.b.c.d. */
struct rf_network {
	unsigned char address[16];
	unsigned prefix_bits; /* counted in the IPv6 form, so an IPv4 /8 has 104 */
	bool is_ipv4; /* it was written as a.b.c.d, and not as ::ffff:a.b.c.d */
};

/* Accepts a network, such as 10.0.0.0/8 or 2001:db8::/32, or a single address. */
bool rf_parse_network(struct rf_str text, struct rf_network *network);

bool rf_network_contains(const struct rf_network *network, const struct rf_network *host);
