/*
 * Searches, for each algorithm, for the rate or window that best explains the refusals in a sample of the log.
 * score.c finds the size that goes with each rate.
 */
#include "base/parallel.h"
#include "tune/calibrate/sample.h"

#include <stdatomic.h>

#define MOST_SATURATED_KEYS 12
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

/* Each variant is searched in each unit, charged on arrival and on completion. */
#define SEARCHES_EACH (2 * RF_UNITS)
#define SEARCHES (SEARCHES_EACH * G_N_ELEMENTS(variants))

/* There are many ways to count tokens, so those are searched in larger steps. */
static bool is_searched_finely(const struct rf_scored_rule *scored)
{
	return scored->unit == RF_UNIT_REQUESTS || (scored->unit == RF_UNIT_LOGGED && !scored->rule.on_completion &&
						    !scored->sample->guessed_units && !scored->sample->explained);
}

static struct rf_scored_rule scored_at_rate(struct rf_scored_rule scored, struct rf_rate rate)
{
	scored.rule.rate = rate;
	rf_scored_rule_fit_size(&scored);
	return scored;
}

static bool keep_if_better(struct rf_scored_rule *best, struct rf_scored_rule scored)
{
	bool better = scored.errors < best->errors;
	if (better)
		*best = scored;
	return better;
}

static struct rf_scored_rule fit_window(struct rf_scored_rule best)
{
	/* The commonest lengths come first, so that they win ties. */
	static const int64_t lengths_s[] = { 1,	  60,	10,   3600, 86400, 90,	  120,	 180,	300,   600,
					     900, 1200, 1800, 7200, 10800, 14400, 18000, 21600, 43200, 604800 };
	static const int64_t lengths_ms[] = { 100, 200, 250, 500 };
	for (size_t i = 0; i < G_N_ELEMENTS(lengths_s); i++)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ 1, lengths_s[i] * RF_SECOND_US }));
	int64_t step_s = is_searched_finely(&best) ? 1 : 5;
	for (int64_t length_s = MAX(step_s, 2); length_s < 60; length_s += step_s)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ 1, length_s * RF_SECOND_US }));
	bool tries_ms = step_s == 1 && best.sample->resolution_us < RF_SECOND_US;
	for (size_t i = 0; tries_ms && i < G_N_ELEMENTS(lengths_ms); i++)
		keep_if_better(&best, scored_at_rate(best, (struct rf_rate){ 1, lengths_ms[i] * RF_MS_US }));
	struct rf_scored_rule monthly = best;
	monthly.rule.months = 1;
	keep_if_better(&best, scored_at_rate(monthly, (struct rf_rate){ 1, 30 * RF_DAY_US }));
	rf_scored_rule_replay(&best);
	return best;
}

/*
 * At a refusal a bucket is about empty, so what it admits between two refusals is at most its refill, and equal to
 * that while a caller keeps sending too fast. The longer that lasts, the more exactly a rate must match, so a search
 * in fixed steps would miss it.
 */
