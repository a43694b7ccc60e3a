/*
 * The interface between the shared steps of an export and each gateway's exporter. The shared steps sort the policy's
 * callers into groups, cut each limit down to the gateway's capabilities, and turn its rule into one that the gateway
 * has. The exporter then adjusts the limits, if it must, and writes them in the gateway's syntax.
 */
#pragma once

#include "gateway/config/attribute.h"
#include "gateway/config/paths.h"
#include "gateway/export/export.h"
#include "gateway/export/rules.h"

#define RF_BEARER "Bearer "

/* Callers that have the same limits: a tier, or those on it that have an override, an exemption or more seats. */
struct rf_caller_group {
	const char *id; /* a name that is safe in any syntax */
	const char *tier; /* as the policy names it */
	GPtrArray *callers, *limits; /* callers' names, and struct rf_exported_limit */
	guint index; /* in the export's `groups` */
};

/* A limit as it is exported: one set of counters in the gateway. */
struct rf_exported_limit {
	const char *id;
	const rf_limit *written; /* as the policy has it */
	/* The policy's rule for these callers' seats, counted in requests if the gateway has no costs. */
	struct rf_rule wanted;
	rf_limit *limit; /* as the gateway will run it; `exempt` and `only` hold nothing but networks */
	GPtrArray *groups;
};

struct rf_export {
	const struct rf_export_request *request;
	const struct rf_gateway *gateway;
	rf_config *config;
	const rf_policy *policy; /* the request's, with the callers' real names */
	const rf_log_settings *input;
	/* Write a dry run that stands beside the limits in force: --shadow was given, or every limit is a dry run. */
	bool shadow;
	bool patches; /* its limits are added to a configuration that has others */
	const char *key; /* the attribute that names the caller */
	/* Holds the tier of a caller that no group lists; if NULL, such callers are in the default group. */
	const char *tier_attribute;
	GHashTable *role_attributes; /* by role, the attribute that holds `org` or a field of the user's own */
	rf_policy *logged_tiers; /* only its `callers` are used: the tier of each caller in the logs */
	int64_t tierless_callers; /* callers that need a group of their own, but whose tier only a request tells */
	GPtrArray *groups; /* the first is the default group, which lists callers only if there is a `tier_attribute` */
	GPtrArray *limits;
	const GPtrArray *routes; /* the policy's, or none if no limit needs them */
	/* Optional, from the exporter: its costs, providers and chains are those that the gateway will run. */
	const rf_policy *sections_as_run;
	GPtrArray *route_conditions; /* kept by rf_routes_condition(): for each route, its condition and the negation */
	GHashTable *ids;
	GString *out;
};

/* What a gateway can do. An exporter's `can` is a set of these. */
enum rf_capability {
	RF_KEY_HEADER = 1 << 0, /* RF_KEY_*: the kinds of attribute that can name the caller */
	RF_KEY_ADDRESS = 1 << 1,
	RF_KEY_USER = 1 << 2,
	RF_KEY_VARIABLE = 1 << 3,
	RF_LISTS_HEADER = 1 << 4, /* RF_LISTS_*: the kinds by which it can also put listed callers on tiers */
	RF_LISTS_ADDRESS = 1 << 5,
	RF_LISTS_USER = 1 << 6,
	RF_LISTS_VARIABLE = 1 << 7,
	RF_CAN_ROUTE = 1 << 8,
	RF_CAN_PCRE = 1 << 9, /* look-arounds and back references */
	RF_CAN_NETWORKS = 1 << 10,
	RF_CAN_ANONYMOUS = 1 << 11, /* treats requests with no key as the policy says */
	RF_CAN_COUNT_ALL = 1 << 12,
	RF_CAN_COUNT_PATHS = 1 << 13, /* keys of several fields, which may include the path and the method */
	RF_CAN_COUNT_ANY = 1 << 14,
	RF_CAN_SPAN_TIERS = 1 << 15, /* one counter for several caller groups */
	RF_CAN_SHARE = 1 << 16, /* one counter for several limits */
	RF_CAN_COST = 1 << 17,
	RF_CAN_BAN = 1 << 18,
	RF_CAN_SHADOW = 1 << 19, /* a dry run of the whole policy */
	RF_CAN_DRY_RUN_ONE = 1 << 20, /* a dry run of one limit */
	RF_CAN_FALL_BACK = 1 << 21, /* looks for the address among the listed callers if a request has no key */
	RF_CAN_COUNT_ROLES = 1 << 22, /* counts by an org, or a field of the user's own, that a request carries */
	RF_CAN_READ_TIER = 1 << 23, /* takes the tier from an attribute of the request */
	RF_CAN_ROUTE_HOSTS = 1 << 24,
	RF_CAN_LOGGED_COST = 1 << 25, /* charges the logged cost, though it lacks RF_CAN_COST */
	RF_CAN_COUNT_HOSTS = 1 << 26,
	RF_NORMALIZES_PATHS = 1 << 27, /* as a policy with `normalize_paths` does */
	RF_CAN_READ_SAMPLES = 1 << 28, /* takes an attribute as HAProxy spells it, such as url_param(key) */
	RF_CAN_PATCH_LISTENERS = 1 << 29, /* in a patch, routes by listener */
	RF_CAN_ROUTE_MODELS = 1 << 30, /* routes by model alone; its exporter says what becomes of any other route */
};

