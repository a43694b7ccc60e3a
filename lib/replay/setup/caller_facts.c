/* Finds out what a replay must know of each caller beforehand: its tier, its org, and which caller lists name it. */
#include "replay/setup/caller_facts.h"

#include "secret/secret.h"

#include <stdarg.h>

struct rf_caller_facts {
	rf_input *input;
	struct rf_logged_caller *callers;
	struct rf_medians *medians;
	GHashTable *memos;
};

rf_caller_facts *rf_caller_facts_new(rf_input *input)
{
	rf_caller_facts *facts = g_new0(rf_caller_facts, 1);
	facts->input = input;
	facts->memos = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return facts;
}

void rf_caller_facts_free(rf_caller_facts *facts)
{
	if (!facts)
		return;
	g_hash_table_unref(facts->memos);
	rf_medians_free(facts->medians);
	g_free(facts->callers);
	g_free(facts);
}

rf_input *rf_caller_facts_input(const rf_caller_facts *facts)
{
	return facts->input;
}

void rf_caller_facts_warn(rf_caller_facts *facts, struct rf_warning warning)
{
	rf_warn_once(facts->input->warnings, warning);
}

void *rf_caller_facts_memo(rf_caller_facts *facts, const char *key, size_t size_bytes)
{
	void *memo = g_hash_table_lookup(facts->memos, key);
	if (!memo) {
		memo = g_malloc0(size_bytes);
		g_hash_table_insert(facts->memos, g_strdup(key), memo);
	}
	return memo;
}

static void note_latest(const struct rf_visit *visit, rf_cursor *cursor)
{
	struct rf_logged_caller seen = { 0 };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = block->count; block->tier && row-- > 0;)
			if (block->tier[row]) {
				seen.tier = block->tier[row];
				break;
			}
		for (size_t row = 0; block->org && row < block->count; row++)
			if (block->org[row]) {
				seen.several_orgs |= seen.org && seen.org != block->org[row];
				seen.org = block->org[row];
			}
	}
	((struct rf_logged_caller *)visit->per_caller)[rf_cursor_partition(cursor)] = seen;
}

const struct rf_logged_caller *rf_caller_facts_callers(rf_caller_facts *facts, GError **error)
{
	if (facts->callers)
		return facts->callers;
	rf_trace *trace = facts->input->trace;
	const struct rf_trace_summary *summary = rf_trace_summary(trace);
	g_autofree struct rf_logged_caller *callers = g_new0(struct rf_logged_caller, summary->caller_count);
	struct rf_pass pass = { .visit = note_latest, .per_caller = callers, .per_caller_bytes = sizeof(*callers) };
	if (summary->fields & (RF_WITH(TIER) | RF_WITH(ORG)) && !rf_trace_run(trace, &pass, error))
		return NULL;
	return facts->callers = g_steal_pointer(&callers);
}

const struct rf_medians *rf_caller_facts_medians(rf_caller_facts *facts, GError **error)
{
	if (!facts->medians)
		facts->medians = rf_medians_new(facts->input->trace, error);
	return facts->medians;
}

bool rf_policy_names_tiers(const rf_policy *policy)
{
	return policy->tiers->len > 1 || !g_str_equal(policy->default_tier, RF_DEFAULT_TIER);
}

/* A log may spell a plan "Pro" where the policy has "pro". A plan's id that looks like a key may be masked. */
static int find_tier(const rf_policy *policy, const char *name)
{
	int index = rf_policy_tier_index(policy, name);
	bool is_masked = g_str_has_prefix(name, RF_FINGERPRINT_PREFIX);
	for (guint i = 0; index < 0 && i < policy->tiers->len; i++) {
		const char *tier = rf_policy_tier_name(policy, (int)i);
		if (g_ascii_strcasecmp(is_masked ? rf_fingerprint(rf_str_of(tier)).text : tier, name) == 0)
			index = (int)i;
	}
	return index;
}

#define UNPLACED UINT16_MAX

static void place_assigned(rf_caller_facts *facts, const rf_policy *policy, uint16_t *tier_of)
{
	bool any_found = false;
	for (guint i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		uint32_t caller = rf_input_find_caller(facts->input, assignment->caller);
		any_found |= caller != RF_NO_NAME;
		if (caller != RF_NO_NAME && assignment->tier)
			tier_of[caller] = (uint16_t)rf_policy_tier_index(policy, assignment->tier);
	}
	if (policy->callers->len > 0 && !any_found)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_UNMATCHED_CALLERS });
}

