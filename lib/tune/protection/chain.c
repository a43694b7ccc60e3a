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

static struct rf_threat_provider provider_as_met(const rf_outcome *outcome, const rf_provider *provider,
						 const struct rf_threat_traffic *traffic, bool shared_only)
{
	struct rf_threat_provider met = { provider, rf_limits_new(), rf_limits_new(), duration_at(provider, traffic) };
	for (guint i = 0; i < outcome->compiled->rows->len; i++) {
		const struct rf_outcome_row *row = &g_array_index(outcome->compiled->rows, struct rf_outcome_row, i);
		if (row->provider == provider && (!shared_only || rf_limit_is_per(row->limit, "all")) &&
		    rf_limit_sees(row->limit, traffic))
			g_ptr_array_add(row->layer == RF_LAYER_OWN_LIMITS ? met.own_limits : met.limits,
					rf_effective_limit(&outcome->limits[i]));
	}
	return met;
}

static void clear_provider(void *data)
{
	struct rf_threat_provider *provider = data;
	g_ptr_array_unref(provider->own_limits);
	g_ptr_array_unref(provider->limits);
}

static int64_t takes_in_a_day(const struct rf_threat_provider *provider, struct rf_threat_traffic traffic, int64_t sent)
{
	g_autoptr(GPtrArray) limits = g_ptr_array_new();
	g_ptr_array_extend(limits, provider->own_limits, NULL, NULL);
	g_ptr_array_extend(limits, provider->limits, NULL, NULL);
	traffic.duration_us = provider->duration_us;
	int64_t paced = rf_paced_in_a_day(limits, &traffic);
	return rf_admitted_in_a_day(limits, &traffic, paced == RF_ABSENT ? sent : MIN(sent, paced));
}

/*
 * With no chains, a provider is chosen by the route's name or else by the caller's, who may so have the most open one.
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
		int64_t taken = takes_in_a_day(&met, *traffic, RF_MOST_COUNT);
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

/* Returns the provider's index in the chain, to which it adds it if need be. */
static uint32_t meet(rf_threat_chain *chain, struct rf_threat_provider met)
{
	for (guint i = 0; i < chain->providers->len; i++)
		if (rf_threat_provider_at(chain, i)->written == met.written) {
			clear_provider(&met);
			return i;
		}
	return g_array_append_val(chain->providers, met)->len - 1;
}

rf_threat_chain *rf_threat_chain_new(const rf_outcome *outcome, const struct rf_threat_traffic *traffic,
				     bool shared_only)
{
	const rf_outbound *outbound = outcome->policy->outbound;
	const rf_chain *written = written_chain(outcome->policy, traffic->route);
	const rf_provider *named = outbound->chains->len ? NULL : provider_by_name(outcome, traffic);
	rf_threat_chain *chain = g_new(rf_threat_chain, 1);
	*chain = (rf_threat_chain){ g_array_new(false, false, sizeof(struct rf_threat_provider)), rf_chain_of(0) };
	g_array_set_clear_func(chain->providers, clear_provider);
	if (named)
		meet(chain, provider_as_met(outcome, named, traffic, shared_only));
	if (!written)
		return chain;
	*chain->steps = (rf_chain){ RF_NO_ROUTE, g_array_set_size(chain->steps->links, 0), written->max_wait_us,
				    written->retries };
	for (guint i = 0; i < written->links->len; i++) {
		struct rf_chain_link link = g_array_index(written->links, struct rf_chain_link, i);
		link.provider = meet(chain, provider_as_met(outcome, outbound->providers->pdata[link.provider], traffic,
							    shared_only));
		g_array_append_val(chain->steps->links, link);
	}
	return chain;
}

void rf_threat_chain_free(rf_threat_chain *chain)
{
	g_array_unref(chain->providers);
	rf_chain_free(chain->steps);
	g_free(chain);
}

bool rf_chain_has_limits(const rf_threat_chain *chain)
{
	for (guint i = 0; i < chain->providers->len; i++)
		if (rf_threat_provider_at(chain, i)->own_limits->len || rf_threat_provider_at(chain, i)->limits->len)
			return true;
	return false;
}

/* Our limits hold a request for as long as its provider takes, and one that no provider serves costs nothing. */
int64_t rf_served_in_a_day(const GPtrArray *limits, const rf_threat_chain *chain, struct rf_threat_traffic traffic,
			   int64_t sent)
{
	int64_t taken = chain->providers->len ? 0 : sent;
	for (guint i = 0; i < chain->providers->len; i++)
		taken += takes_in_a_day(rf_threat_provider_at(chain, i), traffic, sent - taken);
	if (chain->providers->len)
		traffic.duration_us = rf_threat_provider_at(chain, 0)->duration_us;
	return rf_admitted_in_a_day(limits, &traffic, taken);
}
