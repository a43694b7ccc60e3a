/* Declares the steps of a calibration: making hypotheses, replaying them, and choosing the likeliest. */
#pragma once

#include "replay/engine/replay.h"
#include "tune/calibrate/calibrate.h"

/* Adds variations on `policy`: other keys, replicas, refusals that count, and arrivals spread over their second. */
void rf_hypotheses_add_variants(GArray *hypotheses, const rf_policy *policy, const rf_input *input);

/* Replays all the hypotheses in one pass, and sets their agreements. */
bool rf_hypotheses_replay(rf_caller_facts *facts, GArray *hypotheses, GError **error);
/* Replays one policy, and sets `agreement`, `callers`, `refused_callers` and `days`. */
bool rf_calibration_compare(rf_calibration *calibration, rf_caller_facts *facts, const rf_policy *policy,
			    GError **error);

/* Sets `diagnosis`, `cause`, and each alternative's `explains`. The alternatives must be sorted. */
void rf_calibration_diagnose(rf_calibration *calibration);
