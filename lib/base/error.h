/*
 * Declares how all code reports a failure: it sets a GError whose message reads `file:line: cause (what to try)`, and
 * returns false or NULL.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define RF_ERROR (g_quark_from_static_string("ratefit"))

enum rf_error_code {
	RF_ERROR_INPUT, /* bad usage, bad input, or a failure of the system */
	RF_ERROR_EMPTY, /* the input has no request in the span that was asked for */
	RF_ERROR_UNLOGGED, /* the policy needs a field that the log does not give */
	RF_ERROR_CHANGED, /* a log was rotated while it was read, so another try may succeed */
	RF_ERROR_PAUSED, /* a run over shards has done its step and waits for the other shards */
};

/* Both set an RF_ERROR_INPUT and return false. With a `line` of 0, the message names only the file. */
bool rf_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool rf_fail_at(GError **error, const char *file, int64_t line, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* The name in a NULL-terminated list that `typed` most likely meant, or NULL if none is close. */
const char *rf_nearest_name(const char *typed, const char *const *names);
