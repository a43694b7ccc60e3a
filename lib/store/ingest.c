#include "store/ingest.h"

#include "store/database.h"
#include "store/depositor.h"
#include "store/earlier_copy.h"

/* Of files in one transaction. It also bounds the names held, since each batch starts its dictionaries anew. */
#define BATCH_BYTES (INT64_C(128) << 20)

struct batch {
	rf_store *store;
	const struct rf_ingest_request *request;
	rf_inventory *inventory;
	rf_depositor *depositor;
	GPtrArray *known; /* the records that have requests, as the reader numbers them */
	GHashTable *skipped; /* the other records, by name */
	struct rf_tally *ruled_out; /* ids of records that the files only seem to repeat */
	int64_t last_id;
	int64_t bytes_before, total_bytes; /* for progress */
};

static void show_progress(void *context, int64_t done_bytes, int64_t total_bytes)
{
	const struct batch *batch = context;
	batch->request->progress(batch->request->progress_context, batch->bytes_before + done_bytes,
				 total_bytes == RF_ABSENT ? RF_ABSENT : batch->total_bytes);
}

static GPtrArray *read_files(struct batch *batch, const GPtrArray *files, GError **error)
{
	g_autoptr(GArray) contents = g_array_new(false, false, sizeof(struct rf_content));
	for (guint index = 0; index < batch->inventory->records->len; index++) {
		rf_record *record = batch->inventory->records->pdata[index];
		batch->last_id = MAX(batch->last_id, record->id);
		if (record->source->requests == 0) {
			g_hash_table_insert(batch->skipped, record->source->name, record);
			continue;
		}
		if (batch->ruled_out && rf_tally_get(batch->ruled_out, record->id))
			continue;
		g_ptr_array_add(batch->known, record);
		g_array_append_val(contents, record->source->content);
	}
	struct rf_log_reading reading = {
		.settings = batch->request->settings,
		.fields = RF_ALL_FIELDS,
		.span = RF_ALL_TIME,
		.threads = batch->request->threads,
		.sink = rf_depositor_sink(batch->depositor),
		.identify = true,
		.known = (const void *)contents->data,
		.known_count = contents->len,
		.progress = batch->request->progress ? show_progress : NULL,
		.progress_context = batch,
	};
	if (batch->known->len > 0 && batch->inventory->masked != rf_log_settings_masked(reading.settings)) {
		rf_fail_at(
			error, rf_store_path(batch->store), 0,
			"its callers are %s, and a mixture would count each twice (%s --mask-callers, or ingest into a "
			"new store)",
			batch->inventory->masked ? "masked" : "not masked",
			batch->inventory->masked ? "add" : "leave out");
		return NULL;
	}
	g_autoptr(GPtrArray) sources = rf_log_read(files, &reading, error);
	if (rf_depositor_check(batch->depositor, NULL))
		return g_steal_pointer(&sources);
	g_clear_error(error);
	rf_depositor_check(batch->depositor, error);
	return NULL;
}

/* The grown log takes over the record and the blocks of its shorter self, but for a half-written last line. */
static bool continue_record(struct batch *batch, rf_record *grown, int64_t *added, GError **error)
{
	const rf_record *record = batch->known->pdata[grown->source->known];
	if (!rf_record_continues(record, grown, rf_store_path(batch->store), error))
		return false;
	grown->id = record->id;
	grown->kept = record->kept;
	for (guint index = 0; index < batch->inventory->blocks->len; index++) {
		const struct rf_stored_block *block =
			&g_array_index(batch->inventory->blocks, struct rf_stored_block, index);
		if (block->source != record->id || !block->unfinished)
			continue;
		*added -= block->requests;
		if (!rf_store_drop_block(batch->store, block, error))
			return false;
	}
	return true;
}

static bool put_source(struct batch *batch, rf_record *record, int64_t *added, GError **error)
{
	if (record->source->known < 0)
		record->id = ++batch->last_id;
	else if (!continue_record(batch, record, added, error))
		return false;
	if (!rf_depositor_index(batch->depositor, record->source, record->id, added, error))
		return false;
	record->kept += *added;
	return rf_store_put_record(batch->store, record, error);
}

static bool settle_source(struct batch *batch, struct rf_source *source, int64_t *added, GError **error)
{
	/* A file with no request is known only by its name, until a file of that name is met again. */
	g_autofree char *name = rf_record_name(source->name, rf_log_settings_masked(batch->request->settings));
	const rf_record *skipped = g_hash_table_lookup(batch->skipped, name);
	if (skipped && !rf_store_drop_record(batch->store, skipped, error))
		return false;
	if (source->duplicate_of) {
		const rf_record *known = source->known < 0 ? NULL : batch->known->pdata[source->known];
		return !known || rf_record_honours(known, batch->request->settings, rf_store_path(batch->store), error);
	}
	g_autoptr(rf_record) record = rf_record_new(source, batch->request->settings);
	bool settled = put_source(batch, record, added, error);
	record->source = NULL;
	return settled;
}

