/* Maps a format's fields to roles, builds the parser, and reads a source's first records with it. */
#include "log/detect/try_format.h"

#include "log/format/field_guess.h"
#include "log/format/health_check.h"
#include "log/layout/labels.h"
#include "log/text/address.h"
#include "log/text/models.h"
#include "secret/secret.h"

#include <xxhash.h>

#define VOTING_REQUESTS 5
#define HEALTH_CHECK_REQUESTS 200
#define YEAR_1971_US (365 * RF_DAY_US)
#define YEAR_1990_US (7305 * RF_DAY_US)

struct head_counts {
	int64_t requests, others, modern, health_checks, flaws[RF_FLAW_COUNT];
	struct rf_origin origin;
};

static struct head_counts read_head(const struct rf_format_search *search, const struct rf_parser *parser,
				    int64_t most_requests)
{
	struct head_counts counts = { 0 };
	size_t needed = rf_parser_needed(parser, RF_ALL_FIELDS);
	rf_batch_start(search->batch, parser);
	struct rf_str record;
	for (const char *at = search->head.text.ptr + parser->body_offset;
	     counts.requests < most_requests && rf_head_next(search, &at, &record);) {
		const struct rf_request *request = rf_batch_parse_one(search->batch, record, needed);
		int outcome = request->outcome;
		if (outcome < RF_FLAW_COUNT)
			counts.flaws[outcome]++;
		counts.others += outcome == RF_RECORD_OTHER;
		if (outcome != RF_RECORD_READ)
			continue;
		counts.modern += request->stamp.time_us > YEAR_1990_US;
		counts.health_checks +=
			counts.health_checks == counts.requests &&
			rf_resembles_health_check(rf_logged_url(parser, search->batch->split),
						  rf_role_value(parser, RF_ROLE_AGENT, search->batch->split));
		if (counts.requests++ == 0)
			counts.origin = (struct rf_origin){ request->arrival_us, XXH3_64bits(record.ptr, record.len) };
	}
	return counts;
}

int64_t rf_count_head_requests(const struct rf_format_search *search, const struct rf_parser *parser)
{
	return read_head(search, parser, INT64_MAX).requests;
}

static bool has_values(const struct rf_field_rule *rule, const struct rf_field_samples *samples)
{
	for (unsigned i = 0; i < rule->count; i++)
		if (rf_field_samples_at(samples, rule->terms[i].field)->count)
			return true;
	return false;
}

/*
 * Whether the records are a server's own messages: they have a level and a text, and nothing that only a request has. A
 * message may well have a `path` or an `address`, which are a file's and a listener's.
 */
static bool are_messages(const struct rf_parser *parser, const struct rf_field_samples *samples)
{
	static const enum rf_role of_requests[] = { RF_ROLE_CALLER, RF_ROLE_FORWARDED, RF_ROLE_REQUEST,
						    RF_ROLE_METHOD, RF_ROLE_STATUS,    RF_ROLE_COST };
	const struct rf_field_rule *rules = parser->mapping.rules, *address = &rules[RF_ROLE_ADDRESS];
	const struct rf_log_options *options = parser->options;
	if (parser->format->marker_fields || options->format || options->fields[RF_ROLE_ADDRESS] ||
	    options->fields[RF_ROLE_PATH])
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(of_requests); i++)
		if (has_values(&rules[of_requests[i]], samples))
			return false;
	if (has_values(address, samples) &&
	    !g_str_has_prefix(rf_field_samples_at(samples, address->terms[0].field)->normalized, "addr"))
		return false;
	bool has_level = false, has_text = false;
	for (int i = 0; i < (int)samples->fields->len; i++) {
		struct rf_str name = rf_str_of(rf_field_samples_at(samples, i)->normalized);
		has_level |= rf_is_among(name, "level severity loglevel lvl");
		has_text |= rf_is_among(name, "msg message");
	}
	return has_level && has_text;
}

