/* Holds the steps that the searches for every kind of format share: sampling lines, and trying a layout on them. */
#include "log/detect/search.h"

#define FIRST_LINES 16
#define LINE_STRIDE 32
#define RECORDS_AT_ONCE 256

GArray *rf_head_records(const struct rf_format_search *search, const char *at)
{
	GArray *records = g_array_new(FALSE, FALSE, sizeof(struct rf_str));
	struct rf_str some[RECORDS_AT_ONCE];
	for (guint count = RECORDS_AT_ONCE; count == RECORDS_AT_ONCE; g_array_append_vals(records, some, count))
		for (count = 0; count < RECORDS_AT_ONCE && rf_head_next(search, &at, &some[count]);)
			count++;
	return records;
}

GArray *rf_sample_records(const struct rf_format_search *search, const GArray *records)
{
	GArray *lines = g_array_sized_new(FALSE, FALSE, sizeof(struct rf_str), 2 * FIRST_LINES);
	for (guint index = 0; index < records->len; index++)
		if (search->head.thorough || index < FIRST_LINES || index % LINE_STRIDE == 0)
			g_array_append_val(lines, g_array_index(records, struct rf_str, index));
	return lines;
}

GArray *rf_sample_lines(const struct rf_format_search *search, const char *at)
{
	g_autoptr(GArray) records = rf_head_records(search, at);
	return rf_sample_records(search, records);
}

bool rf_has_fields(const struct rf_field_samples *samples, const char *marker_fields)
{
	bool any = false;
	for (const char *at = marker_fields, *end; at && *at; at = end + (*end != '\0')) {
		end = at + strcspn(at, " |");
		any = any || rf_field_samples_find_inner(samples, rf_str_between(at, end)) >= 0;
		if (*end != '|' && !any)
			return false;
		any = any && *end == '|';
	}
	return true;
}

const struct rf_format *rf_format_shown(const struct rf_format_search *search, enum rf_format_kind kind,
					const struct rf_field_samples *samples)
{
	const char *given_format = search->partial_parser.options->format;
	const struct rf_format *allowed = NULL;
	for (const struct rf_format *format = rf_formats; format->name; format++) {
		if (format->kind != kind || !rf_format_is_called(format, given_format))
			continue;
		if (rf_has_fields(samples, format->marker_fields))
			return format;
		allowed = format;
	}
	return allowed;
}

/* Every record of the head, without the wrappers that were found. */
static GArray *all_lines(const struct rf_format_search *search)
{
	if (search->partial_parser.wrapper_count == 0)
		return g_array_ref(search->records);
	GArray *lines = rf_head_records(search, search->head.text.ptr);
	struct rf_unwrapped text = { 0 };
	for (guint i = 0; i < lines->len; i++) {
		text.line = g_array_index(lines, struct rf_str, i);
		rf_unwrap_record(&search->partial_parser, &text, search->batch->split);
		g_array_index(lines, struct rf_str, i) = text.line;
	}
	return lines;
}

bool rf_try_layout(struct rf_format_search *search, const struct rf_format *format, rf_layout *layout,
		   const GArray *lines)
{
	g_auto(rf_field_samples) samples;
	rf_field_samples_of_layout(&samples, layout, lines, search->batch->split);
	if (layout->has_rest) {
		/* Where some lines leave labels out, a short head may lack others altogether. */
		g_autoptr(GArray) all = all_lines(search);
		if (!rf_field_samples_add_labels(&samples, layout, all) && !search->head.thorough)
			return false;
	}
	return rf_try_format(search, format, layout, &samples);
}

size_t rf_count_fitting(const struct rf_format_search *search, const rf_layout *layout, const GArray *lines)
{
	size_t count = 0;
	for (guint i = 0; i < lines->len; i++)
		count += layout->split(layout, g_array_index(lines, struct rf_str, i), 0, search->batch->split) ==
			 RF_RECORD_READ;
	return count;
}
