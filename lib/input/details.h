/* What lib/input knows beyond rf_input: the facts that the health of the input is judged from. */
#pragma once

#include "duplicates/duplicates.h"
#include "input/input.h"
#include "input/shared_identities.h"
#include "log/source.h"

struct rf_input_details {
	GPtrArray *sources; /* struct rf_source, by name; skipped and duplicate ones too */
	rf_shared_identities *shared_identities;
	GArray *undecided; /* struct rf_undecided */
	struct rf_tally logged_days; /* requests of the sources by day in UTC, whatever the span */
	int64_t first_logged_us; /* likewise, the earliest arrival */
};
