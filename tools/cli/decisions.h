/* The file of `simulate --decisions`: a line of CSV for each attempt. */
#pragma once

#include "replay/engine/replay.h"

#include <stdio.h>

struct rf_decisions {
	FILE *file;
	const rf_trace *trace;
	const struct rf_candidate *candidates;
	GString *line;
};

/* The columns of the trace that the file shows. */
#define RF_DECISION_FIELDS (RF_WITH(METHOD) | RF_WITH(PATH))

/* Writes the header. The observer borrows `decisions`. */
struct rf_observer rf_decisions_begin(const struct rf_decisions *decisions);
