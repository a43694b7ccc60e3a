/* Implements `ratefit help`, which prints the list of commands or the help of one command. */
#include "cli/commands.h"

static enum rf_exit run(rf_call *call, GError **error)
{
	const char *name = rf_call_operands(call)[0];
	const struct rf_command *command = name ? rf_command_find(name, error) : NULL;
	if (name && !command)
		return RF_EXIT_ERROR;
	size_t width = rf_call_render_options(call, false).width;
	g_autofree char *page = command ? rf_command_help_text(command, width) : rf_program_help_text(width);
	return rf_call_print_text(call, page, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_help = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "show a command's options, with examples",
	.description = "Lists the commands, or shows the options of one, with examples.",
	.examples = (const char *const[]){ "ratefit help recommend", NULL },
	.run = run,
};
