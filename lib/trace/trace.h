/*
 * A trace holds all the requests of a run. Readers append blocks from any thread, in any order. The trace is then
 * sealed, which ends the appending, and analyses read it through passes (trace/pass.h). Rows beyond the memory budget
 * go to a temporary file.
 */
#pragma once

#include "containers/tally.h"
#include "trace/block.h"
#include "trace/names.h"

typedef struct rf_trace rf_trace;

/* What a run may use. */
struct rf_resources {
	unsigned threads;
	int64_t memory_bytes;
};

/* A block's position in the input. Requests with equal arrivals are ordered by the first four members, in turn. */
struct rf_origin {
	int64_t source_first_us; /* the arrival of the source's first request */
	uint64_t source_hash; /* the hash of the source's first line */
	uint64_t tiebreak_hash; /* tells apart different sources that begin alike */
	uint64_t offset; /* anything that grows from block to block within a source */
	bool written_at_end; /* lines are written as requests end: of equal arrivals, the longer came first */
	void *source; /* the reader's own record of the source, which has no part in the order */
};

int rf_compare_origins(const struct rf_origin *left, const struct rf_origin *right);

/* Creates a dictionary for each named field. Id 0 is the empty name, except in the dictionary of callers. */
void rf_field_names_init(rf_names *names[RF_FIELD_COUNT]);

/* The trace keeps the columns of `fields`, and always the arrival and the caller. */
rf_trace *rf_trace_new(rf_fields fields, struct rf_resources resources);
void rf_trace_free(rf_trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_trace, rf_trace_free)

/* The dictionary of a named field. Add only callers that have a request, so that each id is a real caller. */
rf_names *rf_trace_names(const rf_trace *trace, enum rf_field field);
/* Gives one of the user's own fields a column, or finds it. RF_FIELD_COUNT if none is left, or none has the name. */
enum rf_field rf_trace_add_custom(rf_trace *trace, const char *name);
enum rf_field rf_trace_find_custom(const rf_trace *trace, const char *name);
const char *rf_trace_custom_name(const rf_trace *trace, enum rf_field field); /* NULL if unused */
const char *const *rf_trace_custom_names(const rf_trace *trace); /* by column; ends in NULL */
/* Names the columns of amounts (trace/amount.h): at most RF_AMOUNT_FIELDS, then NULL. */
void rf_trace_name_amounts(rf_trace *trace, const char *const *names);
/* The column of an amount; RF_FIELD_COUNT if it was not read. The summary's `fields` say whether any row has it. */
enum rf_field rf_trace_find_amount(const rf_trace *trace, const char *name);

/* Copies the rows. False once a spill has failed: stop, and rf_trace_seal() gives the cause. */
bool rf_trace_append(rf_trace *trace, const struct rf_block *block, struct rf_origin origin);
/* Keeps further columns in the segments, hidden from the summary and the passes. Call it before any append. */
void rf_trace_keep_also(rf_trace *trace, rf_fields fields);
/* Hides columns in that way after the appends. */
void rf_trace_hide(rf_trace *trace, rf_fields fields);
/* The blocks as they were appended (trace/segments.h). */
const struct rf_segments *rf_trace_segments(const rf_trace *trace);
/*
 * Removes rows from a trace that is not sealed yet. `dropped` has, by segment, NULL or a flag for each row. Callers get
 * new ids, since some may be left with no request.
 */
void rf_trace_drop_rows(rf_trace *trace, const bool *const *dropped);
/* The same for the rows that the EXCLUDED column flags. */
void rf_trace_drop_excluded(rf_trace *trace);
bool rf_trace_seal(rf_trace *trace, GError **error);

/* What is known of a sealed trace without a pass. */
struct rf_trace_summary {
	int64_t requests;
	uint32_t caller_count;
	int64_t first_us, last_us;
	rf_fields fields; /* asked for, and with a value in at least one row */
	bool written_at_end; /* true if it is true of any source */
	uint8_t amount_places[RF_AMOUNT_FIELDS]; /* the decimals that each amount needs: 0 for tokens, at most 12 */
	int64_t opaque_calls, opaque_refusals; /* the rows with RF_OPAQUE_CALL, and the refused among them */
	struct rf_tally per_second; /* requests of all callers, by second since the epoch */
	const int64_t *caller_requests; /* by caller */
};

/* What to do about opaque calls, to end a message. */
#define RF_CALL_ID_ADVICE "if it has a hash of the body, or an id that a retry keeps, map it with --field call_id=NAME"

/* Whether the log tells most calls apart, so that duplicates can be counted. */
static inline bool rf_shows_duplicates(const struct rf_trace_summary *summary)
{
	return (summary->fields & RF_WITH(CALL)) && 2 * summary->opaque_calls <= summary->requests;
}

/* Whether opaque calls keep the retries of refused requests from being told from new requests. */
static inline bool rf_hides_retries(const struct rf_trace_summary *summary)
{
	return summary->opaque_refusals > 0 || 2 * summary->opaque_calls > summary->requests;
}

const struct rf_trace_summary *rf_trace_summary(const rf_trace *trace);
struct rf_resources rf_trace_resources(const rf_trace *trace);
const char *rf_trace_caller(const rf_trace *trace, uint32_t caller);
/* Every caller, busiest first, then by the bytes of the name: the order of all lists. The trace owns it. */
const uint32_t *rf_trace_busiest_first(rf_trace *trace);
