/*
 * Runs the workers over all the files, in one or more read rounds. The first round assumes that no source is a copy,
 * and is usually the only one. If two sources begin alike, rounds that only hash find the copies, and a last round
 * delivers the rest. If a source gains fields past its head, one more round reads them.
 */
#include "base/parallel.h"
#include "log/read/file_reader.h"
#include "log/read/prefixes.h"

#define CHUNK_BYTES ((size_t)256 << 10) /* stays in a core's cache */
#define STORED_CHUNK_BYTES ((size_t)1 << 20) /* gives blocks that compress well */
#define CONVERTERS_DIVISOR 2 /* the memory that later groups the rows is free while they are read */

enum purpose { READ_OPTIMISTIC, HASH_ONLY, READ_DEDUPLICATED, READ_WITH_LATER_FIELDS };

struct reader {
	const struct rf_log_read_options *reading;
	struct rf_file_reader *file_readers; /* largest first */
	size_t file_reader_count;
	int64_t total_bytes;
	rf_names *names[RF_FIELD_COUNT];

	struct rf_read_round read_round;
	enum purpose purpose;
	_Atomic size_t file_readers_taken;
	_Atomic bool stopped;
	pthread_mutex_t lock; /* guards the progress callback and the two members below */
	struct rf_tally first_line_hashes;
	bool alike;
};

static bool on_source_start(void *context, const struct rf_source *source)
{
	struct reader *reader = context;
	if (reader->purpose != READ_OPTIMISTIC)
		return true;
	pthread_mutex_lock(&reader->lock);
	int64_t key = (int64_t)(source->origin.source_hash >> 1);
	bool alike = reader->alike = reader->alike || rf_tally_get(&reader->first_line_hashes, key);
	rf_tally_add(&reader->first_line_hashes, key, 1);
	pthread_mutex_unlock(&reader->lock);
	if (alike)
		reader->stopped = true;
	return !alike;
}

static void show_progress(struct reader *reader)
{
	if (!reader->reading->progress || pthread_mutex_trylock(&reader->lock) != 0)
		return;
	reader->reading->progress(reader->reading->progress_context, reader->read_round.done_bytes,
				  reader->total_bytes);
	pthread_mutex_unlock(&reader->lock);
}

/* A chunk within the head has no field that detection missed. */
static void look_for_later_fields(struct rf_source_progress *progress, const struct rf_chunk *chunk,
				  struct rf_batch *batch)
{
	if (chunk->parser && (size_t)chunk->offset + chunk->text.len > RF_SHORT_HEAD_BYTES)
		rf_source_progress_note_fields(progress,
					       rf_find_later_fields(chunk->parser, chunk->text, chunk->offset, batch));
}

static void drain(struct reader *reader, struct rf_file_reader *file_reader, struct rf_chunk_parser *parser,
		  struct rf_buffer *buffer)
{
	struct rf_chunk chunk;
	for (struct rf_source_progress *progress;
	     !reader->stopped &&
	     (progress = rf_file_reader_next(file_reader, &reader->read_round, buffer, parser->batch, &chunk));) {
		if (reader->purpose != HASH_ONLY && chunk.text.len) {
			if (!rf_parse_chunk(parser, &chunk))
				reader->stopped = true;
			if (reader->purpose != READ_WITH_LATER_FIELDS)
				look_for_later_fields(progress, &chunk, parser->batch);
			rf_source_progress_add(progress, parser);
		}
		rf_source_progress_unref(progress);
		show_progress(reader);
	}
}

/* A worker takes files of its own while there are any, and then helps with the others'. */
static void work(void *context, unsigned worker)
{
	struct reader *reader = context;
	g_autofree struct rf_chunk_parser *parser = g_new0(struct rf_chunk_parser, 1);
	g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(struct rf_source_day));
	parser->reading = reader->reading;
	parser->worker = worker;
	parser->builder = rf_block_builder_new(reader->reading->fields, reader->names, reader->reading->filter);
	parser->batch = rf_batch_new();
	parser->days = days;
	struct rf_buffer buffer = { 0 };
	for (size_t index; (index = reader->file_readers_taken++) < reader->file_reader_count;)
		drain(reader, &reader->file_readers[index], parser, &buffer);
	for (size_t index = 0; index < reader->file_reader_count; index++)
		drain(reader, &reader->file_readers[index], parser, &buffer);
	g_free(buffer.bytes);
	rf_block_builder_free(parser->builder);
	rf_batch_free(parser->batch);
}

