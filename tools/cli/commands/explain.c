/* The `explain` command shows what a policy really allows, and the pitfalls of its limits, without reading a log. */
#include "present/explain/explain.h"
#include "cli/replay_options.h"
#include "policy/sections/deployment.h"

static const struct rf_option options[] = {
	{ "policy", "FILE", "the policy to explain" },
	{ "limit", "SPEC", "one limit in place of a policy" },
	{ "replicas", "LIST", "numbers of gateways that each count for themselves (default: the policy's deployment)" },
	{ NULL },
};

static bool read_replicas(const rf_call *call, GArray *replicas, GError **error)
{
	g_auto(GStrv) words = g_strsplit(rf_call_has(call, "replicas") ? rf_call_value(call, "replicas") : "", ",", -1);

	for (char **word = words; *word; word++) {
		int64_t count = 0;
		if (!g_ascii_string_to_signed(g_strstrip(*word), 10, 1, RF_MOST_REPLICAS, &count, NULL))
			return rf_fail(error, "--replicas: '%s' is no number from 1 to %d (try 1,3)", *word,
				       RF_MOST_REPLICAS);
		g_array_append_val(replicas, count);
	}
	return true;
}

static enum rf_exit run(rf_call *call, GError **error)
{
	const char *path = rf_call_value(call, "policy"), *spec = rf_call_value(call, "limit");
	g_autoptr(GArray) replicas = g_array_new(false, false, sizeof(int64_t));

	if (!path == !spec || rf_call_operands(call)[0]) {
		rf_fail(error, "explain takes one policy or one limit, and no log (try: ratefit explain --policy "
			       "limits.yaml)");
		return RF_EXIT_ERROR;
	}
	g_autoptr(rf_policy) policy =
		path ? rf_call_policy(call, path, error) : rf_call_limit_policy(call, spec, error);
	if (!policy || !read_replicas(call, replicas, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_explanation) explanation = rf_explain(policy, replicas);
	g_autoptr(rf_node) result = rf_describe_explanation(explanation);
	return rf_call_print(call, result, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_explain = {
	.name = "explain",
	.operands = "--policy FILE",
	.summary = "show what a policy really allows, and its traps",
	.description =
		"Gives the most that one caller can get through in a second, a minute and a day, by tier, route and "
		"number of replicas, and flags limits that do not do what their numbers suggest. It needs no log.",
	.examples = (const char *const[]){ "ratefit explain --policy limits.yaml --replicas 1,3",
					   "ratefit explain --limit 'nginx rate=10/min'", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.prints_result = true,
	.run = run,
};
