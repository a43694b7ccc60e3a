/* Decides whether a policy is one for the calling side, and runs the search and the division. */
#include "tune/calling/calling.h"

#include "replay/setup/logged_fields.h"
#include "tune/recommend/proposal.h"
#include "tune/shares/equal_costs.h"

static bool has_providers(const rf_policy *policy)
{
	return policy->outbound->providers->len > 0;
}

static bool asks_for_division(const struct rf_calling_request *request)
{
	return request->fit->policy->written.teams || rf_share_is_set(request->oversubscription);
}

bool rf_is_only_for_calling(const struct rf_calling_request *request)
{
	return has_providers(request->fit->policy) || asks_for_division(request);
}

rf_fields rf_calling_fields(const struct rf_calling_request *request)
{
	const rf_policy *policy = request->fit->policy;
	g_autoptr(GArray) quotas = rf_shared_quotas(policy, NULL);
	if (!quotas->len && !rf_is_only_for_calling(request))
		return 0;
	struct rf_candidate candidate = { .policy = policy,
					  .scenario = request->fit->scenario,
					  .measures = rf_target_measures(&policy->targets) };
	rf_fields fields = rf_candidate_fields(&candidate) | RF_WITH(ORG) | RF_WITH(TIER);
	if (!has_providers(policy))
		return fields;
	/* Another tier may count a cost that the present one does not. */
	fields |= RF_COST_FIELDS;
	return fields | RF_AMOUNT_INPUT_FIELDS;
}

/* Whether some team has a limit under a quota that may be changed. */
static bool teams_have_limits(const rf_teams *teams, const rf_policy *policy, const GArray *quotas)
{
	for (guint team = 0; team < teams->all->len; team++) {
		for (guint index = 0; index < quotas->len; index++) {
			const rf_limit *limit =
				rf_team_limit(policy, rf_team_at(teams, team), rf_shared_quota_at(quotas, index));
			if (limit && !limit->pinned)
				return true;
		}
	}
	return false;
}

static bool all_are_pinned(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++)
		if (!((const rf_limit *)limits->pdata[index])->pinned)
			return false;
	return true;
}

/*
 * A few customers of an API under a cap on all requests are no teams. Orgs are, and so are callers that share a cost.
 */
static bool are_teams(const rf_teams *teams, const GArray *quotas)
{
	bool found = teams->has_orgs;
	for (guint index = 0; index < quotas->len; index++)
		found |= rf_shared_quota_at(quotas, index)->limit->cost_logged ||
			 rf_shared_quota_at(quotas, index)->provider;
	return found && teams->all->len > 1;
}

static bool has_limit_per(const rf_policy *policy, const GArray *quotas, const char *key)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	for (guint index = 0; index < limits->len; index++)
		if (rf_limit_is_per(limits->pdata[index], key) && rf_is_like_a_quota(quotas, limits->pdata[index]))
			return true;
	return false;
}

/* Where only callers have limits under the quotas, those are divided, unless `teams` asks for the orgs. */
static rf_teams *teams_of(rf_caller_facts *facts, const rf_policy *policy, const GArray *quotas,
			  GHashTable *equal_costs, GError **error)
{
	bool by_caller = !policy->written.teams && has_limit_per(policy, quotas, "caller") &&
			 !has_limit_per(policy, quotas, "org");
	rf_teams *callers = by_caller ? rf_teams_new(facts, policy, equal_costs, true, NULL) : NULL;
	return callers ? callers : rf_teams_new(facts, policy, equal_costs, false, error);
}

bool rf_is_for_calling(rf_caller_facts *facts, const struct rf_calling_request *request)
{
	const rf_policy *policy = request->fit->policy;
	g_autoptr(GArray) written = rf_shared_quotas(policy, NULL);
	if (rf_is_only_for_calling(request) || !written->len)
		return rf_is_only_for_calling(request);
	struct rf_judge judge = { facts, request->fit->scenario.demand };
	g_autoptr(GHashTable) equal_costs = rf_find_equal_costs(&judge, policy, NULL);
	g_autoptr(GArray) quotas = rf_shared_quotas(policy, equal_costs);
	g_autoptr(rf_teams) teams = teams_of(facts, policy, quotas, equal_costs, NULL);
	return teams && are_teams(teams, quotas) &&
	       (teams_have_limits(teams, policy, quotas) || all_are_pinned(policy));
}

