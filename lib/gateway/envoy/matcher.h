/* Tests a header of a probe (gateway/import/probe.h) as Envoy does, for Envoy's own files and for Envoy Gateway's. */
#pragma once

#include "gateway/import/probe.h"

enum rf_envoy_match { RF_ENVOY_EXACT, RF_ENVOY_PREFIX, RF_ENVOY_SUFFIX, RF_ENVOY_CONTAINS, RF_ENVOY_REGEX };

/* The end of a regex on :authority that allows any port. */
#define RF_ENVOY_ANY_PORT "(?::[0-9]+)?"

struct rf_envoy_matcher {
	struct rf_import *import;
	struct rf_place place;
	const char *attribute;
	GPtrArray *regexes; /* as a policy would spell them; one must match */
	bool query_matters; /* it tests :path, and a query can change its answer */
	const GPtrArray *hosts; /* the hosts that a test of :authority accepts; NULL if they cannot be listed */
};

/* The attribute that a header holds. Pseudo-headers such as :path are headers too. */
const char *rf_envoy_attribute(rf_config *config, const char *header);
/* A policy's regex for the texts that pass such a test. */
const char *rf_envoy_match_regex(rf_config *config, enum rf_envoy_match kind, const char *text, bool caseless);
struct rf_envoy_matcher *rf_envoy_matcher_new(struct rf_import *import, struct rf_place place, const char *header,
					      enum rf_envoy_match kind, const char *text, bool caseless);
/* Whether the probe has the attribute. */
bool rf_envoy_has(rf_probe *probe, struct rf_place place, const char *attribute);
/* A header that the probe lacks is tested as an empty one. */
bool rf_envoy_matches(const struct rf_envoy_matcher *matcher, rf_probe *probe);
/* The header's value, for a descriptor or a key. */
const char *rf_envoy_header_value(struct rf_import *import, struct rf_place place, const char *header, rf_probe *probe);

/* How closely a virtual host's domain fits a site's host. Envoy takes the highest; 0 is no match. */
int rf_envoy_domain_rank(const char *domain, const char *host);
