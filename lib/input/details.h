/*
 * Defines the part of an input that most commands do not need: the facts about its sources from which its health is
 * checked.
 */
#pragma once

#include "duplicates/duplicates.h"
#include "input/input.h"
#include "input/shared_identities.h"
#include "log/source.h"

struct rf_input_details {
	GPtrArray *sources; /* struct rf_source, by name; skipped and duplicate ones too */
	rf_shared_identities *shared_identities;
	GArray *undecided; /* struct rf_undecided */
	struct rf_tally logged_days; /* the sources' requests by day in UTC, also outside --since and --until */
	int64_t first_logged_us; /* the earliest arrival, also outside --since and --until */
};
