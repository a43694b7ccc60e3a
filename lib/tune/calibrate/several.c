/*
 * Finds limits that hold at once, such as one on requests and one on tokens. A limit that is charged with the requests
 * that the log admitted does not depend on the others, so each is fitted alone, to the refusals that the others leave.
 */
#include "tune/calibrate/sample.h"

/* A limit belongs in a set if it puts right this many verdicts, and one in so many of those that were wrong. */
#define LEAST_GAIN 10
#define LEAST_GAIN_ONE_IN 3

/* By index, how wrong the set is about each request without its rule number `left_out`. Free it with g_free(). */
static uint8_t *judge(const struct rf_rule_set *set, size_t left_out)
{
	const rf_sample *sample = set->rules[0].sample;
	size_t length = rf_sample_length(sample);
	uint8_t *errors = g_new0(uint8_t, length);
	g_autofree uint8_t *own = g_new0(uint8_t, length);
	for (size_t i = 0; i < length; i++)
		errors[sample->requests[i].index] = sample->requests[i].refused ? RF_WRONG_VERDICT : 0;
	for (size_t rule = 0; rule < set->count; rule++) {
		if (rule == left_out)
			continue;
		rf_scored_rule_judge(&set->rules[rule], own);
		for (size_t i = 0; i < length; i++) {
			int64_t at = sample->requests[i].index;
			errors[at] = sample->requests[i].refused ? MIN(errors[at], own[at]) : MAX(errors[at], own[at]);
		}
	}
	return errors;
}

static int64_t wrong_verdicts(const struct rf_rule_set *set, size_t left_out)
{
	g_autofree uint8_t *errors = judge(set, left_out);
	int64_t wrong = 0;
	for (size_t i = 0; i < rf_sample_length(set->rules[0].sample); i++)
		wrong += errors[i] == RF_WRONG_VERDICT;
	return wrong;
}

int64_t rf_rule_set_errors_bp(const struct rf_rule_set *set)
{
	const rf_sample *sample = set->rules[0].sample;
	g_autofree uint8_t *errors = judge(set, SIZE_MAX);
	int64_t sum = 0, refused = 0;
	for (size_t i = 0; i < rf_sample_length(sample); i++) {
		sum += errors[i];
		refused += sample->requests[i].refused;
	}
	return sum * RF_FULL_BP / RF_WRONG_VERDICT / MAX(refused, 1);
}

struct search {
	const rf_sample *samples[2]; /* the second may be NULL */
	unsigned threads;
};

/* The units that count nothing which the set's other rules count. */
static unsigned free_units(const struct rf_rule_set *set, size_t left_out, const struct search *search)
{
	const unsigned sums = RF_UNIT_BIT(RF_UNIT_LOGGED) | RF_UNIT_BIT(RF_UNIT_TOKENS);
	unsigned units = search->samples[0]->units;
	for (size_t rule = 0; rule < set->count; rule++) {
		unsigned bit = RF_UNIT_BIT(set->rules[rule].unit);
		if (rule != left_out)
			units &= bit & sums				? RF_UNIT_BIT(RF_UNIT_REQUESTS)
				 : bit == RF_UNIT_BIT(RF_UNIT_REQUESTS) ? ~bit
									: ~(bit | sums);
	}
	return units;
}

/* Fits rule number `rule`, which may be a new one, beside the others. Returns false if there is none to fit. */
static bool fit_rule(struct rf_rule_set *set, size_t rule, const struct search *search)
{
	const rf_sample *sample = search->samples[0];
	g_autofree uint8_t *errors = judge(set, rule);
	g_autofree bool *explained = g_new0(bool, rf_sample_length(sample));
	int64_t few_errors = 0; /* with no more than these, the other keys are not tried */
	for (size_t i = 0; i < rf_sample_length(sample); i++) {
		int64_t at = sample->requests[i].index;
		explained[at] = sample->requests[i].refused && errors[at] < RF_WRONG_VERDICT / 2;
		few_errors += sample->requests[i].refused && errors[at] == RF_WRONG_VERDICT ? RF_WRONG_VERDICT / 4 : 0;
	}
	struct rf_scored_rule best = { .errors = INT64_MAX };
	for (size_t i = 0; i < (search->samples[1] ? 2 : 1) && best.errors > few_errors; i++) {
		rf_sample rest = *search->samples[i];
		rest.explained = explained;
		g_autoptr(GArray) fits = rf_sample_fit(&rest, free_units(set, rule, search), search->threads);
		if (fits->len == 0 || rf_best_scored_rule(fits).errors >= best.errors)
			continue;
		best = rf_best_scored_rule(fits);
		best.sample = search->samples[i];
	}
	if (best.errors == INT64_MAX)
		return false;
	set->rules[rule] = best;
	set->count = MAX(set->count, rule + 1);
	return true;
}

