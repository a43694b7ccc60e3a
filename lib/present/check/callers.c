/* The table of callers that every section of a review uses. */
#include "present/replay/scorecard.h"
#include "tune/check/internal.h"

#define SHOWN_CALLERS 10

struct context {
	struct rf_review_callers callers;
	rf_node *owner;
};

enum cell {
	CALLER,
	TIER,
	REQUESTS,
	REFUSED,
	REFUSED_REQUESTS,
	LOST,
	BEFORE,
	AFTER,
	WORST,
	WINDOW_BEGIN,
	WINDOW_REQUESTS,
	WINDOW_REFUSED,
	LOCKOUT,
	LIMIT,
	FAILS,
	VERDICT,
	EXCUSED
};

static const char *worst_words(const struct context *context, const struct rf_caller_outcome *caller)
{
	return rf_keep_printf(context->owner, "%s of %s (%s) %s", rf_count_words(caller->worst_refused).text,
			      rf_count_words(caller->worst_requests).text,
			      rf_share_words(caller->worst_refused, caller->worst_requests).text,
			      rf_worst_window_words(context->callers.outcome, caller).text);
}

static struct rf_value window_cell(const struct context *context, const struct rf_caller_outcome *caller,
				   enum cell cell)
{
	bool is_whole_log = context->callers.outcome->policy->targets.window_us == RF_WHOLE_LOG_US;
	if (!caller->worst_refused || (cell == WINDOW_BEGIN && is_whole_log))
		return rf_null("only retries refused");
	if (cell == WORST)
		return rf_text(worst_words(context, caller));
	if (cell == WINDOW_BEGIN)
		return rf_time(caller->worst_begin_us);
	return rf_count(cell == WINDOW_REQUESTS ? caller->worst_requests : caller->worst_refused);
}

static struct rf_value caller_cell(const struct rf_column *column, const void *data, size_t index)
{
	const struct context *context = data;
	const rf_outcome *outcome = context->callers.outcome;
	const rf_outcome *latest = context->callers.after ? context->callers.after : outcome;
	const struct rf_caller_outcome *caller = rf_outcome_caller(outcome, (uint32_t)index);
	switch ((enum cell)column->offset) {
	case CALLER:
		return rf_caller(rf_trace_caller(outcome->input->trace, (uint32_t)index));
	case TIER:
		return rf_text(rf_policy_tier_name(latest->policy, latest->tier_of[index]));
	case REQUESTS:
		return rf_count(caller->requests);
	case BEFORE:
		return rf_count(rf_outcome_caller(context->callers.before, (uint32_t)index)->refused);
	case REFUSED:
	case AFTER:
		return rf_count(rf_outcome_caller(latest, (uint32_t)index)->refused);
	case REFUSED_REQUESTS:
		return rf_count(caller->refused_requests);
	case LOST:
		return rf_count(caller->lost);
	case LOCKOUT:
		return rf_duration(caller->lockout_us);
	case LIMIT:
		return caller->limit < outcome->limit_count ? rf_text(outcome->limits[caller->limit].label)
							    : rf_null("");
	case FAILS:
		return rf_flag(caller->failing_windows && !outcome->excused[index]);
	case VERDICT:
		return rf_text(outcome->excused[index] ? "excused" : caller->failing_windows ? "fails" : "meets");
	case EXCUSED:
		return rf_flag(outcome->excused[index]);
	default:
		return window_cell(context, caller, (enum cell)column->offset);
	}
}

