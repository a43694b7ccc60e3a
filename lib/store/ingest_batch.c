/*
 * One transaction of an ingest: it reads some files, stores what is new in them, and drops the requests that the store
 * then holds twice. A record is the store's entry for one log.
 */
#include "log/read/counts.h"
#include "store/copies.h"
#include "store/database.h"
#include "store/internal.h"

/* What the store held of a source before this batch. */
struct source_state {
	int64_t record_id; /* 0 if this batch wrote no record of it */
	int64_t kept_before;
};

struct batch {
	rf_store *store;
	const struct rf_ingest_request *request;
	const GPtrArray *files;
	const struct rf_tally *ruled_out; /* ids of records that the files were wrongly taken to be copies of */
	rf_inventory *inventory;
	rf_block_writer *writer;
	GPtrArray *known_records; /* indexed by a source's `known` */
	GArray *known; /* the same, as struct rf_known_source */
	GHashTable *skipped; /* the records with no request, by name */
	int64_t last_id;
	GPtrArray *sources;
	struct source_state *states; /* by source */
};

static void batch_clear(struct batch *batch)
{
	rf_inventory_free(batch->inventory);
	rf_block_writer_free(batch->writer);
	g_ptr_array_unref(batch->known_records);
	g_array_unref(batch->known);
	g_hash_table_unref(batch->skipped);
	g_clear_pointer(&batch->sources, g_ptr_array_unref);
	g_free(batch->states);
}

static bool list_known(struct batch *batch, GError **error)
{
	const rf_log_settings *settings = batch->request->settings;
	bool has_requests = false;
	for (guint index = 0; index < batch->inventory->records->len; index++) {
		rf_record *record = batch->inventory->records->pdata[index];
		batch->last_id = MAX(batch->last_id, record->id);
		has_requests |= record->source->requests > 0;
		if (record->source->requests == 0)
			g_hash_table_insert(batch->skipped, record->source->name, record);
		if (record->source->requests == 0 || record->source->content.bytes == 0 ||
		    rf_tally_get(batch->ruled_out, record->id))
			continue;
		/* Reading a log of version 1.0 again gives it signatures, and mends any damage from a rotation. */
		bool gains_signatures =
			!record->source->has_signatures && record->kept > 0 && rf_record_has_settings(record, settings);
		struct rf_known_source known = { record->source,
						 gains_signatures || rf_record_lacks_amounts(record, settings) ||
							 !rf_record_check_settings(record, settings, "", NULL) };
		g_ptr_array_add(batch->known_records, record);
		g_array_append_val(batch->known, known);
	}
	bool masked = batch->inventory->masked;
	return !has_requests || masked == rf_log_settings_masked(settings) ||
	       rf_fail_at(error, rf_store_path(batch->store), 0,
			  "its callers are %s, and a mixture would count each twice (%s --mask-callers, or ingest into "
			  "a new store)",
			  masked ? "masked" : "not masked", masked ? "add" : "leave out");
}

static bool read_files(struct batch *batch, GError **error)
{
	const struct rf_ingest_request *request = batch->request;
	batch->writer = rf_block_writer_new(batch->store, request->resources);
	struct rf_log_read_options reading = {
		.settings = request->settings,
		.fields = RF_ALL_FIELDS & ~RF_WITH(RESOURCE),
		.span = RF_ALL_TIME,
		.threads = request->resources.threads,
		.sink = rf_block_writer_sink(batch->writer),
		.identify = true,
		.known = (const void *)batch->known->data,
		.known_count = batch->known->len,
		.progress = request->progress,
		.progress_context = request->progress_context,
		.memory_bytes = request->resources.memory_bytes,
	};
	batch->sources = rf_log_read(batch->files, &reading, error);
	if (rf_block_writer_check(batch->writer, NULL))
		return batch->sources;
	g_clear_error(error);
	return rf_block_writer_check(batch->writer, error);
}

static bool is_reread(const struct batch *batch, const struct rf_source *source)
{
	return source->known >= 0 && g_array_index(batch->known, struct rf_known_source, source->known).reread;
}

