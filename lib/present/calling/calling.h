/* A recommendation for the calling side, as a result tree and in words. */
#pragma once

#include "result/tree.h"
#include "tune/calling/calling.h"

/* The recommend command's result. It borrows `calling`. `written_to` is the policy's file, or NULL. */
rf_node *rf_describe_calling(const rf_calling *calling, const char *written_to, bool verbose);
/* A copy of the recommended policy, with the reasons as comments. */
rf_policy *rf_calling_policy(const rf_calling *calling);

/* settings.c. Adds `changes` and `candidates`. */
void rf_describe_search(const rf_calling *calling, rf_node *result);
/* "openai tier-3, attempts 5", or "" for no changes. The text lives as long as `owner`. */
const char *rf_changes_words(rf_node *owner, const GArray *changes);

/* division.c. Adds `division`. */
void rf_describe_division(const rf_calling *calling, bool verbose, rf_node *result);
/* "1,500,000/min", for an amount in the period and decimals of `unit`. */
struct rf_words rf_part_words(int64_t amount, const struct rf_rule *unit);
/* A team's name, to be put in a sentence. */
const char *rf_team_words(rf_node *owner, const rf_teams *teams, uint32_t index);

/* misses.c. Says the worst of the targets that the result misses. */
void rf_say_calling_misses(const rf_calling *calling, rf_node *result);
/* What would make the result pass, as a phrase: "raise the quota, or relax the targets". */
const char *rf_calling_remedy_words(const rf_calling *calling, rf_node *owner);
/* Of our limits, the one that refuses most today, unless the division sets it anew; else NULL. */
const struct rf_limit_outcome *rf_undivided_binding_limit(const rf_calling *calling);
/* Where a limit of our own refuses most today, says that raising it is the other way. */
void rf_say_own_limit(const rf_calling *calling, rf_node *parent);
