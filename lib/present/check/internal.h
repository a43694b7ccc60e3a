/* Declares the sections of the page of `ratefit check`. The page calls the checked policy "the plan". */
#pragma once

#include "present/check/check.h"

void rf_describe_check_tiers(const rf_check_result *check, rf_node *page);
/* Without a baseline, these two add only their keys, with nothing under them, for scripts. */
void rf_describe_check_changes(const rf_check_result *check, rf_node *page);
void rf_describe_check_baseline(const rf_check_result *check, rf_node *page);
void rf_describe_check_worst_hit(const rf_check_result *check, rf_node *page);
void rf_describe_check_stopped(const rf_check_result *check, rf_node *page);
/* Adds `depends_on`, and a sentence for each assumption about the log that would change the verdict. */
void rf_describe_check_dependencies(const rf_check_result *check, rf_node *verdict);
void rf_describe_check_sensitivity(const rf_check_result *check, rf_node *page);
void rf_describe_check_risks(const rf_check_result *check, rf_node *page);

/*
 * Adds a table of the callers, with their worst window, lockout and limit: busiest first under `key`, and worst hit
 * first under `label`. Either may be NULL.
 */
void rf_describe_refused_callers(const struct rf_refused_callers *callers, rf_node *parent, const char *key,
				 const char *label);
/* The same for one of the check's `changed_callers`, with each caller's refusals before and after. */
void rf_describe_changed_callers(const rf_check_result *check, enum rf_refusal_change change, rf_node *parent,
				 const char *key, const char *label);
