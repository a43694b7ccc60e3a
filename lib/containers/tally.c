/*
 * Implements the tally as a hash table with linear probing. A dense tally keeps a page of consecutive keys in each
 * slot, and a sparse one a single key.
 */
#include "containers/tally.h"

#include "base/units.h"
#include "containers/sort.h"

#define DENSE_PAGE_SHIFT 6
#define DENSE_PAGE_KEYS (1 << DENSE_PAGE_SHIFT)
#define PREFETCH_PAGES ((size_t)4)
#define CACHE_LINE_KEYS 8

/* A dense tally uses `sums`. A sparse one uses `sum`, and its `page` is the key itself. */
struct rf_tally_slot {
	int64_t page;
	union {
		int64_t *sums;
		int64_t sum;
	};
	bool used;
};

static size_t home_index(const struct rf_tally *tally, int64_t page)
{
	uint64_t hash = (uint64_t)page * UINT64_C(0x9e3779b97f4a7c15);
	return (size_t)(hash ^ hash >> 32) & (tally->slot_count - 1);
}

static struct rf_tally_slot *slot_for(const struct rf_tally *tally, int64_t page)
{
	size_t mask = tally->slot_count - 1, index = home_index(tally, page);
	while (tally->slots[index].used && tally->slots[index].page != page)
		index = (index + 1) & mask;
	return &tally->slots[index];
}

static void grow(struct rf_tally *tally)
{
	struct rf_tally old = *tally;
	tally->slot_count = MAX(64, old.slot_count * 2);
	tally->slots = g_new0(struct rf_tally_slot, tally->slot_count);
	for (size_t i = 0; i < old.slot_count; i++)
		if (old.slots[i].used)
			*slot_for(tally, old.slots[i].page) = old.slots[i];
	g_free(old.slots);
}

static int64_t page_of(const struct rf_tally *tally, int64_t key)
{
	return tally->dense ? key >> DENSE_PAGE_SHIFT : key;
}

static int64_t *sum_in(const struct rf_tally *tally, struct rf_tally_slot *slot, int64_t key)
{
	return tally->dense ? &slot->sums[key & (DENSE_PAGE_KEYS - 1)] : &slot->sum;
}

void rf_tally_add(struct rf_tally *tally, int64_t key, int64_t amount)
{
	if (tally->page_count * 2 >= tally->slot_count)
		grow(tally);
	struct rf_tally_slot *slot = slot_for(tally, page_of(tally, key));
	if (!slot->used) {
		*slot = (struct rf_tally_slot){ .page = page_of(tally, key), .used = true };
		if (tally->dense)
			slot->sums = g_new0(int64_t, DENSE_PAGE_KEYS);
		tally->page_count++;
	}
	*sum_in(tally, slot, key) += amount;
}

void rf_tally_add_all(struct rf_tally *tally, const struct rf_tally_entry *entries, size_t count)
{
	for (size_t i = 0; tally->slots && i < count; i++)
		__builtin_prefetch(&tally->slots[home_index(tally, page_of(tally, entries[i].key))]);
	for (size_t i = 0; tally->slots && tally->dense && i < count; i++) {
		struct rf_tally_slot *slot = slot_for(tally, page_of(tally, entries[i].key));
		if (slot->used)
			__builtin_prefetch(sum_in(tally, slot, entries[i].key));
	}
	for (size_t i = 0; i < count; i++)
		rf_tally_add(tally, entries[i].key, entries[i].sum);
}

void rf_tally_decrement(struct rf_tally *tally, int64_t key)
{
	size_t mask = tally->slot_count - 1, hole = (size_t)(slot_for(tally, key) - tally->slots);
	if (--tally->slots[hole].sum > 0)
		return;
	/* A key that probing placed beyond the emptied slot moves back into it, or a search would stop too early. */
	for (size_t next = (hole + 1) & mask; tally->slots[next].used; next = (next + 1) & mask)
		if (((next - home_index(tally, tally->slots[next].page)) & mask) >= ((next - hole) & mask)) {
			tally->slots[hole] = tally->slots[next];
			hole = next;
		}
	tally->slots[hole].used = false;
	tally->page_count--;
}

int64_t rf_tally_get(const struct rf_tally *tally, int64_t key)
{
	struct rf_tally_slot *slot = tally->slots ? slot_for(tally, page_of(tally, key)) : NULL;
	return slot && slot->used ? *sum_in(tally, slot, key) : 0;
}

void rf_tally_each(const struct rf_tally *tally, void (*visit)(void *context, struct rf_tally_entry entry),
		   void *context)
{
	g_autofree struct rf_keyed *used = g_new(struct rf_keyed, 2 * tally->page_count + 1);
	size_t count = 0;
	for (size_t i = 0; i < tally->slot_count; i++)
		if (tally->slots[i].used)
			used[count++] = (struct rf_keyed){ rf_ascending_key(tally->slots[i].page), (uint32_t)i };
	rf_sort_keyed(used, used + count, count);
	int page_keys = tally->dense ? DENSE_PAGE_KEYS : 1;
	for (size_t i = 0; i < count; i++) {
		struct rf_tally_slot *slot = &tally->slots[used[i].index];
		__builtin_prefetch(&tally->slots[used[MIN(i + 2 * PREFETCH_PAGES, count - 1)].index]);
		const int64_t *later = sum_in(tally, &tally->slots[used[MIN(i + PREFETCH_PAGES, count - 1)].index], 0);
		for (int step = 0; step < page_keys; step += CACHE_LINE_KEYS)
			__builtin_prefetch(later + step);
		const int64_t *sums = sum_in(tally, slot, 0);
		/* A mask, as a test of each sum would often be mispredicted. */
		uint64_t filled = 0;
		for (int step = 0; step < page_keys; step++)
			filled |= (uint64_t)(sums[step] != 0) << step;
		for (; filled; filled &= filled - 1) {
			int step = __builtin_ctzll(filled);
			visit(context, (struct rf_tally_entry){ slot->page * page_keys + step, sums[step] });
		}
	}
}

static void add_entry(void *tally, struct rf_tally_entry entry)
{
	rf_tally_add(tally, entry.key, entry.sum);
}

void rf_tally_merge(struct rf_tally *into, const struct rf_tally *from)
{
	rf_tally_each(from, add_entry, into);
}

static void append_entry(void *context, struct rf_tally_entry entry)
{
	GArray *entries = context;
	guint index = entries->len;
	g_array_index(g_array_set_size(entries, index + 1), struct rf_tally_entry, index) = entry;
}

GArray *rf_tally_entries(const struct rf_tally *tally)
{
	GArray *entries = g_array_new(false, false, sizeof(struct rf_tally_entry));
	rf_tally_each(tally, append_entry, entries);
	return entries;
}

void rf_tally_clear(struct rf_tally *tally)
{
	for (size_t i = 0; tally->dense && i < tally->slot_count; i++)
		g_free(tally->slots[i].sums);
	g_free(tally->slots);
	*tally = (struct rf_tally){ .dense = tally->dense };
}
