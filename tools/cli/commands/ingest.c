/* Implements `ratefit ingest`, which adds the requests of logs to a store. */
#include "cli/command.h"
#include "cli/replay_options.h"
#include "present/input/store.h"
#include "store/store.h"

static const struct rf_option options[] = {
	{ "db", "FILE", "the store; it is made if there is none" },
	{ "policy", "FILE", "read the logs by this policy's input settings" },
	{ "wait", "DURATION", "wait this long for another program that is using the store (default: 1min)" },
	{ NULL },
};

static bool ingest(rf_call *call, GError **error)
{
	struct rf_store_change change = { rf_call_value(call, "db"), RF_STORE_WAIT_US };
	if (!change.path || !rf_call_operands(call)[0])
		return rf_fail(error, "ingest needs logs and a store (try: ratefit ingest access.log --db traffic.db)");
	if (rf_call_has(call, "since") || rf_call_has(call, "until"))
		return rf_fail(error,
			       "ingest takes each log whole, so that it can tell later what is new (give --since "
			       "and --until when you read the store, or drop old requests with `ratefit prune`)");
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	if (!policy)
		return false;
	const struct rf_input_request *request = rf_call_input_request(call, policy->input, RF_ALL_FIELDS, error);
	if (!request || !rf_call_duration(call, "wait", &change.wait_us, error))
		return false;

	if (rf_call_has(call, "where") || rf_call_has(call, "exclude"))
		rf_call_warn(call, "ingest keeps every request (give --where and --exclude when you read the store)");

	g_autoptr(rf_store_report) report = rf_input_ingest(request, change, error);
	g_autoptr(rf_node) result = report ? rf_describe_ingest(report, rf_call_has(call, "quiet")) : NULL;
	if (!result || !rf_call_print(call, result, error))
		return false;
	if (!rf_call_has(call, "quiet"))
		rf_call_warn_of(call, report->input);
	return true;
}

static enum rf_exit run(rf_call *call, GError **error)
{
	return ingest(call, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_ingest = {
	.name = "ingest",
	.operands = "INPUT... --db FILE",
	.summary = "keep logs' requests in a store, which outlives log rotation",
	.description =
		"Adds the requests of logs to one SQLite file, which every command then takes as its INPUT. Logs "
		"are known by their content: one that was ingested before adds only the lines that it has gained, "
		"even if it has since been renamed or compressed. Requests that the store holds already, as in exports "
		"that overlap, are left out. So it is safe to run on the whole log folder as often as you like. With "
		"other input options, a known log is read anew.",
	.examples = (const char *const[]){ "ratefit ingest access.log --db traffic.db", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
