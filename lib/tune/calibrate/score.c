/*
 * Scores a rule on the sample. Its size needs no search: a limiter too large to refuse is charged with the requests
 * that the log admitted, and shows the size that each request needed. The true size lies above what the admitted
 * ones needed, and below what the refused ones did.
 */
#include "containers/heap.h"
#include "tune/calibrate/sample.h"

#define BINS 1024
#define LARGEST_SIZE 1000000000

static int64_t *size_of_rule(struct rf_rule *rule)
{
	if (rf_rule_has_burst(rule))
		return &rule->burst;
	return rf_rule_caps_concurrency(rule) ? &rule->max : &rule->rate.count;
}

/*
 * Returns the number of wrong verdicts. With `needed_sizes`, the limiter is charged as the log's verdicts say, and the
 * size that each request needed is stored there. Without, it is charged as its own verdicts say.
 */
static int64_t replay_key(const struct rf_limiter *limiter, bool cost_logged, const struct rf_sampled_request *requests,
			  size_t count, int64_t *needed_sizes)
{
	int64_t state[RF_STATE_WORDS] = { 0 }, errors = 0;
	struct rf_heap endings = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct rf_sampled_request request = requests[i];
		int64_t cost = cost_logged ? request.cost : 1;
		while (rf_heap_is_due(&endings, request.arrival_us))
			rf_limiter_finish(limiter, state, rf_heap_pop(&endings).time_us, 1);
		struct rf_verdict verdict = rf_limiter_peek(limiter, state, request.arrival_us, cost);
		bool admitted = needed_sizes ? !request.refused : rf_admits(verdict);
		if (needed_sizes)
			needed_sizes[i] =
				cost + rf_ceil_div(verdict.used - limiter->slack_ticks, limiter->ticks_per_cost);
		errors += admitted == request.refused;
		rf_limiter_commit(limiter, state, request.arrival_us, cost, admitted ? RF_ADMITTED : RF_REFUSED_HERE);
		if (admitted && limiter->needs_finish)
			rf_heap_push(&endings, (struct rf_timed_event){ request.arrival_us + request.duration_us, 0 });
	}
	rf_heap_clear(&endings);
	rf_limiter_reset(limiter, state);
	return errors;
}

static int64_t replay_sample(const struct rf_scored_rule *scored, const rf_sample *sample, int64_t *needed_sizes)
{
	struct rf_limiter limiter;
	if (!rf_limiter_init(&limiter, &scored->rule, NULL, NULL))
		return INT64_MAX;
	int64_t errors = 0;
	for (size_t key = 0; key < sample->key_count; key++) {
		size_t begin = sample->key_begin[key], count = sample->key_begin[key + 1] - begin;
		errors += replay_key(&limiter, scored->cost_logged, sample->requests + begin, count,
				     needed_sizes ? needed_sizes + begin : NULL);
	}
	return errors;
}

struct threshold {
	int64_t size, errors;
};

/* Returns the size that makes fewest errors, among `least` + k * 2^`shift` for k up to BINS. */
static struct threshold best_threshold(const rf_sample *sample, const int64_t *needed_sizes, int64_t least, int shift)
{
	int64_t gains[BINS + 1] = { 0 }, errors = 0;
	for (size_t i = 0; i < sample->key_begin[sample->key_count]; i++) {
		bool refused = sample->requests[i].refused, passes = needed_sizes[i] <= least;
		errors += passes == refused;
		int64_t bin = passes ? BINS : (needed_sizes[i] - least - 1) >> shift;
		gains[MIN(bin, BINS)] += refused ? -1 : 1;
	}
	struct threshold best = { least, errors };
	for (int64_t bin = 0; bin < BINS; bin++) {
		errors -= gains[bin];
		if (errors < best.errors)
			best = (struct threshold){ least + ((bin + 1) << shift), errors };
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

/* Narrows the search down to the best size, and then takes the roundest that divides the requests in the same way. */
static struct threshold best_size(const rf_sample *sample, const int64_t *needed_sizes)
{
	size_t count = sample->key_begin[sample->key_count];
	int64_t most_admitted = 1;
	for (size_t i = 0; i < count; i++)
		most_admitted = sample->requests[i].refused ? most_admitted : MAX(most_admitted, needed_sizes[i]);
	int shift = 0;
	while (most_admitted >> shift >= BINS)
		shift++;
	struct threshold threshold = best_threshold(sample, needed_sizes, 1, shift);
	while (shift > 0) {
		int64_t least = MAX(threshold.size - (INT64_C(1) << shift), 1);
		shift = MAX(shift - 9, 0); /* two bins, split into BINS */
		threshold = best_threshold(sample, needed_sizes, least, shift);
	}
	int64_t next_needed_size = 2 * threshold.size;
	for (size_t i = 0; i < count; i++)
		next_needed_size =
			needed_sizes[i] > threshold.size ? MIN(next_needed_size, needed_sizes[i]) : next_needed_size;
	return (struct threshold){ roundest_between(threshold.size, next_needed_size - 1), threshold.errors };
}

void rf_scored_rule_fit_size(struct rf_scored_rule *scored, const rf_sample *sample)
{
	g_autofree int64_t *needed_sizes = g_new0(int64_t, sample->key_begin[sample->key_count]);
	int64_t *size = size_of_rule(&scored->rule);
	scored->errors = INT64_MAX;
	/* A limiter rejects a huge burst at a slow rate, so smaller sizes are tried next. */
	for (*size = LARGEST_SIZE; *size >= LARGEST_SIZE / 1000; *size /= 100) {
		if (replay_sample(scored, sample, needed_sizes) == INT64_MAX)
			continue;
		struct threshold threshold = best_size(sample, needed_sizes);
		*size = threshold.size - scored->rule.algorithm->burst_offset;
		scored->errors = threshold.errors;
		return;
	}
}

void rf_scored_rule_replay(struct rf_scored_rule *scored, const rf_sample *sample)
{
	if (scored->errors == INT64_MAX)
		return;
	scored->errors = replay_sample(scored, sample, NULL);
	int64_t size = *size_of_rule(&scored->rule);
	for (int64_t neighbour = size - 1; neighbour <= size + 1; neighbour += 2) {
		struct rf_scored_rule other = *scored;
		*size_of_rule(&other.rule) = neighbour;
		other.errors = replay_sample(&other, sample, NULL);
		if (other.errors < scored->errors)
			*scored = other;
	}
}
