/*
 * Proposes tiers for a log that names none. A first pass finds each caller's need, and the default point: the least
 * round size that serves the share of callers to be covered. A second pass adds up the totals at every point for bands
 * of callers: band 0 passes at the default point, and the others are banded by need. Splitting the bands into tiers is
 * then arithmetic on those sums.
 */
#include "tune/recommend/proposal.h"

#define LEAST_COVER_PERCENT 60
#define COVER_STEP_PERCENT 2
#define LEAST_ALLOWANCE_BEFORE_DROP 20
#define RATE_GROUPS 32

/* The bands for one default point, and the tiers that they are split into. */
struct split {
	const rf_round_sizes *round_sizes;
	const struct rf_targets *targets;
	struct rf_size least;
	GArray *bands; /* struct rf_group, by need */
	GArray *sums; /* struct rf_group: entry N is the sum of the first N bands */
	size_t *band_of_group;
	GHashTable *choices; /* struct choice, by the arguments of choose() */
	size_t tier_count;
	size_t ends[RF_MOST_PROPOSED_TIERS]; /* by tier: one past its last band */
	size_t points[RF_MOST_PROPOSED_TIERS]; /* by tier: its fit */
};

static void clear_split(struct split *split)
{
	g_array_unref(split->bands);
	g_array_unref(split->sums);
	g_free(split->band_of_group);
	g_hash_table_unref(split->choices);
}

static int64_t callers_in(const struct split *split, size_t begin, size_t end)
{
	return rf_group_at(split->sums, end)->callers - rf_group_at(split->sums, begin)->callers;
}

/* The least point that serves the bands from `begin` up to `end`; the largest point if none does. */
static size_t fit_bands(const struct split *split, size_t begin, size_t end, struct rf_size least)
{
	const rf_round_sizes *round_sizes = split->round_sizes;
	const struct rf_group *before = rf_group_at(split->sums, begin), *after = rf_group_at(split->sums, end);
	for (size_t place = 0; place < round_sizes->grid->count; place++) {
		size_t point = round_sizes->order[place];
		if (!rf_size_covers(round_sizes->sizes[point], least))
			continue;
		struct rf_cell low = rf_group_cell(before, point), high = rf_group_cell(after, point);
		if (rf_cell_passes((struct rf_cell){ high.failing - low.failing,
						     high.over_utilization - low.over_utilization },
				   callers_in(split, begin, end), after->requests - before->requests, split->targets))
			return point;
	}
	return round_sizes->grid->count - 1;
}

/* Where the next tier ends, and the sum of the allowances of its callers and of all above. */
struct choice {
	rf_int128 total;
	size_t end, point;
};

/*
 * The split of the bands from `begin` on into at most `tiers` that gives the least total allowance, above a tier whose
 * point is `below`. Ties go to fewer tiers.
 */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the number of tiers
static struct choice choose_split(struct split *split, size_t begin, size_t tiers, size_t below)
{
	size_t count = split->bands->len;
	int64_t key = (int64_t)((below * count + begin) * RF_MOST_PROPOSED_TIERS + tiers);
	const struct choice *known = g_hash_table_lookup(split->choices, &key);
	if (known)
		return *known;
	struct choice best = { 0 };
	for (size_t end = count; end > begin && (end == count || tiers > 1); end--) {
		size_t point = fit_bands(split, begin, end, split->round_sizes->sizes[below]);
		rf_int128 total = (rf_int128)callers_in(split, begin, end) * split->round_sizes->allowances[point];
		if (end < count && total < best.total)
			total += choose_split(split, end, tiers - 1, point).total;
		if (end == count || total < best.total)
			best = (struct choice){ total, end, point };
	}
	g_hash_table_insert(split->choices, g_memdup2(&key, sizeof(key)), g_memdup2(&best, sizeof(best)));
	return best;
}

static void refit(struct split *split)
{
	for (size_t tier = 0; tier < split->tier_count; tier++)
		split->points[tier] =
			fit_bands(split, tier ? split->ends[tier - 1] : 0, split->ends[tier],
				  tier ? split->round_sizes->sizes[split->points[tier - 1]] : split->least);
}

/*
 * Band 0 is the default tier. An upper tier that allows under twice as much as the one below is merged with it, but
 * never with the default tier, which that would raise for everyone.
 */
