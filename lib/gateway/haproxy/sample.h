/* HAProxy's sample expressions, such as `path,map_beg(rates.map,20)`, for a probe. */
#pragma once

#include "gateway/haproxy/internal.h"
#include "gateway/import/probe.h"

#define RF_HAPROXY_SLOTS 16

enum rf_haproxy_counter { RF_HAPROXY_RATE, RF_HAPROXY_IN_FLIGHT, RF_HAPROXY_COUNTERS };

/* What a track-sc rule has filled. */
struct rf_haproxy_slot {
	const char *table, *key; /* NULL while it is free */
	bool only_read; /* by a rule that came before any track-sc; such slots are taken from the end */
};

struct rf_haproxy_request {
	rf_config *config;
	rf_probe *probe;
	const char *proxy; /* whose table is meant where a rule names none */
	struct rf_haproxy_slot slots[RF_HAPROXY_SLOTS];
	GHashTable
		*variables; /* struct rf_haproxy_sample, by name; a header that a rule has set is there by its source */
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

/* The outcome of the pattern that takes the value, or NULL. */
const char *rf_haproxy_match(struct rf_haproxy_request *request, const char *value,
			     const struct rf_haproxy_patterns *patterns);

typedef struct rf_haproxy_expression rf_haproxy_expression;

/* Reads the map files that it names. The config owns it. */
const rf_haproxy_expression *rf_haproxy_expression_new(rf_config *config, const char *text, struct rf_place place,
						       GError **error);
struct rf_haproxy_sample rf_haproxy_expression_evaluate(const rf_haproxy_expression *expression,
							struct rf_haproxy_request *request);
/* The source that a fetch such as `req.hdr(x-api-key)` reads. */
const char *rf_haproxy_attribute(rf_config *config, const char *fetch);
/* Whether the text reads any of HAProxy's counters, modelled or not. */
bool rf_haproxy_reads_counter(const char *text);
