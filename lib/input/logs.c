/* Reads log files into an input's trace, and drops the requests that were logged twice. */
#include "input/details.h"
#include "input/internal.h"
#include "log/read/reader.h"

struct loading {
	rf_input *input;
	const struct rf_input_request *request;
	rf_fields omitted_fields; /* the request's `timed_fields`, until a log turns out to have durations or costs */
	_Atomic bool needs_every_field;
};

/* The columns to read. RF_WITH(CUSTOM) is replaced by one column for each of the user's own fields. */
static rf_fields wanted_fields(const struct rf_input_request *request)
{
	rf_fields fields = (request->fields & (RF_WITH(CUSTOM) - 1)) | RF_DUPLICATE_FIELDS;
	fields |= fields & RF_WITH(AMOUNT) ? RF_ALL_AMOUNTS : 0;
	const char *const *custom = rf_log_settings_custom(request->settings);
	for (unsigned i = 0; request->fields & RF_WITH(CUSTOM) && custom[i]; i++)
		fields |= RF_FIELD_BIT(RF_FIELD_CUSTOM + i);
	return fields;
}

rf_trace *rf_input_trace_new(const struct rf_input_request *request)
{
	rf_trace *trace = rf_trace_new(request->fields, request->resources);
	for (const char *const *name = rf_log_settings_custom(request->settings);
	     request->fields & RF_WITH(CUSTOM) && *name; name++)
		rf_trace_add_custom(trace, *name);
	if (request->fields & RF_WITH(AMOUNT))
		rf_trace_name_amounts(trace, rf_log_settings_amounts(request->settings));
	return trace;
}

static bool begin_trace(void *context, rf_names *names[RF_FIELD_COUNT], GError **error)
{
	(void)error;
	const struct loading *loading = context;
	rf_input *input = loading->input;
	g_clear_pointer(&input->trace, rf_trace_free);
	input->trace = rf_input_trace_new(loading->request);
	rf_trace_keep_also(input->trace, RF_DUPLICATE_FIELDS | RF_WITH(EXCLUDED));
	input->details->choice.filter->counts = (struct rf_filter_counts){ 0 };
	rf_shared_identities_free(input->details->shared_identities);
	input->details->shared_identities = rf_shared_identities_new();
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		if (rf_field_is_named(field) &&
		    (wanted_fields(loading->request) | RF_WITH(CALLER)) & RF_FIELD_BIT(field))
			names[field] = rf_trace_names(input->trace, field);
	return true;
}

static bool append_block(void *context, const struct rf_delivery *delivery)
{
	struct loading *loading = context;
	const rf_input *input = loading->input;
	if (delivery->block->duration_us || delivery->block->cost) {
		loading->needs_every_field = true;
		if (loading->omitted_fields)
			return false;
	}
	rf_shared_identities_add(input->details->shared_identities, rf_trace_names(input->trace, RF_FIELD_CALLER),
				 delivery->block, delivery->identity_samples);
	return rf_trace_append(input->trace, delivery->block, delivery->origin);
}

static bool has_pipe(const GPtrArray *files)
{
	for (guint i = 0; i < files->len; i++)
		if (rf_log_file_is_pipe(files->pdata[i]))
			return true;
	return false;
}

/*
 * If a log has durations or costs after all, the logs are read again with every field. A pipe cannot be, so all of its
 * fields are read, and those that prove needless are kept from the passes.
 */
bool rf_input_read_logs(rf_input *input, const struct rf_input_request *request, const GPtrArray *files, GError **error)
{
	if (!rf_input_make_filter(input, request, error))
		return false;
	struct loading loading = { input, request, has_pipe(files) ? 0 : request->timed_fields };
	struct rf_log_read_options reading = { request->settings,
					       wanted_fields(request) & ~loading.omitted_fields,
					       request->span,
					       request->resources.threads,
					       { begin_trace, append_block, &loading },
					       input->details->choice.filter,
					       .progress = request->progress,
					       .progress_context = request->progress_context,
					       .memory_bytes = request->resources.memory_bytes };
	GPtrArray *sources = rf_log_read(files, &reading, error);
	if (sources && loading.needs_every_field && loading.omitted_fields) {
		g_ptr_array_unref(sources);
		loading.omitted_fields = 0;
		reading.fields = wanted_fields(request);
		sources = rf_log_read(files, &reading, error);
	}
	if (!sources)
		return false;
	if (!loading.needs_every_field)
		rf_trace_hide(input->trace, request->timed_fields);
	g_ptr_array_extend_and_steal(input->details->sources, sources);
	rf_duplicates_drop(input->trace, input->details->undecided);
	return true;
}

static bool read_snapshot(void *context, const GPtrArray *files, GError **error)
{
	const struct loading *loading = context;
	return rf_input_read_logs(loading->input, loading->request, files, error) &&
	       rf_log_require_requests(loading->input->details->sources, error);
}

bool rf_input_load_logs(rf_input *input, const struct rf_input_request *request, GError **error)
{
	if (!rf_log_with_snapshot(request->paths, read_snapshot, &(struct loading){ input, request }, error))
		return false;
	rf_input_drop_excluded(input);
	return true;
}
