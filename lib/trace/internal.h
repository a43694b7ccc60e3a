/* What the files of lib/trace share. */
#pragma once

#include "trace/exchange.h"
#include "trace/grouping.h"

struct rf_trace {
	rf_fields wanted, kept_also;
	struct rf_resources resources;
	rf_names *names[RF_FIELD_COUNT];
	char *custom_names[RF_CUSTOM_FIELDS];
	struct rf_segments segments;
	pthread_mutex_t lock; /* of the summary and the custom names, until sealed */
	struct rf_trace_summary summary;
	struct rf_grouping *grouping;
	uint32_t *busiest_first;
	struct rf_exchange exchange;
};
