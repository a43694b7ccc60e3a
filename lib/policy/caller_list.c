/* Implements a list of callers as a hash table of names, with a linear search of the entries that are networks. */
#include "policy/caller_list.h"

#include "base/network.h"

struct entry {
	char *name, *note;
	GArray *days;
	struct rf_network network; /* set if the name is a network or an address */
};

struct rf_caller_list {
	GPtrArray *entries, *networks;
	GHashTable *by_name;
	bool has_addresses;
};

static void entry_free(void *data)
{
	struct entry *entry = data;
	g_free(entry->name);
	g_free(entry->note);
	g_clear_pointer(&entry->days, g_array_unref);
	g_free(entry);
}

/* A new entry has no note yet. */
static struct entry *find_or_add(rf_caller_list **callers, const char *name)
{
	if (!*callers) {
		*callers = g_new(rf_caller_list, 1);
		**callers = (rf_caller_list){ g_ptr_array_new_with_free_func(entry_free), g_ptr_array_new(),
					      g_hash_table_new(g_str_hash, g_str_equal) };
	}
	struct entry *entry = g_hash_table_lookup((*callers)->by_name, name);
	if (!entry) {
		entry = g_new0(struct entry, 1);
		entry->name = g_strdup(name);
		g_ptr_array_add((*callers)->entries, entry);
		g_hash_table_insert((*callers)->by_name, entry->name, entry);
		bool is_address = rf_parse_network(rf_str_of(name), &entry->network);
		if (is_address && strchr(name, '/'))
			g_ptr_array_add((*callers)->networks, entry);
		(*callers)->has_addresses |= is_address;
	}
	return entry;
}

void rf_caller_list_add(rf_caller_list **callers, const char *name, const char *note)
{
	struct entry *entry = find_or_add(callers, name);
	g_free(entry->note);
	entry->note = g_strdup(note ? note : "");
	g_clear_pointer(&entry->days, g_array_unref);
}

void rf_caller_list_add_day(rf_caller_list **callers, const char *name, int64_t day, const char *note)
{
	struct entry *entry = find_or_add(callers, name);
	if (!entry->note) {
		entry->note = g_strdup("");
		entry->days = g_array_new(false, false, sizeof(int64_t));
	}
	if (!entry->days)
		return;
	guint place = entry->days->len;
	while (place > 0 && g_array_index(entry->days, int64_t, place - 1) > day)
		place--;
	if (place == 0 || g_array_index(entry->days, int64_t, place - 1) != day)
		g_array_insert_val(entry->days, place, day);
	if (note && !strstr(entry->note, note)) {
		g_autofree char *earlier = entry->note;
		entry->note = g_strconcat(earlier, *earlier ? "; " : "", note, NULL);
	}
}

void rf_caller_list_add_from(rf_caller_list **callers, const char *name, const rf_caller_list *from, size_t index)
{
	const struct entry *entry = from->entries->pdata[index];
	if (!entry->days)
		rf_caller_list_add(callers, name, entry->note);
	for (guint i = 0; entry->days && i < entry->days->len; i++)
		rf_caller_list_add_day(callers, name, g_array_index(entry->days, int64_t, i), entry->note);
}

rf_caller_list *rf_caller_list_copy(const rf_caller_list *callers)
{
	rf_caller_list *copy = NULL;
	for (size_t i = 0; i < rf_caller_list_length(callers); i++)
		rf_caller_list_add_from(&copy, rf_caller_list_name(callers, i), callers, i);
	return copy;
}

void rf_caller_list_free(rf_caller_list *callers)
{
	if (!callers)
		return;
	g_hash_table_unref(callers->by_name);
	g_ptr_array_unref(callers->networks);
	g_ptr_array_unref(callers->entries);
	g_free(callers);
}

size_t rf_caller_list_length(const rf_caller_list *callers)
{
	return callers ? callers->entries->len : 0;
}

const char *rf_caller_list_name(const rf_caller_list *callers, size_t index)
{
	return ((const struct entry *)callers->entries->pdata[index])->name;
}

const char *rf_caller_list_note(const rf_caller_list *callers, size_t index)
{
	return ((const struct entry *)callers->entries->pdata[index])->note;
}

const GArray *rf_caller_list_days(const rf_caller_list *callers, size_t index)
{
	return ((const struct entry *)callers->entries->pdata[index])->days;
}

const char *rf_caller_list_find(const rf_caller_list *callers, const char *name)
{
	if (!callers)
		return NULL;
	const struct entry *named = g_hash_table_lookup(callers->by_name, name);
	if (named)
		return named->note;
	struct rf_network host;
	if (callers->networks->len == 0 || !rf_parse_network(rf_str_of(name), &host))
		return NULL;
	for (guint i = 0; i < callers->networks->len; i++) {
		const struct entry *entry = callers->networks->pdata[i];
		if (rf_network_contains(&entry->network, &host))
			return entry->note;
	}
	return NULL;
}

bool rf_caller_list_has_addresses(const rf_caller_list *callers)
{
	return callers && callers->has_addresses;
}
