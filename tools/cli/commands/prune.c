/* Implements `ratefit prune`, which drops a store's old requests. */
#include "cli/command.h"
#include "present/input/store.h"
#include "store/store.h"

static const struct rf_option options[] = {
	{ "before", "TIME", "drop the requests before TIME, which is in the past: 2026-11, 2026-11-03 or RFC 3339" },
	{ "db", "FILE", "the store, if it is not given as the operand" },
	{ "timezone", "ZONE", "the zone of --before, such as Europe/Paris (default: UTC)" },
	{ "wait", "DURATION", "wait this long for another program that is using the store (default: 1min)" },
	{ NULL },
};

static bool read_before(const rf_call *call, int64_t *before_us, GError **error)
{
	const char *zone_name = rf_call_value(call, "timezone");
	g_autoptr(rf_zone) zone = zone_name ? rf_zone_new(zone_name, error) : NULL;
	if (zone_name && !zone)
		return rf_blame_option("timezone", error);
	const char *before = rf_call_value(call, "before");
	if (!rf_parse_time(before, zone, before_us, error))
		return rf_blame_option("before", error);
	return *before_us <= g_get_real_time() ||
	       rf_fail(error,
		       "--before: %s is in the future, so every request would be dropped for good (check the date; to "
		       "start afresh, use a new store)",
		       before);
}

static bool prune(rf_call *call, GError **error)
{
	const char *const *operands = rf_call_operands(call);
	if (g_strv_length((char **)operands) + rf_call_has(call, "db") != 1 || !rf_call_has(call, "before"))
		return rf_fail(error,
			       "prune needs one store and a date (try: ratefit prune traffic.db --before 2026-06-01)");
	struct rf_store_change change = { operands[0] ? operands[0] : rf_call_value(call, "db"), RF_STORE_WAIT_US };
	int64_t before_us = 0;
	if (!read_before(call, &before_us, error) || !rf_call_duration(call, "wait", &change.wait_us, error))
		return false;
	g_autoptr(rf_store_report) report = rf_input_prune(change, before_us, error);
	g_autoptr(rf_node) result = report ? rf_describe_prune(report, before_us) : NULL;
	return result && rf_call_print(call, result, error);
}

static enum rf_exit run(rf_call *call, GError **error)
{
	return prune(call, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_prune = {
	.name = "prune",
	.operands = "FILE.db --before TIME",
	.summary = "drop a store's old requests",
	.description = "Drops the requests that arrived before a time, for good, and shrinks the file. The store still "
		       "knows the logs that they came from, so ingesting those again adds nothing. The summaries that "
		       "monthly reports saved are kept.",
	.examples = (const char *const[]){ "ratefit prune traffic.db --before 2026-06-01", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.prints_result = true,
	.run = run,
};
