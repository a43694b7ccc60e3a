/*
 * Opens an input: loads logs or a store, seals the trace, adds up the sources' counts and checks their health. It also
 * looks up callers by name.
 */
#include "base/network.h"
#include "input/details.h"
#include "input/internal.h"
#include "input/totals.h"
#include "log/format/formats.h"
#include "secret/secret.h"
#include "store/store.h"

static bool fail_empty(const rf_input *input, GError **error)
{
	int64_t first_us = INT64_MAX, last_us = INT64_MIN;
	for (guint i = 0; i < input->details->sources->len; i++) {
		const struct rf_source *source = input->details->sources->pdata[i];
		first_us = source->requests ? MIN(first_us, source->first_us) : first_us;
		last_us = source->requests ? MAX(last_us, source->last_us) : last_us;
	}
	if (first_us > last_us)
		g_set_error_literal(error, RF_ERROR, RF_ERROR_EMPTY, "no request found in the time asked for");
	else
		g_set_error(error, RF_ERROR, RF_ERROR_EMPTY,
			    "no request found in the time asked for (the input runs from %s to %s, %s)",
			    rf_time_words(input->zone, first_us).text, rf_time_words(input->zone, last_us).text,
			    rf_zone_name(input->zone));
	return false;
}

/* Drops the sources that lie wholly outside the trace, so that their faults raise no warning about it. */
static void forget_sources_outside(GPtrArray *sources, struct rf_span span)
{
	for (guint i = sources->len; i-- > 0;) {
		const struct rf_source *source = sources->pdata[i];
		if (source->requests && (source->last_us < span.begin_us || source->first_us >= span.end_us))
			g_ptr_array_remove_index(sources, i);
	}
}

static void count_logged_days(struct rf_input_details *details)
{
	details->first_logged_us = INT64_MAX;
	for (guint i = 0; i < details->sources->len; i++) {
		const struct rf_source *source = details->sources->pdata[i];
		const GArray *days = source->days;
		if (source->requests)
			details->first_logged_us = MIN(details->first_logged_us, source->first_us);
		for (guint j = 0; j < days->len; j++)
			rf_tally_add(&details->logged_days, g_array_index(days, struct rf_source_day, j).day,
				     g_array_index(days, struct rf_source_day, j).requests);
	}
}

/*
 * Adds the source's lines on the days of the trace. An unreadable line has no time, and is counted on the day of the
 * request before it. If only days with no request lie between that day and the trace, the line may belong to the trace,
 * so it is kept.
 */
static void add_lines(rf_input *input, struct rf_source *source)
{
	struct rf_span span = input->details->choice.read;
	int64_t first_day = rf_floor_div(span.begin_us, RF_DAY_US), last_day = rf_floor_div(span.end_us - 1, RF_DAY_US);
	input->lines += source->lines;
	input->unreadable += source->unreadable;
	for (guint i = 0; i < source->days->len; i++) {
		const struct rf_source_day *day = &g_array_index(source->days, struct rf_source_day, i);
		if (day->day >= first_day && day->day <= last_day)
			continue;
		bool may_be_in_trace = day->day < first_day &&
				       (i + 1 == source->days->len || day[1].day >= MAX(first_day, day->day + 2));
		int64_t unreadable = may_be_in_trace ? 0 : day->unreadable;
		input->unreadable -= unreadable;
		/* Only a store counts the duplicates outside the span, and it must agree with the logs. */
		source->duplicates -= day->duplicates;
		input->lines -= day->requests + unreadable;
	}
	input->duplicates += source->duplicates;
	input->lines = MAX(input->lines, input->unreadable); /* a line may hold several requests */
}

/* The sources' counts include the excluded requests, so after a filter the callers' names have to tell. */
static struct rf_caller_kinds kinds_by_name(const rf_trace *trace)
{
	const struct rf_trace_summary *summary = rf_trace_summary(trace);
	struct rf_caller_kinds kinds = { summary->requests };
	for (uint32_t caller = 0; caller < summary->caller_count; caller++) {
		struct rf_str name = rf_str_of(rf_trace_caller(trace, caller));
		struct rf_network host;
		kinds.by_address += rf_parse_network(name, &host) ? summary->caller_requests[caller] : 0;
		kinds.by_nothing += rf_str_equal(name, RF_STR("all")) ? summary->caller_requests[caller] : 0;
	}
	return kinds;
}

static void sum_sources(rf_input *input)
{
	struct rf_caller_kinds *kinds = &input->details->caller_kinds;
	for (guint i = 0; i < input->details->sources->len; i++) {
		struct rf_source *source = input->details->sources->pdata[i];
		add_lines(input, source);
		kinds->requests += rf_unique_requests(source);
		kinds->by_address += rf_unique_requests_by(source, RF_CALLER_ADDRESS);
		kinds->by_nothing += rf_unique_requests_by(source, RF_CALLER_UNKNOWN);
		input->callers_are_keys |= source->callers[RF_CALLER_KEY] > 0 && !input->masked;
		if (source->requests && source->resolution_us > input->resolution_us) {
			input->resolution_us = source->resolution_us;
			input->finer_time_advice = rf_finer_time_advice(source->format);
		}
	}
	if (input->excluded > 0 && !input->masked)
		*kinds = kinds_by_name(input->trace);
	input->callers_are_addresses = 2 * kinds->by_address > kinds->requests;
	input->source_totals = rf_source_totals_new(input->details->sources);
}

rf_input *rf_input_new(void)
{
	rf_input *input = g_new0(rf_input, 1);
	input->warnings = rf_warnings_new();
	input->details = g_new(struct rf_input_details, 1);
	*input->details = (struct rf_input_details){ g_ptr_array_new_with_free_func((GDestroyNotify)rf_source_free),
						     rf_shared_identities_new(), rf_undecided_list_new() };
	return input;
}

