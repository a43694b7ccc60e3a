/* How each gateway shows that its own limiter refused a request, and which of its records are no requests. */
#pragma once

#include "log/text/scan.h"
#include "trace/block.h"

#define RF_SIGNS 6

/* Besides an enum rf_logged, of which RF_LOGGED_UNKNOWN leaves it to the status. */
enum { RF_NOT_A_REQUEST = -1 };

/* `signs` are the fields of the format's SIGNS role, in order; one that the record lacks has a NULL pointer. */
typedef int rf_judge(const struct rf_str *signs, unsigned status);

rf_judge rf_judge_alb, rf_judge_azure, rf_judge_caddy, rf_judge_cloudflare, rf_judge_elb, rf_judge_envoy,
	rf_judge_gateway_error, rf_judge_google, rf_judge_haproxy, rf_judge_iis, rf_judge_kong, rf_judge_litellm,
	rf_judge_no_upstream, rf_judge_traefik, rf_judge_heroku, rf_judge_tyk;

/* A value of the `verdict` role: nginx's words, and others that say the same. */
enum rf_logged rf_read_verdict(struct rf_str word);
/* Whether a line that fits no format is something that gateways print beside their access log. */
bool rf_is_message(struct rf_str line);