static void split_into_tiers(struct split *split, size_t most_tiers)
{
	split->ends[0] = 1;
	split->tier_count = 1;
	refit(split);
	for (size_t tier = 1; split->ends[tier - 1] < split->bands->len; tier++) {
		struct choice choice =
			choose_split(split, split->ends[tier - 1], most_tiers - tier, split->points[tier - 1]);
		split->ends[tier] = choice.end;
		split->points[tier] = choice.point;
		split->tier_count++;
	}
	const int64_t *allowances = split->round_sizes->allowances;
	for (size_t tier = 2; tier < split->tier_count;) {
		if (allowances[split->points[tier]] >= 2 * allowances[split->points[tier - 1]]) {
			tier++;
			continue;
		}
		memmove(&split->ends[tier - 1], &split->ends[tier], (split->tier_count - tier) * sizeof(size_t));
		split->tier_count--;
		refit(split);
	}
}

/* Band 0 has the callers that pass at the default point. Callers of equal need among the rest share a band. */
static void make_bands(struct split *split, const struct rf_measurement *measurement, size_t default_index)
{
	size_t sets = rf_need_groups_per_level(measurement->by_need), band_level = SIZE_MAX;
	split->bands = rf_groups_new(1);
	split->band_of_group = g_new0(size_t, measurement->group_count);
	for (size_t group = 0; group < measurement->group_count; group++) {
		const struct rf_group *members = rf_group_at(measurement->groups, group);
		if (group && members->callers && (((group - 1) % sets + 1) >> default_index & 1)) {
			if (band_level != (group - 1) / sets)
				g_array_set_size(split->bands, split->bands->len + 1);
			band_level = (group - 1) / sets;
			split->band_of_group[group] = split->bands->len - 1;
		}
		rf_group_add(rf_group_at(split->bands, split->band_of_group[group]), members, 1);
	}
	split->sums = rf_groups_new(split->bands->len + 1);
	for (guint band = 0; band < split->bands->len; band++) {
		rf_group_add(rf_group_at(split->sums, band + 1), rf_group_at(split->sums, band), 1);
		rf_group_add(rf_group_at(split->sums, band + 1), rf_group_at(split->bands, band), 1);
	}
	split->choices = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
}

struct tier_search {
	struct rf_proposer *proposer;
	const rf_limit *limit;
	const rf_round_sizes *round_sizes;
	struct rf_size floor, least, ceiling;
	const GArray *by_rate; /* struct rf_group, from the first pass */
	const struct rf_group *everyone;
	int64_t excused_callers; /* that the user excused. They count towards the number that the cover leaves out */
};

/* The largest size that the margin keeps within the floor: a smaller one would be lifted to the floor anyway. */
static struct rf_size largest_size_within_floor(const struct tier_search *search)
{
	struct rf_size size = { 0 };
	for (size_t point = 0; point < search->round_sizes->grid->count; point++) {
		struct rf_size candidate = search->round_sizes->sizes[point];
		if (rf_size_covers(search->floor, rf_size_with_margin(candidate, search->proposer->request->margin)) &&
		    candidate.count + candidate.burst > size.count + size.burst)
			size = candidate;
	}
	return size;
}

static size_t find_default_point(const struct tier_search *search, struct rf_share cover)
{
	const rf_round_sizes *round_sizes = search->round_sizes;
	int64_t tolerated = (int64_t)((rf_int128)(search->everyone->callers + search->excused_callers) *
				      (cover.whole - cover.parts) / cover.whole);
	for (size_t place = 0; search->ceiling.count && place < round_sizes->grid->count; place++) {
		struct rf_size size = round_sizes->sizes[round_sizes->order[place]];
		if (rf_size_covers(size, search->least) &&
		    rf_group_cell(search->everyone, round_sizes->order[place]).failing <= tolerated &&
		    rf_size_is_within(rf_size_with_margin(size, search->proposer->request->margin), search->ceiling))
			return round_sizes->order[place];
	}
	size_t point = rf_group_need(search->everyone, round_sizes, search->least, tolerated);
	return point == RF_NO_POINT ? round_sizes->grid->count - 1 : point;
}

static int64_t default_tier_allowance(const struct tier_search *search, int64_t percent)
{
	return search->round_sizes->allowances[find_default_point(search, (struct rf_share){ percent, 100 })];
}

/*
 * Looks for a lower cover that is worth suggesting: one where covering 2% fewer callers cuts the default tier's
 * allowance to under half, and to at most a quarter of the requested cover's. The steepest drop wins.
 */
