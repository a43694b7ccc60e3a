/*
 * The feed, which gives a replay its demand. It takes the rows that demand_filter.c lets through, spreads requests with
 * whole-second stamps over their second, and fills in missing durations, costs and tiers.
 */
#include "replay/setup/demand.h"

#include "base/random.h"
#include "containers/sort.h"
#include "replay/setup/demand_filter.h"

/*
 * One caller's rows keep their order when they are spread. A second may go on in the next block, so a second reader,
 * `lookahead`, counts its rows in advance.
 */
struct single_caller_spread {
	rf_demand_filter *lookahead;
	bool lookahead_started;
	const struct rf_block *lookahead_block;
	int64_t lookahead_rows_before; /* the rows of all blocks before that one */
	int64_t given; /* the rows that the feed has already returned */
	int64_t second_us, place, places;
};

struct position {
	uint32_t place, places;
};

/* Spreading several callers changes their order, so whole seconds are held and sorted. */
struct multi_caller_spread {
	struct rf_block *held, *out;
	size_t capacity;
	struct rf_keyed *order; /* of the first `ready` rows. The sort uses the second half of the array. */
	size_t ready, given;
	struct position *positions; /* by caller; zeros between seconds */
};

struct rf_feed {
	const rf_trace *trace;
	rf_cursor *cursor;
	struct rf_demand demand;
	struct rf_fills fills;
	struct rf_tally latest_tiers; /* by caller, for those that change tier */
	rf_demand_filter *filter;
	bool is_multi_caller;
	struct single_caller_spread single;
	struct multi_caller_spread multi;
	struct rf_block view;
	int64_t arrival_us[RF_BLOCK_ROWS], duration_us[RF_BLOCK_ROWS], cost[RF_BLOCK_ROWS];
	int64_t *amounts[RF_AMOUNT_FIELDS]; /* allocated once needed */
	uint32_t picks[RF_BLOCK_ROWS], tier[RF_BLOCK_ROWS];
};

const char *const rf_logged_refusals_names[] = { "keep", "drop", "fold", NULL };

rf_fields rf_demand_fields(const struct rf_demand *demand)
{
	rf_fields fields = RF_WITH(DURATION) | RF_WITH(LOGGED);
	if (demand->logged_refusals == RF_REFUSALS_FOLD)
		fields |= RF_WITH(CALL) | RF_WITH(RETRY_AFTER);
	return fields;
}

bool rf_demand_check(const struct rf_demand *demand, const rf_trace *trace, GError **error)
{
	return demand->logged_refusals != RF_REFUSALS_FOLD || !rf_hides_retries(rf_trace_summary(trace)) ||
	       rf_fail(error, "fold cannot tell a retry from a new request, as the log does not tell one call to a "
			      "model from another (" RF_CALL_ID_ADVICE "; else use --logged-refusals keep or drop)");
}

rf_feed *rf_feed_new(const rf_trace *trace)
{
	rf_feed *feed = g_new0(rf_feed, 1);
	feed->trace = trace;
	feed->filter = rf_demand_filter_new(trace);
	feed->single.lookahead = rf_demand_filter_new(trace);
	return feed;
}

void rf_feed_free(rf_feed *feed)
{
	if (!feed)
		return;
	rf_demand_filter_free(feed->filter);
	rf_demand_filter_free(feed->single.lookahead);
	rf_tally_clear(&feed->latest_tiers);
	g_free(feed->multi.held);
	g_free(feed->multi.out);
	g_free(feed->multi.order);
	g_free(feed->multi.positions);
	for (size_t i = 0; i < RF_AMOUNT_FIELDS; i++)
		g_free(feed->amounts[i]);
	g_free(feed);
}

