/*
 * A candidate's settings, for the engine's own use. replay.h declares the part of candidate.c that other folders use.
 */
#pragma once

#include "policy/sections/clients.h"
#include "policy/sections/deployment.h"
#include "replay/engine/replay.h"
#include "replay/setup/compiled_policy.h"

/* A candidate's clients and deployment: its policy's, unless its scenario replaces them. */
typedef struct rf_run_settings {
	GPtrArray *client_rules;
	rf_deployment *deployment;
	bool has_clients; /* some client does more than send each request once, or there are providers */
} rf_run_settings;

/* Only the scenario can hold a mistake, as the policy has been checked. */
bool rf_run_settings_init(rf_run_settings *settings, const struct rf_candidate *candidate, const rf_zone *zone,
			  GError **error);
void rf_run_settings_clear(rf_run_settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rf_run_settings, rf_run_settings_clear)

bool rf_selects_by_agent(const GPtrArray *rules);
