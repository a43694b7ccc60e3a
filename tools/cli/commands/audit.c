/* Implements `ratefit audit`, which shows each caller's peaks, bursts and retries. */
#include "present/audit/audit.h"
#include "cli/replay_options.h"

static const struct rf_option options[] = {
	{ "burst-threshold", "N", "a second with more than N of a caller's requests is a burst (default 10)" },
	{ "policy", "FILE", "read the logs by this policy's input settings" },
	{ NULL },
};

static enum rf_exit run(rf_call *call, GError **error)
{
	int64_t burst_threshold = RF_DEFAULT_BURST_THRESHOLD;
	if (!rf_call_count(call, "burst-threshold", 1, INT32_MAX, &burst_threshold, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	if (!policy)
		return RF_EXIT_ERROR;
	rf_input *input = rf_call_read(call, policy->input, RF_AUDIT_FIELDS, error);
	g_autoptr(rf_audit) audit = input ? rf_audit_run(input, burst_threshold, error) : NULL;
	if (!audit)
		return RF_EXIT_ERROR;
	g_autoptr(rf_node) result = rf_describe_audit(audit);
	return rf_call_print(call, result, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_audit = {
	.name = "audit",
	.operands = "INPUT...",
	.summary = "show who calls, and how hard",
	.description =
		"Lists the busiest and the burstiest callers with their peaks, the busiest moments, and how callers "
		"react to the refusals in the log. --json and --csv give every figure for every caller.",
	.examples = (const char *const[]){ "ratefit audit access.log", "ratefit audit /var/log/nginx --top 30",
					   "ratefit audit access.log --csv -o callers.csv", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
