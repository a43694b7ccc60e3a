/* Holds the table of known log formats: how each is recognised, and which of its fields play which roles. */
#include "log/format/formats.h"

#define FIELD(role) .fields[RF_ROLE_##role]

#define AFTER_TIME "\"$request\" $status $body_bytes_sent"
#define COMMON "$remote_addr - $remote_user [$time_local] " AFTER_TIME
#define QUOTED_TWO " \"$http_referer\" \"$http_user_agent\""
#define INGRESS QUOTED_TWO " $request_length $request_time [$proxy_upstream_name] "
#define ENVOY_START "[$start_time] \"$request\" $response_code $response_flags "
#define ENVOY_END                                                                                                   \
	"$bytes_received $bytes_sent $duration $service_time \"$x_forwarded_for\" \"$user_agent\" \"$request_id\" " \
	"\"$authority\" \"$upstream_host\""
#define ISTIO_END ENVOY_END " $cluster $local_address $downstream_local_address $downstream_remote_address"
#define BALANCER                                                                                                 \
	"$time $elb $client $target $request_processing_time $target_processing_time $response_processing_time " \
	"$elb_status_code $target_status_code $bytes_received $bytes_sent \"$request\""
#define PROXY_MANAGER_CLIENT "$request_method $scheme $host \"$request_uri\" [Client $remote_addr]"
#define PROXY_MANAGER "$status - " PROXY_MANAGER_CLIENT " [Length $body_bytes_sent]"
#define AGENT_FIRST "\"$http_user_agent\" \"$http_referer\""

#define NGINX_ADVICE "append $msec $request_time to nginx's log_format, and pass that format as --log-format"
#define APACHE_ADVICE "append %{usec}t %D to Apache's LogFormat, and pass that format as --log-format"
#define IIS_ADVICE "IIS logs whole seconds only, so use the log of a proxy in front of it"
#define OWN_ADVICE "write each request's start with milliseconds, as in 2025-03-05T10:00:00.123Z"

#define CLOUDFRONT                                                                                      \
	.marker_fields = "x-edge-location|x-edge-result-type|x-edge-request-id", .stamps_in_utc = true, \
	FIELD(TIME) = "timestamp(ms)|date+time:end", FIELD(DURATION) = "time-taken:s",                  \
	FIELD(REPLICA) = "x-edge-location", .advice = "add the field timestamp(ms) to CloudFront's standard logs"
#define TRAEFIK_JSON                                                                                           \
	FIELD(DURATION) = "Duration:ns", FIELD(STATUS) = "DownstreamStatus",                                   \
	FIELD(CALLER) = "ClientUsername|request_X-Api-Key", FIELD(ADDRESS) = "ClientHost|ClientAddr",          \
	FIELD(HOST) = "RequestHost|RequestAddr", FIELD(METHOD) = "RequestMethod", FIELD(PATH) = "RequestPath", \
	FIELD(RETRY_AFTER) = "downstream_Retry-After", FIELD(REFUSAL_FIELDS) = "OriginStatus",                 \
	.refusal_rule = rf_refusal_rule_traefik
/* What Tyk makes of an empty key: its mask, and its hashes by MurmurHash and SHA-256. */
#define TYK_NO_KEY                                                       \
	"-- 00000000 0000000000000000 00000000000000000000000000000000 " \
	"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define TYK_ACCESS                                                                                               \
	.marker_fields = "time latency_total", .no_caller = TYK_NO_KEY, FIELD(HOST) = "host",                    \
	FIELD(TIME) = "time:end", FIELD(DURATION) = "latency_total:ms", FIELD(REFUSAL_FIELDS) = "response_flag", \
	.refusal_rule = rf_refusal_rule_tyk, .advice = "read Tyk Pump's analytics records, whose timestamp is finer"
