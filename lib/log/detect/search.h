/* Declares the searches for each kind of format, and the steps that they share. A `lines` holds struct rf_str. */
#pragma once

#include "log/detect/try_format.h"

/* Every record of the head from `at` on. */
GArray *rf_head_records(const struct rf_format_search *search, const char *at);
/* The first records and some of the rest, or all of them if the head is thorough. */
GArray *rf_sample_records(const struct rf_format_search *search, const GArray *records);
/* rf_sample_records() of rf_head_records(). */
GArray *rf_sample_lines(const struct rf_format_search *search, const char *at);
/* Whether the samples have every field of a space-separated list, in which a|b means either. */
bool rf_has_fields(const struct rf_field_samples *samples, const char *marker_fields);
/*
 * Returns the first format of this kind that --format allows and whose marker fields are present; failing that, the
 * last that it allows, or NULL.
 */
const struct rf_format *rf_format_shown(const struct rf_format_search *search, enum rf_format_kind kind,
					const struct rf_field_samples *samples);
size_t rf_count_fitting(const struct rf_format_search *search, const rf_layout *layout, const GArray *lines);

/* Each returns what rf_try_format() does. */
bool rf_try_layout(struct rf_format_search *search, const struct rf_format *format, rf_layout *layout,
		   const GArray *lines);
bool rf_try_w3c(struct rf_format_search *search);
bool rf_try_table(struct rf_format_search *search);
/* Where the values do not tell the columns apart, this leaves in `why_not` a --log-format to start from. */
bool rf_try_columns(struct rf_format_search *search, const GArray *lines);
