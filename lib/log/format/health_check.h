/* Recognises the requests with which load balancers and orchestrators check that a service is up. */
#pragma once

#include "log/text/scan.h"

/* Whether a path ends in a common name of a health check, such as /healthz. */
bool rf_is_health_check(struct rf_str path);

/* A wider and slower test, which is used only on the first requests of a source. */
bool rf_resembles_health_check(struct rf_str url, struct rf_str agent);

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
