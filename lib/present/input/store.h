/* Declares the functions that describe an ingest and a prune. Each result borrows from its report. */
#pragma once

#include "input/store_commands.h"
#include "result/tree.h"

/* With `quiet`, the `input` object is left out of the formats for people. */
rf_node *rf_describe_ingest(const rf_store_report *report, bool quiet);
rf_node *rf_describe_prune(const rf_store_report *report, int64_t before_us);