const rf_limit *rf_pin_cost_quotas(rf_policy *policy)
{
	g_autoptr(GArray) quotas = rf_shared_quotas(policy, NULL);
	const rf_limit *first = NULL;
	for (guint index = 0; index < quotas->len; index++) {
		struct rf_shared_quota *quota = rf_shared_quota_at(quotas, index);
		g_autoptr(GArray) one = g_array_append_vals(g_array_new(false, false, sizeof(*quota)), quota, 1);
		if (quota->limit->pinned ||
		    !(has_limit_per(policy, one, "caller") || has_limit_per(policy, one, "org")))
			continue;
		((rf_limit *)quota->limit)->pinned = true;
		first = first ? first : quota->limit;
	}
	return first;
}

static int64_t most_wait_us(const rf_policy *policy)
{
	const struct rf_targets *targets = &policy->targets;
	if (!has_providers(policy) || rf_targets_bound_latency(targets))
		return RF_ABSENT;
	return MAX(RF_DEFAULT_MOST_WAIT_US, MAX(targets->queue_p95_us, targets->queue_max_us));
}

/* The settings hold only for the scenario's clients and replicas, so these are written into the policy. */
static rf_policy *start_policy(const struct rf_recommend_request *fit, const rf_input *input, GError **error)
{
	g_autoptr(rf_policy) policy = rf_policy_copy(fit->policy);
	if (fit->scenario.clients)
		rf_clear_clients(policy);
	rf_take_scenario(policy, &fit->scenario, input);
	rf_record_logged_fields(policy, input, NULL);
	return rf_policy_check(policy, error) ? g_steal_pointer(&policy) : NULL;
}

/* With providers, teams that have no limits get some only if that is asked for. */
static bool find_teams(rf_calling *calling, const struct rf_calling_request *request, GError **error)
{
	const rf_policy *policy = calling->today->policy;
	bool is_needed = asks_for_division(request) || !has_providers(policy);
	if (is_needed && !calling->quotas_today->len)
		return rf_fail_at(error, policy->file ? policy->file : "--oversubscribe",
				  policy->written.teams ? policy->written.teams->line : 0,
				  "there is no shared quota to divide among teams (add a pinned top-level limit with "
				  "`per: all`, or "
				  "give every provider in use a limit on the same cost)");
	g_autoptr(GError) why = NULL;
	g_autoptr(rf_teams) teams =
		teams_of(calling->judge.facts, policy, calling->quotas_today, calling->equal_costs, &why);
	if (!teams && (is_needed || why->code != RF_ERROR_UNLOGGED)) {
		g_propagate_error(error, g_steal_pointer(&why));
		return false;
	}
	if (!teams && has_limit_per(policy, calling->quotas_today, "org"))
		calling->why_undivided = g_strdup(why->message);
	if (!teams || !(is_needed || teams->has_orgs || are_teams(teams, calling->quotas_today)))
		return true;
	calling->divides = is_needed || (are_teams(teams, calling->quotas_today) &&
					 teams_have_limits(teams, policy, calling->quotas_today));
	calling->teams = g_steal_pointer(&teams);
	return true;
}

static bool keep(const rf_calling *calling, const char *name, unsigned *kept)
{
	for (int kind = 0; calling->today->policy->outbound->providers->len && kind < RF_SETTING_KINDS; kind++) {
		if (g_str_equal(name, rf_setting_names[kind])) {
			*kept |= 1U << kind;
			return true;
		}
	}
	struct rf_team *team = calling->teams ? rf_team_named(calling->teams, name) : NULL;
	if (team)
		team->is_kept = true;
	/* Nothing is set aside here, so a caller is kept in that sense already, and so is an idle team. */
	return team || rf_policy_org_tier(calling->today->policy, name) ||
	       rf_input_find_caller(calling->input, name) != RF_NO_NAME;
}

static bool read_kept(const rf_calling *calling, const GPtrArray *names, unsigned *kept, GError **error)
{
	for (guint index = 0; names && index < names->len; index++) {
		g_auto(GStrv) parts = g_strsplit(names->pdata[index], ",", -1);
		for (char **name = parts; !keep(calling, names->pdata[index], kept) && *name; name++) {
			g_autofree char *known = g_strjoinv(", ", (char **)rf_setting_names);
			if (!keep(calling, *name, kept))
				return rf_fail(error,
					       "--keep: '%s' is no team, and no setting for providers (those are %s)",
					       *name, known);
		}
	}
	return true;
}

