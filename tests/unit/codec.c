/* Tests that encoded blocks decode to the same rows, and that damaged or forged blocks are refused or harmless. */
#include "store/codec/layout.h"

#include <xxhash.h>

/* A block of random rows, with its dictionaries and identity samples. */
typedef struct sample {
	struct rf_block *block;
	rf_names *names[RF_FIELD_COUNT];
	struct rf_identity_sample items[RF_BLOCK_ROWS];
	struct rf_identity_samples identity_samples;
} sample;

static void sample_free(sample *made)
{
	for (size_t field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(made->names[field]);
	g_free(made->block);
	g_free(made);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sample, sample_free)

static int64_t random_below(uint64_t *seed, int64_t bound)
{
	*seed = rf_mix(*seed, 0);
	return rf_below(*seed, bound);
}

static int64_t value_at(const struct rf_block *block, enum rf_field field, size_t row)
{
	const void *column = block->column[field];
	switch (rf_field_bytes(field)) {
	case 1:
		return column ? ((const uint8_t *)column)[row] : 0;
	case 2:
		return column ? ((const uint16_t *)column)[row] : 0;
	case 4:
		return column ? ((const uint32_t *)column)[row] : 0;
	default:
		return column ? ((const int64_t *)column)[row] : RF_ABSENT;
	}
}

static void fill_names(sample *made, enum rf_field field, uint64_t *seed)
{
	int64_t variety = INT64_C(1) << random_below(seed, 16);
	for (size_t row = 0; row < made->block->count; row++) {
		int64_t pick = random_below(seed, variety);
		char text[32] = "";
		if (pick > 0 || field == RF_FIELD_CALLER)
			g_snprintf(text, sizeof(text), "é %d %d", field, (int)pick);
		((uint32_t *)made->block->column[field])[row] = rf_names_add(made->names[field], rf_str_of(text));
	}
}

static void fill_wide(int64_t *column, size_t count, bool is_arrival, uint64_t *seed)
{
	static const int64_t units[] = { 1, 1000, 1000000 };
	int64_t unit = units[random_below(seed, 3)],
		bound = MAX((INT64_C(1) << random_below(seed, is_arrival ? 58 : 63)) / unit, 1);
	for (size_t row = 0; row < count; row++) {
		column[row] = random_below(seed, bound) * unit;
		if (random_below(seed, 5) == 0)
			column[row] = is_arrival ? -column[row] : RF_ABSENT;
	}
}

static sample *sample_new(uint64_t seed, size_t count)
{
	sample *made = g_new0(sample, 1);
	rf_fields fields = (rf_fields)random_below(&seed, RF_ALL_FIELDS + 1) | RF_WITH(ARRIVAL) | RF_WITH(CALLER);
	fields &= ~(RF_WITH(EXCLUDED) | RF_WITH(RESOURCE));
	struct rf_block *block = made->block = rf_block_new(fields, count);
	block->count = count;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		made->names[field] = rf_names_new();
		if (block->column[field] && rf_field_is_named(field))
			fill_names(made, field, &seed);
		else if (block->column[field] && rf_field_bytes(field) == sizeof(int64_t))
			fill_wide(block->column[field], count, field == RF_FIELD_ARRIVAL, &seed);
	}
	made->identity_samples.items = made->items;
	for (size_t row = 0; row < count; row++) {
		if (block->logged)
			block->logged[row] = (uint8_t)random_below(&seed, RF_LOGGED_DRY_REFUSED + 1);
		if (block->status)
			block->status[row] = (uint16_t)random_below(&seed, 600);
		if (block->signature)
			block->signature[row] = (uint8_t)random_below(&seed, UINT8_MAX + 1);
		if (block->mesh)
			block->mesh[row] = (uint32_t)random_below(&seed, INT64_C(1) << 32);
		if (block->query_hash)
			block->query_hash[row] = (uint32_t)random_below(&seed, INT64_C(1) << 32);
		if (block->call_hash)
			block->call_hash[row] = (uint32_t)rf_mix(0, (uint64_t)random_below(&seed, 300));
		if (random_below(&seed, 3) == 0)
			made->items[made->identity_samples.count++] =
				(struct rf_identity_sample){ (uint16_t)row, (uint16_t)seed, (uint16_t)(seed >> 16),
							     (uint16_t)(count % 2 * (seed >> 32)), row % 2 };
	}
	return made;
}