#define LTSV FIELD(ADDRESS) = "remote_addr|client_ip|ip|host", FIELD(REQUEST) = "req|request"
#define LITELLM                                                                                                     \
	FIELD(TIME) = "startTime", FIELD(END_TIME) = "endTime", FIELD(DURATION) = "", .stamps_in_utc = true,        \
	FIELD(CALLER) = "metadata.user_api_key_alias|metadata.user_api_key_hash|api_key", FIELD(USER) = "end_user", \
	FIELD(ORG) = "metadata.user_api_key_team_id|team_id|metadata.user_api_key_org_id|organization_id",          \
	FIELD(ADDRESS) = "requester_ip_address|metadata.requester_ip_address", FIELD(HOST) = "",                    \
	FIELD(PATH) = "model_group|model", FIELD(MODEL) = "model_group|model", FIELD(COST) = "total_tokens",        \
	.success = "success", .refusal_rule = rf_refusal_rule_litellm
/* The table LiteLLM_SpendLogs, from the database or from /spend/logs. */
#define LITELLM_SPEND_LOGS                                                                     \
	.marker_fields = "startTime endTime spend", LITELLM, .amounts = litellm_spend_amounts, \
	FIELD(STATUS) = "metadata.error_information.error_code|status",                        \
	FIELD(REFUSAL_FIELDS) = ("metadata.error_information.llm_provider|"                    \
				 "metadata.error_information.error_rate_limit_category")
#define CACHED "prompt_tokens_details.cached_tokens"
#define CACHE_CREATION "cache_creation_input_tokens"

static const char *const litellm_payload_amounts[] = {
	"cached_tokens=metadata.usage_object." CACHED "|response.usage." CACHED,
	"cache_creation_tokens=metadata.usage_object." CACHE_CREATION "|response.usage." CACHE_CREATION,
	"max_tokens=model_parameters.max_tokens|model_parameters.max_completion_tokens|model_parameters.max_output_"
	"tokens",
	NULL,
};
static const char *const litellm_spend_amounts[] = {
	"response_cost=spend",
	"cached_tokens=cached_tokens|metadata.usage_object." CACHED "|metadata.additional_usage_values." CACHED,
	"cache_creation_tokens=metadata.usage_object." CACHE_CREATION
	"|metadata.additional_usage_values." CACHE_CREATION,
	NULL,
};
static const char *const litellm_metadata[] = {
	"user_api_key_alias",
	"user_api_key_team_id",
	"user_api_key_team_alias",
	"user_api_key_org_id",
	"error_information.error_code",
	"error_information.llm_provider",
	"error_information.error_rate_limit_category",
	("usage_object." CACHED),
	("usage_object." CACHE_CREATION),
	("additional_usage_values." CACHED),
	("additional_usage_values." CACHE_CREATION),
	NULL,
};

