/*
 * Encodes a block column by column. Each column becomes small unsigned numbers, which are split into planes (all the
 * low bytes, then all the second bytes, and so on) and compressed with zstd.
 */
#include "store/codec/layout.h"

#include <xxhash.h>
#include <zstd.h>

#define ZSTD_LEVEL 1
#define OWN_FRAME_BYTES 1024 /* from this size, a plane is worth a zstd frame and entropy table of its own */
#define SLOT_COUNT (UINT16_MAX + 1)
#define LOOKAHEAD 24

/* An entry of a direct-mapped table of the ids that the column has used so far. */
struct slot {
	uint16_t high_id;
	uint16_t number; /* 1 + the id's index in used_ids; 0 if it has none */
};

struct rf_encoder {
	ZSTD_CCtx *zstd;
	GString *out, *sections, *raw;
	struct rf_section_entry entries[RF_MOST_SECTIONS];
	size_t section_count;
	uint64_t values[RF_BLOCK_ROWS];
	uint32_t used_ids[RF_BLOCK_ROWS];
	struct rf_str texts[RF_BLOCK_ROWS];
	struct slot slots[SLOT_COUNT]; /* by the low bits of an id */
};

rf_encoder *rf_encoder_new(void)
{
	rf_encoder *encoder = g_new0(rf_encoder, 1);
	encoder->zstd = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	/* In planes, short matches cost more time than they save room. */
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, 9);
	encoder->out = g_string_new(NULL);
	encoder->sections = g_string_new(NULL);
	encoder->raw = g_string_new(NULL);
	return encoder;
}

void rf_encoder_free(rf_encoder *encoder)
{
	if (!encoder)
		return;
	ZSTD_freeCCtx(encoder->zstd);
	g_string_free(encoder->out, true);
	g_string_free(encoder->sections, true);
	g_string_free(encoder->raw, true);
	g_free(encoder);
}

static void append_frame(rf_encoder *encoder, const char *bytes, size_t size)
{
	if (size == 0)
		return;
	GString *out = encoder->sections;
	size_t start = out->len, bound = ZSTD_compressBound(size);
	g_string_set_size(out, start + bound);
	size_t written = ZSTD_compress2(encoder->zstd, out->str + start, bound, bytes, size);
	g_assert(!ZSTD_isError(written));
	g_string_truncate(out, start + written);
}

static void append_section(rf_encoder *encoder, struct rf_section_entry entry, size_t count)
{
	const GString *raw = encoder->raw;
	size_t start = encoder->sections->len, done = 0;
	for (unsigned plane = 0; plane < entry.width && count >= OWN_FRAME_BYTES; plane++, done += count)
		append_frame(encoder, raw->str + done, count);
	append_frame(encoder, raw->str + done, raw->len - done);

	size_t stored = encoder->sections->len - start;
	entry.stored_bytes = GUINT32_TO_LE((uint32_t)stored);
	entry.raw_bytes = GUINT32_TO_LE((uint32_t)raw->len);
	entry.checksum = GUINT64_TO_LE(XXH3_64bits(encoder->sections->str + start, stored));
	encoder->entries[encoder->section_count++] = entry;
}

/* Starts `raw` with the values' low bytes, then their second bytes and so on. Returns how many planes they need. */
static uint8_t split_planes(rf_encoder *encoder, size_t count)
{
	const uint64_t *restrict values = encoder->values;
	uint64_t bits = 0;
	for (size_t row = 0; row < count; row++)
		bits |= values[row];
	size_t width = bits ? (size_t)(71 - __builtin_clzll(bits)) / 8 : 0;

	g_string_set_size(encoder->raw, width * count);
	for (size_t plane = 0; plane < width; plane++) {
		uint8_t *restrict bytes = (uint8_t *)encoder->raw->str + plane * count;
		for (size_t row = 0; row < count; row++)
			bytes[row] = (uint8_t)(values[row] >> (8 * plane));
	}
	return (uint8_t)width;
}

static inline bool divide_all(int64_t *values, size_t count, int64_t divisor)
{
	for (size_t row = 0; row < count; row++)
		if (values[row] % divisor != 0)
			return false;
	for (size_t row = 0; row < count; row++)
		values[row] /= divisor;
	return true;
}

/* Most logs count in seconds or milliseconds. Divides the values by that unit, and returns its power of ten. */
static uint8_t scale_down(int64_t *values, size_t count)
{
	if (divide_all(values, count, RF_SECOND_US))
		return 6;
	return divide_all(values, count, RF_MS_US) ? 3 : 0;
}

