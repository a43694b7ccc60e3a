/* Reads small files whole, such as policies, lists of callers and gateways' configurations. */
#pragma once

#include "base/error.h"

/* The path "-" is standard input. Fails beyond `most_bytes`, since a pipe or a device may have no end. */
GString *rf_read_file(const char *path, size_t most_bytes, GError **error);
