/*
 * Writes teams' limits into a policy, in the terms that every command knows: an org gets a tier of its own, and a
 * caller gets an override.
 */
#include "tune/shares/teams.h"

static rf_tier *tier_of_team(const rf_policy *policy, const struct rf_team *team)
{
	const rf_assignment *assignment = team->caller ? rf_policy_assignment(policy, team->caller) : NULL;
	if (assignment && assignment->tier)
		return rf_policy_tier(policy, assignment->tier);
	rf_tier *of_org = team->is_org && !team->follows_lines ? rf_policy_org_tier(policy, team->name) : NULL;
	return of_org ? of_org : rf_tier_at(policy, team->tier);
}

GPtrArray *rf_limits_of_team(const rf_policy *policy, const struct rf_team *team)
{
	return rf_policy_limits(policy, tier_of_team(policy, team),
				team->is_org ? NULL : rf_policy_override(policy, team->name));
}

int rf_team_own_tier(const rf_policy *policy, const struct rf_team *team)
{
	int tier = rf_policy_tier_index(policy, tier_of_team(policy, team)->name);
	return team->owns_tier || tier != team->tier ? tier : -1;
}

static bool counts_team(const rf_policy *policy, const struct rf_team *team, const rf_limit *limit)
{
	if (limit->only || limit->anonymous)
		return false;
	if (rf_limit_is_per(limit, "all"))
		return team->owns_tier && g_ptr_array_find(rf_tier_at(policy, team->tier)->limits, limit, NULL);
	return rf_limit_is_per(limit, "org") || (!team->is_org && rf_limit_is_per(limit, "caller"));
}

rf_limit *rf_team_limit(const rf_policy *policy, const struct rf_team *team, const struct rf_shared_quota *quota)
{
	g_autoptr(GPtrArray) limits = rf_limits_of_team(policy, team);
	rf_limit *lowest = NULL;
	for (guint index = 0; index < limits->len; index++) {
		rf_limit *limit = limits->pdata[index];
		if (counts_team(policy, team, limit) && rf_is_like_quota(quota, limit) &&
		    (!lowest || rf_rate_in(&limit->rule, &lowest->rule) < lowest->rule.rate.count))
			lowest = limit;
	}
	return lowest;
}

bool rf_team_limit_is_fixed(const struct rf_team *team, const rf_limit *limit)
{
	return team->is_kept || (limit && (limit->pinned || limit->per_seat || limit->counter));
}

/* A rule of `clients` that selects a tier must select the tiers that take its callers too. */
static void extend_selectors(rf_yaml *rule, const char *tier, const char *added)
{
	if (!rule)
		return;
	for (size_t index = 0; rule->kind == RF_YAML_LIST && index < rf_yaml_length(rule); index++)
		extend_selectors(rule->children->pdata[index], tier, added);
	const rf_yaml *selector = rf_yaml_get(rule, "tier");
	g_auto(GStrv) tiers = NULL;
	if (!rf_yaml_texts(selector, &tiers, NULL) || !tiers || !g_strv_contains((const char *const *)tiers, tier))
		return;
	g_ptr_array_remove(rule->children, (void *)selector);
	rf_yaml_add_text(rf_yaml_add_texts(rule, "tier", (const char *const *)tiers), NULL, added);
}

static rf_tier *add_tier(rf_policy *policy, const struct rf_team *team)
{
	g_autofree char *name = g_strdup(team->name);
	for (int number = 2; rf_policy_tier(policy, rf_policy_tier_spelling(policy, name)); number++) {
		g_free(name);
		name = g_strdup_printf("%s-%d", team->name, number);
	}
	rf_tier *tier = rf_policy_add_tier(policy, name);
	tier->extends = g_strdup(rf_policy_tier_name(policy, team->tier));
	extend_selectors(policy->written.clients, tier->extends, name);
	return tier;
}

static void name_org(const rf_policy *policy, rf_tier *tier, const struct rf_team *team)
{
	if (!tier->org && !rf_policy_org_tier(policy, team->name))
		tier->org = g_strdupv((char *[]){ (char *)team->name, NULL });
}

