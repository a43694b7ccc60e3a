/* Splits an ingest's files into batches, and commits each as one transaction. ingest_batch.c does a batch's work. */
#include "store/ingest.h"
#include "log/format/roles.h"
#include "log/text/amounts.h"

#include "store/database.h"
#include "store/internal.h"

/* The size of the files in one batch. It also bounds the memory for names, since each batch has new dictionaries. */
#define BATCH_BYTES (INT64_C(128) << 20)

/* The state of an ingest. It outlives a snapshot of the files, since a rotation can make the reading start again. */
struct ingestion {
	const struct rf_ingest_request *request;
	rf_store *store;
	rf_ingested *committed;
	GHashTable *committed_files; /* by identity_of() */
	int64_t bytes_before, total_bytes; /* for progress */
};

static rf_ingested *ingested_new(void)
{
	rf_ingested *ingested = g_new(rf_ingested, 1);
	*ingested = (rf_ingested){ g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free),
				   g_array_new(false, true, sizeof(struct rf_ingest_outcome)), rf_undecided_list_new(),
				   g_ptr_array_new_with_free_func(g_free) };
	return ingested;
}

void rf_ingested_free(rf_ingested *ingested)
{
	if (!ingested)
		return;
	g_ptr_array_unref(ingested->sources);
	g_array_unref(ingested->outcomes);
	g_array_unref(ingested->undecided);
	g_ptr_array_unref(ingested->gone);
	g_free(ingested);
}

/* Adds a batch's results to `all`, which has the batch's sources already. */
static void add_committed(rf_ingested *all, rf_ingested *batch)
{
	g_array_append_vals(all->outcomes, batch->outcomes->data, batch->outcomes->len);
	rf_undecided_list_add(all->undecided, batch->undecided);
	all->stored_copies += batch->stored_copies;
	all->orphans = batch->orphans.requests ? batch->orphans : all->orphans;
}

/* Returns a key for the file that survives a rename. A pipe has no inode, so its path is used. */
static char *identity_of(const struct rf_log_file *file)
{
	return file->inode ? g_strdup_printf("%ju:%ju", (uintmax_t)file->device, (uintmax_t)file->inode)
			   : g_strconcat("pipe:", file->path, NULL);
}

static bool is_store_or_journal(const char *path)
{
	if (!g_str_has_suffix(path, "-journal"))
		return rf_is_store(path);
	g_autofree char *store = g_strndup(path, strlen(path) - strlen("-journal"));
	return rf_is_store(store);
}

/*
 * Leaves out the files that are committed already, and any store that lies among the logs. Call it outside any
 * transaction: it opens and closes each file, and closing the store's file would drop SQLite's locks.
 */
static GPtrArray *choose_logs(const struct ingestion *ingestion, const GPtrArray *files, GError **error)
{
	g_autoptr(GPtrArray) logs = g_ptr_array_new();
	for (guint index = 0; index < files->len; index++) {
		struct rf_log_file *file = files->pdata[index];
		g_autofree char *identity = identity_of(file);
		bool is_store = is_store_or_journal(file->path);
		if (is_store && !file->in_folder) {
			rf_fail_at(error, file->path, 0,
				   "this is a store, not a log (name the logs, and the store with --db)");
			return NULL;
		}
		if (!is_store && !g_hash_table_contains(ingestion->committed_files, identity))
			g_ptr_array_add(logs, file);
	}
	if (logs->len > 0 || ingestion->committed->sources->len > 0)
		return g_steal_pointer(&logs);
	rf_fail_at(error, ingestion->request->paths[0], 0,
		   "there is no log here (name the files, or the folder that holds them)");
	return NULL;
}

static void show_progress(void *context, int64_t done_bytes, int64_t total_bytes)
{
	const struct ingestion *ingestion = context;
	ingestion->request->progress(ingestion->request->progress_context, ingestion->bytes_before + done_bytes,
				     total_bytes == RF_ABSENT ? RF_ABSENT : ingestion->total_bytes);
}

/* Cached tokens, max_tokens and headers may well be absent from an hour's logs. A --field has its own check. */
static bool require_amounts(const GPtrArray *sources, const rf_log_settings *settings, GError **error)
{
	for (const char *const *name = rf_log_settings_named_amounts(settings); *name; name++) {
		enum rf_amount_kind kind = rf_amount_kind_of(*name);
		bool is_missing = (kind == RF_AMOUNT_OWN || kind == RF_AMOUNT_TOKENS || kind == RF_AMOUNT_PRICE) &&
				  !rf_value_of_role(rf_log_settings_get(settings, "fields"), *name);
		for (guint i = 0; is_missing && i < sources->len; i++)
			is_missing = !rf_source_has_amount(sources->pdata[i], *name);
		if (is_missing)
			return rf_fail_for_amount(sources, *name, error);
	}
	return true;
}

