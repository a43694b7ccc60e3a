/* Lists the paths and user agents that mark a request as a health check. */
#include "log/format/health_check.h"

#define HEALTH_CHECK_NAMES                                                                                        \
	"health healthz healthcheck health-check health_check _health healthy ready readyz readiness live livez " \
	"liveness alive ping heartbeat metrics up"

#define AFTER(letter) (UINT32_C(1) << ((letter)&31))

/* By the last letter of a name above, the letters that may stand before it. */
const uint32_t rf_health_check_endings[32] = {
	['e' & 31] = AFTER('v'),
	['g' & 31] = AFTER('n'),
	['h' & 31] = AFTER('t'),
	['k' & 31] = AFTER('c'),
	['p' & 31] = AFTER('u'),
	['s' & 31] = AFTER('s') | AFTER('c'),
	['t' & 31] = AFTER('a'),
	['y' & 31] = AFTER('d') | AFTER('h'),
	['z' & 31] = AFTER('h') | AFTER('y') | AFTER('e'),
};

bool rf_is_health_check(struct rf_str path)
{
	const char *slash = path.len ? memrchr(path.ptr, '/', path.len) : NULL;
	return slash && rf_is_among(rf_str_between(slash + 1, rf_end(path)), HEALTH_CHECK_NAMES);
}

static bool mentions_any(struct rf_str text, const char *const *words)
{
	g_autofree char *lower = g_ascii_strdown(text.len ? text.ptr : "", (gssize)text.len);
	while (*words && !strstr(lower, *words))
		words++;
	return *words;
}

bool rf_resembles_health_check(struct rf_str url, struct rf_str agent)
{
	static const char *const paths[] = { "health",	   "/ping", "/status", "_status",    "-status",	 "/ready",
					     "/readiness", "/live", "/alive",  "/heartbeat", "/metrics", NULL };
	static const char *const agents[] = { "health", "probe",      "googlehc", "envoy/hc", "pingdom",
					      "uptime", "prometheus", "blackbox", NULL };
	return rf_url_is_health_check(url) || mentions_any(url, paths) || mentions_any(agent, agents);
}
