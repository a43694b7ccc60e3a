/*
 * Splits the lines of HAProxy's httplog and httpslog. Captured request headers are named capture0, capture1... In a
 * line with fields added or dropped, the usual ones are known by their shapes, and the others are extra1, extra2...
 *
 *	192.0.2.1:4711 [06/Feb/2026:12:14:14.655] web app/one 0/0/1/8/9 200 275 - - ---- 1/1/0/0/0 0/0 {key} "GET /"
 */
#include "log/layout/layout.h"
#include "log/layout/words.h"
#include "log/text/value_kinds.h"

#define CAPTURES 12
#define EXTRAS 8

enum {
	CLIENT,
	DATE,
	FRONTEND,
	SERVER,
	TOTAL_TIME,
	STATUS,
	BYTES,
	REQUEST_COOKIE,
	RESPONSE_COOKIE,
	STATE,
	CONNECTIONS,
	QUEUES,
	REQUEST,
	FIRST_CAPTURE,
	FIRST_EXTRA = FIRST_CAPTURE + CAPTURES,
	FIELDS = FIRST_EXTRA + EXTRAS
};

static const char *const names[FIRST_CAPTURE] = {
	"client",	  "request_date",    "frontend",	  "server",	 "Ta",	   "status",  "bytes_read",
	"request_cookie", "response_cookie", "termination_state", "connections", "queues", "request",
};

/* Keeps the last of the timers, and returns how many there are. */
static size_t keep_total_time(struct rf_str *timers)
{
	size_t count = 1;
	const char *end = rf_end(*timers);
	for (const char *slash; (slash = rf_find(timers->ptr, end, '/')) < end; count++)
		*timers = rf_str_between(slash + 1, end);
	return count;
}

static void split_captures(const char *at, const char *end, struct rf_str *captures)
{
	for (size_t i = 0; i < CAPTURES && at <= end; i++) {
		const char *stop = rf_find(at, end, '|');
		captures[i] = rf_str_between(at, stop);
		at = stop + 1;
	}
}

/* How many numbers the word has between slashes, as in 0/-1/+3; 0 if it is anything else. */
static size_t count_numbers(struct rf_str word)
{
	size_t count = word.len > 0;
	for (size_t i = 0; i < word.len; i++) {
		if (!rf_is_digit(word.ptr[i]) && !strchr("/-+", word.ptr[i]))
			return 0;
		count += word.ptr[i] == '/';
	}
	return count;
}

static bool is_status(struct rf_str word)
{
	return word.len == 3 ? rf_starts_like(word, "999") : rf_is_among(word, "-1 0");
}

static bool is_state(struct rf_str word)
{
	return word.len == 4 && strchr("-CSPLRIDUKcs", word.ptr[0]) && strchr("-RQCHDLT", word.ptr[1]) &&
	       strchr("-NIDVEOU", word.ptr[2]) && strchr("-NIUPRD", word.ptr[3]);
}

/* The client has a port, which X-Forwarded-For before it does not. */
static bool is_client(struct rf_word word)
{
	const char *colon = word.text.len ? memrchr(word.text.ptr, ':', word.text.len) : NULL;
	return colon && !word.opener && rf_is_digit(colon[1]) &&
	       rf_looks_like_addresses(rf_str_between(word.text.ptr, colon));
}

static bool is_date(struct rf_str word)
{
	return rf_starts_like(word, "[99/??\?/9999:");
}

/* Returns the field that a word after the date is, given those found so far; or FIRST_EXTRA. */
static size_t field_by_shape(struct rf_word word, const struct rf_str *values)
{
	size_t numbers = count_numbers(word.text);
	if (!values[TOTAL_TIME].ptr && !values[STATUS].ptr) {
		if (numbers == 5)
			return TOTAL_TIME;
		if (!values[SERVER].ptr && !numbers && !word.opener)
			return rf_contains(word.text, RF_STR("/")) ? SERVER
			       : values[FRONTEND].ptr		   ? FIRST_EXTRA
								   : FRONTEND;
		return FIRST_EXTRA;
	}
	if (!values[STATUS].ptr)
		return is_status(word.text) ? STATUS : FIRST_EXTRA;
	if (!values[BYTES].ptr && numbers == 1)
		return BYTES;
	if (!values[STATE].ptr && (is_state(word.text) || rf_str_equal(word.text, RF_STR("-"))))
		return word.text.len == 4 ? STATE : REQUEST_COOKIE;
	return numbers == 5 ? CONNECTIONS : numbers == 2 ? QUEUES : FIRST_EXTRA;
}

