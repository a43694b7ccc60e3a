/* The numbers that Envoy's own files and Envoy Gateway's resources spell alike. */
#pragma once

#include "gateway/config/config.h"
#include "policy/limit.h"

#define RF_ENVOY_UNLIMITED_TOKENS 1000000000 /* a bucket this large is only there because the filter needs one */

/* A period of the rate limit service. */
struct rf_envoy_unit {
	const char *name; /* as Envoy Gateway spells it; the service ignores case */
	int64_t length_us;
};

/* From the shortest. A NULL name ends the table. */
extern const struct rf_envoy_unit rf_envoy_units[];

/* The next longer unit, or with a `step` of -1 the next shorter, of those that Envoy Gateway has: all but the week. */
const struct rf_envoy_unit *rf_envoy_next_unit(const struct rf_envoy_unit *unit, int step);
/* NULL if no unit is that long. */
const struct rf_envoy_unit *rf_envoy_unit_of(int64_t length_us);
/* Reads a map's `unit`, and its count under `count_key`. */
bool rf_envoy_read_rate(const rf_yaml *map, const char *count_key, struct rf_rate *rate, GError **error);
/* The wait that a Retry-After header with this map's `value` tells. Anything but seconds is noted. */
int64_t rf_envoy_retry_after_us(rf_config *config, const rf_yaml *header);
