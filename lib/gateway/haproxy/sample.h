/*
 * Evaluates HAProxy's sample expressions, such as `path,map_beg(rates.map,20)`, for a probe. An expression is a fetch,
 * which reads a value, followed by converters.
 */
#pragma once

#include "gateway/haproxy/patterns.h"

#define RF_HAPROXY_ARGUMENTS 4

/* A fetch or a converter. */
struct rf_haproxy_call {
	const char *text, *name;
	const char *attribute; /* the part of the request that a fetch such as `req.hdr(x-api-key)` reads, or NULL */
	const char *arguments[RF_HAPROXY_ARGUMENTS]; /* "" where not given */
	struct rf_haproxy_number numbers[RF_HAPROXY_ARGUMENTS]; /* where each argument stands */
	struct rf_haproxy_patterns *map; /* for a map converter, once its file is read */
};

/* Returns the calls of an expression. `word` is its index in `line`; `line` is NULL for a part of a word. */
GPtrArray *rf_haproxy_parse_expression(rf_config *config, const char *text, const struct rf_directive *line,
				       size_t word);
/* Returns the expressions of a format, which is text with `%[sample]` in it. Their values are joined. */
GPtrArray *rf_haproxy_parse_format(rf_config *config, const struct rf_directive *line, size_t word);
bool rf_haproxy_read_maps(rf_config *config, const GPtrArray *expression, struct rf_place place, GError **error);

struct rf_haproxy_sample rf_haproxy_evaluate(const GPtrArray *expression, struct rf_haproxy_request *request);
struct rf_haproxy_sample rf_haproxy_evaluate_format(const GPtrArray *format, struct rf_haproxy_request *request);

static inline const char *rf_haproxy_attribute(const GPtrArray *expression)
{
	return ((const struct rf_haproxy_call *)expression->pdata[0])->attribute;
}
/* The attribute of an expression whose converters keep different values apart; else NULL. */
const char *rf_haproxy_plain_attribute(const GPtrArray *expression);
/*
 * If the expression takes a part of an attribute, as `hdr(a),word(2,.)` does: its text up to the last converter that
 * does so, and how many calls that is. Else NULL.
 */
const char *rf_haproxy_opaque_text(rf_config *config, const GPtrArray *expression, size_t *call_count);
/* Whether the fetch or converter reads any of HAProxy's counters, modelled or not. */
bool rf_haproxy_reads_counter(const char *name);
/* Whether the converter only respells a value of this attribute, which may be NULL. */
bool rf_haproxy_respells(const struct rf_haproxy_call *converter, const char *attribute);

/* These are for sample.c. */
const char *rf_haproxy_attribute_of_fetch(rf_config *config, const struct rf_haproxy_call *fetch);
struct rf_haproxy_sample rf_haproxy_fetch(struct rf_haproxy_request *request, const struct rf_haproxy_call *call);
struct rf_haproxy_sample rf_haproxy_convert(struct rf_haproxy_request *request, struct rf_haproxy_sample input,
					    const struct rf_haproxy_call *call, const char *attribute);
/* Reads the counter with whose name the call's name ends. */
struct rf_haproxy_sample rf_haproxy_read_counter(struct rf_haproxy_request *request, const struct rf_haproxy_call *call,
						 const char *table, const char *key);
struct rf_haproxy_sample rf_haproxy_variable(struct rf_haproxy_request *request, const char *name);
/* The attribute as the rules so far have left it. */
struct rf_haproxy_sample rf_haproxy_read_attribute(struct rf_haproxy_request *request, const char *attribute);

static inline bool rf_haproxy_found(struct rf_haproxy_sample sample)
{
	return sample.value || sample.counter.table;
}
