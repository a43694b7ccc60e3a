/*
 * Scores a rule on the sample. Its size needs no search: a limiter too large to refuse is charged with the requests
 * that the log admitted, and shows the size that each request needed. The true size lies above what the admitted
 * ones needed, and below what the refused ones did.
 */
#include "containers/heap.h"
#include "tune/calibrate/sample.h"

#define BINS 1024
#define LARGEST_SIZE 1000000000
#define GUESS_PARTS 4
#define ADMITTED_WEIGHT 4
#define FULLEST 10

static int64_t *size_of_rule(struct rf_rule *rule)
{
	if (rf_rule_has_burst(rule))
		return &rule->burst;
	return rf_rule_caps_concurrency(rule) ? &rule->max : &rule->rate.count;
}

/*
 * Returns the number of wrong verdicts. With `used`, the limiter is charged as the log's verdicts say, and the budget
 * in use before each request is stored there. Without, it is charged as its own verdicts say.
 */
static int64_t replay_key(const struct rf_limiter *limiter, enum rf_fit_unit unit,
			  const struct rf_sampled_request *requests, size_t count, int64_t *used)
{
	int64_t state[RF_STATE_WORDS] = { 0 }, errors = 0;
	struct rf_heap endings = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct rf_sampled_request *request = &requests[i];
		while (rf_heap_is_due(&endings, request->arrival_us)) {
			struct rf_timed_event ending = rf_heap_pop(&endings);
			rf_limiter_finish(limiter, state, ending.time_us, requests[ending.item].costs[unit]);
		}
		struct rf_verdict verdict = rf_limiter_peek(limiter, state, request->arrival_us, request->costs[unit]);
		bool admitted = used ? !request->refused : rf_admits(verdict);
		if (used)
			used[i] = rf_ceil_div(verdict.used - limiter->slack_ticks, limiter->ticks_per_cost);
		errors += admitted == request->refused;
		rf_limiter_commit(limiter, state, request->arrival_us, request->costs[unit],
				  admitted ? RF_ADMITTED : RF_REFUSED_HERE);
		if (admitted && limiter->needs_finish)
			rf_heap_push(&endings,
				     (struct rf_timed_event){ request->arrival_us + request->duration_us, i });
	}
	rf_heap_clear(&endings);
	rf_limiter_reset(limiter, state);
	return errors;
}

static int64_t replay_sample(const struct rf_scored_rule *scored, int64_t *used)
{
	const rf_sample *sample = scored->sample;
	struct rf_limiter limiter;
	if (!rf_limiter_init(&limiter, &scored->rule, NULL, NULL))
		return INT64_MAX;
	int64_t errors = 0;
	for (size_t key = 0; key < sample->key_count; key++) {
		size_t begin = sample->key_begin[key], count = sample->key_begin[key + 1] - begin;
		errors +=
			replay_key(&limiter, scored->unit, sample->requests + begin, count, used ? used + begin : NULL);
	}
	return errors * RF_WRONG_VERDICT;
}

bool rf_scored_rule_follow_log(const struct rf_scored_rule *scored, int64_t *used)
{
	return replay_sample(scored, used) != INT64_MAX;
}

bool rf_scored_rule_rests_on_guesses(const struct rf_scored_rule *scored)
{
	return scored->sample->guessed_units & RF_UNIT_BIT(scored->unit) && !scored->rule.on_completion;
}

/* Whether the rule may leave refusals unexplained and still be right. Its own verdicts then say little. */
static bool explains_only_some(const struct rf_scored_rule *scored)
{
	return scored->sample->explained || rf_scored_rule_rests_on_guesses(scored);
}

/* A size from which on a request would pass, and how that changes the errors. */
struct need {
	int64_t size, errors;
};

/*
 * Writes a request's needs, and returns how many there are. A refusal of unknown cost is wrong if its largest likely
 * cost would have passed, and partly wrong for each quarter of that which would have.
 */
static size_t needs_of(const struct rf_scored_rule *scored, const struct rf_sampled_request *request, int64_t used,
		       struct need *needs)
{
	int64_t cost = scored->rule.on_completion ? 1 : request->costs[scored->unit];
	needs[0] = (struct need){ used + cost, request->refused ? RF_WRONG_VERDICT : -RF_WRONG_VERDICT };
	if (!(request->guessed & RF_UNIT_BIT(scored->unit)) || scored->rule.on_completion)
		return 1;
	for (int part = 1; part < GUESS_PARTS; part++) {
		needs[part] = (struct need){ used + cost * part / GUESS_PARTS, part + 1 };
		needs[0].errors -= needs[part].errors;
	}
	return GUESS_PARTS;
}

/*
 * A refusal may have another cause, but an admitted request has none. It then weighs more, so that no size is cut to
 * take in the refusals of another limit.
 */
static int64_t admitted_weight(const struct rf_scored_rule *scored)
{
	if (!explains_only_some(scored))
		return 1;
	int64_t refused = 0, length = (int64_t)rf_sample_length(scored->sample);
	for (int64_t i = 0; i < length; i++)
		refused += scored->sample->requests[i].refused;
	return ADMITTED_WEIGHT * MAX(1, refused / MAX(length - refused, 1));
}

struct needs {
	struct need *entries;
	size_t count;
};

