/*
 * A few hashes of each piece's requests. Pieces that share one may hold copies of each other's requests, which only a
 * process that reads both can drop.
 */
#pragma once

#include "trace/trace.h"

/* Adds them as keys. The trace keeps RF_DUPLICATE_FIELDS, and names its sources. */
void rf_sample_requests(const rf_trace *trace, struct rf_tally *samples);

/* In a sample's sum. One of a mesh is a minute, and joins the pieces that have it only if they have both sides. */
enum rf_sample_kind { RF_SAMPLE_INBOUND = 1, RF_SAMPLE_OUTBOUND = 2, RF_SAMPLE_LINES = 3 };
