/*
 * Shortfalls. A replay cannot show that a quota lasts for a period that is longer than the log. So it adds up what each
 * key takes of such a quota, and carries that on to a whole period at the log's pace.
 */
#pragma once

#include "replay/engine/engine.h"

/* Adds the cost of a block's requests, before they are decided. */
void rf_count_quota_demand(rf_engine *engine, const struct rf_block *block);
/* Adds the cost of a call that a provider, or our limiter for it, admits. */
void rf_count_quota_call(rf_engine *engine, const struct rf_live_request *live);
/* Takes a lost request's cost off again. It stays on a quota that refused it, which would have had to cover it. */
void rf_count_quota_loss(rf_engine *engine, const struct rf_live_request *live);
/* Tallies the partition's keys that need more than they have, and forgets all keys. */
void rf_close_quota_uses(rf_engine *engine);

/* The outcome's `shortfalls`, once it has its limits. */
GArray *rf_gather_shortfalls(const rf_outcome *outcome, const rf_run *run, const struct rf_tally *tally);
