/*
 * Reads the labelled values that follow a known line: `rt=0.250 plan="free trial"`, or `rt:0.250`. A value is found by
 * its label on each line, never by its position. Quoted text, which a client may have written, holds no label.
 */
#pragma once

#include "log/layout/layout.h"

struct rf_labelled_value {
	struct rf_str name, value;
	struct rf_str with_words; /* the value, and the bare words between it and the next label */
	bool has_colon;
};

/* Takes the next labelled value off padded text, or returns false. `colons` allows `name:value` too. */
bool rf_take_label(const char **at, const char *end, bool colons, struct rf_labelled_value *label);

struct rf_wanted_label {
	const char *name;
	bool is_usual; /* the first lines have it, after the usual labels listed before it */
	bool holds_spaces; /* bare words after the value belong to it, as in org=Acme Inc */
};

/*
 * Extends a layout that has `has_rest` with a field for each wanted label. Of its own fields only the first
 * `own_needed` are filled. The first of two equal labels wins.
 */
rf_layout *rf_labelled_layout(rf_layout *known, size_t own_needed, const struct rf_wanted_label *wanted, size_t count,
			      bool colons);
