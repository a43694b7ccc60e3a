/* Replays whole policies side by side, and judges each by its targets and by a bound on waiting. */
#pragma once

#include "replay/engine/scorecard.h"

struct rf_judge {
	rf_caller_facts *facts;
	struct rf_demand demand;
	/* A request that waits longer than this for the call that serves it is late, and counts as lost; or RF_ABSENT.
	 */
	int64_t most_wait_us;
};

typedef struct rf_judged {
	rf_policy *policy;
	rf_scorecard *card; /* its outcome has RF_MEASURE_CALLERS */
	int64_t late;
	bool is_too_late; /* the late and the lost requests together miss the target `lost` */
	bool passes;
	bool serves_log; /* it misses nothing, except that quotas of our own may run out later */
} rf_judged;

static inline bool rf_target_is_time(enum rf_target target)
{
	return target >= RF_TARGET_QUEUE_P95 && target <= RF_TARGET_LATENCY_MAX;
}

static inline int64_t rf_unserved(const rf_judged *judged)
{
	return judged->card->outcome->total.lost + judged->late;
}

/* Takes over an array of checked policies, which has no free function. Returns an array that owns an rf_judged for
 * each. */
GPtrArray *rf_judge_policies(const struct rf_judge *judge, GPtrArray *policies, GError **error);
/* Takes over the policy. NULL gives NULL. */
rf_judged *rf_judge_policy(const struct rf_judge *judge, rf_policy *policy, GError **error);
void rf_judged_free(rf_judged *judged);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_judged, rf_judged_free)

/* A copy with no limits, providers or clients, for measuring the demand itself. Check it once it has its new limits. */
rf_policy *rf_bare_policy(const rf_policy *policy);
/* Removes the `clients` of the policy, its tiers and its overrides. */
void rf_clear_clients(rf_policy *policy);
