/* Declares what the files of HAProxy's importer share: the parsing of its configuration, and the reading of its log. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/import.h"

/* Returns a root whose children are the sections of the import's files. A folder stands for the *.cfg files in it. */
const struct rf_directive *rf_haproxy_parse(struct rf_import *import, GError **error);
/* The section's line of that name, or else the one that it inherits from `defaults`. NULL if there is none. */
const struct rf_directive *rf_haproxy_setting(const struct rf_directive *section, const char *name);
const struct rf_directive *rf_haproxy_defaults(const struct rf_directive *section); /* or NULL */
/* The lines of a pattern or map file, without comments. The file is also looked for beside the configuration. */
GPtrArray *rf_haproxy_read_lines(rf_config *config, const char *name, struct rf_place from, GError **error);
/* Parses a duration, which is in milliseconds unless it has a unit. */
bool rf_haproxy_duration(const char *text, int64_t *duration_us);

/*
 * Fills the policy's `input` with the log's format, or a regex made from the log-format, and with the limits' fields.
 */
void rf_haproxy_describe_log(struct rf_import *import, const struct rf_directive *frontend);
/* The name of the field in which the frontend logs the attribute, or NULL. */
const char *rf_haproxy_logged_name(rf_config *config, const struct rf_directive *frontend, const char *attribute);
