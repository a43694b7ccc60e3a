/*
 * An outcome as part of a result tree, so that every command prints the same figures under the same keys.
 * Tables borrow the outcome: rf_keep() its array, and its policy, in the tree. Each function adds nothing where the
 * outcome has nothing to say.
 */
#pragma once

#include "replay/engine/outcome.h"
#include "replay/setup/demand.h"
#include "result/tree.h"

/* `demand`, and a sentence if it is not the log as it stands. */
void rf_describe_demand(const struct rf_demand *demand, rf_node *parent);
/* Scalars, for scripts only: name, requests, refused, delayed, callers_refused, callers_failing, attempts, lost... */
void rf_describe_totals(const rf_outcome *outcome, rf_node *parent);
/* The same for people, as a table with a row for each rf_outcome of the array. It returns the table. */
rf_node *rf_describe_side_by_side(const GPtrArray *outcomes, rf_node *parent, const char *label);
/* `tiers` and `limits`, with utilization and delays. */
void rf_describe_tiers(const rf_outcome *outcome, rf_node *parent);
/* `callers`, whole, for scripts; the worst hit for people. */
void rf_describe_callers(const rf_outcome *outcome, rf_node *parent);
/* The same rows, with the name of the candidate, as the table that --csv prints. Needs RF_MEASURE_CALLERS. */
void rf_describe_callers_csv(const rf_outcome *outcome, rf_node *parent);
/* `routes`, those with refusals. */
void rf_describe_routes(const rf_outcome *outcome, rf_node *parent, const char *label);
/* `spread`, and a sentence that says whether the verdict depends on whole-second stamps. */
void rf_describe_spread(const rf_outcome *outcome, rf_node *parent);
/* `clients`, `deployment` and `providers`. */
void rf_describe_reactions(const rf_outcome *outcome, rf_node *parent);
/* The spread, tiers, reactions, routes and callers. */
void rf_describe_details(const rf_outcome *outcome, rf_node *parent);
/* For people: requests lost before their first attempt; and, with those, all that clients lose. */
void rf_describe_unsent(const rf_outcome *outcome, rf_node *parent);
void rf_describe_losses(const rf_outcome *outcome, rf_node *parent);
/* Sentences that sum it up, for people. */
void rf_describe_verdict(const rf_outcome *outcome, rf_node *parent);

/* Single figures, each null where there is nothing to measure. */
struct rf_value rf_wait_percentile(const struct rf_histogram *waits, int percent);
struct rf_value rf_recovery(const rf_outcome *outcome, int percent); /* over all tiers */
struct rf_value rf_utilization_value(int64_t utilization_bp);