static const struct rf_column all_columns[] = {
	{ "caller", "Caller", RF_CALLER, CALLER, caller_cell },
	{ "tier", "Tier", RF_TEXT, TIER, caller_cell },
	{ "requests", "Requests", RF_COUNT, REQUESTS, caller_cell },
	{ "refused", NULL, RF_COUNT, REFUSED, caller_cell },
	{ NULL, "Refused", RF_COUNT, REFUSED_REQUESTS, caller_cell },
	{ "before", "Refused before", RF_COUNT, BEFORE, caller_cell },
	{ "after", "Refused after", RF_COUNT, AFTER, caller_cell },
	{ NULL, "Never served", RF_COUNT, LOST, caller_cell },
	{ NULL, "Worst window", RF_TEXT, WORST, caller_cell },
	{ "worst_window", NULL, RF_TIME, WINDOW_BEGIN, caller_cell },
	{ "worst_requests", NULL, RF_COUNT, WINDOW_REQUESTS, caller_cell },
	{ "worst_refused", NULL, RF_COUNT, WINDOW_REFUSED, caller_cell },
	{ "fails", NULL, RF_FLAG, FAILS, caller_cell },
	{ NULL, "Target", RF_TEXT, VERDICT, caller_cell },
	{ "excused", NULL, RF_FLAG, EXCUSED, caller_cell },
	{ "longest_lockout_s", "Longest lockout", RF_DURATION, LOCKOUT, caller_cell },
	{ "limit", "Limit", RF_TEXT, LIMIT, caller_cell },
};

static bool suits(const struct rf_review_callers *callers, enum cell cell)
{
	if (cell == BEFORE || cell == AFTER)
		return callers->before;
	if (cell == LOST)
		return callers->outcome->has_clients;
	return (cell != REFUSED && cell != REFUSED_REQUESTS) || !callers->before;
}

static struct rf_table table_of(struct rf_review_callers callers, rf_node *owner)
{
	struct rf_column *columns = rf_keep(owner, g_new(struct rf_column, G_N_ELEMENTS(all_columns)), g_free);
	struct context context = { callers, owner };
	struct rf_table table = { .columns = columns,
				  .context = rf_keep(owner, g_memdup2(&context, sizeof(context)), g_free),
				  .preview_rows = SHOWN_CALLERS };
	for (size_t i = 0; i < G_N_ELEMENTS(all_columns); i++) {
		enum cell cell = (enum cell)all_columns[i].offset;
		if (!suits(&callers, cell))
			continue;
		columns[table.column_count] = all_columns[i];
		/* People need no column that says the same in every row. */
		if ((cell == TIER && callers.outcome->policy->tiers->len == 1) ||
		    (cell == LIMIT && callers.outcome->limit_count == 1))
			columns[table.column_count].label = NULL;
		if (callers.outcome->has_clients && (cell == BEFORE || cell == AFTER))
			columns[table.column_count].label =
				cell == BEFORE ? "Refused attempts before" : "Refused attempts after";
		table.column_count++;
	}
	return table;
}

static GArray *those_included(const struct rf_review_callers *callers, const uint32_t *order, size_t count,
			      rf_node *owner)
{
	GArray *included = rf_keep(owner, g_array_new(false, false, sizeof(uint32_t)), (GDestroyNotify)g_array_unref);
	for (size_t i = 0; i < count; i++)
		if (rf_outcome_caller(callers->outcome, order[i])->refused && callers->includes(callers, order[i]))
			g_array_append_val(included, order[i]);
	return included;
}

static void add_table(rf_node *parent, const char *key, const char *label, struct rf_table table, const GArray *order)
{
	table.order = (const uint32_t *)(const void *)order->data;
	table.row_count = order->len;
	rf_add_table(parent, key, label, &table);
}

const GArray *rf_review_caller_table(struct rf_review_callers callers, rf_node *parent, const char *key,
				     const char *label)
{
	rf_trace *trace = callers.outcome->input->trace;
	struct rf_table table = table_of(callers, parent);
	if (key)
		add_table(parent, key, NULL, table,
			  those_included(&callers, rf_trace_busiest_first(trace), rf_trace_summary(trace)->caller_count,
					 parent));
	g_autoptr(GArray) hit = rf_outcome_worst_hit(callers.outcome);
	const GArray *worst_first =
		those_included(&callers, (const uint32_t *)(const void *)hit->data, hit->len, parent);
	add_table(parent, NULL, label, table, worst_first);
	return worst_first;
}
