/* What was not read: unreadable lines, and files that were skipped or came twice. */
#include "input/details.h"
#include "input/health.h"

/* A file or a day with unreadable lines. */
struct loss {
	const char *name; /* NULL for a day */
	int64_t day, unreadable, lines;
};

static int by_most_lost(const void *a, const void *b)
{
	const struct loss *left = a, *right = b;
	return RF_COMPARE(right->unreadable, left->unreadable);
}

static void append_worst(GString *message, const char *heading, GArray *losses)
{
	if (losses->len == 0)
		return;
	g_array_sort(losses, by_most_lost); /* stable, so ties stay by name or day */
	g_string_append_printf(message, " %s: ", heading);
	for (size_t index = 0; rf_list_next(message, index, losses->len); index++) {
		const struct loss *loss = &g_array_index(losses, struct loss, index);
		g_string_append_printf(message, "%s (%s, %s)", loss->name ? loss->name : rf_day_words(loss->day).text,
				       rf_count_words(loss->unreadable).text,
				       rf_share_words(loss->unreadable, loss->lines).text);
	}
	g_string_append_c(message, '.');
}

/* The length of the folder that all sources are in. */
static size_t common_folder_bytes(const GPtrArray *sources)
{
	const char *first = ((const struct rf_source *)sources->pdata[0])->name;
	size_t bytes = strlen(first);
	for (guint index = 0; index < sources->len; index++)
		while (bytes && (first[bytes - 1] != '/' ||
				 strncmp(first, ((const struct rf_source *)sources->pdata[index])->name, bytes) != 0))
			bytes--;
	return bytes;
}

static void append_worst_files(GString *message, const GPtrArray *sources)
{
	size_t folder_bytes = common_folder_bytes(sources);
	g_autoptr(GArray) losses = g_array_new(false, false, sizeof(struct loss));
	for (guint index = 0; index < sources->len; index++) {
		const struct rf_source *source = sources->pdata[index];
		struct loss loss = { .name = source->name + folder_bytes,
				     .unreadable = source->unreadable,
				     .lines = source->lines };
		if (loss.unreadable > 0)
			g_array_append_val(losses, loss);
	}
	if (sources->len > 1)
		append_worst(message, "By file", losses);
}

static void append_worst_days(GString *message, const GPtrArray *sources, struct rf_span span)
{
	int64_t first_day = rf_floor_div(span.begin_us, RF_DAY_US), last_day = rf_floor_div(span.end_us - 1, RF_DAY_US);
	g_auto(rf_tally) unreadable = { 0 }, lines = { 0 };
	for (guint index = 0; index < sources->len; index++) {
		const GArray *days = ((const struct rf_source *)sources->pdata[index])->days;
		for (guint place = 0; place < days->len; place++) {
			const struct rf_source_day *day = &g_array_index(days, struct rf_source_day, place);
			if (day->day < first_day || day->day > last_day)
				continue;
			rf_tally_add(&unreadable, day->day, day->unreadable);
			rf_tally_add(&lines, day->day, day->requests + day->unreadable);
		}
	}
	g_autoptr(GArray) days = rf_tally_entries(&unreadable);
	g_autoptr(GArray) losses = g_array_new(false, false, sizeof(struct loss));
	for (guint index = 0; index < days->len; index++) {
		struct rf_tally_entry day = g_array_index(days, struct rf_tally_entry, index);
		struct loss loss = { .day = day.key, .unreadable = day.sum, .lines = rf_tally_get(&lines, day.key) };
		g_array_append_val(losses, loss);
	}
	if (lines.page_count > 1)
		append_worst(message, "By day (UTC)", losses);
}

static int64_t count_flaw(const GPtrArray *sources, enum rf_flaw flaw)
{
	int64_t count = 0;
	for (guint index = 0; index < sources->len; index++)
		count += ((const struct rf_source *)sources->pdata[index])->flaws[flaw];
	return count;
}

/* The first few lines with this flaw, in the first file that has one. */
static void append_examples(GString *message, const GPtrArray *sources, enum rf_flaw flaw)
{
	for (guint index = 0; index < sources->len; index++) {
		const struct rf_source *source = sources->pdata[index];
		const int64_t *lines = source->flaw_lines[flaw];
		if (source->flaws[flaw] == 0)
			continue;
		g_string_append_printf(message, " (%s:%" G_GINT64_FORMAT, source->name, lines[0]);
		for (size_t example = 1; example < RF_SOURCE_EXAMPLES && lines[example]; example++)
			g_string_append_printf(message, ", :%" G_GINT64_FORMAT, lines[example]);
		g_string_append_c(message, ')');
		return;
	}
}

static void judge_unreadable(rf_input *input, struct rf_span span)
{
	const GPtrArray *sources = input->details->sources;
	if (input->unreadable == 0)
		return;
	g_autoptr(GString) message = g_string_new(NULL);
	g_string_printf(message, "%s of %s (%s) could not be read, so the traffic may be understated",
			rf_count_words(input->unreadable).text, rf_counted(input->lines, "line").text,
			rf_share_words(input->unreadable, input->lines).text);
	int64_t in_whole_files = 0;
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++)
		in_whole_files += count_flaw(sources, flaw);
	const char *separator = in_whole_files == input->unreadable ? ":" : ". In the whole files:";
	for (enum rf_flaw flaw = 0; flaw < RF_FLAW_COUNT; flaw++) {
		int64_t count = count_flaw(sources, flaw);
		if (count == 0)
			continue;
		g_string_append_printf(message, "%s %s %s", separator, rf_count_words(count).text, rf_flaw_words(flaw));
		append_examples(message, sources, flaw);
		separator = ";";
	}
	g_string_append_c(message, '.');
	append_worst_files(message, sources);
	append_worst_days(message, sources, span);
	bool only_cut = count_flaw(sources, RF_FLAW_CUT) == in_whole_files;
	rf_input_warn(input, "unreadable", "%s %s", message->str,
		      only_cut ? "That is usual for a log that is still being written; else copy it again."
			       : "If those lines are requests, describe them with --log-format, --regex or --field.");
}

static void judge_skipped(rf_input *input)
{
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		if (!source->skipped)
			continue;
		g_autofree char *reason = rf_shareable_skip_reason(source);
		rf_input_warn(input, "skipped-file", "%s was skipped: %s", source->name, reason);
	}
}

static void judge_duplicates(rf_input *input)
{
	g_autoptr(GPtrArray) copies = g_ptr_array_new();
	for (guint index = 0; index < input->details->sources->len; index++) {
		struct rf_source *source = input->details->sources->pdata[index];
		/* For an ingest, meeting what the store holds is no surprise. */
		if (source->duplicate_of && source->known < 0)
			g_ptr_array_add(copies, source);
	}
	if (copies->len == 0)
		return;
	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t index = 0; rf_list_next(list, index, copies->len); index++) {
		const struct rf_source *copy = copies->pdata[index];
		g_string_append_printf(list, "%s repeats %s", copy->name, copy->duplicate_of);
	}
	rf_input_warn(input, "duplicate-input",
		      "The same content came twice and was read once: %s. Check that no other file was meant.",
		      list->str);
}

void rf_judge_sources(rf_input *input, struct rf_span span)
{
	judge_unreadable(input, span);
	judge_skipped(input);
	judge_duplicates(input);
}
