/* The `ratefit query` command runs a named query or an SQL statement on a store, and prints the rows. */
#include "present/query/query.h"
#include "cli/command.h"
#include "input/stored.h"
#include "store/query/named_queries.h"
#include "tune/monthly/history.h"

static const struct rf_option options[] = {
	{ "list", NULL, "show the named queries" },
	{ NULL },
};

struct later_rows {
	rf_query_result *rows;
	GError *error;
};

static int64_t read_on(void *context)
{
	struct later_rows *later = context;
	if (!later->rows->has_more_rows)
		return 0;
	return rf_query_read_on(later->rows, &later->error) ? (int64_t)later->rows->row_count : -1;
}

/* Unlike rf_call_print(), this adds no description of the input, since a query opens none. */
static bool print(rf_call *call, const rf_node *result, rf_query_result *rows, GError **error)
{
	const struct rf_output_format *form = rf_call_output_format(call);
	struct rf_render_options rendering = rf_call_render_options(call, form && form->is_shared);
	struct later_rows later = { rows };
	struct rf_row_stream stream = { read_on, &later };
	rendering.stream = &stream;
	(form ? form->write : rf_write_terminal)(rf_call_output(call), result, &rendering);
	if (!later.error)
		return true;
	/* The end of the text shows that it is cut short. */
	(void)fflush(rf_call_output(call));
	g_propagate_error(error, later.error);
	return false;
}

static bool answer(rf_call *call, GError **error)
{
	const char *const *operands = rf_call_operands(call);
	if (g_strv_length((char **)operands) != 2)
		return rf_fail(error, "query needs a store, and one name or one SQL statement in quotes (try: ratefit "
				      "query traffic.db top-callers; --list shows the names)");
	const struct rf_input_request *request = rf_call_input_request(call, NULL, 0, error);
	if (!request)
		return false;
	const struct rf_output_format *form = rf_call_output_format(call);
	rf_secrets *secrets = form && form->is_shared ? rf_call_secrets(call) : NULL;
	/* The forms for people need all rows first, for the columns' widths and the secrets. */
	struct rf_query query = { operands[0],
				  operands[1],
				  request->settings,
				  request->span,
				  request->resources.memory_bytes,
				  .streams = form && !form->is_shared,
				  .secrets = secrets };
	g_autoptr(rf_query_result) rows = rf_query_run(&query, error);
	if (!rows)
		return false;
	if (secrets && strcasestr(query.text, "month") && !rf_history_list_callers(query.store_path, secrets, error))
		return false;
	g_autoptr(rf_node) result = rf_object_new();
	rf_add(result, "version", NULL, rf_text(PACKAGE_VERSION));
	rf_describe_query(rows, result);
	if (!print(call, result, rows, error))
		return false;
	g_autoptr(rf_input) damage = rf_input_new();
	rf_judge_orphans(damage->warnings, query.store_path, rows->orphans);
	rf_call_warn_of(call, damage);
	return true;
}

static enum rf_exit run(rf_call *call, GError **error)
{
	if (!rf_call_has(call, "list"))
		return answer(call, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
	g_autoptr(GArray) queries = rf_named_queries();
	g_autoptr(rf_node) result = rf_object_new();
	rf_describe_named_queries(queries, result);
	return rf_call_print(call, result, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_query = {
	.name = "query",
	.operands = "FILE.db NAME | 'SELECT ...'",
	.summary = "ask a store a named question, or any in SQL",
	.description =
		"Runs one read-only SQLite statement, or a named query. The table `requests` has time_us, caller, "
		"tier, method, path, status, duration_us and cost; and, by name only, host, route, org, address, "
		"agent, "
		"replica, verdict, retry_after_us and your own fields. The views are callers (caller, requests, "
		"refused, cost, "
		"first_us, last_us), days (day, requests, callers, refused, cost), sources and months. "
		"local_time(time_us) and local_day(time_us) follow --timezone.",
	.examples =
		(const char *const[]){ "ratefit query traffic.db top-callers",
				       "ratefit query traffic.db 'SELECT status, count(*) FROM requests GROUP BY 1'",
				       "ratefit query --list", NULL },
	.options = (const struct rf_option *const[]){ options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.run = run,
};
