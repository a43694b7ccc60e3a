/*
 * Reads the status, time, cost and caller of a batch's records. Each has a loop of its own, so a parser's settings are
 * looked at once for a batch. The first flaw that a record shows is the one that it keeps.
 */
#include "log/request/batch.h"

#include "log/format/field_guess.h"
#include "log/text/address.h"
#include "log/text/messages.h"
#include "secret/secret.h"

#define YEAR_2200_US (INT64_C(7258118400) * RF_SECOND_US)

/* Visits the records that are requests so far. */
#define EACH_REQUEST(request, batch)                                                                                  \
	for (struct rf_request * (request) = (batch)->requests, *end_ = (request) + (batch)->count; (request) < end_; \
	     (request)++)                                                                                             \
		if (G_LIKELY((request)->outcome == RF_RECORD_READ))

struct rf_batch *rf_batch_new(void)
{
	struct rf_batch *batch = g_new0(struct rf_batch, 1);
	batch->split = rf_split_new(RF_BATCH_RECORDS + 1);
	return batch;
}

void rf_batch_free(struct rf_batch *batch)
{
	rf_split_free(batch->split);
	g_free(batch);
}

void rf_batch_start(struct rf_batch *batch, const struct rf_parser *parser)
{
	batch->parser = parser;
	batch->stamps = batch->end_stamps = (struct rf_stamp_cache){ 0 };
	rf_batch_empty(batch);
}

void rf_batch_empty(struct rf_batch *batch)
{
	batch->count = batch->identity_samples = 0;
	batch->split->values = batch->split->all_values;
}

/* Gives the record its flaw, unless it is a header or a gateway's message, and so no request at all. */
__attribute__((noinline)) static void reject(const struct rf_batch *batch, struct rf_request *request, int outcome)
{
	const struct rf_parser *parser = batch->parser;
	struct rf_str bare = rf_trim(rf_skip_byte_order_mark(request->text.line));
	bool is_other = outcome == RF_RECORD_OTHER || bare.len == 0 ||
			(parser->header && (rf_str_equal(bare, rf_str_of(parser->header)) ||
					    rf_looks_like_header(bare, parser->layout))) ||
			rf_is_gateway_message(bare);
	request->outcome = (uint8_t)(is_other ? RF_RECORD_OTHER : outcome);
}

/* Returns the records that are not too long to be read. */
static rf_record_set start_requests(struct rf_batch *batch)
{
	const size_t width = batch->parser->layout->names->len, count = batch->count;
	struct rf_str *values = batch->split->all_values;
	rf_record_set set = rf_first_records(count);
	for (size_t i = 0; i < count; i++) {
		struct rf_request *request = &batch->requests[i];
		request->values = values + i * width;
		request->text = (struct rf_unwrapped){ batch->records[i] };
		request->outcome = RF_RECORD_READ;
		request->sampled = request->is_identity_sample = false;
		if (G_UNLIKELY(batch->records[i].len > RF_MAX_LINE_BYTES)) {
			request->outcome = RF_FLAW_LONG_LINE;
			set ^= RF_RECORD_BIT(i);
		}
	}
	RF_EACH_RECORD (i, batch->identity_samples)
		batch->requests[i].is_identity_sample = true;
	RF_EACH_RECORD (i, batch->parser->wrapper_count ? set : 0) {
		rf_unwrap_record(batch->parser, &batch->requests[i].text, batch->split);
		batch->records[i] = batch->requests[i].text.line;
	}
	return set;
}

static void split_records(struct rf_batch *batch, size_t needed, size_t needed_in_samples)
{
	const rf_layout *layout = batch->parser->layout;
	struct rf_split *split = batch->split;
	rf_record_set set = start_requests(batch), samples = batch->identity_samples;
	if (layout->split_usual)
		set ^= (set & ~samples) ? layout->split_usual(layout, batch->records, set & ~samples, needed, split)
					: layout->split_usual(layout, batch->records, set, needed_in_samples, split);
	/* A layout may write past a record's own fields, which must not reach a later record that is already split. */
	struct rf_str *spare =
		layout->split_usual ? split->all_values + (size_t)RF_BATCH_RECORDS * layout->names->len : NULL;
	RF_EACH_RECORD (i, set) {
		struct rf_request *request = &batch->requests[i];
		split->values = spare ? spare : request->values;
		int outcome = layout->split(layout, batch->records[i],
					    request->is_identity_sample ? needed_in_samples : needed, split);
		if (outcome != RF_RECORD_READ)
			reject(batch, request, outcome);
		else if (spare)
			memcpy(request->values, spare, layout->names->len * sizeof(*spare));
	}
}

