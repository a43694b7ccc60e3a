#include "log/format/refusal_rules.h"

static int refused_if(bool refused)
{
	return refused ? RF_LOGGED_REFUSED : RF_LOGGED_PASSED;
}

static bool is_unset(struct rf_str value)
{
	return value.len == 0 || rf_str_equal(value, RF_STR("-"));
}

/* upstream. The limiters of ingress-nginx and APISIX answer 503, or 429 if told to, before any upstream is tried. */
int rf_refusal_rule_no_upstream(const struct rf_str *fields, unsigned status)
{
	return refused_if((status == 503 || status == 429) && is_unset(fields[0]));
}

/* The reason of the last error, under either name. */
int rf_refusal_rule_azure(const struct rf_str *fields, unsigned status)
{
	(void)status;
	return refused_if(rf_is_among(fields[fields[0].len == 0], "RateLimitExceeded QuotaExceeded"));
}

/* The actions taken. The firewall is the only limiter, and it has blocked a request if nothing came after it. */
int rf_refusal_rule_alb(const struct rf_str *fields, unsigned status)
{
	return status == 403 && rf_str_equal(fields[0], RF_STR("waf")) ? RF_LOGGED_REFUSED : RF_LOGGED_UNKNOWN;
}

/* request. A TCP listener logs "- - - ". */
int rf_refusal_rule_elb(const struct rf_str *fields, unsigned status)
{
	return status == 0 && rf_str_starts(fields[0], RF_STR("- - -")) ? RF_NOT_A_REQUEST : RF_LOGGED_UNKNOWN;
}

/* logger */
int rf_refusal_rule_caddy(const struct rf_str *fields, unsigned status)
{
	(void)status;
	return rf_str_starts(fields[0], RF_STR("http.log.access")) ? RF_LOGGED_UNKNOWN : RF_NOT_A_REQUEST;
}

/* Takes the next string off a JSON array of plain words. */
static struct rf_str take_string(struct rf_str *array)
{
	const char *end = rf_end(*array), *open = array->len ? rf_find(array->ptr, end, '"') : end;
	const char *close = open < end ? rf_find(open + 1, end, '"') : end;
	*array = rf_str_between(close, end);
	if (close == end)
		return *array;
	*array = rf_str_between(close + 1, end);
	return rf_str_between(open + 1, close);
}

/* WorkerSubrequest, ClientRequestSource, then the sources and actions of security rules, new and old. */
int rf_refusal_rule_cloudflare(const struct rf_str *fields, unsigned status)
{
	(void)status;
	if (rf_str_equal(fields[0], RF_STR("true")) || (fields[1].len && !rf_str_equal(fields[1], RF_STR("eyeball"))))
		return RF_NOT_A_REQUEST;
	struct rf_str sources = fields[fields[2].ptr ? 2 : 4], actions = fields[fields[2].ptr ? 3 : 5];
	int verdict = sources.ptr ? RF_LOGGED_PASSED : RF_LOGGED_UNKNOWN;
	while (sources.len) {
		struct rf_str source = take_string(&sources), action = take_string(&actions);
		if (!rf_is_among(source, "rateLimit ratelimit"))
			continue;
		if (rf_is_among(action, "log simulate"))
			verdict = RF_LOGGED_DRY_REFUSED;
		else if (!rf_is_among(action, "allow skip bypass") && !rf_contains(action, RF_STR("Solved")) &&
			 !rf_contains(action, RF_STR("Bypassed")))
			return RF_LOGGED_REFUSED;
	}
	return verdict;
}

/* response flags, their details, and the request or its method. RLSE is a failure of the limit service. */
int rf_refusal_rule_envoy(const struct rf_str *fields, unsigned status)
{
	if (status == 0 && fields[2].ptr && (fields[2].len == 0 || *fields[2].ptr == '-'))
		return RF_NOT_A_REQUEST;
	if (!fields[0].ptr && !fields[1].ptr)
		return RF_LOGGED_UNKNOWN;
	const char *end = rf_end(fields[0]);
	for (const char *at = fields[0].ptr, *stop; at && fields[0].len > 1 && at < end; at = stop + 1) {
		stop = rf_find(at, end, ',');
		if (rf_str_equal(rf_str_between(at, stop), RF_STR("RL")))
			return RF_LOGGED_REFUSED;
	}
	return refused_if(status != 200 && rf_contains(fields[1], RF_STR("rate_limited")));
}

/* API Gateway's error.responseType, under the names that templates give it. */
int rf_refusal_rule_api_gateway(const struct rf_str *fields, unsigned status)
{
	(void)status;
	for (size_t i = 0; i < RF_REFUSAL_FIELDS; i++)
		if (fields[i].ptr)
			return refused_if(rf_is_among(fields[i], "THROTTLED QUOTA_EXCEEDED"));
	return RF_LOGGED_UNKNOWN;
}

/* statusDetails, proxyStatus */
int rf_refusal_rule_google(const struct rf_str *fields, unsigned status)
{
	(void)status;
	const struct rf_str throttled = RF_STR("throttled_by_security_policy");
	if (!fields[0].ptr && !fields[1].ptr)
		return RF_LOGGED_UNKNOWN;
	return refused_if(rf_contains(fields[0], throttled) || rf_contains(fields[1], throttled));
}

