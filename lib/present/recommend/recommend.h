/* The sections of a recommendation's result, in the order in which people read them. */
#pragma once

#include "tune/recommend/proposal.h"

#define RF_RECOMMEND_PREVIEW_ROWS 6
#define RF_LEAST_HORIZONS 10

void rf_describe_recommended_backtest(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_fit_reasons(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_proposal_effect(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_caller_profiles(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_alternatives(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_route_classes(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_recommended_trust(const rf_recommendation *recommendation, rf_node *result);

/* "60/min with bursts of 20". It lives as long as `keeper`. */
const char *rf_rule_words(rf_node *owner, const struct rf_rule *rule);
/* A rule's algorithm, numbers and allowance, for scripts. */
rf_node *rf_add_rule(rf_node *parent, const char *key, const struct rf_rule *rule, int64_t horizon_us);
/* "a minute", "an hour", "10 s". */
struct rf_words rf_horizon_words(int64_t horizon_us);
/* Whether the traffic is too short to measure a rate. */
bool rf_is_too_short(const rf_recommendation *recommendation);

/* A table of plain rows, which the tree takes over. */
rf_node *rf_add_rows(rf_node *parent, const char *key, const char *label, struct rf_table table, GArray *rows);
#define RF_COLUMNS(array) .columns = (array), .column_count = G_N_ELEMENTS(array)
