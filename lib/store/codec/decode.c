/*
 * Decodes a block that encode.c wrote. The bytes are not trusted: checksums catch damage, and every size, index and
 * value is checked besides.
 */
#include "store/codec/layout.h"

#include <xxhash.h>
#include <zstd.h>

#define ALWAYS_WANTED (RF_WITH(ARRIVAL) | RF_WITH(CALLER))

static const char cut_short[] = "it is cut short";
static const char bad_checksum[] = "its checksum does not match";
static const char malformed[] = "it is malformed";

/* A column's memory, made when the column is first met. */
struct column_buffers {
	void *values;
	struct rf_str *texts;
	char *raw;
	size_t raw_capacity;
};

struct rf_decoder {
	ZSTD_DCtx *zstd;
	struct rf_decoded decoded;
	struct column_buffers buffers[RF_FIELD_COUNT + 1]; /* the last is for the identity samples */
	uint64_t values[RF_BLOCK_ROWS];
	struct rf_identity_sample identity_samples[RF_BLOCK_ROWS];
};

/* A block's head and entries, in this machine's byte order. */
struct directory {
	struct rf_block_head head;
	struct rf_section_entry entries[RF_MOST_SECTIONS];
	size_t bytes;
};

rf_decoder *rf_decoder_new(void)
{
	rf_decoder *decoder = g_new0(rf_decoder, 1);
	decoder->zstd = ZSTD_createDCtx();
	return decoder;
}

void rf_decoder_free(rf_decoder *decoder)
{
	if (!decoder)
		return;
	for (size_t index = 0; index < G_N_ELEMENTS(decoder->buffers); index++) {
		g_free(decoder->buffers[index].values);
		g_free(decoder->buffers[index].texts);
		g_free(decoder->buffers[index].raw);
	}
	ZSTD_freeDCtx(decoder->zstd);
	g_free(decoder);
}

/* Like the other functions here that return a string, it returns what is wrong with the block, or NULL. */
static const char *read_directory(struct rf_str bytes, struct directory *directory)
{
	struct rf_block_head *head = &directory->head;
	if (bytes.len < sizeof(*head))
		return cut_short;
	memcpy(head, bytes.ptr, sizeof(*head));
	if (memcmp(head->magic, RF_BLOCK_MAGIC, sizeof(head->magic)) != 0)
		return "it does not begin as a block does";
	if (head->version != RF_BLOCK_VERSION)
		return "its format is not one that this ratefit knows";
	head->rows = GUINT16_FROM_LE(head->rows);
	head->sections = GUINT16_FROM_LE(head->sections);
	head->first_row_us = GINT64_FROM_LE(head->first_row_us);
	if (head->rows == 0 || head->rows > RF_BLOCK_ROWS || head->sections > RF_MOST_SECTIONS)
		return malformed;

	uint64_t checksum;
	size_t checked_bytes = sizeof(*head) + head->sections * sizeof(*directory->entries);
	directory->bytes = checked_bytes + sizeof(checksum);
	if (bytes.len < directory->bytes)
		return cut_short;
	memcpy(&checksum, bytes.ptr + checked_bytes, sizeof(checksum));
	if (GUINT64_FROM_LE(checksum) != XXH3_64bits(bytes.ptr, checked_bytes))
		return bad_checksum;

	memcpy(directory->entries, bytes.ptr + sizeof(*head), checked_bytes - sizeof(*head));
	for (struct rf_section_entry *entry = directory->entries; entry < directory->entries + head->sections;
	     entry++) {
		entry->stored_bytes = GUINT32_FROM_LE(entry->stored_bytes);
		entry->raw_bytes = GUINT32_FROM_LE(entry->raw_bytes);
		entry->checksum = GUINT64_FROM_LE(entry->checksum);
		if (entry->width > sizeof(uint64_t) || entry->scale > RF_MOST_SCALE || entry->reserved != 0 ||
		    entry->raw_bytes > RF_SECTION_MOST_BYTES)
			return malformed;
	}
	return NULL;
}

/* Returns RF_FIELD_COUNT for the identity samples, and for a column that a later ratefit added. */
static enum rf_field field_of(const struct rf_section_entry *entry)
{
	for (size_t index = 0; index < G_N_ELEMENTS(rf_section_kinds); index++)
		if (rf_section_kinds[index].number == entry->number)
			return rf_section_kinds[index].field;
	return RF_FIELD_COUNT;
}

static bool is_wanted(const struct rf_section_entry *entry, rf_fields wanted)
{
	return entry->number == RF_IDENTITY_SAMPLE_SECTION ||
	       ((wanted | ALWAYS_WANTED) & RF_ALL_FIELDS & RF_FIELD_BIT(field_of(entry)));
}

size_t rf_encoded_bytes_needed(struct rf_str head, rf_fields wanted)
{
	struct directory directory;
	if (read_directory(head, &directory))
		return head.len;
	size_t end = directory.bytes, needed = end;
	for (size_t index = 0; index < directory.head.sections; index++) {
		end += directory.entries[index].stored_bytes;
		if (is_wanted(&directory.entries[index], wanted))
			needed = end;
	}
	return needed;
}

