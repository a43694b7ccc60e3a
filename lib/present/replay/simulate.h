/* Builds the result of `ratefit simulate` from the outcomes of its candidates. */
#pragma once

#include "replay/setup/demand.h"
#include "result/tree.h"

/* The result borrows the outcomes, which need RF_MEASURE_CALLERS. `cards` has the rf_scorecard of each. */
rf_node *rf_describe_simulation(const GPtrArray *outcomes, const GPtrArray *cards, const struct rf_demand *demand);
