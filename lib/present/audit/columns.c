/* Lists every per-caller column of an audit, and chooses the columns that each table shows. */
#include "present/audit/columns.h"

static const struct rf_trace_summary *summary_of(const rf_audit *audit)
{
	return rf_trace_summary(audit->input->trace);
}

struct rf_value rf_cost_value(int64_t cost)
{
	return cost < INT64_MAX ? rf_count(cost) : rf_null("too large to count");
}

enum derived {
	NAME,
	REQUESTS,
	SHARE,
	PER_DAY,
	BURST_SHARE,
	CONCURRENCY,
	COST,
	MINUTE_COST,
	DUPLICATES,
	MEAN_MINUTE,
	PEAK_TO_MEAN
};

static struct rf_value derived(const struct rf_column *column, const void *context, size_t caller)
{
	const rf_audit *audit = context;
	const struct rf_caller_peaks *peaks = &audit->callers[caller].peaks;
	const struct rf_caller_load *load = &audit->callers[caller].load;
	int64_t requests = summary_of(audit)->caller_requests[caller];
	switch ((enum derived)column->offset) {
	case NAME:
		return rf_caller(rf_trace_caller(audit->input->trace, (uint32_t)caller));
	case REQUESTS:
		return rf_count(requests);
	case SHARE:
		return rf_share_of(requests, summary_of(audit)->requests);
	case PER_DAY:
		return rf_real((double)requests / (double)peaks->active_days);
	case BURST_SHARE:
		return rf_share_of(peaks->burst_requests, requests);
	case CONCURRENCY:
		return load->peak_concurrency > 0 ? rf_count(load->peak_concurrency) : rf_null(NULL);
	case COST:
		return rf_cost_value(load->cost);
	case MINUTE_COST:
		return rf_cost_value(load->peak_minute_cost);
	case DUPLICATES:
		return 2 * load->opaque_calls > requests ? rf_null(NULL) : rf_count(load->duplicates);
	case MEAN_MINUTE:
		return rf_real((double)requests / (double)peaks->active_minutes);
	case PEAK_TO_MEAN:
		break;
	}
	return rf_real(rf_peak_to_mean(audit, caller));
}

static struct rf_value retry_figure(const struct rf_column *column, const void *context, size_t caller)
{
	static const char *const styles[] = {
		[RF_RETRY_NONE] = "none",	[RF_RETRY_IMMEDIATE] = "immediate", [RF_RETRY_FIXED] = "fixed",
		[RF_RETRY_BACKOFF] = "backoff", [RF_RETRY_AFTER] = "retry-after",   [RF_RETRY_IRREGULAR] = "irregular",
	};
	const rf_audit *audit = context;
	const struct rf_caller_load *load = &audit->callers[caller].load;
	if (!audit->retries || load->logged_refused <= 2 * load->opaque_refusals)
		return rf_null("-");
	const struct rf_caller_retries *retries = &audit->retries[caller];
	if (column->type == RF_TEXT)
		return retries->style == RF_RETRY_UNKNOWN ? rf_null("too few to tell")
							  : rf_text(styles[retries->style]);
	int64_t figure = *(const int64_t *)(const void *)((const char *)retries + column->offset);
	return figure == RF_ABSENT ? rf_null("-") : column->type == RF_COUNT ? rf_count(figure) : rf_duration(figure);
}

static struct rf_value not_measurable(G_GNUC_UNUSED const struct rf_column *column, G_GNUC_UNUSED const void *context,
				      G_GNUC_UNUSED size_t caller)
{
	return rf_null(NULL);
}

#define OF_CALLER(member) offsetof(struct rf_caller_audit, member)
#define OF_RETRIES(member) offsetof(struct rf_caller_retries, member), retry_figure
#define BUSIEST RF_VIEW_BUSIEST
#define BURSTIEST RF_VIEW_BURSTIEST
#define RETRIES RF_VIEW_RETRIES

