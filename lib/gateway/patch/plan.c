/*
 * Works out the least change that turns a configuration's limits into a policy's. A limit is known by what it sees:
 * its requests, its callers and its key. One that sees what a limit of the configuration does only changes its numbers.
 */
#include "gateway/config/networks.h"
#include "gateway/patch/internal.h"

/* What one limit sees. */
struct scope {
	const rf_limit *limit;
	const char *requests; /* '1' or '0' for each request case */
	const char **keys; /* for each caller case, what it counts by; NULL if it does not see them */
	bool is_planned;
};

struct planner {
	struct rf_patch *patch;
	const struct rf_cases *cases;
	unsigned can;
	GPtrArray *scopes[2]; /* by side */
};

static const struct rf_caller_case *caller_at(const struct rf_cases *cases, size_t index)
{
	return &g_array_index(cases->callers, struct rf_caller_case, index);
}

static struct scope *new_scope(const struct rf_cases *cases, size_t side, const rf_limit *limit)
{
	struct scope *scope = rf_config_new0(cases->config, struct scope);
	char *requests = rf_config_keep(cases->config, g_strnfill(cases->requests->len, '0'), g_free);

	for (size_t i = 0; i < cases->requests->len; i++)
		if (rf_limit_covers(limit, g_array_index(cases->requests, struct rf_request_case, i).routes[side]))
			requests[i] = '1';
	*scope = (struct scope){ limit, requests,
				 rf_config_keep(cases->config, g_new0(const char *, cases->callers->len), g_free) };
	return scope;
}

/* In the policy's order. A limit that sees no caller has none. */
static GPtrArray *list_scopes(const struct rf_cases *cases, size_t side)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(cases->sides[side].policy);
	g_autoptr(GHashTable) by_limit = g_hash_table_new(NULL, NULL);
	GPtrArray *scopes = rf_config_list(cases->config);

	for (size_t c = 0; c < cases->callers->len; c++) {
		const GPtrArray *own = caller_at(cases, c)->limits[side];
		for (size_t i = 0; i < own->len; i++) {
			if (!g_hash_table_contains(by_limit, own->pdata[i]))
				g_hash_table_insert(by_limit, own->pdata[i], new_scope(cases, side, own->pdata[i]));
			((struct scope *)g_hash_table_lookup(by_limit, own->pdata[i]))->keys[c] =
				rf_case_key(cases, side, caller_at(cases, c), own->pdata[i]);
		}
	}
	for (size_t i = 0; i < limits->len; i++)
		if (g_hash_table_contains(by_limit, limits->pdata[i]))
			g_ptr_array_add(scopes, g_hash_table_lookup(by_limit, limits->pdata[i]));
	return scopes;
}

/* Whether `wanted` is of the same kind as `today`, on the same requests, and counts some of its callers as it does. */
static bool is_part_of(const struct rf_cases *cases, const struct scope *wanted, const struct scope *today)
{
	bool is_part = g_str_equal(wanted->requests, today->requests) &&
		       (strchr(today->requests, '1') || g_strcmp0(wanted->limit->name, today->limit->name) == 0) &&
		       rf_rule_caps_concurrency(&wanted->limit->rule) == rf_rule_caps_concurrency(&today->limit->rule);

	for (size_t c = 0; is_part && c < cases->callers->len; c++)
		is_part = !wanted->keys[c] || g_strcmp0(wanted->keys[c], today->keys[c]) == 0;
	return is_part;
}

/*
 * The callers of `today` that `wanted` sees, or those that it does not. NULL if a list of names cannot pick them, since
 * some are unlisted, or are seen only from some networks.
 */
