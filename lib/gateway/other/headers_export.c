/* Exports what an API should tell its callers: for each tier, the headers of a success and the whole of a refusal. */
#include "gateway/export/exporter.h"

#include <inttypes.h>

/* What a limit's headers say at one moment. */
struct header_values {
	int64_t budget, remaining;
	int64_t more_s, retry_s, reset_s; /* until more is left, until the request would pass, and until all is left */
};

static int64_t seconds_until(const struct rf_limiter *limiter, const void *state, int64_t cost)
{
	int64_t wait_us = rf_limiter_retry_after(limiter, state, 0, cost);

	return wait_us == RF_NEVER ? 0 : rf_ceil_div(wait_us, RF_SECOND_US);
}

/*
 * Asks a real limiter for the values: after one request or, if `spent`, after a whole budget at once and one refusal.
 */
static struct header_values values_after(const rf_limit *limit, bool spent)
{
	struct rf_rule rule = limit->rule;
	struct rf_limiter limiter;
	int64_t state[RF_STATE_WORDS] = { 0 };

	rule.on_completion = false;
	if (!rf_limiter_init(&limiter, &rule, NULL, NULL))
		return (struct header_values){ 0 };
	int64_t cost = MIN(MAX(limit->cost, 1), limiter.most_cost);
	rf_limiter_commit(&limiter, state, 0, spent ? limiter.most_cost : cost, RF_ADMITTED);
	if (spent)
		rf_limiter_commit(&limiter, state, 0, cost, RF_REFUSED_HERE);
	int64_t remaining = rf_limiter_remaining(&limiter, state, 0);
	struct header_values header_values = {
		.budget = limiter.most_cost,
		.remaining = remaining,
		.more_s = seconds_until(&limiter, state, MIN(remaining + 1, limiter.most_cost)),
		.retry_s = MAX(seconds_until(&limiter, state, cost), 1),
		.reset_s = seconds_until(&limiter, state, limiter.most_cost),
	};
	rf_limiter_reset(&limiter, state);
	return header_values;
}

static void write_policy_field(struct rf_export *export, const struct rf_caller_group *group)
{
	for (size_t i = 0; i < group->limits->len; i++) {
		const struct rf_exported_limit *exported = group->limits->pdata[i];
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

static void write_fields(struct rf_export *export, const struct rf_caller_group *group,
			 const struct rf_exported_limit *exported, struct header_values header_values)
{
	rf_export_print(export,
			"X-RateLimit-Limit: %" PRId64 "\nX-RateLimit-Remaining: %" PRId64
			"\nX-RateLimit-Reset: %" PRId64 "\n",
			header_values.budget, header_values.remaining, header_values.reset_s);
	write_policy_field(export, group);
	rf_export_print(export, "RateLimit: \"%s\";r=%" PRId64, exported->id, header_values.remaining);
	if (header_values.more_s != RF_ABSENT)
		rf_export_print(export, ";t=%" PRId64, header_values.more_s);
	rf_export_print(export, "\n");
}

/* HTTP allows an empty phrase. */
static const char *reason_phrase(int status)
{
	switch (status) {
	case 403:
		return "Forbidden";
	case 429:
		return "Too Many Requests";
	case 503:
		return "Service Unavailable";
	default:
		return "";
	}
}

/* The values of a refusal, whose `retry_s` is RF_ABSENT if it has no Retry-After. */
static struct header_values refusal_values(const rf_limit *limit)
{
	struct header_values header_values = values_after(limit, true);

	if (limit->retry_after_us == RF_RETRY_AFTER_NONE)
		header_values.retry_s = RF_ABSENT;
	if (limit->retry_after_us > 0)
		header_values.retry_s = rf_ceil_div(limit->retry_after_us, RF_SECOND_US);
	/* The draft wants no Retry-After that is earlier than `t`, and `t` is optional. */
	if (limit->retry_after_us > 0 && header_values.retry_s < header_values.more_s)
		header_values.more_s = RF_ABSENT;
	return header_values;
}

static void write_refusal_body(struct rf_export *export, const struct rf_caller_group *group,
			       const struct rf_exported_limit *exported, int64_t retry_s)
{
	rf_export_print(export, "\n{\"error\": \"rate_limit_exceeded\", \"message\": \"Too many requests.");
	if (retry_s != RF_ABSENT)
		rf_export_print(export, " Retry in %s.", rf_counted(retry_s, "second").text);
	rf_export_print(export, "\", \"tier\": \"%s\", \"limit\": \"%s\"", group->id, exported->id);
	if (retry_s != RF_ABSENT)
		rf_export_print(export, ", \"retry_after\": %" PRId64, retry_s);
	rf_export_print(export, "}\n");
}

static void write_refusal(struct rf_export *export, const struct rf_caller_group *group,
			  const struct rf_exported_limit *exported)
{
	struct header_values header_values = refusal_values(exported->limit);
	int status = rf_limit_status_seen(exported->written);

	rf_export_print(export, "\n");
	rf_export_comment(export, "", "%s, refused by %s: %s", group->tier, exported->id,
			  rf_export_limit_words(export, exported->written));
	if (status == RF_NO_RESPONSE) {
		rf_export_comment(export, "", "The connection is closed with no response.");
		return;
	}
	rf_export_print(export, "HTTP/1.1 %d %s\nContent-Type: application/json\n", status, reason_phrase(status));
	if (header_values.retry_s != RF_ABSENT)
		rf_export_print(export, "Retry-After: %" PRId64 "\n", header_values.retry_s);
	write_fields(export, group, exported, header_values);
	write_refusal_body(export, group, exported, header_values.retry_s);
}

/* Of the rate limits on ordinary requests, the one with the smallest capacity; else the group's first limit. */
static const struct rf_exported_limit *tightest(const struct rf_caller_group *group)
{
	const struct rf_exported_limit *best = NULL;

	for (size_t i = 0; i < group->limits->len; i++) {
		const struct rf_exported_limit *exported = group->limits->pdata[i];
		const rf_limit *limit = exported->limit;
		if (rf_limit_covers(limit, NULL) && !rf_rule_caps_concurrency(&limit->rule) && !limit->anonymous &&
		    (!best || rf_rule_capacity(&limit->rule) < rf_rule_capacity(&best->limit->rule)))
			best = exported;
	}
	return best ? best : group->limits->pdata[0];
}

static bool write_headers(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	rf_export_print(
		export,
		"# The figures are those of a caller's first request, and of one that follows a whole budget at once.\n"
		"# Retry-After is the seconds until the request would pass, unless the limit has a fixed one or none.\n"
		"# t is those until more of the budget is left, and Reset those until it is whole. All are rounded "
		"up.\n"
		"# RateLimit and RateLimit-Policy follow drafts 10 and 11 of the IETF's fields.\n");
	for (size_t p = 0; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];

		rf_export_print(export, "\n");
		rf_export_comment(export, "", "%s, %s", group->tier,
				  group->limits->len ? "admitted" : "has no limits, and so no headers");
		if (group->limits->len == 0)
			continue;
		rf_export_print(export, "HTTP/1.1 200 OK\n");
		write_fields(export, group, tightest(group), values_after(tightest(group)->limit, false));
		for (size_t i = 0; i < group->limits->len; i++)
			write_refusal(export, group, group->limits->pdata[i]);
	}
	return true;
}

const struct rf_exporter rf_headers_exporter = {
	.can = ~(unsigned)(RF_CAN_SHADOW | RF_CAN_DRY_RUN_ONE),
	.describes_only = true,
	.comment = "#",
	.write = write_headers,
};
