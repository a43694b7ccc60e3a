/*
 * Counts each team's requests in a replay, and finds whose use had filled a shared quota when it refused another team.
 */
#include "tune/shares/division.h"

/* Times are judged by tier, so they are a team's only if the tier is. */
static bool misses_times(const rf_scorecard *card, const struct rf_team *team)
{
	const rf_policy *policy = card->outcome->policy;
	int tier = rf_team_own_tier(policy, team);
	for (guint index = 0; tier >= 0 && index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (rf_target_is_time(score->target) && score->grade == RF_GRADE_MISSED &&
		    g_strcmp0(score->tier, rf_policy_tier_name(policy, tier)) == 0)
			return true;
	}
	return false;
}

struct rf_team_counts *rf_count_teams(const rf_teams *teams, const rf_scorecard *card)
{
	const rf_outcome *outcome = card->outcome;
	const struct rf_targets *targets = &outcome->policy->targets;
	struct rf_team_counts *counts = g_new0(struct rf_team_counts, teams->all->len);
	g_autofree struct rf_counts *judged = g_new0(struct rf_counts, teams->all->len);
	for (uint32_t caller = 0; caller < rf_trace_summary(teams->input->trace)->caller_count; caller++) {
		const struct rf_caller_outcome *own = rf_outcome_caller(outcome, caller);
		uint32_t team = teams->team_of[caller];
		counts[team].requests += own->requests;
		counts[team].refused_requests += own->refused_requests;
		counts[team].lost += own->lost;
		counts[team].callers_failing += rf_caller_fails(outcome, caller);
		if (outcome->excused[caller])
			continue;
		judged[team].callers++;
		judged[team].requests += own->requests;
		judged[team].lost += own->lost;
	}
	struct rf_share lost = rf_lost_bound(targets, outcome->has_clients);
	for (guint team = 0; team < teams->all->len; team++)
		counts[team].fails =
			counts[team].callers_failing > rf_callers_that_may_fail(targets, judged[team].callers) ||
			(rf_share_is_set(lost) && rf_exceeds(judged[team].lost, lost, judged[team].requests)) ||
			misses_times(card, rf_team_at(teams, team));
	for (guint index = 0; index < outcome->shortfalls->len; index++) {
		const struct rf_shortfall *shortfall = rf_shortfall_at(outcome->shortfalls, index);
		if (!rf_limit_is_per(shortfall->limit, "all") && rf_shortfall_fails(card, shortfall))
			counts[teams->team_of[shortfall->caller]].fails = true;
	}
	return counts;
}

bool rf_harms_a_team(const rf_teams *teams, const rf_scorecard *card, const struct rf_team_counts *before)
{
	g_autofree struct rf_team_counts *counts = rf_count_teams(teams, card);
	for (guint team = 0; team < teams->all->len; team++)
		if (counts[team].fails && (!before[team].fails || counts[team].lost > before[team].lost))
			return true;
	return false;
}

/*
 * What each team has used of each quota, kept in a limiter that never refuses. The replay is one partition, so only one
 * thread changes this.
 */
struct uses {
	const rf_teams *teams;
	const GArray *quotas;
	rf_meter *meter;
	struct rf_limiter *limiters; /* by quota */
	int64_t (*states)[RF_STATE_WORDS]; /* by quota, and then by team */
	int64_t *costs; /* by quota, of the present request */
};

/*
 * A fixed window holds what was used since it began. Any other limit holds what was used in the time that refills it.
 */
static bool init_limiter(struct rf_limiter *limiter, const struct rf_rule *quota, const rf_zone *zone, GError **error)
{
	bool is_fixed = quota->algorithm->family == RF_FAMILY_FIXED_WINDOW && quota->align != RF_ALIGN_FIRST_USE;
	struct rf_rule rule = rf_rule_of(is_fixed ? &rf_fixed_window : &rf_sliding_log);
	rf_int128 refill_us = rf_scale_up(quota->rate.period_us, rf_rule_capacity(quota), quota->rate.count);
	rule.rate =
		(struct rf_rate){ RF_MOST_COUNT, (int64_t)CLAMP(refill_us, quota->rate.period_us, RF_MOST_PERIOD_US) };
	rule.months = is_fixed ? quota->months : 0;
	rule.align = is_fixed ? quota->align : rule.align;
	return rf_limiter_init(limiter, &rule, zone, error);
}

/* The team that has used most for its weight. The refused team's use includes its request, and it wins a tie. */
static uint32_t heaviest_user(const struct uses *uses, guint quota, uint32_t refused, int64_t now_us)
{
	uint32_t count = uses->teams->all->len, heaviest = refused;
	rf_int128 most = -1;
	for (uint32_t step = 0; step < count; step++) {
		uint32_t team = (refused + step) % count;
		rf_int128 used =
			rf_limiter_peek(&uses->limiters[quota], uses->states[quota * count + team], now_us, 0).used;
		used += team == refused ? uses->costs[quota] : 0;
		if (used * rf_team_weight(rf_team_at(uses->teams, heaviest)) >
		    most * rf_team_weight(rf_team_at(uses->teams, team))) {
			heaviest = team;
			most = used;
		}
	}
	return heaviest;
}

static bool is_refused_by(const struct rf_decision *decision, const struct rf_shared_quota *quota)
{
	const rf_limit *limit = decision->limit;
	return decision->delay_us == RF_ABSENT && limit && rf_limit_is_per(limit, "all") &&
	       (decision->layer != RF_LAYER_LIMITS || limit->pinned) && rf_is_like_quota(quota, limit);
}

