/*
 * Tiers for a log that names none. A first pass finds each caller's need and the default tier's pair, the gate. A
 * second adds up the harm of every pair for bands of callers: those that pass the gate, and the others by need.
 * Every cut and merge is then arithmetic on those sums.
 */
#include "tune/recommend/proposal.h"

#define WIDEST_COVER_PERCENT 60
#define CLIFF_PERCENT 2
#define LEAST_CLIFF_ALLOWANCE 20

/* The bands for one gate, and the tiers that they are cut into. */
struct cutting {
	const rf_round_sizes *round_sizes;
	const struct rf_targets *targets;
	struct rf_size least;
	GArray *bands; /* groups, by need */
	GArray *sums; /* groups: of all the bands before each, and then of all */
	size_t *band_of_group;
	GHashTable *known; /* struct choice, by the arguments of choose() */
	size_t tier_count;
	size_t ends[RF_MOST_PROPOSED_TIERS], points[RF_MOST_PROPOSED_TIERS];
};

static void clear_cutting(struct cutting *cutting)
{
	g_array_unref(cutting->bands);
	g_array_unref(cutting->sums);
	g_free(cutting->band_of_group);
	g_hash_table_unref(cutting->known);
}

static int64_t callers_in(const struct cutting *cutting, size_t begin, size_t end)
{
	return rf_group_at(cutting->sums, end)->callers - rf_group_at(cutting->sums, begin)->callers;
}

/* The fit of the bands from `begin` up to `end`; the ladder's top if there is none. */
static size_t fit_bands(const struct cutting *cutting, size_t begin, size_t end, struct rf_size least)
{
	const rf_round_sizes *round_sizes = cutting->round_sizes;
	const struct rf_group *before = rf_group_at(cutting->sums, begin), *after = rf_group_at(cutting->sums, end);
	for (size_t place = 0; place < round_sizes->grid->count; place++) {
		size_t point = round_sizes->order[place];
		if (!rf_size_covers(round_sizes->sizes[point], least))
			continue;
		struct rf_cell low = rf_group_cell(before, point), high = rf_group_cell(after, point);
		if (rf_cell_passes((struct rf_cell){ high.failing - low.failing,
						     high.over_utilization - low.over_utilization },
				   callers_in(cutting, begin, end), after->requests - before->requests,
				   cutting->targets))
			return point;
	}
	return round_sizes->grid->count - 1;
}

/* Where the next tier ends, and the sum of the allowances of its callers and of all above. */
struct choice {
	rf_int128 total;
	size_t end, point;
};

/* The best way to cut the bands from `begin` on into at most `tiers`, above a tier at `below`. Ties go to fewer. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the number of tiers
static struct choice choose(struct cutting *cutting, size_t begin, size_t tiers, size_t below)
{
	size_t count = cutting->bands->len;
	int64_t key = (int64_t)((below * count + begin) * RF_MOST_PROPOSED_TIERS + tiers);
	const struct choice *known = g_hash_table_lookup(cutting->known, &key);
	if (known)
		return *known;
	struct choice best = { 0 };
	for (size_t end = count; end > begin && (end == count || tiers > 1); end--) {
		size_t point = fit_bands(cutting, begin, end, cutting->round_sizes->sizes[below]);
		rf_int128 total = (rf_int128)callers_in(cutting, begin, end) * cutting->round_sizes->allowances[point];
		if (end < count && total < best.total)
			total += choose(cutting, end, tiers - 1, point).total;
		if (end == count || total < best.total)
			best = (struct choice){ total, end, point };
	}
	g_hash_table_insert(cutting->known, g_memdup2(&key, sizeof(key)), g_memdup2(&best, sizeof(best)));
	return best;
}

static void refit(struct cutting *cutting)
{
	for (size_t tier = 0; tier < cutting->tier_count; tier++)
		cutting->points[tier] =
			fit_bands(cutting, tier ? cutting->ends[tier - 1] : 0, cutting->ends[tier],
				  tier ? cutting->round_sizes->sizes[cutting->points[tier - 1]] : cutting->least);
}

static void cut(struct cutting *cutting, size_t most_tiers)
{
	cutting->ends[0] = 1;
	cutting->tier_count = 1;
	refit(cutting);
	for (size_t tier = 1; cutting->ends[tier - 1] < cutting->bands->len; tier++) {
		struct choice choice =
			choose(cutting, cutting->ends[tier - 1], most_tiers - tier, cutting->points[tier - 1]);
		cutting->ends[tier] = choice.end;
		cutting->points[tier] = choice.point;
		cutting->tier_count++;
	}
	const int64_t *allowances = cutting->round_sizes->allowances;
	for (size_t tier = 1; tier < cutting->tier_count;) {
		if (allowances[cutting->points[tier]] >= 2 * allowances[cutting->points[tier - 1]]) {
			tier++;
			continue;
		}
		memmove(&cutting->ends[tier - 1], &cutting->ends[tier], (cutting->tier_count - tier) * sizeof(size_t));
		cutting->tier_count--;
		refit(cutting);
	}
}

/* Band 0 has the callers that pass the gate. Callers of equal need are never parted. */
static void make_bands(struct cutting *cutting, const struct rf_measurement *measurement, size_t gate)
{
	size_t sets = rf_sorting_sets(measurement->sorting), band_level = SIZE_MAX;
	cutting->bands = rf_groups_new(1);
	cutting->band_of_group = g_new0(size_t, measurement->group_count);
	for (size_t group = 0; group < measurement->group_count; group++) {
		const struct rf_group *members = rf_group_at(measurement->groups, group);
		if (group && members->callers && (((group - 1) % sets + 1) >> gate & 1)) {
			if (band_level != (group - 1) / sets)
				g_array_set_size(cutting->bands, cutting->bands->len + 1);
			band_level = (group - 1) / sets;
			cutting->band_of_group[group] = cutting->bands->len - 1;
		}
		rf_group_add(rf_group_at(cutting->bands, cutting->band_of_group[group]), members, 1);
	}
	cutting->sums = rf_groups_new(cutting->bands->len + 1);
	for (guint band = 0; band < cutting->bands->len; band++) {
		rf_group_add(rf_group_at(cutting->sums, band + 1), rf_group_at(cutting->sums, band), 1);
		rf_group_add(rf_group_at(cutting->sums, band + 1), rf_group_at(cutting->bands, band), 1);
	}
	cutting->known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
}

