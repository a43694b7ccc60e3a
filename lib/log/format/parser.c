/* Parses one record: strips its wrappers, splits it into fields, and reads its status, time, cost and caller. */
#include "log/format/parser.h"

#include "log/format/field_guess.h"
#include "log/text/address.h"
#include "log/text/messages.h"
#include "log/text/path.h"
#include "secret/secret.h"

#define YEAR_2200_US (INT64_C(7258118400) * RF_SECOND_US)

void rf_parser_free(struct rf_parser *parser)
{
	if (!parser)
		return;
	rf_layout_unref(parser->layout);
	g_free(parser->header);
	g_free(parser);
}

size_t rf_parser_needed(const struct rf_parser *parser, rf_fields fields)
{
	fields |= RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(ADDRESS) | RF_WITH(LOGGED) | RF_WITH(DURATION) |
		  RF_WITH(COST) | RF_ALL_AMOUNTS;
	if (fields & (RF_WITH(SIGNATURE) | RF_WITH(MESH)))
		fields |= RF_WITH(CALL);
	size_t needed = 0;
	for (enum rf_role role = 0; role < RF_ROLE_COUNT; role++) {
		const struct rf_field_rule *rule = &parser->mapping.rules[role];
		for (unsigned i = 0; i < rule->count && (fields == RF_ALL_FIELDS || rf_role_fields(role) & fields); i++)
			if (rule->terms[i].field != RF_NO_FIELD)
				needed = MAX(needed, rule->terms[i].field + 1U);
	}
	return needed;
}

static struct rf_str joined(struct rf_str left, struct rf_str right, struct rf_arena *arena)
{
	char *text = rf_arena_take(arena, left.len + 1 + right.len);
	*(char *)mempcpy(text, left.ptr, left.len) = ' ';
	memcpy(text + left.len + 1, right.ptr, right.len);
	return (struct rf_str){ text, left.len + 1 + right.len };
}

__attribute__((noinline)) struct rf_str rf_role_text(const struct rf_parser *parser, enum rf_role role,
						     struct rf_split *split, const struct rf_term **chosen)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[role];
	struct rf_str text = { 0 };
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		struct rf_str value = split->values[term->field];
		if (text.len && !term->joins)
			break;
		if (rf_is_blank(value))
			continue;
		if (text.len == 0 || term->secret)
			*chosen = term;
		/* Once joined, it would no longer look secret. */
		if (text.len && !term->secret && rf_is_credential(value))
			value = rf_arena_copy(&split->arena, rf_str_of(rf_fingerprint(value).text));
		text = text.len ? joined(text, value, &split->arena) : value;
	}
	return text;
}

struct rf_str rf_role_address(const struct rf_parser *parser, struct rf_split *split)
{
	return rf_client_address(rf_role_value(parser, RF_ROLE_ADDRESS, split), parser->format->address_has_port,
				 rf_role_value(parser, RF_ROLE_FORWARDED, split), parser->options->trusted,
				 &split->arena);
}

struct rf_str rf_role_host(const struct rf_parser *parser, struct rf_split *split)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[RF_ROLE_HOST];
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		struct rf_str host = split->values[term->field];
		if (rf_is_blank(host))
			continue;
		if (rf_find_either(host.ptr, rf_end(host), '/', ' ') < rf_end(host))
			host = rf_url_host(host);
		if (host.len)
			return rf_host_name(host, &split->arena);
	}
	return (struct rf_str){ 0 };
}

bool rf_parser_has_host(const struct rf_parser *parser)
{
	return parser->mapping.rules[RF_ROLE_HOST].count > 0;
}

