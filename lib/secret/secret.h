/*
 * Decides which names and words are secrets, such as API keys, and makes the substitutes that output shows instead. A
 * name is a secret if it came from a field that holds keys, or if it looks like a key (secret/key_shape.h).
 *
 *	g_autofree char *shown = rf_shareable_text(rf_str_of("no tier for sk_live_0123456789abcdef"), NULL);
 */
#pragma once

#include "base/units.h"
#include "secret/key_shape.h"

#define RF_SHORTEST_SECRET_BYTES 8

/* Marks a caller's name in a sentence, so that a renderer can shorten a key. The marks are not valid UTF-8. */
#define RF_CALLER_OPEN "\376"
#define RF_CALLER_CLOSE "\377"
#define RF_CALLER_FORMAT RF_CALLER_OPEN "%s" RF_CALLER_CLOSE

/* Whether a field with this name holds keys: api_key and x-token do, but key_id and token_hash do not. */
bool rf_is_key_field(const char *field_name);
/* Addresses, fingerprints and short labels such as key-17 are no secrets, wherever they came from. */
bool rf_is_secret(struct rf_str name, bool from_key_field);
/* Whether a value is a credential by its looks: `Bearer ...`, `Basic ...` or a JSON web token. */
bool rf_has_credential_form(struct rf_str value);

/* rf_has_credential_form() with a quick test first, since every line of a log is asked. */
static inline bool rf_is_credential(struct rf_str value)
{
	return value.len >= RF_SHORTEST_SECRET_BYTES && ((*value.ptr | 0x20) == 'b' || *value.ptr == 'e') &&
	       rf_has_credential_form(value);
}

/*
 * Returns `fp-` and the first 16 hex digits of the name's SHA-256, ignoring a leading `Bearer `. A name that is already
 * a fingerprint is returned unchanged.
 */
struct rf_words rf_fingerprint(struct rf_str name);
/*
 * Appends a made-up key, derived from the SHA-256 of the real one. It has the same prefix and length, and a character
 * of the same class in each place, so that a pattern such as [0-9a-f]{32} or cus_* matches both or neither.
 */
void rf_append_pseudonym(GString *out, struct rf_str key);

/* What a command knows about the origin of its callers' names, which helps to tell which of them are secrets. */
typedef struct rf_secrets {
	bool callers_are_keys;
	/* Optional: whether the logs had this name as a token, and so kept only its fingerprint. */
	bool (*is_token)(const void *context, const char *name);
	const void *context;

	GHashTable *listed; /* maps each name given to rf_secrets_add_name() to whether it came from a key field */
	size_t longest_listed_bytes;
} rf_secrets;

rf_secrets *rf_secrets_new(void);
void rf_secrets_free(rf_secrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_secrets, rf_secrets_free)

/* Adds a caller's name to the list. If the name is a secret, it is then found and shortened in any text. */
void rf_secrets_add_name(rf_secrets *secrets, struct rf_str name, bool from_key_field);

/*
 * Both shorten each secret to its first quarter (four characters at most) and ten digits of its SHA-256. The first
 * judges a caller's name as a whole. The second judges each word of a text, by its shape alone if `secrets` is NULL;
 * free its result with g_free().
 */
void rf_append_shareable_name(GString *out, struct rf_str name, const rf_secrets *secrets);
char *rf_shareable_text(struct rf_str text, const rf_secrets *secrets);
/* Whether the text holds a listed name that is a secret. `secrets` may be NULL. */
bool rf_has_listed_secret(struct rf_str text, const rf_secrets *secrets);
/* The digits of the hash in a shortened key; NULL if the name has another form. */
const char *rf_shortened_digits(const char *name);
/* A token is the same caller with and without `Bearer ` before it. */
struct rf_str rf_without_bearer(struct rf_str name);
