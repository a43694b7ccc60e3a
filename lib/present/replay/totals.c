/* Names each of a replay's totals, and reads it out of the counts. */
#include "present/replay/totals.h"

#define AT(member) offsetof(struct rf_counts, member)

static const struct {
	const char *key, *label;
	size_t offset; /* of a plain count */
} totals[RF_TOTALS] = {
	[RF_TOTAL_REQUESTS] = { "requests", "Requests", AT(requests) },
	[RF_TOTAL_REFUSED] = { "refused", "Refused", AT(refused) },
	[RF_TOTAL_DELAYED] = { "delayed", "Delayed", AT(delayed) },
	[RF_TOTAL_CALLERS_REFUSED] = { "callers_refused", "Callers refused", AT(callers_refused) },
	[RF_TOTAL_CALLERS_FAILING] = { "callers_failing", "Callers failing", AT(callers_failing) },
	[RF_TOTAL_ATTEMPTS] = { "attempts", "Attempts", AT(attempts) },
	[RF_TOTAL_LOST] = { "lost", "Lost", AT(lost) },
	[RF_TOTAL_REFUSED_REQUESTS] = { "refused_requests", "Requests refused", AT(refused_requests) },
	[RF_TOTAL_REFUSED_SHARE] = { "refused_share", "Share" },
	[RF_TOTAL_AMPLIFICATION] = { "amplification", "Amplification" },
	[RF_TOTAL_CALLERS] = { "caller_count", "Callers", AT(callers) },
};

const char *rf_total_key(enum rf_total total)
{
	return totals[total].key;
}

const char *rf_total_label(enum rf_total total)
{
	return totals[total].label;
}

struct rf_value rf_total_value(const struct rf_counts *counts, enum rf_total total)
{
	if (total == RF_TOTAL_REFUSED_SHARE)
		return counts->attempts ? rf_share_of(counts->refused, counts->attempts) : rf_null("-");
	if (total == RF_TOTAL_AMPLIFICATION)
		return counts->requests ? rf_real((double)counts->attempts / (double)counts->requests) : rf_null(NULL);
	return rf_count(G_STRUCT_MEMBER(int64_t, counts, (glong)totals[total].offset));
}

void rf_add_total(rf_node *parent, const struct rf_counts *counts, enum rf_total total, const char *label)
{
	rf_add(parent, totals[total].key, label, rf_total_value(counts, total));
}

void rf_put_total(rf_table_builder *builder, const struct rf_counts *counts, enum rf_total total, bool shown)
{
	rf_put_total_as(builder, counts, total, rf_shown_if(shown, totals[total].label));
}

void rf_put_total_as(rf_table_builder *builder, const struct rf_counts *counts, enum rf_total total, const char *label)
{
	rf_table_builder_put(builder, totals[total].key, label, rf_total_value(counts, total));
}
