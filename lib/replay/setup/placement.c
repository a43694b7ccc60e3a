/*
 * Finds the tier of each caller and each stay, and warns of tiers and callers that the policy and the log do not share.
 */
#include "replay/setup/placement.h"

#include "secret/secret.h"

#define UNPLACED UINT16_MAX

struct placer {
	rf_caller_facts *facts;
	const rf_policy *policy;
	enum rf_tier_source source;
	uint32_t caller_count;
	uint16_t *assigned; /* by caller: its tier in `callers`, or UNPLACED */
	uint16_t *otherwise; /* by caller: its org's tier, or else the default */
	bool places_by_org;
	const struct rf_logged_caller *logged; /* NULL if the log's tiers play no part */
	int *tier_by_name; /* by the id of a logged tier; -1 if the policy lacks it */
};

static void clear_placer(struct placer *placer)
{
	g_free(placer->assigned);
	g_free(placer->otherwise);
	g_free(placer->tier_by_name);
}

typedef struct placer owned_placer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(owned_placer, clear_placer)

bool rf_policy_names_tiers(const rf_policy *policy)
{
	return policy->tiers->len > 1 || !g_str_equal(policy->default_tier, RF_DEFAULT_TIER);
}

/* A log may spell a plan "Pro" where the policy has "pro". A plan's id that looks like a key may be masked. */
static int find_tier(const rf_policy *policy, const char *name)
{
	int index = rf_policy_tier_index(policy, name);
	bool is_masked = g_str_has_prefix(name, RF_FINGERPRINT_PREFIX);
	for (guint i = 0; index < 0 && i < policy->tiers->len; i++) {
		const char *tier = rf_policy_tier_name(policy, (int)i);
		if (g_ascii_strcasecmp(is_masked ? rf_fingerprint(rf_str_of(tier)).text : tier, name) == 0)
			index = (int)i;
	}
	return index;
}

static const rf_trace *trace_of(const rf_caller_facts *facts)
{
	return rf_caller_facts_input(facts)->trace;
}

static bool reads_logged_tiers(const rf_caller_facts *facts, const rf_policy *policy)
{
	return rf_trace_summary(trace_of(facts))->fields & RF_WITH(TIER) && rf_policy_names_tiers(policy);
}

/* Fills in the logged orgs that a tier names, each by the tier's first name for it. */
static bool name_logged_orgs(rf_caller_facts *facts, const rf_policy *policy, const char **orgs, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(trace_of(facts));
	if (!(summary->fields & RF_WITH(ORG)) || !rf_policy_has_org_tiers(policy))
		return true;
	const struct rf_logged_caller *logged = rf_caller_facts_callers(facts, error);
	const rf_names *names = rf_trace_names(trace_of(facts), RF_FIELD_ORG);
	g_autoptr(GHashTable) first_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < policy->tiers->len; i++) {
		char **own = rf_tier_at(policy, (int)i)->org;
		for (char **name = own; name && *name; name++) {
			g_hash_table_insert(first_names, g_strdup(*name), *own);
			g_hash_table_insert(first_names, g_strdup(rf_fingerprint(rf_str_of(*name)).text), *own);
		}
	}
	for (uint32_t caller = 0; logged && caller < summary->caller_count; caller++)
		orgs[caller] = g_hash_table_lookup(first_names, rf_names_text(names, logged[caller].org));
	return logged != NULL;
}

const char **rf_policy_orgs(rf_caller_facts *facts, const rf_policy *policy, GError **error)
{
	g_autofree const char **orgs = g_new0(const char *, rf_trace_summary(trace_of(facts))->caller_count);
	if (!name_logged_orgs(facts, policy, orgs, error))
		return NULL;
	for (guint i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		uint32_t caller = assignment->org
					  ? rf_input_find_caller(rf_caller_facts_input(facts), assignment->caller)
					  : RF_NO_NAME;
		const rf_tier *tier = caller != RF_NO_NAME ? rf_policy_org_tier(policy, assignment->org) : NULL;
		if (caller != RF_NO_NAME)
			orgs[caller] = tier ? tier->org[0] : assignment->org;
	}
	return g_steal_pointer(&orgs);
}

static bool place_by_org(struct placer *placer, GError **error)
{
	const rf_policy *policy = placer->policy;
	g_autofree const char **orgs = NULL;
	if (rf_policy_has_org_tiers(policy) && !(orgs = rf_policy_orgs(placer->facts, policy, error)))
		return false;
	int default_tier = rf_policy_default_tier_index(policy);
	placer->otherwise = g_new(uint16_t, placer->caller_count);
	for (uint32_t caller = 0; caller < placer->caller_count; caller++) {
		const rf_tier *tier = orgs ? rf_policy_org_tier(policy, orgs[caller]) : NULL;
		placer->otherwise[caller] = (uint16_t)(tier ? rf_policy_tier_index(policy, tier->name) : default_tier);
		placer->places_by_org |= tier != NULL;
	}
	return true;
}

static void place_assigned(struct placer *placer)
{
	const rf_policy *policy = placer->policy;
	placer->assigned = g_new(uint16_t, placer->caller_count);
	memset(placer->assigned, 0xff, placer->caller_count * sizeof(*placer->assigned));
	bool any_found = placer->places_by_org;
	for (guint i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		uint32_t caller = rf_input_find_caller(rf_caller_facts_input(placer->facts), assignment->caller);
		any_found |= caller != RF_NO_NAME;
		if (caller != RF_NO_NAME && assignment->tier)
			placer->assigned[caller] = (uint16_t)rf_policy_tier_index(policy, assignment->tier);
	}
	if (policy->callers->len > 0 && !any_found)
		rf_caller_facts_warn(placer->facts, (struct rf_warning){ RF_WARN_UNMATCHED_CALLERS });
}

