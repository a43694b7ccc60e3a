/* Implements `ratefit audit`, which shows each caller's peaks, bursts and retries. */
#include "present/audit/audit.h"
#include "audit/costs.h"
#include "cli/call.h"
#include "cli/replay_options.h"

static const struct rf_option options[] = {
	{ "by", "ROLE", "break the traffic down by host, route, tier, method, status or another role" },
	{ "burst-threshold", "N", "a second with more than N of a caller's requests is a burst (default 10)" },
	{ "policy", "FILE", "audit this policy's costs, and read the logs by its input settings" },
	{ NULL },
};

static bool read_role(const rf_call *call, const char *role, rf_fields *fields, GError **error)
{
	if (!rf_breakdown_fields(role, fields, error))
		return rf_blame_option("by", error);
	return !call->step || *fields != RF_WITH(PATH) ||
	       rf_fail(error, "--by: shards do not share their paths (use --by route)");
}

static enum rf_exit run(rf_call *call, GError **error)
{
	int64_t burst_threshold = RF_DEFAULT_BURST_THRESHOLD;
	if (!rf_call_count(call, "burst-threshold", 1, INT32_MAX, &burst_threshold, error))
		return RF_EXIT_ERROR;
	const char *by_role = rf_call_value(call, "by");
	rf_fields by_fields = 0;
	if (by_role && !read_role(call, by_role, &by_fields, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	if (!policy)
		return RF_EXIT_ERROR;
	const struct rf_input_request *request = rf_call_input_request(
		call, policy->input, RF_AUDIT_FIELDS | rf_cost_audit_fields(policy) | by_fields, error);
	rf_input *input = request ? rf_call_open(call, request, error) : NULL;
	g_autoptr(rf_audit) audit = input ? rf_audit_run(input, burst_threshold, error) : NULL;
	if (!audit || !rf_audit_break_down(audit, by_role, error))
		return RF_EXIT_ERROR;
	enum rf_field pooled_by =
		by_role && rf_field_is_named(audit->breakdown->field) && audit->breakdown->field != RF_FIELD_CALLER
			? audit->breakdown->field
			: RF_FIELD_MODEL;
	if (!(audit->costs = rf_cost_audit_run(input, policy, request->settings, pooled_by, error)))
		return RF_EXIT_ERROR;
	g_autoptr(rf_node) result = rf_describe_audit(audit);
	return rf_call_print(call, result, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_audit = {
	.name = "audit",
	.operands = "INPUT...",
	.summary = "show who calls, and how hard",
	.description = "Lists the busiest and the burstiest callers with their peaks, the busiest moments, the most "
		       "tokens or dollars in a minute, and how callers "
		       "react to the refusals in the log. --json and --csv give every figure for every caller.",
	.examples = (const char *const[]){ "ratefit audit access.log", "ratefit audit /var/log/nginx --top 30",
					   "ratefit audit access.log --by route",
					   "ratefit audit access.log --csv -o callers.csv", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
