/*
 * Describes one source, which is a log in a file, a tar member or a pipe: its format, its counts of lines and requests,
 * and the hashes that identify its bytes. A store keeps this record for each source that it ingests.
 */
#pragma once

#include "base/calendar.h"
#include "log/pages.h"
#include "trace/trace.h"

#define RF_SOURCE_EXAMPLES 3
#define RF_CONTENT_CHECKPOINTS 40
#define RF_CHECKPOINT_BYTES(checkpoint) (INT64_C(64) << (checkpoint))

/*
 * The flaws, or reasons why a line is unreadable: ID, key in JSON and the store, and words to follow a count of lines.
 */
#define RF_FLAWS(X)                                                                            \
	X(SHAPE, "shape", "not in the log's format")                                           \
	X(TIME, "time", "with no readable time")                                               \
	X(STRAY_TIME, "stray-time", "with a time that cannot be true")                         \
	X(DURATION, "duration", "with an unreadable duration")                                 \
	X(COST, "cost", "with a cost that is not a whole number up to 10^12")                  \
	X(AMOUNT, "amount", "with tokens or another amount that is no number from 0 to 10^12") \
	X(LONG_LINE, "long-line", "longer than 16 MiB")                                        \
	X(LONG_NAME, "long-name", "with a caller longer than 1,024 bytes")                     \
	X(NESTING, "nesting", "nested more than 128 deep")                                     \
	X(MATCH_LIMIT, "match-limit", "too costly for the pattern")                            \
	X(CUT, "cut", "half-written at the end of the file")

enum rf_flaw {
#define X(id, key, words) RF_FLAW_##id,
	RF_FLAWS(X)
#undef X
		RF_FLAW_COUNT
};

const char *rf_flaw_key(enum rf_flaw flaw);
const char *rf_flaw_words(enum rf_flaw flaw);

/* Where a request's caller came from. */
enum rf_caller_kind {
	RF_CALLER_IDENTITY, /* a user, a consumer, or the fingerprint of a token */
	RF_CALLER_KEY, /* a key header: the name is a secret */
	RF_CALLER_ADDRESS,
	RF_CALLER_UNKNOWN, /* counted as `all` */
	RF_CALLER_KINDS
};

/*
 * Hashes of a source's decompressed bytes, by which it is recognised after it was renamed, compressed or appended to.
 */
struct rf_content {
	uint64_t first_hash; /* of the first request's line */
	int64_t bytes;
	uint64_t hash; /* of all the bytes */
	int64_t whole_bytes; /* up to the last whole line: where a grown copy resumes */
	uint64_t checkpoints[RF_CONTENT_CHECKPOINTS]; /* hashes of the first 64, 128, 256... bytes; 0 past the end */
};

/* A source's counts for one day in UTC. An unreadable line belongs to the day of the request before it. */
struct rf_source_day {
	int64_t day, requests, unreadable, refused;
	int64_t duplicates, refused_duplicates; /* among `requests`, and among `refused` */
};

/* How often a stamp that names no zone is far earlier than the one above it, and the last such step. */
struct rf_steps_back {
	int64_t count, from_us, to_us;
};

/* Every count covers the whole source, even if only a time span was asked for or reading resumed in the middle. */
struct rf_source {
	char *name; /* as the user would name it; `a.tar:b.log` for a member */
	char *skipped; /* if set, why it holds no request; an error only if every source is skipped */
	char *duplicate_of; /* if set, the name of a source that contains this one, which then delivers nothing */

	char *missing_field; /* a message, if the first lines lack a field that the user named. It is not stored */
	char *format; /* `combined`, `docker-json+envoy`; rf_finer_time_advice() takes it */
	char **mapping; /* each `role=field`, as --field takes it; ends in NULL; never NULL itself */
	char **hints; /* in the same form: unmapped fields that look useful */
	char **health_checks; /* each `path=NAME` or `agent=PATTERN` of those that it plainly has; likewise */
	char **amounts; /* the names of the amounts that its first lines have, of those that were read; likewise */
	char **numeric_fields; /* the fields whose first values are numbers, if amounts were read; likewise */
	bool stamps_end; /* the time stamp marks the end of a request */
	bool zoneless; /* the stamps name no zone, so --timezone moves them */
	bool only_health_checks; /* judged by its first requests */
	bool has_signatures; /* its blocks have the SIGNATURE column, which version 1.0 did not store */
	int64_t resolution_us; /* of the stamps as written */

	int64_t lines, requests, unreadable;
	int64_t duplicates; /* those of `requests` that are copies, and were left out */
	int64_t other_records; /* headers, start-up messages and TCP records; blank lines count only as lines */
	int64_t flaws[RF_FLAW_COUNT]; /* `unreadable`, by reason */
	int64_t flaw_lines[RF_FLAW_COUNT][RF_SOURCE_EXAMPLES]; /* the first line numbers of each flaw; then 0 */
	int64_t callers[RF_CALLER_KINDS]; /* `requests`, by where the caller came from */
	int64_t refused; /* requests that the log shows as refused */
	int64_t unexplained_503s; /* where nothing in the log tells a limiter's from a backend's */
	int64_t sampled; /* requests whose line says that the log is a sample */
	int64_t first_us, last_us; /* the earliest and the latest arrival */
	struct rf_span identified; /* from the first request with a key or an identity to the last; zeros if unknown */
	struct rf_steps_back steps_back;
	struct rf_loki_pages pages;
	GArray *days; /* struct rf_source_day, by day */

	struct rf_origin origin; /* shared by its blocks, except for `offset` */
	struct rf_content content; /* filled only with rf_log_read_options.identify */
	int known; /* index in rf_log_read_options.known of the source that it repeats or continues, or -1 */
};

static inline int64_t rf_unique_requests(const struct rf_source *source)
{
	return source->duplicate_of ? 0 : source->requests - source->duplicates;
}

static inline int64_t rf_identified_requests(const struct rf_source *source)
{
	return source->callers[RF_CALLER_IDENTITY] + source->callers[RF_CALLER_KEY];
}

/* Duplicates are not counted by kind of caller, so each kind is assumed to have a proportional share of them. */
static inline int64_t rf_unique_requests_by(const struct rf_source *source, enum rf_caller_kind kind)
{
	return source->duplicates ? (int64_t)(__extension__(__int128) source->callers[kind] *
					      rf_unique_requests(source) / source->requests)
				  : source->callers[kind];
}

static inline bool rf_source_has_amount(const struct rf_source *source, const char *name)
{
	return g_strv_contains((const char *const *)source->amounts, name);
}

/* Says that none of the sources has the amount, and names their nearest field. Returns false. */
bool rf_fail_for_amount(const GPtrArray *sources, const char *name, GError **error);

/* Returns an empty source, with its lists allocated. */
struct rf_source *rf_source_new(const char *name);
void rf_source_free(struct rf_source *source);
/* Returns why the source was skipped, without any text of the file, or NULL if it was not. Free it with g_free(). */
char *rf_shareable_skip_reason(const struct rf_source *source);
/* Sorts by name, the order in which results show sources. */
void rf_sources_sort(GPtrArray *sources);
