/* Implements `ratefit check`, which judges a policy by its targets and gives the verdict as its exit code. */
#include "present/check/check.h"
#include "cli/metrics_file.h"
#include "cli/replay_options.h"

#include <errno.h>

static const struct rf_option options[] = {
	{ "policy", "FILE", "the plan to review" },
	{ "baseline", "FILE", "the policy in force: review only what changes, and whom that hurts" },
	{ "fail-on", "WHAT",
	  "exit 1 for 'any' missed target (the default), or only for what is 'new' or worse than the baseline" },
	{ "verbose", NULL, "with --baseline, add every target, who else is hit, what the plan stops and its risks" },
	{ "notify", "FILE",
	  "also write a CSV of the customers who are hurt, with the evidence and what would avoid it" },
	{ "steps", "N", "plan a step-down from the baseline, and say who is first hit at each of N steps" },
	{ "write-steps", "FOLDER", "save the steps' policies as step-1.yaml, step-2.yaml and so on" },
	{ "month", "YYYY-MM", "review on this calendar month, or on the 'last' one" },
	{ "junit", "FILE", "also write the targets to FILE as JUnit XML, one test for each" },
	{ "prometheus", "FILE", "also write metrics to FILE, for node_exporter's textfile collector" },
	{ NULL },
};

static void write_notices(const rf_call *call, FILE *file, const rf_check_result *check)
{
	g_autoptr(rf_node) notices =
		rf_describe_check_notices(check, rf_call_directory(call), rf_call_render_options(call, true).secrets);
	rf_write_csv(file, notices, &(struct rf_render_options){ .top = RF_TOP_DEFAULT });
}

static char *step_path(const char *folder, guint number, guint count)
{
	g_autofree char *name = g_strdup_printf("step-%0*u.yaml", count < 10 ? 1 : 2, number);
	return g_build_filename(folder, name, NULL);
}

static bool write_steps(rf_call *call, const GArray *steps, GError **error)
{
	const char *folder = rf_call_value(call, "write-steps");
	if (!folder)
		return true;
	if (g_mkdir_with_parents(folder, 0777) != 0)
		return rf_fail(error, "--write-steps: cannot make the folder %s: %s", folder, g_strerror(errno));
	bool has_keys = false;
	for (guint i = 0; i < steps->len; i++) {
		g_autofree char *path = step_path(folder, i + 1, steps->len);
		FILE *file = rf_call_create(call, path, error);
		if (!file)
			return false;
		has_keys |= rf_call_put_policy(call, g_array_index(steps, struct rf_policy_step, i).policy, file);
	}
	g_autofree char *next_path = step_path(folder, steps->len + 1, steps->len);
	if (g_file_test(next_path, G_FILE_TEST_EXISTS))
		rf_call_warn(call, "%s is not one of these steps (remove it, and any after it).", next_path);
	if (has_keys)
		rf_call_warn(call, "the steps in %s name callers by their API keys (keep them secret).", folder);
	return true;
}

static const char *zone_name(const rf_policy *policy)
{
	const char *name = rf_log_settings_get(policy->input, "timezone")[0];
	return name ? name : "UTC";
}

/* Both policies are replayed in one time zone, which would hide that a calendar window moves. */
static bool check_zones(const rf_call *call, const struct rf_check_request *request, GError **error)
{
	const rf_policy *baseline = request->baseline;
	if (!baseline || rf_call_has(call, "timezone") || g_str_equal(zone_name(baseline), zone_name(request->policy)))
		return true;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(baseline);
	for (guint i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		if (limit->rule.align == RF_ALIGN_CALENDAR)
			return rf_fail(error,
				       "%s:%" G_GINT64_FORMAT
				       ": this window follows the calendar of %s, but the plan's "
				       "time zone is %s (check each policy alone, or choose one with --timezone)",
				       baseline->file, limit->line, zone_name(baseline), zone_name(request->policy));
	}
	return true;
}

static bool read_comparison(const rf_call *call, struct rf_check_request *request, GError **error)
{
	const char *fail_on = rf_call_value(call, "fail-on");
	request->only_regressions_fail = g_strcmp0(fail_on, "new") == 0;
	if (fail_on && !request->only_regressions_fail && !g_str_equal(fail_on, "any"))
		return rf_fail(error, "--fail-on: '%s' is unknown (use any or new)", fail_on);
	if (!rf_call_count(call, "steps", 1, RF_MOST_STEPS, &request->step_count, error))
		return false;
	if (rf_call_has(call, "write-steps") && !request->step_count)
		return rf_fail(error, "--write-steps needs the number of steps (add --steps N)");
	if (!request->baseline && (request->only_regressions_fail || request->step_count))
		return rf_fail(error, "%s needs the policy in force (add --baseline FILE)",
			       request->step_count ? "--steps" : "--fail-on new");
	return check_zones(call, request, error);
}