#define RF_ANY_KEY 0xffu
#define RF_KEY_TO_LISTS 4 /* shifts an RF_KEY_* bit to its RF_LISTS_* bit */

struct rf_exporter {
	unsigned can;
	/* The attribute that usually names the caller; NULL where the user's own code names it. */
	const char *default_key;
	const char *own_key_fields; /* optional: a regex for the log's fields that hold the gateway's own RF_USER */
	bool describes_only; /* the output limits nobody, so it lists no callers */
	bool writes_providers;
	bool has_teams; /* it knows each caller's org itself */
	bool has_zero; /* it can refuse every request, as a cost above the capacity does */
	bool counts_amounts; /* it charges tokens and money as calls end; `adjust_limits` judges each logged cost */
	const char *comment; /* the characters that start a comment; NULL if the syntax has none */
	const struct rf_algorithm *concurrency_algorithm; /* NULL if the gateway has no cap on requests in flight */
	/* Optional: changes, splits or removes limits to suit the gateway, after their rules have been converted. */
	void (*adjust_limits)(struct rf_export *export);
	bool (*write)(struct rf_export *export, GError **error);
};

extern const struct rf_exporter rf_nginx_exporter, rf_haproxy_exporter, rf_traefik_exporter, rf_envoy_exporter,
	rf_kong_exporter, rf_providers_exporter, rf_ingress_nginx_exporter, rf_aws_exporter, rf_cloudflare_exporter,
	rf_redis_exporter, rf_headers_exporter, rf_envoy_gateway_exporter, rf_litellm_exporter;

rf_bucket_converter rf_nginx_bucket, rf_haproxy_bucket, rf_traefik_bucket, rf_envoy_bucket, rf_kong_bucket,
	rf_ingress_nginx_bucket, rf_cloudflare_bucket, rf_envoy_gateway_bucket;

bool rf_export_can(const struct rf_export *export, unsigned capabilities);
/* The group of those callers of a tier that have no override, exemption or seats of their own. */
struct rf_caller_group *rf_export_tier_group(const struct rf_export *export, const char *tier);
/* Adds a copy of the limit `like`, which is in no group yet. */
struct rf_exported_limit *rf_export_add(struct rf_export *export, const struct rf_exported_limit *like,
					const char *preferred_name);
void rf_export_attach(struct rf_exported_limit *exported, struct rf_caller_group *group);
void rf_export_remove(struct rf_export *export, struct rf_exported_limit *exported);

/* Whether the limit applies to the default group. */
bool rf_export_applies_by_default(const struct rf_export *export, const struct rf_exported_limit *exported);
/* The callers that a limit skips, if it applies by default. Otherwise, the callers to which it applies. */
const GPtrArray *rf_export_listed_callers(struct rf_export *export, const struct rf_exported_limit *exported);

/* Notes where the gateway differs from the policy. `exported` is NULL for a note that is about no single limit. */
void rf_export_note(struct rf_export *export, const struct rf_exported_limit *exported, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Removes the limit, and notes why. `lacks` follows the gateway's name: "has no concurrency cap". */
void rf_export_leave_out(struct rf_export *export, struct rf_exported_limit *exported, const char *lacks);
/* Gives the limit a counter of its own in place of a shared one, and notes that. */
void rf_export_unshare(struct rf_export *export, struct rf_exported_limit *exported);
/* Copies a list of limits, so that a loop over it can remove some. */
const GPtrArray *rf_export_snapshot(struct rf_export *export, const GPtrArray *limits);

void rf_export_print(struct rf_export *export, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Writes one comment line, which is safe whatever the text holds. */
void rf_export_comment(struct rf_export *export, const char *indent, const char *format, ...) G_GNUC_PRINTF(3, 4);
const char *rf_export_limit_words(struct rf_export *export, const rf_limit *limit);

/* The attribute that holds one of a limit's `per` fields; NULL if the gateway has none for it. */
const char *rf_export_attribute(const struct rf_export *export, const char *field);
/* The header that names the caller, in lower case; else NULL. */
const char *rf_export_header(const struct rf_export *export);
