/*
 * Prepares a run: resolves a candidate's clients, chains and deployment against the trace, and warns of settings that
 * can have no effect.
 */
#include "replay/engine/run.h"

#include "input/long_quotas.h"
#include "replay/engine/candidate.h"
#include "trace/excerpt.h"

static bool has_deadline(const struct rf_client *client)
{
	return client->deadline_us != RF_LONGEST_DEADLINE_US;
}

static bool acts_on_admitted(const struct rf_client *client)
{
	return rf_client_limits_itself(client) || client->budget != RF_ABSENT || has_deadline(client);
}

static bool has_deadline_and_never_waits(const struct rf_client *client)
{
	return has_deadline(client) && client->attempts == 1 && !client->paces && !client->has_bucket;
}

static bool dedupes(const struct rf_client *client)
{
	return client->dedupes;
}

static bool has_workers(const struct rf_client *client)
{
	return client->workers > 0;
}

static bool *match_agents(const rf_trace *trace, char *const *patterns)
{
	const rf_names *agents = rf_trace_names(trace, RF_FIELD_AGENT);
	bool *matches = g_new0(bool, rf_names_count(agents));
	for (; *patterns; patterns++) {
		g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(*patterns);
		for (uint32_t id = 0; id < rf_names_count(agents); id++)
			matches[id] |= g_pattern_spec_match_string(pattern, rf_names_text(agents, id)) != 0;
	}
	return matches;
}

static bool *match_tiers(const rf_policy *policy, char *const *names)
{
	bool *matches = g_new0(bool, policy->tiers->len);
	for (; *names; names++)
		matches[rf_policy_tier_index(policy, *names)] = true;
	return matches;
}

static void clear_choice(void *data)
{
	struct rf_client_choice *choice = data;
	g_free(choice->tiers);
	g_free(choice->callers);
	g_free(choice->agents);
}

static bool has_durations(const rf_run *run)
{
	return rf_trace_summary(run->trace)->fields & RF_WITH(DURATION);
}

static bool some_provider_gives_durations(const GPtrArray *providers)
{
	for (guint i = 0; i < providers->len; i++)
		if (((const rf_provider *)providers->pdata[i])->speed.factor.parts == 0)
			return true;
	return false;
}

/* Whether a request can be kept waiting once its client has sent it, by a hold, a queue, an incident or a retry. */
static bool can_wait_on_path(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	bool can_wait = false;
	for (guint i = 0; i < limits->len; i++)
		can_wait |= rf_rule_holds(&((const rf_limit *)limits->pdata[i])->rule);
	for (guint i = 0; i < policy->outbound->providers->len; i++) {
		const rf_provider *provider = policy->outbound->providers->pdata[i];
		can_wait |= provider->acquire_timeout_us != RF_ABSENT || provider->retries > 0 ||
			    provider->incidents->len > 0 || provider->speed.factor.parts == 0;
	}
	for (guint i = 0; i < policy->outbound->chains->len; i++) {
		const rf_chain *chain = policy->outbound->chains->pdata[i];
		can_wait |= chain->retries == RF_ABSENT ? chain->links->len > 1 : chain->retries > 0;
	}
	return can_wait;
}

/* With no durations, a deadline still bounds waits, and a worker is still busy during them. */
static bool check_without_durations(const rf_run *run, rf_caller_facts *facts, bool is_searched, GError **error)
{
	const rf_policy *policy = run->compiled->policy;
	if (has_durations(run) || rf_providers_give_durations(policy->outbound->providers))
		return true;
	if (!is_searched && rf_clients_any(run->client_rules, has_deadline_and_never_waits) &&
	    !can_wait_on_path(policy))
		return rf_require_column(rf_caller_facts_input(facts), RF_FIELD_DURATION,
					 "a `deadline` with no retry or queue to bound", error);
	if (run->has_deadlines)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_DURATIONS_FOR_WORKERS, "deadline" });
	if (rf_clients_any(run->client_rules, has_workers))
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_DURATIONS_FOR_WORKERS });
	return true;
}

static void warn_if_idle(const rf_run *run, rf_caller_facts *facts, const struct rf_client_choice *choice)
{
	uint32_t agents = rf_names_count(rf_trace_names(run->trace, RF_FIELD_AGENT));
	if (!choice->agents || memchr(choice->agents, true, agents))
		return;
	rf_trace_need_all(rf_caller_facts_input(facts)->trace);
	rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_UNMATCHED_CLIENTS, choice->rule->agents[0] });
}

