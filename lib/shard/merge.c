/*
 * The work of `shard-merge`: it merges the metadata of the input's pieces, or the shards' partial results of a pass.
 * These parts may come in any order, and more than once; a missing one is an error.
 */
#include "containers/sets.h"
#include "containers/sort.h"
#include "shard/internal.h"
#include "shard/message.h"
#include "shard/split.h"

/* Parts that are numbered from 0, each taken once. */
struct numbered_parts {
	const char *noun;
	uint32_t count;
	bool *present;
	bool (*take)(void *context, uint32_t number, GVariant *part, GError **error);
	void *context;
};

static bool take_part(void *context, GVariant *body, GError **error)
{
	struct numbered_parts *expected = context;
	uint32_t number;
	g_variant_get_child(body, 0, "u", &number);
	if (number >= expected->count)
		return rf_fail(error, "there is no %s %u: the job has %u", expected->noun, number, expected->count);
	if (expected->present[number])
		return true;
	expected->present[number] = true;
	g_autoptr(GVariant) part = g_variant_get_child_value(body, 1);
	return expected->take(expected->context, number, part, error);
}

static bool take_all(struct numbered_parts expected, const char *const *parts, const char *type, uint64_t fingerprint,
		     GError **error)
{
	g_autofree bool *present = expected.present = g_new0(bool, expected.count);
	for (; *parts; parts++)
		if (!rf_messages_read(*parts, type, fingerprint, take_part, &expected, error))
			return false;
	for (uint32_t number = 0; number < expected.count; number++)
		if (!present[number])
			return rf_fail(error, "%s %u of %u is missing, so no answer would be whole (run it again)",
				       expected.noun, number, expected.count);
	return true;
}

/* Returns a union-find forest in which each number is its own set. */
static uint32_t *sets_new(uint32_t count)
{
	uint32_t *parents = g_new(uint32_t, count);
	for (uint32_t i = 0; i < count; i++)
		parents[i] = i;
	return parents;
}

/* One hash from a piece's sample of its requests. */
struct piece_sample {
	int64_t sample;
	uint32_t piece, kind; /* enum rf_sample_kind */
};

struct metadata_merge {
	rf_input_metadata *metadata;
	GArray *piece_samples;
	uint32_t *piece_sets; /* union-find sets of the pieces that may share requests */
	GPtrArray *files; /* by piece, a list of names */
};

static bool take_metadata(void *context, uint32_t piece, GVariant *part, GError **error)
{
	struct metadata_merge *merge = context;
	g_autoptr(GVariant) metadata = g_variant_get_child_value(part, 0), samples = g_variant_get_child_value(part, 1);
	g_variant_get_child(metadata, 0, "^aay", &merge->files->pdata[piece]);
	size_t count;
	const struct rf_tally_entry *entries = g_variant_get_fixed_array(samples, &count, sizeof(*entries));
	for (size_t i = 0; i < count; i++)
		g_array_append_vals(merge->piece_samples,
				    &(struct piece_sample){ entries[i].key, piece, (uint32_t)entries[i].sum }, 1);

	/* A copy of a whole file has the same first line, even where --since leaves none of its requests. */
	const GPtrArray *sources = merge->metadata->sources;
	guint first_new = sources->len;
	if (!rf_input_metadata_add(merge->metadata, metadata, error))
		return false;
	for (guint i = first_new; i < sources->len; i++) {
		const struct rf_source *source = sources->pdata[i];
		struct piece_sample piece_sample = { (int64_t)source->origin.source_hash, piece, RF_SAMPLE_LINES };
		if (source->requests > 0)
			g_array_append_val(merge->piece_samples, piece_sample);
	}
	return true;
}

/* Joins the sets of the pieces that share a sample, and returns whether any were apart before. */
static bool join_overlapping_pieces(struct metadata_merge *merge)
{
	g_array_sort(merge->piece_samples, rf_compare_int64s);
	const struct piece_sample *all = (const struct piece_sample *)merge->piece_samples->data;
	bool joined = false;
	for (guint first = 0, next = 0; first < merge->piece_samples->len; first = next) {
		uint32_t kinds = 0;
		for (; next < merge->piece_samples->len && all[next].sample == all[first].sample; next++)
			kinds |= all[next].kind;
		for (guint other = first + 1; kinds == RF_SAMPLE_LINES && other < next; other++)
			joined |= rf_join_sets(merge->piece_sets, all[first].piece, all[other].piece);
	}
	return joined;
}