static void see_decision(const struct rf_visit *visit, const struct rf_decision *decision)
{
	const struct uses *uses = visit->context;
	uint32_t count = uses->teams->all->len, team = uses->teams->team_of[decision->caller];
	rf_meter_row(uses->meter, decision->block, (uint32_t)decision->row, uses->costs);
	for (guint index = 0; index < uses->quotas->len; index++) {
		const struct rf_shared_quota *quota = rf_shared_quota_at(uses->quotas, index);
		if (uses->costs[index] == RF_ABSENT)
			continue;
		bool is_charged = decision->delay_us != RF_ABSENT &&
				  (decision->layer == RF_LAYER_PROVIDER || (!quota->provider && !decision->provider));
		if (is_charged)
			rf_limiter_commit(&uses->limiters[index], uses->states[index * count + team], decision->time_us,
					  uses->costs[index], RF_ADMITTED);
		else if (is_refused_by(decision, quota))
			((int64_t *)visit->sums)[(index * count + team) * count +
						 heaviest_user(uses, index, team, decision->time_us)]++;
	}
}

static int compare_starvation(const void *a, const void *b)
{
	return RF_COMPARE(((const struct rf_starvation *)b)->refused, ((const struct rf_starvation *)a)->refused);
}

/*
 * A request that its team's own limit refuses is not starved, whatever the quota says. The first limit to refuse is the
 * one reported, so this copy has the shared limits last. A limit keeps the place of the top-level one that it replaces,
 * and one that costs nothing always passes.
 */
static rf_policy *with_quotas_last(const rf_policy *policy)
{
	rf_policy *copy = rf_policy_copy(policy);
	g_autoptr(GPtrArray) all = rf_policy_all_limits(copy);
	g_autoptr(GPtrArray) shared = g_ptr_array_new();
	g_autoptr(GHashTable) placed = g_hash_table_new(g_str_hash, g_str_equal);
	guint top_level = copy->limits->len;
	for (guint index = 0; index < all->len; index++) {
		rf_limit *limit = all->pdata[index];
		if (!limit->name)
			limit->name = rf_unused_limit_name(copy, "unnamed");
		bool is_new = g_hash_table_add(placed, limit->name);
		/* In the copy, `pinned` tells the quotas from a tier's limits for all its callers. */
		limit->pinned = index < top_level && rf_limit_is_per(limit, "all");
		if (limit->pinned)
			g_ptr_array_add(shared, limit);
		if (index < top_level || !is_new)
			continue;
		rf_limit *place = rf_limit_parse("rate=1/s cost=0", NULL);
		place->name = g_strdup(limit->name);
		g_ptr_array_add(copy->limits, place);
	}
	for (guint index = 0, at = 0; index < shared->len; index++)
		if (g_ptr_array_find(copy->limits, shared->pdata[index], &at))
			g_ptr_array_add(copy->limits, g_ptr_array_steal_index(copy->limits, at));
	return copy;
}

static GArray *replay(const struct rf_judge *judge, const rf_policy *policy, const struct uses *uses, GError **error)
{
	uint32_t count = uses->teams->all->len, cells = uses->quotas->len * count * count;
	g_autofree int64_t *refused = g_new0(int64_t, cells);
	struct rf_observer observer = { see_decision,	     uses,
					.wants_calls = true, .in_time_order = true,
					.sums = refused,     .sums_bytes = cells * sizeof(*refused) };
	g_autoptr(rf_policy) reordered = with_quotas_last(policy);
	g_autoptr(GPtrArray) outcomes = rf_replay(
		judge->facts, &(struct rf_candidate){ "now", reordered, { judge->demand } }, 1, &observer, error);
	if (!outcomes)
		return NULL;
	GArray *found = g_array_new(false, false, sizeof(struct rf_starvation));
	for (uint32_t cell = 0; cell < cells; cell++) {
		struct rf_starvation entry = { cell / count / count, cell / count % count, cell % count,
					       refused[cell] };
		if (entry.refused && entry.team != entry.by_team)
			g_array_append_val(found, entry);
	}
	g_array_sort(found, compare_starvation);
	return found;
}

GArray *rf_find_starvation(const struct rf_judge *judge, const rf_teams *teams, const rf_policy *policy,
			   const GArray *quotas, GError **error)
{
	guint count = quotas->len;
	g_autoptr(GPtrArray) limits = g_ptr_array_new();
	g_autofree struct rf_limiter *limiters = g_new(struct rf_limiter, count);
	for (guint index = 0; index < count; index++) {
		g_ptr_array_add(limits, (void *)rf_shared_quota_at(quotas, index)->limit);
		if (!init_limiter(&limiters[index], &rf_shared_quota_at(quotas, index)->rule, teams->input->zone,
				  error))
			return NULL;
	}
	g_autoptr(rf_meter) meter = rf_meter_new(judge, policy, limits, error);
	g_autofree int64_t *costs = g_new(int64_t, count);
	struct uses uses = {
		teams, quotas, meter, limiters, g_malloc0_n((gsize)count * teams->all->len, sizeof(*uses.states)), costs
	};
	GArray *found = meter ? replay(judge, policy, &uses, error) : NULL;
	for (guint state = 0; state < count * teams->all->len; state++)
		rf_limiter_reset(&limiters[state / teams->all->len], uses.states[state]);
	g_free(uses.states);
	return found;
}
