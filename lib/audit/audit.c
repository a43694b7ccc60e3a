/*
 * Runs an audit: one pass over the trace for peaks and load, a second for retries if the log shows refusals, and then
 * the totals.
 */
#include "audit/costs.h"
#include "audit/scans.h"
#include "audit/totals.h"
#include "input/details.h"

static void *in_flight_new(G_GNUC_UNUSED const void *audit)
{
	return rf_open_requests_new();
}

static void visit_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_audit *audit = visit->context;
	struct rf_caller_audit *caller = (struct rf_caller_audit *)visit->per_caller + rf_cursor_partition(cursor);
	rf_scan_peaks(cursor, audit->input->zone, audit->burst_threshold, &caller->peaks);
	rf_cursor_rewind(cursor);
	rf_scan_load(cursor, visit->scratch, rf_trace_summary(audit->input->trace)->opaque_calls > 0, &caller->load);
	*(int64_t *)visit->sums += caller->load.logged_refused;
}

static void *retry_tracker_new(const void *audit)
{
	return rf_retry_watch_new(((const rf_audit *)audit)->input->resolution_us);
}

static void visit_refused_caller(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_audit *audit = visit->context;
	uint32_t caller = rf_cursor_partition(cursor);
	if (audit->callers[caller].load.logged_refused > 0)
		rf_scan_retries(cursor, visit->scratch, (struct rf_caller_retries *)visit->per_caller + caller,
				visit->sums);
}

static bool audit_retries(rf_audit *audit, struct rf_histogram *recovery_us, GError **error)
{
	audit->retries = g_new0(struct rf_caller_retries, rf_trace_summary(audit->input->trace)->caller_count);
	struct rf_pass pass = {
		.visit = visit_refused_caller,
		.context = audit,
		.per_caller = audit->retries,
		.per_caller_bytes = sizeof(*audit->retries),
		.sums = recovery_us,
		.sums_bytes = sizeof(*recovery_us),
		.scratch_new = retry_tracker_new,
		.scratch_free = (GDestroyNotify)rf_retry_watch_free,
	};
	return rf_trace_run(audit->input->trace, &pass, error);
}

/* Scanners send junk for a host, so a second one counts only if it has some traffic. */
static bool find_hosts(rf_audit *audit, GError **error)
{
	const rf_input *input = audit->input;
	if (!(rf_trace_summary(input->trace)->fields & RF_WITH(HOST)) || rf_input_chooses_by(input, RF_FIELD_HOST) ||
	    rf_names_count(rf_trace_names(input->trace, RF_FIELD_HOST)) <= 2)
		return true;
	g_autoptr(rf_breakdown) hosts = rf_breakdown_new(input, "host", error);
	if (!hosts)
		return false;
	for (guint index = hosts->rows->len; index-- > 0;)
		if (rf_breakdown_at(hosts, index)->value == 0)
			g_array_remove_index(hosts->rows, index);
	if (hosts->rows->len > 1 &&
	    rf_breakdown_at(hosts, 1)->requests >= rf_trace_summary(input->trace)->requests / 1000)
		audit->hosts = g_steal_pointer(&hosts);
	return true;
}

bool rf_audit_break_down(rf_audit *audit, const char *by_role, GError **error)
{
	audit->health_checks = rf_input_health_checks(audit->input);
	audit->breakdown = by_role ? rf_breakdown_new(audit->input, by_role, error) : NULL;
	return (!by_role || audit->breakdown) && find_hosts(audit, error);
}

/* In a log with no durations or costs, only the passes for refusals read the calls, and none reads the statuses. */
static rf_fields unread_fields(const rf_input *input)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	if (summary->fields & ~(RF_WITH(ARRIVAL) | RF_WITH(CALLER) | RF_WITH(LOGGED) | RF_WITH(STATUS) | RF_WITH(CALL)))
		return 0;
	bool reads_calls = summary->opaque_calls > 0;
	for (guint index = 0; index < input->details->sources->len; index++)
		reads_calls |= ((const struct rf_source *)input->details->sources->pdata[index])->refused > 0;
	return RF_WITH(STATUS) | (reads_calls ? 0 : RF_WITH(CALL));
}

rf_audit *rf_audit_run(rf_input *input, int64_t burst_threshold, GError **error)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	g_autoptr(rf_audit) audit = g_new(rf_audit, 1);
	*audit = (rf_audit){ input, burst_threshold, g_new0(struct rf_caller_audit, summary->caller_count) };
	int64_t refused = 0;
	struct rf_pass pass = {
		.visit = visit_caller,
		.context = audit,
		.per_caller = audit->callers,
		.per_caller_bytes = sizeof(*audit->callers),
		.sums = &refused,
		.sums_bytes = sizeof(refused),
		.scratch_new = in_flight_new,
		.scratch_free = (GDestroyNotify)rf_open_requests_free,
		.unread = unread_fields(input),
	};
	if (!rf_trace_run(input->trace, &pass, error))
		return NULL;
	g_autofree struct rf_histogram *recovery_us = g_new0(struct rf_histogram, 1);
	bool shows_retries = refused > 2 * summary->opaque_refusals && (summary->fields & RF_WITH(CALL));
	if (shows_retries && !audit_retries(audit, recovery_us, error))
		return NULL;
	audit->busiest_first = rf_trace_busiest_first(input->trace);
	rf_audit_count_traffic(audit);
	rf_audit_sum_callers(audit, recovery_us);
	return g_steal_pointer(&audit);
}

void rf_audit_free(rf_audit *audit)
{
	if (!audit)
		return;
	rf_cost_audit_free(audit->costs);
	rf_breakdown_free(audit->breakdown);
	rf_breakdown_free(audit->hosts);
	g_strfreev(audit->health_checks);
	g_free(audit->callers);
	g_free(audit->retries);
	g_clear_pointer(&audit->traffic.days, g_array_unref);
	g_free(audit->bursts.burstiest.callers);
	g_free(audit->refusals.most_refused.callers);
	g_free(audit);
}
