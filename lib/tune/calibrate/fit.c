/*
 * Searches, for each algorithm, for the rate or window that best explains the refusals in a sample of the log.
 * score.c finds the size that goes with each rate.
 */
#include "base/parallel.h"
#include "tune/calibrate/sample.h"

#include <stdatomic.h>

#define FASTEST_PER_DAY (INT64_C(100000) * 86400)
#define FASTEST_COST_PER_DAY (FASTEST_PER_DAY * 100)

/* The simplest come first, since a tie goes to the earlier one. */
static const struct variant {
	const struct rf_algorithm *algorithm;
	enum rf_align align;
	bool count_refused;
} variants[] = {
	{ &rf_token_bucket },
	{ &rf_fixed_window },
	{ &rf_fixed_window, RF_ALIGN_FIRST_USE },
	{ &rf_sliding_log },
	{ &rf_sliding_log, .count_refused = true },
	{ &rf_sliding_counter },
	{ &rf_sliding_counter, .count_refused = true },
	{ &rf_concurrency },
	{ &rf_nginx },
	{ &rf_haproxy, .count_refused = true },
	{ &rf_traefik },
};

/* Each variant is searched twice: counting requests, and counting their logged cost. */
#define SEARCHES (2 * G_N_ELEMENTS(variants))

static struct rf_scored_rule scored_at_rate(struct rf_scored_rule scored, struct rf_rate rate, const rf_sample *sample)
{
	scored.rule.rate = rate;
	rf_scored_rule_fit_size(&scored, sample);
	return scored;
}

static bool keep_if_better(struct rf_scored_rule *best, struct rf_scored_rule scored)
{
	bool better = scored.errors < best->errors;
	if (better)
		*best = scored;
	return better;
}

static struct rf_scored_rule fit_window(struct rf_scored_rule best, const rf_sample *sample)
{
	/* The commonest lengths come first, so that they win ties. */
	static const int64_t lengths_s[] = { 1,	  60,	10,   3600, 86400, 90,	  120,	 180,	300,   600,
					     900, 1200, 1800, 7200, 10800, 14400, 18000, 21600, 43200, 604800 };
	static const int64_t lengths_ms[] = { 100, 200, 250, 500 };
	for (size_t i = 0; i < G_N_ELEMENTS(lengths_s); i++)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ 1, lengths_s[i] * RF_SECOND_US }, sample));
	for (int64_t length_s = 2; length_s < 60; length_s++)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ 1, length_s * RF_SECOND_US }, sample));
	for (size_t i = 0; sample->resolution_us < RF_SECOND_US && i < G_N_ELEMENTS(lengths_ms); i++)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ 1, lengths_ms[i] * RF_MS_US }, sample));
	struct rf_scored_rule monthly = best;
	monthly.rule.months = 1;
	keep_if_better(&best, scored_at_rate(monthly, (struct rf_rate){ 1, 30 * RF_DAY_US }, sample));
	rf_scored_rule_replay(&best, sample);
	return best;
}

/*
 * At a refusal a bucket is about empty, so what it admits between two refusals is at most its refill, and equal to
 * that while a caller keeps sending too fast. The longer that lasts, the more exactly a rate must match, so a search
 * in fixed steps would miss it.
 */
static int64_t saturated_rate_count(const rf_sample *sample, size_t key, bool cost_logged, int64_t period_us)
{
	struct refusal {
		int64_t time_us, cost;
		rf_int128 admitted_before;
	};
	g_autofree struct refusal *refusals =
		g_new(struct refusal, sample->key_begin[key + 1] - sample->key_begin[key]);
	size_t count = 0;
	rf_int128 admitted = 0, most = 1;
	for (size_t i = sample->key_begin[key]; i < sample->key_begin[key + 1]; i++) {
		int64_t cost = cost_logged ? sample->requests[i].cost : 1;
		if (sample->requests[i].refused)
			refusals[count++] = (struct refusal){ sample->requests[i].arrival_us, cost, admitted };
		else
			admitted += cost;
	}
	for (size_t lag = 1; lag < count; lag *= 2) {
		for (const struct refusal *from = refusals, *to = from + lag; to < refusals + count; from++, to++) {
			rf_int128 refilled = to->admitted_before - from->admitted_before - from->cost;
			most = MAX(most, refilled * period_us /
						 (to->time_us - from->time_us + MAX(sample->resolution_us, 1)));
		}
	}
	return (int64_t)MIN(most, RF_MOST_COUNT);
}

/* Moves the rate up or down while that helps, in steps of 3% and then in ever smaller ones. */
static void refine_rate(struct rf_scored_rule *best, const rf_sample *sample)
{
	const int most_moves = 8;
	for (int64_t step = best->rule.rate.count / 32 + 1; step > best->rule.rate.count / 20000; step /= 2) {
		for (int move = 0; move < most_moves; move++) {
			struct rf_rate rate = best->rule.rate;
			if (!keep_if_better(best,
					    scored_at_rate(*best, (struct rf_rate){ rate.count + step, rate.period_us },
							   sample)) &&
			    !keep_if_better(best,
					    scored_at_rate(*best, (struct rf_rate){ rate.count - step, rate.period_us },
							   sample)))
				break;
		}
	}
}

static int significant_digits(int64_t number)
{
	while (number % 10 == 0)
		number /= 10;
	int digits = 0;
	for (; number > 0; number /= 10)
		digits++;
	return digits;
}

