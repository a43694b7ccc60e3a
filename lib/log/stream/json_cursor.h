/*
 * Walks JSON of any size in a stream, one value at a time.
 *
 *	for (bool first = true; rf_json_next_member(cursor, &first, key);)
 *		rf_json_take(cursor, value);
 */
#pragma once

#include "log/stream/stream.h"

#define RF_JSON_END (-1)

/* Set the first two members, and zero the rest. After a failure, which the raw file gets, every walk ends. */
struct rf_json_cursor {
	struct rf_raw_file *raw_file;
	rf_stream *stream;
	int64_t line_ends;
	size_t at, end;
	char bytes[64 << 10];
};

/* Skips white space, and returns the next byte or RF_JSON_END. */
int rf_json_peek(struct rf_json_cursor *cursor);
/* Skips the next byte if it is one of `bytes`. */
bool rf_json_skip(struct rf_json_cursor *cursor, const char *bytes);
/* Sets `text` to the next value, without white space between its parts. With NULL, it skips the value. */
void rf_json_take(struct rf_json_cursor *cursor, GString *text);
/* Each moves to the next value of an array or an object, or past its end. A key keeps its quotes. */
bool rf_json_next_element(struct rf_json_cursor *cursor, bool *first);
bool rf_json_next_member(struct rf_json_cursor *cursor, bool *first, GString *key);
/* Fails, with the line and what should have come next. */
void rf_json_fail(struct rf_json_cursor *cursor, const char *expected);
