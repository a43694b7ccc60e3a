/* A parser holds what turns a source's records into requests. Once built it never changes, so threads share it. */
#pragma once

#include "log/format/mapping.h"
#include "log/layout/wrapper.h"
#include "log/text/framing.h"

#define RF_MAX_WRAPPERS 2
#define RF_MAX_NAME_BYTES 1024

/* Cuts text to the longest name that a dictionary takes. The result's pointer is never NULL. */
static inline struct rf_str rf_as_name(struct rf_str text)
{
	return (struct rf_str){ text.len ? text.ptr : "", MIN(text.len, RF_MAX_NAME_BYTES) };
}

struct rf_parser {
	const struct rf_format *format;
	const struct rf_log_options *options;
	struct rf_framing framing;
	struct rf_unwrapper wrappers[RF_MAX_WRAPPERS]; /* borrowed; outermost first */
	size_t wrapper_count;
	rf_layout *layout;
	struct rf_mapping mapping;
	struct rf_stamp_rules stamps;
	int64_t earliest_us; /* an earlier time stamp makes its line unreadable */
	char *header; /* a table's header row, which is skipped if it comes again */
	int64_t body_offset; /* where a table's rows start */
	uint16_t url_field; /* of the path, or else the request line; RF_NO_FIELD if it has neither */
	rf_fields amounts; /* the columns of those that are mapped */
	rf_fields strict_amounts; /* those in which text makes a line unreadable; in the others it is no value */
	bool calls_models; /* as rf_maps_model_calls() says */
	bool head_is_anonymous; /* no line of the head names a caller */
	bool has_other_records; /* JSON in which a record with no method, path or status is something else */
	bool status_logged_apart; /* requests have a path and an address, so a lone status is no request */
};

void rf_parser_free(struct rf_parser *parser);
/* How many of the layout's values hold what a request needs, with the columns in `fields`. */
size_t rf_parser_needed(const struct rf_parser *parser, rf_fields fields);

/* Takes the record out of the parser's wrappers. */
static inline void rf_unwrap_record(const struct rf_parser *parser, struct rf_unwrapped *text, struct rf_split *split)
{
	for (size_t i = 0; i < parser->wrapper_count; i++)
		rf_unwrap(&parser->wrappers[i], text, split);
}

/* Returns the first of the role's alternatives (a|b) that has a value, with its parts (a+b) joined by spaces. */
struct rf_str rf_role_text(const struct rf_parser *parser, enum rf_role role, struct rf_split *split,
			   const struct rf_term **chosen);
struct rf_str rf_role_address(const struct rf_parser *parser, struct rf_split *split);
/* The host that was called, as rf_host_name() spells it. Its field may hold a URL or a request line. */
struct rf_str rf_role_host(const struct rf_parser *parser, struct rf_split *split);
/* Whether rf_role_host() can give a host for any record. */
bool rf_parser_has_host(const struct rf_parser *parser);
/* Sums the role's parts: a cost, or a duration in microseconds; RF_ABSENT if none. False if a part is unreadable. */
bool rf_role_number(const struct rf_parser *parser, enum rf_role role, const struct rf_split *split, int64_t *sum);

/* rf_role_text() with a fast path for a role with one field or none. */
static inline struct rf_str rf_role(const struct rf_parser *parser, enum rf_role role, struct rf_split *split,
				    const struct rf_term **term)
{
	const struct rf_field_rule *rule = &parser->mapping.rules[role];
	*term = rule->terms;
	if (G_UNLIKELY(rule->count > 1))
		return rf_role_text(parser, role, split, term);
	struct rf_str value = rule->count ? split->values[rule->terms[0].field] : (struct rf_str){ 0 };
	return rf_is_blank(value) ? (struct rf_str){ 0 } : value;
}

static inline struct rf_str rf_role_value(const struct rf_parser *parser, enum rf_role role, struct rf_split *split)
{
	const struct rf_term *term;
	return rf_role(parser, role, split, &term);
}

static inline struct rf_str rf_logged_url(const struct rf_parser *parser, const struct rf_split *split)
{
	return parser->url_field == RF_NO_FIELD ? (struct rf_str){ 0 } : split->values[parser->url_field];
}
