/* Reads a source's census. Its bytes are not trusted: a checksum catches damage, and each size is checked besides. */
#include "store/census.h"

#include "store/codec/layout.h"
#include "store/database.h"
#include "trace/summary.h"

#include <xxhash.h>
#include <zstd.h>

#define PAGE_OF_SECONDS_BYTES 512 /* in a dense tally */

struct reader {
	const char *next, *end;
	bool is_malformed;
};

/* A number takes 7 bits of each byte, the lowest first. The top bit says that more follow. */
static uint64_t take_number(struct reader *reader, uint64_t most)
{
	uint64_t number = 0;
	for (unsigned shift = 0; shift < 64 && reader->next < reader->end; shift += 7) {
		uint8_t byte = (uint8_t)*reader->next++;
		number |= (uint64_t)(byte & 0x7f) << shift;
		if (number > most)
			break;
		if (byte < 0x80)
			return number;
	}
	reader->is_malformed = true;
	return 0;
}

/* Each item takes a byte or more. */
static size_t take_count(struct reader *reader)
{
	return take_number(reader, (uint64_t)MAX(reader->end - reader->next - 1, 0));
}

static struct rf_str take_bytes(struct reader *reader)
{
	size_t count = take_count(reader);
	reader->is_malformed |= count > (size_t)(reader->end - reader->next);
	if (reader->is_malformed)
		return RF_STR("");
	reader->next += count;
	return rf_str_between(reader->next - count, reader->next);
}

static void take_summary(struct reader *reader, const rf_record *record, struct rf_trace_summary *summary)
{
	for (size_t index = 0; index < record->block_count; index++) {
		summary->requests += record->blocks[index].requests;
		summary->first_us = MIN(summary->first_us, record->blocks[index].first_us);
		summary->last_us = MAX(summary->last_us, record->blocks[index].last_us);
	}
	summary->written_at_end = record->source->origin.written_at_end;
	struct rf_str sections = take_bytes(reader);
	for (size_t index = 0; index < G_N_ELEMENTS(rf_section_kinds); index++)
		if (memchr(sections.ptr, rf_section_kinds[index].number, sections.len))
			summary->fields |= RF_FIELD_BIT(rf_section_kinds[index].field);
	summary->opaque_calls = (int64_t)take_number(reader, (uint64_t)summary->requests);
	summary->opaque_refusals = (int64_t)take_number(reader, (uint64_t)summary->requests);
	int64_t second = rf_floor_div(summary->first_us, RF_SECOND_US);
	int64_t last_second = rf_floor_div(summary->last_us, RF_SECOND_US), left = summary->requests;
	while (left > 0 && !reader->is_malformed) {
		second += (int64_t)take_number(reader, (uint64_t)(last_second - second));
		int64_t requests = (int64_t)take_number(reader, (uint64_t)left);
		rf_tally_add(&summary->per_second, second, requests);
		left -= requests;
	}
}

static void take_callers(struct reader *reader, rf_census *census)
{
	struct rf_census_caller caller = { 0 };
	for (int64_t left = census->summary.requests; left > 0 && !reader->is_malformed; left -= caller.requests) {
		caller.number += (uint32_t)take_number(reader, UINT32_MAX);
		caller.requests = (int64_t)take_number(reader, (uint64_t)left);
		caller.name = take_bytes(reader);
		caller.tier = take_bytes(reader);
		caller.org = take_bytes(reader);
		caller.is_mixed = take_number(reader, 1);
		reader->is_malformed |= caller.name.len == 0;
		g_array_append_val(census->callers, caller);
	}
}

static void take_samples(struct reader *reader, rf_census *census)
{
	int64_t first_day = rf_floor_div(census->summary.first_us, RF_DAY_US);
	int64_t last_day = rf_floor_div(census->summary.last_us, RF_DAY_US);
	for (size_t left = take_count(reader); left > 0 && !reader->is_malformed; left--) {
		struct rf_census_sample sample = { .caller = (uint32_t)take_number(reader, census->callers->len - 1) };
		sample.day = (int32_t)(first_day + (int64_t)take_number(reader, (uint64_t)(last_day - first_day)));
		sample.identity.address = (uint16_t)take_number(reader, UINT16_MAX);
		sample.identity.agent = (uint16_t)take_number(reader, UINT16_MAX);
		sample.identity.user = (uint16_t)take_number(reader, UINT16_MAX);
		sample.identity.private_caller = take_number(reader, 1);
		g_array_append_val(census->samples, sample);
	}
}

