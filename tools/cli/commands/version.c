/* Implements `ratefit version`, which prints the program's version. */
#include "cli/command.h"

static enum rf_exit run(rf_call *call, GError **error)
{
	return rf_call_print_text(call, "ratefit " PACKAGE_VERSION "\n", error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_version = {
	.name = "version",
	.operands = "",
	.summary = "print the version",
	.description = "Prints the version of ratefit.",
	.examples = (const char *const[]){ "ratefit --version", NULL },
	.run = run,
};
