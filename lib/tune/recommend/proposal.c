/* Makes a proposal for one span of time, by running the steps of proposal.h in order. */
#include "tune/recommend/proposal.h"

static uint32_t count_callers(const struct rf_proposer *proposer)
{
	return rf_trace_summary(rf_caller_facts_input(proposer->facts)->trace)->caller_count;
}

static bool renew_setup(struct rf_proposer *proposer, GError **error)
{
	rf_grid_setup_free(proposer->setup);
	proposer->setup = rf_grid_setup_new(proposer->facts, proposer->proposal->policy, proposer->proposal->tier_of,
					    proposer->scenario.demand, error);
	return proposer->setup && rf_grid_setup_deploy(proposer->setup, NULL, error);
}

/* Gives every fit its groups. `proposed` has those of the main fits, if rf_propose_tiers() measured them already. */
static bool measure(struct rf_proposer *proposer, const GArray *proposed, GError **error)
{
	const rf_proposal *proposal = proposer->proposal;
	g_autoptr(GArray) measurements = rf_measurements_new();
	g_autoptr(GPtrArray) searches = g_ptr_array_new();
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		struct rf_fit_search *search = fit->search;
		if (proposed && !fit->extra) {
			search->groups = rf_groups_new(1);
			rf_group_add(rf_group_at(search->groups, 0), rf_group_at(proposed, (size_t)fit->tier), 1);
		} else if (!search->measurement.group_count) {
			search->groups = rf_groups_new(0);
		} else {
			g_array_append_val(measurements, search->measurement);
			g_ptr_array_add(searches, search);
		}
	}
	if (!rf_measurements_run(proposer->setup, measurements, proposed ? NULL : proposer->measured, error))
		return false;
	for (guint index = 0; index < measurements->len; index++)
		((struct rf_fit_search *)searches->pdata[index])->groups =
			g_steal_pointer(&rf_measurement_at(measurements, index)->groups);
	return true;
}

static void note_needs(const struct rf_proposer *proposer)
{
	rf_proposal *proposal = proposer->proposal;
	proposal->need = g_new(int64_t, count_callers(proposer));
	for (uint32_t caller = 0; caller < count_callers(proposer); caller++) {
		uint32_t need = proposer->measured[caller].need;
		const rf_round_sizes *round_sizes =
			need ? proposal->main_fit[proposal->tier_of[caller]]->search->round_sizes : NULL;
		proposal->need[caller] =
			round_sizes && need <= round_sizes->grid->count ? round_sizes->allowances[need - 1] : RF_ABSENT;
	}
}

static bool run_steps(struct rf_proposer *proposer, GError **error)
{
	rf_proposal *proposal = proposer->proposal;
	const struct rf_recommend_request *request = proposer->request;
	if (!rf_start_policy(proposer, error) || !rf_set_abuse_aside(proposer, error) ||
	    (rf_policy_has_limits(request->policy) && !rf_make_exceptions(proposer, error)))
		return false;
	g_autoptr(GArray) proposed = NULL;
	if (proposal->proposed && request->most_tiers > 1 &&
	    !(renew_setup(proposer, error) && (proposed = rf_propose_tiers(proposer, error))))
		return false;
	if (!rf_list_fits(proposer, error) || !rf_policy_check(proposal->policy, error) ||
	    !renew_setup(proposer, error) || !measure(proposer, proposed, error) || !rf_order_tiers(proposer, error))
		return false;
	note_needs(proposer);
	for (guint index = 0; index < proposal->fits->len; index++)
		rf_fit_solve(rf_fit_at(proposal, index), &proposal->policy->targets, request->margin);
	if (!rf_measure_unscreened(proposer, error) || !rf_confirm_proposal(proposer, error))
		return false;
	return !proposer->is_final ||
	       (rf_find_reasons(proposer, error) && (!request->comparison || rf_compare_algorithms(proposer, error)));
}

/* Only the steps read an override's totals, and there may be one for each caller. */
static void free_overrides_groups(const rf_proposal *proposal)
{
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		if (fit->override)
			g_clear_pointer(&fit->search->groups, g_array_unref);
	}
}

/* `proposer` has only what stands before its `proposal`. */
static rf_proposal *propose_once(struct rf_proposer proposer, struct rf_span span, GError **error)
{
	g_autoptr(rf_proposal) proposal = proposer.proposal = g_new(rf_proposal, 1);
	*proposal = (rf_proposal){ .span = span,
				   .fits = g_ptr_array_new_with_free_func(rf_fit_free),
				   .exceptions = g_array_new(false, false, sizeof(struct rf_exception)),
				   .quotas = g_array_new(false, false, sizeof(struct rf_quota)) };
	const GArray *days = proposer.recommendation->day_list;
	const rf_zone *zone = proposer.recommendation->input->zone;
	while (proposer.day_count < days->len &&
	       rf_day_span(zone, g_array_index(days, int64_t, proposer.day_count)).begin_us < span.end_us)
		proposer.last_day = g_array_index(days, int64_t, proposer.day_count++);
	proposer.given_limits = g_hash_table_new(NULL, NULL);
	proposer.tight_limits = g_hash_table_new(NULL, NULL);
	proposer.new_overrides = g_hash_table_new(NULL, NULL);
	proposer.scenario = proposer.request->scenario;
	proposer.measured = g_new0(struct rf_measured_caller, count_callers(&proposer));
	bool made = run_steps(&proposer, error);
	free_overrides_groups(proposal);
	rf_grid_setup_free(proposer.setup);
	g_hash_table_unref(proposer.given_limits);
	g_hash_table_unref(proposer.tight_limits);
	g_hash_table_unref(proposer.new_overrides);
	g_free(proposer.measured);
	return made ? g_steal_pointer(&proposal) : NULL;
}

