/* Prints a synthetic request as a line of an nginx, Envoy or CSV log. */
#include "lines.h"

#include <inttypes.h>
#include <stdio.h>

static struct rf_words address_of(const struct request *request)
{
	if (request->caller == HEALTH_CHECKER)
		return (struct rf_words){ "10.0.0.5" };
	/* 198.18.0.0/15 is set aside for benchmarks. */
	unsigned host = (unsigned)(request->caller % 131072);
	return rf_words_printf("198.%u.%u.%u", 18 + host / 65536, host / 256 % 256, host % 256);
}

static struct rf_words key_of(const struct request *request)
{
	return request->has_key ? rf_words_printf("key-%" PRId64, request->caller) : (struct rf_words){ "-" };
}

static const char *tier_of(const struct request *request)
{
	return request->tier ? request->tier : "-";
}

static struct rf_words url_of(const struct request *request)
{
	return rf_words_printf("%s%.0" PRId64, request->path, request->resource);
}

static struct rf_words arrival_time_of(const struct request *request)
{
	return rf_words_printf("%.19s.%03dZ", rf_time_rfc3339(request->arrival_us).text,
			       (int)(request->arrival_us / RF_MS_US % 1000));
}

static struct rf_words seconds_of(int64_t time_us)
{
	return rf_words_printf("%" PRId64 ".%03d", time_us / RF_SECOND_US, (int)(time_us / RF_MS_US % 1000));
}

static struct rf_words retry_after_of(const struct request *request, const char *absent)
{
	return request->status == 429 ? rf_words_printf("%" PRId64, request->retry_after_s)
				      : rf_words_printf("%s", absent);
}

static void print_nginx_fields(const struct request *request, const char *user)
{
	static const char months[][4] = { "Jan", "Feb", "Mar", "Apr", "May", "Jun",
					  "Jul", "Aug", "Sep", "Oct", "Nov", "Dec" };
	int64_t end_s = (request->arrival_us + request->duration_us) / RF_SECOND_US;
	struct rf_date date = rf_date_of_day(end_s / 86400);
	printf("%s - %s [%02d/%s/%d:%02d:%02d:%02d +0000] \"%s %s HTTP/1.1\" %d %" PRId64 " \"-\" \"%s\"",
	       address_of(request).text, user, date.day, months[date.month - 1], date.year, (int)(end_s / 3600 % 24),
	       (int)(end_s / 60 % 60), (int)(end_s % 60), request->method, url_of(request).text, request->status,
	       request->bytes, request->agent);
}

static void print_combined(const struct request *request)
{
	print_nginx_fields(request, key_of(request).text);
	putchar('\n');
}

/* Prints nginx's combined format, followed by $msec $request_time $plan. */
static void print_timed(const struct request *request)
{
	print_nginx_fields(request, key_of(request).text);
	printf(" %s %s %s\n", seconds_of(request->arrival_us + request->duration_us).text,
	       seconds_of(request->duration_us).text, tier_of(request));
}

/* The same, with labels, and with the host and the key among them. */
static void print_labelled(const struct request *request)
{
	print_nginx_fields(request, "-");
	printf(" host=%s key=%s plan=%s rt=%s msec=%s\n", request->host, key_of(request).text, tier_of(request),
	       seconds_of(request->duration_us).text, seconds_of(request->arrival_us + request->duration_us).text);
}

static void print_envoy(const struct request *request)
{
	printf("{\"start_time\":\"%s\",\"method\":\"%s\",\"path\":\"%s\",\"protocol\":\"HTTP/"
	       "1.1\",\"response_code\":%d,"
	       "\"response_flags\":\"%s\",\"bytes_sent\":%" PRId64 ",\"duration\":%" PRId64
	       ",\"x_forwarded_for\":\"%s\",\"user_agent\":\"%s\",\"request_id\":\"%016" PRIx64
	       "\",\"authority\":\"%s\",\"api_key\":\"%s\",\"tier\":\"%s\"}\n",
	       arrival_time_of(request).text, request->method, url_of(request).text, request->status,
	       request->status == 429 ? "RL" : "-", request->bytes, request->duration_us / RF_MS_US,
	       address_of(request).text, request->agent, request->id, request->host, key_of(request).text,
	       tier_of(request));
}

static void print_csv(const struct request *request)
{
	printf("%s,%s,%s,%s,%s,%d,%" PRId64 ",%" PRId64 ",%s,%s,%s\n", arrival_time_of(request).text,
	       request->has_key ? key_of(request).text : address_of(request).text, tier_of(request), request->method,
	       url_of(request).text, request->status, request->duration_us / RF_MS_US, request->cost,
	       retry_after_of(request, "").text, request->agent, request->host);
}

const struct line_format line_formats[] = {
	{ "combined", "", print_combined },
	{ "timed", "", print_timed },
	{ "labelled", "", print_labelled },
	{ "envoy", "", print_envoy },
	{ "csv", "time,caller,tier,method,path,status,duration_ms,cost,retry_after,user_agent,host\n", print_csv },
	{ NULL, NULL, NULL },
};