static void assert_same_row(const sample *made, size_t row, const struct rf_decoded *decoded, size_t decoded_row,
			    rf_fields fields)
{
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		int64_t sent = value_at(made->block, field, row), got = value_at(&decoded->block, field, decoded_row);
		if (!(fields & RF_FIELD_BIT(field)))
			g_assert_null(decoded->block.column[field]);
		else if (!rf_field_is_named(field))
			g_assert_cmpint(got, ==, sent);
		else
			g_assert_cmpstr(decoded->block.column[field] ? decoded->names[field].texts[got].ptr : "", ==,
					made->block->column[field] ? rf_names_text(made->names[field], (uint32_t)sent)
								   : "");
	}
}

static void assert_same(const sample *made, const struct rf_decoded *decoded, rf_fields fields, struct rf_span span)
{
	g_autoptr(GHashTable) callers = g_hash_table_new(NULL, NULL);
	const struct rf_identity_sample *sent = made->items, *sent_end = sent + made->identity_samples.count;
	size_t kept = 0, identity_samples = 0;
	for (size_t row = 0; row < made->block->count; row++) {
		if (made->block->arrival_us[row] < span.begin_us || made->block->arrival_us[row] >= span.end_us)
			continue;
		assert_same_row(made, row, decoded, kept, fields);
		g_hash_table_add(callers,
				 (void *)rf_names_text(made->names[RF_FIELD_CALLER], made->block->callers[row]));
		while (sent < sent_end && sent->row < row)
			sent++;
		if (sent < sent_end && sent->row == row) {
			const struct rf_identity_sample *got = &decoded->identity_samples.items[identity_samples++];
			g_assert_true(got->row == kept && got->address == sent->address && got->agent == sent->agent &&
				      got->user == sent->user && got->private_caller == sent->private_caller);
		}
		kept++;
	}
	g_assert_cmpuint(decoded->block.count, ==, kept);
	g_assert_cmpuint(decoded->identity_samples.count, ==, identity_samples);
	g_assert_cmpuint(decoded->names[RF_FIELD_CALLER].count, ==, g_hash_table_size(callers));
}

static void test_round_trip(void)
{
	static const size_t counts[] = { RF_BLOCK_ROWS, 1024, 1, 2, 3, 17, 255, 300 };
	g_autoptr(rf_encoder) encoder = rf_encoder_new();
	g_autoptr(rf_decoder) decoder = rf_decoder_new();
	for (uint64_t seed = 0; seed < 120; seed++) {
		g_autoptr(sample) made = sample_new(seed, counts[seed < 16 ? seed % 2 : 2 + seed % 6]);
		struct rf_str bytes = rf_encode(encoder, made->block, made->names, made->identity_samples);
		rf_fields wanted = seed % 3 ? RF_ALL_FIELDS : (rf_fields)rf_mix(seed, 1) & RF_ALL_FIELDS;
		struct rf_str head = { bytes.ptr, MIN(bytes.len, RF_ENCODED_HEAD_BYTES) };
		size_t needed = rf_encoded_bytes_needed(head, wanted);
		g_assert_cmpuint(needed, <=, bytes.len);

		const char *fault;
		g_assert_null(rf_decode(decoder, (struct rf_str){ bytes.ptr, needed - 1 }, wanted, &fault));
		struct rf_decoded *decoded = rf_decode(decoder, (struct rf_str){ bytes.ptr, needed }, wanted, &fault);
		g_assert_cmpstr(fault, ==, NULL);
		if (!decoded)
			continue;
		wanted |= RF_WITH(ARRIVAL) | RF_WITH(CALLER);
		assert_same(made, decoded, wanted, RF_ALL_TIME);
		struct rf_span span = { made->block->arrival_us[0], made->block->arrival_us[made->block->count / 2] };
		rf_decoded_keep_span(decoded, span);
		assert_same(made, decoded, wanted, span);
	}
}

