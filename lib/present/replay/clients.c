/* What clients and replicas did, as part of a result tree. */
#include "present/replay/outcome.h"
#include "present/replay/path.h"
#include "present/replay/totals.h"
#include "result/table_builder.h"

/* Scripts always get the count, and people only if it is not 0. */
static void add_count_unless_zero(rf_node *parent, const char *key, const char *label, int64_t count)
{
	rf_add(parent, key, rf_shown_if(count != 0, label), rf_count(count));
}

static void add_waits(const rf_outcome *outcome, rf_node *object)
{
	bool recovered = rf_recovery(outcome, 50).type != RF_NULL;
	rf_add(object, "recovery_p50_s", rf_shown_if(recovered, "First refusal to success, p50"),
	       rf_recovery(outcome, 50));
	rf_add(object, "recovery_p95_s", rf_shown_if(recovered, "First refusal to success, p95"),
	       rf_recovery(outcome, 95));
	rf_add(object, "recovery_p99_s", rf_shown_if(recovered, "First refusal to success, p99"),
	       rf_recovery(outcome, 99));
	const struct rf_waits *queued = &outcome->clients->queued;
	add_count_unless_zero(object, "queued", "Requests that waited to be sent", rf_outcome_queued_requests(outcome));
	bool waited = rf_outcome_queued_requests(outcome) > 0;
	rf_add(object, "queued_p50_s", NULL, rf_wait_percentile(&queued->histogram, 50));
	rf_add(object, "queued_p95_s", rf_shown_if(waited, "Wait to be sent, p95"),
	       rf_wait_percentile(&queued->histogram, 95));
	rf_add(object, "queued_p99_s", rf_shown_if(waited, "Wait to be sent, p99"),
	       rf_wait_percentile(&queued->histogram, 99));
}

static void add_losses(const struct rf_client_counts *counts, rf_node *object)
{
	add_count_unless_zero(object, "lost_out_of_attempts", "Lost: no further retry", counts->out_of_attempts);
	add_count_unless_zero(object, "lost_no_retry_after", "Lost: no Retry-After", counts->no_retry_after);
	add_count_unless_zero(object, "lost_status_not_retried", "Lost: status not retried",
			      counts->status_not_retried);
	add_count_unless_zero(object, "lost_past_deadline", "Lost: past the deadline", counts->past_deadline);
	add_count_unless_zero(object, "lost_out_of_budget", "Lost: retry budget spent", counts->out_of_budget);
	add_count_unless_zero(object, "lost_breaker_open", "Lost: breaker open", counts->breaker_open);
	add_count_unless_zero(object, "lost_acquire_timeout", "Lost: acquire timeout", counts->acquire_timeouts);
	add_count_unless_zero(object, "lost_chain_exhausted", "Lost: chain exhausted", counts->chain_exhausted);
	rf_add(object, "unsent", NULL, rf_count(counts->unsent));
}

static void add_clients(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_client_counts *counts = outcome->clients;
	const struct rf_counts *total = &outcome->total;
	/* With providers, people get sentences instead. */
	rf_node *object = rf_add_object(parent, "clients", rf_shown_if(outcome->provider_count == 0, "Clients"));
	rf_add(object, NULL, "Requests", rf_count(total->requests));
	rf_add(object, NULL, "Attempts for each request", rf_total_value(total, RF_TOTAL_AMPLIFICATION));
	add_count_unless_zero(object, NULL, "Refused at the first attempt", total->refused_requests);
	add_losses(counts, object);
	add_waits(outcome, object);
	add_count_unless_zero(object, "retry_peak", "Most retries within 100 ms", outcome->retry_peak);
	rf_add(object, "retry_peak_time", rf_shown_if(outcome->retry_peak > 0, "Time of that peak"),
	       outcome->retry_peak ? rf_time(outcome->retry_peak_us) : rf_null(NULL));
	add_count_unless_zero(object, "breaker_trips", "Breaker trips", counts->breaker_trips);
	add_count_unless_zero(object, "fallbacks", "Fallbacks", counts->fallbacks);
	bool seen = outcome->sees_duplicates;
	rf_add(object, "duplicates", rf_shown_if(counts->duplicates > 0, "Duplicates served"),
	       seen ? rf_count(counts->duplicates) : rf_null(NULL));
	rf_add(object, "duplicate_cost", rf_shown_if(counts->duplicate_cost > counts->duplicates, "Cost of duplicates"),
	       seen ? rf_count(counts->duplicate_cost) : rf_null(NULL));
	add_count_unless_zero(object, "deduplicated", "Duplicates dropped", counts->deduplicated);
}

