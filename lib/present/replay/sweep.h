/* The result of `sweep`. */
#pragma once

#include "replay/grid/sweep.h"
#include "result/tree.h"

/* The sweep command's result, for the same request. It borrows the input. */
rf_node *rf_describe_sweep(const rf_sweep *sweep, const struct rf_sweep_request *request, const rf_input *input);
