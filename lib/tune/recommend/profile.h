/* Labels each caller by the shape of its traffic as logged, less the repeats of any storm. */
#pragma once

#include "input/input.h"

enum rf_label {
	RF_LABEL_NONE, /* it sent nothing in the span */
	RF_LABEL_VISITOR,
	RF_LABEL_BROWSER,
	RF_LABEL_INTEGRATION,
	RF_LABEL_AGENT,
	RF_LABEL_SUSPECT,
	RF_LABELS,
};

/* Which figures of its profile earned a caller its label. */
enum rf_label_basis {
	RF_BASIS_ERRORS,
	RF_BASIS_WALK,
	RF_BASIS_ASSETS,
	RF_BASIS_BURSTS,
	RF_BASIS_PEAK_MINUTE,
	RF_BASIS_ACTIVITY
};

#define RF_BURST_SECOND_REQUESTS 10

struct rf_profile {
	int64_t requests;
	int64_t in_bursts; /* in calendar seconds with more than RF_BURST_SECOND_REQUESTS */
	int64_t errors; /* answered 400, 401, 403, 404 or 405, unless that was a limiter's refusal */
	int64_t assets;
	int64_t walk_steps; /* 0 unless its walks through ids are a scraper's */
	int64_t peak_minute;
	uint32_t active_minutes, active_days;
};

typedef struct rf_profiles {
	struct rf_profile *callers;
	int64_t days, minutes; /* in which anyone sent a request */
	bool has_status;
} rf_profiles;

struct rf_recommendation;

/* The recommendation must have its proposal, and its loads, whose columns this reads too. `minutes` counts those that
 * have traffic. */
rf_profiles *rf_profiles_new(const struct rf_recommendation *recommendation, int64_t minutes, GError **error);
void rf_profiles_free(rf_profiles *profiles);

enum rf_label rf_profile_label(const rf_profiles *profiles, uint32_t caller);
enum rf_label_basis rf_profile_label_basis(const rf_profiles *profiles, uint32_t caller);
