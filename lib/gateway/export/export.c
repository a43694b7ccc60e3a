/* Runs the steps of an export in order, and heads the configuration's text with the notes that they made. */
#include "gateway/export/export.h"

#include "gateway/export/internal.h"
#include "log/text/scan.h"

/* The heading is made last, since the exporter can add notes as it writes. */
static const char *with_heading(struct rf_export *export)
{
	const GPtrArray *notes = rf_config_notes(export->config);
	const char *file = export->policy->file;
	g_autofree char *body = g_strdup(export->out->str);

	g_string_truncate(export->out, 0);
	if (export->gateway->exporter->comment) {
		rf_export_comment(export, "", "Written by ratefit from %s.", file ? file : "a policy");
		if (notes->len)
			rf_export_comment(export, "", "Where it differs from the policy:");
		for (size_t i = 0; i < notes->len; i++)
			rf_export_comment(export, "", "  %s", (const char *)notes->pdata[i]);
	}
	return rf_config_keep(export->config, g_strconcat(export->out->str, body, NULL), g_free);
}

static bool all_are_dry(const rf_policy *policy)
{
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);
	size_t dry = 0;

	while (dry < limits->len && ((const rf_limit *)limits->pdata[dry])->dry_run)
		dry++;
	return dry > 0 && dry == limits->len;
}

/* A policy of dry runs must be as harmless as --shadow, so it is written in the same way. */
static bool choose_shadow(struct rf_export *export, GError **error)
{
	const struct rf_export_request *request = export->request;

	export->shadow = request->shadow || (all_are_dry(request->policy) &&
					     !export->gateway->exporter->describes_only && !export->patches);
	return !export->shadow || rf_export_can(export, RF_CAN_SHADOW) ||
	       rf_fail(error, "%s: %s has no dry run (%s)", request->shadow ? "--shadow" : "every limit has dry_run",
		       export->gateway->name,
		       request->shadow ? "leave it out and name logs, and the export is replayed on them instead"
				       : "take dry_run out to enforce them, or replay them with simulate");
}

/* To leave a term out would put other requests under the route's limits. */
static bool check_routes(const struct rf_export *export, GError **error)
{
	const rf_policy *policy = export->request->policy;
	bool has_hosts = rf_export_can(export, RF_CAN_ROUTE_HOSTS);
	bool has_listeners = export->patches && rf_export_can(export, RF_CAN_PATCH_LISTENERS);

	if (rf_export_can(export, RF_CAN_ROUTE_MODELS))
		return true;
	for (size_t i = 0; i < policy->routes->len && !export->gateway->exporter->describes_only; i++) {
		const rf_route *route = policy->routes->pdata[i];
		for (size_t t = 0; route->terms && t < route->terms->len; t++) {
			const char *role = rf_match_term_at(route->terms, t)->role;
			if (!(has_hosts && g_str_equal(role, RF_HOST)) &&
			    !(has_listeners && g_str_equal(role, RF_LISTENER)))
				return rf_fail_at(
					error, policy->file ? policy->file : "policy", route->line,
					"the route '%s' matches by %s, and the export to %s can match only "
					"%smethods and paths (export a policy with the routes of one %s, and put "
					"the result where only those requests pass)",
					route->name, role, export->gateway->name, has_hosts ? "hosts, " : "", role);
		}
	}
	return true;
}

/* The gateway will apply the limits to all that it sees, also to requests that they were never replayed on. */
static void note_chosen_traffic(struct rf_export *export)
{
	static const char *const keys[] = { "where", "exclude" };
	for (size_t i = 0; i < G_N_ELEMENTS(keys) && !export->gateway->exporter->describes_only; i++) {
		for (const char *const *text = rf_log_settings_get(export->input, keys[i]); *text; text++) {
			g_autoptr(GArray) condition = rf_condition_parse(*text, NULL);
			bool is_of_the_past = false;
			for (guint term = 0; term < condition->len; term++)
				is_of_the_past |= rf_is_among(rf_str_of(rf_match_term_at(condition, term)->role),
							      "time status verdict");
			if (!is_of_the_past)
				rf_export_note(export, NULL,
					       "`%s: %s` is not enforced: put these limits where %s such requests pass",
					       keys[i], *text, i ? "no" : "only");
		}
	}
}

static void free_text(void *text)
{
	g_string_free(text, true);
}

struct rf_export *rf_export_new(const struct rf_gateway *gateway, const struct rf_export_request *request,
				rf_config *config)
{
	struct rf_export *export = rf_config_new0(config, struct rf_export);

	*export = (struct rf_export){ request,
				      gateway,
				      config,
				      .input = request->input ? request->input : request->policy->input,
				      .role_attributes = rf_config_table(config),
				      .groups = rf_config_list(config),
				      .limits = rf_config_list(config),
				      .routes = rf_config_list(config),
				      .ids = rf_config_table(config),
				      .out = rf_config_keep(config, g_string_new(NULL), free_text) };
	return export;
}

bool rf_export_prepare(struct rf_export *export, GError **error)
{
	if (!check_routes(export, error) || !choose_shadow(export, error) || !rf_export_find_callers(export, error) ||
	    !rf_export_choose_keys(export, error))
		return false;
	rf_export_group_callers(export);
	if (!rf_export_check_callers(export, error))
		return false;
	rf_export_add_token_forms(export);
	if (export->policy->written.providers && !export->gateway->exporter->writes_providers)
		rf_export_note(export, NULL,
			       "`providers` is left out: those limits are on calls that you make (export providers)");
	note_chosen_traffic(export);
	rf_export_adapt(export);
	return true;
}

bool rf_export_check_has_limits(const struct rf_export *export, GError **error)
{
	const rf_policy *policy = export->policy;
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(policy);

	if (export->limits->len || export->gateway->exporter->describes_only ||
	    (policy->written.providers ? export->gateway->exporter->writes_providers : !limits->len))
		return true;
	return rf_fail_at(error, policy->file ? policy->file : "policy", 0,
			  "it sets limits, but %s can hold none of them (see the warnings; change the limits, or "
			  "export to another gateway)",
			  export->gateway->name);
}

const char *rf_export(const struct rf_gateway *gateway, const struct rf_export_request *request, rf_config *config,
		      rf_policy **as_run, GError **error)
{
	struct rf_export *export = rf_export_new(gateway, request, config);

	if (!rf_export_prepare(export, error) || !gateway->exporter->write(export, error) ||
	    !rf_export_check_has_limits(export, error))
		return NULL;
	*as_run = rf_export_as_run(export, error);
	return *as_run ? with_heading(export) : NULL;
}
