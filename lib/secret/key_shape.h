/*
 * Tells an API key from a readable name by its characters alone, which is called its shape. secret/secret.h uses this
 * to decide what may be shown.
 */
#pragma once

#include "base/str.h"

/* A shorter text, such as key-17, never has the shape of a key. */
#define RF_SHORTEST_KEY_BYTES 12

/* A fingerprint is a hash that replaces a secret name: this prefix and 16 hexadecimal digits. */
#define RF_FINGERPRINT_PREFIX "fp-"
#define RF_FINGERPRINT_BYTES 19

/*
 * Whether the text is or holds a key: one with a vendor's prefix, a UUID, a long hexadecimal number, or a stretch of
 * characters that is far likelier to be random than to be words. A fingerprint is no key.
 */
bool rf_has_key_shape(struct rf_str text);
/* Like rf_has_key_shape(), but needs less evidence. It is for short values of a field that is known to hold keys. */
bool rf_could_be_key(struct rf_str text);
/* Whether a word is a key, given the word before it: less evidence will do after `keys`, `token` or `webhooks`. */
bool rf_is_key_after(struct rf_str previous, struct rf_str word);
/* Whether the text begins as a vendor's keys or a JSON web token do. Such a text is never a mere id. */
bool rf_has_vendor_prefix(struct rf_str text);
/* The length of a key's prefix, such as `sk_live_` or `cus_`, which is not secret; 0 if it has none. */
size_t rf_key_prefix_bytes(struct rf_str key);

/*
 * The first word of the text that is a key; if there is none, the empty slice at the text's end. A path's
 * segments are words of their own.
 */
struct rf_str rf_find_key(struct rf_str text);
