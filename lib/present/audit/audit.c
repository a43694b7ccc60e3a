/* An audit as a result. */
#include "containers/histogram.h"
#include "containers/sort.h"
#include "present/audit/columns.h"
#include "present/audit/moments.h"

/* With fewer callers, or under 1% of requests in bursts, "a few make most of them" says nothing. */
#define LEAST_CALLERS_FOR_TIERS 20

struct ranking {
	uint32_t *callers;
	size_t count;
};

/* The callers whose score is above 0, highest first, then busiest first. */
static struct ranking rank(const rf_audit *audit, int64_t (*score)(const rf_audit *, uint32_t), rf_node *owner)
{
	uint32_t caller_count = rf_trace_summary(audit->input->trace)->caller_count;
	const uint32_t *busiest = rf_trace_busiest_first(audit->input->trace);
	size_t count = 0;
	for (uint32_t caller = 0; caller < caller_count; caller++)
		count += score(audit, caller) > 0;
	g_autofree struct rf_keyed *keyed = g_new(struct rf_keyed, 2 * count + 1);
	for (size_t place = 0, next = 0; next < count; place++)
		if (score(audit, busiest[place]) > 0)
			keyed[next++] =
				(struct rf_keyed){ rf_key_falling(score(audit, busiest[place])), busiest[place] };
	rf_sort_keyed(keyed, keyed + count, count);
	struct ranking ranking = { rf_keep(owner, g_new(uint32_t, count), g_free), count };
	for (size_t i = 0; i < count; i++)
		ranking.callers[i] = keyed[i].index;
	return ranking;
}

static int64_t burst_requests(const rf_audit *audit, uint32_t caller)
{
	return audit->callers[caller].peaks.burst_requests;
}

/* Callers with burst seconds stand first; the others by how far their peak stands above their mean. */
static int64_t burstiness(const rf_audit *audit, uint32_t caller)
{
	const int64_t steps = 1 << 20, above_any_ratio = INT64_C(1) << 61;
	const struct rf_caller_peaks *peaks = &audit->callers[caller].peaks;
	if (peaks->burst_requests > 0)
		return above_any_ratio + peaks->burst_requests;
	return (int64_t)((rf_peak_to_mean(audit, caller) - 1) * (double)steps);
}

static int64_t logged_refused(const rf_audit *audit, uint32_t caller)
{
	return audit->callers[caller].load.logged_refused;
}

static int64_t duplicates(const rf_audit *audit, uint32_t caller)
{
	return audit->callers[caller].load.duplicates;
}

static int64_t total_of(const rf_audit *audit, int64_t (*figure)(const rf_audit *, uint32_t), struct ranking ranking)
{
	int64_t total = 0;
	for (size_t i = 0; i < ranking.count; i++)
		total += figure(audit, ranking.callers[i]);
	return total;
}

static void say_no_bursts(const rf_audit *audit, rf_node *bursts)
{
	int64_t peak = 0;
	for (uint32_t caller = 0; caller < rf_trace_summary(audit->input->trace)->caller_count; caller++)
		peak = MAX(peak, audit->callers[caller].peaks.calendar[RF_PEAK_SECOND]);
	rf_say(bursts, RF_PLAIN,
	       "There are no burst seconds: no caller sent more than %s in one second (the most was %s). Callers are "
	       "ranked by their busiest minute against their mean over the minutes in which they called.",
	       rf_counted(audit->burst_threshold, "request").text, rf_count_words(peak).text);
}

static void describe_concentration(const rf_audit *audit, rf_node *bursts)
{
	const struct rf_trace_summary *summary = rf_trace_summary(audit->input->trace);
	struct ranking bursting = rank(audit, burst_requests, bursts);
	struct ranking top = { bursting.callers, MIN(bursting.count, (size_t)rf_ceil_div(summary->caller_count, 20)) };
	int64_t all_requests = total_of(audit, burst_requests, bursting),
		top_requests = total_of(audit, burst_requests, top);
	rf_add(bursts, "threshold", NULL, rf_count(audit->burst_threshold));
	rf_add(bursts, "callers", NULL, rf_count((int64_t)bursting.count));
	rf_add(bursts, "requests", NULL, rf_count(all_requests));
	rf_add(bursts, "top_callers", NULL, rf_count((int64_t)top.count));
	rf_add(bursts, "top_callers_share", NULL, rf_share_of(top_requests, all_requests));
	if (bursting.count == 0) {
		say_no_bursts(audit, bursts);
		return;
	}
	rf_say(bursts, RF_PLAIN, "%s (%s) came in bursts of more than %s a second, from %s of %s.",
	       rf_counted(all_requests, "request").text, rf_share_words(all_requests, summary->requests).text,
	       rf_count_words(audit->burst_threshold).text, rf_count_words((int64_t)bursting.count).text,
	       rf_counted(summary->caller_count, "caller").text);
	if (summary->caller_count < LEAST_CALLERS_FOR_TIERS || all_requests * 100 < summary->requests)
		return;
	bool concentrated = top_requests * 2 >= all_requests;
	rf_say(bursts, RF_PLAIN, "%s of callers (%s) make %s of burst traffic: %s",
	       rf_share_words((int64_t)top.count, summary->caller_count).text, rf_count_words((int64_t)top.count).text,
	       rf_share_words(top_requests, all_requests).text,
	       concentrated ? "this is a tiering problem. A tier of their own lets the default limit stay tight."
			    : "bursts are widespread, so the default limit has to allow for them.");
}

