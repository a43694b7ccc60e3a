/*
 * Evaluates HAProxy's sample expressions, such as `path,map_beg(rates.map,20)`, for a probe: an imagined request (see
 * gateway/import/probe.h). An expression is a fetch, which reads a value, followed by converters.
 */
#pragma once

#include "gateway/haproxy/internal.h"
#include "gateway/import/probe.h"

#define RF_HAPROXY_SLOTS 16

enum rf_haproxy_counter { RF_HAPROXY_RATE, RF_HAPROXY_IN_FLIGHT, RF_HAPROXY_COUNTERS };

/* A slot (sc0, sc1 and so on) holds the entry of a stick table in which a track-sc rule counts the request. */
struct rf_haproxy_slot {
	const char *table, *key; /* NULL while the slot is free */
	bool only_read; /* a rule read the entry before any track-sc did; such entries borrow slots from the end */
};

struct rf_haproxy_request {
	rf_config *config;
	rf_probe *probe;
	const char *proxy; /* the section whose table is meant where a rule names none */
	struct rf_haproxy_slot slots[RF_HAPROXY_SLOTS];
	/* struct rf_haproxy_sample by name; a header that a rule has set is here under its attribute. */
	GHashTable *variables;
};

/* Either a value, or `sign` times a tracked counter, plus `offset`. */
struct rf_haproxy_sample {
	const char *value; /* "" if the fetch found nothing; NULL for a counter */
	int slot, sign;
	enum rf_haproxy_counter counter;
	int64_t offset;
};

/* How patterns are matched. `method` is as after -m: "str", "beg", "ip" and so on. */
struct rf_haproxy_patterns {
	const char *method;
	bool caseless;
	struct rf_lookup *lookup;
};

/* The result of the first pattern that matches the value, or NULL. */
const char *rf_haproxy_match(struct rf_haproxy_request *request, const char *value,
			     const struct rf_haproxy_patterns *patterns);

typedef struct rf_haproxy_expression rf_haproxy_expression;

/* Parses the expression, and reads the map files that it names. The config owns it. */
const rf_haproxy_expression *rf_haproxy_expression_new(rf_config *config, const char *text, struct rf_place place,
						       GError **error);
struct rf_haproxy_sample rf_haproxy_expression_evaluate(const rf_haproxy_expression *expression,
							struct rf_haproxy_request *request);
/* The attribute that a fetch such as `req.hdr(x-api-key)` reads. */
const char *rf_haproxy_attribute(rf_config *config, const char *fetch);
/* Whether the text reads any of HAProxy's counters, modelled or not. */
bool rf_haproxy_reads_counter(const char *text);
