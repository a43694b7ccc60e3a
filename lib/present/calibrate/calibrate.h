/* Turns a calibration into the page that `ratefit calibrate` prints. */
#pragma once

#include "result/tree.h"
#include "tune/calibrate/calibrate.h"

/* The page borrows `calibration`. Its main table is the callers. */
rf_node *rf_describe_calibration(const rf_calibration *calibration);
/* Returns the comment that heads the file of an inferred policy. Free it. */
char *rf_inferred_policy_comment(const rf_calibration *calibration);
