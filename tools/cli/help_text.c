/* Lays out the text of `ratefit --help` and of each command's --help, from the tables of commands and options. */
#include "cli/commands.h"
#include "render/terminal.h"
#include "render/text.h"

#define DEFAULT_WIDTH 80
#define INDENT 2
#define WIDEST_TERM 28

static size_t page_width(size_t width)
{
	return width ? MIN(width, RF_PROSE_WIDTH) : DEFAULT_WIDTH;
}

static void append_entry(GString *page, const char *term, size_t term_width, const char *text, size_t width)
{
	size_t text_at = INDENT + term_width + 2;
	g_string_append_printf(page, "%*s%-*s", INDENT, "", (int)term_width + 2, term);
	if (strlen(term) > term_width) {
		g_string_truncate(page, page->len - (strlen(term) == term_width + 1));
		g_string_append_printf(page, "\n%*s", (int)text_at, "");
	}
	rf_append_wrapped(page, text, text_at, width);
}

static void append_commands(GString *page, const char *title, bool is_for_programs, size_t width)
{
	size_t name_width = 0;
	for (size_t i = 0; rf_commands[i]; i++)
		name_width = MAX(name_width, strlen(rf_commands[i]->name));
	g_string_append_printf(page, "\n%s:\n", title);
	for (size_t i = 0; rf_commands[i]; i++)
		if (rf_commands[i]->is_for_programs == is_for_programs)
			append_entry(page, rf_commands[i]->name, name_width, rf_commands[i]->summary, width);
}

char *rf_program_help_text(size_t width)
{
	GString *page = g_string_new("ratefit: " RF_TAGLINE "\n\nUsage: ratefit COMMAND [INPUT...] [OPTIONS]\n");
	append_commands(page, "Commands", false, page_width(width));
	append_commands(page, "For other programs", true, page_width(width));
	g_string_append(page, "\nExamples:\n"
			      "  ratefit audit access.log\n"
			      "  ratefit recommend access.log --write-policy limits.yaml\n"
			      "  ratefit check access.log --policy limits.yaml\n\n");
	rf_append_wrapped(page, RF_ABOUT_INPUT "\n\nratefit COMMAND --help shows a command's options, with examples.",
			  0, page_width(width));
	return g_string_free(page, false);
}

static char *option_term(const struct rf_option *option)
{
	const char letter[] = { '-', option->letter, ',', ' ', '\0' };
	return g_strconcat(option->letter ? letter : "", "--", option->name, option->argument ? " " : NULL,
			   option->argument, NULL);
}

static size_t option_term_width(const struct rf_command *command)
{
	g_autoptr(GArray) options = rf_all_options(command);
	size_t width = 0;
	for (guint i = 0; i < options->len; i++) {
		g_autofree char *term = option_term(&g_array_index(options, struct rf_option, i));
		if (strlen(term) <= WIDEST_TERM)
			width = MAX(width, strlen(term));
	}
	return width;
}

static void append_options(GString *page, const struct rf_command *command, enum rf_option_group group, size_t width)
{
	g_autoptr(GArray) options = rf_option_group(command, group);
	if (options->len)
		g_string_append_printf(page, "\n%s:\n", rf_option_group_title(group));
	size_t term_width = option_term_width(command);
	for (guint i = 0; i < options->len; i++) {
		const struct rf_option *option = &g_array_index(options, struct rf_option, i);
		g_autofree char *term = option_term(option);
		append_entry(page, term, term_width, option->help, width);
	}
}

char *rf_command_help_text(const struct rf_command *command, size_t width)
{
	GString *page = g_string_new(NULL);
	g_string_append_printf(page, "Usage: ratefit %s %s%s[OPTIONS]\n\n", command->name, command->operands,
			       *command->operands ? " " : "");
	rf_append_wrapped(page, command->description, 0, page_width(width));
	for (size_t i = 0; command->examples[i]; i++)
		g_string_append_printf(page, "%s  %s\n", i ? "" : "\nExamples:\n", command->examples[i]);
	for (enum rf_option_group group = 0; group < RF_OPTION_GROUPS; group++)
		append_options(page, command, group, page_width(width));
	return g_string_free(page, false);
}
