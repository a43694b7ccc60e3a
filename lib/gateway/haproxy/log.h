/* What an HAProxy frontend's log records, and what it leaves out. */
#pragma once

#include "gateway/haproxy/rules.h"

/* A capture, or a sample in the log-format. */
struct rf_haproxy_field {
	const char *name; /* as --field takes it */
	const GPtrArray *expression;
	const struct rf_directive *line;
	const struct rf_haproxy_rule *rule; /* the one that captures it, if a rule does */
};

struct rf_haproxy_log {
	const struct rf_haproxy_proxy *frontend;
	const struct rf_directive *line; /* that sets the format; NULL if none does */
	const char *format; /* NULL for `option httplog` */
	GArray *items; /* the parts of the format */
	GPtrArray *fields; /* struct rf_haproxy_field */
	size_t capture_count;
	bool has_frontend, marks_tls; /* it names the frontend; with a `~` after that for TLS */
};

const struct rf_haproxy_log *rf_haproxy_read_log(rf_config *config, const struct rf_haproxy_proxy *frontend);
/*
 * Sets the policy's `input` to the log's format, or to a regex made from it. `keys` has the fields that name callers.
 */
void rf_haproxy_set_format(struct rf_import *import, const struct rf_haproxy_log *log, const GPtrArray *keys);

/* The name of the variable that the field shows whole, or NULL. */
const char *rf_haproxy_variable_of(const struct rf_haproxy_field *field);
/* The field that holds the attribute as the request had it, or NULL. */
const struct rf_haproxy_field *rf_haproxy_field_of(rf_config *config, const struct rf_haproxy_log *log,
						   const char *attribute);
/* Adds the log's samples that are not modelled to `opaque_samples`. */
void rf_haproxy_find_opaque_samples(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log);
/* Fills the policy's `input` with the format, and with the field of each role. */
void rf_haproxy_describe_log(struct rf_haproxy *haproxy, const struct rf_haproxy_log *log);

/* Whether the proxy's logs, or for a backend the frontends', take requests of this level, such as "info". */
bool rf_haproxy_logs_level(const struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *proxy, const char *level);
/* Notes the settings that keep a limiting frontend's requests out of its log. */
void rf_haproxy_report_unlogged(struct rf_haproxy *haproxy, const struct rf_haproxy_proxy *frontend);
