/* Implements `ratefit completion`, which writes scripts for bash and zsh from the same tables as --help. */
#include "cli/commands.h"
#include "gateway/gateway.h"
#include "log/format/formats.h"

#include <string.h>

static void add_word(GString *words, const char *word)
{
	g_string_append_printf(words, "%s%s", words->len ? " " : "", word);
}

static void add_gateways(GString *words, enum rf_gateway_operation use)
{
	for (const struct rf_gateway *gateway = rf_gateways; gateway->name; gateway++)
		if (rf_gateway_supports(gateway, use))
			add_word(words, gateway->name);
}

static void add_commands(GString *words)
{
	for (size_t i = 0; rf_commands[i]; i++)
		add_word(words, rf_commands[i]->name);
}

/* The words that the command's first operand may be, separated by spaces; empty if it is a file. */
static char *operand_choices(const struct rf_command *command)
{
	GString *words = g_string_new(NULL);
	if (g_str_equal(command->name, "import"))
		add_gateways(words, RF_GATEWAY_IMPORT);
	else if (g_str_equal(command->name, "export"))
		add_gateways(words, RF_GATEWAY_EXPORT);
	else if (g_str_equal(command->name, "help"))
		add_commands(words);
	else if (g_str_equal(command->name, "completion"))
		add_word(words, "bash zsh");
	return g_string_free(words, false);
}

/* The words that an option's value may be, in the same form. */
static char *value_choices(const struct rf_option *option)
{
	GString *words = g_string_new(NULL);
	if (g_str_equal(option->name, "gateway"))
		add_gateways(words, RF_GATEWAY_FIT);
	for (size_t i = 0; g_str_equal(option->name, "format") && rf_formats[i].name; i++)
		add_word(words, rf_formats[i].name);
	for (size_t i = 0; g_str_equal(option->name, "algorithm") && rf_algorithms[i]; i++)
		add_word(words, rf_algorithms[i]->name);
	return g_string_free(words, false);
}

/* Appends a branch of the script's `case`, which matches "COMMAND PREVIOUS-WORD THIS-WORD". */
static void append_bash_case(GString *script, const struct rf_command *command, const char *previous, const char *word,
			     const char *choices)
{
	if (*choices)
		g_string_append_printf(script, "\t%s\\ %s\\ %s) choices='%s' ;;\n", command->name, previous, word,
				       choices);
}

static void append_bash_command(GString *script, const struct rf_command *command)
{
	g_autoptr(GArray) options = rf_all_options(command);
	g_autoptr(GString) flags = g_string_new(NULL);
	for (guint i = 0; i < options->len; i++) {
		const struct rf_option *option = &g_array_index(options, struct rf_option, i);
		g_autofree char *flag = g_strconcat("--", option->name, NULL), *values = value_choices(option);
		append_bash_case(script, command, flag, "*", values);
		add_word(flags, flag);
	}
	g_autofree char *operands = operand_choices(command);
	append_bash_case(script, command, "*", "-*", flags->str);
	append_bash_case(script, command, command->name, "*", operands);
}

static void write_bash(GString *script)
{
	g_autoptr(GString) names = g_string_new(NULL);
	add_commands(names);
	g_string_append(script, "# bash completion for ratefit\n_ratefit() {\n"
				"\tlocal word=${COMP_WORDS[COMP_CWORD]} choices=\n"
				"\tcase \"${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]} $word\" in\n");
	for (size_t i = 0; rf_commands[i]; i++)
		append_bash_command(script, rf_commands[i]);
	g_string_append_printf(script, "\tesac\n\t((COMP_CWORD > 1)) || choices='%s --help --version'\n", names->str);
	g_string_append(script, "\tmapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\n"
				"complete -o default -F _ratefit ratefit\n");
}

/* Appends text, and escapes the characters that separate the fields of a zsh option specification. */
static void append_zsh_field(GString *spec, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\[]:", *text))
			g_string_append_c(spec, '\\');
		g_string_append_c(spec, *text == '\n' ? ' ' : *text);
	}
}

