#include "replay/setup/demand.h"

#include "base/random.h"
#include "containers/sort.h"
#include "replay/setup/demand_filter.h"

#include <xxhash.h>

/* Spreads one caller's rows where they stand. A second may run past a block, so a scout finds its end. */
struct lone_spread {
	rf_demand_filter *scout;
	bool scouting;
	const struct rf_block *scouted;
	int64_t scouted_before; /* rows, in the blocks before that one */
	int64_t given; /* rows, in earlier blocks */
	int64_t second_us, place, places;
};

struct turn {
	uint32_t place, places;
};

/* Spreading several callers changes their order, so whole seconds are held and sorted. */
struct crowd_spread {
	struct rf_block *held, *out;
	size_t capacity;
	struct rf_keyed *order; /* of the first `ready` rows; as much again is spare for the sort */
	size_t ready, given;
	struct turn *turns; /* by caller; zeros between seconds */
};

struct rf_feed {
	const rf_trace *trace;
	rf_cursor *cursor;
	struct rf_demand demand;
	const struct rf_medians *medians;
	rf_demand_filter *filter;
	bool crowded;
	struct lone_spread lone;
	struct crowd_spread crowd;
	struct rf_block view;
	int64_t arrival_us[RF_BLOCK_ROWS], duration_us[RF_BLOCK_ROWS];
	uint32_t picks[RF_BLOCK_ROWS];
};

const char *const rf_logged_refusals_names[] = { "keep", "drop", "fold", NULL };

rf_fields rf_demand_fields(const struct rf_demand *demand)
{
	rf_fields fields = RF_WITH(DURATION) | RF_WITH(LOGGED);
	if (demand->logged_refusals == RF_REFUSALS_FOLD)
		fields |= RF_WITH(CALL) | RF_WITH(RETRY_AFTER);
	return fields;
}

uint64_t rf_caller_seed(const rf_trace *trace, uint32_t caller, uint64_t seed)
{
	const char *name = rf_trace_caller(trace, caller);
	return rf_mix(XXH3_64bits(name, strlen(name)), seed);
}

rf_feed *rf_feed_new(const rf_trace *trace)
{
	rf_feed *feed = g_new0(rf_feed, 1);
	feed->trace = trace;
	feed->filter = rf_demand_filter_new(trace);
	feed->lone.scout = rf_demand_filter_new(trace);
	return feed;
}

void rf_feed_free(rf_feed *feed)
{
	if (!feed)
		return;
	rf_demand_filter_free(feed->filter);
	rf_demand_filter_free(feed->lone.scout);
	g_free(feed->crowd.held);
	g_free(feed->crowd.out);
	g_free(feed->crowd.order);
	g_free(feed->crowd.turns);
	g_free(feed);
}

void rf_feed_start(rf_feed *feed, rf_cursor *cursor, const struct rf_demand *demand, const struct rf_medians *medians)
{
	feed->cursor = cursor;
	feed->demand = *demand;
	feed->medians = medians && medians->guesses > 0 ? medians : NULL;
	feed->crowded = false;
	feed->lone = (struct lone_spread){ .scout = feed->lone.scout };
	rf_demand_filter_start(feed->filter, cursor, demand);
}

static int64_t second_of(int64_t time_us)
{
	return rf_floor_div(time_us, RF_SECOND_US) * RF_SECOND_US;
}

static int64_t offset_us(int64_t place, int64_t places)
{
	return place == 0 ? 0 : place * RF_SECOND_US / places;
}

/* The first row from `row` on that lies past the second, or the block's count. */
static size_t end_of_second(const struct rf_block *block, size_t row, int64_t second_us)
{
	while (row < block->count && block->arrival_us[row] < second_us + RF_SECOND_US)
		row++;
	return row;
}

/* How many of the partition's rows come before the end of the second. */
static int64_t scout_rows(rf_feed *feed, int64_t second_us)
{
	struct lone_spread *lone = &feed->lone;
	if (!lone->scouting) {
		rf_demand_filter_start(lone->scout, rf_cursor_twin(feed->cursor, 0), &feed->demand);
		lone->scouted = rf_demand_filter_next(lone->scout);
		lone->scouting = true;
	}
	while (lone->scouted && lone->scouted->arrival_us[lone->scouted->count - 1] < second_us + RF_SECOND_US) {
		lone->scouted_before += (int64_t)lone->scouted->count;
		lone->scouted = rf_demand_filter_next(lone->scout);
	}
	return lone->scouted_before + (lone->scouted ? (int64_t)end_of_second(lone->scouted, 0, second_us) : 0);
}

