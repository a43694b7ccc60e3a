/*
 * Interns strings in open-addressing hash tables. Lookups take no lock. The dictionary is split by hash into stripes,
 * each with its own table and its own lock for inserts.
 */
#include "trace/names.h"

#include "base/random.h"

#include <pthread.h>
#include <stdatomic.h>
#include <xxhash.h>

#define STRIPE_COUNT 16
#define ARENA_BYTES ((size_t)64 << 10)
#define PAGE_IDS (1 << 18) /* so many that the table of pages, which each dictionary clears, is small */
#define PAGE_COUNT (UINT32_MAX / PAGE_IDS + 1)
#define LOOKAHEAD 32
#define SPARSE_SLOTS 16384 /* a table up to this size stays nearly empty, so that a name is in its first slot */

/* A slot holds an entry's address and the top 16 bits of its hash, so a probe seldom has to read other entries. */
#define TAG_MASK (UINT64_C(0xffff) << 48)

struct entry {
	uint32_t id, len;
	char text[];
};

/* Readers need no lock: a slot is written once, and an outgrown table is kept until the dictionary is freed. */
struct table {
	size_t mask;
	_Atomic uint64_t slots[];
};

struct stripe {
	pthread_mutex_t lock;
	size_t entry_count;
	char *arena;
	size_t arena_left_bytes;
	GPtrArray *owned;
	char padding[64]; /* keeps two locks out of one cache line */
};

struct rf_names {
	_Atomic(struct table *) tables[STRIPE_COUNT];
	_Atomic(const struct entry **) *pages; /* entries by id */
	struct stripe stripes[STRIPE_COUNT];
	atomic_uint count;
};

/* A name of 4 to 16 bytes, as four parts that overlap. Its length then takes no branch, which is hard to predict. */
struct short_name {
	uint64_t head, tail;
};

static inline bool is_short(struct rf_str text)
{
	return G_LIKELY(text.len - 4 <= 12);
}

static inline struct short_name short_name_of(const char *text, size_t length)
{
	uint32_t parts[4];
	size_t inner = length / 8 * 4;
	memcpy(&parts[0], text, 4);
	memcpy(&parts[1], text + inner, 4);
	memcpy(&parts[2], text + length - 4 - inner, 4);
	memcpy(&parts[3], text + length - 4, 4);
	return (struct short_name){ (uint64_t)parts[0] << 32 | parts[1], (uint64_t)parts[2] << 32 | parts[3] };
}

static inline uint64_t hash_of(struct rf_str text)
{
	if (!is_short(text))
		return XXH3_64bits(text.ptr, text.len);
	struct short_name name = short_name_of(text.ptr, text.len);
	uint64_t hash = rf_quick_mix(name.head, name.tail + text.len);
	return hash ^ hash >> 32;
}

static size_t stripe_of(uint64_t hash)
{
	return (hash >> 40) % STRIPE_COUNT;
}

static const struct entry *entry_in(uint64_t slot)
{
	return (const struct entry *)(uintptr_t)(slot & ~TAG_MASK);
}

static struct table *table_new(struct stripe *stripe, size_t slot_count)
{
	struct table *table = g_malloc0(sizeof(*table) + slot_count * sizeof(*table->slots));
	table->mask = slot_count - 1;
	g_ptr_array_add(stripe->owned, table);
	return table;
}

rf_names *rf_names_new(void)
{
	rf_names *names = g_new0(rf_names, 1);
	names->pages = g_malloc0_n(PAGE_COUNT, sizeof(*names->pages));
	for (size_t i = 0; i < STRIPE_COUNT; i++) {
		pthread_mutex_init(&names->stripes[i].lock, NULL);
		names->stripes[i].owned = g_ptr_array_new_with_free_func(g_free);
		atomic_init(&names->tables[i], table_new(&names->stripes[i], 16));
	}
	return names;
}

