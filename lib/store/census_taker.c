/* Gathers a source's census while its blocks are written, and saves it. census.c reads it. */
#include "store/census.h"

#include "base/embedded.h"
#include "store/codec/layout.h"
#include "store/database.h"
#include "trace/summary.h"

#include <zstd.h>

#define ROWS_PER_FILTER_WORD 32
#define LEAST_REQUESTS RF_BLOCK_ROWS /* fewer are as quickly read */
#define MOST_REQUESTS (INT64_C(1) << 27) /* bounds the taker's memory */
#define LEAST_SIZE_RATIO 16 /* of the blocks to their census, which keeps a store smaller than its gzipped logs */
#define COUNTED_FIELDS (RF_WITH(AMOUNT) - 1)

struct taken_block {
	int64_t id;
	size_t segment, word_count;
	bool is_sparse; /* it has more seconds than rows, so their large tally waits until the census is saved */
	uint64_t filter[];
};

struct rf_census_taker {
	pthread_mutex_t lock;
	struct rf_trace_summary summary;
	GHashTable *blocks; /* struct taken_block, by id */
	GArray *samples; /* struct rf_census_sample, with the callers' numbers */
	size_t stored_bytes;
};

rf_census_taker *rf_census_taker_new(void)
{
	rf_census_taker *taker = g_new0(rf_census_taker, 1);
	pthread_mutex_init(&taker->lock, NULL);
	taker->summary = rf_summary_empty();
	taker->blocks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	taker->samples = g_array_new(false, false, sizeof(struct rf_census_sample));
	return taker;
}

void rf_census_taker_free(rf_census_taker *taker)
{
	pthread_mutex_destroy(&taker->lock);
	rf_tally_clear(&taker->summary.per_second);
	g_hash_table_unref(taker->blocks);
	g_array_unref(taker->samples);
	g_free(taker);
}

static struct taken_block *taken_block_new(const struct rf_block *block, size_t segment,
					   const struct rf_stored_block *entry)
{
	size_t word_count = block->count / ROWS_PER_FILTER_WORD + 1;
	struct taken_block *taken = g_malloc0(sizeof(*taken) + word_count * sizeof(*taken->filter));
	*taken = (struct taken_block){ entry->id, segment, word_count,
				       (entry->last_us - entry->first_us) / RF_SECOND_US > entry->requests };
	for (size_t row = 0, word; row < block->count; row++) {
		uint64_t bits = rf_census_filter_bits(block->callers[row], word_count, &word);
		taken->filter[word] |= bits;
	}
	return taken;
}

void rf_census_take(rf_census_taker *taker, const struct rf_block *block, struct rf_identity_samples samples,
		    size_t segment, const struct rf_stored_block *entry, size_t stored_bytes)
{
	struct rf_block counted = rf_block_nonempty_columns(block, COUNTED_FIELDS & ~RF_WITH(EXCLUDED));
	g_autofree struct taken_block *taken = taken_block_new(block, segment, entry);
	rf_summary_add(&taker->summary, &counted, (struct rf_origin){ 0 }, !taken->is_sparse, &taker->lock);
	pthread_mutex_lock(&taker->lock);
	if (taker->summary.requests <= MOST_REQUESTS) {
		taker->stored_bytes += stored_bytes;
		int64_t *id = &taken->id;
		g_hash_table_replace(taker->blocks, id, g_steal_pointer(&taken));
		for (size_t index = 0; index < samples.count; index++) {
			struct rf_identity_sample identity = samples.items[index];
			struct rf_census_sample sample = { identity, block->callers[identity.row],
							   (int32_t)rf_floor_div(block->arrival_us[identity.row],
										 RF_DAY_US) };
			g_array_append_val(taker->samples, sample);
		}
	}
	pthread_mutex_unlock(&taker->lock);
}

static void put_number(GString *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_string_append_c(out, (char)(number | 0x80));
	g_string_append_c(out, (char)number);
}

static void put_bytes(GString *out, const void *bytes, size_t count)
{
	put_number(out, count);
	g_string_append_len(out, bytes, (gssize)count);
}

static void count_sparse_seconds(const GPtrArray *blocks, const struct rf_segments *segments,
				 struct rf_tally *per_second)
{
	g_autofree void *buffer = g_malloc(rf_columns_bytes(RF_WITH(ARRIVAL), RF_BLOCK_ROWS));
	for (guint index = 0; index < blocks->len; index++) {
		const struct taken_block *taken = blocks->pdata[index];
		if (!taken->is_sparse)
			continue;
		struct rf_block block = rf_segment_read(segments, taken->segment, RF_WITH(ARRIVAL), buffer);
		for (size_t row = 0; row < block.count; row++)
			rf_tally_add(per_second, rf_floor_div(block.arrival_us[row], RF_SECOND_US), 1);
	}
}

struct seconds {
	GString *out;
	int64_t previous;
};

static void put_second(void *context, struct rf_tally_entry second)
{
	struct seconds *seconds = context;
	put_number(seconds->out, (uint64_t)(second.key - seconds->previous));
	put_number(seconds->out, (uint64_t)second.sum);
	seconds->previous = second.key;
}

static void put_summary(GString *out, const struct rf_trace_summary *summary)
{
	uint8_t sections[G_N_ELEMENTS(rf_section_kinds)];
	size_t count = 0;
	for (size_t index = 0; index < G_N_ELEMENTS(rf_section_kinds); index++)
		if (summary->fields & RF_FIELD_BIT(rf_section_kinds[index].field))
			sections[count++] = rf_section_kinds[index].number;
	put_bytes(out, sections, count);
	put_number(out, (uint64_t)summary->opaque_calls);
	put_number(out, (uint64_t)summary->opaque_refusals);
	rf_tally_each(&summary->per_second, put_second,
		      &(struct seconds){ out, rf_floor_div(summary->first_us, RF_SECOND_US) });
}

