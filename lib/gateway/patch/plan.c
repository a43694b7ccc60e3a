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
	struct rf_plan *plan;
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

static bool sees_no_more_requests(const struct scope *wanted, const struct scope *today)
{
	size_t i = 0;

	while (wanted->requests[i] && wanted->requests[i] <= today->requests[i])
		i++;
	return !wanted->requests[i];
}

/*
 * Whether `wanted` is of the same kind as `today`, on the same requests, and counts some of its callers as it does. One
 * of the same name may see fewer requests, if the patcher can narrow limits.
 */
static bool is_part_of(const struct planner *planner, const struct scope *wanted, const struct scope *today)
{
	bool same_name = g_strcmp0(wanted->limit->name, today->limit->name) == 0;
	bool is_part = g_str_equal(wanted->requests, today->requests)
			       ? same_name || strchr(today->requests, '1')
			       : same_name && planner->can & RF_PATCH_NARROWS && strchr(wanted->requests, '1') &&
					 sees_no_more_requests(wanted, today);

	is_part &= rf_rule_caps_concurrency(&wanted->limit->rule) == rf_rule_caps_concurrency(&today->limit->rule);
	for (size_t c = 0; is_part && c < planner->cases->callers->len; c++)
		is_part = !wanted->keys[c] || g_strcmp0(wanted->keys[c], today->keys[c]) == 0;
	return is_part;
}

/* Whether a selector keeps the caller case from the limit, by its network. */
static bool is_selected_out(const struct planner *planner, const rf_limit *wanted, size_t caller_case)
{
	const char *address = caller_at(planner->cases, caller_case)->address;

	return planner->can & RF_PATCH_NARROWS && address &&
	       (rf_caller_list_find(wanted->exempt, address) ||
		rf_caller_list_find(planner->cases->sides[RF_WANTED].policy->exempt, address));
}

/*
 * The callers of `today` that `wanted` sees, or those that it does not. NULL if a list of names cannot pick them, since
 * some are unlisted, or are seen only from some networks.
 */
