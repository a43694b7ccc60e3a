/*
 * Settles what only a source's values can show: the order of day and month, and the decimal mark. It also finds values
 * that cannot be read for sure, such as those that a spreadsheet has rounded.
 */
#include "log/detect/try_format.h"
#include "log/text/value_kinds.h"

static bool is_ambiguous_date(struct rf_str date)
{
	const char *at = date.ptr, *end = rf_end(date);
	while (at < end && rf_is_digit(*at))
		at++;
	return at > date.ptr && at - date.ptr <= 2 && end - at > 3 && (*at == '/' || *at == '-') && rf_is_digit(at[1]);
}

/* Whether a number could be a date from 2009 to 2064 in a spreadsheet's days. As seconds it is 1 January 1970. */
static bool could_be_serial_day(struct rf_str time)
{
	return (rf_starts_like(time, "49999") || rf_starts_like(time, "59999")) && time.len > 10 &&
	       (time.ptr[5] == '.' || time.ptr[5] == ',') && rf_looks_like_number(time);
}

/* Returns a problem unless one order reads more of the head than the other, or the order does not matter. */
static char *settle_date_order(const struct rf_format_search *search, struct rf_parser *parser,
			       const struct rf_field_sample *dates, const char *mapped)
{
	int64_t readable[3];
	for (enum rf_date_order order = RF_ORDER_UNKNOWN; order <= RF_MONTH_FIRST; order++) {
		parser->stamps.order = order;
		readable[order] = rf_count_head_requests(search, parser);
	}
	int64_t margin = readable[RF_DAY_FIRST] - readable[RF_MONTH_FIRST];
	parser->stamps.order = parser->mapping.order = margin > 0   ? RF_DAY_FIRST
						       : margin < 0 ? RF_MONTH_FIRST
								    : RF_ORDER_UNKNOWN;
	if (margin || (readable[RF_ORDER_UNKNOWN] == readable[RF_DAY_FIRST] &&
		       (search->head.complete || !readable[RF_DAY_FIRST])))
		return NULL;
	return g_strdup_printf(
		"the date in '%.*s' could have the day or the month first (say which: --field '%s:dmy' or "
		"--field '%s:mdy')",
		(int)MIN(dates->values[0].len, 19), dates->values[0].ptr, mapped, mapped);
}

/* How a spreadsheet saves a long number: 1.74117E+12. */
static bool was_rounded(struct rf_str value)
{
	return value.len <= strlen("1.74117E+12") && rf_contains(value, RF_STR("E+")) && rf_looks_like_number(value);
}

static bool is_rounded_status(struct rf_str value)
{
	return was_rounded(value) && !rf_read_status(value);
}

static char *find_rounded_status(const struct rf_field_samples *samples, const struct rf_field_rule *rule)
{
	const struct rf_field_sample *field = rule->count ? rf_field_samples_at(samples, rule->terms[0].field) : NULL;
	if (!field || !rf_mostly(field, is_rounded_status))
		return NULL;
	return g_strdup_printf("a spreadsheet has rounded %s, as in '%.*s' (save that column as plain numbers)",
			       field->name, (int)field->values[0].len, field->values[0].ptr);
}

static char *find_rounding(const struct rf_field_samples *samples, const struct rf_field_rule *rule)
{
	const struct rf_field_sample *field = rule->count ? rf_field_samples_at(samples, rule->terms[0].field) : NULL;
	if (!field || !rf_mostly(field, was_rounded))
		return NULL;
	return g_strdup_printf("a spreadsheet has rounded %s to six digits, as in 1.23457E+11 (use the file as it was "
			       "exported, or open that column as text)",
			       field->name);
}

static bool lacks_year(struct rf_str value)
{
	struct rf_stamp_cache cache;
	struct rf_stamp stamp;
	return g_ascii_isalpha(*value.ptr) && rf_looks_like_stamp(value) &&
	       !rf_parse_stamp(value, &(struct rf_stamp_rules){ 0 }, &cache, &stamp);
}

static char *settle_stamps(const struct rf_format_search *search, struct rf_parser *parser,
			   const struct rf_field_samples *samples, struct rf_mapping *mapping)
{
	const struct rf_term *term = &mapping->rules[RF_ROLE_TIME].terms[0];
	const struct rf_field_sample *stamps = rf_field_samples_at(samples, term->field);
	if (!term->unit && rf_mostly(stamps, could_be_serial_day))
		return g_strdup_printf(
			"%s could count a spreadsheet's days, or seconds (say which: --field 'time=%s:days' or "
			"--field 'time=%s:s')",
			stamps->name, stamps->name, stamps->name);
	if (!mapping->first_month.year && rf_mostly(stamps, lacks_year))
		return g_strdup_printf(
			"'%.*s' in %s has no year (give the year and month in which the logs begin, as in "
			"--field 'time=%s:2026-11%s')",
			(int)MIN(stamps->values[0].len, 35), stamps->values[0].ptr, stamps->name, stamps->name,
			mapping->edge == RF_EDGE_END ? ":end" : "");
	if (mapping->order || !rf_mostly(stamps, is_ambiguous_date))
		return NULL;
	g_auto(GStrv) mapped = rf_mapping_describe(mapping, samples, parser->options);
	char *problem = settle_date_order(search, parser, stamps, mapped[0]);
	mapping->order = parser->mapping.order;
	return problem;
}

/* How many digits follow the one comma of a number such as 235,8; else 0. */
static size_t digits_after_comma(struct rf_str value)
{
	const char *comma = rf_find(value.ptr, rf_end(value), ',');
	return comma < rf_end(value) && rf_looks_like_number(value) ? (size_t)(rf_end(value) - comma - 1) : 0;
}

/* Durations show whether a comma is the decimal mark, unless each has three digits after it. Returns that problem. */
static char *settle_decimal_mark(struct rf_parser *parser, const struct rf_field_samples *samples,
				 const struct rf_field_rule *duration)
{
	if (duration->count == 0 || parser->stamps.decimal_mark == ',')
		return NULL;
	const struct rf_field_sample *field = rf_field_samples_at(samples, duration->terms[0].field);
	size_t decimal = 0, either = 0, dotted = 0;
	for (size_t i = 0; i < field->count; i++) {
		struct rf_str value = field->values[i];
		size_t digits = digits_after_comma(value);
		if (digits == 3 && value.len <= 7 && *value.ptr != '0')
			either++;
		else if (digits)
			decimal++;
		else
			dotted += rf_contains(value, RF_STR(".")) && rf_looks_like_number(value);
	}
	if (decimal > dotted)
		parser->stamps.decimal_mark = ',';
	if (either == 0 || either < field->count)
		return NULL;
	return g_strdup_printf("the comma in '%.*s' in %s could mark decimals or thousands (write 1.5 and 1500, or "
			       "leave the field out with --field duration=)",
			       (int)field->values[0].len, field->values[0].ptr, field->name);
}

char *rf_settle_spellings(const struct rf_format_search *search, struct rf_parser *parser,
			  const struct rf_field_samples *samples, struct rf_mapping *mapping)
{
	char *problem = settle_stamps(search, parser, samples, mapping);
	if (!problem)
		problem = find_rounding(samples, &mapping->rules[RF_ROLE_TIME]);
	if (!problem)
		problem = find_rounding(samples, &mapping->rules[RF_ROLE_CALLER]);
	if (!problem)
		problem = find_rounded_status(samples, &mapping->rules[RF_ROLE_STATUS]);
	return problem ? problem : settle_decimal_mark(parser, samples, &mapping->rules[RF_ROLE_DURATION]);
}
