/* Lists the algorithms, checks a rule's numbers, and implements the operations that are common to all limiters. */
#include "limiter/limiter.h"

#include <string.h>

/* No wait is looked for beyond this: over 30,000 years. */
#define LONGEST_WAIT_US (INT64_C(1) << 60)

const struct rf_algorithm *const rf_algorithms[] = {
#define X(id) &rf_##id,
	RF_ALGORITHMS(X)
#undef X
		NULL,
};

const struct rf_algorithm *rf_algorithm_find(const char *name, GError **error)
{
	const char *names[G_N_ELEMENTS(rf_algorithms)] = { NULL };
	for (size_t i = 0; rf_algorithms[i]; i++) {
		names[i] = rf_algorithms[i]->name;
		if (strcmp(name, names[i]) == 0)
			return rf_algorithms[i];
	}
	const char *nearest = rf_nearest_name(name, names);
	g_autofree char *all = g_strjoinv(", ", (char **)names);
	if (nearest)
		rf_fail(error, "unknown algorithm '%s' (did you mean '%s'? There are %s)", name, nearest, all);
	else
		rf_fail(error, "unknown algorithm '%s' (try one of %s)", name, all);
	return NULL;
}

struct rf_rule rf_rule_of(const struct rf_algorithm *algorithm)
{
	return (struct rf_rule){ .algorithm = algorithm, .count_refused = algorithm->counts_refused };
}

bool rf_rule_refine(struct rf_rule *rule, int decimals)
{
	int64_t *numbers[] = { &rule->rate.count, &rule->burst, &rule->max };
	bool fits = true;
	for (size_t i = 0; decimals > rule->decimals && i < G_N_ELEMENTS(numbers); i++) {
		if (!rf_add_zeros(numbers[i], decimals - rule->decimals) || *numbers[i] > RF_MOST_FINE_COUNT) {
			*numbers[i] = RF_MOST_FINE_COUNT;
			fits = false;
		}
	}
	rule->decimals = MAX(rule->decimals, decimals);
	return fits;
}

struct rf_rule rf_rule_with_decimals(struct rf_rule rule, int decimals)
{
	rf_rule_refine(&rule, decimals);
	int64_t step = rf_power_of_ten(rule.decimals - decimals);
	rule.rate.count = rf_ceil_div(rule.rate.count, step);
	rule.burst = rf_ceil_div(rule.burst, step);
	rule.max = rf_ceil_div(rule.max, step);
	rule.decimals = decimals;
	return rule;
}

struct rf_rule rf_rule_simplified(struct rf_rule rule)
{
	for (; rule.decimals > 0 && rule.rate.count % 10 == 0 && rule.burst % 10 == 0 && rule.max % 10 == 0;
	     rule.decimals--) {
		rule.rate.count /= 10;
		rule.burst /= 10;
		rule.max /= 10;
	}
	return rule;
}

static bool check_count(const struct rf_rule *rule, const char *name, int64_t count, int64_t least, GError **error)
{
	int64_t most = rule->decimals ? RF_MOST_FINE_COUNT : RF_MOST_COUNT;
	if (count < least)
		return rf_fail(error, "%s must be at least %s", name,
			       rf_exact_decimal_words(least, rule->decimals).text);
	if (count > most)
		return rf_fail(error, "%s is too large (the most is %s)", name,
			       rf_exact_decimal_words(most, rule->decimals).text);
	return true;
}

static bool check_rate(const struct rf_rule *rule, GError **error)
{
	if (rule->rate.period_us < 1 || rule->rate.period_us > RF_MOST_PERIOD_US)
		return rf_fail(error, "the rate's period must be from a microsecond to ten years");
	return check_count(rule, "the rate", rule->rate.count, 1, error);
}

static bool check_rule(const struct rf_rule *rule, GError **error)
{
	unsigned takes = rule->algorithm->takes;
	if (rule->ban_us < 0 || rule->ban_us > RF_MOST_PERIOD_US)
		return rf_fail(error, "a ban lasts ten years at most");
	if (rule->decimals && rule->algorithm->counts_whole)
		return rf_fail(error, "%s counts only whole numbers, and this cost has decimals (try token-bucket)",
			       rule->algorithm->name);
	return (!(takes & RF_TAKES_RATE) || check_rate(rule, error)) &&
	       (!(takes & RF_TAKES_BURST) ||
		check_count(rule, "burst", rule->burst, 1 - rule->algorithm->burst_offset, error)) &&
	       (!(takes & RF_TAKES_MAX) || check_count(rule, "max", rule->max, 1, error));
}

