/* Networks as gateways list them, in a form in which the longest match is a few look-ups. */
#pragma once

#include "gateway/config/config.h"

/* The network's leading bits as '0' and '1', after a '4' or a '6'; so it holds those that it is a prefix of. */
const char *rf_network_bits(rf_config *config, const char *text); /* NULL if it is no address or network */
/* The value of the longest key of `by_bits` that is a prefix of `bits`, and no longer than `length`; or NULL. */
void *rf_network_find(GHashTable *by_bits, const char *bits, size_t length);
