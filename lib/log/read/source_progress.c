#include "log/read/source_progress.h"

void rf_plan_free(struct rf_plan *plan)
{
	rf_source_free(plan->source);
	g_clear_pointer(&plan->probes, g_array_unref);
	g_free(plan->duplicate_of);
	g_free(plan);
}

struct rf_intake *rf_intake_new(struct rf_plan *plan, const char *name, bool identify)
{
	struct rf_source *earlier = plan->source;
	plan->source = rf_source_new(name);
	if (plan->duplicate_of) /* it is not hashed again */
		plan->source->content = earlier->content;
	rf_source_free(earlier);
	plan->source->duplicate_of = g_strdup(plan->duplicate_of);
	plan->source->known = plan->known;
	struct rf_intake *intake = g_atomic_rc_box_new0(struct rf_intake);
	intake->plan = plan;
	intake->parsers = g_ptr_array_new_with_free_func((GDestroyNotify)rf_parser_free);
	intake->pieces = g_array_new(FALSE, FALSE, sizeof(struct rf_piece_counts));
	pthread_mutex_init(&intake->lock, NULL);
	if (identify && !plan->duplicate_of) {
		intake->hash = XXH3_createState();
		XXH3_64bits_reset(intake->hash);
	}
	return intake;
}

struct rf_intake *rf_intake_ref(struct rf_intake *intake)
{
	return g_atomic_rc_box_acquire(intake);
}

/* The source that holds it has counted its other lines. */
static void count_as_duplicate(struct rf_source *source)
{
	source->lines = source->duplicates = source->requests;
	source->unreadable = source->other_records = 0;
	memset(source->flaws, 0, sizeof(source->flaws));
	for (guint i = 0; i < source->days->len; i++) {
		struct rf_source_day *day = &g_array_index(source->days, struct rf_source_day, i);
		*day = (struct rf_source_day){ day->day, day->requests, 0, day->refused, day->requests, day->refused };
	}
}

static void complete(void *data)
{
	struct rf_intake *intake = data;
	struct rf_source *source = intake->plan->source;
	pthread_mutex_lock(&intake->lock);
	rf_sum_pieces(source, intake->pieces);
	pthread_mutex_unlock(&intake->lock);
	if (source->duplicate_of)
		count_as_duplicate(source);
	if (intake->hash) {
		source->content.first_hash = source->origin.source_hash;
		source->content.bytes = intake->offset;
		source->content.hash = XXH3_64bits_digest(intake->hash);
		XXH3_freeState(intake->hash);
	}
	g_ptr_array_unref(intake->parsers);
	g_array_unref(intake->pieces);
	pthread_mutex_destroy(&intake->lock);
}

void rf_intake_unref(struct rf_intake *intake)
{
	g_atomic_rc_box_release_full(intake, complete);
}

void rf_intake_pass(struct rf_intake *intake, const char *content, size_t bytes)
{
	int64_t end = intake->offset + (int64_t)bytes;
	GArray *probes = intake->plan->probes;
	while (intake->hash && intake->offset < end) {
		struct rf_probe *probe = probes && intake->probes_done < probes->len
						 ? &g_array_index(probes, struct rf_probe, intake->probes_done)
						 : NULL;
		int64_t mark = intake->marks_done < RF_CONTENT_MARKS ? RF_MARK_BYTES(intake->marks_done) : INT64_MAX;
		int64_t stop = MIN(MIN(end, mark), probe ? probe->bytes : end);
		XXH3_64bits_update(intake->hash, content, (size_t)(stop - intake->offset));
		content += stop - intake->offset;
		intake->offset = stop;
		if (stop == mark)
			intake->plan->source->content.marks[intake->marks_done++] = XXH3_64bits_digest(intake->hash);
		if (probe && stop == probe->bytes) {
			probe->hash = XXH3_64bits_digest(intake->hash);
			intake->probes_done++;
		}
	}
	intake->offset = end;
}

void rf_intake_add(struct rf_intake *intake, const struct rf_piece_parser *parsed)
{
	pthread_mutex_lock(&intake->lock);
	g_array_append_val(intake->pieces, parsed->counts);
	for (guint i = 0; i < parsed->days->len; i++) {
		const struct rf_source_day *day = &g_array_index(parsed->days, struct rf_source_day, i);
		struct rf_source_day *sum = rf_day_entry(intake->plan->source->days, day->day);
		sum->requests += day->requests;
		sum->unreadable += day->unreadable;
		sum->refused += day->refused;
		intake->plan->source->refused += day->refused;
	}
	pthread_mutex_unlock(&intake->lock);
}
