/*
 * How a caller reacts to a refusal. A retry is the same call (method, path and query) sent again within five
 * minutes of its refusal, unless it merely keeps the pace that the call had before, as a poller does, or the
 * caller repeats its admitted calls just as soon.
 */
#include "audit/scans.h"
#include "containers/sort.h"

#include <math.h>

#define HORIZON_US (5 * RF_MINUTE_US)
#define IMMEDIATE_US (200 * RF_MS_US)
#define LEAST_EVIDENCE 3
#define FILTER_BITS 32768
#define STEPS_PER_DOUBLING 4
#define GAP_STEPS (32 * STEPS_PER_DOUBLING)

struct call {
	int64_t last_us; /* its latest arrival */
	bool admitted; /* the latest time */
	bool refused; /* likewise; the rest counts only then */
	int64_t pace_us; /* from the admitted arrival before to the first refused one; 0 if there was none */
	int64_t first_refused_us, answered_us, retry_after_us;
	int64_t last_delay_us; /* RF_ABSENT before the first retry */
};

struct evidence {
	int64_t refusals, immediate, told_to_wait, obeyed;
	int64_t pairs, growing, shrinking; /* of one call's successive delays */
	int64_t admissions;
	int64_t after_refusal[GAP_STEPS], after_admission[GAP_STEPS]; /* repeats, by gap_step() */
};

struct rf_retry_watch {
	int64_t resolution_us;
	uint8_t refused_calls[FILTER_BITS / 8]; /* a filter: calls that it lacks need no entry */
	GHashTable *calls;
	guint calls_after_sweep;
	GArray *delays_us, *recoveries_us;
	struct evidence evidence;
};

rf_retry_watch *rf_retry_watch_new(int64_t resolution_us)
{
	rf_retry_watch *watch = g_new0(rf_retry_watch, 1);
	watch->resolution_us = resolution_us;
	watch->calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	watch->delays_us = g_array_new(false, false, sizeof(int64_t));
	watch->recoveries_us = g_array_new(false, false, sizeof(int64_t));
	return watch;
}

void rf_retry_watch_free(rf_retry_watch *watch)
{
	g_hash_table_unref(watch->calls);
	g_array_unref(watch->delays_us);
	g_array_unref(watch->recoveries_us);
	g_free(watch);
}

static void find_refused_calls(rf_cursor *cursor, rf_retry_watch *watch)
{
	memset(watch->refused_calls, 0, sizeof(watch->refused_calls));
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (block->logged[row] == RF_LOGGED_REFUSED)
				watch->refused_calls[block->call_hash[row] % FILTER_BITS / 8] |=
					(uint8_t)(1 << block->call_hash[row] % 8);
}

static gboolean is_stale(G_GNUC_UNUSED void *hash, void *call, void *now_us)
{
	return *(int64_t *)now_us - ((struct call *)call)->last_us > HORIZON_US;
}

static struct call *recent_call(rf_retry_watch *watch, uint32_t hash, int64_t now_us)
{
	if (g_hash_table_size(watch->calls) > 2 * watch->calls_after_sweep + 1024) {
		g_hash_table_foreach_remove(watch->calls, is_stale, &now_us);
		watch->calls_after_sweep = g_hash_table_size(watch->calls);
	}
	struct call *call = g_hash_table_lookup(watch->calls, GUINT_TO_POINTER(hash));
	if (!call) {
		call = g_new(struct call, 1);
		g_hash_table_insert(watch->calls, GUINT_TO_POINTER(hash), call);
	} else if (!is_stale(NULL, call, &now_us)) {
		return call;
	}
	*call = (struct call){ .last_us = now_us };
	return call;
}

static bool is_about(int64_t value_us, int64_t usual_us, int64_t slack_us)
{
	return ABS(value_us - usual_us) <= usual_us / 8 + slack_us;
}

/* On a scale of ratios. Exact in a double, as no gap is longer than the horizon. */
static int gap_step(const rf_retry_watch *watch, int64_t gap_us)
{
	int doublings;
	double fraction = frexp((double)CLAMP(MAX(gap_us, watch->resolution_us), 1, HORIZON_US), &doublings);
	return doublings * STEPS_PER_DOUBLING + (int)((2 * fraction - 1) * STEPS_PER_DOUBLING);
}

static void weigh_retry(rf_retry_watch *watch, struct call *call, int64_t delay_us, struct rf_caller_retries *retries)
{
	struct evidence *evidence = &watch->evidence;
	retries->retries++;
	g_array_append_val(watch->delays_us, delay_us);
	evidence->after_refusal[gap_step(watch, delay_us)]++;
	evidence->immediate += delay_us < IMMEDIATE_US;
	if (call->retry_after_us != RF_ABSENT) {
		/* Stamps can understate a delay by almost their resolution. */
		bool early = delay_us + watch->resolution_us <= call->retry_after_us;
		retries->early_retries += early;
		evidence->told_to_wait++;
		evidence->obeyed +=
			!early && delay_us <= call->retry_after_us + RF_SECOND_US + call->retry_after_us / 4;
	}
	if (call->last_delay_us != RF_ABSENT) {
		evidence->pairs++;
		evidence->growing += delay_us * 10 > call->last_delay_us * 13;
		evidence->shrinking += delay_us * 13 < call->last_delay_us * 10;
	}
	call->last_delay_us = delay_us;
}

