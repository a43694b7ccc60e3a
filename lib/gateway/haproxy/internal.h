/* The private parts of this folder. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/import.h"

/* The root's children are the sections of the import's files; a folder stands for the *.cfg files in it. */
const struct rf_directive *rf_haproxy_parse(struct rf_import *import, GError **error);
/* The section itself if it has such a line, else the `defaults` that it takes it from. NULL if none has. */
const struct rf_directive *rf_haproxy_setting(const struct rf_directive *section, const char *name);
const struct rf_directive *rf_haproxy_defaults(const struct rf_directive *section); /* or NULL */
/* The lines of a pattern or map file, without comments. It is sought beside the configuration too. */
GPtrArray *rf_haproxy_read_lines(rf_config *config, const char *name, struct rf_place from, GError **error);
/* Milliseconds unless it has a unit. */
bool rf_haproxy_duration(const char *text, int64_t *duration_us);

/* Fills the policy's `input`: the format, or a pattern made of the frontend's log-format, and the limits' fields. */
void rf_haproxy_describe_log(struct rf_import *import, const struct rf_directive *frontend);
/* The name of the field in which the frontend logs `source`, or NULL. */
const char *rf_haproxy_logged_name(rf_config *config, const struct rf_directive *frontend, const char *attribute);
