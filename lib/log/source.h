/* What is known of one source: a file, a member of a tar, or a pipe. A store keeps all of it. */
#pragma once

#include "trace/trace.h"

#define RF_SOURCE_EXAMPLES 3
#define RF_CONTENT_MARKS 40
#define RF_MARK_BYTES(mark) (INT64_C(64) << (mark))

/* ID, key for JSON and the store, and words that follow a count of lines. */
#define RF_FLAWS(X)                                                           \
	X(SHAPE, "shape", "not in the log's format")                          \
	X(TIME, "time", "with no readable time")                              \
	X(STRAY_TIME, "stray-time", "with a time that cannot be true")        \
	X(DURATION, "duration", "with an unreadable duration")                \
	X(COST, "cost", "with a cost that is not a whole number up to 10^12") \
	X(LONG_LINE, "long-line", "longer than 16 MiB")                       \
	X(LONG_NAME, "long-name", "with a caller longer than 1,024 bytes")    \
	X(NESTING, "nesting", "nested more than 128 deep")                    \
	X(MATCH_LIMIT, "match-limit", "too costly for the pattern")           \
	X(CUT, "cut", "half-written at the end of the file")

/* Why a line is unreadable. */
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
	RF_CALLER_NOBODY, /* counted as `all` */
	RF_CALLER_KINDS
};

/* Recognises a source's decompressed bytes under any name. */
struct rf_content {
	uint64_t first_hash; /* of the first request's line */
	int64_t bytes;
	uint64_t hash; /* of those bytes */
	int64_t whole_bytes; /* up to the last whole line: where a grown copy resumes */
	uint64_t marks[RF_CONTENT_MARKS]; /* hashes of the first 64, 128, 256... bytes, as far as they go; then 0 */
};

/* A day in UTC. An unreadable line belongs to the day of the request before it. */
struct rf_source_day {
	int64_t day, requests, unreadable, refused;
	int64_t duplicates, refused_duplicates; /* among `requests`, and among `refused` */
};

/* Every count is over the whole source, whatever the span, and also where reading resumed. */
struct rf_source {
	char *name; /* as the user would name it; `a.tar:b.log` for a member */
	char *skipped; /* if set, why it holds no request; it is not an error unless no source has one */
	char *duplicate_of; /* if set, that source holds all of it, so it delivers nothing */

	char *missing_field; /* if set, its head lacks a field that the user named; an error if so in every source. Not
			      * stored
			      */
	char *format; /* `combined`, `docker-json+envoy`; rf_finer_time_advice() takes it */
	char **mapping; /* each `role=field`, as --field takes it; ends in NULL; never NULL itself */
	char **hints; /* likewise, for fields that look useful and are unmapped */
	bool stamps_end; /* the stamp marks the end of a request */
	bool zoneless; /* the stamps name no zone, so --timezone moves them */
	bool only_health_checks; /* as far as its head shows */
	bool has_signatures; /* in its blocks: version 1.0 stored none */
	int64_t resolution_us; /* of the stamps as written */

	int64_t lines, requests, unreadable;
	int64_t duplicates; /* those of `requests` that are copies, and were left out */
	int64_t other_records; /* headers, start-up messages and TCP records; blank lines count only as lines */
	int64_t flaws[RF_FLAW_COUNT]; /* `unreadable`, by reason */
	int64_t flaw_lines[RF_FLAW_COUNT][RF_SOURCE_EXAMPLES]; /* the first line numbers of each; then 0 */
	int64_t callers[RF_CALLER_KINDS]; /* `requests`, by where the caller came from */
	int64_t refused; /* requests that the log shows as refused */
	int64_t first_us, last_us; /* the earliest and the latest arrival */
	GArray *days; /* struct rf_source_day, by day */

	struct rf_origin origin; /* of its blocks, but for `offset`. Where it matters, `twin` is content.hash */
	struct rf_content content; /* only if the reader was asked to identify */
	int known; /* the index of the known content that it repeats or continues, or -1 */
};

static inline int64_t rf_unique_requests(const struct rf_source *source)
{
	return source->duplicate_of ? 0 : source->requests - source->duplicates;
}

/* Copies are not counted by the kind of their caller, so each kind is taken to have its share of them. */
static inline int64_t rf_unique_requests_by(const struct rf_source *source, enum rf_caller_kind kind)
{
	return source->duplicates ? (int64_t)(__extension__(__int128) source->callers[kind] *
					      rf_unique_requests(source) / source->requests)
				  : source->callers[kind];
}

/* Empty, with its lists allocated. */
struct rf_source *rf_source_new(const char *name);
void rf_source_free(struct rf_source *source);
/* Why it was skipped, without any text of the file; NULL if it was not. Free it with g_free(). */
char *rf_shareable_skip_reason(const struct rf_source *source);
/* By name: the order in which results show them. */
void rf_sources_sort(GPtrArray *sources);
