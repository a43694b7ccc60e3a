/*
 * Refuses an output file whose ending names a format that it would not hold. Any other ending is the user's business.
 */
#pragma once

#include "cli/command.h"

/* Checks the file of -o. The call's output format must be set. */
bool rf_check_output_ending(const rf_call *call, const char *path, GError **error);
/* Checks a further file, such as that of --junit, for the formats that no command writes. */
bool rf_check_file_ending(const char *path, GError **error);
