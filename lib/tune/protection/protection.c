/* Chooses each tier's route, and sends the threats against its limits. */
#include "tune/protection/protection.h"

#include "policy/route.h"
#include "tune/protection/real_traffic.h"
#include "tune/protection/sender.h"

/* One tier, as the threats meet it. */
struct tier {
	GPtrArray *all; /* its limits, with the numbers that all replicas together give */
	GPtrArray *seeing, *own, *shared; /* of those on its route: all, each caller's, and all callers' together */
	struct rf_threat_traffic traffic;
	bool *counts_route; /* by 1 + the route: whether real requests there meet the same limits on their caller */
};

struct job {
	const rf_outcome *outcome;
	struct tier *tiers;
	rf_threat_sender *sender;
};

static int64_t scraper_requests(const GPtrArray *limits, const struct rf_threat_traffic *traffic)
{
	int64_t paced = rf_paced_in_a_day(limits, traffic);
	return paced == RF_ABSENT ? RF_RUNAWAY_PER_SECOND * (RF_DAY_US / RF_SECOND_US)
				  : paced * RF_SCRAPER_PERCENT / 100;
}

static bool covers(const GPtrArray *limits, const char *route)
{
	for (guint index = 0; index < limits->len; index++)
		if (rf_limit_covers(limits->pdata[index], route) && !rf_limit_is_per(limits->pdata[index], "all"))
			return true;
	return false;
}

/*
 * Of the routes that the tier's own limits cover, or else any of its limits, the one that admits most in a day. With
 * providers it is one that has a chain, covered or not.
 */
static const char *most_open_route(const rf_outcome *outcome, const rf_tier *written, const struct tier *tier)
{
	const rf_policy *policy = outcome->policy;
	const GPtrArray *deciding = written->limits->len ? written->limits : tier->all;
	struct rf_threat_traffic traffic = tier->traffic;
	const char *best = NULL;
	int64_t most = -1;
	for (guint route = policy->routes->len + 1; route-- > 0;) {
		traffic.route = rf_policy_route_name(policy, route);
		g_autoptr(rf_threat_chain) chain = rf_threat_chain_new(outcome, &traffic, false);
		if (outcome->provider_count ? chain->providers->len == 0 : !covers(deciding, traffic.route))
			continue;
		g_autoptr(GPtrArray) seeing = rf_limits_seeing(tier->all, &traffic);
		int64_t admitted =
			seeing->len || chain->providers->len
				? rf_served_in_a_day(seeing, chain, traffic, scraper_requests(seeing, &traffic))
				: 0;
		if (admitted > most) {
			most = admitted;
			best = traffic.route;
		}
	}
	return best;
}

static GPtrArray *with_sharing(const GPtrArray *limits, bool is_shared)
{
	GPtrArray *chosen = g_ptr_array_new();
	for (guint index = 0; index < limits->len; index++)
		if (rf_limit_is_per(limits->pdata[index], "all") == is_shared)
			g_ptr_array_add(chosen, limits->pdata[index]);
	return chosen;
}

static void prepare_tier(const rf_outcome *outcome, int index, struct tier *tier)
{
	const rf_policy *policy = outcome->policy;
	tier->traffic.route = most_open_route(outcome, rf_tier_at(policy, index), tier);
	tier->seeing = rf_limits_seeing(tier->all, &tier->traffic);
	tier->own = with_sharing(tier->seeing, false);
	tier->shared = with_sharing(tier->seeing, true);
	tier->counts_route = g_new(bool, policy->routes->len + 1);
	for (int route = RF_NO_ROUTE; route < (int)policy->routes->len; route++)
		tier->counts_route[route + 1] =
			!tier->own->len ||
			covers(tier->own, route < 0 ? NULL : rf_policy_route_name(policy, (size_t)route));
}

static struct tier *prepare_tiers(const rf_outcome *outcome)
{
	const rf_zone *zone = outcome->input->zone;
	int64_t first_us = rf_trace_summary(outcome->input->trace)->first_us;
	struct rf_threat_traffic traffic = { zone, rf_window_span(zone, RF_DAY_US, first_us).begin_us, .cost = 1 };
	guint count = outcome->policy->tiers->len;
	struct tier *tiers = g_new(struct tier, count);
	for (guint index = 0; index < count; index++)
		tiers[index] = (struct tier){ rf_limits_new(), .traffic = traffic };
	for (size_t row = 0; row < outcome->limit_count; row++)
		if (outcome->limits[row].tier >= 0 && outcome->limits[row].limit)
			g_ptr_array_add(tiers[outcome->limits[row].tier].all,
					rf_effective_limit(&outcome->limits[row]));
	for (guint index = 0; index < count; index++)
		prepare_tier(outcome, (int)index, &tiers[index]);
	return tiers;
}

static void free_tiers(struct tier *tiers, size_t count)
{
	for (struct tier *tier = tiers; tier < tiers + count; tier++) {
		g_ptr_array_unref(tier->own);
		g_ptr_array_unref(tier->shared);
		g_ptr_array_unref(tier->seeing);
		g_ptr_array_unref(tier->all);
		g_free(tier->counts_route);
	}
	g_free(tiers);
}