static bool has_other_settings(const struct batch *batch, const struct rf_source *source)
{
	return is_reread(batch, source) &&
	       !rf_record_has_settings(batch->known_records->pdata[source->known], batch->request->settings);
}

static void add_duplicates(struct rf_source *to, const struct rf_source *from)
{
	to->duplicates = from->duplicates;
	for (guint index = 0; index < from->days->len; index++) {
		const struct rf_source_day *counted = &g_array_index(from->days, struct rf_source_day, index);
		struct rf_source_day *day = rf_day_entry(to->days, counted->day);
		day->duplicates = counted->duplicates;
		day->refused_duplicates = counted->refused_duplicates;
	}
}

/* A log that has grown takes over its old record and blocks, except the block of a half-written last line. */
static bool continue_record(struct batch *batch, const rf_record *record, rf_record *grown, GError **error)
{
	if (!rf_record_check_grown(record, grown, rf_store_path(batch->store), error))
		return false;
	grown->kept = record->kept;
	grown->source->has_signatures = record->source->has_signatures;
	g_strfreev(grown->amounts);
	grown->amounts = g_strdupv(record->amounts);
	add_duplicates(grown->source, record->source);
	for (const struct rf_stored_block *block = record->blocks; block < record->blocks + record->block_count;
	     block++) {
		grown->kept -= block->unfinished ? block->requests : 0;
		if (block->unfinished && !rf_store_drop_block(batch->store, block, error))
			return false;
	}
	return true;
}

static bool replace_record(struct batch *batch, const rf_record *record, const rf_record *reread, GError **error)
{
	if (has_other_settings(batch, reread->source) && reread->source->requests < record->source->requests)
		return rf_fail_at(
			error, reread->source->name, 0,
			"these options find %s in it, and the store has read %s (check the options, or ingest the "
			"logs into a new store)",
			rf_counted(reread->source->requests, "request").text,
			rf_count_words(record->source->requests).text);
	for (const struct rf_stored_block *block = record->blocks; block < record->blocks + record->block_count;
	     block++)
		if (!rf_store_drop_block(batch->store, block, error))
			return false;
	return true;
}

static bool put_source(struct batch *batch, rf_record *record, struct source_state *state, GError **error)
{
	const rf_record *known = record->source->known < 0 ? NULL : batch->known_records->pdata[record->source->known];
	*state = (struct source_state){ known ? known->id : ++batch->last_id, known ? known->kept : 0 };
	record->id = state->record_id;
	if (known && !(is_reread(batch, record->source) ? replace_record(batch, known, record, error)
							: continue_record(batch, known, record, error)))
		return false;
	return rf_block_writer_index(batch->writer, record->source, record->id, &record->kept, error) &&
	       rf_store_put_record(batch->store, record, error);
}

static bool store_source(struct batch *batch, struct rf_source *source, struct source_state *state, GError **error)
{
	/* A file with no request is known only by its name, until a file of that name is met again. */
	g_autofree char *name = rf_record_name(source->name, rf_log_settings_masked(batch->request->settings));
	const rf_record *skipped = g_hash_table_lookup(batch->skipped, name);
	if (skipped && !rf_store_drop_record(batch->store, skipped, error))
		return false;
	if (source->duplicate_of) {
		/* A stored log is never replaced with an older, shorter copy of it. */
		const rf_record *known = source->known < 0 ? NULL : batch->known_records->pdata[source->known];
		return !known ||
		       rf_record_check_settings(known, batch->request->settings, rf_store_path(batch->store), error);
	}
	g_autoptr(rf_record) record = rf_record_new(source, batch->request->settings);
	bool stored = put_source(batch, record, state, error);
	record->source = NULL;
	return stored;
}

/* Requests that were pruned from a log are pruned again after the log is reread. */
static bool prune_again(const struct batch *batch, const struct rf_source *source, int64_t *pruned, GError **error)
{
	const rf_record *record = batch->known_records->pdata[source->known];
	int64_t before_us = record->source->last_us + 1;
	for (const struct rf_stored_block *block = record->blocks; block < record->blocks + record->block_count;
	     block++)
		before_us = MIN(before_us, block->first_us);
	return !rf_record_was_pruned(record) ||
	       rf_store_prune_record(batch->store, record->id, before_us, pruned, error);
}

