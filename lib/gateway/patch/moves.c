/* Finds the callers and networks that can get their new limits by an entry in one of the configuration's own tables. */
#include "gateway/config/networks.h"
#include "gateway/patch/internal.h"

#define EXEMPT "\n" /* in place of a tier's name, which cannot hold a line break */

static const char *placement(const rf_policy *policy, const char *caller)
{
	const rf_assignment *assignment = rf_policy_assignment(policy, caller);

	if (rf_caller_list_find(policy->exempt, caller))
		return EXEMPT;
	return assignment && assignment->tier ? assignment->tier : policy->default_tier;
}

static void remove_name(rf_caller_list **list, const char *name)
{
	rf_caller_list *others = NULL;

	for (size_t i = 0; i < rf_caller_list_length(*list); i++)
		if (!g_str_equal(rf_caller_list_name(*list, i), name))
			rf_caller_list_add_from(&others, rf_caller_list_name(*list, i), *list, i);
	rf_caller_list_free(*list);
	*list = others;
}

static void place_caller(rf_policy *policy, const char *caller, const char *tier)
{
	remove_name(&policy->exempt, caller);
	if (g_str_equal(tier, EXEMPT))
		rf_caller_list_add(&policy->exempt, caller, "");
	else
		rf_policy_assign(policy, caller, tier);
}

static void move_callers(struct rf_patch *patch, rf_policy *today, const rf_policy *wanted)
{
	rf_config *config = patch->config;
	GPtrArray *names = rf_policy_listed_names(config, today);
	GHashTable *examples = rf_config_table(config);

	for (size_t i = names->len; i-- > 0;) {
		const char *name = names->pdata[i] = (void *)rf_config_printf(config, "%s", (char *)names->pdata[i]);
		if (!rf_policy_override(today, name) && !rf_network_bits(config, name))
			g_hash_table_insert(examples, (void *)rf_config_printf(config, "%s", placement(today, name)),
					    (void *)name);
	}
	g_hash_table_insert(examples, today->default_tier, NULL);
	g_ptr_array_extend(names, rf_policy_listed_names(config, wanted), NULL, NULL);
	for (size_t i = 0; i < names->len && patch->import->caller_lookups->len; i++) {
		struct rf_planned_move move = { rf_config_printf(config, "%s",
								 rf_listed_form(config, today, names->pdata[i])) };
		const char *tier = placement(wanted, rf_listed_form(config, wanted, names->pdata[i]));

		if (rf_network_bits(config, move.caller) || rf_policy_override(today, move.caller) ||
		    g_str_equal(placement(today, move.caller), tier) || !g_hash_table_contains(examples, tier))
			continue;
		move.like = g_hash_table_lookup(examples, tier);
		if (move.like && g_str_has_prefix(move.like, RF_BEARER) && !strchr(move.caller, ' '))
			move.caller = rf_config_printf(config, RF_BEARER "%s", move.caller);
		g_array_append_val(patch->moves, move);
		place_caller(today, move.caller, tier);
	}
}

/* Whether the wanted policy spares the network from the limit that has the name of today's. */
static bool stays_exempt(const rf_policy *wanted, const rf_limit *today, const char *network)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(wanted);
	size_t i = 0;

	while (i < limits->len && (g_strcmp0(((const rf_limit *)limits->pdata[i])->name, today->name) != 0 ||
				   rf_caller_list_find(((const rf_limit *)limits->pdata[i])->exempt, network)))
		i++;
	return i == limits->len || rf_caller_list_find(wanted->exempt, network);
}

/* Of today's limits that spare `like`, how many should spare `network`, and how many should not. */
struct agreement {
	size_t agreeing, differing;
};

static struct agreement compare_networks(const GPtrArray *todays, const rf_policy *wanted, const char *like,
					 const char *network)
{
	struct agreement counts = { 0 };

	for (size_t i = 0; i < todays->len; i++)
		if (rf_caller_list_find(((const rf_limit *)todays->pdata[i])->exempt, like))
			(*(stays_exempt(wanted, todays->pdata[i], network) ? &counts.agreeing : &counts.differing))++;
	return counts;
}

