/* Finds the misses that a policy adds to those of its baseline, or makes worse. Both have the same targets. */
#include "tune/check/internal.h"

static bool has_higher_share(const rf_outcome *outcome, const struct rf_caller_outcome *counts,
			     const struct rf_caller_outcome *than)
{
	struct rf_share share = rf_judged_share(outcome, counts);
	return rf_exceeds(share.parts, rf_judged_share(outcome, than), share.whole);
}

static guint hash_window(const void *data)
{
	const struct rf_failing_window *window = data;
	return g_int64_hash(&window->counts.worst_begin_us) + window->caller;
}

static gboolean is_same_window(const void *a, const void *b)
{
	const struct rf_failing_window *first = a, *second = b;
	return first->caller == second->caller && first->counts.worst_begin_us == second->counts.worst_begin_us;
}

/* A caller that changes tier can fail twice in one window. This set has the worse, with the refusals of both. */
static GHashTable *whole_windows(const rf_outcome *outcome)
{
	GHashTable *windows = g_hash_table_new_full(hash_window, is_same_window, g_free, NULL);
	for (guint i = 0; outcome && i < outcome->failing_windows->len; i++) {
		struct rf_failing_window part = g_array_index(outcome->failing_windows, struct rf_failing_window, i);
		struct rf_failing_window *whole = g_hash_table_lookup(windows, &part);
		if (!whole) {
			g_hash_table_add(windows, g_memdup2(&part, sizeof(part)));
			continue;
		}
		int64_t refused = whole->counts.refused_requests + part.counts.refused_requests;
		if (has_higher_share(outcome, &part.counts, &whole->counts))
			*whole = part;
		whole->counts.refused_requests = refused;
	}
	return windows;
}

/* The same refusals are no worse for being judged among fewer requests, as when a limit is narrowed to a route. */
static bool is_worse_window(const rf_outcome *outcome, const struct rf_caller_outcome *old,
			    const struct rf_caller_outcome *new)
{
	return new->refused_requests > old->refused_requests ||
	       (new->refused_requests < old->refused_requests &&has_higher_share(outcome, new, old));
}

static void keep_worst(GHashTable *worse, const rf_outcome *outcome, struct rf_failing_window *window)
{
	const struct rf_failing_window *worst = g_hash_table_lookup(worse, GUINT_TO_POINTER(window->caller));
	if (!worst || has_higher_share(outcome, &window->counts, &worst->counts))
		g_hash_table_insert(worse, GUINT_TO_POINTER(window->caller), window);
}

/* The array is by caller, so the search goes on from `*first`. */
static int64_t refused_on_other_routes(const rf_outcome *before, const struct rf_failing_window *window,
				       const rf_limit *limit, const GArray *route_pairs, guint *first)
{
	const struct rf_failing_window *old = (const struct rf_failing_window *)(void *)before->failing_limits->data;
	while (*first < before->failing_limits->len && old[*first].caller < window->caller)
		++*first;
	int64_t refused = 0;
	for (guint i = *first; i < before->failing_limits->len && old[i].caller == window->caller; i++) {
		const rf_limit *other = before->limits[old[i].counts.limit].limit;
		if (is_same_window(&old[i], window) && other && !rf_limits_share_requests(other, limit, route_pairs))
			refused += old[i].counts.refused_requests;
	}
	return refused;
}

/* Relief on one route does not make up for harm on another. */
static void add_worse_limits(GHashTable *worse, const rf_outcome *before, const rf_outcome *after,
			     GHashTable *old_windows, const GArray *route_pairs)
{
	for (guint i = 0, first = 0; i < after->failing_limits->len; i++) {
		struct rf_failing_window *window = &g_array_index(after->failing_limits, struct rf_failing_window, i);
		const struct rf_failing_window *old = g_hash_table_lookup(old_windows, window);
		const rf_limit *limit = after->limits[window->counts.limit].limit;
		if (old && limit &&
		    window->counts.refused_requests >
			    old->counts.refused_requests -
				    refused_on_other_routes(before, window, limit, route_pairs, &first))
			keep_worst(worse, after, window);
	}
}

GHashTable *rf_worse_windows(const rf_outcome *before, const rf_outcome *after, const GArray *route_pairs)
{
	GHashTable *worse = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) old_windows = whole_windows(before);
	g_autoptr(GHashTable) new_windows = before ? whole_windows(after) : NULL;
	if (before)
		add_worse_limits(worse, before, after, old_windows, route_pairs);
	for (guint i = 0; i < after->failing_windows->len; i++) {
		struct rf_failing_window *window = &g_array_index(after->failing_windows, struct rf_failing_window, i);
		const struct rf_failing_window *old = g_hash_table_lookup(old_windows, window),
					       *new = old ? g_hash_table_lookup(new_windows, window) : NULL,
					       *of_limit = g_hash_table_lookup(worse, GUINT_TO_POINTER(window->caller));
		/* The limit that got worse is named, though another may refuse a higher share. */
		if (of_limit && is_same_window(of_limit, window))
			continue;
		if (!old || is_worse_window(after, &old->counts, &new->counts))
			keep_worst(worse, after, window);
	}
	return worse;
}

/* The baseline's name for a tier. A tier that keeps its place under a new name is the same tier. */
static const char *tier_before(const rf_policy *before, const rf_policy *after, const char *tier)
{
	if (!tier || rf_policy_tier(before, tier))
		return tier;
	int index = rf_policy_tier_index(after, tier);
	const char *old = index < (int)before->tiers->len ? rf_policy_tier_name(before, index) : NULL;
	return old && !rf_policy_tier(after, old) ? old : tier;
}