static void append_zsh_option(GString *script, const struct rf_option *option, bool as_letter)
{
	g_autoptr(GString) spec = g_string_new(option->repeats ? "*" : "");
	if (as_letter)
		g_string_append_printf(spec, "-%c[", option->letter);
	else
		g_string_append_printf(spec, "--%s%s[", option->name, option->argument ? "=" : "");
	append_zsh_field(spec, option->help);
	g_string_append_c(spec, ']');
	if (option->argument) {
		g_string_append_c(spec, ':');
		append_zsh_field(spec, option->argument);
		g_autofree char *values = value_choices(option);
		if (*values)
			g_string_append_printf(spec, ":(%s)", values);
		else
			g_string_append(spec, rf_option_names_file(option) ? ":_files" : ": ");
	}
	g_autofree char *quoted = g_shell_quote(spec->str);
	g_string_append_printf(script, "\t\t\t%s \\\n", quoted);
}

static void append_zsh_command(GString *script, const struct rf_command *command)
{
	g_autoptr(GArray) options = rf_all_options(command);
	g_string_append_printf(script, "\t%s)\n\t\t_arguments \\\n", command->name);
	for (guint i = 0; i < options->len; i++) {
		const struct rf_option *option = &g_array_index(options, struct rf_option, i);
		append_zsh_option(script, option, false);
		if (option->letter)
			append_zsh_option(script, option, true);
	}
	g_autofree char *operands = operand_choices(command);
	if (*operands)
		g_string_append_printf(script, "\t\t\t'1:name:(%s)' \\\n", operands);
	g_string_append(script, "\t\t\t'*:file:_files'\n\t\t;;\n");
}

static void write_zsh(GString *script)
{
	g_string_append(script, "#compdef ratefit\n_ratefit() {\n\tlocal -a names\n\tnames=(\n");
	for (size_t i = 0; rf_commands[i]; i++) {
		g_autofree char *entry = g_strconcat(rf_commands[i]->name, ":", rf_commands[i]->summary, NULL);
		g_autofree char *quoted = g_shell_quote(entry);
		g_string_append_printf(script, "\t\t%s\n", quoted);
	}
	g_string_append(script, "\t)\n\tif ((CURRENT == 2)); then\n"
				"\t\t_describe command names\n\t\treturn\n\tfi\n"
				"\tshift words\n\t((CURRENT--))\n\tcase ${words[1]} in\n");
	for (const struct rf_command *const *command = rf_commands; *command; command++)
		append_zsh_command(script, *command);
	g_string_append(script, "\tesac\n}\nif [[ ${funcstack[1]} == _ratefit ]]; then\n\t_ratefit \"$@\"\n"
				"else\n\tcompdef _ratefit ratefit\nfi\n");
}

static enum rf_exit run(rf_call *call, GError **error)
{
	const char *const *operands = rf_call_operands(call);
	bool is_bash = g_strcmp0(operands[0], "bash") == 0;
	if ((!is_bash && g_strcmp0(operands[0], "zsh") != 0) || operands[1]) {
		rf_fail(error, "completion needs one shell's name (bash or zsh)");
		return RF_EXIT_ERROR;
	}
	g_autoptr(GString) script = g_string_new(NULL);
	(is_bash ? write_bash : write_zsh)(script);
	return rf_call_print_text(call, script->str, error) ? RF_EXIT_DONE : RF_EXIT_ERROR;
}

const struct rf_command rf_command_completion = {
	.name = "completion",
	.operands = "bash|zsh",
	.summary = "print a shell's completion script",
	.description = "Prints the script that lets a shell complete ratefit's commands and options.",
	.examples = (const char *const[]){ "ratefit completion bash -o ratefit.bash",
					   "ratefit completion zsh -o _ratefit", NULL },
	.is_for_programs = true,
	.run = run,
};
