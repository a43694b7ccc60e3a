/* Defines a call: one run of a command, from its arguments to its exit code. Most commands need only command.h. */
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "shard/step.h"

struct rf_call {
	const struct rf_command *command;
	GArray *options; /* struct rf_option: all that the command takes */
	GArray *given; /* struct rf_given */
	GPtrArray *operands;
	GStringChunk *strings;
	char *command_line;

	const struct rf_output_format *output_format;
	int64_t top;
	rf_output *output; /* standard output or -o */
	GPtrArray *outputs; /* `output`, and the files of rf_call_create() */
	GPtrArray *protected_paths;

	rf_step *step; /* set where the command runs as one step over shards */
	GPtrArray *owned; /* what rf_call_own() was given, in order */
	rf_secrets *secrets; /* what its policies and its input say of the callers' names */
	rf_directory *directory; /* who the callers of its policies are */
	rf_input *input; /* the one opened last */
	rf_progress *progress; /* NULL unless standard error is a terminal */
};

/* `arguments` follow the command's name, and end in NULL. */
rf_call *rf_call_new(const struct rf_command *command, const char *const *arguments, GError **error);
/* Runs the command or prints its help, puts the output files in place, and prints the input's warnings. */
enum rf_exit rf_call_run(rf_call *call, GError **error);
void rf_call_free(rf_call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_call, rf_call_free)

/* Fills `given` and `operands`; a step of rf_call_new(). */
bool rf_call_parse(rf_call *call, const char *const *arguments, GError **error);
/* Returns `data`, which may be NULL. The call frees the latest first, so `data` may borrow from earlier entries. */
void *rf_call_own(rf_call *call, void *data, GDestroyNotify free_data);

/* The secrets to shorten on standard error, which may end up in a job's log; NULL if they are shown in full. */
const rf_secrets *rf_call_message_secrets(const rf_call *call);
/* Prints a message on standard error, wrapped and with control characters escaped. The label may be empty. */
void rf_print_message(const char *label, enum rf_tone tone, const char *message);
/* Makes `input` the call's own, as rf_call_open() does with what it opens, and returns it. */
rf_input *rf_call_take_input(rf_call *call, rf_input *input);
