/* "The first route that matches", for gateways that have no such thing. */
#pragma once

#include "gateway/export/exporter.h"

/* The routes that requests of these methods can be on, in order. */
struct rf_method_group {
	GPtrArray *methods; /* in upper case */
	GPtrArray *routes; /* indexes, as pointers */
};

/* The first group is for every method that no other has, and lists none. */
GPtrArray *rf_method_groups(struct rf_export *export);

/* An index equal to the number of routes stands for the requests on none. */
const char *rf_export_route_name(const struct rf_export *export, size_t route); /* then NULL */
bool rf_export_covers(const struct rf_export *export, const struct rf_exported_limit *exported, size_t route);
/* Names that are safe in any syntax, by index. */
GPtrArray *rf_export_route_ids(struct rf_export *export);
/* At least one test: a route that takes any path has the prefix "/". */
const GPtrArray *rf_export_route_tests(struct rf_export *export, size_t route);

/* How a gateway spells conditions. */
struct rf_condition_syntax {
	const char *both, *either, *negation;
	const char *(*method)(rf_config *config, const char *method);
	const char *(*path)(rf_config *config, const struct rf_path_test *test);
};

/* The conditions joined by `joint`, in brackets if there are several; NULL if there are none. */
const char *rf_join_conditions(rf_config *config, const GPtrArray *conditions, const char *joint);
/* A condition for being on one of the routes that are `chosen`, by index; NULL if all are, or none. */
const char *rf_routes_condition(struct rf_export *export, const bool *chosen, const struct rf_condition_syntax *syntax);
/* In double quotes, with backslashes, as C, Go and Cloudflare read it. */
const char *rf_c_string(rf_config *config, const char *text);
