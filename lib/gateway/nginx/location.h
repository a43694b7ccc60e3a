/* Which `location` nginx picks for a path. */
#pragma once

#include "gateway/config/directive.h"
#include "gateway/import/probe.h"

struct rf_nginx_location_cache {
	rf_config *config;
	GHashTable *by_block; /* starts empty: each block's locations, in the order in which to try them */
};

/* Moves `*block` to the location of the request. Returns whether the match is final, as a prefix's is not. */
bool rf_nginx_locate(struct rf_nginx_location_cache *cache, rf_probe *probe, const struct rf_directive **block);
