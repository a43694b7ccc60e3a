/*
 * Tests a probe, an imagined request (see gateway/import/probe.h), against a Traefik router's rule such as Host(`a`) &&
 * !PathPrefix(`/b`), in the syntax of version 2 or 3.
 */
#pragma once

#include "gateway/import/documents.h"
#include "gateway/import/probe.h"

typedef struct rf_traefik_rule rf_traefik_rule;

/*
 * The config owns it. The hosts that it names are added to `hosts`, a list that all rules share. Unless `is_version_2`,
 * a use of that version's syntax is noted.
 */
const rf_traefik_rule *rf_traefik_rule_new(struct rf_import *import, const rf_yaml *node, bool is_version_2,
					   GPtrArray *hosts, GError **error);
bool rf_traefik_rule_matches(const rf_traefik_rule *rule, rf_probe *probe);