struct taken_caller {
	uint32_t requests, tier, org;
	uint32_t place; /* in the census's list */
	bool is_mixed;
};

static void note_name(struct taken_caller *caller, uint32_t *known, uint32_t name)
{
	caller->is_mixed |= *known && name && *known != name;
	*known = name ? name : *known;
}

static struct taken_caller *count_callers(const GPtrArray *blocks, const struct rf_segments *segments, uint32_t count)
{
	const rf_fields fields = RF_WITH(CALLER) | RF_WITH(TIER) | RF_WITH(ORG);
	g_autofree void *buffer = g_malloc(rf_columns_bytes(fields, RF_BLOCK_ROWS));
	struct taken_caller *callers = g_new0(struct taken_caller, count);
	for (guint index = 0; index < blocks->len; index++) {
		const struct taken_block *taken = blocks->pdata[index];
		struct rf_block block = rf_segment_read(segments, taken->segment, fields, buffer);
		for (size_t row = 0; row < block.count; row++) {
			struct taken_caller *caller = &callers[block.callers[row]];
			caller->requests++;
			if (block.tier)
				note_name(caller, &caller->tier, block.tier[row]);
			if (block.org)
				note_name(caller, &caller->org, block.org[row]);
		}
	}
	return callers;
}

static void put_name(GString *out, const rf_names *names, uint32_t id)
{
	put_bytes(out, rf_names_text(names, id), strlen(rf_names_text(names, id)));
}

static void put_callers(GString *out, struct taken_caller *callers, rf_names *const *names)
{
	for (uint32_t id = 0, previous = 0, listed = 0; id < rf_names_count(names[RF_FIELD_CALLER]); id++) {
		if (callers[id].requests == 0)
			continue;
		put_number(out, id - previous);
		put_number(out, callers[id].requests);
		put_name(out, names[RF_FIELD_CALLER], id);
		put_name(out, names[RF_FIELD_TIER], callers[id].tier);
		put_name(out, names[RF_FIELD_ORG], callers[id].org);
		put_number(out, callers[id].is_mixed);
		previous = id;
		callers[id].place = listed++;
	}
}

static void put_samples(GString *out, const rf_census_taker *taker, const struct taken_caller *callers)
{
	put_number(out, taker->samples->len);
	for (guint index = 0; index < taker->samples->len; index++) {
		struct rf_census_sample sample = g_array_index(taker->samples, struct rf_census_sample, index);
		put_number(out, callers[sample.caller].place);
		put_number(out, (uint64_t)(sample.day - rf_floor_div(taker->summary.first_us, RF_DAY_US)));
		put_number(out, sample.identity.address);
		put_number(out, sample.identity.agent);
		put_number(out, sample.identity.user);
		put_number(out, sample.identity.private_caller);
	}
}

/* Returns the taken blocks in the record's order, or NULL unless they are just the record's. */
static GPtrArray *blocks_of(const rf_census_taker *taker, const rf_record *record)
{
	g_autoptr(GPtrArray) blocks = g_ptr_array_new();
	for (size_t index = 0; index < record->block_count; index++) {
		struct taken_block *taken = g_hash_table_lookup(taker->blocks, &record->blocks[index].id);
		if (!taken)
			return NULL;
		g_ptr_array_add(blocks, taken);
	}
	return record->kept == taker->summary.requests ? g_steal_pointer(&blocks) : NULL;
}

static bool put_row(rf_store *store, const rf_record *record, struct rf_str data, GError **error)
{
	sqlite3_stmt *put = rf_store_execute(store, rf_embedded("queries/store/create-censuses.sql"), error)
				    ? rf_store_statement(store, "put-census", error)
				    : NULL;
	if (!put)
		return false;
	sqlite3_bind_int64(put, 1, record->id);
	sqlite3_bind_int64(put, 2, rf_census_checksum(record, data));
	sqlite3_bind_blob64(put, 3, data.ptr, data.len, SQLITE_STATIC);
	bool done = rf_store_run(store, put, error);
	sqlite3_clear_bindings(put);
	return done;
}

bool rf_census_save(rf_census_taker *taker, rf_store *store, const rf_record *record,
		    const struct rf_segments *segments, rf_names *const *names, GError **error)
{
	g_autoptr(GPtrArray) blocks = record->kept >= LEAST_REQUESTS ? blocks_of(taker, record) : NULL;
	if (!blocks)
		return true;
	g_autofree struct taken_caller *callers =
		count_callers(blocks, segments, rf_names_count(names[RF_FIELD_CALLER]));
	count_sparse_seconds(blocks, segments, &taker->summary.per_second);
	if (!rf_spill_check(segments->spill, error))
		return false;
	g_autoptr(GString) raw = g_string_new(NULL);
	put_summary(raw, &taker->summary);
	put_callers(raw, callers, names);
	put_samples(raw, taker, callers);
	for (guint index = 0; index < blocks->len; index++) {
		const struct taken_block *taken = blocks->pdata[index];
		put_bytes(raw, taken->filter, taken->word_count * sizeof(*taken->filter));
	}
	size_t room_bytes = taker->stored_bytes / LEAST_SIZE_RATIO;
	g_autofree char *data = g_malloc(room_bytes);
	size_t size = ZSTD_compress(data, room_bytes, raw->str, raw->len, 1);
	return ZSTD_isError(size) || raw->len > RF_CENSUS_MOST_BYTES ||
	       put_row(store, record, (struct rf_str){ data, size }, error);
}