/* A row may leave out empty cells at its end, but one that stops before it says who called is broken. */
static bool stops_short(const struct rf_parser *parser, const struct rf_split *split)
{
	const struct rf_field_rule *rules = parser->mapping.rules;
	const struct rf_field_rule *who = &rules[rules[RF_ROLE_CALLER].count ? RF_ROLE_CALLER : RF_ROLE_ADDRESS];
	return who->count && !split->values[who->terms[0].field].ptr;
}

/* A server may log a request as it comes, and its status in a second record that says nothing else of it. */
static bool is_status_alone(const struct rf_parser *parser, struct rf_split *split)
{
	return parser->status_logged_apart && !rf_role_value(parser, RF_ROLE_ADDRESS, split).len &&
	       !rf_role_value(parser, RF_ROLE_FORWARDED, split).len;
}

static bool is_something_else(const struct rf_parser *parser, struct rf_split *split)
{
	return !rf_role_value(parser, RF_ROLE_PATH, split).len && !rf_role_value(parser, RF_ROLE_METHOD, split).len &&
	       !rf_role_value(parser, RF_ROLE_REQUEST, split).len &&
	       !rf_role_value(parser, RF_ROLE_CALLER, split).len &&
	       (!rf_role_value(parser, RF_ROLE_STATUS, split).len || is_status_alone(parser, split));
}

static void reject_short_rows(struct rf_batch *batch)
{
	EACH_REQUEST (request, batch)
		if (stops_short(batch->parser, rf_split_of(batch, request)))
			reject(batch, request, RF_FLAW_SHAPE);
}

static void reject_other_records(struct rf_batch *batch)
{
	const struct rf_picker path = rf_picker_of(batch, RF_ROLE_PATH);
	EACH_REQUEST (request, batch)
		if (!rf_picks_as_it_stands(path, request->values[path.field]) &&
		    is_something_else(batch->parser, rf_split_of(batch, request)))
			reject(batch, request,
			       rf_mentions_answered_call(request->text.line) ? RF_FLAW_SHAPE : RF_RECORD_OTHER);
}

/* The status gives the verdict, until something better is known. */
__attribute__((noinline)) static void read_statuses(struct rf_batch *batch)
{
	const struct rf_picker picker = rf_picker_of(batch, RF_ROLE_STATUS);
	const bool *refuses = batch->parser->options->refuses;
	EACH_REQUEST (request, batch) {
		struct rf_str text = rf_pick(picker, request);
		uint16_t status = rf_read_status(text);
		if (G_UNLIKELY(!status) && text.len && rf_is_among(text, batch->parser->format->success))
			status = 200;
		request->status = status;
		request->logged = refuses[status] ? RF_LOGGED_REFUSED : status ? RF_LOGGED_PASSED : RF_LOGGED_UNKNOWN;
	}
}

/* The format's rule goes before the status 429, but not before --refused-status. */
static void apply_refusal_rule(struct rf_batch *batch)
{
	const struct rf_parser *parser = batch->parser;
	const struct rf_field_rule *rule = &parser->mapping.rules[RF_ROLE_REFUSAL_FIELDS];
	struct rf_str fields[RF_REFUSAL_FIELDS] = { 0 };
	EACH_REQUEST (request, batch) {
		for (unsigned i = 0; i < rule->count; i++)
			if (rule->terms[i].field != RF_NO_FIELD)
				fields[i] = request->values[rule->terms[i].field];
		int shown = parser->format->refusal_rule(fields, request->status);
		if (shown == RF_NOT_A_REQUEST)
			request->outcome = RF_RECORD_OTHER;
		else if (shown && (!parser->options->statuses_given || (shown == RF_LOGGED_PASSED && !request->status)))
			request->logged = (uint8_t)shown;
	}
}

/* A verdict that the log states goes before all else. Of several limiters' verdicts, the most severe wins. */
static void read_verdicts(struct rf_batch *batch)
{
	static const uint8_t weights[] = { [RF_LOGGED_PASSED] = 1,
					   [RF_LOGGED_DRY_DELAYED] = 2,
					   [RF_LOGGED_DELAYED] = 3,
					   [RF_LOGGED_DRY_REFUSED] = 4,
					   [RF_LOGGED_REFUSED] = 5 };
	const struct rf_field_rule *rule = &batch->parser->mapping.rules[RF_ROLE_VERDICT];
	EACH_REQUEST (request, batch) {
		enum rf_logged verdict = RF_LOGGED_UNKNOWN;
		for (unsigned i = 0; i < rule->count && (!verdict || rule->terms[i].joins); i++) {
			enum rf_logged next = rf_read_verdict(request->values[rule->terms[i].field]);
			verdict = weights[next] > weights[verdict] ? next : verdict;
		}
		if (verdict)
			request->logged = (uint8_t)verdict;
	}
}

