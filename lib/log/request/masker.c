/* Masks secrets through a direct-mapped cache, keyed by a 128-bit hash of the value. */
#include "log/request/masker.h"

#include <xxhash.h>

#define CACHED_VALUES (1 << 16)

struct cache_entry {
	XXH128_hash_t hash; /* of the value and the masking */
	char *replacement; /* NULL if the value stays */
};

struct rf_masker {
	struct cache_entry *cache; /* allocated at first use */
};

enum rf_masking rf_masking_of(enum rf_field field, bool from_key_field)
{
	switch (field) {
	case RF_FIELD_CALLER:
	case RF_FIELD_ADDRESS:
		return RF_MASK_ALWAYS;
	case RF_FIELD_PATH:
	case RF_FIELD_AGENT:
		return RF_MASK_KEYS; /* a policy's patterns must still match them */
	case RF_FIELD_MODEL:
	case RF_FIELD_METHOD:
	case RF_FIELD_ROUTE:
		return RF_MASK_NOTHING; /* a route has {id} in place of each key */
	default:
		return from_key_field ? RF_MASK_KEY_FIELD : RF_MASK_SECRET;
	}
}

rf_masker *rf_masker_new(void)
{
	return g_new0(rf_masker, 1);
}

void rf_masker_free(rf_masker *masker)
{
	for (size_t i = 0; masker->cache && i < CACHED_VALUES; i++)
		g_free(masker->cache[i].replacement);
	g_free(masker->cache);
	g_free(masker);
}

/* Returns the text with each key replaced by its pseudonym, or NULL if it has no key to replace. */
static char *with_pseudonyms(struct rf_str text, bool vendor_keys_only)
{
	GString *out = NULL;
	const char *copied = text.ptr;
	for (struct rf_str key; (key = rf_find_key(text)).len; text = rf_str_between(rf_end(key), rf_end(text))) {
		if (vendor_keys_only && !rf_has_vendor_prefix(key))
			continue;
		out = g_string_append_len(out ? out : g_string_new(NULL), copied, key.ptr - copied);
		rf_append_pseudonym(out, key);
		copied = rf_end(key);
	}
	return out ? g_string_free(g_string_append_len(out, copied, rf_end(text) - copied), false) : NULL;
}

static char *replacement_of(enum rf_masking masking, struct rf_str value)
{
	if (masking == RF_MASK_VENDOR_KEYS || masking == RF_MASK_KEYS)
		return with_pseudonyms(value, masking == RF_MASK_VENDOR_KEYS);
	bool hidden = masking == RF_MASK_ALWAYS || rf_is_secret(value, masking == RF_MASK_KEY_FIELD);
	return hidden ? g_strdup(rf_fingerprint(value).text) : NULL;
}

struct rf_str rf_mask(rf_masker *masker, enum rf_masking masking, struct rf_str value, struct rf_arena *arena)
{
	if (masking == RF_MASK_NOTHING || value.len < (masking == RF_MASK_ALWAYS ? 1 : RF_SHORTEST_SECRET_BYTES))
		return value;
	if (!masker->cache)
		masker->cache = g_new0(struct cache_entry, CACHED_VALUES);
	XXH128_hash_t hash = XXH3_128bits(value.ptr, value.len);
	hash.low64 += masking;
	struct cache_entry *entry = &masker->cache[hash.low64 % CACHED_VALUES];
	if (!XXH128_isEqual(entry->hash, hash)) {
		g_free(entry->replacement);
		*entry = (struct cache_entry){ hash, replacement_of(masking, value) };
	}
	return entry->replacement ? rf_arena_copy(arena, rf_str_of(entry->replacement)) : value;
}
