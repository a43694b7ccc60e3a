/* Parses HAProxy's configuration, and finds the settings that a section has or inherits. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/import.h"

/* Returns a root whose children are the sections of the import's files. A folder stands for the *.cfg files in it. */
const struct rf_directive *rf_haproxy_parse(struct rf_import *import, GError **error);
const struct rf_directive *rf_haproxy_defaults(const struct rf_directive *section); /* or NULL */
/* The lines that the section inherits from `defaults`, and then its own. */
GPtrArray *rf_haproxy_lines(rf_config *config, const struct rf_directive *section);
/*
 * The last of those lines that has this name and, unless that is NULL, this first argument. NULL if there is none, or
 * if a later `no NAME` undoes it.
 */
const struct rf_directive *rf_haproxy_setting(const struct rf_directive *section, const char *name,
					      const char *argument);
/* The path of a file that the line at `from` names. It is also looked for beside the configuration. */
const char *rf_haproxy_path(rf_config *config, const char *name, struct rf_place from);
/* Parses a duration, which is in milliseconds unless it has a unit. */
bool rf_haproxy_duration(const char *text, int64_t *duration_us);

/* One line of a pattern or map file. */
struct rf_haproxy_file_line {
	struct rf_place place;
	const char *text; /* without the space around it */
	size_t begin; /* where that stands in the file */
};

/* The struct rf_haproxy_file_line of a file, without comments. */
GPtrArray *rf_haproxy_read_lines(rf_config *config, const char *name, struct rf_place from, GError **error);
