/*
 * The steps that make a proposal: start its policy, set abuse aside, propose tiers or make exceptions, fit each limit,
 * add the margin and the quotas, and confirm by replay. proposal.c runs them; each is declared here with the name of
 * its file, as are the later steps of rf_recommend().
 */
#pragma once

#include "tune/measure/measure.h"
#include "tune/recommend/recommend.h"

/* The working state of one fit. Points are those of `round_sizes`. */
struct rf_fit_search {
	const rf_round_sizes *round_sizes;
	struct rf_measurement measurement; /* what to measure; the result goes to `groups` */
	int *group_of_tier; /* owned here, for `measurement` */
	bool *finds_needs; /* likewise */
	GArray *groups; /* struct rf_group, one for each tier that the limit applies to; an override's is not kept */
	const rf_limit *limit_below; /* its counterpart in the nearest lower tier that has one */
	const rf_fit *fit_below; /* that limit's fit, if it has one with the same round sizes */
	struct rf_size least; /* the fit is no smaller than this, the fit of the tier below */
	struct rf_size floor; /* the recommended size is no smaller than this, from the request's floors */
	struct rf_size costliest; /* nor than this, so that a route that could pass before still can */
	struct rf_size ceiling; /* zeros, or the size that it would get if no caller were excused */
	struct rf_size most; /* the recommended size is no larger than this, from the shared quotas */
	bool is_tight; /* on a refit, it fails more than a few callers */
	GArray *unscreened_groups; /* as `groups`, with nothing set aside; NULL if that makes no difference */
	size_t point; /* of the fit; RF_NO_POINT if the limit sees no request */
	GArray *frontier; /* size_t points */
	struct rf_size size; /* as recommended */
};

/* What the steps share while they make one proposal. */
struct rf_proposer {
	rf_caller_facts *facts;
	const rf_recommendation *recommendation; /* for its calendar, its loads and its cache of round sizes */
	const struct rf_recommend_request *request;
	bool is_final; /* false for the backtest's proposal */
	const rf_proposal *unexcused; /* optional: the proposal if no caller were excused */
	const bool *stays_on_tier; /* optional, by caller: it gets no new override */
	rf_proposal *proposal;
	int64_t last_day, day_count; /* of the span's days with traffic */
	struct rf_scenario scenario; /* the request's, without the storms' repeats until rf_excuse_storms() */
	GHashTable *given_limits; /* from each limit of the proposal's policy to its `given` */
	GHashTable *tight_limits, *new_overrides; /* sets of those limits */
	rf_grid_setup *setup; /* for the proposal's policy as it now is */
	struct rf_measured_caller *measured; /* by caller */
	bool tiers_from_log;
	bool must_tighten; /* the policy is too loose for its targets, which is ground enough for a cut */
};

/* Runs every step. For the final proposal it also finds the limiting callers and the alternatives. */
rf_proposal *rf_proposal_new(rf_caller_facts *facts, const rf_recommendation *recommendation, struct rf_span span,
			     bool is_final, GError **error);
void rf_proposal_free(rf_proposal *proposal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_proposal, rf_proposal_free)
/* Frees all that grows with the number of callers, such as overrides' fits, except `tier_of` and the policy. */
void rf_proposal_free_caller_data(rf_proposal *proposal);

/* recommend.c. Fails for a log that is sampled, or mostly unreadable. */
bool rf_check_fittable(const rf_input *input, const struct rf_targets *targets, GError **error);

/* start_policy.c */
bool rf_policy_has_limits(const rf_policy *policy);
/*
 * The fitted numbers hold only for the scenario's replicas and clients, so these are written into the policy, as is the
 * share of unreadable lines. Clients that the policy already has are not overwritten.
 */
void rf_take_scenario(rf_policy *policy, const struct rf_scenario *scenario, const rf_input *input);
/* Gives the proposal its policy, with every tier that is known beforehand, a limit for each, and `tier_of`. */
bool rf_start_policy(struct rf_proposer *proposer, GError **error);
/* A rule of the algorithm or gateway that was asked for, else a token bucket. Its numbers are placeholders. */
struct rf_rule rf_requested_rule(const struct rf_recommend_request *request, int64_t period_us);
/* Adds a cost budget and a concurrency cap to the tier, each if the log has the field for it. */
void rf_add_extra_limits(const struct rf_proposer *proposer, rf_tier *tier);

/* set_aside.c. Screens the span, and excuses in the policy each day that is set aside whole. */
bool rf_set_abuse_aside(struct rf_proposer *proposer, GError **error);
/* Excuses the days of storms too, and puts their repeats back into the scenario, once the limits are measured. */
void rf_excuse_storms(struct rf_proposer *proposer);

/* exceptions.c. On a refit, gives the few callers that fail a higher tier or an override, and finds tight limits. */
bool rf_make_exceptions(struct rf_proposer *proposer, GError **error);

/* How many of a tier's callers are few: 3 or a twentieth, but at most half. */
static inline int64_t rf_few_callers(int64_t callers)
{
	return MIN(MAX(3, callers / 20), callers / 2);
}

struct rf_heavy_user {
	uint32_t caller;
	const rf_limit *limit;
};

/* heavy_users.c. For each limit, the few struct rf_heavy_user without which it would meet utilization_p95. */
GArray *rf_find_heavy_users(const struct rf_proposer *proposer, const rf_scorecard *card, GError **error);