static const char *decompress(rf_decoder *decoder, const struct rf_section_entry *entry, const char *stored,
			      struct column_buffers *buffer)
{
	if (XXH3_64bits(stored, entry->stored_bytes) != entry->checksum)
		return bad_checksum;
	if (buffer->raw_capacity <= entry->raw_bytes) {
		g_free(buffer->raw);
		buffer->raw_capacity = (size_t)entry->raw_bytes + entry->raw_bytes / 4 + 1;
		buffer->raw = g_malloc(buffer->raw_capacity);
	}
	size_t size = ZSTD_decompressDCtx(decoder->zstd, buffer->raw, entry->raw_bytes, stored, entry->stored_bytes);
	return size == entry->raw_bytes ? NULL : malformed;
}

/* Plane N holds byte N of every value. */
static void join_planes(uint64_t *restrict values, const char *raw, size_t width, size_t count)
{
	if (width == 0)
		memset(values, 0, count * sizeof(*values));
	for (size_t row = 0; width > 0 && row < count; row++)
		values[row] = (uint8_t)raw[row];
	for (size_t plane = 1; plane < width; plane++) {
		const uint8_t *restrict bytes = (const uint8_t *)raw + plane * count;
		for (size_t row = 0; row < count; row++)
			values[row] |= (uint64_t)bytes[row] << (8 * plane);
	}
}

static bool restore_arrivals(int64_t *arrival_us, const uint64_t *values, size_t count, int64_t first_us, uint64_t unit)
{
	uint64_t time = (uint64_t)first_us, shifted_bits = 0;
	for (size_t row = 0; row < count; row++) {
		time += ((values[row] >> 1) ^ (0 - (values[row] & 1))) * unit;
		arrival_us[row] = (int64_t)time;
		shifted_bits |= time + RF_ARRIVAL_BOUND_US;
	}
	return shifted_bits < 2 * RF_ARRIVAL_BOUND_US;
}

static bool restore_amounts(int64_t *amounts, const uint64_t *values, size_t count, uint64_t unit)
{
	uint64_t largest = 0;
	for (size_t row = 0; row < count; row++) {
		amounts[row] = values[row] ? (int64_t)((values[row] - 1) * unit) : RF_ABSENT;
		largest = MAX(largest, values[row]);
	}
	return largest <= INT64_MAX / unit + 1;
}

static bool restore_bytes(uint8_t *bytes, const uint64_t *values, size_t count, uint64_t most)
{
	uint64_t largest = 0;
	for (size_t row = 0; row < count; row++) {
		bytes[row] = (uint8_t)values[row];
		largest = MAX(largest, values[row]);
	}
	return largest <= most;
}

static void restore_statuses(uint16_t *status, const uint64_t *values, size_t count)
{
	for (size_t row = 0; row < count; row++)
		status[row] = (uint16_t)values[row];
}

static bool restore_numbers(rf_decoder *decoder, const struct directory *directory,
			    const struct rf_section_entry *entry, enum rf_field field)
{
	uint64_t unit = 1;
	for (unsigned power = 0; power < entry->scale; power++)
		unit *= 10;
	void *column = decoder->decoded.block.column[field];
	size_t count = directory->head.rows, value_bytes = rf_field_bytes(field);
	if (entry->raw_bytes != entry->width * count || entry->width > value_bytes)
		return false;
	if (field == RF_FIELD_ARRIVAL)
		return restore_arrivals(column, decoder->values, count, directory->head.first_row_us, unit);
	if (value_bytes == 1)
		return restore_bytes(column, decoder->values, count,
				     field == RF_FIELD_LOGGED ? RF_LOGGED_DRY_REFUSED : UINT8_MAX);
	if (value_bytes == sizeof(int64_t))
		return restore_amounts(column, decoder->values, count, unit);
	restore_statuses(column, decoder->values, count);
	return true;
}

/*
 * A value of 0 means the list's next unused entry, and N means entry N - 1. Returns the length of the list, or 0 if a
 * value refers to an entry before its first use.
 */
static size_t restore_indexes(uint32_t *indexes, const uint64_t *values, size_t count)
{
	uint64_t used = 0;
	bool runs_ahead = false;
	for (size_t row = 0; row < count; row++) {
		uint64_t is_new = values[row] == 0;
		runs_ahead |= values[row] > used;
		indexes[row] = (uint32_t)(values[row] - 1 + ((used + 1) & (0 - is_new)));
		used += is_new;
	}
	return runs_ahead ? 0 : used;
}

static bool restore_hashes(rf_decoder *decoder, enum rf_field field, struct rf_str list)
{
	uint32_t *hashes = decoder->decoded.block.column[field];
	size_t count = decoder->decoded.block.count, used = restore_indexes(hashes, decoder->values, count);
	if (used == 0 || list.len != used * sizeof(*hashes))
		return false;
	for (size_t row = 0; row < count; row++) {
		uint32_t hash;
		memcpy(&hash, list.ptr + hashes[row] * sizeof(hash), sizeof(hash));
		hashes[row] = GUINT32_FROM_LE(hash);
	}
	return true;
}