static void move_network(struct rf_patch *patch, const GPtrArray *todays, const char *network, const char *like)
{
	struct rf_planned_move move = { network, like, true };

	g_array_append_val(patch->moves, move);
	for (size_t i = 0; i < todays->len; i++) {
		rf_limit *limit = todays->pdata[i];
		if (!like)
			remove_name(&limit->exempt, network);
		else if (rf_caller_list_find(limit->exempt, like))
			rf_caller_list_add(&limit->exempt, network, "");
	}
}

static GPtrArray *listed_networks(rf_config *config, const rf_policy *policy)
{
	const GPtrArray *names = rf_policy_listed_names(config, policy);
	GPtrArray *networks = rf_config_list(config);

	for (size_t i = 0; i < names->len; i++)
		if (rf_network_bits(config, names->pdata[i]))
			g_ptr_array_add(networks, (void *)rf_config_printf(config, "%s", (char *)names->pdata[i]));
	return networks;
}

static void move_networks(struct rf_patch *patch, rf_policy *today, const rf_policy *wanted)
{
	const GPtrArray *known = listed_networks(patch->config, today),
			*networks = listed_networks(patch->config, wanted);
	g_autoptr(GPtrArray) todays = rf_policy_all_limits(today);

	for (size_t n = 0; n < networks->len; n++) {
		const char *best = NULL;
		size_t most = 0;

		for (size_t k = 0; k < known->len && !rf_list_has(known, networks->pdata[n]); k++) {
			struct agreement counts = compare_networks(todays, wanted, known->pdata[k], networks->pdata[n]);
			best = !counts.differing && counts.agreeing > most ? known->pdata[k] : best;
			most = counts.differing ? most : MAX(most, counts.agreeing);
		}
		if (best && compare_networks(todays, wanted, networks->pdata[n], networks->pdata[n]).agreeing == 0)
			move_network(patch, todays, networks->pdata[n], best);
	}
	for (size_t k = 0; k < known->len; k++) {
		struct agreement counts = compare_networks(todays, wanted, known->pdata[k], known->pdata[k]);
		if (counts.differing && !rf_list_has(networks, known->pdata[k]))
			move_network(patch, todays, known->pdata[k], NULL);
	}
}

/* Only the default tier's limits say what the gateway does with a missing key. The next default's will do the same. */
static void keep_missing(const GPtrArray *old_limits, const GPtrArray *new_limits)
{
	for (size_t i = 0; i < old_limits->len; i++)
		for (size_t k = 0; rf_counts_by(old_limits->pdata[i], "caller") && k < new_limits->len; k++)
			((rf_limit *)new_limits->pdata[k])->missing = ((const rf_limit *)old_limits->pdata[i])->missing;
}

/* Unlisted callers move like one that is listed on their new tier. */
static void move_unlisted(struct rf_patch *patch, rf_policy *today, const rf_policy *wanted)
{
	for (size_t i = 0; i < today->callers->len && !g_str_equal(today->default_tier, wanted->default_tier); i++) {
		const rf_assignment *listed = today->callers->pdata[i];
		struct rf_planned_move move = { .like = rf_config_printf(patch->config, "%s", listed->caller) };

		if (g_strcmp0(listed->tier, wanted->default_tier) != 0)
			continue;
		g_array_append_val(patch->moves, move);
		keep_missing(rf_policy_tier(today, today->default_tier)->limits,
			     rf_policy_tier(today, wanted->default_tier)->limits);
		g_free(today->default_tier);
		today->default_tier = g_strdup(wanted->default_tier);
	}
}

void rf_plan_moves(struct rf_patch *patch, unsigned can, rf_policy *today, const rf_policy *wanted)
{
	if (can & RF_PATCH_NARROWS) {
		move_unlisted(patch, today, wanted);
		move_networks(patch, today, wanted);
	}
	move_callers(patch, today, wanted);
}
