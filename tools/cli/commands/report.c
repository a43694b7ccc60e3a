/* `ratefit report`: computes the monthly report, saves the month's summary, and writes the page or its other forms. */
#include "present/report/report.h"
#include "cli/commands.h"
#include "cli/fit_options.h"
#include "cli/replay_options.h"
#include "render/html.h"

static const struct rf_option options[] = {
	{ "policy", "FILE", "the policy in force; without one, the report is about the recommended policy" },
	{ "month", "YYYY-MM", "report on this calendar month, or on the 'last' one, and compare it with those before" },
	{ "no-save", NULL, "do not save the month's summary in the store" },
	{ "replace", NULL, "save the month's summary even if the store has it under another policy" },
	{ NULL },
};

/* If the plots cannot be drawn, the report says why and goes on without them. */
static GPtrArray *draw_plots(const rf_call *call, const rf_input *input, rf_node *result)
{
	struct rf_render_options style = rf_call_render_options(call, true);
	g_autoptr(GError) error = NULL;
	GPtrArray *drawings = rf_draw_plots(result, &style, rf_trace_resources(input->trace).threads, &error);
	if (!drawings) {
		rf_hide_plots(result);
		rf_report_plots_failed(result, error);
		rf_call_warn(call, "the report has no plots: %s", error->message);
	}
	return drawings;
}

static void write_page(rf_call *call, const rf_input *input, rf_node *result)
{
	rf_describe_report_health(input, result);
	g_autoptr(GPtrArray) drawings = draw_plots(call, input, result);
	struct rf_render_options style = rf_call_render_options(call, true);
	rf_write_html(rf_call_output(call), result, drawings, &style);
}

/* Writes each plot beside the Markdown file: november.md gets november-week-1.svg, and so on. */
static bool write_plot_files(rf_call *call, const rf_input *input, const char *path, rf_node *result, GError **error)
{
	g_autoptr(GPtrArray) drawings = draw_plots(call, input, result);
	g_autofree char *stem = g_strndup(path, strlen(path) - (rf_path_ends_in(path, ".md") ? strlen(".md") : 0));
	for (guint i = 0; drawings && i < drawings->len; i++) {
		const struct rf_drawing *drawing = drawings->pdata[i];
		g_autofree char *svg_path = g_strdup_printf("%s-%s.svg", stem, drawing->name);
		FILE *file = rf_call_create(call, svg_path, error);
		if (!file)
			return false;
		rf_write_svg(file, drawing);
		g_autofree char *name = g_path_get_basename(svg_path);
		drawing->node->image = rf_keep(result, g_uri_escape_string(name, NULL, false), g_free);
	}
	return true;
}

static bool is_plain_file(const char *path)
{
	return path && !g_str_equal(path, "-") && !g_str_has_prefix(path, "/dev/") &&
	       (!g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_REGULAR));
}

static bool writes_page(const rf_call *call)
{
	const char *path = rf_call_value(call, "output");
	return !rf_call_output_format(call) && !rf_call_is_terminal(call) && !(path && rf_path_ends_in(path, ".txt"));
}

static bool write_report(rf_call *call, const rf_input *input, rf_node *result, GError **error)
{
	const struct rf_output_format *form = rf_call_output_format(call);
	const char *path = rf_call_value(call, "output");
	if (writes_page(call)) {
		write_page(call, input, result);
		return true;
	}
	if (form == rf_output_format_find("markdown") && is_plain_file(path))
		return write_plot_files(call, input, path, result, error) && rf_call_print(call, result, error);
	rf_hide_plots(result);
	rf_report_plots_need_file(result, form ? "report.md" : "report.html");
	return rf_call_print(call, result, error);
}

static void warn_of_months(const rf_call *call, const rf_history *history, const GPtrArray *notes)
{
	for (guint i = 0; i < notes->len; i++) {
		g_autofree char *words = rf_history_note_words(history, notes->pdata[i]);
		rf_call_warn(call, "%s", words);
	}
}

static bool save_months(const rf_call *call, const rf_history *history, GError **error)
{
	if (rf_call_has(call, "no-save"))
		return true;
	g_autoptr(GError) failure = NULL;
	if (!rf_history_save(history, &failure))
		return rf_fail(
			error,
			"%s. The month's summary was not saved, so do not prune it (--no-save writes the report alone)",
			failure->message);
	warn_of_months(call, history, history->kept);
	return true;
}

/* A flag may name a caller. If callers are masked, that name must not appear even in JSON. */
static char *masked_command(const rf_call *call, const rf_input *input, const char *line)
{
	return input->masked ? rf_shareable_text(rf_str_of(line), rf_call_secrets(call)) : g_strdup(line);
}

