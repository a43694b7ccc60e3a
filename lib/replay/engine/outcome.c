/*
 * Turns the accumulators of a finished pass into an outcome for each run, and derives further figures from an outcome.
 */
#include "replay/engine/shortfalls.h"

struct rf_outcome_storage *rf_outcome_storage_new(void)
{
	struct rf_outcome_storage *storage = g_rc_box_new0(struct rf_outcome_storage);
	storage->compiled_policies = g_ptr_array_new_with_free_func((GDestroyNotify)rf_compiled_policy_free);
	storage->runs = g_ptr_array_new_with_free_func((GDestroyNotify)rf_run_free);
	storage->excuses_by_policy = g_ptr_array_new_with_free_func((GDestroyNotify)rf_excuses_free);
	return storage;
}

static void clear_storage(void *data)
{
	struct rf_outcome_storage *storage = data;
	for (size_t i = 0; storage->pass.tallies && i < storage->pass.tally_count; i++)
		rf_tally_clear(&storage->pass.tallies[i]);
	g_free(storage->pass.tallies);
	g_free(storage->pass.sums);
	g_free(storage->pass.maxima);
	g_free(storage->pass.per_caller);
	g_ptr_array_unref(storage->runs);
	g_ptr_array_unref(storage->compiled_policies);
	g_ptr_array_unref(storage->excuses_by_policy);
}

void rf_outcome_storage_release(struct rf_outcome_storage *storage)
{
	g_rc_box_release_full(storage, clear_storage);
}

static const void *sums_at(const rf_outcome *outcome, size_t offset)
{
	return (const char *)outcome->storage->pass.sums + offset;
}

/* A hashed balancer keeps a caller on one replica, so only counters that callers share are multiplied. */
static int64_t factor_of(const rf_deployment *deployment, const struct rf_outcome_row *row)
{
	bool is_own = row->layer == RF_LAYER_OWN_LIMITS;
	if (!deployment || row->layer == RF_LAYER_PROVIDER ||
	    !(is_own ? rf_provider_counts_locally(row->provider, deployment->local) : deployment->local))
		return 1;
	bool per_caller = !row->limit || rf_key_scope(row->limit) == RF_SCOPE_CALLER;
	return deployment->balancer == RF_HASHED && per_caller ? 1 : deployment->replicas;
}

const char *rf_label_without_limit(enum rf_layer layer)
{
	return layer == RF_LAYER_PROVIDER     ? "provider's incident"
	       : layer == RF_LAYER_OWN_LIMITS ? RF_OUTAGE_LABEL " (own)"
					      : RF_OUTAGE_LABEL;
}

static void gather_limits(rf_outcome *outcome, const rf_run *run)
{
	const GArray *rows = run->compiled->rows;
	const struct rf_limit_counts *counts = sums_at(outcome, run->at.limits);
	outcome->limits = g_new(struct rf_limit_outcome, rows->len + RF_ROWS_WITHOUT_LIMIT);
	outcome->limit_factor = 1;
	for (guint i = 0; i < rows->len; i++) {
		const struct rf_outcome_row *row = &g_array_index(rows, struct rf_outcome_row, i);
		int64_t factor = factor_of(run->deployment, row);
		outcome->limits[i] =
			(struct rf_limit_outcome){ row->tier, row->limit, row->label, &counts[i], factor, row->layer };
		outcome->limit_factor = MAX(outcome->limit_factor, factor);
	}
	outcome->limit_count = rows->len;
	for (enum rf_layer layer = RF_LAYER_LIMITS; layer < RF_LAYER_LIMITS + rf_count_rows_without_limit(run);
	     layer++) {
		uint32_t row = rf_row_without_limit(run, layer);
		outcome->limits[row] =
			(struct rf_limit_outcome){ -1, NULL, rf_label_without_limit(layer), &counts[row], 1, layer };
		outcome->limit_count = counts[row].refused > 0 ? row + 1 : outcome->limit_count;
	}
}

