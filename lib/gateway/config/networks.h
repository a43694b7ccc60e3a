/* Matches addresses against the networks that a gateway's configuration lists, by the longest prefix. */
#pragma once

#include "gateway/config/config.h"

/*
 * Spells a network as '4' or '6', followed by its leading bits as '0' and '1'. One network contains another exactly if
 * its string is a prefix of the other's.
 */
const char *rf_network_bits(rf_config *config, const char *text); /* NULL if the text is no address or network */
/* The value of the longest key of `by_bits` that is a prefix of `bits`, and no longer than `length`; or NULL. */
void *rf_network_find(GHashTable *by_bits, const char *bits, size_t length);
