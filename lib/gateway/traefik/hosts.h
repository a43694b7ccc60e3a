/* Turns the patterns by which Traefik's rules name hosts into the wildcards of sites, where `*` is any text. */
#pragma once

#include "gateway/config/config.h"

/* The wildcards that cover all that a regex matches. Clears `is_exact` if they cover more. */
GPtrArray *rf_traefik_regex_hosts(rf_config *config, const char *regex, bool *is_exact);
/* The text with `*` for each variable or template that has no value. */
const char *rf_traefik_open_host(rf_config *config, const char *text);
