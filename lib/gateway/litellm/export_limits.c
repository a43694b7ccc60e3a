/* Fits a policy's limits to those that a key or a team of LiteLLM can have. */
#include "gateway/export/internal.h"
#include "gateway/litellm/exporter.h"
#include "replay/setup/logged_fields.h"
#include "trace/amount.h"

#include <inttypes.h>

#define LONGEST_REFILL_US (10 * RF_MINUTE_US) /* a bucket that refills more slowly is a quota */

static bool is_token_field(const char *field)
{
	return g_str_has_suffix(field, "_tokens") || g_str_equal(field, RF_PER_REQUEST);
}

static enum rf_litellm_unit unit_of_weights(const GArray *weights)
{
	enum { PRICE_DECIMALS = 3 }; /* a token's price is below a thousandth, and a share of a token is not */
	bool all_tokens = true;

	for (guint i = 0; i < weights->len; i++) {
		const struct rf_weight *weight = &g_array_index(weights, struct rf_weight, i);
		if (g_str_equal(weight->field, RF_RESPONSE_COST) || weight->factor.decimals > PRICE_DECIMALS)
			return RF_LITELLM_MONEY_UNIT;
		all_tokens &= is_token_field(weight->field);
	}
	return all_tokens ? RF_LITELLM_TOKENS_UNIT : RF_LITELLM_OTHER_UNIT;
}

/* The field that `cost: logged` reads, in lower case; "" if neither the logs nor the policy say. */
static const char *cost_field(const struct rf_export *export)
{
	rf_caller_facts *facts = export->request->facts;
	g_autofree char *logged = facts ? rf_logged_field(rf_caller_facts_input(facts), "cost") : NULL;
	const char *field = logged ? logged : rf_field_of_role(export->input, "cost");

	return rf_config_keep(export->config, g_ascii_strdown(field ? field : "", -1), g_free);
}

/* A field that is named only `cost` says nothing of its unit. */
static enum rf_litellm_unit unit_of_logged_cost(const struct rf_export *export)
{
	const char *field = cost_field(export);

	if (RF_ONE_OF(field, "", "cost") || strstr(field, "token"))
		return RF_LITELLM_TOKENS_UNIT;
	return RF_ONE_OF(field, RF_RESPONSE_COST, "spend") ? RF_LITELLM_MONEY_UNIT : RF_LITELLM_OTHER_UNIT;
}

bool rf_litellm_replays_tokens(const struct rf_export *export, const rf_limit *limit)
{
	rf_caller_facts *facts = export->request->facts;
	const rf_trace *trace = facts ? rf_caller_facts_input(facts)->trace : NULL;
	enum rf_field prompt = trace ? rf_trace_find_amount(trace, RF_PROMPT_TOKENS) : RF_FIELD_COUNT;

	return !trace || !limit->cost_logged ||
	       (prompt != RF_FIELD_COUNT && rf_trace_summary(trace)->fields & RF_FIELD_BIT(prompt));
}

enum rf_litellm_unit rf_litellm_unit_of(const struct rf_export *export, const rf_limit *limit)
{
	const char *name = limit->cost_name;
	const rf_cost *cost = rf_costs_find(export->policy->costs, name);

	if (rf_refuses_all(limit))
		return RF_LITELLM_REQUESTS_UNIT;
	if (!limit->cost_logged)
		return limit->cost == 1 && limit->route_costs->len == 0 ? RF_LITELLM_REQUESTS_UNIT
									: RF_LITELLM_OTHER_UNIT;
	if (limit->route_costs->len)
		return RF_LITELLM_OTHER_UNIT;
	if (!name)
		return unit_of_logged_cost(export);
	if (cost)
		return unit_of_weights(cost->weights->len || cost->routes->len == 0
					       ? cost->weights
					       : ((const rf_cost *)cost->routes->pdata[0])->weights);
	if (RF_ONE_OF(name, RF_RESPONSE_COST, "spend"))
		return RF_LITELLM_MONEY_UNIT;
	return is_token_field(name) ? RF_LITELLM_TOKENS_UNIT : RF_LITELLM_OTHER_UNIT;
}

int64_t rf_litellm_count_in_minute(const rf_limit *limit)
{
	const struct rf_rule *rule = &limit->rule;

	if (rf_refuses_all(limit))
		return 0;
	if (rf_rule_caps_concurrency(rule))
		return RF_ABSENT;
	bool is_quota = rf_rule_has_burst(rule) ? rule->rate.count && rf_refill_us(rule->rate, rf_rule_capacity(rule)) >
									      LONGEST_REFILL_US
						: rule->rate.period_us > RF_MINUTE_US;

	return is_quota ? RF_ABSENT
			: rf_ceil_div(rf_count_in(rule->rate, RF_MINUTE_US), rf_power_of_ten(rule->decimals));
}

