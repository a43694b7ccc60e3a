/*
 * Plans a step-down from the baseline to the checked policy, and finds who is first hit at each step. A step is the
 * checked policy with its lowered numbers part of the way down.
 */
#include "base/round_numbers.h"
#include "tune/check/internal.h"

/* Step `number` of `count`, from 1. */
struct position {
	int64_t number, count;
};

/* The largest of 1, 5, 10, 50 and so on that is at most `most`; at least 1. */
static int64_t round_unit(int64_t most)
{
	int64_t unit = 1;
	while (unit <= most / 10)
		unit *= 10;
	return unit <= most / 5 ? unit * 5 : unit;
}

/* Steps through the round numbers if there are enough of them, and else through multiples of a round unit. */
static int64_t number_at(int64_t from, int64_t to, struct position at)
{
	int64_t left = at.count - at.number;
	if (from <= to || !left)
		return to;
	int to_rank = rf_round_rank(to + 1) - 1, ranks = rf_round_rank(from) - to_rank;
	if (ranks >= at.count)
		return rf_round_at(to_rank + (int)((ranks * left + at.count / 2) / at.count));
	int64_t unit = round_unit((from - to) / at.count);
	int64_t exact = to + (from - to) * left / at.count;
	return CLAMP((exact + unit / 2) / unit * unit, to, from);
}

/* A number that the baseline lacks comes down from a multiple of itself. */
static int64_t new_number_at(int64_t to, struct position at)
{
	return MIN(to * (at.count - at.number + 1), RF_MOST_COUNT);
}

/* The rule keeps its algorithm and its period, and its numbers stay whole, so its gateway can still say it. */
static struct rf_rule rule_at(const struct rf_rule *old, struct rf_rule rule, struct position at)
{
	if (rf_rule_caps_concurrency(&rule)) {
		rule.max = old ? number_at(old->max, rule.max, at) : new_number_at(rule.max, at);
		return rule;
	}
	if (!old) {
		rule.rate.count = new_number_at(rule.rate.count, at);
		rule.burst = rf_rule_has_burst(&rule) ? new_number_at(rule.burst, at) : rule.burst;
		return rule;
	}
	bool holds_a_period = rule.burst >= rule.rate.count;
	rf_int128 old_count = (rf_int128)old->rate.count * rule.rate.period_us / old->rate.period_us;
	rule.rate.count = number_at((int64_t)MIN(old_count, RF_MOST_COUNT), rule.rate.count, at);
	if (!rf_rule_has_burst(&rule))
		return rule;
	int64_t old_burst = rf_rule_capacity(old) - rule.algorithm->burst_offset;
	rule.burst = number_at(old_burst, rule.burst, at);
	if (old->algorithm == rule.algorithm && rule.algorithm->takes & RF_TAKES_DELAY && old->delay != RF_NODELAY)
		rule.delay = number_at(old->delay, rule.delay, at);
	/* Some buckets take no burst below their rate's count. */
	if (holds_a_period && old_burst >= old_count)
		rule.burst = MAX(rule.burst, rule.rate.count);
	return rule;
}

/* Raises `own`, which are some of the limits `after`, towards those that they replace. */
static void raise_limits(GPtrArray *own, const GPtrArray *before, const GPtrArray *after, const GPtrArray *checked,
			 struct position at)
{
	for (guint i = 0; i < own->len; i++) {
		const rf_limit *limit = checked->pdata[i], *old = rf_limit_replaced(limit, before, after);
		bool is_comparable = old && g_strcmp0(old->cost_name, limit->cost_name) == 0;
		struct rf_rule old_rule =
			rf_rule_with_decimals((is_comparable ? old : limit)->rule, limit->rule.decimals);
		struct rf_rule rule = rule_at(is_comparable ? &old_rule : NULL, limit->rule, at);
		bool is_raised = rule.rate.count > limit->rule.rate.count || rule.burst > limit->rule.burst ||
				 rule.max > limit->rule.max || rule.delay > limit->rule.delay;
		if (!is_raised || !rf_limiter_init(&(struct rf_limiter){ 0 }, &rule, NULL, NULL))
			continue;
		rf_limit *raised = own->pdata[i];
		rf_limit_resize(raised, &rule);
		g_clear_pointer(&raised->comment, g_free); /* it may give reasons for the plan's numbers */
	}
}

/* The limits of a tier, or of a caller with an override. A tier that the policy lacks is its default tier. */
static GPtrArray *limits_of(const rf_policy *policy, const char *name, bool is_override)
{
	const rf_assignment *assignment = is_override ? rf_policy_assignment(policy, name) : NULL;
	const char *tier_name = !is_override ? name : assignment ? assignment->tier : NULL;
	const rf_tier *tier = tier_name ? rf_policy_tier(policy, tier_name) : NULL;
	return rf_policy_limits(policy, tier ? tier : rf_policy_tier(policy, policy->default_tier),
				is_override ? rf_policy_override(policy, name) : NULL);
}

