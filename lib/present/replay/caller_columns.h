/*
 * The one list of the figures that a replay gives for each caller, each with its key, its label and its cell. Every
 * table of callers takes its columns from here, so a key means the same in every command. Rows are indexed by caller.
 *
 *	const struct rf_column *all = rf_caller_columns(outcome, node);
 *	const struct rf_column chosen[] = { all[RF_COLUMN_CALLER], rf_with_label(all[RF_COLUMN_LOST], NULL) };
 *	rf_set_columns(&table, chosen, G_N_ELEMENTS(chosen), node);
 */
#pragma once

#include "replay/engine/outcome.h"
#include "result/tree.h"

enum rf_caller_column {
	RF_COLUMN_CANDIDATE,
	RF_COLUMN_CALLER,
	RF_COLUMN_TIER,
	RF_COLUMN_REQUESTS,
	RF_COLUMN_REFUSED, /* attempts, so retries count too */
	RF_COLUMN_REFUSED_REQUESTS, /* at their first attempt */
	RF_COLUMN_LOST,
	RF_COLUMN_FAILING_WINDOWS,
	RF_COLUMN_FAILS,
	RF_COLUMN_EXCUSED,
	RF_COLUMN_VERDICT, /* those two as one word */
	RF_COLUMN_LOCKOUT,
	RF_COLUMN_LIMIT, /* that refused it most */

	/* Its worst window of the rejection target. */
	RF_COLUMN_JUDGED_SHARE, /* refused of at least `min_requests`; 0, and not null, for a caller with no refusal */
	RF_COLUMN_WORST_BEGIN, /* null if the window is the whole log */
	RF_COLUMN_WORST_DAY, /* the same as a date, for a window of one day */
	RF_COLUMN_WORST_REQUESTS,
	RF_COLUMN_WORST_REFUSED,
	RF_COLUMN_WORST_SHARE,
	RF_COLUMN_WORST_WORDS, /* "12 of 80 (15%) on 2026-11-03" */
	RF_CALLER_COLUMNS
};

/*
 * By enum rf_caller_column; `owner` keeps them. They borrow the outcome, which needs RF_MEASURE_CALLERS. A column that
 * could only say the same of every caller has no label, so people do not see it.
 */
const struct rf_column *rf_caller_columns(const rf_outcome *outcome, rf_node *owner);
