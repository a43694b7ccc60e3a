/*
 * Describes an audit in sections: all callers together, the peak costs, the busiest callers, the bursts and the logged
 * refusals.
 */
#include "present/audit/columns.h"

#include "input/totals.h"

static bool has_fields(const rf_audit *audit, rf_fields fields)
{
	return (rf_trace_summary(audit->input->trace)->fields & fields) == fields;
}

static void add_periods(rf_node *parent, const char *key, const struct rf_period_count *periods, size_t count)
{
	static const struct rf_column columns[] = {
		{ "start", NULL, RF_TIME, offsetof(struct rf_period_count, start_us) },
		{ "requests", NULL, RF_COUNT, offsetof(struct rf_period_count, requests) },
	};
	while (count > 0 && periods[count - 1].requests == 0)
		count--;
	rf_add_table(parent, key, NULL,
		     &(struct rf_table){ columns, G_N_ELEMENTS(columns), periods, sizeof(*periods), count });
}

static void add_peak(rf_node *overall, const char *key, const char *label, int64_t requests, struct rf_words when)
{
	rf_add(overall, key, NULL, rf_count(requests));
	rf_add(overall, NULL, label,
	       rf_text(rf_keep_printf(overall, "%s, %s", when.text, rf_counted(requests, "request").text)));
}

static void describe_traffic(const struct rf_audit_traffic *traffic, const rf_zone *zone, rf_node *overall)
{
	struct rf_period_count second = traffic->busiest_seconds[0], minute = traffic->busiest_minutes[0];
	add_peak(overall, "peak_second", "Busiest second", second.requests, rf_time_words(zone, second.start_us));
	add_peak(overall, "peak_minute", "Busiest minute", minute.requests, rf_minute_words(zone, minute.start_us));
	add_peak(overall, "peak_day", traffic->days->len > 1 ? "Busiest day" : NULL, traffic->busiest_day.requests,
		 rf_day_words(rf_zone_day(zone, traffic->busiest_day.start_us)));
	rf_add(overall, "burst_seconds", NULL, rf_count(traffic->burst_seconds));
	add_periods(overall, "busiest_seconds", traffic->busiest_seconds, RF_BUSIEST_PERIODS);
	add_periods(overall, "busiest_minutes", traffic->busiest_minutes, RF_BUSIEST_PERIODS);
	add_periods(overall, "days", (const void *)traffic->days->data, traffic->days->len);
}

static void say_burst_spread(const rf_audit *audit, rf_node *node)
{
	const struct rf_trace_summary *summary = rf_trace_summary(audit->input->trace);
	const struct rf_audit_bursts *bursts = &audit->bursts;
	if (bursts->spread == RF_BURSTS_NONE) {
		rf_say(node, RF_PLAIN,
		       "There are no burst seconds: no caller sent more than %s in one second (the most was %s). "
		       "Callers are ranked by their busiest minute against their mean over the minutes in which they "
		       "called.",
		       rf_counted(audit->burst_threshold, "request").text, rf_count_words(bursts->peak_second).text);
		return;
	}
	rf_say(node, RF_PLAIN, "%s (%s) came in bursts of more than %s a second, from %s of %s.",
	       rf_counted(bursts->requests, "request").text, rf_share_words(bursts->requests, summary->requests).text,
	       rf_count_words(audit->burst_threshold).text, rf_count_words(bursts->callers).text,
	       rf_counted(summary->caller_count, "caller").text);
	if (bursts->spread == RF_BURSTS_TOO_FEW_TO_TELL)
		return;
	rf_say(node, RF_PLAIN, "%s of callers (%s) make %s of burst traffic: %s",
	       rf_share_words(bursts->top_callers, summary->caller_count).text,
	       rf_count_words(bursts->top_callers).text, rf_share_words(bursts->top_requests, bursts->requests).text,
	       bursts->spread == RF_BURSTS_CONCENTRATED
		       ? "this is a tiering problem. A tier of their own lets the default limit stay tight."
		       : "bursts are widespread, so the default limit has to allow for them.");
}

static void describe_bursts(const rf_audit *audit, rf_node *result)
{
	const struct rf_audit_bursts *bursts = &audit->bursts;
	rf_node *node = rf_add_object(result, "bursts", "Burstiest callers");
	rf_add(node, "threshold", NULL, rf_count(audit->burst_threshold));
	rf_add(node, "callers", NULL, rf_count(bursts->callers));
	rf_add(node, "requests", NULL, rf_count(bursts->requests));
	rf_add(node, "top_callers", NULL, rf_count(bursts->top_callers));
	rf_add(node, "top_callers_share", NULL, rf_share_of(bursts->top_requests, bursts->requests));
	say_burst_spread(audit, node);
	struct rf_table table =
		rf_audit_table(audit, RF_VIEW_BURSTIEST, bursts->burstiest.callers, bursts->burstiest.count, node);
	if (bursts->burstiest.count > 0)
		rf_add_table(node, NULL, "", &table);
}

