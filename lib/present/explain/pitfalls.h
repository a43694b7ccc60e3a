/* The ways in which a limit does not do what its numbers suggest. */
#pragma once

#include "policy/policy.h"

/* A limit among those that one tier's callers meet. */
struct rf_limit_in_context {
	const rf_policy *policy;
	const GPtrArray *limits;
	size_t index;
};

struct rf_pitfall {
	const char *code;
	char *(*find)(const struct rf_limit_in_context
			      *context); /* a sentence with its remedy, or NULL; free it with g_free() */
};

/* A NULL code ends the table. */
extern const struct rf_pitfall rf_pitfalls[];
