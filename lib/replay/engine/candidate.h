/* What a candidate asks for, known before any log is read. replay.h declares the part that other folders use. */
#pragma once

#include "policy/clients.h"
#include "policy/deployment.h"
#include "replay/setup/compiled_policy.h"

/* The sections that a policy keeps as they were written. Each is NULL after a mistake. */
typedef struct rf_sections {
	GPtrArray *clients;
	rf_deployment *deployment;
	rf_outbound *outbound;
} rf_sections;

bool rf_sections_read(const struct rf_candidate *candidate, const rf_zone *zone, rf_sections *read, GError **error);
void rf_sections_clear(rf_sections *read);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_sections, rf_sections_clear)

/* Whether there are clients or chains. */
bool rf_sections_react(const rf_sections *read);
bool rf_selects_by_agent(const GPtrArray *rules);