static enum rf_exit check_and_print(rf_call *call, const struct rf_check_request *request, GError **error)
{
	const char *junit_path = rf_call_value(call, "junit");
	FILE *junit = junit_path ? rf_call_create(call, junit_path, error) : NULL;
	if ((junit_path && !junit) || !rf_check_request_validate(request, error))
		return RF_EXIT_ERROR;
	FILE *notices = request->notifies ? rf_call_create(call, rf_call_value(call, "notify"), error) : NULL;
	if (request->notifies && !notices)
		return RF_EXIT_ERROR;
	for (const char *const *name = request->baseline ? rf_log_settings_named_amounts(request->baseline->input)
							 : NULL;
	     name && *name; name++)
		if (!rf_log_settings_add_amount(request->policy->input, *name, error))
			return RF_EXIT_ERROR;
	rf_input *input = rf_call_read(call, request->policy->input, rf_check_fields(request), error);
	g_autoptr(rf_check_result) check = input ? rf_check_policy(input, request, error) : NULL;
	if (!check || !write_steps(call, check->steps, error))
		return RF_EXIT_ERROR;
	g_autoptr(rf_node) page = rf_describe_check(check, rf_call_has(call, "verbose"));
	struct rf_render_options junit_options = rf_call_render_options(call, true);
	g_autoptr(rf_node) tests = junit ? rf_describe_check_tests(check) : NULL;
	if (junit)
		rf_write_junit(junit, tests, &junit_options);
	if (notices)
		write_notices(call, notices, check);
	if (!rf_call_write_metrics(call, check->card, error) || !rf_call_print(call, page, error))
		return RF_EXIT_ERROR;
	return check->passed ? RF_EXIT_DONE : RF_EXIT_MISSED;
}

static enum rf_exit run(rf_call *call, GError **error)
{
	if (!rf_call_has(call, "policy")) {
		rf_fail(error,
			"check needs the plan to review (add --policy FILE; recommend --write-policy writes one)");
		return RF_EXIT_ERROR;
	}
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	if (!policy)
		return RF_EXIT_ERROR;
	const char *baseline_path = rf_call_value(call, "baseline");
	g_autoptr(rf_policy) baseline = baseline_path ? rf_call_policy(call, baseline_path, error) : NULL;
	if (baseline_path && !baseline)
		return RF_EXIT_ERROR;
	g_autoptr(GArray) scenario = rf_call_scenario(call, error);
	if (!scenario)
		return RF_EXIT_ERROR;
	struct rf_check_request request = { policy, baseline, *rf_scenario_at(scenario, 0),
					    rf_call_has(call, "notify") };
	request.listed_callers = MAX(rf_call_render_options(call, false).top, RF_CHECK_SHOWN_CALLERS + 1);
	return read_comparison(call, &request, error) ? check_and_print(call, &request, error) : RF_EXIT_ERROR;
}

const struct rf_command rf_command_check = {
	.name = "check",
	.operands = "INPUT... --policy FILE",
	.summary = "review a plan against its targets; exit 1 if one is missed",
	.description = "Replays the logs under a policy and judges every target, tier by tier. Says who is hit, what "
		       "the plan stops, what changes against the policy in force, and when the verdict depends on how "
		       "the log is read. Exits with 1 if a target is missed or cannot be measured, so it can gate a "
		       "pull request.",
	.examples =
		(const char *const[]){
			"ratefit check access.log --policy limits.yaml",
			"ratefit check traffic.db --policy new.yaml --baseline limits.yaml --fail-on new",
			"ratefit check traffic.db --policy new.yaml --baseline limits.yaml --steps 3 --notify hurt.csv",
			"ratefit check access.log --policy limits.yaml --growth 2 --junit check.xml", NULL },
	.options = (const struct rf_option *const[]){ options, rf_target_options, rf_demand_options,
						      rf_scenario_options, NULL },
	.reads_logs = true,
	.runs_in_ci = true,
	.prints_result = true,
	.run = run,
};
