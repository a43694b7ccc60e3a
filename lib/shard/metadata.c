/* Converts the input's metadata to a GVariant, and merges such variants from the pieces of the input. */
#include "shard/metadata.h"

#include "shard/message.h"
#include "store/record.h"
#include "trace/summary.h"

/*
 * Accumulators may be keyed by the ids of names, so all shards need the same ids. Paths are the exception: there
 * can be billions, and only routes are ever counted.
 */
static bool is_shared(enum rf_field field)
{
	return rf_field_is_named(field) && field != RF_FIELD_PATH;
}

rf_input_metadata *rf_input_metadata_new(void)
{
	rf_input_metadata *metadata = g_new(rf_input_metadata, 1);
	*metadata = (rf_input_metadata){
		.files = g_ptr_array_new_with_free_func(g_free),
		.sources = g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free),
		.caller_requests = g_array_new(false, true, sizeof(int64_t)),
		.summary = rf_summary_empty(),
		.shared_identities = rf_shared_identities_new(),
		.undecided = rf_undecided_list_new(),
		.read = { INT64_MAX, INT64_MIN },
	};
	rf_field_names_init(metadata->names);
	return metadata;
}

void rf_input_metadata_free(rf_input_metadata *metadata)
{
	if (!metadata)
		return;
	g_ptr_array_unref(metadata->files);
	g_clear_pointer(&metadata->sources, g_ptr_array_unref);
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(metadata->names[field]);
	g_array_unref(metadata->caller_requests);
	rf_tally_clear(&metadata->summary.per_second);
	rf_shared_identities_free(metadata->shared_identities);
	g_array_unref(metadata->undecided);
	g_free(metadata);
}

/* Gives two strings for each source: its record as a store would write it, and its `duplicate_of`, which that lacks. */
static GVariant *sources_variant(const rf_input_metadata *metadata, const rf_log_settings *settings)
{
	GVariantBuilder texts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aay"));
	for (guint i = 0; i < metadata->sources->len; i++) {
		g_autoptr(rf_record) record = rf_record_new(metadata->sources->pdata[i], settings);
		g_autofree char *text = rf_record_write(record);
		const struct rf_source *source = g_steal_pointer(&record->source);
		g_variant_builder_add(&texts, "^ay", text);
		g_variant_builder_add(&texts, "^ay", source->duplicate_of ? source->duplicate_of : "");
	}
	return g_variant_builder_end(&texts);
}

static GVariant *names_variant(const rf_input_metadata *metadata)
{
	GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aay"));
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		g_autoptr(GString) texts = g_string_new(NULL);
		for (uint32_t id = 0; is_shared(field) && id < rf_names_count(metadata->names[field]); id++)
			g_string_append_c(g_string_append(texts, rf_names_text(metadata->names[field], id)), '\0');
		g_variant_builder_add_value(&fields, rf_array_variant("y", texts->str, texts->len, 1));
	}
	return g_variant_builder_end(&fields);
}

static GVariant *undecided_variant(const rf_input_metadata *metadata)
{
	GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayayxxx)"));
	for (guint i = 0; i < metadata->undecided->len; i++) {
		const struct rf_undecided *one = &g_array_index(metadata->undecided, struct rf_undecided, i);
		g_variant_builder_add(&all, "(^ay^ayxxx)", one->earlier, one->later, one->requests, one->first_us,
				      one->last_us);
	}
	return g_variant_builder_end(&all);
}

static void add_undecided(rf_input_metadata *metadata, GVariant *all)
{
	for (size_t i = 0; i < g_variant_n_children(all); i++) {
		struct rf_undecided one;
		g_variant_get_child(all, i, "(^ay^ayxxx)", &one.earlier, &one.later, &one.requests, &one.first_us,
				    &one.last_us);
		g_array_append_val(metadata->undecided, one);
	}
}

static GVariant *choice_variant(const rf_input_metadata *metadata)
{
	return g_variant_new("(@ax@axxx)",
			     rf_array_variant("x", &metadata->choice_counts,
					      sizeof(metadata->choice_counts) / sizeof(int64_t), sizeof(int64_t)),
			     rf_array_variant("x", &metadata->filter_counts,
					      sizeof(metadata->filter_counts) / sizeof(int64_t), sizeof(int64_t)),
			     metadata->read.begin_us, metadata->read.end_us);
}

static void add_numbers(void *sums, size_t sums_bytes, GVariant *array)
{
	size_t count;
	const int64_t *numbers = g_variant_get_fixed_array(array, &count, sizeof(int64_t));
	for (size_t i = 0; i < MIN(count, sums_bytes / sizeof(int64_t)); i++)
		((int64_t *)sums)[i] += numbers[i];
}

