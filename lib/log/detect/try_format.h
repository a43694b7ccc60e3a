/* Tries one format on the head of a source (its first bytes), and builds the parser if the format fits. */
#pragma once

#include "log/detect/detect.h"

/* The state of the search for one source's format. */
struct rf_format_search {
	struct rf_head head;
	struct rf_batch *batch;
	struct rf_parser partial_parser; /* what is settled so far: options, framing, wrappers, any header */
	struct rf_detection *found;
	bool by_values; /* no format fits, so columns are sought by their values */
	GArray *records; /* all of the head's, as they are framed before any wrapper is found */
};

/* Gives the head's next non-blank record from `*at` on, or returns false. A record that is cut off is left out. */
static inline bool rf_head_next(const struct rf_format_search *search, const char **at, struct rf_str *record)
{
	const struct rf_framing *framing = &search->partial_parser.framing;
	for (const char *end = rf_end(search->head.text); *at < end;) {
		struct rf_frame frame = framing->kind == RF_FRAME_LINES ? rf_frame_line(*at, end)
									: rf_frame_next(framing, *at, end, true);
		*at = frame.next;
		*record = frame.record;
		if (rf_trim(*record).len && (frame.whole || search->head.complete))
			return true;
	}
	return false;
}

/*
 * Returns true, and fills `search->found`, if the head holds a request in this format or shows a problem to report.
 * `layout` is NULL for records that name their own fields.
 */
bool rf_try_format(struct rf_format_search *search, const struct rf_format *format, rf_layout *layout,
		   struct rf_field_samples *samples);

int64_t rf_count_head_requests(const struct rf_format_search *search, const struct rf_parser *parser);
/* Sets the parser's date order and decimal mark. Returns NULL, or a problem that the user must settle; free it. */
char *rf_settle_spellings(const struct rf_format_search *search, struct rf_parser *parser,
			  const struct rf_field_samples *samples, struct rf_mapping *mapping);