__attribute__((noinline)) static int split_by_shapes(struct rf_str record, struct rf_split *into)
{
	struct rf_str *values = into->values;
	memset(values, 0, FIELDS * sizeof(*values));
	size_t extras = 0;
	struct rf_word word;
	for (const char *at = record.ptr, *end = rf_end(record); rf_take_word(&at, end, &word);) {
		size_t field = FIRST_EXTRA;
		if (!values[DATE].ptr) {
			bool dated = word.opener == '[' && is_date(rf_str_between(word.text.ptr - 1, end));
			field = dated ? DATE : !values[CLIENT].ptr && is_client(word) ? CLIENT : FIRST_EXTRA;
		} else if (!word.opener && *word.text.ptr == '{') {
			at = rf_find(word.text.ptr, end, '}');
			if (!values[FIRST_CAPTURE].ptr)
				split_captures(word.text.ptr + 1, at, values + FIRST_CAPTURE);
			at += at < end;
			continue;
		} else if (word.opener == '"' && (rf_looks_like_request_line(word.text) || *word.text.ptr == '<')) {
			values[REQUEST] = word.text;
			into->rest = at;
			break;
		} else {
			field = field_by_shape(word, values);
		}
		if (field != FIRST_EXTRA)
			values[field] = word.text;
		else if (extras < EXTRAS)
			values[FIRST_EXTRA + extras++] = word.text;
	}
	keep_total_time(&values[TOTAL_TIME]);
	if (!values[REQUEST].ptr)
		into->rest = rf_end(record);
	bool is_whole = values[REQUEST].ptr || values[QUEUES].ptr;
	return values[CLIENT].ptr && values[STATUS].ptr && is_whole ? RF_RECORD_READ : RF_FLAW_SHAPE;
}

/* Reads what follows the queues in the usual line. Returns false if something else stands there. */
static bool split_request(const char *at, const char *end, struct rf_split *into)
{
	if (at < end && *at == '{')
		split_captures(at + 1, rf_find(at, end, '}'), into->values + FIRST_CAPTURE);
	while (at < end && *at == '{')
		at = rf_find(at, end, '}') + 2;
	into->rest = end;
	if (at >= end)
		return true;
	if (*at != '"')
		return false;
	/* A long line is cut, and loses its closing quote. */
	struct rf_str request = into->values[REQUEST] = rf_str_between(at + 1, rf_find(at + 1, end, '"'));
	into->rest = MIN(rf_end(request) + 1, end);
	return !rf_str_starts(rf_str_between(into->rest, end), RF_STR(" \"")) || rf_looks_like_request_line(request) ||
	       *request.ptr == '<';
}

static int split_haproxy(const rf_layout *layout, struct rf_str record, size_t needed, struct rf_split *into)
{
	(void)layout;
	struct rf_str *values = into->values;
	memset(values, 0, (needed > FIRST_EXTRA ? FIELDS : FIRST_EXTRA) * sizeof(*values));
	const char *at = record.ptr, *end = rf_end(record);
	for (size_t field = 0; field < REQUEST && at < end; field++) {
		values[field] = rf_str_between(at, rf_find(at, end, ' '));
		at += values[field].len + 1;
	}
	if (!is_date(values[DATE]) || values[SERVER].len == 0)
		return split_by_shapes(record, into);
	size_t timers = keep_total_time(&values[TOTAL_TIME]);
	bool connection_error = rf_end(values[FRONTEND])[-1] == ':';
	/* A tcplog line has three timers, and its last word stands where an HTTP line has the response's cookie. */
	bool is_tcp = timers == 3 && values[RESPONSE_COOKIE].len && count_numbers(values[TOTAL_TIME]);
	if (connection_error || is_tcp)
		return RF_RECORD_OTHER;
	bool is_usual = timers == 5 && is_status(values[STATUS]) && values[STATE].len == 4 && values[QUEUES].len >= 3 &&
			values[CONNECTIONS].len >= 9 && rf_is_digit(*values[CONNECTIONS].ptr) &&
			split_request(at, end, into);
	return is_usual ? RF_RECORD_READ : split_by_shapes(record, into);
}

rf_layout *rf_haproxy_layout(void)
{
	rf_layout *layout = rf_layout_new(sizeof(*layout));
	layout->split = split_haproxy;
	for (size_t field = 0; field < FIRST_CAPTURE; field++)
		rf_layout_add(layout, names[field]);
	for (int capture = 0; capture < CAPTURES; capture++) {
		g_autofree char *name = g_strdup_printf("capture%d", capture);
		rf_layout_add(layout, name);
	}
	for (int extra = 1; extra <= EXTRAS; extra++) {
		g_autofree char *name = g_strdup_printf("extra%d", extra);
		rf_layout_add(layout, name);
	}
	layout->has_rest = true;
	return layout;
}
