/* Makes a request's RESOURCE column: what tells a walk through ids, or a page load, with no dictionary of paths. */
#pragma once

#include "base/str.h"

#include <stdint.h>

/* A row's value is the sum of these two. */
uint32_t rf_resource_of_method(struct rf_str method);
uint32_t rf_resource_of_path(struct rf_str path);
