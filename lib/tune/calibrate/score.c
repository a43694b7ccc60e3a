/*
 * Scores a rule on the sample. Its size needs no search: a limiter too large to refuse is charged with the requests
 * that the log admitted, and shows the size that each request needed. The true size lies above what the admitted
 * ones needed, and below what the refused ones did.
 */
#include "containers/heap.h"
#include "tune/calibrate/internal.h"

#define BINS 1024
#define LARGEST_SIZE 1000000000

static int64_t *size_of(struct rf_rule *rule)
{
	if (rf_rule_has_burst(rule))
		return &rule->burst;
	return rf_rule_caps_concurrency(rule) ? &rule->max : &rule->rate.count;
}

/* With `needs`, it is charged by the logged verdicts and notes each request's need; else by its own verdicts. */
static int64_t play_key(const struct rf_limiter *limiter, bool cost_logged, const struct rf_sampled_request *requests,
			size_t count, int64_t *needs)
{
	int64_t state[RF_STATE_WORDS] = { 0 }, errors = 0;
	struct rf_heap endings = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct rf_sampled_request request = requests[i];
		int64_t cost = cost_logged ? request.cost : 1;
		while (rf_heap_is_due(&endings, request.arrival_us))
			rf_limiter_finish(limiter, state, rf_heap_pop(&endings).time_us, 1);
		struct rf_verdict verdict = rf_limiter_peek(limiter, state, request.arrival_us, cost);
		bool admitted = needs ? !request.refused : rf_admits(verdict);
		if (needs)
			needs[i] = cost + rf_ceil_div(verdict.used - limiter->slack_ticks, limiter->ticks_per_cost);
		errors += admitted == request.refused;
		rf_limiter_commit(limiter, state, request.arrival_us, cost, admitted ? RF_ADMITTED : RF_REFUSED_HERE);
		if (admitted && limiter->needs_finish)
			rf_heap_push(&endings, (struct rf_due){ request.arrival_us + request.duration_us, 0 });
	}
	rf_heap_clear(&endings);
	rf_limiter_reset(limiter, state);
	return errors;
}

static int64_t play(const struct rf_scored_rule *scored, const rf_sample *sample, int64_t *needs)
{
	struct rf_limiter limiter;
	if (!rf_limiter_init(&limiter, &scored->rule, NULL, NULL))
		return INT64_MAX;
	int64_t errors = 0;
	for (size_t key = 0; key < sample->key_count; key++) {
		size_t begin = sample->key_begin[key], count = sample->key_begin[key + 1] - begin;
		errors += play_key(&limiter, scored->cost_logged, sample->requests + begin, count,
				   needs ? needs + begin : NULL);
	}
	return errors;
}

struct cut {
	int64_t size, errors;
};

/* The best of the sizes `least` + k * 2^`shift`. */
static struct cut best_cut(const rf_sample *sample, const int64_t *needs, int64_t least, int shift)
{
	int64_t gains[BINS + 1] = { 0 }, errors = 0;
	for (size_t i = 0; i < sample->key_begin[sample->key_count]; i++) {
		bool refused = sample->requests[i].refused, passes = needs[i] <= least;
		errors += passes == refused;
		int64_t bin = passes ? BINS : (needs[i] - least - 1) >> shift;
		gains[MIN(bin, BINS)] += refused ? -1 : 1;
	}
	struct cut best = { least, errors };
	for (int64_t bin = 0; bin < BINS; bin++) {
		errors -= gains[bin];
		if (errors < best.errors)
			best = (struct cut){ least + ((bin + 1) << shift), errors };
	}
	return best;
}

static int64_t roundest_between(int64_t least, int64_t most)
{
	for (int64_t step = LARGEST_SIZE; step > 1; step /= 10) {
		if (rf_ceil_div(least, step) * step <= most)
			return rf_ceil_div(least, step) * step;
		if (rf_ceil_div(least, step / 2) * (step / 2) <= most)
			return rf_ceil_div(least, step / 2) * (step / 2);
	}
	return least;
}

/* Zooms in on the best size, and then takes the roundest that divides the requests in the same way. */
static struct cut divide(const rf_sample *sample, const int64_t *needs)
{
	size_t count = sample->key_begin[sample->key_count];
	int64_t most_admitted = 1;
	for (size_t i = 0; i < count; i++)
		most_admitted = sample->requests[i].refused ? most_admitted : MAX(most_admitted, needs[i]);
	int shift = 0;
	while (most_admitted >> shift >= BINS)
		shift++;
	struct cut cut = best_cut(sample, needs, 1, shift);
	while (shift > 0) {
		int64_t least = MAX(cut.size - (INT64_C(1) << shift), 1);
		shift = MAX(shift - 9, 0); /* two bins, split into BINS */
		cut = best_cut(sample, needs, least, shift);
	}
	int64_t next_need = 2 * cut.size;
	for (size_t i = 0; i < count; i++)
		next_need = needs[i] > cut.size ? MIN(next_need, needs[i]) : next_need;
	return (struct cut){ roundest_between(cut.size, next_need - 1), cut.errors };
}

void rf_scored_rule_size(struct rf_scored_rule *scored, const rf_sample *sample)
{
	g_autofree int64_t *needs = g_new0(int64_t, sample->key_begin[sample->key_count]);
	int64_t *size = size_of(&scored->rule);
	scored->errors = INT64_MAX;
	/* A slow bucket cannot be as large as a fast one. */
	for (*size = LARGEST_SIZE; *size >= LARGEST_SIZE / 1000; *size /= 100) {
		if (play(scored, sample, needs) == INT64_MAX)
			continue;
		struct cut cut = divide(sample, needs);
		*size = cut.size - scored->rule.algorithm->burst_offset;
		scored->errors = cut.errors;
		return;
	}
}

void rf_scored_rule_replay(struct rf_scored_rule *scored, const rf_sample *sample)
{
	if (scored->errors == INT64_MAX)
		return;
	scored->errors = play(scored, sample, NULL);
	int64_t size = *size_of(&scored->rule);
	for (int64_t neighbour = size - 1; neighbour <= size + 1; neighbour += 2) {
		struct rf_scored_rule other = *scored;
		*size_of(&other.rule) = neighbour;
		other.errors = play(&other, sample, NULL);
		if (other.errors < scored->errors)
			*scored = other;
	}
}
