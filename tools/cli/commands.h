/* Declares the list of commands, the options that each takes, and their help. */
#pragma once

#include "cli/command.h"

#define RF_TAGLINE "which rate limits to set, and whom they will hurt"
#define RF_ABOUT_INPUT                                                                                           \
	"INPUT is an access log, a folder of logs, a store, or - for standard input; compressed or not, in any " \
	"order. The format is detected."

/* Every command, in the order of the help; ends in NULL. */
extern const struct rf_command *const rf_commands[];
/* Finds a command. For a mistyped name, the error suggests the nearest one. */
const struct rf_command *rf_command_find(const char *name, GError **error);

enum rf_option_group { RF_OPTIONS_OWN, RF_OPTIONS_INPUT, RF_OPTIONS_OUTPUT, RF_OPTION_GROUPS };

/* Each returns an array of struct rf_option. A command's own option replaces a shared one of the same name. */
GArray *rf_option_group(const struct rf_command *command, enum rf_option_group group);
GArray *rf_all_options(const struct rf_command *command);
const char *rf_option_group_title(enum rf_option_group group);
const struct rf_option *rf_option_find(const GArray *options, const char *name);
bool rf_option_names_file(const struct rf_option *option);

/* Each wraps its text for a terminal of `width` cells, or 0 if that is unknown. Free it with g_free(). */
char *rf_program_help_text(size_t width);
char *rf_command_help_text(const struct rf_command *command, size_t width);