static bool place_logged(rf_caller_facts *facts, const rf_policy *policy, uint16_t *tier_of, uint32_t caller_count,
			 GError **error)
{
	const struct rf_logged_caller *logged = rf_caller_facts_callers(facts, error);
	if (!logged)
		return false;
	const rf_trace *trace = facts->input->trace;
	const rf_names *names = rf_trace_names(trace, RF_FIELD_TIER);
	g_autofree int *index_of = g_new(int, rf_names_count(names));
	for (uint32_t id = 0; id < rf_names_count(names); id++)
		index_of[id] = find_tier(policy, rf_names_text(names, id));

	int64_t unknown_count = 0;
	const char *example = NULL;
	for (uint32_t caller = 0; caller < caller_count; caller++) {
		uint32_t id = logged[caller].tier;
		if (tier_of[caller] != UNPLACED || id == 0)
			continue;
		if (index_of[id] >= 0) {
			tier_of[caller] = (uint16_t)index_of[id];
			continue;
		}
		unknown_count++;
		if (!example || strcmp(rf_names_text(names, id), example) < 0)
			example = rf_names_text(names, id);
	}
	if (unknown_count > 0)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_UNKNOWN_TIER, example, policy->default_tier,
								 unknown_count });
	return true;
}

uint16_t *rf_caller_facts_tiers(rf_caller_facts *facts, const rf_policy *policy, GError **error)
{
	if (policy->tiers->len > RF_MOST_TIERS) {
		rf_fail(error, "a policy can have %d tiers at most (give single callers an override instead)",
			RF_MOST_TIERS);
		return NULL;
	}
	const struct rf_trace_summary *summary = rf_trace_summary(facts->input->trace);
	g_autofree uint16_t *tier_of = g_new(uint16_t, summary->caller_count);
	for (uint32_t caller = 0; caller < summary->caller_count; caller++)
		tier_of[caller] = UNPLACED;
	place_assigned(facts, policy, tier_of);

	bool logged = summary->fields & RF_WITH(TIER);
	if (logged && rf_policy_names_tiers(policy) &&
	    !place_logged(facts, policy, tier_of, summary->caller_count, error))
		return NULL;
	if (!logged && policy->tiers->len > 1 && policy->callers->len == 0)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_TIERS, policy->default_tier });

	uint16_t fallback = (uint16_t)rf_policy_tier_index(policy, policy->default_tier);
	for (uint32_t caller = 0; caller < summary->caller_count; caller++)
		if (tier_of[caller] == UNPLACED)
			tier_of[caller] = fallback;
	return g_steal_pointer(&tier_of);
}

static bool is_network(const rf_caller_list *caller_list, const char *name)
{
	g_autofree char *base = g_strndup(name, strcspn(name, "/"));
	return strchr(name, '/') && rf_caller_list_find(caller_list, base);
}

const char *rf_caller_facts_hidden_network(const rf_caller_facts *facts, const rf_caller_list *caller_list)
{
	for (size_t i = 0; facts->input->masked && i < rf_caller_list_length(caller_list); i++)
		if (is_network(caller_list, rf_caller_list_name(caller_list, i)))
			return rf_caller_list_name(caller_list, i);
	return NULL;
}

bool *rf_caller_facts_listed(rf_caller_facts *facts, const rf_caller_list *caller_list)
{
	const rf_trace *trace = facts->input->trace;
	uint32_t count = rf_trace_summary(trace)->caller_count;
	bool *listed = g_new0(bool, count);
	const char *network = rf_caller_facts_hidden_network(facts, caller_list);
	if (network)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_MASKED_NETWORK, network });
	for (size_t i = 0; i < rf_caller_list_length(caller_list); i++) {
		uint32_t caller = rf_input_find_caller(facts->input, rf_caller_list_name(caller_list, i));
		if (caller != RF_NO_NAME)
			listed[caller] = true;
	}
	if (rf_caller_list_has_addresses(caller_list))
		for (uint32_t caller = 0; caller < count; caller++)
			listed[caller] |= rf_caller_list_find(caller_list, rf_trace_caller(trace, caller)) != NULL;
	return listed;
}