// clang-format off
const struct rf_format rf_formats[] = {
	{ "ingress-nginx", "nginx", RF_FORMAT_TEXT,
	  { COMMON INGRESS "[$proxy_alternative_upstream_name] $upstream_addr",
	    "$peer - [$remote_addr] - $remote_user [$time_local] " AFTER_TIME INGRESS "[$proxy_alternative_upstream_name] $upstream_addr",
	    "$peer - [$remote_addr] - $remote_user [$time_local] " AFTER_TIME INGRESS "$upstream_addr",
	    COMMON INGRESS "$upstream_addr" },
	  FIELD(REFUSAL_FIELDS) = "upstream_addr", .refusal_rule = rf_refusal_rule_no_upstream, .builtin_extras = 4,
	  .advice = "append $msec to log-format-upstream in the controller's ConfigMap, and pass that format as --log-format" },
	{ "traefik-clf", "traefik", RF_FORMAT_TEXT,
	  { COMMON QUOTED_TWO " $request_count $router $server_url ${duration}ms",
	    COMMON " $request_count $router $server_url ${duration}ms" },
	  FIELD(TIME) = "time_local:start", FIELD(DURATION) = "duration:ms",
	  FIELD(REFUSAL_FIELDS) = "server_url", .refusal_rule = rf_refusal_rule_traefik,
	  .advice = "set accessLog.format to json in Traefik" },
	{ "apisix-text", "apisix", RF_FORMAT_TEXT,
	  { "$remote_addr - $remote_user [$time_local] $http_host " AFTER_TIME " $request_time" QUOTED_TWO " $upstream_addr" },
	  FIELD(REFUSAL_FIELDS) = "upstream_addr", .refusal_rule = rf_refusal_rule_no_upstream, .builtin_extras = 4,
	  .advice = "use APISIX's file-logger plugin, whose JSON has start_time" },
	{ "haproxy-clf", "haproxy", RF_FORMAT_TEXT,
	  { COMMON " \"\" \"\" $port $ms $frontend $backend $server $tr $tw $tc $response $duration $termination_state "
	    "$ac $fc $bc $sc $rc $sq $bq $request_cookie $response_cookie" },
	  FIELD(TIME) = "time_local:start", FIELD(DURATION) = "duration:ms",
	  FIELD(REFUSAL_FIELDS) = "termination_state", .refusal_rule = rf_refusal_rule_haproxy,
	  .advice = "use option httplog without clf in HAProxy" },
	{ "combined", "common clf nginx apache apache-vhost kong traefik aws-api-gateway", RF_FORMAT_TEXT,
	  { COMMON }, .combined = true,
	  .advice = NGINX_ADVICE "; in Apache, append %{usec}t %D" },
	{ "combined", "common clf nginx apache", RF_FORMAT_TEXT,
	  { "$remote_addr - $remote_user [$time] " AFTER_TIME, "$remote_addr $ident $remote_user [$time] " AFTER_TIME }, .combined = true },
	{ "istio", "envoy", RF_FORMAT_TEXT,
	  { ENVOY_START "$response_code_details $termination_details \"$transport_failure\" " ISTIO_END,
	    ENVOY_START "\"$policy_status\" \"$transport_failure\" " ISTIO_END,
	    ENVOY_START "\"$policy_status\" " ISTIO_END },
	  FIELD(DURATION) = "duration:ms", FIELD(ADDRESS) = "downstream_remote_address", .address_has_port = true,
	  FIELD(REFUSAL_FIELDS) = "response_flags|response_code_details|request", .refusal_rule = rf_refusal_rule_envoy, .builtin_extras = 2 },
	{ "envoy", "istio", RF_FORMAT_TEXT, { ENVOY_START ENVOY_END },
	  FIELD(DURATION) = "duration:ms",
	  FIELD(REFUSAL_FIELDS) = "response_flags|response_code_details|request", .refusal_rule = rf_refusal_rule_envoy },
	{ "envoy", "istio", RF_FORMAT_TEXT,
	  { ENVOY_START "$response_code_details " ENVOY_END,
	    ENVOY_START "$response_code_details $termination_details \"$transport_failure\" " ENVOY_END },
	  FIELD(DURATION) = "duration:ms",
	  FIELD(REFUSAL_FIELDS) = "response_flags|response_code_details|request", .refusal_rule = rf_refusal_rule_envoy },
	{ "haproxy", NULL, RF_FORMAT_TEXT, .layout = rf_haproxy_layout,
	  FIELD(TIME) = "request_date", FIELD(DURATION) = "Ta:ms",
	  FIELD(CALLER) = "", FIELD(ADDRESS) = "client", .address_has_port = true,
	  FIELD(REFUSAL_FIELDS) = "termination_state", .refusal_rule = rf_refusal_rule_haproxy,
	  .advice = "use option httplog in HAProxy" },
	{ "aws-alb", "alb", RF_FORMAT_TEXT,
	  { "$type " BALANCER " \"$user_agent\" $ssl_cipher $ssl_protocol $target_group_arn \"$trace_id\" "
	    "\"$domain_name\" \"$chosen_cert_arn\" $matched_rule_priority $request_creation_time" },
	  FIELD(TIME) = "request_creation_time", FIELD(END_TIME) = "time", FIELD(STATUS) = "elb_status_code",
	  FIELD(CALLER) = "", FIELD(ADDRESS) = "client", .address_has_port = true,
	  FIELD(HOST) = "request|domain_name",
	  FIELD(REFUSAL_FIELDS) = "extra1", .refusal_rule = rf_refusal_rule_alb, .builtin_extras = UINT8_MAX },
	{ "aws-elb", "elb", RF_FORMAT_TEXT, { BALANCER " \"$user_agent\"", BALANCER },
	  FIELD(DURATION) = "request_processing_time:s+target_processing_time:s+response_processing_time:s",
	  FIELD(TIME) = "time:start", FIELD(STATUS) = "elb_status_code",
	  FIELD(CALLER) = "", FIELD(ADDRESS) = "client", .address_has_port = true,
	  FIELD(HOST) = "request", FIELD(REFUSAL_FIELDS) = "request", .refusal_rule = rf_refusal_rule_elb, .builtin_extras = UINT8_MAX },
	{ "aws-api-gateway", "api-gateway", RF_FORMAT_TEXT,
	  { "$ip,$caller,$user,$time_local,$method,$path,HTTP/$version,$status,$bytes_sent,$request_id",
	    "$ip,$time_local,$method,$path,HTTP/$version,$status,$bytes_sent,$request_id" },
	  FIELD(TIME) = "time_local:start", .builtin_extras = 1,
	  .advice = "log JSON with \"requestTimeEpoch\": $context.requestTimeEpoch in API Gateway" },
	{ "nginx-proxy-manager", "nginx", RF_FORMAT_TEXT,
	  { "[$time_local] $upstream_cache_status $upstream_status " PROXY_MANAGER " [Gzip $gzip_ratio] [Sent-to $server] " AGENT_FIRST,
	    "[$time_local] " PROXY_MANAGER " [Gzip $gzip_ratio] " AGENT_FIRST,
	    "[$time_local] $upstream_cache_status $upstream_status $status - " PROXY_MANAGER_CLIENT },
	  .advice = NGINX_ADVICE },
	{ "iis-native", "iis", RF_FORMAT_TEXT,
	  { "$client_ip, $username, $date, $time, $service, $hostname, $server_addr, $duration, $bytes_received, "
	    "$bytes_sent, $status, $win32_status, $method, $path, $query_string," },
	  FIELD(TIME) = "date+time:end", FIELD(DURATION) = "duration:ms", .builtin_extras = UINT8_MAX, .advice = IIS_ADVICE },

	{ "cloudfront", "w3c", RF_FORMAT_W3C, CLOUDFRONT },
	{ "iis", "w3c", RF_FORMAT_W3C, .marker_fields = "date time", .stamps_in_utc = true,
	  FIELD(TIME) = "date+time:end", FIELD(DURATION) = "time-taken:ms", FIELD(REPLICA) = "s-computername",
	  FIELD(REFUSAL_FIELDS) = "sc-substatus", .refusal_rule = rf_refusal_rule_iis,
	  .advice = IIS_ADVICE },
	{ "w3c", "iis", RF_FORMAT_W3C, .stamps_in_utc = true },

	{ "caddy", NULL, RF_FORMAT_JSON,
	  .marker_fields = "logger ts request.uri request.remote_ip|request.remote_addr|request.client_ip",
	  FIELD(TIME) = "ts:end", FIELD(DURATION) = "duration:s", FIELD(STATUS) = "status",
	  FIELD(CALLER) = "user_id|request.headers.X-Api-Key",
	  FIELD(ADDRESS) = "request.client_ip|request.remote_ip|request.remote_addr",
	  FIELD(RETRY_AFTER) = "resp_headers.Retry-After",
	  FIELD(REFUSAL_FIELDS) = "logger", .refusal_rule = rf_refusal_rule_caddy,
	  .advice = "leave time_format at its default in Caddy" },
	{ "traefik-json", "traefik", RF_FORMAT_JSON, .marker_fields = "StartUTC|StartLocal DownstreamStatus|RequestPath|ClientHost",
	  FIELD(TIME) = "StartUTC|StartLocal", TRAEFIK_JSON },
	{ "traefik-json", "traefik", RF_FORMAT_JSON, .marker_fields = "time DownstreamStatus",
	  FIELD(TIME) = "time:end", TRAEFIK_JSON, .advice = "keep the field StartUTC in Traefik's access log" },
	{ "cloudfront", NULL, RF_FORMAT_JSON, CLOUDFRONT },
	{ "apisix", NULL, RF_FORMAT_JSON, .marker_fields = "apisix_latency start_time",
	  FIELD(TIME) = "start_time", FIELD(DURATION) = "latency:ms", FIELD(STATUS) = "response.status",
	  FIELD(HOST) = "request.headers.host|request.url",
	  FIELD(CALLER) = "consumer.username", FIELD(PATH) = "request.uri", FIELD(REPLICA) = "server.hostname",
	  FIELD(RETRY_AFTER) = "response.headers.retry-after",
	  FIELD(REFUSAL_FIELDS) = "upstream", .refusal_rule = rf_refusal_rule_no_upstream },
	{ "kong", NULL, RF_FORMAT_JSON, .marker_fields = "started_at latencies.request|latencies.kong|latencies.proxy",
	  FIELD(TIME) = "started_at", FIELD(DURATION) = "latencies.request:ms", FIELD(STATUS) = "response.status",
	  FIELD(CALLER) = "consumer.username|consumer.custom_id|consumer.id|authenticated_entity.id",
	  FIELD(HOST) = "request.headers.host|request.url",
	  FIELD(PATH) = "request.uri", FIELD(COST) = "ai.proxy.usage.total_tokens|ai.ai-proxy.usage.total_tokens",
	  FIELD(RETRY_AFTER) = "response.headers.retry-after",
	  FIELD(REFUSAL_FIELDS) = "source|latencies.proxy", .refusal_rule = rf_refusal_rule_kong },
	{ "envoy-json", "envoy istio istio-json", RF_FORMAT_JSON, .marker_fields = "start_time response_code",
	  FIELD(TIME) = "start_time", FIELD(DURATION) = "duration:ms", FIELD(STATUS) = "response_code",
	  FIELD(ADDRESS) = "downstream_remote_address", FIELD(PATH) = "path|x-envoy-origin-path",
	  FIELD(REFUSAL_FIELDS) = "response_flags|response_code_details|method", .refusal_rule = rf_refusal_rule_envoy,
	  .advice = "log %START_TIME% with no time format of your own in Envoy" },
	{ "cloudflare", NULL, RF_FORMAT_JSON, .marker_fields = "EdgeStartTimestamp",
	  FIELD(TIME) = "EdgeStartTimestamp", FIELD(END_TIME) = "EdgeEndTimestamp", FIELD(STATUS) = "EdgeResponseStatus",
	  FIELD(METHOD) = "ClientRequestMethod", FIELD(PATH) = "ClientRequestURI|ClientRequestPath",
	  FIELD(CALLER) = "RequestHeaders.x-api-key", FIELD(AGENT) = "ClientRequestUserAgent", FIELD(REPLICA) = "EdgeColoCode",
	  FIELD(REFUSAL_FIELDS) = ("WorkerSubrequest|ClientRequestSource|SecuritySources[]|SecurityActions[]|"
			 "FirewallMatchesSources[]|FirewallMatchesActions[]"), .refusal_rule = rf_refusal_rule_cloudflare,
	  .other_records = "subrequests of Workers and the like, which no client sent; to count them, pass --format json "
			   "--field time=EdgeStartTimestamp --field path=ClientRequestURI --field status=EdgeResponseStatus",
	  .advice = "set the Logpush job's timestamp_format to unixnano" },
	{ "gcp-lb", NULL, RF_FORMAT_JSON, .marker_fields = "timestamp httpRequest.requestUrl",
	  FIELD(TIME) = "timestamp:start", FIELD(DURATION) = "httpRequest.latency:s", FIELD(STATUS) = "httpRequest.status",
	  FIELD(REFUSAL_FIELDS) = ("jsonPayload.statusDetails|jsonPayload.proxyStatus|"
			 "jsonPayload.enforcedSecurityPolicy.rateLimitAction.outcome|"
			 "jsonPayload.previewSecurityPolicy.rateLimitAction.outcome"), .refusal_rule = rf_refusal_rule_google },
	{ "litellm", NULL, RF_FORMAT_JSON, LITELLM_SPEND_LOGS },
	{ "litellm", NULL, RF_FORMAT_JSON, .marker_fields = "startTime endTime call_type|total_tokens", LITELLM,
	  FIELD(STATUS) = "error_information.error_code|status",
	  FIELD(REQUEST_ID) = "trace_id|metadata.requester_metadata.headers.content-length", .amounts = litellm_payload_amounts,
	  FIELD(REFUSAL_FIELDS) = "error_information.llm_provider|error_information.error_rate_limit_category" },
	{ "aws-api-gateway", "api-gateway", RF_FORMAT_JSON,
	  .marker_fields = "requestTime|requestTimeEpoch httpMethod|routeKey|resourcePath",
	  FIELD(TIME) = "requestTimeEpoch|requestTime", FIELD(DURATION) = "responseLatency:ms",
	  FIELD(CALLER) = "apiKeyId|identity.apiKeyId|apiKey|principalId|caller|user", FIELD(PATH) = "resourcePath|routeKey|path",
	  FIELD(REFUSAL_FIELDS) = "responseType|errorResponseType|error.responseType|errorType", .refusal_rule = rf_refusal_rule_api_gateway,
	  .advice = "add \"requestTimeEpoch\": $context.requestTimeEpoch to API Gateway's log format" },
	{ "azure-apim", NULL, RF_FORMAT_JSON, .marker_fields = "time durationMs callerIpAddress properties.responseCode",
	  FIELD(TIME) = "time:start", FIELD(CALLER) = "properties.apimSubscriptionId", FIELD(TIER) = "properties.productId",
	  FIELD(REFUSAL_FIELDS) = ("properties.lastError.reason|properties.lastErrorReason|"
			 "properties.lastError.source|properties.lastErrorSource"), .refusal_rule = rf_refusal_rule_azure },
	{ "tyk", NULL, RF_FORMAT_JSON, TYK_ACCESS },
	{ "tyk", NULL, RF_FORMAT_JSON, .marker_fields = "timestamp request_time api_id|ip_address response_code",
	  FIELD(TIME) = "timestamp:end", FIELD(DURATION) = "request_time:ms", FIELD(CALLER) = "api_key", .no_caller = TYK_NO_KEY,
	  FIELD(ADDRESS) = "ip_address", FIELD(METHOD) = "method", FIELD(PATH) = "path", FIELD(HOST) = "host",
	  FIELD(STATUS) = "response_code", FIELD(AGENT) = "user_agent" },
	{ "json", "jsonl nginx nginx-json", RF_FORMAT_JSON, .in_arrival_order = true,
	  .advice = OWN_ADVICE "; in nginx, log \"msec\":$msec and \"request_time\":$request_time" },

	{ "heroku", NULL, RF_FORMAT_LOGFMT, .marker_fields = "log_time dyno connect service fwd",
	  FIELD(TIME) = "log_time:end", FIELD(DURATION) = "connect:ms+service:ms", FIELD(CALLER) = "",
	  FIELD(ADDRESS) = "", FIELD(FORWARDED) = "fwd", FIELD(STATUS) = "status", FIELD(PATH) = "path", FIELD(COST) = "",
	  FIELD(HOST) = "host",
	  FIELD(REFUSAL_FIELDS) = "dyno|connect|fwd", .refusal_rule = rf_refusal_rule_heroku },
	{ "tyk", NULL, RF_FORMAT_LOGFMT, TYK_ACCESS },
	{ "logfmt", NULL, RF_FORMAT_LOGFMT },

	{ "ltsv", NULL, RF_FORMAT_LTSV, .marker_fields = "reqtime", LTSV, FIELD(DURATION) = "reqtime:s",
	  .advice = "add msec:$msec to nginx's log_format; in Apache, log time:%{usec}t" },
	{ "ltsv", NULL, RF_FORMAT_LTSV, .marker_fields = "reqtime_microsec", LTSV, FIELD(DURATION) = "reqtime_microsec:us" },
	{ "ltsv", NULL, RF_FORMAT_LTSV, LTSV },

	{ "litellm", "csv tsv", RF_FORMAT_TABLE, LITELLM_SPEND_LOGS, .metadata_paths = litellm_metadata },
	{ "csv", "tsv", RF_FORMAT_TABLE, .in_arrival_order = true },

	{ "columns", NULL, RF_FORMAT_COLUMNS, .marker_fields = "response_flags",
	  FIELD(REFUSAL_FIELDS) = "response_flags|response_code_details|request", .refusal_rule = rf_refusal_rule_envoy },
	{ "columns", NULL, RF_FORMAT_COLUMNS },

	/* The formats of --log-format and --regex. An enum rf_template_syntax is an index into these four. */
	{ "regex", NULL, RF_FORMAT_GIVEN },
	{ "nginx", NULL, RF_FORMAT_GIVEN, .advice = NGINX_ADVICE },
	{ "apache", NULL, RF_FORMAT_GIVEN, .advice = APACHE_ADVICE },
	{ "envoy", NULL, RF_FORMAT_GIVEN,
	  FIELD(DURATION) = "duration:ms",
	  FIELD(ADDRESS) = "downstream_remote_address|downstream_remote_address_without_port",
	  FIELD(REFUSAL_FIELDS) = "response_flags|response_code_details|method", .refusal_rule = rf_refusal_rule_envoy },
	{ NULL },
};
// clang-format on