static bool start_placer(struct placer *placer, GError **error)
{
	placer->caller_count = rf_trace_summary(trace_of(placer->facts))->caller_count;
	if (!place_by_org(placer, error))
		return false;
	place_assigned(placer);
	if (!reads_logged_tiers(placer->facts, placer->policy))
		return true;
	const rf_names *names = rf_trace_names(trace_of(placer->facts), RF_FIELD_TIER);
	placer->tier_by_name = g_new(int, rf_names_count(names));
	for (uint32_t id = 0; id < rf_names_count(names); id++)
		placer->tier_by_name[id] = id ? find_tier(placer->policy, rf_names_text(names, id)) : -1;
	placer->logged = rf_caller_facts_callers(placer->facts, error);
	return placer->logged != NULL;
}

static bool follows_lines(const struct placer *placer, uint32_t caller)
{
	return placer->logged && (placer->source == RF_TIERS_BY_LINE || placer->assigned[caller] == UNPLACED);
}

/* The tier of a line that has this id, or UNPLACED. */
static int tier_of_line(const struct placer *placer, uint32_t caller, uint32_t logged_tier)
{
	return follows_lines(placer, caller) && placer->tier_by_name[logged_tier] >= 0
		       ? placer->tier_by_name[logged_tier]
		       : placer->assigned[caller];
}

struct unknown_tiers {
	int64_t callers;
	uint32_t last_caller;
	const char *example;
};

static void note_unknown(const struct placer *placer, uint32_t caller, uint32_t logged_tier,
			 struct unknown_tiers *unknown)
{
	if (logged_tier == 0 || tier_of_line(placer, caller, logged_tier) != UNPLACED ||
	    placer->otherwise[caller] != rf_policy_default_tier_index(placer->policy))
		return;
	const char *name = rf_names_text(rf_trace_names(trace_of(placer->facts), RF_FIELD_TIER), logged_tier);
	unknown->callers += unknown->callers == 0 || unknown->last_caller != caller;
	unknown->last_caller = caller;
	unknown->example = unknown->example && strcmp(unknown->example, name) < 0 ? unknown->example : name;
}

static void warn_of_unknown_tiers(const struct placer *placer)
{
	struct unknown_tiers unknown = { 0 };
	for (uint32_t caller = 0; caller < placer->caller_count; caller++)
		if (!placer->logged[caller].several_tiers)
			note_unknown(placer, caller, placer->logged[caller].tier, &unknown);
	const GArray *stays = rf_caller_facts_stays(placer->facts);
	for (guint i = 0; i < stays->len; i++)
		note_unknown(placer, rf_stay_at(stays, i)->caller, rf_stay_at(stays, i)->logged_tier, &unknown);
	if (unknown.callers > 0)
		rf_caller_facts_warn(placer->facts,
				     (struct rf_warning){ RF_WARN_UNKNOWN_TIER, unknown.example,
							  placer->policy->default_tier, unknown.callers });
}

static uint16_t tier_for(const struct placer *placer, uint32_t caller, uint32_t logged_tier)
{
	int tier = tier_of_line(placer, caller, logged_tier);
	return tier == UNPLACED ? placer->otherwise[caller] : (uint16_t)tier;
}

uint16_t *rf_latest_tiers(rf_caller_facts *facts, const rf_policy *policy, enum rf_tier_source source, GError **error)
{
	if (policy->tiers->len > RF_MOST_TIERS) {
		rf_fail(error, "a policy can have %d tiers at most (give single callers an override instead)",
			RF_MOST_TIERS);
		return NULL;
	}
	g_auto(owned_placer) placer = { facts, policy, source };
	if (!start_placer(&placer, error))
		return NULL;
	if (placer.logged)
		warn_of_unknown_tiers(&placer);
	else if (policy->tiers->len > 1 && policy->callers->len == 0 && !placer.places_by_org)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_TIERS, policy->default_tier });
	uint16_t *tier_of = g_new(uint16_t, placer.caller_count);
	for (uint32_t caller = 0; caller < placer.caller_count; caller++)
		tier_of[caller] = tier_for(&placer, caller, placer.logged ? placer.logged[caller].tier : 0);
	return tier_of;
}

GArray *rf_stays_under(rf_caller_facts *facts, const rf_policy *policy, enum rf_tier_source source,
		       const uint16_t *tier_of, GError **error)
{
	g_autoptr(GArray) stays = g_array_new(false, false, sizeof(struct rf_stay));
	if (source == RF_TIERS_FIXED || !reads_logged_tiers(facts, policy))
		return g_steal_pointer(&stays);
	if (!rf_caller_facts_callers(facts, error))
		return NULL;
	const GArray *all = rf_caller_facts_stays(facts);
	g_auto(owned_placer) placer = { facts, policy, source };
	if (all->len > 0 && !start_placer(&placer, error))
		return NULL;
	for (guint i = 0; i < all->len; i++) {
		struct rf_stay stay = g_array_index(all, struct rf_stay, i);
		if (!follows_lines(&placer, stay.caller) ||
		    tier_of[stay.caller] != tier_for(&placer, stay.caller, placer.logged[stay.caller].tier))
			continue;
		stay.tier = tier_for(&placer, stay.caller, stay.logged_tier);
		g_array_append_val(stays, stay);
	}
	return g_steal_pointer(&stays);
}
