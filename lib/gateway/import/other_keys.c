/*
 * Works out what the gateway does with a request that lacks part of a key other than the caller, such as an org's
 * header. It runs the probes without that attribute, and looks at what each limit that counted by it counts by then.
 */
#include "gateway/import/builder.h"

static int compare_limits(const void *a, const void *b)
{
	const struct rf_applied_limit *one = *(void *const *)a, *other = *(void *const *)b;
	int by_name = strcmp(one->name, other->name);

	return by_name ? by_name : strcmp(one->key, other->key);
}

/* Sorted, so that no result depends on the order of a hash table. */
static GPtrArray *limits_met(struct rf_exploration *exploration)
{
	g_autoptr(GList) limits = g_hash_table_get_keys(rf_limits_met(exploration, false));
	GPtrArray *sorted = rf_config_list(exploration->config);

	for (const GList *limit = limits; limit; limit = limit->next)
		g_ptr_array_add(sorted, limit->data);
	g_ptr_array_sort(sorted, compare_limits);
	return sorted;
}

/* The limit of that name that only requests without the attribute meet, or NULL. */
static const struct rf_applied_limit *find_twin(GPtrArray *usual, const GPtrArray *without,
						const struct rf_applied_limit *limit)
{
	for (size_t i = 0; i < without->len; i++) {
		const struct rf_applied_limit *twin = without->pdata[i];
		if (g_str_equal(twin->name, limit->name) && !g_ptr_array_find(usual, twin, NULL))
			return twin;
	}
	return NULL;
}

/* The attribute that has taken the place of `attribute` in the twin's key; NULL if the key has changed otherwise. */
static const char *stand_in(rf_config *config, const struct rf_applied_limit *limit,
			    const struct rf_applied_limit *twin, const char *attribute)
{
	g_auto(GStrv) candidates = rf_value_attributes(twin->key);

	for (char **candidate = candidates; *candidate; candidate++)
		if (g_str_equal(rf_value_with(config, limit->key, attribute, rf_placeholder(config, *candidate)),
				twin->key))
			return rf_config_printf(config, "%s", *candidate);
	return NULL;
}

static const char *find_fallback(rf_config *config, GPtrArray *usual, const GPtrArray *without, const char *attribute)
{
	const char *fallback = NULL;

	for (size_t i = 0; i < usual->len; i++) {
		const struct rf_applied_limit *twin = find_twin(usual, without, usual->pdata[i]);
		const char *own = twin ? stand_in(config, usual->pdata[i], twin, attribute) : NULL;

		if (!rf_applied_counts_by(usual->pdata[i], attribute))
			continue;
		if (!own || !rf_attribute_is_identity(own) || (fallback && !g_str_equal(own, fallback)))
			return NULL;
		fallback = own;
	}
	return fallback;
}

static void note_lack(rf_config *config, const struct rf_applied_limit *limit, const char *attribute, const char *what)
{
	rf_config_note(config, limit->place, "for requests without %s, this limit %s, which the policy leaves out",
		       rf_attribute_words(config, attribute), what);
}

static void set_missing(rf_config *config, struct rf_other_key *key, GPtrArray *usual, const GPtrArray *without,
			const char *attribute)
{
	GPtrArray *names = rf_config_list(config);

	for (size_t i = 0; i < usual->len; i++) {
		const struct rf_applied_limit *limit = usual->pdata[i], *twin = find_twin(usual, without, limit);
		g_auto(GStrv) parts = rf_value_attributes(twin ? twin->key : "");
		enum rf_missing missing = !twin	    ? RF_MISSING_UNLIMITED
					  : !*parts ? RF_MISSING_SHARED
						    : RF_MISSING_ADDRESS;

		g_ptr_array_add(names, (void *)limit->name);
		if (!rf_applied_counts_by(limit, attribute))
			continue;
		if (*parts && (parts[1] || !g_str_equal(*parts, RF_ADDRESS)))
			note_lack(config, limit, attribute, "has another key");
		else
			g_hash_table_insert(key->missing, (void *)limit->name, GINT_TO_POINTER(missing));
	}
	for (size_t i = 0; i < without->len; i++)
		if (!rf_list_has(names, ((const struct rf_applied_limit *)without->pdata[i])->name))
			note_lack(config, without->pdata[i], attribute, "applies");
}

static bool add_other_key(struct rf_exploration *exploration, GPtrArray *usual, const char *attribute)
{
	rf_config *config = exploration->config;
	struct rf_other_key *key = rf_config_new0(config, struct rf_other_key);
	GPtrArray *absent = rf_config_list(config);
	const GPtrArray *without = usual;

	*key = (struct rf_other_key){ rf_config_list(config), rf_config_table(config) };
	g_hash_table_insert(exploration->other_keys, (void *)attribute, key);
	exploration->absent = absent;
	for (const char *next = attribute; next && !rf_list_has(absent, next);) {
		g_ptr_array_add(absent, (void *)next);
		if (!rf_explore_sites(exploration))
			return false;
		without = limits_met(exploration);
		next = find_fallback(config, usual, without, attribute);
		if (next)
			g_ptr_array_add(key->fallbacks, (void *)next);
	}
	exploration->absent = NULL;
	set_missing(config, key, usual, without, attribute);
	return true;
}

bool rf_find_other_keys(struct rf_exploration *exploration)
{
	if (exploration->tier_attribute && !rf_explore_sites(exploration))
		return false;
	GPtrArray *usual = limits_met(exploration);
	bool ran = false;

	for (size_t i = 0; i < usual->len; i++) {
		g_auto(GStrv) attributes = rf_value_attributes(((const struct rf_applied_limit *)usual->pdata[i])->key);

		for (char **attribute = attributes; *attribute; attribute++) {
			if (!rf_attribute_is_identity(*attribute) ||
			    g_strcmp0(*attribute, exploration->caller_attribute) == 0 ||
			    g_hash_table_contains(exploration->other_keys, *attribute))
				continue;
			ran = true;
			if (!add_other_key(exploration, usual, rf_config_printf(exploration->config, "%s", *attribute)))
				return false;
		}
	}
	return !ran || rf_explore_sites(exploration);
}
