/*
 * Makes an ordinary command do one step of a job that runs over shards, such as on Spark. Every step runs the command
 * from its start. This file replaces the opening of the input and the running of passes: finished passes are filled in
 * from the job, and at the first unfinished one the process does its part and stops the command.
 */
#include "shard/step.h"

#include "log/read/reader.h"
#include "replay/engine/replay.h"
#include "shard/internal.h"
#include "shard/message.h"
#include "store/codec/codec.h"
#include "store/store.h"

void rf_step_clear(rf_step *step)
{
	g_clear_pointer(&step->inputs, g_ptr_array_unref);
	g_clear_pointer(&step->metadata, rf_input_metadata_free);
}

/* Stops the command by an error that the program takes for "this step is done". */
static bool pause_command(GError **error)
{
	g_set_error_literal(error, RF_ERROR, RF_ERROR_PAUSED, "the other shards must do their part");
	return false;
}

rf_policy *rf_step_policy(rf_step *step, const char *path, GError **error)
{
	const char *text = g_hash_table_lookup(step->job->policies, path);
	if (step->role != RF_STEP_MERGE)
		return rf_policy_parse(text ? text : "", path, error);
	g_autoptr(rf_policy) policy = rf_policy_load(path, error);
	if (!policy)
		return NULL;
	g_autofree char *current = rf_policy_text(policy);
	if (text && !g_str_equal(text, current)) {
		rf_fail_at(error, path, 0, "the policy has changed since the job began (begin it again)");
		return NULL;
	}
	g_hash_table_insert(step->job->policies, g_strdup(path), g_steal_pointer(&current));
	return g_steal_pointer(&policy);
}

bool rf_step_check_shardable(const rf_policy *policy, GError **error)
{
	g_autofree char *why = NULL;
	return rf_candidate_scope(&(struct rf_candidate){ .policy = policy }, &why) != RF_SCOPE_ALL ||
	       rf_fail(error, "the policy cannot be split into shards: %s (run it with ratefit alone)", why);
}

static void add_input(rf_step *step, const char *name, int64_t size_bytes)
{
	struct rf_listed_input *input = g_malloc(sizeof(*input) + strlen(name) + 1);
	input->size_bytes = size_bytes;
	memcpy(input->name, name, strlen(name) + 1);
	g_ptr_array_add(step->inputs, input);
}

static bool list_inputs_to_read(rf_step *step, GError **error)
{
	step->inputs = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GStrvBuilder) local = g_strv_builder_new();
	for (const char *const *path = step->request->paths; *path; path++) {
		if (g_str_equal(*path, "-") || rf_is_store(*path))
			return rf_fail_at(error, *path, 0,
					  "shards are read from log files, not from a pipe or a store");
		if (strstr(*path, "://"))
			add_input(step, *path, RF_ABSENT); /* the Spark driver lists a URL's files */
		else
			g_strv_builder_add(local, *path);
	}
	g_auto(GStrv) paths = g_strv_builder_end(local);
	g_autoptr(GPtrArray) files =
		paths[0] ? rf_log_list_files((const char *const *)paths, error) : g_ptr_array_new();
	for (guint i = 0; files && i < files->len; i++) {
		const struct rf_log_file *file = files->pdata[i];
		add_input(step, file->path, file->size_bytes);
	}
	return files && pause_command(error);
}

struct loading {
	rf_trace *trace;
	rf_decoder *decoder;
	int64_t rows;
};

static bool load_block(void *context, GVariant *body, GError **error)
{
	struct loading *loading = context;
	struct rf_origin origin = { 0 };
	gboolean written_at_end;
	g_autoptr(GVariant) bytes = NULL, resources = NULL;
	g_variant_get(body, "(xtttb@ay@au)", &origin.source_first_us, &origin.source_hash, &origin.tiebreak_hash,
		      &origin.offset, &written_at_end, &bytes, &resources);
	origin.written_at_end = written_at_end;
	const char *fault;
	struct rf_decoded *decoded =
		rf_decode(loading->decoder, (struct rf_str){ g_variant_get_data(bytes), g_variant_get_size(bytes) },
			  RF_ALL_FIELDS, &fault);
	if (!decoded)
		return rf_fail(error, "a shard's block cannot be read: %s", fault);
	rf_fields fields = rf_block_fields(&decoded->block);
	RF_EACH_FIELD (field, fields)
		if (rf_field_is_named(field))
			rf_decoded_intern(decoded, field, rf_trace_names(loading->trace, field));
	loading->rows += (int64_t)decoded->block.count;
	struct rf_block block = decoded->block;
	size_t count;
	const uint32_t *resource = g_variant_get_fixed_array(resources, &count, sizeof(*resource));
	block.resource = count == block.count ? (uint32_t *)resource : NULL;
	rf_trace_append(loading->trace, &block, origin); /* rf_trace_seal() reports a failure */
	return true;
}