bool rf_role_number(const struct rf_parser *parser, enum rf_role role, const struct rf_split *split, int64_t *sum)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[role];
	*sum = RF_ABSENT;
	for (const struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
		struct rf_str value = split->values[term->field];
		int64_t part;
		if (*sum != RF_ABSENT && !term->joins)
			break;
		if (rf_is_blank(value))
			continue;
		bool read = role == RF_ROLE_COST
				    ? rf_read_cost(value, parser->stamps.decimal_mark, &part)
				    : rf_read_padded_duration(value, term->unit, parser->stamps.decimal_mark, &part);
		if (!read && !rf_is_missing_number(value))
			return false;
		if (read && part != RF_ABSENT)
			*sum = MAX(*sum, 0) + part;
	}
	return true;
}

/* Reads the verdict that the log states. Of several limiters' verdicts, the most severe wins. */
static enum rf_logged stated_verdict(const struct rf_field_rule *rule, const struct rf_split *split)
{
	static const uint8_t weights[] = { [RF_LOGGED_PASSED] = 1,
					   [RF_LOGGED_DRY_DELAYED] = 2,
					   [RF_LOGGED_DELAYED] = 3,
					   [RF_LOGGED_DRY_REFUSED] = 4,
					   [RF_LOGGED_REFUSED] = 5 };
	enum rf_logged verdict = RF_LOGGED_UNKNOWN;
	for (unsigned i = 0; i < rule->count && (!verdict || rule->terms[i].joins); i++) {
		enum rf_logged next = rf_read_verdict(split->values[rule->terms[i].field]);
		verdict = weights[next] > weights[verdict] ? next : verdict;
	}
	return verdict;
}

static int apply_refusal_rule(const struct rf_parser *parser, const struct rf_split *split, unsigned status)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[RF_ROLE_REFUSAL_FIELDS];
	struct rf_str fields[RF_REFUSAL_FIELDS] = { 0 };
	for (unsigned i = 0; i < rule->count; i++)
		if (rule->terms[i].field != RF_NO_FIELD)
			fields[i] = split->values[rule->terms[i].field];
	return parser->format->refusal_rule(fields, status);
}

/*
 * Decides whether the gateway refused the request. A stated verdict comes first, then --refused-status, then the
 * format's refusal rule, then status 429. Returns an enum rf_logged or RF_NOT_A_REQUEST.
 */
static inline int logged_verdict(const struct rf_parser *parser, const struct rf_split *split, unsigned status)
{
	int shown = parser->format->refusal_rule ? apply_refusal_rule(parser, split, status) : RF_LOGGED_UNKNOWN;
	const struct rf_field_rule *verdicts = &parser->mapping.rules[RF_ROLE_VERDICT];
	if (shown == RF_NOT_A_REQUEST)
		return shown;
	enum rf_logged stated = verdicts->count ? stated_verdict(verdicts, split) : RF_LOGGED_UNKNOWN;
	if (stated)
		return (int)stated;
	if (shown && (!parser->options->statuses_given || (shown == RF_LOGGED_PASSED && !status)))
		return shown;
	return parser->options->refuses[status] ? RF_LOGGED_REFUSED : status ? RF_LOGGED_PASSED : RF_LOGGED_UNKNOWN;
}

static int read_end_time(const struct rf_parser *parser, struct rf_workspace *work, struct rf_request *request)
{
	struct rf_str text = rf_role_value(parser, RF_ROLE_END_TIME, &work->split);
	struct rf_stamp end;
	if (text.len == 0)
		return RF_RECORD_READ;
	if (!rf_read_stamp(text, &parser->stamps, &work->end_stamps, &end) || end.time_us >= YEAR_2200_US)
		return RF_FLAW_DURATION;
	request->duration_us = MAX(end.time_us - request->stamp.time_us, 0);
	return RF_RECORD_READ;
}

