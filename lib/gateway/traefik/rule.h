/*
 * Tests a probe, an imagined request (see gateway/import/probe.h), against a Traefik router's rule such as Host(`a`) &&
 * !PathPrefix(`/b`), in the syntax of version 2 or 3.
 */
#pragma once

#include "gateway/import/probe.h"

typedef struct rf_traefik_rule rf_traefik_rule;

/* The config owns it. The hosts that it names are added to the import's. */
const rf_traefik_rule *rf_traefik_rule_new(struct rf_import *import, const char *text, struct rf_place place,
					   GError **error);
bool rf_traefik_rule_matches(const rf_traefik_rule *rule, rf_probe *probe);