__attribute__((flatten, noinline)) static void read_times(struct rf_batch *batch)
{
	const struct rf_picker picker = rf_picker_of(batch, RF_ROLE_TIME);
	const struct rf_stamp_rules *rules = &batch->parser->stamps;
	const int64_t earliest_us = batch->parser->earliest_us;
	EACH_REQUEST (request, batch) {
		struct rf_str text = request->stamp_text = rf_pick(picker, request);
		if (!rf_read_stamp(text, rules, &batch->stamps, &request->stamp))
			reject(batch, request, RF_FLAW_TIME);
		else if (request->stamp.time_us < earliest_us || request->stamp.time_us >= YEAR_2200_US)
			reject(batch, request, RF_FLAW_STRAY_TIME);
		request->arrival_us = request->stamp.time_us;
	}
}

static void read_end_times(struct rf_batch *batch)
{
	const struct rf_picker picker = rf_picker_of(batch, RF_ROLE_END_TIME);
	EACH_REQUEST (request, batch) {
		struct rf_str text = rf_pick(picker, request);
		struct rf_stamp end;
		if (text.len == 0)
			request->duration_us = RF_ABSENT;
		else if (rf_read_stamp(text, &batch->parser->stamps, &batch->end_stamps, &end) &&
			 end.time_us < YEAR_2200_US)
			request->duration_us = MAX(end.time_us - request->stamp.time_us, 0);
		else
			reject(batch, request, RF_FLAW_DURATION);
	}
}

/* The fast path is for a duration that the role's first field gives alone. */
__attribute__((noinline)) static void read_durations(struct rf_batch *batch)
{
	const struct rf_parser *parser = batch->parser;
	const struct rf_picker picker = rf_picker_of(batch, RF_ROLE_DURATION);
	const enum rf_unit unit = parser->mapping.rules[RF_ROLE_DURATION].terms[0].unit;
	const bool stamps_end = parser->mapping.edge == RF_EDGE_END;
	EACH_REQUEST (request, batch) {
		int64_t duration_us = picker.least_bytes == SIZE_MAX
					      ? RF_ABSENT
					      : rf_read_usual_duration(request->values[picker.field], unit);
		if (G_LIKELY(duration_us >= 0))
			request->duration_us = duration_us;
		else if (!rf_role_number(parser, RF_ROLE_DURATION, rf_split_of(batch, request), &request->duration_us))
			reject(batch, request, RF_FLAW_DURATION);
		if (stamps_end)
			request->arrival_us -= MAX(request->duration_us, 0);
	}
}

static void read_costs(struct rf_batch *batch)
{
	EACH_REQUEST (request, batch)
		if (!rf_role_number(batch->parser, RF_ROLE_COST, rf_split_of(batch, request), &request->cost))
			reject(batch, request, RF_FLAW_COST);
}

static bool read_amount(const struct rf_parser *parser, const struct rf_field_rule *rule, const struct rf_split *split,
			int64_t *packed)
{
	rf_int128 sum = RF_ABSENT, part;
	*packed = RF_ABSENT;
	for (const struct rf_term *term = rule->terms;
	     term < rule->terms + rule->count && (sum == RF_ABSENT || term->joins); term++) {
		struct rf_str value = split->values[term->field];
		if (rf_is_blank(value))
			continue;
		if (rf_read_amount(value, term->kind, parser->stamps.decimal_mark, &part))
			sum = MAX(sum, 0) + part;
		else if (!rf_is_missing_number(value))
			return false;
	}
	if (sum != RF_ABSENT && sum <= RF_MOST_AMOUNT)
		*packed = rf_amount_pack(sum);
	return sum <= RF_MOST_AMOUNT;
}

static void read_amounts(struct rf_batch *batch, enum rf_field field)
{
	const struct rf_parser *parser = batch->parser;
	unsigned index = field - RF_FIELD_AMOUNT;
	EACH_REQUEST (request, batch)
		if (!read_amount(parser, &parser->mapping.rules[RF_ROLE_AMOUNT + index], rf_split_of(batch, request),
				 &batch->amounts[index][request - batch->requests]) &&
		    parser->strict_amounts & RF_FIELD_BIT(field))
			reject(batch, request, RF_FLAW_AMOUNT);
}