/* Empty logs are no mistake if the store has requests already: they were rotated a moment ago. */
static bool are_just_rotated(const struct ingestion *ingestion, const GPtrArray *sources)
{
	for (guint index = 0; index < sources->len; index++)
		if (((const struct rf_source *)sources->pdata[index])->content.bytes > 0)
			return false;
	struct rf_stored_totals held;
	return sources->len > 0 && rf_store_totals(ingestion->store, &held, NULL) && held.requests > 0;
}

static bool commit_batch(struct ingestion *ingestion, const GPtrArray *files, bool is_last, GError **error)
{
	struct rf_ingest_request request = *ingestion->request;
	request.progress = request.progress ? show_progress : NULL;
	request.progress_context = ingestion;
	g_autoptr(rf_ingested) batch = ingested_new();
	GPtrArray *sources = ingestion->committed->sources;
	guint sources_before = sources->len;
	bool done = rf_store_begin(ingestion->store, error) &&
		    rf_ingest_batch(ingestion->store, &request, files, batch, error);
	g_ptr_array_extend(sources, batch->sources, NULL, NULL);
	g_ptr_array_set_free_func(batch->sources, NULL);
	if (!done ||
	    (is_last && !are_just_rotated(ingestion, sources) &&
	     (!rf_log_require_requests(sources, error) || !require_amounts(sources, request.settings, error))) ||
	    !rf_store_commit(ingestion->store, error)) {
		rf_store_execute(ingestion->store, "ROLLBACK", NULL);
		g_ptr_array_set_size(sources, (int)sources_before);
		return false;
	}
	add_committed(ingestion->committed, batch);
	for (guint index = 0; index < files->len; index++)
		g_hash_table_add(ingestion->committed_files, identity_of(files->pdata[index]));
	return true;
}

static int64_t size_of(const struct rf_log_file *file)
{
	return MAX(file->size_bytes, 0);
}

static bool ingest_snapshot(void *context, const GPtrArray *files, GError **error)
{
	struct ingestion *ingestion = context;
	const struct rf_ingest_request *request = ingestion->request;
	g_autoptr(GPtrArray) logs = choose_logs(ingestion, files, error);
	if (logs && !ingestion->store)
		ingestion->store = rf_store_open(request->store_path, RF_STORE_CREATE, request->wait_us, error);
	if (!logs || !ingestion->store)
		return false;
	ingestion->total_bytes = ingestion->bytes_before;
	for (guint index = 0; index < logs->len; index++)
		ingestion->total_bytes += size_of(logs->pdata[index]);

	for (guint next = 0; next < logs->len;) {
		g_autoptr(GPtrArray) batch = g_ptr_array_new();
		int64_t bytes = 0;
		/* A compressed file keeps only one thread busy. */
		for (; next < logs->len && (bytes < BATCH_BYTES || batch->len < 2 * request->resources.threads);
		     next++) {
			g_ptr_array_add(batch, logs->pdata[next]);
			bytes += size_of(logs->pdata[next]);
		}
		if (!commit_batch(ingestion, batch, next == logs->len, error))
			return false;
		ingestion->bytes_before += bytes;
	}
	return true;
}

/* The shell may have listed access.log.1 just before it was compressed. The next ingest finds it by its new name. */
static bool was_rotated_away(const char *const *paths, const char *path)
{
	if (g_str_equal(path, "-") || g_file_test(path, G_FILE_TEST_EXISTS))
		return false;
	for (; *paths; paths++)
		if (g_file_test(*paths, G_FILE_TEST_IS_REGULAR) && rf_is_same_log(*paths, path))
			return true;
	return false;
}

static bool ingest_paths(struct ingestion *ingestion, const char *const *paths, GError **error)
{
	g_autoptr(GError) cause = NULL;
	if (rf_log_with_snapshot(paths, ingest_snapshot, ingestion, &cause))
		return true;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	for (const char *const *path = paths; *path; path++)
		if (cause->code != RF_ERROR_CHANGED || !was_rotated_away(paths, *path))
			g_strv_builder_add(builder, *path);
		else
			g_ptr_array_add(ingestion->committed->gone, g_strdup(*path));
	g_auto(GStrv) present = g_strv_builder_end(builder);
	if (g_strv_length(present) < g_strv_length((char **)paths))
		return ingest_paths(ingestion, (const char *const *)present, error);
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

rf_ingested *rf_store_ingest(const struct rf_ingest_request *request, GError **error)
{
	g_autoptr(rf_ingested) ingested = ingested_new();
	g_autoptr(GHashTable) committed_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct ingestion ingestion = { request, NULL, ingested, committed_files };
	bool done = ingest_paths(&ingestion, request->paths, error) &&
		    rf_store_totals(ingestion.store, &ingested->held, error);
	if (!done && ingestion.store)
		rf_store_remove_if_unused(ingestion.store);
	rf_store_free(ingestion.store);
	return done ? g_steal_pointer(&ingested) : NULL;
}
