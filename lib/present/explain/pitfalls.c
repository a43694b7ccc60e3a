/* Gives each kind of pitfall that `ratefit explain` finds its code in the JSON, and its message with the remedy. */
#include "present/explain/explain.h"

static struct rf_words capacity_words(const struct rf_pitfall *pitfall)
{
	return rf_exact_decimal_words(rf_rule_capacity(&pitfall->limit->rule), pitfall->limit->rule.decimals);
}

static char *cost_above_capacity(const struct rf_pitfall *pitfall)
{
	const char *route = pitfall->cost_above_capacity.route;
	struct rf_fixed_point cost = pitfall->cost_above_capacity.cost;
	bool reserves = pitfall->limit->rule.reserves;

	return g_strdup_printf("A request%s%s %s %s, above the capacity of %s, so it is always refused. Raise the "
			       "capacity, or lower the %s.",
			       route && !reserves ? " on " : "", route && !reserves ? route : "",
			       reserves ? "reserves" : "costs", rf_exact_decimal_words(cost.digits, cost.decimals).text,
			       capacity_words(pitfall).text, reserves ? "reserve" : "cost");
}

static char *large_call(const struct rf_pitfall *pitfall)
{
	const char *route = pitfall->large_call.route;

	return g_strdup_printf("A call%s%s with more than %s %s is above the capacity of %s %s, so no wait lets it "
			       "pass. Make the %s as large as the largest call.",
			       route ? " on " : "", route ? route : "", rf_count_words(pitfall->large_call.most).text,
			       pitfall->large_call.field, capacity_words(pitfall).text, rf_limit_unit(pitfall->limit),
			       rf_rule_has_burst(&pitfall->limit->rule) ? "burst" : "limit");
}

static char *overshoot(const struct rf_pitfall *pitfall)
{
	const rf_limit *limit = pitfall->limit;
	bool reserves = limit->rule.reserves && (limit->reserve_name || limit->reserve.digits > 0);

	return g_strdup_printf("%s, and together overspend. Reserve the most that a call can cost (with max_tokens for "
			       "completion_tokens), or cap the calls in flight to bound the excess.",
			       reserves ? "A call may cost more than it reserves, so more calls can begin than the "
					  "budget covers"
					: "It charges a call only at its end, so any number of calls can begin while a "
					  "little is left");
}

static char *no_burst(const struct rf_pitfall *pitfall)
{
	return g_strdup_printf(
		"It has no burst: of two requests less than %s apart the second is refused, however quiet the "
		"caller is otherwise. Give it a burst as large as a client's parallel calls.",
		rf_duration_words(pitfall->least_gap_us).text);
}

static char *never_reached(const struct rf_pitfall *pitfall)
{
	g_autofree char *tighter = rf_limit_words(pitfall->tighter);

	return g_strdup_printf("It can never bind: %s always refuses first. Lower it, or remove it.", tighter);
}

static char *window_edge(const struct rf_pitfall *pitfall)
{
	return g_strdup_printf(
		"A fixed window lets twice its limit, %s, pass around the moment at which it resets. %s",
		rf_exact_decimal_words(pitfall->window_edge.admitted_count, pitfall->limit->rule.decimals).text,
		pitfall->window_edge.is_quota ? "For a quota that is usual, with a shorter limit beside it."
					      : "A token bucket or a sliding window has no such edge.");
}

static char *status_not_retried(const struct rf_pitfall *pitfall)
{
	return g_strdup_printf("It refuses with %d, which most client libraries take for a final answer, so the "
			       "request is lost. Refuse with 429.",
			       pitfall->limit->status);
}

static char *nginx_status(const struct rf_pitfall *pitfall)
{
	return g_strdup_printf(
		"nginx refuses with 503 unless told otherwise, which reads as an outage and makes more clients "
		"retry than 429 does. Set limit_%s_status 429.",
		rf_rule_caps_concurrency(&pitfall->limit->rule) ? "conn" : "req");
}

static char *nginx_rounding(const struct rf_pitfall *pitfall)
{
	int64_t hundredths = pitfall->nginx_rounding.real_hundredths_per_minute;

	return g_strdup_printf(
		"nginx rounds r/m down to thousandths of a request a second, so %sr/m is really %s.%02d a minute. "
		"Multiples of 3 are exact.",
		rf_count_words(pitfall->nginx_rounding.written_per_minute).text, rf_count_words(hundredths / 100).text,
		(int)(hundredths % 100));
}

