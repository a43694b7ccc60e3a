/* Finds the attributes of a request that hold its caller and its tier, and the fields of the log that record them. */
#include "gateway/import/internal.h"

#define IDENTITY_WORDS "key|token|auth|user(?!-agent)|consumer|client|account|tenant"
#define TIER_WORDS "(?i)plan|tier|level|class|role|group|package|product"

static const char *first_matching_identity(const GPtrArray *attributes, const char *words)
{
	for (size_t i = 0; i < attributes->len; i++)
		if (rf_attribute_is_identity(attributes->pdata[i]) &&
		    g_regex_match_simple(words, attributes->pdata[i], G_REGEX_RAW, 0))
			return attributes->pdata[i];
	return NULL;
}

GHashTable *rf_limits_met(struct rf_exploration *exploration, bool anonymous)
{
	GHashTable *limits = rf_config_pointer_table(exploration->config);
	g_autoptr(GList) lists = g_hash_table_get_values(exploration->site_classes);

	for (const GList *list = lists; list; list = list->next) {
		const GPtrArray *request_classes = list->data;
		for (size_t i = 0; i < request_classes->len; i++) {
			const GArray *matches = ((const struct rf_request_class *)request_classes->pdata[i])->matches;
			for (size_t m = 0; m < matches->len; m++) {
				const struct rf_match *match = &g_array_index(matches, struct rf_match, m);
				if ((match->caller_class == RF_ANONYMOUS) == anonymous)
					g_hash_table_add(limits, (void *)match->applied);
			}
		}
	}
	return limits;
}

static bool shares_a_lookup(struct rf_exploration *exploration, const char *attribute)
{
	const GPtrArray *own = rf_lookups_of(exploration, attribute);

	for (size_t i = 0; i < own->len; i++)
		if (g_ptr_array_find((GPtrArray *)rf_lookups_of(exploration, exploration->caller_attribute),
				     own->pdata[i], NULL))
			return true;
	return false;
}

/* Whether the attribute takes the caller's place, in a key or a look-up, in requests that lack the caller's own. */
static bool is_fallback(struct rf_exploration *exploration, const char *attribute)
{
	rf_config *config = exploration->config;
	g_autoptr(GList) named = g_hash_table_get_keys(rf_limits_met(exploration, false));
	g_autoptr(GList) anonymous = g_hash_table_get_keys(rf_limits_met(exploration, true));
	const char *placeholder = rf_placeholder(config, attribute);
	bool stands_in = shares_a_lookup(exploration, attribute);

	for (const GList *one = named; one; one = one->next) {
		const struct rf_applied_limit *limit = one->data;
		const char *key = rf_value_with(config, limit->key, exploration->caller_attribute, placeholder);

		if (strstr(limit->key, placeholder))
			return false;
		for (const GList *other = anonymous; other && strstr(key, placeholder); other = other->next) {
			const struct rf_applied_limit *twin = other->data;
			stands_in |= g_str_equal(twin->key, key) && g_str_equal(twin->name, limit->name);
		}
	}
	return stands_in;
}

static bool is_taken(const struct rf_exploration *exploration, const char *attribute)
{
	return g_strcmp0(attribute, exploration->caller_attribute) == 0 ||
	       rf_list_has(exploration->fallbacks, attribute);
}

/* Each fallback shows only once the attributes before it are absent, so it takes a run to find each. */
static bool find_fallbacks(struct rf_exploration *exploration)
{
	const GPtrArray *read = exploration->identities_read;

	for (bool found = exploration->caller_attribute != NULL; found;) {
		if (!rf_explore_sites(exploration))
			return false;
		found = false;
		for (size_t i = 0; i < read->len && !found; i++) {
			found = !is_taken(exploration, read->pdata[i]) && is_fallback(exploration, read->pdata[i]);
			if (found)
				g_ptr_array_add(exploration->fallbacks, read->pdata[i]);
		}
	}
	return true;
}

static const char *find_tier_attribute(struct rf_exploration *exploration)
{
	for (size_t i = 0; i < exploration->identities_read->len; i++) {
		const char *attribute = exploration->identities_read->pdata[i];
		if (!is_taken(exploration, attribute) && !rf_list_has(exploration->key_attributes, attribute) &&
		    rf_lookups_of(exploration, attribute)->len &&
		    g_regex_match_simple(TIER_WORDS, attribute, G_REGEX_RAW, 0))
			return attribute;
	}
	return NULL;
}

/*
 * `first_keys` are those of a request that has every attribute. If the likeliest only stands in for one, that one wins.
 */
