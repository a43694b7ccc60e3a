#include "policy/chains.h"
#include "tune/recommend/proposal.h"
#include "tune/recommend/route_classes.h"

#include <math.h>

#define FIT_PERCENT 70

struct rf_recommend_request rf_recommend_defaults(const rf_policy *policy)
{
	return (struct rf_recommend_request){ .policy = policy,
					      .span = RF_ALL_TIME,
					      .most_tiers = 3,
					      .cover = { 99, 100 },
					      .margin = { 3, 2 },
					      .horizon_us = RF_MINUTE_US,
					      .backtest = true,
					      .comparison = true,
					      .route_classes = true };
}

static rf_fields replayed_fields(const struct rf_recommend_request *request)
{
	return rf_candidate_fields(&(struct rf_candidate){ .policy = request->policy,
							   .scenario = request->scenario,
							   .measures = rf_target_measures(&request->policy->targets) });
}

rf_fields rf_recommend_fields(const struct rf_recommend_request *request)
{
	rf_fields proposing = RF_WITH(TIER) | RF_WITH(COST) | RF_WITH(DURATION) | RF_WITH(ROUTE);
	return replayed_fields(request) | RF_PROFILE_FIELDS | (request->route_classes ? RF_ROUTE_CLASS_FIELDS : 0) |
	       (rf_policy_has_limits(request->policy) ? 0 : proposing);
}

rf_fields rf_recommend_timed_fields(const struct rf_recommend_request *request)
{
	return (RF_WITH(ROUTE) | RF_WITH(METHOD)) & ~replayed_fields(request);
}

/* When the span has traffic. */
struct calendar {
	const rf_zone *zone;
	struct rf_span span, traffic;
	GArray *days; /* int64 */
	int64_t day_end_us, minutes;
};

static void note_second(void *context, struct rf_tally_entry entry)
{
	struct calendar *calendar = context;
	int64_t time_us = entry.key * RF_SECOND_US;
	if (time_us + RF_SECOND_US <= calendar->span.begin_us || time_us >= calendar->span.end_us)
		return;
	bool first = !calendar->days->len;
	calendar->minutes += first || rf_floor_div(time_us, RF_MINUTE_US) !=
					      rf_floor_div(calendar->traffic.end_us - 1, RF_MINUTE_US);
	calendar->traffic = (struct rf_span){ first ? time_us : calendar->traffic.begin_us, time_us + RF_SECOND_US };
	if (!first && time_us < calendar->day_end_us)
		return;
	int64_t day = rf_zone_day(calendar->zone, time_us);
	g_array_append_val(calendar->days, day);
	calendar->day_end_us = rf_day_span(calendar->zone, day).end_us;
}

static void count_caller(struct rf_counts *counts, const struct rf_caller_outcome *caller)
{
	counts->callers++;
	counts->requests += caller->requests;
	counts->refused += caller->refused;
	counts->refused_requests += caller->refused_requests;
	counts->callers_refused += caller->refused > 0;
	counts->callers_failing += caller->failing_windows > 0;
}

static void count_later_days(rf_backtest *backtest, const rf_outcome *later, const bool *known, int64_t horizon_us)
{
	g_autofree int64_t *callers = g_new0(int64_t, later->policy->tiers->len);
	for (uint32_t caller = 0; caller < rf_trace_summary(later->input->trace)->caller_count; caller++) {
		const struct rf_caller_outcome *counts = rf_outcome_caller(later, caller);
		if (!counts->requests || later->excused[caller])
			continue;
		count_caller(known[caller] ? &backtest->known : &backtest->newcomers, counts);
		count_caller(&backtest->all, counts);
		callers[later->tier_of[caller]]++;
	}
	double total = 0;
	for (guint tier = 0; tier < later->policy->tiers->len; tier++) {
		int64_t allowance = rf_tier_allowance(later->policy, (int)tier, horizon_us);
		if (callers[tier])
			total += allowance == RF_ABSENT ? (double)NAN : (double)allowance * (double)callers[tier];
	}
	int64_t all = backtest->all.callers;
	backtest->mean_allowance = all ? total / (double)all : (double)NAN;
}

/* The copy outlives the outcome, whose callers take much memory. */
static void add_miss(GArray *misses, struct rf_score score)
{
	score.limit = NULL;
	score.limit_label = g_strdup(score.limit_label);
	g_array_append_val(misses, score);
}

static void clear_miss(void *score)
{
	g_free((char *)((struct rf_score *)score)->limit_label);
}

