/*
 * A template describes a log line as literal text with fields in it, like the log formats of nginx, Apache and Envoy.
 * Whatever follows a line's last field is cut at spaces, and named extra1, extra2...
 */
#pragma once

#include "log/layout/layout.h"

/* A field, and the text that follows it. The first part of a template has no field. */
struct rf_template_part {
	char *name;
	size_t least_bytes; /* the field is at least this long, so a separator within that length is part of it */
	GString *separator;
};

struct rf_template {
	GArray *parts; /* struct rf_template_part */
};

enum rf_template_syntax { RF_SYNTAX_REGEX, RF_SYNTAX_NGINX, RF_SYNTAX_APACHE, RF_SYNTAX_ENVOY };

/* Detects the syntax: nginx has $variables, Apache %directives, and Envoy %START_TIME%. */
enum rf_template_syntax rf_template_syntax_of(const char *text);
/* Takes the format alone, or the whole log_format or LogFormat directive. */
bool rf_template_parse(const char *directive, struct rf_template *template, GError **error);
void rf_template_clear(struct rf_template *template);

typedef struct rf_template rf_template;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_template, rf_template_clear)

enum rf_template_flag {
	RF_TEMPLATE_COMBINED = 1, /* two quoted values after the last field are the referrer and the agent */
	/* For a gateway's default, which users alter: quotes may differ, and the common head may have more words. */
	RF_TEMPLATE_LENIENT = 2,
};

/* A line fits if any of the templates does; the first names the fields. `texts` ends in NULL. */
rf_layout *rf_template_layout(const char *const *texts, unsigned flags, GError **error);
