/* Declares what the files of lib/input share: the loading of logs and stores, and the checks of an input's health. */
#pragma once

#include "input/input.h"

#define RF_EXAMINED_CALLERS 100 /* only the busiest callers are checked for shared identities */

/*
 * Each fills `input` from the request's paths, with an unsealed trace, the sources and the identity samples. A store
 * must be the request's only path, and also tells whether callers are masked.
 */
bool rf_input_load_logs(rf_input *input, const struct rf_input_request *request, GError **error);
bool rf_input_load_store(rf_input *input, const struct rf_input_request *request, GError **error);

/*
 * Adds the warnings about how far the input can be trusted; docs/health.md gives the rule of each. It reads the sealed
 * trace's summary and the sources' counts, and makes no pass over the requests.
 */
void rf_health_check(rf_input *input, const struct rf_input_request *request);

/* The one check that makes a pass, if the trace has statuses and some log has 503s that may be refusals. */
bool rf_health_check_503s(rf_input *input, GError **error);

/* The parts of rf_health_check(). The first two need no trace, so an ingest runs them too. */
void rf_health_check_sources(rf_input *input, struct rf_span span);
void rf_health_check_undecided(rf_input *input);
void rf_health_check_overlaps(rf_input *input);
void rf_health_check_times(rf_input *input);
void rf_health_check_callers(rf_input *input);
void rf_health_check_key_coverage(rf_input *input);
/* Fails if no log has an amount that the user named. */
bool rf_health_check_amounts(rf_input *input, const struct rf_input_request *request, GError **error);
