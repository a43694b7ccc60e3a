/* Says what an ingest added or a prune dropped, and what the store holds now. */
#include "present/input/store.h"

#include "log/source.h"
#include "present/input/input.h"

#define PREVIEW_FILES 20

struct file_row {
	const char *name, *format, *outcome;
	int64_t added, duplicates;
};

static void add_first_and_last(struct rf_stored_totals holdings, rf_node *parent)
{
	rf_add(parent, "first", NULL, holdings.requests > 0 ? rf_time(holdings.first_us) : rf_null(NULL));
	rf_add(parent, "last", NULL, holdings.requests > 0 ? rf_time(holdings.last_us) : rf_null(NULL));
}

static void add_holdings(const rf_store_report *report, rf_node *result)
{
	struct rf_stored_totals held = report->held;
	rf_node *store = rf_add_object(result, "store", NULL);
	rf_add(store, "requests", NULL, rf_count(held.requests));
	add_first_and_last(held, store);
	rf_add(store, "size_bytes", NULL, rf_count_or_null(report->size_bytes));

	g_autofree char *path = g_filename_display_name(report->path),
			*size = g_format_size((guint64)MAX(report->size_bytes, 0));
	if (held.requests == 0)
		rf_say(result, RF_PLAIN, "%s holds no requests.", path);
	else
		rf_say(result, RF_PLAIN, "%s holds %s from %s to %s (UTC), in %s.", path,
		       rf_counted(held.requests, "request").text, rf_minute_words(NULL, held.first_us).text,
		       rf_minute_words(NULL, held.last_us).text, size);
}

/* Fills an `input` object like that of other commands, from the report, since an ingest builds no trace. */
static void add_input(const rf_store_report *report, rf_node *input)
{
	rf_add(input, "lines", NULL, rf_count(report->input->lines));
	rf_add(input, "requests", NULL, rf_count(report->read.requests));
	rf_add(input, "unreadable", NULL, rf_count(report->input->unreadable));
	add_first_and_last(report->read, input);
	rf_describe_sources(report->input, input);
}

static void add_files(const rf_ingested *ingested, rf_node *result)
{
	static const struct rf_column columns[] = {
		{ "file", "File", RF_TEXT, offsetof(struct file_row, name) },
		{ "outcome", "Is", RF_TEXT, offsetof(struct file_row, outcome) },
		{ "format", "Format", RF_TEXT, offsetof(struct file_row, format) },
		{ "added", "Added", RF_COUNT, offsetof(struct file_row, added) },
		{ "duplicates", "Duplicates", RF_COUNT, offsetof(struct file_row, duplicates) },
	};
	static const char *const kinds[] = {
		[RF_INGEST_NEW] = "new",       [RF_INGEST_KNOWN] = "known",	    [RF_INGEST_GROWN] = "grown",
		[RF_INGEST_REREAD] = "reread", [RF_INGEST_DUPLICATE] = "duplicate", [RF_INGEST_SKIPPED] = "skipped",
	};
	size_t count = ingested->sources->len;
	struct file_row *rows = rf_keep(result, g_new(struct file_row, count), g_free);
	for (size_t index = 0; index < count; index++) {
		const struct rf_source *source = ingested->sources->pdata[index];
		struct rf_ingest_outcome outcome = g_array_index(ingested->outcomes, struct rf_ingest_outcome, index);
		rows[index] = (struct file_row){ source->name, source->format ? source->format : "",
						 kinds[outcome.kind], outcome.added, source->duplicates };
	}
	rf_add_table(result, "files", "",
		     &(struct rf_table){ .columns = columns,
					 .column_count = G_N_ELEMENTS(columns),
					 .rows = rows,
					 .row_bytes = sizeof(*rows),
					 .row_count = count,
					 .preview_rows = PREVIEW_FILES,
					 .main = true });
}

rf_node *rf_describe_ingest(const rf_store_report *report, bool quiet)
{
	rf_node *result = rf_object_new();
	add_input(report, rf_add_object(result, "input", quiet ? NULL : ""));
	add_files(report->ingested, result);
	rf_add(result, "added", NULL, rf_count(report->added));
	if (report->added > 0)
		rf_say(result, RF_GOOD, "Added %s.", rf_counted(report->added, "request").text);
	else if (report->reread_logs == 0)
		rf_say(result, RF_PLAIN, "Nothing was new.");
	if (report->reread_logs > 0)
		rf_say(result, RF_PLAIN, "Read %s anew, in place of the old reading.",
		       rf_counted(report->reread_logs, "log").text);
	rf_add(result, "dropped", NULL, rf_count(report->dropped));
	if (report->ingested->stored_copies > 0)
		rf_say(result, RF_PLAIN, "Dropped %s that would otherwise count twice.",
		       rf_counted(report->ingested->stored_copies, "stored request").text);
	add_holdings(report, result);
	return result;
}

rf_node *rf_describe_prune(const rf_store_report *report, int64_t before_us)
{
	rf_node *result = rf_object_new();
	rf_add(result, "before", NULL, rf_time(before_us));
	rf_add(result, "dropped", NULL, rf_count(report->dropped));
	rf_say(result, RF_PLAIN, "Dropped %s from before %s (UTC).", rf_counted(report->dropped, "request").text,
	       rf_minute_words(NULL, before_us).text);
	rf_say_warnings(report->input, RF_CAUTION, result);
	add_holdings(report, result);
	return result;
}
