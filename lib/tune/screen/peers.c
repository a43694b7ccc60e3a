/* Counts the callers by the rank of their greatest need, and notes how each day's absence would change those counts. */
#include "tune/screen/peers.h"

#define MINUTES_A_DAY 1440
#define HALF_A_DAY_MINUTES 720
#define LONGEST_STRETCH_HOURS 25
/* A day is left out only if so much of the log remains. Half a day may be all night, so from noon it takes more. */
static const int64_t least_remaining_minutes[2] = { HALF_A_DAY_MINUTES, MINUTES_A_DAY };

rf_counted_days rf_counted_days_of(const rf_loads *loads, const rf_excuses *excuses, int64_t last_day)
{
	rf_counted_days days = { loads, excuses, last_day, g_new(bool, loads->all->len) };
	for (guint index = 0; index < loads->all->len; index++) {
		const struct rf_load *load = rf_load_at(loads, index);
		days.is_left_out[index] = load->day > last_day || excuses->always[load->caller] ||
					  rf_caller_days_contain(excuses->days, load->caller, load->day);
	}
	return days;
}

void rf_counted_days_clear(rf_counted_days *days)
{
	g_free(days->is_left_out);
}

static int64_t peak_minute_of(const struct rf_load *load)
{
	return (int64_t)load->day * MINUTES_A_DAY + load->peak_minute;
}

bool rf_loads_share_peak(const struct rf_load *a, const struct rf_load *b)
{
	const struct rf_load *first = a->day < b->day ? a : b, *second = a->day < b->day ? b : a;
	bool is_one_stretch = second->day == first->day + 1 && first->last_hour >= 23 && second->first_hour == 0 &&
			      24 - first->first_hour + second->last_hour <= LONGEST_STRETCH_HOURS;
	return a->day == b->day || is_one_stretch ||
	       peak_minute_of(second) - peak_minute_of(first) < HALF_A_DAY_MINUTES;
}

/* The index of the caller's load of greatest need, among those that do not share the peak of `other`; or -1. */
static int64_t greatest_load(const rf_counted_days *days, uint32_t caller, enum rf_need_kind kind,
			     const struct rf_load *other)
{
	const rf_loads *loads = days->loads;
	int64_t greatest = -1;
	for (uint32_t index = loads->first_of[caller]; index < loads->first_of[caller + 1]; index++) {
		const struct rf_load *load = rf_load_at(loads, index);
		if (!days->is_left_out[index] && !(other && rf_loads_share_peak(load, other)) &&
		    (greatest < 0 || load->need_ranks[kind] > rf_load_at(loads, (size_t)greatest)->need_ranks[kind]))
			greatest = index;
	}
	return greatest;
}

int64_t rf_need_on_other_days(const rf_counted_days *days, const struct rf_load *load, enum rf_need_kind kind)
{
	int64_t other = greatest_load(days, load->caller, kind, load);
	return other < 0 ? 0 : rf_round_at(rf_load_at(days->loads, (size_t)other)->need_ranks[kind]);
}

struct rf_top_needs rf_top_needs_of(const rf_counted_days *days, uint32_t caller, enum rf_need_kind kind)
{
	struct rf_top_needs needs = { RF_NO_RANK, RF_NO_RANK };
	int64_t top = greatest_load(days, caller, kind, NULL);
	if (top >= 0) {
		const struct rf_load *load = rf_load_at(days->loads, (size_t)top);
		int64_t second = greatest_load(days, caller, kind, load);
		needs = (struct rf_top_needs){ load->need_ranks[kind],
					       second < 0 ? RF_NO_RANK
							  : rf_load_at(days->loads, (size_t)second)->need_ranks[kind],
					       peak_minute_of(load) };
	}
	for (uint32_t index = days->loads->first_of[caller]; index < days->loads->first_of[caller + 1]; index++)
		needs.days += !days->is_left_out[index];
	const struct rf_quiet_days *quiet = &days->loads->quiet[caller];
	for (int32_t index = 0; index < quiet->count && !days->excuses->always[caller]; index++) {
		int32_t day = quiet->days[index];
		if (day > days->last_day || rf_caller_days_contain(days->excuses->days, caller, day))
			continue;
		if (needs.top == RF_NO_RANK)
			needs = (struct rf_top_needs){ 0, RF_NO_RANK, (int64_t)day * MINUTES_A_DAY };
		else
			needs.second = MAX(needs.second, 0);
		needs.days++;
	}
	return needs;
}

