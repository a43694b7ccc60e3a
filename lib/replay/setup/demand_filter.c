/*
 * Decides how often each logged request is offered to a replay: not at all if it is a logged refusal to drop, a retry
 * to fold or a storm's repeat, and more or less often than once if traffic is scaled by --growth.
 */
#include "replay/setup/demand_filter.h"

#include "base/random.h"
#include "replay/setup/repeats.h"

#include <xxhash.h>

/* A repeat later than this after a refusal, and after its Retry-After, is a new request. */
#define FOLD_WITHIN_US RF_MINUTE_US
#define FIRST_PURGE 1024

/* The logged refusals of one call that no retry has answered yet. */
struct pending_refusals {
	uint64_t signature;
	/* Those before `latest_us`, and those at it. Calls of one instant cannot be each other's retries. */
	int64_t earlier, latest;
	int64_t latest_us, expires_us;
};

struct rf_demand_filter {
	const rf_trace *trace;
	rf_cursor *cursor;
	struct rf_demand demand;
	bool grows, changes;

	const struct rf_block *in;
	size_t row; /* the next to read */
	int64_t copies, copied; /* of the row before it */
	int64_t unread_rows; /* in later blocks */

	GHashTable *pending_refusals;
	guint purge_at;
	struct rf_recent_calls recent_calls;
	/* Whether this caller storms, until the end of the day. */
	uint32_t storm_caller;
	int64_t storm_known_until_us;
	bool is_storm;
	struct rf_tally carries; /* by caller: 1 + the fraction of a request that growth owes it */

	struct rf_block *out;
	uint32_t picks[RF_BLOCK_ROWS], copy_numbers[RF_BLOCK_ROWS];
};

uint64_t rf_caller_seed(const rf_trace *trace, uint32_t caller, uint64_t seed)
{
	const char *name = rf_trace_caller(trace, caller);
	return rf_mix(XXH3_64bits(name, strlen(name)), seed);
}

rf_demand_filter *rf_demand_filter_new(const rf_trace *trace)
{
	rf_demand_filter *filter = g_new0(rf_demand_filter, 1);
	filter->trace = trace;
	filter->pending_refusals = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	return filter;
}

void rf_demand_filter_free(rf_demand_filter *filter)
{
	g_hash_table_unref(filter->pending_refusals);
	rf_tally_clear(&filter->carries);
	rf_recent_calls_clear(&filter->recent_calls);
	g_free(filter->out);
	g_free(filter);
}

void rf_demand_filter_start(rf_demand_filter *filter, rf_cursor *cursor, const struct rf_demand *demand)
{
	rf_cursor_rewind(cursor);
	filter->cursor = cursor;
	filter->demand = *demand;
	filter->grows = demand->growth.whole != 0 && demand->growth.parts != demand->growth.whole;
	bool may_storm = demand->storms && (rf_cursor_is_shared(cursor) ||
					    rf_caller_days_have(demand->storms, rf_cursor_partition(cursor)));
	filter->changes = filter->grows || demand->logged_refusals != RF_REFUSALS_KEEP || may_storm;
	filter->unread_rows = rf_cursor_rows(cursor);
	filter->in = NULL;
	filter->copies = filter->copied = 0;
	if (!filter->changes)
		return;
	g_hash_table_remove_all(filter->pending_refusals);
	filter->purge_at = FIRST_PURGE;
	rf_recent_calls_clear(&filter->recent_calls);
	filter->storm_known_until_us = INT64_MIN;
	rf_tally_clear(&filter->carries);
}

static gboolean has_expired(void *signature, void *pending_refusals, void *now_us)
{
	(void)signature;
	return ((const struct pending_refusals *)pending_refusals)->expires_us < *(const int64_t *)now_us;
}

static struct pending_refusals *open_call(rf_demand_filter *filter, uint64_t signature, int64_t now_us)
{
	if (g_hash_table_size(filter->pending_refusals) >= filter->purge_at) {
		g_hash_table_foreach_remove(filter->pending_refusals, has_expired, &now_us);
		filter->purge_at = MAX(FIRST_PURGE, 2 * g_hash_table_size(filter->pending_refusals));
	}
	struct pending_refusals *call = g_new0(struct pending_refusals, 1);
	call->signature = signature;
	g_hash_table_add(filter->pending_refusals, call);
	return call;
}

/* Each logged refusal is answered by at most one later request with the same signature. */
static bool is_retry(rf_demand_filter *filter, const struct rf_block *block, size_t row)
{
	bool refused = rf_was_refused(block, row);
	if (!refused && g_hash_table_size(filter->pending_refusals) == 0)
		return false;
	int64_t now_us = block->arrival_us[row];
	uint64_t signature = rf_request_signature(block, row);
	struct pending_refusals *call = g_hash_table_lookup(filter->pending_refusals, &signature);
	if (!call && !refused)
		return false;
	if (!call)
		call = open_call(filter, signature, now_us);
	if (now_us != call->latest_us) {
		call->earlier = now_us > call->expires_us ? 0 : call->earlier + call->latest;
		call->latest = 0;
		call->latest_us = now_us;
	}
	bool retry = call->earlier > 0;
	call->earlier -= retry;
	if (refused) {
		int64_t retry_after_us = block->retry_after_us ? CLAMP(block->retry_after_us[row], 0, RF_DAY_US) : 0;
		call->expires_us = MAX(call->expires_us, now_us + retry_after_us + FOLD_WITHIN_US);
		call->latest++;
	} else if (call->earlier + call->latest == 0) {
		g_hash_table_remove(filter->pending_refusals, &signature);
	}
	return retry;
}

