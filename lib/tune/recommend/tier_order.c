/*
 * Puts the tiers in order, lowest first, and links each limit to its counterpart in the tier below, so that a higher
 * tier never gets the tighter limit.
 */
#include "tune/recommend/proposal.h"

#define UNKNOWN_NAME INT_MAX

/* Lowest first. */
static const char *const common_names[] = {
	"default", "anonymous", "anon",	    "guest",	"trial",   "free",	 "hobby",	 "basic",
	"starter", "bronze",	"standard", "silver",	"plus",	   "pro",	 "professional", "gold",
	"premium", "team",	"platinum", "business", "partner", "enterprise",
};

/* Tiers are compared by allowance, name, daily allowance and index, in that order. */
struct sort_key {
	int64_t allowance;
	int name_rank, tier;
	int64_t daily_allowance;
};

static int name_rank(const char *name)
{
	for (size_t rank = 0; rank < G_N_ELEMENTS(common_names); rank++)
		if (g_ascii_strcasecmp(name, common_names[rank]) == 0)
			return (int)rank;
	return UNKNOWN_NAME;
}

static int compare_keys(const void *a, const void *b)
{
	const struct sort_key *first = a, *second = b;
	if (first->allowance != second->allowance)
		return first->allowance < second->allowance ? -1 : 1;
	if (first->name_rank != second->name_rank)
		return first->name_rank < second->name_rank ? -1 : 1;
	if (first->daily_allowance != second->daily_allowance)
		return first->daily_allowance < second->daily_allowance ? -1 : 1;
	return first->tier - second->tier;
}

static bool rank_as_requested(const rf_policy *policy, const char *const *names, struct sort_key *keys, GError **error)
{
	for (int place = 0; names[place]; place++) {
		int tier = rf_policy_tier_index(policy, names[place]);
		if (tier < 0)
			return rf_fail(error, "--tier-order: there is no tier named '%s'", names[place]);
		keys[tier].allowance = place + 1;
	}
	for (guint tier = 0; tier < policy->tiers->len; tier++)
		if (!keys[tier].allowance)
			return rf_fail(error, "--tier-order: '%s' is missing (list every tier, lowest first)",
				       rf_policy_tier_name(policy, (int)tier));
	return true;
}

/* Ranks tiers by the allowance that their callers need, except that the common names keep their usual order. */
static void rank_by_traffic(const rf_proposal *proposal, struct sort_key *keys)
{
	guint count = proposal->policy->tiers->len;
	for (guint tier = 0; tier < count; tier++) {
		const struct rf_fit_search *search = proposal->main_fit[tier]->search;
		size_t point = rf_groups_fit(search->groups, search->round_sizes, (struct rf_size){ 0 },
					     &proposal->policy->targets);
		keys[tier].allowance = point == RF_NO_POINT ? INT64_MAX : search->round_sizes->allowances[point];
	}
	for (guint tier = 0; tier < count; tier++)
		for (guint other = 0; other < count && keys[tier].name_rank != UNKNOWN_NAME; other++)
			if (keys[other].name_rank < keys[tier].name_rank)
				keys[tier].allowance = MAX(keys[tier].allowance, keys[other].allowance);
}

static int64_t given_allowance(const rf_policy *policy, int tier, int64_t span_us)
{
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, rf_tier_at(policy, tier), NULL);
	const rf_limit *broadest = rf_broadest_limit(policy, tier, span_us, false);
	return !limits->len ? INT64_MAX : broadest ? rf_rule_allowance(&broadest->rule, span_us) : RF_ABSENT;
}

/*
 * Ranks tiers by what they allow in a horizon, by name, and by what they allow in a day. Each of the three counts only
 * if every tier has a value for it.
 */
static void rank_by_given_limits(const struct rf_recommend_request *request, struct sort_key *keys)
{
	const rf_policy *policy = request->policy;
	bool all_paced = true, all_common = true, all_bounded = true;
	for (int tier = 0; tier < (int)policy->tiers->len; tier++) {
		keys[tier].allowance = given_allowance(policy, tier, request->horizon_us);
		keys[tier].daily_allowance = given_allowance(policy, tier, RF_DAY_US);
		all_paced &= keys[tier].allowance != RF_ABSENT;
		all_common &= keys[tier].name_rank != UNKNOWN_NAME;
		all_bounded &= keys[tier].daily_allowance != RF_ABSENT;
	}
	for (guint tier = 0; tier < policy->tiers->len; tier++) {
		keys[tier].allowance *= all_paced;
		keys[tier].name_rank *= all_common;
		keys[tier].daily_allowance *= all_bounded;
	}
}

/* Whether the given policy implies an order. A tier that only a callers file names has no line in the policy. */
static bool order_is_written(const struct rf_proposer *proposer)
{
	const rf_policy *policy = proposer->request->policy;
	return !proposer->tiers_from_log && (rf_policy_has_limits(policy) || rf_tier_at(policy, 0)->line > 0);
}