static bool ingest_batch(struct batch batch, const GPtrArray *files, rf_ingested *ingested, GError **error);

/* NULL for a pipe or a member of an archive, which cannot be read again by itself. */
static struct rf_log_file *file_of(const GPtrArray *files, const struct rf_source *source)
{
	for (guint index = 0; index < files->len; index++) {
		struct rf_log_file *file = files->pdata[index];
		if (file->size_bytes != RF_ABSENT && g_str_equal(file->path, source->name) &&
		    !g_str_equal(file->path, "-"))
			return file;
	}
	return NULL;
}

/* If the source at `index` only seemed to be an earlier copy of a known log, ingests it after all. */
static bool review_copy(struct batch batch, const GPtrArray *files, rf_ingested *ingested, guint index, GError **error)
{
	const struct rf_source *source = ingested->sources->pdata[index];
	const rf_record *record = source->duplicate_of && source->known >= 0 ? batch.known->pdata[source->known] : NULL;
	struct rf_log_file *file =
		record && source->content.bytes < record->source->content.bytes ? file_of(files, source) : NULL;
	bool is_copy = true;
	if (file && !rf_check_earlier_copy(batch.store, record, file, batch.request->settings, &is_copy, error))
		return false;
	if (is_copy)
		return true;

	g_auto(rf_tally) ruled_out = { 0 };
	if (batch.ruled_out)
		rf_tally_merge(&ruled_out, batch.ruled_out);
	rf_tally_add(&ruled_out, record->id, 1);
	batch.ruled_out = &ruled_out;
	g_autoptr(GPtrArray) alone = g_ptr_array_new();
	g_ptr_array_add(alone, file);
	if (!ingest_batch(batch, alone, ingested, error))
		return false;
	/* The new verdict came last, and takes the place of the old. */
	g_ptr_array_remove_index_fast(ingested->sources, index);
	g_array_remove_index_fast(ingested->added, index);
	return true;
}

static bool ingest_batch(struct batch batch, const GPtrArray *files, rf_ingested *ingested, GError **error)
{
	g_autoptr(rf_inventory) inventory = batch.inventory = rf_inventory_read(batch.store, error);
	g_autoptr(rf_depositor) depositor = rf_depositor_new(batch.store, batch.request->threads);
	g_autoptr(GPtrArray) known = g_ptr_array_new();
	g_autoptr(GHashTable) skipped = g_hash_table_new(g_str_hash, g_str_equal);
	batch.depositor = depositor;
	batch.known = known;
	batch.skipped = skipped;
	GPtrArray *sources = inventory ? read_files(&batch, files, error) : NULL;
	if (!sources)
		return false;
	guint first = ingested->sources->len;
	g_ptr_array_extend_and_steal(ingested->sources, sources);
	g_array_set_size(ingested->added, ingested->sources->len);
	for (guint index = first; index < ingested->sources->len; index++)
		if (!settle_source(&batch, ingested->sources->pdata[index],
				   &g_array_index(ingested->added, int64_t, index), error))
			return false;
	for (guint index = first; index < ingested->sources->len; index++)
		if (!review_copy(batch, files, ingested, index, error))
			return false;
	return true;
}

static int64_t size_of(const struct rf_log_file *file)
{
	return MAX(file->size_bytes, 0);
}

static rf_ingested *ingest_batches(rf_store *store, const struct rf_ingest_request *request, GError **error)
{
	g_autoptr(rf_ingested) ingested = g_new(rf_ingested, 1);
	ingested->sources = g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free);
	ingested->added = g_array_new(false, true, sizeof(int64_t));
	struct batch batch = { .store = store, .request = request };
	for (guint index = 0; index < request->files->len; index++)
		batch.total_bytes += size_of(request->files->pdata[index]);

	for (guint next = 0; next < request->files->len;) {
		g_autoptr(GPtrArray) files = g_ptr_array_new();
		int64_t bytes = 0;
		/* A compressed file keeps only one thread busy. */
		for (; next < request->files->len && (bytes < BATCH_BYTES || files->len < 2 * request->threads);
		     next++) {
			g_ptr_array_add(files, request->files->pdata[next]);
			bytes += size_of(request->files->pdata[next]);
		}
		if (!rf_store_begin(store, error) || !ingest_batch(batch, files, ingested, error))
			return NULL; // NOLINT(clang-analyzer-unix.Malloc): it does not see g_autoptr
		if (next == request->files->len && !rf_log_require_requests(ingested->sources, error))
			return NULL;
		if (!rf_store_commit(store, error))
			return NULL;
		batch.bytes_before += bytes;
	}
	return g_steal_pointer(&ingested);
}

rf_ingested *rf_store_ingest(rf_store *store, const struct rf_ingest_request *request, GError **error)
{
	rf_ingested *ingested = ingest_batches(store, request, error);
	if (!ingested)
		rf_store_abandon(store);
	return ingested;
}

void rf_ingested_free(rf_ingested *ingested)
{
	if (!ingested)
		return;
	g_ptr_array_unref(ingested->sources);
	g_array_unref(ingested->added);
	g_free(ingested);
}