static int most_refused_first(const void *a, const void *b)
{
	const struct rf_route_outcome *left = a, *right = b;
	if (left->refused != right->refused)
		return left->refused > right->refused ? -1 : 1;
	if (left->requests != right->requests)
		return left->requests > right->requests ? -1 : 1;
	return strcmp(left->route, right->route);
}

static void gather_routes(rf_outcome *outcome, const rf_run *run)
{
	const struct rf_route_counts *counts = sums_at(outcome, run->at.routes);
	const GPtrArray *named = outcome->policy->routes;
	const rf_names *folded = rf_trace_names(run->trace, RF_FIELD_ROUTE);
	outcome->routes = g_array_new(false, false, sizeof(struct rf_route_outcome));
	for (uint32_t i = 0; i < run->route_count; i++) {
		if (counts[i].requests == 0)
			continue;
		const char *name = i < named->len ? ((const rf_route *)named->pdata[i])->name
						  : rf_names_text(folded, i - named->len);
		struct rf_route_outcome route = { *name ? name : "(no path)", counts[i].requests, counts[i].refused };
		g_array_append_val(outcome->routes, route);
	}
	g_array_sort(outcome->routes, most_refused_first);
}

static void gather_providers(rf_outcome *outcome, const rf_run *run, const struct rf_tally *quotas)
{
	const GPtrArray *providers = run->compiled->policy->outbound->providers;
	const struct rf_provider_counts *counts = sums_at(outcome, run->at.providers);
	outcome->provider_count = providers->len;
	outcome->providers = g_new(struct rf_provider_outcome, providers->len);
	for (guint i = 0; i < providers->len; i++)
		outcome->providers[i] =
			(struct rf_provider_outcome){ ((const rf_provider *)providers->pdata[i])->name, &counts[i],
						      g_array_new(false, false, sizeof(int64_t)) };
	g_autoptr(GArray) entries = rf_tally_entries(quotas);
	for (guint i = 0; i < entries->len; i++) {
		struct rf_tally_entry entry = g_array_index(entries, struct rf_tally_entry, i);
		int64_t day = rf_floor_div(entry.key, RF_MOST_PROVIDERS);
		int64_t time_us = rf_day_span(run->zone, day).begin_us + entry.sum - 1;
		g_array_append_val(outcome->providers[entry.key - day * RF_MOST_PROVIDERS].quota_out_us, time_us);
	}
}

/* The search for the highest sum over `width` consecutive keys. Of equal sums, the earliest is kept. */
struct peak {
	int64_t width;
	struct rf_tally_entry open, highest;
};

static void add_to_peak(void *context, struct rf_tally_entry entry)
{
	struct peak *peak = context;
	int64_t key = rf_floor_div(entry.key, peak->width) * peak->width;
	peak->open = (struct rf_tally_entry){ key, entry.sum + (key == peak->open.key ? peak->open.sum : 0) };
	if (peak->open.sum > peak->highest.sum)
		peak->highest = peak->open;
}

static struct rf_tally_entry find_peak(const struct rf_tally *tally, int64_t width, int64_t key_us)
{
	struct peak peak = { .width = width };
	rf_tally_each(tally, add_to_peak, &peak);
	return (struct rf_tally_entry){ peak.highest.key * key_us, peak.highest.sum };
}

static void gather_tallies(rf_outcome *outcome, const rf_run *run)
{
	const struct rf_tally *tallies = outcome->storage->pass.tallies + run->at.tallies;
	outcome->admitted_per_second = tallies[RF_TALLY_ADMITTED];
	struct rf_tally_entry retries = find_peak(&tallies[RF_TALLY_RETRIES], 1, RF_RETRY_PEAK_US);
	outcome->retry_peak = retries.sum;
	outcome->retry_peak_us = retries.key;
	gather_providers(outcome, run, &tallies[RF_TALLY_QUOTAS]);
	outcome->shortfalls = rf_gather_shortfalls(outcome, run, &tallies[RF_TALLY_SHORTFALLS]);
}

static void gather_excused(rf_outcome *outcome)
{
	uint32_t count = rf_trace_summary(outcome->input->trace)->caller_count;
	outcome->excused = outcome->own_excused = g_new(bool, count);
	for (uint32_t caller = 0; caller < count; caller++)
		outcome->own_excused[caller] =
			outcome->excuses->always[caller] || rf_outcome_caller(outcome, caller)->is_excused;
}