static void describe_refusals(const rf_audit *audit, rf_node *result)
{
	const struct rf_audit_refusals *refusals = &audit->refusals;
	struct rf_caller_ranking refused = refusals->most_refused;
	rf_node *node = rf_add_object(result, "refusals", refusals->requests > 0 ? "Refusals in the log" : NULL);
	rf_add(node, "logged_refused", NULL,
	       has_fields(audit, RF_WITH(LOGGED)) ? rf_count(refusals->requests) : rf_null(NULL));
	rf_add(node, "retries", NULL, rf_count_or_null(refusals->retries));
	rf_add(node, "recovered", NULL, rf_count_or_null(refusals->recovered));
	for (size_t i = 0; i < RF_RECOVERY_PERCENTILES; i++)
		rf_add(node, rf_words_printf("recovery_p%d_s", refusals->recovery[i].percent).text, NULL,
		       rf_duration(refusals->recovery[i].duration_us));
	if (refusals->requests == 0)
		return;
	rf_say(node, RF_PLAIN, "The gateway refused %s (%s), from %s.", rf_counted(refusals->requests, "request").text,
	       rf_share_words(refusals->requests, rf_trace_summary(audit->input->trace)->requests).text,
	       rf_counted((int64_t)refused.count, "caller").text);
	if (refusals->recovered > 0)
		rf_say(node, RF_PLAIN,
		       "%s later succeeded; from the first refusal, that took %s (p50), %s (p95), %s (p99).",
		       rf_counted(refusals->recovered, "refused call").text,
		       rf_duration_words(refusals->recovery[0].duration_us).text,
		       rf_duration_words(refusals->recovery[1].duration_us).text,
		       rf_duration_words(refusals->recovery[2].duration_us).text);
	struct rf_table table = rf_audit_table(audit, RF_VIEW_RETRIES, refused.callers, refused.count, node);
	rf_add_table(node, NULL, "", &table);
}

static void describe_duplicates(const rf_audit *audit, rf_node *overall)
{
	struct rf_audit_duplicates duplicates = audit->duplicates;
	bool measurable =
		has_fields(audit, RF_WITH(DURATION)) && rf_shows_duplicates(rf_trace_summary(audit->input->trace));
	rf_add(overall, "duplicates", NULL, measurable ? rf_count(duplicates.requests) : rf_null(NULL));
	if (measurable && duplicates.requests > 0)
		rf_say(overall, RF_PLAIN,
		       "%s (%s) had the method, path and query of one that the caller still had in "
		       "flight; " RF_CALLER_FORMAT " sent the most, %s.",
		       rf_counted(duplicates.requests, "request").text,
		       rf_share_words(duplicates.requests, rf_trace_summary(audit->input->trace)->requests).text,
		       rf_trace_caller(audit->input->trace, duplicates.top_caller),
		       rf_count_words(audit->callers[duplicates.top_caller].load.duplicates).text);
}

static void describe_opaque_calls(const rf_audit *audit, rf_node *overall)
{
	const struct rf_trace_summary *summary = rf_trace_summary(audit->input->trace);
	rf_add(overall, "opaque_calls", NULL, rf_count(summary->opaque_calls));
	if (summary->opaque_calls == 0)
		return;
	struct rf_words which =
		summary->opaque_calls == summary->requests
			? rf_words_printf("these calls")
			: rf_words_printf("%s (%s)", rf_counted(summary->opaque_calls, "call").text,
					  rf_share_words(summary->opaque_calls, summary->requests).text);
	rf_say(overall, RF_PLAIN,
	       "Retries and duplicates are not measurable for %s to a model, as the log does not tell one from another "
	       "(" RF_CALL_ID_ADVICE ").",
	       which.text);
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
		if (!has_fields(audit, optional[i].needs) &&
		    !(optional[i].needs == RF_WITH(COST) && audit->costs && audit->costs->costs->len > 0))
			g_string_append_printf(figures, "%s%s", figures->len > 0 ? ", " : "", optional[i].figure);
	if (figures->len > 0)
		rf_say(overall, RF_PLAIN, "Not measurable from this log: %s.", figures->str);
}

/* The fields that are the logged cost, such as "prompt_tokens+completion_tokens"; NULL if the sources name none. */
static const char *cost_fields(const rf_audit *audit, rf_node *owner)
{
	const GArray *formats = audit->input->source_totals->formats;
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	for (guint i = 0; i < formats->len; i++)
		for (char **field = g_array_index(formats, struct rf_format_group, i).example->mapping; field && *field;
		     field++)
			if (g_str_has_prefix(*field, "cost=") &&
			    !g_ptr_array_find_with_equal_func(names, *field + strlen("cost="), g_str_equal, NULL))
				g_ptr_array_add(names, *field + strlen("cost="));
	g_ptr_array_add(names, NULL);
	return names->len > 1 ? rf_keep(owner, g_strjoinv(" or ", (char **)names->pdata), g_free) : NULL;
}

rf_node *rf_describe_audit(const rf_audit *audit)
{
	rf_node *whole = rf_object_new();
	rf_describe_other_traffic(audit, whole);
	if (audit->breakdown)
		rf_describe_breakdown(audit, whole);
	/* People who ask for a breakdown see nothing else. */
	rf_node *result = audit->breakdown ? rf_add_object(whole, NULL, NULL) : whole;
	uint32_t caller_count = rf_trace_summary(audit->input->trace)->caller_count;
	rf_add(result, "caller_count", NULL, rf_count(caller_count));

	rf_node *overall = rf_add_object(result, "overall", "All callers together");
	describe_traffic(&audit->traffic, audit->input->zone, overall);
	bool has_costs = has_fields(audit, RF_WITH(COST));
	const char *fields = has_costs ? cost_fields(audit, whole) : NULL;
	rf_add(overall, "cost", has_costs ? "Cost" : NULL, has_costs ? rf_cost_value(audit->cost) : rf_null(NULL));
	describe_duplicates(audit, overall);
	describe_opaque_calls(audit, overall);
	say_not_measurable(audit, overall);
	rf_describe_costs(audit, result);

	struct rf_table busiest = rf_audit_table(audit, RF_VIEW_BUSIEST, audit->busiest_first, caller_count, result);
	busiest.main = !audit->breakdown;
	rf_add_table(result, "callers", "Busiest callers", &busiest);
	if (fields && !g_str_equal(fields, "cost"))
		rf_say(result, RF_PLAIN, "Cost is the log's %s.", fields);
	describe_bursts(audit, result);
	describe_refusals(audit, result);
	return whole;
}