/* A rate of 1 or 100% keeps every request, and 0 says nothing. */
static bool is_sampled(const struct rf_parser *parser, struct rf_split *split)
{
	struct rf_str text = rf_trim(rf_role_value(parser, RF_ROLE_SAMPLE_RATE, split));
	struct rf_decimal rate;
	size_t used = text.len ? rf_read_decimal(text, ',', &rate) : 0;
	if (used == 0 || rate.digits == 0 || rate.negative)
		return false;
	struct rf_str unit = rf_trim(rf_str_between(text.ptr + used, rf_end(text)));
	if (unit.len && !rf_str_equal(unit, RF_STR("%"))) { /* as in 1/10, 1:10 or 1 in 10 */
		const char *whole = rf_end(unit);
		while (whole > unit.ptr && rf_is_digit(whole[-1]))
			whole--;
		return whole < rf_end(unit) &&
		       !rf_str_equal(rf_str_between(whole, rf_end(unit)), (struct rf_str){ text.ptr, used });
	}
	for (rate.exponent -= unit.len ? 2 : 0; rate.digits % 10 == 0; rate.digits /= 10)
		rate.exponent++;
	return rate.digits != 1 || rate.exponent != 0;
}

static void read_sample_rates(struct rf_batch *batch)
{
	EACH_REQUEST (request, batch)
		request->sampled = is_sampled(batch->parser, rf_split_of(batch, request));
}

__attribute__((noinline, flatten)) static int read_caller(const struct rf_parser *parser, struct rf_split *split,
							  struct rf_request *request)
{
	const struct rf_term *term;
	request->caller = rf_role(parser, RF_ROLE_CALLER, split, &term);
	request->caller_kind = term->kind;
	if (request->caller.len && G_UNLIKELY(term->kind == RF_CALLER_ADDRESS))
		request->caller = rf_address_spelling(request->caller, &split->arena);
	if (request->caller.len && G_UNLIKELY(parser->format->no_caller) &&
	    rf_is_among(request->caller, parser->format->no_caller))
		request->caller.len = 0;
	request->caller_is_secret = term->secret && request->caller.len;
	if (request->caller.len == 0) {
		request->caller = rf_role_address(parser, split);
		request->caller_kind = RF_CALLER_ADDRESS;
	}
	if (request->caller.len == 0) {
		request->caller = RF_STR("all");
		request->caller_kind = RF_CALLER_UNKNOWN;
	}
	if (request->caller.len >= RF_SHORTEST_SECRET_BYTES && rf_is_credential(request->caller))
		request->caller_is_secret = true;
	if (request->caller_is_secret)
		request->caller_kind = RF_CALLER_IDENTITY;
	return request->caller.len > RF_MAX_NAME_BYTES && !request->caller_is_secret ? RF_FLAW_LONG_NAME
										     : RF_RECORD_READ;
}

/* The fast path is for a caller that the role's first field names as it stands. */
__attribute__((noinline)) static void read_callers(struct rf_batch *batch)
{
	const struct rf_parser *parser = batch->parser;
	const struct rf_picker picker = rf_picker_of(batch, RF_ROLE_CALLER);
	const struct rf_term first = parser->mapping.rules[RF_ROLE_CALLER].terms[0];
	const bool is_plain = !first.secret && first.kind != RF_CALLER_ADDRESS && !parser->format->no_caller;
	EACH_REQUEST (request, batch) {
		struct rf_str name = request->values[picker.field];
		if (is_plain && rf_picks_as_it_stands(picker, name) && name.len <= RF_MAX_NAME_BYTES &&
		    !rf_is_credential(name)) {
			request->caller = name;
			request->caller_kind = first.kind;
			request->caller_is_secret = false;
		} else if (read_caller(parser, rf_split_of(batch, request), request) != RF_RECORD_READ) {
			reject(batch, request, RF_FLAW_LONG_NAME);
		}
	}
}

void rf_batch_parse(struct rf_batch *batch, size_t needed, size_t needed_in_samples)
{
	const struct rf_parser *parser = batch->parser;
	const struct rf_field_rule *rules = parser->mapping.rules;
	split_records(batch, needed, needed_in_samples);
	if (parser->header)
		reject_short_rows(batch);
	read_statuses(batch);
	if (parser->format->refusal_rule)
		apply_refusal_rule(batch);
	if (rules[RF_ROLE_VERDICT].count)
		read_verdicts(batch);
	if (parser->has_other_records)
		reject_other_records(batch);
	read_times(batch);
	if (rules[RF_ROLE_END_TIME].count)
		read_end_times(batch);
	else if (rules[RF_ROLE_DURATION].count)
		read_durations(batch);
	if (rules[RF_ROLE_SAMPLE_RATE].count)
		read_sample_rates(batch);
	if (rules[RF_ROLE_COST].count)
		read_costs(batch);
	RF_EACH_FIELD (field, parser->amounts)
		read_amounts(batch, field);
	read_callers(batch);
}

const struct rf_request *rf_batch_parse_one(struct rf_batch *batch, struct rf_str record, size_t needed)
{
	rf_batch_empty(batch);
	batch->records[batch->count++] = record;
	rf_batch_parse(batch, needed, needed);
	rf_split_of(batch, batch->requests);
	return batch->requests;
}