/* Builds a layout that picks only the fields with a role, and renumbers the terms. False if there are too many. */
static bool bind_names(struct rf_parser *parser, const struct rf_field_samples *samples)
{
	const char *paths[RF_MAX_JSON_PATHS];
	g_autoptr(GStringChunk) names = g_string_chunk_new(64);
	g_autoptr(GString) path = g_string_new("");
	enum rf_format_kind kind = parser->format->kind;
	uint16_t count = 0;
	bool has_path = false, has_address = false;
	if (are_messages(parser, samples)) {
		parser->has_other_records = true;
		parser->mapping.rules[RF_ROLE_PATH].count = 0;
	}
	for (enum rf_role role = 0; role < RF_ROLE_COUNT; role++) {
		struct rf_field_rule *rule = &parser->mapping.rules[role];
		for (struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
			if (count == RF_MAX_JSON_PATHS)
				return false;
			const struct rf_field_sample *field = rf_field_samples_at(samples, term->field);
			bool of_exchange = role == RF_ROLE_STATUS || role == RF_ROLE_METHOD || role == RF_ROLE_REQUEST;
			parser->has_other_records |= of_exchange && field->count;
			has_path |= role == RF_ROLE_PATH && field->count;
			has_address |= role == RF_ROLE_ADDRESS && field->count;
			/* The first of a list of addresses is the one that a client can forge. */
			if (role == RF_ROLE_FORWARDED && kind == RF_FORMAT_JSON &&
			    (parser->options->trusted->len || !has_address))
				paths[count] = g_string_chunk_insert(
					names, g_string_append(g_string_assign(path, field->name), "[]")->str);
			else
				paths[count] = field->name;
			term->field = count++;
		}
	}
	parser->status_logged_apart = has_path && has_address && !parser->format->marker_fields;
	parser->layout = kind == RF_FORMAT_JSON ? rf_json_layout(paths, count)
						: rf_pairs_layout(rf_format_visitor(kind), paths, count);
	return true;
}

/* Extends the layout with the labels, if any has a role. They follow its own fields, as they do in the samples. */
static void bind_labels(struct rf_parser *parser, const struct rf_field_samples *samples)
{
	rf_layout *known = parser->layout;
	size_t own_needed = 0, count = samples->fields->len - known->names->len;
	bool has_role = false;
	for (struct rf_field_rule *rule = parser->mapping.rules; rule < parser->mapping.rules + RF_ROLE_COUNT; rule++) {
		for (struct rf_term *term = rule->terms; term < rule->terms + rule->count; term++) {
			if (term->field < known->names->len) {
				own_needed = MAX(own_needed, term->field + 1U);
			} else if (term->field != RF_NO_FIELD) {
				has_role = true;
				term->field = MIN(term->field, RF_MAX_FIELDS);
			}
		}
	}
	if (!has_role)
		return;
	g_autofree struct rf_wanted_label *wanted = g_new(struct rf_wanted_label, count);
	for (size_t i = 0; i < count; i++) {
		const struct rf_field_sample *field = rf_field_samples_at(samples, (int)(known->names->len + i));
		wanted[i] = (struct rf_wanted_label){ field->name, field->seen, !field->before_word };
	}
	parser->layout = rf_labelled_layout(known, own_needed, wanted, count, samples->colon_labels);
	rf_layout_unref(known);
}

static void note_why_not(struct rf_format_search *search, char *why_not)
{
	if (search->found->why_not)
		g_free(why_not);
	else
		search->found->why_not = why_not;
}

static char *describe_flaws(const struct rf_format *format, const struct head_counts *counts,
			    const struct rf_field_sample *stamps)
{
	enum rf_flaw most = 0;
	for (enum rf_flaw flaw = 1; flaw < RF_FLAW_COUNT; flaw++)
		most = counts->flaws[flaw] > counts->flaws[most] ? flaw : most;
	if (counts->flaws[most] == 0 && counts->others)
		return g_strdup_printf(
			"it looks like %s, but holds no request, only %" G_GINT64_FORMAT " other record%s (%s)",
			format->name, counts->others, counts->others == 1 ? "" : "s",
			format->other_records ? format->other_records : "such as a server's own messages");
	if (counts->flaws[most] == 0)
		return g_strdup_printf("it looks like %s, but holds no request", format->name);
	if (most == RF_FLAW_TIME && stamps->count &&
	    (rf_is_digit(*stamps->values[0].ptr) || rf_contains(stamps->values[0], RF_STR(":")))) {
		g_autofree char *example = rf_shareable_text(stamps->values[0], NULL);
		return g_strdup_printf(
			"it looks like %s, but '%.35s' in %s is no time that can be read (it needs a date and a clock, "
			"with any zone as an offset; --field time=NAME takes another field)",
			format->name, example, stamps->name);
	}
	return g_strdup_printf("it looks like %s, but has only lines %s (see --field, --log-format and --regex)",
			       format->name, rf_flaw_words(most));
}

