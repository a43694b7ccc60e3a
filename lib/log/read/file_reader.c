/*
 * Opens each source in a file, detects its format and cuts it into chunks. Chunks come from a stream, under the lock,
 * or where the file allows from byte ranges, which workers read in parallel.
 */
#include "log/read/file_reader.h"

#include "log/read/converter.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define RANGE_SLACK_BYTES 2048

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
struct read_call {
	struct rf_file_reader *file_reader;
	struct rf_file_reader_state *state;
	struct rf_read_round *read_round;
	struct rf_buffer *buffer;
	struct rf_batch *batch;
};

static void reserve(struct rf_buffer *buffer, size_t bytes)
{
	if (buffer->bytes && bytes <= buffer->capacity)
		return;
	buffer->capacity = bytes;
	buffer->bytes = g_realloc(buffer->bytes, bytes + RF_PADDING);
}

static void set_text(struct rf_buffer *buffer, const char *text, size_t bytes)
{
	reserve(buffer, bytes);
	if (bytes)
		memmove(buffer->bytes, text, bytes);
	buffer->length = bytes;
}

static struct rf_str text_of(const struct rf_buffer *buffer)
{
	return (struct rf_str){ buffer->bytes, buffer->length };
}

static void fill(const struct read_call *call, size_t bytes)
{
	struct rf_buffer *buffer = call->buffer;
	reserve(buffer, bytes);
	if (buffer->length < bytes && !call->state->at_end) {
		rf_converter *converter = call->state->converter;
		char *into = buffer->bytes + buffer->length;
		buffer->length += converter ? converter->read(converter, into, bytes - buffer->length)
					    : rf_stream_read(call->state->stream, into, bytes - buffer->length);
		call->state->at_end = buffer->length < bytes;
	}
	memset(buffer->bytes + buffer->length, 0, RF_PADDING);
}

static void drop(const struct read_call *call, size_t bytes)
{
	rf_source_progress_advance(call->state->progress, call->buffer->bytes, bytes);
	set_text(call->buffer, call->buffer->bytes + bytes, call->buffer->length - bytes);
}

static void report(struct rf_file_reader *file_reader, const char *problem)
{
	struct rf_source_progress *progress = file_reader->state->progress;
	if (!file_reader->problem)
		file_reader->problem = g_strdup_printf(
			"%s: %s", progress ? progress->task->source->name : rf_log_file_name(file_reader->file),
			problem);
	file_reader->state->ended = true;
}

static void end_source(struct rf_file_reader *file_reader)
{
	struct rf_file_reader_state *state = file_reader->state;
	if (state->raw_file.problem)
		report(file_reader, state->raw_file.problem);
	g_clear_pointer(&state->progress, rf_source_progress_unref);
	if (state->converter)
		state->converter->free(state->converter);
	state->converter = NULL;
	g_clear_pointer(&state->stream, rf_stream_close);
	state->carry.length = 0;
	state->at_end = false;
	state->lines = 0;
	state->range_offset = 0;
}

static void close_file(struct rf_file_reader *file_reader)
{
	struct rf_file_reader_state *state = file_reader->state;
	end_source(file_reader);
	rf_tar_close(state->tar);
	if (state->raw_file.fd >= 0) {
		rf_log_file_verify(file_reader->file, state->raw_file.fd, state->raw_file.problem);
		close(state->raw_file.fd);
	}
	g_free(state->raw_file.problem);
	g_free(state->carry.bytes);
	g_clear_pointer(&file_reader->state, g_free);
}

void rf_file_reader_rewind(struct rf_file_reader *file_reader)
{
	if (file_reader->state)
		close_file(file_reader);
	file_reader->started = false;
}

