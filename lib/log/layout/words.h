/* Cuts text into words as access logs write them: bare, or wrapped in quotes or brackets so as to hold spaces. */
#pragma once

#include "log/text/scan.h"

struct rf_word {
	struct rf_str text; /* without its wrapping */
	char opener; /* the quote or bracket that wraps it, or 0 */
};

/* Takes the next word off padded text. Returns false if only spaces are left. */
bool rf_take_word(const char **at, const char *end, struct rf_word *word);
/* Whether the space lies inside a value, as in nginx's lists `a, b` and `a : b`, or in `Bearer TOKEN`. */
bool rf_value_continues(const char *begin, const char *space, const char *end);
