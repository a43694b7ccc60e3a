/* Matches a typed name against callers, their hashes, their orgs and their names. */
#include "tune/why/customer.h"

#include "secret/secret.h"

#define FEWEST_HASH_DIGITS 6
#define MOST_CANDIDATES 3
#define MOST_LISTED 5

struct lookup {
	const rf_input *input;
	const rf_policy *policy;
	const rf_directory *directory;
	const struct rf_logged_caller *logged;
	uint32_t caller_count;
	const char **org_of; /* by caller; NULL for none */
};

static void clear_lookup(struct lookup *lookup)
{
	g_free(lookup->org_of);
}

typedef struct lookup owned_lookup;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(owned_lookup, clear_lookup)

static bool start_lookup(struct lookup *lookup, rf_caller_facts *facts, GError **error)
{
	lookup->logged = rf_caller_facts_callers(facts, error);
	if (!lookup->logged)
		return false;
	const rf_trace *trace = lookup->input->trace;
	lookup->caller_count = rf_trace_summary(trace)->caller_count;
	lookup->org_of = g_new0(const char *, lookup->caller_count);
	for (uint32_t caller = 0; caller < lookup->caller_count; caller++)
		if (lookup->logged[caller].org)
			lookup->org_of[caller] =
				rf_names_text(rf_trace_names(trace, RF_FIELD_ORG), lookup->logged[caller].org);
	for (guint i = 0; i < lookup->policy->callers->len; i++) {
		const rf_assignment *assignment = lookup->policy->callers->pdata[i];
		uint32_t caller =
			assignment->org ? rf_input_find_caller(lookup->input, assignment->caller) : RF_NO_NAME;
		if (caller != RF_NO_NAME)
			lookup->org_of[caller] = assignment->org;
	}
	return true;
}

/* The digits of a SHA-256 in `sk_t…1a2b3c4d5e`, also with three dots or in brackets, or in a fingerprint; or NULL. */
static char *hash_digits(const char *name)
{
	static const char *const leads[] = { "…", "...", RF_FINGERPRINT_PREFIX };
	for (size_t i = 0; i < G_N_ELEMENTS(leads); i++) {
		const char *lead = g_strrstr(name, leads[i]), *digits = lead ? lead + strlen(leads[i]) : "";
		size_t count = strspn(digits, "0123456789abcdef");
		if (count >= FEWEST_HASH_DIGITS && (!digits[count] || g_str_equal(digits + count, ")")))
			return g_strndup(digits, count);
	}
	return NULL;
}

static bool has_hash(const char *caller, const char *digits)
{
	return g_str_has_prefix(rf_fingerprint(rf_str_of(caller)).text + strlen(RF_FINGERPRINT_PREFIX), digits);
}

static bool is_same_name(const char *name, const char *typed)
{
	return name && g_ascii_strcasecmp(name, typed) == 0;
}

static GArray *matching_callers(const struct lookup *lookup, const char *name, const char *digits)
{
	rf_trace *trace = lookup->input->trace;
	g_autofree bool *is_named = g_new0(bool, lookup->caller_count);
	g_autoptr(GPtrArray) named = rf_directory_callers_named(lookup->directory, name);
	for (guint i = 0; i < named->len; i++) {
		uint32_t caller = rf_input_find_caller(lookup->input, named->pdata[i]);
		if (caller != RF_NO_NAME)
			is_named[caller] = true;
	}
	struct rf_words masked = rf_fingerprint(rf_str_of(name));
	GArray *callers = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t rank = 0; rank < lookup->caller_count; rank++) {
		uint32_t caller = rf_trace_busiest_first(trace)[rank];
		const char *org = lookup->org_of[caller];
		if (digits ? has_hash(rf_trace_caller(trace, caller), digits)
			   : is_named[caller] || is_same_name(org, name) || is_same_name(org, masked.text))
			g_array_append_val(callers, caller);
	}
	return callers;
}

static void append_name(GString *out, const struct lookup *lookup, const char *name, bool is_caller)
{
	g_autoptr(rf_secrets) secrets = rf_secrets_new();
	secrets->callers_are_keys = is_caller && lookup->input->callers_are_keys;
	rf_append_shareable_name(out, rf_str_of(name), secrets);
}

static bool have_other_emails(const struct lookup *lookup, uint32_t first, uint32_t second)
{
	const GPtrArray *headings = rf_directory_headings(lookup->directory);
	const rf_trace *trace = lookup->input->trace;
	for (guint i = 0; i < headings->len; i++) {
		const char *a = rf_directory_detail(lookup->directory, rf_trace_caller(trace, first),
						    headings->pdata[i]),
			   *b = rf_directory_detail(lookup->directory, rf_trace_caller(trace, second),
						    headings->pdata[i]);
		if (a && b && strchr(a, '@') && !is_same_name(a, b))
			return true;
	}
	return false;
}

/* With no org, two people of one name are told apart by their e-mail addresses. */
static bool belong_together(const struct lookup *lookup, const GArray *callers)
{
	const uint32_t *ids = (const uint32_t *)callers->data;
	for (guint i = 1; i < callers->len; i++)
		if (g_strcmp0(lookup->org_of[ids[i]], lookup->org_of[ids[0]]) != 0 ||
		    (!lookup->org_of[ids[0]] && have_other_emails(lookup, ids[0], ids[i])))
			return false;
	return true;
}