static void open_file(struct rf_file_reader *file_reader, struct rf_read_round *read_round)
{
	struct rf_file_reader_state *state = file_reader->state = g_new0(struct rf_file_reader_state, 1);
	file_reader->started = true;
	state->raw_file = (struct rf_raw_file){ rf_log_file_open(file_reader->file), file_reader->file->size_bytes,
						.progress_bytes = &read_round->done_bytes };
	if (state->raw_file.fd < 0) {
		g_autofree char *problem = g_strconcat("cannot open it: ", g_strerror(errno), NULL);
		report(file_reader, problem);
		return;
	}
	state->stream = rf_stream_open(&state->raw_file);
	if (rf_stream_is_tar(state->stream))
		state->tar = rf_tar_open(g_steal_pointer(&state->stream));
}

/* Detects the format from the first bytes, and reads more only if a short head leaves it uncertain. */
static void detect(const struct read_call *call, struct rf_detection *found)
{
	for (size_t bytes = RF_SHORT_HEAD_BYTES;;
	     bytes = bytes < RF_LONG_HEAD_BYTES ? RF_LONG_HEAD_BYTES : RF_MAX_LINE_BYTES + 2) {
		fill(call, bytes + 1);
		struct rf_head head = { { call->buffer->bytes, MIN(call->buffer->length, bytes) },
					call->buffer->length <= bytes,
					bytes > RF_SHORT_HEAD_BYTES };
		rf_detect(call->read_round->detector, head, call->batch, found);
		if ((found->parser && !found->problem && !found->missing_field && !found->lacks_amount) ||
		    (head.thorough && (head.complete || found->problem || found->parser)) || bytes > RF_MAX_LINE_BYTES)
			return;
		rf_detection_clear(found);
	}
}

/* Detects the format again, from the head and the lines that showed more fields. The result must be the same format. */
static void detect_with(const struct read_call *call, const GString *later_lines, struct rf_detection *found)
{
	struct rf_str head = { call->buffer->bytes, MIN(call->buffer->length, RF_LONG_HEAD_BYTES) };
	size_t whole = rf_whole_records(&found->parser->framing, head, false);
	g_autofree char *text = g_malloc0(whole + later_lines->len + RF_PADDING);
	memcpy(mempcpy(text, head.ptr, whole), later_lines->str, later_lines->len);
	struct rf_detection wider;
	rf_detect(call->read_round->detector, (struct rf_head){ { text, whole + later_lines->len }, true, true },
		  call->batch, &wider);
	bool is_same_format = wider.parser && wider.parser->format == found->parser->format;
	rf_detection_clear(is_same_format ? found : &wider);
	if (is_same_format)
		*found = wider;
}

static void skip_nuls_and_bom(const struct read_call *call)
{
	for (size_t nuls = 1; nuls;) {
		fill(call, RF_SHORT_HEAD_BYTES + 1);
		for (nuls = 0; nuls < call->buffer->length && call->buffer->bytes[nuls] == '\0';)
			nuls++;
		if (nuls)
			drop(call, nuls);
	}
	size_t mark_bytes = call->buffer->length - rf_skip_byte_order_mark(text_of(call->buffer)).len;
	if (mark_bytes)
		drop(call, mark_bytes);
	call->state->progress->text_offset = call->state->progress->offset;
}

static void apply_detection(struct rf_source_progress *progress, struct rf_detection *found)
{
	struct rf_source *source = progress->task->source;
	source->format = g_steal_pointer(&found->format);
	source->missing_field = g_steal_pointer(&found->missing_field);
	g_strfreev(source->mapping);
	source->mapping = g_steal_pointer(&found->mapping);
	g_strfreev(source->hints);
	source->hints = g_steal_pointer(&found->hints);
	g_strfreev(source->amounts);
	source->amounts = g_steal_pointer(&found->amounts);
	g_strfreev(source->numeric_fields);
	source->numeric_fields = g_steal_pointer(&found->numeric_fields);
	source->stamps_end = found->parser->mapping.edge == RF_EDGE_END;
	source->has_signatures = true;
	source->only_health_checks = found->only_health_checks;
	source->origin = found->origin;
	source->origin.tiebreak_hash = progress->task->tiebreak_hash;
	g_ptr_array_add(progress->parsers, g_steal_pointer(&found->parser));
}

