#include "policy/caller_list.h"

#include "log/text/address.h"

struct entry {
	char *name, *note;
	struct rf_network network; /* if the name is one, or an address */
};

struct rf_roster {
	GPtrArray *entries, *networks;
	GHashTable *by_name;
	bool has_addresses;
};

static void entry_free(void *data)
{
	struct entry *entry = data;
	g_free(entry->name);
	g_free(entry->note);
	g_free(entry);
}

void rf_roster_add(rf_roster **roster, const char *name, const char *note)
{
	if (!*roster) {
		*roster = g_new(rf_roster, 1);
		**roster = (rf_roster){ g_ptr_array_new_with_free_func(entry_free), g_ptr_array_new(),
					g_hash_table_new(g_str_hash, g_str_equal) };
	}
	struct entry *entry = g_hash_table_lookup((*roster)->by_name, name);
	if (!entry) {
		entry = g_new0(struct entry, 1);
		entry->name = g_strdup(name);
		g_ptr_array_add((*roster)->entries, entry);
		g_hash_table_insert((*roster)->by_name, entry->name, entry);
		bool is_address = rf_parse_network(rf_str_of(name), &entry->network);
		if (is_address && strchr(name, '/'))
			g_ptr_array_add((*roster)->networks, entry);
		(*roster)->has_addresses |= is_address;
	}
	g_free(entry->note);
	entry->note = g_strdup(note ? note : "");
}

rf_roster *rf_roster_copy(const rf_roster *roster)
{
	rf_roster *copy = NULL;
	for (size_t i = 0; i < rf_roster_length(roster); i++)
		rf_roster_add(&copy, rf_roster_name(roster, i), rf_roster_note(roster, i));
	return copy;
}

void rf_roster_free(rf_roster *roster)
{
	if (!roster)
		return;
	g_hash_table_unref(roster->by_name);
	g_ptr_array_unref(roster->networks);
	g_ptr_array_unref(roster->entries);
	g_free(roster);
}

size_t rf_roster_length(const rf_roster *roster)
{
	return roster ? roster->entries->len : 0;
}

const char *rf_roster_name(const rf_roster *roster, size_t index)
{
	return ((const struct entry *)roster->entries->pdata[index])->name;
}

const char *rf_roster_note(const rf_roster *roster, size_t index)
{
	return ((const struct entry *)roster->entries->pdata[index])->note;
}

const char *rf_roster_find(const rf_roster *roster, const char *name)
{
	if (!roster)
		return NULL;
	const struct entry *named = g_hash_table_lookup(roster->by_name, name);
	if (named)
		return named->note;
	struct rf_network host;
	if (roster->networks->len == 0 || !rf_parse_network(rf_str_of(name), &host))
		return NULL;
	for (guint i = 0; i < roster->networks->len; i++) {
		const struct entry *entry = roster->networks->pdata[i];
		if (rf_network_holds(&entry->network, &host))
			return entry->note;
	}
	return NULL;
}

bool rf_roster_has_addresses(const rf_roster *roster)
{
	return roster && roster->has_addresses;
}