static bool choose_clients(rf_run *run, rf_caller_facts *facts, GError **error)
{
	const GPtrArray *rules = run->client_rules;
	const rf_input *input = rf_caller_facts_input(facts);
	run->sees_duplicates = rf_shows_duplicates(rf_trace_summary(run->trace));
	if (!run->sees_duplicates && rf_clients_any(rules, dedupes))
		return rf_require_column(input, RF_FIELD_CALL, "a client that drops duplicates", error) &&
		       rf_fail(error, "a client cannot drop duplicates, as the log does not tell one call to a model "
				      "from another (" RF_CALL_ID_ADVICE ")");
	run->chooses_by_agent = rf_selects_by_agent(rules);
	if (run->chooses_by_agent && !rf_require_column(input, RF_FIELD_AGENT, "a client chosen by agent", error))
		return false;
	for (guint i = 0; i < rules->len; i++) {
		const rf_client_rule *rule = rules->pdata[i];
		struct rf_client_choice choice = { rule,
						   rule->tiers ? match_tiers(run->compiled->policy, rule->tiers) : NULL,
						   rule->callers ? rf_caller_facts_listed(facts, rule->callers) : NULL,
						   rule->agents ? match_agents(run->trace, rule->agents) : NULL };
		g_array_append_val(run->choices, choice);
		warn_if_idle(run, facts, &choice);
	}
	return true;
}

/* With no chains, each provider takes the route or the caller that has its name. If none has, a sole one takes all. */
static void chain_by_name(rf_run *run, const rf_input *input)
{
	const rf_policy *policy = run->compiled->policy;
	const GPtrArray *providers = run->compiled->policy->outbound->providers;
	bool is_named = false;
	for (guint i = 0; i < providers->len; i++) {
		const char *name = ((const rf_provider *)providers->pdata[i])->name;
		g_ptr_array_add(run->single_provider_chains, rf_chain_of(i));
		int route = rf_policy_route_index(policy, name);
		uint32_t caller = rf_input_find_caller(input, name);
		if (route >= 0)
			run->chain_of_route[route + 1] = run->single_provider_chains->pdata[i];
		if (caller != RF_NO_NAME)
			rf_tally_add(&run->provider_of_caller, caller, i + 1);
		is_named |= route >= 0 || caller != RF_NO_NAME;
	}
	if (!is_named && providers->len == 1)
		run->chain_of_route[0] = run->single_provider_chains->pdata[0];
}

static bool find_chains(rf_run *run, const rf_input *input, GError **error)
{
	const rf_policy *policy = run->compiled->policy;
	const GPtrArray *chains = run->compiled->policy->outbound->chains;
	if (run->compiled->policy->outbound->providers->len == 0)
		return true;
	run->chain_of_route = g_new0(const rf_chain *, policy->routes->len + 1);
	if (chains->len == 0)
		chain_by_name(run, input);
	for (guint i = 0; i < chains->len; i++)
		run->chain_of_route[((const rf_chain *)chains->pdata[i])->route + 1] = chains->pdata[i];
	bool routed = false;
	for (guint route = 1; route <= policy->routes->len; route++) {
		routed |= run->chain_of_route[route] != NULL;
		if (!run->chain_of_route[route])
			run->chain_of_route[route] = run->chain_of_route[0];
	}
	return !routed || rf_require_route_columns(run->compiled->classifier, "a chain for a route", error);
}

static void warn_if_outside(const rf_run *run, rf_caller_facts *facts, struct rf_span span)
{
	const struct rf_trace_summary *summary = rf_trace_summary(run->trace);
	if (span.end_us <= summary->first_us || span.begin_us > summary->last_us)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_IDLE_OUTAGE, .time_us = span.begin_us,
								 .span = { summary->first_us, summary->last_us + 1 } });
}

static bool resolve_incidents(rf_run *run, rf_caller_facts *facts, GError **error)
{
	const GPtrArray *providers = run->compiled->policy->outbound->providers;
	for (guint i = 0; i < providers->len; i++) {
		const GArray *written = ((const rf_provider *)providers->pdata[i])->incidents;
		GArray *incidents = g_array_new(false, false, sizeof(struct rf_provider_incident));
		g_array_append_vals(incidents, written->data, written->len);
		g_ptr_array_add(run->incidents, incidents);
		for (guint j = 0; j < incidents->len; j++) {
			struct rf_provider_incident *incident =
				&g_array_index(incidents, struct rf_provider_incident, j);
			if (!rf_parse_span(incident->during, run->zone, &incident->span, error))
				return false;
			warn_if_outside(run, facts, incident->span);
		}
	}
	return true;
}

/* Whether the replicas or the outages can change a verdict. */
static bool deployment_matters(const rf_deployment *deployment, const GPtrArray *providers)
{
	rf_deployment local = *deployment;
	for (guint i = 0; i < providers->len; i++)
		local.local |= rf_provider_counts_locally(providers->pdata[i], false);
	return !rf_deployment_is_ideal(&local);
}

