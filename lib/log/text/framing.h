/*
 * Framing finds where one log record ends and the next begins. It keeps no state, so text can be cut between any two
 * records and parsed on different threads.
 */
#pragma once

#include "log/text/scan.h"

enum rf_framing_kind {
	RF_FRAME_LINES,
	RF_FRAME_PIECES, /* groups of lines that end where neither stdout nor stderr is in mid-line */
	RF_FRAME_CSV, /* lines, but a quoted cell may hold line ends */
	RF_FRAME_DOCUMENTS, /* JSON objects, however they are laid out: in arrays, indented, or joined */
};

/*
 * A container runtime cuts a long line into pieces, and writes each as a line of its own. Lines of the other stream
 * (stdout or stderr) may stand between two pieces.
 */
struct rf_pieces {
	bool (*is_piece)(struct rf_str line); /* whether the text continues in its stream's next line */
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
	bool whole; /* false if more text could still extend the record */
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

#define RF_LINE_END_SEARCH_BYTES 4096
/* Lists the offset of each line end in padded text of at most that length, and returns their number. */
size_t rf_find_line_ends(struct rf_str text, uint16_t offsets[RF_LINE_END_SEARCH_BYTES + 1]);
/* Returns the record that starts at `at`, before `end`. `final` says that no more text will come. */
struct rf_frame rf_frame_next(const struct rf_framing *framing, const char *at, const char *end, bool final);
/* The length of the whole records at the start of `text`. */
size_t rf_whole_records(const struct rf_framing *framing, struct rf_str text, bool final);
int64_t rf_count_line_ends(const char *at, const char *end);

/* Returns why a file that starts with `head` cannot be read as lines of text, with the remedy; or NULL. */
const char *rf_text_problem(struct rf_str head);
