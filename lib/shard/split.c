/* The work of `shard-read`: it reads one piece of the input into a trace, and writes each row to its caller's shard. */
#include "shard/split.h"

#include "log/read/reader.h"
#include "shard/internal.h"
#include "shard/message.h"
#include "store/codec/codec.h"
#include "trace/summary.h"

#define LEAST_BUFFER_ROWS 64

/*
 * One block of the log gives each shard only a few rows, so a shard's rows are buffered across blocks. The blocks come
 * in input order, so a buffer can take the origin of its first row.
 */
struct shard_buffer {
	struct rf_block *rows;
	struct rf_origin origin;
};

struct splitter {
	const rf_job *job;
	uint64_t fingerprint;
	const struct rf_input_piece *piece;
	const struct rf_input_request *request;
	rf_input *input;
	FILE *frames;
	rf_encoder *encoder;
	rf_input_metadata *metadata;
	GArray *shard_of; /* uint32, by caller */
	struct shard_buffer *shards;
	size_t capacity_rows;
	rf_fields buffered_fields;
	const void *source; /* of the buffered rows */
	bool too_large;
};

static void write_frame(const struct splitter *splitter, uint32_t shard, GVariant *body)
{
	uint32_t number = GUINT32_TO_LE(shard);
	uint64_t length = GUINT64_TO_LE(rf_message_bytes(body));
	(void)fwrite(&number, sizeof(number), 1, splitter->frames);
	(void)fwrite(&length, sizeof(length), 1, splitter->frames);
	rf_message_write(splitter->frames, splitter->fingerprint, body);
}

static void flush_shard(struct splitter *splitter, uint32_t shard)
{
	struct shard_buffer *buffer = &splitter->shards[shard];
	struct rf_origin origin = buffer->origin;
	struct rf_str bytes = rf_encode(splitter->encoder, buffer->rows, splitter->metadata->names,
					(struct rf_identity_samples){ 0 });
	splitter->too_large |= bytes.len == 0;
	write_frame(
		splitter, shard,
		g_variant_new("(xtttb@ay@au)", origin.source_first_us, origin.source_hash, origin.tiebreak_hash,
			      origin.offset, (gboolean)origin.written_at_end,
			      rf_array_variant("y", bytes.ptr, bytes.len, 1),
			      rf_array_variant("u", buffer->rows->resource,
					       buffer->rows->resource ? buffer->rows->count : 0, sizeof(uint32_t))));
	buffer->rows->count = 0;
}

static void flush_all_shards(struct splitter *splitter)
{
	for (uint32_t shard = 0; shard < splitter->job->shard_count; shard++) {
		if (splitter->shards[shard].rows && splitter->shards[shard].rows->count > 0)
			flush_shard(splitter, shard);
		g_clear_pointer(&splitter->shards[shard].rows, g_free);
	}
	splitter->source = NULL;
}

/* Copies the names, and finds each caller's shard. Names are added in order, so they keep the trace's ids. */
static void take_names(struct splitter *splitter)
{
	rf_input_metadata *metadata = splitter->metadata;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		const rf_names *names = rf_trace_names(splitter->input->trace, field);
		for (uint32_t id = 0; names && id < rf_names_count(names); id++)
			rf_names_add(metadata->names[field], rf_str_of(rf_names_text(names, id)));
	}
	const rf_names *callers = metadata->names[RF_FIELD_CALLER];
	for (uint32_t caller = 0; caller < rf_names_count(callers); caller++) {
		uint32_t shard = rf_job_shard_of(splitter->job, rf_names_text(callers, caller));
		g_array_append_val(splitter->shard_of, shard);
	}
	g_array_append_vals(metadata->caller_requests, rf_trace_summary(splitter->input->trace)->caller_requests,
			    rf_names_count(callers));
}

static void buffer_row(struct splitter *splitter, const struct rf_block *block, size_t row, struct rf_origin origin)
{
	uint32_t shard = g_array_index(splitter->shard_of, uint32_t, block->callers[row]);
	struct shard_buffer *buffer = &splitter->shards[shard];
	if (!buffer->rows)
		buffer->rows = rf_block_new(splitter->buffered_fields, splitter->capacity_rows);
	if (buffer->rows->count == 0) {
		buffer->origin = origin;
		/* One block of the log may fill one buffer and begin the next, so the row is part of the offset. */
		buffer->origin.offset = origin.offset * RF_BLOCK_ROWS + row;
	}
	size_t new_row = buffer->rows->count++;
	RF_EACH_FIELD (field, splitter->buffered_fields) {
		char *to = buffer->rows->column[field];
		const char *from = block->column[field];
		RF_BY_WIDTH(rf_field_bytes(field), width, memcpy(to + new_row * width, from + row * width, width));
	}
	if (buffer->rows->count == splitter->capacity_rows)
		flush_shard(splitter, shard);
}

static void send_blocks(struct splitter *splitter)
{
	const struct rf_segments *segments = rf_trace_segments(splitter->input->trace);
	rf_fields wanted = rf_trace_summary(splitter->input->trace)->fields;
	g_autofree void *buffer = g_malloc(rf_columns_bytes(wanted, RF_BLOCK_ROWS));
	/* The trace holds its share of the memory already. */
	size_t shard_bytes = (size_t)splitter->request->resources.memory_bytes / 100 * RF_GROUPING_PERCENT /
			     splitter->job->shard_count;
	for (size_t index = 0; index < segments->list->len; index++) {
		struct rf_block block = rf_segment_read(segments, index, wanted, buffer);
		struct rf_origin origin = rf_segment_at(segments, index)->origin;
		rf_fields fields = rf_block_fields(&block) & wanted;
		if (origin.source != splitter->source || fields != splitter->buffered_fields) {
			flush_all_shards(splitter);
			splitter->capacity_rows =
				CLAMP(shard_bytes / rf_row_bytes(fields), LEAST_BUFFER_ROWS, RF_BLOCK_ROWS);
			splitter->buffered_fields = fields;
			splitter->source = origin.source;
		}
		for (size_t row = 0; row < block.count; row++)
			buffer_row(splitter, &block, row, origin);
	}
	flush_all_shards(splitter);
}

