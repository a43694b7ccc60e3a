/* Breaks the traffic down by the values of one role, such as the host. */
#pragma once

#include "input/input.h"

struct rf_breakdown_row {
	uint32_t value; /* the id of a name, a status or an enum rf_logged; 0 is none, except for callers */
	int64_t requests, callers, logged_refused;
	int64_t peak_minute; /* the most of these requests that one caller sent in a calendar minute */
};

typedef struct rf_breakdown {
	const char *role;
	enum rf_field field;
	GArray *rows; /* struct rf_breakdown_row: most requests first, then by value */
} rf_breakdown;

/* Sets the column that a breakdown by this role needs, or fails if there can be none. */
bool rf_breakdown_fields(const char *role, rf_fields *fields, GError **error);
/* Fails if the log does not give the role, which it borrows. */
rf_breakdown *rf_breakdown_new(const rf_input *input, const char *role, GError **error);
void rf_breakdown_free(rf_breakdown *breakdown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rf_breakdown, rf_breakdown_free)

static inline const struct rf_breakdown_row *rf_breakdown_at(const rf_breakdown *breakdown, size_t index)
{
	return &g_array_index(breakdown->rows, struct rf_breakdown_row, index);
}
