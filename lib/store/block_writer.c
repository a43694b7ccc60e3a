/* Encodes the log reader's blocks in parallel, and writes them to the store one at a time, under a lock. */
#include "store/block_writer.h"

#include "store/census.h"
#include "store/database.h"
#include "trace/summary.h"

#include <pthread.h>

#define BLOCKS_A_FLUSH 64

struct rf_block_writer {
	rf_store *store;
	rf_names *names[RF_FIELD_COUNT];
	rf_encoder **encoders; /* by worker; each is made on first use */
	unsigned threads;
	bool begun;
	size_t budget_bytes;
	struct rf_segments segments; /* each block's columns for the search for copies, and for the census */

	pthread_mutex_t lock; /* guards the store, and the members below */
	GHashTable *blocks; /* by source, an array of struct rf_stored_block */
	GHashTable *takers; /* by source, its rf_census_taker */
	struct rf_tally segment_of; /* by the id of a written block, one more than its segment */
	GError *error;
};

rf_block_writer *rf_block_writer_new(rf_store *store, struct rf_resources resources)
{
	rf_block_writer *writer = g_new0(rf_block_writer, 1);
	writer->store = store;
	writer->threads = resources.threads;
	writer->encoders = g_new0(rf_encoder *, resources.threads);
	writer->budget_bytes = (size_t)resources.memory_bytes / 100 * RF_SEGMENTS_PERCENT;
	rf_segments_init(&writer->segments, writer->budget_bytes);
	writer->blocks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	writer->takers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)rf_census_taker_free);
	pthread_mutex_init(&writer->lock, NULL);
	rf_field_names_init(writer->names);
	return writer;
}

void rf_block_writer_free(rf_block_writer *writer)
{
	if (!writer)
		return;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(writer->names[field]);
	for (unsigned worker = 0; worker < writer->threads; worker++)
		rf_encoder_free(writer->encoders[worker]);
	g_free((void *)writer->encoders);
	pthread_mutex_destroy(&writer->lock);
	g_hash_table_unref(writer->blocks);
	g_hash_table_unref(writer->takers);
	rf_segments_clear(&writer->segments);
	rf_tally_clear(&writer->segment_of);
	g_clear_error(&writer->error);
	g_free(writer);
}

/* The reader calls this again if it starts over, and the blocks written so far are then undone. */
static bool begin(void *context, rf_names *names[RF_FIELD_COUNT], GError **error)
{
	rf_block_writer *writer = context;
	memcpy((void *)names, (const void *)writer->names, sizeof(writer->names));
	g_hash_table_remove_all(writer->blocks);
	g_hash_table_remove_all(writer->takers);
	rf_segments_clear(&writer->segments);
	rf_segments_init(&writer->segments, writer->budget_bytes);
	rf_tally_clear(&writer->segment_of);
	const char *sql = writer->begun ? "ROLLBACK TO block_writer" : "SAVEPOINT block_writer";
	writer->begun = true;
	return rf_store_execute(writer->store, sql, error);
}

static void add_to_source(rf_block_writer *writer, const struct rf_source *source, struct rf_stored_block entry)
{
	GArray *blocks = g_hash_table_lookup(writer->blocks, source);
	if (!blocks) {
		blocks = g_array_new(false, false, sizeof(entry));
		g_hash_table_insert(writer->blocks, (void *)source, blocks);
		g_hash_table_insert(writer->takers, (void *)source, rf_census_taker_new());
	}
	g_array_append_val(blocks, entry);
}

/* The new segment has no origin, so the search ignores it until rf_block_writer_add_to_search(). */
static size_t keep_search_columns(rf_block_writer *writer, const struct rf_block *block, rf_fields extra_fields)
{
	struct rf_block compared =
		rf_block_nonempty_columns(block, RF_REQUIRED_FIELDS | RF_DUPLICATE_FIELDS | extra_fields);
	return rf_segments_add(&writer->segments, &compared, (struct rf_origin){ 0 });
}

static bool deliver(void *context, const struct rf_delivery *delivery)
{
	rf_block_writer *writer = context;
	rf_encoder **encoder = &writer->encoders[delivery->worker];
	if (!*encoder)
		*encoder = rf_encoder_new();
	struct rf_str bytes = rf_encode(*encoder, delivery->block, writer->names, delivery->identity_samples);
	struct rf_stored_block entry = { .offset_bytes = (int64_t)delivery->origin.offset,
					 .unfinished = delivery->unfinished };
	rf_stored_block_measure(&entry, delivery->block);
	size_t segment = keep_search_columns(writer, delivery->block, RF_WITH(TIER) | RF_WITH(ORG));

	pthread_mutex_lock(&writer->lock);
	/* A failure may have ended the transaction, so nothing may be written after one. */
	bool written = !writer->error && rf_store_add_data(writer->store, bytes, &entry, &writer->error);
	if (written) {
		add_to_source(writer, delivery->origin.source, entry);
		rf_tally_add(&writer->segment_of, entry.id, (int64_t)segment + 1);
		if (segment % BLOCKS_A_FLUSH == BLOCKS_A_FLUSH - 1)
			rf_store_start_flush(writer->store);
	}
	rf_census_taker *taker = g_hash_table_lookup(writer->takers, delivery->origin.source);
	pthread_mutex_unlock(&writer->lock);
	if (written)
		rf_census_take(taker, delivery->block, delivery->identity_samples, segment, &entry, bytes.len);
	return written;
}

struct rf_log_sink rf_block_writer_sink(rf_block_writer *writer)
{
	return (struct rf_log_sink){ .begin = begin, .deliver = deliver, .context = writer };
}

bool rf_block_writer_check(const rf_block_writer *writer, GError **error)
{
	return !writer->error || rf_fail(error, "%s", writer->error->message);
}

bool rf_block_writer_index(rf_block_writer *writer, const struct rf_source *source, int64_t record_id, int64_t *added,
			   GError **error)
{
	const GArray *blocks = g_hash_table_lookup(writer->blocks, source);
	for (guint index = 0; blocks && index < blocks->len; index++) {
		struct rf_stored_block entry = g_array_index(blocks, struct rf_stored_block, index);
		entry.source = record_id;
		*added += entry.requests;
		if (!rf_store_put_block(writer->store, &entry, error))
			return false;
	}
	return true;
}

bool rf_block_writer_save_census(rf_block_writer *writer, const struct rf_source *source, const rf_record *record,
				 GError **error)
{
	rf_census_taker *taker = g_hash_table_lookup(writer->takers, source);
	bool saved = !taker || rf_census_save(taker, writer->store, record, &writer->segments, writer->names, error);
	g_hash_table_remove(writer->takers, source);
	return saved;
}

bool rf_block_writer_wrote(const rf_block_writer *writer, int64_t block_id)
{
	return rf_tally_get(&writer->segment_of, block_id);
}

size_t rf_block_writer_add_to_search(rf_block_writer *writer, int64_t block_id, struct rf_decoded *decoded,
				     struct rf_origin origin)
{
	if (decoded)
		rf_decoded_intern(decoded, RF_FIELD_CALLER, writer->names[RF_FIELD_CALLER]);
	size_t segment = decoded ? keep_search_columns(writer, &decoded->block, RF_WITH(CALL))
				 : (size_t)rf_tally_get(&writer->segment_of, block_id) - 1;
	g_array_index(writer->segments.list, struct rf_segment, segment).origin = origin;
	return segment;
}

const struct rf_segments *rf_block_writer_segments(const rf_block_writer *writer)
{
	return &writer->segments;
}
