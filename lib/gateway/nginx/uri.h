/*
 * The URI of a probe as nginx's rewrites and redirects change it. A probe has no real path, so a test on the new URI is
 * turned into a test on the path that the client asked for, which is what a log and a policy's routes have.
 */
#pragma once

#include "gateway/config/path_cases.h"
#include "gateway/import/probe.h"

/* The URI is `head`, then a middle part, then `index`. */
struct rf_nginx_uri {
	enum {
		RF_URI_REST, /* the path that was asked for, without `removed` at its start */
		RF_URI_NOTHING,
		RF_URI_UNKNOWN,
	} middle;
	const char *head, *removed, *index;
	struct rf_place place; /* the line that last changed it */
};

#define RF_ASKED_URI ((struct rf_nginx_uri){ RF_URI_REST, "", "", "" })

bool rf_nginx_uri_is_asked(const struct rf_nginx_uri *uri);
bool rf_nginx_uri_passes(rf_config *config, rf_probe *probe, struct rf_place place, const struct rf_nginx_uri *uri,
			 const struct rf_path_test *test);
/* The URI that `target` makes of `uri`. `matched` is the regex whose groups it may use, or NULL. */
struct rf_nginx_uri rf_nginx_uri_moved(rf_config *config, struct rf_place place, const struct rf_nginx_uri *uri,
				       const char *target, const char *matched);