static void put_effective_limit(rf_table_builder *builder, const rf_outcome *outcome,
				const struct rf_limit_outcome *row, rf_node *owner)
{
	g_autoptr(rf_limit) limit = rf_effective_limit(row);
	rf_table_builder_put(builder, "tier", rf_shown_if(outcome->policy->tiers->len > 1, "Tier"),
			     row->tier < 0 ? rf_null("-") : rf_text(rf_policy_tier_name(outcome->policy, row->tier)));
	rf_table_builder_put(builder, "limit", "Limit", rf_text(row->label));
	rf_table_builder_put(builder, "factor", "Times", rf_count(row->factor));
	rf_table_builder_put(builder, "effective", "In effect, up to",
			     rf_text(rf_keep(owner, rf_limit_words(limit), g_free)));
	rf_table_builder_end_row(builder);
}

static void add_deployment(const rf_outcome *outcome, rf_node *parent)
{
	const rf_deployment *deployment = outcome->deployment;
	const rf_outcome *ideal = outcome->ideal ? outcome->ideal : outcome;
	bool outages = deployment->outages->len > 0;
	bool balanced = deployment->local || deployment->on_outage == RF_FALL_BACK_TO_LOCAL;
	int64_t overshoot = rf_outcome_overshoot(outcome), admitted = ideal->total.attempts - ideal->total.refused;
	/* With providers, a sentence compares with the ideal store, and what passes our limits may yet be refused. */
	bool is_brief = outcome->provider_count > 0;
	rf_node *object = rf_add_object(parent, "deployment", rf_shown_if(!is_brief, "Deployment"));
	if (is_brief) {
		rf_add(object, "shared_provider_refused", NULL, rf_count(ideal->layers[RF_LAYER_PROVIDER].refused));
		rf_add(object, "shared_lost", NULL, rf_count(ideal->total.lost));
	}
	rf_add(object, "replicas", rf_shown_if(balanced, "Replicas"), rf_count(outcome->replicas));
	rf_add(object, "counters", "Counters", rf_text(deployment->local ? "local" : "shared"));
	rf_add(object, "balancer", rf_shown_if(balanced, "Balancer"), rf_text(rf_balancer_names[deployment->balancer]));
	rf_add(object, "on_outage", rf_shown_if(outages, "In an outage"),
	       rf_text(rf_on_outage_names[deployment->on_outage]));
	rf_add(object, "outage_attempts", rf_shown_if(outages, "Attempts in outages"),
	       rf_count(outcome->outage_attempts));
	rf_add(object, "limit_factor", NULL, rf_count(outcome->limit_factor));
	rf_add(object, "shared_refused", "Refused with an ideal shared store", rf_count(ideal->total.refused));
	rf_add(object, "overshoot", rf_shown_if(overshoot >= 0, "Overshoot: admitted beyond that"),
	       rf_count(overshoot));
	rf_add(object, NULL, rf_shown_if(overshoot < 0, "Shortfall: fewer admitted"), rf_count(-overshoot));
	rf_add(object, "overshoot_share", NULL,
	       admitted ? rf_real((double)overshoot / (double)admitted) : rf_null(NULL));
	rf_table_builder *builder = rf_table_builder_new();
	for (size_t i = 0; i < outcome->limit_count; i++)
		if (outcome->limits[i].limit && outcome->limits[i].layer != RF_LAYER_PROVIDER)
			put_effective_limit(builder, outcome, &outcome->limits[i], object);
	rf_add_built_table(object, "effective_limits", rf_shown_if(deployment->local, "Effective limits"), builder);
}

void rf_describe_reactions(const rf_outcome *outcome, rf_node *parent)
{
	rf_describe_path(outcome, parent);
	if (outcome->has_clients)
		add_clients(outcome, parent);
	if (outcome->deployment)
		add_deployment(outcome, parent);
}