static const struct rf_block *spread_lone(rf_feed *feed, const struct rf_block *block)
{
	struct lone_spread *lone = &feed->lone;
	for (size_t row = 0; row < block->count; row++) {
		if (lone->place == lone->places) {
			lone->second_us = second_of(block->arrival_us[row]);
			size_t end = end_of_second(block, row + 1, lone->second_us);
			bool may_go_on = end == block->count && !rf_demand_filter_is_done(feed->filter);
			int64_t past = may_go_on ? scout_rows(feed, lone->second_us) - lone->given : (int64_t)end;
			lone->places = past - (int64_t)row;
			lone->place = 0;
		}
		feed->arrival_us[row] = lone->second_us + offset_us(lone->place++, lone->places);
	}
	lone->given += (int64_t)block->count;
	feed->view = *block;
	feed->view.arrival_us = feed->arrival_us;
	return &feed->view;
}

/* Appends `block` to the held rows that have not been given. */
static void hold(struct crowd_spread *crowd, const struct rf_block *block)
{
	struct rf_block *old = crowd->held;
	size_t kept = old ? old->count - crowd->ready : 0;
	if (!old || kept + block->count > crowd->capacity) {
		crowd->capacity = 2 * (kept + RF_BLOCK_ROWS);
		crowd->held = rf_block_new(rf_block_fields(block), crowd->capacity);
		crowd->order = g_renew(struct rf_keyed, crowd->order, 2 * crowd->capacity);
	}
	struct rf_block *held = crowd->held;
	if (kept > 0 && (crowd->ready > 0 || held != old))
		rf_block_copy(held, 0, old, crowd->ready, kept);
	rf_block_copy(held, kept, block, 0, block->count);
	held->count = kept + block->count;
	crowd->ready = crowd->given = 0;
	if (held != old)
		g_free(old);
}

static void spread_second(struct crowd_spread *crowd, size_t begin, size_t end)
{
	struct rf_block *held = crowd->held;
	int64_t second_us = second_of(held->arrival_us[begin]);
	for (size_t row = begin; row < end; row++)
		crowd->turns[held->callers[row]].places++;
	for (size_t row = begin; row < end; row++) {
		struct turn *turn = &crowd->turns[held->callers[row]];
		int64_t offset = offset_us(turn->place++, turn->places);
		if (turn->place == turn->places)
			*turn = (struct turn){ 0 };
		held->arrival_us[row] = second_us + offset;
		crowd->order[row] = (struct rf_keyed){ (uint64_t)offset, (uint32_t)row };
	}
	rf_sort_keyed(crowd->order + begin, crowd->order + crowd->capacity, end - begin);
}

/* The last second may go on in the next block, unless there is none. */
static void spread_held(struct crowd_spread *crowd, bool at_end)
{
	const struct rf_block *held = crowd->held;
	int64_t last_second_us = second_of(held->arrival_us[held->count - 1]);
	while (crowd->ready < held->count && (at_end || held->arrival_us[crowd->ready] < last_second_us)) {
		size_t end = end_of_second(held, crowd->ready, second_of(held->arrival_us[crowd->ready]));
		spread_second(crowd, crowd->ready, end);
		crowd->ready = end;
	}
}

static void start_crowd(rf_feed *feed, const struct rf_block *first)
{
	struct crowd_spread *crowd = &feed->crowd;
	if (!crowd->turns)
		crowd->turns = g_new0(struct turn, rf_trace_summary(feed->trace)->caller_count);
	if (crowd->held && rf_block_fields(crowd->held) != rf_block_fields(first))
		g_clear_pointer(&crowd->held, g_free);
	if (crowd->held)
		crowd->held->count = 0;
	crowd->ready = 0;
	feed->crowded = true;
	hold(crowd, first);
	spread_held(crowd, false);
}

static const struct rf_block *spread_crowd(rf_feed *feed)
{
	struct crowd_spread *crowd = &feed->crowd;
	while (crowd->given == crowd->ready) {
		const struct rf_block *block = rf_demand_filter_next(feed->filter);
		if (block)
			hold(crowd, block);
		else if (crowd->ready == crowd->held->count)
			return NULL;
		spread_held(crowd, !block);
	}
	size_t count = MIN(RF_BLOCK_ROWS, crowd->ready - crowd->given);
	for (size_t row = 0; row < count; row++)
		feed->picks[row] = crowd->order[crowd->given++].index;
	rf_pick_rows(&crowd->out, crowd->held, feed->picks, count);
	return crowd->out;
}

static const struct rf_block *next_in_time(rf_feed *feed)
{
	if (feed->crowded)
		return spread_crowd(feed);
	const struct rf_block *block = rf_demand_filter_next(feed->filter);
	if (!block || !feed->demand.spread)
		return block;
	if (!block->callers)
		return spread_lone(feed, block);
	start_crowd(feed, block);
	return spread_crowd(feed);
}

const struct rf_block *rf_feed_next(rf_feed *feed)
{
	const struct rf_block *block = next_in_time(feed);
	if (!block || !feed->medians)
		return block;
	for (size_t row = 0; row < block->count; row++)
		feed->duration_us[row] = rf_duration_or_median_us(feed->medians, block, row);
	if (block != &feed->view)
		feed->view = *block;
	feed->view.duration_us = feed->duration_us;
	return &feed->view;
}