static GPtrArray *list_callers(const struct rf_cases *cases, const struct scope *wanted, const struct scope *today,
			       bool seen)
{
	g_autoptr(GHashTable) picked = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *names = rf_config_list(cases->config);

	for (int pass = 0; pass < 2; pass++) {
		for (size_t c = 0; c < cases->callers->len; c++) {
			const GPtrArray *own = caller_at(cases, c)->names;
			bool is_picked = (wanted->keys[c] != NULL) == seen;

			if (!today->keys[c] || is_picked == (pass == 1))
				continue;
			if (is_picked && own->len == 0)
				return NULL;
			for (size_t i = 0; i < own->len; i++) {
				if (!is_picked && g_hash_table_contains(picked, own->pdata[i]))
					return NULL;
				if (is_picked && g_hash_table_add(picked, own->pdata[i]))
					g_ptr_array_add(names, own->pdata[i]);
			}
		}
	}
	return names;
}

static bool same_numbers(rf_config *config, const rf_limit *a, const rf_limit *b)
{
	return g_str_equal(rf_case_numbers(config, a, NULL), rf_case_numbers(config, b, NULL));
}

/* Whether the gateway's limit can become this one by a change of its numbers. */
static bool takes_numbers(const rf_limit *today, const rf_limit *wanted)
{
	return today->rule.algorithm == wanted->rule.algorithm && !wanted->per_seat && !wanted->route_costs->len &&
	       rf_limit_cost(today, NULL) == rf_limit_cost(wanted, NULL) && today->rule.ban_us == wanted->rule.ban_us;
}

/* How well a new limit continues one of today's: 0 if it cannot. */
static int64_t rank_as_successor(const struct planner *planner, const struct scope *wanted, const struct scope *today)
{
	if (wanted->is_planned || !takes_numbers(today->limit, wanted->limit) ||
	    !today->limit->counter != !wanted->limit->counter || !is_part_of(planner->cases, wanted, today))
		return 0;
	const GPtrArray *skipped = list_callers(planner->cases, wanted, today, false);
	if (!skipped || (skipped->len && !(planner->can & RF_PATCH_BESIDE)))
		return 0;
	return 4 * (int64_t)(G_MAXUINT - skipped->len) + 2 * (g_strcmp0(wanted->limit->name, today->limit->name) == 0) +
	       same_numbers(planner->patch->config, wanted->limit, today->limit);
}

static struct scope *find_successor(const struct planner *planner, const struct scope *today, bool by_name)
{
	struct scope *best = NULL;
	int64_t best_rank = 0;

	for (size_t i = 0; i < planner->scopes[RF_WANTED]->len; i++) {
		struct scope *wanted = planner->scopes[RF_WANTED]->pdata[i];
		int64_t rank = by_name && g_strcmp0(wanted->limit->name, today->limit->name) != 0
				       ? 0
				       : rank_as_successor(planner, wanted, today);

		best = rank > best_rank ? wanted : best;
		best_rank = MAX(rank, best_rank);
	}
	return best;
}

static const struct rf_applied_limit *applied_of(const struct planner *planner, const struct scope *today)
{
	return g_hash_table_lookup(planner->patch->import->applied, today->limit);
}

static void plan_changes(struct planner *planner, GHashTable *replaced)
{
	const GPtrArray *todays = planner->scopes[RF_TODAY];
	GArray *changes = g_array_set_size(planner->patch->changes, todays->len);

	for (int by_name = 1; by_name >= 0; by_name--) {
		for (size_t i = 0; i < todays->len; i++) {
			const struct scope *today = todays->pdata[i];
			struct rf_planned_change *change = &g_array_index(changes, struct rf_planned_change, i);

			if (change->wanted)
				continue;
			*change = (struct rf_planned_change){ applied_of(planner, today),
							      .skipped = rf_config_list(planner->patch->config) };
			struct scope *wanted = g_hash_table_contains(replaced, change->today->name)
						       ? NULL
						       : find_successor(planner, today, by_name);
			if (!wanted)
				continue;
			wanted->is_planned = true;
			change->wanted = wanted->limit;
			change->resizes = !same_numbers(planner->patch->config, today->limit, wanted->limit);
			change->skipped = list_callers(planner->cases, wanted, today, false);
		}
	}
}

