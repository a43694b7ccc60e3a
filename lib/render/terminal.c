/* The terminal's page: headings, aligned facts, wrapped prose and code. Tables are in terminal_table.c. */
#include "render/terminal.h"

#include "render/text.h"
#include "render/value.h"
#include "render/view.h"

#define INDENT 2
#define LONGEST_ALIGNED_LABEL 40

enum rf_style rf_style_of_tone(enum rf_tone tone)
{
	static const enum rf_style styles[] = {
		[RF_PLAIN] = RF_STYLE_PLAIN,
		[RF_GOOD] = RF_STYLE_GREEN,
		[RF_CAUTION] = RF_STYLE_YELLOW,
		[RF_BAD] = RF_STYLE_RED,
	};
	return styles[tone];
}

void rf_append_styled(GString *out, const char *text, enum rf_style style, bool colour)
{
	static const char *const codes[] = { [RF_STYLE_BOLD] = "1",
					     [RF_STYLE_DIM] = "2",
					     [RF_STYLE_GREEN] = "32",
					     [RF_STYLE_YELLOW] = "33",
					     [RF_STYLE_RED] = "31" };
	if (colour && style != RF_STYLE_PLAIN && *text)
		g_string_append_printf(out, "\033[%sm%s\033[0m", codes[style], text);
	else
		g_string_append(out, text);
}

/* Ends a line that has `indent` cells already. */
static void finish_line(struct rf_terminal *terminal, const char *visible, enum rf_style style, size_t indent)
{
	g_autoptr(GString) lines = g_string_new(NULL);
	rf_append_wrapped(lines, visible, indent, MIN(terminal->options->width, RF_PROSE_WIDTH));
	g_string_truncate(lines, lines->len - 1);
	rf_append_styled(terminal->text, lines->str, style, terminal->options->colour);
	g_string_append_c(terminal->text, '\n');
}

static char *visible_prose(const struct rf_terminal *terminal, const char *text, const char *kept)
{
	GString *visible = g_string_new(NULL);
	rf_append_prose(visible, text, kept, terminal->options);
	return g_string_free(visible, false);
}

void rf_terminal_prose(struct rf_terminal *terminal, const char *text, enum rf_style style, size_t indent)
{
	g_autofree char *visible = visible_prose(terminal, text, "");
	rf_append_spaces(terminal->text, indent);
	finish_line(terminal, visible, style, indent);
}

static void write_bullet(struct rf_terminal *terminal, const rf_node *sentence, size_t indent)
{
	g_autofree char *visible = visible_prose(terminal, sentence->value.text, "");
	rf_append_spaces(terminal->text, indent);
	g_string_append(terminal->text, "- ");
	finish_line(terminal, visible, rf_style_of_tone(sentence->tone), indent + 2);
}

static size_t label_width(const struct rf_terminal *terminal, const rf_node *node)
{
	g_autofree char *label = visible_prose(terminal, node->label, "");
	return rf_text_width(label);
}

/* The width to which the labels of the facts from `first` on are padded. */
static size_t aligned_width(const struct rf_terminal *terminal, const GPtrArray *nodes, guint first)
{
	size_t longest = terminal->options->width ? terminal->options->width / 2 : LONGEST_ALIGNED_LABEL;
	size_t width = 0;
	for (guint i = first; i < nodes->len && rf_is_fact(nodes->pdata[i]); i++) {
		size_t own = label_width(terminal, nodes->pdata[i]);
		if (own <= longest)
			width = MAX(width, own);
	}
	return width;
}

static void write_fact(struct rf_terminal *terminal, const rf_node *fact, size_t indent, size_t aligned)
{
	g_autoptr(GString) value = g_string_new(NULL);
	if (fact->kind == RF_SCALAR)
		rf_append_words(value, fact->value, terminal->options);
	for (guint i = 0; fact->kind == RF_LIST && i < fact->children->len; i++) {
		g_string_append(value, i ? ", " : "");
		rf_append_words(value, ((const rf_node *)fact->children->pdata[i])->value, terminal->options);
	}
	g_autofree char *label = visible_prose(terminal, fact->label, "");
	size_t own = rf_text_width(label);
	size_t value_at = aligned || own ? MAX(aligned, own) + 2 : 0;
	rf_append_spaces(terminal->text, indent);
	rf_append_styled(terminal->text, label, RF_STYLE_DIM, terminal->options->colour);
	rf_append_spaces(terminal->text, value_at - own);
	finish_line(terminal, value->str, rf_style_of_tone(fact->tone), indent + value_at);
}

/* Never wrapped: it is there to be copied. */
static void write_code(struct rf_terminal *terminal, const char *code, size_t indent)
{
	g_autofree char *visible = visible_prose(terminal, code, "\n\t");
	g_autoptr(GPtrArray) lines = rf_wrap(visible, 0, false);
	for (guint i = 0; i < lines->len; i++) {
		const char *line = lines->pdata[i];
		rf_append_spaces(terminal->text, *line ? indent : 0);
		g_string_append_printf(terminal->text, "%s\n", line);
	}
}

static void write_children(struct rf_terminal *terminal, const rf_node *parent, size_t indent);

static void write_block(struct rf_terminal *terminal, const rf_node *node, size_t indent)
{
	if (*node->label)
		rf_terminal_prose(terminal, node->label, RF_STYLE_BOLD, indent);
	if (*node->label || node->kind == RF_CODE)
		indent += INDENT;
	if (node->kind == RF_TABLE)
		rf_terminal_table(terminal, &node->table, indent);
	else if (node->kind == RF_CODE)
		write_code(terminal, node->value.text, indent);
	else
		write_children(terminal, node, indent);
}

/* Facts run together, and so do sentences; a blank line parts all else. */
static bool run_together(const rf_node *before, const rf_node *node)
{
	if (rf_is_fact(before))
		return rf_is_fact(node);
	bool continues = node->kind == RF_SENTENCE || (node->kind == RF_CODE && !*node->label);
	return before->kind == RF_SENTENCE && continues;
}

static void write_children(struct rf_terminal *terminal, const rf_node *parent, size_t indent)
{
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	for (guint i = 0; i < parent->children->len; i++)
		if (rf_is_shown(parent->children->pdata[i]))
			g_ptr_array_add(shown, parent->children->pdata[i]);

	size_t aligned = 0;
	for (guint i = 0; i < shown->len && rf_flush_text_if_full(terminal->out, terminal->text); i++) {
		const rf_node *node = shown->pdata[i];
		bool begins_run = i == 0 || !run_together(shown->pdata[i - 1], node);
		if (begins_run)
			aligned = aligned_width(terminal, shown, i);
		if (begins_run && i > 0)
			g_string_append_c(terminal->text, '\n');

		if (rf_is_fact(node))
			write_fact(terminal, node, indent, aligned);
		else if (node->kind != RF_SENTENCE)
			write_block(terminal, node, indent);
		else if (parent->kind == RF_LIST)
			write_bullet(terminal, node, indent);
		else
			rf_terminal_prose(terminal, node->value.text, rf_style_of_tone(node->tone), indent);
	}
}

void rf_write_terminal(FILE *out, const rf_node *result, const struct rf_render_options *options)
{
	g_autoptr(GString) text = g_string_new(NULL);
	write_children(&(struct rf_terminal){ .out = out, .options = options, .text = text }, result, 0);
	rf_flush_text(out, text);
}
