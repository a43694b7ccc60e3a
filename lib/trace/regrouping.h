/* What it costs to change a pass's `partition_of`. */
#pragma once

#include "trace/trace.h"

/* Whether the memory budget holds the rows in a few groupings at once, so that a return to an earlier one is free. */
bool rf_trace_keeps_groupings(const rf_trace *trace);
