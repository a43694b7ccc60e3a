/* Writes and reads messages, and rejects those that are damaged or belong to another job or version. */
#include "shard/message.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#define VERSION_TAG "ratefit " PACKAGE_VERSION

struct head {
	char version[32];
	uint64_t fingerprint, type_hash, body_bytes, body_checksum;
	uint64_t head_checksum; /* of the members above; it also fails on a machine of the other byte order */
};

static uint64_t head_checksum(const struct head *head)
{
	return XXH3_64bits(head, offsetof(struct head, head_checksum));
}

static uint64_t hash_of_type(const char *type)
{
	return XXH3_64bits(type, strlen(type));
}

uint64_t rf_message_checksum(GVariant *body)
{
	g_autoptr(GVariant) held = g_variant_ref_sink(body);
	return XXH3_64bits(g_variant_get_data(held), g_variant_get_size(held));
}

size_t rf_message_bytes(GVariant *body)
{
	return sizeof(struct head) + g_variant_get_size(body);
}

void rf_message_write(FILE *stream, uint64_t fingerprint, GVariant *body)
{
	g_autoptr(GVariant) held = g_variant_ref_sink(body);
	struct head head = { VERSION_TAG, fingerprint, hash_of_type(g_variant_get_type_string(held)),
			     g_variant_get_size(held), rf_message_checksum(held) };
	head.head_checksum = head_checksum(&head);
	(void)fwrite(&head, sizeof(head), 1, stream);
	(void)fwrite(g_variant_get_data(held), 1, head.body_bytes, stream);
}

static const char *fault_of(const struct head *head, const char *type, uint64_t fingerprint)
{
	if (head->head_checksum != head_checksum(head))
		return "this is damaged, or was not written by a shard command";
	if (strncmp(head->version, VERSION_TAG, sizeof(head->version)) != 0)
		return "another version wrote this, and this is " VERSION_TAG
		       " (put the same program on every machine)";
	if (head->type_hash != hash_of_type(type) ||
	    (fingerprint != RF_ANY_FINGERPRINT && head->fingerprint != fingerprint))
		return "its fingerprint differs: it belongs to another command, policy, input or step";
	return NULL;
}

static GVariant *read_body(FILE *stream, const struct head *head, const char *type)
{
	g_autofree void *data = g_try_malloc(MAX(head->body_bytes, 1));
	if (!data || fread(data, 1, head->body_bytes, stream) != head->body_bytes ||
	    XXH3_64bits(data, head->body_bytes) != head->body_checksum)
		return NULL;
	g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&data), head->body_bytes);
	return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), bytes, false));
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

bool rf_messages_read(const char *path, const char *type, uint64_t fingerprint,
		      bool (*take)(void *context, GVariant *body, GError **error), void *context, GError **error)
{
	g_autoptr(FILE) stream = fopen(path, "rbe");
	if (!stream)
		return rf_fail_at(error, path, 0, "%s", g_strerror(errno));
	for (struct head head = { "" }; fread(&head, 1, sizeof(head), stream) > 0; head = (struct head){ "" }) {
		const char *fault = fault_of(&head, type, fingerprint);
		g_autoptr(GVariant) body = fault ? NULL : read_body(stream, &head, type);
		if (!body)
			return rf_fail_at(error, path, 0, "%s", fault ? fault : "this is damaged or cut short");
		if (!take(context, body, error))
			return false;
	}
	return !ferror(stream) || rf_fail_at(error, path, 0, "%s", g_strerror(errno));
}

GVariant *rf_array_variant(const char *element_type, const void *elements, size_t count, size_t element_bytes)
{
	return g_variant_new_fixed_array(G_VARIANT_TYPE(element_type), elements, count, element_bytes);
}

GVariant *rf_tally_variant(const struct rf_tally *tally)
{
	g_autoptr(GArray) entries = rf_tally_entries(tally);
	return rf_array_variant("(xx)", entries->data, entries->len, sizeof(struct rf_tally_entry));
}

void rf_tally_add_variant(struct rf_tally *tally, GVariant *entries)
{
	size_t count;
	const struct rf_tally_entry *entry = g_variant_get_fixed_array(entries, &count, sizeof(*entry));
	for (size_t i = 0; i < count; i++)
		rf_tally_add(tally, entry[i].key, entry[i].sum);
}
