/* The result of `simulate`. */
#pragma once

#include "replay/setup/demand.h"
#include "result/tree.h"

/* It borrows the outcomes, each an rf_outcome with RF_MEASURE_CALLERS. */
rf_node *rf_describe_simulation(const GPtrArray *outcomes, const struct rf_demand *demand);
