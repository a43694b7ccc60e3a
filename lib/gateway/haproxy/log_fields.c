/* Finds the field of an HAProxy log that holds each role of the policy, and notes where the log falls short. */
#include "gateway/haproxy/log.h"

const char *rf_haproxy_variable_of(const struct rf_haproxy_field *field)
{
	const struct rf_haproxy_call *fetch = field->expression->pdata[0];

	for (size_t i = 1; i < field->expression->len; i++)
		if (!rf_haproxy_respells(field->expression->pdata[i], NULL))
			return NULL;
	return g_str_equal(fetch->name, "var") ? fetch->arguments[0] : NULL;
}

/* The values that the frontend's rules give a variable: each is a format. */
static GPtrArray *values_of(rf_config *config, const struct rf_haproxy_proxy *frontend, const char *variable)
{
	GPtrArray *values = rf_config_list(config);

	for (size_t i = 0; variable && i < frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(frontend, i);
		if (rule->action == RF_HAPROXY_SET && g_str_equal(rule->target, variable))
			g_ptr_array_add(values, rule->value);
	}
	return values;
}

static bool holds(rf_config *config, const struct rf_haproxy_log *log, const struct rf_haproxy_field *field,
		  const char *attribute)
{
	const char *variable = rf_haproxy_variable_of(field);
	const GPtrArray *values = values_of(config, log->frontend, variable);
	const GPtrArray *only = values->len == 1 ? values->pdata[0] : NULL;
	const GPtrArray *expression = only && only->len == 1 ? only->pdata[0] : field->expression;
	size_t call_count = 0;

	if (variable && g_str_equal(attribute, rf_config_printf(config, "var(%s)", variable)))
		return true;
	return g_strcmp0(rf_haproxy_plain_attribute(expression), attribute) == 0 ||
	       (g_strcmp0(rf_haproxy_opaque_text(config, expression, &call_count), attribute) == 0 &&
		call_count == expression->len);
}

const struct rf_haproxy_field *rf_haproxy_field_of(rf_config *config, const struct rf_haproxy_log *log,
						   const char *attribute)
{
	for (size_t i = 0; i < log->fields->len; i++)
		if (holds(config, log, log->fields->pdata[i], attribute))
			return log->fields->pdata[i];
	return NULL;
}

/* Whether a value is cut out of an attribute, and the path is not that attribute. */
static const char *opaque_text(rf_config *config, const GPtrArray *expression)
{
	size_t call_count = 0;
	const char *text = rf_haproxy_opaque_text(config, expression, &call_count);

	return call_count == expression->len && g_strcmp0(rf_haproxy_attribute(expression), RF_PATH) != 0 ? text : NULL;
}

void rf_haproxy_find_opaque_samples(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log)
{
	rf_config *config = haproxy->config;

	for (size_t i = 0; i < log->fields->len; i++) {
		const struct rf_haproxy_field *field = log->fields->pdata[i];
		const GPtrArray *values = values_of(config, log->frontend, rf_haproxy_variable_of(field));
		const char *text = opaque_text(config, field->expression);

		for (size_t v = 0; v < values->len && !text; v++) {
			const GPtrArray *format = values->pdata[v];
			for (size_t part = 0; part < format->len && !text; part++)
				if (opaque_text(config, format->pdata[part]))
					text = rf_config_printf(config, "var(%s)", rf_haproxy_variable_of(field));
		}
		if (text)
			g_hash_table_add(haproxy->opaque_samples, (void *)text);
	}
}

/* A refusal ends the rules, so a capture after it is empty in the lines of refused requests. */
static void check_capture(rf_config *config, const struct rf_haproxy_log *log, const struct rf_haproxy_field *field)
{
	for (size_t i = 0; i < log->frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(log->frontend, i);

		if (rule == field->rule || (!field->rule && rule->phase > RF_HAPROXY_CONTENT))
			return;
		if (rule->action == RF_HAPROXY_ANSWER && rule->depends_on_counter && rule->is_needed &&
		    (field->rule || rf_directive_is(field->line, "capture"))) {
			rf_config_note(
				config, field->line->place,
				"requests that line %d refuses are logged without this capture, so a replay misses "
				"them (capture it in a rule before that line)",
				(int)rule->line->place.line);
			return;
		}
	}
}

static const struct rf_haproxy_field *field_named(const struct rf_haproxy_log *log, const char *name)
{
	for (size_t i = 0; i < log->fields->len; i++)
		if (g_str_equal(((const struct rf_haproxy_field *)log->fields->pdata[i])->name, name))
			return log->fields->pdata[i];
	return NULL;
}