static GPtrArray *list_callers(const struct planner *planner, const struct scope *wanted, const struct scope *today,
			       bool seen)
{
	const struct rf_cases *cases = planner->cases;
	g_autoptr(GHashTable) picked = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *names = rf_config_list(cases->config);

	for (int pass = 0; pass < 2; pass++) {
		for (size_t c = 0; c < cases->callers->len; c++) {
			const GPtrArray *own = caller_at(cases, c)->names;
			bool is_picked = (wanted->keys[c] != NULL) == seen;

			if (!today->keys[c] || is_picked == (pass == 1) || is_selected_out(planner, wanted->limit, c))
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
	return today->rule.algorithm == wanted->rule.algorithm && !wanted->per_seat && !wanted->cost_name &&
	       !wanted->route_costs->len && rf_limit_cost(today, NULL) == rf_limit_cost(wanted, NULL) &&
	       today->rule.ban_us == wanted->rule.ban_us;
}

/* How well a new limit continues one of today's: 0 if it cannot. */
static int64_t rank_as_successor(const struct planner *planner, const struct scope *wanted, const struct scope *today)
{
	if (wanted->is_planned || !takes_numbers(today->limit, wanted->limit) ||
	    !today->limit->counter != !wanted->limit->counter || !is_part_of(planner, wanted, today))
		return 0;
	const GPtrArray *skipped = list_callers(planner, wanted, today, false);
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

static void add_new_networks(rf_config *config, rf_limit *selector, const rf_caller_list *exempt, const rf_limit *today)
{
	for (size_t i = 0; i < rf_caller_list_length(exempt); i++) {
		const char *name = rf_caller_list_name(exempt, i);
		if (rf_network_bits(config, name) && !rf_caller_list_find(today->exempt, name))
			rf_caller_list_add(&selector->exempt, name, "");
	}
}

/* Whether some new limit that continues a limit of this counter of the gateway is for the route. */
static bool counter_covers(const struct planner *planner, const struct rf_applied_limit *counter, const char *route)
{
	for (size_t i = 0; i < planner->patch->changes->len; i++) {
		const struct rf_planned_change *change =
			&g_array_index(planner->patch->changes, struct rf_planned_change, i);
		if (change->wanted && g_str_equal(change->today->name, counter->name) &&
		    rf_limit_covers(change->wanted, route))
			return true;
	}
	return false;
}

/* With a `counter`, the selector is for all the limits that share it. Otherwise it is for `wanted` alone. */
static void select_routes(const struct planner *planner, rf_limit *selector, const rf_limit *wanted,
			  const struct rf_applied_limit *counter)
{
	const rf_policy *policy = planner->cases->sides[RF_WANTED].policy;
	bool takes_rest = counter ? counter_covers(planner, counter, NULL) : rf_limit_covers(wanted, NULL);
	g_autoptr(GStrvBuilder) others = g_strv_builder_new();

	for (size_t i = 0; i < policy->routes->len; i++) {
		const char *route = rf_policy_route_name(policy, i);
		if ((counter ? counter_covers(planner, counter, route) : rf_limit_covers(wanted, route)) != takes_rest)
			g_strv_builder_add(others, route);
	}
	g_auto(GStrv) names = g_strv_builder_end(others);
	if (*names)
		*(takes_rest ? &selector->except : &selector->routes) = g_steal_pointer(&names);
}

/* Records the selector that narrows `today` to the routes and networks of `wanted`, if it needs one. */
static void plan_selector(struct planner *planner, const struct scope *wanted, const struct scope *today,
			  const struct rf_applied_limit *counter)
{
	rf_config *config = planner->patch->config;
	rf_limit *selector = rf_config_keep(config, rf_limit_new(&rf_token_bucket), (GDestroyNotify)rf_limit_free);

	if (!(planner->can & RF_PATCH_NARROWS))
		return;
	add_new_networks(config, selector, wanted->limit->exempt, today->limit);
	add_new_networks(config, selector, planner->cases->sides[RF_WANTED].policy->exempt, today->limit);
	if (!g_str_equal(wanted->requests, today->requests))
		select_routes(planner, selector, wanted->limit, counter);
	if (selector->exempt || selector->routes || selector->except)
		g_hash_table_insert(planner->plan->selectors, (void *)wanted->limit, selector);
}

static void plan_changes(struct planner *planner, GHashTable *replaced)
{
	const GPtrArray *todays = planner->scopes[RF_TODAY];
	g_autofree struct scope **successors = g_new0(struct scope *, todays->len + 1);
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
			change->skipped = list_callers(planner, wanted, today, false);
			successors[i] = wanted;
		}
	}
	for (size_t i = 0; i < todays->len; i++)
		if (successors[i])
			plan_selector(planner, successors[i], todays->pdata[i], applied_of(planner, todays->pdata[i]));
}

static bool act_alike(const rf_limit *a, const rf_limit *b)
{
	g_autofree char *one = rf_limit_spec(a), *other = rf_limit_spec(b);

	return g_str_equal(one, other);
}

/* Overrides with equal numbers can share one limit, if it has a counter for each caller. */
static bool join_addition(struct rf_patch *patch, const struct rf_planned_addition *added)
{
	for (size_t i = 0; i < patch->additions->len && !added->all_but && rf_counts_by(added->wanted, "caller"); i++) {
		struct rf_planned_addition *known = &g_array_index(patch->additions, struct rf_planned_addition, i);

		if (known->beside == added->beside && !known->all_but && !added->wanted->counter &&
		    !known->wanted->counter && act_alike(known->wanted, added->wanted)) {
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
		const struct scope *today = planner->scopes[RF_TODAY]->pdata[i < count ? i : i - count];
		struct rf_planned_addition added = { applied_of(planner, today), wanted->limit };

		/* Its namesake comes first. Another limit will do only if the policy knows all of what that sees. */
		if (((i < count || added.beside->is_approximate) &&
		     g_strcmp0(today->limit->name, wanted->limit->name) != 0) ||
		    g_hash_table_contains(replaced, added.beside->name) ||
		    !takes_numbers(today->limit, wanted->limit) || !is_part_of(planner, wanted, today))
			continue;
		GPtrArray *seen = list_callers(planner, wanted, today, true);
		GPtrArray *unseen = list_callers(planner, wanted, today, false);
		/* A limit for a whole tier must see the callers that join it later, so it lists those that it skips. */
		added.all_but = unseen && (!seen || unseen->len < seen->len);
		added.callers = added.all_but ? unseen : seen;
		if (!added.callers)
			continue;
		plan_selector(planner, wanted, today, NULL);
		if (!join_addition(planner->patch, &added))
			g_array_append_val(planner->patch->additions, added);
		return true;
	}
	return false;
}

static void add_neighbours(struct planner *planner, const struct scope *wanted)
{
	for (size_t i = 0; i < planner->scopes[RF_TODAY]->len; i++) {
		const struct scope *today = planner->scopes[RF_TODAY]->pdata[i];
		for (size_t r = 0; wanted->requests[r]; r++)
			if (wanted->requests[r] == '1' && today->requests[r] == '1')
				g_hash_table_add(planner->plan->neighbours, (void *)applied_of(planner, today));
	}
}

struct rf_plan rf_plan_limits(struct rf_patch *patch, unsigned can, const struct rf_cases *cases, GHashTable *replaced)
{
	struct rf_plan plan = { rf_config_pointer_table(patch->config), rf_config_pointer_table(patch->config),
				rf_config_pointer_table(patch->config) };
	struct planner planner = {
		patch, cases, can, { list_scopes(cases, RF_TODAY), list_scopes(cases, RF_WANTED) }, &plan
	};

	plan_changes(&planner, replaced);
	for (size_t i = 0; i < planner.scopes[RF_WANTED]->len; i++) {
		const struct scope *wanted = planner.scopes[RF_WANTED]->pdata[i];

		if (wanted->is_planned || !strchr(wanted->requests, '1') ||
		    (can & RF_PATCH_BESIDE && plan_addition(&planner, wanted, replaced)))
			continue;
		g_hash_table_add(plan.rest, (void *)wanted->limit);
		add_neighbours(&planner, wanted);
	}
	return plan;
}
