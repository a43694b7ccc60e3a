/*
 * The one rule on secrets, and what stands for a secret where it may not be written. A name or a word is a secret by
 * where it came from (a field that holds keys) or by its shape (secret/key_shape.h).
 *
 *	g_autofree char *shown = rf_shareable_text(rf_str_of("no tier for sk_live_0123456789abcdef"), NULL);
 */
#pragma once

#include "base/units.h"
#include "secret/key_shape.h"

#define RF_SHORTEST_SECRET 8

/* Marks a caller's name in a sentence, so that a renderer can shorten a key. The marks are not valid UTF-8. */
#define RF_CALLER_OPEN "\376"
#define RF_CALLER_CLOSE "\377"
#define RF_CALLER_FORMAT RF_CALLER_OPEN "%s" RF_CALLER_CLOSE

/* Whether a field with this name holds keys: api_key and x-token do, but key_id and token_hash do not. */
bool rf_is_key_field(const char *field_name);
/* Addresses, fingerprints and short labels such as key-17 are no secrets, wherever they came from. */
bool rf_is_secret(struct rf_str name, bool from_key_field);
/* Whether a value is a credential by its looks: `Bearer ...`, `Basic ...` or a JSON web token. */
bool rf_looks_secret(struct rf_str value);

/* `fp-` and the first 16 digits of the SHA-256 of the name, less any leading `Bearer `; a fingerprint is its own. */
struct rf_words rf_fingerprint(struct rf_str name);
/*
 * Appends a made-up key, derived from the SHA-256 of the real one. It has the same prefix and length, and a character
 * of the same class in each place, so that a pattern such as [0-9a-f]{32} or cus_* matches both or neither.
 */
void rf_append_pseudonym(GString *out, struct rf_str key);

/* What a command knows of where its callers' names came from. */
typedef struct rf_secrets {
	bool callers_are_keys;
	/* Optional: whether the logs had this name as a token, and so kept only its fingerprint. */
	bool (*is_token)(const void *context, const char *name);
	const void *context;

	GHashTable *listed; /* from a name to whether it came from a key field */
	size_t longest_listed_bytes;
} rf_secrets;

rf_secrets *rf_secrets_new(void);
void rf_secrets_free(rf_secrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_secrets, rf_secrets_free)

/* Makes a caller's name known, so that it is found in any text if it is a secret. */
void rf_secrets_list(rf_secrets *secrets, struct rf_str name, bool from_key_field);

/*
 * Both shorten each secret to its first quarter, or four characters at most, and ten digits of its SHA-256.
 * The first takes a caller's name as a whole. The second looks at each word, and with NULL only at its shape.
 */
void rf_append_shareable_name(GString *out, struct rf_str name, const rf_secrets *secrets);
char *rf_shareable_text(struct rf_str text, const rf_secrets *secrets);
