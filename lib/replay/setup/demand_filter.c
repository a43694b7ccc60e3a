#include "replay/setup/demand_filter.h"

#include "base/random.h"

/* A repeat later than this after a refusal, and after its Retry-After, is a new request. */
#define FOLD_WITHIN_US RF_MINUTE_US
#define FIRST_PURGE 1024

/* The logged refusals of one call that no retry has answered yet. */
struct unanswered {
	uint64_t signature;
	int64_t earlier,
		latest; /* before `latest_us`, and at it: calls of one instant cannot be each other's retries */
	int64_t latest_us, expires_us;
};

struct rf_shaper {
	const rf_trace *trace;
	rf_cursor *cursor;
	struct rf_demand demand;
	bool grows, changes;

	const struct rf_block *in;
	size_t row; /* the next to read */
	int64_t copies, copied; /* of the row before it */
	int64_t unread_rows; /* in later blocks */

	GHashTable *unanswered;
	guint purge_at;
	struct rf_tally carries; /* by caller: 1 + the fraction of a request that growth owes it */

	struct rf_block *out;
	uint32_t picks[RF_BLOCK_ROWS], copy_numbers[RF_BLOCK_ROWS];
};

rf_shaper *rf_shaper_new(const rf_trace *trace)
{
	rf_shaper *shaper = g_new0(rf_shaper, 1);
	shaper->trace = trace;
	shaper->unanswered = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	return shaper;
}

void rf_shaper_free(rf_shaper *shaper)
{
	g_hash_table_unref(shaper->unanswered);
	rf_tally_clear(&shaper->carries);
	g_free(shaper->out);
	g_free(shaper);
}

void rf_shaper_start(rf_shaper *shaper, rf_cursor *cursor, const struct rf_demand *demand)
{
	rf_cursor_rewind(cursor);
	shaper->cursor = cursor;
	shaper->demand = *demand;
	shaper->grows = demand->growth.whole != 0 && demand->growth.parts != demand->growth.whole;
	shaper->changes = shaper->grows || demand->logged_refusals != RF_REFUSALS_KEEP;
	shaper->unread_rows = rf_cursor_rows(cursor);
	shaper->in = NULL;
	shaper->copies = shaper->copied = 0;
	if (!shaper->changes)
		return;
	g_hash_table_remove_all(shaper->unanswered);
	shaper->purge_at = FIRST_PURGE;
	rf_tally_clear(&shaper->carries);
}

static gboolean has_expired(void *signature, void *unanswered, void *now_us)
{
	(void)signature;
	return ((const struct unanswered *)unanswered)->expires_us < *(const int64_t *)now_us;
}

static struct unanswered *open_call(rf_shaper *shaper, uint64_t signature, int64_t now_us)
{
	if (g_hash_table_size(shaper->unanswered) >= shaper->purge_at) {
		g_hash_table_foreach_remove(shaper->unanswered, has_expired, &now_us);
		shaper->purge_at = MAX(FIRST_PURGE, 2 * g_hash_table_size(shaper->unanswered));
	}
	struct unanswered *call = g_new0(struct unanswered, 1);
	call->signature = signature;
	g_hash_table_add(shaper->unanswered, call);
	return call;
}

/* Each logged refusal is answered by at most one later request with the same signature. */
static bool is_retry(rf_shaper *shaper, const struct rf_block *block, size_t row)
{
	bool refused = rf_was_refused(block, row);
	if (!refused && g_hash_table_size(shaper->unanswered) == 0)
		return false;
	int64_t now_us = block->arrival_us[row];
	uint64_t signature = rf_request_signature(block, row);
	struct unanswered *call = g_hash_table_lookup(shaper->unanswered, &signature);
	if (!call && !refused)
		return false;
	if (!call)
		call = open_call(shaper, signature, now_us);
	if (now_us != call->latest_us) {
		call->earlier = now_us > call->expires_us ? 0 : call->earlier + call->latest;
		call->latest = 0;
		call->latest_us = now_us;
	}
	bool retry = call->earlier > 0;
	call->earlier -= retry;
	if (refused) {
		int64_t told_us = block->retry_after_us ? CLAMP(block->retry_after_us[row], 0, RF_DAY_US) : 0;
		call->expires_us = MAX(call->expires_us, now_us + told_us + FOLD_WITHIN_US);
		call->latest++;
	} else if (call->earlier + call->latest == 0) {
		g_hash_table_remove(shaper->unanswered, &signature);
	}
	return retry;
}

/* The fraction is carried from request to request, so any stretch of a caller's traffic grows to within one. */
static int64_t grown_copies(rf_shaper *shaper, uint32_t caller)
{
	struct rf_share growth = shaper->demand.growth;
	int64_t copies = growth.parts / growth.whole, fraction = growth.parts % growth.whole;
	if (fraction == 0)
		return copies;
	int64_t stored = rf_tally_get(&shaper->carries, caller), carry = stored - 1;
	if (stored == 0)
		carry = rf_below(rf_caller_seed(shaper->trace, caller, shaper->demand.seed), growth.whole);
	bool extra = carry >= growth.whole - fraction;
	carry += extra ? fraction - growth.whole : fraction;
	rf_tally_add(&shaper->carries, caller, carry + 1 - stored);
	return copies + extra;
}

static int64_t copies_of(rf_shaper *shaper, const struct rf_block *block, size_t row)
{
	if (shaper->demand.logged_refusals == RF_REFUSALS_DROP && rf_was_refused(block, row))
		return 0;
	if (shaper->demand.logged_refusals == RF_REFUSALS_FOLD && is_retry(shaper, block, row))
		return 0;
	return shaper->grows ? grown_copies(shaper, rf_block_caller(block, row)) : 1;
}

static size_t pick(rf_shaper *shaper)
{
	size_t count = 0;
	while (count < RF_BLOCK_ROWS) {
		if (shaper->copied < shaper->copies) {
			shaper->picks[count] = (uint32_t)shaper->row - 1;
			shaper->copy_numbers[count++] = (uint32_t)shaper->copied++;
		} else if (shaper->row < shaper->in->count) {
			shaper->copies = copies_of(shaper, shaper->in, shaper->row++);
			shaper->copied = 0;
		} else {
			break;
		}
	}
	return count;
}

static bool is_between_blocks(const rf_shaper *shaper)
{
	return !shaper->in || (shaper->row == shaper->in->count && shaper->copied == shaper->copies);
}

bool rf_shaper_is_done(const rf_shaper *shaper)
{
	return shaper->unread_rows == 0 && is_between_blocks(shaper);
}

static const struct rf_block *read_block(rf_shaper *shaper)
{
	const struct rf_block *block = shaper->unread_rows > 0 ? rf_cursor_next(shaper->cursor) : NULL;
	shaper->unread_rows = block ? shaper->unread_rows - (int64_t)block->count : 0;
	return block;
}

const struct rf_block *rf_shaper_next(rf_shaper *shaper)
{
	if (!shaper->changes)
		return read_block(shaper);
	size_t count = 0;
	while (count == 0) {
		if (is_between_blocks(shaper)) {
			shaper->row = 0;
			shaper->in = read_block(shaper);
			if (!shaper->in)
				return NULL;
		}
		count = pick(shaper);
	}
	rf_pick_rows(&shaper->out, shaper->in, shaper->picks, count);
	/* A copy stands for another call, so it must not look like a duplicate. */
	for (size_t row = 0; shaper->grows && shaper->out->call_hash && row < count; row++)
		shaper->out->call_hash[row] *= 2 * shaper->copy_numbers[row] + 1;
	return shaper->out;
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
