/* Ranks the callers of an audit, adds up their figures, and decides whether a few callers cause most of the bursts. */
#include "audit/totals.h"

#include "containers/sort.h"

/* With fewer callers, or fewer requests in bursts, it means nothing that a few callers send most of those. */
#define LEAST_CALLERS_FOR_SPREAD 20
#define LEAST_BURST_PERCENT 1
#define TOP_CALLERS_ONE_IN 20

typedef int64_t caller_figure(const rf_audit *audit, uint32_t caller);

/* Free the ranking's `callers` with g_free(). */
static struct rf_caller_ranking rank(const rf_audit *audit, caller_figure *figure)
{
	uint32_t caller_count = rf_trace_summary(audit->input->trace)->caller_count;
	const uint32_t *busiest = audit->busiest_first;
	size_t count = 0;
	for (uint32_t caller = 0; caller < caller_count; caller++)
		count += figure(audit, caller) > 0;
	g_autofree struct rf_keyed *keyed = g_new(struct rf_keyed, 2 * count + 1);
	for (size_t place = 0, next = 0; next < count; place++)
		if (figure(audit, busiest[place]) > 0)
			keyed[next++] =
				(struct rf_keyed){ rf_descending_key(figure(audit, busiest[place])), busiest[place] };
	rf_sort_keyed(keyed, keyed + count, count);
	struct rf_caller_ranking ranking = { g_new(uint32_t, count), count };
	for (size_t i = 0; i < count; i++)
		ranking.callers[i] = keyed[i].index;
	return ranking;
}

double rf_peak_to_mean(const rf_audit *audit, size_t caller)
{
	const struct rf_caller_peaks *peaks = &audit->callers[caller].peaks;
	return (double)peaks->calendar[RF_PEAK_MINUTE] * (double)peaks->active_minutes /
	       (double)rf_trace_summary(audit->input->trace)->caller_requests[caller];
}

static int64_t burst_requests(const rf_audit *audit, uint32_t caller)
{
	return audit->callers[caller].peaks.burst_requests;
}

/* A sort key: callers with burst seconds come first, and the others follow by rf_peak_to_mean(). */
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

static int64_t retries(const rf_audit *audit, uint32_t caller)
{
	return audit->retries[caller].retries;
}

static int64_t recovered(const rf_audit *audit, uint32_t caller)
{
	return audit->retries[caller].recovered;
}

static int64_t total_of(const rf_audit *audit, caller_figure *figure, struct rf_caller_ranking ranking)
{
	int64_t total = 0;
	for (size_t i = 0; i < ranking.count; i++)
		total += figure(audit, ranking.callers[i]);
	return total;
}

static enum rf_burst_spread spread_of(const struct rf_audit_bursts *bursts, const struct rf_trace_summary *summary)
{
	if (bursts->callers == 0)
		return RF_BURSTS_NONE;
	if (summary->caller_count < LEAST_CALLERS_FOR_SPREAD ||
	    bursts->requests * 100 < summary->requests * LEAST_BURST_PERCENT)
		return RF_BURSTS_TOO_FEW_TO_TELL;
	return bursts->top_requests * 2 >= bursts->requests ? RF_BURSTS_CONCENTRATED : RF_BURSTS_WIDESPREAD;
}

static void sum_bursts(rf_audit *audit)
{
	const struct rf_trace_summary *summary = rf_trace_summary(audit->input->trace);
	struct rf_audit_bursts *bursts = &audit->bursts;
	struct rf_caller_ranking all = rank(audit, burst_requests), top = all;
	top.count = MIN(all.count, (size_t)rf_ceil_div(summary->caller_count, TOP_CALLERS_ONE_IN));
	bursts->callers = (int64_t)all.count;
	bursts->requests = total_of(audit, burst_requests, all);
	bursts->top_callers = (int64_t)top.count;
	bursts->top_requests = total_of(audit, burst_requests, top);
	g_free(all.callers);
	bursts->spread = spread_of(bursts, summary);
	bursts->burstiest = rank(audit, burstiness);
}

static void sum_refusals(rf_audit *audit, const struct rf_histogram *recovery_us)
{
	static const int percents[RF_RECOVERY_PERCENTILES] = { 50, 95, 99 };
	struct rf_audit_refusals *refusals = &audit->refusals;
	refusals->most_refused = rank(audit, logged_refused);
	refusals->requests = total_of(audit, logged_refused, refusals->most_refused);
	refusals->retries = audit->retries ? total_of(audit, retries, refusals->most_refused) : RF_ABSENT;
	refusals->recovered = audit->retries ? total_of(audit, recovered, refusals->most_refused) : RF_ABSENT;
	for (size_t i = 0; i < RF_RECOVERY_PERCENTILES; i++) {
		refusals->recovery[i].percent = percents[i];
		refusals->recovery[i].duration_us =
			audit->retries ? rf_histogram_percentile(recovery_us, percents[i]) : RF_ABSENT;
	}
}

/* The busiest of the callers that sent exactly this many duplicates. There must be one. */
static uint32_t caller_with_duplicates(const rf_audit *audit, int64_t duplicates)
{
	const uint32_t *caller = audit->busiest_first;
	while (audit->callers[*caller].load.duplicates != duplicates)
		caller++;
	return *caller;
}

void rf_audit_sum_callers(rf_audit *audit, const struct rf_histogram *recovery_us)
{
	uint32_t caller_count = rf_trace_summary(audit->input->trace)->caller_count;
	int64_t most_duplicates = 0;
	for (const struct rf_caller_audit *caller = audit->callers; caller < audit->callers + caller_count; caller++) {
		audit->cost = rf_add_saturating(audit->cost, caller->load.cost);
		audit->bursts.peak_second = MAX(audit->bursts.peak_second, caller->peaks.calendar[RF_PEAK_SECOND]);
		audit->duplicates.requests += caller->load.duplicates;
		most_duplicates = MAX(most_duplicates, caller->load.duplicates);
	}
	audit->duplicates.top_caller = most_duplicates ? caller_with_duplicates(audit, most_duplicates) : RF_NO_NAME;
	sum_bursts(audit);
	sum_refusals(audit, recovery_us);
}
