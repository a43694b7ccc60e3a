/* Turns a calibration into the page that `ratefit calibrate` prints. */
#pragma once

#include "result/tree.h"
#include "tune/calibrate/calibrate.h"

/* The page borrows `calibration`. Its main table is the callers. */
/* `inferred` is the policy that holds the inferred limits, or NULL if one was given. */
rf_node *rf_describe_calibration(const rf_calibration *calibration, const rf_policy *inferred);
/* Returns the comment that heads the file of an inferred policy. Free it. */
char *rf_inferred_policy_comment(const rf_calibration *calibration);