static void watch_row(rf_retry_watch *watch, const struct rf_block *block, size_t row,
		      struct rf_caller_retries *retries)
{
	int64_t now_us = block->arrival_us[row];
	bool refused = block->logged[row] == RF_LOGGED_REFUSED;
	struct call *call = recent_call(watch, block->call_hash[row], now_us);
	/* A copy that left before the refusal came back is no reaction to it. */
	if (call->refused && (now_us < call->answered_us || (!refused && now_us == call->last_us)))
		return;
	int64_t gap_us = now_us - call->last_us;
	if (call->refused) {
		bool keeps_pace =
			call->last_delay_us == RF_ABSENT && call->pace_us > 0 && is_about(gap_us, call->pace_us, 0);
		if (!keeps_pace)
			weigh_retry(watch, call, now_us - call->answered_us, retries);
		int64_t recovery_us = now_us - call->first_refused_us;
		if (!refused)
			g_array_append_val(watch->recoveries_us, recovery_us);
	} else {
		watch->evidence.after_admission[gap_step(watch, gap_us)] += call->admitted;
		*call = (struct call){ .pace_us = gap_us, .first_refused_us = now_us, .last_delay_us = RF_ABSENT };
	}
	watch->evidence.refusals += refused;
	watch->evidence.admissions += !refused;
	call->last_us = now_us;
	call->admitted = !refused;
	call->refused = refused;
	call->answered_us = now_us + (block->duration_us ? MAX(block->duration_us[row], 0) : 0);
	call->retry_after_us = block->retry_after_us ? block->retry_after_us[row] : RF_ABSENT;
}

static int64_t percentile_us(const GArray *sorted_us, int64_t percent)
{
	return sorted_us->len ? g_array_index(sorted_us, int64_t, rf_ceil_div(sorted_us->len * percent, 100) - 1)
			      : RF_ABSENT;
}

static enum rf_retry_style style_of(const rf_retry_watch *watch, const struct rf_caller_retries *retries)
{
	const struct evidence *seen = &watch->evidence;
	if (seen->refusals >= LEAST_EVIDENCE && retries->retries * 4 < seen->refusals)
		return RF_RETRY_NONE;
	if (retries->retries < LEAST_EVIDENCE)
		return RF_RETRY_UNKNOWN;
	if (seen->immediate * 3 >= retries->retries * 2)
		return RF_RETRY_IMMEDIATE;
	if (seen->told_to_wait >= LEAST_EVIDENCE && seen->obeyed * 5 >= seen->told_to_wait * 4)
		return RF_RETRY_AFTER;
	if (seen->pairs >= 2 && seen->growing * 2 >= seen->pairs && seen->growing > 2 * seen->shrinking)
		return RF_RETRY_BACKOFF;
	int64_t usual = 0;
	for (guint i = 0; i < watch->delays_us->len; i++)
		usual += is_about(g_array_index(watch->delays_us, int64_t, i), retries->delay_p50_us,
				  watch->resolution_us);
	return usual * 10 >= retries->retries * 7 ? RF_RETRY_FIXED : RF_RETRY_IRREGULAR;
}

/* Whether an admitted call is at least half as likely as a refused one to come again after about the usual wait. */
static bool repeats_by_chance(const rf_retry_watch *watch, int64_t usual_us)
{
	const struct evidence *seen = &watch->evidence;
	int usual = gap_step(watch, usual_us);
	int64_t after_refusal = 0, after_admission = 0;
	for (int step = usual - STEPS_PER_DOUBLING; step <= usual + STEPS_PER_DOUBLING; step++) {
		after_refusal += seen->after_refusal[step];
		after_admission += seen->after_admission[step];
	}
	return after_admission >= LEAST_EVIDENCE &&
	       2 * (rf_int128)after_admission * seen->refusals >= (rf_int128)after_refusal * seen->admissions;
}

/* Chance seldom keeps time, but its waits can look irregular, or seem to grow. */
static void discount_chance(const rf_retry_watch *watch, struct rf_caller_retries *retries)
{
	bool vague = retries->style == RF_RETRY_NONE || retries->style == RF_RETRY_BACKOFF ||
		     retries->style == RF_RETRY_IRREGULAR;
	if (!vague || !retries->retries || !repeats_by_chance(watch, retries->delay_p50_us))
		return;
	retries->retries = retries->early_retries = 0;
	retries->delay_p50_us = RF_ABSENT;
	retries->style = RF_RETRY_NONE;
}

void rf_scan_retries(rf_cursor *cursor, rf_retry_watch *watch, struct rf_caller_retries *retries,
		     struct rf_histogram *recovery_us)
{
	find_refused_calls(cursor, watch);
	rf_cursor_rewind(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			uint32_t hash = block->call_hash[row];
			if (hash != 0 && watch->refused_calls[hash % FILTER_BITS / 8] >> hash % 8 & 1)
				watch_row(watch, block, row, retries);
		}
	}
	g_array_sort(watch->delays_us, rf_compare_int64s);
	g_array_sort(watch->recoveries_us, rf_compare_int64s);
	retries->recovered = watch->recoveries_us->len;
	retries->delay_p50_us = percentile_us(watch->delays_us, 50);
	retries->recovery_p50_us = percentile_us(watch->recoveries_us, 50);
	retries->recovery_p95_us = percentile_us(watch->recoveries_us, 95);
	retries->style = style_of(watch, retries);
	discount_chance(watch, retries);
	for (guint i = 0; i < watch->recoveries_us->len; i++)
		rf_histogram_add(recovery_us, g_array_index(watch->recoveries_us, int64_t, i));

	g_hash_table_remove_all(watch->calls);
	g_array_set_size(watch->delays_us, 0);
	g_array_set_size(watch->recoveries_us, 0);
	watch->calls_after_sweep = 0;
	watch->evidence = (struct evidence){ 0 };
}
