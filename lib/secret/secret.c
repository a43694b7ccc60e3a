/* Decides which names are secrets, and derives their fingerprints, pseudonyms and shortened forms from SHA-256. */
#include "secret/secret.h"

#define SHOWN_CHARACTERS 4
#define SHOWN_HASH_DIGITS 10
#define LONGEST_LISTED_BYTES 1024
#define SHA256_BYTES 32

static bool has_scheme(struct rf_str value, struct rf_str scheme)
{
	return value.len > scheme.len && g_ascii_strncasecmp(value.ptr, scheme.ptr, scheme.len) == 0;
}

/*
 * The name in Unicode NFC, so that both spellings of an accent get one fingerprint. NULL if it is ASCII or not UTF-8.
 */
static char *normalized_name(struct rf_str name)
{
	for (size_t i = 0; i < name.len; i++)
		if (name.ptr[i] & 0x80)
			return g_utf8_validate_len(name.ptr, name.len, NULL)
				       ? g_utf8_normalize(name.ptr, (gssize)name.len, G_NORMALIZE_NFC)
				       : NULL;
	return NULL;
}

struct rf_str rf_without_bearer(struct rf_str name)
{
	const struct rf_str bearer = RF_STR("Bearer ");
	return has_scheme(name, bearer) ? rf_str_between(name.ptr + bearer.len, name.ptr + name.len) : name;
}

struct rf_words rf_fingerprint(struct rf_str name)
{
	if (name.len == RF_FINGERPRINT_BYTES && rf_str_starts(name, RF_STR(RF_FINGERPRINT_PREFIX)))
		return rf_words_printf("%.*s", RF_FINGERPRINT_BYTES, name.ptr);
	name = rf_without_bearer(name);
	g_autofree char *normal = normalized_name(name);
	name = normal ? rf_str_of(normal) : name;
	g_autofree char *digits = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)name.ptr, name.len);
	struct rf_words fingerprint = { RF_FINGERPRINT_PREFIX };
	memcpy(fingerprint.text + 3, digits, RF_FINGERPRINT_BYTES - 3);
	return fingerprint;
}

bool rf_has_credential_form(struct rf_str value)
{
	/* "Basic plan" is a tier's name. A Basic credential is longer, is padded base64, and has no second space. */
	return has_scheme(value, RF_STR("Bearer ")) ||
	       (value.len >= 14 && has_scheme(value, RF_STR("Basic ")) && value.len % 4 == 2 &&
		!memchr(value.ptr + 6, ' ', value.len - 6)) ||
	       (value.len > 32 && rf_str_starts(value, RF_STR("eyJ")));
}

bool rf_is_key_field(const char *field_name)
{
	g_autofree char *name = g_ascii_strdown(field_name, -1);
	bool keyed = strstr(name, "key") || strstr(name, "token") || strstr(name, "secret") || strstr(name, "cookie");
	return keyed && !g_str_has_suffix(name, "id") && !g_str_has_suffix(name, "hash") &&
	       !g_str_has_suffix(name, "alias");
}

static bool is_address_or_network(struct rf_str name)
{
	const char *slash = memchr(name.ptr, '/', name.len);
	size_t host_bytes = slash ? (size_t)(slash - name.ptr) : name.len;
	g_autofree char *host = g_strndup(name.ptr, host_bytes);
	return name.len - host_bytes <= strlen("/128") && g_hostname_is_ip_address(host);
}

static bool is_email_address(struct rf_str name)
{
	const char *at = memchr(name.ptr, '@', name.len);
	return at && at > name.ptr && memchr(at, '.', (size_t)(name.ptr + name.len - at));
}

static bool is_fingerprint(struct rf_str name)
{
	return name.len == RF_FINGERPRINT_BYTES && rf_str_starts(name, RF_STR(RF_FINGERPRINT_PREFIX));
}

bool rf_is_secret(struct rf_str name, bool from_key_field)
{
	if (is_fingerprint(name))
		return false;
	bool by_field = from_key_field && !is_email_address(name) &&
			(name.len >= RF_SHORTEST_KEY_BYTES || rf_could_be_key(name));
	return (by_field || rf_is_credential(name) || rf_has_key_shape(name)) && !is_address_or_network(name);
}

static void append_shortened(GString *out, struct rf_str key)
{
	g_autofree char *name = g_utf8_make_valid(key.ptr, (gssize)key.len);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
	glong shown = MIN(g_utf8_strlen(name, -1) / 4, SHOWN_CHARACTERS);
	g_string_append_len(out, name, g_utf8_offset_to_pointer(name, shown) - name);
	g_string_append_printf(out, "…%.*s", SHOWN_HASH_DIGITS, hash);
}

const char *rf_shortened_digits(const char *name)
{
	size_t bytes = strlen(name);
	if (bytes < strlen("…") + SHOWN_HASH_DIGITS)
		return NULL;
	const char *hash = name + bytes - SHOWN_HASH_DIGITS;
	bool has_mark = g_str_has_prefix(hash - strlen("…"), "…") || g_str_has_prefix(hash - strlen("..."), "...");
	return has_mark && strspn(hash, "0123456789abcdef") == SHOWN_HASH_DIGITS ? hash : NULL;
}

