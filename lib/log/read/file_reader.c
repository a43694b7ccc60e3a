/*
 * Cuts a file's sources into chunks. Chunks come from a stream, under the lock, or where the file allows from byte
 * ranges, which workers read in parallel.
 */
#include "log/read/file_state.h"

#include <errno.h>

#define RANGE_SLACK_BYTES 2048

static const struct rf_parser *current_parser(const struct rf_source_progress *progress)
{
	return progress->parsers->len ? progress->parsers->pdata[progress->parsers->len - 1] : NULL;
}

/*
 * If the buffer starts with a later header, gives the rows under it a parser of their own. Returns the header's length.
 */
static size_t follow_header(const struct rf_read_call *call)
{
	struct rf_source_progress *progress = call->state->progress;
	const struct rf_parser *parser = current_parser(progress);
	int64_t title_bytes = progress->text_offset + parser->body_offset - progress->offset;
	if (title_bytes > 0)
		return (size_t)title_bytes;
	rf_read_call_fill(call, MAX(RF_SHORT_HEAD_BYTES + 1, call->buffer->length));
	struct rf_head head = { { call->buffer->bytes, MIN(call->buffer->length, RF_SHORT_HEAD_BYTES) },
				call->buffer->length <= RF_SHORT_HEAD_BYTES };
	struct rf_str first_line = rf_str_between(head.text.ptr, rf_frame_line(head.text.ptr, rf_end(head.text)).next);
	if (first_line.len == 0 || rf_bytes_before_header(parser, first_line) > 0)
		return 0;
	struct rf_detection found;
	rf_detect_at_header(parser, head, call->batch, &found);
	if (found.problem) {
		g_autofree char *problem =
			g_strdup_printf("the header on line %" G_GINT64_FORMAT " changes the columns, and %s",
					call->state->lines + 1, found.problem);
		rf_file_reader_fail(call->file_reader, problem);
	} else if (found.parser) {
		g_ptr_array_add(progress->parsers, g_steal_pointer(&found.parser));
	}
	rf_detection_clear(&found);
	return first_line.len;
}

/* A chunk ends before the next header, so that all of its rows have the same columns. */
static size_t bytes_before_header(const struct rf_read_call *call, size_t header_bytes, size_t whole)
{
	const char *text = call->buffer->bytes;
	size_t bytes = MIN(header_bytes, whole);
	bytes += rf_bytes_before_header(current_parser(call->state->progress),
					(struct rf_str){ text + bytes, whole - bytes });
	call->state->lines += rf_count_line_ends(text, text + bytes);
	return bytes;
}

/* Reads on to the end of a line that is too long to keep. */
static void skip_rest_of_line(const struct rf_read_call *call)
{
	struct rf_read_call spare = *call;
	spare.buffer = &call->state->carry;
	for (const char *line_end = NULL; !line_end && !call->state->at_end;) {
		rf_read_call_fill(&spare, call->read_round->chunk_bytes);
		line_end = memchr(spare.buffer->bytes, '\n', spare.buffer->length);
		rf_read_call_drop(&spare,
				  line_end ? (size_t)(line_end + 1 - spare.buffer->bytes) : spare.buffer->length);
	}
}

/* The length of the whole records in the buffer, which grows until it holds one, or too long a line. */
static size_t read_whole_records(const struct rf_read_call *call, const struct rf_framing *framing)
{
	for (size_t bytes = call->read_round->chunk_bytes;; bytes = MIN(2 * bytes, RF_MAX_LINE_BYTES + 2)) {
		rf_read_call_fill(call, MAX(bytes, call->buffer->length));
		bool final = call->state->at_end || bytes > RF_MAX_LINE_BYTES;
		size_t whole = rf_whole_records(framing, rf_buffer_text(call->buffer), final);
		if (whole || final)
			return whole;
	}
}

static struct rf_chunk chunk_of(const struct rf_source_progress *progress)
{
	return (struct rf_chunk){ .offset = progress->offset,
				  .parser = current_parser(progress),
				  .source = progress->task->source,
				  .text_offset = progress->text_offset,
				  .resume_offset = progress->task->resume_offset };
}