static bool resolve_deployment(rf_run *run, rf_caller_facts *facts, GError **error)
{
	rf_deployment *deployment = run->deployment;
	if (deployment->balancer == RF_AS_LOGGED) {
		if (!rf_require_column(rf_caller_facts_input(facts), RF_FIELD_REPLICA, "the balancer 'logged'", error))
			return false;
		deployment->replicas = rf_names_count(rf_trace_names(run->trace, RF_FIELD_REPLICA)) - 1;
	}
	for (guint i = 0; i < deployment->outages->len; i++)
		warn_if_outside(run, facts, g_array_index(deployment->outages, struct rf_span, i));
	return true;
}

/*
 * Warns of flags that change nothing. The same keys in a policy draw no warning, as it may describe its deployment in
 * full.
 */
static void warn_of_idle_flags(const rf_yaml *flags, const rf_deployment *deployment, rf_caller_facts *facts)
{
	if (rf_yaml_get(flags, "on_outage") && deployment->outages->len == 0)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_IDLE_ON_OUTAGE });
	bool for_several = rf_yaml_get(flags, "balancer") || (rf_yaml_get(flags, "counters") && deployment->local);
	if (for_several && !rf_yaml_get(flags, "replicas") && deployment->replicas == 1 &&
	    deployment->balancer != RF_AS_LOGGED)
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_IDLE_COUNTERS });
}

static void warn_of_missing_columns(const rf_run *run, rf_caller_facts *facts)
{
	rf_fields fields = rf_trace_summary(run->trace)->fields;
	if (run->demand.logged_refusals != RF_REFUSALS_KEEP && !(fields & RF_WITH(LOGGED)))
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_VERDICTS });
	else if (run->demand.logged_refusals == RF_REFUSALS_FOLD && !(fields & RF_WITH(CALL)))
		rf_caller_facts_warn(facts, (struct rf_warning){ RF_WARN_NO_PATHS });
}

static void apply_variant(rf_run *run, enum rf_variant variant)
{
	run->variant = variant;
	run->demand.spread |= variant == RF_SPREAD;
	if (variant == RF_SPREAD)
		run->measures &=
			RF_MEASURE_SECONDS | RF_MEASURE_CONCURRENCY | RF_MEASURE_FAILURES | RF_MEASURE_SHORTFALLS;
	if (variant == RF_IDEAL)
		run->measures = 0;
	if (run->compiled->policy->outbound->providers->len > 0 || rf_targets_bound_latency(&run->targets) ||
	    rf_targets_bound_queue(&run->targets))
		run->measures |= RF_MEASURE_LATENCY;
	run->simulates_clients = run->has_clients || run->measures & RF_MEASURE_LATENCY;
	run->acts_on_admitted |= (run->measures & RF_MEASURE_LATENCY) != 0;
	if (!has_durations(run))
		run->measures &= ~(unsigned)RF_MEASURE_CONCURRENCY;
	if (run->span.begin_us == 0 && run->span.end_us == 0)
		run->span = RF_ALL_TIME;
	bool folded = rf_trace_summary(run->trace)->fields & RF_WITH(ROUTE);
	if (run->measures & RF_MEASURE_ROUTES && (folded || run->compiled->classifier->routes))
		run->route_count =
			run->compiled->policy->routes->len + rf_names_count(rf_trace_names(run->trace, RF_FIELD_ROUTE));
}

/* Targets that let every request be refused and lost also let a quota run out. */
static void find_long_quotas(rf_run *run, const rf_input *input)
{
	struct rf_share rejection = run->targets.rejection, lost = run->targets.lost;
	if (!(run->measures & RF_MEASURE_SHORTFALLS) ||
	    (rejection.parts >= rejection.whole && lost.parts >= lost.whole))
		return;
	g_autoptr(GPtrArray) limits = rf_every_limit(run->compiled->policy);
	for (guint i = 0; i < limits->len; i++) {
		if (!rf_quota_days_seen(input, run->span, &((const rf_limit *)limits->pdata[i])->rule))
			continue;
		run->long_quotas = run->long_quotas ? run->long_quotas : g_hash_table_new(NULL, NULL);
		g_hash_table_add(run->long_quotas, limits->pdata[i]);
	}
	run->logged_us = run->long_quotas ? rf_logged_us(input, run->span) : 0;
}