static char character_of_same_class(char original, unsigned random)
{
	static const char *const classes[] = { G_CSET_DIGITS, "abcdef", "ABCDEF", "ghijklmnopqrstuvwxyz",
					       "GHIJKLMNOPQRSTUVWXYZ" };
	for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
		if (strchr(classes[i], original))
			return classes[i][random % strlen(classes[i])];
	return original;
}

void rf_append_pseudonym(GString *out, struct rf_str key)
{
	size_t prefix_bytes = rf_key_prefix_bytes(key);
	g_string_append_len(out, key.ptr, (gssize)prefix_bytes);
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 random[SHA256_BYTES] = { 0 };
	for (size_t i = 0; prefix_bytes + i < key.len; i++) {
		/* The key goes into every round, so that no round follows from the one before. */
		if (i % SHA256_BYTES == 0) {
			g_checksum_reset(checksum);
			g_checksum_update(checksum, random, i ? SHA256_BYTES : 0);
			g_checksum_update(checksum, (const guchar *)key.ptr, (gssize)key.len);
			g_checksum_get_digest(checksum, random, &(gsize){ SHA256_BYTES });
		}
		g_string_append_c(out, character_of_same_class(key.ptr[prefix_bytes + i], random[i % SHA256_BYTES]));
	}
}

rf_secrets *rf_secrets_new(void)
{
	rf_secrets *secrets = g_new0(rf_secrets, 1);
	secrets->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return secrets;
}

void rf_secrets_free(rf_secrets *secrets)
{
	g_hash_table_unref(secrets->listed);
	g_free(secrets);
}

void rf_secrets_add_name(rf_secrets *secrets, struct rf_str name, bool from_key_field)
{
	if (name.len < RF_SHORTEST_SECRET_BYTES || name.len > LONGEST_LISTED_BYTES)
		return;
	char *copy = g_strndup(name.ptr, name.len);
	from_key_field |= g_hash_table_lookup(secrets->listed, copy) != NULL;
	g_hash_table_insert(secrets->listed, copy, GINT_TO_POINTER(from_key_field));
	secrets->longest_listed_bytes = MAX(secrets->longest_listed_bytes, name.len);
}

static bool is_secret_name(const rf_secrets *secrets, const char *name)
{
	struct rf_str text = rf_str_of(name);
	if (secrets->callers_are_keys || g_hash_table_lookup(secrets->listed, name))
		return rf_is_secret(text, true);
	return rf_is_secret(text, false) ||
	       (secrets->is_token && rf_is_secret(text, true) && secrets->is_token(secrets->context, name));
}

void rf_append_shareable_name(GString *out, struct rf_str name, const rf_secrets *secrets)
{
	g_autofree char *copy = g_strndup(name.ptr, name.len);
	if (is_secret_name(secrets, copy))
		append_shortened(out, name);
	else
		g_string_append_len(out, name.ptr, (gssize)name.len);
}

/* The length of the longest listed secret that begins the text and is not followed by a letter or digit; else 0. */
static size_t listed_secret_bytes(struct rf_str text, const rf_secrets *secrets)
{
	size_t most_bytes = 0;
	while (most_bytes < MIN(text.len, secrets->longest_listed_bytes) && !g_ascii_isspace(text.ptr[most_bytes]))
		most_bytes++;
	char name[LONGEST_LISTED_BYTES + 1];
	memcpy(name, text.ptr, most_bytes);
	for (size_t bytes = most_bytes; bytes >= RF_SHORTEST_SECRET_BYTES; bytes--) {
		name[bytes] = '\0';
		if ((bytes == text.len || !g_ascii_isalnum(text.ptr[bytes])) &&
		    g_hash_table_contains(secrets->listed, name) && is_secret_name(secrets, name))
			return bytes;
	}
	return 0;
}

/* The first listed secret in the text. If there is none, the empty slice at the text's end. */
static struct rf_str find_listed_secret(struct rf_str text, const rf_secrets *secrets)
{
	const char *end = text.ptr + text.len;
	for (const char *at = text.ptr; secrets->longest_listed_bytes && end - at >= RF_SHORTEST_SECRET_BYTES; at++) {
		bool may_begin = at == text.ptr || !g_ascii_isalnum(at[-1]);
		size_t bytes = may_begin ? listed_secret_bytes(rf_str_between(at, end), secrets) : 0;
		if (bytes)
			return (struct rf_str){ at, bytes };
	}
	return (struct rf_str){ end, 0 };
}

bool rf_has_listed_secret(struct rf_str text, const rf_secrets *secrets)
{
	return secrets && find_listed_secret(text, secrets).len;
}

static void shorten_by_shape(GString *out, struct rf_str text)
{
	for (struct rf_str key; (key = rf_find_key(text)).len;) {
		g_string_append_len(out, text.ptr, key.ptr - text.ptr);
		append_shortened(out, key);
		text = rf_str_between(key.ptr + key.len, text.ptr + text.len);
	}
	g_string_append_len(out, text.ptr, (gssize)text.len);
}

char *rf_shareable_text(struct rf_str text, const rf_secrets *secrets)
{
	GString *out = g_string_sized_new(text.len);
	for (struct rf_str name; secrets && (name = find_listed_secret(text, secrets)).len;) {
		shorten_by_shape(out, rf_str_between(text.ptr, name.ptr));
		append_shortened(out, name);
		text = rf_str_between(name.ptr + name.len, text.ptr + text.len);
	}
	shorten_by_shape(out, text);
	return g_string_free(out, false);
}
