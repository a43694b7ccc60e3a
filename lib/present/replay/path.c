/*
 * Presents what happens beyond our limits: who refuses and loses, what each provider does, the latency and the price.
 */
#include "present/replay/path.h"

#include "base/decimal.h"
#include "policy/sections/chains.h"
#include "present/replay/outcome.h"

#define QUOTA_PREVIEW_ROWS 5

static const char *const layer_words[RF_LAYERS] = { "the clients", "your limits", "your limiters for providers",
						    "the providers" };

static struct rf_value calls_for_each_request(const rf_outcome *outcome)
{
	int64_t calls = rf_outcome_provider_totals(outcome).attempts, requests = outcome->total.requests;
	return requests ? rf_real((double)calls / (double)requests) : rf_null(NULL);
}

static void say_what_is_served(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_counts *total = &outcome->total;
	struct rf_provider_counts all = rf_outcome_provider_totals(outcome);
	g_autoptr(GString) lost = g_string_new(total->lost ? rf_count_words(total->lost).text : "None");
	g_string_append(lost, total->lost > 1 ? " are lost" : " is lost");
	if (total->lost)
		g_string_append_printf(lost, " (%s)", rf_share_words(total->lost, total->requests).text);
	const char *separator = ": ";
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++) {
		int64_t count = outcome->layers[layer].lost;
		if (count && count == total->lost)
			g_string_append_printf(lost, ", at %s", layer_words[layer]);
		else if (count)
			g_string_append_printf(lost, "%s%s at %s", separator, rf_count_words(count).text,
					       layer_words[layer]);
		separator = count ? ", " : separator;
	}
	struct rf_words calls = rf_counted(all.attempts, "call");
	if (total->requests > 0 && (all.attempts - total->requests) * 100 >= total->requests)
		calls = rf_words_printf("%s (%.2f for each)", calls.text, calls_for_each_request(outcome).real);
	rf_say(parent, total->lost ? RF_CAUTION : RF_GOOD, "The providers serve %s of %s, with %s%s. %s.",
	       rf_count_words(all.served).text, rf_counted(total->requests, "request").text, calls.text,
	       outcome->clients->fallbacks
		       ? rf_words_printf(" and %s", rf_counted(outcome->clients->fallbacks, "fallback").text).text
		       : "",
	       lost->str);
}

static void say_who_refuses(const rf_outcome *outcome, rf_node *parent)
{
	g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
	for (enum rf_layer layer = RF_LAYER_LIMITS; layer < RF_LAYERS; layer++)
		if (outcome->layers[layer].refused)
			g_ptr_array_add(parts, g_strdup_printf("%s refuse %s", layer_words[layer],
							       rf_counted(outcome->layers[layer].refused,
									  layer == RF_LAYER_LIMITS ? "attempt" : "call")
								       .text));
	int64_t failed = rf_outcome_provider_totals(outcome).failed;
	if (failed)
		g_ptr_array_add(parts, g_strdup_printf("%s %s", rf_counted(failed, "call").text,
						       failed == 1 ? "fails" : "fail"));
	if (parts->len == 0)
		return;
	g_autoptr(GString) text = g_string_new(NULL);
	for (guint i = 0; i < parts->len; i++)
		g_string_append_printf(text, "%s%s",
				       i == 0		    ? ""
				       : i + 1 < parts->len ? ", "
							    : ", and ",
				       (char *)parts->pdata[i]);
	text->str[0] = g_ascii_toupper(text->str[0]);
	rf_say(parent, RF_PLAIN, "%s.", text->str);
}

static void append_count(GString *text, int64_t count, const char *words)
{
	if (count)
		g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", rf_count_words(count).text, words);
}

/* It names the losses that a setting of the client causes. The others are out of attempts. */
static void say_what_clients_do(const rf_outcome *outcome, rf_node *parent)
{
	const struct rf_client_counts *counts = outcome->clients;
	int64_t retries = outcome->total.attempts - (outcome->total.requests - counts->unsent - counts->deduplicated);
	g_autoptr(GString) reasons = g_string_new(NULL), text = g_string_new(NULL);
	append_count(reasons, counts->past_deadline, "for the deadline");
	append_count(reasons, counts->acquire_timeouts, "after their acquire timeout");
	append_count(reasons, counts->breaker_open, "at an open breaker");
	append_count(reasons, counts->out_of_budget, "with the retry budget spent");
	append_count(reasons, counts->no_retry_after, "for want of a Retry-After");
	append_count(reasons, counts->status_not_retried, "on a status that they do not retry");
	if (retries > 0)
		g_string_append_printf(text, " Clients retry %s.", rf_counted(retries, "time").text);
	if (counts->breaker_trips)
		g_string_append_printf(text, " Breakers open %s.", rf_counted(counts->breaker_trips, "time").text);
	if (counts->deduplicated)
		g_string_append_printf(text, " Clients drop %s.", rf_counted(counts->deduplicated, "duplicate").text);
	if (reasons->len)
		g_string_append_printf(text, " Clients give up %s.", reasons->str);
	if (text->len)
		rf_say(parent, RF_PLAIN, "%s", text->str + 1);
}