struct rank_counts {
	int32_t at[RF_ROUND_RANKS];
};

struct group {
	struct rank_counts tops;
	GHashTable *changes; /* by the half day that a day begins with, a struct rank_counts to add to `tops` to leave
				it out */
};

/* The `place`th greatest need, from 1; the least if there are fewer callers. */
static int64_t need_at(const struct rank_counts *counts, int64_t place)
{
	int found = 0;
	for (int rank = RF_ROUND_RANKS; place > 0 && rank-- > 0; place -= counts->at[rank])
		found = counts->at[rank] ? rank : found;
	return rf_round_at(found);
}

/* Both needs are 0 if no caller is left. */
static struct rf_usual_need usual_need(struct rank_counts counts, const struct rank_counts *change,
				       struct rf_share cover)
{
	int64_t callers = 0;
	for (int rank = 0; rank < RF_ROUND_RANKS; rank++)
		callers += counts.at[rank] += change ? change->at[rank] : 0;
	if (!callers)
		return (struct rf_usual_need){ 0 };
	int64_t uncovered = (int64_t)((rf_int128)callers * (cover.whole - cover.parts) / cover.whole);
	int64_t reference = need_at(&counts, uncovered + 2);
	return (struct rf_usual_need){ .reference = reference,
				       .covering = MIN(need_at(&counts, uncovered + 1), 2 * reference) };
}

static void add_caller(struct group *group, struct rf_top_needs needs)
{
	if (!group->changes)
		group->changes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	group->tops.at[needs.top]++;
	int last_half = (int)rf_floor_div(needs.peak_minute, HALF_A_DAY_MINUTES);
	for (int half = last_half - 1; half <= last_half; half++) {
		struct rank_counts *change = g_hash_table_lookup(group->changes, GINT_TO_POINTER(half));
		if (!change)
			g_hash_table_insert(group->changes, GINT_TO_POINTER(half),
					    change = g_new0(struct rank_counts, 1));
		change->at[needs.top]--;
		if (needs.second != RF_NO_RANK)
			change->at[needs.second]++;
	}
}

static bool leaves_enough(const rf_counted_days *days, int64_t half)
{
	int64_t first = days->loads->first_minute,
		end = MIN(days->loads->end_minute, (days->last_day + 1) * MINUTES_A_DAY);
	int64_t left_out = MIN(end, (half + 2) * HALF_A_DAY_MINUTES) - MAX(first, half * HALF_A_DAY_MINUTES);
	return end - first - MAX(left_out, 0) >= least_remaining_minutes[half % 2 != 0];
}

static void settle(const rf_counted_days *days, const struct group *group, struct rf_share cover,
		   struct rf_usual_need *usual)
{
	struct rf_usual_need all = usual_need(group->tops, NULL, cover);
	GHashTableIter changes;
	g_hash_table_iter_init(&changes, group->changes);
	for (void *half, *change; g_hash_table_iter_next(&changes, &half, &change);) {
		struct rf_usual_need without = usual_need(group->tops, change, cover);
		if (!without.reference || !leaves_enough(days, GPOINTER_TO_INT(half)))
			continue;
		all.reference = MIN(all.reference, without.reference);
		all.covering = MIN(all.covering, 2 * without.covering);
	}
	*usual = (struct rf_usual_need){ usual->caller_days, all.reference, all.covering };
}

struct rf_usual_need *rf_usual_needs(const rf_counted_days *days, const uint16_t *group_of, size_t group_count,
				     enum rf_need_kind kind, struct rf_share cover)
{
	struct rf_usual_need *usual = g_new0(struct rf_usual_need, group_count);
	g_autofree struct group *groups = g_new0(struct group, group_count);
	for (uint32_t caller = 0; caller < days->loads->caller_count; caller++) {
		struct rf_top_needs needs = rf_top_needs_of(days, caller, kind);
		size_t group = group_of ? group_of[caller] : 0;
		if (needs.top == RF_NO_RANK)
			continue;
		add_caller(&groups[group], needs);
		usual[group].caller_days += needs.days;
	}
	for (size_t group = 0; group < group_count; group++) {
		if (!groups[group].changes)
			continue;
		settle(days, &groups[group], cover, &usual[group]);
		g_hash_table_unref(groups[group].changes);
	}
	return usual;
}
