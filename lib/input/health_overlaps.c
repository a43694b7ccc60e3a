/*
 * Warns of requests that may have been counted twice: equal lines that the search for duplicates left undecided, and
 * files that hold the same requests in another format or order. While two such files overlap, every second has an even
 * number of requests, which is not so for the logs of two replicas.
 */
#include "input/details.h"
#include "input/internal.h"

#define LEAST_SECONDS 30 /* with traffic; by chance, 9 in 10 of so many are even only 4 times in a million */

/* One end of an overlap, with the number of earlier seconds that have traffic, and that have an even count. */
struct boundary {
	int64_t second, seconds, even_seconds;
};

struct overlap {
	const struct rf_source *earlier, *later;
	struct boundary begin, end;
};

struct running_counts {
	GPtrArray *boundaries; /* by second */
	guint next;
	int64_t seconds, even_seconds;
};

static int by_first_arrival(const void *a, const void *b)
{
	return RF_COMPARE((*(struct rf_source *const *)a)->first_us, (*(struct rf_source *const *)b)->first_us);
}

static int by_second(const void *a, const void *b)
{
	return RF_COMPARE((*(struct boundary *const *)a)->second, (*(struct boundary *const *)b)->second);
}

static GArray *find_overlaps(const GPtrArray *all)
{
	g_autoptr(GPtrArray) sources = g_ptr_array_new();
	for (guint index = 0; index < all->len; index++)
		if (rf_unique_requests(all->pdata[index]) > 0)
			g_ptr_array_add(sources, all->pdata[index]);
	g_ptr_array_sort(sources, by_first_arrival);
	GArray *overlaps = g_array_new(false, false, sizeof(struct overlap));
	for (guint index = 1, ends_last = 0; index < sources->len; index++) {
		struct overlap overlap = { sources->pdata[ends_last], sources->pdata[index] };
		overlap.begin.second = rf_floor_div(overlap.later->first_us, RF_SECOND_US);
		overlap.end.second =
			rf_floor_div(MIN(overlap.earlier->last_us, overlap.later->last_us), RF_SECOND_US) + 1;
		bool has_known_duplicates = overlap.earlier->duplicates || overlap.later->duplicates;
		if (!has_known_duplicates && overlap.end.second - overlap.begin.second >= LEAST_SECONDS)
			g_array_append_val(overlaps, overlap);
		if (overlap.later->last_us > overlap.earlier->last_us)
			ends_last = index;
	}
	return overlaps;
}

static void record_counts_until(struct running_counts *counts, int64_t second)
{
	for (; counts->next < counts->boundaries->len; counts->next++) {
		struct boundary *boundary = counts->boundaries->pdata[counts->next];
		if (boundary->second > second)
			return;
		boundary->seconds = counts->seconds;
		boundary->even_seconds = counts->even_seconds;
	}
}

static void count_second(void *context, struct rf_tally_entry second)
{
	struct running_counts *counts = context;
	record_counts_until(counts, second.key);
	counts->seconds++;
	counts->even_seconds += second.sum % 2 == 0;
}

static void count_at_boundaries(GArray *overlaps, const struct rf_tally *per_second)
{
	g_autoptr(GPtrArray) boundaries = g_ptr_array_new();
	for (guint index = 0; index < overlaps->len; index++) {
		g_ptr_array_add(boundaries, &g_array_index(overlaps, struct overlap, index).begin);
		g_ptr_array_add(boundaries, &g_array_index(overlaps, struct overlap, index).end);
	}
	g_ptr_array_sort(boundaries, by_second);
	struct running_counts counts = { boundaries };
	rf_tally_each(per_second, count_second, &counts);
	record_counts_until(&counts, INT64_MAX);
}

static int by_most_requests(const void *a, const void *b)
{
	const struct rf_undecided *left = a, *right = b;
	int order = RF_COMPARE(right->requests, left->requests);
	order = order ? order : RF_COMPARE(left->first_us, right->first_us);
	return order ? order : strcmp(left->later, right->later);
}

void rf_health_check_undecided(rf_input *input)
{
	GArray *all = input->details->undecided;
	if (all->len == 0)
		return;
	g_array_sort(all, by_most_requests);
	GArray *items = rf_warning_items_new();
	for (guint index = 0; index < all->len; index++) {
		const struct rf_undecided *undecided = &g_array_index(all, struct rf_undecided, index);
		rf_add_warning_item(
			items, (struct rf_warning_item){ undecided->earlier, undecided->later, undecided->requests,
							 .span = { undecided->first_us, undecided->last_us + 1 } });
	}
	rf_warn(input->warnings, (struct rf_warning){ RF_WARN_UNDECIDED_COPIES, .items = items });
}

void rf_health_check_overlaps(rf_input *input)
{
	/* Undecided duplicates would explain even counts, and have a warning of their own. */
	if (input->details->undecided->len > 0) {
		rf_health_check_undecided(input);
		return;
	}
	g_autoptr(GArray) overlaps = find_overlaps(input->details->sources);
	if (overlaps->len == 0)
		return;
	count_at_boundaries(overlaps, &rf_trace_summary(input->trace)->per_second);
	g_autoptr(GArray) doubled = rf_warning_items_new();
	for (guint index = 0; index < overlaps->len; index++) {
		struct overlap *overlap = &g_array_index(overlaps, struct overlap, index);
		int64_t seconds = overlap->end.seconds - overlap->begin.seconds;
		if (seconds >= LEAST_SECONDS &&
		    10 * (overlap->end.even_seconds - overlap->begin.even_seconds) >= 9 * seconds)
			rf_add_warning_item(doubled,
					    (struct rf_warning_item){ overlap->earlier->name, overlap->later->name,
								      .span = { overlap->begin.second * RF_SECOND_US,
										overlap->end.second * RF_SECOND_US } });
	}
	if (doubled->len > 0)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_PAIRED_REQUESTS, .items = g_steal_pointer(&doubled) });
}
