/*
 * Declares what the files of nginx's importer share. import.c reads the limits. For each probe
 * (gateway/import/probe.h), servers.c picks the server, and phases.c follows the request to the block whose limits
 * count.
 */
#pragma once

#include "gateway/nginx/internal.h"
#include "gateway/nginx/variables.h"

struct rf_nginx {
	struct rf_import *import;
	rf_config *config;
	const struct rf_directive *root, *http;
	rf_nginx_variables *variables;
	struct rf_path_cases tests; /* only a cache of compiled tests */
	GHashTable *zones; /* by a zone's name, the directive that defines it */
	GHashTable *zone_limits; /* by limit_req or limit_conn directive, a struct rf_nginx_limit */
	GHashTable *locations; /* by block, its locations in the order in which to try them */
	GHashTable *site_servers; /* by site, its server */
	GHashTable *passed_blocks; /* the blocks that a limited request passes */
	GPtrArray *servers, *limits, *log_formats; /* directives, as written */
	GPtrArray *tls_ports;
	GHashTable *refusal_pages; /* by block with limits, the location that makes the page of its refusals */
	const struct rf_directive *refusal_uri_page; /* some error_page that sends refusals to a URI, or NULL */
	bool has_shadow;
	const struct rf_directive *log; /* the access_log that the policy's `input` is for, or NULL */
	GPtrArray *logged_variables; /* those of its format, without the `$` */
};

/* A limit_req or limit_conn. */
struct rf_nginx_limit {
	const struct rf_directive *zone;
	struct rf_applied_limit applied; /* its `origin` is the directive */
};

bool rf_nginx_is_limit(const struct rf_directive *directive);
bool rf_nginx_is_pass(const struct rf_directive *directive);
/* Reports the limits that ratefit has no model of, or the directives of a block that it does not know. */
void rf_nginx_note_unmodelled(struct rf_nginx *nginx, const struct rf_directive *directive);
void rf_nginx_note_unknown(struct rf_nginx *nginx, const struct rf_directive *block);

/* The server whose log the policy is for. It fails if --host names none. */
const struct rf_directive *rf_nginx_main_server(struct rf_nginx *nginx, GError **error);
/* Also fills `tls_ports`. */
void rf_nginx_add_sites(struct rf_nginx *nginx);
const struct rf_directive *rf_nginx_server_of(struct rf_nginx *nginx, const struct rf_site *site);

/* The location that nginx picks for the URI, else `server`. NULL if it redirects the client to add a slash. */
const struct rf_directive *rf_nginx_locate(struct rf_nginx *nginx, rf_probe *probe, const struct rf_directive *server,
					   const struct rf_nginx_uri *uri);
const struct rf_directive *rf_nginx_named_location(const struct rf_directive *server, const char *name);
/* The error_page that a block has for a status, or NULL. */
const struct rf_directive *rf_nginx_error_page(const struct rf_directive *block, const char *status);
/*
 * Follows the probe to the block where its `kind` of limit, "limit_req" or "limit_conn", counts it. NULL if none does.
 */
const struct rf_directive *rf_nginx_limiting_block(struct rf_nginx *nginx, rf_probe *probe, const char *kind);
/* The add_header that gives a block's errors a Retry-After, or NULL. */
const struct rf_directive *rf_nginx_retry_after_header(const struct rf_directive *block);
/* Sets the status and the Retry-After with which a block's limits of this kind refuse. */
void rf_nginx_describe_refusal(struct rf_nginx *nginx, rf_probe *probe, const struct rf_directive *block,
			       const char *kind, struct rf_applied_limit *applied);

/* Sets `log`, `logged_variables` and the import's `logged`. */
void rf_nginx_choose_log(struct rf_nginx *nginx, const struct rf_directive *server);
/* Whether the block's requests go to the same file as those of `log`. */
bool rf_nginx_shares_log(const struct rf_nginx *nginx, const struct rf_directive *block);
/* Notes it if requests that end in this block are missing from the log. */
void rf_nginx_note_unlogged(struct rf_nginx *nginx, const struct rf_directive *block);
/* Fills the policy's `input`. */
void rf_nginx_describe_log(struct rf_nginx *nginx);