static inline int read_times(const struct rf_parser *parser, struct rf_workspace *work, struct rf_request *request)
{
	const struct rf_mapping *mapping = &parser->mapping;
	request->stamp_text = rf_role_value(parser, RF_ROLE_TIME, &work->split);
	if (!rf_read_stamp(request->stamp_text, &parser->stamps, &work->stamps, &request->stamp))
		return RF_FLAW_TIME;
	if (request->stamp.time_us < parser->earliest_us || request->stamp.time_us >= YEAR_2200_US)
		return RF_FLAW_STRAY_TIME;
	request->arrival_us = request->stamp.time_us;
	request->duration_us = RF_ABSENT;
	if (mapping->rules[RF_ROLE_END_TIME].count)
		return read_end_time(parser, work, request);
	if (mapping->rules[RF_ROLE_DURATION].count &&
	    !rf_role_number(parser, RF_ROLE_DURATION, &work->split, &request->duration_us))
		return RF_FLAW_DURATION;
	if (mapping->edge == RF_EDGE_END)
		request->arrival_us -= MAX(request->duration_us, 0);
	return RF_RECORD_READ;
}

static inline int read_caller(const struct rf_parser *parser, struct rf_split *split, struct rf_request *request)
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

/* A rate of 1 or 100% keeps every request, and 0 says nothing. */
__attribute__((noinline)) static bool is_sampled(const struct rf_parser *parser, struct rf_split *split)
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

__attribute__((noinline)) static bool read_amounts(const struct rf_parser *parser, const struct rf_split *split,
						   struct rf_request *request)
{
	RF_EACH_FIELD (field, parser->amounts) {
		unsigned index = field - RF_FIELD_AMOUNT;
		if (!read_amount(parser, &parser->mapping.rules[RF_ROLE_AMOUNT + index], split,
				 &request->amounts[index]) &&
		    parser->strict_amounts & RF_FIELD_BIT(field))
			return false;
	}
	return true;
}

static inline int read_fields(const struct rf_parser *parser, struct rf_workspace *work, struct rf_request *request)
{
	struct rf_split *split = &work->split;
	if (parser->header && stops_short(parser, split))
		return RF_FLAW_SHAPE;
	struct rf_str status = rf_role_value(parser, RF_ROLE_STATUS, split);
	request->status = rf_read_status(status);
	if (G_UNLIKELY(!request->status) && status.len && rf_is_among(status, parser->format->success))
		request->status = 200;
	int logged = logged_verdict(parser, split, request->status);
	if (logged == RF_NOT_A_REQUEST)
		return RF_RECORD_OTHER;
	if (parser->has_other_records && is_something_else(parser, split))
		return rf_mentions_answered_call(request->text.line) ? RF_FLAW_SHAPE : RF_RECORD_OTHER;
	request->logged = (uint8_t)logged;
	int outcome = read_times(parser, work, request);
	if (outcome != RF_RECORD_READ)
		return outcome;
	request->sampled = parser->mapping.rules[RF_ROLE_SAMPLE_RATE].count && is_sampled(parser, split);
	request->cost = RF_ABSENT;
	if (parser->mapping.rules[RF_ROLE_COST].count && !rf_role_number(parser, RF_ROLE_COST, split, &request->cost))
		return RF_FLAW_COST;
	if (parser->amounts && !read_amounts(parser, split, request))
		return RF_FLAW_AMOUNT;
	return read_caller(parser, split, request);
}

__attribute__((flatten)) int rf_parse_record(const struct rf_parser *parser, struct rf_str record, size_t needed,
					     struct rf_workspace *work, struct rf_request *request)
{
	if (record.len > RF_MAX_LINE_BYTES)
		return RF_FLAW_LONG_LINE;
	request->text = (struct rf_unwrapped){ record };
	rf_unwrap_record(parser, &request->text, &work->split);
	struct rf_str line = request->text.line;
	int outcome = parser->layout->split(parser->layout, line, needed, &work->split);
	if (outcome == RF_RECORD_READ)
		outcome = read_fields(parser, work, request);
	if (outcome >= RF_RECORD_READ)
		return outcome;
	struct rf_str bare = rf_trim(rf_skip_byte_order_mark(line));
	bool header = parser->header &&
		      (rf_str_equal(bare, rf_str_of(parser->header)) || rf_looks_like_header(bare, parser->layout));
	return header || bare.len == 0 || rf_is_gateway_message(bare) ? RF_RECORD_OTHER : outcome;
}
