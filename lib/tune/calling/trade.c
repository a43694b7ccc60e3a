/* Compares candidates: by how far they miss the targets, by price, and by what they trade. */
#include "tune/calling/search.h"

#define MILLION 1000000
#define MONTH_US (30 * RF_DAY_US)
#define BEYOND_P95 (MILLION / 20)
/* Prices within a hundredth count as equal, and so do misses and times within a twentieth. */
#define PRICE_PARTS 100
#define MISS_PARTS 20

static rf_int128 millionths(struct rf_share share)
{
	return share.whole ? (rf_int128)share.parts * MILLION / share.whole : 0;
}

struct rf_trade rf_trade_of(const rf_judged *judged)
{
	const rf_outcome *outcome = judged->card->outcome;
	struct rf_trade trade = { outcome->total.requests,
				  outcome->total.lost,
				  judged->late,
				  rf_outcome_latency_us(outcome, 95),
				  rf_outcome_latency_us(outcome, 100),
				  rf_outcome_queue_us(outcome, 95),
				  rf_outcome_queue_us(outcome, 100),
				  outcome->price,
				  .passes = judged->passes,
				  .missed = RF_TARGET_LOST };
	g_autoptr(GPtrArray) failures = rf_scorecard_first_failures(judged->card);
	for (guint index = failures->len; index-- > 0 && !judged->is_too_late;) {
		trade.missed = ((const struct rf_score *)failures->pdata[index])->target;
		if (trade.missed == RF_TARGET_LOST)
			break;
	}
	const GPtrArray *providers = judged->policy->outbound->providers;
	for (guint index = 0; index < providers->len; index++) {
		const rf_provider *provider = providers->pdata[index];
		if (provider->tier < 0)
			continue;
		rf_int128 fee = millionths(((const rf_provider_tier *)provider->tiers->pdata[provider->tier])->fee);
		trade.fee = (struct rf_share){ (int64_t)MIN(trade.fee.parts + fee, INT64_MAX), MILLION };
	}
	return trade;
}

/* Mostly the share of requests or callers that are beyond what the target allows. */
static int64_t miss_of(const struct rf_score *score)
{
	if (score->grade != RF_GRADE_MISSED)
		return score->grade == RF_GRADE_UNMEASURED && score->no_value_reason == RF_NO_VALUE_NONE_SERVED
			       ? MILLION
			       : 1;
	int64_t share = (int64_t)millionths((struct rf_share){ score->count, score->whole });
	switch (score->target) {
	case RF_TARGET_LOST:
		return share - (int64_t)millionths(score->bound.share);
	case RF_TARGET_REJECTION:
	case RF_TARGET_MAY_FAIL:
		return share / 10;
	case RF_TARGET_DELAY_P95:
	case RF_TARGET_RECOVERY_P95:
	case RF_TARGET_QUEUE_P95:
	case RF_TARGET_LATENCY_P95:
		return share - BEYOND_P95;
	case RF_TARGET_DELAY_MAX:
	case RF_TARGET_QUEUE_MAX:
	case RF_TARGET_LATENCY_MAX:
		return (int64_t)millionths(
			       (struct rf_share){ score->value.integer - score->bound.integer, score->value.integer }) /
		       10;
	default:
		return MILLION / 100;
	}
}

static bool is_slow(const rf_judged *judged, const struct rf_trade *trade, int64_t most_wait_us)
{
	for (guint index = 0; index < judged->card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(judged->card, index);
		if (rf_target_is_time(score->target) && score->grade == RF_GRADE_MISSED)
			return true;
	}
	return most_wait_us != RF_ABSENT &&
	       (trade->late > trade->requests / MISS_PARTS || trade->queue_max_us / 2 > most_wait_us);
}

/* Lost requests add to a miss once for each tier that has any requests, and late ones must weigh as much. */
static int64_t count_busy_tiers(const rf_outcome *outcome)
{
	int64_t count = 0;
	for (guint tier = 0; tier < outcome->policy->tiers->len; tier++)
		count += outcome->tiers[tier].all.requests > 0;
	return count;
}

