/* Remembers when each recent call ended and how, for as long as a repeat of it could come. */
#include "replay/setup/repeats.h"

#include "replay/setup/demand.h"

#define AT_ONCE_US RF_SECOND_US
#define LONGEST_COUNTED_US RF_MINUTE_US /* of a call's duration */
#define PERIOD_US (2 * RF_MINUTE_US)

/* A call is remembered as these flags, below the time by which a repeat must come. */
enum {
	KNOWN = 1,
	FAILED = 2,
	FOLLOWS_SUCCESS = 4, /* it has been sent again at once after it succeeded */
	IS_REPEATED = 8, /* it is certain that what follows at once is a repeat */
	FLAG_VALUES = 16,
};

void rf_recent_calls_clear(struct rf_recent_calls *calls)
{
	rf_tally_clear(&calls->current);
	rf_tally_clear(&calls->previous);
}

static void enter_period(struct rf_recent_calls *calls, int64_t period)
{
	if (period != calls->period + 1)
		rf_tally_clear(&calls->current);
	rf_tally_clear(&calls->previous);
	calls->previous = calls->current;
	calls->current = (struct rf_tally){ 0 };
	calls->period = period;
}

/*
 * Requests that differ only in their bodies look like one call. So a call that also follows its own successes at once
 * is not repeated after a refusal, but only after a 5xx. A read has no body, and once it has failed, it is repeated for
 * as long as it comes at once.
 */
bool rf_is_repeat(struct rf_recent_calls *calls, const struct rf_block *block, size_t row)
{
	if (!rf_call_at(block, row))
		return false;
	int64_t now_us = block->arrival_us[row], signature = (int64_t)rf_request_signature(block, row);
	if (rf_floor_div(now_us, PERIOD_US) != calls->period)
		enter_period(calls, rf_floor_div(now_us, PERIOD_US));
	int64_t stored = rf_tally_get(&calls->current, signature);
	int64_t last = stored ? stored : rf_tally_get(&calls->previous, signature);
	bool is_at_once = last && now_us <= rf_floor_div(last, FLAG_VALUES);
	bool is_read = block->resource && (block->resource[row] & RF_RESOURCE_READ),
	     fails = rf_invites_repeat(block, row);
	bool is_server_error = block->status && block->status[row] >= 500 && !rf_was_refused(block, row);
	int64_t flags = KNOWN | (fails ? FAILED : 0) | (last & FOLLOWS_SUCCESS);
	if (is_at_once && !(last & FAILED))
		flags |= FOLLOWS_SUCCESS;
	bool is_repeat = is_at_once && ((last & IS_REPEATED) || ((last & FAILED) && !(flags & FOLLOWS_SUCCESS)));
	if (is_server_error || (is_read && fails) || (is_at_once && (last & IS_REPEATED) && (fails || is_read)))
		flags |= IS_REPEATED;
	int64_t duration_us = block->duration_us ? CLAMP(block->duration_us[row], 0, LONGEST_COUNTED_US) : 0;
	rf_tally_add(&calls->current, signature, (now_us + duration_us + AT_ONCE_US) * FLAG_VALUES + flags - stored);
	return is_repeat;
}
