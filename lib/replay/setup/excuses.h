/* A policy's excuses, by the callers and days of one trace: whose requests the targets ignore, and when. */
#pragma once

#include "replay/setup/caller_days.h"
#include "replay/setup/caller_facts.h"

typedef struct rf_excuses {
	bool *always; /* by caller */
	rf_caller_days *days; /* of other callers; NULL if there are none */
} rf_excuses;

rf_excuses *rf_excuses_new(rf_caller_facts *facts, const rf_caller_list *excused);
void rf_excuses_free(rf_excuses *excuses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_excuses, rf_excuses_free)

static inline bool rf_is_excused_at(const rf_excuses *excuses, uint32_t caller, int64_t time_us)
{
	return excuses->always[caller] || rf_caller_days_hold(excuses->days, caller, time_us);
}