static struct rf_failing_window failing_window(const struct rf_tally *tally, uint32_t caller, int64_t number)
{
	int64_t figures[RF_FAILURE_FIGURES];
	for (enum rf_failure_figure figure = 0; figure < RF_FAILURE_FIGURES; figure++)
		figures[figure] = rf_tally_get(tally, rf_failure_key(caller, number, figure));
	return (struct rf_failing_window){ caller,
					   { .refused_requests = figures[RF_FAILURE_REFUSED],
					     .worst_begin_us = figures[RF_FAILURE_BEGIN_US],
					     .worst_requests = figures[RF_FAILURE_WORST_REQUESTS],
					     .worst_refused = figures[RF_FAILURE_WORST_REFUSED],
					     .worst_is_of_limit = figures[RF_FAILURE_IS_OF_LIMIT],
					     .limit = (uint32_t)figures[RF_FAILURE_LIMIT],
					     .worst_tier = (uint16_t)figures[RF_FAILURE_TIER] } };
}

static GArray *gather_failing_windows(const rf_run *run, const struct rf_tally *tally, bool are_partial)
{
	GArray *windows = g_array_new(false, false, sizeof(struct rf_failing_window));
	for (uint32_t caller = 0; caller < rf_trace_summary(run->trace)->caller_count; caller++) {
		int64_t count = rf_tally_get(tally, rf_failure_key(caller, 0, 0));
		for (int64_t number = 1; number <= count; number++) {
			struct rf_failing_window window = failing_window(tally, caller, number);
			if (rf_tally_get(tally, rf_failure_key(caller, number, RF_FAILURE_IS_PARTIAL)) == are_partial)
				g_array_append_val(windows, window);
		}
	}
	return windows;
}

rf_outcome *rf_outcome_new(const rf_run *run, const rf_input *input, const char *name,
			   struct rf_outcome_storage *storage)
{
	const struct rf_run_maxima *maxima = (const void *)((const char *)storage->pass.maxima + run->at.maxima);
	rf_outcome *outcome = g_new(rf_outcome, 1);
	*outcome = (rf_outcome){
		.name = g_strdup(name),
		.policy = run->compiled->policy,
		.compiled = run->compiled,
		.input = input,
		.measures = run->measures,
		.tier_of = run->compiled->tier_of,
		.stays = run->compiled->stays,
		.excuses = run->excuses,
		.excused = run->excuses->always,
		.longest_delay_us = maxima->delay_us,
		.unretried_status = (int)maxima->unretried_status,
		.peak_concurrency = run->measures & RF_MEASURE_CONCURRENCY ? maxima->concurrency : RF_ABSENT,
		.has_clients = run->has_clients,
		.sees_duplicates = run->sees_duplicates,
		.replicas = run->deployment ? run->deployment->replicas : run->replicas,
		.deployment = run->deployment,
		.storage = g_rc_box_acquire(storage),
		.caller_offset = run->at.caller,
	};
	const struct rf_run_sums *sums = sums_at(outcome, run->at.sums);
	outcome->clients = &sums->clients;
	outcome->outage_attempts = sums->outage_attempts;
	outcome->tiers = sums_at(outcome, run->at.tiers);
	outcome->total = sums->total;
	outcome->total_excused = sums->total_excused;
	if (run->excuses->days && run->measures & RF_MEASURE_CALLERS)
		gather_excused(outcome);
	gather_limits(outcome, run);
	gather_tallies(outcome, run);
	if (run->measures & RF_MEASURE_LATENCY)
		rf_outcome_gather_path(outcome, run, sums);
	if (run->measures & RF_MEASURE_FAILURES) {
		const struct rf_tally *failures = &storage->pass.tallies[run->at.tallies + RF_TALLY_FAILURES];
		outcome->failing_windows = gather_failing_windows(run, failures, false);
		outcome->failing_limits = gather_failing_windows(run, failures, true);
	}
	if (run->measures & RF_MEASURE_ROUTES)
		gather_routes(outcome, run);
	return outcome;
}