struct tier_search {
	struct rf_proposer *proposer;
	const rf_limit *limit;
	const rf_round_sizes *round_sizes;
	struct rf_size floor, least;
	const struct rf_group *everyone;
};

/* The largest pair that the margin keeps within the floor: a smaller one would be lifted to the floor anyway. */
static struct rf_size free_size(const struct tier_search *search)
{
	struct rf_size size = { 0 };
	for (size_t point = 0; point < search->round_sizes->grid->count; point++) {
		struct rf_size candidate = search->round_sizes->sizes[point];
		if (rf_size_covers(search->floor, rf_size_scale(candidate, search->proposer->request->margin)) &&
		    candidate.count + candidate.burst > size.count + size.burst)
			size = candidate;
	}
	return size;
}

static size_t find_gate(const struct tier_search *search, struct rf_share cover)
{
	const rf_round_sizes *round_sizes = search->round_sizes;
	int64_t tolerated = (int64_t)((rf_int128)search->everyone->callers * (cover.whole - cover.parts) / cover.whole);
	size_t point = rf_group_need(search->everyone, round_sizes, search->least, tolerated);
	return point == RF_NO_POINT ? round_sizes->grid->count - 1 : point;
}

static int64_t gate_allowance(const struct tier_search *search, int64_t percent)
{
	return search->round_sizes->allowances[find_gate(search, (struct rf_share){ percent, 100 })];
}

/* A group stands apart where a little less cover cuts the default tier's allowance to under half. The steepest wins. */
static struct rf_share find_wider_cover(const struct tier_search *search)
{
	struct rf_share cover = search->proposer->request->cover, wider = { 0 }, steepest = { 2, 1 };
	int64_t allowance = search->round_sizes->allowances[find_gate(search, cover)];
	for (int64_t percent = (int64_t)(cover.parts * (rf_int128)100 / cover.whole) - CLIFF_PERCENT - 1;
	     percent >= WIDEST_COVER_PERCENT; percent--) {
		int64_t low = gate_allowance(search, percent), high = gate_allowance(search, percent + CLIFF_PERCENT);
		if (high >= LEAST_CLIFF_ALLOWANCE && low * 4 <= allowance && rf_exceeds(high, steepest, low)) {
			steepest = (struct rf_share){ high, low };
			wider = (struct rf_share){ percent, 100 };
		}
	}
	return wider;
}

