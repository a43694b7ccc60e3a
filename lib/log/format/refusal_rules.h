/*
 * A refusal rule tells from a record's fields whether the gateway's own limiter refused the request, or whether the
 * record is no request at all. Each log format may have one.
 */
#pragma once

#include "log/text/scan.h"
#include "trace/block.h"

#define RF_REFUSAL_FIELDS 6

/* A rule returns this or an enum rf_logged. RF_LOGGED_UNKNOWN leaves the decision to the status code. */
enum { RF_NOT_A_REQUEST = -1 };

/* `fields` are the format's REFUSAL_FIELDS (formats.c), in order. One that the record lacks has a NULL pointer. */
typedef int rf_refusal_rule(const struct rf_str *fields, unsigned status);

rf_refusal_rule rf_refusal_rule_alb, rf_refusal_rule_azure, rf_refusal_rule_caddy, rf_refusal_rule_cloudflare,
	rf_refusal_rule_elb, rf_refusal_rule_envoy, rf_refusal_rule_api_gateway, rf_refusal_rule_google,
	rf_refusal_rule_haproxy, rf_refusal_rule_iis, rf_refusal_rule_kong, rf_refusal_rule_litellm,
	rf_refusal_rule_no_upstream, rf_refusal_rule_traefik, rf_refusal_rule_heroku, rf_refusal_rule_tyk;

/* Reads a value of the `verdict` role: the words of nginx's $limit_req_status, and their synonyms. */
enum rf_logged rf_read_verdict(struct rf_str word);