const char *rf_litellm_budget_duration(rf_config *config, const struct rf_rule *rule)
{
	static const int64_t units_us[] = { RF_DAY_US, RF_HOUR_US, RF_MINUTE_US, RF_SECOND_US };

	if (rule->months == 1)
		return "1mo";
	for (size_t i = 0; i < G_N_ELEMENTS(units_us) && !rf_rule_caps_concurrency(rule); i++)
		if (rule->rate.period_us % units_us[i] == 0)
			return rf_config_printf(config, "%" PRId64 "%c", rule->rate.period_us / units_us[i], "dhms"[i]);
	return NULL;
}

const char *const *rf_litellm_models_of(const rf_route *route)
{
	const struct rf_match_term *term =
		route->terms && route->terms->len == 1 ? rf_match_term_at(route->terms, 0) : NULL;

	return term && g_str_equal(term->role, RF_LITELLM_MODEL_ROLE) && !route->paths && !route->regex &&
			       !route->methods
		       ? (const char *const *)term->values
		       : NULL;
}

bool rf_litellm_callers_are_teams(const struct rf_export *export)
{
	const char *given = export->request->keys ? export->request->keys[0] : NULL;
	const char *field = rf_field_of_role(export->input, "caller");

	field = field ? field : rf_fitted_caller_field(export);
	return given ? g_str_equal(given, "team") : field && strstr(field, "team");
}

/* The weight that a cost, or a field that stands for one, gives to a field. */
static struct rf_fixed_point weight_of(const rf_policy *policy, const char *name, const char *field)
{
	const rf_cost *cost = rf_costs_find(policy->costs, name);
	bool in_total = RF_ONE_OF(field, RF_PROMPT_TOKENS, RF_COMPLETION_TOKENS);

	for (guint i = 0; cost && i < cost->weights->len; i++) {
		const struct rf_weight *weight = &g_array_index(cost->weights, struct rf_weight, i);
		if (g_str_equal(weight->field, field) || (in_total && g_str_equal(weight->field, RF_TOTAL_TOKENS)))
			return weight->factor;
	}
	return (struct rf_fixed_point){ !cost && (g_str_equal(name, field) ||
						  (in_total && g_str_equal(name, RF_TOTAL_TOKENS))) };
}

/* The name of the limit's cost, or else the known amount that the logged cost comes nearest to. */
static const char *tokens_of(const struct rf_export *export, const rf_limit *limit)
{
	const char *field = cost_field(export);
	bool input = g_regex_match_simple("prompt|input|context", field, G_REGEX_RAW, 0),
	     output = g_regex_match_simple("completion|output|generated", field, G_REGEX_RAW, 0);

	if (limit->cost_name)
		return limit->cost_name;
	return input == output ? RF_TOTAL_TOKENS : input ? RF_PROMPT_TOKENS : RF_COMPLETION_TOKENS;
}

static enum rf_litellm_tokens type_of(const rf_policy *policy, const char *name)
{
	bool input = weight_of(policy, name, RF_PROMPT_TOKENS).digits,
	     output = weight_of(policy, name, RF_COMPLETION_TOKENS).digits;

	return input == output ? RF_LITELLM_TOTAL : input ? RF_LITELLM_INPUT : RF_LITELLM_OUTPUT;
}

/* LiteLLM has one setting for all keys and teams, so the first limit on tokens decides. */
enum rf_litellm_tokens rf_litellm_token_type(const struct rf_export *export)
{
	for (size_t i = 0; i < export->limits->len; i++) {
		const rf_limit *written = ((const struct rf_exported_limit *)export->limits->pdata[i])->written;
		if (rf_litellm_unit_of(export, written) == RF_LITELLM_TOKENS_UNIT)
			return type_of(export->policy, tokens_of(export, written));
	}
	return RF_LITELLM_TOTAL;
}

static bool has_weight(const rf_policy *policy, const char *name, const char *field, int64_t factor)
{
	struct rf_fixed_point weight = weight_of(policy, name, field);

	return weight.digits == factor && weight.decimals == 0;
}

static const char *adjust_tokens(struct rf_export *export, struct rf_exported_limit *exported)
{
	static const char *const sums[] = { "prompt_tokens + completion_tokens - cached_tokens",
					    "prompt_tokens - cached_tokens", "completion_tokens" };
	const rf_policy *policy = export->policy;
	const rf_limit *written = exported->written;
	const char *name = tokens_of(export, written);
	enum rf_litellm_tokens type = rf_litellm_token_type(export);
	int64_t input = type != RF_LITELLM_OUTPUT;

	if (type_of(policy, name) != type)
		return "counts one kind of tokens for all keys and teams";
	if (!has_weight(policy, name, RF_PROMPT_TOKENS, input) || !has_weight(policy, name, RF_CACHED_TOKENS, -input) ||
	    !has_weight(policy, name, RF_COMPLETION_TOKENS, type != RF_LITELLM_INPUT) ||
	    rf_cost_differs_by_route(policy->costs, name))
		rf_export_note(export, NULL, "in place of the %s%s, LiteLLM charges %s as calls end",
			       written->cost_name ? "cost " : "logged cost", written->cost_name ? name : "",
			       sums[type]);
	return NULL;
}

