/* Builds one limit set: makes a limiter of each limit, places its state, and lists the checks of each route. */
#include "base/random.h"
#include "replay/setup/compiled_policy.h"

#include <xxhash.h>

void rf_limit_set_free(void *data)
{
	struct rf_limit_set *limit_set = data;
	g_free(limit_set->limiters);
	g_free(limit_set->limits);
	g_free(limit_set->by_route);
	g_free(limit_set->checks);
	g_free(limit_set);
}

/* An override's own limit has no row of its own, and counts in the tier's last. */
static uint32_t row_of(const rf_compiled_policy *compiled, const struct rf_limit_owner *owner, const rf_limit *limit)
{
	uint32_t row = owner->first_row;
	while (row + 1 < owner->end_row && g_array_index(compiled->rows, struct rf_outcome_row, row).limit != limit)
		row++;
	return row;
}

static uint64_t counter_of(const rf_compiled_policy *compiled, const struct rf_key_spec *key_spec,
			   const struct rf_limit_owner *owner)
{
	const rf_limit *limit = key_spec->limit;
	if (limit->counter)
		return XXH3_64bits(limit->counter, strlen(limit->counter)) + owner->is_own;
	bool across_tiers = g_ptr_array_find(compiled->policy->limits, limit, NULL);
	return rf_mix(rf_mix(0, key_spec->number), across_tiers ? 0 : (uint64_t)(owner->tier + 1));
}

static int32_t place_state(struct rf_limit_set *limit_set, const struct rf_check *check)
{
	for (const struct rf_check *earlier = limit_set->limits; earlier < check; earlier++)
		if (earlier->counter == check->counter && earlier->state_at != RF_KEYED)
			return earlier->state_at;
	uint32_t at = limit_set->state_words;
	limit_set->state_words += rf_state_words(check);
	limit_set->releases |= check->limiter->rule.algorithm->release != NULL;
	return (int32_t)at;
}

/* The fast path counts neither bans, charges on completion nor buckets with decimals by itself. */
static enum rf_family fast_family_of(const struct rf_rule *rule)
{
	enum rf_family family = rule->algorithm->family;
	bool is_inlined =
		family == RF_FAMILY_TOKEN_BUCKET || family == RF_FAMILY_FIXED_WINDOW || family == RF_FAMILY_CONCURRENCY;
	return is_inlined && !rule->ban_us && !rule->on_completion && !(rule->decimals && rf_rule_has_burst(rule))
		       ? family
		       : RF_FAMILY_OTHER;
}

static bool prepare_limit(rf_compiled_policy *compiled, rf_caller_facts *facts, const struct rf_limit_owner *owner,
			  const rf_limit *limit, struct rf_limit_set *limit_set, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	struct rf_limiter *limiter = &limit_set->limiters[limit_set->limit_count];
	struct rf_rule rule = rf_limit_rule(limit, owner->seats);
	g_autofree char *subject = rf_limit_subject(compiled->policy, limit);
	const struct rf_limit_costs *costs = g_hash_table_lookup(compiled->limit_costs, limit);
	if (costs && !rf_rule_refine(&rule, costs->decimals))
		return rf_fail(error, "%s is above %s, the most that can be counted with the %d decimals of its cost",
			       subject, rf_exact_decimal_words(RF_MOST_FINE_COUNT, costs->decimals).text,
			       costs->decimals);
	if (!rf_limiter_init(limiter, &rule, input->zone, error)) {
		if (limit->per_seat)
			g_prefix_error(error, "%s, with %s: ", subject, rf_counted(owner->seats, "seat").text);
		else
			g_prefix_error(error, "%s: ", subject);
		return false;
	}
	/* With no durations, a cost that is charged on completion is charged at once. A cap would pass everything. */
	bool is_cap = limiter->needs_finish && !rule.on_completion;
	bool has_speed = owner->provider ? owner->provider->speed.factor.parts == 0
					 : rf_providers_give_durations(compiled->policy->outbound->providers);
	if (is_cap && !has_speed && !rf_require_column(input, RF_FIELD_DURATION, subject, error))
		return false;
	if (rule.on_completion && !has_speed && !(rf_trace_summary(input->trace)->fields & RF_WITH(DURATION)))
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_DURATIONS_TO_CHARGE });
	compiled->needs_durations |= limiter->needs_finish;

	const struct rf_key_spec *key_spec = g_hash_table_lookup(compiled->classifier->key_specs, limit);
	struct rf_check *check = &limit_set->limits[limit_set->limit_count++];
	*check = (struct rf_check){ .limiter = limiter,
				    .key_spec = key_spec,
				    .counter = counter_of(compiled, key_spec, owner),
				    .costs = costs,
				    .row = row_of(compiled, owner, limit),
				    .fast_family = fast_family_of(&rule) };
	check->state_at = key_spec->by_caller && owner->tier >= 0 && !owner->is_for_stays
				  ? place_state(limit_set, check)
				  : RF_KEYED;
	bool is_partial = limit->routes || limit->except || key_spec->filters || limit->missing == RF_MISSING_UNLIMITED;
	check->window_at = is_partial && owner->tier >= 0 ? (int32_t)limit_set->partial_count++ : RF_NOT_PARTIAL;
	check->direct = check->state_at != RF_KEYED && !key_spec->filters;
	return true;
}

