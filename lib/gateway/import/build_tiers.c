/*
 * Sorts the classes of callers that rf_explore() found into tiers. Where the configuration or its log names each
 * caller's plan, the tiers have those names, and a caller whose limits differ from its plan's gets an override.
 */
#include "gateway/import/builder.h"

#define FEW_OVERRIDES 20 /* if a variable leaves more callers unexplained, and over a tenth of them, it is no plan */

struct tiering {
	struct rf_builder *builder;
	const struct rf_logged_value *plans; /* the field or variable that names each class's tier, or NULL */
	GArray *tier_classes; /* for each tier, the class whose limits it has; the default tier is first */
	GHashTable *taken;
};

static const GPtrArray *limits_of(const struct rf_builder *builder, size_t caller_class)
{
	return builder->pending_limits->pdata[caller_class];
}

static const GPtrArray *names_of(const struct rf_builder *builder, size_t caller_class)
{
	return rf_caller_class_at(builder->exploration, caller_class)->names;
}

/* Requests for which the gateway sets no value are on the plan of unlisted callers. */
static const char *plan_of(const struct rf_logged_value *plans, size_t caller_class)
{
	if (!plans || !plans->texts)
		return NULL;
	const char *plan = g_hash_table_lookup(plans->texts, GSIZE_TO_POINTER(caller_class));
	return plan ? plan : g_hash_table_lookup(plans->texts, GSIZE_TO_POINTER(RF_UNLISTED));
}

static bool share_a_plan(const struct rf_logged_value *plans, size_t one, size_t other)
{
	return g_ascii_strcasecmp(plan_of(plans, one), plan_of(plans, other)) == 0;
}

/* The class that stands for a class's plan: that of unlisted callers, or else the one with the most callers. */
static size_t usual_class(const struct rf_builder *builder, const struct rf_logged_value *plans, size_t caller_class)
{
	size_t usual = caller_class;

	if (share_a_plan(plans, caller_class, RF_UNLISTED))
		return RF_UNLISTED;
	for (size_t i = builder->pending_limits->len; caller_class != RF_ANONYMOUS && --i > RF_ANONYMOUS;)
		if (share_a_plan(plans, i, caller_class) && limits_of(builder, i)->len &&
		    (names_of(builder, i)->len >= names_of(builder, usual)->len || !limits_of(builder, usual)->len))
			usual = i;
	return usual;
}

/* How many callers would need an override if `plans` named the tiers; SIZE_MAX if it cannot name them. */
static size_t count_overrides(const struct rf_builder *builder, const struct rf_logged_value *plans)
{
	size_t overrides = 0, listed = 0;
	bool varies = false;

	for (size_t i = 0; i < builder->pending_limits->len; i++)
		if (!plan_of(plans, i) || !g_ascii_isalpha(*plan_of(plans, i)))
			return SIZE_MAX;
	for (size_t i = RF_ANONYMOUS + 1; i < builder->pending_limits->len; i++) {
		bool is_default = share_a_plan(plans, i, RF_UNLISTED);

		if (!is_default && share_a_plan(plans, i, RF_ANONYMOUS))
			return SIZE_MAX;
		varies |= !is_default;
		listed += names_of(builder, i)->len;
		if (rf_have_same_limits(builder, i, usual_class(builder, plans, i)))
			continue;
		if (names_of(builder, i)->len == 0)
			return SIZE_MAX;
		overrides += limits_of(builder, i)->len ? names_of(builder, i)->len : 0;
	}
	return varies && overrides <= MAX(FEW_OVERRIDES, listed / 10) ? overrides : SIZE_MAX;
}

static bool agree(const struct rf_builder *builder, const struct rf_logged_value *one,
		  const struct rf_logged_value *other)
{
	for (size_t i = 0; i < builder->pending_limits->len; i++)
		if (g_strcmp0(plan_of(one, i), plan_of(other, i)) != 0)
			return false;
	return true;
}

/* The best of the log's fields, or of the variables. With `like`, only one that always agrees with it. */
static const struct rf_logged_value *find_plans(const struct rf_builder *builder, bool logged,
						const struct rf_logged_value *like)
{
	const GPtrArray *candidates = builder->exploration->logged_values;
	const struct rf_logged_value *best = NULL;
	size_t fewest = SIZE_MAX;

	for (size_t i = 0; i < candidates->len; i++) {
		const struct rf_logged_value *plans = candidates->pdata[i];
		size_t overrides = plans->is_logged == logged && (!like || agree(builder, plans, like))
					   ? count_overrides(builder, plans)
					   : SIZE_MAX;

		best = overrides < fewest ? plans : best;
		fewest = MIN(overrides, fewest);
	}
	return best;
}

