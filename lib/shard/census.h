/* All that is known of the logs besides their requests: of one piece of the input, or of all pieces. */
#pragma once

#include "input/details.h"
#include "shard/job.h"

#define RF_CENSUS_TYPE "(aayaayaayax(xxxub)a(xx)a(xx)a(ayayxxx))"

typedef struct rf_census {
	GPtrArray *files; /* the piece's, by name */
	GPtrArray *sources; /* struct rf_source */
	rf_names *names[RF_FIELD_COUNT];
	GArray *caller_requests; /* int64, by caller */
	struct rf_trace_summary summary; /* without the callers */
	rf_shared_identities *shared_identities;
	GArray *undecided; /* struct rf_undecided */
} rf_census;

rf_census *rf_census_new(void);
void rf_census_free(rf_census *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_census, rf_census_free)

/* Floating. */
GVariant *rf_census_variant(const rf_census *census, const rf_log_settings *settings);
/* Names that are new to the census get their ids in the variant's order. */
bool rf_census_add(rf_census *census, GVariant *other, GError **error);
