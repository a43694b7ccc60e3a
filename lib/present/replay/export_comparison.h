/* Describes how an export's replay differs from its policy's, for `ratefit export` to print on standard error. */
#pragma once

#include "replay/engine/export_comparison.h"
#include "result/tree.h"

/* Returns a new object whose children are all sentences, one for each line. */
rf_node *rf_describe_export_comparison(const rf_export_comparison *comparison);
