/* The busiest moments of all callers together. */
#pragma once

#include "input/input.h"
#include "result/tree.h"

/* Adds the peaks, `burst_seconds`, the busiest seconds and minutes, and `days`. */
void rf_describe_moments(const rf_input *input, int64_t burst_threshold, rf_node *overall);