static void judge_later_days(rf_backtest *backtest, const rf_scorecard *card, const bool *known)
{
	const rf_outcome *later = card->outcome;
	g_autoptr(GArray) hit = rf_outcome_worst_hit(later);
	for (guint index = 0; index < hit->len; index++) {
		uint32_t caller = g_array_index(hit, uint32_t, index);
		struct rf_backtest_failure failure = { caller, known[caller], *rf_outcome_caller(later, caller) };
		if (rf_caller_fails(later, caller))
			g_array_append_val(backtest->failures, failure);
	}
	backtest->passed = true;
	for (guint index = 0; index < card->scores->len; index++) {
		const struct rf_score *score = rf_score_at(card, index);
		if (score->grade != RF_GRADE_MISSED || score->target == RF_TARGET_UNREADABLE)
			continue;
		backtest->passed = false;
		if (score->target != RF_TARGET_REJECTION && score->target != RF_TARGET_MAY_FAIL)
			add_miss(backtest->other_misses, *score);
	}
}

static bool run_backtest(rf_recommendation *recommendation, rf_caller_facts *facts, const GArray *day_list,
			 GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	const int64_t *days = (const int64_t *)day_list->data;
	int64_t count = day_list->len, fit_days = count * FIT_PERCENT / 100;
	rf_backtest *backtest = recommendation->backtest = g_new(rf_backtest, 1);
	*backtest = (rf_backtest){ fit_days,	       count - fit_days, days[0],
				   days[fit_days - 1], days[fit_days],	 days[count - 1] };
	backtest->failures = g_array_new(false, false, sizeof(struct rf_backtest_failure));
	backtest->other_misses = g_array_new(false, false, sizeof(struct rf_score));
	g_array_set_clear_func(backtest->other_misses, clear_miss);
	int64_t split_us = rf_day_span(recommendation->input->zone, backtest->first_test_day).begin_us;
	rf_proposal *proposal = backtest->proposal =
		rf_proposal_new(facts, request, recommendation->round_sizes_cache,
				(struct rf_span){ request->span.begin_us, split_us }, false, error);
	if (!proposal)
		return false;
	uint32_t caller_count = rf_trace_summary(recommendation->input->trace)->caller_count;
	g_autofree bool *known = g_new0(bool, caller_count);
	for (uint32_t caller = 0; caller < caller_count; caller++)
		known[caller] = rf_outcome_caller(proposal->outcome, caller)->requests > 0;
	rf_proposal_free_caller_data(proposal);
	struct rf_candidate later_days = { .name = "backtest",
					   .policy = proposal->policy,
					   .scenario = request->scenario,
					   .tier_of = proposal->tier_of,
					   .span = { split_us, request->span.end_us } };
	g_autoptr(rf_scorecard) card = rf_evaluate(facts, later_days, error);
	if (!card)
		return false;
	count_later_days(backtest, card->outcome, known, request->horizon_us);
	judge_later_days(backtest, card, known);
	return true;
}

static void free_backtest(rf_backtest *backtest)
{
	rf_proposal_free(backtest->proposal);
	g_array_unref(backtest->failures);
	g_array_unref(backtest->other_misses);
	g_free(backtest);
}

static bool doubles_its_tier(const rf_recommendation *recommendation, uint32_t caller)
{
	const rf_proposal *proposal = recommendation->proposal;
	const rf_fit *fit = proposal->main_fit[proposal->tier_of[caller]];
	if (!fit)
		return false;
	const struct rf_limiting_caller *limiting_caller =
		fit->count_limiting_caller.caller == caller ? &fit->count_limiting_caller : &fit->burst_limiting_caller;
	if (limiting_caller->caller != caller || !limiting_caller->has_without)
		return false;
	int64_t horizon_us = recommendation->request.horizon_us;
	return rf_rule_allowance(&limiting_caller->without, horizon_us) <=
	       rf_rule_allowance(&fit->limit->rule, horizon_us) / 2;
}

/* By what each tier allows today, or else by what its own callers need. */
static int find_better_tier(const rf_recommendation *recommendation, uint32_t caller)
{
	const rf_proposal *proposal = recommendation->proposal;
	int64_t horizon_us = recommendation->request.horizon_us;
	const rf_fit *own = proposal->main_fit[proposal->tier_of[caller]];
	if (proposal->need[caller] == RF_ABSENT || !rf_limit_paces_callers(own->limit, horizon_us))
		return -1;
	bool above = false;
	for (guint place = 0; place < proposal->policy->tiers->len; place++) {
		int tier = proposal->tier_order[place];
		int64_t allowance = rf_tier_allowance(
			recommendation->before ? recommendation->request.policy : proposal->policy, tier, horizon_us);
		if (above && allowance >= proposal->need[caller])
			return tier;
		above |= tier == proposal->tier_of[caller];
	}
	return -1;
}

