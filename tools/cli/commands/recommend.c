/* The recommend command: fits limits to the logs, prints them with their reasons, and can save them as a policy. */
#include "present/recommend/recommend.h"
#include "cli/fit_options.h"
#include "cli/replay_options.h"
#include "present/calling/calling.h"

static const struct rf_option options[] = {
	{ "policy", "FILE", "refit this policy's limits, all but the pinned ones; or take just its tiers and targets" },
	{ "write-policy", "FILE", "write the recommended policy here, with the reasons as comments" },
	{ "oversubscribe", "X",
	  "teams' limits add up to at most X times a shared quota (default: as far as is harmless)" },
	{ "verbose", NULL, "add the reasons for each number, the backtest, the callers and the alternatives" },
	{ NULL },
};

/* The options of a refit, which mean nothing to a search or a division, and so ask for a refit. */
static const char *const refit_options[] = { "tiers", "cover",	    "horizon", "algorithm", "gateway",
					     "floor", "tier-order", "quota",   "forecast" };

/* The first of the refit's options that was given; NULL if none was. */
static const char *given_refit_option(const rf_call *call)
{
	for (size_t index = 0; index < G_N_ELEMENTS(refit_options); index++)
		if (rf_call_has(call, refit_options[index]))
			return refit_options[index];
	return NULL;
}

/* Takes over the policy, which is NULL if none is fit to be written. With `adds_keys`, it holds keys from the log. */
static bool write_policy(rf_call *call, rf_policy *recommended, bool adds_keys, GError **error)
{
	g_autoptr(rf_policy) policy = recommended;
	const char *path = rf_call_value(call, "write-policy");
	if (!policy) {
		rf_call_warn(call, "%s was not written, as no policy meets the targets (--json has the nearest).",
			     path);
		return true;
	}
	FILE *file = rf_call_create(call, path, error);
	if (!file)
		return false;
	if (rf_call_put_policy(call, policy, file) || adds_keys)
		rf_call_warn(call, "%s names callers by their API keys (keep it secret, or add --mask-callers).", path);
	return true;
}

static rf_input *open_input(rf_call *call, rf_policy *policy, const struct rf_calling_request *calling, GError **error)
{
	rf_fields fields = rf_calling_fields(calling);
	bool may_refit = rf_may_refit(calling) || given_refit_option(call);
	struct rf_input_request *request =
		rf_call_fit_input(call, policy, fields | (may_refit ? rf_recommend_fields(calling->fit) : 0), error);
	if (!request)
		return NULL;
	request->timed_fields = may_refit ? rf_recommend_timed_fields(calling->fit) & ~fields : 0;
	return rf_call_open(call, request, error);
}

/* Takes over the recommendation. NULL is an error. */
static enum rf_exit print_fit(rf_call *call, rf_recommendation *fit, const struct rf_recommend_request *request,
			      GError **error)
{
	g_autoptr(rf_recommendation) recommendation = fit;
	if (!recommendation)
		return RF_EXIT_ERROR;
	bool passes = rf_scorecard_passes(recommendation->proposal->card);
	if (rf_call_has(call, "write-policy") &&
	    !write_policy(call, passes ? rf_recommended_policy(recommendation) : NULL,
			  recommendation->input->callers_are_keys, error))
		return RF_EXIT_ERROR;
	if (!recommendation->proposal->proposed && request->most_tiers > 1 && rf_call_has(call, "tiers"))
		rf_call_warn(call, "--tiers is not used, as the policy or the log gives the tiers.");
	g_autoptr(rf_node) result =
		rf_describe_recommendation(recommendation, rf_call_value(call, "write-policy"),
					   rf_call_has(call, "verbose"), rf_call_output_format(call) != NULL);
	if (!rf_call_print(call, result, error))
		return RF_EXIT_ERROR;
	return passes ? RF_EXIT_DONE : RF_EXIT_MISSED;
}