void rf_names_free(rf_names *names)
{
	if (!names)
		return;
	for (size_t i = 0; i < STRIPE_COUNT; i++) {
		pthread_mutex_destroy(&names->stripes[i].lock);
		g_ptr_array_unref(names->stripes[i].owned);
	}
	for (size_t page = 0; page < PAGE_COUNT && names->pages[page]; page++)
		g_free((void *)names->pages[page]);
	g_free((void *)names->pages);
	g_free(names);
}

static const struct table *table_for(const rf_names *names, uint64_t hash)
{
	return atomic_load_explicit(&names->tables[stripe_of(hash)], memory_order_acquire);
}

/* Most names are short, and a call of memcmp() would take longer than the comparison. */
static inline bool entry_equals(const struct entry *entry, struct rf_str text)
{
	const char *own = entry->text;
	if (entry->len != text.len)
		return false;
	if (!is_short(text))
		return rf_str_equal(text, (struct rf_str){ own, text.len });
	struct short_name left = short_name_of(own, text.len), right = short_name_of(text.ptr, text.len);
	return ((left.head ^ right.head) | (left.tail ^ right.tail)) == 0;
}

static inline uint32_t look_up(const rf_names *names, struct rf_str text, uint64_t hash)
{
	const struct table *table = table_for(names, hash);
	for (size_t index = hash;; index++) {
		uint64_t slot = atomic_load_explicit(&table->slots[index & table->mask], memory_order_acquire);
		if (slot == 0)
			return RF_NO_NAME;
		const struct entry *entry = entry_in(slot);
		if (((slot ^ hash) & TAG_MASK) == 0 && entry_equals(entry, text))
			return entry->id;
	}
}

static void put(struct table *table, const struct entry *entry, uint64_t hash)
{
	size_t index = hash & table->mask;
	while (atomic_load_explicit(&table->slots[index], memory_order_relaxed) != 0)
		index = (index + 1) & table->mask;
	atomic_store_explicit(&table->slots[index], (hash & TAG_MASK) | (uintptr_t)entry, memory_order_release);
}

static struct table *table_grow(struct stripe *stripe, const struct table *old)
{
	struct table *table = table_new(stripe, (old->mask + 1) * 2);
	for (size_t i = 0; i <= old->mask; i++) {
		if (i + LOOKAHEAD <= old->mask)
			__builtin_prefetch(entry_in(old->slots[i + LOOKAHEAD]));
		const struct entry *entry = entry_in(old->slots[i]);
		if (entry)
			put(table, entry, hash_of((struct rf_str){ entry->text, entry->len }));
	}
	return table;
}

static struct entry *entry_new(struct stripe *stripe, struct rf_str text)
{
	size_t bytes = (sizeof(struct entry) + text.len + sizeof(uint32_t)) / sizeof(uint32_t) * sizeof(uint32_t);
	if (bytes > stripe->arena_left_bytes) {
		stripe->arena_left_bytes = MAX(bytes, ARENA_BYTES);
		stripe->arena = g_malloc(stripe->arena_left_bytes);
		g_ptr_array_add(stripe->owned, stripe->arena);
		g_assert(((uintptr_t)stripe->arena & TAG_MASK) == 0);
	}
	struct entry *entry = (void *)stripe->arena;
	stripe->arena += bytes;
	stripe->arena_left_bytes -= bytes;
	entry->len = (uint32_t)text.len;
	if (text.len > 0)
		memcpy(entry->text, text.ptr, text.len);
	entry->text[text.len] = '\0';
	return entry;
}

static void assign_id(rf_names *names, struct entry *entry)
{
	entry->id = atomic_fetch_add(&names->count, 1);
	_Atomic(const struct entry **) *address = &names->pages[entry->id / PAGE_IDS];
	const struct entry **page = *address;
	if (!page) {
		const struct entry **new_page = g_new(const struct entry *, PAGE_IDS);
		if (atomic_compare_exchange_strong(address, &page, new_page))
			page = new_page;
		else
			g_free((void *)new_page);
	}
	page[entry->id % PAGE_IDS] = entry;
}