static void take_filters(struct reader *reader, size_t block_count, GArray *filters)
{
	while (filters->len < block_count) {
		struct rf_str filter = take_bytes(reader);
		reader->is_malformed |= filter.len == 0 || filter.len % sizeof(uint64_t) != 0;
		g_array_append_val(filters, filter);
	}
}

static rf_census *decode(const rf_record *record, struct rf_str data)
{
	unsigned long long size = ZSTD_getFrameContentSize(data.ptr, data.len);
	if (size == 0 || size > RF_CENSUS_MOST_BYTES)
		return NULL;
	g_autoptr(rf_census) census = g_new(rf_census, 1);
	*census = (rf_census){ rf_summary_empty(), g_array_new(false, false, sizeof(struct rf_census_caller)),
			       g_array_new(false, false, sizeof(struct rf_census_sample)),
			       g_array_new(false, false, sizeof(struct rf_str)), g_malloc(size) };
	if (ZSTD_decompress(census->bytes, size, data.ptr, data.len) != size)
		return NULL;
	struct reader reader = { census->bytes, census->bytes + size };
	take_summary(&reader, record, &census->summary);
	take_callers(&reader, census);
	take_samples(&reader, census);
	take_filters(&reader, record->block_count, census->filters);
	census->memory_bytes = size + census->callers->len * sizeof(struct rf_census_caller) +
			       census->samples->len * sizeof(struct rf_census_sample) +
			       census->summary.per_second.page_count * PAGE_OF_SECONDS_BYTES;
	return reader.is_malformed || reader.next != reader.end ? NULL : g_steal_pointer(&census);
}

int64_t rf_census_checksum(const rf_record *record, struct rf_str data)
{
	g_autofree char *settings = g_strjoinv("\n", record->settings);
	int64_t parts[] = {
		(int64_t)XXH3_64bits(data.ptr, data.len),
		rf_checksum_numbers((const int64_t *)record->blocks,
				    record->block_count * sizeof(*record->blocks) / sizeof(int64_t)),
		(int64_t)record->source->content.hash,
		rf_checksum_text(settings),
		record->masked,
	};
	return rf_checksum_numbers(parts, G_N_ELEMENTS(parts));
}

static bool has_censuses(const rf_store *store)
{
	return sqlite3_table_column_metadata(rf_store_connection(store), "main", "source_censuses", NULL, NULL, NULL,
					     NULL, NULL, NULL) == SQLITE_OK;
}

rf_census *rf_census_read(rf_store *store, const rf_record *record)
{
	sqlite3_stmt *get = has_censuses(store) ? rf_store_statement(store, "get-census", NULL) : NULL;
	if (!get || record->block_count == 0)
		return NULL;
	sqlite3_bind_int64(get, 1, record->id);
	rf_census *census = NULL;
	if (sqlite3_step(get) == SQLITE_ROW) {
		struct rf_str data = { sqlite3_column_blob(get, 1) };
		data.len = (size_t)sqlite3_column_bytes(get, 1);
		if (data.len > 0 && sqlite3_column_int64(get, 0) == rf_census_checksum(record, data))
			census = decode(record, data);
	}
	sqlite3_reset(get);
	return census;
}

void rf_census_free(rf_census *census)
{
	if (!census)
		return;
	rf_tally_clear(&census->summary.per_second);
	g_array_unref(census->callers);
	g_array_unref(census->samples);
	g_array_unref(census->filters);
	g_free(census->bytes);
	g_free(census);
}

bool rf_census_may_hold(const rf_census *census, size_t block, uint32_t caller_number)
{
	struct rf_str filter = g_array_index(census->filters, struct rf_str, block);
	size_t index;
	uint64_t word, bits = rf_census_filter_bits(caller_number, filter.len / sizeof(word), &index);
	memcpy(&word, filter.ptr + index * sizeof(word), sizeof(word));
	return (word & bits) == bits;
}

bool rf_store_drop_census(rf_store *store, int64_t record_id, GError **error)
{
	return !has_censuses(store) || rf_store_run_with(store, "drop-census", &record_id, 1, error);
}

bool rf_store_drop_stale_census(rf_store *store, const rf_record *record, GError **error)
{
	g_autoptr(rf_census) census = rf_census_read(store, record);
	return census || rf_store_drop_census(store, record->id, error);
}
