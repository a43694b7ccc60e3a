/* Trying one format on the head of a source. */
#pragma once

#include "log/format/detect.h"

struct rf_format_search {
	struct rf_head head;
	struct rf_workspace *work;
	struct rf_parser partial_parser; /* its options, framing and wrappers; for a table, its header too */
	struct rf_detection *found;
};

/* The head's next record that is not blank, from `*at` on. A record that the head cuts off is none. */
bool rf_head_next(const struct rf_format_search *search, const char **at, struct rf_str *record);
/* Fills `found`, and is true, if the head holds a request in this format, or shows a problem. Records that name their
 * own fields have no layout. */
bool rf_try_format(struct rf_format_search *search, const struct rf_format *format, rf_layout *layout,
		   struct rf_field_samples *samples);
