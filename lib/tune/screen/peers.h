/*
 * What is usual among a group of callers: the need that all but a few of them keep within, taken so that no one caller
 * and no one day can move it far.
 */
#pragma once

#include "replay/setup/excuses.h"
#include "tune/screen/loads.h"

/* The caller-days that count. */
typedef struct rf_counted_days {
	const rf_loads *loads;
	const rf_excuses *excuses;
	int64_t last_day;
	bool *is_left_out; /* by load: it is excused or after the last day, or the user of this struct has set it */
} rf_counted_days;

rf_counted_days rf_counted_days_of(const rf_loads *loads, const rf_excuses *excuses, int64_t last_day);
void rf_counted_days_clear(rf_counted_days *days);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_counted_days, rf_counted_days_clear)

#define RF_NO_RANK (-1)

/* A caller's two greatest needs, as ranks of round numbers. A peak that runs over midnight counts once. */
struct rf_top_needs {
	int top, second; /* RF_NO_RANK if it has no such day */
	int64_t peak_minute; /* of the greatest, in local time since 1970 */
	int64_t days; /* that it rests on */
};

struct rf_top_needs rf_top_needs_of(const rf_counted_days *days, uint32_t caller, enum rf_need_kind kind);
/* Whether two of a caller's days are one stretch of traffic, which runs over midnight. */
bool rf_loads_share_peak(const struct rf_load *a, const struct rf_load *b);
/* The greatest need on the caller's days other than this load's; 0 if it has none. */
int64_t rf_need_on_other_days(const rf_counted_days *days, const struct rf_load *load, enum rf_need_kind kind);

/*
 * k is the number of callers that the cover leaves out, and t[1], t[2], ... are the callers' greatest needs, falling. A
 * day that is left out runs from midnight or from noon.
 */
struct rf_usual_need {
	int64_t caller_days; /* that it rests on */
	int64_t reference; /* t[k+2], or less if leaving out some one day lowers it */
	int64_t covering; /* t[k+1], but at most twice t[k+2], and at most twice what that is without any one day */
};

/* One for each of `group_count` groups. With a NULL `group_of`, all callers are group 0. Free it with g_free(). */
struct rf_usual_need *rf_usual_needs(const rf_counted_days *days, const uint16_t *group_of, size_t group_count,
				     enum rf_need_kind kind, struct rf_share cover);
