/* Holds each gateway's rule for recognising its own refusals in its log. */
#include "log/format/refusal_rules.h"

static int refused_if(bool refused)
{
	return refused ? RF_LOGGED_REFUSED : RF_LOGGED_PASSED;
}

static bool is_unset(struct rf_str value)
{
	return value.len == 0 || rf_str_equal(value, RF_STR("-"));
}

/* Field: the upstream. The limiters of ingress-nginx and APISIX answer 503 or 429 before any upstream is tried. */
int rf_refusal_rule_no_upstream(const struct rf_str *fields, unsigned status)
{
	return refused_if((status == 503 || status == 429) && is_unset(fields[0]));
}

/* Whether the text is Azure's reason for a refusal, such as RateLimitExceeded or TokenLimitExceededAfterPrompt. */
static bool names_exceeded_limit(struct rf_str reason)
{
	return rf_contains(reason, RF_STR("RateLimitExceeded")) || rf_contains(reason, RF_STR("TokenLimitExceeded")) ||
	       rf_contains(reason, RF_STR("QuotaExceeded"));
}

/* Fields: the reason of the last error, and the policy that raised it, each under either of its names. */
int rf_refusal_rule_azure(const struct rf_str *fields, unsigned status)
{
	bool by_limiter =
		(status == 429 || status == 403) &&
		rf_is_among(fields[2 + (fields[2].len == 0)],
			    "rate-limit rate-limit-by-key quota quota-by-key limit-concurrency llm-token-limit "
			    "azure-openai-token-limit");
	return refused_if(by_limiter || names_exceeded_limit(fields[fields[0].len == 0]));
}

/* Field: the actions taken. The firewall is the only limiter, and it blocked the request if no action follows it. */
int rf_refusal_rule_alb(const struct rf_str *fields, unsigned status)
{
	return status == 403 && rf_str_equal(fields[0], RF_STR("waf")) ? RF_LOGGED_REFUSED : RF_LOGGED_UNKNOWN;
}

/* Field: the request line, for which a TCP listener logs "- - - ". */
int rf_refusal_rule_elb(const struct rf_str *fields, unsigned status)
{
	return status == 0 && rf_str_starts(fields[0], RF_STR("- - -")) ? RF_NOT_A_REQUEST : RF_LOGGED_UNKNOWN;
}

/* Field: the logger's name. */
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

/* Fields: WorkerSubrequest, ClientRequestSource, then security rules' sources and actions under new and old names. */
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

/*
 * Fields: the response flags, their details, and the request or its method. The flag RL is a refusal; RLSE is only a
 * failure of the rate limit service.
 */
int rf_refusal_rule_envoy(const struct rf_str *fields, unsigned status)
{
	if (status == 0 && fields[2].ptr && (fields[2].len == 0 || *fields[2].ptr == '-'))
		return RF_NOT_A_REQUEST;
	if (!fields[0].ptr && !fields[1].ptr)
		return RF_LOGGED_UNKNOWN;
	const char *end = rf_end(fields[0]);
	for (const char *at = fields[0].ptr, *stop; at && fields[0].len > 1 && at < end; at = stop + 1) {
		stop = rf_find(at, end, ',');
		if (rf_is_among(rf_str_between(at, stop), "RL RateLimited"))
			return RF_LOGGED_REFUSED;
	}
	return refused_if(status != 200 && rf_contains(fields[1], RF_STR("rate_limited")));
}

/* Fields: AWS API Gateway's error.responseType, under each name that templates give it. */
int rf_refusal_rule_api_gateway(const struct rf_str *fields, unsigned status)
{
	(void)status;
	for (size_t i = 0; i < RF_REFUSAL_FIELDS; i++)
		if (fields[i].ptr)
			return refused_if(rf_is_among(fields[i], "THROTTLED QUOTA_EXCEEDED"));
	return RF_LOGGED_UNKNOWN;
}

/* Fields: statusDetails, proxyStatus, and the outcomes of Cloud Armor's rate limits in force and in preview. */
int rf_refusal_rule_google(const struct rf_str *fields, unsigned status)
{
	const struct rf_str throttled = RF_STR("throttled_by_security_policy"),
			    denied = RF_STR("denied_by_security_policy");
	const struct rf_str exceeded = RF_STR("THRESHOLD_EXCEED");
	if (rf_contains(fields[2], exceeded))
		return RF_LOGGED_REFUSED;
	for (size_t i = 0; i < 2; i++)
		if (rf_contains(fields[i], throttled) || (status == 429 && rf_contains(fields[i], denied)))
			return RF_LOGGED_REFUSED;
	if (rf_contains(fields[3], exceeded))
		return RF_LOGGED_DRY_REFUSED;
	return fields[0].ptr || fields[1].ptr || fields[2].ptr ? RF_LOGGED_PASSED : RF_LOGGED_UNKNOWN;
}

/*
 * Field: the termination state. PR is a deny, with no status a reject or a silent drop, and with 400 a malformed
 * request. PT is a tarpit, and LR a return rule.
 */
int rf_refusal_rule_haproxy(const struct rf_str *fields, unsigned status)
{
	if (!fields[0].ptr)
		return RF_LOGGED_UNKNOWN;
	return refused_if(
		rf_starts_like(fields[0], "PT") || (rf_starts_like(fields[0], "LR") && status == 429) ||
		(rf_starts_like(fields[0], "PR") && (status == 429 || status == 403 || status == 503 || status == 0)));
}

/* Field: sc-substatus, where 501 and 502 come from dynamic IP restrictions. */
int rf_refusal_rule_iis(const struct rf_str *fields, unsigned status)
{
	return rf_is_among(fields[0], "501 502") && status >= 400 && status < 500 ? RF_LOGGED_REFUSED
										  : RF_LOGGED_UNKNOWN;
}

/* Fields: source and latencies.proxy. Either shows whether Kong answered by itself. */
int rf_refusal_rule_kong(const struct rf_str *fields, unsigned status)
{
	return refused_if(status == 429 && (fields[0].len ? rf_str_equal(fields[0], RF_STR("kong"))
							  : fields[1].len == 0 || *fields[1].ptr == '-'));
}

/* Fields: the provider that the error came from, and in later versions whose rate limit it was. */
int rf_refusal_rule_litellm(const struct rf_str *fields, unsigned status)
{
	if (fields[1].len)
		return refused_if(rf_str_starts(fields[1], RF_STR("litellm_")));
	return refused_if(status == 429 && (fields[0].len == 0 || rf_str_equal(fields[0], RF_STR("litellm_proxy"))));
}

/* Field: the upstream server's URL, or the status that it gave. */
int rf_refusal_rule_traefik(const struct rf_str *fields, unsigned status)
{
	return refused_if(status == 429 && (fields[0].len == 0 || rf_is_among(fields[0], "0 - \"-\"")));
}

/* Fields: dyno, connect and fwd. A line that lacks one is the app's own, and may repeat a request of the router's. */
int rf_refusal_rule_heroku(const struct rf_str *fields, unsigned status)
{
	(void)status;
	return fields[0].ptr && fields[1].ptr && fields[2].ptr ? RF_LOGGED_UNKNOWN : RF_NOT_A_REQUEST;
}

/* Field: response_flag, which is RLT for a rate limit and QEX for a quota. */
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
	if (word.len > strlen("rejected_dry_run") && names_exceeded_limit(word))
		return RF_LOGGED_REFUSED;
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