bool rf_limiter_init(struct rf_limiter *limiter, const struct rf_rule *rule, const rf_zone *zone, GError **error)
{
	*limiter = (struct rf_limiter){
		.rule = *rule,
		.zone = zone,
		.state_bytes = rule->algorithm->state_bytes + (rule->ban_us ? sizeof(int64_t) : 0),
		.needs_finish = rule->on_completion || rule->algorithm->finish,
	};
	g_assert(limiter->state_bytes <= RF_STATE_WORDS * sizeof(int64_t));
	return check_rule(rule, error) && rule->algorithm->prepare(limiter, error);
}

void rf_limiter_finish(const struct rf_limiter *limiter, void *state, int64_t now_us, int64_t cost)
{
	const struct rf_algorithm *algorithm = limiter->rule.algorithm;
	if (algorithm->finish)
		algorithm->finish(limiter, state, cost);
	else if (limiter->rule.on_completion)
		algorithm->commit(limiter, state, now_us, cost, true);
}

/* Without new requests a budget only recovers, so the verdict changes once and bisection can find that moment. */
static int64_t bisect_wait_us(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct rf_algorithm *algorithm = limiter->rule.algorithm;
	int64_t refused_us = 0, admitted_us = limiter->rule.rate.period_us;
	while (!rf_admits(algorithm->peek(limiter, state, now_us + admitted_us, cost))) {
		if (admitted_us > LONGEST_WAIT_US)
			return RF_NEVER;
		refused_us = admitted_us;
		admitted_us *= 2;
	}
	while (admitted_us - refused_us > 1) {
		int64_t middle_us = refused_us + (admitted_us - refused_us) / 2;
		if (rf_admits(algorithm->peek(limiter, state, now_us + middle_us, cost)))
			admitted_us = middle_us;
		else
			refused_us = middle_us;
	}
	return admitted_us;
}

int64_t rf_limiter_retry_after(const struct rf_limiter *limiter, const void *state, int64_t now_us, int64_t cost)
{
	const struct rf_algorithm *algorithm = limiter->rule.algorithm;
	cost = rf_rule_needed(&limiter->rule, cost);
	if (cost > limiter->most_cost)
		return RF_NEVER;
	int64_t ban_left_us = rf_is_banned(limiter, state, now_us) ? *rf_ban_end_us(limiter, state) - now_us : 0;
	if (rf_admits(algorithm->peek(limiter, state, now_us, cost)))
		return ban_left_us;
	int64_t wait_us =
		(algorithm->retry_after ? algorithm->retry_after : bisect_wait_us)(limiter, state, now_us, cost);
	return MAX(wait_us, ban_left_us);
}

int64_t rf_limiter_remaining(const struct rf_limiter *limiter, const void *state, int64_t now_us)
{
	return (limiter->capacity - rf_limiter_peek(limiter, state, now_us, 0).used) / limiter->ticks_per_cost;
}

void rf_limiter_reset(const struct rf_limiter *limiter, void *state)
{
	if (limiter->rule.algorithm->release)
		limiter->rule.algorithm->release(state);
	memset(state, 0, limiter->state_bytes);
}

void rf_limiter_copy(const struct rf_limiter *limiter, void *to, const void *from)
{
	const struct rf_algorithm *algorithm = limiter->rule.algorithm;
	size_t copied = algorithm->copy ? algorithm->state_bytes : 0;
	if (algorithm->copy)
		algorithm->copy(to, from);
	memcpy((char *)to + copied, (const char *)from + copied, limiter->state_bytes - copied);
}

int64_t rf_limiter_allowance(const struct rf_limiter *limiter, int64_t span_us)
{
	rf_int128 allowance = limiter->rule.algorithm->allowance(limiter, span_us);
	return allowance > INT64_MAX ? INT64_MAX : (int64_t)allowance;
}

int64_t rf_rule_allowance(const struct rf_rule *rule, int64_t span_us)
{
	struct rf_limiter limiter;
	if (!rf_limiter_init(&limiter, rule, NULL, NULL))
		return RF_ABSENT;
	return rf_rule_caps_concurrency(rule) ? rule->max : rf_limiter_allowance(&limiter, span_us);
}

bool rf_rule_holds(const struct rf_rule *rule)
{
	struct rf_limiter limiter;
	return rf_limiter_init(&limiter, rule, NULL, NULL) && limiter.holds;
}