rf_input *rf_input_open_by(const struct rf_input_request *request, rf_input_filler *fill, void *context, GError **error)
{
	g_autoptr(rf_input) input = rf_input_new();
	input->masked = rf_log_settings_masked(request->settings);
	const char *zone = rf_log_settings_get(request->settings, "timezone")[0];
	input->zone = zone ? rf_zone_new(zone, error) : NULL;
	if ((zone && !input->zone) || !fill(context, input, request, error) || !rf_trace_seal(input->trace, error))
		return NULL;
	input->excluded = input->details->choice.counts.excluded;
	if (!rf_input_check_choice(input, error))
		return NULL;
	if (rf_trace_summary(input->trace)->requests == 0) {
		fail_empty(input, error);
		return NULL;
	}
	count_logged_days(input->details);
	forget_sources_outside(input->details->sources, input->details->choice.read);
	sum_sources(input);
	if (!rf_health_check_amounts(input, request, error))
		return NULL;
	rf_health_check(input, request);
	return rf_health_check_503s(input, error) ? g_steal_pointer(&input) : NULL;
}

static bool load(void *context, rf_input *input, const struct rf_input_request *request, GError **error)
{
	(void)context;
	for (const char *const *path = request->paths; *path; path++)
		if (rf_is_store(*path))
			return rf_input_load_store(input, request, error);
	return rf_input_load_logs(input, request, error);
}

rf_input *rf_input_open(const struct rf_input_request *request, GError **error)
{
	return rf_input_open_by(request, load, NULL, error);
}

void rf_input_free(rf_input *input)
{
	if (!input)
		return;
	g_clear_pointer(&input->trace, rf_trace_free);
	rf_zone_free(input->zone);
	g_array_unref(input->warnings);
	rf_source_totals_free(input->source_totals);
	g_ptr_array_unref(input->details->sources);
	rf_shared_identities_free(input->details->shared_identities);
	g_array_unref(input->details->undecided);
	rf_filter_free(input->details->choice.filter);
	rf_tally_clear(&input->details->logged_days);
	g_clear_pointer(&input->details->caller_by_digits, g_hash_table_unref);
	g_free(input->details);
	g_free(input);
}

/* A token is kept as its fingerprint even where callers are not masked. */
static uint32_t find_spelling(const rf_names *callers, const char *name)
{
	uint32_t caller = rf_names_find(callers, rf_str_of(name));
	return caller != RF_NO_NAME ? caller : rf_names_find(callers, rf_str_of(rf_fingerprint(rf_str_of(name)).text));
}

static uint32_t find_shortened(const rf_input *input, const rf_names *callers, const char *name)
{
	GHashTable **by_digits = &input->details->caller_by_digits;
	size_t length = strlen(rf_shortened_digits(name));
	if (g_once_init_enter(by_digits)) {
		GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		for (uint32_t caller = 0; caller < rf_names_count(callers); caller++) {
			struct rf_words fingerprint = rf_fingerprint(rf_str_of(rf_names_text(callers, caller)));
			g_hash_table_insert(table, g_strndup(fingerprint.text + strlen(RF_FINGERPRINT_PREFIX), length),
					    GUINT_TO_POINTER(caller + 1));
		}
		g_once_init_leave(by_digits, table);
	}
	uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(*by_digits, rf_shortened_digits(name)));
	return place ? place - 1 : RF_NO_NAME;
}

uint32_t rf_input_find_caller(const rf_input *input, const char *name)
{
	const rf_names *callers = rf_trace_names(input->trace, RF_FIELD_CALLER);
	uint32_t caller = find_spelling(callers, name);
	if (caller == RF_NO_NAME && rf_shortened_digits(name))
		return find_shortened(input, callers, name);
	/* An accent may be part of its letter, or a mark after it. */
	static const GNormalizeMode forms[] = { G_NORMALIZE_NFC, G_NORMALIZE_NFD };
	for (size_t i = 0; i < G_N_ELEMENTS(forms) && caller == RF_NO_NAME && !g_str_is_ascii(name); i++) {
		g_autofree char *spelling =
			g_utf8_validate(name, -1, NULL) ? g_utf8_normalize(name, -1, forms[i]) : NULL;
		caller = spelling ? find_spelling(callers, spelling) : RF_NO_NAME;
	}
	return caller;
}

bool rf_input_hides_caller(const void *input, const char *name)
{
	const rf_input *opened = input;
	const rf_names *callers = rf_trace_names(opened->trace, RF_FIELD_CALLER);
	return opened->masked ||
	       (rf_names_find(callers, rf_str_of(name)) == RF_NO_NAME && find_spelling(callers, name) != RF_NO_NAME);
}

char *const *rf_input_suggested_fields(const rf_input *input)
{
	const GPtrArray *sources = input->details->sources;
	const struct rf_source *largest = sources->pdata[0];
	for (guint i = 1; i < sources->len; i++)
		if (((const struct rf_source *)sources->pdata[i])->requests > largest->requests)
			largest = sources->pdata[i];
	return largest->hints;
}

int64_t rf_input_earlier_us(const rf_input *input, int64_t time_us)
{
	g_autoptr(GArray) days = rf_tally_entries(&input->details->logged_days);
	for (guint i = days->len; time_us > input->details->first_logged_us && i-- > 0;) {
		int64_t begin_us = g_array_index(days, struct rf_tally_entry, i).key * RF_DAY_US;
		if (begin_us < time_us)
			return MIN(begin_us + RF_DAY_US, time_us) - 1;
	}
	return INT64_MIN;
}