void rf_feed_start(rf_feed *feed, rf_cursor *cursor, const struct rf_demand *demand, struct rf_fills fills)
{
	feed->cursor = cursor;
	feed->demand = *demand;
	feed->fills = fills;
	if (fills.tiers)
		rf_tally_clear(&feed->latest_tiers);
	feed->is_multi_caller = false;
	feed->single = (struct single_caller_spread){ .lookahead = feed->single.lookahead };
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
static int64_t rows_through_second(rf_feed *feed, int64_t second_us)
{
	struct single_caller_spread *single = &feed->single;
	if (!single->lookahead_started) {
		rf_demand_filter_start(single->lookahead, rf_cursor_extra(feed->cursor, 0), &feed->demand);
		single->lookahead_block = rf_demand_filter_next(single->lookahead);
		single->lookahead_started = true;
	}
	while (single->lookahead_block &&
	       single->lookahead_block->arrival_us[single->lookahead_block->count - 1] < second_us + RF_SECOND_US) {
		single->lookahead_rows_before += (int64_t)single->lookahead_block->count;
		single->lookahead_block = rf_demand_filter_next(single->lookahead);
	}
	return single->lookahead_rows_before +
	       (single->lookahead_block ? (int64_t)end_of_second(single->lookahead_block, 0, second_us) : 0);
}

static const struct rf_block *spread_single_caller(rf_feed *feed, const struct rf_block *block)
{
	struct single_caller_spread *single = &feed->single;
	for (size_t row = 0; row < block->count; row++) {
		if (single->place == single->places) {
			single->second_us = second_of(block->arrival_us[row]);
			size_t end = end_of_second(block, row + 1, single->second_us);
			bool may_go_on = end == block->count && !rf_demand_filter_is_done(feed->filter);
			int64_t past =
				may_go_on ? rows_through_second(feed, single->second_us) - single->given : (int64_t)end;
			single->places = past - (int64_t)row;
			single->place = 0;
		}
		feed->arrival_us[row] = single->second_us + offset_us(single->place++, single->places);
	}
	single->given += (int64_t)block->count;
	feed->view = *block;
	feed->view.arrival_us = feed->arrival_us;
	return &feed->view;
}

/* Appends `block` to the held rows that have not been given. */
static void hold(struct multi_caller_spread *multi, const struct rf_block *block)
{
	struct rf_block *old = multi->held;
	size_t kept = old ? old->count - multi->ready : 0;
	if (!old || kept + block->count > multi->capacity) {
		multi->capacity = 2 * (kept + RF_BLOCK_ROWS);
		multi->held = rf_block_new(rf_block_fields(block), multi->capacity);
		multi->order = g_renew(struct rf_keyed, multi->order, 2 * multi->capacity);
	}
	struct rf_block *held = multi->held;
	if (kept > 0 && (multi->ready > 0 || held != old))
		rf_block_copy(held, 0, old, multi->ready, kept);
	rf_block_copy(held, kept, block, 0, block->count);
	held->count = kept + block->count;
	multi->ready = multi->given = 0;
	if (held != old)
		g_free(old);
}

static void spread_second(struct multi_caller_spread *multi, size_t begin, size_t end)
{
	struct rf_block *held = multi->held;
	int64_t second_us = second_of(held->arrival_us[begin]);
	for (size_t row = begin; row < end; row++)
		multi->positions[held->callers[row]].places++;
	for (size_t row = begin; row < end; row++) {
		struct position *position = &multi->positions[held->callers[row]];
		int64_t offset = offset_us(position->place++, position->places);
		if (position->place == position->places)
			*position = (struct position){ 0 };
		held->arrival_us[row] = second_us + offset;
		multi->order[row] = (struct rf_keyed){ (uint64_t)offset, (uint32_t)row };
	}
	rf_sort_keyed(multi->order + begin, multi->order + multi->capacity, end - begin);
}

/* Keeps the last second's rows back until the next block is read, as that second may go on there. */
static void spread_held(struct multi_caller_spread *multi, bool at_end)
{
	const struct rf_block *held = multi->held;
	int64_t last_second_us = second_of(held->arrival_us[held->count - 1]);
	while (multi->ready < held->count && (at_end || held->arrival_us[multi->ready] < last_second_us)) {
		size_t end = end_of_second(held, multi->ready, second_of(held->arrival_us[multi->ready]));
		spread_second(multi, multi->ready, end);
		multi->ready = end;
	}
}

static void start_multi_caller(rf_feed *feed, const struct rf_block *first)
{
	struct multi_caller_spread *multi = &feed->multi;
	if (!multi->positions)
		multi->positions = g_new0(struct position, rf_trace_summary(feed->trace)->caller_count);
	if (multi->held && rf_block_fields(multi->held) != rf_block_fields(first))
		g_clear_pointer(&multi->held, g_free);
	if (multi->held)
		multi->held->count = 0;
	multi->ready = 0;
	feed->is_multi_caller = true;
	hold(multi, first);
	spread_held(multi, false);
}

static const struct rf_block *spread_multi_caller(rf_feed *feed)
{
	struct multi_caller_spread *multi = &feed->multi;
	while (multi->given == multi->ready) {
		const struct rf_block *block = rf_demand_filter_next(feed->filter);
		if (block)
			hold(multi, block);
		else if (multi->ready == multi->held->count)
			return NULL;
		spread_held(multi, !block);
	}
	size_t count = MIN(RF_BLOCK_ROWS, multi->ready - multi->given);
	for (size_t row = 0; row < count; row++)
		feed->picks[row] = multi->order[multi->given++].index;
	rf_pick_rows(&multi->out, multi->held, feed->picks, count);
	return multi->out;
}

static const struct rf_block *next_in_time(rf_feed *feed)
{
	if (feed->is_multi_caller)
		return spread_multi_caller(feed);
	const struct rf_block *block = rf_demand_filter_next(feed->filter);
	if (!block || !feed->demand.spread)
		return block;
	if (!block->callers)
		return spread_single_caller(feed, block);
	start_multi_caller(feed, block);
	return spread_multi_caller(feed);
}

static int64_t *with_medians(const rf_medians *medians, const struct rf_block *block, int64_t *values)
{
	for (size_t row = 0; row < block->count; row++)
		values[row] = rf_logged_or_median(medians, block, row);
	return values;
}

static void fill_amounts(rf_feed *feed, const struct rf_block *block)
{
	for (size_t i = 0; i < RF_AMOUNT_FIELDS; i++) {
		const rf_medians *medians = feed->fills.amounts[i];
		if (!medians || !medians->missing)
			continue;
		if (!feed->amounts[i])
			feed->amounts[i] = g_new(int64_t, RF_BLOCK_ROWS);
		feed->view.amounts[i] = with_medians(medians, block, feed->amounts[i]);
	}
}

static uint32_t *with_tiers(rf_feed *feed, const struct rf_block *block)
{
	memcpy(feed->tier, block->tier, block->count * sizeof(*feed->tier));
	uint32_t noted_caller = RF_NO_NAME, noted_tier = 0;
	for (size_t row = 0; row < block->count; row++) {
		uint32_t caller = rf_block_caller(block, row), *tier = &feed->tier[row];
		if (!feed->fills.tiers[caller].several_tiers || (caller == noted_caller && *tier == noted_tier))
			continue;
		int64_t latest = rf_tally_get(&feed->latest_tiers, caller);
		*tier = *tier ? *tier : latest ? (uint32_t)latest : feed->fills.tiers[caller].first_tier;
		rf_tally_add(&feed->latest_tiers, caller, *tier - latest);
		noted_caller = caller;
		noted_tier = *tier;
	}
	return feed->tier;
}

const struct rf_block *rf_feed_next(rf_feed *feed)
{
	const struct rf_block *block = next_in_time(feed);
	if (!block)
		return NULL;
	struct rf_fills fills = feed->fills;
	bool lacks_durations = fills.durations && fills.durations->missing,
	     lacks_costs = fills.costs && fills.costs->missing;
	bool lacks_tiers = fills.tiers && (block->callers || fills.tiers[block->caller].several_tiers);
	if (!lacks_durations && !lacks_costs && !lacks_tiers && !fills.amounts)
		return block;
	if (block != &feed->view)
		feed->view = *block;
	if (lacks_durations)
		feed->view.duration_us = with_medians(fills.durations, block, feed->duration_us);
	if (lacks_costs)
		feed->view.cost = with_medians(fills.costs, block, feed->cost);
	if (fills.amounts)
		fill_amounts(feed, block);
	if (lacks_tiers)
		feed->view.tier = with_tiers(feed, block);
	return &feed->view;
}
