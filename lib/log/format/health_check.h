/* Recognises the requests with which load balancers and orchestrators check that a service is up. */
#pragma once

#include "log/text/scan.h"

/* Whether a path ends in a common name of a health check, such as /healthz. */
bool rf_is_health_check(struct rf_str path);

/* A wider and slower test, which is used only on the first requests of a source. */
bool rf_resembles_health_check(struct rf_str url, struct rf_str agent);

#define RF_MOST_HEALTH_CHECKS 6
#define RF_HEALTH_CHECK_BYTES 48

/* The plain health checks among a sample of requests, counted by the term that matches them. Zeros are none. */
struct rf_health_checks {
	int64_t requests; /* of the whole sample */
	/* Those with the shortest terms, so that the order of the requests does not matter. */
	struct rf_health_check_count {
		char term[RF_HEALTH_CHECK_BYTES];
		int64_t requests;
	} kinds[RF_MOST_HEALTH_CHECKS];
};

static inline bool rf_are_many_health_checks(int64_t checks, int64_t requests)
{
	return checks >= 3 && checks >= requests / 500;
}

void rf_health_checks_note(struct rf_health_checks *checks, struct rf_str path, struct rf_str agent);
void rf_health_checks_add(struct rf_health_checks *checks, const struct rf_health_checks *more);
/* The terms of those that are frequent, such as `path=/healthz`. The list ends in NULL. */
char **rf_health_checks_terms(const struct rf_health_checks *checks);

/* rf_is_health_check() of a path or a request line. Its last two letters rule out most, which is far quicker. */
static inline bool rf_url_is_health_check(struct rf_str url)
{
	extern const uint32_t rf_health_check_endings[32];
	const size_t protocol_bytes = strlen(" HTTP/1.1");
	if (url.len > protocol_bytes && rf_end(url)[-(int)protocol_bytes] == ' ')
		url.len -= protocol_bytes;
	bool may_be = url.len > 2 && rf_health_check_endings[rf_end(url)[-1] & 31] >> (rf_end(url)[-2] & 31) & 1;
	return G_UNLIKELY(may_be) && rf_is_health_check(url);
}
