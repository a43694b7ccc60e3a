/*
 * What the parts of Traefik's importer share. sources.c, labels.c and kubernetes.c gather the configuration. routers.c
 * and chains.c work out which middlewares a request passes. middlewares.c, redirects.c and limiter.c act them out, and
 * log.c reads the access log's settings.
 */
#pragma once

#include "gateway/import/variables.h"
#include "gateway/traefik/rule.h"

#define RF_TRAEFIK_FILE "file"
#define RF_TRAEFIK_DOCKER "docker"
#define RF_TRAEFIK_CRD "kubernetescrd"

/* A router, a middleware or a service, as one of Traefik's providers defines it. */
struct rf_traefik_item {
	const char *name, *provider;
	const char *namespace; /* in Kubernetes; NULL if it has none, or its resource does not say */
	const rf_yaml *node;
	const rf_yaml *owner; /* of a router, what has its entry points and TLS: the node, or its IngressRoute */
	GPtrArray *copies; /* the nodes of other containers that define it too */
	size_t uses; /* of a middleware, the places where it is built */
};

struct rf_traefik_request;
struct rf_traefik_step;

/* Acts out a middleware, and returns whether the request goes on. */
typedef bool rf_traefik_run_middleware(struct rf_traefik_request *request, const struct rf_traefik_step *step);

/* One place of a middleware in a list. Traefik builds it anew for each, so each has counters of its own. */
struct rf_traefik_step {
	struct rf_traefik_item *middleware; /* NULL if no file defines it */
	const char *name;
	const rf_yaml *settings; /* the middleware's one entry, such as `rateLimit` */
	rf_traefik_run_middleware *run; /* NULL if it has no bearing on limits */
	struct rf_applied_limit *limit; /* of a limiter that limits: all but its name, its key and how it refuses */
	struct rf_lookup *networks; /* of an ipAllowList */
};

/* The middlewares of an entry point, a router or a service, in order, with those inside `chain` middlewares. */
struct rf_traefik_chain {
	GPtrArray *steps;
	bool limits;
};

struct rf_traefik_entry_point {
	const char *name; /* "" if the configuration names none */
	const rf_yaml *node; /* NULL if only routers name it */
	struct rf_traefik_chain chain;
	bool gets_tls, gives_tls; /* its clients use TLS; it turns TLS on for every router */
};

struct rf_traefik_router {
	const struct rf_traefik_item *item;
	const rf_traefik_rule *rule;
	int64_t priority;
	struct rf_traefik_chain chain;
	const struct rf_traefik_chain *service_chain; /* NULL if its service has no middlewares */
	GPtrArray *entry_points; /* those on which it takes requests */
	GPtrArray *children; /* the routers that have it in `parentRefs`, by priority */
	bool limits; /* its own chain does, its service's or a child's */
};

struct rf_traefik_setup {
	struct rf_import *import;
	rf_config *config;

	const rf_yaml *static_config; /* NULL if it is in none of the files */
	GPtrArray *router_items, *middlewares, *services; /* struct rf_traefik_item */
	rf_yaml *containers, *flags; /* labels by container, and flags, as the trees that a file would have */
	GPtrArray *mounts; /* of Traefik's container: a path inside it, and then the path outside */
	bool is_version_2, has_read_file_provider;

	GPtrArray *entry_points;
	GPtrArray *routers; /* those with no parent, by priority */
	GPtrArray *hosts; /* that the rules name */
	GHashTable *service_chains; /* by service */
	GHashTable *counters, *counter_names;
	bool counts_by_peer, counts_by_forwarded; /* what the address is, where a proxy's header is trusted */
	const rf_yaml *proxies; /* the first excludedIPs that a request meets, or NULL */
};

/* A note to make if the request goes on to a limiter. */
struct rf_traefik_doubt {
	struct rf_place place;
	const char *text;
};

