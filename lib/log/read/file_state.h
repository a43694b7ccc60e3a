/* What a file reader keeps while its file is open. file_sources.c opens each source, and file_reader.c cuts it up. */
#pragma once

#include "log/read/file_reader.h"
#include "log/stream/converter.h"

struct rf_file_reader_state {
	struct rf_raw_file raw_file;
	rf_tar *tar;
	guint sources_opened;
	unsigned ranges_in_use;
	bool ended;

	/* The rest describes the current source. */
	struct rf_source_progress *progress;
	rf_stream *stream;
	rf_converter *converter; /* if set, the text comes from it */
	struct rf_buffer carry; /* read, and not yet handed out */
	bool at_end; /* of the stream */
	int64_t lines; /* handed out so far, counted only where a header may follow */
	int64_t range_offset; /* if not 0, the rest is read in ranges from here */
};

/* One call of rf_file_reader_next(). */
struct rf_read_call {
	struct rf_file_reader *file_reader;
	struct rf_file_reader_state *state;
	struct rf_read_round *read_round;
	struct rf_buffer *buffer;
	struct rf_batch *batch;
};

static inline void rf_buffer_reserve(struct rf_buffer *buffer, size_t bytes)
{
	if (buffer->bytes && bytes <= buffer->capacity)
		return;
	buffer->capacity = bytes;
	buffer->bytes = g_realloc(buffer->bytes, bytes + RF_PADDING);
}

static inline void rf_buffer_set(struct rf_buffer *buffer, const char *text, size_t bytes)
{
	rf_buffer_reserve(buffer, bytes);
	if (bytes)
		memmove(buffer->bytes, text, bytes);
	buffer->length = bytes;
}

static inline struct rf_str rf_buffer_text(const struct rf_buffer *buffer)
{
	return (struct rf_str){ buffer->bytes, buffer->length };
}

/* Reads until the buffer has so many bytes, or the source ends. */
static inline void rf_read_call_fill(const struct rf_read_call *call, size_t bytes)
{
	struct rf_buffer *buffer = call->buffer;
	rf_buffer_reserve(buffer, bytes);
	if (buffer->length < bytes && !call->state->at_end) {
		rf_converter *converter = call->state->converter;
		char *into = buffer->bytes + buffer->length;
		buffer->length += converter ? converter->read(converter, into, bytes - buffer->length)
					    : rf_stream_read(call->state->stream, into, bytes - buffer->length);
		call->state->at_end = buffer->length < bytes;
	}
	memset(buffer->bytes + buffer->length, 0, RF_PADDING);
}

static inline void rf_read_call_drop(const struct rf_read_call *call, size_t bytes)
{
	rf_source_progress_advance(call->state->progress, call->buffer->bytes, bytes);
	rf_buffer_set(call->buffer, call->buffer->bytes + bytes, call->buffer->length - bytes);
}

void rf_file_reader_open(struct rf_file_reader *file_reader, struct rf_read_round *read_round);
void rf_file_reader_close(struct rf_file_reader *file_reader);
/* Keeps the first problem, and ends the file. */
void rf_file_reader_fail(struct rf_file_reader *file_reader, const char *problem);

/* Opens the file's next source, and leaves its first text in the buffer. One that is not to be read ends at once. */
void rf_read_call_open_source(const struct rf_read_call *call);
void rf_file_reader_end_source(struct rf_file_reader *file_reader);
