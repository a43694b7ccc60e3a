/* Writes the clientSelectors by which Envoy Gateway finds the requests of an exported limit. */
#pragma once

#include "gateway/envoy/cases.h"

struct rf_eg_selections {
	GPtrArray *lists; /* an rf_yaml list for each rule; a request matches one at most */
	bool splits_counter; /* one key's requests can match several, each of which has its own counter */
};

struct rf_eg_selections rf_eg_selections(struct rf_export *export, const rf_envoy_routes *routes,
					 const struct rf_exported_limit *exported);