/* By caller, those whose new override gives no more than their tier now does; NULL if there are none. */
static bool *find_needless_overrides(const struct rf_proposer *proposer, const rf_proposal *proposal)
{
	bool *needless = NULL;
	for (guint index = 0; index < proposal->fits->len; index++) {
		const rf_fit *fit = rf_fit_at(proposal, index);
		const rf_fit *of_tier = fit->is_new_override ? rf_fit_of_given(proposal, fit->given) : NULL;
		if (!of_tier || !rf_size_covers(of_tier->search->size, fit->search->size))
			continue;
		needless = needless ? needless : g_new0(bool, count_callers(proposer));
		needless[rf_input_find_caller(proposer->recommendation->input, fit->override)] = true;
	}
	return needless;
}

/* A tier can be lifted past an override, to keep its distance from the tier below. That override would be a cut. */
static rf_proposal *propose(struct rf_proposer proposer, struct rf_span span, GError **error)
{
	g_autoptr(rf_proposal) proposal = propose_once(proposer, span, error);
	g_autofree bool *needless = proposal ? find_needless_overrides(&proposer, proposal) : NULL;
	proposer.stays_on_tier = needless;
	return needless ? propose_once(proposer, span, error) : g_steal_pointer(&proposal);
}

/*
 * Upper tiers keep the heaviest callers from failing. If that makes the policy too loose for its targets, a single
 * tier is tried, under which those callers fail as far as `may_fail` allows.
 */
static rf_proposal *propose_with_fewer_tiers_if_need_be(struct rf_proposer proposer, struct rf_span span,
							GError **error)
{
	g_autoptr(rf_proposal) proposal = propose(proposer, span, error);
	if (!proposal || !proposal->proposed || proposal->policy->tiers->len == 1 ||
	    !proposer.request->policy->targets.may_fail.parts || !rf_is_too_loose(proposal))
		return g_steal_pointer(&proposal);
	struct rf_recommend_request flat = *proposer.request;
	flat.most_tiers = 1;
	proposer.request = &flat;
	g_autoptr(rf_proposal) other = propose(proposer, span, error);
	return !other || rf_scorecard_passes(other->card) ? g_steal_pointer(&other) : g_steal_pointer(&proposal);
}

/*
 * Leaving a caller out changes who the cover takes in, and the share of requests over utilization, so it could loosen
 * the default tier. The limits that would be proposed with no excuses are therefore found first, as a ceiling.
 */
rf_proposal *rf_proposal_new(rf_caller_facts *facts, const rf_recommendation *recommendation, struct rf_span span,
			     bool is_final, GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	struct rf_proposer proposer = { facts, recommendation, request, is_final };
	if (!request->policy->targets.excused || rf_policy_has_limits(request->policy))
		return propose_with_fewer_tiers_if_need_be(proposer, span, error);
	g_autoptr(rf_policy) policy = rf_policy_copy(request->policy);
	g_clear_pointer(&policy->targets.excused, rf_caller_list_free);
	struct rf_recommend_request without_excuses = *request;
	without_excuses.policy = policy;
	g_autoptr(rf_proposal) unexcused =
		propose((struct rf_proposer){ facts, recommendation, &without_excuses }, span, error);
	if (!unexcused)
		return NULL;
	rf_proposal_free_caller_data(unexcused);
	proposer.unexcused = unexcused;
	return propose_with_fewer_tiers_if_need_be(proposer, span, error);
}

void rf_proposal_free_caller_data(rf_proposal *proposal)
{
	g_clear_pointer(&proposal->card, rf_scorecard_free);
	g_clear_pointer(&proposal->screened_card, rf_scorecard_free);
	g_clear_pointer(&proposal->screened_policy, rf_policy_free);
	g_clear_pointer(&proposal->need, g_free);
	proposal->outcome = NULL;
	for (guint index = proposal->fits->len; index-- > 0;)
		if (rf_fit_at(proposal, index)->override)
			g_ptr_array_remove_index(proposal->fits, index);
}

void rf_proposal_free(rf_proposal *proposal)
{
	if (!proposal)
		return;
	rf_proposal_free_caller_data(proposal);
	g_clear_pointer(&proposal->other_cover_tiers, g_array_unref);
	g_ptr_array_unref(proposal->fits);
	g_free(proposal->main_fit);
	g_free(proposal->tier_order);
	g_free(proposal->tier_of);
	g_free(proposal->given_tier_of);
	g_clear_pointer(&proposal->set_aside, g_array_unref);
	g_array_unref(proposal->exceptions);
	g_array_unref(proposal->quotas);
	rf_caller_days_free(proposal->storms);
	g_clear_pointer(&proposal->policy, rf_policy_free);
	g_free(proposal);
}
