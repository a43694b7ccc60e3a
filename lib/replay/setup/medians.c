/*
 * Finds exact medians in little memory: one pass finds the histogram bin that holds each median, and a second
 * pass counts the values within that bin.
 */
#include "replay/setup/medians.h"

#include "containers/histogram.h"
#include "trace/amount.h"

/* A tally's key is a group times this, plus a bin or a value. Values are cut to fit: a duration at 19 hours. */
#define GROUP_KEYS (INT64_C(1) << 36)

#define AMOUNT_DIGITS INT64_C(1000000000)

/* The search for one group's median. */
struct group_median {
	int64_t key;
	int64_t rank; /* from 1, within the bin; 0 until that is known */
	int64_t value; /* the bin, and then 1 + the median */
};

struct search {
	enum rf_field field;
	enum rf_median_level level;
	bool largest;
	struct rf_tally group_of; /* by key: 1 + an index of `groups` */
	GArray *groups; /* struct group_median */
};

/* The key of a row's group, from that of its narrowest. */
static int64_t key_at(enum rf_median_level level, int64_t key)
{
	return level == RF_BY_CALLER_AND_ROUTE ? key : level == RF_BY_ROUTE ? key & UINT32_MAX : 0;
}

static enum rf_median_level first_level(enum rf_field field)
{
	return field == RF_FIELD_DURATION ? RF_BY_ROUTE : RF_BY_CALLER_AND_ROUTE;
}

static int64_t key_of(enum rf_median_level level, const struct rf_block *block, size_t row)
{
	return key_at(level, (int64_t)((uint64_t)rf_block_caller(block, row) << 32 | rf_route_at(block, row)));
}

/* A call that failed, and cost nothing for that reason, says nothing of one that is served. */
static bool is_example(enum rf_field field, const struct rf_block *block, size_t row)
{
	if (field == RF_FIELD_DURATION)
		return !rf_needs_median(field, block, row);
	return !rf_was_refused(block, row) &&
	       (((const int64_t *)block->column[field])[row] > 0 || rf_block_value(block, RF_FIELD_STATUS, row) < 400);
}

/* An amount fits a key as its first nine digits, below the number of those that follow. That keeps the order. */
static int64_t amount_key(int64_t packed)
{
	int64_t dropped = 0;
	rf_int128 digits = rf_amount_unpack(packed);
	for (; digits >= AMOUNT_DIGITS; digits /= 10)
		dropped++;
	return dropped * AMOUNT_DIGITS + (int64_t)digits;
}

static int64_t amount_of_key(int64_t key)
{
	rf_int128 trillionths = key % AMOUNT_DIGITS;
	for (int64_t dropped = key / AMOUNT_DIGITS; dropped > 0; dropped--)
		trillionths *= 10;
	return rf_amount_pack(trillionths);
}

/* The row's value as a part of a key: 0 stands for RF_ABSENT. */
static int64_t value_key(enum rf_field field, const struct rf_block *block, size_t row)
{
	int64_t value = ((const int64_t *)block->column[field])[row];
	return 1 + (rf_field_is_amount(field) && value > 0 ? amount_key(value) : MIN(value, GROUP_KEYS - 2));
}

static void count_missing(const struct rf_visit *visit, rf_cursor *cursor)
{
	enum rf_field field = ((const rf_medians *)visit->context)->field;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (rf_needs_median(field, block, row))
				rf_tally_add(visit->tallies, key_of(first_level(field), block, row), 1);
}

static void count_values(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct search *search = visit->context;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++) {
			int64_t group = rf_tally_get(&search->group_of, key_of(search->level, block, row)) - 1;
			if (group < 0 || !is_example(search->field, block, row))
				continue;
			const struct group_median *median = &g_array_index(search->groups, struct group_median, group);
			int64_t value = value_key(search->field, block, row);
			int64_t bin = (int64_t)rf_histogram_bin(value);
			if (median->rank == 0 || bin == median->value)
				rf_tally_add(visit->tallies, group * GROUP_KEYS + (median->rank ? value : bin), 1);
		}
}

