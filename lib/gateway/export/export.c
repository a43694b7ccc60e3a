/* The steps of an export, and the helpers with which exporters write and take notes. */
#include "gateway/export/adapt.h"
#include "gateway/export/callers.h"
#include "gateway/export/keys.h"

bool rf_export_can(const struct rf_export *export, unsigned capabilities)
{
	return (export->gateway->exporter->can & capabilities) == capabilities;
}

const char *rf_export_limit_words(struct rf_export *export, const rf_limit *limit)
{
	return rf_config_keep(export->config, rf_limit_words(limit), g_free);
}

/* Tiers tend to give their limits the same names. */
static char *label_of(const rf_policy *policy, const struct rf_exported_limit *exported)
{
	g_autofree char *label = rf_limit_label(exported->written);
	if (policy->tiers->len < 2 || !exported->groups || g_ptr_array_find(policy->limits, exported->written, NULL))
		return g_steal_pointer(&label);
	return g_strconcat(((const struct rf_caller_group *)exported->groups->pdata[0])->tier, ", ", label, NULL);
}

void rf_export_note(struct rf_export *export, const struct rf_exported_limit *exported, const char *format, ...)
{
	const rf_policy *policy = export->policy;
	struct rf_place place = { policy->file ? policy->file : "policy", exported ? exported->written->line : 0 };
	g_autofree char *label = exported ? label_of(policy, exported) : NULL;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	rf_config_note(export->config, place, "%s%s%s", label ? label : "", label ? ": " : "", text);
}

void rf_export_leave_out(struct rf_export *export, struct rf_exported_limit *exported, const char *lacks)
{
	rf_export_note(export, exported, "it is left out: %s %s", export->gateway->name, lacks);
	rf_export_remove(export, exported);
}

void rf_export_unshare(struct rf_export *export, struct rf_exported_limit *exported)
{
	rf_export_note(export, exported, "it gets a counter of its own, not a share of '%s'", exported->limit->counter);
	g_clear_pointer(&exported->limit->counter, g_free);
}

const GPtrArray *rf_export_snapshot(struct rf_export *export, const GPtrArray *limits)
{
	GPtrArray *copy = rf_config_list(export->config);

	g_ptr_array_extend(copy, (GPtrArray *)limits, NULL, NULL);
	return copy;
}

void rf_export_print(struct rf_export *export, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(export->out, format, arguments);
	va_end(arguments);
}

void rf_export_comment(struct rf_export *export, const char *indent, const char *format, ...)
{
	enum { MOST_CHARACTERS = 500 }; /* nginx reads no longer line than its buffer */
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	const char *at = valid;
	rf_export_print(export, "%s%s%s", indent, export->gateway->exporter->comment, *at ? " " : "");
	for (int count = 0; *at && count < MOST_CHARACTERS; count++, at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		g_string_append_unichar(export->out, g_unichar_isgraph(character) ? character : ' ');
		/* Traefik and Helm run the file as a template, comments too. */
		if (g_str_has_prefix(at, "{{"))
			g_string_append_c(export->out, ' ');
	}
	rf_export_print(export, "\n");
}

const char *rf_export_attribute(const struct rf_export *export, const char *field)
{
	if (g_str_equal(field, "caller"))
		return export->key;
	return RF_ONE_OF(field, RF_ADDRESS, RF_PATH, RF_METHOD) ? field
								: g_hash_table_lookup(export->role_attributes, field);
}

const char *rf_export_header(const struct rf_export *export)
{
	return g_str_has_prefix(export->key, RF_HEADER) ? export->key + strlen(RF_HEADER) : NULL;
}

static void add_run_tier(const struct rf_export *export, rf_policy *run, const struct rf_caller_group *group)
{
	rf_tier *tier = rf_policy_add_tier(run, group->id);
	const rf_tier *written = rf_policy_tier(export->policy, group->tier);

	tier->clients = written ? rf_yaml_copy(rf_tier_clients(export->policy, written)) : NULL;
	for (size_t i = 0; i < group->limits->len; i++) {
		const struct rf_exported_limit *exported = group->limits->pdata[i];
		rf_limit *limit = rf_limit_copy(exported->limit);

		g_free(limit->name);
		limit->name = g_strdup(exported->id);
		if (!limit->counter && exported->groups->len > 1 && !rf_counts_by(limit, "caller"))
			limit->counter = g_strconcat(" ", exported->id, NULL);
		g_ptr_array_add(tier->limits, limit);
	}
	for (size_t i = 0; i < group->callers->len; i++)
		rf_policy_assign(run, group->callers->pdata[i], group->id);
}

