/* Finds the teams of a log: each org, and each caller that is in none. */
#include "tune/shares/teams.h"

#include "replay/setup/placement.h"
#include "secret/secret.h"

static bool fail_unfit(GError **error)
{
	if (error)
		(*error)->code = RF_ERROR_UNLOGGED;
	return false;
}

void rf_teams_free(rf_teams *teams)
{
	if (!teams)
		return;
	g_array_unref(teams->all);
	g_clear_pointer(&teams->terms, g_array_unref);
	g_free(teams->team_of);
	g_free(teams);
}

static struct rf_team *find_team(const rf_teams *teams, const char *name, bool is_org)
{
	for (guint index = 0; index < teams->all->len; index++)
		if (rf_team_at(teams, index)->is_org == is_org && g_str_equal(rf_team_at(teams, index)->name, name))
			return rf_team_at(teams, index);
	return NULL;
}

bool rf_is_name_of_team(const struct rf_team *team, const char *name)
{
	return name && (g_str_equal(team->name, name) ||
			(team->names && g_strv_contains((const char *const *)team->names, name)));
}

/* A policy is masked before the log can tell that a name under `teams` is an org's. */
static bool is_masked_name(const struct rf_team *team, const char *name)
{
	bool found = g_str_equal(rf_fingerprint(rf_str_of(team->name)).text, name);
	for (char *const *own = team->names; own && *own; own++)
		found |= g_str_equal(rf_fingerprint(rf_str_of(*own)).text, name);
	return found || rf_is_name_of_team(team, rf_fingerprint(rf_str_of(name)).text);
}

/* An org comes before a caller of the same name. */
struct rf_team *rf_team_named(const rf_teams *teams, const char *name)
{
	struct rf_team *found = NULL;
	for (guint index = 0; index < teams->all->len; index++) {
		struct rf_team *team = rf_team_at(teams, index);
		if ((!found || team->is_org > found->is_org) &&
		    (rf_is_name_of_team(team, name) || is_masked_name(team, name)))
			found = team;
	}
	return found;
}

/* What the policy and the log say of each caller. */
struct members {
	const rf_policy *policy;
	const rf_trace *trace;
	const struct rf_logged_caller *logged;
	const uint16_t *tier_of;
	const char **assigned_org;
	bool by_caller;
};

/* NULL if it has none. */
static const char *org_of(const struct members *members, uint32_t caller)
{
	const char *org = members->assigned_org[caller];
	uint32_t logged = members->logged[caller].org;
	if (org && *org)
		return org;
	return logged ? rf_names_text(rf_trace_names(members->trace, RF_FIELD_ORG), logged) : NULL;
}

static struct rf_team team_for(const struct members *members, uint32_t caller)
{
	const char *name = rf_trace_caller(members->trace, caller),
		   *org = members->by_caller ? NULL : org_of(members, caller);
	const rf_tier *named = rf_policy_org_tier(members->policy, org);
	return (struct rf_team){ org ? org : name,
				 org != NULL,
				 named ? named->org : NULL,
				 name,
				 .tier = members->tier_of[caller],
				 .follows_lines = rf_trace_summary(members->trace)->fields & RF_WITH(TIER) };
}

struct rf_team rf_new_team(const rf_teams *teams, const rf_policy *policy)
{
	return (struct rf_team){ "", teams->has_orgs, .tier = rf_policy_default_tier_index(policy) };
}

static bool add_caller(rf_teams *teams, const struct members *members, uint32_t caller, GError **error)
{
	struct rf_team team = team_for(members, caller), *known = find_team(teams, team.name, team.is_org);
	teams->has_orgs |= team.is_org;
	teams->ignores_orgs |= members->by_caller && org_of(members, caller);
	if (team.is_org && members->logged[caller].several_orgs && !members->assigned_org[caller])
		return rf_fail(error,
			       "the caller " RF_CALLER_FORMAT
			       " is in several orgs, so no quota can be divided (give it one under `callers`)",
			       team.caller) ||
		       fail_unfit(error);
	if (known && known->tier != team.tier)
		return rf_fail(error,
			       "the org '%s' has callers on the tiers '%s' and '%s', so it cannot get one limit "
			       "(put them on one tier, with that tier's `org`)",
			       team.name, rf_policy_tier_name(members->policy, MIN(known->tier, team.tier)),
			       rf_policy_tier_name(members->policy, MAX(known->tier, team.tier))) ||
		       fail_unfit(error);
	if (!known && teams->all->len == RF_MOST_TEAMS)
		return rf_fail(error,
			       "a quota is divided among %d teams at most, and the log has more (group its callers "
			       "with "
			       "--field org=NAME, or with an org for each under `callers`)",
			       RF_MOST_TEAMS) ||
		       fail_unfit(error);
	if (!known)
		g_array_append_val(teams->all, team);
	else if (strcmp(team.caller, known->caller) < 0)
		known->caller = team.caller;
	return true;
}

static int compare_teams(const void *a, const void *b)
{
	const struct rf_team *first = a, *second = b;
	int order = strcmp(first->name, second->name);
	return order ? order : first->is_org - second->is_org;
}