static size_t count_named(const struct rf_field_samples *samples)
{
	size_t named = 0;
	for (int i = 0; i < (int)samples->fields->len; i++)
		named += *rf_field_samples_at(samples, i)->name != '\0';
	return named;
}

static char *format_name(const struct rf_parser *parser)
{
	GString *name = g_string_new("");
	for (size_t i = 0; i < parser->wrapper_count; i++)
		g_string_append_printf(name, "%s+", parser->wrappers[i].wrapper->name);
	g_string_append(name, parser->framing.delimiter == '\t' && !parser->format->marker_fields
				      ? "tsv"
				      : parser->format->name);
	return g_string_free(name, FALSE);
}

/*
 * Returns whether the parser reads a request from the head, and if so fills in `found`. Where most stamps are modern,
 * one from 1970 is an error; otherwise stamps are taken to count from the log's start.
 */
static bool accept_parser(struct rf_format_search *search, struct rf_parser *parser,
			  const struct rf_field_sample *stamps, const char *missing_field)
{
	const struct rf_field_rule *rules = parser->mapping.rules,
				   *url = &rules[rules[RF_ROLE_PATH].count ? RF_ROLE_PATH : RF_ROLE_REQUEST];
	parser->url_field = url->count ? url->terms[0].field : RF_NO_FIELD;
	struct head_counts counts = read_head(search, parser, VOTING_REQUESTS);
	if (counts.requests == 0) {
		search->found->holds_other_records |= counts.others > 0;
		note_why_not(search,
			     missing_field ? g_strdup(missing_field) : describe_flaws(parser->format, &counts, stamps));
		return false;
	}
	if (2 * counts.modern >= counts.requests)
		parser->earliest_us = YEAR_1971_US;
	if (parser->earliest_us > counts.origin.source_first_us)
		counts = read_head(search, parser, 1);
	if (counts.health_checks == counts.requests)
		counts = read_head(search, parser, HEALTH_CHECK_REQUESTS);
	search->found->only_health_checks = counts.health_checks == counts.requests;
	search->found->origin = counts.origin;
	search->found->origin.written_at_end = !parser->format->in_arrival_order || parser->mapping.edge == RF_EDGE_END;
	search->found->format = format_name(parser);
	return true;
}

/* A header may say -1 or `unlimited`, and max_tokens `inf`. Such a line is still a request. */
static void list_amounts(struct rf_parser *parser)
{
	const struct rf_log_options *options = parser->options;
	for (unsigned i = 0; options->amounts[i]; i++) {
		enum rf_amount_kind kind = rf_amount_kind_of(options->amounts[i]);
		rf_fields column =
			parser->mapping.rules[RF_ROLE_AMOUNT + i].count ? RF_FIELD_BIT(RF_FIELD_AMOUNT + i) : 0;
		bool is_named = g_strv_contains(options->named_amounts, options->amounts[i]);
		parser->amounts |= column;
		parser->strict_amounts |=
			is_named || (kind != RF_AMOUNT_REQUESTED && !rf_is_header_amount(kind)) ? column : 0;
	}
}

static struct rf_parser *new_parser(const struct rf_format_search *search, const struct rf_format *format,
				    rf_layout *layout, const struct rf_mapping *mapping,
				    const struct rf_field_sample *stamps)
{
	bool in_utc = (format->stamps_in_utc && !strstr(stamps->normalized, "local")) ||
		      g_str_has_suffix(stamps->normalized, "utc");
	struct rf_parser *parser = g_memdup2(&search->partial_parser, sizeof(*parser));
	parser->format = format;
	parser->layout = layout ? rf_layout_ref(layout) : NULL;
	parser->mapping = *mapping;
	parser->header = g_strdup(search->partial_parser.header);
	parser->earliest_us = -RF_DAY_US;
	parser->url_field = RF_NO_FIELD;
	parser->stamps = (struct rf_stamp_rules){ in_utc ? NULL : parser->options->zone,
						  mapping->rules[RF_ROLE_TIME].terms[0].unit, mapping->order,
						  parser->framing.delimiter == ';' ? ',' : '.', mapping->first_month };
	list_amounts(parser);
	return parser;
}

