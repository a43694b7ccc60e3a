/* What a policy stops, for recommend, check and the report. */
#pragma once

#include "result/tree.h"
#include "tune/protection/protection.h"

/* Adds `protection` and `backend` for scripts. `order` has the policy's tiers as they are to be listed, or is NULL. */
void rf_describe_protection(const rf_protection *protection, const int *order, rf_node *parent);
/* What a runaway caller and a scraper get on the default tier, and whether the capacity can be exceeded. */
void rf_say_protection(const rf_protection *protection, rf_node *parent);
/* Every tier's figures, for people. */
void rf_show_protection(const rf_protection *protection, const int *order, rf_node *parent);
/* Adds, for people, a table of the providers' limits and of ours for them, if there are any. */
void rf_show_providers_limits(const rf_outcome *outcome, rf_node *parent);