/* People set round rates, so each further digit must save one error and a twentieth of the other errors. */
static int64_t penalty(const struct rf_scored_rule *scored)
{
	if (scored->errors == INT64_MAX)
		return INT64_MAX;
	struct rf_rate rate = scored->rule.rate;
	int digits = rate.count == 1 ? significant_digits(rate.period_us) : significant_digits(rate.count);
	/* So many rates per hour or day are tried that one is round by chance, so those count as less round. */
	digits += rate.count > 1 ? (rate.period_us >= RF_HOUR_US) + (rate.period_us >= RF_DAY_US) : 0;
	return scored->errors * (20 + digits) + INT64_C(20) * digits;
}

static void try_round_rate(struct rf_scored_rule *best, struct rf_rate rate, const rf_sample *sample)
{
	struct rf_scored_rule scored = scored_at_rate(*best, rate, sample);
	rf_scored_rule_replay(&scored, sample);
	if (penalty(&scored) < penalty(best))
		*best = scored;
}

/* Returns the best of the rates near `found` that a person might have typed. */
static struct rf_scored_rule best_round_rate(struct rf_scored_rule found, const rf_sample *sample)
{
	static const int64_t periods_us[] = { RF_SECOND_US, RF_MINUTE_US, RF_HOUR_US, RF_DAY_US };
	struct rf_rate rate = found.rule.rate;
	struct rf_scored_rule best = found;
	best.errors = INT64_MAX;
	for (size_t i = 0; i < G_N_ELEMENTS(periods_us); i++) {
		int64_t count = (int64_t)((rf_int128)rate.count * periods_us[i] / rate.period_us);
		for (int64_t unit = 1; unit <= MAX(count, 1); unit *= 10) {
			if (count / unit >= 10000)
				continue;
			try_round_rate(&best, (struct rf_rate){ count / unit * unit, periods_us[i] }, sample);
			try_round_rate(&best, (struct rf_rate){ (count / unit + 1) * unit, periods_us[i] }, sample);
		}
	}
	int64_t interval_s = rate.period_us / rate.count / RF_SECOND_US;
	for (int64_t seconds = interval_s; interval_s > 0 && seconds <= interval_s + 1; seconds++)
		try_round_rate(&best, (struct rf_rate){ 1, seconds * RF_SECOND_US }, sample);
	return best;
}

static struct rf_scored_rule fit_bucket(struct rf_scored_rule best, const rf_sample *sample)
{
	int64_t period_us = best.rule.algorithm == &rf_nginx ? RF_MINUTE_US : RF_DAY_US;
	int64_t fastest = (best.cost_logged ? FASTEST_COST_PER_DAY : FASTEST_PER_DAY) / (RF_DAY_US / period_us);
	for (size_t key = 0; key < sample->key_count; key++) {
		struct rf_rate saturated = { saturated_rate_count(sample, key, best.cost_logged, period_us),
					     period_us };
		keep_if_better(&best, scored_at_rate(best, saturated, sample));
	}
	for (int64_t count = 1; count <= fastest; count += count / 16 + 1)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ count, period_us }, sample));
	if (best.errors == INT64_MAX)
		return best;
	refine_rate(&best, sample);
	return best_round_rate(best, sample);
}

static struct rf_scored_rule fit_variant(const struct variant *variant, bool cost_logged, const rf_sample *sample)
{
	const struct rf_algorithm *algorithm = variant->algorithm;
	struct rf_scored_rule scored = { rf_rule_of(algorithm), cost_logged, INT64_MAX };
	scored.rule.align = variant->align;
	scored.rule.count_refused = variant->count_refused;
	scored.rule.delay = algorithm->takes & RF_TAKES_DELAY ? RF_NODELAY : 0;
	bool counts_in_flight = algorithm->takes & RF_TAKES_MAX;
	/* Gateways' own limiters, and caps on requests in flight, know no costs. */
	if (cost_logged ? !sample->has_costs || algorithm->gateway || counts_in_flight
			: counts_in_flight && !sample->has_durations)
		return scored;
	if (algorithm->takes & RF_TAKES_RATE)
		return (algorithm->takes & RF_TAKES_BURST ? fit_bucket : fit_window)(scored, sample);
	rf_scored_rule_fit_size(&scored, sample);
	rf_scored_rule_replay(&scored, sample);
	return scored;
}

struct searches {
	const rf_sample *sample;
	atomic_size_t next;
	struct rf_scored_rule found[SEARCHES];
};

static void search(void *context, G_GNUC_UNUSED unsigned worker)
{
	struct searches *searches = context;
	for (size_t i; (i = atomic_fetch_add(&searches->next, 1)) < SEARCHES;)
		searches->found[i] = fit_variant(&variants[i / 2], i % 2, searches->sample);
}

GPtrArray *rf_sample_fit(const rf_sample *sample, unsigned threads)
{
	GPtrArray *limits = rf_limits_new();
	if (sample->key_count == 0)
		return limits;
	struct searches searches = { sample };
	rf_parallel(threads, search, &searches);
	for (size_t i = 0; i < SEARCHES; i += 2) {
		struct rf_scored_rule best = searches.found[i];
		keep_if_better(&best, searches.found[i + 1]);
		if (best.errors == INT64_MAX)
			continue;
		rf_limit *limit = rf_limit_new(best.rule.algorithm);
		limit->rule = best.rule;
		limit->cost_logged = best.cost_logged;
		g_ptr_array_add(limits, limit);
	}
	return limits;
}
