/*
 * Tells nginx's default refusal, a 503, from a failing backend's. A limiter refuses only callers that are in a burst,
 * several times in a row, and meanwhile serves the others.
 */
#include "input/details.h"
#include "input/internal.h"
#include "trace/pass.h"

#define LEAST_503S 10
/* A request is in a burst if its caller sent so many within so long before it. Any other is calm. */
#define BURST_REQUESTS 4
#define BURST_US (10 * RF_SECOND_US)

struct sums {
	int64_t all, in_bursts; /* 503s */
	int64_t runs, callers; /* of 503s */
	int64_t burst_requests, calm_requests; /* in the seconds that have a 503 */
};

static void count_request(const struct rf_visit *visit, int64_t second, bool in_burst, bool is_503)
{
	struct sums *sums = visit->sums;
	if (!rf_tally_get(visit->context, second))
		return;
	++*(in_burst ? &sums->burst_requests : &sums->calm_requests);
	sums->all += is_503;
	sums->in_bursts += is_503 && in_burst;
	if (!is_503)
		rf_tally_add(visit->tallies, second, 1);
}

/* The context is the 503s by second. The tally gets the other requests of those seconds. */
static void examine_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	struct sums *sums = visit->sums;
	int64_t recent_us[BURST_REQUESTS] = { 0 }, sent = 0, latest_503 = RF_ABSENT;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++, sent++) {
			int64_t now_us = block->arrival_us[row], *earlier_us = &recent_us[sent % BURST_REQUESTS];
			count_request(visit, rf_floor_div(now_us, RF_SECOND_US),
				      sent >= BURST_REQUESTS && now_us - *earlier_us <= BURST_US,
				      block->status[row] == 503);
			*earlier_us = now_us;
			if (block->status[row] != 503)
				continue;
			sums->runs += latest_503 == RF_ABSENT || sent - latest_503 > 1;
			latest_503 = sent;
		}
	}
	sums->callers += latest_503 != RF_ABSENT;
}

/* The sum counts those that are bunched: they follow another within BURST_REQUESTS requests. */
static void count_503s(const struct rf_visit *visit, rf_cursor *cursor)
{
	int64_t sent = 0, latest_503 = RF_ABSENT, *bunched = visit->sums;
	for (const struct rf_block *block; (block = rf_cursor_next(cursor)); sent += (int64_t)block->count) {
		for (size_t row = 0; row < block->count; row++) {
			if (block->status[row] != 503)
				continue;
			rf_tally_add(visit->tallies, rf_floor_div(block->arrival_us[row], RF_SECOND_US), 1);
			*bunched += latest_503 != RF_ABSENT && sent + (int64_t)row - latest_503 <= BURST_REQUESTS;
			latest_503 = sent + (int64_t)row;
		}
	}
}

static bool look_like_refusals(const struct sums *sums, const GArray *seconds, const struct rf_tally *served)
{
	int64_t beside_served = 0, calm = sums->all - sums->in_bursts;
	for (guint i = 0; i < seconds->len; i++) {
		struct rf_tally_entry second = g_array_index(seconds, struct rf_tally_entry, i);
		beside_served += rf_tally_get(served, second.key) ? second.sum : 0;
	}
	bool spares_the_calm =
		(rf_int128)2 * calm * sums->burst_requests <= (rf_int128)sums->in_bursts * sums->calm_requests;
	bool is_outage = 2 * beside_served < sums->all && sums->runs < 3 * sums->callers;
	return 5 * sums->in_bursts >= 4 * sums->all && spares_the_calm && !is_outage;
}

bool rf_health_check_503s(rf_input *input, GError **error)
{
	int64_t unexplained = 0, bunched = 0, all = 0;
	for (guint index = 0; index < input->details->sources->len; index++)
		unexplained += ((const struct rf_source *)input->details->sources->pdata[index])->unexplained_503s;
	if (unexplained < LEAST_503S || !(rf_trace_summary(input->trace)->fields & RF_WITH(STATUS)))
		return true;
	g_auto(rf_tally) by_second = { 0 }, served = { 0 };
	struct rf_pass pass = { count_503s, .sums = &bunched, .sums_bytes = sizeof(bunched), .tallies = &by_second,
				.tally_count = 1 };
	if (!rf_trace_run(input->trace, &pass, error))
		return false;
	g_autoptr(GArray) seconds = rf_tally_entries(&by_second);
	for (guint i = 0; i < seconds->len; i++)
		all += g_array_index(seconds, struct rf_tally_entry, i).sum;
	if (all < LEAST_503S || 2 * bunched < all)
		return true;
	struct sums sums = { 0 };
	pass = (struct rf_pass){ examine_caller,     &by_second,      .sums = &sums, .sums_bytes = sizeof(sums),
				 .tallies = &served, .tally_count = 1 };
	if (!rf_trace_run(input->trace, &pass, error))
		return false;
	if (look_like_refusals(&sums, seconds, &served))
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_BUNCHED_503S, .count = all, .whole = sums.callers });
	return true;
}