static void narrow(const struct rf_tally *counts, bool largest, struct group_median *by_group)
{
	g_autoptr(GArray) array = rf_tally_entries(counts);
	const struct rf_tally_entry *entries = (const struct rf_tally_entry *)array->data;
	for (guint begin = 0, end = 0; begin < array->len; begin = end) {
		int64_t group = entries[begin].key / GROUP_KEYS, count = 0;
		for (; end < array->len && entries[end].key / GROUP_KEYS == group; end++)
			count += entries[end].sum;
		struct group_median *median = &by_group[group];
		median->rank = median->rank ? median->rank : largest ? count : rf_ceil_div(count, 2);
		for (; begin + 1 < end && median->rank > entries[begin].sum; begin++)
			median->rank -= entries[begin].sum;
		median->value = entries[begin].key % GROUP_KEYS;
	}
}

/* A group that has no example keeps a rank of 0. */
static bool find_medians(rf_trace *trace, const struct search *search, GError **error)
{
	for (int round = 0; round < 2; round++) {
		g_auto(rf_tally) counts = { 0 };
		struct rf_pass pass = {
			.visit = count_values, .context = search, .tallies = &counts, .tally_count = 1
		};
		if (!rf_trace_run(trace, &pass, error))
			return false;
		narrow(&counts, search->largest, (struct group_median *)search->groups->data);
	}
	return true;
}

/* Finds the medians of the groups with these keys, and leaves in `keys` the wider groups of those that have none. */
static bool measure_level(rf_trace *trace, rf_medians *medians, enum rf_median_level level, struct rf_tally *keys,
			  GError **error)
{
	g_autoptr(GArray) entries = rf_tally_entries(keys);
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct group_median));
	struct search search = { medians->field, level, medians->largest, .groups = groups };
	for (guint i = 0; i < entries->len; i++) {
		struct group_median group = { g_array_index(entries, struct rf_tally_entry, i).key };
		g_array_append_val(groups, group);
		rf_tally_add(&search.group_of, group.key, groups->len);
	}
	bool skipped = groups->len == 0 || (medians->largest && level == RF_BY_CALLER_AND_ROUTE);
	bool found = skipped || find_medians(trace, &search, error);
	rf_tally_clear(&search.group_of);
	rf_tally_clear(keys);
	for (guint i = 0; i < groups->len; i++) {
		struct group_median group = g_array_index(groups, struct group_median, i);
		if (group.rank && group.value > 1 && rf_field_is_amount(medians->field))
			group.value = 1 + amount_of_key(group.value - 1);
		if (group.rank)
			rf_tally_add(&medians->by_group[level], group.key, 1 + group.value);
		else
			rf_tally_add(keys, key_at(level + 1, group.key), 1);
	}
	return found;
}

static void add_missing(void *medians, struct rf_tally_entry entry)
{
	((rf_medians *)medians)->missing += entry.sum;
}

rf_medians *rf_medians_new(rf_trace *trace, enum rf_field field, bool largest, GError **error)
{
	g_autoptr(rf_medians) medians = g_new0(rf_medians, 1);
	medians->field = field;
	medians->largest = largest;
	g_auto(rf_tally) keys = { 0 };
	if (!rf_trace_run(trace, &(struct rf_pass){ count_missing, medians, .tallies = &keys, .tally_count = 1 },
			  error))
		return NULL;
	rf_tally_each(&keys, add_missing, medians);
	for (enum rf_median_level level = first_level(field); level < RF_MEDIAN_LEVELS; level++)
		if (!measure_level(trace, medians, level, &keys, error))
			return NULL;
	return g_steal_pointer(&medians);
}

void rf_medians_free(rf_medians *medians)
{
	for (size_t level = 0; medians && level < RF_MEDIAN_LEVELS; level++)
		rf_tally_clear(&medians->by_group[level]);
	g_free(medians);
}

int64_t rf_median_for(const rf_medians *medians, const struct rf_block *block, size_t row)
{
	if (medians->largest && !rf_was_refused(block, row))
		return 0;
	for (enum rf_median_level level = first_level(medians->field); level < RF_MEDIAN_LEVELS; level++) {
		int64_t stored = rf_tally_get(&medians->by_group[level], key_of(level, block, row));
		if (stored)
			return stored - 2;
	}
	return medians->field == RF_FIELD_DURATION ? 0 : RF_ABSENT;
}
