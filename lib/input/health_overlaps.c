/*
 * Requests that may have been counted twice: equal lines that the search for copies left undecided, and files that hold
 * the same requests in other words or in no order. In the time that those share, each second has an even number of
 * requests, which tells them from the logs of two replicas.
 */
#include "input/details.h"
#include "input/health.h"

#define LEAST_SECONDS 30 /* with traffic: 9 in 10 of so many are even by chance 4 times in a million */

/* The seconds with traffic before this one, and those of them with an even count. */
struct edge {
	int64_t second, seconds, even;
};

struct overlap {
	const struct rf_source *earlier, *later;
	struct edge begin, end;
};

struct counting {
	GPtrArray *edges; /* by second */
	guint next;
	int64_t seconds, even;
};

static int by_first_arrival(const void *a, const void *b)
{
	return RF_COMPARE((*(struct rf_source *const *)a)->first_us, (*(struct rf_source *const *)b)->first_us);
}

static int by_second(const void *a, const void *b)
{
	return RF_COMPARE((*(struct edge *const *)a)->second, (*(struct edge *const *)b)->second);
}

static GArray *find_overlaps(const GPtrArray *all)
{
	g_autoptr(GPtrArray) sources = g_ptr_array_new();
	for (guint index = 0; index < all->len; index++)
		if (rf_unique_requests(all->pdata[index]) > 0)
			g_ptr_array_add(sources, all->pdata[index]);
	g_ptr_array_sort(sources, by_first_arrival);
	GArray *overlaps = g_array_new(false, false, sizeof(struct overlap));
	for (guint index = 1, farthest = 0; index < sources->len; index++) {
		struct overlap overlap = { sources->pdata[farthest], sources->pdata[index] };
		overlap.begin.second = rf_floor_div(overlap.later->first_us, RF_SECOND_US);
		overlap.end.second =
			rf_floor_div(MIN(overlap.earlier->last_us, overlap.later->last_us), RF_SECOND_US) + 1;
		bool is_settled = overlap.earlier->duplicates || overlap.later->duplicates;
		if (!is_settled && overlap.end.second - overlap.begin.second >= LEAST_SECONDS)
			g_array_append_val(overlaps, overlap);
		if (overlap.later->last_us > overlap.earlier->last_us)
			farthest = index;
	}
	return overlaps;
}

static void pass_edges(struct counting *counting, int64_t second)
{
	for (; counting->next < counting->edges->len; counting->next++) {
		struct edge *edge = counting->edges->pdata[counting->next];
		if (edge->second > second)
			return;
		edge->seconds = counting->seconds;
		edge->even = counting->even;
	}
}

static void count_second(void *context, struct rf_tally_entry second)
{
	struct counting *counting = context;
	pass_edges(counting, second.key);
	counting->seconds++;
	counting->even += second.sum % 2 == 0;
}

static void count_edges(GArray *overlaps, const struct rf_tally *per_second)
{
	g_autoptr(GPtrArray) edges = g_ptr_array_new();
	for (guint index = 0; index < overlaps->len; index++) {
		g_ptr_array_add(edges, &g_array_index(overlaps, struct overlap, index).begin);
		g_ptr_array_add(edges, &g_array_index(overlaps, struct overlap, index).end);
	}
	g_ptr_array_sort(edges, by_second);
	struct counting counting = { edges };
	rf_tally_each(per_second, count_second, &counting);
	pass_edges(&counting, INT64_MAX);
}

static int by_most_requests(const void *a, const void *b)
{
	const struct rf_undecided *left = a, *right = b;
	int order = RF_COMPARE(right->requests, left->requests);
	order = order ? order : RF_COMPARE(left->first_us, right->first_us);
	return order ? order : strcmp(left->later, right->later);
}

void rf_judge_undecided(rf_input *input)
{
	GArray *all = input->details->undecided;
	g_array_sort(all, by_most_requests);
	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t index = 0; rf_list_next(list, index, all->len); index++) {
		const struct rf_undecided *undecided = &g_array_index(all, struct rf_undecided, index);
		bool is_one = g_str_equal(undecided->earlier, undecided->later);
		g_string_append_printf(list, "%s %s %s%s%s (from %s to %s)",
				       rf_counted(undecided->requests, "line").text, is_one ? "twice in" : "in both",
				       undecided->earlier, is_one ? "" : " and ", is_one ? "" : undecided->later,
				       rf_minute_words(input->zone, undecided->first_us).text,
				       rf_minute_words(input->zone, undecided->last_us).text);
	}
	if (all->len > 0)
		rf_input_warn(input, "overlapping-input",
			      "Some equal lines are too few or too regular to tell a copy from replicas that get the "
			      "same health checks, so all were counted: %s. If they are copies, leave one out.",
			      list->str);
}

void rf_judge_overlaps(rf_input *input)
{
	/* Those explain an even count. */
	if (input->details->undecided->len > 0) {
		rf_judge_undecided(input);
		return;
	}
	g_autoptr(GArray) overlaps = find_overlaps(input->details->sources);
	if (overlaps->len == 0)
		return;
	count_edges(overlaps, &rf_trace_summary(input->trace)->per_second);
	g_autoptr(GPtrArray) doubled = g_ptr_array_new();
	for (guint index = 0; index < overlaps->len; index++) {
		struct overlap *overlap = &g_array_index(overlaps, struct overlap, index);
		int64_t seconds = overlap->end.seconds - overlap->begin.seconds;
		if (seconds >= LEAST_SECONDS && 10 * (overlap->end.even - overlap->begin.even) >= 9 * seconds)
			g_ptr_array_add(doubled, overlap);
	}
	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t index = 0; rf_list_next(list, index, doubled->len); index++) {
		const struct overlap *overlap = doubled->pdata[index];
		g_string_append_printf(list, "%s and %s (from %s to %s)", overlap->earlier->name, overlap->later->name,
				       rf_minute_words(input->zone, overlap->begin.second * RF_SECOND_US).text,
				       rf_minute_words(input->zone, (overlap->end.second - 1) * RF_SECOND_US).text);
	}
	if (doubled->len > 0)
		rf_input_warn(
			input, "overlapping-input",
			"Requests seem to be counted twice, which doubles every rate: they come in pairs in the time "
			"shared by %s. If one file is an excerpt or a second record of the other, leave it out.",
			list->str);
}