/* Writes the checks that apply to one route, from `next` on, and returns their end. */
static struct rf_check *list_checks(const struct rf_limit_set *limit_set, const char *route, struct rf_check *next,
				    struct rf_checks *checks)
{
	checks->begin = next;
	for (uint32_t i = 0; i < limit_set->limit_count; i++) {
		const rf_limit *limit = limit_set->limits[i].key_spec->limit;
		if (!rf_limit_covers(limit, route))
			continue;
		if (next > checks->begin)
			next[-1].ends_stage = next[-1].key_spec->limit->stage != limit->stage;
		*next = limit_set->limits[i];
		int64_t cost = rf_limit_cost(limit, route);
		next->cost_logged = cost == RF_ABSENT;
		next->cost =
			rf_cost_with_decimals(next->cost_logged ? limit->cost : cost, next->limiter->rule.decimals);
		next->stage_reserves = limit->rule.reserves ||
				       (next > checks->begin && !next[-1].ends_stage && next[-1].stage_reserves);
		next->ends_stage = true;
		checks->finishes |= next++->limiter->needs_finish;
	}
	checks->end = next;
	return next;
}

/* A request remembers one moment at which its reserves were taken, so no hold may come between two of them. */
static bool check_reserves(const rf_policy *policy, const GPtrArray *limits, GError **error)
{
	int reserve_stage = 0;
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		reserve_stage = reserve_stage || !limit->rule.reserves ? reserve_stage : limit->stage;
		for (guint j = 0; limit->rule.reserves && j < i; j++) {
			const rf_limit *earlier = limits->pdata[j];
			if (earlier->stage < reserve_stage || earlier->stage == limit->stage ||
			    !rf_rule_holds(&earlier->rule))
				continue;
			g_autofree char *subject = rf_limit_subject(policy, limit);
			return rf_fail(error,
				       "%s reserves after a hold, and another limit before it (give both one stage)",
				       subject);
		}
	}
	return true;
}

bool rf_add_limit_set(rf_compiled_policy *compiled, rf_caller_facts *facts, const struct rf_limit_owner *owner,
		      const GPtrArray *limits, GError **error)
{
	struct rf_limit_set *limit_set = g_new0(struct rf_limit_set, 1);
	g_ptr_array_add(compiled->limit_sets, limit_set);
	compiled->most_limits = MAX(compiled->most_limits, limits->len);
	limit_set->tier = owner->tier;
	limit_set->seats = owner->seats;
	limit_set->limiters = g_new(struct rf_limiter, limits->len);
	limit_set->limits = g_new(struct rf_check, limits->len);
	for (guint i = 0; i < limits->len; i++)
		if (!prepare_limit(compiled, facts, owner, limits->pdata[i], limit_set, error))
			return false;

	if (!check_reserves(compiled->policy, limits, error))
		return false;

	const GPtrArray *routes = compiled->policy->routes;
	limit_set->by_route = g_new0(struct rf_checks, routes->len + 1);
	limit_set->checks = g_new(struct rf_check, ((size_t)routes->len + 1) * limits->len + 1);
	struct rf_check *next = list_checks(limit_set, NULL, limit_set->checks, limit_set->by_route);
	for (guint i = 0; i < routes->len; i++)
		next = list_checks(limit_set, ((const rf_route *)routes->pdata[i])->name, next,
				   &limit_set->by_route[i + 1]);
	return true;
}