static bool choose_caller(struct rf_exploration *exploration, const char *likeliest, const GPtrArray *first_keys)
{
	for (size_t i = 0; likeliest && !rf_list_has(first_keys, likeliest) && i < first_keys->len; i++) {
		exploration->caller_attribute =
			rf_attribute_is_identity(first_keys->pdata[i]) ? first_keys->pdata[i] : NULL;
		if (!find_fallbacks(exploration))
			return false;
		if (rf_list_has(exploration->fallbacks, likeliest))
			return true;
		g_ptr_array_set_size(exploration->fallbacks, 0);
	}
	exploration->caller_attribute = likeliest;
	return find_fallbacks(exploration);
}

/* Each candidate is explored as the caller, to reveal every key. Then --key wins, or else the likeliest in the keys. */
bool rf_choose_keys(struct rf_exploration *exploration)
{
	const char *named = exploration->import->request->key;

	if (!rf_explore_sites(exploration))
		return false;
	g_autoptr(GPtrArray) first_keys = g_ptr_array_copy(exploration->key_attributes, NULL, NULL);
	for (size_t i = 0; i < exploration->identities_read->len; i++) {
		exploration->caller_attribute = exploration->identities_read->pdata[i];
		if (!rf_explore_sites(exploration))
			return false;
	}
	const char *caller = named ? rf_parse_attribute(exploration->config, named)
				   : first_matching_identity(exploration->key_attributes, IDENTITY_WORDS);
	caller = caller ? caller : first_matching_identity(exploration->key_attributes, "");
	caller = caller ? caller : first_matching_identity(exploration->identities_read, IDENTITY_WORDS);
	if (!choose_caller(exploration, caller && rf_attribute_is_identity(caller) ? caller : NULL, first_keys))
		return false;
	exploration->tier_attribute = find_tier_attribute(exploration);
	return rf_find_other_keys(exploration);
}

static struct rf_logged_value *logged_value(struct rf_exploration *exploration, const char *name, bool is_logged)
{
	struct rf_logged_value *logged = g_hash_table_lookup(exploration->logged_by_name[is_logged], name);

	if (logged)
		return logged;
	logged = rf_config_new0(exploration->config, struct rf_logged_value);
	*logged = (struct rf_logged_value){ name, is_logged, .texts = rf_config_pointer_table(exploration->config) };
	g_ptr_array_add(exploration->logged_values, logged);
	g_hash_table_insert(exploration->logged_by_name[is_logged], (void *)name, logged);
	return logged;
}

static void add_value(rf_probe *probe, struct rf_logged_value *logged, const char *value)
{
	void *caller_class = GSIZE_TO_POINTER(rf_caller_class_at(probe->exploration, probe->caller_class)->original);
	const char *text = logged->texts ? g_hash_table_lookup(logged->texts, caller_class) : NULL;
	bool lacks_caller = probe->caller_class == RF_ANONYMOUS &&
			    RF_ONE_OF(value, "", RF_PLACEHOLDER_OPEN RF_ADDRESS RF_PLACEHOLDER_CLOSE);

	logged->gives_address |= lacks_caller && *value;
	if (!lacks_caller)
		logged->placeholder = !logged->placeholder || g_str_equal(logged->placeholder, value) ? value : "";
	if (!rf_value_is_literal(value) || (text && !g_str_equal(text, value)))
		logged->texts = NULL;
	if (logged->texts)
		g_hash_table_insert(logged->texts, caller_class, (void *)value);
}

void rf_probe_log_value(rf_probe *probe, const char *name, const char *value)
{
	if (rf_probe_is_final(probe))
		add_value(probe, logged_value(probe->exploration, name, true), value);
}

void rf_probe_derive(rf_probe *probe, const char *attribute, const char *value)
{
	if (rf_probe_is_final(probe))
		add_value(probe, logged_value(probe->exploration, attribute, false), value);
}

/* A variable that gives the address in place of a missing key could not tell a patch which requests have none. */
const char *rf_name_of_attribute(struct rf_exploration *exploration, const char *attribute, bool in_log)
{
	for (size_t i = 0; i < exploration->logged_values->len; i++) {
		const struct rf_logged_value *logged = exploration->logged_values->pdata[i];
		if (logged->is_logged == in_log && (in_log || !logged->gives_address) &&
		    g_strcmp0(logged->placeholder, rf_placeholder(exploration->config, attribute)) == 0)
			return logged->name;
	}
	return NULL;
}
