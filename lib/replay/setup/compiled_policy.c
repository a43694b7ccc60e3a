/*
 * Compiles a policy for one trace: builds a limit set for each tier, override and provider, gives each caller its set,
 * and groups the callers that share counters into partitions.
 */
#include "replay/setup/compiled_policy.h"

#include "base/random.h"

/* What is needed only while the policy is being compiled. */
struct builder {
	rf_compiled_policy *compiled;
	rf_caller_facts *facts;
	const rf_input *input;
	uint32_t caller_count;
	uint32_t *first_row; /* by tier, and one more */
	const rf_tier **override_of; /* by caller, as is `seats_of`; each may be NULL */
	int64_t *seats_of;
	struct rf_tally common_limit_sets; /* those with no override: 1 + the index */
};

GPtrArray *rf_every_limit(const rf_policy *policy)
{
	GPtrArray *limits = rf_policy_all_limits(policy);
	for (guint i = 0; i < policy->outbound->providers->len; i++) {
		const rf_provider *provider = policy->outbound->providers->pdata[i];
		g_ptr_array_extend(limits, provider->limits, NULL, NULL);
		g_ptr_array_extend(limits, provider->own_limits, NULL, NULL);
	}
	return limits;
}

static void clear_row(void *row)
{
	g_free(((struct rf_outcome_row *)row)->label);
}

static void add_rows(rf_compiled_policy *compiled, const struct rf_limit_owner *owner, const GPtrArray *limits)
{
	enum rf_layer layer = !owner->provider ? RF_LAYER_LIMITS
			      : owner->is_own  ? RF_LAYER_OWN_LIMITS
					       : RF_LAYER_PROVIDER;
	for (guint i = 0; i < limits->len; i++) {
		g_autofree char *label = rf_limit_label(limits->pdata[i]);
		struct rf_outcome_row row = { owner->tier, limits->pdata[i], NULL, layer, owner->provider };
		row.label = owner->provider
				    ? g_strconcat(owner->provider->name, owner->is_own ? " (own): " : ": ", label, NULL)
				    : g_steal_pointer(&label);
		g_array_append_val(compiled->rows, row);
	}
}

static bool add_tier_limit_set(struct builder *builder, struct rf_limit_owner owner, const rf_tier *override,
			       GError **error)
{
	const rf_policy *policy = builder->compiled->policy;
	g_autoptr(GPtrArray) limits = rf_policy_limits(policy, policy->tiers->pdata[owner.tier], override);
	owner.first_row = builder->first_row[owner.tier];
	owner.end_row = builder->first_row[owner.tier + 1];
	return rf_add_limit_set(builder->compiled, builder->facts, &owner, limits, error);
}

/* Returns each caller's override, or NULL if the policy has no overrides. */
static const rf_tier **find_overrides(const struct builder *builder)
{
	const GPtrArray *overrides = builder->compiled->policy->overrides;
	const rf_tier **override_of = overrides->len ? g_new0(const rf_tier *, builder->caller_count) : NULL;
	for (guint i = 0; i < overrides->len; i++) {
		const rf_tier *override = overrides->pdata[i];
		uint32_t caller = rf_input_find_caller(builder->input, override->name);
		if (caller != RF_NO_NAME && override->limits->len > 0)
			override_of[caller] = override;
	}
	return override_of;
}

static void add_tier_rows(struct builder *builder, const rf_tier *const *override_of)
{
	rf_compiled_policy *compiled = builder->compiled;
	const GPtrArray *tiers = compiled->policy->tiers;
	g_autofree bool *overridden = g_new0(bool, tiers->len);
	for (uint32_t caller = 0; override_of && caller < builder->caller_count; caller++)
		overridden[compiled->tier_of[caller]] |= override_of[caller] != NULL;
	for (guint i = 0; override_of && i < compiled->stays->len; i++)
		overridden[rf_stay_at(compiled->stays, i)->tier] |=
			override_of[rf_stay_at(compiled->stays, i)->caller] != NULL;
	for (guint tier = 0; tier < tiers->len; tier++) {
		g_autoptr(GPtrArray) limits = rf_policy_limits(compiled->policy, tiers->pdata[tier], NULL);
		add_rows(compiled, &(struct rf_limit_owner){ (int)tier }, limits);
		if (overridden[tier])
			g_array_append_vals(
				compiled->rows,
				&(struct rf_outcome_row){ (int)tier, NULL, g_strdup("overrides"), RF_LAYER_LIMITS }, 1);
		builder->first_row[tier + 1] = compiled->rows->len;
	}
}

static bool add_provider_limit_sets(struct builder *builder, bool own, GError **error)
{
	rf_compiled_policy *compiled = builder->compiled;
	for (guint i = 0; i < compiled->provider_count; i++) {
		const rf_provider *provider = compiled->policy->outbound->providers->pdata[i];
		const GPtrArray *limits = own ? provider->own_limits : provider->limits;
		struct rf_limit_owner owner = { -1,
						compiled->rows->len,
						compiled->rows->len + limits->len,
						RF_DEFAULT_SEATS,
						.provider = provider,
						.is_own = own };
		add_rows(compiled, &owner, limits);
		if (!rf_add_limit_set(compiled, builder->facts, &owner, limits, error))
			return false;
	}
	return true;
}

