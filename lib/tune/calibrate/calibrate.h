/* How well a policy predicts the refusals that a log shows; or, with no policy, which limit does. */
#pragma once

#include "input/input.h"
#include "policy/policy.h"
#include "result/tree.h"

/* The columns to open the input with. `policy` may be NULL. */
rf_fields rf_calibrate_fields(const rf_policy *policy);

/* Compares verdicts, and where they disagree tries what might explain it. The result borrows the input. */
rf_node *rf_calibrate(rf_input *input, const rf_policy *policy, GError **error);
/* Finds the limit that fits best, and compares with that. The caller owns `*inferred`. */
rf_node *rf_calibrate_infer(rf_input *input, rf_policy **inferred, int64_t *mismatches, GError **error);

/* In place of a count of mismatches, where no limit could be inferred. */
#define RF_NO_FIT INT64_MAX

/* The request's settings plus the suggested fields with which the best limit has at most half the mismatches; or NULL.
 */
rf_log_settings *rf_calibrate_better_settings(const rf_input *input, const struct rf_input_request *request,
					      int64_t mismatches);