/* Arrivals become zigzag-encoded differences from the previous row. Returns their scale. */
static uint8_t arrivals_to_values(uint64_t *values, const int64_t *arrival_us, size_t count)
{
	int64_t *steps = (int64_t *)values;
	steps[0] = 0;
	for (size_t row = 1; row < count; row++)
		steps[row] = arrival_us[row] - arrival_us[row - 1];
	uint8_t scale = scale_down(steps, count);
	for (size_t row = 0; row < count; row++)
		values[row] = (values[row] << 1) ^ (0 - (values[row] >> 63));
	return scale;
}

/* An absent amount becomes 0, and any other one more than its scaled value. Returns the scale. */
static uint8_t amounts_to_values(uint64_t *values, const int64_t *amounts, size_t count, enum rf_field field)
{
	for (size_t row = 0; row < count; row++)
		values[row] = (uint64_t)MAX(amounts[row], 0);
	uint8_t scale = scale_down((int64_t *)values, count);
	if (scale == 6 && rf_field_is_amount(field)) /* tokens count in whole trillions */
		scale += scale_down((int64_t *)values, count);
	for (size_t row = 0; row < count; row++)
		values[row] += amounts[row] != RF_ABSENT;
	return scale;
}

static void statuses_to_values(uint64_t *values, const uint16_t *statuses, size_t count)
{
	for (size_t row = 0; row < count; row++)
		values[row] = statuses[row];
}

/* A column of bytes is its own plane. */
static void encode_bytes(rf_encoder *encoder, struct rf_section_kind kind, const struct rf_block *block)
{
	if (!rf_block_has_value(block, kind.field))
		return;
	g_string_append_len(g_string_truncate(encoder->raw, 0), block->column[kind.field], (gssize)block->count);
	append_section(encoder, (struct rf_section_entry){ .number = kind.number, .width = 1 }, block->count);
}

/*
 * Starts `raw` with the planes of a column of ids, lists the ids in `used_ids`, and returns their number. An id's first
 * use is written as 0, so a column of unique names costs only its text. An id whose slot was taken by another is listed
 * again.
 */
static size_t ids_to_planes(rf_encoder *encoder, const uint32_t *ids, size_t count, uint8_t *width)
{
	uint8_t *low = (uint8_t *)g_string_set_size(encoder->raw, 2 * count)->str, *high = low + count;
	struct slot *slots = encoder->slots;
	uint32_t used = 0;
	for (size_t row = 0; row < count; row++) {
		if (row + LOOKAHEAD < count)
			__builtin_prefetch(&slots[ids[row + LOOKAHEAD] % SLOT_COUNT]);
		uint32_t id = ids[row];
		struct slot *slot = &slots[id % SLOT_COUNT];
		uint32_t value = slot->number;
		if (value == 0 || slot->high_id != id / SLOT_COUNT) {
			encoder->used_ids[used++] = id;
			*slot = (struct slot){ (uint16_t)(id / SLOT_COUNT), (uint16_t)used };
			value = 0;
		}
		low[row] = (uint8_t)value;
		high[row] = (uint8_t)(value >> 8);
	}
	for (size_t index = 0; index < used; index++)
		slots[encoder->used_ids[index] % SLOT_COUNT].number = 0;
	*width = used > UINT8_MAX ? 2 : 1;
	g_string_truncate(encoder->raw, *width * count);
	return used;
}

static bool encode_names(rf_encoder *encoder, uint8_t number, const uint32_t *ids, size_t count, const rf_names *names)
{
	struct rf_section_entry entry = { .number = number };
	size_t used = ids_to_planes(encoder, ids, count, &entry.width);
	rf_names_texts(names, encoder->used_ids, used, encoder->texts);
	if (used == 1 && encoder->texts[0].len == 0)
		return true;

	size_t start = encoder->raw->len, size = start;
	for (size_t name = 0; name < used; name++)
		size += encoder->texts[name].len + 1;
	if (size > RF_SECTION_MOST_BYTES)
		return false;
	char *next = g_string_set_size(encoder->raw, size)->str + start;
	for (size_t name = 0; name < used; name++)
		next = mempcpy(next, encoder->texts[name].ptr, encoder->texts[name].len + 1);
	append_section(encoder, entry, count);
	return true;
}