static const rf_limit *limit_before(const rf_policy *before, const rf_policy *after, const struct rf_score *score)
{
	const rf_tier *old_tier = rf_policy_tier(before, tier_before(before, after, score->tier));
	if (!old_tier)
		return NULL;
	g_autoptr(GPtrArray) old = rf_policy_limits(before, old_tier, NULL);
	g_autoptr(GPtrArray) new = rf_policy_limits(after, rf_policy_tier(after, score->tier), NULL);
	return rf_limit_replaced(score->limit->limit, old, new);
}

static const struct rf_score *shared_quota_before(const rf_scorecard *before, const struct rf_score *score)
{
	for (guint i = 0; i < before->scores->len; i++) {
		const struct rf_score *old = rf_score_at(before, i);
		if (old->shortfall && !old->tier && old->limit->layer == score->limit->layer &&
		    rf_limits_share_unit(old->shortfall->limit, score->shortfall->limit) &&
		    rf_limits_share_routes(old->shortfall->limit, score->shortfall->limit))
			return old;
	}
	return NULL;
}

static const struct rf_score *score_before(const rf_scorecard *before, const rf_policy *after,
					   const struct rf_score *score)
{
	const char *tier = tier_before(before->outcome->policy, after, score->tier);
	if (score->shortfall && !tier)
		return shared_quota_before(before, score);
	bool has_limit = score->limit && score->limit->limit;
	const rf_limit *limit = has_limit ? limit_before(before->outcome->policy, after, score) : NULL;
	for (guint i = 0; (limit || !has_limit) && i < before->scores->len; i++) {
		const struct rf_score *old = rf_score_at(before, i);
		if (old->target == score->target && g_strcmp0(old->tier, tier) == 0 &&
		    (!old->limit || old->limit->limit == limit))
			return old;
	}
	return NULL;
}

static bool is_higher(struct rf_value value, struct rf_value than)
{
	return value.type == RF_SHARE ? rf_exceeds(value.share.parts, than.share, value.share.whole)
				      : value.integer > than.integer;
}

static bool is_tighter(const rf_limit *limit, const rf_limit *than)
{
	static const int64_t spans_us[] = { 1, RF_SECOND_US, RF_MINUTE_US, RF_HOUR_US, RF_DAY_US, 31 * RF_DAY_US };
	for (size_t i = 0; i < G_N_ELEMENTS(spans_us); i++)
		if (rf_rule_allowance(&limit->rule, spans_us[i]) < rf_rule_allowance(&than->rule, spans_us[i]))
			return true;
	return false;
}

static bool is_worse_miss(const struct rf_score *old, const struct rf_score *new)
{
	if (!old || !rf_score_fails(old))
		return true;
	if (new->grade == RF_GRADE_UNMEASURED)
		return old->grade != RF_GRADE_UNMEASURED || new->count > old->count;
	if (old->grade == RF_GRADE_UNMEASURED)
		return false;
	/* A percentile also drifts when a limit is raised, or a caller leaves the tier. */
	if (new->target == RF_TARGET_UTILIZATION_P95 &&new->limit->limit &&
	    !is_tighter(new->limit->limit, old->limit->limit))
		return false;
	if (new->target == RF_TARGET_UTILIZATION_FLOOR)
		return is_higher(old->value, new->value);
	/* A percentile of waits is rounded, so the exact count of late requests settles a tie. */
	return is_higher(new->value, old->value) || (!is_higher(old->value, new->value) && new->count > old->count);
}

static const struct rf_score *rejection_score(const rf_scorecard *card, int tier)
{
	const struct rf_score *score = rf_score_at(card, 0);
	while (score->target != RF_TARGET_REJECTION || tier-- > 0)
		score++;
	return score;
}

static void add_callers(GArray *regressions, const rf_scorecard *before, const rf_scorecard *after,
			const GArray *route_pairs)
{
	rf_trace *trace = after->outcome->input->trace;
	g_autoptr(GHashTable) worse = rf_worse_windows(before->outcome, after->outcome, route_pairs);
	const uint32_t *order = g_hash_table_size(worse) ? rf_trace_busiest_first(trace) : NULL;
	for (uint32_t rank = 0; order && rank < rf_trace_summary(trace)->caller_count; rank++) {
		const struct rf_failing_window *window = g_hash_table_lookup(worse, GUINT_TO_POINTER(order[rank]));
		if (!window)
			continue;
		struct rf_regression regression = { rejection_score(after, window->counts.worst_tier), NULL, window };
		g_array_append_val(regressions, regression);
	}
}

GArray *rf_find_regressions(const rf_scorecard *before, const rf_scorecard *after, const GArray *route_pairs)
{
	GArray *regressions = g_array_new(false, false, sizeof(struct rf_regression));
	if (!after->tolerates_failing)
		add_callers(regressions, before, after, route_pairs);
	for (guint i = 0; i < after->scores->len; i++) {
		const struct rf_score *score = rf_score_at(after, i);
		if (!rf_score_fails(score) || score->target == RF_TARGET_REJECTION)
			continue;
		struct rf_regression regression = { score, score_before(before, after->outcome->policy, score) };
		if (is_worse_miss(regression.before, score))
			g_array_append_val(regressions, regression);
	}
	return regressions;
}

bool rf_check_has_regressed(const rf_check_result *check, const struct rf_score *score)
{
	for (guint i = 0; check->regressions && i < check->regressions->len; i++)
		if (g_array_index(check->regressions, struct rf_regression, i).score == score)
			return true;
	return false;
}
