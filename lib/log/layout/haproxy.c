/*
 * Splits the lines of HAProxy's httplog and httpslog. Captured request headers are named capture0, capture1...
 *
 *	192.0.2.1:4711 [06/Feb/2026:12:14:14.655] web app/one 0/0/1/8/9 200 275 - - ---- 1/1/0/0/0 0/0 {key} "GET /"
 */
#include "log/layout/layout.h"

#define CAPTURES 12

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
	FIRST_CAPTURE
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

static int split_haproxy(const rf_layout *layout, struct rf_str record, size_t needed, struct rf_split *into)
{
	(void)layout;
	(void)needed;
	struct rf_str *values = into->values;
	memset(values, 0, (FIRST_CAPTURE + CAPTURES) * sizeof(*values));
	const char *at = record.ptr, *end = rf_end(record);
	for (size_t field = 0; field < REQUEST && at < end; field++) {
		values[field] = rf_str_between(at, rf_find(at, end, ' '));
		at += values[field].len + 1;
	}
	if (!rf_starts_like(values[DATE], "[99/??\?/9999:") || values[SERVER].len == 0)
		return RF_FLAW_SHAPE;
	size_t timers = keep_total_time(&values[TOTAL_TIME]);
	bool connection_error = rf_end(values[FRONTEND])[-1] == ':';
	/* A tcplog line has three timers, and its last word stands where an HTTP line has the response's cookie. */
	bool is_tcp = timers == 3 && values[RESPONSE_COOKIE].len;
	if (connection_error || is_tcp)
		return RF_RECORD_OTHER;
	if (timers != 5 || values[QUEUES].len == 0)
		return RF_FLAW_SHAPE;
	if (at < end && *at == '{')
		split_captures(at + 1, rf_find(at, end, '}'), values + FIRST_CAPTURE);
	at = rf_find(at, end, '"');
	if (at < end) /* a long line is cut, and loses its closing quote */
		values[REQUEST] = rf_str_between(at + 1, rf_find(at + 1, end, '"'));
	return RF_RECORD_READ;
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
	return layout;
}