/*
 * Returns each caller's seats, or RF_ABSENT. Callers of one org may share its counters, so each gets the most seats
 * that any of them has.
 */
static int64_t *find_seats(const struct builder *builder)
{
	const rf_classifier *classifier = builder->compiled->classifier;
	const GPtrArray *assignments = builder->compiled->policy->callers;
	int64_t *seats_of = g_new(int64_t, builder->caller_count);
	g_autofree int64_t *org_seats = g_new(int64_t, classifier->org_count);
	memset(seats_of, 0xff, builder->caller_count * sizeof(*seats_of));
	memset(org_seats, 0xff, classifier->org_count * sizeof(*org_seats));
	for (guint i = 0; i < assignments->len; i++) {
		const rf_assignment *assignment = assignments->pdata[i];
		uint32_t caller = rf_input_find_caller(builder->input, assignment->caller);
		uint32_t org = assignment->org ? rf_classifier_org(classifier, assignment->org) : 0;
		if (caller != RF_NO_NAME) {
			seats_of[caller] = assignment->seats;
			org = classifier->org_of[caller];
		}
		org_seats[org] = MAX(org_seats[org], assignment->seats);
	}
	for (uint32_t caller = 0; caller < builder->caller_count; caller++)
		if (classifier->org_of[caller])
			seats_of[caller] = org_seats[classifier->org_of[caller]];
	return seats_of;
}

/* Finds or adds the caller's limit set on the owner's tier, and returns its index; -1 on an error. */
static int64_t limit_set_for(struct builder *builder, uint32_t caller, struct rf_limit_owner owner, GError **error)
{
	const rf_tier *override = builder->override_of ? builder->override_of[caller] : NULL;
	owner.seats = builder->seats_of && builder->seats_of[caller] != RF_ABSENT ? builder->seats_of[caller]
										  : RF_DEFAULT_SEATS;
	if (!override && owner.seats == RF_DEFAULT_SEATS && !owner.is_for_stays)
		return owner.tier;
	int64_t key = (int64_t)rf_mix(rf_mix(owner.is_for_stays, (uint64_t)owner.seats), (uint64_t)owner.tier);
	int64_t stored = override ? 0 : rf_tally_get(&builder->common_limit_sets, key);
	if (stored)
		return stored - 1;
	if (!add_tier_limit_set(builder, owner, override, error))
		return -1;
	if (!override)
		rf_tally_add(&builder->common_limit_sets, key, builder->compiled->limit_sets->len);
	return builder->compiled->limit_sets->len - 1;
}

static bool add_callers_limit_sets(struct builder *builder, GError **error)
{
	rf_compiled_policy *compiled = builder->compiled;
	if (!builder->seats_of && !builder->override_of)
		return true;
	compiled->limit_set_of = g_new(uint32_t, builder->caller_count);
	for (uint32_t caller = 0; caller < builder->caller_count; caller++) {
		int64_t limit_set =
			limit_set_for(builder, caller, (struct rf_limit_owner){ compiled->tier_of[caller] }, error);
		if (limit_set < 0)
			return false;
		compiled->limit_set_of[caller] = (uint32_t)limit_set;
	}
	return true;
}

static bool add_stays_limit_sets(struct builder *builder, GError **error)
{
	rf_compiled_policy *compiled = builder->compiled;
	compiled->changes_tier = compiled->stays->len ? g_new0(bool, builder->caller_count) : NULL;
	for (guint i = 0; i < compiled->stays->len; i++) {
		const struct rf_stay *stay = rf_stay_at(compiled->stays, i);
		int64_t limit_set = limit_set_for(builder, stay->caller,
						  (struct rf_limit_owner){ stay->tier, .is_for_stays = true }, error);
		if (limit_set < 0)
			return false;
		compiled->changes_tier[stay->caller] = true;
		rf_tally_add(&compiled->limit_set_of_stay, rf_stay_key(stay->caller, stay->logged_tier), limit_set + 1);
	}
	return true;
}

static bool add_limit_sets(struct builder *builder, GError **error)
{
	g_autofree const rf_tier **override_of = builder->override_of = find_overrides(builder);
	builder->seats_of = builder->compiled->classifier->uses_seats ? find_seats(builder) : NULL;
	add_tier_rows(builder, override_of);
	bool added = true;
	for (guint tier = 0; added && tier < builder->compiled->policy->tiers->len; tier++)
		added = add_tier_limit_set(builder, (struct rf_limit_owner){ (int)tier, .seats = RF_DEFAULT_SEATS },
					   NULL, error);
	added = added && add_provider_limit_sets(builder, true, error) &&
		add_provider_limit_sets(builder, false, error) && add_callers_limit_sets(builder, error) &&
		add_stays_limit_sets(builder, error);
	rf_tally_clear(&builder->common_limit_sets);
	g_free(builder->seats_of);
	return added;
}

