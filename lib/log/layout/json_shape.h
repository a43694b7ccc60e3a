/*
 * Caches the shape of a JSON record: all of its text except the scalar values. Most records of a log have the same
 * shape as the one before, and comparing against it is several times quicker than parsing.
 */
#pragma once

#include "log/text/scan.h"

#define RF_SHAPE_VALUES 160
#define RF_SHAPE_BYTES 8192

struct rf_shape_step {
	uint32_t prefix_at, prefix_bytes; /* the part of `text` that comes before the value */
	uint64_t paths; /* the wanted paths that the value fills, a bit each */
	bool was_string; /* in the record that the shape was learned from */
};

/* A zeroed struct matches nothing. */
struct rf_json_shape {
	uint64_t layout_serial; /* of the layout that learned the shape; 0 while it is unusable */
	uint64_t empty_paths; /* wanted paths that name an object, or an array with no scalar to pick */
	size_t value_count, text_bytes;
	const char *learned_to; /* how far the record has been learned; NULL if it cannot be */
	struct rf_shape_step steps[RF_SHAPE_VALUES + 1]; /* the last has the text after all values */
	char text[RF_SHAPE_BYTES + RF_PADDING];
};

static inline void rf_shape_begin(struct rf_json_shape *shape, const char *record)
{
	shape->layout_serial = shape->empty_paths = shape->value_count = shape->text_bytes = 0;
	shape->learned_to = record;
}

/* Appends the record's text up to `value` as a new step, and skips the value. */
static inline void rf_shape_add(struct rf_json_shape *shape, struct rf_str value, uint64_t paths)
{
	size_t prefix_bytes = shape->learned_to ? (size_t)(value.ptr - shape->learned_to) : 0;
	if (!shape->learned_to || prefix_bytes > RF_SHAPE_BYTES - shape->text_bytes ||
	    shape->value_count > RF_SHAPE_VALUES) {
		shape->learned_to = NULL;
		return;
	}
	shape->steps[shape->value_count++] =
		(struct rf_shape_step){ (uint32_t)shape->text_bytes, (uint32_t)prefix_bytes, paths,
					value.len && *value.ptr == '"' };
	memcpy(shape->text + shape->text_bytes, shape->learned_to, prefix_bytes);
	shape->text_bytes += prefix_bytes;
	shape->learned_to = value.ptr + value.len;
}

static inline void rf_shape_end(struct rf_json_shape *shape, const char *record_end, uint64_t layout_serial)
{
	rf_shape_add(shape, (struct rf_str){ record_end, 0 }, 0);
	shape->value_count--;
	shape->layout_serial = shape->learned_to ? layout_serial : 0;
}

/* Returns the end of the step's prefix, or NULL if the text at `at` differs from it. */
static inline const char *rf_shape_skip_prefix(const struct rf_json_shape *shape, const struct rf_shape_step *step,
					       const char *at, const char *end)
{
	if ((size_t)(end - at) < step->prefix_bytes ||
	    !rf_padded_equal(at, shape->text + step->prefix_at, step->prefix_bytes))
		return NULL;
	return at + step->prefix_bytes;
}
