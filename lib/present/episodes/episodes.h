/* The words for episodes and remedies that all commands share. Free each string with g_free(). None names a caller. */
#pragma once

#include "result/tree.h"
#include "tune/episodes/episodes.h"

extern const char *const rf_remedy_kind_names[RF_REMEDY_KINDS]; /* "burst", "rate", "tier", "pace" */

/* "8 s", "29 min" */
struct rf_words rf_episode_length_words(const struct rf_episode *episode);
/* "260 calls in 8 s, 82 (31.5%) refused by pro's limit". If the replay refuses none, it tells what the log shows. */
char *rf_episode_words(const struct rf_episode *episode);
/* Whether the losses are other than the requests that our limits refuse, so that they need telling. */
bool rf_losses_need_telling(const struct rf_losses *lost, int64_t refused);
/* "90 (30%) would be lost, at a provider", or "... lost: 60 in the client, 30 at a provider" */
char *rf_losses_words(const struct rf_losses *lost, int64_t requests);
/* "the real limit of api binds, at 30/min with bursts of 5"; NULL unless one does. */
char *rf_binding_words(const struct rf_caller_episodes *found);
/* "a burst of 200 (nginx's burst=199) in place of 101; the least is 183 (burst=182)", "the pro tier" */
char *rf_remedy_words(const struct rf_remedy *remedy);
/* The whole SPEC of the remedy's first limit, whose `exempt` or `only` may list callers; NULL if it has no limit. */
char *rf_remedy_spec(const struct rf_remedy *remedy);

/* Adds the table `remedies`, which copies what it needs. `found` may be NULL. */
rf_node *rf_add_remedies(rf_node *parent, const char *label, const struct rf_caller_episodes *found);
