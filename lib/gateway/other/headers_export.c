/* What an API should tell its callers: for each tier, the headers of a success and the whole of a refusal. */
#include "gateway/export/exporter.h"

#include <inttypes.h>

/* What a limit's headers say at one moment. */
struct reading {
	int64_t budget, remaining, retry_s, reset_s;
};

static int64_t seconds_until(const struct rf_limiter *limiter, const void *state, int64_t cost)
{
	int64_t wait_us = rf_limiter_retry_after(limiter, state, 0, cost);

	return wait_us == RF_NEVER ? 0 : rf_ceil_div(wait_us, RF_SECOND_US);
}

/* The limiter itself is asked, after one request or after a whole budget at once, and the refusal that follows. */
static struct reading read_after(const rf_limit *limit, bool spent)
{
	struct rf_rule rule = limit->rule;
	struct rf_limiter limiter;
	int64_t state[RF_STATE_WORDS] = { 0 };

	rule.on_completion = false;
	if (!rf_limiter_init(&limiter, &rule, NULL, NULL))
		return (struct reading){ 0 };
	int64_t cost = MIN(MAX(limit->cost, 1), limiter.most_cost);
	rf_limiter_commit(&limiter, state, 0, spent ? limiter.most_cost : cost, RF_ADMITTED);
	if (spent)
		rf_limiter_commit(&limiter, state, 0, cost, RF_REFUSED_HERE);
	struct reading reading = { limiter.most_cost, rf_limiter_remaining(&limiter, state, 0),
				   MAX(seconds_until(&limiter, state, cost), 1),
				   seconds_until(&limiter, state, limiter.most_cost) };
	rf_limiter_reset(&limiter, state);
	return reading;
}

static void write_policy_field(struct rf_export *export, const struct rf_caller_group *plan)
{
	for (size_t i = 0; i < plan->limits->len; i++) {
		const struct rf_exported *exported = plan->limits->pdata[i];
		const struct rf_rule *rule = &exported->limit->rule;

		rf_export_print(export, "%s\"%s\";", i ? ", " : "RateLimit-Policy: ", exported->id);
		if (rf_rule_caps_concurrency(rule)) {
			rf_export_print(export, "q=%" PRId64 ";qu=\"concurrent-requests\"", rule->max);
		} else {
			struct rf_rate rate = rf_rate_in_units(rule->rate, RF_SECOND_US);
			rf_export_print(export, "q=%" PRId64 ";w=%" PRId64, rate.count, rate.period_us / RF_SECOND_US);
		}
	}
	rf_export_print(export, "\n");
}

static void write_fields(struct rf_export *export, const struct rf_caller_group *plan,
			 const struct rf_exported *exported, struct reading reading)
{
	rf_export_print(export,
			"X-RateLimit-Limit: %" PRId64 "\nX-RateLimit-Remaining: %" PRId64
			"\nX-RateLimit-Reset: %" PRId64 "\n",
			reading.budget, reading.remaining, reading.reset_s);
	write_policy_field(export, plan);
	rf_export_print(export, "RateLimit: \"%s\";r=%" PRId64 ";t=%" PRId64 "\n", exported->id, reading.remaining,
			reading.reset_s);
}

static void write_refusal(struct rf_export *export, const struct rf_caller_group *plan,
			  const struct rf_exported *exported)
{
	struct reading reading = read_after(exported->limit, true);

	rf_export_print(export, "\n");
	rf_export_comment(export, "", "%s, refused by %s: %s", plan->tier, exported->id,
			  rf_export_words(export, exported->written));
	rf_export_print(export,
			"HTTP/1.1 429 Too Many Requests\nContent-Type: application/json\nRetry-After: %" PRId64 "\n",
			reading.retry_s);
	write_fields(export, plan, exported, reading);
	rf_export_print(export,
			"\n{\"error\": \"rate_limit_exceeded\", \"message\": \"Too many requests. Retry in %s.\", "
			"\"tier\": \"%s\", "
			"\"limit\": \"%s\", \"retry_after\": %" PRId64 "}\n",
			rf_counted(reading.retry_s, "second").text, plan->id, exported->id, reading.retry_s);
}

/* Of the limits on the rate of ordinary requests, the one with least left; else the first. */
static const struct rf_exported *tightest(const struct rf_caller_group *plan)
{
	const struct rf_exported *best = NULL;

	for (size_t i = 0; i < plan->limits->len; i++) {
		const struct rf_exported *exported = plan->limits->pdata[i];
		const rf_limit *limit = exported->limit;
		if (rf_limit_covers(limit, NULL) && !rf_rule_caps_concurrency(&limit->rule) && !limit->anonymous &&
		    (!best || rf_rule_capacity(&limit->rule) < rf_rule_capacity(&best->limit->rule)))
			best = exported;
	}
	return best ? best : plan->limits->pdata[0];
}

static bool write_headers(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	rf_export_print(
		export,
		"# The figures are those of a caller's first request, and of one that follows a whole budget at once.\n"
		"# Retry-After is the seconds until the request would pass, and Reset those until the budget is "
		"whole,\n"
		"# both rounded up. RateLimit and RateLimit-Policy follow drafts 10 and 11 of the IETF's fields.\n");
	for (size_t p = 0; p < export->plans->len; p++) {
		const struct rf_caller_group *plan = export->plans->pdata[p];

		rf_export_print(export, "\n");
		rf_export_comment(export, "", "%s, %s", plan->tier,
				  plan->limits->len ? "admitted" : "has no limits, and so no headers");
		if (plan->limits->len == 0)
			continue;
		rf_export_print(export, "HTTP/1.1 200 OK\n");
		write_fields(export, plan, tightest(plan), read_after(tightest(plan)->limit, false));
		for (size_t i = 0; i < plan->limits->len; i++)
			write_refusal(export, plan, plan->limits->pdata[i]);
	}
	return true;
}

const struct rf_exporter rf_headers_exporter = {
	.can = ~(unsigned)(RF_CAN_SHADOW | RF_CAN_WATCH),
	.describes_only = true,
	.comment = "#",
	.write = write_headers,
};