static bool store_sources(struct batch *batch, GError **error)
{
	batch->states = g_new0(struct source_state, batch->sources->len);
	for (guint index = 0; index < batch->sources->len; index++)
		if (!store_source(batch, batch->sources->pdata[index], &batch->states[index], error))
			return false;
	return true;
}

/* A log of version 1.0 may map more fields today, such as its host or its key. */
static bool has_other_fields(const struct batch *batch, const struct rf_source *source)
{
	const rf_record *known = is_reread(batch, source) ? batch->known_records->pdata[source->known] : NULL;
	return known &&
	       !g_strv_equal((const char *const *)known->source->mapping, (const char *const *)source->mapping);
}

static enum rf_ingest_kind kind_of(const struct batch *batch, const struct rf_source *source)
{
	if ((has_other_settings(batch, source) || has_other_fields(batch, source)) && !source->duplicate_of)
		return RF_INGEST_REREAD;
	if (source->known >= 0) {
		const rf_record *known = batch->known_records->pdata[source->known];
		return source->content.bytes > known->source->content.bytes ? RF_INGEST_GROWN : RF_INGEST_KNOWN;
	}
	if (source->requests == 0)
		return RF_INGEST_SKIPPED;
	return rf_unique_requests(source) == 0 ? RF_INGEST_DUPLICATE : RF_INGEST_NEW;
}

/* Other options may give a line another time, so that the copies dropped at the first reading are not found again. */
static bool check_copies_found(const struct batch *batch, const rf_inventory *inventory, const struct rf_source *source,
			       GError **error)
{
	const rf_record *old = batch->known_records->pdata[source->known];
	for (guint index = 0; source->duplicates < old->source->duplicates && index < inventory->records->len;
	     index++) {
		const rf_record *other = inventory->records->pdata[index];
		bool shares_time =
			other->source->first_us <= source->last_us && other->source->last_us >= source->first_us;
		if (other->kept > 0 && shares_time && !rf_record_has_settings(other, batch->request->settings))
			return rf_fail_at(error, source->name, 0,
					  "read with these options, the requests that it shares with %s would count "
					  "twice (ingest both with them, or ingest the logs into a new store)",
					  other->source->name);
	}
	return true;
}

/* Returns a scan of the records that this batch wrote, and of those that overlap them in time. */
static rf_scan *scan_nearby(const struct batch *batch, GError **error)
{
	g_auto(rf_tally) record_ids = { 0 };
	int64_t first_us = INT64_MAX, last_us = INT64_MIN;
	for (guint index = 0; index < batch->sources->len; index++) {
		const struct rf_source *source = batch->sources->pdata[index];
		rf_tally_add(&record_ids, batch->states[index].record_id, 1);
		if (source->requests > 0 && !source->duplicate_of) {
			first_us = MIN(first_us, source->first_us - RF_PAIR_WINDOW_US);
			last_us = MAX(last_us, source->last_us + RF_PAIR_WINDOW_US);
		}
	}
	for (guint index = 0; index < batch->inventory->records->len; index++) {
		const rf_record *record = batch->inventory->records->pdata[index];
		if (record->source->first_us <= last_us && record->source->last_us >= first_us)
			rf_tally_add(&record_ids, record->id, 1);
	}
	return rf_scan_of_records(batch->store, &record_ids, RF_ALL_TIME, error);
}