static bool run_read_round(struct reader *reader, enum purpose purpose, GError **error)
{
	const struct rf_log_read_options *reading = reader->reading;
	if (purpose != HASH_ONLY && !reading->sink.begin(reading->sink.context, reader->names, error))
		return false;
	reader->purpose = purpose;
	reader->read_round.identify = reading->identify || purpose == HASH_ONLY;
	reader->read_round.with_later_fields = purpose == READ_WITH_LATER_FIELDS;
	reader->read_round.done_bytes = 0;
	reader->file_readers_taken = 0;
	reader->stopped = false;
	rf_parallel(reading->threads, work, reader);
	const char *problem = NULL;
	for (struct rf_file_reader *file_reader = reader->file_readers;
	     file_reader < reader->file_readers + reader->file_reader_count; file_reader++) {
		rf_file_reader_rewind(file_reader);
		problem = file_reader->problem && (!problem || strcmp(file_reader->problem, problem) < 0)
				  ? file_reader->problem
				  : problem;
	}
	/* A file that changed while it was read explains any other problem, so it is reported first. */
	for (const struct rf_file_reader *file_reader = reader->file_readers;
	     file_reader < reader->file_readers + reader->file_reader_count; file_reader++)
		if (!rf_log_file_require_unchanged(file_reader->file, error))
			return false;
	return !problem || rf_fail(error, "%s", problem);
}

static GPtrArray *all_tasks(const struct reader *reader)
{
	GPtrArray *tasks = g_ptr_array_new();
	for (size_t i = 0; i < reader->file_reader_count; i++)
		g_ptr_array_extend(tasks, reader->file_readers[i].tasks, NULL, NULL);
	return tasks;
}

/* Other settings may find another first request in the same bytes, so that only the hashes of the bytes tell. */
static bool may_continue_known(const struct reader *reader)
{
	g_autoptr(GPtrArray) tasks = all_tasks(reader);
	return rf_sources_begin_like_known(tasks, reader->reading->known, reader->reading->known_count);
}

static bool read_once_each(struct reader *reader, GError **error)
{
	const struct rf_log_read_options *reading = reader->reading;
	if (rf_log_file_is_pipe(reader->file_readers->file))
		return rf_fail_at(
			error, rf_log_file_name(reader->file_readers->file), 0,
			"two files in this archive begin alike, and a pipe cannot be read again to compare them "
			"(save it as a file)");
	if (reader->alike && !run_read_round(reader, HASH_ONLY, error))
		return false;
	g_autoptr(GPtrArray) tasks = all_tasks(reader);
	if (rf_request_prefix_hashes(tasks, reading->known, reading->known_count) &&
	    !run_read_round(reader, HASH_ONLY, error))
		return false;
	rf_decide_reading(tasks, reading->known, reading->known_count);
	return run_read_round(reader, READ_DEDUPLICATED, error);
}

static bool read_later_fields(struct reader *reader, GError **error)
{
	g_autoptr(GPtrArray) tasks = all_tasks(reader);
	for (guint i = 0; i < tasks->len; i++) {
		const struct rf_source_task *task = tasks->pdata[i];
		if (!task->later_fields)
			continue;
		if (rf_log_file_is_pipe(reader->file_readers->file))
			return rf_fail_at(error, task->source->name, 0,
					  "later lines have fields that the first ones lack, and a pipe cannot be read "
					  "again (save it as a file, or add %s)",
					  task->later_fields->flags);
		return run_read_round(reader, READ_WITH_LATER_FIELDS, error);
	}
	return true;
}

static int largest_first(const void *a, const void *b)
{
	int64_t left = ((const struct rf_file_reader *)a)->file->size_bytes,
		right = ((const struct rf_file_reader *)b)->file->size_bytes;
	return RF_COMPARE(right, left);
}

