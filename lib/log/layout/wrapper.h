/* A wrapper is what a log collector (Docker, syslog, CloudWatch...) puts around a gateway's line. This removes it. */
#pragma once

#include "log/layout/layout.h"
#include "log/text/framing.h"

struct rf_unwrapped {
	struct rf_str line;
	struct rf_str replica; /* the host or container that wrote it, if the wrapper tells */
	unsigned further_copies; /* repeats of the line that the collector folded into it */
};

struct rf_wrapper {
	const char *name;
	/* For a JSON wrapper: the paths of the line, a key that proves the wrapper, and the replica. */
	const char *paths[3];
	/* For other wrappers. Returns false, with nothing changed, if the line is not in this wrapper. */
	bool (*strip)(struct rf_unwrapped *text, struct rf_arena *arena);
	const struct rf_pieces *pieces; /* set if the collector cuts long lines into pieces */
	bool always_wraps; /* lines that match are never tried as a log format of their own */
};

/* A NULL name ends the table. */
extern const struct rf_wrapper rf_wrappers[];

/* A wrapper with its compiled JSON layout, if it needs one. */
struct rf_unwrapper {
	const struct rf_wrapper *wrapper;
	rf_layout *json;
};

struct rf_unwrapper rf_unwrapper_new(const struct rf_wrapper *wrapper);
/* Removes the wrapper and joins a long line's pieces. Returns false, with nothing changed, if it does not match. */
bool rf_unwrap(const struct rf_unwrapper *unwrapper, struct rf_unwrapped *text, struct rf_split *split);
