/* Lists a route's providers with the limits that a threat meets there. Their faults are left out, as they guard
 * nothing. */
#include "tune/protection/chain.h"

#include "replay/setup/compiled_policy.h"

static int64_t duration_at(const rf_provider *provider, const struct rf_threat_traffic *traffic)
{
	const struct rf_speed *speed = &provider->speed;
	rf_int128 total_us =
		(rf_int128)traffic->duration_us * speed->factor.parts / speed->factor.whole + speed->base_us;
	const struct rf_fixed_point *mean =
		speed->cost && traffic->named_costs ? g_hash_table_lookup(traffic->named_costs, speed->cost) : NULL;
	if (mean)
		total_us += (rf_int128)mean->digits * speed->each_us / rf_power_of_ten(mean->decimals);
	return (int64_t)CLAMP(total_us, 1, RF_MOST_PERIOD_US);
}

/* The outcome's rows have our limiter for a provider before its real limits. */
static struct rf_threat_provider provider_as_met(const rf_outcome *outcome, const rf_provider *provider,
						 const struct rf_threat_traffic *traffic, bool shared_only)
{
	g_autoptr(GPtrArray) all = rf_limits_new();
	int first_real_stage = 0;
	for (guint i = 0; i < outcome->compiled->rows->len; i++) {
		const struct rf_outcome_row *row = &g_array_index(outcome->compiled->rows, struct rf_outcome_row, i);
		if (row->provider != provider || (shared_only && !rf_limit_is_per(row->limit, "all")))
			continue;
		rf_limit *limit = rf_effective_limit(&outcome->limits[i]);
		if (row->layer == RF_LAYER_OWN_LIMITS)
			first_real_stage = limit->stage + 1;
		else
			limit->stage += first_real_stage;
		g_ptr_array_add(all, limit);
	}
	g_autoptr(GPtrArray) seeing = rf_limits_seeing(all, traffic);
	GPtrArray *limits = rf_limits_new();
	for (guint i = 0; i < seeing->len; i++)
		g_ptr_array_add(limits, rf_limit_copy(seeing->pdata[i]));
	return (struct rf_threat_provider){ limits, duration_at(provider, traffic) };
}

static void clear_provider(void *provider)
{
	g_ptr_array_unref(((struct rf_threat_provider *)provider)->limits);
}

static int64_t takes_in_a_day(const struct rf_threat_provider *provider, struct rf_threat_traffic traffic)
{
	traffic.duration_us = provider->duration_us;
	int64_t paced = rf_paced_in_a_day(provider->limits, &traffic);
	return rf_admitted_in_a_day(provider->limits, &traffic, paced == RF_ABSENT ? RF_MOST_COUNT : paced);
}

/* With no chains, a provider is chosen by the route's name or else by the caller's, who may so have the most open one.
 */
static const rf_provider *provider_by_name(const rf_outcome *outcome, const struct rf_threat_traffic *traffic)
{
	const GPtrArray *providers = outcome->policy->outbound->providers;
	const rf_provider *best = NULL;
	int64_t most = -1;
	for (guint i = 0; i < providers->len; i++) {
		const rf_provider *provider = providers->pdata[i];
		if (g_strcmp0(provider->name, traffic->route) == 0)
			return provider;
		if (providers->len > 1 && rf_input_find_caller(outcome->input, provider->name) == RF_NO_NAME)
			continue;
		struct rf_threat_provider met = provider_as_met(outcome, provider, traffic, false);
		int64_t taken = takes_in_a_day(&met, *traffic);
		clear_provider(&met);
		best = taken > most ? provider : best;
		most = MAX(most, taken);
	}
	return best;
}

static const rf_chain *written_chain(const rf_policy *policy, const char *route)
{
	const rf_chain *found = NULL;
	for (guint i = 0; i < policy->outbound->chains->len; i++) {
		const rf_chain *chain = policy->outbound->chains->pdata[i];
		if (chain->route == RF_NO_ROUTE)
			found = chain;
		else if (route && chain->route == rf_policy_route_index(policy, route))
			return chain;
	}
	return found;
}

GArray *rf_threat_chain(const rf_outcome *outcome, const struct rf_threat_traffic *traffic, bool shared_only)
{
	const rf_outbound *outbound = outcome->policy->outbound;
	const rf_chain *written = written_chain(outcome->policy, traffic->route);
	const rf_provider *named = outbound->chains->len ? NULL : provider_by_name(outcome, traffic);
	g_autoptr(GPtrArray) providers = g_ptr_array_new();
	if (named)
		g_ptr_array_add(providers, (void *)named);
	for (guint i = 0; written && i < written->links->len; i++) {
		void *provider =
			outbound->providers->pdata[g_array_index(written->links, struct rf_chain_link, i).provider];
		if (!g_ptr_array_find(providers, provider, NULL))
			g_ptr_array_add(providers, provider);
	}
	GArray *chain = g_array_new(false, false, sizeof(struct rf_threat_provider));
	g_array_set_clear_func(chain, clear_provider);
	for (guint i = 0; i < providers->len; i++) {
		struct rf_threat_provider met = provider_as_met(outcome, providers->pdata[i], traffic, shared_only);
		g_array_append_val(chain, met);
	}
	return chain;
}

bool rf_chain_has_limits(const GArray *chain)
{
	for (guint i = 0; i < chain->len; i++)
		if (g_array_index(chain, struct rf_threat_provider, i).limits->len > 0)
			return true;
	return false;
}

int64_t rf_chain_takes_in_a_day(const GArray *chain, const struct rf_threat_traffic *traffic, int64_t sent)
{
	int64_t taken = 0;
	for (guint i = 0; i < chain->len; i++)
		taken = rf_add_saturating(
			taken, takes_in_a_day(&g_array_index(chain, struct rf_threat_provider, i), *traffic));
	return chain->len ? MIN(sent, taken) : sent;
}
