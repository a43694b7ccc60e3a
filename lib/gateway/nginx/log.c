/*
 * Finds the access log of an imported nginx server, and fills the policy's `input` so that ratefit can read that log.
 */
#include "gateway/nginx/internal.h"

struct log_context {
	struct rf_import *import;
	rf_config *config;
	const GPtrArray *limits, *log_formats;
};

/* The text of the format that an access_log names; NULL if it is nginx's own, or is defined elsewhere. */
static const char *format_of(const struct log_context *context, const struct rf_directive *log)
{
	for (size_t i = 0; log->word_count > 2 && i < context->log_formats->len; i++) {
		const struct rf_directive *format = context->log_formats->pdata[i];
		const char *const *parts = format->words + 2 + g_str_has_prefix(format->words[2], "escape=");
		if (g_str_equal(format->words[1], log->words[2]))
			return rf_config_keep(context->config, g_strjoinv("", (char **)parts), g_free);
	}
	return NULL;
}

static bool logs_variable(const char *format, const char *variable)
{
	g_autofree char *name = g_regex_escape_string(variable, -1);
	g_autofree char *regex = g_strdup_printf("\\$\\{?%s\\b", name);

	return g_regex_match_simple(regex, format ? format : "$remote_addr $remote_user $http_referer $http_user_agent",
				    G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static size_t fields_logged(const struct log_context *context, const struct rf_directive *log)
{
	const GArray *fields = context->import->fields;
	size_t count = 0;

	for (size_t i = 0; i < fields->len; i++)
		count += logs_variable(
			format_of(context, log),
			rf_nginx_variable_name(context->config,
					       g_array_index(fields, struct rf_import_field, i).attribute));
	return count;
}

/* Of the access logs nearest to the limits, returns the first that records the most fields of their keys. */
static const struct rf_directive *find_log(const struct log_context *context, const struct rf_directive *server)
{
	const struct rf_directive *first = rf_directive_inherited(server, "access_log"), *best = NULL;

	for (size_t i = context->limits->len; i-- > 0;) {
		const struct rf_directive *limit = context->limits->pdata[i];
		const struct rf_directive *own = rf_directive_child(limit->parent, "access_log");
		if (own && rf_directive_within(limit, server) && !g_str_equal(rf_directive_argument(own, ""), "off"))
			first = own;
	}
	for (size_t i = 0; first && i < first->parent->children->len; i++) {
		const struct rf_directive *log = first->parent->children->pdata[i];
		if (rf_directive_is(log, "access_log") &&
		    (!best || fields_logged(context, log) > fields_logged(context, best)))
			best = log;
	}
	return best;
}

/*
 * A logged verdict outranks the status. If only one of $limit_req_status and $limit_conn_status is logged, its PASSED
 * would hide what the other limiter refused, so the status is read instead.
 */
static void describe_verdicts(const struct log_context *context, struct rf_place place, const char *format)
{
	static const char *const variables[] = { "limit_req_status", "limit_conn_status" };
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(context->import->policy);
	bool hidden = false, any_dry = false;
	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		bool of_connections = limit->rule.algorithm == &rf_nginx_conn;
		any_dry |= limit->dry_run;
		if (logs_variable(format, variables[of_connections]))
			continue;
		hidden |= logs_variable(format, variables[!of_connections]);
		if (limit->dry_run)
			rf_config_note(context->config, place,
				       "this log does not record the dry run's verdicts (add $%s to log_format)",
				       variables[of_connections]);
	}
	if (hidden && !any_dry)
		rf_import_map_field(context->import, place, "verdict", "status");
}

void rf_nginx_describe_log(struct rf_import *import, const struct rf_directive *server, const GPtrArray *limits,
			   const GPtrArray *log_formats)
{
	const struct log_context *context = &(struct log_context){ import, import->config, limits, log_formats };
	const struct rf_directive *log = find_log(context, server);
	const char *format = log ? format_of(context, log) : NULL;
	const struct rf_directive *root = server;
	while (root->parent)
		root = root->parent;
	struct rf_place place = log ? log->place : root->place;

	if (format)
		rf_import_set_input(import, place, "log_format", format);
	if (log && rf_directive_option(log, "if="))
		rf_config_note(context->config, place, "this log leaves requests out, which a replay of it cannot see");
	for (size_t i = 0; i < import->fields->len; i++) {
		struct rf_import_field field = g_array_index(import->fields, struct rf_import_field, i);
		const char *variable = rf_nginx_variable_name(context->config, field.attribute);

		rf_import_map_field(import, place, field.role, variable);
		if (log && !logs_variable(format, variable))
			rf_config_note(context->config, place,
				       "the limits count by $%s, which this log does not record (add it to log_format)",
				       variable);
	}
	if (log)
		describe_verdicts(context, place, format);
}
