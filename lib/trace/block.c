/* Lays out a block's columns in one allocation, and copies and selects rows column by column. */
#include "trace/block.h"

#include "base/error.h"

#include <string.h>

static const struct {
	size_t bytes;
	bool named;
} field_shapes[RF_FIELD_AMOUNT + 1] = {
#define X(id, type, member, named) { sizeof(type), named },
	RF_FIELDS(X)
#undef X
		{ sizeof(int64_t), false },
};

const char *const rf_logged_names[] = {
	[RF_LOGGED_PASSED] = "passed",		 [RF_LOGGED_DELAYED] = "delayed",
	[RF_LOGGED_REFUSED] = "refused",	 [RF_LOGGED_DRY_DELAYED] = "dry-delayed",
	[RF_LOGGED_DRY_REFUSED] = "dry-refused",
};

static const char *const field_names[RF_FIELD_COUNT] = {
	[RF_FIELD_ARRIVAL] = "time",
	[RF_FIELD_CALLER] = "caller",
	[RF_FIELD_LOGGED] = "verdict",
	[RF_FIELD_STATUS] = "status",
	[RF_FIELD_DURATION] = "duration",
	[RF_FIELD_COST] = "cost",
	[RF_FIELD_RETRY_AFTER] = "retry_after",
	[RF_FIELD_TIER] = "tier",
	[RF_FIELD_ORG] = "org",
	[RF_FIELD_ADDRESS] = "address",
	[RF_FIELD_METHOD] = "method",
	[RF_FIELD_PATH] = "path",
	[RF_FIELD_ROUTE] = "route",
	[RF_FIELD_REPLICA] = "replica",
	[RF_FIELD_AGENT] = "agent",
	[RF_FIELD_MODEL] = "model",
	[RF_FIELD_HOST] = "host",
};

const char *rf_field_name(enum rf_field field)
{
	return field_names[field];
}

enum rf_field rf_field_named(const char *name, const char *const *own)
{
	for (enum rf_field field = 0; field < RF_FIELD_CUSTOM; field++)
		if (g_strcmp0(field_names[field], name) == 0)
			return field;
	for (enum rf_field field = RF_FIELD_CUSTOM; own && *own; own++, field++)
		if (g_str_equal(*own, name))
			return field;
	return RF_FIELD_COUNT;
}

const char *rf_nearest_field_name(const char *typed)
{
	const char *names[RF_FIELD_COUNT] = { 0 }, **next = names;
	for (enum rf_field field = 0; field < RF_FIELD_CUSTOM; field++)
		if (field_names[field])
			*next++ = field_names[field];
	return rf_nearest_name(typed, names);
}

size_t rf_field_bytes(enum rf_field field)
{
	return field >= RF_FIELD_CUSTOM ? sizeof(uint32_t) : field_shapes[MIN(field, RF_FIELD_AMOUNT)].bytes;
}

bool rf_field_is_named(enum rf_field field)
{
	return field >= RF_FIELD_CUSTOM || field_shapes[MIN(field, RF_FIELD_AMOUNT)].named;
}

size_t rf_row_bytes(rf_fields fields)
{
	size_t bytes = 0;
	RF_EACH_FIELD (field, fields)
		bytes += rf_field_bytes(field);
	return bytes;
}

static size_t column_bytes(enum rf_field field, size_t capacity)
{
	return (rf_field_bytes(field) * capacity + 7) / 8 * 8;
}

size_t rf_columns_bytes(rf_fields fields, size_t capacity)
{
	size_t bytes = 0;
	RF_EACH_FIELD (field, fields)
		bytes += column_bytes(field, capacity);
	return bytes;
}

struct rf_block rf_block_over(void *memory, rf_fields fields, size_t capacity)
{
	struct rf_block block = { 0 };
	char *next = memory;
	RF_EACH_FIELD (field, fields) {
		block.column[field] = next;
		next += column_bytes(field, capacity);
	}
	return block;
}

struct rf_block *rf_block_new(rf_fields fields, size_t capacity)
{
	struct rf_block *block = g_malloc(sizeof(*block) + rf_columns_bytes(fields, capacity));
	*block = rf_block_over(block + 1, fields, capacity);
	return block;
}

rf_fields rf_block_fields(const struct rf_block *block)
{
	rf_fields fields = 0;
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		fields |= block->column[field] ? RF_FIELD_BIT(field) : 0;
	return fields;
}

/* The byte that fills an absent value: RF_ABSENT is all ones, and the narrower columns use 0. */
static int absent_byte(enum rf_field field)
{
	return rf_field_bytes(field) == sizeof(int64_t) ? 0xff : 0;
}

bool rf_block_has_value(const struct rf_block *block, enum rf_field field)
{
	const unsigned char *bytes = block->column[field];
	if (!bytes || block->count == 0)
		return false;
	return bytes[0] != absent_byte(field) ||
	       memcmp(bytes, bytes + 1, block->count * rf_field_bytes(field) - 1) != 0;
}

void rf_block_copy(struct rf_block *to, size_t to_row, const struct rf_block *from, size_t from_row, size_t count)
{
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		if (!to->column[field])
			continue;
		size_t bytes = rf_field_bytes(field);
		char *target = (char *)to->column[field] + to_row * bytes;
		if (from->column[field])
			memmove(target, (const char *)from->column[field] + from_row * bytes, count * bytes);
		else if (field != RF_FIELD_CALLER)
			memset(target, absent_byte(field), count * bytes);
		else
			for (size_t row = 0; row < count; row++)
				to->callers[to_row + row] = from->caller;
	}
}

size_t rf_kept_rows(const bool *dropped, size_t count, uint16_t *rows)
{
	size_t kept = 0;
	for (size_t row = 0; row < count; row++) {
		rows[kept] = (uint16_t)row;
		kept += !dropped || !dropped[row];
	}
	return kept;
}

static inline void select_values(char *to, const char *from, size_t bytes, const uint16_t *rows, size_t count)
{
	for (size_t row = 0; row < count; row++)
		memmove(to + row * bytes, from + rows[row] * bytes, bytes);
}

void rf_block_select(struct rf_block *to, const struct rf_block *from, const uint16_t *rows, size_t count)
{
	rf_fields fields = rf_block_fields(to);
	RF_EACH_FIELD (field, fields)
		RF_BY_WIDTH(rf_field_bytes(field), width,
			    select_values(to->column[field], from->column[field], width, rows, count));
	to->count = count;
}
