/* Checks that a patched configuration gives every request the limits that the policy does. */
#include "gateway/patch/internal.h"

#define PATCHED 0 /* the side that the patched files import as */
#define ADDED 2 /* the side of the limits that the exporter wrote, if there is one */
#define TODAY 3 /* with it, the side of the configuration as it was */

struct check {
	struct rf_patch *patch;
	const struct rf_cases *cases;
	GHashTable *found, *missed; /* of the added limits; `missed` has an example of a request */
	GHashTable *noted;
};

static const char *description(const struct rf_cases *cases, size_t side, const struct rf_request_case *request,
			       const struct rf_caller_case *caller, const rf_limit *limit)
{
	return rf_config_printf(cases->config, "%s %s %d", rf_case_numbers(cases->config, limit, request->routes[side]),
				rf_case_key(cases, side, caller, limit), limit->dry_run);
}

/* A gateway may have one answer for several limits. That changes no verdict, so it is only noted. */
static void compare_answers(struct check *check, const rf_limit *wanted, const rf_limit *patched)
{
	bool lacks_header = patched->retry_after_us == RF_RETRY_AFTER_NONE;

	if (!g_hash_table_add(check->noted, (void *)wanted))
		return;
	if (rf_refusal_status(wanted) != rf_refusal_status(patched))
		rf_patch_note(check->patch, wanted,
			      "it refuses with %d, since other limits or an error page share its status",
			      rf_refusal_status(patched));
	if (lacks_header != (wanted->retry_after_us == RF_RETRY_AFTER_NONE))
		rf_patch_note(check->patch, wanted,
			      "its refusals carry %s Retry-After, like those of the limits around it",
			      lacks_header ? "no" : "a");
	else if (wanted->retry_after_us > 0 && patched->retry_after_us > 0 &&
		 wanted->retry_after_us != patched->retry_after_us)
		rf_patch_note(check->patch, wanted, "its Retry-After is %s, like that of the limits around it",
			      rf_duration_words(patched->retry_after_us).text);
}

/* Removes from `left`, and returns, a patched limit that acts as `wanted` does. */
static const rf_limit *take_equal(const struct rf_cases *cases, GPtrArray *left, const struct rf_request_case *request,
				  const struct rf_caller_case *caller, const char *wanted)
{
	for (guint i = 0; i < left->len; i++)
		if (g_str_equal(description(cases, PATCHED, request, caller, left->pdata[i]), wanted))
			return g_ptr_array_remove_index(left, i);
	return NULL;
}

static bool fail_with(const struct rf_request_case *request, const struct rf_caller_case *caller, const char *verb,
		      const rf_limit *limit, GError **error)
{
	g_autofree char *words = rf_limit_words(limit);

	return rf_fail(error, "%s on %s would %s a limit of %s", caller->example, request->example, verb, words);
}

/*
 * Whether the gateway may answer these requests before any limit. Then none meets one today. Where the cases leave out
 * what it answers for everybody, that can only be so for some callers, as with a 401 for those with no key.
 */
static bool may_be_answered(const struct check *check, const struct rf_request_case *request,
			    const struct rf_caller_case *caller)
{
	bool is_usual = !caller->names->len && !caller->address && caller->anonymous != check->cases->has_callers;

	if (check->cases->side_count <= TODAY || check->patch->neighbours || (check->cases->reach && is_usual))
		return false;
	for (size_t i = 0; i < caller->limits[TODAY]->len; i++)
		if (rf_limit_covers(caller->limits[TODAY]->pdata[i], request->routes[TODAY]))
			return false;
	return true;
}

/* Whether a request that `refusing` refuses is charged to the limit. */
static bool is_charged(const rf_limit *limit, const rf_limit *refusing)
{
	return limit->stage < refusing->stage || (limit->stage == refusing->stage && limit->rule.count_refused);
}