static struct rf_share find_other_cover(const struct tier_search *search)
{
	struct rf_share cover = search->proposer->request->cover, other = { 0 }, steepest = { 2, 1 };
	int64_t allowance = search->round_sizes->allowances[find_default_point(search, cover)];
	for (int64_t percent = (int64_t)(cover.parts * (rf_int128)100 / cover.whole) - COVER_STEP_PERCENT - 1;
	     percent >= LEAST_COVER_PERCENT; percent--) {
		int64_t low = default_tier_allowance(search, percent),
			high = default_tier_allowance(search, percent + COVER_STEP_PERCENT);
		if (high >= LEAST_ALLOWANCE_BEFORE_DROP && low * 4 <= allowance && rf_exceeds(high, steepest, low)) {
			steepest = (struct rf_share){ high, low };
			other = (struct rf_share){ percent, 100 };
		}
	}
	return other;
}

/* Numbers the allowances that some caller needs, from 0. Returns how many there are. */
static size_t number_needs(const struct tier_search *search, uint32_t *level_of_need)
{
	const rf_round_sizes *round_sizes = search->round_sizes;
	size_t count = round_sizes->grid->count;
	g_autofree bool *needed = g_new0(bool, count + 2);
	uint32_t caller_count = rf_trace_summary(search->proposer->setup->input->trace)->caller_count;
	for (uint32_t caller = 0; caller < caller_count; caller++)
		needed[search->proposer->measured[caller].need] = true;
	uint32_t levels = 0;
	int64_t allowance = RF_ABSENT;
	for (size_t place = 0; place < count; place++) {
		size_t point = round_sizes->order[place];
		if (!needed[point + 1])
			continue;
		levels += round_sizes->allowances[point] != allowance;
		allowance = round_sizes->allowances[point];
		level_of_need[point] = levels - 1;
	}
	level_of_need[count] = levels;
	return levels + 1;
}

static size_t tier_of_band(const struct split *split, size_t band)
{
	size_t tier = 0;
	while (band >= split->ends[tier])
		tier++;
	return tier;
}

/* Adds the split's upper tiers to the policy and puts their callers on them. Returns a group for each tier. */
static GArray *assign_tiers(const struct tier_search *search, const struct split *split)
{
	rf_proposal *proposal = search->proposer->proposal;
	GArray *groups = rf_groups_new(split->tier_count);
	for (size_t band = 0; band < split->bands->len; band++)
		rf_group_add(rf_group_at(groups, tier_of_band(split, band)), rf_group_at(split->bands, band), 1);
	for (size_t tier = 1; tier < split->tier_count; tier++) {
		rf_tier *added = rf_policy_add_tier(proposal->policy, rf_words_printf("tier-%zu", tier + 1).text);
		g_ptr_array_add(added->limits, rf_limit_copy(search->limit));
	}
	rf_trace *trace = search->proposer->setup->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < rf_trace_summary(trace)->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		size_t tier = tier_of_band(split, split->band_of_group[search->proposer->measured[caller].group]);
		proposal->tier_of[caller] = (uint16_t)tier;
		if (tier)
			rf_policy_assign(proposal->policy, rf_trace_caller(trace, caller),
					 rf_policy_tier_name(proposal->policy, (int)tier));
	}
	return groups;
}

static void note_other_cover(const struct tier_search *search, const struct split *split, struct rf_share cover)
{
	rf_proposal *proposal = search->proposer->proposal;
	if (split->tier_count < 2)
		return;
	proposal->other_cover = cover;
	proposal->other_cover_tiers = g_array_new(false, false, sizeof(struct rf_other_cover_tier));
	for (size_t tier = 0; tier < split->tier_count; tier++) {
		struct rf_size size = rf_size_with_margin(search->round_sizes->sizes[split->points[tier]],
							  search->proposer->request->margin);
		struct rf_other_cover_tier other = {
			callers_in(split, tier ? split->ends[tier - 1] : 0, split->ends[tier]),
			rf_round_sizes_rule(search->round_sizes, rf_size_max(size, search->floor))
		};
		g_array_append_val(proposal->other_cover_tiers, other);
	}
}

