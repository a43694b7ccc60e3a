/* Presents a replay's outcome: its verdict, its totals, and the tables of candidates, tiers, limits and routes. */
#include "present/replay/outcome.h"

#include "present/replay/losses_and_delays.h"
#include "present/replay/path.h"
#include "present/replay/totals.h"
#include "result/table_builder.h"

#define ROUTE_PREVIEW_ROWS 5

void rf_describe_demand(const struct rf_demand *demand, rf_node *parent)
{
	double growth =
		rf_share_is_set(demand->growth) ? (double)demand->growth.parts / (double)demand->growth.whole : 1;
	rf_node *object = rf_add_object(parent, "demand", NULL);
	rf_add(object, "growth", NULL, rf_real(growth));
	rf_add(object, "logged_refusals", NULL, rf_text(rf_logged_refusals_names[demand->logged_refusals]));
	rf_add(object, "seed", NULL, rf_count((int64_t)demand->seed));
	if (demand->logged_refusals == RF_REFUSALS_DROP)
		rf_say(parent, RF_PLAIN, "Requests that the log shows as refused are left out.");
	if (demand->logged_refusals == RF_REFUSALS_FOLD)
		rf_say(parent, RF_PLAIN,
		       "Retries of the log's refusals are folded into the requests that they repeat.");
	if (demand->growth.parts != demand->growth.whole)
		rf_say(parent, RF_PLAIN, "Every caller's traffic is scaled by %g.", growth);
}

static void add_counts(const struct rf_counts *counts, rf_node *parent)
{
	for (enum rf_total total = 0; total < RF_TOTALS; total++)
		rf_add_total(parent, counts, total, NULL);
}

void rf_describe_totals(const rf_outcome *outcome, rf_node *parent)
{
	rf_add(parent, "name", NULL, rf_text(outcome->name));
	add_counts(&outcome->total, parent);
	rf_add(parent, "replicas", NULL, rf_count(outcome->replicas));
	rf_add(parent, "excused_failing", NULL, rf_count(outcome->total_excused.callers_failing));
}

static struct rf_value fill(int64_t utilization_bp)
{
	return rf_utilization_value(utilization_bp == RF_ABSENT ? RF_ABSENT : RF_FULL_BP - utilization_bp);
}

/* The optional columns of the side-by-side table. Each is shown if any outcome has a figure for it. */
struct shown_columns {
	bool delays, clients, queues, spread, deployment, providers, latency, price, waits;
};

/* With providers, what decides is the loss, the time and the price. */
static void put_path_candidate(rf_table_builder *builder, const rf_outcome *outcome, struct shown_columns shown)
{
	const struct rf_counts *total = &outcome->total;
	struct rf_provider_counts all = rf_outcome_provider_totals(outcome);
	rf_table_builder_put(builder, "name", "Candidate", rf_text(outcome->name));
	rf_put_total(builder, total, RF_TOTAL_LOST, true);
	rf_put_total(builder, total, RF_TOTAL_REFUSED, true);
	rf_table_builder_put(builder, "calls", "Calls", rf_count(all.attempts));
	rf_table_builder_put(builder, "provider_refused", "Calls refused", rf_count(all.refused));
	rf_table_builder_put(builder, "queue_p95_s", rf_shown_if(shown.waits, "Queue p95"),
			     rf_wait_value(rf_outcome_queue_us(outcome, 95)));
	rf_table_builder_put(builder, "latency_p95_s", rf_shown_if(shown.latency, "Latency p95"),
			     rf_wait_value(rf_outcome_latency_us(outcome, 95)));
	rf_table_builder_put(builder, "price", rf_shown_if(shown.price, "Price"), rf_price_value(outcome->price));
	rf_put_total(builder, total, RF_TOTAL_CALLERS_FAILING, true);
	rf_table_builder_end_row(builder);
}

