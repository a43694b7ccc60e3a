/* Client addresses: one spelling for each, and the walk through X-Forwarded-For. */
#pragma once

#include "base/network.h"
#include "log/text/scan.h"

/* Loopback, link-local, carrier-grade NAT and the private ranges: no client on the internet has one. */
bool rf_is_private_address(struct rf_str text);

/*
 * The client in a list of addresses, without its port: the rightmost that is not in one of the `trusted`
 * networks. `peer` is the last hop and `forwarded` those before it; either may be empty. Both must be padded.
 * `peer_has_port` is for formats that write IPv6 with a port and no brackets.
 */
struct rf_str rf_client_address(struct rf_str peer, bool peer_has_port, struct rf_str forwarded, const GArray *trusted);
