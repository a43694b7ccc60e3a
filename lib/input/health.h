/* How far the input can be trusted. docs/health.md gives each warning's rule. */
#pragma once

#include "input/input.h"

/* Adds the warnings, from the sealed trace's summary and the facts of the sources. It reads no request. */
void rf_health_check(rf_input *input, const struct rf_input_request *request);

/* The parts of that. The first two need no trace, so they serve an ingest too. */
void rf_health_check_sources(rf_input *input, struct rf_span span);
void rf_health_check_undecided(rf_input *input);
void rf_health_check_overlaps(rf_input *input);
void rf_health_check_times(rf_input *input);
void rf_health_check_callers(rf_input *input);