static void put_candidate(rf_table_builder *builder, const rf_outcome *outcome, struct shown_columns shown)
{
	const struct rf_counts *total = &outcome->total;
	rf_table_builder_put(builder, "name", "Candidate", rf_text(outcome->name));
	rf_put_total(builder, total, RF_TOTAL_ATTEMPTS, shown.clients);
	rf_put_total(builder, total, RF_TOTAL_REFUSED, true);
	rf_put_total(builder, total, RF_TOTAL_REFUSED_SHARE, true);
	rf_table_builder_put(builder, "spread_refused", rf_shown_if(shown.spread, "If spread"),
			     outcome->spread ? rf_count(outcome->spread->total.refused) : rf_null("-"));
	rf_put_total(builder, total, RF_TOTAL_DELAYED, shown.delays);
	rf_put_total(builder, total, RF_TOTAL_LOST, shown.clients);
	rf_table_builder_put(builder, "recovery_p95_s", rf_shown_if(shown.clients, "Recovery p95"),
			     rf_recovery(outcome, 95));
	rf_table_builder_put(builder, "queued_p99_s", rf_shown_if(shown.queues, "Queued p99"),
			     rf_wait_percentile(&outcome->clients->queued.histogram, 99));
	if (shown.latency)
		rf_table_builder_put(builder, "latency_p95_s", "Latency p95",
				     rf_wait_value(rf_outcome_latency_us(outcome, 95)));
	rf_table_builder_put(builder, "retry_peak", rf_shown_if(shown.clients, "Retry peak"),
			     rf_count(outcome->retry_peak));
	rf_table_builder_put(builder, "overshoot", rf_shown_if(shown.deployment, "Overshoot"),
			     rf_count(rf_outcome_overshoot(outcome)));
	rf_put_total(builder, total, RF_TOTAL_CALLERS_REFUSED, true);
	rf_put_total(builder, total, RF_TOTAL_CALLERS_FAILING, true);
	rf_table_builder_put(builder, "utilization_p95", "Utilization p95",
			     rf_utilization_value(rf_outcome_utilization_p95_bp(outcome)));
	rf_table_builder_end_row(builder);
}

rf_node *rf_describe_side_by_side(const GPtrArray *outcomes, rf_node *parent, const char *label)
{
	struct shown_columns shown = { 0 };
	for (guint i = 0; i < outcomes->len; i++) {
		const rf_outcome *outcome = outcomes->pdata[i];
		shown.delays |= outcome->total.delayed > 0;
		shown.clients |= outcome->has_clients;
		shown.queues |= rf_outcome_queued_requests(outcome) > 0;
		shown.spread |= outcome->spread != NULL;
		shown.deployment |= outcome->deployment != NULL;
		shown.providers |= outcome->provider_count > 0;
		shown.latency |= outcome->knows_latency;
		shown.price |= outcome->price.whole != 0;
		shown.waits |= outcome->times && rf_outcome_queue_us(outcome, 100) > 0;
	}
	rf_table_builder *builder = rf_table_builder_new();
	for (guint i = 0; i < outcomes->len; i++)
		(shown.providers ? put_path_candidate : put_candidate)(builder, outcomes->pdata[i], shown);
	return rf_add_built_table(parent, NULL, label, builder);
}

static const char *tier_name(const rf_outcome *outcome, int tier)
{
	return tier < 0 ? NULL : rf_policy_tier_name(outcome->policy, tier);
}

static struct rf_value delay(const rf_outcome *outcome, guint tier, int percent)
{
	return rf_wait_value(rf_outcome_delay_us(outcome, tier, percent));
}

