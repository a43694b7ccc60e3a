/* Sorting. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rf_keyed {
	uint64_t key;
	uint32_t index;
};

/* Stable, linear in time, and quickest on what is nearly in order, as logs are. `spare` has room for `count` items. */
void rf_sort_keyed(struct rf_keyed *items, struct rf_keyed *scratch, size_t count);

/* How many items, from the first, share its key. */
static inline size_t rf_equal_keys(const struct rf_keyed *items, size_t count)
{
	size_t equal = 1;
	while (equal < count && items[equal].key == items[0].key)
		equal++;
	return equal;
}

static inline uint64_t rf_key_rising(int64_t value)
{
	return (uint64_t)value ^ UINT64_C(1) << 63;
}

static inline uint64_t rf_key_falling(int64_t value)
{
	return ~rf_key_rising(value);
}

/* For qsort() and GLib's arrays, whose items are int64s, struct rf_rate, or pointers to strings. */
int rf_compare_int64s(const void *a, const void *b);
int rf_compare_rates(const void *a, const void *b);
int rf_compare_strings(const void *a, const void *b);
