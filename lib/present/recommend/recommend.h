/* A recommendation as a result tree and in words, for the recommend command and for the report. */
#pragma once

#include "result/tree.h"
#include "tune/recommend/recommend.h"

/* The recommend command's result. It borrows the recommendation. `was_written`: the policy is in a file. */
rf_node *rf_describe_recommendation(const rf_recommendation *recommendation, bool was_written);
/* Two of its sections: the backtest, and how far to trust the recommendation. */
void rf_describe_recommended_backtest(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_recommended_trust(const rf_recommendation *recommendation, rf_node *result);

/*
 * A copy of the recommended policy, lowest tier first, with the reasons as comments. In those comments, callers'
 * names are marked as by RF_CALLER_FORMAT, so that they can be masked on output.
 */
rf_policy *rf_recommended_policy(const rf_recommendation *recommendation);

/* "60/min with bursts of 20". The text lives as long as `owner`. */
const char *rf_rule_words(rf_node *owner, const struct rf_rule *rule);
/* "steady integration"; NULL for RF_LABEL_NONE. */
const char *rf_label_words(enum rf_label label);
/* What earned the caller its label, as a phrase. Free it with g_free(). */
char *rf_profile_evidence(const rf_profiles *profiles, uint32_t caller);