/* `ratefit why` on the same input, with each of the given flags that it takes too and that shapes its answer. */
static char *why_command(const rf_call *call, const rf_input *input)
{
	const struct rf_command *why = rf_command_find("why", NULL);
	g_autoptr(GArray) taken = rf_all_options(why);
	g_autoptr(GArray) of_output = rf_option_group(why, RF_OPTIONS_OUTPUT);
	g_autoptr(GString) line = g_string_new("ratefit why");
	for (const char *const *operand = rf_call_operands(call); *operand; operand++)
		rf_append_shell_word(g_string_append_c(line, ' '), *operand);
	for (const struct rf_given *given = rf_call_given(call); given->name; given++) {
		const struct rf_option *option = rf_option_find(taken, given->name);
		if (!option || rf_option_find(of_output, given->name))
			continue;
		g_string_append_printf(line, " --%s", given->name);
		if (option->argument)
			rf_append_shell_word(g_string_append_c(line, ' '), given->value);
	}
	return masked_command(call, input, line->str);
}

static bool report(rf_call *call, const struct rf_input_request *request,
		   const struct rf_recommend_request *recommend_request, GError **error)
{
	bool is_month = rf_call_has(call, "month");
	struct rf_history_request months = { request, is_month, rf_call_has(call, "replace") };
	rf_input *input = rf_call_open(call, request, error);
	g_autoptr(rf_analysis) analysis = input ? rf_analysis_new(input, recommend_request, error) : NULL;
	g_autoptr(rf_history) history = analysis ? rf_history_new(analysis, &months, error) : NULL;
	g_autoptr(rf_actions) actions = history ? rf_actions_new(analysis, history) : NULL;
	g_autoptr(rf_figures) figures = actions ? rf_figures_new(analysis, history, error) : NULL;
	int64_t top = rf_call_render_options(call, true).top;
	if (!figures ||
	    (writes_page(call) &&
	     !rf_find_listed_episodes(analysis, top == RF_TOP_DEFAULT ? RF_TOP_ALL : top, &figures->callers, error)))
		return false;
	g_autofree char *command_line = masked_command(call, input, rf_call_command_line(call));
	g_autofree char *why_line = writes_page(call) ? why_command(call, input) : NULL;
	struct rf_report_options report_options = { .is_month = is_month,
						    .is_json = rf_call_output_format(call) ==
							       rf_output_format_find("json"),
						    .secrets = rf_call_render_options(call, true).secrets,
						    .why_command = why_line,
						    .directory = rf_call_directory(call),
						    .command_line = command_line };
	g_autoptr(rf_node) result =
		rf_describe_report(&(struct rf_report){ analysis, history, actions, figures }, &report_options);
	if (!save_months(call, history, error) || !write_report(call, input, result, error))
		return false;
	warn_of_months(call, history, history->omissions);
	return true;
}

static enum rf_exit run(rf_call *call, GError **error)
{
	if (rf_call_has(call, "replace") && rf_call_has(call, "no-save")) {
		rf_fail(error, "--replace and --no-save exclude each other (keep one)");
		return RF_EXIT_ERROR;
	}
	g_autoptr(rf_policy) policy = rf_call_policy(call, rf_call_value(call, "policy"), error);
	g_autoptr(GArray) scenario = policy ? rf_call_scenario(call, error) : NULL;
	g_auto(rf_fit_flags) flags = { 0 };
	struct rf_recommend_request *recommend_request = &flags.request;
	if (!scenario || !rf_call_fit_flags(call, policy, &flags, error))
		return RF_EXIT_ERROR;
	recommend_request->scenario = *rf_scenario_at(scenario, 0);
	if (!rf_candidate_check(&(struct rf_candidate){ .policy = policy, .scenario = recommend_request->scenario },
				error))
		return RF_EXIT_ERROR;
	recommend_request->comparison = recommend_request->route_classes = false;
	struct rf_input_request *request =
		rf_call_fit_input(call, policy, rf_analysis_fields(recommend_request), error);
	if (!request)
		return RF_EXIT_ERROR;
	return report(call, request, recommend_request, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_report = {
	.name = "report",
	.operands = "INPUT... [--policy FILE] [--month YYYY-MM] -o FILE",
	.summary = "write the monthly tuning report, as one web page",
	.description =
		"Writes the verdict on a policy, what to change, the figures to watch, the trend, plots and a what-if "
		"control into one HTML file that needs no network. --markdown, with the plots as SVG files beside it, "
		"and --json carry the same figures; --csv lists the callers. On a store it saves the month's summary, "
		"so that the trend outlives prune. Plots need gnuplot.",
	.examples =
		(const char *const[]){
			"ratefit report access.log -o report.html",
			"ratefit report traffic.db --policy limits.yaml --month 2026-11 -o november.html",
			"ratefit report traffic.db --policy limits.yaml --month last -o report.md", NULL },
	.options = (const struct rf_option *const[]){ options, rf_fit_options, rf_target_options, rf_demand_options,
						      rf_scenario_options, NULL },
	.reads_logs = true,
	.prints_result = true,
	.writes_page = true,
	.run = run,
};
