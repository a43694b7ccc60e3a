/*
 * Runs a whole recommendation: the loads, the backtest, the proposal, the given policy's replay, the forecast, what the
 * proposal stops, the callers' profiles, and last the findings and the reasons for trust.
 */
#include "input/totals.h"
#include "policy/directory.h"
#include "policy/sections/chains.h"
#include "tune/recommend/proposal.h"
#include "tune/recommend/route_classes.h"
#include "tune/shares/equal_costs.h"

struct rf_recommend_request rf_recommend_defaults(const rf_policy *policy)
{
	return (struct rf_recommend_request){ .policy = policy,
					      .span = RF_ALL_TIME,
					      .most_tiers = 3,
					      .cover = { 99, 100 },
					      .margin = { 3, 2 },
					      .horizon_us = RF_MINUTE_US,
					      .quota_factor = { 30, 1 },
					      .forecast_days = 7,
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
	rf_fields proposing = RF_WITH(TIER) | RF_COST_FIELDS | RF_WITH(DURATION);
	return replayed_fields(request) | RF_LOAD_FIELDS | (request->route_classes ? RF_ROUTE_CLASS_FIELDS : 0) |
	       (rf_policy_has_limits(request->policy) ? 0 : proposing);
}

rf_fields rf_recommend_timed_fields(const struct rf_recommend_request *request)
{
	return (RF_WITH(ROUTE) | RF_WITH(METHOD)) & ~replayed_fields(request);
}

/* The days and minutes of the span that have traffic. */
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

static bool replay_given_policy(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	if (!rf_policy_has_limits(request->policy))
		return true;
	struct rf_candidate given = { .name = "now",
				      .policy = request->policy,
				      .tier_of = recommendation->proposal->given_tier_of,
				      .scenario = request->scenario,
				      .span = request->span };
	recommendation->before_card = rf_evaluate(facts, given, error);
	if (recommendation->before_card)
		recommendation->before = recommendation->before_card->outcome;
	return recommendation->before;
}

static bool keep(rf_recommendation *recommendation, const char *key)
{
	uint32_t caller = rf_input_find_caller(recommendation->input, key);
	if (caller != RF_NO_NAME)
		recommendation->kept[caller] = true;
	return caller != RF_NO_NAME;
}

static bool keep_named(rf_recommendation *recommendation, const char *name)
{
	g_auto(GStrv) keys = rf_policy_callers_named(recommendation->request.policy, name);
	bool is_found = false;
	for (char **key = keys; *key; key++)
		is_found |= keep(recommendation, *key);
	return is_found;
}

static bool find_kept(rf_recommendation *recommendation, GError **error)
{
	const GPtrArray *names = recommendation->request.kept;
	recommendation->kept = g_new0(bool, rf_trace_summary(recommendation->input->trace)->caller_count);
	for (guint index = 0; names && index < names->len; index++)
		if (!keep(recommendation, names->pdata[index]) && !keep_named(recommendation, names->pdata[index]))
			return rf_fail(error, "--keep: the log has no caller named '%s'",
				       (const char *)names->pdata[index]);
	return true;
}

static bool measure_loads(rf_recommendation *recommendation, GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	struct rf_load_request loads = { &request->policy->targets, request->scenario.demand, request->span,
					 .finds_storms = !request->keeps_outliers, .kept = recommendation->kept };
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(request->policy);
	loads.with_costs = !limits->len && !request->gateway;
	for (guint index = 0; index < limits->len; index++)
		loads.with_costs |= rf_limit_reads_cost_column(limits->pdata[index]);
	recommendation->loads = rf_loads_new(recommendation->input, &loads, error);
	return recommendation->loads;
}

static bool find_shared_quotas(rf_recommendation *recommendation, rf_caller_facts *facts, GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	recommendation->shared_quotas = rf_quotas_of(request->policy, RF_QUOTAS_PINNED, NULL);
	if (!recommendation->shared_quotas->len)
		return true;
	recommendation->equal_costs =
		rf_find_equal_costs(&(struct rf_judge){ facts, request->scenario.demand }, request->policy, error);
	g_array_unref(recommendation->shared_quotas);
	recommendation->shared_quotas = rf_quotas_of(request->policy, RF_QUOTAS_PINNED, recommendation->equal_costs);
	return recommendation->equal_costs;
}

static bool run_steps(rf_recommendation *recommendation, rf_caller_facts *facts, const struct calendar *calendar,
		      GError **error)
{
	const struct rf_recommend_request *request = &recommendation->request;
	if (!calendar->days->len)
		return rf_fail(error, "no request arrived in the time to be fitted (choose another)");
	if (!find_kept(recommendation, error) || !find_shared_quotas(recommendation, facts, error) ||
	    !measure_loads(recommendation, error) ||
	    (request->backtest && calendar->days->len >= 2 && !rf_run_backtest(recommendation, facts, error)))
		return false;
	recommendation->proposal = rf_proposal_new(facts, recommendation, request->span, true, error);
	if (!recommendation->proposal || !replay_given_policy(recommendation, facts, error))
		return false;
	const rf_outcome *outcome = recommendation->proposal->outcome;
	if (!recommendation->before && outcome->total.callers == outcome->total_excused.callers)
		return rf_fail(
			error,
			recommendation->proposal->set_aside->len
				? "all the traffic looks like abuse, so there is none to fit a limit to (to fit it "
				  "even so, add --keep-outliers)"
				: "every caller is excused, so there is no traffic to fit a limit to (excuse fewer)");
	recommendation->incidents = rf_find_incidents(recommendation->proposal->set_aside);
	return rf_make_forecast(recommendation, facts, error) &&
	       (recommendation->protection = rf_protection_new(outcome, outcome->excuses, request->span, error)) &&
	       (recommendation->profiles = rf_profiles_new(recommendation, calendar->minutes, error)) &&
	       (!request->route_classes || rf_find_route_classes(recommendation, error));
}

static bool check_tunable(const rf_policy *policy, GError **error)
{
	return !policy->outbound->providers->len || rf_policy_has_limits(policy) ||
	       rf_fail_at(error, policy->file, 0,
			  "all its limits are providers', so there is none to report on (use simulate, check or "
			  "recommend)");
}

static bool check_readable(const rf_input *input, const struct rf_targets *targets, GError **error)
{
	if (2 * input->unreadable <= input->lines || rf_target_is_given(targets->unreadable))
		return true;
	const struct rf_flaw_total *most = input->source_totals->flaws;
	for (size_t flaw = 0; flaw < RF_FLAW_COUNT; flaw++)
		most = input->source_totals->flaws[flaw].lines > most->lines ? &input->source_totals->flaws[flaw]
									     : most;
	rf_fail_at(
		error, most->examples[0].source->name, most->examples[0].line,
		"%s of the %s are unreadable (%s), most of them %s like this one, so no limit can be fitted (describe "
		"them with --log-format, --regex or --field; if they are no requests, add --target unreadable=none)",
		rf_count_words(input->unreadable).text, rf_counted(input->lines, "line").text,
		rf_share_words(input->unreadable, input->lines).text,
		rf_flaw_words((enum rf_flaw)(most - input->source_totals->flaws)));
	if (error)
		(*error)->code = RF_ERROR_UNLOGGED;
	return false;
}

bool rf_check_fittable(const rf_input *input, const struct rf_targets *targets, GError **error)
{
	return rf_input_require_whole(input, "a limit", error) && check_readable(input, targets, error);
}

rf_recommendation *rf_recommend(rf_caller_facts *facts, const struct rf_recommend_request *request, GError **error)
{
	const rf_input *input = rf_caller_facts_input(facts);
	if (!check_tunable(request->policy, error) || !rf_check_fittable(input, &request->policy->targets, error))
		return NULL;
	GArray *days = g_array_new(false, false, sizeof(int64_t));
	struct calendar calendar = { .zone = input->zone, .span = request->span, .days = days };
	rf_tally_each(&rf_trace_summary(input->trace)->per_second, note_second, &calendar);
	g_autoptr(rf_recommendation) recommendation = g_new(rf_recommendation, 1);
	*recommendation = (rf_recommendation){
		.request = *request,
		.input = input,
		.days = days->len,
		.day_list = days,
		.traffic = calendar.traffic,
		.round_sizes_cache = rf_round_sizes_cache_new(request->horizon_us, input->zone,
							      request->policy->targets.utilization_p95),
	};
	if (!run_steps(recommendation, facts, &calendar, error))
		return NULL;
	rf_collect_findings(recommendation);
	rf_list_trust_reasons(recommendation);
	return g_steal_pointer(&recommendation);
}

void rf_recommendation_free(rf_recommendation *recommendation)
{
	if (!recommendation)
		return;
	g_clear_pointer(&recommendation->backtest, rf_backtest_free);
	g_clear_pointer(&recommendation->before_card, rf_scorecard_free);
	rf_proposal_free(recommendation->proposal);
	rf_profiles_free(recommendation->profiles);
	rf_route_classes_free(recommendation->route_classes);
	rf_findings_clear(&recommendation->findings);
	g_clear_pointer(&recommendation->trust, g_array_unref);
	g_clear_pointer(&recommendation->incidents, g_array_unref);
	rf_protection_free(recommendation->protection);
	rf_loads_free(recommendation->loads);
	g_clear_pointer(&recommendation->shared_quotas, g_array_unref);
	g_clear_pointer(&recommendation->equal_costs, g_hash_table_unref);
	g_free(recommendation->kept);
	g_array_unref(recommendation->day_list);
	rf_round_sizes_cache_free(recommendation->round_sizes_cache);
	g_free(recommendation);
}
