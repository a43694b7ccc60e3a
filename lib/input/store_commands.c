#include "input/store_commands.h"

#include "input/details.h"
#include "input/health.h"
#include "input/stored.h"
#include "store/ingest.h"
#include "store/prune.h"

#include <sys/stat.h>

#define PREVIEW_FILES 20

struct file_row {
	const char *name, *format, *outcome;
	int64_t added, duplicates;
};

static void add_holdings(const char *store_path, struct rf_holdings held, rf_node *result)
{
	struct stat file = { 0 };
	int64_t size_bytes = stat(store_path, &file) == 0 ? file.st_size : RF_ABSENT;
	rf_node *facts = rf_add_object(result, "store", NULL);
	rf_add(facts, "requests", NULL, rf_count(held.requests));
	rf_add(facts, "first", NULL, held.requests > 0 ? rf_time(held.first_us) : rf_null(NULL));
	rf_add(facts, "last", NULL, held.requests > 0 ? rf_time(held.last_us) : rf_null(NULL));
	rf_add(facts, "size_bytes", NULL, rf_count_or_null(size_bytes));

	g_autofree char *path = g_filename_display_name(store_path), *size = g_format_size((guint64)file.st_size);
	if (held.requests == 0)
		rf_say(result, RF_PLAIN, "%s holds no requests.", path);
	else
		rf_say(result, RF_PLAIN, "%s holds %s from %s to %s (UTC), in %s.", path,
		       rf_counted(held.requests, "request").text, rf_minute_words(NULL, held.first_us).text,
		       rf_minute_words(NULL, held.last_us).text, size);
}

/* Like a command's `input`, but with no trace behind it. What the store already had counts for nothing. */
static const GArray *add_input(const rf_ingested *ingested, const char *store_path, rf_node *result)
{
	rf_input input = { .details = &(struct rf_input_details){ .sources = ingested->sources,
								  .undecided = ingested->undecided } };
	input.warnings = rf_keep(result, rf_warnings_new(), (GDestroyNotify)g_array_unref);
	struct rf_holdings read = { 0, INT64_MAX, INT64_MIN };
	for (guint index = 0; index < ingested->sources->len; index++) {
		const struct rf_source *source = ingested->sources->pdata[index];
		input.lines += source->lines;
		input.unreadable += source->unreadable;
		input.duplicates += source->duplicates;
		if (source->requests > 0)
			read = (struct rf_holdings){ read.requests + rf_unique_requests(source),
						     MIN(read.first_us, source->first_us),
						     MAX(read.last_us, source->last_us) };
	}
	rf_judge_orphans(&input, store_path, ingested->orphans);
	rf_judge_sources(&input, RF_ALL_TIME);
	for (guint index = 0; index < ingested->gone->len; index++)
		rf_input_warn(&input, "skipped-file",
			      "%s was skipped: it is gone (if it was rotated, the next ingest takes it)",
			      (char *)ingested->gone->pdata[index]);
	rf_judge_undecided(&input);

	rf_node *facts = rf_add_object(result, "input", "");
	rf_add(facts, "lines", NULL, rf_count(input.lines));
	rf_add(facts, "requests", NULL, rf_count(read.requests));
	rf_add(facts, "unreadable", NULL, rf_count(input.unreadable));
	rf_add(facts, "first", NULL, read.requests > 0 ? rf_time(read.first_us) : rf_null(NULL));
	rf_add(facts, "last", NULL, read.requests > 0 ? rf_time(read.last_us) : rf_null(NULL));
	rf_describe_sources(&input, facts);
	return input.warnings;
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
	int64_t added = 0, reread = 0;
	for (size_t index = 0; index < count; index++) {
		const struct rf_source *source = ingested->sources->pdata[index];
		struct rf_ingest_outcome outcome = g_array_index(ingested->outcomes, struct rf_ingest_outcome, index);
		rows[index] = (struct file_row){ source->name, source->format ? source->format : "",
						 kinds[outcome.kind], outcome.added, source->duplicates };
		reread += outcome.kind == RF_INGEST_REREAD;
		added += rows[index].added;
	}
	rf_add_table(result, "files", "",
		     &(struct rf_table){ .columns = columns,
					 .column_count = G_N_ELEMENTS(columns),
					 .rows = rows,
					 .row_bytes = sizeof(*rows),
					 .row_count = count,
					 .preview_rows = PREVIEW_FILES,
					 .main = true });
	rf_add(result, "added", NULL, rf_count(added));
	if (added > 0)
		rf_say(result, RF_GOOD, "Added %s.", rf_counted(added, "request").text);
	else if (reread == 0)
		rf_say(result, RF_PLAIN, "Nothing was new.");
	if (reread > 0)
		rf_say(result, RF_PLAIN, "Read %s anew with these options, in place of the old reading.",
		       rf_counted(reread, "log").text);
	rf_add(result, "dropped", NULL, rf_count(ingested->stored_copies + ingested->orphans.requests));
	if (ingested->stored_copies > 0)
		rf_say(result, RF_PLAIN, "Dropped %s that would otherwise count twice.",
		       rf_counted(ingested->stored_copies, "stored request").text);
}

rf_node *rf_input_ingest(const struct rf_input_request *request, struct rf_store_change change, const GArray **warnings,
			 GError **error)
{
	struct rf_ingest_request ingest = { request->paths,	      change.path,	  change.wait_us,
					    request->settings,	      request->resources, request->progress,
					    request->progress_context };
	rf_ingested *ingested = rf_store_ingest(&ingest, error);
	if (!ingested)
		return NULL;
	g_autoptr(rf_node) result = rf_object_new();
	rf_keep(result, ingested, (GDestroyNotify)rf_ingested_free);
	*warnings = add_input(ingested, change.path, result);
	add_files(ingested, result);
	add_holdings(change.path, ingested->held, result);
	return g_steal_pointer(&result);
}

rf_node *rf_input_prune(struct rf_store_change change, int64_t before_us, GError **error)
{
	g_autoptr(rf_store) store = rf_store_open(change.path, RF_STORE_WRITE, change.wait_us, error);
	struct rf_pruned pruned;
	struct rf_holdings held;
	if (!store || !rf_store_prune(store, before_us, &pruned, error) || !rf_store_holdings(store, &held, error))
		return NULL;
	rf_node *result = rf_object_new();
	rf_add(result, "before", NULL, rf_time(before_us));
	rf_add(result, "dropped", NULL, rf_count(pruned.requests));
	rf_say(result, RF_PLAIN, "Dropped %s from before %s (UTC).", rf_counted(pruned.requests, "request").text,
	       rf_minute_words(NULL, before_us).text);
	g_autofree char *damage = rf_orphans_message(change.path, pruned.orphans);
	if (damage)
		rf_say(result, RF_CAUTION, "%s", damage);
	add_holdings(change.path, held, result);
	return result;
}
