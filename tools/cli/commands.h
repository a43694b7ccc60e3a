/* The list of commands, and the options that each takes. */
#pragma once

#include "cli/command.h"

#define RF_TAGLINE "which rate limits to set, and whom they will hurt"
#define RF_ABOUT_INPUT                                                                                           \
	"INPUT is an access log, a folder of logs, a store, or - for standard input; compressed or not, in any " \
	"order. The format is detected."

/* Every command, in the order of the help; ends in NULL. */
extern const struct rf_command *const rf_commands[];
/* A mistyped name gets the nearest one in its error. */
const struct rf_command *rf_command_find(const char *name, GError **error);

enum rf_option_group { RF_OPTIONS_OWN, RF_OPTIONS_INPUT, RF_OPTIONS_OUTPUT, RF_OPTION_GROUPS };

/* As struct rf_option. A shared option gives way to one of the command's own that has its name. */
GArray *rf_option_group(const struct rf_command *command, enum rf_option_group group);
GArray *rf_all_options(const struct rf_command *command);
const char *rf_option_group_title(enum rf_option_group group);
const struct rf_option *rf_option_find(const GArray *options, const char *name);
bool rf_option_names_file(const struct rf_option *option);

/* For a terminal of `width` cells. */
char *rf_program_help_text(size_t width);
char *rf_command_help_text(const struct rf_command *command, size_t width);