/* Makes the result from the search's best settings, if there is a search, and divides its quotas. */
static bool conclude(rf_calling *calling, const struct rf_calling_request *request, GError **error)
{
	g_clear_pointer(&calling->division, rf_division_free);
	g_clear_pointer(&calling->chosen, rf_judged_free);
	if (calling->search) {
		g_autoptr(GArray) changes = rf_setting_changes_new();
		rf_policy *policy =
			rf_policy_with_choice(calling->search->settings, &calling->search->best->choice, changes);
		if (!(calling->result = calling->chosen = rf_judge_policy(&calling->judge, policy, error)))
			return false;
	}
	const rf_policy *undivided = calling->chosen ? calling->chosen->policy : calling->base;
	g_autoptr(GArray) quotas = rf_shared_quotas(undivided, calling->equal_costs);
	if (!calling->divides || !quotas->len)
		return true;
	struct rf_division_request dividing = { request->fit->margin, request->oversubscription };
	calling->division = rf_divide(&calling->judge, calling->teams, undivided, &dividing, error);
	if (calling->division && calling->recounted)
		calling->division->keeps_limits = false;
	calling->result = calling->division ? calling->division->result : NULL;
	return calling->result != NULL;
}

/* A tier that serves the teams together may be too small once it is divided. */
static bool raise_tiers_for_teams(rf_calling *calling, const struct rf_calling_request *request, GError **error)
{
	rf_search *search = calling->search;
	while (search && calling->division && !search->best->miss && !calling->result->serves_log) {
		const rf_tried *higher = rf_try_higher_tiers(&calling->judge, search, calling->result, error);
		if (!higher || higher == search->best)
			return higher != NULL;
		search->best = higher;
		if (!conclude(calling, request, error))
			return false;
	}
	return true;
}

/*
 * The search saw no division. If that misses the targets, its settings stay only if they still help and harm no team.
 */
static bool confirm_settings(rf_calling *calling, const struct rf_calling_request *request, GError **error)
{
	rf_search *search = calling->search;
	if (!search || !calling->division || calling->result->serves_log)
		return true;
	const rf_tried *changed = search->best, *plan = rf_plan_of(search, changed);
	if (!plan || plan == changed)
		return true;
	/* A division borrows from the policy that it divides. */
	g_autoptr(rf_judged) chosen = g_steal_pointer(&calling->chosen);
	g_autoptr(rf_division) division = g_steal_pointer(&calling->division);
	search->best = plan;
	if (!conclude(calling, request, error))
		return false;
	if (calling->result->serves_log ||
	    !rf_is_worth_changes(rf_unserved(division->result), rf_unserved(calling->result),
				 changed->changes->len - plan->changes->len) ||
	    rf_harms_a_team(calling->teams, division->result->card, calling->division->counts))
		return true;
	rf_division_free(calling->division);
	rf_judged_free(calling->chosen);
	calling->chosen = g_steal_pointer(&chosen);
	calling->division = g_steal_pointer(&division);
	calling->result = calling->division->result;
	search->best = changed;
	return true;
}

static bool finish_division(rf_calling *calling, GError **error)
{
	const struct rf_judge *judge = &calling->judge;
	const rf_policy *policy = calling->result->policy;
	calling->counts_today = rf_count_teams(calling->teams, calling->today->card);
	calling->starved_today =
		rf_find_starvation(judge, calling->teams, calling->today->policy, calling->quotas_today, error);
	if (calling->starved_today)
		calling->starved = rf_find_starvation(judge, calling->teams, policy, calling->quotas, error);
	return calling->starved != NULL;
}

const struct rf_limit_outcome *rf_binding_limit(const rf_scorecard *card)
{
	const struct rf_limit_outcome *rows = card->outcome->limits, *end = rows + card->outcome->limit_count,
				      *found = NULL;
	int64_t most = 0;
	for (const struct rf_limit_outcome *row = rows; row < end; row++) {
		int64_t refused = 0;
		for (const struct rf_limit_outcome *other = rows; row->tier >= 0 && row->counts->refused && other < end;
		     other++)
			refused +=
				other->tier >= 0 && g_str_equal(other->label, row->label) ? other->counts->refused : 0;
		found = refused > most ? row : found;
		most = MAX(most, refused);
	}
	for (guint index = 0; !found && index < card->scores->len; index++)
		found = rf_score_fails(rf_score_at(card, index)) ? rf_score_at(card, index)->limit : NULL;
	return found;
}