/* What a caller's own limits admit of its busiest second. `known` has, by tier and peak, 1 + that. */
static int64_t admitted_of_peak(const struct job *job, uint32_t caller, int64_t peak, struct rf_tally *known)
{
	const rf_policy *policy = job->outcome->policy;
	int index = job->outcome->tier_of[caller];
	const struct tier *tier = &job->tiers[index];
	const char *name = rf_trace_caller(job->outcome->input->trace, caller);
	const rf_tier *override = policy->overrides->len ? rf_policy_override(policy, name) : NULL;
	if (rf_caller_list_find(policy->exempt, name))
		return peak;
	if (override) {
		g_autoptr(GPtrArray) limits = rf_policy_limits(policy, rf_tier_at(policy, index), override);
		g_autoptr(GPtrArray) seeing = rf_limits_seeing(limits, &tier->traffic);
		g_autoptr(GPtrArray) own = with_sharing(seeing, false);
		return rf_threat_send(job->sender, own, NULL, &tier->traffic, peak, RF_SECOND_US);
	}
	int64_t key = peak << 16 | index;
	if (!rf_tally_get(known, key))
		rf_tally_add(known, key,
			     1 + rf_threat_send(job->sender, tier->own, NULL, &tier->traffic, peak, RF_SECOND_US));
	return rf_tally_get(known, key) - 1;
}

static int compare_peaks(const void *a, const void *b, void *peak_seconds)
{
	const int64_t *peaks = peak_seconds;
	return RF_COMPARE(peaks[*(const uint32_t *)a], peaks[*(const uint32_t *)b]);
}

/* The callers that sent anything, by their peaks, so that one trace serves all that have the same. */
static GArray *list_herd(const rf_outcome *outcome, const int64_t *peak_seconds)
{
	GArray *callers = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t caller = 0; caller < rf_trace_summary(outcome->input->trace)->caller_count; caller++)
		if (peak_seconds[caller])
			g_array_append_val(callers, caller);
	g_array_sort_with_data(callers, compare_peaks, (void *)peak_seconds);
	return callers;
}

/* Shared limits take no notice of tiers, so each tier loses to them in proportion. */
static void send_herd(rf_protection *protection, const struct job *job, const int64_t *peak_seconds)
{
	const rf_outcome *outcome = job->outcome;
	g_auto(rf_tally) known = { 0 };
	int64_t offered = 0;
	g_autoptr(GArray) callers = list_herd(outcome, peak_seconds);
	for (guint i = 0; i < callers->len; i++) {
		uint32_t caller = g_array_index(callers, uint32_t, i);
		struct rf_threat_outcome *herd = &protection->tiers[outcome->tier_of[caller]].threats[RF_THREAT_HERD];
		int64_t admitted = admitted_of_peak(job, caller, peak_seconds[caller], &known);
		herd->sent += peak_seconds[caller];
		herd->admitted += admitted;
		offered += admitted;
	}
	g_autoptr(GPtrArray) common = with_sharing(outcome->policy->limits, true);
	for (guint index = 0; offered && index < outcome->policy->tiers->len; index++) {
		const struct tier *tier = &job->tiers[index];
		int64_t *admitted = &protection->tiers[index].threats[RF_THREAT_HERD].admitted;
		g_autoptr(rf_threat_chain) chain = rf_threat_chain_new(outcome, &tier->traffic, true);
		int64_t sharing = common->len || rf_chain_has_limits(chain) ? offered : *admitted;
		if (*admitted)
			*admitted = (int64_t)((rf_int128)*admitted *
					      rf_threat_send(job->sender, tier->shared, chain, &tier->traffic, sharing,
							     RF_SECOND_US) /
					      sharing);
	}
}

/* A scraper never asks for the same path twice, so a limit that counts by the path, or by a part of it, misses it. */
static GPtrArray *limits_on_scraper(const GPtrArray *limits)
{
	static const char *const steady[] = { "all",   "caller", "org",	    "address", "tier", "method",
					      "route", "agent",	 "replica", "host",    NULL };
	GPtrArray *chosen = g_ptr_array_new();
	for (guint index = 0; index < limits->len; index++) {
		char **field = ((rf_limit *)limits->pdata[index])->per;
		while (field && *field && g_strv_contains(steady, *field))
			field++;
		if (!field || !*field)
			g_ptr_array_add(chosen, limits->pdata[index]);
	}
	return chosen;
}

