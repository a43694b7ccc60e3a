/* How each gateway shows that its own limiter refused a request, and which of its records are no requests. */
#pragma once

#include "log/text/scan.h"
#include "trace/block.h"

#define RF_REFUSAL_FIELDS 6

/* Besides an enum rf_logged, of which RF_LOGGED_UNKNOWN leaves it to the status. */
enum { RF_NOT_A_REQUEST = -1 };

/* `signs` are the fields of the format's SIGNS role, in order; one that the record lacks has a NULL pointer. */
typedef int rf_refusal_rule(const struct rf_str *fields, unsigned status);

rf_refusal_rule rf_refusal_rule_alb, rf_refusal_rule_azure, rf_refusal_rule_caddy, rf_refusal_rule_cloudflare,
	rf_refusal_rule_elb, rf_refusal_rule_envoy, rf_refusal_rule_api_gateway, rf_refusal_rule_google,
	rf_refusal_rule_haproxy, rf_refusal_rule_iis, rf_refusal_rule_kong, rf_refusal_rule_litellm,
	rf_refusal_rule_no_upstream, rf_refusal_rule_traefik, rf_refusal_rule_heroku, rf_refusal_rule_tyk;

/* A value of the `verdict` role: nginx's words, and others that say the same. */
enum rf_logged rf_read_verdict(struct rf_str word);
/* Whether a line that fits no format is something that gateways print beside their access log. */
bool rf_is_gateway_message(struct rf_str line);