/* A division is written even if it misses the targets, since a quota that is too small must still be divided. */
static enum rf_exit recommend_calling(rf_call *call, rf_caller_facts *facts, const struct rf_calling_request *request,
				      GError **error)
{
	/* An owner raises a limit before making clients wait for it. If that is not enough, the search goes on. */
	g_autoptr(rf_recommendation) refit =
		rf_own_limits_bind(facts, request) ? rf_recommend(facts, request->fit, NULL) : NULL;
	if (refit && rf_scorecard_passes(refit->proposal->card)) {
		rf_call_warn(call, "Your own limits refuse most, so they are refitted (to change the clients and "
				   "providers instead, pin them).");
		return print_fit(call, g_steal_pointer(&refit), request->fit, error);
	}
	g_autoptr(rf_calling) calling = rf_recommend_calling(facts, request, error);
	if (!calling)
		return RF_EXIT_ERROR;
	bool passes = calling->result->passes;
	if (rf_call_has(call, "write-policy") &&
	    !write_policy(call, passes || calling->division ? rf_calling_policy(calling) : NULL,
			  calling->division && calling->input->callers_are_keys, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_node) result =
		rf_describe_calling(calling, rf_call_value(call, "write-policy"), rf_call_has(call, "verbose"));
	if (!rf_call_print(call, result, error))
		return RF_EXIT_ERROR;
	return passes ? RF_EXIT_DONE : RF_EXIT_MISSED;
}

static bool read_calling_flags(const rf_call *call, struct rf_calling_request *request, GError **error)
{
	struct rf_share *factor = &request->oversubscription;
	if (!rf_call_factor(call, "oversubscribe", factor, error))
		return false;
	if (factor->parts < factor->whole)
		return rf_fail(error, "--oversubscribe: '%s' is below 1 (1 holds each team to its share of the quota)",
			       rf_call_value(call, "oversubscribe"));
	const rf_policy *policy = request->fit->policy;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	bool can_refit =
		!policy->written.teams && !rf_share_is_set(*factor) && (limits->len || !policy->written.providers);
	return can_refit || !given_refit_option(call) ||
	       rf_fail(error, "--%s is for fitting callers' limits, and not for providers or teams (leave it out)",
		       given_refit_option(call));
}

static enum rf_exit run(rf_call *call, GError **error)
{
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	g_autoptr(GArray) scenario = policy ? rf_call_scenario(call, error) : NULL;
	if (!scenario)
		return RF_EXIT_ERROR;
	g_auto(rf_fit_flags) flags = { 0 };
	if (!rf_call_fit_flags(call, policy, &flags, error))
		return RF_EXIT_ERROR;
	flags.request.comparison = rf_call_has(call, "verbose") || rf_call_has(call, "json");
	flags.request.scenario = *rf_scenario_at(scenario, 0);
	struct rf_calling_request calling = { &flags.request };
	if (!read_calling_flags(call, &calling, error) ||
	    !rf_candidate_check(&(struct rf_candidate){ .policy = policy, .scenario = flags.request.scenario }, error))
		return RF_EXIT_ERROR;
	rf_input *input = open_input(call, policy, &calling, error);
	if (!input)
		return RF_EXIT_ERROR;
	g_autoptr(rf_caller_facts) facts = rf_caller_facts_new(input);
	if (!given_refit_option(call) && rf_is_for_calling(facts, &calling))
		return recommend_calling(call, facts, &calling, error);
	const rf_limit *quota = given_refit_option(call) ? NULL : rf_pin_cost_quotas(policy);
	if (quota)
		rf_call_warn(call,
			     "The limit on %s that all callers share is taken as pinned (to raise it too, add --quota "
			     "none; to "
			     "divide it among orgs, add `teams: {}`).",
			     rf_limit_unit(quota));
	return print_fit(call, rf_recommend(facts, &flags.request, error), &flags.request, error);
}

const struct rf_command rf_command_recommend = {
	.name = "recommend",
	.operands = "INPUT...",
	.summary = "find limits that stop abuse and meet the targets, and forecast whom they will hurt",
	.description =
		"Proposes tiers, limits and daily quotas for the traffic in the logs, or refits a policy. "
		"Storms, scrapers "
		"and one-day outliers are set aside first. It says what the limits stop, and whom they hurt. "
		"For a policy of providers it finds the cheapest tier, order and client settings, and it divides "
		"a shared quota among teams. "
		"It exits with 1 if no policy meets the targets.",
	.examples = (const char *const[]){ "ratefit recommend access.log --write-policy new.yaml",
					   "ratefit recommend access.log --tiers 1 --gateway nginx",
					   "ratefit recommend traffic.db --policy limits.yaml --target may_fail=0.5%",
					   NULL },
	.options = (const struct rf_option *const[]){ options, rf_fit_options, rf_target_options, rf_demand_options,
						      rf_scenario_options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
