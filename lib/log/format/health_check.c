/* Lists the paths and user agents that mark a request as a health check. */
#include "log/format/health_check.h"

#include "secret/secret.h"

static const char names[][16] = { "healthz",  "health", "healthcheck", "health-check", "health_check", "_health",
				  "healthy",  "ready",	"readyz",      "readiness",    "live",	       "livez",
				  "liveness", "alive",	"ping",	       "heartbeat",    "metrics",      "up" };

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
	struct rf_str last = slash ? rf_str_between(slash + 1, rf_end(path)) : (struct rf_str){ 0 };
	for (size_t i = 0; last.len && last.len < sizeof(*names) && i < G_N_ELEMENTS(names); i++)
		if (*names[i] == *last.ptr && names[i][last.len - 1] && !names[i][last.len] &&
		    memcmp(names[i], last.ptr, last.len) == 0)
			return true;
	return false;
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

/* Paths such as /v1/metrics and /jobs/17/ready may be the API's own, and a longer one may hold a secret. */
static bool is_plain_health_check(struct rf_str path)
{
	if (!rf_url_is_health_check(path) || path.len + sizeof("path=") > RF_HEALTH_CHECK_BYTES || *path.ptr != '/' ||
	    rf_find_key(path).len)
		return false;
	for (size_t i = 0; i < path.len; i++)
		if (!g_ascii_isalpha(path.ptr[i]) && !(path.ptr[i] && strchr("/-_.", path.ptr[i])) &&
		    path.ptr[i - 1] != 'v')
			return false;
	struct rf_str last = rf_str_between((const char *)memrchr(path.ptr, '/', path.len) + 1, rf_end(path));
	return last.len + 1 == path.len || rf_contains(path, RF_STR("health")) ||
	       rf_is_among(last, "ping readyz livez");
}

static int compare_terms(const char *a, const char *b)
{
	return strlen(a) != strlen(b) ? RF_COMPARE(strlen(a), strlen(b)) : strcmp(a, b);
}

static void add_kind(struct rf_health_checks *checks, struct rf_health_check_count added)
{
	for (struct rf_health_check_count *kind = checks->kinds;
	     added.requests && kind < checks->kinds + RF_MOST_HEALTH_CHECKS; kind++) {
		int order = kind->requests ? compare_terms(added.term, kind->term) : -1;
		if (order == 0) {
			kind->requests += added.requests;
			return;
		}
		if (order < 0) {
			struct rf_health_check_count displaced = *kind;
			*kind = added;
			added = displaced;
		}
	}
}

void rf_health_checks_note(struct rf_health_checks *checks, struct rf_str path, struct rf_str agent)
{
	static const char *const checkers[] = {
		"ELB-HealthChecker", "kube-probe",	    "GoogleHC",
		"Envoy/HC",	     "Consul Health Check", "Amazon-Route53-Health-Check",
		"Pingdom.com_bot",   "Edge Health Probe",   NULL
	};
	checks->requests++;
	struct rf_health_check_count kind = { .requests = 1 };
	if (is_plain_health_check(path))
		memcpy(stpcpy(kind.term, "path="), path.ptr, path.len);
	bool may_be_checker = agent.len && *agent.ptr != 'M'; /* most agents are Mozilla */
	for (const char *const *checker = checkers; may_be_checker && !*kind.term && *checker; checker++)
		if (*agent.ptr == **checker && rf_str_starts(agent, rf_str_of(*checker)))
			g_snprintf(kind.term, sizeof(kind.term), "agent=%s*", *checker);
	if (*kind.term)
		add_kind(checks, kind);
}

void rf_health_checks_add(struct rf_health_checks *checks, const struct rf_health_checks *more)
{
	checks->requests += more->requests;
	for (size_t i = 0; i < RF_MOST_HEALTH_CHECKS; i++)
		add_kind(checks, more->kinds[i]);
}

char **rf_health_checks_terms(const struct rf_health_checks *checks)
{
	g_autoptr(GStrvBuilder) terms = g_strv_builder_new();
	for (size_t i = 0; i < RF_MOST_HEALTH_CHECKS; i++)
		if (rf_are_many_health_checks(checks->kinds[i].requests, checks->requests))
			g_strv_builder_add(terms, checks->kinds[i].term);
	return g_strv_builder_end(terms);
}
