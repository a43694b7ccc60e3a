/* Reads and checks the flags that say how limits are fitted, into a struct rf_recommend_request. */
#include "cli/fit_options.h"

#define MOST_FORECAST_DAYS 366

const struct rf_option rf_fit_options[] = {
	{ "tiers", "N", "the most tiers to propose where none are given (default: 3)" },
	{ "cover", "SHARE", "the share of callers that the default tier must serve (default: 99%)" },
	{ "margin", "X", "multiply the fitted rate and burst by this (default: 1.5)" },
	{ "horizon", "DURATION", "the time in which allowance is counted (default: 1min)" },
	{ "algorithm", "NAME", "fit this algorithm, and not a token bucket" },
	{ "gateway", "NAME", "fit this gateway's own limiter, in numbers that it can express" },
	{ "floor", "SPEC", "a limit already promised: recommend nothing tighter", .repeats = true },
	{ "tier-order", "LIST", "the given tiers, lowest first; none gets less than the one before" },
	{ "quota", "X", "a daily quota is this many times a busy caller's day (default: 30), or none" },
	{ "keep-outliers", NULL, "set nothing aside: fit the limits to storms, scrapers and one-day outliers too" },
	{ "keep", "NAME", "never set this caller aside; with providers or teams, leave this setting or team as it is",
	  .repeats = true },
	{ "forecast", "DAYS", "how far ahead to forecast the callers that will fail (default: 7)" },
	{ NULL },
};

static bool read_numbers(const rf_call *call, struct rf_recommend_request *request, GError **error)
{
	int64_t tiers = request->most_tiers;
	if (!rf_call_count(call, "tiers", 1, RF_MOST_PROPOSED_TIERS, &tiers, error) ||
	    !rf_call_share(call, "cover", &request->cover, error) ||
	    !rf_call_factor(call, "margin", &request->margin, error) ||
	    !rf_call_duration(call, "horizon", &request->horizon_us, error))
		return false;
	request->most_tiers = (int)tiers;
	if (!request->cover.parts)
		return rf_fail(error, "--cover: the default tier must serve some callers (give a share above 0%%)");
	if (request->margin.parts < request->margin.whole || request->margin.parts / request->margin.whole > 1000)
		return rf_fail(error, "--margin: '%s' is not from 1 to 1000 (1.5 adds half; 1 adds nothing)",
			       rf_call_value(call, "margin"));
	if (request->horizon_us < RF_SECOND_US || request->horizon_us > RF_DAY_US)
		return rf_fail(error, "--horizon: '%s' is not from a second to a day (try 10s or 1min)",
			       rf_call_value(call, "horizon"));
	return true;
}

static bool read_quota(const rf_call *call, struct rf_recommend_request *request, GError **error)
{
	request->wants_quotas = rf_call_has(call, "quota");
	if (g_strcmp0(rf_call_value(call, "quota"), "none") == 0) {
		request->quota_factor = (struct rf_share){ 0, 0 };
		return true;
	}
	if (!rf_call_factor(call, "quota", &request->quota_factor, error))
		return false;
	struct rf_share factor = request->quota_factor;
	return (factor.parts >= 2 * factor.whole && factor.parts / factor.whole <= 1000) ||
	       rf_fail(error,
		       "--quota: '%s' is not from 2 to 1000 (it multiplies a busy caller's day; try 8, 30 or none)",
		       rf_call_value(call, "quota"));
}

static bool read_limiter(const rf_call *call, struct rf_recommend_request *request, GError **error)
{
	const char *algorithm = rf_call_value(call, "algorithm"), *gateway = rf_call_value(call, "gateway");
	if (algorithm && gateway)
		return rf_fail(error, "--algorithm and --gateway both choose the limiter (give one of them)");
	if (algorithm && !(request->algorithm = rf_algorithm_find(algorithm, error)))
		return rf_blame_option("algorithm", error);
	if (gateway && !(request->gateway = rf_gateway_find(gateway, RF_GATEWAY_FIT, error)))
		return rf_blame_option("gateway", error);
	return true;
}

static bool read_floors(const rf_call *call, GPtrArray *floors, GError **error)
{
	for (const struct rf_given *given = rf_call_given(call); given->name; given++) {
		if (strcmp(given->name, "floor") != 0)
			continue;
		rf_limit *floor = rf_limit_parse(given->value, error);
		if (!floor)
			return rf_blame_option("floor", error);
		g_ptr_array_add(floors, floor);
	}
	return true;
}

bool rf_call_fit_flags(const rf_call *call, const rf_policy *policy, rf_fit_flags *flags, GError **error)
{
	struct rf_recommend_request *request = &flags->request;
	*request = rf_recommend_defaults(policy);
	request->floors = flags->floors = rf_limits_new();
	if (rf_call_has(call, "tier-order"))
		flags->tier_order = g_strsplit(rf_call_value(call, "tier-order"), ",", -1);
	request->tier_order = (const char *const *)flags->tier_order;
	request->keeps_outliers = rf_call_has(call, "keep-outliers");
	request->kept = flags->kept = g_ptr_array_new();
	for (const struct rf_given *given = rf_call_given(call); given->name; given++)
		if (g_str_equal(given->name, "keep"))
			g_ptr_array_add(flags->kept, (void *)given->value);
	return read_numbers(call, request, error) && read_quota(call, request, error) &&
	       rf_call_count(call, "forecast", 1, MOST_FORECAST_DAYS, &request->forecast_days, error) &&
	       read_limiter(call, request, error) && read_floors(call, flags->floors, error);
}

void rf_fit_flags_clear(rf_fit_flags *flags)
{
	g_clear_pointer(&flags->floors, g_ptr_array_unref);
	g_clear_pointer(&flags->kept, g_ptr_array_unref);
	g_strfreev(flags->tier_order);
}

struct rf_input_request *rf_call_fit_input(rf_call *call, rf_policy *policy, rf_fields fields, GError **error)
{
	struct rf_input_request *request = rf_call_input_request(call, policy->input, fields, error);
	if (request) {
		rf_log_settings_free(policy->input);
		policy->input = rf_log_settings_new();
		rf_log_settings_fill(policy->input, request->settings);
	}
	return request;
}
