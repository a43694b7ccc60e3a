/* What log collectors put around a gateway's line. */
#pragma once

#include "log/layout/layout.h"
#include "log/text/framing.h"

struct rf_unwrapped {
	struct rf_str line;
	struct rf_str replica; /* the host or container that wrote it, if the wrapper tells */
	unsigned further_copies; /* of the line, which the collector folded into it */
};

struct rf_wrapper {
	const char *name;
	/* For a JSON wrapper: the paths of the line, a key that proves the wrapper, and the replica. */
	const char *paths[3];
	/* For any other. False, with nothing changed, if the line is not wrapped so. */
	bool (*strip)(struct rf_unwrapped *text, struct rf_arena *arena);
	const struct rf_pieces *pieces; /* if it cuts long lines */
	bool always_wraps; /* a file in this wrapper is never a log by itself */
};

/* A NULL name ends the table. */
extern const struct rf_wrapper rf_wrappers[];

/* A wrapper, ready for use. */
struct rf_unwrapper {
	const struct rf_wrapper *wrapper;
	rf_layout *json;
};

struct rf_unwrapper rf_unwrapper_new(const struct rf_wrapper *wrapper);
/* Also joins pieces. False, with nothing changed, if the record is not wrapped so. */
bool rf_unwrap(const struct rf_unwrapper *unwrapper, struct rf_unwrapped *text, struct rf_split *split);
