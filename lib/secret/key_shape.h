/* Tells an API key from a readable name by its characters alone. secret/secret.h says what follows from it. */
#pragma once

#include "base/str.h"

/* A shorter text, such as key-17, has no key's shape. */
#define RF_SHORTEST_KEY_BYTES 12

#define RF_FINGERPRINT_PREFIX "fp-"
#define RF_FINGERPRINT_BYTES 19

/*
 * Whether the text is or holds a key: one with a vendor's prefix, a UUID, a long hexadecimal number, or a stretch of
 * characters that is far likelier to be random than to be words. A fingerprint is no key.
 */
bool rf_has_key_shape(struct rf_str text);
/* The same on less evidence, for a short value of a field that holds keys. */
bool rf_could_be_key(struct rf_str text);
/* Whether a word is a key, given the word before it: less evidence will do after `keys`, `token` or `webhooks`. */
bool rf_is_key_after(struct rf_str previous, struct rf_str word);
/* Whether the text begins as a vendor's keys or a JSON web token do. Such a text is never a mere id. */
bool rf_has_vendor_prefix(struct rf_str text);
/* The bytes of the prefix that opens a key, such as `sk_live_` or `cus_`. They are no part of the secret. */
size_t rf_key_prefix_bytes(struct rf_str key);

/*
 * The first word of the text that is a key; if there is none, the empty slice at the text's end. A path's
 * segments are words of their own.
 */
struct rf_str rf_find_key(struct rf_str text);
