/* Implements `ratefit manual`, which writes the man page in roff from the same tables as --help. */
#include "cli/commands.h"

/* Appends text, escaped for roff. Minus signs and quotes stay ASCII, so that commands can be copied from the page. */
static void append_text(GString *page, const char *text)
{
	g_string_append(page, "\\&");
	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (character == '\n')
			g_string_append(page, at[1] == '\n'		    ? "\n.PP"
					      : at > text && at[-1] == '\n' ? "\n\\&"
									    : "\n.br\n\\&");
		else if (character == '-')
			g_string_append(page, "\\-");
		else if (character == '\'')
			g_string_append(page, "\\(aq");
		else if (character == '\\')
			g_string_append(page, "\\e");
		else if (character >= 0x80)
			g_string_append_printf(page, "\\[u%04X]", character);
		else
			g_string_append_c(page, *at);
	}
}

static void append_line(GString *page, const char *request, const char *text)
{
	g_string_append(page, request);
	append_text(page, text);
	g_string_append_c(page, '\n');
}

static void append_options(GString *page, const struct rf_command *command, enum rf_option_group group)
{
	g_autoptr(GArray) options = rf_option_group(command, group);
	for (guint i = 0; i < options->len; i++) {
		const struct rf_option *option = &g_array_index(options, struct rf_option, i);
		g_string_append(page, ".TP\n\\fB");
		if (option->letter)
			g_string_append_printf(page, "\\-%c\\fR, \\fB", option->letter);
		g_string_append(page, "\\-\\-");
		append_text(page, option->name);
		g_string_append(page, option->argument ? " \\fI" : "");
		append_text(page, option->argument ? option->argument : "");
		append_line(page, "\\fR\n", option->help);
	}
}

static void append_command(GString *page, const struct rf_command *command)
{
	g_autofree char *usage = g_strconcat("ratefit ", command->name, " ", command->operands, NULL);
	append_line(page, ".SS ", g_strchomp(usage));
	append_line(page, "", command->description);
	append_options(page, command, RF_OPTIONS_OWN);
	g_string_append(page, ".PP\nExamples:\n.RS 4\n.EX\n");
	for (size_t i = 0; command->examples[i]; i++)
		append_line(page, "", command->examples[i]);
	g_string_append(page, ".EE\n.RE\n");
}

static void append_shared_options(GString *page, enum rf_option_group group)
{
	g_autofree char *title = g_ascii_strup(rf_option_group_title(group), -1);
	g_autoptr(GString) names = g_string_new(NULL);
	for (const struct rf_command *const *command = rf_commands; *command; command++)
		if (group == RF_OPTIONS_INPUT ? (*command)->reads_logs : (*command)->prints_result)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "Options of: ", (*command)->name);
	g_string_append(names, group == RF_OPTIONS_OUTPUT ? ". Every command takes --output and --help." : ".");
	append_line(page, ".SH ", title);
	append_line(page, "", names->str);
	append_options(page, &(struct rf_command){ .reads_logs = true, .prints_result = true }, group);
}

static const char opening[] =
	".TH RATEFIT 1 \"\" \"ratefit " PACKAGE_VERSION "\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n"
	".SH NAME\nratefit \\- " RF_TAGLINE "\n"
	".SH SYNOPSIS\n\\fBratefit\\fR \\fICOMMAND\\fR [\\fIINPUT\\fR...] [\\fIOPTIONS\\fR]\n.br\n"
	"\\fBratefit \\-\\-version\\fR\n"
	".SH DESCRIPTION\nratefit reads an API gateway's access logs, replays them against rate limits exactly as the "
	"gateway would enforce them, and recommends the tightest limits that spare your callers.\n.PP\n" RF_ABOUT_INPUT
	"\n.PP\nResults go to standard output; progress and warnings go to standard error.\n";

static const char closing[] =
	".SH EXIT STATUS\n.TP\n.B 0\nDone.\n"
	".TP\n.B 1\n\\fBcheck\\fR found a missed target, or \\fBrecommend\\fR found no policy that meets the targets.\n"
	".TP\n.B 2\nBad usage or input. The message gives the file, the line, the cause and what to try.\n"
	".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns colour off.\n"
	".TP\n.B COLUMNS\nThe width that tables and text must fit, in place of the terminal's.\n"
	".TP\n.B TMPDIR\nWhere requests go that do not fit in \\fB\\-\\-memory\\fR.\n"
	".SH SEE ALSO\nThe manual, with the policy file's keys, is installed in \\fIshare/doc/ratefit\\fR; start at "
	"its README.md.\n";

static enum rf_exit run(rf_call *call, GError **error)
{
	g_autoptr(GString) page = g_string_new(opening);
	g_string_append(page, ".SH COMMANDS\n");
	for (size_t i = 0; rf_commands[i]; i++)
		append_command(page, rf_commands[i]);
	append_shared_options(page, RF_OPTIONS_INPUT);
	append_shared_options(page, RF_OPTIONS_OUTPUT);
	g_string_append(page, closing);
	return rf_call_print_text(call, page->str, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_manual = {
	.name = "manual",
	.operands = "",
	.summary = "print the man page",
	.description = "Prints the man page, as roff.",
	.examples = (const char *const[]){ "ratefit manual -o ratefit.1", NULL },
	.is_for_programs = true,
	.run = run,
};
