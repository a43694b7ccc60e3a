/* Turns "these networks but not those" into a plain list, for a gateway that can only list. */
#pragma once

#include "gateway/config/config.h"
#include "policy/caller_list.h"

/* The widest networks, as a.b.c.d/N, that lie in `only` and outside `exempt`. A NULL `only` is all of IPv4 and IPv6. */
const GPtrArray *rf_networks_between(rf_config *config, const rf_caller_list *only, const rf_caller_list *exempt);
