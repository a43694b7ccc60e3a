/*
 * Finds a time in which the traffic goes on but no request has a key, as before the key was added to the log's format.
 */
#include "containers/sort.h"
#include "input/details.h"
#include "input/internal.h"

#define LEAST_REQUESTS 20

/* A part of the log's time. Parts with and without keys alternate, and the first and the last have none. */
struct part {
	struct rf_span span;
	int64_t requests;
};

static void add_part(GArray *parts, int64_t begin_us, int64_t end_us)
{
	g_array_append_vals(parts, &(struct part){ { begin_us, end_us } }, 1);
}

static struct part *last_part(const GArray *parts)
{
	return &g_array_index(parts, struct part, parts->len - 1);
}

/* A store of version 1.0 knows only whether a source has keys, so they are taken to be all through it. */
static GArray *split_time(const rf_input *input, int64_t *identified)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	struct rf_span whole = { summary->first_us, summary->last_us + 1 };
	g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct rf_span));
	for (guint index = 0; index < input->details->sources->len; index++) {
		const struct rf_source *source = input->details->sources->pdata[index];
		struct rf_span span = source->identified.begin_us < source->identified.end_us
					      ? source->identified
					      : (struct rf_span){ source->first_us, source->last_us + 1 };
		span = (struct rf_span){ MAX(span.begin_us, whole.begin_us), MIN(span.end_us, whole.end_us) };
		if (rf_identified_requests(source) == 0 || span.begin_us >= span.end_us)
			continue;
		*identified += rf_identified_requests(source);
		g_array_append_val(spans, span);
	}
	g_array_sort(spans, rf_compare_int64s);
	GArray *parts = g_array_new(false, false, sizeof(struct part));
	for (guint index = 0; index < spans->len; index++) {
		struct rf_span span = g_array_index(spans, struct rf_span, index);
		if (parts->len > 0 && span.begin_us <= last_part(parts)->span.end_us) {
			last_part(parts)->span.end_us = MAX(last_part(parts)->span.end_us, span.end_us);
			continue;
		}
		add_part(parts, parts->len ? last_part(parts)->span.end_us : whole.begin_us, span.begin_us);
		add_part(parts, span.begin_us, span.end_us);
	}
	add_part(parts, parts->len ? last_part(parts)->span.end_us : whole.begin_us, whole.end_us);
	return parts;
}

/* The context points to the current part. The last one ends after every second. */
static void count_second(void *context, struct rf_tally_entry second)
{
	struct part **part = context;
	while (second.key * RF_SECOND_US >= (*part)->span.end_us)
		++*part;
	(*part)->requests += second.sum;
}

static int64_t length_us(struct rf_span span)
{
	return span.end_us - span.begin_us;
}

void rf_health_check_key_coverage(rf_input *input)
{
	const struct rf_trace_summary *summary = rf_trace_summary(input->trace);
	int64_t identified = 0, inside = 0, inside_us = 0;
	g_autoptr(GArray) array = split_time(input, &identified);
	if (identified == 0)
		return;
	struct part *parts = (struct part *)array->data, *current = parts;
	rf_tally_each(&summary->per_second, count_second, &current);
	for (guint index = 1; index < array->len; index += 2) {
		inside += parts[index].requests;
		inside_us += length_us(parts[index].span);
	}
	identified = MIN(identified, inside);
	if (identified < LEAST_REQUESTS || 5 * identified < inside)
		return;
	/* Health checks go on at night too. Only more than the usual anonymous traffic is a sign of missing keys. */
	int64_t least_pace = inside - identified + identified / 4;
	g_autoptr(GArray) items = rf_warning_items_new();
	int64_t without_keys = 0;
	for (guint index = 0; index < array->len; index += 2) {
		struct part part = parts[index];
		if (part.requests < LEAST_REQUESTS ||
		    (length_us(part.span) < RF_DAY_US / 2 &&
		     20 * length_us(part.span) < summary->last_us - summary->first_us) ||
		    (rf_int128)part.requests * inside_us < (rf_int128)least_pace * length_us(part.span))
			continue;
		rf_add_warning_item(items, (struct rf_warning_item){ .span = part.span });
		without_keys += part.requests;
	}
	if (items->len > 0)
		rf_warn(input->warnings,
			(struct rf_warning){ RF_WARN_PARTLY_KEYED, .count = without_keys, .whole = summary->requests,
					     .items = g_steal_pointer(&items) });
}
