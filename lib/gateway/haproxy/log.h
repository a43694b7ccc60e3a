/* How the log of an HAProxy frontend is read. */
#pragma once

#include "gateway/haproxy/config.h"

/* Fills the policy's `input`: the format, or a pattern made of the frontend's log-format, and the limits' fields. */
void rf_haproxy_describe_log(struct rf_import *import, const struct rf_directive *frontend);
/* The name of the field in which the frontend logs `source`, or NULL. */
const char *rf_haproxy_logged_name(rf_config *config, const struct rf_directive *frontend, const char *attribute);