static void put_tier(rf_table_builder *builder, const rf_outcome *outcome, guint tier)
{
	const struct rf_counts *counts = &outcome->tiers[tier].all;
	const struct rf_histogram *recovery = &outcome->tiers[tier].recovery.histogram;
	bool delays = outcome->total.delayed > 0, clients = outcome->has_clients;
	rf_table_builder_put(builder, "tier", "Tier", rf_text(tier_name(outcome, (int)tier)));
	rf_put_total(builder, counts, RF_TOTAL_CALLERS, true);
	rf_put_total(builder, counts, RF_TOTAL_REQUESTS, true);
	rf_put_total(builder, counts, RF_TOTAL_ATTEMPTS, clients);
	rf_put_total(builder, counts, RF_TOTAL_REFUSED, true);
	rf_put_total(builder, counts, RF_TOTAL_REFUSED_SHARE, outcome->total.attempts > 0);
	rf_put_total(builder, counts, RF_TOTAL_LOST, clients);
	rf_put_total(builder, counts, RF_TOTAL_CALLERS_REFUSED, true);
	rf_put_total(builder, counts, RF_TOTAL_CALLERS_FAILING, true);
	rf_put_total(builder, counts, RF_TOTAL_DELAYED, delays);
	rf_table_builder_put(builder, "delay_p50_s", rf_shown_if(delays, "Delay p50"), delay(outcome, tier, 50));
	rf_table_builder_put(builder, "delay_p95_s", rf_shown_if(delays, "p95"), delay(outcome, tier, 95));
	rf_table_builder_put(builder, "delay_p99_s", rf_shown_if(delays, "p99"), delay(outcome, tier, 99));
	rf_table_builder_put(builder, "delay_max_s", rf_shown_if(delays, "Longest"), delay(outcome, tier, 100));
	rf_table_builder_put(builder, "recovery_p50_s", NULL, rf_wait_percentile(recovery, 50));
	rf_table_builder_put(builder, "recovery_p95_s", rf_shown_if(clients, "Recovery p95"),
			     rf_wait_percentile(recovery, 95));
	rf_table_builder_put(builder, "recovery_p99_s", NULL, rf_wait_percentile(recovery, 99));
	rf_table_builder_end_row(builder);
}

static void put_limit(rf_table_builder *builder, const rf_outcome *outcome, const struct rf_limit_outcome *limit)
{
	const struct rf_limit_counts *counts = limit->counts;
	const char *tier = tier_name(outcome, limit->tier);
	int64_t p50 = rf_utilization_percentile(counts, 50), p95 = rf_utilization_percentile(counts, 95);
	int64_t p99 = rf_utilization_percentile(counts, 99);
	rf_table_builder_put(builder, "tier", rf_shown_if(outcome->policy->tiers->len > 1, "Tier"),
			     tier ? rf_text(tier) : rf_null("-"));
	if (outcome->provider_count > 0)
		rf_table_builder_put(builder, "layer", "Layer", rf_text(rf_layer_names[limit->layer]));
	rf_table_builder_put(builder, "limit", "Limit", rf_text(limit->label));
	rf_table_builder_put(builder, "requests", "Seen", rf_count(counts->requests));
	rf_table_builder_put(builder, "refused", "Refused", rf_count(counts->refused));
	rf_table_builder_put(builder, "delayed", rf_shown_if(outcome->total.delayed > 0, "Delayed"),
			     rf_count(counts->delayed));
	rf_table_builder_put(builder, "utilization_p50", "Utilization p50", rf_utilization_value(p50));
	rf_table_builder_put(builder, "utilization_p95", "p95", rf_utilization_value(p95));
	rf_table_builder_put(builder, "utilization_p99", "p99", rf_utilization_value(p99));
	rf_table_builder_put(builder, "fill_p50", NULL, fill(p50));
	rf_table_builder_put(builder, "fill_p5", NULL, fill(p95));
	rf_table_builder_put(builder, "fill_p1", NULL, fill(p99));
	rf_table_builder_end_row(builder);
}

void rf_describe_tiers(const rf_outcome *outcome, rf_node *parent)
{
	rf_table_builder *tiers = rf_table_builder_new(), *limits = rf_table_builder_new();
	for (guint tier = 0; tier < outcome->policy->tiers->len; tier++)
		put_tier(tiers, outcome, tier);
	for (const struct rf_limit_outcome *row = outcome->limits; row < outcome->limits + outcome->limit_count; row++)
		if (row->limit || row->tier >= 0 || row->counts->refused > 0)
			put_limit(limits, outcome, row);
	bool says_more = outcome->policy->tiers->len > 1 || outcome->total.delayed > 0;
	rf_add_built_table(parent, "tiers", rf_shown_if(says_more, "Tiers"), tiers);
	rf_add_built_table(parent, "limits", "Limits", limits);
}