static int64_t saturated_rate_count(const rf_sample *sample, size_t key, enum rf_fit_unit unit, int64_t period_us)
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
		int64_t cost = sample->requests[i].costs[unit];
		if (!sample->requests[i].refused)
			admitted += cost;
		else if (!sample->explained || !sample->explained[sample->requests[i].index])
			refusals[count++] = (struct refusal){ sample->requests[i].arrival_us, cost, admitted };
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
static void refine_rate(struct rf_scored_rule *best)
{
	const int most_moves = 8;
	for (int64_t step = best->rule.rate.count / 32 + 1; step > best->rule.rate.count / 20000; step /= 2) {
		for (int move = 0; move < most_moves; move++) {
			struct rf_rate rate = best->rule.rate;
			if (!keep_if_better(best, scored_at_rate(*best, (struct rf_rate){ rate.count + step,
											  rate.period_us })) &&
			    !keep_if_better(
				    best, scored_at_rate(*best, (struct rf_rate){ rate.count - step, rate.period_us })))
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

static int rate_digits(struct rf_rate rate)
{
	int digits = rate.count == 1 ? significant_digits(rate.period_us) : significant_digits(rate.count);
	/* So many rates per hour or day are tried that one is round by chance, so those count as less round. */
	return digits + (rate.count > 1 ? (rate.period_us >= RF_HOUR_US) + (rate.period_us >= RF_DAY_US) : 0);
}

/* Providers' buckets hold a minute's refill, so that one number says both. */
static bool holds_a_minute(const struct rf_rule *rule)
{
	return rule->algorithm == &rf_token_bucket &&
	       (rf_int128)rule->rate.count * RF_MINUTE_US == (rf_int128)rule->burst * rule->rate.period_us;
}

/* People set round numbers, so each further digit must save one error and a twentieth of the other errors. */
static int64_t penalty(const struct rf_scored_rule *scored)
{
	if (scored->errors == INT64_MAX)
		return INT64_MAX;
	const struct rf_rule *rule = &scored->rule;
	int digits = rule->algorithm->takes & RF_TAKES_RATE ? rate_digits(rule->rate) : 0;
	if (holds_a_minute(rule))
		digits = significant_digits(rule->burst) - 1;
	else if (scored->unit != RF_UNIT_REQUESTS && rf_rule_has_burst(rule))
		digits += significant_digits(rule->burst) - 1;
	return scored->errors * (20 + digits) + INT64_C(20) * RF_WRONG_VERDICT * digits;
}

static void try_round_rate(struct rf_scored_rule *best, struct rf_rate rate)
{
	struct rf_scored_rule scored = scored_at_rate(*best, rate);
	rf_scored_rule_replay(&scored);
	if (penalty(&scored) < penalty(best))
		*best = scored;
}

/* Returns the best of the rates near `found` that a person might have typed. */
static struct rf_scored_rule best_round_rate(struct rf_scored_rule found)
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
			try_round_rate(&best, (struct rf_rate){ count / unit * unit, periods_us[i] });
			try_round_rate(&best, (struct rf_rate){ (count / unit + 1) * unit, periods_us[i] });
		}
	}
	int64_t capacity = best.errors == INT64_MAX ? 0 : rf_rule_capacity(&best.rule);
	int64_t reach = capacity < RF_SMALL_SIZE ? 2 : 0;
	for (int64_t count = MAX(capacity - reach, 1); capacity > 0 && count <= capacity + reach; count++)
		try_round_rate(&best, (struct rf_rate){ count, RF_MINUTE_US });
	int64_t interval_s = rate.period_us / rate.count / RF_SECOND_US;
	for (int64_t seconds = interval_s; interval_s > 0 && seconds <= interval_s + 1; seconds++)
		try_round_rate(&best, (struct rf_rate){ 1, seconds * RF_SECOND_US });
	return best;
}

/*
 * The best rates of a coarse search. A fast bucket that holds about one request explains refusals of unknown cost
 * fairly well at any rate, and would hide the right rate while that is a little off. So the best roomy one is kept too.
 */
struct coarse_rates {
	struct rf_scored_rule best, roomy;
	int64_t largest_cost;
};

static void try_coarse_rate(struct coarse_rates *coarse, struct rf_rate rate)
{
	struct rf_scored_rule scored = scored_at_rate(coarse->best, rate);
	keep_if_better(&coarse->best, scored);
	if (scored.rule.burst >= 2 * coarse->largest_cost)
		keep_if_better(&coarse->roomy, scored);
}

static struct coarse_rates search_rates(struct rf_scored_rule start)
{
	const rf_sample *sample = start.sample;
	struct coarse_rates coarse = { start, start };
	for (size_t i = 0; i < rf_sample_length(sample); i++)
		coarse.largest_cost = MAX(coarse.largest_cost, sample->requests[i].costs[start.unit]);
	/* A rate by the day is the finest, but leaves no room in a limiter's ticks for a burst of millions. */
	int64_t period_us = start.rule.algorithm == &rf_nginx || coarse.largest_cost >= 1000 ? RF_MINUTE_US : RF_DAY_US;
	int64_t fastest =
		(start.unit == RF_UNIT_REQUESTS ? FASTEST_PER_DAY : FASTEST_COST_PER_DAY) / (RF_DAY_US / period_us);
	for (size_t key = 0; key < MIN(sample->key_count, MOST_SATURATED_KEYS); key++)
		try_coarse_rate(&coarse, (struct rf_rate){ saturated_rate_count(sample, key, start.unit, period_us),
							   period_us });
	bool finely = is_searched_finely(&start);
	int64_t slowest = finely ? 1 : 1 + coarse.largest_cost / (RF_DAY_US / period_us);
	for (int64_t count = slowest; count <= fastest; count += count / (finely ? 16 : 4) + 1)
		try_coarse_rate(&coarse, (struct rf_rate){ count, period_us });
	return coarse;
}

