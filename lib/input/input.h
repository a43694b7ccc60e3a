/*
 * Declares a command's input: logs or a store, opened as one trace, with counts of what was read and warnings about how
 * far it can be trusted.
 */
#pragma once

#include "base/calendar.h"
#include "input/warning.h"
#include "log/format/settings.h"
#include "trace/trace.h"

struct rf_input_request {
	const char *const *paths; /* files, folders, stores or "-"; ends in NULL */
	const rf_log_settings *settings;
	rf_fields fields; /* the columns that the command needs; CUSTOM and AMOUNT stand for all of their kind */
	struct rf_span span; /* --since and --until */
	struct rf_resources resources;
	/* Optional; called from one worker at a time. The total is RF_ABSENT for a pipe. */
	void (*progress)(void *context, int64_t done_bytes, int64_t total_bytes);
	void *progress_context;
	rf_fields timed_fields; /* those of `fields` that the command can do without if no log has durations or costs */
};

typedef struct rf_input {
	rf_trace *trace; /* sealed, with at least one request */
	rf_zone *zone; /* of calendar days; NULL is UTC */
	int64_t lines, unreadable, duplicates;
	int64_t excluded; /* requests that --where and --exclude left out */
	int64_t resolution_us; /* of the coarsest source's stamps */
	bool masked; /* callers are fingerprints: pass a name from elsewhere through rf_input_find_caller() */
	bool callers_are_keys; /* some callers come from a key header */
	bool callers_are_addresses; /* most requests have no other identity */
	const char *finer_time_advice; /* the log format that would give this gateway millisecond arrivals */
	GArray *warnings; /* struct rf_warning */
	struct rf_source_totals *source_totals; /* see input/totals.h; NULL in an input from rf_input_new() */
	struct rf_input_details *details;
} rf_input;

rf_input *rf_input_open(const struct rf_input_request *request, GError **error);
/* A function that makes the input's trace, unsealed, and lists its sources in `details`. */
typedef bool rf_input_filler(void *context, rf_input *input, const struct rf_input_request *request, GError **error);
/* Like rf_input_open(), but `fill` supplies the requests, for example from shards. */
rf_input *rf_input_open_by(const struct rf_input_request *request, rf_input_filler *fill, void *context,
			   GError **error);
/* Reads log files into `input` as an rf_input_filler does, and drops the duplicate requests, but not the excluded. */
bool rf_input_read_logs(rf_input *input, const struct rf_input_request *request, const GPtrArray *files,
			GError **error);
/* An input with no trace yet. */
rf_input *rf_input_new(void);
/* An empty trace with the request's columns, the user's own included. */
rf_trace *rf_input_trace_new(const struct rf_input_request *request);
void rf_input_free(rf_input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_input, rf_input_free)

/*
 * Finds a caller by its real name or its shortened key, even if callers are masked or the log has the name in another
 * Unicode normal form. Returns RF_NO_NAME if it sent nothing.
 */
uint32_t rf_input_find_caller(const rf_input *input, const char *name);
/* Whether `input`, an rf_input, keeps only a fingerprint of this name: it masks all callers, or the name is a token. */
bool rf_input_hides_caller(const void *input, const char *name);
/*
 * The latest moment before `time_us` that lies in a UTC day on which the sources have requests, even outside --since
 * and --until. Returns INT64_MIN if there is none.
 */
int64_t rf_input_earlier_us(const rf_input *input, int64_t time_us);
/* The unmapped fields that look useful in the source with most requests, each as --field takes it; ends in NULL. */
char *const *rf_input_suggested_fields(const rf_input *input);
/* The --where and --exclude that chose the traffic, as the user would type them. Free it with g_free(). */
char *rf_input_filter_flags(const rf_input *input);
/* Fails if the log says that it is a sample, as `purpose` ("a verdict") then cannot be had from it. */
bool rf_input_require_whole(const rf_input *input, const char *purpose, GError **error);
/* Whether some --where reads this column. */
bool rf_input_chooses_by(const rf_input *input, enum rf_field field);
/* Conditions that would leave out the plain health checks that the trace still has. Free them with g_strfreev(). */
char **rf_input_health_checks(const rf_input *input);