static struct rf_value route_share(const struct rf_column *column, const void *context, size_t index)
{
	(void)column;
	const struct rf_route_outcome *route = (const struct rf_route_outcome *)context + index;
	return rf_share_of(route->refused, route->requests);
}

void rf_describe_routes(const rf_outcome *outcome, rf_node *parent, const char *label)
{
	static const struct rf_column columns[] = {
		{ "route", "Route", RF_TEXT, offsetof(struct rf_route_outcome, route) },
		{ "requests", "Seen", RF_COUNT, offsetof(struct rf_route_outcome, requests) },
		{ "refused", "Refused", RF_COUNT, offsetof(struct rf_route_outcome, refused) },
		{ "refused_share", "Share", RF_SHARE, 0, route_share },
	};
	if (!outcome->routes)
		return;
	const struct rf_route_outcome *routes = (const struct rf_route_outcome *)outcome->routes->data;
	size_t refused = 0;
	while (refused < outcome->routes->len && routes[refused].refused > 0)
		refused++;
	rf_add_table(parent, "routes", label,
		     &(struct rf_table){ .columns = columns,
					 .column_count = G_N_ELEMENTS(columns),
					 .rows = routes,
					 .row_bytes = sizeof(*routes),
					 .row_count = refused,
					 .context = routes,
					 .preview_rows = ROUTE_PREVIEW_ROWS });
}

static void say_stamps_matter(const rf_outcome *outcome, rf_node *parent)
{
	const char *advice = outcome->input->finer_time_advice;
	rf_say(parent, RF_CAUTION,
	       "The verdict depends on the log's whole-second stamps. Log milliseconds to settle it%s",
	       advice ? ":" : ".");
	if (advice)
		rf_add_code(parent, NULL, "", advice);
}

void rf_describe_spread(const rf_outcome *outcome, bool changes_verdict, rf_node *parent)
{
	const rf_outcome *spread = outcome->spread;
	if (!spread)
		return;
	const struct rf_counts *real = &outcome->total, *other = &spread->total;
	rf_node *object = rf_add_object(parent, "spread", NULL);
	add_counts(other, object);
	rf_add(object, "utilization_p95", NULL, rf_utilization_value(rf_outcome_utilization_p95_bp(spread)));
	rf_add(object, "changes_verdict", NULL, rf_flag(changes_verdict));
	bool is_alike = real->refused == other->refused && real->callers_failing == other->callers_failing;
	if (!changes_verdict && (is_alike || outcome->provider_count > 0))
		return;
	rf_say(parent, RF_PLAIN,
	       "With each caller's requests spread over their second, it refuses %s and fails %s, at a utilization p95 "
	       "of %s.",
	       real->refused == other->refused
		       ? "as many"
		       : rf_words_printf("%s instead of %s", rf_count_words(other->refused).text,
					 rf_count_words(real->refused).text)
				 .text,
	       rf_counted(other->callers_failing, "caller").text,
	       rf_share_words(MAX(rf_outcome_utilization_p95_bp(spread), 0), RF_FULL_BP).text);
	if (changes_verdict)
		say_stamps_matter(outcome, parent);
}

