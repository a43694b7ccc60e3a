/*
 * A batch is a few records that one worker parses together: it splits each, and then reads one role at a time in all.
 *
 *	rf_batch_start(batch, parser);
 *	batch->records[batch->count++] = record; ...
 *	rf_batch_parse(batch, needed, needed_in_full);
 *	rf_batch_empty(batch);
 */
#pragma once

#include "log/format/parser.h"

/* The parts of a request that every command parses, so that all agree on which records are readable. */
struct rf_request {
	struct rf_str *values; /* its fields */
	struct rf_unwrapped text;
	struct rf_str stamp_text, caller;
	struct rf_stamp stamp;
	int64_t arrival_us;
	int64_t duration_us, cost; /* set only if the parser has the role */
	uint16_t status;
	uint8_t outcome; /* RF_RECORD_READ, RF_RECORD_OTHER or an enum rf_flaw; only with the first is the rest set */
	uint8_t logged;
	uint8_t caller_kind; /* enum rf_caller_kind */
	bool caller_is_secret;
	bool sampled; /* the line says that the log holds only a sample of the requests */
	bool is_identity_sample;
};

struct rf_batch {
	const struct rf_parser *parser;
	struct rf_split *split;
	struct rf_stamp_cache stamps, end_stamps;
	size_t count;
	struct rf_str records[RF_BATCH_RECORDS];
	rf_record_set identity_samples; /* the records of which all roles are read */
	struct rf_request requests[RF_BATCH_RECORDS];
	int64_t amounts[RF_AMOUNT_FIELDS][RF_BATCH_RECORDS]; /* packed; only those of the parser are set */
};

/* Some of a parsed batch's requests, in their order. */
struct rf_chosen_requests {
	const struct rf_batch *batch;
	const struct rf_request *const *requests;
	size_t count;
};

struct rf_batch *rf_batch_new(void);
void rf_batch_free(struct rf_batch *batch);

void rf_batch_start(struct rf_batch *batch, const struct rf_parser *parser);
/* Fills a request for each record. Both counts of fields come from rf_parser_needed(). */
void rf_batch_parse(struct rf_batch *batch, size_t needed, size_t needed_in_samples);
/* Makes room for more records of the same parser. The split's arena is left for the caller to reset. */
void rf_batch_empty(struct rf_batch *batch);
/* Parses a batch of one record, whose fields are then the split's. */
const struct rf_request *rf_batch_parse_one(struct rf_batch *batch, struct rf_str record, size_t needed);

/* The batch's split, turned to this request's fields. */
static inline struct rf_split *rf_split_of(const struct rf_batch *batch, const struct rf_request *request)
{
	batch->split->values = request->values;
	return batch->split;
}

/* What a loop needs to give one role's value in each of a batch's requests. */
struct rf_picker {
	const struct rf_batch *batch;
	enum rf_role role;
	bool is_mapped;
	size_t field;
	size_t least_bytes; /* a shorter value may be blank; SIZE_MAX if the first field is never the whole value */
};

static inline struct rf_picker rf_picker_of(const struct rf_batch *batch, enum rf_role role)
{
	const struct rf_field_rule *rule = &batch->parser->mapping.rules[role];
	bool first_decides = rule->count == 1 || (rule->count > 1 && !rule->terms[1].joins);
	return (struct rf_picker){ batch, role, rule->count > 0, rule->count ? rule->terms[0].field : 0,
				   first_decides ? 2 : SIZE_MAX };
}

static inline bool rf_picks_as_it_stands(struct rf_picker picker, struct rf_str value)
{
	return value.len >= picker.least_bytes && !rf_may_spell_no_value(value);
}

/* rf_role_value() with a fast path for when the role's first field decides. */
static inline struct rf_str rf_pick(struct rf_picker picker, const struct rf_request *request)
{
	struct rf_str value = request->values[picker.field];
	if (G_LIKELY(rf_picks_as_it_stands(picker, value)))
		return value;
	return rf_role_value(picker.batch->parser, picker.role, rf_split_of(picker.batch, request));
}