/* Drops the copies, and gives each source's outcome. */
static bool finish(struct batch *batch, rf_ingested *ingested, GError **error)
{
	g_autoptr(rf_scan) scan = scan_nearby(batch, error);
	g_autoptr(rf_duplicates) found =
		scan ? rf_store_drop_copies(scan, batch->writer, batch->request->resources, error) : NULL;
	if (!found)
		return false;
	rf_undecided_list_add(ingested->undecided, found->undecided);
	ingested->stored_copies += found->count;
	/* A read by a census does not search the source for repeats, so there must be none to find. */
	bool has_repeats = found->count > 0 || found->undecided->len > 0 || found->sources_share_rows;
	for (guint index = 0; index < batch->sources->len; index++) {
		struct rf_source *source = batch->sources->pdata[index];
		const rf_record *record = rf_inventory_record(scan->inventory, batch->states[index].record_id);
		if (record) {
			ingested->stored_copies -= record->source->duplicates - source->duplicates;
			add_duplicates(source, record->source);
		}
		if (record && !has_repeats && !rf_block_writer_save_census(batch->writer, source, record, error))
			return false;
		int64_t pruned = 0;
		if (record && is_reread(batch, source) &&
		    (!check_copies_found(batch, scan->inventory, source, error) ||
		     !prune_again(batch, source, &pruned, error)))
			return false;
		struct rf_ingest_outcome outcome = { kind_of(batch, source),
						     record ? record->kept - pruned - batch->states[index].kept_before
							    : 0 };
		g_array_append_val(ingested->outcomes, outcome);
	}
	g_ptr_array_extend_and_steal(ingested->sources, g_steal_pointer(&batch->sources));
	return true;
}

static bool ingest_files(struct batch batch, rf_ingested *ingested, GError **error);

/* Returns NULL for a member of an archive, which cannot be read again by itself. */
static struct rf_log_file *file_of(const GPtrArray *files, const struct rf_source *source)
{
	for (guint index = 0; index < files->len; index++)
		if (g_str_equal(rf_log_file_name(files->pdata[index]), source->name))
			return files->pdata[index];
	return NULL;
}

/* If the source at `index` only seemed to be an earlier copy of a known log, ingests it after all. */
static bool recheck_earlier_copy(const struct batch *batch, rf_ingested *ingested, guint index, GError **error)
{
	const struct rf_source *source = ingested->sources->pdata[index];
	const rf_record *record =
		source->duplicate_of && source->known >= 0 ? batch->known_records->pdata[source->known] : NULL;
	struct rf_log_file *file =
		record && source->content.bytes < record->source->content.bytes ? file_of(batch->files, source) : NULL;
	bool is_copy = true;
	if (file && !rf_check_earlier_copy(batch->store, record, file, batch->request->settings, &is_copy, error))
		return false;
	if (is_copy)
		return true;

	g_auto(rf_tally) ruled_out = { 0 };
	rf_tally_merge(&ruled_out, batch->ruled_out);
	rf_tally_add(&ruled_out, record->id, 1);
	g_autoptr(GPtrArray) alone = g_ptr_array_new();
	g_ptr_array_add(alone, file);
	if (!ingest_files((struct batch){ batch->store, batch->request, alone, &ruled_out }, ingested, error))
		return false;
	/* The new source and outcome were appended last, and these calls move them over the old ones. */
	g_ptr_array_remove_index_fast(ingested->sources, index);
	g_array_remove_index_fast(ingested->outcomes, index);
	return true;
}

static bool ingest_files(struct batch batch, rf_ingested *ingested, GError **error)
{
	batch.known_records = g_ptr_array_new();
	batch.known = g_array_new(false, false, sizeof(struct rf_known_source));
	batch.skipped = g_hash_table_new(g_str_hash, g_str_equal);
	batch.inventory = rf_inventory_read(batch.store, NULL, error);
	guint first = ingested->sources->len;
	bool done = batch.inventory && rf_store_repair(batch.store, batch.inventory, error) &&
		    list_known(&batch, error) && read_files(&batch, error) && store_sources(&batch, error) &&
		    finish(&batch, ingested, error);
	if (done && batch.inventory->orphans->len > 0)
		ingested->orphans = rf_inventory_orphans(batch.inventory);
	for (guint index = first; done && index < ingested->sources->len; index++)
		done = recheck_earlier_copy(&batch, ingested, index, error);
	batch_clear(&batch);
	return done;
}

bool rf_ingest_batch(rf_store *store, const struct rf_ingest_request *request, const GPtrArray *files,
		     rf_ingested *ingested, GError **error)
{
	return ingest_files((struct batch){ store, request, files, &(struct rf_tally){ 0 } }, ingested, error);
}