/* Overrides with equal numbers can share one limit, if it has a counter for each caller. */
static bool join_addition(struct rf_patch *patch, const struct rf_planned_addition *added)
{
	for (size_t i = 0; i < patch->additions->len && !added->all_but && rf_counts_by(added->wanted, "caller"); i++) {
		struct rf_planned_addition *known = &g_array_index(patch->additions, struct rf_planned_addition, i);

		if (known->beside == added->beside && !known->all_but && !added->wanted->counter &&
		    !known->wanted->counter && g_strcmp0(known->wanted->name, added->wanted->name) == 0 &&
		    same_numbers(patch->config, known->wanted, added->wanted)) {
			g_ptr_array_extend(known->callers, added->callers, NULL, NULL);
			return true;
		}
	}
	return false;
}

/* An override has the name of the limit that it replaces, so a first round tries only that one. */
static bool plan_addition(struct planner *planner, const struct scope *wanted, GHashTable *replaced)
{
	size_t count = planner->scopes[RF_TODAY]->len;

	for (size_t i = 0; i < 2 * count; i++) {
		const struct scope *today = planner->scopes[RF_TODAY]->pdata[i % count];
		struct rf_planned_addition added = { applied_of(planner, today), wanted->limit };

		if ((i < count && g_strcmp0(today->limit->name, wanted->limit->name) != 0) ||
		    g_hash_table_contains(replaced, added.beside->name) ||
		    !takes_numbers(today->limit, wanted->limit) || !is_part_of(planner->cases, wanted, today))
			continue;
		GPtrArray *seen = list_callers(planner->cases, wanted, today, true);
		GPtrArray *unseen = list_callers(planner->cases, wanted, today, false);
		/* A limit for a whole tier must see the callers that join it later, so it lists those that it skips. */
		added.all_but = unseen && (!seen || unseen->len < seen->len);
		added.callers = added.all_but ? unseen : seen;
		if (!added.callers)
			continue;
		if (!join_addition(planner->patch, &added))
			g_array_append_val(planner->patch->additions, added);
		return true;
	}
	return false;
}

GHashTable *rf_plan_limits(struct rf_patch *patch, unsigned can, const struct rf_cases *cases, GHashTable *replaced)
{
	struct planner planner = { patch, cases, can, { list_scopes(cases, RF_TODAY), list_scopes(cases, RF_WANTED) } };
	GHashTable *rest = rf_config_pointer_table(patch->config);

	plan_changes(&planner, replaced);
	for (size_t i = 0; i < planner.scopes[RF_WANTED]->len; i++) {
		const struct scope *wanted = planner.scopes[RF_WANTED]->pdata[i];

		if (!wanted->is_planned && strchr(wanted->requests, '1') &&
		    !(can & RF_PATCH_BESIDE && plan_addition(&planner, wanted, replaced)))
			g_hash_table_add(rest, (void *)wanted->limit);
	}
	return rest;
}

#define EXEMPT "\n" /* in place of a tier's name, which cannot hold a line break */

static const char *placement(const rf_policy *policy, const char *caller)
{
	const rf_assignment *assignment = rf_policy_assignment(policy, caller);

	if (rf_caller_list_find(policy->exempt, caller))
		return EXEMPT;
	return assignment && assignment->tier ? assignment->tier : policy->default_tier;
}

static void place_caller(rf_policy *policy, const char *caller, const char *tier)
{
	rf_caller_list *exempt = NULL;

	for (size_t i = 0; i < rf_caller_list_length(policy->exempt); i++)
		if (!g_str_equal(rf_caller_list_name(policy->exempt, i), caller))
			rf_caller_list_add_from(&exempt, rf_caller_list_name(policy->exempt, i), policy->exempt, i);
	if (g_str_equal(tier, EXEMPT))
		rf_caller_list_add(&exempt, caller, "");
	else
		rf_policy_assign(policy, caller, tier);
	rf_caller_list_free(policy->exempt);
	policy->exempt = exempt;
}

void rf_plan_moves(struct rf_patch *patch, rf_policy *today, const rf_policy *wanted)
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
