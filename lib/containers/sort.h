/* Sorts indexes by 64-bit keys, and provides comparison functions for qsort(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rf_keyed {
	uint64_t key;
	uint32_t index;
};

/* A stable sort in linear time, fastest on nearly sorted input such as logs. `scratch` must hold `count` items. */
void rf_sort_keyed(struct rf_keyed *items, struct rf_keyed *scratch, size_t count);

/* The number of leading items that have the same key as the first. `count` must be at least 1. */
static inline size_t rf_count_equal_keys(const struct rf_keyed *items, size_t count)
{
	size_t equal = 1;
	while (equal < count && items[equal].key == items[0].key)
		equal++;
	return equal;
}

/* These two turn a signed value into a key that sorts in ascending or in descending order. */
static inline uint64_t rf_ascending_key(int64_t value)
{
	return (uint64_t)value ^ UINT64_C(1) << 63;
}

static inline uint64_t rf_descending_key(int64_t value)
{
	return ~rf_ascending_key(value);
}

/* For qsort() and GLib's arrays, whose items are int64s, struct rf_rate, or pointers to strings. */
int rf_compare_int64s(const void *a, const void *b);
int rf_compare_rates(const void *a, const void *b);
int rf_compare_strings(const void *a, const void *b);
