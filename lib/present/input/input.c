/* Builds the `input` object of a result, which says what was read, in which formats, and what was left out. */
#include "present/input/input.h"

#include "input/totals.h"

static void add_fields(rf_node *parent, const char *key, char *const *fields)
{
	rf_node *object = rf_add_object(parent, key, NULL);
	for (; *fields; fields++) {
		g_autofree char *role = g_strndup(*fields, strcspn(*fields, "="));
		rf_add(object, role, NULL, rf_text(*fields + strlen(role) + 1));
	}
}

static void suggest(rf_node *parent, char *const *hints)
{
	g_autoptr(GString) flags = g_string_new("");
	for (; *hints; hints++)
		rf_append_shell_word(g_string_append(flags, " --field "), *hints);
	if (flags->len)
		rf_say(parent, RF_CAUTION, "Some unmapped fields look useful. If they are what they seem, add:%s",
		       flags->str);
}

static void add_formats(const GArray *groups, rf_node *parent)
{
	rf_node *list = rf_add_list(parent, "formats", NULL);
	for (guint i = 0; i < groups->len; i++) {
		const struct rf_format_group *group = &g_array_index(groups, struct rf_format_group, i);
		rf_node *item = rf_add_object(list, NULL, NULL);
		rf_add(item, "format", NULL, rf_text(group->example->format));
		rf_add(item, "files", NULL, rf_count(group->files));
		rf_add(item, "requests", NULL, rf_count(group->requests));
		add_fields(item, "fields", group->example->mapping);
		add_fields(item, "suggested_fields", group->example->hints);
		g_autofree char *fields = g_strjoinv(", ", group->example->mapping);
		rf_say(parent, RF_PLAIN, "Format of %s: %s (%s).", rf_counted(group->files, "file").text,
		       group->example->format, fields);
		suggest(parent, group->example->hints);
	}
}

static void add_flaw(enum rf_flaw flaw, const struct rf_flaw_total *total, rf_node *list)
{
	if (total->lines == 0)
		return;
	rf_node *item = rf_add_object(list, NULL, NULL);
	rf_add(item, "reason", NULL, rf_text(rf_flaw_key(flaw)));
	rf_add(item, "lines", NULL, rf_count(total->lines));
	rf_node *examples = rf_add_list(item, "examples", NULL);
	for (size_t i = 0; i < total->example_count; i++)
		rf_add(examples, NULL, NULL,
		       rf_text(rf_keep_printf(examples, "%s:%" G_GINT64_FORMAT, total->examples[i].source->name,
					      total->examples[i].line)));
}

static void add_warnings(const rf_input *input, rf_node *parent)
{
	rf_node *list = rf_add_list(parent, "warnings", NULL);
	for (guint i = 0; i < input->warnings->len; i++) {
		const struct rf_warning *warning = rf_warning_at(input->warnings, i);
		g_autofree char *message = rf_warning_message(input, warning);
		rf_node *item = rf_add_object(list, NULL, NULL);
		rf_add(item, "code", NULL, rf_text(rf_warning_code(warning)));
		rf_add(item, "message", NULL, rf_text(message));
	}
}

void rf_say_warnings(const rf_input *input, enum rf_tone tone, rf_node *parent)
{
	for (guint i = 0; i < input->warnings->len; i++) {
		g_autofree char *message = rf_warning_message(input, rf_warning_at(input->warnings, i));
		rf_say(parent, tone, "%s", message);
	}
}

static void say_totals(const rf_input *input, rf_node *parent)
{
	int64_t other_records = input->source_totals->other_records;
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	g_autoptr(GString) left_out = g_string_new("");
	if (input->unreadable)
		g_string_append_printf(left_out, "; %s unreadable (%s)", rf_count_words(input->unreadable).text,
				       rf_share_words(input->unreadable, input->lines).text);
	if (input->duplicates)
		g_string_append_printf(left_out, "; %s", rf_counted(input->duplicates, "duplicate").text);
	if (input->excluded)
		g_string_append_printf(left_out, "; %s excluded", rf_count_words(input->excluded).text);
	if (other_records)
		g_string_append_printf(left_out, "; %s with a header or a message", rf_count_words(other_records).text);
	rf_say(parent, RF_PLAIN, "Read %s of %s, %s to %s %s (%s%s).", rf_counted(summary->requests, "request").text,
	       rf_counted(summary->caller_count, "caller").text, rf_minute_words(input->zone, summary->first_us).text,
	       rf_minute_words(input->zone, summary->last_us).text, rf_zone_name(input->zone),
	       rf_counted(input->lines, "line").text, left_out->str);
	g_autofree char *flags = rf_input_filter_flags(input);
	if (*flags)
		rf_say(parent, RF_PLAIN, "Chosen with %s", flags);
}

void rf_describe_sources(const rf_input *input, rf_node *node)
{
	rf_add(node, "duplicates", NULL, rf_count(input->duplicates));
	rf_add(node, "other_records", NULL, rf_count(input->source_totals->other_records));
	add_formats(input->source_totals->formats, node);
	rf_node *flaws = rf_add_list(node, "unreadable_reasons", NULL);
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++)
		add_flaw(flaw, &input->source_totals->flaws[flaw], flaws);
	add_warnings(input, node);
}

void rf_describe_input(const rf_input *input, rf_node *result)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);

	rf_node *node = rf_add_object(result, "input", "");
	say_totals(input, node);
	rf_add(node, "lines", NULL, rf_count(input->lines));
	rf_add(node, "requests", NULL, rf_count(summary->requests));
	rf_add(node, "unreadable", NULL, rf_count(input->unreadable));
	rf_add(node, "excluded", NULL, rf_count(input->excluded));

	rf_add(node, "first", NULL, rf_time(summary->first_us));
	rf_add(node, "last", NULL, rf_time(summary->last_us));
	rf_add(node, "resolution_s", NULL, rf_duration(input->resolution_us));
	rf_describe_sources(input, node);
}
