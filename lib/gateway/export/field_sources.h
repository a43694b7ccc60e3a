/*
 * Finds the part of a request behind a field of the log. A field's name may tell (`http_x_api_key`), or the log format
 * may show it to be an nginx variable. Otherwise only the user knows.
 */
#pragma once

#include "gateway/export/exporter.h"

bool rf_name_matches(const char *regex, const char *text);
/*
 * The one source behind a role's NAME, which may be alternatives (`a|b`) or joined (`a+b`); else NULL. The address
 * needs no mention after a key, since it stands in for a missing key anyway.
 */
const char *rf_attribute_of_field(const struct rf_export *export, const char *field);

/* The variable, without its `$`, that holds a source. */
const char *rf_nginx_variable_name(rf_config *config, const char *attribute);
