/*
 * Replaces the secrets in a request's fields as logs or a store are read. It caches its answers, since SHA-256 and the
 * tests for a key's shape are too slow for every line. Each thread has its own masker.
 */
#pragma once

#include "log/text/arena.h"
#include "secret/secret.h"
#include "trace/block.h"

enum rf_masking {
	RF_MASK_NOTHING,
	RF_MASK_VENDOR_KEYS, /* each word that has a vendor's prefix becomes its pseudonym */
	RF_MASK_KEYS, /* each word that has a key's shape becomes its pseudonym */
	RF_MASK_SECRET, /* a value that is a secret by its shape becomes its fingerprint */
	RF_MASK_KEY_FIELD, /* the same for a value from a field that holds keys */
	RF_MASK_ALWAYS, /* any value becomes its fingerprint */
};

/* Returns the masking that --mask-callers applies to a column of names. */
enum rf_masking rf_masking_of(enum rf_field field, bool from_key_field);

typedef struct rf_masker rf_masker;

rf_masker *rf_masker_new(void);
void rf_masker_free(rf_masker *masker);

/* Returns the value itself, or its replacement in the arena. An empty value stays empty. */
struct rf_str rf_mask(rf_masker *masker, enum rf_masking masking, struct rf_str value, struct rf_arena *arena);
