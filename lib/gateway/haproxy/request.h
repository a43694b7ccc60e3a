/*
 * The state of a probe (an imagined request, see gateway/import/probe.h) on its way through HAProxy's rules.
 *
 * A probe's counters have no values of their own. In a first run all are empty. Each comparison with a counter records
 * a *threshold*: the count of earlier requests at which its answer changes. The probe is then run again with one
 * counter at one threshold, which shows what HAProxy does with a request that is over it.
 */
#pragma once

#include "gateway/haproxy/config.h"
#include "gateway/import/probe.h"

#define RF_HAPROXY_SLOTS 16

/* What a stick table stores: http_req_rate, conn_rate and conn_cur. */
enum rf_haproxy_data_type { RF_HAPROXY_REQUEST_RATE, RF_HAPROXY_CONNECTION_RATE, RF_HAPROXY_IN_FLIGHT };
#define RF_HAPROXY_DATA_TYPES 3

extern const char *const rf_haproxy_data_type_names[RF_HAPROXY_DATA_TYPES];

struct rf_haproxy_counter {
	const char *table, *key;
	enum rf_haproxy_data_type type;
};

/* A number as the configuration writes it, so that a patch can change it. */
struct rf_haproxy_number {
	const struct rf_directive *line; /* NULL if the number is not written anywhere */
	size_t word;
	size_t from_end; /* the bytes from its first digit to the end of the word */
	const struct rf_haproxy_patterns *map; /* optional: it is a value in this map or, with a `line`, its default */
	const char *text;
	const char *variable; /* the first through which it passed, or NULL */
};

/* What a fetch or a converter gives: a value, a counter's count times `sign` plus `offset`, or nothing. */
struct rf_haproxy_sample {
	const char *value;
	struct rf_haproxy_counter counter; /* its `table` is NULL unless the sample is a counter */
	int sign;
	int64_t offset;
	int64_t own_count; /* how often this request was in the counter when that was read */
	struct rf_haproxy_number number; /* the number that the value is, or that was added to the counter */
	const char *removed_prefix; /* for a value that ends in the path: what a rewrite took from the path's start */
	const struct rf_directive *changed_by; /* a line that changed the value in a way that is not modelled */
	bool has_port; /* it is the Host header, with any port */
	bool is_hashed, is_folded; /* a converter hid the text, or changed its letter case */
};

struct rf_haproxy_threshold {
	struct rf_haproxy_counter counter;
	int64_t earlier_requests;
	const struct rf_haproxy_rule *rule;
	struct rf_haproxy_number number;
	int number_sign; /* -1 if a larger number gives a lower threshold */
	int64_t own_count; /* as in the sample that was compared */
	const struct rf_haproxy_term *term; /* of the rule's condition */
	const struct rf_directive *test_line; /* the ACL's line that compares, or the rule's own */
	bool holds_when_empty; /* the comparison does */
};

/* A slot (sc0, sc1 and so on) holds the entry of a stick table in which a track-sc rule counts the request. */
struct rf_haproxy_slot {
	const char *table, *key; /* NULL while the slot is free */
	const struct rf_haproxy_rule *tracker;
	bool counted; /* the request is in the entry's http_req_rate */
};

struct rf_haproxy_request {
	struct rf_import *import;
	rf_config *config;
	rf_probe *probe;
	const GPtrArray *binds; /* the lines on which it may have come in */
	const char *path, *host; /* their placeholders */
	const char *frontend_name;
	const char *proxy_name; /* the section whose table is meant where a rule names none */
	const struct rf_haproxy_rule *rule; /* the one being run, and its line */
	const struct rf_directive *line;
	const struct rf_haproxy_term *term; /* the one being tested */
	struct rf_haproxy_slot slots[RF_HAPROXY_SLOTS];
	/* struct rf_haproxy_sample by name; a header, the path or the method that a rule set is under its attribute. */
	GHashTable *variables;
	GHashTable *opaque_samples; /* see struct rf_haproxy */
	int status; /* of the answer, once HAProxy has given one itself */

	const struct rf_haproxy_threshold *assumed; /* the one counter that is not empty; may be NULL */
	bool others_are_full; /* instead of empty */
	GArray *thresholds; /* struct rf_haproxy_threshold: those met in this run */
	GArray *hits; /* struct rf_haproxy_hit */
	bool is_flagged; /* a rule has raised a gpc or gpt */
	const struct rf_directive *port_reader; /* the first line to which a port in the Host header matters */
	const struct rf_directive *address_reader; /* the first line that read the address */
};

static inline bool rf_haproxy_same_counter(const struct rf_haproxy_counter *a, const struct rf_haproxy_counter *b)
{
	return a->type == b->type && g_str_equal(a->table, b->table) && g_str_equal(a->key, b->key);
}

/* A text that is equal for numbers that stand in one place. A map's equal values count as one. */
static inline const char *rf_haproxy_number_name(rf_config *config, const struct rf_haproxy_number *number)
{
	return rf_config_printf(config, "%p %zu %zu %s", number->line ? (const void *)number->line : number->map,
				number->word, number->from_end, number->text ? number->text : "");
}

/* How often the request is in the counter by now. */
int64_t rf_haproxy_own_count(const struct rf_haproxy_request *request, const struct rf_haproxy_counter *counter);
/* Notes something about the line being run, if the probe's limits will be used. */
void rf_haproxy_note(const struct rf_haproxy_request *request, const char *format, ...) G_GNUC_PRINTF(2, 3);
