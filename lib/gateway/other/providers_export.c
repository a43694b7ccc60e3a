/*
 * Exports the `providers` map with which a client limits its own calls. A policy with no providers gives one for each
 * tier.
 */
#include "gateway/export/exporter.h"
#include "policy/sections/chains.h"

/* A provider has one rate and one concurrency cap, so only the first limit of each kind is written. */
static void add_limit(struct rf_export *export, rf_yaml *entry, const rf_limit *limit)
{
	const struct rf_rule *rule = &limit->rule;
	const struct rf_exported_limit exported = { .written = limit };
	bool in_flight = rf_rule_caps_concurrency(rule);

	if (rf_yaml_get(entry, in_flight ? "max_concurrent" : "requests_per_minute") || limit->routes ||
	    limit->cost_logged || limit->cost != 1) {
		rf_export_note(export, &exported,
			       "it is left out: a provider has one rate and one cap, on all its requests");
		return;
	}
	if (limit->except || limit->route_costs->len || rule->ban_us)
		rf_export_note(export, &exported, "its exceptions, costs and ban are left out");
	if (in_flight) {
		rf_yaml_add_count(entry, "max_concurrent", rule->max);
		return;
	}
	struct rf_rate rate = { rf_count_in(rule->rate, RF_MINUTE_US), RF_MINUTE_US };
	if (rule->algorithm != &rf_token_bucket || rf_rate_compare(rate, rule->rate) != 0)
		rf_export_note(export, &exported, "it becomes a token bucket of %s, which decides differently",
			       rf_rate_spec(rate).text);
	rf_yaml_add_count(entry, "requests_per_minute", rate.count);
	rf_yaml_add_count(entry, "burst", rf_rule_capacity(rule));
}

/* The file is our limiter for the provider. With none in the policy, it is made to match the provider's limits. */
static void add_provider(struct rf_export *export, rf_yaml *providers, const rf_provider *provider)
{
	rf_yaml *entry = rf_yaml_add(providers, provider->name, rf_yaml_new(RF_YAML_MAP));
	const GPtrArray *limits = provider->own_limits->len ? provider->own_limits : provider->limits;
	char seconds[G_ASCII_DTOSTR_BUF_SIZE];

	for (size_t i = 0; i < limits->len; i++)
		add_limit(export, entry, limits->pdata[i]);
	if (provider->acquire_timeout_us != RF_ABSENT)
		rf_yaml_add_plain(entry, "acquire_timeout",
				  g_ascii_formatd(seconds, sizeof(seconds), "%.15g",
						  (double)provider->acquire_timeout_us / (double)RF_SECOND_US));
	if (provider->timeout_us != RF_ABSENT || provider->retries != RF_ABSENT || provider->cooldown.after ||
	    provider->queues_for_slots_only || provider->counters != RF_OWN_AS_DEPLOYED)
		rf_export_note(export, NULL,
			       "for %s, only the limits and acquire_timeout are written: not timeout, retries, "
			       "cooldown, queue_for or counters",
			       provider->name);
}

static void add_tiers(struct rf_export *export, rf_yaml *providers)
{
	for (size_t p = 0; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];
		rf_yaml *entry = rf_yaml_add(providers, group->id, rf_yaml_new(RF_YAML_MAP));

		for (size_t i = 0; i < group->limits->len; i++)
			add_limit(export, entry, ((const struct rf_exported_limit *)group->limits->pdata[i])->limit);
	}
}

static bool write_providers(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	const rf_policy *policy = export->policy;
	g_autoptr(rf_yaml) root = rf_yaml_new(RF_YAML_MAP);
	rf_yaml *providers = rf_yaml_add(root, "providers", rf_yaml_new(RF_YAML_MAP));

	for (guint i = 0; i < policy->outbound->providers->len; i++)
		add_provider(export, providers, policy->outbound->providers->pdata[i]);
	if (!policy->written.providers)
		add_tiers(export, providers);
	else if (export->limits->len || policy->written.chains)
		rf_export_note(export, NULL, "only `providers` is written: not the tiers' limits, nor the chains");
	rf_yaml_write(export->out, root);
	return true;
}

const struct rf_exporter rf_providers_exporter = {
	.can = ~(unsigned)(RF_CAN_SHADOW | RF_CAN_DRY_RUN_ONE),
	.describes_only = true,
	.writes_providers = true,
	.comment = "#",
	.write = write_providers,
};
