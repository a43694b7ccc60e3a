/*
 * Reads the words before the request of a line in the Common Log Format, where they are not just `address - user`.
 * Servers are often set to add a virtual host or X-Forwarded-For there, bare or wrapped, in any position.
 */
#pragma once

#include "log/layout/words.h"

/* What the line lacks has a NULL pointer. */
struct rf_common_head {
	struct rf_str peer, user, time, forwarded, vhost;
};

/* Reads up to the bracketed time, and returns its closing bracket; or NULL if the line has none. */
const char *rf_read_common_head(struct rf_str line, struct rf_common_head *head);
/* Keeps a word that was added after the time, if it is a host or a list of addresses. */
void rf_note_added_word(struct rf_common_head *head, struct rf_word word);
