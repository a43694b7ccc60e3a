/*
 * What an operator should know before adopting a proposal, as plain data: why targets are missed, what was
 * set aside, and which callers deserve a look.
 */
#pragma once

#include "replay/engine/scorecard.h"
#include "tune/recommend/profile.h"
#include "tune/screen/screen.h"

/* Why no policy was found that meets a target. */
enum rf_conflict_kind {
	RF_CONFLICT_UNMEASURED, /* the log or the scenario lacks what the target needs */
	RF_CONFLICT_BAD_LOG, /* the target is about the log, and no limit bears on it */
	RF_CONFLICT_FLOOR, /* it needs tighter limits than a floor allows */
	RF_CONFLICT_REJECTION, /* it needs tighter limits than the rejection and utilization targets allow */
	RF_CONFLICT_CAPACITY, /* the traffic exceeds the capacity, so the shared limit refuses too much */
	RF_CONFLICT_OUTAGE, /* an outage of the counters' store fails closed */
	RF_CONFLICT_PINNED, /* it needs looser limits, and some limit is pinned */
	RF_CONFLICT_QUOTA, /* one that may not be raised runs out */
	RF_CONFLICT_UNREACHABLE, /* no larger numbers meet it */
};

struct rf_conflict {
	enum rf_target target;
	enum rf_conflict_kind kind;
};

/* A caller that needs more than its tier should give. */
struct rf_outlier {
	uint32_t caller;
	int tier;
	bool fails_now; /* under the given policy, so it is an exception; else it alone doubles its tier's limit */
	int better_tier; /* the lowest higher tier that would hold it; -1 if it needs an override */
};

/* The caller-days that were set aside for one incident, or else for one reason. */
struct rf_aside_group {
	const struct rf_incident *incident; /* may be NULL */
	const struct rf_set_aside *busiest;
	int64_t callers, requests;
	int64_t busiest_days; /* of the caller of `busiest` */
};

struct rf_findings {
	GArray *conflicts; /* struct rf_conflict, one for each target that fails; the two capacities count as one */
	bool margin_dropped; /* the proposal passes, but only without the margin that was asked for */
	int64_t raised_limits, cut_limits; /* of the given policy */
	const rf_limit *overtaken; /* a pinned limit that allows less than the raised one of a lower tier; or NULL */
	GArray *aside_groups; /* struct rf_aside_group: the incidents, largest first, and then by reason */

	/* A caller is promoted if ratefit proposed the tiers, and put it above the default one. */
	GArray *promoted; /* uint32_t callers, busiest first */
	int64_t promoted_fitted, promoted_failing; /* those that the fits count, and that the default tier would fail */

	int64_t labelled[RF_LABELS]; /* how many callers have each label */
	GArray *suspects; /* uint32_t callers with RF_LABEL_SUSPECT that the user has not excused, busiest first */
	uint32_t favoured_suspect; /* one that sets a limit's number, else the busiest promoted one, else RF_NO_NAME */
	GArray *outliers; /* struct rf_outlier, greatest need first */
};