static void test_every_flipped_byte_is_caught(void)
{
	g_autoptr(rf_encoder) encoder = rf_encoder_new();
	g_autoptr(rf_decoder) decoder = rf_decoder_new();
	g_autoptr(sample) made = sample_new(7, 40);
	struct rf_str bytes = rf_encode(encoder, made->block, made->names, made->identity_samples);
	g_autofree uint8_t *copy = g_memdup2(bytes.ptr, bytes.len);
	for (size_t at = 0; at < bytes.len; at++) {
		const char *fault;
		copy[at] ^= (uint8_t)(1 << at % 8);
		g_assert_null(rf_decode(decoder, (struct rf_str){ (char *)copy, bytes.len }, RF_ALL_FIELDS, &fault));
		copy[at] = (uint8_t)bytes.ptr[at];
	}
}

/* Makes the checksums agree with changed content, so that the checks behind them are reached. */
static void update_checksums(char *block, size_t size, size_t sections)
{
	struct rf_section_entry *entries = (struct rf_section_entry *)(block + sizeof(struct rf_block_head));
	size_t checked = (size_t)((char *)(entries + sections) - block), start = checked + sizeof(uint64_t);
	for (size_t index = 0; index < sections; index++) {
		size_t stored = GUINT32_FROM_LE(entries[index].stored_bytes);
		if (start + stored <= size)
			entries[index].checksum = GUINT64_TO_LE(XXH3_64bits(block + start, stored));
		start += stored;
	}
	uint64_t checksum = GUINT64_TO_LE(XXH3_64bits(block, checked));
	memcpy(block + checked, &checksum, sizeof(checksum));
}

static void assert_usable(const struct rf_decoded *decoded)
{
	for (size_t row = 0; row < decoded->block.count; row++) {
		g_assert_cmpint(value_at(&decoded->block, RF_FIELD_LOGGED, row), <=, RF_LOGGED_DRY_REFUSED);
		g_assert_cmpint(value_at(&decoded->block, RF_FIELD_COST, row), >=, RF_ABSENT);
		for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
			if (decoded->block.column[field] && rf_field_is_named(field))
				g_assert_cmpint(value_at(&decoded->block, field, row), <,
						(int64_t)decoded->names[field].count);
	}
	for (size_t index = 0; index < decoded->identity_samples.count; index++)
		g_assert_cmpuint(decoded->identity_samples.items[index].row, <, decoded->block.count);
}

static void test_forged_blocks_are_refused_or_usable(void)
{
	g_autoptr(rf_encoder) encoder = rf_encoder_new();
	g_autoptr(rf_decoder) decoder = rf_decoder_new();
	int refused = 0, accepted = 0;
	for (uint64_t round = 0, seed = 1; round < 20; round++) {
		g_autoptr(sample) made = sample_new(round, 12);
		struct rf_str bytes = rf_encode(encoder, made->block, made->names, made->identity_samples);
		size_t sections = GUINT16_FROM_LE(((const struct rf_block_head *)bytes.ptr)->sections);
		for (int forgery = 0; forgery < 200; forgery++) {
			g_autofree char *copy = g_memdup2(bytes.ptr, bytes.len);
			copy[random_below(&seed, (int64_t)bytes.len)] =
				(char)random_below(&seed, forgery % 2 ? 256 : 16);
			update_checksums(copy, bytes.len, sections);
			const char *fault;
			struct rf_decoded *decoded =
				rf_decode(decoder, (struct rf_str){ copy, bytes.len }, RF_ALL_FIELDS, &fault);
			*(decoded ? &accepted : &refused) += 1;
			if (decoded)
				assert_usable(decoded);
		}
	}
	g_assert_cmpint(refused, >, 500);
	g_assert_cmpint(accepted, >, 500);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	g_test_add_func("/codec/round-trip", test_round_trip);
	g_test_add_func("/codec/flipped-bytes", test_every_flipped_byte_is_caught);
	g_test_add_func("/codec/forged-blocks", test_forged_blocks_are_refused_or_usable);
	return g_test_run();
}
