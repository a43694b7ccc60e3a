/* Finds out what a replay must know of each caller beforehand: its tier, its org, and which caller lists name it. */
#include "replay/setup/caller_facts.h"

#include "trace/excerpt.h"

struct rf_caller_facts {
	rf_input *input;
	struct rf_logged_caller *callers;
	GArray *stays;
	struct rf_medians *medians[RF_FIELD_COUNT];
	bool assumes_largest;
	GHashTable *memos;
};

rf_caller_facts *rf_caller_facts_new(rf_input *input)
{
	rf_caller_facts *facts = g_new0(rf_caller_facts, 1);
	facts->input = input;
	facts->stays = g_array_new(false, false, sizeof(struct rf_stay));
	facts->memos = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return facts;
}

rf_caller_facts *rf_caller_facts_new_lenient(rf_input *input)
{
	rf_caller_facts *facts = rf_caller_facts_new(input);
	facts->assumes_largest = true;
	return facts;
}

void rf_caller_facts_free(rf_caller_facts *facts)
{
	if (!facts)
		return;
	g_hash_table_unref(facts->memos);
	g_array_unref(facts->stays);
	RF_EACH_FIELD (field, RF_ALL_FIELDS)
		rf_medians_free(facts->medians[field]);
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

static void count_stays(const struct rf_visit *visit, rf_cursor *cursor, uint32_t tier)
{
	rf_cursor_rewind(cursor);
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));)
		for (size_t row = 0; row < block->count; row++) {
			tier = block->tier[row] ? block->tier[row] : tier;
			rf_tally_add(visit->tallies, rf_stay_key(block->caller, tier), 1);
		}
}

static void note_latest(const struct rf_visit *visit, rf_cursor *cursor)
{
	struct rf_logged_caller seen = { 0 };
	for (const struct rf_block *block; (block = rf_cursor_next(cursor));) {
		for (size_t row = 0; block->tier && row < block->count; row++)
			if (G_UNLIKELY(block->tier[row] != seen.tier) && block->tier[row]) {
				seen.several_tiers |= seen.tier != 0;
				seen.first_tier = seen.first_tier ? seen.first_tier : block->tier[row];
				seen.tier = block->tier[row];
			}
		for (size_t row = 0; block->org && row < block->count; row++)
			if (block->org[row]) {
				seen.several_orgs |= seen.org && seen.org != block->org[row];
				seen.org = block->org[row];
			}
	}
	((struct rf_logged_caller *)visit->per_caller)[rf_cursor_partition(cursor)] = seen;
	if (seen.several_tiers)
		count_stays(visit, cursor, seen.first_tier);
}

static void add_stay(void *stays, struct rf_tally_entry entry)
{
	g_array_append_vals(
		stays, &(struct rf_stay){ (uint32_t)((uint64_t)entry.key >> 32), (uint32_t)entry.key, entry.sum }, 1);
}

/* An excerpt knows the tier and org of absent rows, but not their times, which matter to a caller that has several. */
static void add_absent_rows(rf_trace *trace, uint32_t caller, struct rf_logged_caller *seen)
{
	struct rf_absent absent = rf_trace_absent(trace, caller);
	if (absent.requests == 0)
		return;
	seen->tier = seen->first_tier = seen->tier ? seen->tier : absent.tier;
	seen->org = seen->org ? seen->org : absent.org;
	if (seen->several_tiers || seen->several_orgs || (absent.tier && absent.tier != seen->tier) ||
	    (absent.org && absent.org != seen->org))
		rf_trace_need_all(trace);
}

const struct rf_logged_caller *rf_caller_facts_callers(rf_caller_facts *facts, GError **error)
{
	if (facts->callers)
		return facts->callers;
	rf_trace *trace = facts->input->trace;
	const struct rf_trace_summary *summary = rf_trace_summary(trace);
	g_autofree struct rf_logged_caller *callers = g_new0(struct rf_logged_caller, summary->caller_count);
	g_auto(rf_tally) stays = { 0 };
	struct rf_pass pass = { .visit = note_latest,
				.per_caller = callers,
				.per_caller_bytes = sizeof(*callers),
				.tallies = &stays,
				.tally_count = 1 };
	if (summary->fields & (RF_WITH(TIER) | RF_WITH(ORG)) && !rf_trace_run_on_rows(trace, &pass, error))
		return NULL;
	for (uint32_t caller = 0; caller < summary->caller_count; caller++)
		add_absent_rows(trace, caller, &callers[caller]);
	rf_tally_each(&stays, add_stay, facts->stays);
	return facts->callers = g_steal_pointer(&callers);
}

const GArray *rf_caller_facts_stays(const rf_caller_facts *facts)
{
	return facts->stays;
}

const struct rf_medians *rf_caller_facts_medians(rf_caller_facts *facts, enum rf_field field, GError **error)
{
	struct rf_medians **medians = &facts->medians[field];
	if (!*medians)
		*medians = rf_medians_new(facts->input->trace, field,
					  facts->assumes_largest && field != RF_FIELD_DURATION, error);
	if (!*medians || field == RF_FIELD_DURATION || (*medians)->missing == 0)
		return *medians;
	if ((*medians)->missing == rf_trace_summary(facts->input->trace)->requests) {
		rf_fail(error, "every request was refused and logs no cost, so a limit on cost cannot be replayed "
			       "(add logs with admitted requests)");
		return NULL;
	}
	rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_ESTIMATED_COSTS, .count = (*medians)->missing });
	return *medians;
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
