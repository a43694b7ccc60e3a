/*
 * Finds one caller's retries, and classifies how it reacts to a refusal. A retry is the same call (method, path and
 * query) sent again within five minutes of its refusal. It is no retry if it only keeps the period that the call had
 * before, as a poller does, or if the caller repeats its admitted calls just as soon.
 */
#include "audit/scans.h"
#include "containers/sort.h"

#include <math.h>

#define RETRY_WINDOW_US (5 * RF_MINUTE_US)
#define IMMEDIATE_US (200 * RF_MS_US)
#define LEAST_EVIDENCE 3
#define FILTER_BITS 32768
#define BINS_PER_DOUBLING 4
#define GAP_BINS (32 * BINS_PER_DOUBLING)

struct call {
	int64_t last_us; /* its latest arrival */
	bool admitted; /* whether its latest attempt was admitted */
	bool refused; /* whether it was refused; the members below are valid only then */
	int64_t period_us; /* from the last admitted attempt to the first refused one; 0 if none was admitted */
	int64_t first_refused_us, answered_us, retry_after_us;
	int64_t last_delay_us; /* RF_ABSENT before the first retry */
};

/* The counts from which one caller's style of retrying is decided. */
struct evidence {
	int64_t refusals, immediate, with_retry_after, obeyed;
	int64_t pairs, growing, shrinking; /* pairs of one call's successive delays */
	int64_t admissions;
	int64_t after_refusal[GAP_BINS], after_admission[GAP_BINS]; /* repeats, by gap_bin() */
};

struct rf_retry_watch {
	int64_t resolution_us;
	uint8_t refused_calls[FILTER_BITS / 8]; /* a Bloom filter: only these calls need an entry in `calls` */
	GHashTable *calls;
	guint calls_after_cleanup;
	GArray *delays_us, *recoveries_us;
	struct evidence evidence;
};

rf_retry_watch *rf_retry_watch_new(int64_t resolution_us)
{
	rf_retry_watch *tracker = g_new0(rf_retry_watch, 1);
	tracker->resolution_us = resolution_us;
	tracker->calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tracker->delays_us = g_array_new(false, false, sizeof(int64_t));
	tracker->recoveries_us = g_array_new(false, false, sizeof(int64_t));
	return tracker;
}

void rf_retry_watch_free(rf_retry_watch *tracker)
{
	g_hash_table_unref(tracker->calls);
	g_array_unref(tracker->delays_us);
	g_array_unref(tracker->recoveries_us);
	g_free(tracker);
}

static void find_refused_calls(rf_cursor *cursor, rf_retry_watch *tracker)
{
	memset(tracker->refused_calls, 0, sizeof(tracker->refused_calls));
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++)
			if (block->logged[row] == RF_LOGGED_REFUSED)
				tracker->refused_calls[block->call_hash[row] % FILTER_BITS / 8] |=
					(uint8_t)(1 << block->call_hash[row] % 8);
}

static gboolean is_stale(G_GNUC_UNUSED void *hash, void *call, void *now_us)
{
	return *(int64_t *)now_us - ((struct call *)call)->last_us > RETRY_WINDOW_US;
}