static bool is_in_utc(const struct rf_export *export)
{
	const char *zone = rf_log_settings_get(export->input, "timezone")[0];

	return !zone || g_ascii_strcasecmp(zone, "UTC") == 0;
}

/* LiteLLM knows a zone only by its name, and has one for all budgets. */
const char *rf_litellm_budget_zone(const struct rf_export *export)
{
	const char *zone = rf_log_settings_get(export->input, "timezone")[0];

	for (size_t i = 0; zone && strchr(zone, '/') && i < export->limits->len; i++) {
		const rf_limit *written = ((const struct rf_exported_limit *)export->limits->pdata[i])->written;
		if (written->rule.align == RF_ALIGN_CALENDAR &&
		    rf_litellm_unit_of(export, written) == RF_LITELLM_MONEY_UNIT)
			return zone;
	}
	return NULL;
}

static const char *adjust_budget(struct rf_export *export, struct rf_exported_limit *exported)
{
	struct rf_rule window = exported->wanted;
	int64_t period_us = window.rate.period_us;
	bool is_week = period_us == 7 * RF_DAY_US;

	if (!rf_litellm_budget_duration(export->config, &window) || window.months > 1)
		return "has no budget over such a time";
	window.months = period_us == 30 * RF_DAY_US;
	if (window.align == RF_ALIGN_CALENDAR && !is_in_utc(export) && !rf_litellm_budget_zone(export))
		rf_export_note(export, NULL,
			       "budgets reset by the clock of UTC (name the time zone, such as Europe/Paris)");
	if (is_week || window.months || RF_DAY_US % period_us == 0)
		window.align = is_week || rf_litellm_budget_zone(export) ||
					       (window.align == RF_ALIGN_CALENDAR && is_in_utc(export))
				       ? RF_ALIGN_CALENDAR
				       : RF_ALIGN_EPOCH;
	else
		window.align = RF_ALIGN_FIRST_USE;
	rf_litellm_limit_budget(exported->limit, &window);
	if (exported->limit->cost_name && rf_costs_find(export->policy->costs, exported->limit->cost_name))
		rf_export_note(export, NULL,
			       "LiteLLM charges budgets as calls end, by a deployment's prices or else its own table, "
			       "which a replay takes to be the cost %s",
			       exported->limit->cost_name);
	return NULL;
}

static const char *check_scope(struct rf_export *export, struct rf_exported_limit *exported, bool *is_team)
{
	rf_limit *limit = exported->limit;
	bool callers_are_teams = rf_litellm_callers_are_teams(export), per_org = rf_limit_is_per(limit, "org");
	int route = limit->routes ? rf_policy_route_index(export->policy, limit->routes[0]) : -1;
	const char *const *models = route >= 0 ? rf_litellm_models_of(export->policy->routes->pdata[route]) : NULL;

	*is_team = per_org || callers_are_teams;
	if (!rf_limit_is_per(limit, "caller") && (!per_org || callers_are_teams))
		return "counts only per key and per team";
	if (limit->routes && (limit->routes[1] || !models || models[1] || strchr(models[0], '*')))
		return "can limit a key or a team on all models, or on one by its name";
	if (limit->except)
		rf_export_note(export, exported, "it applies to the routes under `except` too");
	g_clear_pointer(&limit->except, g_strfreev);
	if (per_org)
		limit->missing = RF_MISSING_UNLIMITED;
	return NULL;
}