bool rf_find_tier_order(struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	guint count = proposal->policy->tiers->len;
	g_autofree struct sort_key *keys = g_new(struct sort_key, count);
	for (int tier = 0; tier < (int)count; tier++)
		keys[tier] = (struct sort_key){
			0, proposal->proposed ? 0 : name_rank(rf_policy_tier_name(proposal->policy, tier)), tier
		};
	if (!proposal->proposed && proposer->request->tier_order) {
		if (!rank_as_requested(proposal->policy, proposer->request->tier_order, keys, error))
			return false;
	} else if (!proposal->proposed && order_is_written(proposer)) {
		rank_by_given_limits(proposer->request, keys);
	} else if (!proposal->proposed) {
		rank_by_traffic(proposal, keys);
	}
	qsort(keys, count, sizeof(*keys), compare_keys);
	proposal->tier_order = g_new(int, count);
	for (guint place = 0; place < count; place++)
		proposal->tier_order[place] = keys[place].tier;
	return true;
}

/* Two limits are of a kind if they see the same requests at the same costs, and bound the same thing. */
static bool are_of_a_kind(const rf_limit *a, const rf_limit *b, int64_t horizon_us)
{
	return rf_limits_share_routes(a, b) && rf_limits_share_key(a, b) && rf_limits_share_unit(a, b) &&
	       a->anonymous == b->anonymous &&
	       rf_rule_caps_concurrency(&a->rule) == rf_rule_caps_concurrency(&b->rule) &&
	       MAX(a->rule.rate.period_us, horizon_us) == MAX(b->rule.rate.period_us, horizon_us);
}

/* The counterpart of `limit` among `limits`. Of several of its kind, one of the same period, then of the same name. */
static const rf_limit *find_match(const rf_limit *limit, const GPtrArray *limits, int64_t horizon_us)
{
	const rf_limit *best = NULL;
	int best_likeness = -1, of_its_kind = 0;
	for (guint index = 0; index < limits->len; index++) {
		const rf_limit *other = limits->pdata[index];
		if (other == limit || !are_of_a_kind(limit, other, horizon_us))
			continue;
		int likeness = 2 * (other->rule.rate.period_us == limit->rule.rate.period_us) +
			       (limit->name && g_strcmp0(other->name, limit->name) == 0);
		of_its_kind++;
		if (likeness > best_likeness) {
			best = other;
			best_likeness = likeness;
		}
	}
	return best_likeness > 0 || of_its_kind == 1 ? best : NULL;
}

static void link_below(const struct rf_proposer *proposer, rf_fit *fit, int place)
{
	const rf_proposal *proposal = proposer->proposal;
	struct rf_fit_search *search = fit->search;
	while (rf_is_plan(proposal, fit->tier) && place-- > 0 && !search->limit_below) {
		if (!rf_is_plan(proposal, proposal->tier_order[place]))
			continue;
		g_autoptr(GPtrArray) limits = rf_policy_limits(
			proposal->policy, rf_tier_at(proposal->policy, proposal->tier_order[place]), NULL);
		if (g_ptr_array_find(limits, fit->limit, NULL))
			continue;
		/* A limit that applies to this tier as well is no counterpart from the tier below. */
		g_autoptr(GPtrArray) own =
			rf_policy_limits(proposal->policy, rf_tier_at(proposal->policy, fit->tier), NULL);
		for (guint index = 0; index < own->len; index++)
			g_ptr_array_remove(limits, own->pdata[index]);
		search->limit_below = find_match(fit->limit, limits, proposer->request->horizon_us);
	}
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *other = rf_fit_at(proposal, index);
		if (other->limit == search->limit_below && other->search->round_sizes == search->round_sizes)
			search->fit_below = other;
	}
}

/* The policy's own limits come first, and overrides last. */
static int place_of(const rf_proposal *proposal, const rf_fit *fit)
{
	if (fit->tier < 0)
		return fit->override ? INT_MAX : -1;
	int place = 0;
	while (proposal->tier_order[place] != fit->tier)
		place++;
	return place;
}

static int compare_fits(const void *a, const void *b, void *proposal)
{
	int first = place_of(proposal, *(rf_fit *const *)a), second = place_of(proposal, *(rf_fit *const *)b);
	return RF_COMPARE(first, second);
}

bool rf_order_tiers(struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	if (!proposal->tier_order && !rf_find_tier_order(proposer, error))
		return false;
	g_ptr_array_sort_with_data(proposal->fits, compare_fits, proposal);
	for (guint index = 0; index < proposal->fits->len; index++)
		if (rf_fit_at(proposal, index)->tier >= 0)
			link_below(proposer, rf_fit_at(proposal, index),
				   place_of(proposal, rf_fit_at(proposal, index)));
	if (proposer->tiers_from_log && !rf_policy_tier(proposal->policy, RF_DEFAULT_TIER)) {
		g_free(proposal->policy->default_tier);
		proposal->policy->default_tier =
			g_strdup(rf_policy_tier_name(proposal->policy, proposal->tier_order[0]));
	}
	return true;
}
