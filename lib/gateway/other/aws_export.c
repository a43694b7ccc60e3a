/*
 * Exports a policy as Terraform for AWS API Gateway: a usage plan for each caller group, with one throttle and one
 * quota, and the API's responses for both.
 */
#include "gateway/export/exporter.h"

#include <inttypes.h>

/* The period of a quota; NULL for any other rule. */
static const char *quota_period(const struct rf_rule *rule)
{
	if (rf_rule_has_burst(rule))
		return NULL;
	if (rule->months)
		return rule->months == 1 ? "MONTH" : NULL;
	return rule->rate.period_us == RF_DAY_US ? "DAY" : rule->rate.period_us == 7 * RF_DAY_US ? "WEEK" : NULL;
}

static void adjust_group(struct rf_export *export, const struct rf_caller_group *group)
{
	const GPtrArray *limits = rf_export_snapshot(export, group->limits);
	bool taken[2] = { false };

	for (size_t i = 0; i < limits->len; i++) {
		struct rf_exported_limit *exported = limits->pdata[i];
		struct rf_rule *rule = &exported->limit->rule;
		bool wants_quota = quota_period(&exported->wanted) != NULL;

		if (wants_quota) {
			*rule = rf_bucket_rule(&rf_fixed_window, exported->wanted.rate, 0);
			rule->months = exported->wanted.months;
		}
		if (taken[wants_quota] || rf_rule_capacity(rule) > INT32_MAX)
			rf_export_leave_out(export, exported,
					    taken[wants_quota] ? "has one throttle and one quota for a usage plan"
							       : "counts in 32 bits");
		else
			taken[wants_quota] = true;
	}
}

static bool is_quota(const struct rf_exported_limit *exported)
{
	return quota_period(&exported->limit->rule) != NULL;
}

/* The first of the quotas, or of the throttles; NULL if there is none. */
static const rf_limit *first_limit(const struct rf_export *export, bool of_quotas)
{
	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		if (is_quota(exported) == of_quotas)
			return exported->limit;
	}
	return NULL;
}

/* The longest fixed wait of the quotas, or of the throttles, so that no client comes back too soon. */
static int64_t shared_retry_after_us(const struct rf_export *export, bool of_quotas)
{
	int64_t wait_us = RF_RETRY_AFTER_NONE;

	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		if (is_quota(exported) == of_quotas && exported->limit->retry_after_us != RF_RETRY_AFTER_NONE)
			wait_us = MAX(wait_us, rf_fixed_retry_after_s(exported->limit) * RF_SECOND_US);
	}
	return wait_us;
}

/* An API has one response for all its throttles, and one for all its quotas. Each can carry a constant header. */
static void share_response(struct rf_export *export, bool of_quotas)
{
	const rf_limit *first = first_limit(export, of_quotas);
	if (!first)
		return;
	int status = rf_limit_status_seen(first) == RF_NO_RESPONSE ? RF_TOO_MANY_REQUESTS : rf_refusal_status(first);
	int64_t wait_us = shared_retry_after_us(export, of_quotas);

	for (size_t i = 0; i < export->limits->len; i++) {
		const struct rf_exported_limit *exported = export->limits->pdata[i];
		rf_limit *limit = exported->limit;
		if (is_quota(exported) != of_quotas)
			continue;
		if (rf_limit_status_seen(limit) != status)
			rf_export_note(export, exported, "it refuses with %d, the API's status for every %s", status,
				       of_quotas ? "quota" : "throttle");
		if (limit->retry_after_us != RF_RETRY_AFTER_EXACT && limit->retry_after_us != wait_us)
			rf_export_note(export, exported, "its Retry-After is %s, the API's for every %s",
				       rf_duration_words(wait_us).text, of_quotas ? "quota" : "throttle");
		limit->status = status;
		limit->retry_after_us = wait_us;
	}
}

static void adjust_limits(struct rf_export *export)
{
	for (size_t i = 0; i < export->groups->len; i++)
		adjust_group(export, export->groups->pdata[i]);
	share_response(export, false);
	share_response(export, true);
}

/* HCL would evaluate ${...} and %{...}. */
static const char *quote(rf_config *config, const char *text)
{
	g_autoptr(GString) quoted = g_string_new(NULL);

	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (rf_is_unprintable_at(text, at) || (strchr("$%", *at) && at[1] && strchr("{$%", at[1])))
			g_string_append_printf(quoted, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
		else
			g_string_append_unichar(g_string_append(quoted, strchr("\"\\", *at) ? "\\" : ""), character);
	}
	return rf_config_printf(config, "\"%s\"", quoted->str);
}