/* The first provider that is called, has limits, and has no limiter of ours before it; or NULL. */
static const char *provider_without_limiter(const rf_outcome *outcome)
{
	for (size_t i = 0; i < outcome->provider_count; i++) {
		const rf_provider *provider = outcome->policy->outbound->providers->pdata[i];
		if (outcome->providers[i].counts->attempts > 0 && provider->limits->len > 0 &&
		    provider->own_limits->len == 0)
			return provider->name;
	}
	return NULL;
}

static void say_what_the_deployment_does(const rf_outcome *outcome, rf_node *parent)
{
	if (!outcome->ideal)
		return;
	int64_t refused = outcome->ideal->layers[RF_LAYER_PROVIDER].refused, lost = outcome->ideal->total.lost;
	const char *unguarded = provider_without_limiter(outcome);
	if (refused != outcome->layers[RF_LAYER_PROVIDER].refused || lost != outcome->total.lost)
		rf_say(parent, RF_CAUTION,
		       "With shared counters that never fail, the providers would refuse %s, and %s would be lost.",
		       refused ? rf_counted(refused, "call").text : "no call",
		       lost ? rf_counted(lost, "request").text : "no request");
	else if (unguarded)
		rf_say(parent, RF_CAUTION,
		       "Your replicas and outages cannot show here, as the policy has only the real limits of %s. "
		       "Describe your limiter for it: give it `own_limits`, or an `acquire_timeout` to enforce a copy "
		       "of its limits.",
		       unguarded);
	else
		rf_say(parent, RF_PLAIN,
		       "With shared counters that never fail, the providers would refuse as many calls, and as many "
		       "requests would be lost.");
}

static void say_times(const rf_outcome *outcome, rf_node *parent)
{
	if (rf_outcome_latency_us(outcome, 50) != RF_ABSENT)
		rf_say(parent, RF_PLAIN,
		       "From end to end, a served request takes %s at the median, %s at p95 and %s at most.",
		       rf_duration_words(rf_outcome_latency_us(outcome, 50)).text,
		       rf_duration_words(rf_outcome_latency_us(outcome, 95)).text,
		       rf_duration_words(rf_outcome_latency_us(outcome, 100)).text);
	if (rf_outcome_queue_us(outcome, 100) > 0)
		rf_say(parent, RF_PLAIN, "The wait in queues is %s at p95 and %s at most.",
		       rf_duration_words(rf_outcome_queue_us(outcome, 95)).text,
		       rf_duration_words(rf_outcome_queue_us(outcome, 100)).text);
}

/* The first provider that does some work and has no price, or NULL. */
static const char *provider_without_price(const rf_outcome *outcome)
{
	for (size_t i = 0; i < outcome->provider_count; i++)
		if (!outcome->providers[i].price.whole && outcome->providers[i].counts->served > 0)
			return outcome->providers[i].name;
	return NULL;
}

static void say_price(const rf_outcome *outcome, rf_node *parent)
{
	int64_t unpriced = rf_outcome_provider_totals(outcome).unpriced, wasted = outcome->price_unserved.parts;
	const char *free_provider = provider_without_price(outcome);
	if (outcome->price.whole)
		rf_say(parent, RF_PLAIN, "The price is %s%s.%s",
		       rf_decimal_words(outcome->price.parts, outcome->price_decimals).text,
		       wasted ? rf_keep_printf(parent, ", of which %s is for calls that fail",
					       rf_decimal_words(wasted, outcome->price_decimals).text)
			      : "",
		       free_provider ? rf_keep_printf(parent, " It leaves out providers with no `price`, such as %s.",
						      free_provider)
				     : "");
	if (unpriced)
		rf_say(parent, RF_CAUTION, "%s %s not priced, as the log has none of the price's fields there.",
		       rf_counted(unpriced, "billed call").text, unpriced == 1 ? "is" : "are");
}

void rf_say_path(const rf_outcome *outcome, rf_node *parent)
{
	if (outcome->provider_count > 0) {
		say_what_is_served(outcome, parent);
		say_who_refuses(outcome, parent);
		say_what_the_deployment_does(outcome, parent);
		say_what_clients_do(outcome, parent);
	}
	if (outcome->times)
		say_times(outcome, parent);
	say_price(outcome, parent);
	if (outcome->provider_count > 0 && outcome->unchained)
		rf_say(parent, RF_CAUTION,
		       "%s went to no provider (give their route a chain, or add a chain named `default`).",
		       rf_counted(outcome->unchained, "attempt").text);
}