static bool restore_names(rf_decoder *decoder, enum rf_field field, struct rf_str text)
{
	size_t used =
		restore_indexes(decoder->decoded.block.column[field], decoder->values, decoder->decoded.block.count);
	struct column_buffers *buffer = &decoder->buffers[field];
	if (!buffer->texts)
		buffer->texts = g_new(struct rf_str, RF_BLOCK_ROWS);
	const char *next = text.ptr, *end = text.ptr + text.len;
	for (size_t name = 0; name < used; name++) {
		const char *nul = memchr(next, '\0', (size_t)(end - next));
		if (!nul || (nul == next && field == RF_FIELD_CALLER))
			return false;
		buffer->texts[name] = rf_str_between(next, nul);
		next = nul + 1;
	}
	decoder->decoded.names[field] = (struct rf_name_list){ buffer->texts, used };
	return used > 0 && next == end;
}

static bool restore_column(rf_decoder *decoder, const struct directory *directory, const struct rf_section_entry *entry,
			   enum rf_field field)
{
	struct column_buffers *buffer = &decoder->buffers[field];
	size_t plane_bytes = (size_t)entry->width * directory->head.rows;
	if (plane_bytes > entry->raw_bytes || decoder->decoded.block.column[field])
		return false;
	if (!buffer->values)
		buffer->values = g_malloc_n(RF_BLOCK_ROWS, rf_field_bytes(field));
	decoder->decoded.block.column[field] = buffer->values;
	join_planes(decoder->values, buffer->raw, entry->width, directory->head.rows);
	struct rf_str list = rf_str_between(buffer->raw + plane_bytes, buffer->raw + entry->raw_bytes);
	if (rf_field_is_named(field))
		return restore_names(decoder, field, list);
	if (rf_field_is_hash(field))
		return restore_hashes(decoder, field, list);
	return restore_numbers(decoder, directory, entry, field);
}

static bool restore_identity_samples(rf_decoder *decoder, const struct rf_section_entry *entry)
{
	size_t count = entry->raw_bytes / sizeof(uint64_t), rows = decoder->decoded.block.count;
	if (entry->width != sizeof(uint64_t) || entry->raw_bytes % sizeof(uint64_t) != 0 || count > rows)
		return false;
	join_planes(decoder->values, decoder->buffers[RF_FIELD_COUNT].raw, entry->width, count);
	for (size_t index = 0; index < count; index++) {
		uint64_t value = decoder->values[index];
		struct rf_identity_sample *identity_sample = &decoder->identity_samples[index];
		*identity_sample = (struct rf_identity_sample){
			.row = (uint16_t)(value & (RF_IDENTITY_SAMPLE_PRIVATE_BIT - 1)),
			.private_caller = value & RF_IDENTITY_SAMPLE_PRIVATE_BIT,
			.address = (uint16_t)(value >> 16),
			.agent = (uint16_t)(value >> 32),
			.user = (uint16_t)(value >> 48),
		};
		if (identity_sample->row >= rows || (index > 0 && identity_sample->row <= identity_sample[-1].row))
			return false;
	}
	decoder->decoded.identity_samples.count = count;
	return true;
}

static const char *decode_section(rf_decoder *decoder, const struct directory *directory,
				  const struct rf_section_entry *entry, const char *stored)
{
	enum rf_field field = field_of(entry);
	const char *fault = decompress(decoder, entry, stored, &decoder->buffers[field]);
	if (fault)
		return fault;
	bool valid = field == RF_FIELD_COUNT ? restore_identity_samples(decoder, entry)
					     : restore_column(decoder, directory, entry, field);
	return valid ? NULL : malformed;
}

static const char *decode_block(rf_decoder *decoder, struct rf_str bytes, rf_fields wanted)
{
	struct directory directory;
	const char *fault = read_directory(bytes, &directory);
	if (fault)
		return fault;
	decoder->decoded = (struct rf_decoded){ .block.count = directory.head.rows,
						.identity_samples.items = decoder->identity_samples };

	size_t end = directory.bytes;
	for (size_t index = 0; index < directory.head.sections; index++) {
		const struct rf_section_entry *entry = &directory.entries[index];
		size_t start = end;
		end += entry->stored_bytes;
		if (!is_wanted(entry, wanted))
			continue;
		fault = end > bytes.len ? cut_short : decode_section(decoder, &directory, entry, bytes.ptr + start);
		if (fault)
			return fault;
	}
	return decoder->decoded.block.arrival_us && decoder->decoded.block.callers ? NULL : malformed;
}

struct rf_decoded *rf_decode(rf_decoder *decoder, struct rf_str bytes, rf_fields wanted, const char **fault)
{
	*fault = decode_block(decoder, bytes, wanted);
	return *fault ? NULL : &decoder->decoded;
}
