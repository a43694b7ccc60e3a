/* Where one record ends and the next begins. It needs no state, so text can be cut between any two records. */
#pragma once

#include "log/text/scan.h"

enum rf_framing_kind {
	RF_FRAME_LINES,
	RF_FRAME_PIECES, /* lines, up to where neither stream is in the middle of one */
	RF_FRAME_CSV, /* lines, but a quoted cell may hold line ends */
	RF_FRAME_DOCUMENTS, /* JSON objects, however they are laid out: in arrays, indented, or joined */
};

/* How a container runtime cuts long lines. Between two pieces, lines of the other stream may stand. */
struct rf_pieces {
	bool (*is_piece)(struct rf_str line); /* whether it goes on in its stream's next line */
	bool (*is_stderr)(struct rf_str line);
};

struct rf_framing {
	enum rf_framing_kind kind;
	char delimiter;
	const struct rf_pieces *pieces;
};

struct rf_frame {
	struct rf_str record; /* without its line end; may be empty */
	const char *next;
	bool whole; /* else more text could change it */
};

static inline struct rf_frame rf_frame_ending(const char *at, const char *line_end, const char *end)
{
	while (at < line_end && *at == '\0') /* copytruncate leaves NULs before a line */
		at++;
	const char *stop = line_end - (line_end > at && line_end[-1] == '\r');
	return (struct rf_frame){ rf_str_between(at, stop), line_end + (line_end < end), line_end < end };
}

static inline struct rf_frame rf_frame_line(const char *at, const char *end)
{
	const char *line_end = memchr(at, '\n', (size_t)(end - at));
	return rf_frame_ending(at, line_end ? line_end : end, end);
}

/* The record that starts at `at`, before `end`. With `final`, no more text will come. */
struct rf_frame rf_frame_next(const struct rf_framing *framing, const char *at, const char *end, bool final);
/* The length of the whole records at the start of `text`. */
size_t rf_whole_records(const struct rf_framing *framing, struct rf_str text, bool final);
int64_t rf_count_line_ends(const char *at, const char *end);

/* Why a file that starts so cannot be read as lines of text, with the remedy; or NULL. */
const char *rf_text_problem(struct rf_str head);
