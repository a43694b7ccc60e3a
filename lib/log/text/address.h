/* Finds a request's client address in a log's fields, looking past trusted proxies in X-Forwarded-For. */
#pragma once

#include "base/network.h"
#include "log/text/arena.h"

/* Whether an address is loopback, link-local, carrier-grade NAT or private: no client on the internet has one. */
bool rf_is_private_address(struct rf_str text);

/*
 * Returns the client's address without its port: the rightmost address that is not in a `trusted` network. `peer` is
 * the last hop and `forwarded` lists those before it; either may be empty. Both must be padded (see RF_PADDING).
 * `peer_has_port` is for formats that write IPv6 with a port and no brackets.
 */
struct rf_str rf_client_address(struct rf_str peer, bool peer_has_port, struct rf_str forwarded, const GArray *trusted,
				struct rf_arena *arena);
/* Gives an IPv6 address the one spelling of RFC 5952, and ::ffff:a.b.c.d that of IPv4. Other text stays as it is. */
struct rf_str rf_address_spelling(struct rf_str address, struct rf_arena *arena);
/* Whether the padded text is an address, perhaps with a port, or a list with one in it. */
bool rf_holds_address(struct rf_str list);

/* Gives a host one spelling: in lower case, without a port or a last dot. The result is in `host` or in the arena. */
struct rf_str rf_host_name(struct rf_str host, struct rf_arena *arena);
