/* What the files of this folder share. A pass's results hold no pointers, so these name a limit by its index. */
#pragma once

#include "tune/episodes/episodes.h"
#include "tune/episodes/results.h"

#define RF_NO_LIMIT (-1)

/* What the workers of the pass share. */
struct rf_episode_search {
	const struct rf_episodes_request *request;
	const rf_trials *trials;
	const rf_policy *policy;
	const rf_input *input;
	GPtrArray *limits; /* rf_every_limit() */
};

static inline int64_t rf_limit_index(const struct rf_episode_search *search, const rf_limit *limit)
{
	guint index;
	return limit && g_ptr_array_find(search->limits, limit, &index) ? (int64_t)index : RF_NO_LIMIT;
}

/* NULL unless the limit is a provider's, or part of our limiter for one. */
const struct rf_outcome_row *rf_provider_row(const struct rf_episode_search *search, const rf_limit *limit);

/* recorder.c: turns the results of one caller's requests into episodes. */

typedef struct rf_recorder rf_recorder;

rf_recorder *rf_recorder_new(const struct rf_episode_search *search, uint32_t caller);
void rf_recorder_free(rf_recorder *recorder);
void rf_recorder_see(rf_recorder *recorder, const struct rf_request_result *result);
/* The totals and the episodes, the one to choose first. They have no labels, and the recorder owns them. */
const struct rf_caller_episodes *rf_recorder_finish(rf_recorder *recorder);

/* remedies.c */

/* A remedy as numbers. */
struct rf_remedy_record {
	int64_t is_found, limit_count;
	int64_t limits[RF_MOST_REMEDY_LIMITS];
	int64_t sizes[RF_MOST_REMEDY_LIMITS]; /* for a pace: its count and its burst */
	int64_t round_sizes[RF_MOST_REMEDY_LIMITS]; /* zeros if there are none */
	int64_t tier, wait_us, refused_left, lost_elsewhere, lost_left;
};

/* Where trials run, and how many requests they have decided. */
struct rf_trial_site {
	const struct rf_episode_search *search;
	rf_trial_runner *runner;
	rf_cursor *cursor;
	int64_t decisions;
	int64_t near_decisions, whole_decisions; /* of one trial for the current episode; 0 until one has run */
};

/* The episode must have a limit. Returns the provider's limit that binds, as in struct rf_caller_episodes. */
const rf_limit *rf_find_remedies(struct rf_trial_site *site, uint32_t caller, const struct rf_episode *episode,
				 struct rf_remedy_record records[RF_REMEDY_KINDS]);

/* remedy_record.c */

/* The number that a remedy of this kind raises. A limit with no burst has only one. */
int64_t *rf_remedy_size_in(struct rf_rule *rule, enum rf_remedy_kind kind);
int64_t rf_pace_period_us(const rf_limit *limit);
struct rf_remedy rf_remedy_of(const struct rf_episode_search *search, enum rf_remedy_kind kind,
			      const struct rf_remedy_record *record);
void rf_remedy_clear(struct rf_remedy *remedy);
