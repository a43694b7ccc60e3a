/* Runs an ingest or a prune, and gathers its totals and warnings. */
#include "input/store_commands.h"

#include "input/details.h"
#include "input/internal.h"
#include "input/stored.h"
#include "input/totals.h"
#include "store/prune.h"

#include <sys/stat.h>

static rf_store_report *report_new(const char *path, struct rf_stored_totals held, struct rf_stored_totals orphans)
{
	struct stat file;
	rf_store_report *report = g_new(rf_store_report, 1);
	*report = (rf_store_report){ path, rf_input_new(), held, stat(path, &file) == 0 ? file.st_size : RF_ABSENT };
	rf_judge_orphans(report->input->warnings, path, orphans);
	return report;
}

/* Adds up the logs that the ingest read. The report's input shares the ingest's arrays, and does not copy them. */
static void count_logs(rf_store_report *report)
{
	const rf_ingested *ingested = report->ingested;
	rf_input *input = report->input;
	g_ptr_array_unref(input->details->sources);
	g_array_unref(input->details->undecided);
	input->details->sources = g_ptr_array_ref(ingested->sources);
	input->details->undecided = g_array_ref(ingested->undecided);

	struct rf_stored_totals read = { 0, INT64_MAX, INT64_MIN };
	for (guint index = 0; index < ingested->sources->len; index++) {
		const struct rf_source *source = ingested->sources->pdata[index];
		struct rf_ingest_outcome outcome = g_array_index(ingested->outcomes, struct rf_ingest_outcome, index);
		input->lines += source->lines;
		input->unreadable += source->unreadable;
		input->duplicates += source->duplicates;
		report->added += outcome.added;
		report->reread_logs += outcome.kind == RF_INGEST_REREAD;
		if (source->requests > 0)
			read = (struct rf_stored_totals){ read.requests + rf_unique_requests(source),
							  MIN(read.first_us, source->first_us),
							  MAX(read.last_us, source->last_us) };
	}
	report->read = read;
	input->source_totals = rf_source_totals_new(ingested->sources);
}

rf_store_report *rf_input_ingest(const struct rf_input_request *request, struct rf_store_change change, GError **error)
{
	struct rf_ingest_request ingest = { request->paths,	      change.path,	  change.wait_us,
					    request->settings,	      request->resources, request->progress,
					    request->progress_context };
	rf_ingested *ingested = rf_store_ingest(&ingest, error);
	if (!ingested)
		return NULL;
	rf_store_report *report = report_new(change.path, ingested->held, ingested->orphans);
	report->ingested = ingested;
	report->dropped = ingested->stored_copies + ingested->orphans.requests;
	count_logs(report);
	rf_health_check_sources(report->input, RF_ALL_TIME);
	for (guint index = 0; index < ingested->gone->len; index++)
		rf_warn(report->input->warnings,
			(struct rf_warning){ RF_WARN_GONE_FILE, ingested->gone->pdata[index] });
	rf_health_check_undecided(report->input);
	return report;
}

rf_store_report *rf_input_prune(struct rf_store_change change, int64_t before_us, GError **error)
{
	g_autoptr(rf_store) store = rf_store_open(change.path, RF_STORE_WRITE, change.wait_us, error);
	struct rf_pruned pruned;
	struct rf_stored_totals held;
	if (!store || !rf_store_prune(store, before_us, &pruned, error) || !rf_store_totals(store, &held, error))
		return NULL;
	rf_store_report *report = report_new(change.path, held, pruned.orphans);
	report->dropped = pruned.requests;
	return report;
}

void rf_store_report_free(rf_store_report *report)
{
	if (!report)
		return;
	rf_input_free(report->input);
	g_clear_pointer(&report->ingested, rf_ingested_free);
	g_free(report);
}
