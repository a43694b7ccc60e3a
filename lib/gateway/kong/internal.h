/*
 * What the parts of Kong's importer share. entities.c reads the files, routes.c chooses a probe's route, plugins.c acts
 * out the plugins around the limiters, and limiter.c the limiters.
 */
#pragma once

#include "gateway/import/probe.h"
#include "gateway/import/variables.h"

#define RF_KONG_BASIC "rate-limiting"
#define RF_KONG_ADVANCED "rate-limiting-advanced"

enum rf_kong_scope { RF_KONG_SERVICE, RF_KONG_ROUTE, RF_KONG_GROUP, RF_KONG_CONSUMER, RF_KONG_SCOPES };

/* The names of the service, route, consumer group and consumer to which something belongs; NULL for each it lacks. */
struct rf_kong_scopes {
	const char *names[RF_KONG_SCOPES];
};

struct rf_kong_plugin {
	const char *name;
	const rf_yaml *node, *config;
	struct rf_kong_scopes scopes;
	GArray *windows; /* of a limiter, its struct rf_applied_limit without keys; else NULL */
	GPtrArray *copies; /* the equal plugins of the other consumers for whom it stands */
	struct rf_lookup *allowed, *denied; /* of ip-restriction; each may be NULL */
};

/* One path of a route. */
struct rf_kong_route {
	const rf_yaml *node;
	struct rf_kong_scopes scopes;
	const char *path, *regex; /* one of them is NULL */
	int64_t rank[5]; /* Kong tries routes by these, each from the highest */
};

struct rf_kong_setup {
	struct rf_import *import;
	rf_config *config;
	GPtrArray *plugins, *routes;
	GHashTable *names; /* an entity's name, by its id */
	GHashTable *groups; /* by consumer, its first group */
	GPtrArray *disabled_services;
	/* From a consumer to "=" and the name of the first consumer with the same plugins. */
	struct rf_lookup *consumers;
	const rf_yaml *document; /* the one being read */
	bool has_advanced, has_log;
};

/* One probe, with the plugins that run on it: the most specific of each name. */
struct rf_kong_request {
	struct rf_kong_setup *kong;
	rf_probe *probe;
	const struct rf_kong_route *route; /* NULL if the files have no routes */
	struct rf_kong_scopes scopes;
	GPtrArray *plugins;
};

bool rf_kong_read(struct rf_kong_setup *kong, GError **error);

void rf_kong_add_route(struct rf_kong_setup *kong, const rf_yaml *node, struct rf_kong_scopes scopes);
void rf_kong_sort_routes(struct rf_kong_setup *kong);
const struct rf_kong_route *rf_kong_choose_route(struct rf_kong_setup *kong, rf_probe *probe);
/* Whether a route or a plugin is for HTTP at all, going by its `protocols`. */
bool rf_kong_takes_http(rf_config *config, const rf_yaml *entity);

const struct rf_kong_plugin *rf_kong_plugin_named(const struct rf_kong_request *request, const char *name);
bool rf_kong_is_log_plugin(const char *name);
/* Acts out the plugins that come before the limiters. False if one of them answers the request. */
bool rf_kong_reaches_limiters(const struct rf_kong_request *request);
/* Notes the plugins of a limited request whose effect the policy lacks. */
void rf_kong_note_plugins(const struct rf_kong_request *request);

bool rf_kong_read_limiter(struct rf_kong_setup *kong, struct rf_kong_plugin *plugin, GError **error);
/* What the limiter counts by, in Kong's word: consumer, ip, header. */
const char *rf_kong_identifier(const struct rf_kong_plugin *limiter);
void rf_kong_apply_limiter(const struct rf_kong_request *request, const struct rf_kong_plugin *limiter);