bool rf_providers_refuse_most(const rf_outcome *outcome)
{
	return outcome->provider_count && 2 * outcome->layers[RF_LAYER_LIMITS].refused <= outcome->total.refused;
}

/* Replays today's policy, and finds its quotas and teams. */
static rf_calling *start_calling(rf_caller_facts *facts, const struct rf_calling_request *request, GError **error)
{
	const struct rf_recommend_request *fit = request->fit;
	g_autoptr(rf_calling) calling = g_new(rf_calling, 1);
	*calling = (rf_calling){ rf_caller_facts_input(facts),
				 { facts, fit->scenario.demand, most_wait_us(fit->policy) } };
	if (!rf_check_fittable(calling->input, &fit->policy->targets, error))
		return NULL;
	calling->result = calling->today =
		rf_judge_policy(&calling->judge, start_policy(fit, calling->input, error), error);
	if (!calling->today ||
	    !(calling->equal_costs = rf_find_equal_costs(&calling->judge, calling->today->policy, error)))
		return NULL;
	calling->quotas_today = rf_shared_quotas(calling->today->policy, calling->equal_costs);
	return find_teams(calling, request, error) ? g_steal_pointer(&calling) : NULL;
}

bool rf_may_refit(const struct rf_calling_request *request)
{
	const GPtrArray *kept = request->fit->kept;
	return !rf_is_only_for_calling(request) ||
	       (!asks_for_division(request) && !all_are_pinned(request->fit->policy) && !(kept && kept->len));
}

bool rf_own_limits_bind(rf_caller_facts *facts, const struct rf_calling_request *request)
{
	g_autoptr(rf_calling) calling = has_providers(request->fit->policy) && rf_may_refit(request)
						? start_calling(facts, request, NULL)
						: NULL;
	if (!calling || calling->divides || calling->today->passes)
		return false;
	const rf_scorecard *card = calling->today->card;
	const struct rf_limit_outcome *row = rf_binding_limit(card);
	return row && row->limit && !row->limit->pinned && !rf_limit_is_per(row->limit, "all") &&
	       !rf_providers_refuse_most(card->outcome);
}

rf_calling *rf_recommend_calling(rf_caller_facts *facts, const struct rf_calling_request *request, GError **error)
{
	const struct rf_recommend_request *fit = request->fit;
	g_autoptr(rf_calling) calling = start_calling(facts, request, error);
	unsigned kept = 0;
	if (!calling || !read_kept(calling, fit->kept, &kept, error))
		return NULL;
	calling->base = rf_policy_copy(calling->today->policy);
	calling->recounted = calling->divides ? rf_count_tokens_as_quotas(calling->teams, calling->base) : NULL;
	if (!rf_policy_check(calling->base, error))
		return NULL;
	if (has_providers(fit->policy) &&
	    !(calling->search = rf_search_settings(&calling->judge, calling->base, calling->teams, calling->divides,
						   kept, error)))
		return NULL;
	if (!conclude(calling, request, error) || !raise_tiers_for_teams(calling, request, error) ||
	    !confirm_settings(calling, request, error))
		return NULL;
	calling->quotas = rf_shared_quotas(calling->result->policy, calling->equal_costs);
	return !calling->division || finish_division(calling, error) ? g_steal_pointer(&calling) : NULL;
}

void rf_calling_free(rf_calling *calling)
{
	if (!calling)
		return;
	g_clear_pointer(&calling->starved, g_array_unref);
	g_clear_pointer(&calling->starved_today, g_array_unref);
	g_clear_pointer(&calling->quotas, g_array_unref);
	g_clear_pointer(&calling->quotas_today, g_array_unref);
	g_free(calling->counts_today);
	g_free(calling->why_undivided);
	rf_division_free(calling->division);
	rf_teams_free(calling->teams);
	rf_judged_free(calling->chosen);
	rf_search_free(calling->search);
	rf_policy_free(calling->base);
	rf_judged_free(calling->today);
	g_clear_pointer(&calling->equal_costs, g_hash_table_unref);
	g_free(calling);
}