static uint32_t insert(rf_names *names, struct rf_str text, uint64_t hash)
{
	struct stripe *stripe = &names->stripes[stripe_of(hash)];
	pthread_mutex_lock(&stripe->lock);
	uint32_t id = look_up(names, text, hash);
	if (id == RF_NO_NAME) {
		struct table *table = names->tables[stripe_of(hash)];
		if (++stripe->entry_count * (table->mask < SPARSE_SLOTS ? 8 : 2) > table->mask)
			names->tables[stripe_of(hash)] = table = table_grow(stripe, table);
		struct entry *entry = entry_new(stripe, text);
		assign_id(names, entry);
		put(table, entry, hash);
		id = entry->id;
	}
	pthread_mutex_unlock(&stripe->lock);
	return id;
}

__attribute__((noinline)) static uint32_t add_hashed(rf_names *names, struct rf_str text, uint64_t hash)
{
	uint32_t id = look_up(names, text, hash);
	if (id != RF_NO_NAME)
		return id;
	if (text.len == 0 || g_utf8_validate_len(text.ptr, text.len, NULL))
		return insert(names, text, hash);
	g_autoptr(GString) valid = g_string_new(NULL);
	rf_append_valid_utf8(valid, text);
	text = (struct rf_str){ valid->str, valid->len };
	return insert(names, text, hash_of(text));
}

uint32_t rf_names_add(rf_names *names, struct rf_str text)
{
	return add_hashed(names, text, hash_of(text));
}

/* Prefetches every slot, then every entry, and only then compares, so that the cache misses overlap. */
__attribute__((flatten)) static void add_group(rf_names *names, const struct rf_str *texts, size_t count, uint32_t *ids)
{
	uint64_t hashes[LOOKAHEAD];
	const _Atomic uint64_t *slots[LOOKAHEAD];
	const struct entry *entries[LOOKAHEAD];
	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_of(texts[i]);
		const struct table *table = table_for(names, hashes[i]);
		slots[i] = &table->slots[hashes[i] & table->mask];
		__builtin_prefetch((const void *)slots[i]);
	}
	for (size_t i = 0; i < count; i++) {
		entries[i] = entry_in(atomic_load_explicit(slots[i], memory_order_acquire));
		__builtin_prefetch(entries[i]);
	}
	for (size_t i = 0; i < count; i++)
		ids[i] = G_LIKELY(entries[i] && entry_equals(entries[i], texts[i]))
				 ? entries[i]->id
				 : add_hashed(names, texts[i], hashes[i]);
}

void rf_names_add_all(rf_names *names, const struct rf_str *texts, size_t count, uint32_t *ids)
{
	for (size_t done = 0; done < count; done += LOOKAHEAD)
		add_group(names, texts + done, MIN(LOOKAHEAD, count - done), ids + done);
}

uint32_t rf_names_find(const rf_names *names, struct rf_str text)
{
	return look_up(names, text, hash_of(text));
}

static const struct entry *const *entry_address(const rf_names *names, uint32_t id)
{
	return &names->pages[id / PAGE_IDS][id % PAGE_IDS];
}

const char *rf_names_text(const rf_names *names, uint32_t id)
{
	return (*entry_address(names, id))->text;
}

void rf_names_texts(const rf_names *names, const uint32_t *ids, size_t count, struct rf_str *texts)
{
	for (size_t i = 0; i < count; i++) {
		if (i + LOOKAHEAD < count)
			__builtin_prefetch(entry_address(names, ids[i + LOOKAHEAD]));
		if (i + LOOKAHEAD / 2 < count)
			__builtin_prefetch(*entry_address(names, ids[i + LOOKAHEAD / 2]));
		const struct entry *entry = *entry_address(names, ids[i]);
		texts[i] = (struct rf_str){ entry->text, entry->len };
	}
}

uint32_t rf_names_count(const rf_names *names)
{
	return names->count;
}
