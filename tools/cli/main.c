/* The program's entry point: finds the command, runs it, and prints its error. */
#include "cli/call.h"
#include "cli/commands.h"
#include "cli/screen.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define ERROR_END_BYTES ((size_t)1000) /* a long error is cut down to this much of each end */

/* Maps the customary flags --version and --help, and their short forms, to the commands of those names. */
static const char *command_name(const char *word)
{
	if (g_str_equal(word, "--version") || g_str_equal(word, "-V") || g_str_equal(word, "-v"))
		return "version";
	return g_str_equal(word, "--help") || g_str_equal(word, "-h") ? "help" : word;
}

/* The length of the file name that opens the message, if the user typed it. Editors need that name unshortened. */
static size_t typed_file_bytes(const char *message, const char *const *words)
{
	size_t most_bytes = 0;
	for (; *words; words++) {
		const char *file =
			g_str_has_prefix(*words, "--") && strchr(*words, '=') ? strchr(*words, '=') + 1 : *words;
		size_t bytes = strlen(file);
		if (g_str_has_prefix(message, file) && (message[bytes] == ':' || g_file_test(file, G_FILE_TEST_IS_DIR)))
			most_bytes = MAX(most_bytes, bytes);
	}
	return most_bytes;
}

/* Shortens the API keys in an error, which may quote a policy, a log or a flag. */
static void shorten_secrets(GError *error, const char *const *words, const rf_call *call)
{
	if (call ? !rf_call_message_secrets(call) : isatty(STDERR_FILENO))
		return;
	g_autofree char *message = error->message;
	size_t file_bytes = typed_file_bytes(message, words);
	g_autofree char *cause = rf_shareable_text(rf_str_of(message + file_bytes), call ? call->secrets : NULL);
	error->message = g_strdup_printf("%.*s%s", (int)file_bytes, message, cause);
}

static enum rf_exit run(const char *const *words, GError **error)
{
	const struct rf_command *command = rf_command_find(command_name(words[0]), error);
	g_autoptr(rf_call) call = command ? rf_call_new(command, words + 1, error) : NULL;
	enum rf_exit code = call ? rf_call_run(call, error) : RF_EXIT_ERROR;
	if (*error)
		shorten_secrets(*error, words, call);
	return code;
}

/*
 * Exits with a plain message when GLib or the library fails to allocate memory, which both treat as fatal. Any thread
 * may get here, and must not allocate.
 */
static void on_log(const char *domain, GLogLevelFlags level, const char *message, void *context)
{
	if (level & G_LOG_LEVEL_ERROR && (strstr(message, "failed to allocate") || strstr(message, "out of memory"))) {
		(void)fputs("ratefit: out of memory (try a smaller --memory, fewer --threads or fewer candidates)\n",
			    stderr);
		_exit(RF_EXIT_ERROR);
	}
	g_log_default_handler(domain, level, message, context);
}

/*
 * Opens /dev/null on each closed standard descriptor, or an output file could take its number and get the warnings. It
 * is opened in the wrong direction, so that using the descriptor still fails.
 */
static void reserve_standard_descriptors(void)
{
	for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
		if (fcntl(descriptor, F_GETFD) < 0)
			(void)open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static void print_error(const GError *error)
{
	/* The message may quote a value that is as long as a whole file. */
	g_autoptr(GString) message = g_string_new(error->message);
	if (message->len > 2 * ERROR_END_BYTES) {
		g_string_erase(message, ERROR_END_BYTES, (gssize)(message->len - 2 * ERROR_END_BYTES));
		g_string_insert(message, ERROR_END_BYTES, " … ");
	}
	/* Editors and CI jump to a file:line: that opens the line. */
	bool has_position = g_regex_match_simple("^[^ ]+:[0-9]+: ", message->str, G_REGEX_RAW, 0);
	rf_print_message(has_position ? "" : "ratefit: ", RF_BAD, message->str);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		g_autofree char *help = rf_program_help_text(rf_screen_of(STDERR_FILENO).width);
		(void)fputs(help, stderr);
		return RF_EXIT_ERROR;
	}
	/* A closed pipe and a file size limit then show as failed writes, and leave no temporary file behind. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	reserve_standard_descriptors();
	g_log_set_default_handler(on_log, NULL);

	g_autoptr(GError) error = NULL;
	enum rf_exit code = run((const char *const *)argv + 1, &error);
	if (error)
		print_error(error);
	return (int)code;
}