static const struct rf_logged_value *choose_plans(struct rf_builder *builder)
{
	struct rf_import *import = builder->exploration->import;
	const struct rf_logged_value *logged = find_plans(builder, true, NULL);

	import->requests_carry_tier = builder->exploration->tier_attribute != NULL;
	if (import->requests_carry_tier && !logged) {
		rf_add_field(builder, "tier", builder->exploration->tier_attribute);
		return NULL;
	}
	const struct rf_logged_value *variable = find_plans(builder, false, logged);
	import->tier_variable = variable ? variable->name : NULL;
	if (!logged)
		return variable;
	struct rf_import_field field = { "tier", logged->name, rf_config_list(builder->config), logged->name };
	g_array_append_val(import->fields, field);
	if (!share_a_plan(logged, RF_ANONYMOUS, RF_UNLISTED))
		import->anonymous_tier = plan_of(logged, RF_ANONYMOUS);
	return logged;
}

/* The name that a class's tier must have; NULL if any will do. */
static const char *required_name(const struct tiering *tiering, size_t caller_class)
{
	return tiering->plans ? plan_of(tiering->plans, caller_class)
			      : rf_caller_class_at(tiering->builder->exploration, caller_class)->tier_value;
}

static size_t class_of_tier(const struct tiering *tiering, size_t tier)
{
	return g_array_index(tiering->tier_classes, size_t, tier);
}

/* Finds or adds the tier that has a class's limits, and returns its index. */
static size_t tier_for(struct tiering *tiering, size_t caller_class)
{
	struct rf_builder *builder = tiering->builder;
	const char *name = required_name(tiering, caller_class);

	for (size_t tier = 0; tier < tiering->tier_classes->len; tier++)
		if (rf_have_same_limits(builder, caller_class, class_of_tier(tiering, tier)) &&
		    (!name || g_ascii_strcasecmp(name, rf_policy_tier_name(builder->policy, (int)tier)) == 0))
			return tier;
	if (!name || rf_policy_tier(builder->policy, name))
		name = rf_config_unique_name(builder->config, tiering->taken,
					     rf_caller_class_at(builder->exploration, caller_class)->label,
					     caller_class == RF_UNLISTED ? RF_DEFAULT_TIER : "listed");
	rf_policy_add_tier(builder->policy, name);
	g_array_append_val(tiering->tier_classes, caller_class);
	return tiering->tier_classes->len - 1;
}

/* The class whose tier a class is on. */
static size_t tier_class_of(const struct tiering *tiering, size_t caller_class)
{
	return tiering->plans ? usual_class(tiering->builder, tiering->plans, caller_class) : caller_class;
}

/* A plan with no limits is a tier only if the log names it. */
static bool is_exempt(const struct tiering *tiering, size_t caller_class)
{
	const struct rf_builder *builder = tiering->builder;

	if (!names_of(builder, caller_class)->len || limits_of(builder, caller_class)->len)
		return false;
	if (tiering->plans && tiering->plans->is_logged)
		return !rf_have_same_limits(builder, caller_class, tier_class_of(tiering, caller_class));
	return builder->exploration->tier_attribute || !rf_have_same_limits(builder, caller_class, RF_UNLISTED);
}

static void place_callers(struct tiering *tiering, size_t caller_class)
{
	rf_policy *policy = tiering->builder->policy;
	const GPtrArray *names = names_of(tiering->builder, caller_class);
	bool exempt = is_exempt(tiering, caller_class);
	size_t tier = exempt ? 0 : tier_for(tiering, tier_class_of(tiering, caller_class));

	for (size_t i = 0; i < names->len; i++) {
		if (exempt)
			rf_caller_list_add(&policy->exempt, names->pdata[i], "");
		else if (tier > 0 || tiering->builder->exploration->tier_attribute)
			rf_policy_assign(policy, names->pdata[i], rf_policy_tier_name(policy, (int)tier));
	}
}

/* A limit for each caller can pass over the tier of requests with no key, by its `missing`. */
static bool is_in_every_tier(const struct tiering *tiering, const struct rf_pending_limit *pending)
{
	const struct rf_builder *builder = tiering->builder;

	for (size_t tier = 0; tier < tiering->tier_classes->len; tier++) {
		size_t caller_class = class_of_tier(tiering, tier);
		if (!rf_find_pending(limits_of(builder, caller_class), pending) &&
		    !(caller_class == RF_ANONYMOUS &&
		      rf_applied_counts_by(pending->applied, builder->exploration->caller_attribute)))
			return false;
	}
	return tiering->tier_classes->len > 1;
}

