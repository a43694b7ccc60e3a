/* Chooses the access log that an imported policy is for, and fills the policy's `input` so that ratefit can read it. */
#include "gateway/nginx/importer.h"

#define COMBINED_VARIABLES "$remote_addr $remote_user $time_local $http_referer $http_user_agent"

/* The text of the format that an access_log names; NULL if it is nginx's own, or is defined elsewhere. */
static const char *format_of(const struct rf_nginx *nginx, const struct rf_directive *log)
{
	for (size_t i = 0; log && log->word_count > 2 && i < nginx->log_formats->len; i++) {
		const struct rf_directive *format = nginx->log_formats->pdata[i];
		const char *const *parts = format->words + 2 + g_str_has_prefix(format->words[2], "escape=");
		if (g_str_equal(format->words[1], log->words[2]))
			return rf_config_keep(nginx->config, g_strjoinv("", (char **)parts), g_free);
	}
	return NULL;
}

static GPtrArray *variables_of(const struct rf_nginx *nginx, const struct rf_directive *log)
{
	const char *format = format_of(nginx, log);

	return rf_nginx_variable_names(nginx->config, format ? format : COMBINED_VARIABLES);
}

static bool is_off(const struct rf_directive *log)
{
	return RF_ONE_OF(rf_directive_argument(log, ""), "off", "/dev/null");
}

/* A log of every request is best, and then the one with the most of the variables that maps and zones read. */
static size_t usefulness(const struct rf_nginx *nginx, const struct rf_directive *log)
{
	const GPtrArray *logged = variables_of(nginx, log);
	size_t score = rf_list_has(logged, "msec");

	for (size_t i = 0; i < nginx->http->children->len; i++) {
		const struct rf_directive *directive = nginx->http->children->pdata[i];
		if (!RF_ONE_OF(directive->words[0], "map", "limit_req_zone", "limit_conn_zone"))
			continue;
		const GPtrArray *read = rf_nginx_variable_names(nginx->config, directive->words[1]);
		for (size_t r = 0; r < read->len; r++)
			score += rf_list_has(logged, read->pdata[r]) ? 2 : 0;
	}
	return is_off(log) ? 0 : 1 + score + (rf_directive_option(log, "if=") ? 0 : RF_MOST_DIRECTIVES);
}

void rf_nginx_choose_log(struct rf_nginx *nginx, const struct rf_directive *server)
{
	const struct rf_directive *nearest = server;

	for (size_t i = nginx->limits->len; i-- > 0;) {
		const struct rf_directive *limit = nginx->limits->pdata[i];
		const struct rf_directive *own = rf_directive_child(limit->parent, "access_log");
		if (own && rf_directive_within(limit, server) && !is_off(own))
			nearest = limit->parent;
	}
	g_autoptr(GPtrArray) logs = rf_directives_inherited(nearest, "access_log");
	for (size_t i = 0; i < logs->len; i++)
		if (!nginx->log || usefulness(nginx, logs->pdata[i]) > usefulness(nginx, nginx->log))
			nginx->log = logs->pdata[i];
	if (nginx->log)
		nginx->import->log_place = nginx->log->place;
	nginx->logged_variables = variables_of(nginx, nginx->log);
	if (rf_list_has(nginx->logged_variables, "host") || rf_list_has(nginx->logged_variables, "http_host") ||
	    rf_list_has(nginx->logged_variables, "server_name"))
		g_ptr_array_add(nginx->import->logged, RF_HOST);
	if (rf_list_has(nginx->logged_variables, "server_port"))
		g_ptr_array_add(nginx->import->logged, RF_LISTENER);
}

/* The block's access_log for the policy's file; else its first, or NULL. */
static const struct rf_directive *log_of(const struct rf_nginx *nginx, const struct rf_directive *block)
{
	g_autoptr(GPtrArray) logs = rf_directives_inherited(block, "access_log");

	for (size_t i = 0; i < logs->len; i++)
		if (g_str_equal(rf_directive_argument(logs->pdata[i], ""), rf_directive_argument(nginx->log, "")))
			return logs->pdata[i];
	return logs->len ? logs->pdata[0] : NULL;
}

bool rf_nginx_shares_log(const struct rf_nginx *nginx, const struct rf_directive *block)
{
	return g_str_equal(rf_directive_argument(log_of(nginx, block), ""), rf_directive_argument(nginx->log, ""));
}

void rf_nginx_note_unlogged(struct rf_nginx *nginx, const struct rf_directive *block)
{
	const struct rf_directive *log = log_of(nginx, block);

	if (!log || (log == nginx->log && !is_off(log) && !rf_directive_option(log, "if=")))
		return;
	if (is_off(log))
		rf_config_note(nginx->config, log->place,
			       "requests here use up a limit but are not logged, so a replay cannot see them");
	else if (rf_directive_option(log, "if="))
		rf_config_note(nginx->config, log->place,
			       "this log leaves requests out, which a replay of it cannot see");
	else if (g_strcmp0(format_of(nginx, log), format_of(nginx, nginx->log)) != 0)
		rf_config_note(nginx->config, log->place,
			       "requests here use up a limit, but this log has another format than the policy's input");
	else if (!rf_nginx_shares_log(nginx, block))
		rf_config_note(nginx->config, log->place,
			       "requests here use up a limit: a replay needs this log beside %s",
			       rf_directive_argument(nginx->log, "the main one"));
}