static struct needs list_needs(const struct rf_scored_rule *scored, const int64_t *used)
{
	const rf_sample *sample = scored->sample;
	size_t length = rf_sample_length(sample);
	struct needs needs = { g_new(struct need,
				     length * (rf_scored_rule_rests_on_guesses(scored) ? GUESS_PARTS : 1)) };
	int64_t weight = admitted_weight(scored);
	for (size_t i = 0; i < length; i++) {
		const struct rf_sampled_request *request = &sample->requests[i];
		if (sample->explained && sample->explained[request->index])
			continue;
		struct need *first = needs.entries + needs.count;
		needs.count += needs_of(scored, request, used[i], first);
		first->errors *= request->refused ? 1 : weight;
	}
	return needs;
}

/* Returns the size that makes fewest errors, among `least` + k * 2^`shift` for k up to BINS. */
static struct need best_threshold(struct needs needs, int64_t least, int shift)
{
	int64_t changes[BINS + 1] = { 0 }, errors = 0;
	for (const struct need *need = needs.entries; need < needs.entries + needs.count; need++) {
		bool passes = need->size <= least;
		errors += MAX(passes ? need->errors : -need->errors, 0);
		int64_t bin = passes ? BINS : (need->size - least - 1) >> shift;
		changes[MIN(bin, BINS)] += need->errors;
	}
	struct need best = { least, errors };
	for (int64_t bin = 0; bin < BINS; bin++) {
		errors += changes[bin];
		if (errors < best.errors)
			best = (struct need){ least + ((bin + 1) << shift), errors };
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

/* The largest size that divides the requests as `size` does. */
static int64_t largest_alike(struct needs needs, int64_t size)
{
	int64_t next = 2 * size;
	for (size_t i = 0; i < needs.count; i++)
		next = needs.entries[i].size > size ? MIN(next, needs.entries[i].size) : next;
	return next - 1;
}

/*
 * Refusals of unknown cost do not bound the size. Admitted requests come about as near to it as the fullest of them
 * come to each other.
 */
static int64_t largest_likely(struct needs needs, int64_t size)
{
	int64_t fullest[FULLEST] = { 0 };
	for (const struct need *need = needs.entries; need < needs.entries + needs.count; need++) {
		if (need->errors > 0 || need->size > size || need->size <= fullest[0])
			continue;
		size_t place = 0;
		for (; place + 1 < FULLEST && fullest[place + 1] < need->size; place++)
			fullest[place] = fullest[place + 1];
		fullest[place] = need->size;
	}
	return size + MIN(size - fullest[0], size / 10);
}

/* Narrows the search down to the best size, and then takes the roundest that the log cannot tell from it. */
static struct need best_size(const struct rf_scored_rule *scored, const int64_t *used)
{
	struct needs needs = list_needs(scored, used);
	int64_t most_admitted = 1;
	for (size_t i = 0; i < needs.count; i++)
		most_admitted = needs.entries[i].errors > 0 ? most_admitted : MAX(most_admitted, needs.entries[i].size);
	int shift = 0;
	while (most_admitted >> shift >= BINS)
		shift++;
	struct need best = best_threshold(needs, 1, shift);
	while (shift > 0) {
		int64_t least = MAX(best.size - (INT64_C(1) << shift), 1);
		shift = MAX(shift - 9, 0); /* two bins, split into BINS */
		best = best_threshold(needs, least, shift);
	}
	best.size = roundest_between(
		best.size,
		(rf_scored_rule_rests_on_guesses(scored) ? largest_likely : largest_alike)(needs, best.size));
	g_free(needs.entries);
	return best;
}

/* Follows the log with the largest size that the algorithm takes. It rejects a huge burst at a slow rate. */
static bool follow_unbounded(struct rf_scored_rule scored, int64_t *used)
{
	int64_t *size = size_of_rule(&scored.rule);
	for (*size = LARGEST_SIZE; *size >= LARGEST_SIZE / 1000; *size /= 100)
		if (rf_scored_rule_follow_log(&scored, used))
			return true;
	return false;
}

void rf_scored_rule_fit_size(struct rf_scored_rule *scored)
{
	g_autofree int64_t *used = g_new0(int64_t, rf_sample_length(scored->sample));
	scored->errors = INT64_MAX;
	if (!follow_unbounded(*scored, used))
		return;
	struct need best = best_size(scored, used);
	*size_of_rule(&scored->rule) = best.size - scored->rule.algorithm->burst_offset;
	scored->errors = best.errors;
}

void rf_scored_rule_replay(struct rf_scored_rule *scored)
{
	if (scored->errors == INT64_MAX || explains_only_some(scored))
		return;
	scored->errors = replay_sample(scored, NULL);
	int64_t size = *size_of_rule(&scored->rule);
	for (int64_t neighbour = size - 1; size < RF_SMALL_SIZE && neighbour <= size + 1; neighbour += 2) {
		struct rf_scored_rule other = *scored;
		*size_of_rule(&other.rule) = neighbour;
		other.errors = replay_sample(&other, NULL);
		if (other.errors < scored->errors)
			*scored = other;
	}
}

void rf_scored_rule_judge(const struct rf_scored_rule *scored, uint8_t *errors)
{
	const rf_sample *sample = scored->sample;
	g_autofree int64_t *used = g_new0(int64_t, rf_sample_length(sample));
	follow_unbounded(*scored, used);
	int64_t size = rf_rule_capacity(&scored->rule);
	for (size_t i = 0; i < rf_sample_length(sample); i++) {
		struct need needs[GUESS_PARTS];
		int64_t sum = 0;
		for (size_t count = needs_of(scored, &sample->requests[i], used[i], needs); count-- > 0;)
			sum += MAX(needs[count].size <= size ? needs[count].errors : -needs[count].errors, 0);
		errors[sample->requests[i].index] = (uint8_t)sum;
	}
}
