/* Counts what episodes do not show of a customer: its calls that wait, and what a remedy leaves to all its callers. */
#include "tune/episodes/results.h"
#include "tune/why/why.h"

struct sums {
	int64_t queued, held;
	struct left {
		int64_t refused, lost;
	} left[RF_REMEDY_KINDS];
};

struct maxima {
	int64_t queued_us, held_us;
};

struct count {
	const rf_story *story;
	const struct rf_visit *visit;
	struct left *left;
};

static bool is_told_of(const rf_story *story, const struct rf_request_result *result)
{
	return rf_trials_want(story->all->trials, result->caller) &&
	       result->arrival_us >= story->request.span.begin_us && result->arrival_us < story->request.span.end_us;
}

static void count_waits(void *context, const struct rf_request_result *result)
{
	const struct count *count = context;
	struct sums *sums = count->visit->sums;
	struct maxima *maxima = count->visit->maxima;
	if (!is_told_of(count->story, result))
		return;
	sums->queued += result->queued_us > 0;
	sums->held += result->held_us > 0;
	maxima->queued_us = MAX(maxima->queued_us, result->queued_us);
	maxima->held_us = MAX(maxima->held_us, result->held_us);
}

static void count_left(void *context, const struct rf_request_result *result)
{
	const struct count *count = context;
	const struct rf_caller_episodes *told = count->story->told;
	bool is_in_episode = result->caller == told->caller && result->arrival_us >= told->chosen->start_us &&
			     result->arrival_us <= told->chosen->end_us;
	if (is_in_episode || !is_told_of(count->story, result))
		return;
	count->left->refused += result->refused;
	count->left->lost += rf_result_is_lost(result);
}

/* The search has counted a lone caller's already. */
static size_t remedies_to_count(const rf_story *story)
{
	return story->told && story->callers->len > 1 ? story->told->remedy_count : 0;
}

static void visit_partition(const struct rf_visit *visit, rf_cursor *cursor)
{
	const rf_story *story = visit->context;
	rf_trial_results(visit->scratch, cursor, &(struct rf_trial){ 0 }, count_waits, &(struct count){ story, visit });
	for (size_t i = 0; i < remedies_to_count(story); i++) {
		const struct rf_remedy *remedy = &story->told->remedies[i];
		int tier = rf_policy_tier_index(story->request.candidate.policy, remedy->tier);
		struct rf_trial trial = rf_remedy_trial(remedy, story->told->caller, &tier);
		rf_trial_results(visit->scratch, cursor, &trial, count_left,
				 &(struct count){ story, visit, &((struct sums *)visit->sums)->left[i] });
	}
}

bool rf_story_find_totals(rf_story *story, GError **error)
{
	struct sums sums = { 0 };
	struct maxima maxima = { 0 };
	struct rf_pass pass = { .visit = visit_partition,
				.context = story,
				.sums = &sums,
				.sums_bytes = sizeof(sums),
				.maxima = &maxima,
				.maxima_bytes = sizeof(maxima) };
	if (!rf_trials_pass(story->all->trials, pass, error))
		return false;
	story->queued = (struct rf_story_waits){ sums.queued, maxima.queued_us };
	story->held = (struct rf_story_waits){ sums.held, maxima.held_us };
	for (size_t i = 0; i < remedies_to_count(story); i++) {
		story->told->remedies[i].refused_left = sums.left[i].refused;
		story->told->remedies[i].lost_elsewhere = sums.left[i].lost;
	}
	return true;
}