static bool is_gain(int64_t wrong_before, int64_t wrong_after)
{
	return wrong_before - wrong_after >= MAX(LEAST_GAIN, wrong_before / LEAST_GAIN_ONE_IN);
}

/*
 * A limit of about one request's size has no room for the largest likely cost at any time. That is no evidence, so a
 * refusal counts for a rule only if a good part of that cost had no room either.
 */
static bool needs_each_rule(const struct rf_rule_set *set)
{
	g_autofree uint8_t *with = judge(set, SIZE_MAX);
	for (size_t rule = 0; rule < set->count; rule++) {
		g_autofree uint8_t *without = judge(set, rule);
		int64_t before = 0, after = 0;
		for (size_t i = 0; i < rf_sample_length(set->rules[0].sample); i++) {
			before += without[i] == RF_WRONG_VERDICT;
			after += with[i] == RF_WRONG_VERDICT ||
				 (without[i] == RF_WRONG_VERDICT && with[i] >= RF_WRONG_VERDICT / 2);
		}
		if (!is_gain(before, after))
			return false;
	}
	return true;
}

static struct rf_rule_set grow(struct rf_scored_rule first, const struct search *search)
{
	struct rf_rule_set set = { .count = 1 };
	set.rules[0] = first;
	while (set.count < RF_MOST_FITTED_LIMITS && free_units(&set, SIZE_MAX, search)) {
		int64_t wrong = wrong_verdicts(&set, SIZE_MAX);
		struct rf_rule_set larger = set;
		if (wrong < LEAST_GAIN || !fit_rule(&larger, larger.count, search) ||
		    wrong - wrong_verdicts(&larger, SIZE_MAX) < LEAST_GAIN / 2)
			break;
		/* An earlier rule was fitted to all the refusals, and may lie between two limits. */
		for (size_t rule = 0; rule < larger.count; rule++)
			fit_rule(&larger, rule, search);
		if (!is_gain(wrong, wrong_verdicts(&larger, SIZE_MAX)) || !needs_each_rule(&larger))
			break;
		set = larger;
	}
	return set;
}

/* The best limit on requests that no admitted request exceeds by much. */
static struct rf_scored_rule fit_requests_alone(const rf_sample *sample, unsigned threads)
{
	g_autofree bool *none = g_new0(bool, rf_sample_length(sample));
	rf_sample partial = *sample;
	partial.explained = none;
	g_autoptr(GArray) fits = rf_sample_fit(&partial, RF_UNIT_BIT(RF_UNIT_REQUESTS), threads);
	struct rf_scored_rule best = rf_best_scored_rule(fits);
	best.sample = sample;
	return best;
}

struct rf_rule_set rf_sample_fit_several(struct rf_scored_rule first, const rf_sample *other_keys, unsigned threads)
{
	struct search search = { { first.sample, other_keys }, threads };
	struct rf_rule_set set = grow(first, &search);
	if (first.sample->units == RF_UNIT_BIT(RF_UNIT_REQUESTS) || wrong_verdicts(&set, SIZE_MAX) < LEAST_GAIN)
		return set;
	/* The best single limit may resemble neither of two, and hide the refusals that show them. */
	struct rf_rule_set other = grow(fit_requests_alone(first.sample, threads), &search);
	return rf_rule_set_errors_bp(&other) < rf_rule_set_errors_bp(&set) / 3 * 2 ? other : set;
}
