/*
 * The steps that make a proposal: start its policy, propose tiers, fit each limit, add the margin, and confirm by
 * replay. proposal.c runs them; each is declared here with the name of its file, as are the later steps of
 * rf_recommend().
 */
#pragma once

#include "tune/recommend/measure.h"
#include "tune/recommend/recommend.h"

/* The working state of one fit. Points are those of `round_sizes`. */
struct rf_fit_search {
	const rf_round_sizes *round_sizes;
	struct rf_measurement measurement; /* what to measure; the result goes to `groups` */
	int *group_of_tier; /* owned here, for `measurement` */
	bool *finds_needs; /* likewise */
	GArray *groups; /* struct rf_group, one for each tier that the limit applies to */
	const rf_limit *limit_below; /* its counterpart in the nearest lower tier that has one */
	const rf_fit *fit_below; /* that limit's fit, if it has one with the same round sizes */
	struct rf_size least; /* the fit is no smaller than this, the fit of the tier below */
	struct rf_size floor; /* the recommended size is no smaller than this, from the request's floors */
	struct rf_size costliest; /* nor than this, so that a route that could pass before still can */
	size_t point; /* of the fit; RF_NO_POINT if the limit sees no request */
	GArray *frontier; /* size_t points */
	struct rf_size size; /* as recommended */
};

/* What the steps share while they make one proposal. */
struct rf_proposer {
	rf_caller_facts *facts;
	const struct rf_recommend_request *request;
	rf_round_sizes_cache *round_sizes_cache;
	bool is_final; /* false for the backtest's proposal */
	rf_proposal *proposal;
	rf_grid_setup *setup; /* for the proposal's policy as it now is */
	struct rf_measured_caller *measured; /* by caller */
	bool tiers_from_log;
};

/* Runs every step. For the final proposal it also finds the limiting callers and the alternatives. */
rf_proposal *rf_proposal_new(rf_caller_facts *facts, const struct rf_recommend_request *request,
			     rf_round_sizes_cache *round_sizes_cache, struct rf_span span, bool is_final,
			     GError **error);
void rf_proposal_free(rf_proposal *proposal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_proposal, rf_proposal_free)
/* Frees all that grows with the number of callers, except `tier_of`. */
void rf_proposal_free_caller_data(rf_proposal *proposal);

/* start_policy.c */
bool rf_policy_has_limits(const rf_policy *policy);
/* Gives the proposal its policy, with every tier that is known beforehand, a limit for each, and `tier_of`. */
bool rf_start_policy(struct rf_proposer *proposer, GError **error);
/* A rule of the algorithm or gateway that was asked for, else a token bucket. Its numbers are placeholders. */
struct rf_rule rf_requested_rule(const struct rf_recommend_request *request, int64_t period_us);
/* Adds a cost budget and a concurrency cap to the tier, each if the log has the field for it. */
void rf_add_extra_limits(const struct rf_proposer *proposer, rf_tier *tier);

/* tiers.c. Adds tiers above the default one, and returns a struct rf_group for each tier. */
GArray *rf_propose_tiers(struct rf_proposer *proposer, GError **error);

/* fit_list.c. Makes an rf_fit for each limit that is not pinned, once the policy has all its tiers. */
bool rf_list_fits(struct rf_proposer *proposer, GError **error);
/* The round sizes to try for a limit of the proposal's policy. */
const rf_round_sizes *rf_proposer_round_sizes(const struct rf_proposer *proposer, const rf_limit *limit,
					      GError **error);
/* The least size that is no tighter than any of the request's floors that hold for the limit. */
struct rf_size rf_proposer_floor(const struct rf_proposer *proposer, const rf_limit *limit,
				 const rf_round_sizes *round_sizes);

/* tier_order.c. Sets `tier_order`, sorts the fits by it, and finds each fit's counterpart in the tier below. */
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
/* Whether the card has a miss that looser limits would only make worse. */
bool rf_is_too_loose(const rf_scorecard *card);

/* reasons.c. Finds each fit's limiting callers. */
bool rf_find_reasons(struct rf_proposer *proposer, GError **error);

/* algorithms.c. Finds each main fit's `alternatives`. */
bool rf_compare_algorithms(struct rf_proposer *proposer, GError **error);

/* backtest.c. Sets the recommendation's `backtest`. `day_list` has the days with traffic (int64_t), two or more. */
bool rf_run_backtest(rf_recommendation *recommendation, rf_caller_facts *facts, const GArray *day_list, GError **error);
void rf_backtest_free(rf_backtest *backtest);

/* findings.c and confidence.c. They fill the members of those names, once all else in the recommendation is set. */
void rf_collect_findings(rf_recommendation *recommendation);
void rf_findings_clear(struct rf_findings *findings);
void rf_rate_confidence(rf_recommendation *recommendation);

/* Whether the limit holds all of one caller's requests to a rate within the horizon. */
bool rf_limit_paces_callers(const rf_limit *limit, int64_t horizon_us);
/* The least allowance among a tier's limits that pace callers; RF_ABSENT if it has none. */
int64_t rf_tier_allowance(const rf_policy *policy, int tier, int64_t horizon_us);