static void take_from_stream(const struct rf_read_call *call, struct rf_chunk *chunk)
{
	struct rf_file_reader_state *state = call->state;
	struct rf_source_progress *progress = state->progress;
	bool has_headers = rf_follows_headers(current_parser(progress));
	size_t header_bytes = has_headers ? follow_header(call) : 0;
	const struct rf_parser *parser = current_parser(progress);
	struct rf_framing framing = parser ? parser->framing : (struct rf_framing){ RF_FRAME_LINES };
	size_t whole = read_whole_records(call, &framing);
	size_t bytes = has_headers ? bytes_before_header(call, header_bytes, whole) : whole;
	*chunk = chunk_of(progress);
	chunk->last = state->at_end && bytes == whole;
	if (chunk->last || whole == 0)
		bytes = call->buffer->length;
	chunk->text = (struct rf_str){ call->buffer->bytes, bytes };
	progress->task->source->content.whole_bytes = progress->offset + (int64_t)whole;
	rf_source_progress_advance(progress, chunk->text.ptr, bytes);
	rf_buffer_set(&state->carry, call->buffer->bytes + bytes, call->buffer->length - bytes);
	if (chunk->last || state->raw_file.problem)
		rf_file_reader_end_source(call->file_reader);
	else if (whole == 0)
		skip_rest_of_line(call);
	else if (framing.kind == RF_FRAME_LINES && !has_headers && !progress->hash && !state->converter &&
		 rf_stream_is_plain(state->stream) && call->file_reader->file->size_bytes > progress->offset)
		state->range_offset = progress->offset;
}

/* Reads the lines that start from `begin` up to `end`. Returns 0 or an errno. */
static int read_range(const struct rf_raw_file *raw_file, int64_t begin, int64_t end, struct rf_buffer *buffer,
		      struct rf_chunk *chunk)
{
	size_t span = (size_t)(end - begin);
	for (size_t slack = RANGE_SLACK_BYTES;; slack = MIN(slack * 16, RF_MAX_LINE_BYTES + 3)) {
		rf_buffer_reserve(buffer, span + slack);
		ssize_t got = rf_read_at(raw_file->fd, buffer->bytes,
					 MIN(span + slack, (size_t)(raw_file->size_bytes - begin + 1)), begin - 1);
		if (got < (ssize_t)span)
			return got < 0 ? errno : ENODATA;
		memset(buffer->bytes + got, 0, RF_PADDING);
		const char *before = memchr(buffer->bytes, '\n', span);
		const char *last = memchr(buffer->bytes + span, '\n', (size_t)got - span);
		chunk->last = !last && (size_t)got < span + slack;
		if (!before)
			return 0;
		if (last || chunk->last || slack > RF_MAX_LINE_BYTES) {
			chunk->text = rf_str_between(before + 1, last ? last + 1 : buffer->bytes + got);
			chunk->offset = begin + (before - buffer->bytes);
			return 0;
		}
	}
}

/* Called with the lock held, which it releases while it reads. */
static void take_range(const struct rf_read_call *call, struct rf_chunk *chunk)
{
	struct rf_file_reader *file_reader = call->file_reader;
	struct rf_file_reader_state *state = call->state;
	int64_t begin = state->range_offset,
		end = MIN(begin + (int64_t)call->read_round->chunk_bytes, file_reader->file->size_bytes);
	*chunk = chunk_of(state->progress);
	call->read_round->done_bytes += MAX(end - MAX(begin, state->raw_file.position), 0);
	state->range_offset = end;
	if (end == file_reader->file->size_bytes)
		rf_file_reader_end_source(file_reader);
	state->ranges_in_use++;
	pthread_mutex_unlock(&file_reader->lock);
	int failure = read_range(&state->raw_file, begin, end, call->buffer, chunk);
	pthread_mutex_lock(&file_reader->lock);
	state->ranges_in_use--;
	if (failure)
		rf_file_reader_fail(file_reader, g_strerror(failure));
}

static struct rf_source_progress *take_chunk(const struct rf_read_call *call, struct rf_chunk *chunk)
{
	struct rf_file_reader_state *state = call->state;
	if (state->progress && !state->range_offset)
		rf_buffer_set(call->buffer, state->carry.bytes, state->carry.length);
	while (!state->progress && !state->ended)
		rf_read_call_open_source(call);
	if (state->ended)
		return NULL;
	struct rf_source_progress *progress = rf_source_progress_ref(state->progress);
	(state->range_offset ? take_range : take_from_stream)(call, chunk);
	return progress;
}

struct rf_source_progress *rf_file_reader_next(struct rf_file_reader *file_reader, struct rf_read_round *read_round,
					       struct rf_buffer *buffer, struct rf_batch *batch, struct rf_chunk *chunk)
{
	pthread_mutex_lock(&file_reader->lock);
	if (!file_reader->started)
		rf_file_reader_open(file_reader, read_round);
	struct rf_source_progress *progress =
		file_reader->state ? take_chunk(&(struct rf_read_call){ file_reader, file_reader->state, read_round,
									buffer, batch },
						chunk)
				   : NULL;
	if (file_reader->state && file_reader->state->ended && file_reader->state->ranges_in_use == 0)
		rf_file_reader_close(file_reader);
	pthread_mutex_unlock(&file_reader->lock);
	return progress;
}
