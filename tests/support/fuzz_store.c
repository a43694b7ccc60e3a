/* Fuzz targets for the two things that a store parses: encoded blocks of requests, and the JSON records of sources. */
#include "store/codec/layout.h"
#include "store/record.h"
#include "support/fuzz.h"

#include <xxhash.h>
#include <zstd.h>

struct __attribute__((packed)) plain_section {
	uint8_t number, width, scale, bytes;
};

static bool take(struct rf_str *bytes, void *into, size_t count)
{
	if (bytes->len < count)
		return false;
	memcpy(into, bytes->ptr, count);
	*bytes = (struct rf_str){ bytes->ptr + count, bytes->len - count };
	return true;
}

/* Compresses the fuzzer's sections and adds their checksums, which a fuzzer could not guess. */
static GString *encode_block(struct rf_str plain)
{
	struct rf_block_head head = { 0 };
	take(&plain, &head, sizeof(head));
	GString *block = g_string_new_len((const char *)&head, sizeof(head));
	g_autoptr(GString) sections = g_string_new(NULL);
	for (unsigned i = 0; i < MIN(GUINT16_FROM_LE(head.sections), RF_MOST_SECTIONS); i++) {
		struct plain_section section = { 0 };
		char raw[UINT8_MAX] = { 0 }, stored[ZSTD_COMPRESSBOUND(UINT8_MAX)];
		take(&plain, &section, sizeof(section));
		take(&plain, raw, section.bytes);
		size_t stored_bytes = ZSTD_compress(stored, sizeof(stored), raw, section.bytes, 1);
		struct rf_section_entry entry = { section.number,
						  section.width,
						  section.scale,
						  .stored_bytes = GUINT32_TO_LE(stored_bytes),
						  .raw_bytes = GUINT32_TO_LE(section.bytes),
						  .checksum = GUINT64_TO_LE(XXH3_64bits(stored, stored_bytes)) };
		g_string_append_len(block, (const char *)&entry, sizeof(entry));
		g_string_append_len(sections, stored, (gssize)stored_bytes);
	}
	uint64_t checksum = GUINT64_TO_LE(XXH3_64bits(block->str, block->len));
	g_string_append_len(block, (const char *)&checksum, sizeof(checksum));
	return g_string_append_len(block, sections->str, (gssize)sections->len);
}

static void expect_valid(const struct rf_decoded *decoded)
{
	const struct rf_block *block = &decoded->block;
	for (size_t row = 0; row < block->count; row++) {
		g_assert(ABS(block->arrival_us[row]) <= RF_ARRIVAL_BOUND_US);
		g_assert(!block->logged || block->logged[row] <= RF_LOGGED_DRY_REFUSED);
		g_assert(!block->duration_us || block->duration_us[row] >= RF_ABSENT);
		g_assert(!block->cost || block->cost[row] >= RF_ABSENT);
		RF_EACH_FIELD (field, rf_block_fields(block))
			g_assert(!rf_field_is_named(field) ||
				 ((const uint32_t *)block->column[field])[row] < decoded->names[field].count);
	}
	for (size_t i = 0; i < decoded->identity_samples.count; i++)
		g_assert(decoded->identity_samples.items[i].row < block->count);
}

/* The input is a block's head, and then each section as a struct plain_section and its bytes. */
bool fuzz_block(struct rf_str bytes)
{
	g_autoptr(rf_decoder) decoder = rf_decoder_new();
	const char *fault = NULL;
	g_assert(rf_decode(decoder, bytes, RF_ALL_FIELDS, &fault) || fault);
	g_autoptr(GString) block = encode_block(bytes);
	struct rf_decoded *decoded =
		rf_decode(decoder, (struct rf_str){ block->str, block->len }, RF_ALL_FIELDS, &fault);
	g_assert(decoded || fault);
	if (!decoded)
		return false;
	expect_valid(decoded);
	rf_decoded_keep_span(decoded,
			     (struct rf_span){ decoded->block.arrival_us[decoded->block.count / 2], INT64_MAX });
	expect_valid(decoded);
	g_autoptr(rf_names) names = rf_names_new();
	rf_decoded_intern(decoded, RF_FIELD_CALLER, names);
	return true;
}

bool fuzz_record(struct rf_str bytes)
{
	g_autofree char *text = g_strndup(bytes.ptr, bytes.len);
	g_autoptr(rf_record) record = rf_record_read(text);
	if (!record)
		return false;
	g_autofree char *written = rf_record_write(record);
	g_autoptr(rf_record) read = rf_record_read(written);
	g_assert(read);
	g_autofree char *again = rf_record_write(read);
	g_assert_cmpstr(written, ==, again);

	g_autoptr(GError) error = NULL;
	g_autoptr(rf_log_settings) settings = rf_log_settings_new();
	g_assert(rf_log_settings_set(settings, "fields", "caller=user", NULL));
	g_assert(rf_log_settings_set(settings, "timezone", "+01:00", NULL));
	bool usable = rf_record_check_grown(record, read, "fuzzed.db", &error) &&
		      rf_record_check_settings(record, settings, "fuzzed.db", &error);
	fuzz_expect_cause(usable, error);
	return true;
}
