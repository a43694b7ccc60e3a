/* How the log of an nginx server is read. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/probe.h"

/* Fills the policy's `input`. The lists hold all limit_req and limit_conn directives, and all log_format ones. */
void rf_nginx_describe_log(struct rf_import *import, const struct rf_directive *server, const GPtrArray *limits,
			   const GPtrArray *log_formats);
