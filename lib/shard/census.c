#include "shard/census.h"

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

rf_census *rf_census_new(void)
{
	rf_census *census = g_new(rf_census, 1);
	*census = (rf_census){
		.files = g_ptr_array_new_with_free_func(g_free),
		.sources = g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free),
		.caller_requests = g_array_new(false, true, sizeof(int64_t)),
		.summary = rf_summary_empty(),
		.shared_identities = rf_shared_identities_new(),
		.undecided = rf_undecided_list_new(),
	};
	rf_field_names_init(census->names);
	return census;
}

void rf_census_free(rf_census *census)
{
	if (!census)
		return;
	g_ptr_array_unref(census->files);
	g_clear_pointer(&census->sources, g_ptr_array_unref);
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++)
		rf_names_free(census->names[field]);
	g_array_unref(census->caller_requests);
	rf_tally_clear(&census->summary.per_second);
	rf_shared_identities_free(census->shared_identities);
	g_array_unref(census->undecided);
	g_free(census);
}

/* For each source, a store's record of it, and then what it repeats, which a store has no need of. */
static GVariant *sources_variant(const rf_census *census, const rf_log_settings *settings)
{
	GVariantBuilder texts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aay"));
	for (guint i = 0; i < census->sources->len; i++) {
		g_autoptr(rf_record) record = rf_record_new(census->sources->pdata[i], settings);
		g_autofree char *text = rf_record_write(record);
		const struct rf_source *source = g_steal_pointer(&record->source);
		g_variant_builder_add(&texts, "^ay", text);
		g_variant_builder_add(&texts, "^ay", source->duplicate_of ? source->duplicate_of : "");
	}
	return g_variant_builder_end(&texts);
}

static GVariant *names_variant(const rf_census *census)
{
	GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aay"));
	for (enum rf_field field = 0; field < RF_FIELD_COUNT; field++) {
		g_autoptr(GString) texts = g_string_new(NULL);
		for (uint32_t id = 0; is_shared(field) && id < rf_names_count(census->names[field]); id++)
			g_string_append_c(g_string_append(texts, rf_names_text(census->names[field], id)), '\0');
		g_variant_builder_add_value(&fields, rf_array_variant("y", texts->str, texts->len, 1));
	}
	return g_variant_builder_end(&fields);
}

static GVariant *undecided_variant(const rf_census *census)
{
	GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayayxxx)"));
	for (guint i = 0; i < census->undecided->len; i++) {
		const struct rf_undecided *one = &g_array_index(census->undecided, struct rf_undecided, i);
		g_variant_builder_add(&all, "(^ay^ayxxx)", one->earlier, one->later, one->requests, one->first_us,
				      one->last_us);
	}
	return g_variant_builder_end(&all);
}

static void add_undecided(rf_census *census, GVariant *all)
{
	for (size_t i = 0; i < g_variant_n_children(all); i++) {
		struct rf_undecided one;
		g_variant_get_child(all, i, "(^ay^ayxxx)", &one.earlier, &one.later, &one.requests, &one.first_us,
				    &one.last_us);
		g_array_append_val(census->undecided, one);
	}
}

GVariant *rf_census_variant(const rf_census *census, const rf_log_settings *settings)
{
	const struct rf_trace_summary *summary = &census->summary;
	const GArray *requests = census->caller_requests;
	return g_variant_new(
		"(@aay@aay@aay@ax(xxxub)@a(xx)@a(xx)@a(ayayxxx))",
		g_variant_new_bytestring_array((const char *const *)census->files->pdata, census->files->len),
		sources_variant(census, settings), names_variant(census),
		rf_array_variant("x", requests->data, requests->len, sizeof(int64_t)), summary->requests,
		summary->first_us, summary->last_us, summary->fields, (gboolean)summary->written_at_end,
		rf_tally_variant(&summary->per_second),
		rf_tally_variant(rf_shared_identities_tally(census->shared_identities)), undecided_variant(census));
}

static bool add_sources(rf_census *census, char **texts)
{
	for (; texts[0] && texts[1]; texts += 2) {
		g_autoptr(rf_record) record = rf_record_read(*texts);
		if (!record)
			return false;
		record->source->duplicate_of = *texts[1] ? g_strdup(texts[1]) : NULL;
		g_ptr_array_add(census->sources, g_steal_pointer(&record->source));
	}
	return true;
}

static bool add_names(rf_census *census, enum rf_field field, GVariant *texts, GVariant *caller_requests)
{
	size_t length, caller_count, index = 0;
	const char *text = g_variant_get_fixed_array(texts, &length, 1);
	const int64_t *requests = g_variant_get_fixed_array(caller_requests, &caller_count, sizeof(*requests));
	for (size_t done = 0; done < length; index++) {
		struct rf_str name = { text + done, strnlen(text + done, length - done) };
		uint32_t id = rf_names_add(census->names[field], name);
		done += name.len + 1;
		if (field != RF_FIELD_CALLER || index >= caller_count)
			continue;
		g_array_set_size(census->caller_requests, MAX(census->caller_requests->len, id + 1));
		g_array_index(census->caller_requests, int64_t, id) += requests[index];
	}
	return field != RF_FIELD_CALLER || index == caller_count;
}

bool rf_census_add(rf_census *census, GVariant *other, GError **error)
{
	g_auto(GStrv) sources = NULL;
	g_autoptr(GVariant) names = NULL, requests = NULL, per_second = NULL, shared_identities = NULL,
			    undecided = NULL;
	struct rf_trace_summary part = { 0 }, *summary = &census->summary;
	gboolean written_at_end;
	g_variant_get(other, "(aay^aay@aay@ax(xxxub)@a(xx)@a(xx)@a(ayayxxx))", NULL, &sources, &names, &requests,
		      &part.requests, &part.first_us, &part.last_us, &part.fields, &written_at_end, &per_second,
		      &shared_identities, &undecided);
	bool sound = add_sources(census, sources) && g_variant_n_children(names) == RF_FIELD_COUNT;
	for (enum rf_field field = 0; sound && field < RF_FIELD_COUNT; field++) {
		g_autoptr(GVariant) texts = g_variant_get_child_value(names, field);
		sound = !is_shared(field) || add_names(census, field, texts, requests);
	}
	part.written_at_end = written_at_end;
	rf_summary_merge(summary, &part);
	add_undecided(census, undecided);
	rf_tally_add_variant(&summary->per_second, per_second);
	rf_tally_add_variant(rf_shared_identities_tally(census->shared_identities), shared_identities);
	return sound || rf_fail(error, "a census cannot be read (put the same program on every machine)");
}
