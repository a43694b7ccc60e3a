/* Opens a file and each source in it, and detects their formats. */
#include "log/read/file_state.h"

#include <errno.h>
#include <unistd.h>

void rf_file_reader_fail(struct rf_file_reader *file_reader, const char *problem)
{
	struct rf_source_progress *progress = file_reader->state->progress;
	if (!file_reader->problem)
		file_reader->problem = g_strdup_printf(
			"%s: %s", progress ? progress->task->source->name : rf_log_file_name(file_reader->file),
			problem);
	file_reader->state->ended = true;
}

void rf_file_reader_end_source(struct rf_file_reader *file_reader)
{
	struct rf_file_reader_state *state = file_reader->state;
	if (state->raw_file.problem)
		rf_file_reader_fail(file_reader, state->raw_file.problem);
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

void rf_file_reader_close(struct rf_file_reader *file_reader)
{
	struct rf_file_reader_state *state = file_reader->state;
	rf_file_reader_end_source(file_reader);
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
		rf_file_reader_close(file_reader);
	file_reader->started = false;
}

void rf_file_reader_open(struct rf_file_reader *file_reader, struct rf_read_round *read_round)
{
	struct rf_file_reader_state *state = file_reader->state = g_new0(struct rf_file_reader_state, 1);
	file_reader->started = true;
	state->raw_file = (struct rf_raw_file){ rf_log_file_open(file_reader->file), file_reader->file->size_bytes,
						.progress_bytes = &read_round->done_bytes };
	if (state->raw_file.fd < 0) {
		g_autofree char *problem = g_strconcat("cannot open it: ", g_strerror(errno), NULL);
		rf_file_reader_fail(file_reader, problem);
		return;
	}
	state->stream = rf_stream_open(&state->raw_file);
	if (rf_stream_is_tar(state->stream))
		state->tar = rf_tar_open(g_steal_pointer(&state->stream));
}

/* Detects the format from the first bytes, and reads more only if a short head leaves it uncertain. */
static void detect(const struct rf_read_call *call, struct rf_detection *found)
{
	for (size_t bytes = RF_SHORT_HEAD_BYTES;;
	     bytes = bytes < RF_LONG_HEAD_BYTES ? RF_LONG_HEAD_BYTES : RF_MAX_LINE_BYTES + 2) {
		rf_read_call_fill(call, bytes + 1);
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
static void detect_with(const struct rf_read_call *call, const GString *later_lines, struct rf_detection *found)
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

static void skip_nuls_and_bom(const struct rf_read_call *call)
{
	for (size_t nuls = 1; nuls;) {
		rf_read_call_fill(call, RF_SHORT_HEAD_BYTES + 1);
		for (nuls = 0; nuls < call->buffer->length && call->buffer->bytes[nuls] == '\0';)
			nuls++;
		if (nuls)
			rf_read_call_drop(call, nuls);
	}
	size_t mark_bytes = call->buffer->length - rf_skip_byte_order_mark(rf_buffer_text(call->buffer)).len;
	if (mark_bytes)
		rf_read_call_drop(call, mark_bytes);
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

/* The folders above a file may hold columns, which must not depend on the working folder. */
static char *whole_path_of(const struct rf_log_file *file)
{
	if (file->original_path && strstr(file->original_path, "://"))
		return g_strdup(file->original_path);
	return rf_log_file_is_pipe(file) ? g_strdup(file->path) : g_canonicalize_filename(file->path, NULL);
}

static void start_conversion(const struct rf_read_call *call, const char *member)
{
	struct rf_file_reader_state *state = call->state;
	const struct rf_log_file *file = call->file_reader->file;
	g_autofree char *path = member ? g_strdup(member) : whole_path_of(file);
	state->converter = rf_converter_for(
		&(struct rf_conversion){ &state->raw_file, state->stream, state->progress->task->source, path,
					 call->read_round->converter_memory_bytes, state->progress->hash });
	if (state->converter && state->converter->narrow)
		rf_source_progress_identify(state->progress, rf_str_of(state->converter->digest));
}

static void narrow_conversion(const struct rf_read_call *call)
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
static void start_source(const struct rf_read_call *call)
{
	struct rf_file_reader_state *state = call->state;
	struct rf_source *source = state->progress->task->source;
	struct rf_detection found;
	skip_nuls_and_bom(call);
	detect(call, &found);
	if (found.parser && call->read_round->with_later_fields && state->progress->task->later_fields)
		detect_with(call, state->progress->task->later_fields->lines, &found);
	if (found.problem && !state->raw_file.problem)
		rf_file_reader_fail(call->file_reader, found.problem);
	if (found.parser) {
		apply_detection(state->progress, &found);
		state->ended |= !call->read_round->on_source_start(call->read_round->context, source);
		narrow_conversion(call);
	} else {
		source->skipped = g_steal_pointer(&found.why_not);
		if (((call->file_reader->file->in_folder || state->tar) && !found.seems_to_hold_requests) ||
		    memchr(call->buffer->bytes, '\0', call->buffer->length))
			rf_file_reader_end_source(call->file_reader);
	}
	rf_detection_clear(&found);
}

static rf_stream *next_member(struct rf_file_reader_state *state, const char **name)
{
	for (rf_stream *member; (member = rf_tar_next(state->tar, name)); rf_stream_close(member)) {
		g_auto(GStrv) parts = g_strsplit(*name, "/", -1);
		bool is_left_out = false;
		for (char **part = parts; *part; part++) {
			is_left_out |= rf_is_bookkeeping(*part);
			if (rf_versioned_table(*part))
				rf_raw_file_fail(&state->raw_file, RF_VERSIONED_TABLE_FORMAT,
						 rf_versioned_table(*part));
		}
		if (!is_left_out && !state->raw_file.problem)
			return member;
	}
	return NULL;
}

void rf_read_call_open_source(const struct rf_read_call *call)
{
	struct rf_file_reader *file_reader = call->file_reader;
	struct rf_file_reader_state *state = call->state;
	const char *member = NULL;
	if (state->tar)
		state->stream = next_member(state, &member);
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
		rf_file_reader_end_source(file_reader);
		return;
	}
	start_conversion(call, member);
	start_source(call);
}
