/*
 * Finds exact median durations in little memory: one pass finds the histogram bin that holds each median, and a second
 * pass counts the durations within that bin.
 */
#include "replay/setup/medians.h"

#include "containers/histogram.h"

/* A tally's key is a group times this, plus a bin or a duration. Durations are cut to fit, at 19 hours. */
#define GROUP_KEYS (INT64_C(1) << 36)

/* The search for one group's median. */
struct group_median {
	bool wanted;
	int64_t rank; /* from 1, within the bin; 0 until that is known */
	int64_t value; /* the bin, and then the duration */
};

struct search {
	bool by_route; /* else all requests are group 0 */
	struct group_median *by_group;
};

static void count_missing(const struct rf_visit *visit, rf_cursor *cursor)
{
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (!rf_has_real_duration(block, row))
				rf_tally_add(visit->tallies, rf_route_at(block, row), 1);
}

static void count_durations(const struct rf_visit *visit, rf_cursor *cursor)
{
	const struct search *search = visit->context;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++) {
			int64_t group = search->by_route ? rf_route_at(block, row) : 0;
			const struct group_median *median = &search->by_group[group];
			if (!median->wanted || !rf_has_real_duration(block, row))
				continue;
			int64_t duration_us = MIN(block->duration_us[row], GROUP_KEYS - 1);
			int64_t bin = (int64_t)rf_histogram_bin(duration_us);
			if (median->rank == 0 || bin == median->value)
				rf_tally_add(visit->tallies, group * GROUP_KEYS + (median->rank ? duration_us : bin),
					     1);
		}
}

static void narrow(const struct rf_tally *counts, struct group_median *by_group)
{
	g_autoptr(GArray) array = rf_tally_entries(counts);
	const struct rf_tally_entry *entries = (const struct rf_tally_entry *)array->data;
	for (guint begin = 0, end = 0; begin < array->len; begin = end) {
		int64_t group = entries[begin].key / GROUP_KEYS, count = 0;
		for (; end < array->len && entries[end].key / GROUP_KEYS == group; end++)
			count += entries[end].sum;
		struct group_median *median = &by_group[group];
		median->rank = median->rank ? median->rank : rf_ceil_div(count, 2);
		for (; begin + 1 < end && median->rank > entries[begin].sum; begin++)
			median->rank -= entries[begin].sum;
		median->value = entries[begin].key % GROUP_KEYS;
	}
}

/* A group that has no duration keeps its zeros. */
static bool find_medians(rf_trace *trace, struct search search, GError **error)
{
	for (int round = 0; round < 2; round++) {
		g_auto(rf_tally) counts = { 0 };
		struct rf_pass pass = {
			.visit = count_durations, .context = &search, .tallies = &counts, .tally_count = 1
		};
		if (!rf_trace_run(trace, &pass, error))
			return false;
		narrow(&counts, search.by_group);
	}
	return true;
}

static bool measure(rf_trace *trace, const GArray *missing, rf_medians *medians, GError **error)
{
	g_autofree struct group_median *routes =
		g_new0(struct group_median, rf_names_count(rf_trace_names(trace, RF_FIELD_ROUTE)));
	const struct rf_tally_entry *first = (const struct rf_tally_entry *)missing->data, *end = first + missing->len;
	for (const struct rf_tally_entry *entry = first; entry < end; entry++)
		routes[entry->key].wanted = true;
	if (!find_medians(trace, (struct search){ true, routes }, error))
		return false;
	struct group_median overall = { 0 };
	for (const struct rf_tally_entry *entry = first; entry < end; entry++) {
		medians->missing += entry->sum;
		if (routes[entry->key].rank)
			rf_tally_add(&medians->by_route, entry->key, 1 + routes[entry->key].value);
		else
			overall.wanted = true;
	}
	if (overall.wanted && !find_medians(trace, (struct search){ false, &overall }, error))
		return false;
	medians->overall_us = overall.value;
	return true;
}

rf_medians *rf_medians_new(rf_trace *trace, GError **error)
{
	g_auto(rf_tally) tally = { 0 };
	if (!rf_trace_run(trace, &(struct rf_pass){ .visit = count_missing, .tallies = &tally, .tally_count = 1 },
			  error))
		return NULL;
	g_autoptr(GArray) missing = rf_tally_entries(&tally);
	g_autoptr(rf_medians) medians = g_new0(rf_medians, 1);
	return missing->len == 0 || measure(trace, missing, medians, error) ? g_steal_pointer(&medians) : NULL;
}

void rf_medians_free(rf_medians *medians)
{
	if (medians)
		rf_tally_clear(&medians->by_route);
	g_free(medians);
}
