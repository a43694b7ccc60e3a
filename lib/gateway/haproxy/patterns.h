/* Matches a sample against the patterns of an ACL or the keys of a map, also where a rule has rewritten the path. */
#pragma once

#include "gateway/haproxy/request.h"

struct rf_haproxy_patterns {
	const char *method; /* as after -m: "str", "beg", "ip" and so on */
	bool caseless, is_map;
	const char *label; /* for an ACL, the result of all its patterns, which may give a tier its name */
	struct rf_lookup *lookup; /* its `origin` is this struct */
	struct rf_lookup *hosts; /* the same as hosts with wildcards; made when a host is first matched */
	GPtrArray *entries; /* struct rf_haproxy_entry, as written */
	GPtrArray *files; /* the paths of those that were read */
	GHashTable *served; /* the results with which some probe was not turned away, whatever its counters */
};

/* One pattern, in a file or among the words of a line. */
struct rf_haproxy_entry {
	const char *key, *value;
	struct rf_place place;
	const struct rf_directive *line; /* NULL in a file */
	size_t word;
	struct rf_extent extent; /* of the key and the value */
};

/* A look-up that a probe has been through. */
struct rf_haproxy_hit {
	struct rf_haproxy_patterns *patterns;
	const char *result; /* NULL if no pattern matched */
};

#define RF_HAPROXY_UNLISTED "\n" /* stands in `served` for that NULL */

struct rf_haproxy_patterns *rf_haproxy_patterns_new(rf_config *config, struct rf_place place, const char *method);
void rf_haproxy_patterns_add(rf_config *config, struct rf_haproxy_patterns *patterns, struct rf_haproxy_entry entry);
bool rf_haproxy_patterns_read(rf_config *config, struct rf_haproxy_patterns *patterns, const char *name,
			      struct rf_place from, GError **error);

/* The result of the first pattern that matches the sample's value, or NULL. */
const char *rf_haproxy_match(struct rf_haproxy_request *request, struct rf_haproxy_sample sample,
			     struct rf_haproxy_patterns *patterns);

/* Does what `regsub` does to a path, if the regex is a plain prefix. Otherwise it returns false. */
bool rf_haproxy_substitute_prefix(struct rf_haproxy_request *request, struct rf_haproxy_sample *path, const char *regex,
				  const char *replacement);
/* Does what `replace-path` does. If that is more than to change a prefix, the path gets a `changed_by`. */
void rf_haproxy_replace_path(struct rf_haproxy_request *request, struct rf_haproxy_sample *path, const char *regex,
			     const char *replacement);