static void add_key(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log, const char *role,
		    const char *attribute, GPtrArray *names)
{
	rf_config *config = haproxy->config;
	const struct rf_haproxy_field *field = rf_haproxy_field_of(config, log, attribute);

	if (!field) {
		rf_config_note(
			config, log->frontend->section->place,
			"the limits %s %s, which this frontend does not log (capture it, and name it with --field "
			"%s=capture0)",
			g_str_equal(role, "tier") ? "depend on" : "count by", rf_attribute_words(config, attribute),
			role);
		return;
	}
	if (g_str_equal(attribute, RF_HEADER "x-forwarded-for") && !field->rule)
		rf_config_note(config, field->line->place,
			       "this captures the whole list of addresses, of which a limit may count by one");
	g_ptr_array_add(names, (void *)field->name);
}

/* Returns the names of the fields that hold the role, of which the first with a value counts. */
static GPtrArray *names_of(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log,
			   const struct rf_import_field *role)
{
	GPtrArray *names = rf_config_list(haproxy->config);

	if (role->logged_name && field_named(log, role->logged_name)) {
		g_ptr_array_add(names, (void *)role->logged_name);
		return names;
	}
	add_key(haproxy, log, role->role, role->attribute, names);
	for (size_t i = 0; role->fallbacks && i < role->fallbacks->len; i++)
		add_key(haproxy, log, role->role, role->fallbacks->pdata[i], names);
	return names;
}

static void map_verdict(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log)
{
	for (size_t i = 0; i < log->frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(log->frontend, i);
		const struct rf_haproxy_field *field =
			rf_haproxy_logs_verdict(rule) && rule->is_needed
				? rf_haproxy_field_of(haproxy->config, log,
						      rf_config_printf(haproxy->config, "var(%s)", rule->target))
				: NULL;

		if (field) {
			rf_import_map_field(haproxy->import, rule->line->place, "verdict", field->name);
			return;
		}
	}
}

/* One policy reads all frontends' lines in one way. */
static void compare_logs(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log, const GPtrArray *keys)
{
	for (size_t i = 0; !haproxy->import->request->host && i < haproxy->frontends->len; i++) {
		const struct rf_haproxy_proxy *frontend = haproxy->frontends->pdata[i];
		const struct rf_haproxy_log *other =
			frontend->limits ? rf_haproxy_read_log(haproxy->config, frontend) : log;
		bool differs = g_strcmp0(other->format, log->format) != 0;

		for (size_t k = 0; k < keys->len; k++) {
			const GPtrArray *ours = field_named(log, keys->pdata[k])->expression;
			const struct rf_haproxy_field *theirs = field_named(other, keys->pdata[k]);

			differs |= !theirs || g_strcmp0(rf_haproxy_plain_attribute(ours),
							rf_haproxy_plain_attribute(theirs->expression)) != 0;
		}
		if (differs)
			rf_config_note(haproxy->config, frontend->section->place,
				       "this frontend logs other fields than %s, by which the policy reads all lines "
				       "(import it "
				       "alone, with --host %s)",
				       log->frontend->name, frontend->name);
	}
}

/* A frontend's tcp-request rule rejects a request before the log has its request line. */
static void check_request_line(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log)
{
	for (size_t i = 0; haproxy->import->policy->routes->len && i < log->frontend->rules->len; i++) {
		const struct rf_haproxy_rule *rule = rf_haproxy_rule_at(log->frontend, i);
		if (rule->phase == RF_HAPROXY_CONTENT && rule->action == RF_HAPROXY_ANSWER && rule->depends_on_counter)
			rf_config_note(
				haproxy->config, rule->line->place,
				"requests that this rejects are logged as <BADREQ>, so a replay puts them on no route");
	}
}

void rf_haproxy_describe_log(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log)
{
	struct rf_import *import = haproxy->import;
	struct rf_place place = log->frontend->section->place;
	const struct rf_haproxy_field *host = rf_haproxy_field_of(haproxy->config, log, RF_HOST);
	GPtrArray *keys = rf_config_list(haproxy->config);

	for (size_t i = 0; i < import->fields->len; i++) {
		const struct rf_import_field *role = &g_array_index(import->fields, struct rf_import_field, i);

		if (g_str_equal(role->role, RF_LISTENER))
			rf_import_map_field(import, place, RF_LISTENER, "frontend");
		if (RF_ONE_OF(role->role, RF_LISTENER, RF_HOST))
			continue;
		GPtrArray *names = names_of(haproxy, log, role);
		if (names->len)
			rf_import_map_field(import, place, role->role, rf_config_join(haproxy->config, names, "|"));
		g_ptr_array_extend(keys, names, NULL, NULL);
	}
	if (host)
		rf_import_map_field(import, place, RF_HOST, host->name);
	if (host && (import->site->host[0] || import->sites->len > haproxy->listeners->len))
		g_ptr_array_add(keys, (void *)host->name);
	for (size_t i = 0; i < keys->len; i++)
		check_capture(haproxy->config, log, field_named(log, keys->pdata[i]));
	rf_haproxy_set_format(import, log, keys);
	map_verdict(haproxy, log);
	compare_logs(haproxy, log, keys);
	check_request_line(haproxy, log);
}
