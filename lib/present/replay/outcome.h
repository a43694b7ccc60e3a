/*
 * An outcome as part of a result tree, so that every command prints the same figures under the same keys.
 * Tables borrow the outcome: rf_keep() its array, and its policy, in the tree. Each function adds nothing where the
 * outcome has nothing to say.
 */
#pragma once

#include "replay/engine/outcome.h"
#include "replay/setup/demand.h"
#include "result/tree.h"

/* Adds `demand`, and a sentence if the demand is not the log as it stands. */
void rf_describe_demand(const struct rf_demand *demand, rf_node *parent);
/* Adds the name and the totals (totals.h) as scalars, for scripts only. */
void rf_describe_totals(const rf_outcome *outcome, rf_node *parent);
/* Adds the totals for people, as a table with a row for each rf_outcome of the array. Returns the table. */
rf_node *rf_describe_side_by_side(const GPtrArray *outcomes, rf_node *parent, const char *label);
/* Adds the tables `tiers` and `limits`, with utilization and delays. */
void rf_describe_tiers(const rf_outcome *outcome, rf_node *parent);
/* Adds `callers` with every caller for scripts, and a table of the worst hit for people. */
void rf_describe_callers(const rf_outcome *outcome, rf_node *parent);
/* Adds the same rows, with the candidate's name, as the table that --csv prints. Needs RF_MEASURE_CALLERS. */
void rf_describe_callers_csv(const rf_outcome *outcome, rf_node *parent);
/* Adds the table `routes`, of the routes that have refusals. */
void rf_describe_routes(const rf_outcome *outcome, rf_node *parent, const char *label);
/* Adds `spread`, and a sentence that says whether the verdict depends on whole-second stamps. */
void rf_describe_spread(const rf_outcome *outcome, bool changes_verdict, rf_node *parent);
/* Adds the figures of the whole path (path.h), `clients` and `deployment`. */
void rf_describe_reactions(const rf_outcome *outcome, rf_node *parent);
/* Adds the spread, the tiers, the reactions, the routes and the callers, in that order. */
void rf_describe_details(const rf_outcome *outcome, rf_node *parent);
/* The first says why clients give requests up early. The second says how many they lose in all, and then that; with
 * providers, it sums up the path. */
void rf_describe_loss_causes(const rf_outcome *outcome, rf_node *parent);
void rf_describe_losses(const rf_outcome *outcome, rf_node *parent);
/* Adds the sentences that sum up the outcome. */
void rf_describe_verdict(const rf_outcome *outcome, rf_node *parent);

/* Single figures, each null where there is nothing to measure. */

static inline struct rf_value rf_utilization_value(int64_t utilization_bp)
{
	return utilization_bp == RF_ABSENT ? rf_null("-") : rf_share_of(utilization_bp, RF_FULL_BP);
}

static inline struct rf_value rf_wait_value(int64_t wait_us)
{
	return wait_us == RF_ABSENT ? rf_null("-") : rf_duration(wait_us);
}

static inline struct rf_value rf_wait_percentile(const struct rf_histogram *waits, int percent)
{
	return rf_wait_value(rf_histogram_percentile(waits, percent));
}

static inline struct rf_value rf_recovery(const rf_outcome *outcome, int percent)
{
	return rf_wait_value(rf_outcome_recovery_us(outcome, percent));
}
