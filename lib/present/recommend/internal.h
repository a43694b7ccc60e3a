/* What the files of this folder share: the sections of a recommendation's result, and their common phrases. */
#pragma once

#include "present/recommend/recommend.h"

#define RF_RECOMMEND_PREVIEW_ROWS 6

/* Each adds one section to `result`. The first three are for the first screen. */
void rf_show_recommended_limits(const rf_recommendation *recommendation, rf_node *result);
void rf_say_what_is_stopped(const rf_recommendation *recommendation, rf_node *result);
void rf_say_who_is_hurt(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_plan(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_quotas(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_fit_reasons(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_proposal_effect(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_caller_profiles(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_alternatives(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_route_classes(const rf_recommendation *recommendation, rf_node *result);

/* Says those reasons for doubt that are about too short a log. */
void rf_say_if_too_little(const rf_recommendation *recommendation, rf_node *parent);
/* Says why a tier or a caller has its daily quota. */
void rf_say_quota_reason(const rf_recommendation *recommendation, const struct rf_quota *quota, rf_node *parent);
/* Says what a fit is, and what margin was added to the fits. */
void rf_say_fit_method(const rf_proposal *proposal, rf_node *parent);
/* Says why one limit has its numbers. */
void rf_say_fit_reasons(const rf_recommendation *recommendation, const rf_fit *fit, rf_node *reasons);

/* Adds a rule's algorithm, numbers and allowance, for scripts. */
rf_node *rf_add_rule(rf_node *parent, const char *key, const struct rf_rule *rule, int64_t horizon_us);
/* "a minute", "an hour", "10 s". */
struct rf_words rf_horizon_words(int64_t horizon_us);

/* Adds a table whose rows are the structs in `rows`. The tree takes the array over. */
rf_node *rf_add_rows(rf_node *parent, const char *key, const char *label, struct rf_table table, GArray *rows);
#define RF_COLUMNS(array) .columns = (array), .column_count = G_N_ELEMENTS(array)
