/*
 * A request is on the first of a policy's routes that matches it. These functions help to express that order in
 * gateways that have no such notion.
 */
#pragma once

#include "gateway/export/exporter.h"

/* The routes that requests of these methods can be on, in order. */
struct rf_method_group {
	GPtrArray *methods; /* in upper case */
	GPtrArray *routes; /* indexes of routes, stored as pointers */
};

/* Each host that the routes name, in the order in which to try them. */
GPtrArray *rf_export_hosts(struct rf_export *export);
/*
 * The groups for a host of that list, for "" (any other), or for NULL (whatever the routes' hosts). The first lists no
 * methods: it is for every method that no other group has.
 */
GPtrArray *rf_method_groups(struct rf_export *export, const char *host);

/* In these functions, an index equal to the number of routes stands for the requests on no route. */
const char *rf_export_route_name(const struct rf_export *export, size_t route); /* NULL for no route */
bool rf_export_covers(const struct rf_export *export, const struct rf_exported_limit *exported, size_t route);
/* The other limits that a request can meet along with this one; some may be listed twice. Unref the list. */
GPtrArray *rf_export_limits_beside(const struct rf_exported_limit *exported);
/* A name for each route that is safe in any syntax, by index. */
GPtrArray *rf_export_route_ids(struct rf_export *export);
/* The route's path tests. There is at least one: a route that matches any path gets the prefix "/". */
const GPtrArray *rf_export_route_tests(struct rf_export *export, size_t route);

/* The route's hosts, in lower case, where `*` is any text. The list is empty if it takes any host. */
const GPtrArray *rf_route_hosts(rf_config *config, const rf_route *route);
/* Whether such a list takes `host`, which may be one with a wildcard, or "" for a host that no route names. */
bool rf_hosts_take(const GPtrArray *hosts, const char *host);
/* An anchored regex for one of those, for a name with no port. */
const char *rf_host_regex(rf_config *config, const char *host);

/* How a gateway spells conditions. */
struct rf_condition_syntax {
	const char *both, *either, *negation;
	const char *(*method)(rf_config *config, const char *method);
	const char *(*path)(rf_config *config, const struct rf_path_test *test);
	const char *(*host)(rf_config *config, const char *host); /* for a gateway with RF_CAN_ROUTE_HOSTS */
};

/* The conditions joined by `joint`, in brackets if there are several; NULL if there are none. */
const char *rf_join_conditions(rf_config *config, const GPtrArray *conditions, const char *joint);
/* A condition for being on one of the routes that are `chosen`, by index; NULL if all are, or none. */
const char *rf_routes_condition(struct rf_export *export, const bool *chosen, const struct rf_condition_syntax *syntax);
/* Quotes the text with double quotes and backslashes, as C, Go and Cloudflare read it. */
const char *rf_c_string(rf_config *config, const char *text);