static void describe_bursts(const rf_audit *audit, rf_node *result)
{
	rf_node *bursts = rf_add_object(result, "bursts", "Burstiest callers");
	describe_concentration(audit, bursts);
	struct ranking burstiest = rank(audit, burstiness, bursts);
	struct rf_table table = rf_audit_table(audit, RF_VIEW_BURSTIEST, burstiest.callers, burstiest.count, bursts);
	if (burstiest.count > 0)
		rf_add_table(bursts, NULL, "", &table);
}

static bool has(const rf_audit *audit, rf_fields fields)
{
	return (rf_trace_summary(audit->input->trace)->fields & fields) == fields;
}

static void describe_refusals(const rf_audit *audit, rf_node *result)
{
	struct ranking refused = rank(audit, logged_refused, result);
	int64_t total = total_of(audit, logged_refused, refused), retries = 0, recovered = 0;
	for (size_t i = 0; audit->retries && i < refused.count; i++) {
		retries += audit->retries[refused.callers[i]].retries;
		recovered += audit->retries[refused.callers[i]].recovered;
	}
	rf_node *refusals = rf_add_object(result, "refusals", total > 0 ? "Refusals in the log" : NULL);
	rf_add(refusals, "logged_refused", NULL, has(audit, RF_WITH(LOGGED)) ? rf_count(total) : rf_null(NULL));
	rf_add(refusals, "retries", NULL, audit->retries ? rf_count(retries) : rf_null(NULL));
	rf_add(refusals, "recovered", NULL, audit->retries ? rf_count(recovered) : rf_null(NULL));
	static const int percents[] = { 50, 95, 99 };
	int64_t recovery_us[G_N_ELEMENTS(percents)];
	for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
		recovery_us[i] = audit->retries ? rf_histogram_percentile(audit->recovery_us, percents[i]) : RF_ABSENT;
		rf_add(refusals, rf_words_printf("recovery_p%d_s", percents[i]).text, NULL,
		       rf_duration(recovery_us[i]));
	}
	if (total == 0)
		return;
	rf_say(refusals, RF_PLAIN, "The gateway refused %s (%s), from %s.", rf_counted(total, "request").text,
	       rf_share_words(total, rf_trace_summary(audit->input->trace)->requests).text,
	       rf_counted((int64_t)refused.count, "caller").text);
	if (recovered > 0)
		rf_say(refusals, RF_PLAIN,
		       "%s later succeeded; from the first refusal, that took %s (p50), %s (p95), %s (p99).",
		       rf_counted(recovered, "refused call").text, rf_duration_words(recovery_us[0]).text,
		       rf_duration_words(recovery_us[1]).text, rf_duration_words(recovery_us[2]).text);
	struct rf_table table = rf_audit_table(audit, RF_VIEW_RETRIES, refused.callers, refused.count, refusals);
	rf_add_table(refusals, NULL, "", &table);
}

static void describe_duplicates(const rf_audit *audit, rf_node *overall)
{
	struct ranking repeating = rank(audit, duplicates, overall);
	int64_t total = total_of(audit, duplicates, repeating);
	rf_add(overall, "duplicates", NULL,
	       has(audit, RF_WITH(DURATION) | RF_WITH(CALL)) ? rf_count(total) : rf_null(NULL));
	if (total > 0)
		rf_say(overall, RF_PLAIN,
		       "%s (%s) had the method, path and query of one that the caller still had in "
		       "flight; " RF_CALLER_FORMAT " sent the most, %s.",
		       rf_counted(total, "request").text,
		       rf_share_words(total, rf_trace_summary(audit->input->trace)->requests).text,
		       rf_trace_caller(audit->input->trace, repeating.callers[0]),
		       rf_count_words(duplicates(audit, repeating.callers[0])).text);
}

static void say_not_measurable(const rf_audit *audit, rf_node *overall)
{
	static const struct {
		rf_fields needs;
		const char *figure;
	} optional[] = {
		{ RF_WITH(DURATION), "concurrency and duplicate calls (no durations)" },
		{ RF_WITH(COST), "cost (no cost field)" },
		{ RF_WITH(LOGGED), "logged refusals (no status)" },
	};
	g_autoptr(GString) figures = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(optional); i++)
		if (!has(audit, optional[i].needs))
			g_string_append_printf(figures, "%s%s", figures->len > 0 ? ", " : "", optional[i].figure);
	if (figures->len > 0)
		rf_say(overall, RF_PLAIN, "Not measurable from this log: %s.", figures->str);
}

static struct rf_value total_cost(const rf_audit *audit)
{
	int64_t cost = 0;
	for (uint32_t caller = 0; caller < rf_trace_summary(audit->input->trace)->caller_count; caller++)
		cost = rf_add_saturating(cost, audit->callers[caller].load.cost);
	return rf_cost_value(cost);
}

rf_node *rf_describe_audit(const rf_audit *audit)
{
	rf_node *result = rf_object_new();
	uint32_t caller_count = rf_trace_summary(audit->input->trace)->caller_count;
	rf_add(result, "caller_count", NULL, rf_count(caller_count));

	rf_node *overall = rf_add_object(result, "overall", "All callers together");
	rf_describe_moments(audit->input, audit->burst_threshold, overall);
	bool costed = has(audit, RF_WITH(COST));
	rf_add(overall, "cost", costed ? "Cost" : NULL, costed ? total_cost(audit) : rf_null(NULL));
	describe_duplicates(audit, overall);
	say_not_measurable(audit, overall);

	struct rf_table busiest = rf_audit_table(audit, RF_VIEW_BUSIEST, rf_trace_busiest_first(audit->input->trace),
						 caller_count, result);
	rf_add_table(result, "callers", "Busiest callers", &busiest);
	describe_bursts(audit, result);
	describe_refusals(audit, result);
	return result;
}
