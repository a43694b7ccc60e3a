/* Hashes a source's bytes as they are read, and collects the counts of its chunks until the source is complete. */
#include "log/read/source_progress.h"

void rf_source_task_free(struct rf_source_task *task)
{
	rf_source_free(task->source);
	g_clear_pointer(&task->prefix_hashes, g_array_unref);
	g_free(task->duplicate_of);
	rf_later_fields_free(task->later_fields);
	g_free(task);
}

struct rf_source_progress *rf_source_progress_new(struct rf_source_task *task, const char *name, bool identify)
{
	struct rf_source *earlier = task->source;
	task->source = rf_source_new(name);
	if (task->duplicate_of) /* a duplicate is not hashed again */
		task->source->content = earlier->content;
	rf_source_free(earlier);
	task->source->duplicate_of = g_strdup(task->duplicate_of);
	task->source->known = task->known;
	struct rf_source_progress *progress = g_atomic_rc_box_new0(struct rf_source_progress);
	progress->task = task;
	progress->parsers = g_ptr_array_new_with_free_func((GDestroyNotify)rf_parser_free);
	progress->chunks = g_array_new(FALSE, FALSE, sizeof(struct rf_chunk_counts));
	pthread_mutex_init(&progress->lock, NULL);
	if (identify && !task->duplicate_of) {
		progress->hash = XXH3_createState();
		XXH3_64bits_reset(progress->hash);
	}
	return progress;
}

struct rf_source_progress *rf_source_progress_ref(struct rf_source_progress *progress)
{
	return g_atomic_rc_box_acquire(progress);
}

/* Counts every request as a duplicate. The other lines were counted by the source that contains this one. */
static void count_as_duplicate(struct rf_source *source)
{
	source->lines = source->duplicates = source->requests;
	source->unreadable = source->other_records = 0;
	memset(source->flaws, 0, sizeof(source->flaws));
	for (guint i = 0; i < source->days->len; i++) {
		struct rf_source_day *day = &g_array_index(source->days, struct rf_source_day, i);
		*day = (struct rf_source_day){ day->day, day->requests, 0, day->refused, day->requests, day->refused };
	}
}

static void finish_hash(struct rf_source_progress *progress)
{
	if (!progress->hash)
		return;
	progress->task->source->content.bytes = progress->offset;
	progress->task->source->content.hash = XXH3_64bits_digest(progress->hash);
	XXH3_freeState(g_steal_pointer(&progress->hash));
	progress->is_identified = true;
}

static void complete(void *data)
{
	struct rf_source_progress *progress = data;
	struct rf_source *source = progress->task->source;
	pthread_mutex_lock(&progress->lock);
	rf_sum_chunks(source, progress->chunks);
	pthread_mutex_unlock(&progress->lock);
	if (source->duplicate_of)
		count_as_duplicate(source);
	finish_hash(progress);
	if (progress->is_identified)
		source->content.first_hash = source->origin.source_hash;
	g_ptr_array_unref(progress->parsers);
	g_array_unref(progress->chunks);
	pthread_mutex_destroy(&progress->lock);
}

void rf_source_progress_unref(struct rf_source_progress *progress)
{
	g_atomic_rc_box_release_full(progress, complete);
}

void rf_source_progress_advance(struct rf_source_progress *progress, const char *content, size_t bytes)
{
	int64_t end = progress->offset + (int64_t)bytes;
	GArray *prefix_hashes = progress->task->prefix_hashes;
	while (progress->hash && progress->offset < end) {
		struct rf_prefix_hash *prefix_hash =
			prefix_hashes && progress->prefix_hashes_done < prefix_hashes->len
				? &g_array_index(prefix_hashes, struct rf_prefix_hash, progress->prefix_hashes_done)
				: NULL;
		int64_t checkpoint = progress->checkpoints_done < RF_CONTENT_CHECKPOINTS
					     ? RF_CHECKPOINT_BYTES(progress->checkpoints_done)
					     : INT64_MAX;
		int64_t stop = MIN(MIN(end, checkpoint), prefix_hash ? prefix_hash->bytes : end);
		XXH3_64bits_update(progress->hash, content, (size_t)(stop - progress->offset));
		content += stop - progress->offset;
		progress->offset = stop;
		if (stop == checkpoint)
			progress->task->source->content.checkpoints[progress->checkpoints_done++] =
				XXH3_64bits_digest(progress->hash);
		if (prefix_hash && stop == prefix_hash->bytes) {
			prefix_hash->hash = XXH3_64bits_digest(progress->hash);
			progress->prefix_hashes_done++;
		}
	}
	progress->offset = end;
}

void rf_source_progress_identify(struct rf_source_progress *progress, struct rf_str digest)
{
	rf_source_progress_advance(progress, digest.ptr, digest.len);
	finish_hash(progress);
	progress->offset = 0;
}

void rf_source_progress_add(struct rf_source_progress *progress, const struct rf_chunk_parser *parsed)
{
	pthread_mutex_lock(&progress->lock);
	g_array_append_val(progress->chunks, parsed->counts);
	for (guint i = 0; i < parsed->days->len; i++) {
		const struct rf_source_day *day = &g_array_index(parsed->days, struct rf_source_day, i);
		struct rf_source_day *sum = rf_day_entry(progress->task->source->days, day->day);
		sum->requests += day->requests;
		sum->unreadable += day->unreadable;
		sum->refused += day->refused;
		progress->task->source->refused += day->refused;
	}
	pthread_mutex_unlock(&progress->lock);
}

void rf_source_progress_note_fields(struct rf_source_progress *progress, struct rf_later_fields *later)
{
	if (!later)
		return;
	pthread_mutex_lock(&progress->lock);
	struct rf_later_fields *kept = progress->task->later_fields;
	bool replaces = !kept || later->offset > kept->offset;
	progress->task->later_fields = replaces ? later : kept;
	pthread_mutex_unlock(&progress->lock);
	rf_later_fields_free(replaces ? kept : later);
}
