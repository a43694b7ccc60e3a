/* Reads each per-caller figure out of a replay's outcome, as a cell of a table. */
#include "present/replay/caller_columns.h"

#include "present/replay/scorecard.h"

struct context {
	const rf_outcome *outcome;
	rf_node *owner; /* of the text that cells make */
};

static struct rf_value worst_window_cell(const struct context *context, const struct rf_caller_outcome *caller,
					 enum rf_caller_column column)
{
	const rf_outcome *outcome = context->outcome;
	if (caller->worst_refused == 0)
		return rf_null(column == RF_COLUMN_WORST_WORDS && caller->refused ? "only retries refused" : "-");
	switch (column) {
	case RF_COLUMN_WORST_BEGIN:
		return outcome->policy->targets.window_us == RF_WHOLE_LOG_US ? rf_null("whole log")
									     : rf_time(caller->worst_begin_us);
	case RF_COLUMN_WORST_DAY:
		return rf_text(
			rf_keep_printf(context->owner, "%s",
				       rf_day_words(rf_zone_day(outcome->input->zone, caller->worst_begin_us)).text));
	case RF_COLUMN_WORST_REQUESTS:
		return rf_count(caller->worst_requests);
	case RF_COLUMN_WORST_REFUSED:
		return rf_count(caller->worst_refused);
	case RF_COLUMN_WORST_SHARE:
		return rf_share_of(caller->worst_refused, caller->worst_requests);
	default:
		return rf_text(rf_keep_printf(
			context->owner, "%s of %s (%s) %s", rf_count_words(caller->worst_refused).text,
			rf_count_words(caller->worst_requests).text,
			rf_share_words(caller->worst_refused, caller->worst_requests).text,
			rf_worst_window_words(outcome,
					      &(struct rf_caller_outcome){ .worst_begin_us = caller->worst_begin_us })
				.text));
	}
}

static struct rf_value get_cell(const struct rf_column *column, const void *data, size_t index)
{
	const struct context *context = data;
	const rf_outcome *outcome = context->outcome;
	const struct rf_caller_outcome *caller = rf_outcome_caller(outcome, (uint32_t)index);
	switch ((enum rf_caller_column)column->offset) {
	case RF_COLUMN_CANDIDATE:
		return rf_text(outcome->name);
	case RF_COLUMN_CALLER:
		return rf_caller(rf_trace_caller(outcome->input->trace, (uint32_t)index));
	case RF_COLUMN_TIER:
		return rf_text(rf_policy_tier_name(outcome->policy, rf_outcome_caller_tier(outcome, (uint32_t)index)));
	case RF_COLUMN_REQUESTS:
		return rf_count(caller->requests);
	case RF_COLUMN_REFUSED:
		return rf_count(caller->refused);
	case RF_COLUMN_REFUSED_REQUESTS:
		return rf_count(caller->refused_requests);
	case RF_COLUMN_LOST:
		return rf_count(caller->lost);
	case RF_COLUMN_FAILING_WINDOWS:
		return rf_count(caller->failing_windows);
	case RF_COLUMN_FAILS:
		return rf_flag(rf_caller_fails(outcome, (uint32_t)index));
	case RF_COLUMN_EXCUSED:
		return rf_flag(outcome->excused[index]);
	case RF_COLUMN_VERDICT:
		if (caller->lost && !caller->refused && !outcome->excused[index])
			return rf_null("-"); /* the rejection target says nothing of its losses */
		return rf_text(outcome->excused[index] ? "excused" : caller->failing_windows ? "fails" : "meets");
	case RF_COLUMN_LOCKOUT:
		return caller->refused ? rf_duration(caller->lockout_us) : rf_null("-");
	case RF_COLUMN_LIMIT:
		return caller->refused && caller->limit < outcome->limit_count
			       ? rf_text(outcome->limits[caller->limit].label)
			       : rf_null("-");
	case RF_COLUMN_JUDGED_SHARE:
		return (struct rf_value){ RF_SHARE, .share = rf_judged_share(outcome, caller) };
	default:
		return worst_window_cell(context, caller, (enum rf_caller_column)column->offset);
	}
}

static const struct rf_column usual_columns[RF_CALLER_COLUMNS] = {
	[RF_COLUMN_CANDIDATE] = { "candidate", NULL, RF_TEXT },
	[RF_COLUMN_CALLER] = { "caller", "Caller", RF_CALLER },
	[RF_COLUMN_TIER] = { "tier", "Tier", RF_TEXT },
	[RF_COLUMN_REQUESTS] = { "requests", "Requests", RF_COUNT },
	[RF_COLUMN_REFUSED] = { "refused", "Refused", RF_COUNT },
	[RF_COLUMN_REFUSED_REQUESTS] = { "refused_requests", NULL, RF_COUNT },
	[RF_COLUMN_LOST] = { "lost", "Lost", RF_COUNT },
	[RF_COLUMN_FAILING_WINDOWS] = { "failing_windows", NULL, RF_COUNT },
	[RF_COLUMN_FAILS] = { "fails", NULL, RF_FLAG },
	[RF_COLUMN_EXCUSED] = { "excused", NULL, RF_FLAG },
	[RF_COLUMN_VERDICT] = { NULL, "Target", RF_TEXT },
	[RF_COLUMN_LOCKOUT] = { "longest_lockout_s", "Lockout", RF_DURATION },
	[RF_COLUMN_LIMIT] = { "limit", "Limit", RF_TEXT },
	[RF_COLUMN_JUDGED_SHARE] = { "worst_share", "Worst", RF_SHARE },
	[RF_COLUMN_WORST_BEGIN] = { "worst_window", "Worst window", RF_TIME },
	[RF_COLUMN_WORST_DAY] = { NULL, "Worst day", RF_TEXT },
	[RF_COLUMN_WORST_REQUESTS] = { "worst_requests", "of", RF_COUNT },
	[RF_COLUMN_WORST_REFUSED] = { "worst_refused", "Refused then", RF_COUNT },
	[RF_COLUMN_WORST_SHARE] = { NULL, "Share", RF_SHARE },
	[RF_COLUMN_WORST_WORDS] = { NULL, "Worst window", RF_TEXT },
};

const struct rf_column *rf_caller_columns(const rf_outcome *outcome, rf_node *owner)
{
	struct context *context = rf_keep(owner, g_new(struct context, 1), g_free);
	*context = (struct context){ outcome, owner };
	struct rf_column *columns = rf_keep(owner, g_memdup2(usual_columns, sizeof(usual_columns)), g_free);
	for (size_t i = 0; i < RF_CALLER_COLUMNS; i++) {
		columns[i].offset = i;
		columns[i].get = get_cell;
		columns[i].context = context;
	}
	if (outcome->policy->tiers->len == 1)
		columns[RF_COLUMN_TIER].label = NULL;
	if (!outcome->has_clients)
		columns[RF_COLUMN_LOST].label = NULL;
	if (outcome->limit_count == 1)
		columns[RF_COLUMN_LIMIT].label = NULL;
	if (!outcome->total.refused)
		columns[RF_COLUMN_JUDGED_SHARE].label = NULL;
	/* With retries, the target counts requests, and refusals can outnumber those. */
	if (outcome->total.refused > outcome->total.refused_requests)
		columns[RF_COLUMN_REFUSED].label = "Attempts refused";
	columns[outcome->policy->targets.window_us == RF_DAY_US ? RF_COLUMN_WORST_BEGIN : RF_COLUMN_WORST_DAY].label =
		NULL;
	return columns;
}
