/* Matches one step of a JSON shape in all records of a batch. Most of the time of reading JSON goes here. */
#pragma once

#include "log/layout/record_cursors.h"

/*
 * Takes the step where its prefix is short and the value is like the one that was learned: a string with no escape, or
 * a few digits. Record i's value goes to `values[i * width]`. Returns the other records, whose cursors stay.
 */
rf_record_set rf_shape_take_usual(const struct rf_json_shape *shape, const struct rf_shape_step *step,
				  struct rf_record_cursors *cursors, struct rf_str *values, size_t width);