static void raise_tiers(const struct rf_check_request *request, GPtrArray *tiers, bool are_overrides,
			struct position at)
{
	const GPtrArray *checked = are_overrides ? request->policy->overrides : request->policy->tiers;
	for (guint i = 0; i < tiers->len; i++) {
		rf_tier *tier = tiers->pdata[i];
		g_autoptr(GPtrArray) before = limits_of(request->baseline, tier->name, are_overrides);
		g_autoptr(GPtrArray) after = limits_of(request->policy, tier->name, are_overrides);
		raise_limits(tier->limits, before, after, ((const rf_tier *)checked->pdata[i])->limits, at);
	}
}

static rf_policy *policy_at(const struct rf_check_request *request, struct position at)
{
	const rf_policy *policy = request->policy;
	rf_policy *step = rf_policy_copy(policy);
	g_autoptr(GPtrArray) before = limits_of(request->baseline, request->baseline->default_tier, false);
	g_autoptr(GPtrArray) after = limits_of(policy, policy->default_tier, false);
	raise_limits(step->limits, before, after, policy->limits, at);
	raise_tiers(request, step->tiers, false, at);
	raise_tiers(request, step->overrides, true, at);
	return step;
}

static void clear_step(void *data)
{
	struct rf_policy_step *step = data;
	rf_policy_free(step->policy);
	g_array_unref(step->changes);
	g_clear_pointer(&step->first_hit, g_array_unref);
	g_clear_pointer(&step->first_failing, g_array_unref);
}

GArray *rf_plan_steps(const struct rf_check_request *request, GError **error)
{
	g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct rf_policy_step));
	g_array_set_clear_func(steps, clear_step);
	const rf_policy *previous = request->baseline;
	for (struct position at = { 1, request->step_count }; at.number <= at.count; at.number++) {
		struct rf_policy_step step = { .policy = policy_at(request, at) };
		step.changes = rf_policy_diff(previous, step.policy);
		if (!step.changes->len && (steps->len || at.number < at.count)) {
			clear_step(&step);
			continue;
		}
		g_array_append_val(steps, step);
		if (!rf_policy_check(step.policy, error)) {
			g_prefix_error(error, "step %u is no valid policy: ", steps->len);
			return NULL;
		}
		previous = step.policy;
	}
	for (guint i = 0; i + 1 < steps->len; i++) {
		rf_policy *policy = g_array_index(steps, struct rf_policy_step, i).policy;
		g_free(policy->comment);
		policy->comment = g_strdup_printf("Step %u of %u of a step-down, by ratefit check.", i + 1, steps->len);
	}
	return g_steal_pointer(&steps);
}

/* `first_steps` has each caller's number of a step, or 0 so far. */
static void add_if_first(GArray *callers, const struct rf_hurt_caller *hurt, uint8_t *first_steps, guint number)
{
	if (first_steps[hurt->caller])
		return;
	first_steps[hurt->caller] = (uint8_t)number;
	g_array_append_vals(callers, hurt, 1);
}

void rf_check_compare_steps(rf_check_result *check)
{
	const rf_outcome *before = check->baseline_card->outcome;
	uint32_t caller_count = rf_trace_summary(before->input->trace)->caller_count;
	g_autofree uint8_t *hit_at = g_malloc0(caller_count), *failing_at = g_malloc0(caller_count);
	for (guint number = 1; number <= check->steps->len; number++) {
		struct rf_policy_step *step = &g_array_index(check->steps, struct rf_policy_step, number - 1);
		step->first_hit = g_array_new(false, false, sizeof(struct rf_hurt_caller));
		step->first_failing = g_array_new(false, false, sizeof(struct rf_hurt_caller));
		g_autoptr(GArray) all = rf_find_hurt_callers(before, step->outcome, check->route_pairs);
		for (guint i = 0; i < all->len; i++) {
			const struct rf_hurt_caller *hurt = &g_array_index(all, struct rf_hurt_caller, i);
			add_if_first(step->first_hit, hurt, hit_at, number);
			if (hurt->window)
				add_if_first(step->first_failing, hurt, failing_at, number);
		}
	}
	for (guint i = 0; i < check->hurt->len; i++) {
		struct rf_hurt_caller *hurt = &g_array_index(check->hurt, struct rf_hurt_caller, i);
		hurt->first_step = hit_at[hurt->caller];
	}
}