static const struct audit_column {
	struct rf_column column;
	unsigned views; /* enum rf_audit_view: the tables in which people see the column */
	rf_fields needs;
	int64_t least_span_us; /* in a shorter log, the column would only repeat the total */
	bool needs_bursts;
} audit_columns[] = {
	{ { "caller", "Caller", RF_CALLER, NAME, derived }, BUSIEST | BURSTIEST | RETRIES },
	{ { "requests", "Requests", RF_COUNT, REQUESTS, derived }, BUSIEST | BURSTIEST },
	{ { "share", "Share", RF_SHARE, SHARE, derived }, BUSIEST },
	{ { "active_days", NULL, RF_COUNT, OF_CALLER(peaks.active_days) } },
	{ { "requests_per_day", "Per day", RF_REAL, PER_DAY, derived }, BUSIEST, 0, RF_DAY_US },
	{ { "burst_seconds", "Burst seconds", RF_COUNT, OF_CALLER(peaks.burst_seconds) },
	  BURSTIEST,
	  .needs_bursts = true },
	{ { "burst_requests", NULL, RF_COUNT, OF_CALLER(peaks.burst_requests) } },
	{ { "burst_share", "In bursts", RF_SHARE, BURST_SHARE, derived }, BURSTIEST, .needs_bursts = true },
	{ { "peak_second", "Peak/s", RF_COUNT, OF_CALLER(peaks.calendar[RF_PEAK_SECOND]) }, BUSIEST | BURSTIEST },
	{ { "peak_10_seconds", "Peak/10s", RF_COUNT, OF_CALLER(peaks.calendar[RF_PEAK_10_SECONDS]) }, BUSIEST },
	{ { "peak_minute", "Peak/min", RF_COUNT, OF_CALLER(peaks.calendar[RF_PEAK_MINUTE]) },
	  BUSIEST | BURSTIEST,
	  0,
	  RF_MINUTE_US },
	{ { "rolling_peak_minute", "Any 60 s", RF_COUNT, OF_CALLER(peaks.rolling[RF_PEAK_MINUTE]) },
	  BUSIEST,
	  0,
	  RF_MINUTE_US },
	{ { "peak_hour", "Peak/h", RF_COUNT, OF_CALLER(peaks.calendar[RF_PEAK_HOUR]) }, BUSIEST, 0, RF_HOUR_US },
	{ { "peak_day", NULL, RF_COUNT, OF_CALLER(peaks.calendar[RF_PEAK_DAY]) } },
	{ { "rolling_peak_second", NULL, RF_COUNT, OF_CALLER(peaks.rolling[RF_PEAK_SECOND]) } },
	{ { "rolling_peak_10_seconds", NULL, RF_COUNT, OF_CALLER(peaks.rolling[RF_PEAK_10_SECONDS]) } },
	{ { "rolling_peak_hour", NULL, RF_COUNT, OF_CALLER(peaks.rolling[RF_PEAK_HOUR]) } },
	{ { "rolling_peak_day", NULL, RF_COUNT, OF_CALLER(peaks.rolling[RF_PEAK_DAY]) } },
	{ { "mean_minute", "Mean/min", RF_REAL, MEAN_MINUTE, derived }, BURSTIEST, 0, RF_MINUTE_US },
	{ { "peak_to_mean", "Peak/mean", RF_REAL, PEAK_TO_MEAN, derived }, BURSTIEST, 0, RF_MINUTE_US },
	{ { "peak_minute_at", "Peak minute", RF_TIME, OF_CALLER(peaks.peak_minute_us) }, BURSTIEST, 0, RF_MINUTE_US },
	{ { "peak_concurrency", "At once", RF_COUNT, CONCURRENCY, derived }, BUSIEST, RF_WITH(DURATION) },
	{ { "duplicates", NULL, RF_COUNT, DUPLICATES, derived }, 0, RF_WITH(DURATION) | RF_WITH(CALL) },
	{ { "cost", "Cost", RF_COUNT, COST, derived }, BUSIEST, RF_WITH(COST) },
	{ { "peak_minute_cost", NULL, RF_COUNT, MINUTE_COST, derived }, 0, RF_WITH(COST) },
	{ { "logged_refused", "Refused", RF_COUNT, OF_CALLER(load.logged_refused) }, RETRIES, RF_WITH(LOGGED) },
	{ { "retries", "Retries", RF_COUNT, OF_RETRIES(retries) }, RETRIES, RF_WITH(CALL) },
	{ { "retry_style", "Style", RF_TEXT, OF_RETRIES(style) }, RETRIES, RF_WITH(CALL) },
	{ { "retry_delay_p50_s", "Waits", RF_DURATION, OF_RETRIES(delay_p50_us) }, RETRIES, RF_WITH(CALL) },
	{ { "early_retries", "Too early", RF_COUNT, OF_RETRIES(early_retries) },
	  RETRIES,
	  RF_WITH(CALL) | RF_WITH(RETRY_AFTER) },
	{ { "recovered", "Recovered", RF_COUNT, OF_RETRIES(recovered) }, RETRIES, RF_WITH(CALL) },
	{ { "recovery_p50_s", "Took p50", RF_DURATION, OF_RETRIES(recovery_p50_us) }, RETRIES, RF_WITH(CALL) },
	{ { "recovery_p95_s", "Took p95", RF_DURATION, OF_RETRIES(recovery_p95_us) }, RETRIES, RF_WITH(CALL) },
};

struct rf_table rf_audit_table(const rf_audit *audit, enum rf_audit_view view, const uint32_t *callers, size_t count,
			       rf_node *owner)
{
	const struct rf_trace_summary *summary = summary_of(audit);
	bool any_bursts = count > 0 && audit->callers[callers[0]].peaks.burst_seconds > 0;
	GArray *all =
		rf_keep(owner, g_array_new(false, false, sizeof(struct rf_column)), (GDestroyNotify)g_array_unref);
	struct rf_column *columns = (void *)g_array_set_size(all, G_N_ELEMENTS(audit_columns))->data;
	for (size_t i = 0; i < G_N_ELEMENTS(audit_columns); i++) {
		const struct audit_column *known = &audit_columns[i];
		bool measurable =
			(summary->fields & known->needs) == known->needs &&
			(known->column.get != retry_figure || audit->retries || summary->opaque_refusals == 0);
		bool informative = summary->last_us - summary->first_us >= known->least_span_us &&
				   (any_bursts || !known->needs_bursts);
		columns[i] = known->column;
		if (!measurable)
			columns[i].get = not_measurable;
		if (!measurable || !informative || !(known->views & view))
			columns[i].label = NULL;
	}
	rf_add_cost_columns(audit, all, owner);
	return (struct rf_table){
		.columns = (const void *)all->data,
		.column_count = all->len,
		.rows = audit->callers,
		.row_bytes = sizeof(*audit->callers),
		.row_count = count,
		.order = callers,
		.context = audit,
		.preview_rows = view == RF_VIEW_BUSIEST ? 10 : 5,
		.main = view == RF_VIEW_BUSIEST,
	};
}
