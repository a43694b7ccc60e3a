/*
 * Adds what a real gateway logs besides its customers' usual calls: a web app and a sandbox on other hosts, health
 * checks, an incident with its storm of retries, a scraper, and customers who change plan.
 */
#include "population.h"

#include "base/random.h"

/* Shares of all requests, which add up to OTHER_TRAFFIC_PERCENT. */
#define HEALTH_CHECK_PERCENT 5
#define BROWSER_PERCENT 6
#define INCIDENT_PERCENT 2
#define SCRAPER_PERCENT 2

#define INCIDENT_US (10 * RF_MINUTE_US)
#define SCRAPING_US RF_HOUR_US

static const struct endpoint health_check = { 0, "GET", "/healthz", 0, 1, 1, 200 };
static const struct endpoint page = { 0, "GET", "/dashboard/", 40, 20, 1, 200 };
static const struct endpoint failing_call = { 0, "GET", "/v1/orders", 0, 2000, 1, 502 };
static const struct endpoint scraped = { 0, "GET", "/v1/users/", 1000000, 30, 1, 200 };

static struct caller *caller_at(const GArray *callers, int64_t index)
{
	return &g_array_index(callers, struct caller, index);
}

/* Adds a caller that sends so many requests while it is active. */
static void add(GArray *callers, const struct scenario *scenario, struct caller caller, int64_t requests)
{
	if (requests < 1)
		return;
	caller.seed = rf_mix(scenario->seed, (uint64_t)callers->len + 1);
	caller.least_requests = MAX(caller.least_requests, 1);
	caller.most_requests = MAX(caller.most_requests, 1);
	caller.mean_gap_us = MAX(2, (caller.active.end_us - caller.active.begin_us) / requests *
					    (caller.least_requests + caller.most_requests) / 2);
	g_array_append_val(callers, caller);
}

/* The span that begins at this hour of the day that lies so far through the log. */
static struct rf_span span_at(const struct scenario *scenario, int64_t percent, int64_t hour, int64_t length_us)
{
	int64_t days = (scenario->span.end_us - scenario->span.begin_us) / RF_DAY_US;
	int64_t begin_us = scenario->span.begin_us + days * percent / 100 * RF_DAY_US + hour * RF_HOUR_US;
	return (struct rf_span){ begin_us, begin_us + length_us };
}

static void change_customers(const GArray *callers, const struct scenario *scenario)
{
	for (int64_t rank = 1; rank <= scenario->caller_count; rank++) {
		struct caller *caller = caller_at(callers, rank - 1);
		if (rank % 50 == 23)
			caller->host = "sandbox.example.com";
		if (rank % 30 != 17 || g_str_equal(caller->tier, "enterprise"))
			continue;
		caller->later_tier = g_str_equal(caller->tier, "free") ? "pro" : "free";
		caller->change_us = span_at(scenario, 30 + rank % 40, 12, 0).begin_us;
	}
}

static void add_browsers(GArray *callers, const struct scenario *scenario, int64_t requests)
{
	int64_t count = scenario->caller_count / 4 + 1;
	struct caller browser = { KIND_VISITOR,
				  .host = "app.example.com",
				  .agent = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0",
				  .endpoint = &page,
				  .active = scenario->span,
				  .least_requests = 4,
				  .most_requests = 14,
				  .request_gap_us = 80 * RF_MS_US };
	for (int64_t index = 0; index < count; index++) {
		browser.number = scenario->caller_count + 2 + index;
		add(callers, scenario, browser, requests / count);
	}
}

/* A call fails for ten minutes, and some customers repeat it without pause. */
static void add_incident(GArray *callers, const struct scenario *scenario, int64_t requests)
{
	int64_t count = scenario->caller_count / 40 + 1;
	for (int64_t index = 0; index < count; index++) {
		struct caller storming = *caller_at(callers, MIN(index * 10 + 9, scenario->caller_count - 1));
		storming.endpoint = &failing_call;
		storming.active = span_at(scenario, 45, 9, INCIDENT_US);
		storming.least_requests = 1;
		storming.most_requests = 3;
		add(callers, scenario, storming, requests / count);
	}
}

static void add_scraper(GArray *callers, const struct scenario *scenario, int64_t requests)
{
	struct caller scraper = { KIND_STEADY,		.number = scenario->caller_count + 1,
				  .has_key = true,	.host = API_HOST,
				  .tier = "free",	.agent = "python-requests/2.32.3",
				  .endpoint = &scraped, .keeps_time = true };
	for (int64_t percent = 60; percent < 100; percent += 20) {
		scraper.active = span_at(scenario, percent, 1, SCRAPING_US);
		add(callers, scenario, scraper, requests / 2);
	}
}

void other_traffic_add(GArray *callers, const struct scenario *scenario, int64_t requests)
{
	change_customers(callers, scenario);
	add(callers, scenario,
	    (struct caller){ KIND_STEADY, .number = HEALTH_CHECKER, .host = API_HOST, .agent = "ELB-HealthChecker/2.0",
			     .endpoint = &health_check, .active = scenario->span, .keeps_time = true },
	    requests * HEALTH_CHECK_PERCENT / 100);
	add_browsers(callers, scenario, requests * BROWSER_PERCENT / 100);
	add_incident(callers, scenario, requests * INCIDENT_PERCENT / 100);
	add_scraper(callers, scenario, requests * SCRAPER_PERCENT / 100);
}