static struct rf_scored_rule fit_bucket(struct rf_scored_rule start)
{
	struct coarse_rates coarse = search_rates(start);
	struct rf_scored_rule best = coarse.best;
	if (best.errors == INT64_MAX)
		return best;
	refine_rate(&best);
	if (start.sample->guessed_units && coarse.roomy.errors != INT64_MAX &&
	    coarse.roomy.errors > coarse.best.errors) {
		refine_rate(&coarse.roomy);
		keep_if_better(&best, coarse.roomy);
	}
	best = best_round_rate(best);
	if (holds_a_minute(&best.rule))
		best.rule.rate = (struct rf_rate){ best.rule.burst, RF_MINUTE_US };
	return best;
}

static bool is_possible(const struct rf_scored_rule *scored)
{
	const struct rf_rule *rule = &scored->rule;
	bool counts_in_flight = rf_rule_caps_concurrency(rule);
	if (scored->unit == RF_UNIT_REQUESTS)
		return !rule->on_completion && (!counts_in_flight || scored->sample->has_durations);
	/* A refusal can be charged only a cost that is known by then. */
	if (rule->count_refused && (rule->on_completion || scored->sample->guessed_units & RF_UNIT_BIT(scored->unit)))
		return false;
	/* Gateways' own limiters, and caps on requests in flight, know no costs. */
	return !rule->algorithm->gateway && !counts_in_flight;
}

struct searches {
	const rf_sample *sample;
	unsigned units;
	atomic_size_t next;
	struct rf_scored_rule found[SEARCHES];
};

static struct rf_scored_rule run_search(const struct searches *searches, size_t number)
{
	const struct variant *variant = &variants[number / SEARCHES_EACH];
	const struct rf_algorithm *algorithm = variant->algorithm;
	struct rf_scored_rule scored = { rf_rule_of(algorithm), (enum rf_fit_unit)(number % RF_UNITS), searches->sample,
					 INT64_MAX };
	scored.rule.align = variant->align;
	scored.rule.count_refused = variant->count_refused;
	scored.rule.on_completion = number % SEARCHES_EACH >= RF_UNITS;
	scored.rule.delay = algorithm->takes & RF_TAKES_DELAY ? RF_NODELAY : 0;
	if (!(searches->units & RF_UNIT_BIT(scored.unit)) || !is_possible(&scored))
		return scored;
	if (algorithm->takes & RF_TAKES_RATE)
		return (algorithm->takes & RF_TAKES_BURST ? fit_bucket : fit_window)(scored);
	rf_scored_rule_fit_size(&scored);
	rf_scored_rule_replay(&scored);
	return scored;
}

static void search(void *context, G_GNUC_UNUSED unsigned worker)
{
	struct searches *searches = context;
	for (size_t i; (i = atomic_fetch_add(&searches->next, 1)) < SEARCHES;)
		searches->found[i] = run_search(searches, i);
}

/* Errors that rest on guessed costs are rough, so there round numbers count too. */
static bool is_better_unit(const struct rf_scored_rule *scored, const struct rf_scored_rule *best)
{
	bool are_exact = !rf_scored_rule_rests_on_guesses(scored) && !rf_scored_rule_rests_on_guesses(best);
	return are_exact && scored->errors != best->errors ? scored->errors < best->errors
							   : penalty(scored) < penalty(best);
}

GArray *rf_sample_fit(const rf_sample *sample, unsigned units, unsigned threads)
{
	GArray *fits = g_array_new(false, false, sizeof(struct rf_scored_rule));
	if (sample->key_count == 0)
		return fits;
	struct searches searches = { sample, units & sample->units };
	rf_parallel(threads, search, &searches);
	for (const struct rf_scored_rule *found = searches.found; found < searches.found + SEARCHES;
	     found += SEARCHES_EACH) {
		struct rf_scored_rule best = found[0];
		for (size_t i = 1; i < SEARCHES_EACH; i++)
			best = is_better_unit(&found[i], &best) ? found[i] : best;
		if (best.errors != INT64_MAX)
			g_array_append_val(fits, best);
	}
	return fits;
}

struct rf_scored_rule rf_best_scored_rule(const GArray *scored)
{
	struct rf_scored_rule best = g_array_index(scored, struct rf_scored_rule, 0);
	for (guint i = 1; i < scored->len; i++)
		keep_if_better(&best, g_array_index(scored, struct rf_scored_rule, i));
	return best;
}
