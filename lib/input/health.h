/* How far the input can be trusted. docs/health.md gives each warning's rule. */
#pragma once

#include "input/input.h"

/* Adds the warnings, from the sealed trace's summary and the facts of the sources. It reads no request. */
void rf_input_judge_health(rf_input *input, const struct rf_input_request *request);

/* The parts of that. The first two need no trace, so they serve an ingest too. */
void rf_judge_sources(rf_input *input, struct rf_span span);
void rf_judge_undecided(rf_input *input);
void rf_judge_overlaps(rf_input *input);
void rf_judge_times(rf_input *input);
void rf_judge_callers(rf_input *input);