static void say_verdict(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_counts *total = &outcome->total;
	const struct rf_targets *targets = &outcome->policy->targets;
	bool has_providers = outcome->provider_count > 0;
	if (total->refused == 0 && has_providers) {
		rf_say(parent, RF_GOOD, "No refusal reaches a client.");
		return;
	}
	if (total->refused == 0) {
		rf_say(parent, RF_GOOD, "It refuses none of %s.", rf_counted(total->requests, "request").text);
		return;
	}
	rf_say(parent,
	       rf_outcome_misses_rejection(outcome) ? RF_BAD
	       : total->callers_failing		    ? RF_CAUTION
						    : RF_GOOD,
	       "%s %s of %s (%s), from %s of %s. %s the target of at most %s refused in %s.",
	       has_providers ? "A refusal reaches the client on" : "It refuses", rf_count_words(total->refused).text,
	       rf_counted(total->attempts, outcome->has_clients ? "attempt" : "request").text,
	       rf_share_words(total->refused, total->attempts).text, rf_count_words(total->callers_refused).text,
	       rf_counted(total->callers, "caller").text,
	       total->callers_failing ? rf_words_printf("%s %s", rf_count_words(total->callers_failing).text,
							total->callers_failing == 1 ? "fails" : "fail")
						.text
	       : outcome->total_excused.callers_failing ? "Only excused callers fail"
							: "None fails",
	       rf_share_words(targets->rejection.parts, targets->rejection.whole).text, rf_window_words(targets).text);
}

void rf_describe_loss_causes(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_client_counts *counts = outcome->clients;
	if (counts->no_retry_after)
		rf_say(parent, RF_CAUTION,
		       "Clients give up %s because the refusal has no Retry-After header. With the header they would "
		       "retry.",
		       rf_counted(counts->no_retry_after, "request").text);
	if (counts->status_not_retried)
		rf_say(parent, RF_CAUTION,
		       "Clients give up %s because they do not retry the refusal's status, such as %d.",
		       rf_counted(counts->status_not_retried, "request").text, outcome->unretried_status);
	if (counts->retried_without_real_wait)
		rf_say(parent, RF_CAUTION,
		       "Clients run out of attempts on %s with no Retry-After, or only a fixed one, to tell them the "
		       "real wait.",
		       rf_counted(counts->retried_without_real_wait, "request").text);
	if (counts->unsent)
		rf_say(parent, RF_CAUTION,
		       "Clients give up %s unsent. The rejection target does not count those; the lost target does.",
		       rf_counted(counts->unsent, "request").text);
}

void rf_describe_losses(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_counts *total = &outcome->total;
	if (outcome->provider_count > 0) {
		rf_say_path(outcome, parent);
		return;
	}
	if (outcome->has_clients && total->lost > 0)
		rf_say(parent, RF_CAUTION, "In the end it loses %s of %s (%s).", rf_count_words(total->lost).text,
		       rf_counted(total->requests, "request").text, rf_share_words(total->lost, total->requests).text);
	rf_describe_loss_causes(outcome, parent);
}

static void say_losses_and_utilization(const rf_outcome *outcome, rf_node *parent)
{
	struct rf_share bound = outcome->policy->targets.utilization_p95;
	if (outcome->provider_count == 0)
		rf_describe_losses(outcome, parent);
	rf_say_oversized(outcome, parent);
	if (rf_outcome_misses_utilization(outcome))
		rf_say(parent, RF_CAUTION, "Utilization p95 reaches %s, above the target of %s.",
		       rf_share_words(rf_outcome_utilization_p95_bp(outcome), RF_FULL_BP).text,
		       rf_share_words(bound.parts, bound.whole).text);
}

void rf_describe_verdict(const rf_outcome *outcome, rf_node *parent)
{
	if (outcome->provider_count > 0)
		rf_say_path(outcome, parent);
	say_verdict(outcome, parent);
	say_losses_and_utilization(outcome, parent);
	if (outcome->provider_count == 0)
		rf_say_path(outcome, parent);
}

void rf_describe_details(const rf_outcome *outcome, rf_node *parent)
{
	rf_describe_spread(outcome, rf_outcome_depends_on_stamps(outcome), parent);
	rf_describe_tiers(outcome, parent);
	rf_describe_reactions(outcome, parent);
	rf_describe_routes(outcome, parent, rf_shown_if(outcome->provider_count == 0, "Refusals by route"));
	rf_describe_callers(outcome, parent);
}
