/*
 * Reads logs into blocks on several threads, and hands the blocks to a sink. A log that comes twice is delivered once.
 *
 *	g_autoptr(GPtrArray) sources = rf_log_read(files, &reading, error);
 */
#pragma once

#include "base/calendar.h"
#include "log/format/identity_sample.h"
#include "log/format/settings.h"
#include "log/read/snapshot.h"
#include "log/source.h"

struct rf_delivery {
	const struct rf_block *block; /* never empty; has no column that the source lacks; lasts for the call */
	/*
	 * `offset` is that of the block's first line in the decompressed source. `source` is the struct rf_source that
	 * rf_log_read() will return; only its address may be used yet.
	 */
	struct rf_origin origin;
	bool unfinished; /* the block is a last line with no line end: a grown copy delivers that line again */
	struct rf_identity_samples identity_samples;
	unsigned worker; /* below `threads` */
};

struct rf_log_sink {
	/*
	 * Supplies the dictionary of each named field that is wanted; the user's own fields take their columns in the
	 * order of rf_log_settings_custom(). It is called a second time if a source turns out to begin like another, or
	 * like a known one. The sink must then forget every block delivered so far.
	 */
	bool (*begin)(void *context, rf_names *names[RF_FIELD_COUNT], GError **error);
	/* Called from any worker, in any order. False ends the reading with no error: the sink knows the cause. */
	bool (*deliver)(void *context, const struct rf_delivery *delivery);
	void *context;
};

/* A source that an earlier run has read, such as one in a store. */
struct rf_known_source {
	const struct rf_source *source;
	bool reread; /* the settings require it to be read again */
};

struct rf_log_read_options {
	const rf_log_settings *settings;
	rf_fields fields; /* besides the arrival and the caller; durations always come, since they settle ties */
	struct rf_span span;
	unsigned threads;
	struct rf_log_sink sink;
	struct rf_filter *filter; /* optional: it fills the EXCLUDED column */

	bool identify; /* hash each source, to fill its `content` */
	/*
	 * With `identify`: what was read before. A source that repeats known[i], or is an earlier copy of it, has
	 * `known` i and `duplicate_of` set. One that continues it has `known` i, counts that cover all of it, and
	 * delivers only the rows after it. Where known[i] is to be read anew, both deliver every row instead.
	 */
	const struct rf_known_source *known;
	size_t known_count;

	/* Optional; called from one worker at a time. The total is RF_ABSENT for a pipe. */
	void (*progress)(void *context, int64_t done_bytes, int64_t total_bytes);
	void *progress_context;
	int64_t memory_bytes; /* of the whole run; programs that convert a source get a share */
};

/*
 * Returns a struct rf_source for each source, sorted by name. A file that cannot be read to its end is an error, and
 * one that was rotated meanwhile is RF_ERROR_CHANGED: take `files` from rf_log_with_snapshot().
 */
GPtrArray *rf_log_read(const GPtrArray *files, const struct rf_log_read_options *reading, GError **error);
/* Fails with the likely cause unless some source is a duplicate, or has requests with the fields asked for. */
bool rf_log_require_requests(const GPtrArray *sources, GError **error);
