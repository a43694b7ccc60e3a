/* The results of `ingest` and `prune`. Each borrows its report. */
#pragma once

#include "input/store_commands.h"
#include "result/tree.h"

/* With `quiet`, only scripts get what was read. */
rf_node *rf_describe_ingest(const rf_store_report *report, bool quiet);
rf_node *rf_describe_prune(const rf_store_report *report, int64_t before_us);
