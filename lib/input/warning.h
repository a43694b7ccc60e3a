/*
 * Defines the warnings about an input as plain data: a kind, and the figures behind it. docs/health.md gives the rule
 * of each, and present/input/warnings.c its code and its sentence.
 */
#pragma once

#include "base/calendar.h"

/* Each comment names the members of struct rf_warning that the kind sets. */
enum rf_warning_kind {
	/* What was not read, or was read twice. */
	RF_WARN_UNREADABLE, /* `count` of `whole` lines; `items` and `days` are the worst files and days, if several */
	RF_WARN_SKIPPED_FILE, /* the file `name`, for the reason `other` */
	RF_WARN_GONE_FILE, /* `name` */
	RF_WARN_DUPLICATE_FILES, /* `items`: the file `name` repeats `other` */
	RF_WARN_UNDECIDED_COPIES, /* `items`: `count` equal lines in `name` and `other`, within `span` */
	RF_WARN_PAIRED_REQUESTS, /* `items`: `name` and `other` share `span`, whose seconds have even counts */
	RF_WARN_ORPHAN_BLOCKS, /* `count` requests within `span` belong to no log of the store `name` */
	RF_WARN_CORRECTED_SOURCE, /* the store `name` may be wrong within `span` */
	RF_WARN_UNUSED_FIELD, /* the role `name`; `other` is the role that was probably meant */
	RF_WARN_SAMPLED, /* in `count` of the `whole` requests of the file `name`, the field `other` says so */
	RF_WARN_CUT_RESULT, /* `items`: `name` has a page of `count` entries; `other` may say "before" or "after" `span`
			     */
	RF_WARN_UNMATCHED_FILTER, /* the flag `name` */
	RF_WARN_PARTLY_LOGGED_ROLE, /* `name`, which the filter reads */
	RF_WARN_PARTLY_LOGGED_HOST, /* `count` of `whole` requests have none, and routes read it */

	/* Callers. */
	RF_WARN_KEYED_BY_ADDRESS, /* `count` of `whole` requests */
	RF_WARN_NO_CALLER, /* likewise */
	RF_WARN_PROXY_ADDRESS, /* likewise; `items` has the `name` of each address */
	RF_WARN_SHARED_IDENTITY, /* `items`: the caller `name` has `count` or more of what `evidence` says */
	RF_WARN_PARTLY_LOGGED_AMOUNT, /* the source `name` lacks the amount `other` */
	RF_WARN_UNLOGGED_CACHE, /* no log has the amount `name` */
	RF_WARN_PARTLY_KEYED, /* `count` of `whole` requests lie in the `span` of one of the `items` */

	/* Times that cannot be believed: see rf_warning_affects_times(). */
	RF_WARN_STRAY_REQUESTS, /* `count` lie far outside `span`, as far as `time_us` */
	RF_WARN_STRAY_LINES, /* `count` were left out */
	RF_WARN_ONE_STAMP, /* all `count` requests */
	RF_WARN_ONE_MINUTE_OF_HOUR, /* `count` of `whole` requests are `time_us` past the hour */
	RF_WARN_ONE_SECOND_OF_MINUTE, /* likewise, past the minute */
	RF_WARN_STEP_BACK, /* in the file `name`, from the end of `span` to its beginning */
	RF_WARN_REPEATED_HOUR, /* the clocks went back after `time_us` */

	/* Times that show too little. */
	RF_WARN_COARSE_TIME,
	RF_WARN_SHORT_LOG, /* it lasts `time_us` */
	RF_WARN_FEW_DAYS, /* `count` days have traffic */
	RF_WARN_GAPS, /* `items`: each `span`, longest first */
	RF_WARN_ALREADY_THROTTLED, /* `count` of `whole` requests were refused */
	RF_WARN_BUNCHED_503S, /* `count`, of `whole` callers */
	RF_WARN_ESTIMATED_COSTS, /* `count` refused requests */

	/* Where a policy or a flag does not suit the log. */
	RF_WARN_UNMATCHED_CALLERS,
	RF_WARN_UNMATCHED_MODEL, /* the route `name` matches no logged model, and no route the model `other` */
	RF_WARN_UNKNOWN_TIER, /* `count` callers are on a tier such as `name`, and get the tier `other` */
	RF_WARN_NO_TIERS, /* all get the tier `name` */
	RF_WARN_MASKED_NETWORK, /* `name` */
	RF_WARN_NO_ADDRESSES,
	RF_WARN_NO_DURATIONS_TO_CHARGE,
	RF_WARN_NO_DURATIONS_FOR_WORKERS,
	RF_WARN_UNMATCHED_CLIENTS, /* the pattern `name` */
	RF_WARN_IDLE_OUTAGE, /* it begins at `time_us`, and the log covers `span` */
	RF_WARN_IDLE_ON_OUTAGE,
	RF_WARN_IDLE_COUNTERS,
	RF_WARN_NO_VERDICTS,
	RF_WARN_NO_PATHS,
	RF_WARN_UNUSED_FLOOR, /* the SPEC `name` */
	RF_WARN_FIELDS_ASSUMED, /* `items` has each `name`, as --field takes it */
	RF_WARNING_KINDS
};

/* What was seen in large numbers behind a caller that several clients seem to share. */
enum rf_sharing_evidence { RF_MANY_USERS, RF_MANY_AGENTS, RF_MANY_ADDRESSES };

/* One of the files, days, callers or spans that a warning lists. */
struct rf_warning_item {
	const char *name, *other;
	int64_t count, whole;
	struct rf_span span;
	enum rf_sharing_evidence evidence;
};

struct rf_warning {
	enum rf_warning_kind kind;
	const char *name, *other;
	int64_t count, whole, time_us;
	struct rf_span span;
	GArray *items, *days; /* struct rf_warning_item, from rf_warning_items_new(); each may be NULL */
};

/* Returns an empty array of struct rf_warning, which owns its entries. */
GArray *rf_warnings_new(void);
/* Copies the warning's strings, and takes over its arrays. */
void rf_warn(GArray *warnings, struct rf_warning warning);
/* Like rf_warn(), for a warning with no items, but does nothing if the array has an equal one. */
void rf_warn_once(GArray *warnings, struct rf_warning warning);
bool rf_has_warning(const GArray *warnings, enum rf_warning_kind kind);
void rf_remove_warnings(GArray *warnings, enum rf_warning_kind kind);

GArray *rf_warning_items_new(void);
/* Copies the item's strings. */
void rf_add_warning_item(GArray *items, struct rf_warning_item item);

static inline const struct rf_warning *rf_warning_at(const GArray *warnings, size_t index)
{
	return &g_array_index(warnings, struct rf_warning, index);
}

static inline bool rf_warning_affects_times(const struct rf_warning *warning)
{
	return warning->kind >= RF_WARN_STRAY_REQUESTS && warning->kind <= RF_WARN_REPEATED_HOUR;
}
