/* Applies a filter to a batch of rows, one term at a time, so that each loop is short and has few branches. */
#include "match/filter.h"

#include "base/random.h"
#include "log/text/scan.h"

#include <xxhash.h>

#define CACHED_NAMES (1 << 14)

struct rf_filter_worker {
	rf_filter *filter;
	rf_pattern_scratch scratch;
	struct rf_filter_counts counts;
	/* A hash of a test and a name, with the answer as its lowest bit. */
	uint64_t cache[CACHED_NAMES];
	bool by_text[RF_BLOCK_ROWS], holds[RF_BLOCK_ROWS], excluded[RF_BLOCK_ROWS];
};

rf_filter_worker *rf_filter_worker_new(rf_filter *filter)
{
	if (!filter || filter->conditions->len == 0)
		return NULL;
	rf_filter_worker *worker = g_new0(rf_filter_worker, 1);
	worker->filter = filter;
	rf_pattern_scratch_init(&worker->scratch, 0);
	return worker;
}

void rf_filter_worker_free(rf_filter_worker *worker)
{
	if (!worker)
		return;
	worker->counts.given_up = worker->scratch.gave_up;
	for (size_t i = 0; i < sizeof(worker->counts) / sizeof(int64_t); i++)
		__atomic_add_fetch((int64_t *)&worker->filter->counts + i, ((int64_t *)&worker->counts)[i],
				   __ATOMIC_RELAXED);
	rf_pattern_scratch_clear(&worker->scratch);
	g_free(worker);
}

/* Flags are handled 8 at a time. The worker's arrays have room for that, and flags past the last row are ignored. */
static inline uint64_t flags_at(const bool *flags)
{
	return rf_word_at((const char *)flags);
}

static inline void put_flags(bool *flags, uint64_t word)
{
	memcpy(flags, &word, sizeof(word));
}

static inline bool matches_cached(rf_filter_worker *worker, const rf_term_test *test, struct rf_str name)
{
	uint64_t hash = rf_quick_mix(XXH3_64bits(name.ptr, name.len), (uintptr_t)test) | 1;
	uint64_t *entry = &worker->cache[hash >> 1 & (CACHED_NAMES - 1)];
	if ((*entry | 1) != hash)
		*entry = hash - !rf_term_matches_name(test, name, &worker->scratch);
	return *entry & 1;
}

static void test_names(rf_filter_worker *worker, const rf_term_test *test, const struct rf_text_column *column,
		       size_t count)
{
	if (!column->texts) {
		if (!matches_cached(worker, test, RF_STR("")))
			memset(worker->holds, false, count);
		return;
	}
	const struct rf_str *texts = column->texts;
	const uint32_t *indexes = column->indexes;
	bool *restrict by_text = worker->by_text, *restrict holds = worker->holds;
	const size_t text_count = column->text_count;
	if (test->is_plain)
		for (size_t i = 0; i < text_count; i++)
			by_text[i] = rf_term_matches_plain(test, texts[i]);
	else
		for (size_t i = 0; i < text_count; i++)
			by_text[i] = matches_cached(worker, test, texts[i]);
	if (indexes)
		for (size_t row = 0; row < count; row++)
			holds[row] &= by_text[indexes[row]];
	else
		for (size_t row = 0; row < count; row += sizeof(uint64_t))
			put_flags(holds + row, flags_at(holds + row) & flags_at(by_text + row));
}

static void test_numbers(rf_filter_worker *worker, const rf_term_test *test, const struct rf_block *block,
			 size_t first_row, size_t count)
{
	for (size_t row = 0; row < count; row++)
		worker->holds[row] &= test->field == RF_FIELD_ARRIVAL
					      ? rf_term_matches_time(test, block->arrival_us[first_row + row])
					      : test->by_number[rf_block_value(block, test->field, first_row + row)];
}

static int64_t count_values(const struct rf_block *block, enum rf_field field, size_t first_row, size_t count,
			    const struct rf_text_column *column)
{
	if (field == RF_FIELD_ARRIVAL)
		return (int64_t)count;
	int64_t with_value = 0;
	if (!rf_field_is_named(field))
		for (size_t row = 0; row < count; row++)
			with_value += rf_block_value(block, field, first_row + row) != 0;
	else if (column->texts && column->indexes)
		for (size_t row = 0; row < count; row++)
			with_value += column->texts[column->indexes[row]].len > 0;
	else if (column->texts)
		for (size_t row = 0; row < count; row++)
			with_value += column->texts[row].len > 0;
	return with_value;
}

void rf_filter_flag_rows(rf_filter_worker *worker, const struct rf_block *block, size_t first_row, size_t count,
			 const struct rf_text_column *columns)
{
	const rf_filter *filter = worker->filter;
	worker->counts.rows += (int64_t)count;
	RF_EACH_FIELD (field, filter->fields)
		worker->counts.with_value[field] += count_values(block, field, first_row, count, &columns[field]);
	memset(worker->excluded, filter->where_fields != 0, count);
	/* The conditions of --where come first, so those of --exclude have the last word. */
	for (guint index = 0; index < filter->conditions->len; index++) {
		const struct rf_filter_condition *condition = rf_filter_condition_at(filter, index);
		memset(worker->holds, true, count);
		for (guint term = 0; term < condition->tests->len; term++) {
			const rf_term_test *test = condition->tests->pdata[term];
			if (rf_field_is_named(test->field))
				test_names(worker, test, &columns[test->field], count);
			else
				test_numbers(worker, test, block, first_row, count);
		}
		int64_t matched = 0;
		for (size_t row = 0; row < count; row += sizeof(uint64_t)) {
			uint64_t holds = flags_at(worker->holds + row) & rf_word_mask(count - row);
			uint64_t excluded = flags_at(worker->excluded + row);
			matched += (int64_t)(holds * UINT64_C(0x0101010101010101) >> 56); /* the sum of its bytes */
			put_flags(worker->excluded + row, condition->excludes ? excluded | holds : excluded & ~holds);
		}
		worker->counts.matched[index] += matched;
	}
	memcpy(block->excluded + first_row, worker->excluded, count);
}