static void start_conversion(const struct read_call *call, const char *member)
{
	struct rf_file_reader_state *state = call->state;
	const struct rf_log_file *file = call->file_reader->file;
	const char *path = file->original_path ? file->original_path : file->path;
	state->converter = rf_converter_for(&(struct rf_conversion){
		&state->raw_file, state->stream, state->progress->task->source, member ? member : path,
		call->read_round->converter_memory_bytes, state->progress->hash });
	if (state->converter && state->converter->narrow)
		rf_source_progress_identify(state->progress, rf_str_of(state->converter->digest));
}

static void narrow_conversion(const struct read_call *call)
{
	struct rf_file_reader_state *state = call->state;
	if (!state->converter || !state->converter->narrow || state->ended)
		return;
	state->converter->narrow(state->converter, state->progress->parsers->pdata[0]);
	call->buffer->length = 0;
	state->at_end = false;
}

/*
 * Detects the source's format. A source with no request is dropped, unless it is a text file that the user named or
 * whose lines look like requests: that is meant to be a log, so its lines count as unreadable.
 */
static void start_source(const struct read_call *call)
{
	struct rf_file_reader_state *state = call->state;
	struct rf_source *source = state->progress->task->source;
	struct rf_detection found;
	skip_nuls_and_bom(call);
	detect(call, &found);
	if (found.parser && call->read_round->with_later_fields && state->progress->task->later_fields)
		detect_with(call, state->progress->task->later_fields->lines, &found);
	if (found.problem && !state->raw_file.problem)
		report(call->file_reader, found.problem);
	if (found.parser) {
		apply_detection(state->progress, &found);
		state->ended |= !call->read_round->on_source_start(call->read_round->context, source);
		narrow_conversion(call);
	} else {
		source->skipped = g_steal_pointer(&found.why_not);
		if (((call->file_reader->file->in_folder || state->tar) && !found.seems_to_hold_requests) ||
		    memchr(call->buffer->bytes, '\0', call->buffer->length))
			end_source(call->file_reader);
	}
	rf_detection_clear(&found);
}

static void open_source(const struct read_call *call)
{
	struct rf_file_reader *file_reader = call->file_reader;
	struct rf_file_reader_state *state = call->state;
	const char *member = NULL;
	if (state->tar)
		state->stream = rf_tar_next(state->tar, &member);
	if (!state->stream) {
		state->ended = true;
		return;
	}
	if (state->sources_opened == file_reader->tasks->len)
		g_ptr_array_add(file_reader->tasks,
				g_memdup2(&(struct rf_source_task){ .known = -1 }, sizeof(struct rf_source_task)));
	struct rf_source_task *task = file_reader->tasks->pdata[state->sources_opened++];
	g_autofree char *name = g_strconcat(rf_log_file_name(file_reader->file), member ? ":" : NULL, member, NULL);
	state->progress = rf_source_progress_new(task, name, call->read_round->identify);
	call->buffer->length = 0;
	if (rf_source_task_is_skipped(task)) {
		end_source(file_reader);
		return;
	}
	start_conversion(call, member);
	start_source(call);
}

static const struct rf_parser *current_parser(const struct rf_source_progress *progress)
{
	return progress->parsers->len ? progress->parsers->pdata[progress->parsers->len - 1] : NULL;
}

/*
 * If the buffer starts with a later header, gives the rows under it a parser of their own. Returns the header's length.
 */
static size_t follow_header(const struct read_call *call)
{
	struct rf_source_progress *progress = call->state->progress;
	const struct rf_parser *parser = current_parser(progress);
	int64_t title_bytes = progress->text_offset + parser->body_offset - progress->offset;
	if (title_bytes > 0)
		return (size_t)title_bytes;
	fill(call, MAX(RF_SHORT_HEAD_BYTES + 1, call->buffer->length));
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
		report(call->file_reader, problem);
	} else if (found.parser) {
		g_ptr_array_add(progress->parsers, g_steal_pointer(&found.parser));
	}
	rf_detection_clear(&found);
	return first_line.len;
}

