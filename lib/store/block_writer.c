#include "store/block_writer.h"

#include "store/database.h"
#include "trace/summary.h"

#include <pthread.h>

struct rf_depositor {
	rf_store *store;
	rf_names *names[RF_FIELD_COUNT];
	rf_encoder **encoders; /* by worker; each is made on first use */
	unsigned threads;
	bool begun;
	size_t budget_bytes;
	struct rf_segments segments; /* with the columns that the search reads */

	pthread_mutex_t lock; /* of the store, and what follows */
	GHashTable *blocks; /* by source, an array of struct rf_stored_block */
	struct rf_tally segment_of; /* by the id of a block that it wrote, one more than its segment */
	GError *error;
};

rf_depositor *rf_depositor_new(rf_store *store, struct rf_resources resources)
{
	rf_depositor *depositor = g_new0(rf_depositor, 1);
	depositor->store = store;
	depositor->threads = resources.threads;
	depositor->encoders = g_new0(rf_encoder *, resources.threads);
	depositor->budget_bytes = (size_t)resources.memory_bytes / 100 * RF_SEGMENTS_PERCENT;
	rf_segments_init(&depositor->segments, depositor->budget_bytes);
	depositor->blocks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	pthread_mutex_init(&depositor->lock, NULL);
	rf_field_names_init(depositor->names);
	return depositor;
}

void rf_depositor_free(rf_depositor *depositor)
{
	if (!depositor)
		return;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(depositor->names[field]);
	for (unsigned worker = 0; worker < depositor->threads; worker++)
		rf_encoder_free(depositor->encoders[worker]);
	g_free((void *)depositor->encoders);
	pthread_mutex_destroy(&depositor->lock);
	g_hash_table_unref(depositor->blocks);
	rf_segments_clear(&depositor->segments);
	rf_tally_clear(&depositor->segment_of);
	g_clear_error(&depositor->error);
	g_free(depositor);
}

static bool begin(void *context, rf_names *names[RF_FIELD_COUNT], GError **error)
{
	rf_depositor *depositor = context;
	memcpy((void *)names, (const void *)depositor->names, sizeof(depositor->names));
	g_hash_table_remove_all(depositor->blocks);
	rf_segments_clear(&depositor->segments);
	rf_segments_init(&depositor->segments, depositor->budget_bytes);
	rf_tally_clear(&depositor->segment_of);
	const char *sql = depositor->begun ? "ROLLBACK TO depositor" : "SAVEPOINT depositor";
	depositor->begun = true;
	return rf_store_execute(depositor->store, sql, error);
}

static void remember(rf_depositor *depositor, const struct rf_source *source, struct rf_stored_block entry)
{
	GArray *blocks = g_hash_table_lookup(depositor->blocks, source);
	if (!blocks) {
		blocks = g_array_new(false, false, sizeof(entry));
		g_hash_table_insert(depositor->blocks, (void *)source, blocks);
	}
	g_array_append_val(blocks, entry);
}

/* With no origin, it stays out of the search until rf_depositor_compare(). */
static size_t keep_compared(rf_depositor *depositor, const struct rf_block *block, rf_fields further)
{
	struct rf_block compared = rf_block_filled(block, RF_REQUIRED_FIELDS | RF_DUPLICATE_FIELDS | further);
	return rf_segments_add(&depositor->segments, &compared, (struct rf_origin){ 0 });
}

static bool deliver(void *context, const struct rf_delivery *delivery)
{
	rf_depositor *depositor = context;
	rf_encoder **encoder = &depositor->encoders[delivery->worker];
	if (!*encoder)
		*encoder = rf_encoder_new();
	struct rf_str bytes = rf_encode(*encoder, delivery->block, depositor->names, delivery->witnesses);
	struct rf_stored_block entry = { .offset_bytes = (int64_t)delivery->origin.offset,
					 .unfinished = delivery->unfinished };
	rf_describe_block(&entry, delivery->block);
	size_t segment = keep_compared(depositor, delivery->block, 0);

	pthread_mutex_lock(&depositor->lock);
	/* A failure may have ended the transaction, so nothing may be written after one. */
	bool written = !depositor->error && rf_store_add_data(depositor->store, bytes, &entry, &depositor->error);
	if (written) {
		remember(depositor, delivery->origin.source, entry);
		rf_tally_add(&depositor->segment_of, entry.id, (int64_t)segment + 1);
	}
	pthread_mutex_unlock(&depositor->lock);
	return written;
}

struct rf_log_sink rf_depositor_sink(rf_depositor *depositor)
{
	return (struct rf_log_sink){ .begin = begin, .deliver = deliver, .context = depositor };
}

bool rf_depositor_check(const rf_depositor *depositor, GError **error)
{
	return !depositor->error || rf_fail(error, "%s", depositor->error->message);
}

bool rf_depositor_index(rf_depositor *depositor, const struct rf_source *source, int64_t record_id, int64_t *added,
			GError **error)
{
	const GArray *blocks = g_hash_table_lookup(depositor->blocks, source);
	for (guint index = 0; blocks && index < blocks->len; index++) {
		struct rf_stored_block entry = g_array_index(blocks, struct rf_stored_block, index);
		entry.source = record_id;
		*added += entry.requests;
		if (!rf_store_put_block(depositor->store, &entry, error))
			return false;
	}
	return true;
}

bool rf_depositor_wrote(const rf_depositor *depositor, int64_t block_id)
{
	return rf_tally_get(&depositor->segment_of, block_id);
}

size_t rf_depositor_compare(rf_depositor *depositor, int64_t block_id, struct rf_decoded *decoded,
			    struct rf_origin origin)
{
	if (decoded)
		rf_decoded_intern(decoded, RF_FIELD_CALLER, depositor->names[RF_FIELD_CALLER]);
	size_t segment = decoded ? keep_compared(depositor, &decoded->block, RF_WITH(CALL))
				 : (size_t)rf_tally_get(&depositor->segment_of, block_id) - 1;
	g_array_index(depositor->segments.list, struct rf_segment, segment).origin = origin;
	return segment;
}

const struct rf_segments *rf_depositor_segments(const rf_depositor *depositor)
{
	return &depositor->segments;
}
