/* Warns of what was not read: unreadable lines, files that were skipped or cut, and files that repeat another. */
#include "input/details.h"
#include "input/internal.h"

#define LOGCLI_LIMIT 30 /* its default */

/* The sort is stable, so items with equal counts stay in order of name or of day. */
static int by_most_lines(const void *a, const void *b)
{
	const struct rf_warning_item *left = a, *right = b;
	return RF_COMPARE(right->count, left->count);
}

/* The length of the folder prefix that the names of all sources share. */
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

static GArray *worst_files(const GPtrArray *sources)
{
	size_t folder_bytes = common_folder_bytes(sources);
	GArray *files = rf_warning_items_new();
	for (guint index = 0; sources->len > 1 && index < sources->len; index++) {
		const struct rf_source *source = sources->pdata[index];
		if (source->unreadable > 0)
			rf_add_warning_item(files, (struct rf_warning_item){ source->name + folder_bytes,
									     .count = source->unreadable,
									     .whole = source->lines });
	}
	g_array_sort(files, by_most_lines);
	return files;
}

static GArray *worst_days(const GPtrArray *sources, struct rf_span span)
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
	GArray *worst = rf_warning_items_new();
	for (guint index = 0; lines.page_count > 1 && index < days->len; index++) {
		struct rf_tally_entry day = g_array_index(days, struct rf_tally_entry, index);
		rf_add_warning_item(worst, (struct rf_warning_item){ .count = day.sum,
								     .whole = rf_tally_get(&lines, day.key),
								     .span = rf_day_span(NULL, day.key) });
	}
	g_array_sort(worst, by_most_lines);
	return worst;
}

static void check_unreadable(rf_input *input, struct rf_span span)
{
	const GPtrArray *sources = input->details->sources;
	if (input->unreadable > 0)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_UNREADABLE, .count = input->unreadable, .whole = input->lines,
					     .items = worst_files(sources), .days = worst_days(sources, span) });
}

static void check_skipped(rf_input *input)
{
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		if (!source->skipped)
			continue;
		g_autofree char *reason = rf_shareable_skip_reason(source);
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_SKIPPED_FILE, source->name, reason });
	}
}

static void check_duplicates(rf_input *input)
{
	g_autoptr(GArray) copies = rf_warning_items_new();
	for (guint index = 0; index < input->details->sources->len; index++) {
		struct rf_source *source = input->details->sources->pdata[index];
		/* An ingest expects logs that the store already knows, so those get no warning. */
		if (source->duplicate_of && source->known < 0)
			rf_add_warning_item(copies, (struct rf_warning_item){ source->name, source->duplicate_of });
	}
	if (copies->len > 0)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_DUPLICATE_FILES, .items = g_steal_pointer(&copies) });
}

static bool is_continued(const GPtrArray *sources, const struct rf_page_cut *cut)
{
	for (guint index = 0; index < sources->len; index++)
		if (rf_pages_continue(&((const struct rf_source *)sources->pdata[index])->pages, cut))
			return true;
	return false;
}

/* logcli writes no pages, so only the count of its lines shows its limit. */
static bool is_cut_by_logcli(const struct rf_source *source)
{
	return source->format && g_str_has_prefix(source->format, "loki+") && !source->pages.first_entries &&
	       !source->duplicate_of && (source->lines == LOGCLI_LIMIT || rf_is_likely_limit(source->lines, 0));
}

static void check_cut_results(rf_input *input)
{
	const GPtrArray *sources = input->details->sources;
	g_autoptr(GArray) cuts = rf_warning_items_new();
	for (guint index = 0; index < sources->len; index++) {
		const struct rf_source *source = sources->pdata[index];
		const struct rf_page_cut *cut = &source->pages.cut;
		if (is_cut_by_logcli(source))
			rf_add_warning_item(cuts, (struct rf_warning_item){ source->name, .count = source->lines });
		else if (cut->entries && !source->duplicate_of && !is_continued(sources, cut))
			rf_add_warning_item(
				cuts, (struct rf_warning_item){ source->name, cut->is_forward ? "after" : "before",
								cut->entries,
								.span = { cut->time_ns / 1000, cut->time_ns / 1000 } });
	}
	if (cuts->len > 0)
		rf_warn(input->warnings, (struct rf_warning){ RF_WARN_CUT_RESULT, .items = g_steal_pointer(&cuts) });
}

void rf_health_check_sources(rf_input *input, struct rf_span span)
{
	check_unreadable(input, span);
	check_skipped(input);
	check_duplicates(input);
	check_cut_results(input);
}
