/* Turns a cost's weights into integers for the amounts of one trace, and sums them for a row. */
#include "policy/compiled_cost.h"

/* An amount's column times a weight. */
struct term {
	enum rf_field field; /* RF_FIELD_COUNT for the weight of the request itself */
	int64_t step; /* in trillionths: each value of the column is a multiple of it */
	struct rf_fixed_point factor; /* of one step */
};

struct rf_weighted_sum {
	struct term terms[RF_AMOUNT_FIELDS + 1];
	int count;
};

static bool set_term(rf_compiled_cost *cost, struct rf_weighted_sum *sum, struct rf_weight weight,
		     const rf_trace *trace, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(trace);
	struct term term = { RF_FIELD_COUNT, RF_AMOUNT_ONE, weight.factor };
	if (!g_str_equal(weight.field, RF_PER_REQUEST)) {
		term.field = rf_trace_find_amount(trace, weight.field);
		if (term.field == RF_FIELD_COUNT)
			return rf_fail(error, "the cost '%s' needs the field %s, which was not read from the log",
				       cost->name, weight.field);
		int places = summary->amount_places[term.field - RF_FIELD_AMOUNT];
		term.step /= rf_power_of_ten(places);
		term.factor.decimals += places;
		cost->amounts |= summary->fields & RF_FIELD_BIT(term.field);
	}
	int at = 0;
	while (at < sum->count && sum->terms[at].field != term.field)
		at++;
	sum->terms[at] = term;
	sum->count = MAX(sum->count, at + 1);
	return true;
}

static bool set_terms(rf_compiled_cost *cost, struct rf_weighted_sum *sum, const rf_cost *weights,
		      const rf_trace *trace, GError **error)
{
	for (guint i = 0; weights && i < weights->weights->len; i++)
		if (!set_term(cost, sum, g_array_index(weights->weights, struct rf_weight, i), trace, error))
			return false;
	return true;
}

static bool fill_sums(rf_compiled_cost *cost, const rf_trace *trace, GError **error)
{
	const rf_policy *policy = cost->policy;
	const rf_cost *written = rf_costs_find(policy->costs, cost->name);
	if (!(written ? set_terms(cost, cost->sums, written, trace, error)
		      : set_term(cost, cost->sums, (struct rf_weight){ (char *)cost->name, { 1, 0 } }, trace, error)))
		return false;
	for (guint route = 0; route < policy->routes->len; route++) {
		cost->sums[route + 1] = cost->sums[0];
		if (written &&
		    !set_terms(cost, &cost->sums[route + 1],
			       rf_costs_find(written->routes, rf_policy_route_name(policy, route)), trace, error))
			return false;
	}
	return true;
}

/* Gives all factors the same decimals. */
static bool align_factors(rf_compiled_cost *cost, int least_decimals, GError **error)
{
	const struct rf_weighted_sum *end = cost->sums + cost->policy->routes->len + 1;
	int decimals = least_decimals;
	for (const struct rf_weighted_sum *sum = cost->sums; sum < end; sum++)
		for (int i = 0; i < sum->count; i++)
			decimals = MAX(decimals, sum->terms[i].factor.decimals);
	cost->decimals = MAX(least_decimals, MIN(decimals, RF_AMOUNT_PLACES));
	cost->divisor = rf_power_of_ten(decimals - cost->decimals);
	for (struct rf_weighted_sum *sum = cost->sums; sum < end; sum++) {
		for (int i = 0; i < sum->count; i++) {
			struct rf_fixed_point *factor = &sum->terms[i].factor;
			if (!rf_add_zeros(&factor->digits, decimals - factor->decimals))
				return rf_fail(
					error,
					"the weights of the cost '%s' differ too much in size to be summed exactly "
					"(give them fewer decimals)",
					cost->name);
		}
	}
	return true;
}

rf_compiled_cost *rf_compiled_cost_new(const rf_policy *policy, const char *name, const rf_trace *trace,
				       int least_decimals, GError **error)
{
	g_autoptr(rf_compiled_cost) cost = g_new0(rf_compiled_cost, 1);
	cost->policy = policy;
	cost->name = name;
	cost->sums = g_new0(struct rf_weighted_sum, policy->routes->len + 1);
	return fill_sums(cost, trace, error) && align_factors(cost, least_decimals, error) ? g_steal_pointer(&cost)
											   : NULL;
}

void rf_compiled_cost_free(rf_compiled_cost *cost)
{
	if (cost)
		g_free(cost->sums);
	g_free(cost);
}

/* Keeps the last route, whichever thread meets it first. */
static int64_t note_unweighted(rf_compiled_cost *cost, int route)
{
	int noted = atomic_load(&cost->unweighted_route);
	while (noted < route + 2 && !atomic_compare_exchange_weak(&cost->unweighted_route, &noted, route + 2))
		;
	return 0;
}

static int64_t note_overflow(rf_compiled_cost *cost)
{
	atomic_store(&cost->overflowed, true);
	return 0;
}

bool rf_cost_is_weighted(const rf_compiled_cost *cost, int route)
{
	return cost->sums[route + 1].count > 0;
}

int64_t rf_cost_at(rf_compiled_cost *cost, const struct rf_block *block, size_t row, int route)
{
	const struct rf_weighted_sum *sum = &cost->sums[route + 1];
	if (!rf_cost_is_weighted(cost, route))
		return note_unweighted(cost, route);
	rf_int128 total = 0;
	bool is_logged = false;
	for (const struct term *term = sum->terms; term < sum->terms + sum->count; term++) {
		if (term->field != RF_FIELD_COUNT && !rf_has_amount(block, term->field, row))
			continue;
		rf_int128 amount =
			term->field == RF_FIELD_COUNT ? RF_AMOUNT_ONE : rf_amount_at(block, term->field, row);
		rf_int128 steps = amount <= INT64_MAX ? (int64_t)amount / term->step : amount / term->step;
		if (steps > RF_MOST_FINE_COUNT)
			return note_overflow(cost);
		total += steps * term->factor.digits;
		is_logged = true;
	}
	if (total <= 0)
		return is_logged ? 0 : RF_ABSENT;
	if (cost->divisor > 1)
		total = (total + cost->divisor - 1) / cost->divisor;
	return total <= RF_MOST_FINE_COUNT ? (int64_t)total : note_overflow(cost);
}

bool rf_compiled_cost_check(const rf_compiled_cost *cost, GError **error)
{
	const rf_policy *policy = cost->policy;
	const rf_cost *written = rf_costs_find(policy->costs, cost->name);
	int route = atomic_load(&cost->unweighted_route) - 2;
	if (route >= 0)
		rf_fail(error,
			"the cost '%s' has no weights for the route '%s' (add it under `routes`, or give general "
			"weights)",
			cost->name, rf_policy_route_name(policy, (size_t)route));
	else if (route == RF_NO_ROUTE)
		rf_fail(error,
			"the cost '%s' has no weights for requests that are on no route (give general weights, or a "
			"route that matches them)",
			cost->name);
	else if (atomic_load(&cost->overflowed))
		rf_fail(error,
			"a request's '%s' is above %s, the most that can be counted exactly (check the log and the "
			"weights)",
			cost->name, rf_exact_decimal_words(RF_MOST_FINE_COUNT, cost->decimals).text);
	else
		return true;
	return rf_yaml_locate(&(rf_yaml){ .file = policy->file, .line = written ? written->line : 0 }, error);
}