/* One probe's way through the middlewares. */
struct rf_traefik_request {
	struct rf_traefik_setup *traefik;
	rf_probe *probe;
	const struct rf_traefik_entry_point *entry_point;
	const struct rf_traefik_router *router;
	const char *counter_owner; /* unique to the router or service that the middlewares in hand were built for */
	int stage, status;
	int64_t retry_after_us;
	const rf_yaml *rewrite; /* the middleware that changed the path, or NULL */
	GPtrArray *set_headers; /* the entries of customRequestHeaders that it has passed */
	GPtrArray *key_headers; /* the headers by which it has been counted */
	GPtrArray *authentications; /* the steps of that kind that it has passed */
	GArray *doubts;
};

bool rf_traefik_read(struct rf_traefik_setup *traefik, GError **error);
struct rf_traefik_item *rf_traefik_add_item(struct rf_traefik_setup *traefik, GPtrArray *items, const char *name,
					    const char *provider, const rf_yaml *node);
/* Adds what a document has for `containers`, `flags` and `mounts`. */
bool rf_traefik_gather_labels(struct rf_traefik_setup *traefik, const rf_yaml *document, GError **error);
/* Adds a scalar, or with NULL `text` a map, that is reported at the line of `from`. */
rf_yaml *rf_traefik_add_node(rf_yaml *parent, const char *key, const char *text, const rf_yaml *from);
void rf_traefik_add_resource(struct rf_traefik_setup *traefik, const rf_yaml *document);

/* Fills `entry_points` and `routers`. */
bool rf_traefik_build_routers(struct rf_traefik_setup *traefik, GError **error);
/* What `reference`, such as limit@file, means in the configuration of `user`; or NULL. */
struct rf_traefik_item *rf_traefik_find(const GPtrArray *items, const char *reference,
					const struct rf_traefik_item *user);
/* Appends the middlewares of a list, which may be NULL. */
bool rf_traefik_extend_chain(struct rf_traefik_setup *traefik, struct rf_traefik_chain *chain, const rf_yaml *list,
			     const struct rf_traefik_item *user, GError **error);
/* Whether a setting such as `tls` is on. A file turns it on with a map, even an empty one, and a label with `true`. */
bool rf_traefik_is_on(const rf_yaml *map, const char *key);
/* Whether the entry point may keep the X-Forwarded headers that a request brings. */
bool rf_traefik_may_trust_proxy(const struct rf_traefik_entry_point *entry_point);

rf_traefik_run_middleware *rf_traefik_runner_of(const rf_yaml *settings);
/* Passes the request through the chain. False if a middleware answers it. */
bool rf_traefik_run_chain(struct rf_traefik_request *request, const struct rf_traefik_chain *chain);
void rf_traefik_doubt(struct rf_traefik_request *request, const rf_yaml *node, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Whether a redirectScheme or redirectRegex middleware, or version 2's sslRedirect, answers the request. */
bool rf_traefik_redirects_scheme(struct rf_traefik_request *request, const struct rf_traefik_step *step,
				 const char *scheme);
bool rf_traefik_redirects_url(struct rf_traefik_request *request, const struct rf_traefik_step *step);

/* The middleware's rateLimit or inFlightReq; or NULL. */
const rf_yaml *rf_traefik_limiter_of(const rf_yaml *middleware);
bool rf_traefik_read_limiter(struct rf_traefik_setup *traefik, struct rf_traefik_step *step, GError **error);
void rf_traefik_apply_limiter(struct rf_traefik_request *request, const struct rf_traefik_step *step);
/* The address that an ipStrategy, which may be NULL, finds. It is "" where the entry point drops the header. */
const char *rf_traefik_address(struct rf_traefik_request *request, const rf_yaml *strategy);

/* Fills the import's `logged`. */
void rf_traefik_find_logged(struct rf_traefik_setup *traefik);
bool rf_traefik_logs_internals(const struct rf_traefik_setup *traefik);
/* Notes it if the log will lack this request, which a limiter counts. */
void rf_traefik_note_unlogged(const struct rf_traefik_request *request);
/* Fills the policy's `input`. */
void rf_traefik_describe_log(struct rf_traefik_setup *traefik);
