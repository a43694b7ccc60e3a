/* Builds the result of `ratefit sweep`: the frontier, and a table of every pair of rate and burst. */
#pragma once

#include "replay/grid/sweep.h"
#include "result/tree.h"

/* `request` is the one that the sweep was run with. The result borrows the input. */
rf_node *rf_describe_sweep(const rf_sweep *sweep, const struct rf_sweep_request *request, const rf_input *input);