static void encode_hashes(rf_encoder *encoder, uint8_t number, const uint32_t *hashes, size_t count)
{
	struct rf_section_entry entry = { .number = number };
	size_t used = ids_to_planes(encoder, hashes, count, &entry.width);
	if (used == 1 && hashes[0] == 0)
		return;
	for (size_t index = 0; index < used; index++)
		encoder->used_ids[index] = GUINT32_TO_LE(encoder->used_ids[index]);
	g_string_append_len(encoder->raw, (const char *)encoder->used_ids, (gssize)(used * sizeof(uint32_t)));
	append_section(encoder, entry, count);
}

static void encode_numbers(rf_encoder *encoder, struct rf_section_kind kind, const void *column, size_t count)
{
	struct rf_section_entry entry = { .number = kind.number };
	if (kind.field == RF_FIELD_ARRIVAL)
		entry.scale = arrivals_to_values(encoder->values, column, count);
	else if (rf_field_bytes(kind.field) == sizeof(int64_t))
		entry.scale = amounts_to_values(encoder->values, column, count, kind.field);
	else
		statuses_to_values(encoder->values, column, count);
	entry.width = split_planes(encoder, count);
	if (entry.width > 0 || kind.field == RF_FIELD_ARRIVAL)
		append_section(encoder, entry, count);
}

static void encode_identity_samples(rf_encoder *encoder, struct rf_identity_samples identity_samples)
{
	for (size_t index = 0; index < identity_samples.count; index++) {
		const struct rf_identity_sample *identity_sample = &identity_samples.items[index];
		uint64_t row =
			identity_sample->row | (identity_sample->private_caller ? RF_IDENTITY_SAMPLE_PRIVATE_BIT : 0u);
		encoder->values[index] = row | (uint64_t)identity_sample->address << 16 |
					 (uint64_t)identity_sample->agent << 32 | (uint64_t)identity_sample->user << 48;
	}
	struct rf_section_entry entry = { .number = RF_IDENTITY_SAMPLE_SECTION, .width = sizeof(uint64_t) };
	/* The decoder counts the samples from the section's size, so every plane is written, zeros or not. */
	size_t filled = split_planes(encoder, identity_samples.count) * identity_samples.count;
	g_string_set_size(encoder->raw, entry.width * identity_samples.count);
	memset(encoder->raw->str + filled, 0, encoder->raw->len - filled);
	append_section(encoder, entry, identity_samples.count);
}

static struct rf_str assemble(rf_encoder *encoder, const struct rf_block *block)
{
	struct rf_block_head head = {
		.version = RF_BLOCK_VERSION,
		.rows = GUINT16_TO_LE((uint16_t)block->count),
		.sections = GUINT16_TO_LE((uint16_t)encoder->section_count),
		.first_row_us = GINT64_TO_LE(block->arrival_us[0]),
	};
	memcpy(head.magic, RF_BLOCK_MAGIC, sizeof(head.magic));

	GString *out = g_string_truncate(encoder->out, 0);
	g_string_append_len(out, (const char *)&head, sizeof(head));
	g_string_append_len(out, (const char *)encoder->entries,
			    (gssize)(encoder->section_count * sizeof(*encoder->entries)));
	uint64_t checksum = GUINT64_TO_LE(XXH3_64bits(out->str, out->len));
	g_string_append_len(out, (const char *)&checksum, sizeof(checksum));
	g_string_append_len(out, encoder->sections->str, (gssize)encoder->sections->len);
	return (struct rf_str){ out->str, out->len };
}

struct rf_str rf_encode(rf_encoder *encoder, const struct rf_block *block, rf_names *const *names,
			struct rf_identity_samples identity_samples)
{
	g_assert(block->count > 0 && block->count <= RF_BLOCK_ROWS && identity_samples.count <= block->count);
	g_assert(block->arrival_us && block->callers);
	g_string_truncate(encoder->sections, 0);
	encoder->section_count = 0;

	if (identity_samples.count > 0)
		encode_identity_samples(encoder, identity_samples);
	for (size_t index = 0; index < G_N_ELEMENTS(rf_section_kinds); index++) {
		struct rf_section_kind kind = rf_section_kinds[index];
		const void *column = block->column[kind.field];
		if (!column)
			continue;
		if (rf_field_is_hash(kind.field))
			encode_hashes(encoder, kind.number, column, block->count);
		else if (rf_field_bytes(kind.field) == 1)
			encode_bytes(encoder, kind, block);
		else if (!rf_field_is_named(kind.field))
			encode_numbers(encoder, kind, column, block->count);
		else if (!encode_names(encoder, kind.number, column, block->count, names[kind.field]))
			return (struct rf_str){ 0 };
	}
	return assemble(encoder, block);
}