rf_run *rf_run_new(rf_caller_facts *facts, const struct rf_candidate *candidate, const rf_compiled_policy *compiled,
		   enum rf_variant variant, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	g_auto(rf_run_settings) settings = { 0 };
	if (!rf_run_settings_init(&settings, candidate, input->zone, error))
		return NULL;
	g_autoptr(rf_run) run = g_new(rf_run, 1);
	*run = (rf_run){ .compiled = compiled,
			 .trace = input->trace,
			 .zone = input->zone,
			 .targets = candidate->policy->targets,
			 .demand = candidate->scenario.demand,
			 .span = candidate->span,
			 .measures = candidate->measures,
			 .has_clients = settings.has_clients || candidate->measures & RF_MEASURE_CLIENTS,
			 .acts_on_admitted = rf_clients_any(settings.client_rules, acts_on_admitted),
			 .choices = g_array_new(false, false, sizeof(struct rf_client_choice)),
			 .incidents = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
			 .single_provider_chains = g_ptr_array_new_with_free_func((GDestroyNotify)rf_chain_free) };
	g_array_set_clear_func(run->choices, clear_choice);
	run->client_rules = g_steal_pointer(&settings.client_rules);
	run->has_deadlines = rf_clients_any(run->client_rules, has_deadline);
	run->calls_take_time =
		has_durations(run) || some_provider_gives_durations(candidate->policy->outbound->providers);
	run->replicas = settings.deployment->replicas;
	apply_variant(run, variant);
	if (!rf_demand_check(&run->demand, run->trace, error))
		return NULL;
	find_long_quotas(run, input);
	warn_of_missing_columns(run, facts);
	warn_of_idle_flags(candidate->scenario.deployment, settings.deployment, facts);
	if (variant != RF_IDEAL && deployment_matters(settings.deployment, candidate->policy->outbound->providers))
		run->deployment = g_steal_pointer(&settings.deployment);
	if (run->deployment && !resolve_deployment(run, facts, error))
		return NULL;
	if (run->has_clients && (!choose_clients(run, facts, error) || !find_chains(run, input, error) ||
				 !resolve_incidents(run, facts, error) ||
				 !check_without_durations(run, facts, candidate->is_searched, error)))
		return NULL;
	bool timed = compiled->needs_durations || run->simulates_clients || run->measures & RF_MEASURE_CONCURRENCY;
	if (timed && has_durations(run)) {
		run->medians = rf_caller_facts_medians(facts, RF_FIELD_DURATION, error);
		if (!run->medians)
			return NULL;
	}
	return g_steal_pointer(&run);
}

void rf_run_free(rf_run *run)
{
	if (!run)
		return;
	rf_deployment_free(run->deployment);
	g_ptr_array_unref(run->client_rules);
	g_array_unref(run->choices);
	g_ptr_array_unref(run->single_provider_chains);
	g_ptr_array_unref(run->incidents);
	g_free(run->chain_of_route);
	rf_tally_clear(&run->provider_of_caller);
	g_clear_pointer(&run->long_quotas, g_hash_table_unref);
	g_free(run);
}

static size_t take(size_t *used, size_t amount)
{
	*used += amount;
	return *used - amount;
}

void rf_run_place(rf_run *run, struct rf_pass *pass)
{
	const rf_compiled_policy *compiled = run->compiled;
	size_t tiers = compiled->policy->tiers->len, providers = compiled->policy->outbound->providers->len;
	size_t rows = compiled->rows->len + rf_count_rows_without_limit(run);
	struct rf_run_offsets *at = &run->at;
	at->tiers = take(&pass->sums_bytes, tiers * sizeof(struct rf_tier_outcome));
	at->limits = take(&pass->sums_bytes, rows * sizeof(struct rf_limit_counts));
	at->providers = take(&pass->sums_bytes, providers * sizeof(struct rf_provider_counts));
	at->routes = take(&pass->sums_bytes, run->route_count * sizeof(struct rf_route_counts));
	at->sums = take(&pass->sums_bytes, sizeof(struct rf_run_sums));
	at->maxima = take(&pass->maxima_bytes, sizeof(struct rf_run_maxima) + tiers * sizeof(int64_t));
	size_t timed_tiers = run->measures & RF_MEASURE_LATENCY ? tiers : 0;
	at->times = take(&pass->sums_bytes, timed_tiers * sizeof(struct rf_path_times));
	at->longest_times = take(&pass->maxima_bytes, timed_tiers * sizeof(struct rf_longest_times));
	at->caller = take(&pass->per_caller_bytes,
			  run->measures & RF_MEASURE_CALLERS ? sizeof(struct rf_caller_outcome) : 0);
	at->tallies = take(&pass->tally_count, RF_RUN_TALLIES);
}

bool rf_run_check_chains(const rf_run *run, const struct rf_pass *pass, GError **error)
{
	const struct rf_run_sums *sums = (const void *)((const char *)pass->sums + run->at.sums);
	const rf_outbound *outbound = run->compiled->policy->outbound;
	if (outbound->providers->len == 0 || sums->chained > 0 || sums->unchained == 0)
		return true;
	return rf_fail(error,
		       "no request reaches a provider, as %s (say where they go, as in `chains: {default: [%s]}`)",
		       outbound->chains->len ? "none is on a route that has a chain"
					     : "none has a route or a caller of a provider's name",
		       ((const rf_provider *)outbound->providers->pdata[0])->name);
}