/*
 * The tier's `org` places the team's callers, new ones too. They are listed if a line or `callers` could say otherwise.
 */
static void give_tier(const rf_teams *teams, uint32_t index, rf_policy *policy)
{
	const struct rf_team *team = rf_team_at(teams, index);
	rf_tier *named = rf_policy_org_tier(policy, team->name), *tier = add_tier(policy, team);
	tier->org = named ? g_steal_pointer(&named->org) : NULL;
	for (guint entry = 0; entry < policy->callers->len; entry++) {
		const rf_assignment *assignment = policy->callers->pdata[entry];
		if (rf_is_name_of_team(team, assignment->org) && g_strcmp0(assignment->tier, tier->extends) == 0)
			rf_policy_assign(policy, assignment->caller, tier->name);
	}
	rf_trace *trace = teams->input->trace;
	const uint32_t *order = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < rf_trace_summary(trace)->caller_count; rank++) {
		const char *caller = rf_trace_caller(trace, order[rank]);
		if (teams->team_of[order[rank]] == index && (team->follows_lines || policy->callers->len))
			rf_policy_assign(policy, caller, tier->name);
	}
	name_org(policy, tier, team);
}

void rf_give_teams_tiers(const rf_teams *teams, rf_policy *policy)
{
	for (uint32_t index = 0; index < teams->all->len; index++) {
		const struct rf_team *team = rf_team_at(teams, index);
		if (team->is_org && rf_team_own_tier(policy, team) < 0)
			give_tier(teams, index, policy);
		else if (team->is_org)
			name_org(policy, tier_of_team(policy, team), team);
	}
}

rf_limit *rf_team_limit_new(const struct rf_team *team, const struct rf_shared_quota *quota, const rf_limit *today)
{
	rf_limit *limit = rf_limit_copy(today ? today : quota->limit);
	g_clear_pointer(&limit->comment, g_free);
	limit->line = 0;
	if (today)
		return limit;
	g_clear_pointer(&limit->counter, g_free);
	g_strfreev(limit->per);
	limit->per = team->is_org ? g_strsplit("org", ",", 1) : NULL;
	limit->pinned = false;
	char *name = g_strconcat("team-", limit->name ? limit->name : rf_limit_unit(limit), NULL);
	g_free(limit->name);
	limit->name = name;
	return limit;
}

bool rf_team_has_limit_named(const rf_policy *policy, const struct rf_team *team, const char *name)
{
	g_autoptr(GPtrArray) limits = rf_limits_of_team(policy, team);
	for (guint index = 0; index < limits->len; index++)
		if (g_strcmp0(((const rf_limit *)limits->pdata[index])->name, name) == 0)
			return true;
	return false;
}

void rf_set_team_limit(rf_policy *policy, const struct rf_team *team, rf_limit *replaced, rf_limit *limit)
{
	int own_tier = rf_team_own_tier(policy, team);
	rf_tier *owner = !team->is_org && (own_tier < 0 || rf_policy_override(policy, team->name))
				 ? rf_policy_add_override(policy, team->name)
				 : rf_tier_at(policy, own_tier);
	guint place;
	if (replaced && g_ptr_array_find(owner->limits, replaced, &place)) {
		rf_limit_free(replaced);
		owner->limits->pdata[place] = limit;
		return;
	}
	/* An inherited limit is replaced by its name, and a new one must replace none. */
	if (replaced && !replaced->name) {
		g_autofree char *name = g_strconcat("team-", rf_limit_unit(limit), NULL);
		replaced->name = rf_unused_limit_name(policy, name);
	}
	if (replaced && !limit->name)
		limit->name = g_strdup(replaced->name);
	g_autofree char *first_choice = g_strdup(limit->name);
	for (int number = 2; !replaced && rf_team_has_limit_named(policy, team, limit->name); number++) {
		g_free(limit->name);
		limit->name = g_strdup_printf("%s-%d", first_choice, number);
	}
	g_ptr_array_add(owner->limits, limit);
}