static void fail_as_ambiguous(const struct lookup *lookup, const char *name, const GArray *callers, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);
	for (guint i = 0; i < MIN(callers->len, MOST_LISTED); i++) {
		uint32_t caller = g_array_index(callers, uint32_t, i);
		g_string_append(list, i ? ", " : "");
		append_name(list, lookup, rf_trace_caller(lookup->input->trace, caller), true);
		if (lookup->org_of[caller])
			append_name(g_string_append(list, " of "), lookup, lookup->org_of[caller], false);
	}
	rf_fail(error, "'%s' fits %s that are not of one org (give a key or an org: %s%s)", name,
		rf_counted(callers->len, "caller").text, list->str, callers->len > MOST_LISTED ? ", ..." : "");
}

/* Every name that would be found, once each and ending in NULL. */
static GPtrArray *known_names(const struct lookup *lookup)
{
	GPtrArray *names = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	for (uint32_t rank = 0; rank < lookup->caller_count; rank++) {
		uint32_t caller = rf_trace_busiest_first(lookup->input->trace)[rank];
		const char *key = rf_trace_caller(lookup->input->trace, caller);
		const char *own[] = { rf_directory_name(lookup->directory, key), lookup->org_of[caller], key };
		for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
			if (own[i] && g_hash_table_add(seen, (void *)own[i]))
				g_ptr_array_add(names, (void *)own[i]);
	}
	g_ptr_array_add(names, NULL);
	return names;
}

static void fail_as_unknown(const struct lookup *lookup, const char *name, GError **error)
{
	g_autoptr(GString) typed = g_string_new(NULL);
	append_name(typed, lookup, name, rf_policy_assignment(lookup->policy, name) != NULL);
	g_autoptr(GPtrArray) named = rf_directory_callers_named(lookup->directory, name);
	if (named->len || rf_policy_assignment(lookup->policy, name)) {
		rf_fail(error,
			"the policy lists '%s', but it has no request here (check the logs, --since and --until)",
			typed->str);
		return;
	}
	g_autoptr(GPtrArray) names = known_names(lookup);
	g_autoptr(GString) list = g_string_new(NULL);
	const char *nearest;
	for (int i = 0; i < MOST_CANDIDATES && (nearest = rf_nearest_name(name, (const char **)names->pdata)); i++) {
		append_name(g_string_append(list, i ? ", " : "the nearest: "), lookup, nearest,
			    rf_input_find_caller(lookup->input, nearest) != RF_NO_NAME);
		g_ptr_array_remove(names, (void *)nearest);
	}
	rf_fail(error, "no caller, org or customer is named '%s' (%s)", typed->str,
		list->len ? list->str
			  : "`ratefit audit` lists the callers; names come from the callers file of a --policy");
}

GArray *rf_find_customer(rf_caller_facts *facts, const rf_policy *policy, const rf_directory *directory,
			 const char *name, GError **error)
{
	g_auto(owned_lookup) lookup = { rf_caller_facts_input(facts), policy, directory };
	if (!start_lookup(&lookup, facts, error))
		return NULL;
	uint32_t caller = rf_input_find_caller(lookup.input, name);
	if (caller != RF_NO_NAME)
		return g_array_append_val(g_array_new(false, false, sizeof(caller)), caller);
	g_autofree char *digits = hash_digits(name);
	g_autoptr(GArray) callers = matching_callers(&lookup, name, digits);
	if (callers->len == 0)
		fail_as_unknown(&lookup, name, error);
	else if (digits ? callers->len > 1 : !belong_together(&lookup, callers))
		fail_as_ambiguous(&lookup, name, callers, error);
	else
		return g_steal_pointer(&callers);
	return NULL;
}

GPtrArray *rf_customer_keys(const rf_policy *policy, const rf_directory *directory, const char *name)
{
	GPtrArray *keys = g_ptr_array_new();
	g_ptr_array_add(keys, (void *)name);
	g_autoptr(GPtrArray) named = rf_directory_callers_named(directory, name);
	g_ptr_array_extend(keys, named, NULL, NULL);
	for (guint i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		if (is_same_name(assignment->org, name))
			g_ptr_array_add(keys, assignment->caller);
	}
	g_ptr_array_add(keys, NULL);
	return keys;
}

static bool has_word(const char *text, const char *word)
{
	size_t length = word ? strlen(word) : 0;
	for (const char *at = text; length && *at; at++)
		if ((at == text || !g_ascii_isalnum(at[-1])) && g_ascii_strncasecmp(at, word, length) == 0 &&
		    !g_ascii_isalnum(at[length]))
			return true;
	return false;
}

static bool names_caller(const struct lookup *lookup, uint32_t caller, const char *name)
{
	const char *key = rf_trace_caller(lookup->input->trace, caller);
	return has_word(name, key) || has_word(name, lookup->org_of[caller]) ||
	       has_word(name, rf_directory_name(lookup->directory, key));
}

void rf_find_others_names(rf_caller_facts *facts, const rf_policy *policy, const rf_directory *directory,
			  const GArray *callers, GHashTable *names, GHashTable *found)
{
	g_auto(owned_lookup) lookup = { rf_caller_facts_input(facts), policy, directory };
	if (!start_lookup(&lookup, facts, NULL))
		return;
	g_autofree bool *is_own = g_new0(bool, lookup.caller_count);
	for (guint i = 0; i < callers->len; i++)
		is_own[g_array_index(callers, uint32_t, i)] = true;
	const char *own_org = lookup.org_of[g_array_index(callers, uint32_t, 0)];
	g_autofree char **list = (char **)g_hash_table_get_keys_as_array(names, NULL);
	for (uint32_t caller = 0; caller < lookup.caller_count; caller++) {
		if (is_own[caller] || (lookup.org_of[caller] && is_same_name(own_org, lookup.org_of[caller])))
			continue;
		for (char **name = list; *name; name++)
			if (names_caller(&lookup, caller, *name))
				g_hash_table_add(found, *name);
	}
}