/*
 * How many times a request is offered. The fraction of the growth is carried over to the caller's next request, so any
 * period of its traffic grows by the factor to within one request.
 */
static int64_t grown_copies(rf_demand_filter *filter, uint32_t caller)
{
	struct rf_share growth = filter->demand.growth;
	int64_t copies = growth.parts / growth.whole, fraction = growth.parts % growth.whole;
	if (fraction == 0)
		return copies;
	int64_t stored = rf_tally_get(&filter->carries, caller), carry = stored - 1;
	if (stored == 0)
		carry = rf_below(rf_caller_seed(filter->trace, caller, filter->demand.seed), growth.whole);
	bool extra = carry >= growth.whole - fraction;
	carry += extra ? fraction - growth.whole : fraction;
	rf_tally_add(&filter->carries, caller, carry + 1 - stored);
	return copies + extra;
}

static bool is_storm_repeat(rf_demand_filter *filter, const struct rf_block *block, size_t row)
{
	const rf_caller_days *storms = filter->demand.storms;
	uint32_t caller = rf_block_caller(block, row);
	int64_t now_us = block->arrival_us[row];
	if (!rf_caller_days_have(storms, caller))
		return false;
	if (caller != filter->storm_caller || now_us >= filter->storm_known_until_us) {
		filter->storm_caller = caller;
		filter->storm_known_until_us = rf_window_span(storms->zone, RF_DAY_US, now_us).end_us;
		filter->is_storm = rf_caller_days_hold(storms, caller, now_us);
	}
	return filter->is_storm && rf_is_repeat(&filter->recent_calls, block, row);
}

static int64_t copies_of(rf_demand_filter *filter, const struct rf_block *block, size_t row)
{
	if (is_storm_repeat(filter, block, row))
		return 0;
	if (filter->demand.logged_refusals == RF_REFUSALS_DROP && rf_was_refused(block, row))
		return 0;
	if (filter->demand.logged_refusals == RF_REFUSALS_FOLD && is_retry(filter, block, row))
		return 0;
	return filter->grows ? grown_copies(filter, rf_block_caller(block, row)) : 1;
}

static size_t pick(rf_demand_filter *filter)
{
	size_t count = 0;
	while (count < RF_BLOCK_ROWS) {
		if (filter->copied < filter->copies) {
			filter->picks[count] = (uint32_t)filter->row - 1;
			filter->copy_numbers[count++] = (uint32_t)filter->copied++;
		} else if (filter->row < filter->in->count) {
			filter->copies = copies_of(filter, filter->in, filter->row++);
			filter->copied = 0;
		} else {
			break;
		}
	}
	return count;
}

static bool is_between_blocks(const rf_demand_filter *filter)
{
	return !filter->in || (filter->row == filter->in->count && filter->copied == filter->copies);
}

bool rf_demand_filter_is_done(const rf_demand_filter *filter)
{
	return filter->unread_rows == 0 && is_between_blocks(filter);
}

static const struct rf_block *read_block(rf_demand_filter *filter)
{
	const struct rf_block *block = filter->unread_rows > 0 ? rf_cursor_next(filter->cursor) : NULL;
	filter->unread_rows = block ? filter->unread_rows - (int64_t)block->count : 0;
	return block;
}

/* Whether only storms could change the block, and it has no row on a day of one. */
static bool is_untouched(const rf_demand_filter *filter, const struct rf_block *block)
{
	const rf_caller_days *storms = filter->demand.storms;
	if (filter->grows || filter->demand.logged_refusals != RF_REFUSALS_KEEP)
		return false;
	int64_t first = rf_zone_day(storms->zone, block->arrival_us[0]),
		last = rf_zone_day(storms->zone, block->arrival_us[block->count - 1]);
	return last < storms->first_day || first > storms->last_day;
}

const struct rf_block *rf_demand_filter_next(rf_demand_filter *filter)
{
	if (!filter->changes)
		return read_block(filter);
	size_t count = 0;
	while (count == 0) {
		if (is_between_blocks(filter)) {
			filter->row = 0;
			filter->in = read_block(filter);
			if (!filter->in)
				return NULL;
			if (is_untouched(filter, filter->in))
				return g_steal_pointer(&filter->in);
		}
		count = pick(filter);
	}
	if (!filter->grows && count == filter->in->count)
		return filter->in;
	rf_pick_rows(&filter->out, filter->in, filter->picks, count);
	/* A copy stands for another call, so it must not look like a duplicate. */
	for (size_t row = 0; filter->grows && filter->out->call_hash && row < count; row++)
		if (rf_call_at(filter->out, row))
			filter->out->call_hash[row] *= 2 * filter->copy_numbers[row] + 1;
	return filter->out;
}

static inline void pick_cells(char *to, const char *from, size_t width, const uint32_t *rows, size_t count)
{
	for (size_t row = 0; row < count; row++)
		memcpy(to + row * width, from + rows[row] * width, width);
}

void rf_pick_rows(struct rf_block **to, const struct rf_block *from, const uint32_t *rows, size_t count)
{
	rf_fields fields = rf_block_fields(from);
	if (!*to || rf_block_fields(*to) != fields) {
		g_free(*to);
		*to = rf_block_new(fields, RF_BLOCK_ROWS);
	}
	RF_EACH_FIELD (field, fields)
		RF_BY_WIDTH(rf_field_bytes(field), width,
			    pick_cells((*to)->column[field], from->column[field], width, rows, count));
	(*to)->count = count;
	(*to)->caller = from->caller;
}