static int compare_outliers(const void *a, const void *b, void *need)
{
	int64_t first = ((int64_t *)need)[((const struct rf_outlier *)a)->caller];
	int64_t second = ((int64_t *)need)[((const struct rf_outlier *)b)->caller];
	return RF_COMPARE(second, first);
}

static void find_outliers(rf_recommendation *recommendation)
{
	const rf_proposal *proposal = recommendation->proposal;
	rf_trace *trace = recommendation->input->trace;
	const uint32_t *busiest = rf_trace_busiest_first(trace);
	for (uint32_t rank = 0; rank < rf_trace_summary(trace)->caller_count; rank++) {
		uint32_t caller = busiest[rank];
		bool fails_now =
			recommendation->before && rf_outcome_caller(recommendation->before, caller)->failing_windows;
		if (proposal->outcome->excused[caller] || (!fails_now && !doubles_its_tier(recommendation, caller)))
			continue;
		struct rf_outlier outlier = { caller, proposal->tier_of[caller], fails_now,
					      find_better_tier(recommendation, caller) };
		g_array_append_val(recommendation->outliers, outlier);
	}
	g_array_sort_with_data(recommendation->outliers, compare_outliers, proposal->need);
}

static bool replay_given_policy(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	if (!rf_policy_has_limits(request->policy))
		return true;
	struct rf_candidate given = { .name = "now",
				      .policy = request->policy,
				      .tier_of = recommendation->proposal->tier_of,
				      .scenario = request->scenario,
				      .span = request->span };
	recommendation->before_card = rf_evaluate(facts, given, error);
	if (recommendation->before_card)
		recommendation->before = recommendation->before_card->outcome;
	return recommendation->before;
}

static bool run_steps(rf_recommendation *recommendation, rf_caller_facts *facts, const struct calendar *calendar,
		      GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	if (!calendar->days->len)
		return rf_fail(error, "no request arrived in the time to be fitted (choose another)");
	if (request->backtest && calendar->days->len >= 2 &&
	    !run_backtest(recommendation, facts, calendar->days, error))
		return false;
	recommendation->proposal =
		rf_proposal_new(facts, request, recommendation->round_sizes_cache, request->span, true, error);
	if (!recommendation->proposal || !replay_given_policy(recommendation, facts, error))
		return false;
	const rf_outcome *outcome = recommendation->proposal->outcome;
	if (!recommendation->before && outcome->total.callers == outcome->total_excused.callers)
		return rf_fail(error,
			       "every caller is excused, so there is no traffic to fit a limit to (excuse fewer)");
	find_outliers(recommendation);
	const rf_input *input = recommendation->input;
	recommendation->profiles =
		rf_profiles_new(input, request->span, recommendation->days, calendar->minutes, error);
	return recommendation->profiles &&
	       (!request->route_classes || request->policy->routes->len ||
		rf_find_route_classes(input, request->span, &recommendation->route_classes, error));
}

static bool check_tunable(const rf_policy *policy, GError **error)
{
	return !policy->outbound->providers->len || rf_policy_has_limits(policy) ||
	       rf_fail_at(error, policy->file, 0,
			  "all its limits are providers', so there is none to tune (judge it with simulate or check)");
}

rf_recommendation *rf_recommend(rf_caller_facts *facts, const struct rf_recommend_request *request, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	if (!check_tunable(request->policy, error))
		return NULL;
	g_autoptr(GArray) days = g_array_new(false, false, sizeof(int64_t));
	struct calendar calendar = { .zone = input->zone, .span = request->span, .days = days };
	rf_tally_each(&rf_trace_summary(input->trace)->per_second, note_second, &calendar);
	g_autoptr(rf_recommendation) recommendation = g_new(rf_recommendation, 1);
	*recommendation = (rf_recommendation){
		.request = *request,
		.input = input,
		.days = days->len,
		.traffic = calendar.traffic,
		.outliers = g_array_new(false, false, sizeof(struct rf_outlier)),
		.round_sizes_cache = rf_round_sizes_cache_new(request->horizon_us, input->zone,
							      request->policy->targets.utilization_p95),
	};
	return run_steps(recommendation, facts, &calendar, error) ? g_steal_pointer(&recommendation) : NULL;
}

void rf_recommendation_free(rf_recommendation *recommendation)
{
	if (!recommendation)
		return;
	g_clear_pointer(&recommendation->backtest, free_backtest);
	g_clear_pointer(&recommendation->before_card, rf_scorecard_free);
	rf_proposal_free(recommendation->proposal);
	rf_profiles_free(recommendation->profiles);
	rf_route_classes_free(recommendation->route_classes);
	g_array_unref(recommendation->outliers);
	rf_round_sizes_cache_free(recommendation->round_sizes_cache);
	g_free(recommendation);
}