static bool owns_tier(const rf_teams *teams, const rf_policy *policy, const struct rf_team *team)
{
	const char *tier = rf_policy_tier_name(policy, team->tier);
	for (guint index = 0; index < teams->all->len; index++)
		if (rf_team_at(teams, index) != team && rf_team_at(teams, index)->tier == team->tier)
			return false;
	for (guint index = 0; index < policy->tiers->len; index++)
		if (g_strcmp0(rf_tier_at(policy, (int)index)->extends, tier) == 0)
			return false;
	for (guint index = 0; index < policy->callers->len; index++) {
		const rf_assignment *assignment = policy->callers->pdata[index];
		if (g_strcmp0(assignment->tier, tier) == 0 &&
		    (team->is_org ? assignment->org && !rf_is_name_of_team(team, assignment->org)
				  : !g_str_equal(assignment->caller, team->name)))
			return false;
	}
	return !g_str_equal(tier, policy->default_tier);
}

/* Finds where the policy puts a team that the log does not have. Returns whether the policy knows it at all. */
static bool place_idle_team(const rf_policy *policy, struct rf_team *team)
{
	const rf_tier *tier = rf_policy_org_tier(policy, team->name);
	const rf_assignment *found = NULL;
	if (tier) {
		team->names = tier->org;
		team->name = tier->org[0];
	}
	for (guint index = 0; !found && index < policy->callers->len; index++) {
		const rf_assignment *assignment = policy->callers->pdata[index];
		if (rf_is_name_of_team(team, assignment->org ? assignment->org : assignment->caller))
			found = assignment;
	}
	bool has_override = rf_policy_override(policy, team->name);
	team->is_org = tier || (found ? found->org != NULL : team->is_org && !has_override);
	team->caller = found ? found->caller : team->is_org ? NULL : team->name;
	if (tier || (found && found->tier))
		team->tier = rf_policy_tier_index(policy, found && found->tier ? found->tier : tier->name);
	return tier || found || has_override;
}

/*
 * An idle team keeps its floor. With none it takes no part, and its name is likely a mistake unless the policy has it.
 */
static bool add_idle_team(rf_teams *teams, const rf_policy *policy, const struct rf_team_terms *terms, GError **error)
{
	struct rf_team team = rf_new_team(teams, policy);
	team.name = terms->node->key;
	team.terms = terms;
	team.is_idle = true;
	bool is_known = place_idle_team(policy, &team);
	if (terms->floors->len)
		g_array_append_val(teams->all, team);
	return is_known || terms->floors->len ||
	       rf_yaml_fail(terms->node, error,
			    "the log has no request of a team named " RF_CALLER_FORMAT
			    " (map orgs with --field org=NAME; if it is idle, give it a floor or leave it out)",
			    team.name);
}

static bool take_terms(rf_teams *teams, const rf_policy *policy, GError **error)
{
	teams->terms = rf_team_terms_read(policy, error);
	for (guint index = 0; teams->terms && index < teams->terms->len; index++) {
		const struct rf_team_terms *terms = &g_array_index(teams->terms, struct rf_team_terms, index);
		struct rf_team *team = rf_team_named(teams, terms->node->key);
		if (team && team->terms)
			return rf_yaml_fail(terms->node, error, "'%s' and '%s' are one team (list it once)",
					    team->terms->node->key, terms->node->key);
		if (team)
			team->terms = terms;
		else if (!add_idle_team(teams, policy, terms, error))
			return false;
	}
	return teams->terms != NULL;
}

rf_teams *rf_teams_new(rf_caller_facts *facts, const rf_policy *policy, GHashTable *equal_costs, bool by_caller,
		       GError **error)
{
	g_autoptr(rf_teams) teams = g_new(rf_teams, 1);
	*teams = (rf_teams){ g_array_new(false, false, sizeof(struct rf_team)), .input = rf_caller_facts_input(facts),
			     .equal_costs = equal_costs };
	rf_trace *trace = teams->input->trace;
	g_autofree uint16_t *tier_of = rf_latest_tiers(facts, policy, RF_TIERS_BY_POLICY, error);
	g_autofree const char **orgs = tier_of ? rf_policy_orgs(facts, policy, error) : NULL;
	struct members members = { policy,  trace, orgs ? rf_caller_facts_callers(facts, error) : NULL,
				   tier_of, orgs,  by_caller };
	if (!members.logged)
		return NULL;
	uint32_t callers = rf_trace_summary(trace)->caller_count;
	const uint32_t *order = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < callers; rank++)
		if (!add_caller(teams, &members, order[rank], error))
			return NULL;
	if (!take_terms(teams, policy, error))
		return NULL;
	g_array_sort(teams->all, compare_teams);
	teams->team_of = g_new(uint32_t, callers);
	for (uint32_t caller = 0; caller < callers; caller++) {
		struct rf_team team = team_for(&members, caller);
		teams->team_of[caller] = (uint32_t)(find_team(teams, team.name, team.is_org) - rf_team_at(teams, 0));
	}
	for (guint index = 0; index < teams->all->len; index++)
		rf_team_at(teams, index)->owns_tier = owns_tier(teams, policy, rf_team_at(teams, index));
	return g_steal_pointer(&teams);
}