static bool open_file_readers(struct reader *reader, const GPtrArray *files, GError **error)
{
	reader->file_readers = g_new(struct rf_file_reader, files->len);
	for (guint i = 0; i < files->len; i++) {
		struct rf_log_file *file = files->pdata[i];
		/* A pipe that may have to be compared with another source must be readable twice. */
		if (rf_log_file_is_pipe(file) && (files->len > 1 || reader->reading->known_count) &&
		    !rf_log_file_keep_copy(file, error))
			return false;
		reader->total_bytes += file->size_bytes;
		reader->file_readers[reader->file_reader_count++] =
			(struct rf_file_reader){ file,
						 g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_task_free),
						 .lock = PTHREAD_MUTEX_INITIALIZER };
	}
	qsort(reader->file_readers, files->len, sizeof(*reader->file_readers), largest_first);
	return true;
}

static void close_file_readers(struct reader *reader)
{
	for (struct rf_file_reader *file_reader = reader->file_readers;
	     file_reader < reader->file_readers + reader->file_reader_count; file_reader++) {
		g_ptr_array_unref(file_reader->tasks);
		g_free(file_reader->problem);
	}
	g_free(reader->file_readers);
}

static GPtrArray *take_sources(const struct reader *reader)
{
	g_autoptr(GPtrArray) tasks = all_tasks(reader);
	GPtrArray *sources = g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free);
	for (guint i = 0; i < tasks->len; i++)
		g_ptr_array_add(sources, g_steal_pointer(&((struct rf_source_task *)tasks->pdata[i])->source));
	rf_sources_sort(sources);
	return sources;
}

GPtrArray *rf_log_read(const GPtrArray *files, const struct rf_log_read_options *reading, GError **error)
{
	struct rf_log_options options;
	rf_log_options_init(&options, reading->settings, reading->fields & RF_WITH(AMOUNT));
	g_autoptr(rf_detector) detector = rf_detector_new(&options);
	struct reader reader = { reading, .lock = PTHREAD_MUTEX_INITIALIZER };
	reader.read_round =
		(struct rf_read_round){ detector, .chunk_bytes = reading->identify ? STORED_CHUNK_BYTES : CHUNK_BYTES,
					.on_source_start = on_source_start, .context = &reader };
	reader.read_round.converter_memory_bytes =
		reading->memory_bytes / CONVERTERS_DIVISOR / CLAMP(reading->threads, 1, MAX(files->len, 1));
	for (size_t i = 0; i < reading->known_count; i++)
		rf_tally_add(&reader.first_line_hashes, (int64_t)(reading->known[i].source->content.first_hash >> 1),
			     1);
	bool read = open_file_readers(&reader, files, error) && run_read_round(&reader, READ_OPTIMISTIC, error) &&
		    ((!reader.alike && !may_continue_known(&reader)) || read_once_each(&reader, error)) &&
		    read_later_fields(&reader, error);
	GPtrArray *sources = read ? take_sources(&reader) : NULL;
	close_file_readers(&reader);
	rf_tally_clear(&reader.first_line_hashes);
	rf_log_options_clear(&options);
	return sources;
}

bool rf_log_require_requests(const GPtrArray *sources, GError **error)
{
	const struct rf_source *shown = NULL, *lacking_field = NULL;
	for (guint i = 0; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		if (!source->skipped && !source->missing_field)
			return true;
		if (source->missing_field)
			lacking_field = source;
		else if (!shown || strcmp(shown->skipped, "it is empty") == 0)
			shown = source;
	}
	if (lacking_field)
		return rf_fail_at(error, lacking_field->name, 0, "%s", lacking_field->missing_field);
	if (!shown)
		return rf_fail(error, "no request found: the archive holds no file");
	if (sources->len == 1)
		return rf_fail_at(error, shown->name, 0, "no request found: %s", shown->skipped);
	return rf_fail_at(error, shown->name, 0, "no request found here or in %s: %s",
			  rf_counted(sources->len - 1, "other file").text, shown->skipped);
}