/* Limits that every tier has go to the policy's own list, so that they have one set of counters. */
static void add_limits(struct tiering *tiering, size_t caller_class, GPtrArray *limits)
{
	const GPtrArray *pending_limits = limits_of(tiering->builder, caller_class);

	for (size_t i = 0; i < pending_limits->len; i++)
		if (is_in_every_tier(tiering, pending_limits->pdata[i]) == (limits == tiering->builder->policy->limits))
			rf_add_limit(tiering->builder, limits, pending_limits->pdata[i]);
}

/* The limits of the policy and of a tier that a class lacks, each as a struct rf_added_limit. */
static GPtrArray *lacking_limits(const struct rf_builder *builder, const rf_tier *tier, size_t caller_class)
{
	GPtrArray *lacking = g_ptr_array_new();

	for (size_t i = 0; i < builder->added->len; i++) {
		const struct rf_added_limit *added = builder->added->pdata[i];
		if ((added->limits == tier->limits || added->limits == builder->policy->limits) &&
		    !added->pending->anonymous && !rf_find_pending(limits_of(builder, caller_class), added->pending))
			g_ptr_array_add(lacking, (void *)added);
	}
	return lacking;
}

/* A limit of the caller's own takes the name of a like one that it lacks, and so its place. */
static void add_override(struct tiering *tiering, size_t caller_class, const char *caller)
{
	struct rf_builder *builder = tiering->builder;
	size_t usual = tier_class_of(tiering, caller_class);
	g_autoptr(GPtrArray) lacking =
		lacking_limits(builder, rf_tier_at(builder->policy, (int)tier_for(tiering, usual)), caller_class);
	const GPtrArray *own = limits_of(builder, caller_class);

	for (size_t i = 0; i < own->len; i++) {
		const struct rf_pending_limit *pending = own->pdata[i];
		if (rf_find_pending(limits_of(builder, usual), pending))
			continue;
		rf_limit *limit =
			rf_add_limit(builder, rf_policy_add_override(builder->policy, caller)->limits, pending);
		for (guint k = 0; k < lacking->len; k++) {
			const struct rf_added_limit *other = lacking->pdata[k];
			if (other->limit->rule.algorithm != limit->rule.algorithm ||
			    !g_str_equal(other->pending->routes, pending->routes))
				continue;
			g_free(limit->name);
			limit->name = g_strdup(other->limit->name);
			g_ptr_array_remove_index(lacking, k);
			break;
		}
	}
	for (size_t i = 0; i < lacking->len; i++)
		rf_caller_list_add(&((struct rf_added_limit *)lacking->pdata[i])->limit->exempt, caller, "");
}

void rf_build_tiers(struct rf_builder *builder)
{
	struct rf_import *import = builder->exploration->import;
	struct tiering tiering = { builder, choose_plans(builder), rf_config_array(builder->config, sizeof(size_t)),
				   rf_config_table(builder->config) };

	if (builder->exploration->caller_attribute && !import->anonymous_tier)
		rf_merge_anonymous(builder);
	/* A name that requests carry as their tier is free only for a tier with the same limits. */
	for (size_t i = 0; i < builder->pending_limits->len; i++)
		if (required_name(&tiering, i) && !rf_have_same_limits(builder, i, RF_UNLISTED))
			g_hash_table_add(tiering.taken, (void *)required_name(&tiering, i));
	for (size_t i = 0; i < builder->pending_limits->len; i++)
		if (i != RF_ANONYMOUS || import->anonymous_tier)
			place_callers(&tiering, i);
	builder->policy->default_tier = g_strdup(rf_policy_tier_name(builder->policy, 0));
	add_limits(&tiering, RF_UNLISTED, builder->policy->limits);
	for (size_t tier = 0; tier < tiering.tier_classes->len; tier++)
		add_limits(&tiering, class_of_tier(&tiering, tier), rf_tier_at(builder->policy, (int)tier)->limits);
	for (size_t i = RF_ANONYMOUS + 1; i < builder->pending_limits->len; i++)
		for (size_t n = 0;
		     !is_exempt(&tiering, i) && tier_class_of(&tiering, i) != i && n < names_of(builder, i)->len; n++)
			add_override(&tiering, i, names_of(builder, i)->pdata[n]);
}