static void list_files_to_read_together(rf_job *job, struct metadata_merge *merge)
{
	char ***files = (char ***)merge->files->pdata;
	for (uint32_t piece = job->piece_count; piece-- > 0;) {
		uint32_t first = rf_set_of(merge->piece_sets, piece);
		if (first == piece) {
			if (g_strv_length(files[piece]) > 1)
				g_ptr_array_add(job->together, g_strdupv(files[piece]));
			continue;
		}
		g_autoptr(GStrvBuilder) both = g_strv_builder_new();
		g_strv_builder_addv(both, (const char **)files[first]);
		g_strv_builder_addv(both, (const char **)files[piece]);
		g_strfreev(files[first]);
		files[first] = g_strv_builder_end(both);
	}
}

bool rf_merge_metadata(rf_job *job, const char *const *parts, const rf_log_settings *settings, GError **error)
{
	g_autoptr(rf_input_metadata) metadata = rf_input_metadata_new();
	g_autoptr(GArray) piece_samples = g_array_new(false, false, sizeof(struct piece_sample));
	g_autofree uint32_t *piece_sets = sets_new(job->piece_count);
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	g_ptr_array_set_size(files, (int)job->piece_count);
	struct metadata_merge merge = { metadata, piece_samples, piece_sets, files };
	struct numbered_parts expected = { "piece", job->piece_count, NULL, take_metadata, &merge };
	if (!take_all(expected, parts, RF_PIECE_METADATA_TYPE, rf_job_spec_fingerprint(job), error))
		return false;
	if (join_overlapping_pieces(&merge)) {
		g_ptr_array_set_size(job->together, 0);
		list_files_to_read_together(job, &merge);
	} else {
		job->metadata = g_variant_ref_sink(rf_input_metadata_variant(metadata, settings));
	}
	return true;
}

struct partial_merge {
	const struct rf_pass *pass;
	uint32_t caller_count;
};

static bool take_partial(void *context, G_GNUC_UNUSED uint32_t shard, GVariant *part, GError **error)
{
	const struct partial_merge *merge = context;
	return rf_partial_add(merge->pass, merge->caller_count, part, error);
}

bool rf_merge_partials(rf_job *job, const char *const *parts, const rf_trace *trace, const struct rf_pass *pass,
		       GError **error)
{
	struct partial_merge merge = { pass, rf_trace_summary(trace)->caller_count };
	struct numbered_parts expected = { "shard", job->shard_count, NULL, take_partial, &merge };
	if (!take_all(expected, parts, RF_SHARD_PARTIAL_TYPE, rf_job_fingerprint(job), error))
		return false;
	g_ptr_array_add(job->results, g_variant_ref_sink(rf_partial_of(pass, merge.caller_count)));
	return true;
}

bool rf_place_partitions(rf_job *job, rf_trace *trace, const uint32_t *partition_of, GError **error)
{
	uint32_t count = rf_trace_summary(trace)->caller_count, groups = count;
	const rf_names *callers = rf_trace_names(trace, RF_FIELD_CALLER);
	g_autofree uint32_t *sets = sets_new(count), *first_of = g_new(uint32_t, count);
	memset(first_of, 0xff, count * sizeof(*first_of));
	for (uint32_t caller = 0; caller < count; caller++) {
		uint32_t leader = rf_names_find(callers, rf_str_of(rf_job_leader(job, rf_names_text(callers, caller))));
		groups -= leader != RF_NO_NAME && rf_join_sets(sets, caller, leader);
	}
	uint32_t groups_before = groups;
	for (uint32_t caller = 0; caller < count; caller++) {
		uint32_t *first = &first_of[partition_of[caller]];
		*first = MIN(*first, caller);
		groups -= rf_join_sets(sets, caller, *first);
	}
	if (groups == groups_before)
		return true;
	if (groups == 1)
		return rf_fail(error, "this cannot be split into shards: a limit or a target needs the requests of all "
				      "callers in one order of time (run it with ratefit alone)");
	for (uint32_t caller = 0; caller < count; caller++)
		if (rf_set_of(sets, caller) != caller)
			g_hash_table_insert(job->leaders, g_strdup(rf_names_text(callers, caller)),
					    g_strdup(rf_names_text(callers, rf_set_of(sets, caller))));
	rf_job_start_over(job);
	return true;
}