/* The policy as run has a tier for each group of callers, so a rule of the clients must name those. */
static void add_run_client_rule(const struct rf_export *export, const rf_yaml *written, rf_yaml *rules)
{
	g_auto(GStrv) tiers = NULL;
	rf_yaml_texts(rf_yaml_get(written, "tier"), &tiers, NULL);
	if (!tiers) {
		rf_yaml_add(rules, NULL, rf_yaml_copy(written));
		return;
	}
	g_autoptr(rf_yaml) rule = rf_yaml_new(RF_YAML_MAP);
	for (size_t i = 0; i < rf_yaml_length(written); i++) {
		const rf_yaml *setting = rf_yaml_at(written, i);
		if (!g_str_equal(setting->key, "tier"))
			rf_yaml_add(rule, setting->key, rf_yaml_copy(setting));
	}
	rf_yaml *ids = rf_yaml_add(rule, "tier", rf_yaml_new(RF_YAML_LIST));
	for (size_t i = 0; i < export->groups->len; i++) {
		const struct rf_caller_group *group = export->groups->pdata[i];
		if (g_strv_contains((const char *const *)tiers, group->tier))
			rf_yaml_add_text(ids, NULL, group->id);
	}
	if (rf_yaml_length(ids) > 0)
		rf_yaml_add(rules, NULL, g_steal_pointer(&rule));
}

static rf_yaml *clients_as_run(const struct rf_export *export)
{
	const rf_yaml *written = export->policy->written.clients;
	rf_yaml *rules = rf_yaml_new(RF_YAML_LIST);

	if (written && written->kind == RF_YAML_LIST)
		for (size_t i = 0; i < rf_yaml_length(written); i++)
			add_run_client_rule(export, rf_yaml_at(written, i), rules);
	else if (written && written->kind != RF_YAML_NULL)
		add_run_client_rule(export, written, rules);
	return rules;
}

static rf_policy *policy_as_run(const struct rf_export *export, GError **error)
{
	const rf_policy *policy = export->policy;
	g_autoptr(rf_policy) run = rf_policy_new();

	for (size_t i = 0; i < export->routes->len; i++)
		g_ptr_array_add(run->routes, rf_route_copy(export->routes->pdata[i]));
	for (size_t i = 0; i < export->groups->len; i++)
		add_run_tier(export, run, export->groups->pdata[i]);
	for (size_t i = 0; i < policy->callers->len; i++) {
		const rf_assignment *assignment = policy->callers->pdata[i];
		if (assignment->org)
			rf_policy_assign(run, assignment->caller, NULL)->org = g_strdup(assignment->org);
	}
	for (size_t i = 0; export->tier_attribute && i < export->logged_tiers->callers->len; i++) {
		const rf_assignment *logged = export->logged_tiers->callers->pdata[i];
		const rf_assignment *listed = rf_policy_assignment(run, logged->caller);
		if (!listed || !listed->tier)
			rf_policy_assign(run, logged->caller, rf_export_tier_group(export, logged->tier)->id);
	}
	run->default_tier = g_strdup(((const struct rf_caller_group *)export->groups->pdata[0])->id);
	run->targets = policy->targets;
	run->targets.excused = rf_caller_list_copy(policy->targets.excused);
	run->written.clients = clients_as_run(export);
	run->written.deployment = rf_yaml_copy(policy->written.deployment);
	return rf_policy_check(run, error) ? g_steal_pointer(&run) : NULL;
}

/* The notes head the text, but writing can add to them. */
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

	export->shadow =
		request->shadow || (all_are_dry(request->policy) && !export->gateway->exporter->describes_only);
	return !export->shadow || rf_export_can(export, RF_CAN_SHADOW) ||
	       rf_fail(error, "%s: %s has no dry run (%s)", request->shadow ? "--shadow" : "every limit has dry_run",
		       export->gateway->name,
		       request->shadow ? "leave it out and name logs, and the export is replayed on them instead"
				       : "take dry_run out to enforce them, or replay them with simulate");
}

const char *rf_export(const struct rf_gateway *gateway, const struct rf_export_request *request, rf_config *config,
		      rf_policy **as_run, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	struct rf_export export = { request,
				    gateway,
				    config,
				    .input = request->input ? request->input : request->policy->input,
				    .role_attributes = rf_config_table(config),
				    .groups = rf_config_list(config),
				    .limits = rf_config_list(config),
				    .routes = rf_config_list(config),
				    .ids = rf_config_table(config),
				    .out = out };

	if (!choose_shadow(&export, error) || !rf_export_find_callers(&export, error) ||
	    !rf_export_choose_keys(&export, error))
		return NULL;
	rf_export_group_callers(&export);
	if (!rf_export_check_callers(&export, error))
		return NULL;
	rf_export_add_token_forms(&export);
	if (request->policy->written.providers && gateway->exporter != &rf_providers_exporter)
		rf_export_note(&export, NULL,
			       "`providers` is left out: those limits are on calls that you make (export providers)");
	rf_export_adapt(&export);
	if (!gateway->exporter->write(&export, error))
		return NULL;
	*as_run = policy_as_run(&export, error);
	return *as_run ? with_heading(&export) : NULL;
}