static void add_choice(rf_input_metadata *metadata, GVariant *choice)
{
	g_autoptr(GVariant) choice_counts = NULL, filter_counts = NULL;
	struct rf_span read;
	g_variant_get(choice, "(@ax@axxx)", &choice_counts, &filter_counts, &read.begin_us, &read.end_us);
	add_numbers(&metadata->choice_counts, sizeof(metadata->choice_counts), choice_counts);
	add_numbers(&metadata->filter_counts, sizeof(metadata->filter_counts), filter_counts);
	metadata->read = (struct rf_span){ MIN(metadata->read.begin_us, read.begin_us),
					   MAX(metadata->read.end_us, read.end_us) };
}

GVariant *rf_input_metadata_variant(const rf_input_metadata *metadata, const rf_log_settings *settings)
{
	const struct rf_trace_summary *summary = &metadata->summary;
	const GArray *requests = metadata->caller_requests;
	return g_variant_new(
		"(@aay@aay@aay@ax(xxxtb@ayxx)@a(xx)@a(xx)@a(ayayxxx)@(axaxxx))",
		g_variant_new_bytestring_array((const char *const *)metadata->files->pdata, metadata->files->len),
		sources_variant(metadata, settings), names_variant(metadata),
		rf_array_variant("x", requests->data, requests->len, sizeof(int64_t)), summary->requests,
		summary->first_us, summary->last_us, summary->fields, (gboolean)summary->written_at_end,
		rf_array_variant("y", summary->amount_places, RF_AMOUNT_FIELDS, 1), summary->opaque_calls,
		summary->opaque_refusals, rf_tally_variant(&summary->per_second),
		rf_tally_variant(rf_shared_identities_tally(metadata->shared_identities)), undecided_variant(metadata),
		choice_variant(metadata));
}

static bool add_sources(rf_input_metadata *metadata, char **texts)
{
	for (; texts[0] && texts[1]; texts += 2) {
		g_autoptr(rf_record) record = rf_record_read(*texts);
		if (!record)
			return false;
		record->source->duplicate_of = *texts[1] ? g_strdup(texts[1]) : NULL;
		g_ptr_array_add(metadata->sources, g_steal_pointer(&record->source));
	}
	return true;
}

static bool add_names(rf_input_metadata *metadata, enum rf_field field, GVariant *texts, GVariant *caller_requests)
{
	size_t length, caller_count, index = 0;
	const char *text = g_variant_get_fixed_array(texts, &length, 1);
	const int64_t *requests = g_variant_get_fixed_array(caller_requests, &caller_count, sizeof(*requests));
	for (size_t done = 0; done < length; index++) {
		struct rf_str name = { text + done, strnlen(text + done, length - done) };
		uint32_t id = rf_names_add(metadata->names[field], name);
		done += name.len + 1;
		if (field != RF_FIELD_CALLER || index >= caller_count)
			continue;
		g_array_set_size(metadata->caller_requests, MAX(metadata->caller_requests->len, id + 1));
		g_array_index(metadata->caller_requests, int64_t, id) += requests[index];
	}
	return field != RF_FIELD_CALLER || index == caller_count;
}

bool rf_input_metadata_add(rf_input_metadata *metadata, GVariant *other, GError **error)
{
	g_auto(GStrv) sources = NULL;
	g_autoptr(GVariant) names = NULL, requests = NULL, per_second = NULL, shared_identities = NULL,
			    undecided = NULL, choice = NULL, places = NULL;
	struct rf_trace_summary part = { 0 }, *summary = &metadata->summary;
	gboolean written_at_end;
	g_variant_get(other, "(aay^aay@aay@ax(xxxtb@ayxx)@a(xx)@a(xx)@a(ayayxxx)@(axaxxx))", NULL, &sources, &names,
		      &requests, &part.requests, &part.first_us, &part.last_us, &part.fields, &written_at_end, &places,
		      &part.opaque_calls, &part.opaque_refusals, &per_second, &shared_identities, &undecided, &choice);
	bool valid = add_sources(metadata, sources) && g_variant_n_children(names) == RF_FIELD_COUNT;
	for (enum rf_field field = 0; valid && field < RF_FIELD_COUNT; field++) {
		g_autoptr(GVariant) texts = g_variant_get_child_value(names, field);
		valid = !is_shared(field) || add_names(metadata, field, texts, requests);
	}
	part.written_at_end = written_at_end;
	for (size_t i = 0; i < MIN(g_variant_n_children(places), RF_AMOUNT_FIELDS); i++)
		g_variant_get_child(places, i, "y", &part.amount_places[i]);
	rf_summary_merge(summary, &part);
	add_undecided(metadata, undecided);
	add_choice(metadata, choice);
	rf_tally_add_variant(&summary->per_second, per_second);
	rf_tally_add_variant(rf_shared_identities_tally(metadata->shared_identities), shared_identities);
	return valid || rf_fail(error, "a census cannot be read (put the same program on every machine)");
}