/* Replaces the local path that begins a source's name or a message by the user's name for the file. */
static void rename_source(const struct rf_input_piece *piece, char **name)
{
	for (size_t i = 0; *name && piece->paths[i]; i++) {
		const char *path = g_str_equal(piece->paths[i], "-") ? RF_STANDARD_INPUT_NAME : piece->paths[i];
		if (g_str_has_prefix(*name, path) && strchr(":", (*name)[strlen(path)])) {
			g_autofree char *old = *name;
			*name = g_strconcat(piece->names[i], old + strlen(path), NULL);
			return;
		}
	}
}

/* The Spark driver passes every file by name. A file that the user's command does not name was found in a folder. */
static bool read_snapshot(void *context, const GPtrArray *files, GError **error)
{
	const struct splitter *splitter = context;
	const struct rf_input_piece *piece = splitter->piece;
	for (guint i = 0; i < files->len; i++) {
		struct rf_log_file *file = files->pdata[i];
		for (size_t given = 0; piece->paths[given]; given++)
			if (g_str_equal(piece->paths[given], file->path)) {
				file->in_folder = !g_strv_contains(splitter->request->paths, piece->names[given]);
				file->original_path = piece->names[given];
			}
	}
	/*
	 * One thread is enough, since Spark runs a task on each core. No column is left out for lack of durations,
	 * since another piece may have them.
	 */
	struct rf_input_request request = *splitter->request;
	request.resources.threads = 1;
	request.timed_fields = 0;
	request.progress = NULL;
	return rf_input_read_logs(splitter->input, &request, files, error);
}

static void send_metadata(struct splitter *splitter, const struct rf_tally *samples)
{
	const struct rf_input_piece *piece = splitter->piece;
	struct rf_input_details *details = splitter->input->details;
	rf_input_metadata *metadata = splitter->metadata;
	for (guint i = 0; i < details->sources->len; i++) {
		struct rf_source *source = details->sources->pdata[i];
		rename_source(piece, &source->name);
		rename_source(piece, &source->duplicate_of);
	}
	for (guint i = 0; i < details->undecided->len; i++) {
		rename_source(piece, &g_array_index(details->undecided, struct rf_undecided, i).earlier);
		rename_source(piece, &g_array_index(details->undecided, struct rf_undecided, i).later);
	}
	g_ptr_array_extend_and_steal(metadata->sources, g_ptr_array_ref(details->sources));
	rf_undecided_list_add(metadata->undecided, details->undecided);
	rf_tally_merge(rf_shared_identities_tally(metadata->shared_identities),
		       rf_shared_identities_tally(details->shared_identities));
	rf_summary_merge(&metadata->summary, rf_trace_summary(splitter->input->trace));
	for (const char *const *name = piece->names; *name; name++)
		g_ptr_array_add(metadata->files, g_strdup(*name));
	metadata->choice_counts = details->choice.counts;
	metadata->filter_counts = details->choice.filter->counts;
	metadata->read = details->choice.read;

	write_frame(splitter, splitter->job->shard_count,
		    g_variant_new("(u(@" RF_INPUT_METADATA_TYPE "@a(xx)))", piece->number,
				  rf_input_metadata_variant(metadata, splitter->request->settings),
				  rf_tally_variant(samples)));
}

bool rf_split_piece(const rf_job *job, const struct rf_input_piece *piece, const struct rf_input_request *request,
		    FILE *output, GError **error)
{
	g_autoptr(rf_input) input = rf_input_new();
	g_autoptr(rf_input_metadata) metadata = rf_input_metadata_new();
	g_autoptr(rf_encoder) encoder = rf_encoder_new();
	g_autoptr(GArray) shard_of = g_array_new(false, false, sizeof(uint32_t));
	g_autofree struct shard_buffer *shards = g_new0(struct shard_buffer, job->shard_count);
	struct splitter splitter = {
		.job = job,
		.fingerprint = rf_job_spec_fingerprint(job),
		.piece = piece,
		.request = request,
		.input = input,
		.frames = output,
		.encoder = encoder,
		.metadata = metadata,
		.shard_of = shard_of,
		.shards = shards,
	};
	if (!rf_log_with_snapshot(piece->paths, read_snapshot, &splitter, error)) {
		if (error && *error)
			rename_source(piece, &(*error)->message);
		return false;
	}
	/* Two pieces may share only excluded lines, and must be read together all the same to count them once. */
	g_auto(rf_tally) samples = { 0 };
	rf_sample_requests(input->trace, &samples);
	rf_input_drop_excluded(input);
	if (!rf_trace_seal(input->trace, error))
		return false;
	take_names(&splitter);
	send_blocks(&splitter);
	send_metadata(&splitter, &samples);
	return rf_spill_check(rf_trace_segments(input->trace)->spill, error) &&
	       (!splitter.too_large || rf_fail_at(error, piece->names[0], 0, "the names in one block pass 256 MiB"));
}
