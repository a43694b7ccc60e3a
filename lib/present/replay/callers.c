/* What a replay did to each caller, as part of a result tree. */
#include "present/replay/outcome.h"
#include "replay/engine/replay.h"

#define PREVIEW_ROWS 10

enum caller_cell {
	CANDIDATE,
	CALLER,
	TIER,
	REQUESTS,
	REFUSED,
	REFUSED_REQUESTS,
	LOST,
	FAILING_WINDOWS,
	EXCUSED,
	VERDICT,
	WORST_BEGIN,
	WORST_REQUESTS,
	WORST_REFUSED,
	WORST_SHARE,
	LOCKOUT,
	LIMIT,
};

static struct rf_value refused_caller_cell(const rf_outcome *outcome, const struct rf_caller_outcome *caller,
					   size_t cell)
{
	if (cell == LIMIT || cell == LOCKOUT) {
		if (caller->refused == 0)
			return rf_null("-");
		return cell == LIMIT ? rf_text(outcome->limits[caller->limit].label) : rf_duration(caller->lockout_us);
	}
	if (caller->worst_refused == 0)
		return rf_null("-");
	switch (cell) {
	case WORST_BEGIN:
		return rf_time(MAX(caller->worst_begin_us, outcome->policy->targets.window_us == RF_WHOLE_LOG_US
								   ? rf_trace_summary(outcome->input->trace)->first_us
								   : INT64_MIN));
	case WORST_REQUESTS:
		return rf_count(caller->worst_requests);
	case WORST_REFUSED:
		return rf_count(caller->worst_refused);
	default:
		return rf_share_of(caller->worst_refused, caller->worst_requests);
	}
}

static struct rf_value caller_cell(const struct rf_column *column, const void *context, size_t index)
{
	const rf_outcome *outcome = context;
	const struct rf_caller_outcome *caller = rf_outcome_caller(outcome, (uint32_t)index);
	switch (column->offset) {
	case CANDIDATE:
		return rf_text(outcome->name);
	case CALLER:
		return rf_caller(rf_trace_caller(outcome->input->trace, (uint32_t)index));
	case TIER:
		return rf_text(rf_policy_tier_name(outcome->policy, outcome->tier_of[index]));
	case REQUESTS:
		return rf_count(caller->requests);
	case REFUSED:
		return rf_count(caller->refused);
	case REFUSED_REQUESTS:
		return rf_count(caller->refused_requests);
	case LOST:
		return rf_count(caller->lost);
	case FAILING_WINDOWS:
		return rf_count(caller->failing_windows);
	case EXCUSED:
		return rf_flag(outcome->excused[index]);
	case VERDICT:
		return rf_text(outcome->excused[index] ? "excused" : caller->failing_windows ? "fails" : "meets");
	default:
		return refused_caller_cell(outcome, caller, column->offset);
	}
}

/* The first column is for CSV, in which the candidates' tables are one. */
static const struct rf_column caller_columns[] = {
	{ "candidate", NULL, RF_TEXT, CANDIDATE, caller_cell },
	{ "caller", "Caller", RF_CALLER, CALLER, caller_cell },
	{ "tier", "Tier", RF_TEXT, TIER, caller_cell },
	{ "requests", "Requests", RF_COUNT, REQUESTS, caller_cell },
	{ "refused", "Refused", RF_COUNT, REFUSED, caller_cell },
	{ "refused_requests", NULL, RF_COUNT, REFUSED_REQUESTS, caller_cell },
	{ "lost", "Lost", RF_COUNT, LOST, caller_cell },
	{ "failing_windows", NULL, RF_COUNT, FAILING_WINDOWS, caller_cell },
	{ "excused", NULL, RF_FLAG, EXCUSED, caller_cell },
	{ NULL, "Target", RF_TEXT, VERDICT, caller_cell },
	{ "worst_window", "Worst window", RF_TIME, WORST_BEGIN, caller_cell },
	{ "worst_refused", "Refused then", RF_COUNT, WORST_REFUSED, caller_cell },
	{ "worst_requests", "of", RF_COUNT, WORST_REQUESTS, caller_cell },
	{ NULL, "Share", RF_SHARE, WORST_SHARE, caller_cell },
	{ "longest_lockout_s", "Lockout", RF_DURATION, LOCKOUT, caller_cell },
	{ "limit", "Limit", RF_TEXT, LIMIT, caller_cell },
};

