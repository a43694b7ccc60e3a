/* Splits request lines and URLs into their parts, and turns paths into routes by replacing their ids. */
#pragma once

#include "base/str.h"

/* Room for the route of a path of `length` bytes. */
#define RF_ROUTE_BYTES(length) (3 * (length) + 4)

/* Writes /v1/users/{id}/keys for /v1/users/8123/keys, with no NUL, and returns its length. API keys count as ids. */
size_t rf_fold_path(struct rf_str path, char *route);

/* Whether a segment of the path starts like a known vendor's API keys. The path must be padded (see RF_PADDING). */
bool rf_path_has_vendor_key(struct rf_str path);

/* Splits `GET /a?b HTTP/1.1`. What is not a request line gives two empty slices. */
void rf_split_request(struct rf_str line, struct rf_str *method, struct rf_str *url);
/* Cuts off the query, the fragment, and parameters that a client put in the path. The URL must be padded. */
struct rf_str rf_path_without_query(struct rf_str url, struct rf_str *query);
/* Returns the path of a URL, without scheme, host or query. */
struct rf_str rf_url_path(struct rf_str url, struct rf_str *query);
/* Returns the host and port of an absolute URL, of api.example/a, or of a request line with either; else nothing. */
struct rf_str rf_url_host(struct rf_str url);

/*
 * Writes the path as a server reads it, with no NUL, and returns its length, which is no greater: escapes are decoded,
 * slashes merged, and `.` and `..` resolved.
 */
size_t rf_normalize_path(struct rf_str path, char *normalized);
