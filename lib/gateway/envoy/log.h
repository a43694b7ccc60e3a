/*
 * Fills an imported policy's `input` from the format of Envoy's access log, which Envoy Gateway's resources also give.
 */
#pragma once

#include "gateway/import/import.h"

struct rf_envoy_log {
	struct rf_import *import;
	const rf_yaml *format; /* a map for JSON, or a text; NULL for the default, or if the files do not tell */
	const char *cost_format; /* the command that gives a request's cost, such as %REQ(x-cost)%; or NULL */
};

/* Keeps the format if it is the first. */
void rf_envoy_log_offer(struct rf_envoy_log *log, const rf_yaml *format);
bool rf_envoy_log_has(const struct rf_envoy_log *log, const char *command_regex);
/* Call these before and after rf_explore(). */
void rf_envoy_log_prepare(struct rf_envoy_log *log);
void rf_envoy_log_describe(struct rf_envoy_log *log);