void rf_outcome_free(rf_outcome *outcome)
{
	if (!outcome)
		return;
	for (size_t i = 0; i < outcome->provider_count; i++)
		g_array_unref(outcome->providers[i].quota_out_us);
	g_array_unref(outcome->shortfalls);
	g_clear_pointer(&outcome->routes, g_array_unref);
	g_clear_pointer(&outcome->failing_windows, g_array_unref);
	g_clear_pointer(&outcome->failing_limits, g_array_unref);
	rf_outcome_free(outcome->spread);
	rf_outcome_free(outcome->ideal);
	rf_outcome_storage_release(outcome->storage);
	g_free(outcome->own_excused);
	g_free(outcome->providers);
	g_free(outcome->limits);
	g_free(outcome->name);
	g_free(outcome);
}

const struct rf_caller_outcome *rf_outcome_caller(const rf_outcome *outcome, uint32_t caller)
{
	const struct rf_pass *pass = &outcome->storage->pass;
	return (const void *)((const char *)pass->per_caller + caller * pass->per_caller_bytes +
			      outcome->caller_offset);
}

int rf_outcome_caller_tier(const rf_outcome *outcome, uint32_t caller)
{
	const struct rf_caller_outcome *counts = rf_outcome_caller(outcome, caller);
	return counts->refused ? counts->worst_tier : outcome->tier_of[caller];
}

bool rf_outcome_caller_has_moved(const rf_outcome *outcome, uint32_t caller)
{
	return rf_outcome_caller_tier(outcome, caller) != outcome->tier_of[caller];
}

static int worst_first(const void *a, const void *b, void *context)
{
	const rf_outcome *outcome = context;
	const struct rf_caller_outcome *left = rf_outcome_caller(outcome, *(const uint32_t *)a);
	const struct rf_caller_outcome *right = rf_outcome_caller(outcome, *(const uint32_t *)b);
	int64_t floor = MAX(1, outcome->policy->targets.min_requests);
	rf_int128 lead = (rf_int128)left->worst_refused * MAX(right->worst_requests, floor) -
			 (rf_int128)right->worst_refused * MAX(left->worst_requests, floor);
	return RF_COMPARE(0, lead);
}

GArray *rf_outcome_refused_callers(const rf_outcome *outcome)
{
	rf_trace *trace = outcome->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	GArray *callers = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t i = 0; i < rf_trace_summary(trace)->caller_count; i++)
		if (rf_outcome_caller(outcome, busiest[i])->refused > 0)
			g_array_append_val(callers, busiest[i]);
	return callers;
}

GArray *rf_outcome_worst_hit(const rf_outcome *outcome)
{
	GArray *callers = rf_outcome_refused_callers(outcome);
	g_array_sort_with_data(callers, worst_first, (rf_outcome *)outcome);
	return callers;
}

int64_t rf_utilization_percentile(const struct rf_limit_counts *counts, int percent)
{
	return rf_percentile_bin(counts->utilization, G_N_ELEMENTS(counts->utilization), percent);
}

bool rf_waits_miss_p95(const struct rf_waits *waits)
{
	return rf_exceeds(waits->over_target, (struct rf_share){ 5, 100 }, waits->count);
}

struct rf_tally_entry rf_outcome_admitted_peak(const rf_outcome *outcome, int64_t period_us)
{
	return find_peak(&outcome->admitted_per_second, rf_ceil_div(period_us, RF_SECOND_US), RF_SECOND_US);
}

int64_t rf_outcome_overshoot(const rf_outcome *outcome)
{
	const struct rf_counts *real = &outcome->total, *ideal = outcome->ideal ? &outcome->ideal->total : real;
	return real->attempts - real->refused - (ideal->attempts - ideal->refused);
}

int64_t rf_outcome_utilization_p95_bp(const rf_outcome *outcome)
{
	int64_t highest = RF_ABSENT;
	for (size_t i = 0; i < outcome->limit_count; i++) {
		int64_t p95 = rf_utilization_percentile(outcome->limits[i].counts, 95);
		highest = MAX(highest, outcome->limits[i].tier >= 0 ? p95 : RF_ABSENT);
	}
	return highest;
}