/* The order of a gateway's rules may not give the policy's stages. The lists have the same limits, in one order. */
static void compare_stages(struct check *check, const GPtrArray *wanted, const GPtrArray *patched)
{
	for (size_t pair = 0; pair < (size_t)wanted->len * wanted->len; pair++) {
		size_t one = pair / wanted->len, other = pair % wanted->len;
		const rf_limit *limit = wanted->pdata[one], *refusing = wanted->pdata[other];
		bool charged = is_charged(patched->pdata[one], patched->pdata[other]);

		if (charged == is_charged(limit, refusing) || rf_rule_caps_concurrency(&limit->rule) ||
		    refusing->dry_run || rf_rule_capacity(&refusing->rule) == RF_NEVER_REACHED)
			continue;
		g_autofree char *label = rf_limit_label(refusing);
		rf_patch_note(check->patch, limit, "by the order of the rules, it %s the requests that %s refuses",
			      charged ? "also counts" : "does not count", one == other ? "it" : label);
	}
}

static bool check_case(struct check *check, const struct rf_request_case *request, const struct rf_caller_case *caller,
		       GError **error)
{
	const struct rf_cases *cases = check->cases;
	g_autoptr(GPtrArray) left = g_ptr_array_new(), wanted_limits = g_ptr_array_new(),
			     patched_limits = g_ptr_array_new();

	for (size_t i = 0; i < caller->limits[PATCHED]->len; i++)
		if (rf_limit_covers(caller->limits[PATCHED]->pdata[i], request->routes[PATCHED]))
			g_ptr_array_add(left, caller->limits[PATCHED]->pdata[i]);
	bool is_answered = left->len == 0 && may_be_answered(check, request, caller);
	for (size_t side = PATCHED + 1; side < MIN(cases->side_count, TODAY); side++) {
		for (size_t i = 0; i < caller->limits[side]->len; i++) {
			const rf_limit *wanted = caller->limits[side]->pdata[i];
			if (!rf_limit_covers(wanted, request->routes[side]))
				continue;
			const rf_limit *patched = take_equal(cases, left, request, caller,
							     description(cases, side, request, caller, wanted));
			if (!patched && !(side == ADDED && is_answered))
				return fail_with(request, caller, "miss", wanted, error);
			if (patched) {
				compare_answers(check, wanted, patched);
				g_ptr_array_add(wanted_limits, (void *)wanted);
				g_ptr_array_add(patched_limits, (void *)patched);
			}
			if (side == ADDED)
				g_hash_table_insert(patched ? check->found : check->missed, (void *)wanted,
						    (void *)request->example);
		}
	}
	compare_stages(check, wanted_limits, patched_limits);
	return left->len == 0 || fail_with(request, caller, "also meet", left->pdata[0], error);
}

/* A new limit cannot see what the gateway answers before any limit runs. One that sees nothing was placed wrongly. */
static bool note_missed(struct check *check, GError **error)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(check->cases->sides[ADDED].policy);

	for (size_t i = 0; i < limits->len; i++) {
		const char *example = g_hash_table_lookup(check->missed, limits->pdata[i]);
		g_autofree char *words = rf_limit_words(limits->pdata[i]);

		if (example && !g_hash_table_contains(check->found, limits->pdata[i]))
			return rf_fail(error, "no request would meet the limit of %s", words);
		if (example)
			rf_patch_note(check->patch, limits->pdata[i],
				      "it misses requests that are answered before any limit, such as %s", example);
	}
	return true;
}

bool rf_patch_verify(struct rf_patch *patch, const struct rf_cases *cases, GError **error)
{
	struct check check = { patch, cases, rf_config_pointer_table(cases->config),
			       rf_config_pointer_table(cases->config), rf_config_pointer_table(cases->config) };

	for (size_t r = 0; r < cases->requests->len; r++)
		for (size_t c = 0; c < cases->callers->len; c++)
			if (!check_case(&check, &g_array_index(cases->requests, struct rf_request_case, r),
					&g_array_index(cases->callers, struct rf_caller_case, c), error))
				return false;
	return cases->side_count <= ADDED || note_missed(&check, error);
}
