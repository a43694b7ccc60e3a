/* Sorts by insertion while the items are nearly in order, and otherwise by radix on the key bits that vary. */
#include "containers/sort.h"

#include <stdbool.h>
#include <string.h>

#include "base/units.h"

#define DIGIT_BITS 8
#define DIGIT_VALUES (1 << DIGIT_BITS)

/* Returns false as soon as the items prove to be far from sorted. Equal keys keep their order even then. */
static bool insertion_sort(struct rf_keyed *items, size_t count)
{
	const size_t free_moves = 1024, moves_per_item = 16;
	size_t moves = 0;
	for (size_t next = 1; next < count; next++) {
		struct rf_keyed item = items[next];
		size_t place = next;
		for (; place > 0 && items[place - 1].key > item.key; place--)
			items[place] = items[place - 1];
		items[place] = item;
		moves += next - place;
		if (moves > free_moves + next * moves_per_item)
			return false;
	}
	return true;
}

static void sort_by_digit(const struct rf_keyed *from, struct rf_keyed *to, size_t count, int shift)
{
	size_t places[DIGIT_VALUES] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[(from[i].key >> shift) % DIGIT_VALUES]++;
	for (size_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
		size_t items = places[digit];
		places[digit] = total;
		total += items;
	}
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].key >> shift) % DIGIT_VALUES]++] = from[i];
}

void rf_sort_keyed(struct rf_keyed *items, struct rf_keyed *scratch, size_t count)
{
	if (insertion_sort(items, count))
		return;
	uint64_t varying_bits = 0;
	for (size_t i = 1; i < count; i++)
		varying_bits |= items[i].key ^ items[0].key;
	struct rf_keyed *from = items, *to = scratch;
	while (varying_bits) {
		int shift = __builtin_ctzll(varying_bits);
		varying_bits &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
		sort_by_digit(from, to, count, shift);
		struct rf_keyed *sorted = to;
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
}

int rf_compare_int64s(const void *a, const void *b)
{
	return RF_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

int rf_compare_rates(const void *a, const void *b)
{
	return rf_rate_compare(*(const struct rf_rate *)a, *(const struct rf_rate *)b);
}

int rf_compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}