void rf_note_figures(rf_tried *tried, const rf_judged *judged, int64_t most_wait_us)
{
	const struct rf_trade trade = tried->trade = rf_trade_of(judged);
	tried->miss = tried->tiers = 0;
	tried->is_slow = is_slow(judged, &trade, most_wait_us);
	for (guint index = 0; index < judged->card->scores->len; index++)
		if (rf_score_fails(rf_score_at(judged->card, index)) &&
		    !rf_score_is_own_shortfall(rf_score_at(judged->card, index)))
			tried->miss += MAX(miss_of(rf_score_at(judged->card, index)), 1);
	if (judged->is_too_late)
		tried->miss += MAX((int64_t)millionths((struct rf_share){ trade.late, trade.requests }), 1) *
			       count_busy_tiers(judged->card->outcome);
	/* Losing requests must not count as a saving. */
	const struct rf_trace_summary *summary = rf_trace_summary(judged->card->outcome->input->trace);
	tried->calls_price = millionths(trade.price) * trade.requests / MAX(trade.requests - trade.lost, 1);
	tried->full_price =
		tried->calls_price +
		rf_scale_up(trade.fee.parts, MAX(summary->last_us - summary->first_us, RF_HOUR_US), MONTH_US);
	const GPtrArray *providers = judged->policy->outbound->providers;
	for (guint index = 0; index < providers->len; index++)
		tried->tiers += MAX(((const rf_provider *)providers->pdata[index])->tier, 0);
}

static int sum_of_values(const rf_tried *tried)
{
	int sum = 0;
	for (int index = 0; index < RF_MOST_SETTINGS; index++)
		sum += tried->choice.value[index];
	return sum;
}

static int64_t unserved(const rf_tried *tried)
{
	return tried->trade.lost + tried->trade.late;
}

bool rf_adds_attempts(const rf_tried *tried)
{
	for (guint index = 0; index < tried->changes->len; index++) {
		const struct rf_setting_change *change =
			&g_array_index(tried->changes, struct rf_setting_change, index);
		if ((change->kind == RF_SETTING_ATTEMPTS || change->kind == RF_SETTING_RETRIES) &&
		    g_ascii_strtoll(change->to, NULL, 10) > g_ascii_strtoll(change->from, NULL, 10))
			return true;
	}
	return false;
}

/* For two that are as near and as cheap. */
static bool is_preferred(const rf_tried *a, const rf_tried *b)
{
	const int64_t keys[][2] = { { a->trade.fee.parts, b->trade.fee.parts },
				    { a->tiers, b->tiers },
				    { rf_adds_attempts(a), rf_adds_attempts(b) },
				    { a->changes->len, b->changes->len },
				    { a->miss, b->miss },
				    { sum_of_values(a), sum_of_values(b) },
				    { unserved(a), unserved(b) },
				    { a->trade.latency_p95_us, b->trade.latency_p95_us } };
	for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
		if (keys[key][0] != keys[key][1])
			return keys[key][0] < keys[key][1];
	return false;
}

static bool is_as_cheap(const rf_tried *a, const rf_tried *b)
{
	return a->full_price <= b->full_price + b->calls_price / PRICE_PARTS;
}

rf_tried *rf_best_of(const GPtrArray *tried)
{
	rf_tried **all = (rf_tried **)tried->pdata, *cheapest = NULL, *best = NULL;
	int64_t least = INT64_MAX;
	for (guint index = 0; index < tried->len; index++)
		least = MIN(least, all[index]->miss);
	int64_t near = least + least / MISS_PARTS;
	for (guint index = 0; index < tried->len; index++)
		if (all[index]->miss <= near && (!cheapest || all[index]->full_price < cheapest->full_price))
			cheapest = all[index];
	for (guint index = 0; cheapest && index < tried->len; index++)
		if (all[index]->miss <= near && is_as_cheap(all[index], cheapest) &&
		    (!best || is_preferred(all[index], best)))
			best = all[index];
	return best;
}

bool rf_is_worth_changes(int64_t after, int64_t before, guint changes)
{
	for (guint change = 0; change < changes; change++)
		before -= rf_ceil_div(before, 4);
	return after <= before;
}

static bool is_slower(const struct rf_trade *a, const struct rf_trade *b)
{
	const int64_t times[][2] = { { a->latency_p95_us, b->latency_p95_us },
				     { a->latency_max_us, b->latency_max_us },
				     { a->queue_p95_us, b->queue_p95_us },
				     { a->queue_max_us, b->queue_max_us } };
	for (size_t index = 0; index < G_N_ELEMENTS(times); index++)
		if (times[index][0] > MAX(times[index][1], 0) + times[index][1] / MISS_PARTS)
			return true;
	return false;
}