static struct call *recent_call(rf_retry_watch *tracker, uint32_t hash, int64_t now_us)
{
	if (g_hash_table_size(tracker->calls) > 2 * tracker->calls_after_cleanup + 1024) {
		g_hash_table_foreach_remove(tracker->calls, is_stale, &now_us);
		tracker->calls_after_cleanup = g_hash_table_size(tracker->calls);
	}
	struct call *call = g_hash_table_lookup(tracker->calls, GUINT_TO_POINTER(hash));
	if (!call) {
		call = g_new(struct call, 1);
		g_hash_table_insert(tracker->calls, GUINT_TO_POINTER(hash), call);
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

/* The gap's bin on a logarithmic scale. The double is exact, since the gap is capped at RETRY_WINDOW_US. */
static int gap_bin(const rf_retry_watch *tracker, int64_t gap_us)
{
	int doublings;
	double fraction = frexp((double)CLAMP(MAX(gap_us, tracker->resolution_us), 1, RETRY_WINDOW_US), &doublings);
	return doublings * BINS_PER_DOUBLING + (int)((2 * fraction - 1) * BINS_PER_DOUBLING);
}

static void count_retry(rf_retry_watch *tracker, struct call *call, int64_t delay_us, struct rf_caller_retries *retries)
{
	struct evidence *evidence = &tracker->evidence;
	retries->retries++;
	g_array_append_val(tracker->delays_us, delay_us);
	evidence->after_refusal[gap_bin(tracker, delay_us)]++;
	evidence->immediate += delay_us < IMMEDIATE_US;
	if (call->retry_after_us != RF_ABSENT) {
		/* Stamps can understate a delay by almost their resolution. */
		bool early = delay_us + tracker->resolution_us <= call->retry_after_us;
		retries->early_retries += early;
		evidence->with_retry_after++;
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

static void track_row(rf_retry_watch *tracker, const struct rf_block *block, size_t row,
		      struct rf_caller_retries *retries)
{
	int64_t now_us = block->arrival_us[row];
	bool refused = block->logged[row] == RF_LOGGED_REFUSED;
	struct call *call = recent_call(tracker, block->call_hash[row], now_us);
	/* An attempt that was sent before the refusal came back is not a reaction to that refusal. */
	if (call->refused && (now_us < call->answered_us || (!refused && now_us == call->last_us)))
		return;
	int64_t gap_us = now_us - call->last_us;
	if (call->refused) {
		bool keeps_period =
			call->last_delay_us == RF_ABSENT && call->period_us > 0 && is_about(gap_us, call->period_us, 0);
		if (!keeps_period)
			count_retry(tracker, call, now_us - call->answered_us, retries);
		int64_t recovery_us = now_us - call->first_refused_us;
		if (!refused)
			g_array_append_val(tracker->recoveries_us, recovery_us);
	} else {
		tracker->evidence.after_admission[gap_bin(tracker, gap_us)] += call->admitted;
		*call = (struct call){ .period_us = gap_us, .first_refused_us = now_us, .last_delay_us = RF_ABSENT };
	}
	tracker->evidence.refusals += refused;
	tracker->evidence.admissions += !refused;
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

static enum rf_retry_style style_of(const rf_retry_watch *tracker, const struct rf_caller_retries *retries)
{
	const struct evidence *evidence = &tracker->evidence;
	if (evidence->refusals >= LEAST_EVIDENCE && retries->retries * 4 < evidence->refusals)
		return RF_RETRY_NONE;
	if (retries->retries < LEAST_EVIDENCE)
		return RF_RETRY_UNKNOWN;
	if (evidence->immediate * 3 >= retries->retries * 2)
		return RF_RETRY_IMMEDIATE;
	if (evidence->with_retry_after >= LEAST_EVIDENCE && evidence->obeyed * 5 >= evidence->with_retry_after * 4)
		return RF_RETRY_AFTER;
	if (evidence->pairs >= 2 && evidence->growing * 2 >= evidence->pairs &&
	    evidence->growing > 2 * evidence->shrinking)
		return RF_RETRY_BACKOFF;
	int64_t usual = 0;
	for (guint i = 0; i < tracker->delays_us->len; i++)
		usual += is_about(g_array_index(tracker->delays_us, int64_t, i), retries->delay_p50_us,
				  tracker->resolution_us);
	return usual * 10 >= retries->retries * 7 ? RF_RETRY_FIXED : RF_RETRY_IRREGULAR;
}

/* Whether an admitted call is at least half as likely as a refused one to come again after about the usual wait. */
static bool repeats_by_chance(const rf_retry_watch *tracker, int64_t usual_us)
{
	const struct evidence *evidence = &tracker->evidence;
	int usual = gap_bin(tracker, usual_us);
	int64_t after_refusal = 0, after_admission = 0;
	for (int bin = usual - BINS_PER_DOUBLING; bin <= usual + BINS_PER_DOUBLING; bin++) {
		after_refusal += evidence->after_refusal[bin];
		after_admission += evidence->after_admission[bin];
	}
	return after_admission >= LEAST_EVIDENCE &&
	       2 * (rf_int128)after_admission * evidence->refusals >= (rf_int128)after_refusal * evidence->admissions;
}

/*
 * Drops retries that are only the caller's usual repeats. Such repeats seldom have a fixed delay, but their delays can
 * look irregular, or seem to grow.
 */
static void discount_chance(const rf_retry_watch *tracker, struct rf_caller_retries *retries)
{
	bool may_be_chance = retries->style == RF_RETRY_NONE || retries->style == RF_RETRY_BACKOFF ||
			     retries->style == RF_RETRY_IRREGULAR;
	if (!may_be_chance || !retries->retries || !repeats_by_chance(tracker, retries->delay_p50_us))
		return;
	retries->retries = retries->early_retries = 0;
	retries->delay_p50_us = RF_ABSENT;
	retries->style = RF_RETRY_NONE;
}

void rf_scan_retries(rf_cursor *cursor, rf_retry_watch *tracker, struct rf_caller_retries *retries,
		     struct rf_histogram *recovery_us)
{
	find_refused_calls(cursor, tracker);
	rf_cursor_rewind(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; row < block->count; row++) {
			uint32_t hash = rf_call_at(block, row);
			if (hash != 0 && tracker->refused_calls[hash % FILTER_BITS / 8] >> hash % 8 & 1)
				track_row(tracker, block, row, retries);
		}
	}
	g_array_sort(tracker->delays_us, rf_compare_int64s);
	g_array_sort(tracker->recoveries_us, rf_compare_int64s);
	retries->recovered = tracker->recoveries_us->len;
	retries->delay_p50_us = percentile_us(tracker->delays_us, 50);
	retries->recovery_p50_us = percentile_us(tracker->recoveries_us, 50);
	retries->recovery_p95_us = percentile_us(tracker->recoveries_us, 95);
	retries->style = style_of(tracker, retries);
	discount_chance(tracker, retries);
	for (guint i = 0; i < tracker->recoveries_us->len; i++)
		rf_histogram_add(recovery_us, g_array_index(tracker->recoveries_us, int64_t, i));

	g_hash_table_remove_all(tracker->calls);
	g_array_set_size(tracker->delays_us, 0);
	g_array_set_size(tracker->recoveries_us, 0);
	tracker->calls_after_cleanup = 0;
	tracker->evidence = (struct evidence){ 0 };
}
