/*
 * Sentences on lost and delayed requests, to go beside a count of refusals. Each function adds none if there are none.
 */
#pragma once

#include "replay/engine/outcome.h"
#include "result/tree.h"

/* How many requests are never served, where clients retry; and how many never could be. Needs RF_MEASURE_CALLERS. */
void rf_say_losses(const rf_outcome *outcome, rf_node *parent);
/* Only the latter. */
void rf_say_oversized(const rf_outcome *outcome, rf_node *parent);
/* How many requests a limit queues, and for how long. */
void rf_say_delays(const rf_outcome *outcome, rf_node *parent);