/* People read a window of one day as its date. */
struct worst_hit {
	const rf_outcome *outcome;
	int64_t first_day;
	struct rf_words dates[]; /* of the log's days */
};

static struct rf_value worst_hit_cell(const struct rf_column *column, const void *context, size_t index)
{
	const struct worst_hit *worst = context;
	struct rf_value value = caller_cell(column, worst->outcome, index);
	if (column->type != RF_TEXT || value.type != RF_TIME)
		return value;
	const rf_input *input = worst->outcome->input;
	int64_t day = rf_zone_day(input->zone, value.integer);
	bool in_log = day <= rf_zone_day(input->zone, rf_trace_summary(input->trace)->last_us);
	return in_log ? rf_text(worst->dates[day - worst->first_day].text) : value;
}

static struct worst_hit *worst_hit_new(const rf_outcome *outcome)
{
	const struct rf_trace_summary *summary = rf_trace_summary(outcome->input->trace);
	int64_t first_day = rf_zone_day(outcome->input->zone, summary->first_us);
	int64_t days = rf_zone_day(outcome->input->zone, summary->last_us) - first_day + 1;
	struct worst_hit *worst = g_malloc(sizeof(*worst) + (size_t)days * sizeof(*worst->dates));
	worst->outcome = outcome;
	worst->first_day = first_day;
	for (int64_t day = 0; day < days; day++)
		worst->dates[day] = rf_day_words(first_day + day);
	return worst;
}

static void fit_column(const rf_outcome *outcome, struct rf_column *column)
{
	column->get = worst_hit_cell;
	if ((column->offset == TIER && outcome->policy->tiers->len == 1) ||
	    (column->offset == LOST && !outcome->has_clients) || (column->offset == LIMIT && outcome->limit_count == 1))
		column->label = NULL;
	/* With retries, the target counts requests, and refusals can outnumber those. */
	if (column->offset == REFUSED && outcome->total.refused > outcome->total.refused_requests)
		column->label = "Attempts refused";
	if (column->offset == WORST_BEGIN && outcome->policy->targets.window_us == RF_DAY_US) {
		column->label = "Worst day";
		column->type = RF_TEXT;
	}
}

static void add_worst_hit(const rf_outcome *outcome, rf_node *parent)
{
	struct rf_column *columns = rf_keep(parent, g_memdup2(caller_columns, sizeof(caller_columns)), g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(caller_columns); i++)
		fit_column(outcome, &columns[i]);
	GArray *worst = rf_keep(parent, rf_outcome_worst_hit(outcome), (GDestroyNotify)g_array_unref);
	rf_add_table(parent, NULL, "Worst-hit callers",
		     &(struct rf_table){ .columns = columns,
					 .column_count = G_N_ELEMENTS(caller_columns),
					 .row_count = worst->len,
					 .order = (const uint32_t *)worst->data,
					 .context = rf_keep(parent, worst_hit_new(outcome), g_free),
					 .preview_rows = PREVIEW_ROWS });
}

static struct rf_table callers_table(const rf_outcome *outcome, size_t first_column)
{
	return (struct rf_table){ .columns = caller_columns + first_column,
				  .column_count = G_N_ELEMENTS(caller_columns) - first_column,
				  .row_count = rf_trace_summary(outcome->input->trace)->caller_count,
				  .order = rf_trace_busiest_first(outcome->input->trace),
				  .context = outcome,
				  .preview_rows = PREVIEW_ROWS };
}

void rf_describe_callers(const rf_outcome *outcome, rf_node *parent)
{
	if (!(outcome->measures & RF_MEASURE_CALLERS))
		return;
	struct rf_table table = callers_table(outcome, CALLER);
	rf_add_table(parent, "callers", NULL, &table);
	add_worst_hit(outcome, parent);
}

void rf_describe_callers_csv(const rf_outcome *outcome, rf_node *parent)
{
	struct rf_table table = callers_table(outcome, CANDIDATE);
	table.main = true;
	rf_add_table(parent, NULL, NULL, &table);
}
