/*
 * Makes a trace of the imagined requests, and a policy of just what they meet, and replays the one against the other.
 */
#include "tune/protection/sender.h"

#include "replay/engine/replay.h"
#include "replay/setup/compiled_policy.h"

#define MEMORY_BYTES (INT64_C(1) << 24) /* several times what a runaway takes */

static void drop_trace(rf_threat_sender *sender)
{
	g_clear_pointer(&sender->facts, rf_caller_facts_free);
	if (sender->input)
		sender->input->zone = NULL; /* it is borrowed */
	g_clear_pointer(&sender->input, rf_input_free);
}

void rf_threat_sender_clear(rf_threat_sender *sender)
{
	drop_trace(sender);
	g_clear_error(&sender->error);
}

static rf_input *new_input(const struct rf_threat_traffic *traffic, int64_t sent, int64_t span_us, rf_fields fields)
{
	rf_input *input = rf_input_new();
	input->zone = (rf_zone *)traffic->zone;
	input->trace = rf_trace_new(fields, (struct rf_resources){ 1, MEMORY_BYTES });
	uint32_t caller = rf_names_add(rf_trace_names(input->trace, RF_FIELD_CALLER), rf_str_of("threat"));
	g_autofree struct rf_block *block = rf_block_new(fields, (size_t)MIN(sent, RF_BLOCK_ROWS));
	for (int64_t request = 0; request < sent;) {
		for (block->count = 0; block->count < RF_BLOCK_ROWS && request < sent; block->count++, request++) {
			block->arrival_us[block->count] = traffic->midnight_us + request * span_us / sent;
			block->callers[block->count] = caller;
			if (block->duration_us)
				block->duration_us[block->count] = traffic->duration_us;
			if (block->cost)
				block->cost[block->count] = traffic->cost;
		}
		rf_trace_append(input->trace, block, (struct rf_origin){ .offset = (uint64_t)request });
	}
	return input;
}

/* Providers have durations of their own. */
static rf_fields fields_for(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_every_limit(policy);
	rf_fields fields = RF_WITH(ARRIVAL) | RF_WITH(CALLER);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		bool is_timed = limit->rule.on_completion || limit->rule.algorithm->finish;
		fields |= is_timed && policy->outbound->providers->len == 0 ? RF_WITH(DURATION) : 0;
		fields |= rf_limit_reads_cost_column(limit) ? RF_WITH(COST) : 0;
	}
	return fields;
}

static bool make_trace(rf_threat_sender *sender, const struct rf_threat_traffic *traffic, int64_t sent, int64_t span_us,
		       rf_fields fields)
{
	if (sender->input && sender->sent == sent && sender->span_us == span_us && sender->fields == fields)
		return true;
	drop_trace(sender);
	rf_input *input = new_input(traffic, sent, span_us, fields);
	*sender = (rf_threat_sender){ sent, span_us, fields, input, rf_caller_facts_new(input) };
	return rf_trace_seal(input->trace, &sender->error);
}

/* The same limit with no routes or keys, as it sees every request, and with the log's means for its named amounts. */
static rf_limit *plain_limit(rf_policy *policy, const rf_limit *limit, const struct rf_threat_traffic *traffic)
{
	struct rf_fixed_point mean = rf_threat_mean_cost(limit, traffic);
	int64_t cost = rf_limit_cost(limit, traffic->route);
	rf_limit *plain = rf_limit_new(limit->rule.algorithm);
	plain->rule = rf_threat_rule(limit, traffic);
	plain->stage = limit->stage;
	plain->cost_logged = cost == RF_ABSENT;
	plain->cost = MAX(cost, 0);
	plain->cost_name = g_strdup(limit->cost_name);
	plain->reserve = (struct rf_fixed_point){ rf_threat_reserve(limit, traffic), mean.decimals };
	plain->status = limit->status;
	plain->retry_after_us = limit->retry_after_us;
	plain->retry_after_ms = limit->retry_after_ms;
	if (limit->cost_name)
		rf_cost_set_weight(rf_costs_add(policy->costs, limit->cost_name), RF_PER_REQUEST, mean);
	return plain;
}

/* A limit that its replicas make too large to count holds nothing back. */
static GPtrArray *plain_limits(rf_policy *policy, const GPtrArray *limits, const struct rf_threat_traffic *traffic)
{
	GPtrArray *plain = rf_limits_new();
	for (guint i = 0; i < limits->len; i++) {
		struct rf_rule rule = rf_threat_rule(limits->pdata[i], traffic);
		if (rf_limiter_init(&(struct rf_limiter){ 0 }, &rule, traffic->zone, NULL))
			g_ptr_array_add(plain, plain_limit(policy, limits->pdata[i], traffic));
	}
	return plain;
}

/* It keeps its queue, retries and cooldown. Its faults guard nothing, so they are left out. */
static rf_provider *plain_provider(rf_policy *policy, const struct rf_threat_provider *met,
				   const struct rf_threat_traffic *traffic)
{
	rf_provider *plain = g_memdup2(met->written, sizeof(*plain));
	plain->name = g_strdup(plain->name);
	plain->own_limits = plain_limits(policy, met->own_limits, traffic);
	plain->limits = plain_limits(policy, met->limits, traffic);
	plain->tiers = g_ptr_array_ref(plain->tiers);
	plain->price = NULL;
	plain->speed = (struct rf_speed){ { 0, 1 }, met->duration_us };
	plain->failures = (struct rf_share){ 0, 1 };
	plain->incidents = g_array_new(false, false, sizeof(struct rf_provider_incident));
	plain->timeout_us = RF_ABSENT;
	plain->counters = RF_OWN_SHARED;
	return plain;
}

static void add_chain(rf_policy *policy, const rf_threat_chain *chain, const struct rf_threat_traffic *traffic)
{
	for (guint i = 0; i < chain->providers->len; i++)
		g_ptr_array_add(policy->outbound->providers,
				plain_provider(policy, rf_threat_provider_at(chain, i), traffic));
	rf_chain *steps = g_memdup2(chain->steps, sizeof(*steps));
	g_array_ref(steps->links);
	g_ptr_array_add(policy->outbound->chains, steps);
}

int64_t rf_threat_send(rf_threat_sender *sender, const GPtrArray *limits, const rf_threat_chain *chain,
		       const struct rf_threat_traffic *traffic, int64_t sent, int64_t span_us)
{
	bool has_chain = chain && chain->providers->len > 0;
	if (sender->error || (limits->len == 0 && !(has_chain && rf_chain_has_limits(chain))))
		return sent;
	g_autoptr(rf_policy) policy = rf_policy_new();
	g_autoptr(rf_yaml) no_client = rf_yaml_parse(rf_str_of("none"), "threat", NULL);
	if (!rf_policy_check(policy, &sender->error))
		return sent;
	g_ptr_array_extend_and_steal(policy->limits, plain_limits(policy, limits, traffic));
	if (has_chain)
		add_chain(policy, chain, traffic);
	if (!make_trace(sender, traffic, sent, span_us, fields_for(policy)))
		return sent;
	struct rf_candidate candidate = { "threat", policy, .scenario.clients = no_client };
	g_autoptr(GPtrArray) outcomes = rf_replay(sender->facts, &candidate, 1, NULL, &sender->error);
	return outcomes ? sent - ((const rf_outcome *)outcomes->pdata[0])->total.lost : sent;
}