rf_visit_record *rf_format_visitor(enum rf_format_kind kind)
{
	if (kind == RF_FORMAT_JSON)
		return rf_json_visit;
	return kind == RF_FORMAT_LOGFMT ? rf_logfmt_visit : kind == RF_FORMAT_LTSV ? rf_ltsv_visit : NULL;
}

bool rf_format_is_called(const struct rf_format *format, const char *name)
{
	return !name || strcmp(format->name, name) == 0 || rf_is_among(rf_str_of(name), format->aliases);
}

bool rf_check_format_name(const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, TRUE);
	for (const struct rf_format *format = rf_formats; format->name; format++) {
		if (strcmp(format->name, "regex") == 0)
			continue;
		if (rf_format_is_called(format, name))
			return true;
		if (!g_ptr_array_find_with_equal_func(names, format->name, g_str_equal, NULL))
			g_ptr_array_add(names, (char *)format->name);
	}
	const char *nearest = rf_nearest_name(name, (const char *const *)names->pdata);
	if (nearest)
		return rf_fail(error, "no format is called '%s' (did you mean %s?)", name, nearest);
	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
	return rf_fail(error, "no format is called '%s' (the formats are %s)", name, list);
}

const char *rf_finer_time_advice(const char *format)
{
	const char *plus = format ? strrchr(format, '+') : NULL, *name = plus ? plus + 1 : format;
	for (const struct rf_format *row = rf_formats; row->name; row++)
		if (row->advice && g_strcmp0(row->name, name) == 0)
			return row->advice;
	return OWN_ADVICE;
}
