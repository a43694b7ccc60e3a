/* Reads what a request costs in each unit that a fitted limit may count, and writes such a limit into a policy. */
#include "policy/costs.h"
#include "trace/amount.h"
#include "tune/calibrate/sample.h"

#define TOKENS_COST "tokens"

enum rf_field rf_logged_amount(const rf_trace *trace, const char *name)
{
	enum rf_field field = rf_trace_find_amount(trace, name);
	return field != RF_FIELD_COUNT && rf_trace_summary(trace)->fields & RF_FIELD_BIT(field) ? field
												: RF_FIELD_COUNT;
}

static bool sums_tokens(const struct rf_unit_columns *columns)
{
	return columns->input != RF_FIELD_COUNT && columns->output != RF_FIELD_COUNT;
}

struct rf_unit_columns rf_unit_columns_of(const rf_trace *trace)
{
	struct rf_unit_columns columns = { RF_UNIT_BIT(RF_UNIT_REQUESTS), rf_logged_amount(trace, RF_PROMPT_TOKENS),
					   rf_logged_amount(trace, RF_COMPLETION_TOKENS),
					   rf_logged_amount(trace, RF_TOTAL_TOKENS) };
	columns.units |= rf_trace_summary(trace)->fields & RF_WITH(COST) ? RF_UNIT_BIT(RF_UNIT_LOGGED) : 0;
	columns.units |= sums_tokens(&columns) || columns.total != RF_FIELD_COUNT ? RF_UNIT_BIT(RF_UNIT_TOKENS) : 0;
	columns.units |= columns.input != RF_FIELD_COUNT ? RF_UNIT_BIT(RF_UNIT_INPUT) : 0;
	columns.units |= columns.output != RF_FIELD_COUNT ? RF_UNIT_BIT(RF_UNIT_OUTPUT) : 0;
	return columns;
}

int64_t rf_whole_amount(const struct rf_block *block, enum rf_field field, size_t row)
{
	return field == RF_FIELD_COUNT ? 0 : (int64_t)(rf_amount_at(block, field, row) / RF_AMOUNT_ONE);
}

struct rf_sampled_request rf_sampled_request_at(const struct rf_unit_columns *columns, const struct rf_block *block,
						size_t row)
{
	int64_t logged = block->cost ? block->cost[row] : RF_ABSENT;
	int64_t input = rf_whole_amount(block, columns->input, row),
		output = rf_whole_amount(block, columns->output, row);
	struct rf_sampled_request request = {
		.arrival_us = block->arrival_us[row],
		.duration_us = block->duration_us ? MAX(block->duration_us[row], 0) : 0,
		.refused = rf_logged_as_refused(block->logged[row]),
		.costs = {
			[RF_UNIT_REQUESTS] = 1,
			[RF_UNIT_LOGGED] = logged == RF_ABSENT ? 1 : MIN(logged, RF_MOST_COUNT),
			[RF_UNIT_TOKENS] = sums_tokens(columns) ? input + output : rf_whole_amount(block, columns->total, row),
			[RF_UNIT_INPUT] = input,
			[RF_UNIT_OUTPUT] = output,
		},
		.caller = rf_block_caller(block, row),
	};
	if (!rf_was_refused(block, row))
		return request;
	request.guessed |= logged <= 0 ? RF_UNIT_BIT(RF_UNIT_LOGGED) : 0;
	request.guessed |= input == 0 ? RF_UNIT_BIT(RF_UNIT_INPUT) : 0;
	request.guessed |= output == 0 ? RF_UNIT_BIT(RF_UNIT_OUTPUT) : 0;
	if (sums_tokens(columns) ? input == 0 || output == 0 : request.costs[RF_UNIT_TOKENS] == 0)
		request.guessed |= RF_UNIT_BIT(RF_UNIT_TOKENS);
	request.guessed &= columns->units;
	return request;
}

static const char *add_cost(enum rf_fit_unit unit, const struct rf_unit_columns *columns, rf_policy *policy)
{
	if (unit != RF_UNIT_TOKENS)
		return unit == RF_UNIT_INPUT ? RF_PROMPT_TOKENS : unit == RF_UNIT_OUTPUT ? RF_COMPLETION_TOKENS : NULL;
	if (!sums_tokens(columns))
		return RF_TOTAL_TOKENS;
	rf_cost *cost = rf_costs_add(policy->costs, TOKENS_COST);
	rf_cost_set_weight(cost, RF_PROMPT_TOKENS, (struct rf_fixed_point){ 1 });
	rf_cost_set_weight(cost, RF_COMPLETION_TOKENS, (struct rf_fixed_point){ 1 });
	return TOKENS_COST;
}

rf_limit *rf_scored_rule_add_to(const struct rf_scored_rule *scored, const struct rf_unit_columns *columns,
				rf_policy *policy)
{
	rf_limit *limit = rf_limit_new(scored->rule.algorithm);
	limit->rule = scored->rule;
	limit->cost_logged = scored->unit != RF_UNIT_REQUESTS;
	limit->cost_name = g_strdup(add_cost(scored->unit, columns, policy));
	limit->cost = limit->cost_name ? 0 : 1;
	limit->per = scored->sample->as_one_key ? g_strsplit("all", ",", 0) : NULL;
	g_ptr_array_add(policy->limits, limit);
	return limit;
}