/*
 * A logged verdict outranks the status. If only one of $limit_req_status and $limit_conn_status is logged, its PASSED
 * would hide what the other limiter refused, so the status is read instead.
 */
static void describe_verdicts(struct rf_nginx *nginx, struct rf_place place)
{
	static const char *const variables[] = { "limit_req_status", "limit_conn_status" };
	g_autoptr(GPtrArray) limits = rf_policy_all_limits(nginx->import->policy);
	bool hidden = false, any_dry = false;
	for (size_t i = 0; i < limits->len; i++) {
		const rf_limit *limit = limits->pdata[i];
		bool of_connections = limit->rule.algorithm == &rf_nginx_conn;
		any_dry |= limit->dry_run;
		if (of_connections && !rf_list_has(nginx->logged_variables, "request_time"))
			rf_config_note(nginx->config, place,
				       "limit_conn cannot be replayed on this log (add $request_time to log_format)");
		if (rf_list_has(nginx->logged_variables, variables[of_connections]))
			continue;
		hidden |= rf_list_has(nginx->logged_variables, variables[!of_connections]);
		if (limit->dry_run)
			rf_config_note(nginx->config, place,
				       "this log does not record the dry run's verdicts (add $%s to log_format)",
				       variables[of_connections]);
	}
	if (hidden && !any_dry)
		rf_import_map_field(nginx->import, place, "verdict", "status");
}

static void describe_field(struct rf_nginx *nginx, struct rf_place place, const struct rf_import_field *field)
{
	GPtrArray *names = rf_config_list(nginx->config);

	for (size_t i = 0; !field->logged_name && i <= field->fallbacks->len; i++) {
		const char *name =
			rf_nginx_variable_name(nginx->config, i ? field->fallbacks->pdata[i - 1] : field->attribute);
		bool is_logged = !nginx->log || rf_list_has(nginx->logged_variables, name);

		if (!is_logged)
			rf_config_note(nginx->config, place,
				       "the limits %s $%s, which this log does not record (add it to log_format)",
				       g_str_equal(field->role, "tier") ? "depend on" : "count by", name);
		if (is_logged || i == 0)
			g_ptr_array_add(names, (void *)name);
	}
	rf_import_map_field(nginx->import, place, field->role,
			    field->logged_name ? field->logged_name : rf_config_join(nginx->config, names, "|"));
}

static void note_captures(struct rf_nginx *nginx)
{
	const GPtrArray *captures = rf_nginx_variables_captures(nginx->variables);
	const struct rf_import_field *caller = rf_import_field(nginx->import, "caller");

	for (size_t i = 0; i < captures->len && !(caller && caller->logged_name); i++) {
		const struct rf_directive *entry = captures->pdata[i];
		rf_config_note(nginx->config, entry->place,
			       "the policy counts by the whole of %s, not by the part that this pattern takes (log %s)",
			       entry->parent->words[1], rf_directive_last(entry->parent));
	}
}

/* An error page with a URI of its own replaces the query, which the log then reads. */
static void note_lost_query(struct rf_nginx *nginx)
{
	for (size_t i = 0; nginx->refusal_uri_page && i < nginx->import->fields->len; i++) {
		const struct rf_import_field *field = &g_array_index(nginx->import->fields, struct rf_import_field, i);
		const char *attributes = rf_config_printf(nginx->config, "%s %s", field->attribute,
							  rf_config_join(nginx->config, field->fallbacks, " "));

		if (!field->logged_name &&
		    g_regex_match_simple("\\$(arg_|args|query_string)", attributes, G_REGEX_RAW, 0))
			rf_config_note(nginx->config, nginx->refusal_uri_page->place,
				       "this page drops the query, so refused requests are logged without their %s "
				       "(use a named location)",
				       field->role);
	}
}

/* It also makes the request a GET of that URI, though $request and $request_uri stay as they were. */
static void note_lost_route(struct rf_nginx *nginx)
{
	const GPtrArray *routes = nginx->import->policy->routes, *logged = nginx->logged_variables;

	for (size_t i = 0; nginx->refusal_uri_page && !rf_list_has(logged, "request") && format_of(nginx, nginx->log) &&
			   i < routes->len;
	     i++) {
		const rf_route *route = routes->pdata[i];

		if (route->methods || ((route->paths || route->regex) && !rf_list_has(logged, "request_uri")))
			rf_config_note(nginx->config, nginx->refusal_uri_page->place,
				       "refused requests are logged as a GET of this page, so a replay misses their "
				       "route (log $request)");
	}
}

void rf_nginx_describe_log(struct rf_nginx *nginx)
{
	struct rf_import *import = nginx->import;
	struct rf_place place = import->log_place;
	const GPtrArray *logged = nginx->logged_variables;
	const char *format = format_of(nginx, nginx->log);

	if (format)
		rf_import_set_input(import, place, "log_format", format);
	if (!rf_list_has(logged, "msec") && !rf_list_has(logged, "time_local") && !rf_list_has(logged, "time_iso8601"))
		rf_config_note(
			nginx->config, place,
			"this log has no time of its own, so it cannot be replayed (add $msec to log_format; or, if "
			"syslog puts a time before each line, start the policy's log_format with it)");
	for (size_t i = 0; i < import->fields->len; i++)
		describe_field(nginx, place, &g_array_index(import->fields, struct rf_import_field, i));
	note_captures(nginx);
	note_lost_query(nginx);
	note_lost_route(nginx);
	if (nginx->log)
		describe_verdicts(nginx, place);
}