static void add_times(const rf_outcome *outcome, rf_node *parent)
{
	static const struct {
		const char *latency_key, *queue_key;
		int percent;
	} figures[] = {
		{ "latency_p50_s", "queue_p50_s", 50 },
		{ "latency_p95_s", "queue_p95_s", 95 },
		{ "latency_p99_s", "queue_p99_s", 99 },
		{ "latency_max_s", "queue_max_s", 100 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		rf_add(parent, figures[i].latency_key, NULL,
		       rf_wait_value(rf_outcome_latency_us(outcome, figures[i].percent)));
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		rf_add(parent, figures[i].queue_key, NULL,
		       rf_wait_value(rf_outcome_queue_us(outcome, figures[i].percent)));
}

/* People have these figures in sentences. */
static void add_layers(const rf_outcome *outcome, rf_node *parent)
{
	rf_table_builder *builder = rf_table_builder_new();
	for (enum rf_layer layer = 0; layer < RF_LAYERS; layer++) {
		rf_table_builder_put(builder, "layer", NULL, rf_text(rf_layer_names[layer]));
		rf_table_builder_put(builder, "refused", NULL, rf_count(outcome->layers[layer].refused));
		rf_table_builder_put(builder, "lost", NULL, rf_count(outcome->layers[layer].lost));
		rf_table_builder_end_row(builder);
	}
	rf_add_built_table(parent, "layers", NULL, builder);
}

/* `all` says which columns have something to show. */
static void put_provider(rf_table_builder *builder, const rf_outcome *outcome,
			 const struct rf_provider_outcome *provider, const struct rf_provider_counts *all)
{
	const struct rf_provider_counts *counts = provider->counts;
	rf_table_builder_put(builder, "provider", "Provider", rf_text(provider->name));
	rf_table_builder_put(builder, "attempts", "Calls", rf_count(counts->attempts));
	rf_table_builder_put(builder, "served", "Served", rf_count(counts->served));
	rf_table_builder_put(builder, "share", rf_shown_if(outcome->provider_count > 1, "Share"),
			     rf_share_of(counts->served, outcome->total.requests));
	rf_table_builder_put(builder, "refused", "Refused", rf_count(counts->refused));
	rf_table_builder_put(builder, "failed", rf_shown_if(all->failed, "Failed"), rf_count(counts->failed));
	rf_table_builder_put(builder, "errors", NULL, rf_count(counts->errors));
	rf_table_builder_put(builder, "timeouts", rf_shown_if(all->timeouts, "Given up"), rf_count(counts->timeouts));
	rf_table_builder_put(builder, "own_refused", rf_shown_if(all->own_refused, "You refused"),
			     rf_count(counts->own_refused));
	rf_table_builder_put(builder, "cooldowns", NULL, rf_count(counts->cooldowns));
	rf_table_builder_put(builder, "skipped", rf_shown_if(all->skipped, "Skipped"), rf_count(counts->skipped));
	rf_table_builder_put(builder, "waits", rf_shown_if(all->waits, "Waits"), rf_count(counts->waits));
	rf_table_builder_put(builder, "waited_s", NULL, rf_duration(counts->waited_us));
	rf_table_builder_put(builder, "fallbacks", rf_shown_if(all->fallbacks, "Passed on"),
			     rf_count(counts->fallbacks));
	rf_table_builder_put(builder, "quota_out_days", NULL, rf_count(provider->quota_out_us->len));
	rf_table_builder_put(builder, "price", rf_shown_if(all->billed, "Price"), rf_price_value(provider->price));
	rf_table_builder_end_row(builder);
}

static void add_providers(const rf_outcome *outcome, rf_node *parent)
{
	rf_table_builder *providers = rf_table_builder_new(), *quotas = rf_table_builder_new();
	struct rf_provider_counts all = rf_outcome_provider_totals(outcome);
	for (size_t i = 0; i < outcome->provider_count; i++) {
		const struct rf_provider_outcome *provider = &outcome->providers[i];
		put_provider(providers, outcome, provider, &all);
		for (guint day = 0; day < provider->quota_out_us->len; day++) {
			rf_table_builder_put(quotas, "provider", "Provider", rf_text(provider->name));
			rf_table_builder_put(quotas, "time", "Ran out at",
					     rf_time(g_array_index(provider->quota_out_us, int64_t, day)));
			rf_table_builder_end_row(quotas);
		}
	}
	rf_add_built_table(parent, "providers", "Providers", providers);
	rf_add_built_table(parent, "quotas_out", "Quotas", quotas)->table.preview_rows = QUOTA_PREVIEW_ROWS;
}

void rf_describe_path(const rf_outcome *outcome, rf_node *parent)
{
	if (outcome->times)
		add_times(outcome, parent);
	if (outcome->provider_count == 0)
		return;
	rf_add(parent, "price", NULL, rf_price_value(outcome->price));
	rf_add(parent, "price_unserved", NULL, rf_price_value(outcome->price_unserved));
	rf_add(parent, "unpriced_calls", NULL, rf_count(rf_outcome_provider_totals(outcome).unpriced));
	rf_add(parent, "calls", NULL, rf_count(rf_outcome_provider_totals(outcome).attempts));
	rf_add(parent, "call_amplification", NULL, calls_for_each_request(outcome));
	add_layers(outcome, parent);
	add_providers(outcome, parent);
}
