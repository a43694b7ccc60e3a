/*
 * What an exporter works on. The policy is first flattened into plans, and cut down to what the gateway `can`; the
 * exporter then turns each limit's rule into one of its own, and writes them.
 */
#pragma once

#include "gateway/config/attribute.h"
#include "gateway/config/paths.h"
#include "gateway/export/export.h"
#include "gateway/export/rules.h"

#define RF_BEARER "Bearer "

/* Callers that meet the same limits: a tier, or those of it that have an override, an exemption or more seats. */
struct rf_caller_group {
	const char *id; /* safe in any syntax */
	const char *tier; /* as the policy names it */
	GPtrArray *callers, *limits; /* names, and struct rf_exported_limit */
};

/* One set of counters in the gateway. */
struct rf_exported_limit {
	const char *id;
	const rf_limit *written; /* in the policy */
	struct rf_rule wanted; /* its rule, for these callers' seats and in requests */
	rf_limit *limit; /* as the gateway will run it; its rosters hold networks only */
	GPtrArray *groups;
};

struct rf_export {
	const struct rf_export_request *request;
	const struct rf_gateway *gateway;
	rf_config *config;
	const rf_policy *policy; /* the request's, with the callers' real names */
	const rf_log_settings *input;
	bool shadow; /* asked for, or every limit is a dry run */
	const char *key; /* the source of the caller */
	const char *tier_attribute; /* of the tier of a caller that no plan lists; NULL if that is the default */
	GHashTable *role_attributes; /* by role, for `org` and the user's own */
	rf_policy *logged_tiers; /* only its `callers` are used: the tier of each caller in the logs */
	int64_t tierless_callers; /* those that need a plan of their own, while only a request tells their tier */
	GPtrArray *groups; /* the first is the default, which lists callers only beside a `tier_attribute` */
	GPtrArray *limits;
	const GPtrArray *routes; /* the policy's, or none if no limit needs them */
	GHashTable *ids;
	GString *out;
};

enum rf_capability {
	RF_KEY_HEADER = 1 << 0, /* what can name the caller */
	RF_KEY_ADDRESS = 1 << 1,
	RF_KEY_USER = 1 << 2,
	RF_KEY_VARIABLE = 1 << 3,
	RF_LISTS_HEADER = 1 << 4, /* and by which of those it can put callers on tiers */
	RF_LISTS_ADDRESS = 1 << 5,
	RF_LISTS_USER = 1 << 6,
	RF_LISTS_VARIABLE = 1 << 7,
	RF_CAN_ROUTE = 1 << 8,
	RF_CAN_PCRE = 1 << 9, /* look-arounds and back references */
	RF_CAN_NETWORKS = 1 << 10,
	RF_CAN_ANONYMOUS = 1 << 11, /* treats requests with no key as the policy says */
	RF_CAN_COUNT_ALL = 1 << 12,
	RF_CAN_COUNT_PATHS = 1 << 13, /* keys of several fields, the path and the method among them */
	RF_CAN_COUNT_ANY = 1 << 14,
	RF_CAN_SPAN_TIERS = 1 << 15, /* one counter for several plans */
	RF_CAN_SHARE = 1 << 16, /* one counter for several limits */
	RF_CAN_COST = 1 << 17,
	RF_CAN_BAN = 1 << 18,
	RF_CAN_SHADOW = 1 << 19, /* a dry run of everything */
	RF_CAN_DRY_RUN_ONE = 1 << 20, /* a dry run of one limit */
	RF_CAN_FALL_BACK = 1 << 21, /* looks the address up among the callers where there is no key */
	RF_CAN_COUNT_ROLES = 1 << 22, /* an org, or a field of the user's own, that a request carries */
	RF_CAN_READ_TIER = 1 << 23, /* takes the tier from a field of the request */
};

#define RF_ANY_KEY 0xffu
#define RF_KEY_TO_LISTS 4 /* the shift from a key's bit to that of listing by it */

struct rf_exporter {
	unsigned can;
	const char *default_key; /* NULL where the user's own code names the caller */
	const char *own_key_fields; /* optional: a regex for the log's fields that hold the gateway's own RF_USER */
	bool describes_only; /* it limits no caller, and so lists none */
	const char *comment; /* what starts one; NULL if the syntax has none */
	const struct rf_algorithm *concurrency_algorithm; /* its concurrency cap, or NULL */
	/* Optional: the last word on the limits, whose rules are the gateway's by then. */
	void (*adjust_limits)(struct rf_export *export);
	bool (*write)(struct rf_export *export, GError **error);
};

extern const struct rf_exporter rf_nginx_exporter, rf_haproxy_exporter, rf_traefik_exporter, rf_envoy_exporter,
	rf_kong_exporter, rf_providers_exporter, rf_ingress_nginx_exporter, rf_aws_exporter, rf_cloudflare_exporter,
	rf_redis_exporter, rf_headers_exporter;

rf_bucket_of rf_nginx_bucket, rf_haproxy_bucket, rf_traefik_bucket, rf_envoy_bucket, rf_kong_bucket,
	rf_ingress_nginx_bucket, rf_cloudflare_bucket;

bool rf_export_can(const struct rf_export *export, unsigned capabilities);
/* The plan of a tier's callers that have nothing of their own. */
struct rf_caller_group *rf_export_tier_group(const struct rf_export *export, const char *tier);
/* A new limit like `like`, on no plan yet. */
struct rf_exported_limit *rf_export_add(struct rf_export *export, const struct rf_exported_limit *like,
					const char *preferred_name);
void rf_export_attach(struct rf_exported_limit *exported, struct rf_caller_group *group);
void rf_export_remove(struct rf_export *export, struct rf_exported_limit *exported);

/* Whether the default plan meets it. */
bool rf_export_applies_by_default(const struct rf_export *export, const struct rf_exported_limit *exported);
/* The callers that a usual limit spares, or that any other sees. */
const GPtrArray *rf_export_listed_callers(struct rf_export *export, const struct rf_exported_limit *exported);

void rf_export_note(struct rf_export *export, const struct rf_exported_limit *exported, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Removes it, and says that the gateway `lacks` ("has no concurrency cap"). */
void rf_export_leave_out(struct rf_export *export, struct rf_exported_limit *exported, const char *lacks);
/* Takes it off its shared counter, and says so. */
void rf_export_unshare(struct rf_export *export, struct rf_exported_limit *exported);
/* The limits as they are now, to walk while some are removed. */
const GPtrArray *rf_export_snapshot(struct rf_export *export, const GPtrArray *limits);

void rf_export_print(struct rf_export *export, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A line, whatever the text holds. */
void rf_export_comment(struct rf_export *export, const char *indent, const char *format, ...) G_GNUC_PRINTF(3, 4);
const char *rf_export_limit_words(struct rf_export *export, const rf_limit *limit);

/* The source behind one of a limit's `per` fields; NULL if it is none that a gateway has. */
const char *rf_export_attribute(const struct rf_export *export, const char *field);
const char *rf_export_header(const struct rf_export *export); /* the caller's, in lower case; else NULL */