/* A group of the first pass in which no caller fails at a default point is all in band 0, and is not measured again. */
static bool measure_again(const struct tier_search *search, struct rf_need_groups *by_need, GArray *measurements,
			  GError **error)
{
	struct rf_proposer *proposer = search->proposer;
	uint32_t caller_count = rf_trace_summary(proposer->setup->input->trace)->caller_count;
	g_autofree bool *again = g_new0(bool, RATE_GROUPS);
	for (size_t group = 0; group < RATE_GROUPS; group++)
		for (size_t index = 0; index < by_need->default_point_count; index++)
			again[group] |=
				rf_group_cell(rf_group_at(search->by_rate, group), by_need->default_points[index])
					.failing > 0;
	g_autofree struct rf_measured_caller *known = proposer->measured;
	proposer->measured = g_new0(struct rf_measured_caller, caller_count);
	by_need->known = known;
	by_need->is_measured_again = again;
	if (!rf_measurements_run(proposer->setup, measurements, proposer->measured, error))
		return false;
	for (size_t group = 0; group < RATE_GROUPS; group++)
		if (!again[group])
			rf_group_add(rf_group_at(rf_measurement_at(measurements, 0)->groups, 0),
				     rf_group_at(search->by_rate, group), 1);
	for (uint32_t caller = 0; caller < caller_count; caller++)
		proposer->measured[caller].need = known[caller].need;
	return true;
}

static GArray *group_by_need_and_split(const struct tier_search *search, struct rf_measurement measurement,
				       GError **error)
{
	struct rf_proposer *proposer = search->proposer;
	struct rf_share other = proposer->is_final ? find_other_cover(search) : (struct rf_share){ 0 };
	g_autofree uint32_t *level_of_need = g_new0(uint32_t, search->round_sizes->grid->count + 1);
	struct rf_need_groups by_need = { { find_default_point(search, proposer->request->cover) },
					  1,
					  .level_of_need = level_of_need };
	if (rf_share_is_set(other))
		by_need.default_points[by_need.default_point_count++] = find_default_point(search, other);
	measurement.subject = RF_SUBJECT_BY_NEED;
	measurement.by_need = &by_need;
	measurement.group_count = 1 + number_needs(search, level_of_need) * rf_need_groups_per_level(&by_need);
	measurement.point_count = search->everyone->point_count + 1;
	g_autoptr(GArray) measurements = g_array_append_val(rf_measurements_new(), measurement);
	if (!measure_again(search, &by_need, measurements, error))
		return NULL;
	GArray *groups = NULL;
	for (size_t default_index = 0; default_index < by_need.default_point_count; default_index++) {
		struct split split = { search->round_sizes, &proposer->proposal->policy->targets, search->least };
		make_bands(&split, rf_measurement_at(measurements, 0), default_index);
		split_into_tiers(&split, (size_t)proposer->request->most_tiers);
		if (default_index == 0)
			groups = assign_tiers(search, &split);
		else
			note_other_cover(search, &split, other);
		clear_split(&split);
	}
	return groups;
}

GArray *rf_propose_tiers(struct rf_proposer *proposer, GError **error)
{
	struct tier_search search = { proposer, rf_tier_at(proposer->proposal->policy, 0)->limits->pdata[0] };
	search.round_sizes = rf_proposer_round_sizes(proposer, search.limit, error);
	if (!search.round_sizes)
		return NULL;
	search.floor = rf_proposer_floor(proposer, search.limit, search.round_sizes);
	search.ceiling = rf_proposer_ceiling(proposer, search.limit, search.round_sizes);
	search.least = largest_size_within_floor(&search);
	struct rf_measurement measurement = { .limit = search.limit,
					      .round_sizes = search.round_sizes,
					      .span = proposer->proposal->span,
					      .group_count = RATE_GROUPS,
					      .subject = RF_SUBJECT_BY_NEEDED_RATE,
					      .finds_needs = (const bool[]){ true } };
	g_autoptr(GArray) measurements = g_array_append_val(rf_measurements_new(), measurement);
	if (!rf_measurements_run(proposer->setup, measurements, proposer->measured, error))
		return NULL;
	search.by_rate = rf_measurement_at(measurements, 0)->groups;
	g_autoptr(GArray) everyone = rf_groups_new(1);
	for (guint group = 0; group < RATE_GROUPS; group++)
		rf_group_add(rf_group_at(everyone, 0), rf_group_at(search.by_rate, group), 1);
	search.everyone = rf_group_at(everyone, 0);
	for (guint index = 0; proposer->unexcused && index < proposer->unexcused->policy->tiers->len; index++)
		search.excused_callers += proposer->unexcused->main_fit[index]->callers;
	search.excused_callers = MAX(search.excused_callers - search.everyone->callers, 0);
	return group_by_need_and_split(&search, measurement, error);
}
