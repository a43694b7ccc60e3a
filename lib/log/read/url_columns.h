/*
 * Fills a block's method, path, route and query columns. Most URLs come again and again, so each worker has a namer
 * that caches their dictionary ids.
 */
#pragma once

#include "log/format/signature.h"
#include "log/request/batch.h"
#include "log/request/masker.h"
#include "log/text/path.h"
#include "trace/block.h"
#include "trace/names.h"

#define RF_NAMED_URL_FIELDS (RF_WITH(METHOD) | RF_WITH(PATH) | RF_WITH(ROUTE) | RF_WITH(QUERY))

/* The fields as logged; each may be empty. A separate method or URI wins over that in the request line. */
struct rf_url {
	struct rf_str line, method, uri, query;
};

void rf_pick_urls(struct rf_chosen_requests rows, struct rf_url *urls);

struct rf_url_parts {
	struct rf_str method, path, query;
};

static inline struct rf_url_parts rf_split_url(const struct rf_url *url)
{
	struct rf_str method, uri, query;
	rf_split_request(url->line, &method, &uri);
	struct rf_str path = rf_as_name(rf_url_path(url->uri.len ? rf_trim(url->uri) : uri, &query));
	return (struct rf_url_parts){ rf_as_name(url->method.len ? rf_trim(url->method) : method), path,
				      query.len ? query : url->query };
}

static inline uint32_t rf_call_hash(const struct rf_url *url)
{
	if (url->uri.len)
		return rf_short_hash(url->uri,
				     (uint64_t)rf_short_hash(url->method, 0) << 32 | rf_short_hash(url->query, 0));
	return url->line.len ? rf_short_hash(url->line, 0) : 0;
}

typedef struct rf_url_namer rf_url_namer;

/* The namer adds to the method, path and route dictionaries that `fields` asks for, and borrows the masker. */
rf_url_namer *rf_url_namer_new(rf_fields fields, rf_names *const *names, rf_masker *masker);
void rf_url_namer_free(rf_url_namer *namer);
/*
 * Fills those URL columns that the block has, from `first_row` on, for up to RF_BATCH_RECORDS URLs. A known vendor's
 * key in a path is always masked, and with `masked` any key is.
 */
void rf_name_urls(rf_url_namer *namer, const struct rf_url *urls, size_t count, bool masked, struct rf_block *block,
		  size_t first_row);