/* termination state: a deny (PR), a tarpit (PT) or a return rule (LR). PR with 400 is a malformed request. */
int rf_refusal_rule_haproxy(const struct rf_str *fields, unsigned status)
{
	return refused_if(rf_starts_like(fields[0], "PT") || (rf_starts_like(fields[0], "LR") && status == 429) ||
			  (rf_starts_like(fields[0], "PR") && (status == 429 || status == 403 || status == 503)));
}

/* sc-substatus */
int rf_refusal_rule_iis(const struct rf_str *fields, unsigned status)
{
	return rf_is_among(fields[0], "501 502") && status >= 400 && status < 500 ? RF_LOGGED_REFUSED
										  : RF_LOGGED_UNKNOWN;
}

/* source, latencies.proxy */
int rf_refusal_rule_kong(const struct rf_str *fields, unsigned status)
{
	return refused_if(status == 429 && (fields[0].len ? rf_str_equal(fields[0], RF_STR("kong"))
							  : fields[1].len == 0 || *fields[1].ptr == '-'));
}

/* The provider that the error came from. */
int rf_refusal_rule_litellm(const struct rf_str *fields, unsigned status)
{
	return refused_if(status == 429 && fields[0].len == 0);
}

/* The server's URL, or the status that it gave. */
int rf_refusal_rule_traefik(const struct rf_str *fields, unsigned status)
{
	return refused_if(status == 429 && (fields[0].len == 0 || rf_is_among(fields[0], "0 - \"-\"")));
}

/* response_flag */
/* The app's own lines stand among the router's, and may describe the same requests. */
int rf_refusal_rule_heroku(const struct rf_str *fields, unsigned status)
{
	(void)status;
	return fields[0].ptr && fields[1].ptr && fields[2].ptr ? RF_LOGGED_UNKNOWN : RF_NOT_A_REQUEST;
}

int rf_refusal_rule_tyk(const struct rf_str *fields, unsigned status)
{
	(void)status;
	return fields[0].len ? refused_if(rf_is_among(fields[0], "RLT QEX")) : RF_LOGGED_UNKNOWN;
}

enum rf_logged rf_read_verdict(struct rf_str word)
{
	static const char *const words[] = {
		[RF_LOGGED_PASSED] = "passed pass allowed allow admitted accepted ok",
		[RF_LOGGED_DELAYED] = "delayed queued",
		[RF_LOGGED_REFUSED] = ("rejected reject refused denied deny blocked throttled limited rate_limited "
				       "over_limit ratelimitexceeded quotaexceeded quota_exceeded"),
		[RF_LOGGED_DRY_DELAYED] = "delayed_dry_run",
		[RF_LOGGED_DRY_REFUSED] = "rejected_dry_run",
	};
	if (rf_str_equal(word, RF_STR("PASSED")))
		return RF_LOGGED_PASSED;
	char lower[24];
	if (word.len < 2 || word.len > sizeof(lower))
		return RF_LOGGED_UNKNOWN;
	for (size_t i = 0; i < word.len; i++)
		lower[i] = g_ascii_tolower(word.ptr[i]);
	for (enum rf_logged verdict = RF_LOGGED_PASSED; verdict <= RF_LOGGED_DRY_REFUSED; verdict++)
		if (rf_is_among((struct rf_str){ lower, word.len }, words[verdict]))
			return verdict;
	return RF_LOGGED_UNKNOWN;
}

bool rf_is_gateway_message(struct rf_str line)
{
	static const char *const shapes[] = {
		"#", /* W3C directives and comments */
		"9999/99/99 99:99:99 [",
		"nginx: [",
		"/docker-entrypoint.sh: ",
		"99-listen-on-", /* nginx */
		"?9999 99:99:99.999999 ",
		"----------",
		"NGINX Ingress controller",
		"Release: ",
		"Build: ",
		"Repository: ",
		"nginx version: ", /* ingress-nginx */
		"==> ", /* tail, between files */
		"[??? ??? ?9 99:99:99",
		"AH99999: ", /* Apache */
		"[9999-99-99 99:99:99.999][",
		"9999-99-99T99:99:99.999999Z\t", /* Envoy, Istio */
		"time=\"9999-",
		"9999-99-99T99:99:99Z INF ",
		"9999-99-99T99:99:99Z WRN ",
		"9999-99-99T99:99:99Z ERR ",
		"9999-99-99T99:99:99?99:99 INF ",
		"9999-99-99T99:99:99?99:99 WRN ",
		"9999-99-99T99:99:99?99:99 ERR ",
		"\033[90m9999-", /* Traefik */
		"Attaching to ", /* compose */
		"Proxy ",
		"Server ",
		"Stopping ",
		"Pausing ",
		"Health check ",
		"backend ",
		"Connect from ", /* HAProxy */
		"[NOTICE] ",
		"[WARNING] ",
		"[ALERT] ",
		"tls 9.9 ", /* a network balancer */
		"timestamp,message",
		"@timestamp,@message", /* CloudWatch */
	};
	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
		if (rf_starts_like(line, shapes[i]))
			return true;
	return *line.ptr == '[' &&
	       (rf_contains(line, RF_STR("] TCP ")) || rf_contains(line, RF_STR("] UDP "))); /* nginx's streams */
}