/* Returns NULL, or the reason why the limit must be left out. */
static const char *adjust_limit(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_limit *limit = exported->limit;
	enum rf_litellm_unit unit = rf_litellm_unit_of(export, limit);
	bool is_team = false, in_flight = rf_rule_caps_concurrency(&limit->rule) && !rf_refuses_all(limit);
	const char *lacks = check_scope(export, exported, &is_team);

	if (lacks || unit == RF_LITELLM_OTHER_UNIT)
		return lacks ? lacks : RF_LITELLM_NO_SUCH_COST;
	if (limit->rule.ban_us)
		rf_export_note(export, exported, "the ban is left out");
	if (limit->reserve_name || limit->reserve.digits > 1)
		rf_export_note(export, exported,
			       "its reserve is left out: LiteLLM admits a call while anything is left");
	limit->rule.ban_us = 0;
	limit->stage = 1;
	if (in_flight) {
		limit->rule.algorithm = &rf_concurrency;
		limit->status = 0;
		limit->retry_after_us = RF_MINUTE_US;
		return is_team || limit->routes || unit != RF_LITELLM_REQUESTS_UNIT
			       ? "caps only all the requests in flight of a key"
			       : NULL;
	}
	if (unit == RF_LITELLM_MONEY_UNIT)
		return limit->routes ? "is exported without budgets for one model" : adjust_budget(export, exported);
	int64_t count = rf_litellm_count_in_minute(limit);
	if (count == RF_ABSENT)
		return "counts requests and tokens only by the minute (make a longer quota a budget of money)";
	lacks = unit == RF_LITELLM_TOKENS_UNIT ? adjust_tokens(export, exported) : NULL;
	rf_litellm_limit_minute(limit, count, unit == RF_LITELLM_TOKENS_UNIT);
	if (!rf_litellm_replays_tokens(export, exported->written)) {
		g_free(limit->cost_name);
		limit->cost_name = g_strdup(exported->written->cost_name);
	}
	return lacks;
}

static bool is_budget(const rf_limit *limit)
{
	return limit->status == RF_LITELLM_OVER_BUDGET;
}

static bool is_on_same_model(const rf_policy *policy, const rf_limit *a, const rf_limit *b)
{
	if (!a->routes || !b->routes)
		return a->routes == b->routes;
	return g_str_equal(rf_litellm_models_of(policy->routes->pdata[rf_policy_route_index(policy, a->routes[0])])[0],
			   rf_litellm_models_of(policy->routes->pdata[rf_policy_route_index(policy, b->routes[0])])[0]);
}

/* Whether both would be the same field of a key or a team. */
static bool share_a_field(const rf_policy *policy, const rf_limit *a, const rf_limit *b)
{
	return rf_limit_is_per(a, "org") == rf_limit_is_per(b, "org") && is_budget(a) == is_budget(b) &&
	       a->cost_logged == b->cost_logged && is_on_same_model(policy, a, b) &&
	       rf_rule_caps_concurrency(&a->rule) == rf_rule_caps_concurrency(&b->rule);
}

static bool is_lower(const rf_limit *a, const rf_limit *b)
{
	if (is_budget(a))
		return a->rule.rate.period_us == b->rule.rate.period_us &&
		       (rf_int128)a->rule.rate.count * rf_power_of_ten(b->rule.decimals) <
			       (rf_int128)b->rule.rate.count * rf_power_of_ten(a->rule.decimals);
	return rf_rule_caps_concurrency(&a->rule) ? a->rule.max < b->rule.max
						  : rf_litellm_count_in_minute(a) < rf_litellm_count_in_minute(b);
}

static void give_way(struct rf_export *export, struct rf_caller_group *group, struct rf_exported_limit *exported,
		     const struct rf_exported_limit *kept)
{
	const struct rf_rule *rule = &kept->limit->rule;

	rf_export_note(export, exported, "it is left out where %s holds (%s), since a key or a team has one %s",
		       kept->written->name ? kept->written->name : "another",
		       rf_rule_caps_concurrency(rule) ? rf_count_words(rule->max).text
		       : rf_refuses_all(kept->limit)  ? "0"
						      : rf_rule_rate_spec(rule).text,
		       is_budget(kept->limit) ? "budget" : "such limit");
	g_ptr_array_remove(group->limits, exported);
	g_ptr_array_remove(exported->groups, group);
	if (exported->groups->len == 0)
		g_ptr_array_remove(export->limits, exported);
}

/* Of limits that would be one field, the lowest stays; of budgets over different times, the first. */
static void keep_one_of_each(struct rf_export *export, struct rf_caller_group *group)
{
	const GPtrArray *limits = rf_export_snapshot(export, group->limits);

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i], *kept = NULL;

		for (size_t o = 0; o < limits->len; o++) {
			struct rf_exported_limit *other = limits->pdata[o];
			if (share_a_field(export->policy, exported->limit, other->limit) &&
			    (!kept || is_lower(other->limit, kept->limit)))
				kept = other;
		}
		if (kept && kept != exported)
			give_way(export, group, exported, kept);
	}
}

void rf_litellm_adjust_limits(struct rf_export *export)
{
	const GPtrArray *limits = rf_export_snapshot(export, export->limits);

	export->routes = export->policy->routes;
	for (size_t i = 0; i < limits->len; i++) {
		const char *lacks = adjust_limit(export, limits->pdata[i]);
		if (lacks)
			rf_export_leave_out(export, limits->pdata[i], lacks);
	}
	for (size_t i = 0; i < export->groups->len; i++)
		keep_one_of_each(export, export->groups->pdata[i]);
}