static bool load_shard(const rf_step *step, rf_trace *trace, GError **error)
{
	g_autoptr(rf_decoder) decoder = rf_decoder_new();
	struct loading loading = { trace, decoder };
	uint64_t fingerprint = rf_job_spec_fingerprint(step->job);
	for (const char *const *part = step->parts; *part; part++)
		if (!rf_messages_read(*part, RF_SHARD_BLOCK_TYPE, fingerprint, load_block, &loading, error))
			return false;
	const GArray *requests = step->metadata->caller_requests;
	int64_t expected = 0;
	for (uint32_t caller = 0; caller < requests->len; caller++)
		if (rf_job_shard_of(step->job, rf_trace_caller(trace, caller)) == step->shard)
			expected += g_array_index(requests, int64_t, caller);
	return (loading.rows == expected && rf_names_count(rf_trace_names(trace, RF_FIELD_CALLER)) == requests->len) ||
	       rf_fail(error, "shard %u has %s, and the logs gave it %s: blocks are missing, repeated or another's",
		       step->shard, rf_counted(loading.rows, "request").text, rf_count_words(expected).text);
}

static bool run_local(const rf_step *step, rf_trace *trace, const struct rf_pass *pass, GError **error)
{
	if (!rf_trace_run_local(trace, pass, error))
		return false;
	rf_message_write(step->output, rf_job_fingerprint(step->job),
			 g_variant_new("(u@" RF_PARTIAL_TYPE ")", step->shard,
				       rf_partial_of(pass, rf_trace_summary(trace)->caller_count)));
	return pause_command(error);
}

/* Takes the place of each pass: uses the job's result if it has one, and else does this step's share of the pass. */
static bool exchange(void *context, rf_trace *trace, const struct rf_pass *pass, GError **error)
{
	rf_step *step = context;
	rf_job *job = step->job;
	size_t number = step->passes_done++;
	if (number < job->results->len)
		return rf_partial_add(pass, rf_trace_summary(trace)->caller_count, job->results->pdata[number], error);
	if (step->role == RF_STEP_RUN)
		return run_local(step, trace, pass, error);
	if (step->parts)
		return rf_merge_partials(job, g_steal_pointer(&step->parts), trace, pass, error);
	if (pass->partition_of && !rf_place_partitions(job, trace, pass->partition_of, error))
		return false;
	return job->metadata ? pause_command(error) : list_inputs_to_read(step, error);
}

/* Fills the input as reading the logs would, with the requests of this shard alone. */
static bool fill_input(void *context, rf_input *input, const struct rf_input_request *request, GError **error)
{
	rf_step *step = context;
	rf_input_metadata *metadata = step->metadata = rf_input_metadata_new();
	if (!rf_input_metadata_add(metadata, step->job->metadata, error) ||
	    !rf_input_make_filter(input, request, error))
		return false;
	input->details->choice.counts = metadata->choice_counts;
	input->details->choice.filter->counts = metadata->filter_counts;
	input->details->choice.read = metadata->read;
	input->trace = rf_input_trace_new(request);
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		for (uint32_t id = 0; metadata->names[field] && id < rf_names_count(metadata->names[field]); id++)
			rf_names_add(rf_trace_names(input->trace, field),
				     rf_str_of(rf_names_text(metadata->names[field], id)));
	if (step->role == RF_STEP_RUN && !load_shard(step, input->trace, error))
		return false;
	metadata->summary.caller_requests = (const void *)metadata->caller_requests->data;
	rf_trace_make_shard(input->trace, &metadata->summary, (struct rf_exchange){ exchange, step });
	g_ptr_array_extend_and_steal(input->details->sources, g_steal_pointer(&metadata->sources));
	rf_tally_merge(rf_shared_identities_tally(input->details->shared_identities),
		       rf_shared_identities_tally(metadata->shared_identities));
	rf_undecided_list_add(input->details->undecided, metadata->undecided);
	rf_sources_sort(input->details->sources);
	return rf_log_require_requests(input->details->sources, error);
}

/* Returns true once the job has the input's metadata. Until then it does its step, and pauses the command. */
static bool ensure_logs_read(rf_step *step, GError **error)
{
	if (step->role == RF_STEP_READ)
		return rf_split_piece(step->job, &step->piece, step->request, step->output, error) &&
		       pause_command(error);
	if (step->job->metadata)
		return true;
	if (step->role == RF_STEP_RUN)
		return rf_fail(error, "the job's logs have not been read yet (merge their censuses first)");
	if (step->parts && !rf_merge_metadata(step->job, g_steal_pointer(&step->parts), step->request->settings, error))
		return false;
	return step->job->metadata || list_inputs_to_read(step, error);
}

rf_input *rf_step_open(rf_step *step, const struct rf_input_request *request, GError **error)
{
	g_assert(!step->request);
	step->request = request;
	return ensure_logs_read(step, error) ? rf_input_open_by(request, fill_input, step, error) : NULL;
}
