/* Client addresses: one spelling for each, and the walk through X-Forwarded-For. */
#pragma once

#include "log/text/scan.h"

/* IPv4 is held as ::ffff:a.b.c.d. */
struct rf_network {
	unsigned char address[16];
	unsigned prefix_bits;
};

/* 10.0.0.0/8, 2001:db8::/32, or one address. */
bool rf_parse_network(struct rf_str text, struct rf_network *network);

bool rf_network_holds(const struct rf_network *network, const struct rf_network *host);

/* Loopback, link-local, carrier-grade NAT and the private ranges: no client on the internet has one. */
bool rf_is_private_address(struct rf_str text);

/*
 * The client in a list of addresses, without its port: the rightmost that is not in one of the `trusted`
 * networks. `peer` is the last hop and `forwarded` those before it; either may be empty. Both must be padded.
 * `peer_has_port` is for formats that write IPv6 with a port and no brackets.
 */
struct rf_str rf_client_address(struct rf_str peer, bool peer_has_port, struct rf_str forwarded, const GArray *trusted);