/* Whether a candidate that misses has only traded its plan's loss for waiting. */
static bool only_waits(const rf_search *search, const rf_tried *tried)
{
	const rf_tried *plan = rf_plan_of(search, tried);
	return tried->is_slow && plan && is_slower(&tried->trade, &plan->trade);
}

const rf_tried *rf_nearest_of(const rf_search *search)
{
	g_autoptr(GPtrArray) sound = g_ptr_array_new();
	for (guint index = 0; index < search->tried->len; index++) {
		rf_tried *tried = search->tried->pdata[index];
		const rf_tried *plan = rf_plan_of(search, tried);
		if (tried == plan ||
		    (plan && !tried->is_ruled_out && !only_waits(search, tried) && unserved(tried) <= unserved(plan) &&
		     rf_is_worth_changes(tried->miss, plan->miss, tried->changes->len - plan->changes->len)))
			g_ptr_array_add(sound, tried);
	}
	return rf_best_of(sound);
}

/* Whether `a` is no worse than `b` in loss, latency and price, but for differences that nobody would act on. */
static bool is_as_good(const rf_tried *a, const rf_tried *b)
{
	return unserved(a) <= unserved(b) + unserved(b) / MISS_PARTS && a->tiers <= b->tiers && is_as_cheap(a, b) &&
	       a->trade.latency_p95_us <= b->trade.latency_p95_us + b->trade.latency_p95_us / MISS_PARTS;
}

static int compare_prices(const void *a, const void *b)
{
	const rf_tried *first = *(rf_tried *const *)a, *second = *(rf_tried *const *)b;
	if (first->tiers != second->tiers)
		return first->tiers - second->tiers;
	return RF_COMPARE(unserved(second), unserved(first));
}

static bool is_beaten(const rf_search *search, const rf_tried *tried)
{
	for (guint index = 0; index < search->tried->len; index++) {
		const rf_tried *other = search->tried->pdata[index];
		if (other != tried && !other->is_ruled_out && !only_waits(search, other) && is_as_good(other, tried) &&
		    (other == search->best || !is_as_good(tried, other)))
			return true;
	}
	return tried->is_ruled_out || (search->best->miss && only_waits(search, tried));
}

/* What the table lacks most: a tier that it does not have, and then what is nearest to the targets. */
static bool is_wanted_more(const GPtrArray *shown, const rf_tried *a, const rf_tried *b)
{
	int rows[2] = { 0 };
	for (guint index = 0; index < shown->len; index++) {
		rows[0] += ((const rf_tried *)shown->pdata[index])->tiers == a->tiers;
		rows[1] += ((const rf_tried *)shown->pdata[index])->tiers == b->tiers;
	}
	if (rows[0] != rows[1])
		return rows[0] < rows[1];
	return ABS(a->miss - b->miss) > MIN(a->miss, b->miss) / MISS_PARTS ? a->miss < b->miss : is_preferred(a, b);
}

static bool is_shown(const GPtrArray *shown, const rf_tried *tried)
{
	for (guint index = 0; index < shown->len; index++)
		if (is_as_good(shown->pdata[index], tried))
			return true;
	return false;
}

GPtrArray *rf_trade_offs(const rf_search *search, guint most)
{
	g_autoptr(GPtrArray) unbeaten = g_ptr_array_new();
	for (guint index = 0; index < search->tried->len; index++)
		if (!is_beaten(search, search->tried->pdata[index]))
			g_ptr_array_add(unbeaten, search->tried->pdata[index]);
	GPtrArray *shown = g_ptr_array_new();
	for (const rf_tried *next = search->best; next && shown->len < most;) {
		g_ptr_array_add(shown, (void *)next);
		next = NULL;
		for (guint index = 0; index < unbeaten->len; index++)
			if (!is_shown(shown, unbeaten->pdata[index]) &&
			    (!next || is_wanted_more(shown, unbeaten->pdata[index], next)))
				next = unbeaten->pdata[index];
	}
	g_ptr_array_sort(shown, compare_prices);
	return shown;
}