/* refit.c. Measures `unscreened_groups`, where a cut is in question. */
bool rf_measure_unscreened(struct rf_proposer *proposer, GError **error);
/* The size for a limit that existed: the same, raised or cut. It sets the fit's `change`. */
struct rf_size rf_refit_size(const struct rf_proposer *proposer, rf_fit *fit, struct rf_share margin);
/* The size that is no tighter than today's rule. */
struct rf_size rf_size_today(const rf_fit *fit);

/* write_sizes.c. Writes the fits' sizes into the policy, each lifted to its due above the tier below. */
void rf_write_sizes(const rf_proposal *proposal);

/* daily_quotas.c. Adds the quotas that bind, once the tiers' other limits have their numbers. */
void rf_add_daily_quotas(const struct rf_proposer *proposer);

/* capacity_limits.c. Adds a shared limit for each capacity that nothing guarantees. Returns how many it added. */
guint rf_add_capacity_limits(const struct rf_proposer *proposer);

/* forecast.c. Sets the recommendation's `forecast`. */
bool rf_make_forecast(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error);

/* tiers.c. Adds tiers above the default one, and returns a struct rf_group for each tier. */
GArray *rf_propose_tiers(struct rf_proposer *proposer, GError **error);

/* fit_list.c. Makes an rf_fit for each limit that is not pinned, once the policy has all its tiers. */
bool rf_list_fits(struct rf_proposer *proposer, GError **error);
/* Whether a limit is pinned, or shares its counter, and so its rate, with one that is. */
bool rf_limit_is_fixed(const rf_policy *policy, const rf_limit *limit);
/* The round sizes to try for a limit of the proposal's policy. */
const rf_round_sizes *rf_proposer_round_sizes(const struct rf_proposer *proposer, const rf_limit *limit,
					      GError **error);
/* The least size that is no tighter than any of the request's floors that hold for the limit. */
struct rf_size rf_proposer_floor(const struct rf_proposer *proposer, const rf_limit *limit,
				 const rf_round_sizes *round_sizes);

/* The `ceiling` for a limit of the default tier. */
struct rf_size rf_proposer_ceiling(const struct rf_proposer *proposer, const rf_limit *limit,
				   const rf_round_sizes *round_sizes);

/*
 * A tier that stands for an org is no plan. It is above or below no other tier, and nobody is moved to it or from it.
 */
static inline bool rf_is_plan(const rf_proposal *proposal, int tier)
{
	return !rf_tier_at(proposal->policy, tier)->org;
}

/* tier_order.c. Sets `tier_order`. On a refit it needs no measurement. */
bool rf_find_tier_order(struct rf_proposer *proposer, GError **error);
/* Does that too, sorts the fits by it, and finds each fit's counterpart in the tier below. */
bool rf_order_tiers(struct rf_proposer *proposer, GError **error);

/* fit.c. Finds a measured fit's frontier and chooses its point. The fit of the tier below must be solved first. */
void rf_fit_solve(rf_fit *fit, const struct rf_targets *targets, struct rf_share margin);
/* The best point for the fit's groups as they now are; RF_NO_POINT if none meets the targets. */
size_t rf_fit_choose(const rf_fit *fit, const struct rf_targets *targets, struct rf_share margin);
/* The size at `point`, scaled up to a quota's whole period and multiplied by the margin. */
struct rf_size rf_fit_scaled_size(const rf_fit *fit, size_t point, struct rf_share margin);
/* The same, lifted to the floor and to the costliest route: the recommended size, before any raise. */
struct rf_size rf_fit_size_at(const rf_fit *fit, size_t point, struct rf_share margin);
void rf_fit_free(void *data);

/* confirm.c. Adds the margin, replays the policy, and raises the limits that make it miss a target. */
bool rf_confirm_proposal(struct rf_proposer *proposer, GError **error);
/* Whether the target is one that limits miss by being too loose. */
bool rf_target_wants_tighter(enum rf_target target);
/* Whether the proposal has a miss that looser limits would only make worse. */
bool rf_is_too_loose(const rf_proposal *proposal);

/* reasons.c. Finds each fit's limiting callers. */
bool rf_find_reasons(struct rf_proposer *proposer, GError **error);

/* algorithms.c. Finds each main fit's `alternatives`. */
bool rf_compare_algorithms(struct rf_proposer *proposer, GError **error);

/* backtest.c. Sets the recommendation's `backtest`. It needs two days with traffic. */
bool rf_run_backtest(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error);
void rf_backtest_free(rf_backtest *backtest);

/* findings.c and trust.c. They fill the members of those names, once all else in the recommendation is set. */
void rf_collect_findings(rf_recommendation *recommendation);
void rf_findings_clear(struct rf_findings *findings);
void rf_list_trust_reasons(rf_recommendation *recommendation);

/* Whether the limit holds all of one caller's requests to a rate within the horizon. */
bool rf_limit_paces_callers(const rf_limit *limit, int64_t horizon_us);
/* The least allowance among a tier's limits that pace callers; RF_ABSENT if it has none. */
int64_t rf_tier_allowance(const rf_policy *policy, int tier, int64_t horizon_us);
/*
 * Of a tier's limits on each caller's rate within the horizon, in requests or in logged cost, the one that sees most
 * routes, and of those the tightest. NULL if it has none.
 */
rf_limit *rf_broadest_limit(const rf_policy *policy, int tier, int64_t horizon_us, bool of_cost);
