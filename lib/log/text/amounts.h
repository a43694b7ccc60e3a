/* The amounts that logs of calls to language models commonly have, and the ways in which logs spell them. */
#pragma once

#include "trace/amount.h"

struct rf_known_amount {
	const char *name;
};

/* A NULL name ends the table. */
extern const struct rf_known_amount rf_known_amounts[];