static bool is_no_address(struct rf_str value)
{
	return rf_find_either(value.ptr, rf_end(value), '/', '|') < rf_end(value) || rf_contains(value, RF_STR("\""));
}

/* In a row of plain words or of quoted values, one that was added or dropped puts another in the client's place. */
static bool has_shifted_address(const struct rf_format *format, const struct rf_mapping *mapping,
				const struct rf_field_samples *samples)
{
	const struct rf_field_rule *address = &mapping->rules[RF_ROLE_ADDRESS],
				   *forwarded = &mapping->rules[RF_ROLE_FORWARDED];
	if (address->count)
		return format->address_has_port &&
		       rf_mostly(rf_field_samples_at(samples, address->terms[0].field), is_no_address);
	const struct rf_field_sample *field =
		forwarded->count ? rf_field_samples_at(samples, forwarded->terms[0].field) : NULL;
	return field && field->count && !rf_mostly(field, rf_holds_address);
}

bool rf_try_format(struct rf_format_search *search, const struct rf_format *format, rf_layout *layout,
		   struct rf_field_samples *samples)
{
	struct rf_mapping mapping;
	struct rf_detection *found = search->found;
	g_autofree char *missing_field = NULL, *problem = rf_map_fields(&mapping, samples, format,
									search->partial_parser.options, &missing_field);
	if (mapping.rules[RF_ROLE_TIME].count == 0) {
		g_autofree char *names = rf_field_samples_names(samples);
		if (count_named(samples) > 1 || format->kind != RF_FORMAT_TABLE)
			note_why_not(search,
				     problem ? g_steal_pointer(&problem)
					     : g_strdup_printf(
						       "read as %s, it has no field that looks like a time (name one "
						       "with --field time=NAME; the fields are %s)",
						       format->name, names));
		return false;
	}
	const char *const *given = search->partial_parser.options->fields;
	if (format->kind == RF_FORMAT_TEXT && !given[RF_ROLE_CALLER] && !given[RF_ROLE_ADDRESS] &&
	    !given[RF_ROLE_FORWARDED] && has_shifted_address(format, &mapping, samples))
		return false;
	const struct rf_field_sample *stamps = rf_field_samples_at(samples, mapping.rules[RF_ROLE_TIME].terms[0].field);
	struct rf_parser *parser = new_parser(search, format, layout, &mapping, stamps);
	parser->head_is_anonymous = !has_values(&mapping.rules[RF_ROLE_CALLER], samples);
	if (layout && layout->has_rest)
		bind_labels(parser, samples);
	if (!layout && !bind_names(parser, samples))
		found->problem = g_strdup_printf("more than %d fields are mapped", RF_MAX_JSON_PATHS);
	else if (problem && mapping.rules[RF_ROLE_DURATION].count)
		found->problem = g_strdup(problem);
	else
		found->problem = rf_settle_spellings(search, parser, samples, &mapping);
	if (found->problem || !accept_parser(search, parser, stamps, missing_field)) {
		rf_parser_free(parser);
		return found->problem;
	}
	found->parser = parser;
	found->problem = g_steal_pointer(&problem);
	found->mapping = rf_mapping_describe(&mapping, samples, parser->options);
	found->hints = rf_mapping_hints(&mapping, samples, format);
	parser->calls_models = rf_maps_model_calls(found->format, (const char *const *)found->mapping);
	found->amounts = rf_mapped_amounts(&mapping, samples, format, parser->options);
	found->numeric_fields = *parser->options->amounts ? rf_numeric_fields(samples) : g_new0(char *, 1);
	for (const char *const *name = parser->options->named_amounts; *name && samples->open_ended; name++)
		found->lacks_amount |= !g_strv_contains((const char *const *)found->amounts, *name);
	found->missing_field = g_steal_pointer(&missing_field);
	return true;
}
