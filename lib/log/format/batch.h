/*
 * A batch is a few records that one worker parses together: it splits each, and then reads one role at a time in all.
 *
 *	rf_batch_start(batch, parser);
 *	rf_batch_add(batch, record, needed); ...
 *	rf_batch_parse(batch);
 *	rf_batch_empty(batch);
 */
#pragma once

#include "log/format/parser.h"

#define RF_BATCH_RECORDS 64 /* their text and fields stay in a core's first cache */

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
	bool is_identity_sample; /* for the batch's owner to set */
};

struct rf_batch {
	const struct rf_parser *parser;
	struct rf_split *split;
	struct rf_stamp_cache stamps, end_stamps;
	size_t count;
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
void rf_batch_parse(struct rf_batch *batch);
/* Makes room for more records of the same parser. The split's arena is left for the caller to reset. */
void rf_batch_empty(struct rf_batch *batch);
/* Parses a batch of one record, whose fields are then the split's. */
const struct rf_request *rf_batch_parse_one(struct rf_batch *batch, struct rf_str record, size_t needed);
/* Gives the record its flaw, unless it is a header or a gateway's message, and so no request at all. */
void rf_batch_reject(const struct rf_batch *batch, struct rf_request *request, int outcome);

/* Unwraps and splits one more record, for which there must be room. `needed` comes from rf_parser_needed(). */
static inline struct rf_request *rf_batch_add(struct rf_batch *batch, struct rf_str record, size_t needed)
{
	const struct rf_parser *parser = batch->parser;
	struct rf_split *split = batch->split;
	struct rf_request *request = &batch->requests[batch->count++];
	request->values = split->values;
	request->text = (struct rf_unwrapped){ record };
	request->sampled = false;
	request->outcome = RF_RECORD_READ;
	if (G_UNLIKELY(record.len > RF_MAX_LINE_BYTES)) {
		request->outcome = RF_FLAW_LONG_LINE;
		return request;
	}
	if (G_UNLIKELY(parser->wrapper_count)) {
		rf_unwrap_record(parser, &request->text, split);
		record = request->text.line;
	}
	int outcome = parser->layout->split(parser->layout, record, needed, split);
	if (G_UNLIKELY(outcome != RF_RECORD_READ))
		rf_batch_reject(batch, request, outcome);
	split->values += parser->layout->names->len;
	return request;
}

/* The batch's split, turned to this request's fields. No record may be added until the batch is emptied. */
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