static bool find_fills(rf_compiled_policy *compiled, rf_caller_facts *facts, const GPtrArray *limits, GError **error)
{
	compiled->fills.tiers = compiled->changes_tier ? rf_caller_facts_callers(facts, NULL) : NULL;
	for (guint i = 0; i < limits->len; i++)
		if (rf_limit_reads_cost_column(limits->pdata[i]))
			return (compiled->fills.costs = rf_caller_facts_medians(facts, RF_FIELD_COST, error)) != NULL;
	return true;
}

static uint32_t *partition(const struct builder *builder, const GPtrArray *limits)
{
	const rf_classifier *classifier = builder->compiled->classifier;
	enum rf_scope scope = builder->compiled->policy->outbound->providers->len > 0 ? RF_SCOPE_ALL : RF_SCOPE_CALLER;
	for (guint i = 0; i < limits->len; i++)
		scope = MAX(scope, rf_key_scope(limits->pdata[i]));
	if (scope == RF_SCOPE_CALLER)
		return NULL;
	uint32_t *partition_of = g_new0(uint32_t, builder->caller_count);
	if (scope == RF_SCOPE_ALL || classifier->org_varies)
		return partition_of;
	g_autofree uint32_t *first_caller = g_new0(uint32_t, classifier->org_count); /* 1 + the caller */
	for (uint32_t caller = 0; caller < builder->caller_count; caller++) {
		uint32_t org = classifier->org_of[caller];
		if (org == 0 || !first_caller[org])
			first_caller[org] = caller + 1;
		partition_of[caller] = first_caller[org] - 1;
	}
	return partition_of;
}

rf_compiled_policy *rf_compiled_policy_new(rf_caller_facts *facts, const rf_policy *policy, const uint16_t *tier_of,
					   enum rf_tier_source tier_source, GError **error)
{
	g_autoptr(rf_compiled_policy) compiled = g_new0(rf_compiled_policy, 1);
	compiled->policy = policy;
	compiled->provider_count = policy->outbound->providers->len;
	compiled->provider_costs = g_new0(struct rf_provider_costs, compiled->provider_count);
	compiled->limit_costs = g_hash_table_new_full(NULL, NULL, NULL, rf_limit_costs_free);
	compiled->limit_sets = g_ptr_array_new_with_free_func(rf_limit_set_free);
	compiled->rows = g_array_new(false, false, sizeof(struct rf_outcome_row));
	g_array_set_clear_func(compiled->rows, clear_row);
	if (!tier_of)
		tier_of = compiled->own_tier_of = rf_latest_tiers(facts, policy, tier_source, error);
	compiled->tier_of = tier_of;
	compiled->tier_source = tier_source;
	compiled->stays = tier_of ? rf_stays_under(facts, policy, tier_source, tier_of, error) : NULL;
	if (!compiled->stays)
		return NULL;

	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	g_autofree uint32_t *first_row = g_new0(uint32_t, policy->tiers->len + 1);
	const rf_input *input = rf_caller_facts_input(facts);
	struct builder builder = { compiled, facts, input, rf_trace_summary(input->trace)->caller_count, first_row };
	compiled->classifier = rf_classifier_new(facts, policy, limits, error);
	if (!compiled->classifier || !rf_compile_limit_costs(compiled, facts, limits, error) ||
	    !add_limit_sets(&builder, error) || !find_fills(compiled, facts, limits, error))
		return NULL;
	compiled->partition_of = partition(&builder, limits);
	return g_steal_pointer(&compiled);
}

void rf_compiled_policy_free(rf_compiled_policy *compiled)
{
	if (!compiled)
		return;
	g_ptr_array_unref(compiled->limit_sets);
	g_array_unref(compiled->rows);
	g_hash_table_unref(compiled->limit_costs);
	for (size_t i = 0; i < compiled->provider_count; i++) {
		rf_compiled_cost_free(compiled->provider_costs[i].price);
		rf_compiled_cost_free(compiled->provider_costs[i].speed);
	}
	g_free(compiled->provider_costs);
	rf_classifier_free(compiled->classifier);
	g_free(compiled->own_tier_of);
	g_clear_pointer(&compiled->stays, g_array_unref);
	g_free(compiled->changes_tier);
	rf_tally_clear(&compiled->limit_set_of_stay);
	g_free(compiled->limit_set_of);
	g_free(compiled->partition_of);
	g_free(compiled);
}

const uint32_t *rf_compiled_policy_partitions(const rf_compiled_policy *compiled)
{
	return compiled->partition_of;
}

bool rf_compiled_policy_check(const rf_compiled_policy *compiled, GError **error)
{
	GError *found = NULL;
	if (rf_route_finder_check(compiled->classifier->routes, &found) && rf_check_limit_costs(compiled, &found))
		return true;
	/* A shard's pass ends in a pause, and no later step sees these requests. So this error replaces the pass's. */
	g_clear_error(error);
	g_propagate_error(error, found);
	return false;
}
