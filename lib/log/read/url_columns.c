/* Looks up each URL of a batch in a direct-mapped cache, and splits and names only those that miss. */
#include "log/read/url_columns.h"

#define CACHED_URLS (1 << 16)

enum { METHOD, PATH, ROUTE, NAMES, QUERY = NAMES, PARTS };

static const enum rf_field part_fields[PARTS] = { RF_FIELD_METHOD, RF_FIELD_PATH, RF_FIELD_ROUTE, RF_FIELD_QUERY };

struct url_ids {
	XXH128_hash_t key;
	uint32_t parts[PARTS];
};

struct rf_url_namer {
	rf_names *names[NAMES]; /* NULL where it is not wanted */
	rf_masker *masker;
	struct rf_arena texts; /* the routes and masked paths of a batch */
	struct url_ids batch[RF_BATCH_RECORDS];
	size_t new_rows[RF_BATCH_RECORDS], new_count; /* the rows of the batch that missed the cache */
	struct rf_str new_texts[NAMES][RF_BATCH_RECORDS];
	struct url_ids cache[CACHED_URLS];
};

rf_url_namer *rf_url_namer_new(rf_fields fields, rf_names *const *names, rf_masker *masker)
{
	rf_url_namer *namer = g_new0(rf_url_namer, 1);
	namer->masker = masker;
	for (size_t part = 0; part < NAMES; part++)
		namer->names[part] = fields & RF_FIELD_BIT(part_fields[part]) ? names[part_fields[part]] : NULL;
	return namer;
}

void rf_url_namer_free(rf_url_namer *namer)
{
	if (namer)
		rf_arena_clear(&namer->texts);
	g_free(namer);
}

void rf_pick_urls(struct rf_chosen_requests rows, struct rf_url *urls)
{
	const struct rf_picker line = rf_picker_of(rows.batch, RF_ROLE_REQUEST),
			       method = rf_picker_of(rows.batch, RF_ROLE_METHOD),
			       uri = rf_picker_of(rows.batch, RF_ROLE_PATH),
			       query = rf_picker_of(rows.batch, RF_ROLE_QUERY);
	memset(urls, 0, rows.count * sizeof(*urls));
	for (size_t i = 0; line.is_mapped && i < rows.count; i++)
		urls[i].line = rf_pick(line, rows.requests[i]);
	for (size_t i = 0; method.is_mapped && i < rows.count; i++)
		urls[i].method = rf_pick(method, rows.requests[i]);
	for (size_t i = 0; uri.is_mapped && i < rows.count; i++)
		urls[i].uri = rf_pick(uri, rows.requests[i]);
	for (size_t i = 0; query.is_mapped && i < rows.count; i++)
		urls[i].query = rf_pick(query, rows.requests[i]);
}

static XXH128_hash_t key_of(const struct rf_url *url)
{
	if (url->method.len + url->uri.len + url->query.len == 0)
		return XXH3_128bits(url->line.ptr, url->line.len);
	uint64_t seed =
		rf_mix(XXH3_64bits(url->method.ptr, url->method.len), XXH3_64bits(url->query.ptr, url->query.len));
	return XXH3_128bits_withSeed(url->uri.ptr, url->uri.len,
				     rf_mix(seed, XXH3_64bits(url->line.ptr, url->line.len)));
}

static struct url_ids *cache_slot(rf_url_namer *namer, size_t row)
{
	return &namer->cache[namer->batch[row].key.low64 % CACHED_URLS];
}

static void split_new_url(rf_url_namer *namer, const struct rf_url *url, bool masked, size_t row)
{
	struct rf_url_parts parts = rf_split_url(url);
	struct rf_str path = parts.path;
	namer->batch[row].parts[QUERY] = parts.query.len ? rf_short_hash(parts.query, 0) : 0;

	size_t index = namer->new_count++;
	namer->new_rows[index] = row;
	namer->new_texts[METHOD][index] = parts.method;
	bool hides_keys = namer->names[PATH] && (masked || rf_path_has_vendor_key(path));
	namer->new_texts[PATH][index] =
		hides_keys ? rf_mask(namer->masker, masked ? RF_MASK_KEYS : RF_MASK_VENDOR_KEYS, path, &namer->texts)
			   : path;
	if (namer->names[ROUTE]) {
		char *route = rf_arena_take(&namer->texts, RF_ROUTE_BYTES(path.len));
		namer->new_texts[ROUTE][index] = rf_as_name((struct rf_str){ route, rf_fold_path(path, route) });
	}
}

static void name_new_urls(rf_url_namer *namer)
{
	for (size_t part = 0; part < NAMES; part++) {
		uint32_t ids[RF_BATCH_RECORDS];
		if (!namer->names[part])
			continue;
		rf_names_add_all(namer->names[part], namer->new_texts[part], namer->new_count, ids);
		for (size_t index = 0; index < namer->new_count; index++)
			namer->batch[namer->new_rows[index]].parts[part] = ids[index];
	}
	for (size_t index = 0; index < namer->new_count; index++)
		*cache_slot(namer, namer->new_rows[index]) = namer->batch[namer->new_rows[index]];
	namer->new_count = 0;
	rf_arena_reset(&namer->texts);
}

void rf_name_urls(rf_url_namer *namer, const struct rf_url *urls, size_t count, bool masked, struct rf_block *block,
		  size_t first_row)
{
	for (size_t row = 0; row < count; row++) {
		namer->batch[row].key = key_of(&urls[row]);
		__builtin_prefetch(cache_slot(namer, row));
	}
	for (size_t row = 0; row < count; row++) {
		if (XXH128_isEqual(cache_slot(namer, row)->key, namer->batch[row].key))
			namer->batch[row] = *cache_slot(namer, row);
		else
			split_new_url(namer, &urls[row], masked, row);
	}
	name_new_urls(namer);
	for (size_t part = 0; part < PARTS; part++) {
		uint32_t *column = block->column[part_fields[part]];
		for (size_t row = 0; column && row < count; row++)
			column[first_row + row] = namer->batch[row].parts[part];
	}
}
