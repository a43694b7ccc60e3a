/* The ways in which a limit does not do what its numbers suggest. */
#pragma once

#include "policy/policy.h"

/* A limit among those that one tier's callers meet. */
struct rf_suspect {
	const rf_policy *policy;
	const GPtrArray *limits;
	size_t index;
};

struct rf_trap {
	const char *code;
	char *(*find)(
		const struct rf_suspect *suspect); /* a sentence with its remedy, or NULL; free it with g_free() */
};

/* A NULL code ends the table. */
extern const struct rf_trap rf_traps[];