/* A chunk ends before the next header, so that all of its rows have the same columns. */
static size_t bytes_before_header(const struct read_call *call, size_t header_bytes, size_t whole)
{
	const char *text = call->buffer->bytes;
	size_t bytes = MIN(header_bytes, whole);
	bytes += rf_bytes_before_header(current_parser(call->state->progress),
					(struct rf_str){ text + bytes, whole - bytes });
	call->state->lines += rf_count_line_ends(text, text + bytes);
	return bytes;
}

/* Reads on to the end of a line that is too long to keep. */
static void skip_rest_of_line(const struct read_call *call)
{
	struct read_call spare = *call;
	spare.buffer = &call->state->carry;
	for (const char *line_end = NULL; !line_end && !call->state->at_end;) {
		fill(&spare, call->read_round->chunk_bytes);
		line_end = memchr(spare.buffer->bytes, '\n', spare.buffer->length);
		drop(&spare, line_end ? (size_t)(line_end + 1 - spare.buffer->bytes) : spare.buffer->length);
	}
}

/* The length of the whole records in the buffer, which grows until it holds one, or too long a line. */
static size_t read_whole_records(const struct read_call *call, const struct rf_framing *framing)
{
	for (size_t bytes = call->read_round->chunk_bytes;; bytes = MIN(2 * bytes, RF_MAX_LINE_BYTES + 2)) {
		fill(call, MAX(bytes, call->buffer->length));
		bool final = call->state->at_end || bytes > RF_MAX_LINE_BYTES;
		size_t whole = rf_whole_records(framing, text_of(call->buffer), final);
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

static void take_from_stream(const struct read_call *call, struct rf_chunk *chunk)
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
	set_text(&state->carry, call->buffer->bytes + bytes, call->buffer->length - bytes);
	if (chunk->last || state->raw_file.problem)
		end_source(call->file_reader);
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
		reserve(buffer, span + slack);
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
static void take_range(const struct read_call *call, struct rf_chunk *chunk)
{
	struct rf_file_reader *file_reader = call->file_reader;
	struct rf_file_reader_state *state = call->state;
	int64_t begin = state->range_offset,
		end = MIN(begin + (int64_t)call->read_round->chunk_bytes, file_reader->file->size_bytes);
	*chunk = chunk_of(state->progress);
	call->read_round->done_bytes += MAX(end - MAX(begin, state->raw_file.position), 0);
	state->range_offset = end;
	if (end == file_reader->file->size_bytes)
		end_source(file_reader);
	state->ranges_in_use++;
	pthread_mutex_unlock(&file_reader->lock);
	int failure = read_range(&state->raw_file, begin, end, call->buffer, chunk);
	pthread_mutex_lock(&file_reader->lock);
	state->ranges_in_use--;
	if (failure)
		report(file_reader, g_strerror(failure));
}

static struct rf_source_progress *take_chunk(const struct read_call *call, struct rf_chunk *chunk)
{
	struct rf_file_reader_state *state = call->state;
	if (state->progress && !state->range_offset)
		set_text(call->buffer, state->carry.bytes, state->carry.length);
	while (!state->progress && !state->ended)
		open_source(call);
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
		open_file(file_reader, read_round);
	struct rf_source_progress *progress =
		file_reader->state
			? take_chunk(&(struct read_call){ file_reader, file_reader->state, read_round, buffer, batch },
				     chunk)
			: NULL;
	if (file_reader->state && file_reader->state->ended && file_reader->state->ranges_in_use == 0)
		close_file(file_reader);
	pthread_mutex_unlock(&file_reader->lock);
	return progress;
}
