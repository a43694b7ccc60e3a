/* Lists the gateways whose configurations ratefit imports or exports, with the code that handles each. */
#pragma once

#include "policy/policy.h"

struct rf_import;
struct rf_exporter;
struct rf_patcher;

/*
 * Returns the gateway's own rule that stands for a token bucket of this rate and capacity. Its numbers are ones that
 * the gateway's configuration can express, rounded towards more allowance, so an export writes them as they are.
 */
typedef struct rf_rule rf_bucket_converter(struct rf_rate rate, int64_t capacity);

struct rf_gateway {
	const char *name;
	bool (*import)(struct rf_import *import, GError **error); /* NULL if it has no importer */
	const struct rf_exporter *exporter;
	rf_bucket_converter *bucket; /* NULL where an export keeps the rules as they are */
	const struct rf_algorithm *quota; /* its limiter for a daily quota; NULL if it has none */
	bool counts_all; /* it can keep one counter for all requests together */
	bool modelled; /* a replay can predict what the gateway does with an export */
	const struct rf_patcher *patcher; /* NULL if `export --patch` cannot edit its files */
	/* Optional: a regex for a line that only its files have, by which a user of the wrong importer is told. */
	const char *sign;
};

/* A NULL name ends the table. */
extern const struct rf_gateway rf_gateways[];

enum rf_gateway_operation { RF_GATEWAY_IMPORT, RF_GATEWAY_EXPORT, RF_GATEWAY_FIT, RF_GATEWAY_PATCH };

bool rf_gateway_supports(const struct rf_gateway *gateway, enum rf_gateway_operation use);
/* Whether an export can run in log-only mode. */
bool rf_gateway_has_shadow(const struct rf_gateway *gateway);
/* Whether it charges tokens and money as calls end, so that a replay of an export needs amounts and durations. */
bool rf_gateway_counts_amounts(const struct rf_gateway *gateway);
/* Its cap on requests in flight; NULL if it has none. */
const struct rf_algorithm *rf_gateway_concurrency(const struct rf_gateway *gateway);
/* The error lists the gateways that serve `use`. */
const struct rf_gateway *rf_gateway_find(const char *name, enum rf_gateway_operation use, GError **error);