static void write_settings(struct rf_export *export, const struct rf_rule *rule)
{
	char rate[G_ASCII_DTOSTR_BUF_SIZE];

	if (quota_period(rule)) {
		rf_export_print(export, "\n  quota_settings {\n    limit  = %" PRId64 "\n    period = \"%s\"\n  }\n",
				rule->rate.count, quota_period(rule));
		return;
	}
	g_ascii_formatd(rate, sizeof(rate), "%.9g",
			(double)rule->rate.count * (double)RF_SECOND_US / (double)rule->rate.period_us);
	rf_export_print(export, "\n  throttle_settings {\n    rate_limit  = %s\n    burst_limit = %" PRId64 "\n  }\n",
			rate, rule->burst);
}

static void write_usage_plan(struct rf_export *export, const struct rf_caller_group *group)
{
	bool is_default = group == export->groups->pdata[0];

	rf_export_print(export,
			"\nresource \"aws_api_gateway_usage_plan\" \"tier_%s\" {\n  name = \"%s\"\n\n"
			"  api_stages {\n    api_id = var.api_id\n    stage  = var.stage\n  }\n",
			group->id, group->id);
	for (size_t i = 0; i < group->limits->len; i++)
		write_settings(export, &((const struct rf_exported_limit *)group->limits->pdata[i])->limit->rule);
	rf_export_print(export,
			"}\n\nresource \"aws_api_gateway_usage_plan_key\" \"tier_%s\" {\n"
			"  for_each      = { for caller, id in var.api_key_ids : caller => id if lookup(local.tiers, "
			"caller, \"%s\") == \"%s\" }\n"
			"  key_id        = each.value\n  key_type      = \"API_KEY\"\n  usage_plan_id = "
			"aws_api_gateway_usage_plan.tier_%s.id\n}\n",
			group->id, is_default ? group->id : "", group->id, group->id);
}

/* Writes nothing where AWS's own response will do: 429 with no Retry-After. */
static void write_response(struct rf_export *export, const rf_limit *limit, const char *name, const char *type)
{
	if (!limit || (limit->status == RF_TOO_MANY_REQUESTS && limit->retry_after_us == RF_RETRY_AFTER_NONE))
		return;
	rf_export_print(export,
			"\n# It replaces the API's response of this type, once the stage is deployed again.\n"
			"resource \"aws_api_gateway_gateway_response\" \"%s\" {\n  rest_api_id   = var.api_id\n"
			"  response_type = \"%s\"\n  status_code   = \"%d\"\n\n"
			"  response_templates = {\n    \"application/json\" = "
			"\"{\\\"message\\\":$context.error.messageString}\"\n  }\n",
			name, type, limit->status);
	if (limit->retry_after_us != RF_RETRY_AFTER_NONE)
		rf_export_print(export,
				"\n  response_parameters = {\n    \"gatewayresponse.header.Retry-After\" = \"'%" PRId64
				"'\"\n  }\n",
				limit->retry_after_us / RF_SECOND_US);
	rf_export_print(export, "}\n");
}

static bool write_terraform(struct rf_export *export, G_GNUC_UNUSED GError **error)
{
	rf_export_print(export,
			"# AWS applies throttles and quotas as best it can, not exactly.\n\n"
			"variable \"api_id\" {\n  type = string\n}\n\nvariable \"stage\" {\n  type = string\n}\n\n"
			"variable \"api_key_ids\" {\n  description = \"The id of each caller's API key\"\n  type       "
			" = map(string)\n}\n\n"
			"locals {\n  tiers = {\n");
	for (size_t p = 1; p < export->groups->len; p++) {
		const struct rf_caller_group *group = export->groups->pdata[p];
		for (size_t i = 0; i < group->callers->len; i++)
			rf_export_print(export, "    %s = \"%s\"\n", quote(export->config, group->callers->pdata[i]),
					group->id);
	}
	rf_export_print(export, "  }\n}\n");
	for (size_t i = 0; i < export->groups->len; i++)
		write_usage_plan(export, export->groups->pdata[i]);
	write_response(export, first_limit(export, false), "throttled", "THROTTLED");
	write_response(export, first_limit(export, true), "quota_exceeded", "QUOTA_EXCEEDED");
	return true;
}

const struct rf_exporter rf_aws_exporter = {
	.can = RF_KEY_USER | RF_LISTS_USER,
	.default_key = RF_USER,
	.own_key_fields = "(?i)(^|[._]|x-)api[_-]?key(_?id)?$",
	.comment = "#",
	.adjust_limits = adjust_limits,
	.write = write_terraform,
};
