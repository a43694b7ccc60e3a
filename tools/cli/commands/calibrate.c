/* Implements `ratefit calibrate`, which compares a policy with the logged refusals, or infers the limit from them. */
#include "present/calibrate/calibrate.h"
#include "cli/replay_options.h"
#include "replay/setup/logged_fields.h"

static const struct rf_option options[] = {
	{ "policy", "FILE", "the policy that was in force; without it or --limit, the limit is inferred" },
	{ "limit", "SPEC", "the one limit that was in force, such as 'nginx rate=5/s burst=20 nodelay'" },
	{ "write-policy", "FILE", "save the inferred limit as a policy" },
	{ "limits-of", "WHO",
	  "whose limits are inferred: a provider's, or your gateway's (default: provider for a table with tokens or "
	  "with no callers)" },
	{ NULL },
};

/* Refusals in the log are what a calibration needs, and a short log does not make it wrong. */
static rf_input *without_irrelevant_warnings(rf_input *input)
{
	static const enum rf_warning_kind irrelevant[] = { RF_WARN_ALREADY_THROTTLED, RF_WARN_SHORT_LOG,
							   RF_WARN_FEW_DAYS };
	for (size_t i = 0; input && i < G_N_ELEMENTS(irrelevant); i++)
		rf_remove_warnings(input->warnings, irrelevant[i]);
	return input;
}

static enum rf_exit print(rf_call *call, const rf_calibration *calibration, const rf_policy *inferred, GError **error)
{
	g_autoptr(rf_node) page = rf_describe_calibration(calibration, inferred);
	return rf_call_print(call, page, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

static enum rf_exit compare(rf_call *call, const char *path, const char *spec, GError **error)
{
	g_autoptr(rf_policy) policy =
		path ? rf_call_policy(call, path, error) : rf_call_limit_policy(call, spec, error);
	if (!policy)
		return RF_EXIT_ERROR;
	rf_input *input =
		without_irrelevant_warnings(rf_call_read(call, policy->input, rf_calibrate_fields(policy), error));
	g_autoptr(rf_calibration) calibration = input ? rf_calibrate(input, policy, error) : NULL;
	return calibration ? print(call, calibration, NULL, error) : RF_EXIT_ERROR;
}

static rf_input *read_again(rf_call *call, struct rf_input_request *request, const rf_log_settings *better,
			    GError **error)
{
	g_autoptr(GArray) assumed = rf_warning_items_new();
	for (const char *const *field = rf_log_settings_get(better, "fields"); *field; field++)
		if (!g_strv_contains(rf_log_settings_get(request->settings, "fields"), *field))
			rf_add_warning_item(assumed, (struct rf_warning_item){ *field });
	request->settings = better;
	rf_input *input = without_irrelevant_warnings(rf_call_open(call, request, error));
	if (input)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_FIELDS_ASSUMED, .items = g_steal_pointer(&assumed) });
	return input;
}

static enum rf_exit infer(rf_call *call, const char *policy_path, GError **error)
{
	FILE *policy_file = policy_path ? rf_call_create(call, policy_path, error) : NULL;
	if (policy_path && !policy_file)
		return RF_EXIT_ERROR;
	struct rf_input_request *request = rf_call_input_request(call, NULL, rf_calibrate_fields(NULL), error);
	rf_input *input = request ? without_irrelevant_warnings(rf_call_open(call, request, error)) : NULL;
	if (!input)
		return RF_EXIT_ERROR;
	g_autoptr(rf_calibration) calibration = rf_calibrate_infer(input, error);
	g_autoptr(rf_log_settings) better = rf_calibrate_better_settings(input, request, calibration);
	if (better) {
		g_clear_error(error);
		g_clear_pointer(&calibration, rf_calibration_free);
		input = read_again(call, request, better, error);
		calibration = input ? rf_calibrate_infer(input, error) : NULL;
	}
	if (!calibration)
		return RF_EXIT_ERROR;
	g_autoptr(rf_policy) inferred = rf_policy_copy(calibration->inferred);
	const char *owner = rf_call_value(call, "limits-of");
	if ((owner ? g_str_equal(owner, "provider") : rf_logs_outbound_calls(input)) &&
	    !rf_give_limits_to_provider(inferred, input, error))
		return RF_EXIT_ERROR;
	inferred->comment = rf_inferred_policy_comment(calibration);
	rf_log_settings_fill(inferred->input, request->settings);
	rf_record_logged_fields(inferred, input, NULL);
	g_autofree char *text = rf_policy_text_with_details(inferred);
	if (policy_file)
		(void)fputs(text, policy_file);
	return print(call, calibration, inferred, error);
}

static enum rf_exit run(rf_call *call, GError **error)
{
	const char *path = rf_call_value(call, "policy"), *spec = rf_call_value(call, "limit");
	const char *written_path = rf_call_value(call, "write-policy");
	if ((path != NULL) + (spec != NULL) + (written_path != NULL) > 1) {
		rf_fail(error, "--policy, --limit and --write-policy exclude each other (give one)");
		return RF_EXIT_ERROR;
	}
	const char *owner = rf_call_value(call, "limits-of");
	if (owner && (path || spec || !(g_str_equal(owner, "provider") || g_str_equal(owner, "gateway")))) {
		rf_fail(error, "--limits-of is provider or gateway, and goes with neither --policy nor --limit");
		return RF_EXIT_ERROR;
	}
	return path || spec ? compare(call, path, spec, error) : infer(call, written_path, error);
}

const struct rf_command rf_command_calibrate = {
	.name = "calibrate",
	.operands = "INPUT... [--policy FILE]",
	.summary = "compare predicted refusals with the logged ones, or infer the limit in force",
	.description =
		"Replays the log under the policy that was in force, and compares each verdict with the logged "
		"one, dry-run verdicts too. Where they disagree, it tries what might explain that: coarse stamps, "
		"several replicas, another key, other numbers. With no policy, it finds the algorithm and the "
		"numbers that fit the logged refusals best.",
	.examples = (const char *const[]){ "ratefit calibrate access.log --policy now.yaml",
					   "ratefit calibrate access.log --limit 'nginx rate=5/s burst=20 nodelay'",
					   "ratefit calibrate outbound.csv --write-policy provider.yaml", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
