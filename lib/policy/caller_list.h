/* A list of callers' names and networks (10.0.0.0/8), each with an optional note: who is exempt, or excused. */
#pragma once

#include "base/error.h"

typedef struct rf_roster rf_roster;

/* Everywhere, NULL is the empty roster. Adding makes one; a name that is there already only gets the new note. */
void rf_roster_add(rf_roster **roster, const char *name, const char *note);
rf_roster *rf_roster_copy(const rf_roster *roster);
void rf_roster_free(rf_roster *roster);

/* In the order in which they were added. */
size_t rf_roster_length(const rf_roster *roster);
const char *rf_roster_name(const rf_roster *roster, size_t index);
const char *rf_roster_note(const rf_roster *roster, size_t index); /* "" if it has none */

/* The note of the entry that is `name`, or of a network that holds it; NULL if there is none. Thread-safe. */
const char *rf_roster_find(const rf_roster *roster, const char *name);
/* Whether some entry is an address or a network. */
bool rf_roster_has_addresses(const rf_roster *roster);
