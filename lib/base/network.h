/* IPv4 and IPv6 addresses and networks, as logs, policies and gateways write them. */
#pragma once

#include "base/str.h"

/* IPv4 is held as ::ffff:a.b.c.d. */
struct rf_network {
	unsigned char address[16];
	unsigned prefix_bits; /* of the 128 */
	bool is_ipv4; /* it was written as a.b.c.d, and not as ::ffff:a.b.c.d */
};

/* 10.0.0.0/8, 2001:db8::/32, or one address. */
bool rf_parse_network(struct rf_str text, struct rf_network *network);

bool rf_network_holds(const struct rf_network *network, const struct rf_network *host);
