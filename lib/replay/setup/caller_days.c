/* Builds and frees a set of caller-days. */
#include "replay/setup/caller_days.h"

void rf_caller_days_add(rf_caller_days **days, const rf_input *input, uint32_t caller, int64_t day)
{
	if (!*days) {
		*days = g_new(rf_caller_days, 1);
		**days = (rf_caller_days){ input->zone, g_new0(bool, rf_trace_summary(input->trace)->caller_count),
					   .first_day = day, .last_day = day };
	}
	(*days)->first_day = MIN((*days)->first_day, day);
	(*days)->last_day = MAX((*days)->last_day, day);
	(*days)->has_any[caller] = true;
	rf_tally_add(&(*days)->members, rf_caller_day_key(caller, day), 1);
}

void rf_caller_days_free(rf_caller_days *days)
{
	if (!days)
		return;
	g_free(days->has_any);
	rf_tally_clear(&days->members);
	g_free(days);
}
