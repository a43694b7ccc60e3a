/* What the parts of HAProxy's patcher share. patch.c runs them in the order in which they are declared here. */
#pragma once

#include "gateway/haproxy/limits.h"
#include "gateway/patch/patcher.h"

struct rf_haproxy_patch {
	struct rf_patch *patch;
	rf_config *config;
	const struct rf_haproxy *haproxy;
	GHashTable *removed; /* the lines that go, and the addresses of the words that go from other lines */
	GHashTable *numbers; /* by rf_haproxy_number_name(), the text that a number gets */
	GHashTable *listings; /* by struct rf_haproxy_patterns, a table of the results that callers get there */
	GPtrArray *new_trackers; /* struct rf_haproxy_new_tracker */
};

/* A track-sc rule that the patch adds. */
struct rf_haproxy_new_tracker {
	const struct rf_haproxy_proxy *proxy;
	int slot;
	const GPtrArray *callers; /* the only ones that it tracks; NULL if it tracks others too */
};

/* Removes the tests of the limits that go, and then what only they used. */
void rf_haproxy_remove_limits(struct rf_haproxy_patch *patcher);
bool rf_haproxy_resize_limits(struct rf_haproxy_patch *patcher, GError **error);
void rf_haproxy_move_callers(struct rf_haproxy_patch *patcher);
/* Makes limits skip callers, and puts others beside them. */
bool rf_haproxy_add_beside(struct rf_haproxy_patch *patcher, GError **error);
/* Writes the changes to maps, pattern files and ACLs that the steps before have recorded. */
bool rf_haproxy_write_listings(struct rf_haproxy_patch *patcher, GError **error);
/* Adds the rules and tables of the patch's `export`. */
bool rf_haproxy_add_export(struct rf_haproxy_patch *patcher, GError **error);

/* Records the result that the caller must get. NULL takes the caller off the list. */
void rf_haproxy_list_caller(struct rf_haproxy_patch *patcher, const struct rf_haproxy_patterns *patterns,
			    const char *caller, const char *result);
/* The text of the number once the patch is applied. */
const char *rf_haproxy_new_number(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_number *number);

/* The line's words from `word` up to `end_word`, as they are written. */
const char *rf_haproxy_written(const struct rf_haproxy_patch *patcher, const struct rf_directive *line, size_t word,
			       size_t end_word);
/* The word as a configuration must spell it: in quotes only if it needs them. */
const char *rf_haproxy_word(rf_config *config, const char *text);
void rf_haproxy_remove_line(struct rf_haproxy_patch *patcher, const struct rf_directive *line);
/* Whether one request can pass through both proxies. */
bool rf_haproxy_are_linked(const struct rf_haproxy_proxy *a, const struct rf_haproxy_proxy *b);
/* Whether no rule tracks the slot for requests of the proxy or, with `callers`, for those callers' requests. */
bool rf_haproxy_slot_is_free(const struct rf_haproxy_patch *patcher, const struct rf_haproxy_proxy *proxy, int slot,
			     const GPtrArray *callers);
/* What must follow the name of a new backend, so that it has the defaults of those around it. */
const char *rf_haproxy_backend_defaults(const struct rf_haproxy_patch *patcher);
/* Adds whole sections, after the last backend that has a table. */
void rf_haproxy_add_sections(struct rf_haproxy_patch *patcher, const char *text);

static inline const struct rf_planned_change *rf_haproxy_change_at(const struct rf_haproxy_patch *patcher, size_t index)
{
	return &g_array_index(patcher->patch->changes, struct rf_planned_change, index);
}

static inline const struct rf_haproxy_threshold *rf_haproxy_threshold_at(const struct rf_haproxy_origin *origin,
									 size_t index)
{
	return &g_array_index(origin->thresholds, struct rf_haproxy_threshold, index);
}