int64_t rf_callers_that_may_fail(const struct rf_targets *targets, int64_t callers)
{
	struct rf_share share = targets->may_fail;
	return rf_share_is_set(share) ? (int64_t)((rf_int128)callers * share.parts / share.whole) : 0;
}

bool rf_outcome_misses_rejection(const rf_outcome *outcome)
{
	int64_t judged = outcome->total.callers - outcome->total_excused.callers;
	return outcome->total.callers_failing > rf_callers_that_may_fail(&outcome->policy->targets, judged);
}

bool rf_outcome_misses_utilization(const rf_outcome *outcome)
{
	struct rf_share bound = outcome->policy->targets.utilization_p95;
	return rf_share_is_set(bound) && rf_exceeds(rf_outcome_utilization_p95_bp(outcome), bound, RF_FULL_BP);
}

int64_t rf_outcome_oversized_requests(const rf_outcome *outcome)
{
	int64_t oversized = 0;
	for (size_t i = 0; i < outcome->limit_count; i++)
		oversized += outcome->limits[i].counts->oversized;
	return oversized;
}

/* An outage's refusals have rows of their own, with no tier and no limit. */
int64_t rf_outcome_outage_refused(const rf_outcome *outcome)
{
	int64_t refused = 0;
	for (const struct rf_limit_outcome *row = outcome->limits; row < outcome->limits + outcome->limit_count; row++)
		if (row->tier < 0 && !row->limit && row->layer != RF_LAYER_PROVIDER)
			refused += row->counts->refused;
	return refused;
}

int64_t rf_outcome_longest_delay_us(const rf_outcome *outcome)
{
	int64_t longest_us = 0;
	for (guint tier = 0; tier < outcome->policy->tiers->len; tier++)
		longest_us = MAX(longest_us, outcome->longest_delay_us[tier]);
	return longest_us;
}

int64_t rf_outcome_queued_requests(const rf_outcome *outcome)
{
	return outcome->clients->queued.count - outcome->clients->queued.histogram.counts[0];
}

bool rf_outcome_depends_on_stamps(const rf_outcome *outcome)
{
	const rf_outcome *spread = outcome->spread;
	return spread && (rf_outcome_misses_rejection(outcome) != rf_outcome_misses_rejection(spread) ||
			  rf_outcome_misses_utilization(outcome) != rf_outcome_misses_utilization(spread));
}

int64_t rf_outcome_delay_us(const rf_outcome *outcome, size_t tier, int percent)
{
	int64_t delay_us = rf_histogram_percentile(&outcome->tiers[tier].delay.histogram, percent);
	if (delay_us == RF_ABSENT)
		return RF_ABSENT;
	/* The value that stands for a histogram's bin may lie above every delay in that bin. */
	int64_t longest_us = outcome->longest_delay_us[tier];
	return percent == 100 ? longest_us : MIN(delay_us, longest_us);
}

int64_t rf_outcome_recovery_us(const rf_outcome *outcome, int percent)
{
	g_autofree struct rf_histogram *all = g_new0(struct rf_histogram, 1);
	for (guint tier = 0; tier < outcome->policy->tiers->len; tier++)
		for (size_t bin = 0; bin < RF_HISTOGRAM_BINS; bin++)
			all->counts[bin] += outcome->tiers[tier].recovery.histogram.counts[bin];
	return rf_histogram_percentile(all, percent);
}

rf_limit *rf_effective_limit(const struct rf_limit_outcome *row)
{
	rf_limit *limit = rf_limit_copy(row->limit);
	unsigned takes = limit->rule.algorithm->takes;
	int offset = limit->rule.algorithm->burst_offset;
	limit->rule.rate.count = rf_multiply_saturating(limit->rule.rate.count, row->factor);
	limit->rule.max = rf_multiply_saturating(limit->rule.max, row->factor);
	if (takes & RF_TAKES_BURST)
		limit->rule.burst = rf_multiply_saturating(limit->rule.burst + offset, row->factor) - offset;
	return limit;
}
