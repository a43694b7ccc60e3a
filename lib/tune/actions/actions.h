/*
 * The actions that the monthly report advises, such as raising a limit or moving a caller to another tier. Each is a
 * struct with a kind and the evidence for it; present/report puts them into words. They follow the refit.
 *
 *	g_autoptr(rf_actions) actions = rf_actions_new(analysis, history);
 *	if (actions->list->len)
 *		most_urgent = rf_action_at(actions, 0)->kind;
 */
#pragma once

#include "tune/monthly/history.h"

#define RF_QUOTED_WARNINGS 2
#define RF_FEW_CALLERS 3 /* the most that the actions name for one reason */

/* The most urgent comes first. Each comment ends with the member of struct rf_action that holds the evidence. */
enum rf_action_kind {
	RF_ACTION_UNREADABLE, /* so many lines are unreadable that all the rest is in doubt: `health` */
	RF_ACTION_ADOPT, /* no policy is given, so set a tier's recommended limits: `adoption` */
	RF_ACTION_RAISE, /* a limit is too tight: `use` and `raise` */
	RF_ACTION_PINNED, /* a pinned limit is too tight, and has no recommended numbers: `use` */
	RF_ACTION_INCIDENT, /* a retry storm is set aside: `aside` */
	RF_ACTION_SET_ASIDE, /* callers are, for another reason: `aside` */
	RF_ACTION_SUSPECT, /* a caller that looks like an abuser affects the result: `suspect` */
	RF_ACTION_OUTGROWN, /* a caller fails on its tier, and gets a higher one or an override: `move` */
	RF_ACTION_MORE_OUTGROWN, /* the rest of such callers: `more_outgrown` */
	RF_ACTION_MISSED, /* a target is missed, and no raise meets it: `miss` */
	RF_ACTION_LOGGED_FAILURES, /* callers fail in the log, but not in the replay: `logged_failures` */
	RF_ACTION_LOG_ONLY, /* try the recommended limits before enforcing them: `testing` */
	RF_ACTION_MISMATCH, /* the log and the replay differ much in their refusals: the analysis has both */
	RF_ACTION_RETRY_STORM, /* callers retry a refusal at once: `storm` */
	RF_ACTION_HEALTH, /* the log draws warnings: `health` */
	RF_ACTION_HEADROOM, /* a limit could be much lower: `use` and `backtest_failing` */
	RF_ACTION_NEVER_BOUND, /* no request came near a limit: `use` */
};

/* Why a limit is too tight. If several reasons hold, it is the first of these. */
enum rf_limit_problem {
	RF_PROBLEM_NONE, /* it meets the targets, although it may not once other limits are raised */
	RF_PROBLEM_FAILING_CALLERS,
	RF_PROBLEM_AFTER_REFUSALS, /* the requests that it refuses are lost, or recover too late */
	RF_PROBLEM_UTILIZATION,
};

/* What one limit of the given policy did in the replay, over all the tiers that it applies to. What is set aside is no
 * problem. */
struct rf_limit_use {
	bool is_main; /* it is the main limit of some tier */
	int64_t requests, refused, delayed, peak_bp;
	enum rf_limit_problem problem;
	const struct rf_score *missed; /* for RF_PROBLEM_AFTER_REFUSALS and RF_PROBLEM_UTILIZATION */
	int64_t failing, failing_windows; /* of the failing callers that it refused more than any other limit did */
	const char *busiest_failing;
};

/* What the replay of the recommended policy showed. */
enum rf_raise_effect {
	RF_RAISE_UNPROVEN, /* this limit failed no caller, and some target is still missed */
	RF_RAISE_STILL_FAILING, /* some of this limit's failing callers still fail */
	RF_RAISE_NONE_FAILING, /* none of them does, but some target is still missed */
	RF_RAISE_MEETS_TARGETS,
};

struct rf_raise {
	enum rf_raise_effect effect;
	bool is_alone; /* nothing else was raised, and no caller is an exception */
	int64_t still_failing;
	bool is_for_tier_below; /* it only keeps its distance from that one */
};

enum rf_tier_role {
	RF_TIER_GIVEN, /* one of several that the policy or the log names */
	RF_TIER_ONLY,
	RF_TIER_DEFAULT, /* the lowest of several that ratefit proposes */
	RF_TIER_UPPER, /* one of the others */
};

struct rf_adoption {
	int tier;
	enum rf_tier_role role;
	const char *busiest[RF_FEW_CALLERS]; /* only for RF_TIER_UPPER */
	int64_t busiest_count;
	const char *limiting_caller; /* for other roles: the one of several that sets the rate; or NULL */
};

/* How a suspect affects the result. */
enum rf_influence {
	RF_INFLUENCE_NONE,
	RF_INFLUENCE_FAILS, /* it fails, so the given policy misses a target */
	RF_INFLUENCE_UPPER_TIER, /* the recommendation puts it on an upper tier */
	RF_INFLUENCE_SETS_LIMIT, /* the recommended limit would be lower without it */
};

struct rf_suspect {
	uint32_t caller;
	enum rf_influence influence;
	const struct rf_rule *without; /* for RF_INFLUENCE_SETS_LIMIT */
};

/* How far the recommended limits could be tested. */
enum rf_testing {
	RF_TESTING_TOO_SHORT, /* the log is too short even to measure a rate */
	RF_TESTING_NO_BACKTEST,
	RF_TESTING_BACKTESTED,
};

struct rf_action {
	enum rf_action_kind kind;
	int64_t weight; /* within a kind, the heavier comes first */

	/* What it is about, and what it proposes. Each is NULL where the kind has none. */
	const char *tier, *caller, *new_tier;
	const rf_limit *limit;
	const struct rf_rule *new_rule; /* for `limit` */

	/* The evidence. */
	struct rf_limit_use use;
	struct rf_raise raise;
	int64_t backtest_failing; /* the limit's callers that a fit to the earlier days failed */
	struct rf_adoption adoption;
	enum rf_testing testing;
	struct rf_suspect suspect;
	const struct rf_aside_group *aside;
	struct {
		const struct rf_exception *exception;
		int64_t refused; /* under the recommended policy */
	} move;
	int64_t more_outgrown;
	struct {
		const struct rf_score *score;
		bool is_met_by_recommendation;
		int64_t outage_refused; /* the attempts that an outage refuses, if that may be the cause */
	} miss;
	struct {
		int64_t callers;
		bool has_others; /* other callers fail in the log too, and other actions cover them */
	} logged_failures;
	struct {
		int64_t callers, refused; /* the refusals are those of `caller`, which has the most */
	} storm;
	struct {
		const struct rf_warning *first[RF_QUOTED_WARNINGS];
		int64_t count;
	} health;
};

typedef struct rf_actions {
	GArray *list; /* struct rf_action, the most urgent first */
} rf_actions;

/* The result borrows the analysis. */
rf_actions *rf_actions_new(const rf_analysis *analysis, const rf_history *history);
void rf_actions_free(rf_actions *actions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_actions, rf_actions_free)

static inline const struct rf_action *rf_action_at(const rf_actions *actions, size_t index)
{
	return &g_array_index(actions->list, struct rf_action, index);
}

/* Whether most of what the recommended limits let through in addition is lost at the providers. */
bool rf_raises_only_move_loss(const rf_analysis *analysis);

/* The requests that providers, and our limiters for them, lose. */
static inline int64_t rf_lost_beyond_limits(const rf_outcome *outcome)
{
	return outcome->layers[RF_LAYER_OWN_LIMITS].lost + outcome->layers[RF_LAYER_PROVIDER].lost;
}