static char *nginx_holds(const struct rf_pitfall *pitfall)
{
	return g_strdup_printf("nginx holds the requests of a burst, for up to %s. Add nodelay to pass them at once.",
			       rf_duration_words(pitfall->longest_hold_us).text);
}

static char *early_refill(const struct rf_pitfall *pitfall)
{
	return g_strdup_printf(
		"Traefik refills early: it forgets a bucket after a pause of %s to %s, and a whole burst passes "
		"again, where the rate would take %s. Keep the burst small.",
		rf_duration_words(pitfall->early_refill.least_pause_us).text,
		rf_duration_words(pitfall->early_refill.most_pause_us).text,
		rf_duration_words(pitfall->early_refill.refill_us).text);
}

/* Each kind has either a function that formats its message, or a fixed message. */
static const struct {
	const char *code;
	char *(*format)(const struct rf_pitfall *pitfall);
	const char *message;
} kinds[RF_PITFALL_KINDS] = {
	[RF_PITFALL_COST_ABOVE_CAPACITY] = { "cost-above-capacity", cost_above_capacity },
	[RF_PITFALL_LARGE_CALL] = { "large-call", large_call },
	[RF_PITFALL_OVERSHOOT] = { "overshoot", overshoot },
	[RF_PITFALL_NO_BURST] = { "no-burst", no_burst },
	[RF_PITFALL_CHARGES_NOTHING] = { "never-binds", NULL,
					 "It can never bind: it charges no request. Check its routes and costs." },
	[RF_PITFALL_NEVER_REACHED] = { "never-binds", never_reached },
	[RF_PITFALL_WINDOW_EDGE] = { "window-edge", window_edge },
	[RF_PITFALL_BY_ADDRESS] = { "by-address", NULL,
				    "It counts by address: everyone behind one office, carrier or proxy shares a "
				    "budget, and a caller with many addresses has many. Count by key where callers "
				    "have one." },
	[RF_PITFALL_REFUSALS_COUNT] = { "refusals-count", NULL,
					"Refusals count against it, so a client that retries at once can lock itself "
					"out for as long as it keeps trying. Send Retry-After, and have clients back "
					"off." },
	[RF_PITFALL_KEYLESS_UNLIMITED] = { "keyless-unlimited", NULL,
					   "A request with no key meets no limit at all. Refuse such requests first, "
					   "or limit them by address." },
	[RF_PITFALL_DRY_RUN] = { "dry-run", NULL, "It is a dry run: the gateway only logs what it would refuse." },
	[RF_PITFALL_NO_RETRY_AFTER] = { "no-retry-after", NULL,
					"Its refusals have no Retry-After header, so urllib3 gives up at once, and "
					"other clients guess when to retry. Send the header, as ratefit export does "
					"where the gateway can." },
	[RF_PITFALL_STATUS_NOT_RETRIED] = { "status-not-retried", status_not_retried },
	[RF_PITFALL_NO_RESPONSE] = { "no-response", NULL,
				     "It refuses by closing the connection, which clients take for a network error and "
				     "may retry at once. Refuse with 429 and Retry-After." },
	[RF_PITFALL_NGINX_STATUS] = { "nginx-503", nginx_status },
	[RF_PITFALL_NGINX_ROUNDING] = { "nginx-rounding", nginx_rounding },
	[RF_PITFALL_NGINX_HOLDS] = { "nginx-holds", nginx_holds },
	[RF_PITFALL_TRAEFIK_EARLY_REFILL] = { "traefik-early-refill", early_refill },
	[RF_PITFALL_ENVOY_DESCRIPTORS] = { "envoy-descriptors", NULL,
					   "By default Envoy keeps buckets for only 20 values of a descriptor, and one "
					   "that it has dropped returns full. Set max_dynamic_descriptors above the "
					   "number of callers, as ratefit export does." },
};

const char *rf_pitfall_code(enum rf_pitfall_kind kind)
{
	return kinds[kind].code;
}

char *rf_pitfall_message(const struct rf_pitfall *pitfall)
{
	return kinds[pitfall->kind].format ? kinds[pitfall->kind].format(pitfall)
					   : g_strdup(kinds[pitfall->kind].message);
}