static void send_single_callers(const struct job *job, struct rf_tier_protection *protection, const struct tier *tier)
{
	const rf_outcome *outcome = job->outcome;
	g_autoptr(rf_threat_chain) chain = rf_threat_chain_new(outcome, &tier->traffic, false);
	protection->meets_providers_limits = rf_chain_has_limits(chain);
	g_autoptr(GPtrArray) own = limits_on_scraper(tier->own);
	g_autoptr(GPtrArray) seeing = limits_on_scraper(tier->seeing);
	int64_t runaway = RF_RUNAWAY_PER_SECOND * (RF_HOUR_US / RF_SECOND_US),
		scraper = scraper_requests(own, &tier->traffic);
	int64_t paced = rf_paced_in_a_day(tier->shared, &tier->traffic);
	protection->route = tier->traffic.route;
	protection->has_open_paths = !tier->counts_route[0] && outcome->provider_count == 0;
	int64_t run_away = rf_threat_send(job->sender, tier->seeing, chain, &tier->traffic, runaway, RF_HOUR_US);
	int64_t scraped =
		rf_served_in_a_day(seeing, chain, tier->traffic, paced == RF_ABSENT ? scraper : MIN(scraper, paced));
	/* A scraper that no rate holds is a runaway for its first hour. */
	if (rf_paced_in_a_day(own, &tier->traffic) == RF_ABSENT)
		scraped = MAX(scraped, run_away);
	protection->threats[RF_THREAT_RUNAWAY] = (struct rf_threat_outcome){ runaway, run_away };
	protection->threats[RF_THREAT_SCRAPER] = (struct rf_threat_outcome){ scraper, scraped };
}

static int64_t count_callers_to_reach(const struct tier *tier, const struct rf_capacity_bound *bound, bool in_flight)
{
	int64_t each = bound->capacity;
	for (guint index = 0; index < tier->own->len; index++) {
		const rf_limit *limit = tier->own->pdata[index];
		int64_t span_us = in_flight ? tier->traffic.duration_us : bound->window_us;
		if ((in_flight || !rf_rule_caps_concurrency(&limit->rule)) && !limit->cost_logged)
			each = CLAMP(rf_rule_allowance(&limit->rule, span_us), 1, each);
	}
	return rf_ceil_div(bound->capacity, each);
}

static void bound_capacity(rf_protection *protection, const struct tier *tiers, enum rf_capacity_kind kind)
{
	const rf_policy *policy = protection->outcome->policy;
	const struct rf_capacity_bound *bound = &protection->bounds[kind];
	protection->bounds[kind] = rf_capacity_bound_of(policy, protection->outcome->deployment, kind);
	int64_t peak = kind == RF_CAPACITY_CONCURRENCY ? protection->outcome->peak_concurrency
		       : bound->capacity ? rf_outcome_admitted_peak(protection->outcome, bound->window_us).sum
					 : 0;
	protection->has_held[kind] = peak != RF_ABSENT && peak <= bound->capacity;
	protection->callers_to_reach[kind] = g_new0(int64_t, policy->tiers->len);
	for (guint index = 0; bound->capacity && index < policy->tiers->len; index++)
		protection->callers_to_reach[kind][index] =
			count_callers_to_reach(&tiers[index], bound, kind == RF_CAPACITY_CONCURRENCY);
}

static void send_threats(rf_protection *protection, const struct job *job, const rf_real_traffic *real)
{
	const struct rf_trace_summary *summary = rf_trace_summary(job->outcome->input->trace);
	bool shows_a_day = summary->last_us - summary->first_us >= RF_LEAST_OF_A_DAY_US;
	for (guint index = 0; index < job->outcome->policy->tiers->len; index++) {
		job->tiers[index].traffic.cost = real->mean_cost;
		job->tiers[index].traffic.named_costs = real->named_costs;
		job->tiers[index].traffic.duration_us = real->mean_duration_us;
		protection->tiers[index].busiest_day = shows_a_day ? real->busiest_days[index] : RF_ABSENT;
		send_single_callers(job, &protection->tiers[index], &job->tiers[index]);
	}
	send_herd(protection, job, real->peak_seconds);
	for (enum rf_capacity_kind kind = 0; kind < RF_CAPACITY_KINDS; kind++)
		bound_capacity(protection, job->tiers, kind);
}

rf_protection *rf_protection_new(const rf_outcome *outcome, const rf_excuses *excuses, struct rf_span span,
				 GError **error)
{
	g_autoptr(rf_protection) protection = g_new(rf_protection, 1);
	*protection = (rf_protection){ outcome, g_new0(struct rf_tier_protection, outcome->policy->tiers->len) };
	g_auto(rf_threat_sender) sender = { 0 };
	struct job job = { outcome, prepare_tiers(outcome), &sender };
	g_autofree bool **counts_route = g_new(bool *, outcome->policy->tiers->len);
	for (guint index = 0; index < outcome->policy->tiers->len; index++)
		counts_route[index] = job.tiers[index].counts_route;
	g_auto(rf_real_traffic) real = { 0 };
	bool done = rf_measure_real_traffic(&(struct rf_real_traffic_request){ outcome, excuses, span, counts_route },
					    &real, error);
	if (done)
		send_threats(protection, &job, &real);
	free_tiers(job.tiers, outcome->policy->tiers->len);
	if (sender.error) {
		g_propagate_error(error, g_steal_pointer(&sender.error));
		return NULL;
	}
	return done ? g_steal_pointer(&protection) : NULL;
}

void rf_protection_free(rf_protection *protection)
{
	if (!protection)
		return;
	for (enum rf_capacity_kind kind = 0; kind < RF_CAPACITY_KINDS; kind++)
		g_free(protection->callers_to_reach[kind]);
	g_free(protection->tiers);
	g_free(protection);
}