/* Numbers the allowances that some caller needs, from 0. Returns how many there are. */
static size_t number_needs(const struct tier_search *search, uint32_t *level_of_need)
{
	const rf_round_sizes *round_sizes = search->round_sizes;
	size_t count = round_sizes->grid->count;
	g_autofree bool *needed = g_new0(bool, count + 2);
	uint32_t caller_count = rf_trace_summary(search->proposer->setting->input->trace)->caller_count;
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

static size_t tier_of_band(const struct cutting *cutting, size_t band)
{
	size_t tier = 0;
	while (band >= cutting->ends[tier])
		tier++;
	return tier;
}

static GArray *adopt(const struct tier_search *search, const struct cutting *cutting)
{
	rf_proposal *proposal = search->proposer->proposal;
	GArray *groups = rf_groups_new(cutting->tier_count);
	for (size_t band = 0; band < cutting->bands->len; band++)
		rf_group_add(rf_group_at(groups, tier_of_band(cutting, band)), rf_group_at(cutting->bands, band), 1);
	for (size_t tier = 1; tier < cutting->tier_count; tier++) {
		rf_tier *added = rf_policy_add_tier(proposal->policy, rf_words_printf("tier-%zu", tier + 1).text);
		g_ptr_array_add(added->limits, rf_limit_copy(search->limit));
	}
	rf_trace *trace = search->proposer->setting->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < rf_trace_summary(trace)->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		size_t tier = tier_of_band(cutting, cutting->band_of_group[search->proposer->measured[caller].group]);
		proposal->tier_of[caller] = (uint16_t)tier;
		if (tier)
			rf_policy_assign(proposal->policy, rf_trace_caller(trace, caller),
					 rf_tier_at(proposal->policy, (int)tier)->name);
	}
	return groups;
}

static void note_wider(const struct tier_search *search, const struct cutting *cutting, struct rf_share cover)
{
	rf_proposal *proposal = search->proposer->proposal;
	if (cutting->tier_count < 2)
		return;
	proposal->wider_cover = cover;
	proposal->wider = g_array_new(false, false, sizeof(struct rf_wider_tier));
	for (size_t tier = 0; tier < cutting->tier_count; tier++) {
		struct rf_size size = rf_size_scale(search->round_sizes->sizes[cutting->points[tier]],
						    search->proposer->request->margin);
		struct rf_wider_tier wider = {
			callers_in(cutting, tier ? cutting->ends[tier - 1] : 0, cutting->ends[tier]),
			rf_round_sizes_rule(search->round_sizes, rf_size_most(size, search->floor))
		};
		g_array_append_val(proposal->wider, wider);
	}
}

static GArray *sort_and_cut(const struct tier_search *search, struct rf_measurement measurement, GError **error)
{
	struct rf_proposer *proposer = search->proposer;
	struct rf_share wider = proposer->final ? find_wider_cover(search) : (struct rf_share){ 0 };
	g_autofree uint32_t *level_of_need = g_new0(uint32_t, search->round_sizes->grid->count + 1);
	struct rf_sorting sorting = { { find_gate(search, proposer->request->cover) }, 1, level_of_need };
	if (rf_share_is_set(wider))
		sorting.gates[sorting.gate_count++] = find_gate(search, wider);
	measurement.sorting = &sorting;
	measurement.group_count = 1 + number_needs(search, level_of_need) * rf_sorting_sets(&sorting);
	measurement.point_count = search->everyone->point_count + 1;
	g_autoptr(GArray) measurements = g_array_append_val(rf_measurements_new(), measurement);
	memset(proposer->measured, 0,
	       rf_trace_summary(proposer->setting->input->trace)->caller_count * sizeof(struct rf_measured_caller));
	if (!rf_measurements_run(proposer->setting, measurements, proposer->measured, error))
		return NULL;
	GArray *groups = NULL;
	for (size_t gate = 0; gate < sorting.gate_count; gate++) {
		struct cutting cutting = { search->round_sizes, &proposer->proposal->policy->targets, search->least };
		make_bands(&cutting, rf_measurement_at(measurements, 0), gate);
		cut(&cutting, (size_t)proposer->request->most_tiers);
		if (gate == 0)
			groups = adopt(search, &cutting);
		else
			note_wider(search, &cutting, wider);
		clear_cutting(&cutting);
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
	search.least = free_size(&search);
	struct rf_measurement measurement = { .limit = search.limit,
					      .round_sizes = search.round_sizes,
					      .span = proposer->proposal->span,
					      .group_count = 1,
					      .finds_needs = (const bool[]){ true } };
	g_autoptr(GArray) measurements = g_array_append_val(rf_measurements_new(), measurement);
	if (!rf_measurements_run(proposer->setting, measurements, proposer->measured, error))
		return NULL;
	search.everyone = rf_group_at(rf_measurement_at(measurements, 0)->groups, 0);
	return sort_and_cut(&search, measurement, error);
}
