/* A recommendation as a result tree and in words, for the recommend command and for the report. */
#pragma once

#include "result/tree.h"
#include "tune/recommend/recommend.h"

/* The recommend command's result. It borrows the recommendation. `written_to` is the policy's file, or NULL. People get
 * one screen of it unless `verbose`. */
/* Unless it is `for_scripts`, the tree lacks the large parts that people would not see. */
rf_node *rf_describe_recommendation(const rf_recommendation *recommendation, const char *written_to, bool verbose,
				    bool for_scripts);
/* Some of its sections. */
void rf_describe_set_aside(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_forecast(const rf_recommendation *recommendation, rf_node *result);
void rf_describe_recommended_backtest(const rf_recommendation *recommendation, bool for_scripts, rf_node *result);
void rf_describe_recommended_trust(const rf_recommendation *recommendation, rf_node *result);

/*
 * A copy of the recommended policy, lowest tier first, with the reasons as comments. In those comments, callers'
 * names are marked as by RF_CALLER_FORMAT, so that they can be masked on output.
 */
rf_policy *rf_recommended_policy(const rf_recommendation *recommendation);

/* "60/min with bursts of 20". The text lives as long as `owner`. */
const char *rf_rule_words(rf_node *owner, const struct rf_rule *rule);
/* "40%" of a whole, or "2.5×" it. */
struct rf_words rf_times_words(int64_t amount, int64_t whole);
/* "the shared 1,500,000 tokens/min". */
const char *rf_shared_quota_words(rf_node *owner, const struct rf_shared_quota *quota);
/* Adds `shared_quotas`, and says how the limits of an outcome's callers or orgs add up against each. */
void rf_say_limits_total(const rf_outcome *outcome, const GArray *quotas, rf_node *parent);
/* Who was set aside, when and why, as a sentence with no full stop. */
const char *rf_aside_group_words(rf_node *owner, const rf_recommendation *recommendation,
				 const struct rf_aside_group *group);
/* "an override of 600/min with bursts of 300", for a caller that is an exception and stays on its tier. */
const char *rf_override_words(rf_node *owner, const rf_recommendation *recommendation, uint32_t caller);
/* "steady integration"; NULL for RF_LABEL_NONE. */
const char *rf_label_words(enum rf_label label);
/* What earned the caller its label, as a phrase. Free it with g_free(). */
char *rf_profile_evidence(const rf_profiles *profiles, uint32_t caller);
